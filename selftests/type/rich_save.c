// SPDX-License-Identifier: GPL-2.0
/* Write a save that has all that the format can hold. The fuzzer starts from it, and saves/v3.ozs is one. */
#include <objzone/link.h>
#include <objzone/native.h>
#include <objzone/pool.h>
#include <objzone/save.h>

#include "rich.h"
#include "schema.h"

static int build_nothing(void *body UNUSED, const struct oz_stub_info *stub UNUSED, void *arg UNUSED)
{
	return 0;
}

int main(int argc, char **argv)
{
	struct oz_zone *zone = oz_open_at(NULL, 64 * KiB, OZ_LOCAL | OZ_EXACT, 0x60000000);
	struct unit *ulf = unit_make(zone, "ulf", 40);
	struct oz_pool *pool = oz_pool_open(zone, "pool", 4096, build_nothing, NULL);
	uint32_t *sign;

	/* The second is an amendment. */
	define(zone, "post guard:u32 both:pair<u8,handle>");
	define(zone, "post guard:mutex both:pair<job,handle<unit>>");
	MUST(oz_type_alloc_array(zone, oz_type_find(zone, "post"), 2, 0));

	define(zone, "sign unit:ptr32<unit> greet:function");
	sign = oz_ptr(zone, oz_name_find_or_create(zone, "sign", oz_type_find(zone, "sign"), 0, NULL, NULL));
	sign[0] = (uintptr_t)ulf;
	sign[1] = oz_link_import(zone, "greet", "void(i32)");

	ulf->camp = oz_arena_create(zone, 0);
	MUST(!oz_name_publish(zone, "tent", oz_arena_alloc(zone, ulf->camp, 3, 0)));
	MUST(!oz_name_publish(zone, "page", oz_alloc_aligned(zone, 5, 4096, 0)));
	MUST(!oz_name_publish(zone, "stub", oz_stub_create(pool, oz_group_create(pool), 5, 300)));
	MUST(!oz_mutex_lock(zone, &ulf->mutex, 0) && !oz_mutex_abandon(zone, &ulf->mutex));
	return argc != 2 || oz_save_with(zone, argv[1], &(struct oz_save_options){ .label = "Turn 12", .label_size = 7 });
}
