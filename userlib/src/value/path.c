// SPDX-License-Identifier: MIT
/* Following a path, such as bag[2].name or dues["smith"]. Each take_ function moves @text on. */
#include "value/private.h"

static bool take_bytes(const char **text, size_t length, struct oz_scalar *key)
{
	*key = (struct oz_scalar){ .as.bytes = *text, .length = length, .form = OZ_FORM_BYTES };
	*text += length;
	return true;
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

static bool take_key(const char **text, bool is_first, struct oz_scalar *key)
{
	if (oz_take(text, "[\""))
		return take_bytes(text, strcspn(*text, "\""), key) && oz_take(text, "\"]");
	if (oz_take(text, "["))
		return take_number(text, key) && oz_take(text, "]");
	if (!oz_take(text, ".") && !is_first)
		return false;
	return take_bytes(text, strcspn(*text, ".["), key) && key->length;
}

int oz_cursor_find(const struct oz_cursor *outer, const char *path, struct oz_cursor *inner)
{
	struct oz_cursor value = *outer;
	const char *rest = path;
	struct oz_scalar key;
	int ret = 1;

	while (ret > 0 && *rest) {
		const char *step = rest;

		if (take_key(&rest, rest == path, &key))
			ret = oz_do_cursor_get(&value, &key, &value);
		else
			ret = oz_fail(-EINVAL, "path '%s' needs .name, [number] or [\"text\"] at '%s'",
				      path, step);
	}
	if (!ret)
		ret = oz_fail(-ENOENT, "there is nothing at '%.*s'", (int)(rest - path), path);
	if (oz_result(ret) < 0)
		return -1;
	*inner = value;
	return 0;
}
