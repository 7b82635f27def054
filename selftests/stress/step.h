/* SPDX-License-Identifier: GPL-2.0 */
/* Killing a process at a given instruction, by single-stepping. */
#ifndef STEP_H
#define STEP_H

#include <sched.h>
#include <signal.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "helpers.h"

/* The cost grows as the square of the length, so only a soak does all of the long ones. */
#define LONG_STRIDE setting("STEP_STRIDE", 59)

/* The vDSO starts again if the clock ticks while it reads, so under slow stepping it would never return. */
int clock_gettime(clockid_t clock, struct timespec *now)
{
#ifdef SYS_clock_gettime64
	return (int)syscall(SYS_clock_gettime64, clock, now);
#else
	return (int)syscall(SYS_clock_gettime, clock, now);
#endif
}

/* A new client does @prepare at full speed, and is stopped just before @run. */
static inline struct peer start_victim(struct oz_zone *zone, void (*prepare)(struct oz_zone *zone),
				       void (*run)(struct oz_zone *zone, oz_handle object),
				       oz_handle object)
{
	struct peer victim = peer_fork();
	int status;

	if (!victim.pid) {
		zone = second_client(zone, 0);
		prepare(zone);
		MUST(!ptrace(PTRACE_TRACEME, 0, NULL, NULL));
		asm volatile("int3" ::: "memory");
		run(zone, object);
		__builtin_trap();
	}
	MUST(waitpid(victim.pid, &status, 0) == victim.pid && WSTOPSIG(status) == SIGTRAP);
	return victim;
}

/* Returns false once it has finished. */
static inline bool step_once(struct peer victim)
{
	int status;

	MUST(!ptrace(PTRACE_SINGLESTEP, victim.pid, NULL, NULL));
	MUST(waitpid(victim.pid, &status, 0) == victim.pid);
	MUST(WSTOPSIG(status) == SIGTRAP || WSTOPSIG(status) == SIGILL);
	return WSTOPSIG(status) == SIGTRAP;
}

/* Returns false if it had finished by then. */
static inline bool kill_after(struct peer victim, uint32_t steps)
{
	bool is_running = true;
	cpu_set_t all, one;

	/* The two take turns, and waking another CPU costs more than a step does. */
	CPU_ZERO(&one);
	CPU_SET(sched_getcpu(), &one);
	MUST(!sched_getaffinity(0, sizeof(all), &all));
	MUST(!sched_setaffinity(0, sizeof(one), &one) && !sched_setaffinity(victim.pid, sizeof(one), &one));
	while (steps-- && is_running)
		is_running = step_once(victim);
	MUST(!sched_setaffinity(0, sizeof(all), &all));
	peer_kill(victim);
	return is_running;
}

/* It runs there at full speed. */
static inline void kill_at_end(struct peer victim)
{
	int status;

	MUST(!ptrace(PTRACE_CONT, victim.pid, NULL, NULL));
	MUST(waitpid(victim.pid, &status, 0) == victim.pid && WSTOPSIG(status) == SIGILL);
	peer_kill(victim);
}

#endif /* STEP_H */
