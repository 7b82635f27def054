// SPDX-License-Identifier: MIT
/* Reading kinds from text. A failure's message is only the cause, until the end of this file. */
#include <stdio.h>

#include <objzone/container.h>

#include "type/text/text.h"

/* Each level of types can have an array in it, and a number at the bottom has two. */
#define MOST_DEPTH	(2 * OZ_TYPE_MAX_NESTING + 2)
#define MOST_DIMENSIONS	8
/* A message quotes only so much of a text. */
#define QUOTED		"%.200s"

#define KIND_NAMES OZ_SCALAR_NAMES "; text, list<T>, map<K,T>, optional<T>, pair<A,B>, handle<T>, " \
	"ref<T>, a lock, or the name of a registered type or an enum"

/**
 * struct parser - the state of reading one text
 * @zone: which has the types
 * @scope: finds those
 * @chain: gets the details
 * @next: what is left of the text
 * @is_canonical: the library wrote it, so a word that it knows has its own meaning. In a program's
 *	text, a type that is called "event" comes first.
 * @depth: how many kinds are open
 */
struct parser {
	struct oz_zone *zone;
	const struct oz_scope *scope;
	struct oz_chain *chain;
	const char *next;
	bool is_canonical;
	unsigned int depth;
};

static int take_kind(struct parser *parser, struct oz_cursor *value);

static int fail_expected(const struct parser *parser, const char *what)
{
	if (oz_is_at_end(parser->next))
		return oz_fail(-EINVAL, "it ends where it needs %s", what);
	return oz_fail(-EINVAL, "it needs %s at '%.40s'", what, oz_skip_spaces(parser->next));
}

static int expect(struct parser *parser, const char *mark)
{
	char quoted[8];

	snprintf(quoted, sizeof(quoted), "'%s'", mark);
	return oz_take(&parser->next, mark) ? 0 : fail_expected(parser, quoted);
}

static bool is_next(const struct parser *parser, char mark)
{
	return *oz_skip_spaces(parser->next) == mark;
}

/* Skip @word if it is next, and is not just the start of a longer one. */
static bool take_word(struct parser *parser, const char *word)
{
	const char *start = oz_skip_spaces(parser->next);

	if (!oz_equal_but_for_case(start, word, oz_word_length(start)))
		return false;
	parser->next = start + strlen(word);
	return true;
}

static int copy_name(char name[OBJZONE_NAME_SIZE], const char *start, size_t length)
{
	if (length >= OBJZONE_NAME_SIZE)
		return oz_fail(-EINVAL, "a name can have at most %d bytes", OZ_NAME_MAX);
	*(char *)mempcpy(name, start, length) = '\0';
	return 0;
}

/* A word, or anything in quotes. */
static int take_name(struct parser *parser, char name[OBJZONE_NAME_SIZE])
{
	const char *start = oz_skip_spaces(parser->next);
	size_t length = 0;

	if (*start != '"') {
		length = oz_word_length(start);
		parser->next = start + length;
		return length ? copy_name(name, start, length) : fail_expected(parser, "a name");
	}
	for (parser->next = start + 1; *parser->next && *parser->next != '"'; parser->next++) {
		if (parser->next[0] == '\\' && parser->next[1])
			parser->next++;
		if (length == OZ_NAME_MAX)
			return copy_name(name, start, OBJZONE_NAME_SIZE);
		name[length++] = *parser->next;
	}
	name[length] = '\0';
	return expect(parser, "\"");
}

/* With no quotes, a type's name may still have spaces and most marks in it. Returns where it ends. */
static const char *peek_long_name(const struct parser *parser, char name[OBJZONE_NAME_SIZE])
{
	const char *start = oz_skip_spaces(parser->next), *end = start + strcspn(start, "<>,[");
	size_t length = (size_t)(end - start);

	while (length && strchr(" \t\r\n", start[length - 1]))
		length--;
	if (length >= OBJZONE_NAME_SIZE || *end == '<')
		length = 0;
	*(char *)mempcpy(name, start, length) = '\0';
	return end;
}

/* Give @value a detail like @model. One that would say nothing is left out. */
static int set_detail(struct parser *parser, struct oz_cursor *value, struct oz_detail model)
{
	struct oz_detail *detail;

	value->detail = NULL;
	if (!model.element && !model.key && !model.row && !model.role && !model.target &&
	    !model.bit_width && !model.is_bool && !model.is_pointer)
		return 0;
	detail = oz_chain_alloc(parser->chain, sizeof(*detail));
	if (!detail)
		return oz_fail_errno(-ENOMEM, "describe a kind");
	*detail = model;
	value->detail = detail;
	return 0;
}

static struct oz_cursor plain(const struct parser *parser, uint32_t kind)
{
	return oz_description_of_kind(parser->zone, kind);
}

static bool is_integer(const struct oz_cursor *value)
{
	return !value->count && value->kind >= OZ_I8 && value->kind <= OZ_U64 && !oz_is_pointer(value);
}

/* Returns 1 if @name is a type's or an enum's, 0 if not, or an error. */
static int find_named(struct parser *parser, const char *name, struct oz_cursor *value)
{
	const struct oz_layout *type = *name ? parser->scope->find_type(parser->zone, name) : NULL;

	if (type && !type->purpose) {
		*value = plain(parser, OZ_STRUCT_OF(type->id));
		return type->info.size ? 1 : oz_fail(-EINVAL, "type '%s' is empty", name);
	}
	return *name && parser->scope->find_enum ? parser->scope->find_enum(parser->zone, name, value) : 0;
}

static int fail_unknown(const struct parser *parser, const char *name)
{
	const struct oz_layout *type;

	for (oz_type id = 1; (type = oz_layout_known(parser->zone, id)); id++) {
		if (oz_equal_but_for_case(name, type->info.name, strlen(name)))
			return oz_fail(-EINVAL, "there is no type '%s', but there is '%s'", name, type->info.name);
	}
	return oz_fail(-EINVAL, "nothing is called '%s': write " KIND_NAMES, name);
}

static int make_array(struct parser *parser, struct oz_cursor *value, uint32_t length)
{
	uint64_t count = (uint64_t)length * (value->count ? value->count : 1);
	const struct oz_detail rows = { .element = value->detail, .row = value->count };

	if (count > OBJZONE_ZONE_MAX / value->size)
		return oz_fail(-EINVAL, "it is larger than the largest zone");
	value->count = (uint32_t)count;
	return rows.row ? set_detail(parser, value, rows) : 0;
}

static struct oz_field least_field(const char *name, const struct oz_cursor *value)
{
	return (struct oz_field){ .name = name, .kind = value->kind, .offset = OZ_AUTO,
				  .size = value->size, .count = value->count };
}

/* Make @value a struct of the implicit type that has these @fields. */
static int use_implicit(struct parser *parser, const struct oz_buffer *name, enum oz_purpose purpose,
			const struct oz_field *fields, struct oz_cursor *value)
{
	const struct oz_type_spec spec = { .name = oz_buffer_text(name), .fields = fields,
					   .count = purpose == OZ_FOR_ELEMENT ? 1 : 2, .flags = OZ_WHOLE };
	const struct oz_layout *type;

	if (name->has_failed)
		return oz_fail_errno(-ENOMEM, "describe a kind");
	if (name->bytes.count > OZ_NAME_MAX)
		return oz_fail(-EINVAL, "its part '%.60s...' has more than %d bytes as text: make that a type",
			       spec.name, OZ_NAME_MAX);
	type = parser->scope->get_implicit(parser->zone, &spec, purpose);
	if (IS_ERR(type))
		return PTR_ERR(type);
	*value = plain(parser, OZ_STRUCT_OF(type->id));
	return 0;
}

/* A container's kind has no room for an element's length, or for that element's own elements. */
static int wrap_element(struct parser *parser, struct oz_cursor *element)
{
	struct oz_field field = least_field("value", element);
	uint32_t base = OZ_KIND_BASE(element->kind);
	OZ_SCOPED_BUFFER(name);

	if (!element->count && base != OZ_STRING && base != OZ_LIST && base != OZ_MAP)
		return 0;
	oz_kind_print(&name, element, OZ_TEXT_LEAST);
	return use_implicit(parser, &name, OZ_FOR_ELEMENT, &field, element);
}

/* "<", one kind or two, and ">". With no @first there is one. */
static int take_arguments(struct parser *parser, struct oz_cursor *first, struct oz_cursor *second)
{
	int ret = expect(parser, "<");

	if (!ret && first)
		ret = take_kind(parser, first);
	if (!ret && first)
		ret = expect(parser, ",");
	if (!ret)
		ret = take_kind(parser, second);
	return ret ? ret : expect(parser, ">");
}

static bool is_key(const struct parser *parser, const struct oz_cursor *key)
{
	struct oz_field field = least_field("key", key);

	if (OZ_KIND_BASE(key->kind) == OZ_STRUCT)
		return oz_can_be_key(parser->zone, &field) && !oz_detail_of(key)->role;
	return !key->count && oz_kind_is_key(key->kind) &&
	       (!key->detail || key->detail->names || key->detail->role == OZ_ROLE_ARENA);
}

/* A map's kind has room for the number of only one type. So with a struct as its @key, @element becomes both. */
static int wrap_entry(struct parser *parser, const struct oz_cursor *key, struct oz_cursor *element)
{
	const struct oz_field fields[] = { least_field("key", key), least_field("value", element) };
	OZ_SCOPED_BUFFER(name);

	oz_buffer_printf(&name, "entry<");
	oz_kind_print(&name, key, OZ_TEXT_LEAST);
	oz_buffer_printf(&name, ",");
	oz_kind_print(&name, element, OZ_TEXT_LEAST);
	oz_buffer_printf(&name, ">");
	return use_implicit(parser, &name, OZ_FOR_ENTRY, fields, element);
}

static int take_container(struct parser *parser, uint32_t base, struct oz_cursor *value)
{
	struct oz_cursor key = { .kind = 0 }, element;
	int ret = take_arguments(parser, base == OZ_MAP ? &key : NULL, &element);
	struct oz_detail detail;

	if (ret)
		return ret;
	if (base == OZ_MAP && !is_key(parser, &key))
		return oz_fail(-EINVAL,
			       "a key has to be text or an integer, or else an enum, or a struct of those integers that has no gaps and at most %d bytes",
			       OZ_KEY_MAX);
	detail = (struct oz_detail){ .element = element.detail, .key = key.detail };
	ret = wrap_element(parser, &element);
	if (!ret && OZ_KIND_BASE(key.kind) == OZ_STRUCT)
		ret = wrap_entry(parser, &key, &element);
	if (ret)
		return ret;
	*value = plain(parser, base == OZ_MAP ? OZ_MAP_OF(key.kind, element.kind) : OZ_LIST_OF(element.kind));
	return set_detail(parser, value, detail);
}

static int take_optional(struct parser *parser, struct oz_cursor *value)
{
	struct oz_field fields[2] = { [1] = { .name = "has_value", .kind = OZ_BOOL, .offset = OZ_AUTO } };
	OZ_SCOPED_BUFFER(name);
	OZ_SCOPED_BUFFER(text);
	struct oz_cursor inner;
	int ret = take_arguments(parser, NULL, &inner);

	if (ret)
		return ret;
	if (oz_kind_has_containers(parser->zone, inner.kind) || oz_traits_of(&inner) & OZ_SCAN_LOCKS)
		return oz_fail(-EINVAL, "an optional cannot hold a container or a lock: let an empty container or a null handle stand for none");
	oz_kind_print(&text, &inner, OZ_TEXT_LEAST);
	oz_buffer_printf(&name, "optional<%s>", oz_buffer_text(&text));
	oz_buffer_printf(&text, " when has_value=1");
	name.has_failed |= text.has_failed;
	fields[0] = least_field("value", &inner);
	fields[0].text = oz_buffer_text(&text);
	ret = use_implicit(parser, &name, OZ_FOR_OPTIONAL, fields, value);
	return ret ? ret : set_detail(parser, value, (struct oz_detail){ .element = inner.detail });
}

static int take_pair(struct parser *parser, struct oz_cursor *value)
{
	struct oz_cursor first, second;
	int ret = take_arguments(parser, &first, &second);
	struct oz_field fields[2];
	OZ_SCOPED_BUFFER(name);

	if (ret)
		return ret;
	fields[0] = least_field("first", &first);
	fields[1] = least_field("second", &second);
	oz_buffer_printf(&name, "pair<");
	oz_kind_print(&name, &first, OZ_TEXT_LEAST);
	oz_buffer_printf(&name, ",");
	oz_kind_print(&name, &second, OZ_TEXT_LEAST);
	oz_buffer_printf(&name, ">");
	ret = use_implicit(parser, &name, OZ_FOR_PAIR, fields, value);
	if (ret)
		return ret;
	return set_detail(parser, value, (struct oz_detail){ .element = second.detail, .key = first.detail });
}

/* As C++ spells an array: "<kind, length>". */
static int take_std_array(struct parser *parser, struct oz_cursor *value)
{
	uint64_t length = 0;
	bool is_negative, is_chars;
	int ret = expect(parser, "<");
	struct parser ahead = *parser;

	is_chars = take_word(&ahead, "char") && is_next(&ahead, ',');
	if (!ret)
		ret = take_kind(parser, value);
	if (!ret)
		ret = expect(parser, ",");
	if (!ret && (!oz_take_number(&parser->next, &is_negative, &length) || !length || length > UINT32_MAX))
		ret = fail_expected(parser, "a length from 1 up");
	if (!ret && is_chars)
		*value = (struct oz_cursor){ .zone = parser->zone, .kind = OZ_STRING, .size = (uint32_t)length };
	else if (!ret)
		ret = make_array(parser, value, (uint32_t)length);
	return ret ? ret : expect(parser, ">");
}

static int take_opaque(struct parser *parser, struct oz_cursor *value)
{
	int ret = is_next(parser, '<') ? take_arguments(parser, NULL, value) : 0;

	if (!ret && oz_kind_has_containers(parser->zone, value->kind))
		ret = oz_fail(-EINVAL, "a container cannot be opaque");
	return ret ? ret : set_detail(parser, value, (struct oz_detail){ .role = OZ_ROLE_OPAQUE });
}

static int take_bool(struct parser *parser, struct oz_cursor *value)
{
	int ret = take_arguments(parser, NULL, value);

	if (!ret && !is_integer(value))
		ret = oz_fail(-EINVAL, "a bool has to be held in an integer, as in 'bool<u32>'");
	return ret ? ret : set_detail(parser, value, (struct oz_detail){ .is_bool = true });
}

/* What follows "handle<", "ref<" or "ptr64<". A name that means nothing yet is that of a later type. */
static int take_target(struct parser *parser, struct oz_cursor *link)
{
	struct oz_detail detail = { .target = OZ_STRUCT, .is_pointer = oz_is_pointer(link) };
	const struct oz_keyword *keyword = NULL;
	struct oz_cursor named = { .kind = 0 };
	char name[OBJZONE_NAME_SIZE], checked[OBJZONE_NAME_SIZE];
	bool is_quoted;
	int ret = 0;

	take_word(parser, "struct");
	is_quoted = is_next(parser, '"');
	if (is_quoted)
		ret = take_name(parser, name);
	else
		parser->next = peek_long_name(parser, name);
	if (!ret && (!*name || !is_next(parser, '>')))
		ret = oz_fail(-EINVAL, "a target is a type's name or a plain kind, such as i32 or list");
	if (!ret)
		ret = oz_name_copy(checked, name, "a type");
	if (ret)
		return ret;
	oz_take(&parser->next, ">");

	if (!is_quoted && !parser->is_canonical && !oz_name_is_reserved(name)) {
		OZ_KEEP_ERROR;

		find_named(parser, name, &named);
	}
	if (!is_quoted && !named.kind)
		keyword = oz_keyword_find(name, strlen(name));
	if (!is_quoted && !named.kind && !strcmp(name, "void"))
		return 0;
	if (keyword && keyword->kind && !keyword->role && keyword->syntax <= OZ_SYNTAX_BOOL32)
		detail.target = keyword->kind;
	else if (named.kind && is_integer(&named))
		detail.target = (uint8_t)named.kind;
	else
		detail.target_name = oz_chain_text(parser->chain, name, strlen(name));
	if (detail.target == OZ_STRUCT && !detail.target_name)
		return oz_fail_errno(-ENOMEM, "describe a kind");
	return set_detail(parser, link, detail);
}

static int take_pointer(struct parser *parser, struct oz_cursor *value)
{
	int ret = set_detail(parser, value, (struct oz_detail){ .is_pointer = true });

	parser->zone->has_pointers = true;
	return !ret && oz_take(&parser->next, "<") ? take_target(parser, value) : ret;
}

/* Whether an integer of @kind can hold @value. Flags count only its bits, and lose their sign here. */
bool oz_enumerator_fits(uint32_t kind, bool is_flags, bool is_negative, uint64_t *value)
{
	uint64_t all = oz_low_bits(8 * oz_kinds[kind].size);
	bool is_signed = oz_kinds[kind].form == OZ_FORM_SIGNED;

	if (is_negative && (~*value > all / 2 || (!is_signed && !is_flags)))
		return false;
	if (is_negative && is_flags)
		*value &= all;
	return is_negative || *value <= (is_signed && !is_flags ? all / 2 : all);
}

/* One with no number follows the one before, as in C. A flag gets the next bit. */
static int take_enumerator(struct parser *parser, uint32_t kind, bool is_flags, struct oz_chain *names,
			   struct oz_array *enumerators)
{
	const struct oz_enumerator *earlier = enumerators->items;
	uint64_t value = is_flags, last = enumerators->count ? (uint64_t)earlier[enumerators->count - 1].value : 0;
	bool is_negative = false, has_wrapped = false;
	char name[OBJZONE_NAME_SIZE];
	struct oz_enumerator enumerator;
	int ret = take_name(parser, name);

	if (ret)
		return ret;
	if (oz_take(&parser->next, "=")) {
		if (!oz_take_number(&parser->next, &is_negative, &value))
			return fail_expected(parser, "a number");
		parser->next += strspn(parser->next, "uUlL");
		if (oz_take(&parser->next, "<<")) {
			if (is_negative || !oz_take_number(&parser->next, &is_negative, &last) || is_negative || last > 63)
				return fail_expected(parser, "a shift from 0 to 63");
			has_wrapped = value << last >> last != value;
			value <<= last;
		}
	} else if (is_flags && last) {
		value = 2ULL << (63 - __builtin_clzll(last));
		has_wrapped = !value;
	} else if (!is_flags && enumerators->count) {
		bool was_negative = oz_kinds[kind].form == OZ_FORM_SIGNED && (int64_t)last < 0;

		value = last + 1;
		is_negative = was_negative && value;
		has_wrapped = !was_negative && !value;
	}
	if (has_wrapped || !oz_enumerator_fits(kind, is_flags, is_negative, &value))
		return oz_fail(-EINVAL, "the number of enumerator '%s' does not fit %s", name, oz_kinds[kind].name);
	if (enumerators->count == OZ_ENUM_MAX)
		return oz_fail(-E2BIG, "an enum has at most %d enumerators", OZ_ENUM_MAX);

	enumerator = (struct oz_enumerator){ (int64_t)value, oz_chain_text(names, name, strlen(name)) };
	if (!enumerator.name || oz_array_append(enumerators, &enumerator))
		return oz_fail_errno(-ENOMEM, "describe an enum");
	return 0;
}

static int take_enumerators(struct parser *parser, const char *label, uint8_t role, struct oz_cursor *value)
{
	struct oz_chain names OZ_CLEANUP(oz_chain_free) = { NULL };
	struct oz_detail detail = { .role = role };
	struct oz_array enumerators = { NULL, 0, 0 };
	int ret = expect(parser, "{");

	while (!ret && !is_next(parser, '}')) {
		ret = take_enumerator(parser, value->kind, role == OZ_ROLE_FLAGS, &names, &enumerators);
		if (!oz_take(&parser->next, ","))
			break;
	}
	if (!ret)
		ret = expect(parser, "}");
	detail.names = ret ? ERR_PTR(ret) : oz_enum_create(parser->chain, label, enumerators.items, enumerators.count);
	free(enumerators.items);
	return IS_ERR(detail.names) ? PTR_ERR(detail.names) : set_detail(parser, value, detail);
}

/* What follows "enum" or "flags": a whole enum, or as in C, just the name of one. */
static int take_enum(struct parser *parser, uint8_t role, struct oz_cursor *value)
{
	char label[OBJZONE_NAME_SIZE];
	int ret = take_name(parser, label);

	if (ret)
		return oz_fail(ret, "an enum is like 'enum job<u8>{warrior, thief}', or is the name of one");
	if (!is_next(parser, '<') && !is_next(parser, '{')) {
		ret = find_named(parser, label, value);
		return ret ? MIN(ret, 0) : oz_fail(-EINVAL, "no enum is called '%s': define it first", label);
	}
	*value = plain(parser, role == OZ_ROLE_FLAGS ? OZ_U32 : OZ_I32);
	if (is_next(parser, '<'))
		ret = take_arguments(parser, NULL, value);
	if (!ret && (!is_integer(value) || value->detail))
		ret = oz_fail(-EINVAL, "an enum has to be held in an integer");
	return ret ? ret : take_enumerators(parser, label, role, value);
}

/* The rest of a name such as "unsigned char". */
static int take_sign(struct parser *parser, bool is_unsigned, struct oz_cursor *value)
{
	const char *word = oz_skip_spaces(parser->next);
	uint32_t kind = OZ_I32;

	if (take_word(parser, "long"))
		return oz_fail_vague(word);
	if (take_word(parser, "char"))
		kind = OZ_I8;
	else if (take_word(parser, "short"))
		kind = OZ_I16;
	take_word(parser, "int");
	*value = plain(parser, kind + is_unsigned);
	return 0;
}

/* @keyword has just been read, at @word. */
static int take_builtin(struct parser *parser, const struct oz_keyword *keyword, const char *word,
			struct oz_cursor *value)
{
	*value = plain(parser, keyword->kind);
	switch (keyword->syntax) {
	case OZ_SYNTAX_CHAR:
		if (is_next(parser, '['))
			*value = plain(parser, OZ_STRING);
		return 0;
	case OZ_SYNTAX_BOOL32:
		return set_detail(parser, value, (struct oz_detail){ .is_bool = true });
	case OZ_SYNTAX_ARRAY:
		return take_std_array(parser, value);
	case OZ_SYNTAX_OPTIONAL:
		return take_optional(parser, value);
	case OZ_SYNTAX_PAIR:
		return take_pair(parser, value);
	case OZ_SYNTAX_ENUM:
		return take_enum(parser, keyword->role, value);
	case OZ_SYNTAX_OPAQUE:
		return take_opaque(parser, value);
	case OZ_SYNTAX_PADDING:
		return oz_fail(-EINVAL, "padding can only be a whole member");
	case OZ_SYNTAX_POINTER:
		return take_pointer(parser, value);
	case OZ_SYNTAX_VAGUE:
		return oz_fail_vague(word);
	default:
		break;
	}
	if (keyword->kind == OZ_LIST || keyword->kind == OZ_MAP)
		return take_container(parser, keyword->kind, value);
	if (keyword->kind == OZ_BOOL && is_next(parser, '<'))
		return take_bool(parser, value);
	if ((keyword->kind == OZ_HANDLE || keyword->kind == OZ_REF) && oz_take(&parser->next, "<"))
		return take_target(parser, value);
	value->count = keyword->count;
	return set_detail(parser, value, (struct oz_detail){ .role = keyword->role });
}

static int take_base(struct parser *parser, struct oz_cursor *value)
{
	const struct oz_keyword *keyword = NULL;
	char name[OBJZONE_NAME_SIZE];
	const char *word, *end = peek_long_name(parser, name);
	int ret = parser->is_canonical || oz_name_is_reserved(name) ? 0 : find_named(parser, name, value);

	if (ret) {
		parser->next = end;
		return MIN(ret, 0);
	}
	if (take_word(parser, "unsigned"))
		return take_sign(parser, true, value);
	if (take_word(parser, "signed"))
		return take_sign(parser, false, value);
	take_word(parser, "struct");

	word = oz_skip_spaces(parser->next);
	if (*word != '"' && !oz_word_length(word))
		return fail_expected(parser, "a kind");
	ret = take_name(parser, name);
	if (ret)
		return ret;
	if (*word != '"')
		keyword = oz_keyword_find(name, strlen(name));
	if (!keyword || (!parser->is_canonical && !oz_name_is_reserved(name) && !is_next(parser, '<') &&
			 keyword->syntax != OZ_SYNTAX_ENUM))
		ret = find_named(parser, name, value);
	if (ret)
		return MIN(ret, 0);
	return keyword ? take_builtin(parser, keyword, word, value) : fail_unknown(parser, name);
}

static int take_kind(struct parser *parser, struct oz_cursor *value)
{
	uint32_t lengths[MOST_DIMENSIONS + 1], count = 0;
	int ret;

	if (++parser->depth > MOST_DEPTH)
		return oz_fail(-E2BIG, "it has kinds within kinds more than %d deep", OZ_TYPE_MAX_NESTING);
	ret = take_base(parser, value);
	if (ret)
		return ret;
	if (is_next(parser, '*') || is_next(parser, '&'))
		return oz_fail(-EINVAL, "a pointer means nothing to another process: write handle<T> or ref<T>, or in a zone from oz_open_at(), native<T>");
	while (count < ARRAY_SIZE(lengths) && is_next(parser, '[')) {
		lengths[count] = oz_take_length(&parser->next);
		if (!lengths[count++])
			return fail_expected(parser, "a length from [1] up");
	}
	if (!value->size && !count)
		return oz_fail(-EINVAL, "a string needs a size, as in 'string[16]'; one of any length is 'text'");
	if (!value->size)
		value->size = lengths[--count];
	while (!ret && count)
		ret = make_array(parser, value, lengths[--count]);

	for (const struct oz_detail *rows = value->detail; !ret && rows && rows->row; rows = rows->element) {
		if (++count >= MOST_DIMENSIONS)
			ret = oz_fail(-E2BIG, "an array has at most %d dimensions", MOST_DIMENSIONS);
	}
	parser->depth--;
	return ret;
}

/* What follows the colon of a bit-field. */
static int take_bits(struct parser *parser, struct oz_spelling *spelling)
{
	struct oz_detail detail = *oz_detail_of(&spelling->value);
	uint64_t width, first = 0;
	bool is_negative;

	if (!oz_can_be_bits(&spelling->value))
		return oz_fail(-EINVAL, "a bit-field has to be an integer, a bool or an enum");
	if (!oz_take_number(&parser->next, &is_negative, &width) || !width || width > 8ULL * spelling->value.size)
		return oz_fail(-EINVAL, "a bit-field of that kind has from 1 to %u bits", 8 * spelling->value.size);
	spelling->has_first_bit = oz_take(&parser->next, "@");
	if (spelling->has_first_bit && (!oz_take_number(&parser->next, &is_negative, &first) || first > INT32_MAX))
		return fail_expected(parser, "the number of its first bit");
	spelling->first_bit = (uint32_t)first;
	detail.bit_width = (uint8_t)width;
	return set_detail(parser, &spelling->value, detail);
}

static int take_tag(struct parser *parser, struct oz_spelling *spelling)
{
	char name[OBJZONE_NAME_SIZE];
	int ret = take_name(parser, name);

	if (!ret)
		ret = expect(parser, "=");
	if (ret)
		return ret;
	oz_take(&parser->next, "=");
	spelling->tag = oz_chain_text(parser->chain, name, strlen(name));
	spelling->tag_values = parser->next;
	return spelling->tag ? 0 : oz_fail_errno(-ENOMEM, "describe a union");
}

static int take_field(struct parser *parser, struct oz_spelling *spelling)
{
	struct parser ahead = *parser;
	int ret;

	if (take_word(&ahead, "oz::padding") ||
	    (take_word(&ahead, "padding") && !parser->scope->find_type(parser->zone, "padding"))) {
		spelling->is_padding = true;
		spelling->value = plain(parser, OZ_U8);
		spelling->value.count = oz_take_length(&ahead.next);
		return oz_is_at_end(ahead.next) ? 0 : fail_expected(&ahead, "to end");
	}
	ret = take_kind(parser, &spelling->value);
	if (!ret && oz_take(&parser->next, ":"))
		ret = take_bits(parser, spelling);
	if (!ret && take_word(parser, "when"))
		return take_tag(parser, spelling);
	return ret || oz_is_at_end(parser->next) ? ret : fail_expected(parser, "to end");
}

int oz_spelling_parse(struct oz_zone *zone, const struct oz_scope *scope, struct oz_chain *chain,
		      const char *text, bool is_canonical, struct oz_spelling *spelling)
{
	struct parser parser = { zone, scope, chain, text, is_canonical, 0 };
	int ret;

	*spelling = (struct oz_spelling){ .is_padding = false };
	ret = take_field(&parser, spelling);
	if (ret == -EINVAL || ret == -E2BIG)
		return oz_fail(ret, "'" QUOTED "' is not a kind: %s", text, oz_last_error());
	return ret;
}

static int take_tag_value(struct parser *parser, const struct oz_cursor *tag, uint64_t *value)
{
	const struct oz_enum *names = oz_detail_of(tag)->names;
	const struct oz_enumerator *enumerator;
	char name[OBJZONE_NAME_SIZE];
	bool is_negative;
	int ret;

	if (oz_take_number(&parser->next, &is_negative, value)) {
		/* C's constants may have a suffix. */
		parser->next += strspn(parser->next, "uUlL");
		if (tag->kind == OZ_BOOL ? *value > 1 : !oz_enumerator_fits(tag->kind, false, is_negative, value))
			return oz_fail(-EINVAL, "its tag can never be %lld", (long long)*value);
		return 0;
	}
	ret = take_name(parser, name);
	if (ret)
		return ret;
	*value = !strcmp(name, "true");
	if (tag->kind == OZ_BOOL && (*value || !strcmp(name, "false")))
		return 0;
	enumerator = names ? oz_enum_by_name(names, name) : NULL;
	if (!enumerator)
		return oz_fail(-EINVAL, "its tag has no enumerator '%s'%s", name,
			       names ? "" : ": describe the tag as an enum, or give a number");
	*value = (uint64_t)enumerator->value;
	return 0;
}

/* Give @choice the values that @text lists for a @tag. */
int oz_case_parse(struct oz_chain *chain, const char *text, const struct oz_cursor *tag,
		  struct oz_case *choice)
{
	struct parser parser = { .next = text };
	uint64_t values[OZ_TYPE_MAX_CASES];
	uint32_t count = 0;

	do {
		int ret = count < ARRAY_SIZE(values) ? take_tag_value(&parser, tag, &values[count++]) :
			  oz_fail(-E2BIG, "it has more than %d values of its tag", OZ_TYPE_MAX_CASES);

		if (ret)
			return ret;
	} while (oz_take(&parser.next, "|"));
	if (!oz_is_at_end(parser.next))
		return fail_expected(&parser, "'|' and another value of its tag");

	qsort(values, count, sizeof(*values), oz_order_numbers);
	choice->values = oz_chain_alloc(chain, count * sizeof(*values));
	if (!choice->values)
		return oz_fail_errno(-ENOMEM, "describe a union");
	for (uint32_t i = 0; i < count; i++) {
		if (!i || values[i] != values[i - 1])
			choice->values[choice->count++] = values[i];
	}
	return 0;
}
