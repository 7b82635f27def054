/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Workers of both widths use one zone while they are killed and stopped at random.
 * $STORM_KILLS sets how often, and $SEED picks another storm.
 */
#ifndef STORM_H
#define STORM_H

#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "helpers.h"

#define WORKERS		4	/* half of each width */
#define THREADS		2

/* The start of an object that all of them share. */
struct storm {
	atomic_uint progress[WORKERS];
	uint32_t kills;
	uint32_t seed;
};

struct worker {
	struct oz_zone *zone;
	struct storm *storm;
	uint32_t number;
	uint64_t random;
};

struct torment {
	/* Never returns, and counts its steps in the storm's progress. */
	void (*work)(struct worker *worker);
	/* A new worker gets up to three times this many steps before the next kill. */
	uint32_t stint;
	bool others_outrun_a_stop;
};

/* A worker that hangs makes the test time out. */
static inline void await_progress(atomic_uint *progress, struct peer peer, uint32_t steps)
{
	uint32_t start = *progress;

	while (*progress - start < steps) {
		MUST(!waitpid(peer.pid, NULL, WNOHANG));
		usleep(200);
	}
}

/* For the role "oversee": keep two workers of this width going. */
static inline void torment(struct oz_zone *zone, int socket, const struct torment *plan)
{
	struct storm *storm = oz_ptr(zone, hear(socket));
	uint32_t rounds = storm->kills < 4 ? 2 : storm->kills / 2;
	uint32_t first = MY_WIDTH == 32 ? 0 : 2;
	atomic_uint *progress = &storm->progress[first];
	uint64_t random = storm->seed + first;
	struct peer workers[2] = { { 0 } };

	for (uint32_t round = 0; round < rounds; round++) {
		uint32_t victim = round < 2 ? round : random_below(&random, 2), other = !victim;

		if (round >= 2)
			peer_kill(workers[victim]);
		workers[victim] = peer_fork();
		if (!workers[victim].pid) {
			plan->work(&(struct worker){ zone, storm, first + victim, random });
			abort();
		}
		await_progress(&progress[victim], workers[victim], random_below(&random, 4) * plan->stint);

		if (round >= 2 && !random_below(&random, 4)) {
			peer_stop(workers[other]);
			if (plan->others_outrun_a_stop)
				await_progress(&progress[victim], workers[victim], plan->stint);
			/* Had it been taken for dead, it would miss what it owns. */
			kill(workers[other].pid, SIGCONT);
			await_progress(&progress[other], workers[other], plan->stint);
		}
	}
	peer_kill(workers[0]);
	peer_kill(workers[1]);
}

/* Returns whether every worker lasted until it was killed. */
static inline bool run_storm(struct oz_zone *zone, struct storm *storm)
{
	struct peer overseers[2];

	storm->kills = setting("STORM_KILLS", scaled(300));
	storm->seed = setting("SEED", 1);
	for (int i = 0; i < 2; i++) {
		overseers[i] = peer_start("oversee", zone, 32 << i);
		tell(overseers[i].socket, oz_handle_of(zone, storm));
	}
	return peer_succeeds(overseers[0]) & peer_succeeds(overseers[1]);
}

#endif /* STORM_H */
