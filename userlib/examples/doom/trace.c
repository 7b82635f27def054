// SPDX-License-Identifier: MIT
/*
 * After each tic, append its number and the game's hash to $TRACE. The linker puts this around G_Ticker(), in
 * the stock game as in the port. At the end, $TRACE.seconds gets the time from the screen's first wipe on.
 */
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "doom/doomstat.h"
#include "doom/p_local.h"
#include "hash.h"

#define FIRST_TIMED_TIC 5

extern int prndindex;
void __real_G_Ticker(void);
void __wrap_G_Ticker(void);

static double started;

static double now(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

static __attribute__((destructor)) void write_seconds(void)
{
	char path[4096];

	snprintf(path, sizeof(path), "%s.seconds", getenv("TRACE"));
	dprintf(open(path, O_WRONLY | O_CREAT | O_APPEND, 0644), "%.4f\n", now() - started);
}

static uint64_t hash_game(void)
{
	uint64_t sum = (uint64_t)prndindex;

	for (const thinker_t *thinker = thinkercap.next; thinker != &thinkercap; thinker = thinker->next) {
		const mobj_t *mobj = (const mobj_t *)thinker;
		uint64_t hash = 0;

		if (thinker->function.acp1 != (actionf_p1)P_MobjThinker)
			continue;
#define ADD(field) hash = hash_step(hash, (uint32_t)mobj->field);
		HASHED_FIELDS(ADD)
		sum += hash;
	}
	return sum;
}

void __wrap_G_Ticker(void)
{
	static int trace;

	if (!trace)
		trace = open(getenv("TRACE"), O_WRONLY | O_CREAT | O_APPEND, 0644);
	if (gametic == FIRST_TIMED_TIC)
		started = now();
	__real_G_Ticker();
	dprintf(trace, "%d %016" PRIx64 "\n", gametic + 1, hash_game());
}
