// SPDX-License-Identifier: GPL-2.0
/* OZ_REPLAY: a player that guesses and rolls back ends as one that never did. */
#include <objzone/call.h>

#include "bank.h"
#include "harness.h"
#include "rewind.h"
#include "schema.h"

#define THINGS	64
#define RING	9U

struct board {
	oz_ref things[THINGS];
	oz_arena level;
	oz_handle guild;
};

static struct board *board_create(struct oz_zone *zone)
{
	struct board *board = oz_ptr(zone, oz_name_find_or_create(zone, "board", 0, sizeof(*board), NULL, NULL));

	board->guild = oz_handle_of(zone, guild_alloc(zone, 0));
	bank_create(zone, WITH_GUILD | WITH_REALM);
	return board;
}

static void replace_thing(struct oz_zone *zone, struct board *board, uint64_t *random)
{
	oz_ref *thing = &board->things[random_below(random, THINGS)];
	size_t size = 1 + random_below(random, 8U << random_below(random, 15));
	oz_handle object = oz_ref_handle(zone, *thing);
	char name[16];

	if (object && !random_below(random, 4)) {
		object = oz_realloc(zone, object, size, 0);
	} else {
		MUST(!oz_free(zone, object));
		object = board->level && !random_below(random, 4) ? oz_arena_alloc(zone, board->level, size, 0) :
								      must_alloc(zone, size, random_below(random, 4) ? 0 : OZ_OWNED);
	}
	MUST(object);
	*thing = oz_ref_of(zone, object);
	paint(zone, object, size < 300 ? size : 300, (uint32_t)(*thing >> 32));

	snprintf(name, sizeof(name), "thing%u", random_below(random, 40));
	MUST(!oz_name_publish(zone, name, object) || errno == EEXIST);
}

/* All that it does follows from @input and the world. */
static void play_frame(struct oz_zone *zone, struct board *board, uint64_t input)
{
	struct guild *guild = oz_ptr(zone, board->guild);
	int64_t key = random_below(&input, 30);

	for (uint32_t count = random_below(&input, 12); count--;)
		replace_thing(zone, board, &input);
	if (!oz_map_remove(zone, &guild->stock, &key, 8))
		item_fill(zone, oz_map_put(zone, &guild->stock, &key, 8, NULL, sizeof(struct item)), (int32_t)random_below(&input, 999));
	MUST(!oz_list_resize(zone, &guild->ranks, random_below(&input, 3000)) && !oz_list_shrink(zone, &guild->ranks));

	if (!random_below(&input, 3))
		trade(zone, bank_in(zone));
	if (!random_below(&input, 10)) {
		MUST(!oz_arena_free(zone, board->level));
		board->level = oz_arena_create(zone, 0);
	}
}

static uint64_t input_for(uint32_t frame)
{
	return setting("SEED", 1) * 100000ULL + frame;
}

/* Small enough for the heap to run short at times. */
#define ZONE_SIZE	(4 * MiB)
#define FRAMES		scaled(300)

THREAD_ROLE(never_guess)
{
	struct oz_zone *own = private_zone(ZONE_SIZE, (unsigned int)hear(socket));
	struct board *board = board_create(own);

	for (uint32_t frame = 0; frame < FRAMES; frame++)
		play_frame(own, board, input_for(frame));
	MUST(!oz_save(own, "straight"));
}

static void guess_and_roll_back(unsigned int flags)
{
	struct oz_zone *zone = private_zone(ZONE_SIZE, flags), *ring[RING];
	struct board *board = board_create(zone);
	uint64_t random = setting("SEED", 1);

	for (uint32_t i = 0; i < RING; i++)
		ring[i] = must_snapshot(zone);
	for (uint32_t frame = 0; frame < FRAMES; frame++) {
		uint32_t guesses = random_below(&random, 3) ? 0 : 1 + random_below(&random, RING - 1);

		for (uint32_t ahead = 0; ahead < guesses; ahead++) {
			MUST(!oz_snapshot_into(zone, ring[(frame + ahead) % RING]));
			play_frame(zone, board, random_below(&random, UINT32_MAX));
			MUST(oz_port_open(zone, ahead % 2 ? "odd" : "even"));
		}
		MUST(!guesses || !oz_restore(zone, ring[frame % RING], OZ_REPLAY, 0));
		play_frame(zone, board, input_for(frame));
	}
	MUST(!oz_check(zone) && !oz_save(zone, "guessed"));
}

TEST(a_peer_that_guesses_has_the_save_of_one_of_the_other_width_that_does_not)
{
	enter_scratch();
	for (unsigned int flags = 0; flags <= OZ_EXACT; flags += OZ_EXACT) {
		struct peer straight = peer_start("never_guess", NULL, OTHER_WIDTH);

		tell(straight.socket, flags);
		guess_and_roll_back(flags);
		ASSERT_TRUE(peer_succeeds(straight));
		EXPECT_EQ(0, shell("cmp straight guessed"));
	}
}

/* Returns a sum of the handles. Each failure closes the caches for a while. */
static uint64_t crowd_frame(struct oz_zone *zone, oz_handle *objects, uint64_t input)
{
	uint64_t sum = 0;

	for (int i = 0; i < 12; i++) {
		oz_handle *object = &objects[random_below(&input, 400)];

		MUST(!oz_free(zone, *object));
		*object = oz_alloc(zone, random_below(&input, 2) ? 32 : random_below(&input, 3600), 0);
		sum = 31 * sum + *object;
	}
	return sum;
}

TEST(a_full_zone_replays_too)
{
	struct oz_zone *zone = private_zone(4 * MiB, 0), *copy = must_snapshot(zone);
	oz_handle *objects = oz_ptr(zone, must_alloc(zone, 4 * MiB - 250000, OZ_UNINIT));

	for (uint32_t frame = 0; frame < FRAMES; frame++) {
		uint64_t first;

		ASSERT_OK(oz_snapshot_into(zone, copy));
		first = crowd_frame(zone, objects, input_for(frame));
		ASSERT_OK(oz_restore(zone, copy, OZ_REPLAY, 0));
		ASSERT_EQ(first, crowd_frame(zone, objects, input_for(frame)));
	}
}

TEST(a_late_type_or_port_shifts_no_handle)
{
	struct oz_zone *zone = private_zone(MiB, 0), *copy = must_snapshot(zone);
	oz_ref refs[2][2];

	for (int run = 0; run < 2; run++) {
		define(zone, "late names:list<text>");
		ASSERT_NE(NULL, oz_port_open(zone, "late"));
		refs[run][0] = oz_ref_of(zone, oz_type_alloc(zone, oz_type_find(zone, "late"), 0));
		refs[run][1] = oz_ref_of(zone, must_alloc(zone, 100000, 0));
		ASSERT_OK(oz_restore(zone, copy, OZ_REPLAY, 0));
	}
	EXPECT_EQ(0, memcmp(refs[0], refs[1], sizeof(*refs)));
	EXPECT_EQ(2, oz_restore_count(zone, OZ_REPLAY));
}

THREAD_ROLE(allocate_when_told)
{
	for (uint64_t size; (size = hear(socket));)
		tell(socket, must_alloc(zone, size, 0));
}

TEST(it_is_refused_unless_it_can_be_exact)
{
	struct oz_zone *zone = private_zone(MiB, 0), *copy;
	struct peer other = peer_start("allocate_when_told", zone, OTHER_WIDTH);
	oz_handle theirs;

	enter_scratch();
	for (int round = 0; round < 2; round++) {
		/* In the second round, the block comes from its cache. */
		copy = must_snapshot(zone);
		ASSERT_OK(oz_restore(zone, copy, OZ_REPLAY, -1));
		tell(other.socket, 10);
		theirs = (oz_handle)hear(other.socket);
		EXPECT_EQ(ESTALE, ERRNO_OF(oz_restore(zone, copy, OZ_REPLAY, -1)));
		EXPECT_SAYS("another thread has allocated");
		EXPECT_EQ(10, oz_size_of(zone, theirs));
	}

	ASSERT_OK(oz_save(zone, "save"));
	EXPECT_EQ(ESTALE, ERRNO_OF(oz_restore(zone, oz_save_open("save"), OZ_REPLAY, -1)));
	EXPECT_SAYS("no snapshot of this zone");
	ASSERT_NE(0, oz_arena_create(zone, OZ_TRANSIENT));
	ASSERT_OK(oz_snapshot_into(zone, copy));
	EXPECT_EQ(ESTALE, ERRNO_OF(oz_restore(zone, copy, OZ_REPLAY, -1)));
	EXPECT_SAYS("has left out a transient arena");
	EXPECT_EQ(0, oz_restore(zone, copy, 0, -1));
	tell(other.socket, 0);
}

TEST(an_idle_peer_with_a_cache_never_gets_a_block_of_the_replay)
{
	struct oz_zone *zone = private_zone(MiB, 0), *copy;
	struct peer other = peer_start("allocate_when_told", zone, OTHER_WIDTH);
	oz_handle ours[2][50];

	tell(other.socket, 10);
	hear(other.socket);
	copy = must_snapshot(zone);
	for (int run = 0; run < 2; run++) {
		ASSERT_OK(oz_restore(zone, copy, OZ_REPLAY, -1));
		for (int i = 0; i < 50; i++)
			paint(zone, ours[run][i] = must_alloc(zone, 10, 0), 10, 1);
	}
	EXPECT_EQ(0, memcmp(ours[0], ours[1], sizeof(*ours)));

	for (int i = 0; i < 100; i++) {
		tell(other.socket, 10);
		hear(other.socket);
	}
	for (int i = 0; i < 50; i++)
		ASSERT_TRUE(is_painted(zone, ours[1][i], 10, 1));
	EXPECT_EQ(151, stat_of(zone).objects);
	EXPECT_EQ(0, oz_check(zone));
	tell(other.socket, 0);
}

TEST_HARNESS_MAIN
