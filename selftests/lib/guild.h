/* SPDX-License-Identifier: GPL-2.0 */
/* Types that have every kind of container. guild.hpp and worker.lua describe the same ones. */
#ifndef GUILD_H
#define GUILD_H

#include <stdio.h>
#include <string.h>

#include <objzone/container.h>
#include <objzone/inspect.h>

#include "helpers.h"

struct item {
	int32_t id;
	struct oz_text name;
	struct oz_list marks;
};

struct guild {
	struct oz_text motto;
	struct oz_list ranks;
	struct oz_map dues;
	struct oz_map stock;
	struct oz_list bag;
	struct item banner;
};

static inline oz_type item_type(struct oz_zone *zone)
{
	static const struct oz_field fields[] = {
		OZ_FIELD(struct item, id, OZ_I32),
		OZ_FIELD(struct item, name, OZ_TEXT),
		OZ_FIELD(struct item, marks, OZ_LIST_OF(OZ_I16)),
	};
	oz_type type = OZ_TYPE_REGISTER(zone, "item", struct item, 0, fields);

	MUST(type);
	return type;
}

static inline oz_type guild_type(struct oz_zone *zone)
{
	uint32_t item = OZ_STRUCT_OF(item_type(zone));
	const struct oz_field fields[] = {
		OZ_FIELD(struct guild, motto, OZ_TEXT),
		OZ_FIELD(struct guild, ranks, OZ_LIST_OF(OZ_I32)),
		OZ_FIELD(struct guild, dues, OZ_MAP_OF(OZ_TEXT, OZ_I32)),
		OZ_FIELD(struct guild, stock, OZ_MAP_OF(OZ_I64, item)),
		OZ_FIELD(struct guild, bag, OZ_LIST_OF(item)),
		OZ_FIELD(struct guild, banner, item),
	};
	oz_type type = OZ_TYPE_REGISTER(zone, "guild", struct guild, 0, fields);

	MUST(type);
	return type;
}

static inline struct guild *guild_alloc(struct oz_zone *zone, unsigned int flags)
{
	struct guild *guild = oz_ptr(zone, oz_type_alloc(zone, guild_type(zone), flags));

	MUST(guild);
	return guild;
}

/* Text that depends on @seed, and that has NULs in it. Returns its length. */
static inline size_t text_for(uint32_t seed, char text[256])
{
	for (uint32_t i = 0; i < seed % 200; i++)
		text[i] = (char)((seed + i) % 11);
	return seed % 200;
}

static inline bool text_is(struct oz_zone *zone, const struct oz_text *text, const void *wanted, size_t length)
{
	size_t has;
	const char *bytes = oz_text_get(zone, text, &has);

	return bytes && has == length && !memcmp(bytes, wanted, length) && !bytes[length];
}

static inline void item_fill(struct oz_zone *zone, struct item *item, int32_t id)
{
	char name[256];

	MUST(item && !oz_text_set(zone, &item->name, name, text_for(id, name)) && !oz_list_resize(zone, &item->marks, 0));
	item->id = id;
	for (int16_t mark = 1; mark <= (int16_t)(id % 4); mark++)
		MUST(oz_list_append(zone, &item->marks, &mark, sizeof(mark)));
}

static inline bool item_is(struct oz_zone *zone, const struct item *item, int32_t id)
{
	static const int16_t wanted[] = { 1, 2, 3 };
	size_t count;
	const int16_t *marks = oz_list_get(zone, &item->marks, sizeof(*marks), &count);
	char name[256];

	return item->id == id && text_is(zone, &item->name, name, text_for(id, name)) && marks &&
	       count == (size_t)id % 4 && !memcmp(marks, wanted, count * sizeof(*marks));
}

/* Something in every container, @count times. */
static inline struct guild *guild_fill(struct oz_zone *zone, struct guild *guild, int32_t count)
{
	char key[16];

	MUST(!oz_text_set(zone, &guild->motto, "iron\0will", 9));
	for (int32_t i = 1; i <= count; i++) {
		MUST(oz_list_append(zone, &guild->ranks, &i, sizeof(i)));
		MUST(oz_map_put(zone, &guild->dues, key, sprintf(key, "smith%d", i), &i, sizeof(i)));
		item_fill(zone, oz_map_put(zone, &guild->stock, &(int64_t){ -i }, 8, NULL, sizeof(struct item)), i);
		item_fill(zone, oz_list_append(zone, &guild->bag, NULL, sizeof(struct item)), i);
	}
	item_fill(zone, &guild->banner, 7);
	return guild;
}

static inline int add_if_storage(const struct oz_block_info *block, void *count)
{
	*(uint32_t *)count += block->type == OZ_TYPE_STORAGE;
	return 0;
}

static inline uint32_t count_storage(struct oz_zone *zone)
{
	uint32_t count = 0;

	MUST(!oz_block_foreach(zone, add_if_storage, &count));
	return count;
}

#endif /* GUILD_H */
