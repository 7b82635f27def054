// SPDX-License-Identifier: MIT
/*
 * What a process passes on through exec, as it was when the library was loaded. An engine
 * ignores signals, pins itself to a CPU and lowers its limits for reasons of its own. A host
 * gets none of that, but does get what the user asked of the shell, as with nohup or taskset.
 */
#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/personality.h>
#include <sys/resource.h>
#include <unistd.h>

#include "os/private.h"

/* The kernel sets these for an old 32-bit program, or a user does to make that run. */
#define WIDTH_PERSONALITY (PER_MASK | READ_IMPLIES_EXEC | ADDR_LIMIT_32BIT | ADDR_LIMIT_3GB)

static struct {
	bool ignores_hangup;
	unsigned int personality;
	int nice;
	int policy;
	struct sched_param priority;
	cpu_set_t cpus;
	struct rlimit limits[RLIM_NLIMITS];
} startup;

static __attribute__((constructor(101))) void record_startup_state(void)
{
	struct sigaction hangup;

	startup.ignores_hangup = !sigaction(SIGHUP, NULL, &hangup) && hangup.sa_handler == SIG_IGN;
	startup.personality = (unsigned int)personality(0xffffffff);
	startup.nice = getpriority(PRIO_PROCESS, 0);
	startup.policy = sched_getscheduler(0);
	sched_getparam(0, &startup.priority);
	sched_getaffinity(0, sizeof(startup.cpus), &startup.cpus);
	for (unsigned int resource = 0; resource < RLIM_NLIMITS; resource++)
		getrlimit(resource, &startup.limits[resource]);
}

/*
 * For a child that shares the program's memory. It makes only system calls, and whatever the
 * process is not allowed to undo stays as it is.
 */
void oz_os_restore_startup_resources(void)
{
	for (unsigned int resource = 0; resource < RLIM_NLIMITS; resource++) {
		rlim_t wanted = startup.limits[resource].rlim_cur;
		struct rlimit limit;

		if (getrlimit(resource, &limit) || limit.rlim_cur >= wanted)
			continue;
		limit.rlim_cur = wanted < limit.rlim_max ? wanted : limit.rlim_max;
		setrlimit(resource, &limit);
	}
	if (startup.personality != 0xffffffff)
		personality(startup.personality & ~(unsigned int)WIDTH_PERSONALITY);
	sched_setscheduler(0, startup.policy, &startup.priority);
	setpriority(PRIO_PROCESS, 0, startup.nice);
	sched_setaffinity(0, sizeof(startup.cpus), &startup.cpus);
}

/* That, and the standard descriptors and signals too. The child has all signals blocked, and keeps them so. */
void oz_os_restore_startup_state(void)
{
	for (int fd = 0; fd <= STDERR_FILENO; fd++) {
		/* An exec would leave it closed, and the first file that the child opens in its place. */
		if (fcntl(fd, F_GETFD)) {
			close(fd);
			open("/dev/null", O_RDWR);
		}
	}
	oz_os_restore_startup_resources();
	for (int number = 1; number < NSIG; number++)
		signal(number, number == SIGHUP && startup.ignores_hangup ? SIG_IGN : SIG_DFL);
}

/* A variable of the environment, or NULL if it is empty or this program has raised its privileges. */
const char *oz_os_setting(const char *name)
{
	const char *value = secure_getenv(name);

	return value && *value ? value : NULL;
}
