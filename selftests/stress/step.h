/* SPDX-License-Identifier: GPL-2.0 */
/* Killing a process at a given instruction, by single-stepping. */
#ifndef STEP_H
#define STEP_H

#include <sched.h>
#include <signal.h>
#include <stddef.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/user.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "helpers.h"

/* Each kill takes a new victim and a new zone, so only a soak does all of the long operations. */
#define LONG_STRIDE setting("STEP_STRIDE", 59)

#ifdef __x86_64__
#define USER_PC	offsetof(struct user, regs.rip)
#else
#define USER_PC	offsetof(struct user, regs.eip)
#endif
#define INT3	0xcc

/*
 * A test steps one operation, further with each victim. Stepping each from the start would cost the
 * square of the length. So on the module it first runs to a breakpoint at the latest new address.
 */
static struct {
	long addresses[16384];
	uint32_t count;
	/* How many steps lead to the last of them. */
	uint32_t steps;
} path;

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

static inline void note_address(struct peer victim, uint32_t steps)
{
	long address = ptrace(PTRACE_PEEKUSER, victim.pid, USER_PC, NULL);

	for (uint32_t i = path.count; i--;) {
		if (path.addresses[i] == address)
			return;
	}
	MUST(path.count < ARRAY_SIZE(path.addresses));
	path.addresses[path.count++] = address;
	path.steps = steps;
}

/* Returns false if it took another way, and has finished. The next victim then steps from the start. */
static inline bool run_to_last_address(struct peer victim)
{
	long address = path.addresses[path.count - 1], code = ptrace(PTRACE_PEEKTEXT, victim.pid, address, NULL);
	int status;

	MUST(!ptrace(PTRACE_POKETEXT, victim.pid, address, (code & ~0xffL) | INT3));
	MUST(!ptrace(PTRACE_CONT, victim.pid, NULL, NULL) && waitpid(victim.pid, &status, 0) == victim.pid);
	if (WSTOPSIG(status) == SIGILL) {
		printf("# The path varies after %u steps.\n", path.steps);
		path.count = path.steps = 0;
		return false;
	}
	MUST(WSTOPSIG(status) == SIGTRAP && ptrace(PTRACE_PEEKUSER, victim.pid, USER_PC, NULL) == address + 1);
	MUST(!ptrace(PTRACE_POKETEXT, victim.pid, address, code) && !ptrace(PTRACE_POKEUSER, victim.pid, USER_PC, address));
	return true;
}

/*
 * The two take turns, and waking another CPU costs more than a step does. So keep both on this
 * one. Returns the CPUs that this thread had.
 */
static inline cpu_set_t share_cpu_with(struct peer victim)
{
	cpu_set_t all, one;

	CPU_ZERO(&one);
	CPU_SET(sched_getcpu(), &one);
	MUST(!sched_getaffinity(0, sizeof(all), &all));
	MUST(!sched_setaffinity(0, sizeof(one), &one));
	MUST(!sched_setaffinity(victim.pid, sizeof(one), &one));
	return all;
}

/* Returns false if the operation is no longer than @steps. */
static inline bool kill_after(struct peer victim, uint32_t steps)
{
	cpu_set_t all = share_cpu_with(victim);
	bool is_running = true;

	if (!path.count || run_to_last_address(victim)) {
		for (uint32_t step = path.steps + 1; step <= steps && is_running; step++) {
			is_running = step_once(victim);
			/* The path of a call to a keeper depends on how soon that answers. */
			if (!is_on_keeper())
				note_address(victim, step);
		}
	}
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
