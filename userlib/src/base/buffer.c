// SPDX-License-Identifier: MIT
#include <stdarg.h>
#include <stdio.h>

#include "base/private.h"

/* A NUL always follows the bytes, and is not counted. */
void oz_buffer_add(struct oz_buffer *buffer, const void *bytes, size_t size)
{
	if (!size || buffer->has_failed)
		return;
	buffer->has_failed = size > INT32_MAX - buffer->bytes.count ||
			     oz_array_extend(&buffer->bytes, bytes, (uint32_t)size, 1) ||
			     oz_array_extend(&buffer->bytes, "", 1, 1);
	if (!buffer->has_failed)
		buffer->bytes.count--;
}

void oz_buffer_printf(struct oz_buffer *buffer, const char *format, ...)
{
	va_list args;
	char *text;
	int length;

	va_start(args, format);
	length = vasprintf(&text, format, args);
	va_end(args);
	if (length < 0) {
		buffer->has_failed = true;
		return;
	}
	oz_buffer_add(buffer, text, (size_t)length);
	free(text);
}

/* It is empty after a failure. */
const char *oz_buffer_text(const struct oz_buffer *buffer)
{
	return buffer->has_failed || !buffer->bytes.count ? "" : buffer->bytes.items;
}

/* Returns as snprintf() does, or an error. */
int oz_buffer_copy(const struct oz_buffer *buffer, char *to, size_t size)
{
	int length = snprintf(to, size, "%s", oz_buffer_text(buffer));

	return buffer->has_failed ? oz_fail_errno(-ENOMEM, "write a text") : length;
}

void oz_buffer_free(struct oz_buffer *buffer)
{
	free(buffer->bytes.items);
	*buffer = (struct oz_buffer){ .has_failed = false };
}
