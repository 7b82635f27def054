// SPDX-License-Identifier: MIT
/* Starting and ending. The library starts the keeper with its first client's socket as standard input. */
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <objzone.h>

#include "keeper.h"
#include "relay/main.h"

/* The keeper may outlive the program that started it, and must keep nothing of that one's. */
static int leave_the_starter(void)
{
	int null = open("/dev/null", O_RDWR);

	/* A sandbox may have no /dev. Left closed, these numbers would go to the zone's own files. */
	if (null < 0)
		null = open("/", O_PATH);
	dup2(null, STDOUT_FILENO);
	dup2(null, STDERR_FILENO);
	closefrom(STDERR_FILENO + 1);
	umask(077);
	for (unsigned int resource = 0; resource < RLIM_NLIMITS; resource++) {
		struct rlimit limit;

		/* Whether there are core files is for the user to say. */
		if (resource != RLIMIT_CORE && !getrlimit(resource, &limit))
			setrlimit(resource, &(struct rlimit){ limit.rlim_max, limit.rlim_max });
	}
	return chdir("/");
}

/* The ledger is valid at every instruction, so only the name needs any tidying. */
static void end_at_signal(int number)
{
	listener_unlink();
	signal(number, SIG_DFL);
	raise(number);
}

/* All signals are blocked. Ignoring one discards a Ctrl-C that came before we had our own session. */
static void reset_signals(void)
{
	sigset_t none;

	for (int number = 1; number < NSIG; number++) {
		signal(number, SIG_IGN);
		if (number != SIGXFSZ)
			signal(number, number == SIGTERM ? end_at_signal : SIG_DFL);
	}
	sigemptyset(&none);
	sigprocmask(SIG_SETMASK, &none, NULL);
}

int main(int argc, char **argv)
{
	struct connection *creator;
	struct stat input;

	if (argc == 2 && !strcmp(argv[1], "--version"))
		return puts("objzone-keeper " OZ_VERSION) < 0;
	if (argc == 3 && !strcmp(argv[1], "--relay"))
		return relay_main(argv[2]);
	if (argc > 1 || fstat(STDIN_FILENO, &input) || !S_ISSOCK(input.st_mode)) {
		fputs("objzone-keeper holds one zone where there is no module. The library starts it when that\n"
		      "is needed, so there is no reason to run it yourself. See objzone-keeper(1).\n", stderr);
		return 2;
	}

	reset_signals();
	creator = leave_the_starter() || events_init() ? NULL : connection_add(STDIN_FILENO);
	if (!creator)
		return 1;
	poll(&(struct pollfd){ STDIN_FILENO, POLLIN, 0 }, 1, -1);
	hello_receive(creator);
	while (!zone_has_ended())
		loop_run_once(true);
	listener_unlink();
	return 0;
}
