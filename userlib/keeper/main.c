// SPDX-License-Identifier: MIT
/* Starting and ending. The library starts the keeper with its first client's socket as standard input. */
#include <fcntl.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <objzone.h>

#include "keeper.h"
#include "relay/main.h"

/* After this many deaths with no round finished, the zone itself must be what kills its keepers. */
#define MOST_TAKEOVERS 1000

/* The keeper may outlive the program that started it, and must keep nothing of that one's. Returns its socket. */
static int leave_the_starter(void)
{
	int null, socket;

	oz_os_close_from(STDERR_FILENO + 1);
	socket = fcntl(STDIN_FILENO, F_DUPFD, STDERR_FILENO + 1);
	null = open("/dev/null", O_RDWR);
	/* A sandbox may have no /dev. Left closed, these numbers would go to the zone's own files. */
	if (null < 0)
		null = open("/", O_PATH);
	for (int fd = 0; fd <= STDERR_FILENO; fd++)
		dup2(null, fd);
	if (null > STDERR_FILENO)
		close(null);
	oz_os_resume_scheduling();
	umask(077);
	for (unsigned int resource = 0; resource < RLIM_NLIMITS; resource++) {
		struct rlimit limit;

		/* Whether there are core files is for the user to say. */
		if (resource != RLIMIT_CORE && !getrlimit(resource, &limit))
			setrlimit(resource, &(struct rlimit){ limit.rlim_max, limit.rlim_max });
	}
	return chdir("/") ? -1 : socket;
}

/* The library waits for the process that it has started, so the keeper is nobody's to reap. */
static void become_an_orphan(void)
{
	pid_t pid = fork();

	if (pid)
		_exit(pid < 0);
	setsid();
}

/*
 * All signals are blocked. Ignoring one discards a Ctrl-C that came before we had our own session.
 * Those that ask a whole service or session to end stay ignored: the keeper ends after its clients.
 */
static void reset_signals(void)
{
	sigset_t none;

	for (int number = 1; number < NSIG; number++) {
		signal(number, SIG_IGN);
		if (number != SIGXFSZ && number != SIGTERM && number != SIGHUP && number != SIGINT)
			signal(number, SIG_DFL);
	}
	sigemptyset(&none);
	sigprocmask(SIG_SETMASK, &none, NULL);
}

/* This returns in the keeper, and also in each standby once that has become the keeper. */
static void ensure_standby(void)
{
	bool is_successor = false;

	/* A successor has its own standby before it touches anything. */
	while (!standby_due_in() && standby_fork()) {
		if (!is_successor)
			zone_forget();
		is_successor = true;
		standby_wait();
		if (++books()->takeovers > MOST_TAKEOVERS)
			exit(1);
	}
	if (is_successor && take_over())
		exit(1);
	standby_watch();
}

static void keep_zone(void)
{
	ensure_standby();
	listener_update();
	while (!zone_has_ended()) {
		loop_run_once(shorter_ms(zone_store_if_idle(), standby_due_in()));
		books()->takeovers = 0;
		ensure_standby();
	}
	listener_remove();
	standby_end();
}

int main(int argc, char **argv)
{
	struct connection *first;
	struct stat input;
	int socket;

	if (argc == 2 && !strcmp(argv[1], "--version"))
		return puts("objzone-keeper " OZ_VERSION) < 0;
	if (argc == 3 && !strcmp(argv[1], "--relay"))
		return relay_main(argv[2]);
	if (argc > 1 || fstat(STDIN_FILENO, &input) || !S_ISSOCK(input.st_mode)) {
		fputs("objzone-keeper holds one zone where there is no module. The library starts it when that\n"
		      "is needed, so there is no reason to run it yourself. See objzone-keeper(1).\n", stderr);
		return 2;
	}

	socket = leave_the_starter();
	become_an_orphan();
	reset_signals();
	first = socket < 0 || events_init() ? NULL : connection_add(socket);
	if (!first)
		return 1;
	if (hello_receive_first(first))
		keep_zone();
	return 0;
}
