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
#include <string.h>
#include <sys/personality.h>
#include <sys/resource.h>
#include <unistd.h>

#include "os/private.h"

/* The kernel sets these for an old 32-bit program, or a user does to make that run. */
#define WIDTH_PERSONALITY (PER_MASK | READ_IMPLIES_EXEC | ADDR_LIMIT_32BIT | ADDR_LIMIT_3GB)

/* It has one layout in both widths. */
struct scheduling {
	cpu_set_t cpus;
	int nice;
	int policy;
	struct sched_param priority;
	int reserved;
};

/* A keeper's variable. Its value is the bytes of a struct scheduling, in hex. */
#define SCHEDULING "OBJZONE_SCHEDULING"

_Static_assert(sizeof(SCHEDULING "=") + 2 * sizeof(struct scheduling) <= OZ_OS_SCHEDULING_SIZE, "the setting fits");

static struct {
	bool ignores_hangup;
	unsigned int personality;
	struct scheduling scheduling;
	struct rlimit limits[RLIM_NLIMITS];
} startup;

static struct scheduling current_scheduling(void)
{
	struct scheduling now = { .nice = getpriority(PRIO_PROCESS, 0), .policy = sched_getscheduler(0) };

	sched_getparam(0, &now.priority);
	sched_getaffinity(0, sizeof(now.cpus), &now.cpus);
	return now;
}

/* A service's filter may kill whoever makes one of these calls, so each is made only if it changes something. */
static void set_scheduling(const struct scheduling *wanted)
{
	struct scheduling now = current_scheduling();

	if (now.policy != wanted->policy || now.priority.sched_priority != wanted->priority.sched_priority)
		sched_setscheduler(0, wanted->policy, &wanted->priority);
	if (now.nice != wanted->nice)
		setpriority(PRIO_PROCESS, 0, wanted->nice);
	if (!CPU_EQUAL(&now.cpus, &wanted->cpus))
		sched_setaffinity(0, sizeof(wanted->cpus), &wanted->cpus);
}

static __attribute__((constructor(101))) void record_startup_state(void)
{
	struct sigaction hangup;

	startup.ignores_hangup = !sigaction(SIGHUP, NULL, &hangup) && hangup.sa_handler == SIG_IGN;
	startup.personality = (unsigned int)personality(0xffffffff);
	startup.scheduling = current_scheduling();
	for (unsigned int resource = 0; resource < RLIM_NLIMITS; resource++)
		getrlimit(resource, &startup.limits[resource]);
}

/* posix_spawn() cannot set it, so a keeper does that itself. Returns whether it needs this @setting. */
bool oz_os_pass_scheduling(char setting[OZ_OS_SCHEDULING_SIZE])
{
	const unsigned char *bytes = (const unsigned char *)&startup.scheduling;
	struct scheduling now = current_scheduling();

	setting = stpcpy(setting, SCHEDULING "=");
	for (size_t i = 0; i < sizeof(now); i++)
		sprintf(setting + 2 * i, "%02x", bytes[i]);
	return memcmp(&now, bytes, sizeof(now)) != 0;
}

/* In the keeper. */
void oz_os_resume_scheduling(void)
{
	const char *hex = getenv(SCHEDULING);
	struct scheduling wanted;

	if (!hex || strlen(hex) != 2 * sizeof(wanted))
		return;
	for (size_t i = 0; i < sizeof(wanted); i++)
		((unsigned char *)&wanted)[i] = (unsigned char)strtoul((char[]){ hex[2 * i], hex[2 * i + 1], 0 }, NULL, 16);
	set_scheduling(&wanted);
}

static void restore_resources(void)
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
	set_scheduling(&startup.scheduling);
}

/*
 * For a child that shares the program's memory, and has all signals blocked. It makes only system
 * calls, and whatever the process is not allowed to undo stays as it is.
 */
void oz_os_restore_startup_state(void)
{
	for (int fd = 0; fd <= STDERR_FILENO; fd++) {
		/* An exec would leave it closed, and the first file that the child opens in its place. */
		if (fcntl(fd, F_GETFD)) {
			close(fd);
			open("/dev/null", O_RDWR);
		}
	}
	restore_resources();
	for (int number = 1; number < NSIG; number++)
		signal(number, number == SIGHUP && startup.ignores_hangup ? SIG_IGN : SIG_DFL);
}

/* A variable of the environment, or NULL if it is empty or this program has raised its privileges. */
const char *oz_os_setting(const char *name)
{
	const char *value = secure_getenv(name);

	return value && *value ? value : NULL;
}
