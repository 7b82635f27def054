// SPDX-License-Identifier: MIT
/* Following a path, such as bag[2].name or dues["smith"]. Each take_ function moves @text on. */
#include "value/private.h"

static bool take_name(const char **text, struct oz_scalar *key)
{
	size_t length = strcspn(*text, ".[");

	*key = (struct oz_scalar){ .as.bytes = *text, .length = length, .form = OZ_FORM_BYTES };
	*text += length;
	return length;
}

static bool take_number(const char **text, struct oz_scalar *key)
{
	bool is_negative = oz_take(text, "-");
	const char *start = *text;
	uint64_t number = 0;

	for (; **text >= '0' && **text <= '9'; ++*text) {
		if (__builtin_mul_overflow(number, 10, &number) ||
		    __builtin_add_overflow(number, **text - '0', &number))
			return false;
	}
	*key = (struct oz_scalar){ .as.bits = number, .form = OZ_FORM_UNSIGNED };
	if (is_negative)
		*key = (struct oz_scalar){ .as.bits = -number, .form = OZ_FORM_SIGNED };
	return *text != start && (!is_negative || key->as.integer <= 0);
}

/* What follows an opening quote. Its bytes go to @buffer, which is as long as the path. */
static bool take_quoted(const char **text, char *buffer, struct oz_scalar *key)
{
	const char *next = *text;
	size_t length = 0;

	while (*next && *next != '"') {
		if (*next != '\\') {
			buffer[length++] = *next++;
		} else if (next[1] == '\\' || next[1] == '"') {
			buffer[length++] = next[1];
			next += 2;
		} else if (next[1] == 'x' && strspn(next + 2, "0123456789abcdefABCDEF") >= 2) {
			buffer[length++] = (char)strtoull((char[]){ next[2], next[3], 0 }, NULL, 16);
			next += 4;
		} else {
			return false;
		}
	}
	*key = (struct oz_scalar){ .as.bytes = buffer, .length = length, .form = OZ_FORM_BYTES };
	*text = next;
	return oz_take(text, "\"");
}

static bool take_key(const char **text, bool is_first, char *buffer, struct oz_scalar *key)
{
	if (!oz_take(text, "["))
		return (oz_take(text, ".") || is_first) && take_name(text, key);
	if (oz_take(text, "\""))
		return take_quoted(text, buffer, key) && oz_take(text, "]");
	return take_number(text, key) && oz_take(text, "]");
}

int oz_cursor_find(const struct oz_cursor *outer, const char *path, struct oz_cursor *inner)
{
	char *buffer OZ_CLEANUP(oz_free_memory) = malloc(strlen(path) + 1);
	struct oz_cursor value = *outer;
	struct oz_scalar key;
	int ret;

	if (!buffer)
		return oz_result(oz_fail_errno(-ENOMEM, "follow a path"));
	for (const char *rest = path; *rest;) {
		const char *step = rest;

		if (!take_key(&rest, rest == path, buffer, &key))
			return oz_result(oz_fail(-EINVAL, "path '%s' needs .name, [number] or [\"text\"] at '%s'",
						 path, step));
		ret = oz_cursor_get(&value, &key, &value);
		if (ret < 0)
			return -1;
		if (!ret)
			return oz_result(oz_fail(-ENOENT, "there is nothing at '%.*s'",
						 (int)(rest - path), path));
	}
	*inner = value;
	return 0;
}
