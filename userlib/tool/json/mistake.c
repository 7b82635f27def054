// SPDX-License-Identifier: MIT
/* Reading what a person has edited, and saying where it is wrong. */
#include <ctype.h>
#include <limits.h>
#include <stdarg.h>

#include "json.h"

#define BYTE_ORDER_MARK "\xef\xbb\xbf"

static bool is_word(const char *key)
{
	const char *end = key;

	while (isalnum((unsigned char)*end) || *end == '_')
		end++;
	return end > key && !*end;
}

/* Returns escaped text to free. */
char *step_path(const struct step *step)
{
	char *outer, *key, *path;

	if (!step)
		return format("%s", "");
	outer = step_path(step->outer);
	key = escape(step->key ?: "");
	if (!step->key)
		path = format("%s[%zu]", outer, step->index);
	else if (is_word(key))
		path = format("%s%s%s", outer, *outer ? "." : "", key);
	else
		path = format("%s[\"%s\"]", outer, key);
	free(outer);
	free(key);
	return path;
}

void refuse(const struct step *at, const char *why, ...)
{
	va_list args;
	char *text;

	va_start(args, why);
	text = need(vasprintf(&text, why, args) < 0 ? NULL : text);
	va_end(args);
	die(STATUS_FAILED, "%s%s%s", step_path(at), at ? ": " : "", text);
}

/* @known ends with NULL. */
void check_keys(const struct step *at, json_t *object, const char *const *known)
{
	const char *key;
	json_t *value;

	if (!json_is_object(object))
		refuse(at, "this has to be like { \"%s\": ... }", *known);
	json_object_foreach(object, key, value) {
		const char *const *each = known;

		while (*each && strcmp(*each, key) != 0)
			each++;
		if (!*each)
			refuse(&(struct step){ at, key, 0 }, "there is no such key");
	}
}

/* A number of 32 bits, which is 0 if it is left out. */
uint32_t count_in(const struct step *at, json_t *object, const char *key)
{
	const json_t *number = json_object_get(object, key);

	if (number && (!json_is_integer(number) || (uint64_t)json_integer_value(number) > UINT32_MAX))
		refuse(&(struct step){ at, key, 0 }, "this has to be a whole number from 0 to %u", UINT32_MAX);
	return (uint32_t)json_integer_value(number);
}

static int digit_value(char digit)
{
	return digit <= '9' ? digit - '0' : tolower(digit) - 'a' + 10;
}

/* Returns bytes to free. */
char *bytes_of_hex(const struct step *at, const json_t *hex, size_t *size)
{
	const char *digits = json_string_value(hex);
	size_t length = json_string_length(hex);
	char *bytes;

	if (!digits || length % 2 || strspn(digits, "0123456789abcdefABCDEF") != length)
		refuse(at, "this has to be text with two hexadecimal digits for each byte");
	*size = length / 2;
	bytes = need(malloc(*size + 1));
	for (size_t i = 0; i < *size; i++)
		bytes[i] = (char)(digit_value(digits[2 * i]) << 4 | digit_value(digits[2 * i + 1]));
	return bytes;
}

/* Likewise, for a string or { "hex": ... }. */
char *bytes_of(const struct step *at, json_t *text, size_t *size)
{
	if (json_is_string(text)) {
		*size = json_string_length(text);
		return memcpy(need(malloc(*size + 1)), json_string_value(text), *size);
	}
	if (!json_is_object(text))
		refuse(at, "this has to be text, in double quotes");
	check_keys(at, text, (const char *const[]){ "hex", NULL });
	return bytes_of_hex(at, json_object_get(text, "hex"), size);
}

/* The parser gives a position, and all that comes before it is sound. */
static __attribute__((noreturn)) void refuse_syntax(char *text, const json_error_t *error)
{
	static struct step steps[JSON_PARSER_MAX_DEPTH + 2];
	const char *end = text + error->position;
	struct step *step = NULL;
	bool wants_key = false;

	for (char *at = text; at < end; at++) {
		if (*at == '{' || *at == '[') {
			struct step *inner = step ? step + 1 : steps;

			wants_key = *at == '{';
			*inner = (struct step){ step, wants_key ? "" : NULL, 0 };
			step = inner;
		} else if (step && (*at == '}' || *at == ']')) {
			step = step > steps ? step - 1 : NULL;
			wants_key = false;
		} else if (step && *at == ',') {
			step->index++;
			wants_key = step->key;
		} else if (*at == '"') {
			const char *start = ++at;

			while (at < end && *at != '"')
				at += *at == '\\' && at + 1 < end ? 2 : 1;
			*at = '\0';
			if (wants_key)
				step->key = start;
			wants_key = false;
		}
	}
	if (json_error_code(error) == json_error_stack_overflow)
		refuse(NULL, "line %d: the text is nested more than %d deep", error->line, JSON_PARSER_MAX_DEPTH);
	refuse(wants_key ? step->outer : step, "line %d, column %d: %s", error->line, error->column, error->text);
}

json_t *read_json(const char *path)
{
	FILE *file = strcmp(path, "-") ? fopen(path, "rb") : stdin;
	size_t size = 0, room = 0, start;
	char *text = NULL;
	json_error_t error;
	json_t *json;

	while (file && size == room && size < INT_MAX) {
		room = 2 * room + BUFSIZ;
		text = need(realloc(text, room + 1));
		size += fread(text + size, 1, room - size, file);
	}
	if (!file || ferror(file))
		die(STATUS_FAILED, "cannot read '%s': %s", path, strerror(errno));
	if (size >= INT_MAX)
		die(STATUS_FAILED, "'%s' is too long: the limit is 2 GiB", path);
	if (file != stdin)
		fclose(file);

	text[size] = '\0';
	if (!strncmp(text, "\xff\xfe", 2) || !strncmp(text, "\xfe\xff", 2))
		die(STATUS_FAILED, "'%s' is in UTF-16: save it as UTF-8", path);
	start = strncmp(text, BYTE_ORDER_MARK, strlen(BYTE_ORDER_MARK)) ? 0 : strlen(BYTE_ORDER_MARK);
	json = json_loadb(text + start, size - start, JSON_REJECT_DUPLICATES | JSON_ALLOW_NUL, &error);
	if (!json)
		refuse_syntax(text + start, &error);
	free(text);
	return json;
}
