// SPDX-License-Identifier: GPL-2.0
/*
 * A C program as the manual of 1.1 would have it, with every kind of that release. With 1.1,
 * "kinds write FILE" made saves/v2-kinds-c.ozs. "kinds read FILE" exits with 0 if all is there.
 */
#include <stdbool.h>
#include <stdio.h>
#include <string.h>

#include <objzone/arena.h>
#include <objzone/container.h>
#include <objzone/link.h>
#include <objzone/name.h>
#include <objzone/tx.h>
#include <objzone/sync.h>

enum job { WARRIOR, THIEF };

struct item {
	uint8_t weight;
	uint8_t unlisted;
	int32_t price;
	struct oz_text name;
};

struct world {
	int8_t i8;
	uint8_t u8;
	int16_t i16;
	uint16_t u16;
	int32_t i32;
	uint32_t u32;
	oz_i64 i64;
	oz_u64 u64;
	float f32;
	oz_double f64;
	bool yes;
	struct oz_vec3 at;
	char name[8];
	char fog[2][4];
	int32_t job;
	int16_t grid[2][3];
	oz_handle best;
	oz_ref worst;
	oz_symbol greet;
	oz_arena level;
	struct oz_mutex mutex;
	struct oz_cond cond;
	struct oz_event event;
	struct oz_txlock lock;
	struct oz_text motto;
	struct oz_list ranks;
	struct oz_list bag;
	struct oz_map dues;
	struct oz_map owners;
	struct item held;
};

#define WORDS(member) { #member, OZ_U32, offsetof(struct world, member), 4, sizeof(((struct world *)0)->member) / 4 }

static oz_type item_type;

static oz_type register_world(struct oz_zone *zone)
{
	static const struct oz_field item_fields[] = {
		OZ_FIELD(struct item, weight, OZ_U8),
		OZ_FIELD(struct item, price, OZ_I32),
		OZ_FIELD(struct item, name, OZ_TEXT),
	};
	oz_type item = OZ_TYPE_REGISTER(zone, "item", struct item, 0, item_fields);
	const struct oz_field fields[] = {
		OZ_FIELD(struct world, i8, OZ_I8), OZ_FIELD(struct world, u8, OZ_U8),
		OZ_FIELD(struct world, i16, OZ_I16), OZ_FIELD(struct world, u16, OZ_U16),
		OZ_FIELD(struct world, i32, OZ_I32), OZ_FIELD(struct world, u32, OZ_U32),
		OZ_FIELD(struct world, i64, OZ_I64), OZ_FIELD(struct world, u64, OZ_U64),
		OZ_FIELD(struct world, f32, OZ_FLOAT), OZ_FIELD(struct world, f64, OZ_DOUBLE),
		OZ_FIELD(struct world, yes, OZ_BOOL), OZ_FIELD(struct world, at, OZ_VEC3),
		OZ_FIELD(struct world, name, OZ_STRING), OZ_ARRAY(struct world, fog, OZ_STRING),
		OZ_FIELD(struct world, job, OZ_I32),
		{ "grid", OZ_I16, offsetof(struct world, grid), 2, 6 },
		OZ_FIELD(struct world, best, OZ_HANDLE), OZ_FIELD(struct world, worst, OZ_REF),
		OZ_FIELD(struct world, greet, OZ_FUNCTION), OZ_FIELD(struct world, level, OZ_U32),
		OZ_FIELD(struct world, mutex, OZ_U32), WORDS(cond),
		OZ_FIELD(struct world, event, OZ_U32), WORDS(lock),
		OZ_FIELD(struct world, motto, OZ_TEXT),
		OZ_FIELD(struct world, ranks, OZ_LIST_OF(OZ_I32)),
		OZ_FIELD(struct world, bag, OZ_LIST_OF(OZ_STRUCT_OF(item))),
		OZ_FIELD(struct world, dues, OZ_MAP_OF(OZ_TEXT, OZ_I64)),
		OZ_FIELD(struct world, owners, OZ_MAP_OF(OZ_I32, OZ_HANDLE)),
		OZ_FIELD(struct world, held, OZ_STRUCT_OF(item)),
	};

	item_type = item;
	return item ? OZ_TYPE_REGISTER(zone, "world", struct world, 0, fields) : 0;
}

static int write_save(const char *path)
{
	struct oz_zone *zone = oz_open(NULL, 1 << 20, OZ_PRIVATE);
	oz_type type = register_world(zone);
	struct world *world = oz_ptr(zone, oz_name_find_or_create(zone, "world", type, 0, NULL, NULL));
	struct item *item;

	*world = (struct world){ -8, 8, -16, 16, -32, 32, -64, 64, 0.5F, 0.25, true, { 1, 2, 3 }, "Visby",
				 { { 1, 0, 2, 3 }, { 0, 4, 5, 6 } }, THIEF, { { 1, 2, 3 }, { 4, 5, 6 } } };
	world->level = oz_arena_create(zone, 0);
	world->best = oz_arena_type_alloc(zone, world->level, item_type);
	((struct item *)oz_ptr(zone, world->best))->price = 99;
	world->worst = oz_ref_of(zone, world->best);
	world->greet = oz_link_import(zone, "greet", "void(i32)");
	world->held = (struct item){ 3, 7, 30 };
	item = oz_list_append(zone, &world->bag, &(struct item){ 1, 9, 10 }, sizeof(*item));
	return !item || oz_text_set(zone, &item->name, "nail", 4) ||
	       oz_text_set(zone, &world->motto, "Iron", 4) || oz_event_set(zone, &world->event) ||
	       !oz_list_append(zone, &world->ranks, &(int32_t){ 5 }, 4) ||
	       !oz_map_put(zone, &world->dues, "smith", 5, &(int64_t){ 1LL << 40 }, 8) ||
	       !oz_map_put(zone, &world->owners, &(int32_t){ THIEF }, 4, &world->best, 4) ||
	       oz_save(zone, path);
}

#define CHECK(condition) (failures += (condition) ? 0 : fprintf(stderr, "%s: %s\n", #condition, oz_last_error()))

static int read_save(const char *path)
{
	struct oz_zone *zone = oz_load(path, NULL, OZ_PRIVATE);
	struct world *world = zone && register_world(zone) ? oz_ptr(zone, oz_name_find(zone, "world")) : NULL;
	struct oz_map_entry entry;
	struct item *item;
	int failures = 0;
	size_t count;

	if (!world)
		return 1;
	CHECK(oz_schema_checksum(zone) == 0xdef9ac09);
	CHECK(world->i8 == -8 && world->u8 == 8 && world->i16 == -16 && world->u16 == 16);
	CHECK(world->i32 == -32 && world->u32 == 32 && world->i64 == -64 && world->u64 == 64);
	CHECK(world->f32 == 0.5F && world->f64 == 0.25 && world->yes && world->at.z == 3);
	CHECK(!strcmp(world->name, "Visby") && world->fog[0][3] == 3 && world->fog[1][1] == 4);
	CHECK(world->job == THIEF && world->grid[1][2] == 6 && world->held.unlisted == 7);
	CHECK(((struct item *)oz_ptr(zone, world->best))->price == 99);
	CHECK(oz_ref_handle(zone, world->worst) == world->best);
	CHECK(world->greet == oz_link_import(zone, "greet", "void(i32)"));
	CHECK(!oz_mutex_lock(zone, &world->mutex, 0) && !oz_mutex_unlock(zone, &world->mutex));
	CHECK(!oz_event_wait(zone, &world->event, 0) && !oz_tx_commit(oz_tx_begin(zone, &world->lock, 0)));
	CHECK(!strcmp(oz_text_get(zone, &world->motto, NULL), "Iron"));
	CHECK(*(int32_t *)oz_list_get(zone, &world->ranks, 4, &count) == 5);
	item = oz_list_get(zone, &world->bag, sizeof(*item), &count);
	CHECK(count == 1 && item->unlisted == 9 && !strcmp(oz_text_get(zone, &item->name, NULL), "nail"));
	CHECK(oz_map_get(zone, &world->dues, "smith", 5, &entry) == 1 && *(int64_t *)entry.value == 1LL << 40);
	CHECK(oz_map_get(zone, &world->owners, &(int32_t){ THIEF }, 4, &entry) == 1 &&
	      *(oz_handle *)entry.value == world->best);
	CHECK(!oz_arena_free(zone, world->level) && !oz_ref_handle(zone, world->worst));
	return failures;
}

int main(int argc, char **argv)
{
	if (argc == 3 && !(strcmp(argv[1], "write") ? read_save : write_save)(argv[2]))
		return 0;
	fprintf(stderr, "%s\n", oz_last_error());
	return 1;
}
