// SPDX-License-Identifier: MIT
/* Giving a blank value what its JSON says. */
#include <ctype.h>
#include <sys/param.h>

#include "json.h"

static __attribute__((noreturn)) void refuse_form(const struct step *at, const struct oz_cursor *value, const char *wanted)
{
	char kind[OZ_NAME_MAX];

	oz_cursor_format(value, kind, sizeof(kind));
	refuse(at, "a value of kind %s has to be %s", kind, wanted);
}

static oz_handle handle_by_id(const struct filling *filling, const struct step *at, const json_t *id)
{
	const char *text = json_string_value(id);
	const json_t *handle = text && strlen(text) == json_string_length(id) ? json_object_get(filling->handles, text) : NULL;

	if (!text)
		refuse(at, "a link has to be null, or an object's id in double quotes");
	if (!handle)
		refuse(at, "this link dangles: \"objects\" has no \"%s\"", escape(text));
	return (oz_handle)json_integer_value(handle);
}

oz_handle link_target(struct filling *filling, const struct step *at, json_t *link)
{
	oz_handle handle;
	char *path;

	if (!json_is_object(link))
		return handle_by_id(filling, at, link);
	if (!json_object_get(link, "handle")) {
		check_keys(at, link, (const char *const[]){ "object", "offset", NULL });
		handle = handle_by_id(filling, at, json_object_get(link, "object"));
		if (count_in(at, link, "offset") > oz_size_of(filling->zone, handle))
			refuse(at, "this link dangles: its offset is beyond its object");
		return handle + count_in(at, link, "offset");
	}

	check_keys(at, link, (const char *const[]){ "handle", "serial", NULL });
	handle = count_in(at, link, "handle");
	path = step_path(at);
	append(filling->late, pack("[IIo]", (json_int_t)handle, (json_int_t)count_in(at, link, "serial"), json_escaped(path)));
	free(path);
	return handle;
}

/* These lead to a stub, or into a container, which an edit may have moved. */
void check_late_links(const struct filling *filling)
{
	const json_t *link;
	size_t index;

	json_array_foreach(filling->late, index, link) {
		struct oz_block_info block;

		if (!find_link_target(filling->zone, (oz_handle)json_integer_value(json_array_get(link, 0)), &block) ||
		    block.serial != json_integer_value(json_array_get(link, 1)))
			die(STATUS_FAILED, "%s: this link dangles: what it led into has gone, or is a container that has had to move",
			    json_string_value(json_array_get(link, 2)));
	}
}

/* Text is a decimal number, or else the name of one. */
static struct oz_scalar number_in_text(const struct step *at, const char *text, size_t length)
{
	struct oz_scalar number = { .form = *text == '-' ? OZ_FORM_SIGNED : OZ_FORM_UNSIGNED };
	char *end;

	if (!isdigit((unsigned char)text[*text == '-']))
		return (struct oz_scalar){ .as.bytes = text, .length = length, .form = OZ_FORM_BYTES };
	errno = 0;
	number.as.bits = *text == '-' ? (uint64_t)strtoll(text, &end, 10) : strtoull(text, &end, 10);
	if (errno || end != text + length)
		refuse(at, "\"%s\" is no whole number of 64 bits", escape(text));
	return number;
}

static struct oz_scalar number_in(const struct step *at, const struct oz_cursor *value, const json_t *json)
{
	if (json_is_integer(json))
		return (struct oz_scalar){ .as.integer = json_integer_value(json), .form = OZ_FORM_SIGNED };
	if (json_is_real(json))
		return (struct oz_scalar){ .as.real = json_real_value(json), .form = OZ_FORM_REAL };
	if (json_is_string(json)) {
		struct oz_scalar number = number_in_text(at, json_string_value(json), json_string_length(json));

		if (number.form != OZ_FORM_BYTES || oz_enum_nth(value, 0))
			return number;
	}
	refuse_form(at, value, oz_enum_nth(value, 0) ? "a name or a number" : "a number");
}

static void fill_scalar(struct filling *filling, const struct step *at, const struct oz_cursor *value, json_t *json)
{
	struct oz_scalar scalar = { .form = (uint32_t)oz_cursor_form(value) };
	char *bytes = NULL;
	size_t size;

	if (scalar.form == OZ_FORM_BYTES) {
		scalar.as.bytes = bytes = bytes_of(at, json, &size);
		scalar.length = size;
	} else if (scalar.form == OZ_FORM_BOOL) {
		if (!json_is_boolean(json))
			refuse_form(at, value, "true or false");
		scalar.as.bits = json_is_true(json);
	} else if (!can_be_null(value)) {
		scalar = number_in(at, value, json);
	} else if (json_is_null(json)) {
		scalar.as.bits = 0;
	} else if (scalar.form == OZ_FORM_FUNCTION) {
		if (!json_is_string(json))
			refuse_form(at, value, "null, or a symbol's name");
		scalar.as.bits = oz_link_find(value->zone, json_string_value(json));
		accept_call(at, scalar.as.bits);
	} else {
		scalar.as.bits = link_target(filling, at, json);
		if (scalar.form == OZ_FORM_REF)
			scalar.as.bits = oz_ref_of(value->zone, (oz_handle)scalar.as.bits);
		accept_call(at, scalar.as.bits);
	}
	accept_call(at, !oz_cursor_write(value, &scalar));
	free(bytes);
}

/* The first @shared bytes have come with another member of a union that has no tag. */
static void fill_raw(const struct step *at, const struct oz_cursor *value, json_t *json, size_t shared)
{
	size_t size;
	char *bytes;

	check_keys(at, json, (const char *const[]){ "hex", NULL });
	bytes = bytes_of(at, json, &size);
	if (size != size_of(value))
		refuse(at, "this has to have %zu bytes, and not %zu", size_of(value), size);
	if (memcmp(value->address, bytes, MIN(shared, size)) != 0)
		refuse(at, "this shares its bytes with an earlier field: change both alike");
	memcpy(value->address, bytes, size);
	free(bytes);
}

struct gaps {
	const char *bytes;
	size_t size;
	size_t used;
};

static int fill_gap(const struct oz_found *gap, void *arg)
{
	struct gaps *gaps = arg;

	for (size_t i = 0; i < size_of(&gap->value); i++, gaps->used++) {
		if (gaps->used < gaps->size)
			((uint8_t *)gap->value.address)[i] |= (uint8_t)((uint8_t)gaps->bytes[gaps->used] & gap->mask);
	}
	return 0;
}

static void fill_gaps(const struct step *at, const struct oz_cursor *value, const json_t *hex)
{
	struct gaps gaps = { .used = 0 };
	char *bytes = bytes_of_hex(at, hex, &gaps.size);

	gaps.bytes = bytes;
	oz_cursor_scan(value, OZ_SCAN_OPAQUE | OZ_SCAN_GAPS_ONLY, fill_gap, &gaps);
	if (gaps.used != gaps.size)
		refuse(at, "the gaps between the fields have %zu bytes, and not %zu", gaps.used, gaps.size);
	free(bytes);
}

/* Returns how many of @json's keys it has used. */
static size_t fill_fields(struct filling *filling, const struct step *at, const struct oz_cursor *value, json_t *json, bool wants_tags)
{
	const char *opaque_end = value->address;
	struct oz_part part = { .position = 0 };
	size_t used = 0;

	while (oz_cursor_next(value, &part) > 0) {
		const struct step inner = { at, part.key.as.bytes, 0 };
		const char *start = part.value.address;
		json_t *given = json_object_get(json, inner.key);

		if (is_tag(value, &part) != wants_tags)
			continue;
		used += !!given;
		if (oz_cursor_role(&part.value) != OZ_ROLE_OPAQUE) {
			given ? fill_value(filling, &inner, &part.value, given) : accept_call(&inner, !oz_cursor_clear(&part.value));
		} else if (given) {
			fill_raw(&inner, &part.value, given, opaque_end > start ? (size_t)(opaque_end - start) : 0);
			opaque_end = MAX(opaque_end, start + size_of(&part.value));
		}
	}
	return used;
}

static void refuse_stray_field(const struct step *at, const struct oz_cursor *value, json_t *json)
{
	const char *key;
	json_t *given;

	json_object_foreach(json, key, given) {
		const struct oz_field *field = oz_type_field(value->zone, OZ_KIND_TYPE(value->kind), key);

		if (!field && strcmp(key, GAPS_KEY) != 0)
			refuse(&(struct step){ at, key, 0 }, "type '%s' has no such field", oz_type_get(value->zone, OZ_KIND_TYPE(value->kind))->name);
		if (field && !oz_field_is_selected(field, value->address))
			refuse(&(struct step){ at, key, 0 }, "this is a member of a union that '%s' does not select", oz_field_tag(field)->name);
	}
}

static void fill_struct(struct filling *filling, const struct step *at, const struct oz_cursor *value, json_t *json)
{
	const json_t *gaps = json_object_get(json, GAPS_KEY);
	size_t used = !!gaps;

	if (!json_is_object(json))
		refuse_form(at, value, "like { \"field\": value }");
	used += fill_fields(filling, at, value, json, true);
	used += fill_fields(filling, at, value, json, false);
	if (used != json_object_size(json))
		refuse_stray_field(at, value, json);
	if (gaps)
		fill_gaps(&(struct step){ at, GAPS_KEY, 0 }, value, gaps);
}

static void fill_sequence(struct filling *filling, const struct step *at, const struct oz_cursor *value, json_t *json)
{
	struct oz_part part = { .position = 0 };

	if (!json_is_array(json))
		refuse_form(at, value, "a list, in [ and ]");
	if (oz_cursor_form(value) == OZ_FORM_LIST)
		accept_call(at, !oz_list_resize(value->zone, value->address, json_array_size(json)));
	if ((size_t)oz_cursor_length(value) != json_array_size(json))
		refuse(at, "this has to have %" PRId64 " elements, and not %zu", oz_cursor_length(value), json_array_size(json));
	while (oz_cursor_next(value, &part) > 0)
		fill_value(filling, &(struct step){ at, NULL, part.key.as.bits }, &part.value, json_array_get(json, part.key.as.bits));
}

/* Returns text to free, which is the same for equal keys. */
static char *key_print(const struct oz_scalar *key)
{
	return key->form == OZ_FORM_BYTES ? hex_text(key->as.bytes, key->length) : hex_text(&key->as.bits, sizeof(key->as.bits));
}

/* @seen gets the key's print. */
static void fill_entry(struct filling *filling, const struct step *at, const struct oz_cursor *map, json_t *pair[2], json_t *seen)
{
	_Alignas(16) char room[OZ_KEY_MAX] = "";
	struct oz_scalar key = { .as.bytes = room, .form = OZ_FORM_BYTES };
	struct oz_cursor its, value;
	char *text = NULL, *print;
	size_t size;

	must(!oz_cursor_key(map, &its));
	its.address = room;
	if (its.kind == OZ_TEXT) {
		key.as.bytes = text = bytes_of(at, pair[0], &size);
		key.length = size;
	} else {
		fill_value(filling, at, &its, pair[0]);
		key.length = its.size;
		if (oz_cursor_form(&its) != OZ_FORM_STRUCT)
			oz_cursor_read(&its, &key);
	}

	print = key_print(&key);
	if (json_object_get(seen, print))
		refuse(at, "this key is a duplicate");
	need(json_object_set_new_nocheck(seen, print, json_true()) ? NULL : seen);
	accept_call(at, oz_cursor_get(map, &key, &value) > 0 || !oz_cursor_add(map, &key, NULL, &value));
	fill_value(filling, at, &value, pair[1]);
	free(print);
	free(text);
}

/* Removing a key moves no other. */
static void remove_unseen(const struct step *at, const struct oz_cursor *map, const json_t *seen)
{
	struct oz_part part = { .position = 0 };

	while ((size_t)oz_cursor_length(map) > json_object_size(seen) && oz_cursor_next(map, &part) > 0) {
		char *print = key_print(&part.key);

		accept_call(at, json_object_get(seen, print) || oz_cursor_remove(map, &part.key) > 0);
		free(print);
	}
}

static void fill_map(struct filling *filling, const struct step *at, const struct oz_cursor *map, json_t *json)
{
	json_t *item, *seen = pack("{}");
	const char *name;
	size_t index;

	if (!json_is_object(json) && !json_is_array(json))
		refuse_form(at, map, "like { \"key\": value }, or [ [key, value] ]");
	json_object_foreach(json, name, item) {
		json_t *key = need(json_string(name));

		fill_entry(filling, &(struct step){ at, name, 0 }, map, (json_t *[]){ key, item }, seen);
		json_decref(key);
	}
	json_array_foreach(json, index, item) {
		const struct step inner = { at, NULL, index };

		if (json_array_size(item) != 2)
			refuse(&inner, "an entry has to be like [key, value]");
		fill_entry(filling, &inner, map, (json_t *[]){ json_array_get(item, 0), json_array_get(item, 1) }, seen);
	}
	remove_unseen(at, map, seen);
	json_decref(seen);
}

static void fill_optional(struct filling *filling, const struct step *at, const struct oz_cursor *value, json_t *json)
{
	struct oz_cursor inner;

	if (json_is_null(json))
		return;
	accept_call(at, !oz_cursor_engage(value) && oz_cursor_unwrap(value, &inner) > 0);
	fill_value(filling, at, &inner, can_be_null(&inner) && json_array_size(json) == 1 ? json_array_get(json, 0) : json);
}

void fill_value(struct filling *filling, const struct step *at, const struct oz_cursor *value, json_t *json)
{
	int form = oz_cursor_form(value), role = oz_cursor_role(value);
	bool can_be_raw = form >= OZ_FORM_REAL && form < OZ_FORM_VEC3 && value->kind != OZ_TEXT;

	if (role == OZ_ROLE_OPAQUE || is_lock(value) || (can_be_raw && json_object_get(json, "hex")))
		fill_raw(at, value, json, 0);
	else if (role == OZ_ROLE_OPTIONAL && !value->count)
		fill_optional(filling, at, value, json);
	else if (form < OZ_FORM_VEC3)
		fill_scalar(filling, at, value, json);
	else if (form == OZ_FORM_STRUCT)
		fill_struct(filling, at, value, json);
	else if (form == OZ_FORM_MAP)
		fill_map(filling, at, value, json);
	else
		fill_sequence(filling, at, value, json);
}
