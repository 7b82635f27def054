// SPDX-License-Identifier: MIT
/*
 * rollback PEER-PROGRAM: two peers play a duel, each in a zone of its own. The other's input comes up to
 * eight frames late, so each guesses it, and rolls back when it was wrong. One peer has a planted bug. When
 * the checksums show that, both save the frame, for "objzone diff --by-path".
 */
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <objzone/container.h>
#include <objzone/name.h>
#include <objzone/save.h>

#include "demo.h"

#define MOST_LATE	8U
#define RING		(MOST_LATE + 1)
#define FRAMES		600U
#define BUG_FRAME	500U
#define LANES		8U
#define RANGE		20

enum { UP = 1, DOWN = 2, FIRE = 4 };

struct ship {
	uint32_t lane;
	int32_t hits;
};

struct shot {
	uint32_t target;
	uint32_t lane;
	int32_t distance;
};

struct duel {
	struct oz_list shots;
	oz_handle ships[2];
	uint32_t frame;
};

static struct oz_zone *zone;
/* A restore leaves this pointer good. */
static struct duel *duel;
static oz_type shot_type;
static uint32_t me;

/* By frame: each player's input or our guess at it, the world before the frame, and its checksum afterwards. */
static uint8_t inputs[2][FRAMES];
static struct oz_zone *ring[RING];
static uint64_t sums[FRAMES];

static void set_up(void)
{
	static const struct oz_field ship[] = { OZ_FIELD(struct ship, lane, OZ_U32), OZ_FIELD(struct ship, hits, OZ_I32) };
	static const struct oz_field shot[] = { OZ_FIELD(struct shot, target, OZ_U32), OZ_FIELD(struct shot, lane, OZ_U32),
						OZ_FIELD(struct shot, distance, OZ_I32) };
	static const struct oz_field world[] = { OZ_FIELD(struct duel, shots, OZ_LIST_OF(OZ_HANDLE)),
						 OZ_ARRAY(struct duel, ships, OZ_HANDLE), OZ_FIELD(struct duel, frame, OZ_U32) };
	oz_type ship_type;

	zone = oz_open(NULL, 16 << 20, OZ_LOCAL);
	must(zone != NULL);
	ship_type = OZ_TYPE_REGISTER(zone, "ship", struct ship, 0, ship);
	shot_type = OZ_TYPE_REGISTER(zone, "shot", struct shot, 0, shot);
	duel = oz_ptr(zone, oz_name_find_or_create(zone, "duel", OZ_TYPE_REGISTER(zone, "duel", struct duel, 0, world), 0, NULL, NULL));
	must(ship_type && shot_type && duel);

	/* Checksums agree even though the two peers' handles do not. */
	must(!me || oz_alloc(zone, 1000, 0));
	for (int player = 0; player < 2; player++)
		must((duel->ships[player] = oz_type_alloc(zone, ship_type, 0)) != 0);
	for (uint32_t i = 0; i < RING; i++)
		must((ring[i] = oz_snapshot(zone)) != NULL);
}

static void steer(uint32_t player, uint8_t input)
{
	struct ship *ship = oz_ptr(zone, duel->ships[player]);
	oz_handle shot;

	ship->lane = (ship->lane + !!(input & UP) - !!(input & DOWN)) % LANES;
	if (!(input & FIRE))
		return;
	shot = oz_type_alloc(zone, shot_type, 0);
	must(shot && oz_list_append(zone, &duel->shots, &shot, sizeof(shot)));
	*(struct shot *)oz_ptr(zone, shot) = (struct shot){ !player, ship->lane, RANGE };
}

static void move_shots(void)
{
	size_t count, landed = 0;
	const oz_handle *shots = oz_list_get(zone, &duel->shots, sizeof(*shots), &count);

	for (size_t i = 0; i < count; i++) {
		struct shot *shot = oz_ptr(zone, shots[i]);
		struct ship *target = oz_ptr(zone, duel->ships[shot->target]);

		if (--shot->distance)
			continue;
		target->hits += target->lane == shot->lane;
		must(!oz_free(zone, shots[i]));
		landed++;
	}
	must(!oz_list_remove(zone, &duel->shots, 0, landed));
}

static void play_until(uint32_t end)
{
	while (duel->frame < end) {
		uint32_t frame = duel->frame;

		must(!oz_snapshot_into(zone, ring[frame % RING]));
		for (uint32_t player = 0; player < 2; player++)
			steer(player, inputs[player][frame]);
		move_shots();
		if (me && frame == BUG_FRAME)
			((struct ship *)oz_ptr(zone, duel->ships[1]))->hits++;
		duel->frame++;
		must(!oz_checksum(zone, 0, &sums[frame]));
	}
}

static uint32_t roll(uint32_t seed)
{
	return (seed + 1) * 2654435761U >> 16;
}

static void exchange(int peer, const void *ours, void *theirs, size_t size)
{
	expect(!size || (send(peer, ours, size, 0) == (ssize_t)size && recv(peer, theirs, size, MSG_WAITALL) == (ssize_t)size),
	       "the peer answers");
}

/* The other's input for the frames from @known to @end arrives. Returns how many frames had to be played again. */
static uint32_t take_inputs(int peer, uint32_t known, uint32_t end)
{
	uint32_t now = duel->frame, wrong = known;
	uint8_t arrived[RING];

	exchange(peer, &inputs[me][known], arrived, end - known);
	while (wrong < end && inputs[!me][wrong] == arrived[wrong - known])
		wrong++;
	if (wrong == end)
		return 0;

	/* The guess is that a player keeps the same buttons down. */
	for (uint32_t frame = wrong; frame < now; frame++)
		inputs[!me][frame] = frame < end ? arrived[frame - known] : inputs[!me][frame - 1];
	must(!oz_restore(zone, ring[wrong % RING], OZ_REPLAY, 0));
	play_until(now);
	return now - wrong;
}

/* Returns the first of those frames on whose world the peers disagree, or @end. */
static uint32_t compare_sums(int peer, uint32_t known, uint32_t end)
{
	uint64_t theirs[RING];
	uint32_t frame = known;

	exchange(peer, &sums[known], theirs, (end - known) * sizeof(*sums));
	while (frame < end && sums[frame] == theirs[frame - known])
		frame++;
	return frame;
}

static void play(int peer)
{
	uint32_t known = 0, agreed = 0, rollbacks = 0, deepest = 0;

	for (uint32_t now = 1; now <= FRAMES && agreed == known; now++) {
		uint32_t late = roll(now / 16) % MOST_LATE, end = now > known + late ? now - late : known, depth;

		inputs[me][now - 1] = (uint8_t)(roll(now / 5 * 2 + me) % 8);
		inputs[!me][now - 1] = now > 1 ? inputs[!me][now - 2] : 0;
		play_until(now);

		depth = take_inputs(peer, known, end);
		rollbacks += !!depth;
		deepest = depth > deepest ? depth : deepest;
		agreed = compare_sums(peer, known, end);
		known = end;
	}

	expect(agreed == BUG_FRAME, "the checksums agree until the planted bug, and no longer");
	must(!oz_save(agreed + 1 < duel->frame ? ring[(agreed + 1) % RING] : zone, me ? "second.ozs" : "first.ozs"));
	speak();
	printf("%u frames agreed, through %u rollbacks of up to %u frames; then the checksums differ\n", agreed, rollbacks, deepest);
}

int main(int argc, char **argv)
{
	int sockets[2] = { STDIN_FILENO }, status = 0;
	pid_t second = 0;

	if (argc != 2)
		errx(2, "usage: rollback PEER-PROGRAM");
	me = !strcmp(argv[1], "--second");
	if (!me) {
		expect(!socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, sockets), "there is a socket");
		second = fork();
		if (!second && dup2(sockets[1], STDIN_FILENO) == STDIN_FILENO)
			execl(argv[1], argv[1], "--second", (char *)NULL);
		expect(second > 0 && !close(sockets[1]), "the peer starts");
	}

	set_up();
	play(sockets[0]);
	expect(me || (waitpid(second, &status, 0) == second && !status), "the peer finishes");
	return 0;
}
