/* SPDX-License-Identifier: MIT */
/* What the battle's fronts for Linux and for Windows both do: draw a turn, and check the result. */
#ifndef BATTLE_SCREEN_H
#define BATTLE_SCREEN_H

#include <string.h>
#include <zlib.h>

#include "battle.h"

#define TURNS 8

/* Returns a checksum of what was seen. */
static inline uint32_t draw(struct oz_zone *zone, struct oz_port *port, uint32_t turn, const struct view *views)
{
	static oz_handle proxies[UNITS];
	static struct look screen[UNITS];
	uint32_t dirty = 0, standing = 0;

	/* One call for all that have changed, where the reads would make one for each. */
	for (uint32_t i = 0; i < UNITS; i++) {
		if (!oz_proxy_peek(&views[i].proxy, &screen[i], sizeof(screen[i])))
			proxies[dirty++] = oz_handle_of(zone, &views[i].proxy);
	}
	must(!oz_proxy_refresh(port, proxies, dirty, TIMEOUT_MS));

	for (uint32_t i = 0; i < UNITS; i++) {
		must(!oz_proxy_read(port, &views[i].proxy, &screen[i], sizeof(screen[i]), TIMEOUT_MS));
		standing += screen[i].health > 0;
	}
	speak();
	printf("turn %u: read %d units, %5u of them dirty; %u still stand\n", turn, UNITS, dirty, standing);
	return crc32(0, (const void *)screen, sizeof(screen));
}

/* The same game with no zone and no host. */
static inline void play_alone(uint32_t *seen, uint32_t *hidden)
{
	static struct battle battle;

	for (muster(&battle); battle.turns < TURNS; battle.turns++) {
		for (uint32_t i = 0; i < UNITS; i++)
			play_unit(&battle, i);
	}
	*seen = 0;
	for (uint32_t i = 0; i < UNITS; i++)
		*seen = crc32(*seen, (const void *)&units_now(&battle)[i].look, sizeof(struct look));
	*hidden = crc32(0, (const void *)units_now(&battle), sizeof(battle.units[0]));
}

static inline void compare_with_one_process(uint32_t seen, uint32_t hidden)
{
	uint32_t seen_alone, hidden_alone;

	play_alone(&seen_alone, &hidden_alone);
	speak();
	printf("checksums when split:     %08x seen, %08x hidden\n", seen, hidden);
	speak();
	printf("checksums in one process: %08x seen, %08x hidden\n", seen_alone, hidden_alone);
	expect(seen == seen_alone && hidden == hidden_alone, "splitting does not change the game");
}

#endif /* BATTLE_SCREEN_H */
