/* SPDX-License-Identifier: GPL-2.0 */
/* The churn of bench/workload.h, in C that builds for Linux and for Windows. */
#ifndef WINE_CHURN_H
#define WINE_CHURN_H

#include <math.h>

#include "protocol.h"

#define LIVE	8192
#define STEPS	1000000

static struct {
	struct oz_zone *zone;
	oz_handle objects[LIVE];
	struct { uint32_t slot, size; } steps[STEPS];
} churn;

static inline uint32_t next_random(void)
{
	static uint64_t state = 1;

	state = state * 6364136223846793005ULL + 1;
	return (uint32_t)(state >> 32);
}

static inline void churn_prepare(void)
{
	churn.zone = oz_open(NULL, 256 << 20, OZ_PRIVATE | OZ_KEEPER);
	MUST(churn.zone);
	for (int i = 0; i < STEPS; i++) {
		double share = next_random() / 0x1p32;

		churn.steps[i].slot = next_random() % LIVE;
		churn.steps[i].size = (uint32_t)(16 * pow(128, share * share));
	}
	for (int i = 0; i < LIVE; i++)
		churn.objects[i] = oz_alloc(churn.zone, churn.steps[i].size, 0);
}

static inline void churn_round(void)
{
	for (int i = 0; i < STEPS; i++) {
		oz_handle *object = &churn.objects[churn.steps[i].slot];

		MUST(!oz_free(churn.zone, *object) && (*object = oz_alloc(churn.zone, churn.steps[i].size, 0)));
	}
}

#endif /* WINE_CHURN_H */
