// SPDX-License-Identifier: MIT
/*
 * Values in messages: each with its kind's size, or a string with its NUL, and no
 * padding. They follow the message's own data, or fill an object if they do not fit.
 */
#include <stdlib.h>

#include "link/private.h"

static size_t size_of(uint32_t kind, const union oz_value *value)
{
	return kind == OZ_STRING ? strlen(value->string) + 1 : oz_kinds[kind].size;
}

/* Sets @stamp as a struct oz_cargo has it. */
int oz_values_pack(struct oz_zone *zone, struct oz_message *message, const uint32_t *kinds,
		   const union oz_value *values, uint32_t count, uint32_t *stamp)
{
	unsigned char *to = message->data + message->size;
	OZ_WORK(work);
	OZ_SCOPED_PIN(pin);
	uint64_t size = 0;

	*stamp = 0;
	for (uint32_t i = 0; i < count; i++) {
		size += size_of(kinds[i], &values[i]);
		/* A ref notices by itself that its object has gone. */
		if (kinds[i] == OZ_HANDLE && values[i].handle)
			*stamp = oz_stamp_now(zone);
	}

	if (size <= OZ_MESSAGE_DATA - message->size) {
		message->size += (uint32_t)size;
	} else {
		int ret = oz_heap_enter(&work, zone, "make a call");

		if (ret)
			return ret;
		*stamp = *stamp ?: oz_stamp_now(zone);
		to = oz_message_attach(zone, message, size < UINT32_MAX ? (size_t)size : UINT32_MAX, &pin);
		if (IS_ERR(to))
			return PTR_ERR(to);
	}
	for (uint32_t i = 0; i < count; i++)
		to = mempcpy(to, kinds[i] == OZ_STRING ? (const void *)values[i].string : &values[i],
			     size_of(kinds[i], &values[i]));
	return 0;
}

static int unpack(const char *from, size_t size, const uint32_t *kinds, union oz_value *values,
		  uint32_t count)
{
	for (uint32_t i = 0; i < count; i++) {
		size_t length = kinds[i] == OZ_STRING ? strnlen(from, size) + 1 : oz_kinds[kinds[i]].size;

		if (length > size)
			return oz_fail(-EUCLEAN, "a call's message has been overwritten");
		if (kinds[i] == OZ_STRING)
			values[i].string = from;
		else
			memcpy(&values[i], from, length);
		from += length;
		size -= length;
	}
	return 0;
}

/*
 * Read the values after @skip bytes of data, and free any object. Strings point into
 * @message or into @copy, which the caller frees in any case.
 */
int oz_values_unpack(struct oz_zone *zone, const struct oz_message *message, uint32_t stamp, uint32_t skip,
		     const uint32_t *kinds, union oz_value *values, uint32_t count, char **copy)
{
	uint32_t size = 0;
	char *bytes;

	*copy = NULL;
	if (!message->object)
		return unpack((const char *)message->data + skip,
			      message->size > skip ? message->size - skip : 0, kinds, values, count);

	bytes = oz_message_detach(zone, message, stamp, &size);
	if (IS_ERR(bytes))
		return PTR_ERR(bytes);
	*copy = bytes;
	return unpack(bytes, size, kinds, values, count);
}
