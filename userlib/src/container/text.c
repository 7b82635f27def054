// SPDX-License-Identifier: MIT
/* Text: bytes of any length. */
#include "container/private.h"

/* Text that shrinks keeps its storage if that is this small, or stays a quarter full. */
#define SMALL_ROOM 64U

static void finish(const struct oz_storage *text, size_t length)
{
	text->items[length] = '\0';
	oz_set_word_(&text->head->count, (uint32_t)length);
}

/* The length is about to change, and the bytes from @offset to the NUL. */
static int will_change(struct oz_zone *zone, const struct oz_storage *text, uint32_t offset)
{
	struct oz_tx *tx = oz_tx_of(zone);

	return likely(!tx) ? 0 : oz_storage_record(tx, text->head, offset, text->count + 1);
}

/* Storage that no container has yet. */
int oz_text_create(struct oz_zone *zone, oz_ref root, const void *bytes, size_t length,
		   struct oz_storage *text)
{
	uint64_t room = MIN(length, UINT32_MAX) + 1ULL;
	int ret = oz_storage_alloc(zone, (struct oz_site){ root, OZ_TEXT }, room, text);

	if (ret)
		return ret;
	text->items[text->room - 1] = '\0';
	memcpy(text->items, bytes, length);
	finish(text, length);
	return 0;
}

const char *oz_text_get(struct oz_zone *zone, const struct oz_text *text, size_t *length)
{
	struct oz_storage storage;
	int ret = oz_open_to_read(zone, OZ_TEXT, text, &storage);

	if (length)
		*length = ret ? 0 : storage.count;
	if (oz_result(ret))
		return NULL;
	return storage.ref ? storage.items : "";
}

static int set(struct oz_zone *zone, struct oz_text *text, const void *bytes, size_t length)
{
	struct oz_storage old, new = { .ref = 0 };
	int ret = oz_check_writable(zone, text);
	struct oz_site site;

	if (ret)
		return ret;
	/* What is damaged, or is another's, is only replaced. */
	if (!oz_storage_open(zone, OZ_TEXT, text, &old) || (old.ref && !oz_is_own(zone, text, &old)))
		old = new;
	if (length && length < old.room && old.room <= MAX(4ULL * length, SMALL_ROOM)) {
		ret = will_change(zone, &old, 0);
		if (ret)
			return ret;
		memmove(old.items, bytes, length);
		finish(&old, length);
		return 0;
	}

	if (old.ref)
		site.root = old.head->root;
	else
		ret = oz_site_find(zone, text, OZ_TEXT, &site);
	if (!ret && length)
		ret = oz_text_create(zone, site.root, bytes, length, &new);
	if (ret)
		return ret;
	return oz_storage_publish(zone, text, new.ref, old.ref);
}

int oz_text_set(struct oz_zone *zone, struct oz_text *text, const void *bytes, size_t length)
{
	return oz_result(set(zone, text, bytes, length));
}

static int append(struct oz_zone *zone, struct oz_text *text, const void *bytes, size_t length)
{
	struct oz_storage storage;
	int ret = oz_open_to_write(zone, OZ_TEXT, text, &storage);
	oz_ref old;

	if (!ret && !storage.ref)
		ret = oz_storage_foresee(zone, OZ_TEXT, text, &storage);
	if (ret || !length)
		return ret;
	old = storage.ref;
	if (length >= storage.room - storage.count) {
		uint64_t room = storage.count + 1ULL + MIN(length, UINT32_MAX);

		ret = oz_storage_grow(zone, &storage, room, true);
		if (ret)
			return ret;
		storage.items[storage.room - 1] = '\0';
	}
	ret = will_change(zone, &storage, storage.count);
	if (ret)
		return ret;
	/* The bytes may be the text's own, so its old storage lasts until they have been copied. */
	memmove(storage.items + storage.count, bytes, length);
	finish(&storage, storage.count + length);
	return storage.ref == old ? 0 : oz_storage_publish(zone, text, storage.ref, old);
}

int oz_text_append(struct oz_zone *zone, struct oz_text *text, const void *bytes, size_t length)
{
	return oz_result(append(zone, text, bytes, length));
}
