// SPDX-License-Identifier: MIT
/*
 * watch ZONE COUNT: look at a running Doom so many times. This has none of Doom's headers, and may have
 * the other width: it goes by the zone's types. Standard output gets each look's tic and hash.
 */
#include <errno.h>
#include <inttypes.h>
#include <unistd.h>

#include <objzone/name.h>
#include <objzone/save.h>
#include <objzone/value.h>

#include "../demo.h"
#include "hash.h"

/* Doom's flag of what counts as a kill, and its mark of an object that is about to be freed. */
#define IS_MONSTER	0x400000
#define REMOVED		(-1)

struct look {
	struct oz_zone *zone;
	uint64_t hash;
	unsigned int monsters;
	unsigned int hunters;
	int64_t player;
};

/* A pointer reads as a handle. */
static int64_t read_field(struct oz_zone *zone, int64_t object, const char *path)
{
	struct oz_cursor value;
	struct oz_scalar number;

	must(!oz_cursor_open(zone, (oz_handle)object, &value) && !oz_cursor_find(&value, path, &value) &&
	     oz_cursor_read(&value, &number) > 0);
	return number.as.integer;
}

static int look_at_mobj(oz_handle mobj, void *arg)
{
	struct look *look = arg;
	uint64_t hash = 0;

	if (read_field(look->zone, mobj, "function") == REMOVED)
		return 0;
#define ADD(field) hash = hash_step(hash, (uint32_t)read_field(look->zone, mobj, #field));
	HASHED_FIELDS(ADD)
	look->hash += hash;

	if (read_field(look->zone, mobj, "flags") & IS_MONSTER && read_field(look->zone, mobj, "health") > 0) {
		look->monsters++;
		look->hunters += read_field(look->zone, mobj, "target") == look->player;
	}
	return 0;
}

/* The snapshot waits for the end of the game's frame. Returns false if no level has begun. */
static int look_at_game(struct oz_zone *live, int is_to_tell)
{
	struct look look = { .zone = oz_snapshot(live) };
	oz_handle globals = look.zone ? oz_name_find(look.zone, "globals") : 0;
	int64_t tic;

	expect(look.zone || errno == EAGAIN, oz_last_error());
	look.player = globals ? read_field(look.zone, globals, "players[0].mo") : 0;
	if (!look.player) {
		oz_close(look.zone);
		return 0;
	}

	tic = read_field(look.zone, globals, "gametic");
	look.hash = (uint64_t)read_field(look.zone, globals, "prndindex");
	must(!oz_object_foreach(look.zone, oz_type_find(look.zone, "mobj"), look_at_mobj, &look));
	printf("%" PRId64 " %016" PRIx64 "\n", tic, look.hash);
	if (is_to_tell)
		fprintf(stderr, "   at tic %" PRId64 " a %zu-bit watcher sees the player at (%" PRId64 ", %" PRId64 ") with health %" PRId64
			", and %u monsters, of which %u hunt them\n", tic, 8 * sizeof(void *), read_field(look.zone, look.player, "x") >> 16,
			read_field(look.zone, look.player, "y") >> 16, read_field(look.zone, look.player, "health"), look.monsters, look.hunters);
	oz_close(look.zone);
	return 1;
}

int main(int argc, char **argv)
{
	struct oz_zone *live;

	if (argc != 3)
		errx(2, "usage: watch ZONE COUNT");
	live = oz_open(argv[1], 0, 0);
	must(live != NULL);
	for (long left = strtol(argv[2], NULL, 10); left > 0; usleep(10000))
		left -= look_at_game(live, left == 1);
	return 0;
}
