// SPDX-License-Identifier: MIT
/* Names are UTF-8 whatever the locale, which rules out libc's multibyte functions. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/private.h"

/* Decode one character. Returns its length, or 0 if @text does not start with one. */
static size_t decode(const char *text, uint32_t *code)
{
	static const uint32_t smallest[] = { 0, 0, 0x80, 0x800, 0x10000 };
	const unsigned char *bytes = (const unsigned char *)text;
	size_t length = (size_t)__builtin_clz(~((uint32_t)bytes[0] << 24));

	*code = bytes[0] & 0x7fU >> length;
	if (!length)
		return 1;
	if (length < 2 || length > 4)
		return 0;

	for (size_t i = 1; i < length; i++) {
		if (bytes[i] >> 6 != 2)
			return 0;
		*code = *code << 6 | (bytes[i] & 0x3fU);
	}
	if (*code < smallest[length] || *code > 0x10ffff || (*code >= 0xd800 && *code < 0xe000))
		return 0;
	return length;
}

/* Control characters, marks that break a line or change its direction, and what XML forbids. */
static bool is_control(uint32_t code)
{
	return code < 0x20 || (code >= 0x7f && code < 0xa0) || (code >= 0x2028 && code <= 0x202e) ||
	       (code >= 0x2066 && code <= 0x2069) || code == 0xfffe || code == 0xffff;
}

bool oz_is_utf8(const char *text)
{
	size_t length;
	uint32_t code;

	while (*text && (length = decode(text, &code)))
		text += length;
	return !*text;
}

char *oz_printable(const char *text)
{
	char *copy = malloc(4 * strlen(text) + 1), *end = copy;

	if (!copy)
		return NULL;
	while (*text) {
		uint32_t code;
		size_t length = decode(text, &code);

		if (length && !is_control(code)) {
			end = mempcpy(end, text, length);
			text += length;
		} else {
			end += sprintf(end, "\\x%02x", (unsigned char)*text++);
		}
	}
	*end = '\0';
	return copy;
}
