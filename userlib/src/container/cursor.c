// SPDX-License-Identifier: MIT
/* The cursor's calls that may allocate or free storage. The rest is in value/. */
#include "container/private.h"

int oz_cursor_write(const struct oz_cursor *cursor, const struct oz_scalar *scalar)
{
	if (likely(cursor->kind != OZ_TEXT || cursor->count))
		return oz_result(oz_scalar_store(cursor, scalar));
	if (scalar->form != OZ_FORM_BYTES)
		return oz_result(oz_fail_other_form(cursor, scalar));
	return oz_text_set(cursor->zone, cursor->address, scalar->as.bytes,
			   (size_t)MIN(scalar->length, SIZE_MAX));
}

/* As oz_key_for(), but only for a list or a map that is sound. With no @given, a list's length. */
static int key_to_change(const struct oz_cursor *outer, const struct oz_scalar *given,
			 struct oz_key *key, uint32_t *count)
{
	struct oz_parts parts;

	if (oz_form_of(outer) != OZ_FORM_LIST && oz_form_of(outer) != OZ_FORM_MAP)
		return oz_failed(oz_fail_form(outer, "cannot gain or lose elements"));
	if (!oz_parts_open(outer, &parts))
		return oz_failed(oz_fail_parts(outer));
	*count = parts.count;
	if (given)
		return oz_key_for(outer, given, key);
	if (oz_form_of(outer) == OZ_FORM_MAP)
		return oz_failed(oz_fail_form(outer, "needs a key"));
	*key = (struct oz_key){ .bits = parts.count };
	return 1;
}

int oz_cursor_add(const struct oz_cursor *outer, const struct oz_scalar *key,
		  const struct oz_cursor *from, struct oz_cursor *inner)
{
	const void *item = from ? from->address : NULL;
	struct oz_cursor element;
	struct oz_key place;
	uint32_t count;
	int ret = key_to_change(outer, key, &place, &count);

	if (!ret)
		ret = oz_fail(-ERANGE, "a %s cannot have that key",
			      oz_kind_text(outer->zone, outer->kind).text);
	if (oz_result(ret) < 0 || oz_cursor_element(outer, &element))
		return -1;
	/* Each zone numbers its own types. */
	if (from && oz_form_of(from) == OZ_FORM_STRUCT && !oz_is_same_zone(from->zone, outer->zone))
		return oz_result(oz_fail(-EXDEV, "cannot add a struct of another zone: copy its fields"));
	if (from && (from->kind != element.kind || from->count != element.count || from->size != element.size))
		return oz_result(oz_fail_form(from, "is not what this container holds"));
	element.address = (void *)item;
	if (item && !oz_handle_of(outer->zone, item) && oz_result(oz_links_check(&element)))
		return -1;

	if (oz_form_of(outer) == OZ_FORM_MAP)
		element.address = oz_map_put(outer->zone, outer->address, place.bytes, place.size,
					     item, oz_cursor_bytes(&element));
	else if (place.bits == count)
		element.address = oz_list_append(outer->zone, outer->address, item, oz_cursor_bytes(&element));
	else
		element.address = oz_list_insert(outer->zone, outer->address, (size_t)place.bits,
						 item, oz_cursor_bytes(&element));
	if (!element.address)
		return -1;
	if (inner)
		*inner = element;
	return 0;
}

int oz_cursor_remove(const struct oz_cursor *outer, const struct oz_scalar *key)
{
	struct oz_key place;
	uint32_t count;
	int ret = key_to_change(outer, key, &place, &count);

	if (ret <= 0)
		return oz_result(ret);
	if (oz_form_of(outer) == OZ_FORM_MAP)
		return oz_map_remove(outer->zone, outer->address, place.bytes, place.size);
	if (place.bits >= count)
		return 0;
	return oz_list_remove(outer->zone, outer->address, (size_t)place.bits, 1) ? -1 : 1;
}
