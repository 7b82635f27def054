// SPDX-License-Identifier: GPL-2.0
/* Checksums, and the list of what has changed. */
#include <objzone/arena.h>

#include "guild.h"
#include "harness.h"
#include "links.h"
#include "rewind.h"
#include "schema.h"

#define TYPES "unit flag:u8 hp:i64 name:string[8] lock:mutex cast:function home:arena next:handle foe:ref " \
	      "pets:map<i32,handle> marks:list<i32> mark:handle"
#define UNITS 5

#define AT(type, object, name) (*(type *)oz_ptr(zone, field_at(zone, object, name)))

/* Returns the first unit. Only things that do not count depend on @history. */
static oz_handle build_world(struct oz_zone *zone, uint32_t history)
{
	oz_handle units[UNITS];
	oz_arena home;

	if (history) {
		define(zone, "unrelated x:text");
		must_import(zone, "unrelated", "void()");
	}
	define(zone, TYPES);
	for (uint32_t i = 0; i < UNITS; i++) {
		must_alloc(zone, 1 + 50 * history, 0);
		units[(i + history) % UNITS] = oz_type_alloc(zone, oz_type_find(zone, "unit"), 0);
	}
	home = oz_arena_create(zone, 0);

	for (int32_t i = 0; i < UNITS; i++) {
		struct oz_list *marks = &AT(struct oz_list, units[i], "marks");

		(&AT(char, units[i], "flag"))[1] = (char)history;
		(&AT(char, units[i], "name"))[5] = (char)history;
		memcpy(&AT(char, units[i], "name"), "Ulf", 4);
		AT(int64_t, units[i], "hp") = 100 + i;
		AT(oz_symbol, units[i], "cast") = must_import(zone, "sum", "i32(i32,i32)");
		AT(oz_arena, units[i], "home") = home;
		AT(oz_handle, units[i], "next") = units[(i + 1) % UNITS];
		AT(oz_ref, units[i], "foe") = oz_ref_of(zone, units[(i + 2) % UNITS]);
		MUST(!oz_list_reserve(zone, marks, 100 * history) && !oz_list_resize(zone, marks, 3));
		AT(oz_handle, units[i], "mark") = oz_handle_of(zone, (int32_t *)oz_list_get(zone, marks, 4, &(size_t){ 0 }) + 1);
	}
	for (int32_t i = 0, count = 20 + 40 * (int32_t)history; i < count; i++) {
		int32_t key = history % 2 ? count - 1 - i : i;

		MUST(oz_map_put(zone, &AT(struct oz_map, units[0], "pets"), &key, 4, &units[key % UNITS], 4));
	}
	for (int32_t key = 20; key < 20 + 40 * (int32_t)history; key++)
		MUST(oz_map_remove(zone, &AT(struct oz_map, units[0], "pets"), &key, 4) == 1);

	MUST(!history || !oz_mutex_lock(zone, &AT(struct oz_mutex, units[0], "lock"), 0));
	MUST(!oz_name_publish(zone, "hero", units[0]));
	return units[0];
}

ROLE(sum_own_world)
{
	struct oz_zone *own = oz_open(NULL, 2 * MiB, OZ_LOCAL);

	build_world(own, 3);
	MUST(!oz_save(own, "theirs"));
	tell(socket, checksum_of(own));
}

TEST(equal_worlds_have_one_sum_whatever_their_history_or_width)
{
	struct oz_zone *zone = private_zone(MiB, 0), *other = private_zone(4 * MiB, OZ_EXACT);
	uint64_t sum;

	enter_scratch();
	build_world(zone, 0);
	build_world(other, 2);
	sum = checksum_of(zone);
	EXPECT_EQ(sum, checksum_of(other));
	EXPECT_EQ(sum, checksum_of(must_snapshot(other)));
	EXPECT_EQ(sum, hear(peer_start("sum_own_world", NULL, OTHER_WIDTH).socket));
	EXPECT_EQ(sum, checksum_of(oz_save_open("theirs")));

	ASSERT_OK(oz_save(zone, "ours"));
	EXPECT_EQ(0, shell("test $(objzone checksum theirs) = %016llx", (unsigned long long)sum));
	EXPECT_EQ(0, shell("objzone diff ours theirs --by-path"));
}

/* Makes change number @which, and returns a part of what the tool says of it; or NULL if there is no such. */
static const char *change_world(struct oz_zone *zone, oz_handle hero, int which)
{
	oz_handle next = AT(oz_handle, hero, "next");
	struct oz_map *pets = &AT(struct oz_map, hero, "pets");

	switch (which) {
	case 0:
		AT(int64_t, next, "hp") ^= 1LL << 40;
		return "hero.next.hp: 101 -> 1099511627877";
	case 1:
		memcpy(&AT(char, hero, "name"), "Ulfa", 5);
		return "hero.name: \"Ulf\" -> \"Ulfa\"";
	case 2:
		AT(oz_symbol, hero, "cast") = must_import(zone, "product", "i32(i32,i32)");
		return "hero.cast: sum -> product";
	case 3:
		AT(oz_handle, next, "next") = hero;
		return "hero.next.next: hero.foe -> hero";
	case 4:
		AT(oz_ref, next, "foe") += 1ULL << 32;
		return "-> dangling";
	case 5:
		AT(oz_handle, hero, "mark") += 4;
		return "hero.mark: hero.marks[1] -> hero.marks[2]";
	case 6:
		MUST(oz_map_remove(zone, pets, &(int32_t){ 19 }, 4) == 1);
		return "hero.pets[19]: ";
	case 7:
		MUST(oz_list_append(zone, &AT(struct oz_list, next, "marks"), &(int32_t){ 0 }, 4));
		AT(oz_handle, next, "mark") = 0;
		return "hero.next.marks[3]: none -> 0";
	case 8:
		MUST(!oz_name_publish(zone, "second", next));
		return "name second: none -> ";
	default:
		return NULL;
	}
}

TEST(each_change_gives_another_sum_and_the_tool_names_its_field)
{
	struct oz_zone *plain = private_zone(MiB, 0);

	enter_scratch();
	build_world(plain, 0);
	ASSERT_OK(oz_save(plain, "plain"));
	for (int which = 0;; which++) {
		struct oz_zone *zone = private_zone(MiB, 0);
		const char *said = change_world(zone, build_world(zone, 1), which);

		if (!said)
			break;
		EXPECT_NE(checksum_of(plain), checksum_of(zone)) TH_LOG("%s", said);
		ASSERT_OK(oz_save(zone, "changed"));
		EXPECT_EQ(1, shell("objzone diff plain changed --by-path >output"));
		EXPECT_CONTAINS(read_file("output").bytes, said);
		oz_close(zone);
	}
}

TEST(no_two_flipped_bits_cancel)
{
	struct oz_zone *zone = oz_open(NULL, MiB, OZ_LOCAL);
	uint64_t *words = oz_ptr(zone, oz_name_find_or_create(zone, "words", 0, 16, NULL, NULL)), plain = checksum_of(zone);

	for (int bit = 0; bit < 64; bit++) {
		words[0] = 1ULL << 63;
		for (uint64_t top = 0; top < 2; top++) {
			words[1] = top << 63 ^ 1ULL << bit;
			ASSERT_NE(plain, checksum_of(zone));
		}
	}
}

TEST(a_root_covers_only_what_it_leads_to)
{
	struct oz_zone *zone = private_zone(MiB, 0);
	oz_handle hero = build_world(zone, 0), apart = oz_name_find_or_create(zone, "apart", 0, 8, NULL, NULL);
	uint64_t before, after, whole = checksum_of(zone);

	ASSERT_OK(oz_checksum(zone, hero, &before));
	*(char *)oz_ptr(zone, apart) = 1;
	ASSERT_OK(oz_checksum(zone, hero, &after));
	EXPECT_EQ(before, after);
	EXPECT_NE(whole, checksum_of(zone));
	ASSERT_OK(oz_free(zone, apart));
	EXPECT_EQ(-1, oz_checksum(zone, apart, &after));
}

TEST(a_long_chain_needs_no_deep_stack_or_long_paths)
{
	struct oz_zone *zone = private_zone(16 * MiB, 0);
	oz_handle head = 0, last = 0;
	uint64_t before;

	enter_scratch();
	define(zone, "node next:handle value:i32");
	for (uint32_t i = 0; i < scaled(20000); i++) {
		oz_handle node = oz_type_alloc(zone, oz_type_find(zone, "node"), 0);

		*(oz_handle *)oz_ptr(zone, node) = head;
		head = node;
		last = last ?: node;
	}
	ASSERT_OK(oz_name_publish(zone, "head", head) || oz_save(zone, "before"));
	before = checksum_of(zone);
	AT(int32_t, last, "value") = 1;
	EXPECT_NE(before, checksum_of(zone));

	ASSERT_OK(oz_save(zone, "after"));
	EXPECT_EQ(1, shell("objzone diff before after --by-path >output"));
	EXPECT_CONTAINS(read_file("output").bytes, " more).next.next.next.next.next.next.next.next.value: 0 -> 1");
}

struct changes {
	oz_ref objects[OZ_OBJECT_CHANGED + 1];
	int count;
};

static int note_change(oz_ref object, int change, void *arg)
{
	struct changes *changes = arg;

	changes->objects[change] = object;
	changes->count++;
	return 0;
}

TEST(what_was_made_freed_or_changed_is_listed)
{
	struct oz_zone *zone = private_zone(MiB, 0), *before;
	struct guild *edited = guild_fill(zone, guild_alloc(zone, 0), 5), *regrown = guild_fill(zone, guild_alloc(zone, 0), 5);
	oz_ref freed = oz_ref_of(zone, must_alloc(zone, 30, 0)), made;
	struct changes forward = { .count = 0 }, back = { .count = 0 };

	before = must_snapshot(zone);
	ASSERT_OK(oz_ref_free(zone, freed) || oz_list_reserve(zone, &regrown->ranks, 1000));
	made = oz_ref_of(zone, must_alloc(zone, 30, 0));
	++*(int32_t *)oz_list_get(zone, &edited->ranks, 4, &(size_t){ 0 });

	ASSERT_OK(oz_diff(before, zone, note_change, &forward) || oz_diff(must_snapshot(zone), before, note_change, &back));
	EXPECT_TRUE(forward.count == 3 && back.count == 3);
	EXPECT_TRUE(forward.objects[OZ_OBJECT_MADE] == made && back.objects[OZ_OBJECT_FREED] == made);
	EXPECT_TRUE(forward.objects[OZ_OBJECT_FREED] == freed && back.objects[OZ_OBJECT_MADE] == freed);
	EXPECT_EQ(oz_handle_of(zone, edited), (oz_handle)forward.objects[OZ_OBJECT_CHANGED]);
	EXPECT_EQ(OZ_OBJECT_CHANGED, oz_diff(before, zone, stop_at_change, NULL));
	EXPECT_EQ(EINVAL, ERRNO_OF(oz_diff(NULL, zone, stop_at_change, NULL)));
}

TEST_HARNESS_MAIN
