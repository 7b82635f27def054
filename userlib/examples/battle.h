/* SPDX-License-Identifier: MIT */
/* The rules of a turn-based battle, and what battle_front.c and battle_host.c agree on. */
#ifndef BATTLE_H
#define BATTLE_H

#include <objzone/host.h>
#include <objzone/name.h>
#include <objzone/peer.h>
#include <objzone/proxy.h>

#include "demo.h"

#define UNITS		50000
#define TIMEOUT_MS	60000

/* Each is answered with a uint32_t: the turns played, or a checksum of the hidden state. */
enum { OP_PLAY_TURN, OP_CHECKSUM, OP_QUIT };

/* What a player sees. */
struct look {
	int32_t x, y, health;
};

/* The object named "views" is an array of these. */
struct view {
	struct oz_proxy proxy;
	struct look look;
};

struct unit {
	struct look look;
	uint32_t rival, morale, dice;
};

/* The hidden state. A turn reads one array and writes the other, so any thread can play any unit. */
struct battle {
	uint32_t turns;
	struct unit units[2][UNITS];
};

static inline struct unit *units_now(struct battle *battle)
{
	return battle->units[battle->turns % 2];
}

static inline struct unit *units_next(struct battle *battle)
{
	return battle->units[(battle->turns + 1) % 2];
}

static inline uint32_t roll(struct unit *unit, uint32_t sides)
{
	unit->dice = unit->dice * 1664525 + 1013904223;
	return (unit->dice >> 8) % sides;
}

static inline void muster(struct battle *battle)
{
	for (uint32_t i = 0; i < UNITS; i++) {
		struct unit *unit = &units_now(battle)[i];

		*unit = (struct unit){ .look = { (int32_t)i % 250, (int32_t)i / 250, 100 }, .dice = i };
		unit->rival = roll(unit, UNITS);
		unit->morale = roll(unit, 100);
	}
}

static inline void play_unit(struct battle *battle, uint32_t index)
{
	struct unit unit = units_now(battle)[index];
	const struct unit *rival = &units_now(battle)[unit.rival];

	if (rival->look.health <= 0) {
		unit.rival = roll(&unit, UNITS);
	} else if (unit.look.health > 0 && roll(&unit, 100) < unit.morale) {
		unit.look.x += (rival->look.x - unit.look.x) / 4;
		unit.look.y += (rival->look.y - unit.look.y) / 4;
		unit.look.health -= (int32_t)roll(&unit, 1 + rival->morale);
		unit.morale -= unit.morale / 8;
	}
	units_next(battle)[index] = unit;
}

#endif /* BATTLE_H */
