// SPDX-License-Identifier: MIT
/* The words and numbers that kinds are made of, and the kinds that need no zone. */
#include "type/text/text.h"

#define SPACES		" \t\r\n"
#define NO_BREAK_SPACE	"\xc2\xa0"
#define BYTE_ORDER_MARK	"\xef\xbb\xbf"

/* Beside the names in oz_kinds. The first for a role is its own name. */
static const struct oz_keyword keywords[] = {
	{ .name = "mutex", .kind = OZ_U32, .role = OZ_ROLE_MUTEX },
	{ .name = "condition", .kind = OZ_U32, .role = OZ_ROLE_CONDITION, .count = 2 },
	{ .name = "cond", .kind = OZ_U32, .role = OZ_ROLE_CONDITION, .count = 2 },
	{ .name = "event", .kind = OZ_U32, .role = OZ_ROLE_EVENT },
	{ .name = "txlock", .kind = OZ_U32, .role = OZ_ROLE_TXLOCK, .count = 4 },
	{ .name = "proxy", .kind = OZ_U32, .role = OZ_ROLE_PROXY, .count = 4 },
	{ .name = "arena", .kind = OZ_U32, .role = OZ_ROLE_ARENA },
	{ .name = "enum", .syntax = OZ_SYNTAX_ENUM, .role = OZ_ROLE_ENUM },
	{ .name = "flags", .syntax = OZ_SYNTAX_ENUM, .role = OZ_ROLE_FLAGS },
	{ .name = "opaque", .kind = OZ_U8, .syntax = OZ_SYNTAX_OPAQUE, .role = OZ_ROLE_OPAQUE },
	{ .name = "ptr32", .kind = OZ_U32, .syntax = OZ_SYNTAX_POINTER },
	{ .name = "ptr64", .kind = OZ_U64, .syntax = OZ_SYNTAX_POINTER },
	{ .name = "native", .kind = sizeof(void *) == 4 ? OZ_U32 : OZ_U64, .syntax = OZ_SYNTAX_POINTER },
	{ .name = "optional", .syntax = OZ_SYNTAX_OPTIONAL },
	{ .name = "pair", .syntax = OZ_SYNTAX_PAIR },
	{ .name = "array", .syntax = OZ_SYNTAX_ARRAY },
	{ .name = "padding", .kind = OZ_U8, .syntax = OZ_SYNTAX_PADDING },
	{ .name = "bool32", .kind = OZ_I32, .syntax = OZ_SYNTAX_BOOL32 },
	{ .name = "char", .kind = OZ_I8, .syntax = OZ_SYNTAX_CHAR },

#define ALIAS(its_name, its_kind) { .name = (its_name), .kind = (its_kind) }
	ALIAS("int8", OZ_I8), ALIAS("int16", OZ_I16), ALIAS("int32", OZ_I32), ALIAS("int64", OZ_I64),
	ALIAS("s8", OZ_I8), ALIAS("s16", OZ_I16), ALIAS("s32", OZ_I32), ALIAS("s64", OZ_I64),
	ALIAS("uint8", OZ_U8), ALIAS("uint16", OZ_U16), ALIAS("uint32", OZ_U32), ALIAS("uint64", OZ_U64),
	ALIAS("byte", OZ_U8), ALIAS("short", OZ_I16), ALIAS("int", OZ_I32), ALIAS("uint", OZ_U32),
	ALIAS("unsigned", OZ_U32), ALIAS("boolean", OZ_BOOL), ALIAS("symbol", OZ_FUNCTION),
	ALIAS("f32", OZ_FLOAT), ALIAS("float32", OZ_FLOAT), ALIAS("f64", OZ_DOUBLE),
	ALIAS("float64", OZ_DOUBLE), ALIAS("ptr", OZ_HANDLE), ALIAS("vector", OZ_LIST),
	ALIAS("unordered_map", OZ_MAP),

#define VAGUE(its_name) { .name = (its_name), .syntax = OZ_SYNTAX_VAGUE }
	VAGUE("long"), VAGUE("ulong"), VAGUE("size"), VAGUE("ssize"), VAGUE("intptr"), VAGUE("uintptr"),
	VAGUE("ptrdiff"), VAGUE("integer"), VAGUE("number"), VAGUE("pointer"), VAGUE("wchar"),
};

#define OWN(kind_, name_) [kind_] = ALIAS(name_, kind_)
static const struct oz_keyword own_names[] = {
	OWN(OZ_I8, "i8"), OWN(OZ_U8, "u8"), OWN(OZ_I16, "i16"), OWN(OZ_U16, "u16"),
	OWN(OZ_I32, "i32"), OWN(OZ_U32, "u32"), OWN(OZ_I64, "i64"), OWN(OZ_U64, "u64"),
	OWN(OZ_FLOAT, "float"), OWN(OZ_DOUBLE, "double"), OWN(OZ_BOOL, "bool"), OWN(OZ_VEC3, "vec3"),
	OWN(OZ_STRING, "string"), OWN(OZ_HANDLE, "handle"), OWN(OZ_REF, "ref"),
	OWN(OZ_FUNCTION, "function"), OWN(OZ_TEXT, "text"), OWN(OZ_LIST, "list"), OWN(OZ_MAP, "map"),
};

static size_t space_length(const char *text)
{
	if (!strncmp(text, NO_BREAK_SPACE, strlen(NO_BREAK_SPACE)))
		return strlen(NO_BREAK_SPACE);
	if (!strncmp(text, BYTE_ORDER_MARK, strlen(BYTE_ORDER_MARK)))
		return strlen(BYTE_ORDER_MARK);
	return *text && strchr(SPACES, *text);
}

/* Spaces may stand between any two words or marks. Text that has been pasted has odd ones. */
const char *oz_skip_spaces(const char *text)
{
	while (space_length(text))
		text += space_length(text);
	return text;
}

/* Skip @token, if it is next. */
bool oz_take(const char **text, const char *token)
{
	const char *start = oz_skip_spaces(*text);

	if (strncmp(start, token, strlen(token)) != 0)
		return false;
	*text = start + strlen(token);
	return true;
}

bool oz_is_at_end(const char *text)
{
	return !*oz_skip_spaces(text);
}

/* Of the word that starts right at @text. It may have "::" in it. */
size_t oz_word_length(const char *text)
{
	const char *end = text;

	while (*end && !space_length(end)) {
		if (end[0] == ':' && end[1] == ':')
			end++;
		else if (strchr("<>,[](){}:=|@\"\\*&;", *end))
			break;
		end++;
	}
	return (size_t)(end - text);
}

/* In any locale, only ASCII letters have a case here. */
static char lower(char letter)
{
	return (char)(letter >= 'A' && letter <= 'Z' ? letter - 'A' + 'a' : letter);
}

/* Whether the first @length bytes of @one are all of @other. */
bool oz_equal_but_for_case(const char *one, const char *other, size_t length)
{
	for (size_t i = 0; i < length; i++) {
		if (!other[i] || lower(one[i]) != lower(other[i]))
			return false;
	}
	return !other[length];
}

static bool strip_prefix(const char **word, size_t *length, const char *prefix)
{
	if (*length <= strlen(prefix) || !oz_equal_but_for_case(*word, prefix, strlen(prefix)))
		return false;
	*word += strlen(prefix);
	*length -= strlen(prefix);
	return true;
}

/* This takes words as C and C++ spell them, such as "oz_i64", "OZ_I64" and "std::int64_t". */
const struct oz_keyword *oz_keyword_find(const char *word, size_t length)
{
	bool is_cxx = strip_prefix(&word, &length, "std::") || strip_prefix(&word, &length, "oz::");

	strip_prefix(&word, &length, "oz_");
	if (length > 2 && oz_equal_but_for_case(word + length - 2, "_t", 2))
		length -= 2;
	if (is_cxx && oz_equal_but_for_case(word, "string", length))
		return &own_names[OZ_TEXT];

	for (size_t i = OZ_I8; i < ARRAY_SIZE(own_names); i++) {
		if (oz_equal_but_for_case(word, own_names[i].name, length))
			return &own_names[i];
	}
	for (size_t i = 0; i < ARRAY_SIZE(keywords); i++) {
		if (oz_equal_but_for_case(word, keywords[i].name, length))
			return &keywords[i];
	}
	return NULL;
}

/* The name of a kind's base, or a word after "oz::", has its own meaning whatever the types are called. */
bool oz_name_is_reserved(const char *name)
{
	const struct oz_keyword *keyword = oz_keyword_find(name, strlen(name));

	return keyword && keyword->kind &&
	       (!strcmp(name, oz_kinds[keyword->kind].name) || !strncmp(name, "oz::", 4));
}

/* For any role but OZ_ROLE_PLAIN and OZ_ROLE_OPTIONAL. */
const char *oz_role_name(uint32_t role)
{
	const struct oz_keyword *keyword = keywords;

	while (keyword->role != role)
		keyword++;
	return keyword->name;
}

int oz_fail_vague(const char *word)
{
	return oz_fail(-EINVAL, "'%.*s' has no fixed size: write i32, i64, u32, u64, double or handle",
		       (int)oz_word_length(word), word);
}

static uint32_t digit_value(char digit)
{
	if (digit >= '0' && digit <= '9')
		return (uint32_t)(digit - '0');
	return lower(digit) >= 'a' && lower(digit) <= 'f' ? (uint32_t)(lower(digit) - 'a' + 10) : 16;
}

/* Decimal or hex, and of at most 64 bits. A negative one gives its two's complement. */
bool oz_take_number(const char **text, bool *is_negative, uint64_t *value)
{
	const char *start, *next = *text;
	uint32_t base;

	*is_negative = oz_take(&next, "-");
	base = oz_take(&next, "0x") || oz_take(&next, "0X") ? 16 : 10;
	start = oz_skip_spaces(next);
	for (*value = 0, next = start; digit_value(*next) < base; next++) {
		if (__builtin_mul_overflow(*value, base, value) ||
		    __builtin_add_overflow(*value, digit_value(*next), value))
			return false;
	}
	if (next == start || (*is_negative && *value > 1ULL << 63))
		return false;
	*is_negative = *is_negative && *value;
	*value = *is_negative ? -*value : *value;
	*text = next;
	return true;
}

/* Returns 0, and skips nothing, unless a length in brackets is next. */
uint32_t oz_take_length(const char **text)
{
	const char *rest = *text;
	bool is_negative;
	uint64_t length;

	if (!oz_take(&rest, "["))
		return 0;
	oz_take(&rest, "+");
	if (!oz_take_number(&rest, &is_negative, &length) || !length || length > UINT32_MAX ||
	    !oz_take(&rest, "]"))
		return 0;
	*text = rest;
	return (uint32_t)length;
}

/* One of the kinds that have no contents elsewhere, or 0. */
uint32_t oz_take_scalar(const char **text)
{
	const char *word = oz_skip_spaces(*text);
	const struct oz_keyword *keyword = oz_keyword_find(word, oz_word_length(word));

	if (!keyword || keyword->syntax || keyword->role || keyword->kind > OZ_FUNCTION)
		return 0;
	*text = word + oz_word_length(word);
	return keyword->kind;
}

int oz_scalar_parse(const char *text, struct oz_field *field)
{
	const char *rest = text;
	uint32_t kind = oz_take_scalar(&rest), count = oz_take_length(&rest);
	uint32_t size = kind == OZ_STRING ? oz_take_length(&rest) : oz_kinds[kind].size;

	if (kind == OZ_STRING && !size) {
		size = count;
		count = 0;
	}
	if (!kind || !oz_is_at_end(rest))
		return oz_fail(-EINVAL, "'%s' is not a kind: write %s, and then any length from [1] up", text,
			       OZ_SCALAR_NAMES);
	if (!size)
		return oz_fail(-EINVAL, "a string needs a size, as in 'string[16]'");
	field->kind = kind;
	field->size = size;
	field->count = count;
	field->text = NULL;
	return 0;
}

int oz_kind_parse(const char *text, struct oz_field *field)
{
	return oz_result(oz_scalar_parse(text, field));
}
