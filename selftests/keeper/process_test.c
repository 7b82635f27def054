// SPDX-License-Identifier: GPL-2.0
/* How a keeper is found, starts and ends, and what it leaves. */
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <sys/file.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include <objzone/name.h>
#include <objzone/peer.h>
#include <objzone/sync.h>
#include <objzone/view.h>

#include "harness.h"
#include "keepers.h"

FIXTURE(keeper) {};
FIXTURE_TEARDOWN(keeper) {}

FIXTURE_SETUP(keeper)
{
	use_own_directory();
}

static struct oz_zone *create(const char *name, unsigned int flags)
{
	struct oz_zone *zone = oz_open(name, MiB, OZ_CREATE | flags);

	MUST(zone && oz_backend(zone) == OZ_KEEPER);
	return zone;
}

TEST_F(keeper, ends_with_its_zone_and_leaves_nothing)
{
	int open_fds = count_open_fds();

	adopt_keepers();
	for (int keep = 0; keep < 2; keep++) {
		struct oz_zone *zone = create("world", keep ? OZ_KEEP : 0);
		pid_t keeper = keeper_of("world");

		EXPECT_EQ(0, oz_flags(zone));
		oz_close(zone);
		EXPECT_EQ(keep ? 0 : ENOENT, ERRNO_OF(oz_remove("world")));
		EXPECT_EQ(0, status_of(keeper));
		EXPECT_EQ(0, count_files("zones"));
	}
	EXPECT_EQ(open_fds, count_open_fds());
}

ROLE(create_and_idle)
{
	create("world", 0);
	tell(socket, 0);
	wait_to_be_killed();
}

TEST_F(keeper, ends_when_its_last_client_is_killed)
{
	struct peer creator;
	pid_t keeper;

	adopt_keepers();
	creator = peer_start_asleep("create_and_idle", NULL, OTHER_WIDTH);
	keeper = keeper_of("world");
	peer_kill(creator);
	EXPECT_EQ(ENOENT, ERRNO_OF_NULL(oz_open("world", 0, 0)));
	EXPECT_EQ(0, status_of(keeper));
	EXPECT_EQ(0, count_files("zones"));
}

TEST_F(keeper, a_kept_zone_ends_when_its_directory_is_cleared)
{
	pid_t keeper;

	adopt_keepers();
	oz_close(create("world", OZ_KEEP));
	keeper = keeper_of("world");
	ASSERT_EQ(0, shell("rm -r zones"));
	EXPECT_EQ(0, status_of(keeper));
	EXPECT_EQ(ECHILD, ERRNO_OF(waitpid(-1, NULL, WNOHANG)));
}

TEST_F(keeper, is_no_child_of_the_program)
{
	struct oz_zone *zone = create("world", 0);

	EXPECT_EQ(ECHILD, ERRNO_OF(waitpid(-1, NULL, WNOHANG | __WALL)));
	EXPECT_NE(getpid(), status_number(keeper_of("world"), "PPid:"));
	oz_close(zone);
	ASSERT_EQ(0, setenv("OBJZONE_KEEPER", "/dev/null", 1));
	EXPECT_EQ(NULL, oz_open(NULL, 0, OZ_PRIVATE));
	EXPECT_EQ(ECHILD, ERRNO_OF(waitpid(-1, NULL, WNOHANG | __WALL)));
}

static void reap_all(int number UNUSED)
{
	while (waitpid(-1, NULL, WNOHANG) > 0)
		;
}

TEST_F(keeper, starts_whatever_the_program_does_about_sigchld)
{
	signal(SIGCHLD, reap_all);
	create("reaped", 0);
	signal(SIGCHLD, SIG_IGN);
	create("ignored", 0);
	EXPECT_EQ(2 * 2, count_files("zones"));
}

TEST_F(keeper, gets_the_cpus_that_the_program_started_with)
{
	cpu_set_t all, one = { { 0 } }, its;

	CPU_SET(sched_getcpu(), &one);
	ASSERT_EQ(0, sched_getaffinity(0, sizeof(all), &all) || sched_setaffinity(0, sizeof(one), &one));
	create("world", 0);
	ASSERT_EQ(0, sched_getaffinity(keeper_of("world"), sizeof(its), &its));
	EXPECT_TRUE(CPU_EQUAL(&all, &its));
}

/* As systemd's SystemCallFilter=~@resources does. */
TEST_F(keeper, starts_where_changing_the_scheduling_is_fatal)
{
	static const int fatal[] = { SYS_sched_setscheduler, SYS_sched_setaffinity, SYS_setpriority };

	ASSERT_EQ(0, prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0));
	for (size_t i = 0; MY_WIDTH == 64 && i < ARRAY_SIZE(fatal); i++) {
		struct sock_filter filter[] = {
			BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
			BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, fatal[i], 0, 1),
			BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
			BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
		};

		ASSERT_EQ(0, prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){ ARRAY_SIZE(filter), filter }));
	}
	EXPECT_NE(NULL, oz_open("world", MiB, OZ_CREATE));
}

TEST_F(keeper, keeps_nothing_of_the_programs)
{
	struct rlimit files;
	sigset_t all;
	int ends[2];
	pid_t keeper;

	sigfillset(&all);
	ASSERT_EQ(0, pipe(ends) || getrlimit(RLIMIT_NOFILE, &files) || sigprocmask(SIG_BLOCK, &all, NULL));
	ASSERT_EQ(0, setrlimit(RLIMIT_NOFILE, &(struct rlimit){ 64, files.rlim_max }));
	signal(SIGTERM, SIG_IGN);
	umask(0777);
	create("world", 0);
	umask(022);
	keeper = keeper_of("world");

	close(ends[1]);
	EXPECT_EQ(0, read(ends[0], &(char){ 0 }, 1));
	EXPECT_EQ(keeper, getsid(keeper));
	EXPECT_EQ(0, shell("cd /proc/%d && [ $(readlink cwd) = / ] && [ $(readlink fd/2) = /dev/null ] && "
			   "[ -z \"$(cat environ)\" ] && grep -q 'SigBlk:.0*$' status && "
			   "grep -q 'open files  *%llu ' limits", keeper, (unsigned long long)files.rlim_max));
}

TEST_F(keeper, outlives_ctrl_c_in_its_starters_group)
{
	struct peer starter = peer_fork();
	struct oz_zone *zone;

	if (!starter.pid) {
		MUST(!setpgid(0, 0));
		create("world", 0);
		tell(starter.socket, 0);
		wait_to_be_killed();
	}
	hear(starter.socket);
	zone = oz_open("world", 0, OZ_EXACT);
	ASSERT_EQ(0, kill(-starter.pid, SIGINT) || kill(-starter.pid, SIGHUP));
	EXPECT_FALSE(peer_succeeds(starter));
	EXPECT_NE(0, oz_alloc(zone, 1, 0));
}

TEST_F(keeper, is_small_and_never_wakes_when_idle)
{
	struct oz_zone *zone = oz_open("world", GiB, OZ_CREATE);
	struct oz_event *event = oz_ptr(zone, must_alloc(zone, sizeof(*event), OZ_ZERO));
	pid_t keeper = keeper_of("world");
	uint64_t sleeps;

	EXPECT_EQ(ETIMEDOUT, ERRNO_OF(oz_event_wait(zone, event, 1)));
	settle(zone);
	peer_await_sleep((struct peer){ .pid = keeper, .socket = -1 });
	sleeps = status_number(keeper, "\nvoluntary_ctxt_switches:");
	/* The one is for its sleep after taking this request, and the other for a count that was read early. */
	EXPECT_EQ(ETIMEDOUT, ERRNO_OF(oz_event_wait(zone, event, 900)));
	EXPECT_LE(status_number(keeper, "\nvoluntary_ctxt_switches:"), sleeps + 2);
	EXPECT_LT(status_number(keeper, "RssAnon:") + status_number(keeper, "RssShmem:"), PAGE / 8);
}

ROLE(race_to_create)
{
	unsigned int flags = (unsigned int)hear(socket);

	zone = oz_open("prize", MiB, OZ_CREATE | flags);
	MUST(zone || (flags && errno == EEXIST));
	tell(socket, zone ? oz_client_id(zone) : 0);
	wait_to_be_killed();
}

TEST_F(keeper, twenty_that_race_for_a_name_get_one_zone)
{
	for (int round = 0; round < 6; round++) {
		unsigned int flags = round % 2 ? OZ_EXCL : 0;
		struct peer racers[20];
		uint32_t ids = 0;

		/* In the later rounds, a keeper that was killed has left its socket. */
		if (round >= 2) {
			struct sockaddr_un address = address_of("prize");
			int stale = socket(AF_UNIX, SOCK_SEQPACKET, 0);

			ASSERT_EQ(0, bind(stale, (struct sockaddr *)&address, sizeof(address)) || close(stale));
		}
		for (size_t i = 0; i < ARRAY_SIZE(racers); i++)
			racers[i] = peer_start("race_to_create", NULL, i % 2 ? 32 : 64);
		for (size_t i = 0; i < ARRAY_SIZE(racers); i++)
			tell(racers[i].socket, flags);
		for (size_t i = 0; i < ARRAY_SIZE(racers); i++)
			ids += 1U << hear(racers[i].socket) >> 1;
		EXPECT_EQ(flags ? 1 : 0xfffff, ids);
		for (size_t i = 0; i < ARRAY_SIZE(racers); i++)
			peer_kill(racers[i]);
		ASSERT_EQ(ENOENT, ERRNO_OF(oz_remove("prize")));
	}
}

static int count_zone(const struct oz_zone_info *zone, void *count)
{
	++*(int *)count;
	return zone->backend != OZ_KEEPER || zone->reason != OZ_REASON_ENVIRONMENT;
}

TEST_F(keeper, names_and_directories_may_be_longer_than_a_sockets_path)
{
	char name[OZ_NAME_MAX + 1] = "", directory[PATH_MAX];
	int count = 0;

	snprintf(directory, sizeof(directory), "%s-Zoë's %0200d", getenv("OBJZONE_DIR"), 0);
	ASSERT_EQ(0, setenv("OBJZONE_DIR", directory, 1));
	memset(name, '/', OZ_NAME_MAX);
	must_alloc(create(name, 0), 5, 0);
	EXPECT_EQ(1, stat_of(oz_open(name, 0, 0)).objects);
	name[OZ_NAME_MAX - 1] = '.';
	EXPECT_EQ(0, stat_of(create(name, 0)).objects);
	EXPECT_EQ(0, oz_zone_foreach(count_zone, &count));
	EXPECT_EQ(2, count);
}

TEST_F(keeper, a_directory_that_cannot_serve_is_named)
{
	EXPECT_EQ(ENOENT, ERRNO_OF_NULL(oz_open("world", 0, 0)));
	EXPECT_EQ(-1, count_files("zones"));
	ASSERT_EQ(0, mkdir("zones", 0700) || chmod("zones", 0777));
	EXPECT_EQ(EPERM, ERRNO_OF_NULL(oz_open("world", 0, OZ_CREATE)));
	EXPECT_SAYS("/zones' for the names of zones: it is another user's, or others can write to it");
	EXPECT_NE(NULL, oz_open(NULL, MiB, OZ_PRIVATE));

	ASSERT_EQ(0, setenv("OBJZONE_DIR", "/no/such/place", 1));
	EXPECT_EQ(ENOTDIR, ERRNO_OF_NULL(oz_open("world", 0, OZ_CREATE)));
	EXPECT_SAYS("'/no/such/place'");
}

TEST_F(keeper, the_runtime_directory_is_the_next_choice)
{
	ASSERT_EQ(0, unsetenv("OBJZONE_DIR") || setenv("XDG_RUNTIME_DIR", getcwd(NULL, 0), 1));
	create("world", 0);
	EXPECT_EQ(2, count_files("objzone"));
}

ROLE(open_with_no_keeper)
{
	MUST(ERRNO_OF_NULL(oz_open(NULL, MiB, OZ_PRIVATE)) == ENODEV);
	MUST(strstr(oz_last_error(), "/game/bin/, in /usr/local/bin and in PATH; install it"));
}

ROLE(open_with_a_keeper)
{
	private_zone(MiB, 0);
}

ROLE(open_after_an_update)
{
	MUST(!shell("cp game/bin/game game/bin/new && mv game/bin/new game/bin/game"));
	MUST(!setenv("PATH", "/nowhere", 1));
	private_zone(MiB, 0);
}

TEST_F(keeper, is_found_beside_the_program_or_said_to_be_missing)
{
	ASSERT_EQ(0, unsetenv("OBJZONE_KEEPER"));
	ASSERT_EQ(0, shell("mkdir -p game/bin && cp /proc/%d/exe game/bin/game", getpid()));
	if (access("/usr/local/bin/objzone-keeper", F_OK))
		EXPECT_EQ(0, shell("PATH=/nowhere TEST_ROLE=open_with_no_keeper game/bin/game -l"));
	EXPECT_EQ(0, shell("TEST_ROLE=open_with_a_keeper game/bin/game -l"));
	ASSERT_EQ(0, shell("cp %s game/bin", built_path(64, "objzone-keeper")));
	EXPECT_EQ(0, shell("PATH=/nowhere TEST_ROLE=open_with_a_keeper game/bin/game -l"));
	EXPECT_EQ(0, shell("TEST_ROLE=open_after_an_update game/bin/game -l"));
}

TEST_F(keeper, one_that_cannot_start_is_named)
{
	static const char *const cases[][2] = {
		{ "/no/keeper", "'/no/keeper': No such file" },
		{ "/dev/null", "'/dev/null': Permission denied" },
		{ "/bin/false", "'/bin/false' did not start" },
	};
	int open_fds = count_open_fds();

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		ASSERT_EQ(0, setenv("OBJZONE_KEEPER", cases[i][0], 1));
		EXPECT_EQ(ENODEV, ERRNO_OF_NULL(oz_open("world", MiB, OZ_CREATE)));
		EXPECT_SAYS(cases[i][1]);
	}
	EXPECT_EQ(open_fds, count_open_fds());
	EXPECT_EQ(0, shell("objzone-keeper </dev/null 2>&1 | grep -q 'no reason to run it'"));
}

TEST_F(keeper, a_child_may_first_run_after_its_parent_has_closed_the_zone)
{
	struct oz_zone *zone = create("world", 0);
	int socket = dup(oz_peer_fd(zone));

	/* The copy of the descriptor is all that such a child has. */
	must_alloc(zone, 5, 0);
	must_alloc(zone, 7, OZ_OWNED);
	oz_close(zone);
	zone = oz_open_fd(socket, 0);
	ASSERT_NE(NULL, zone);
	EXPECT_EQ(5, stat_of(zone).object_bytes);
	EXPECT_EQ(1, stat_of(zone).clients);
}

TEST_F(keeper, a_client_that_closed_every_descriptor_lives_until_it_is_killed)
{
	struct oz_zone *zone = create("world", 0);
	struct peer careless = peer_fork(), child;
	uint32_t id;

	if (!careless.pid) {
		must_alloc(zone, 7, OZ_OWNED);
		id = oz_client_id(zone);
		closefrom(10);
		/* A child that lives on does not keep it alive. */
		child = peer_fork();
		prctl(PR_SET_PDEATHSIG, 0);
		if (child.pid)
			tell(careless.socket, id);
		_exit(read(careless.socket, &id, 1) < 0);
	}
	id = (uint32_t)hear(careless.socket);
	EXPECT_EQ(ETIMEDOUT, ERRNO_OF(oz_peer_wait(zone, id, 20)));
	peer_stop(careless);
	EXPECT_EQ(7, stat_of(zone).object_bytes);
	ASSERT_EQ(0, kill(careless.pid, SIGKILL));
	EXPECT_EQ(0, oz_peer_wait(zone, id, -1));
	EXPECT_EQ(0, stat_of(zone).objects);
}

TEST_F(keeper, nothing_is_written_to_a_socket_of_the_programs)
{
	struct oz_zone *zone = create("world", OZ_EXACT);
	int ends[2], lost = oz_peer_fd(zone);

	ASSERT_EQ(0, socketpair(AF_UNIX, SOCK_SEQPACKET, 0, ends));
	EXPECT_EQ(EBADF, ERRNO_OF_NULL(oz_open_fd(ends[0], 0)));
	ASSERT_EQ(lost, dup2(ends[0], lost));
	EXPECT_EQ(EBADF, ERRNO_OF_NULL(oz_alloc(zone, 1, 0)));
	EXPECT_EQ(EBADF, ERRNO_OF(oz_share(zone, 0)));
	oz_close(zone);
	EXPECT_FALSE(is_readable(ends[1], 0));
	EXPECT_EQ(0, close(lost));
}

TEST_F(keeper, closing_a_zone_that_lost_its_descriptors_spares_their_successors)
{
	struct oz_zone *stale = create("world", 0), *view;
	struct oz_pin pin;

	closefrom(10);
	view = oz_view_open("world", 0, 0, MiB);
	oz_close(stale);
	EXPECT_NE(NULL, oz_pin(view, 1, 1, &pin));
}

static void *open_after_the_first_thread(void *unused UNUSED)
{
	while (!access("/proc/self/exe", F_OK))
		sched_yield();
	MUST(oz_open("world", 0, 0) && !oz_save(create("other", 0), "save"));
	_exit(0);
}

ROLE(end_the_first_thread)
{
	pthread_t second;

	MUST(!pthread_create(&second, NULL, open_after_the_first_thread, NULL));
	exit_thread();
}

TEST_F(keeper, the_first_thread_may_have_ended)
{
	create("world", 0);
	EXPECT_TRUE(peer_succeeds(peer_start("end_the_first_thread", NULL, MY_WIDTH)));
}

TEST_F(keeper, a_lock_on_the_directory_is_no_obstacle)
{
	ASSERT_EQ(0, mkdir("zones", 0755) || flock(open("zones", O_RDONLY), LOCK_SH));
	EXPECT_NE(NULL, oz_open("world", MiB, OZ_CREATE));
}

TEST_F(keeper, one_client_too_many_is_refused_by_name)
{
	struct peer creator = peer_fork();
	struct oz_zone *zone, *last = NULL, *next;
	int clients = 2;

	if (!creator.pid) {
		MUST(!setrlimit(RLIMIT_NOFILE, &(struct rlimit){ 256, 256 }));
		create("world", 0);
		tell(creator.socket, 0);
		wait_to_be_killed();
	}
	hear(creator.socket);
	zone = oz_open("world", 0, 0);
	for (; (next = oz_open("world", 0, 0)); clients++)
		last = next;
	EXPECT_EQ(EUSERS, errno);
	ASSERT_EQ(80, clients);
	EXPECT_SAYS("limit on open files");
	EXPECT_EQ(EUSERS, ERRNO_OF(oz_share(zone, 0)));
	oz_close(last);
	EXPECT_GE(oz_share(zone, 0), 0);
}

TEST_F(keeper, a_hard_limit_on_file_size_is_named)
{
	ASSERT_EQ(0, setrlimit(RLIMIT_FSIZE, &(struct rlimit){ 100 * MiB, 100 * MiB }));
	EXPECT_EQ(ENOMEM, ERRNO_OF_NULL(oz_open("world", MiB, OZ_CREATE)));
	EXPECT_SAYS("ulimit -Hf");
}

TEST_F(keeper, a_missing_zone_names_the_directory)
{
	EXPECT_EQ(ENOENT, ERRNO_OF_NULL(oz_open("world", 0, 0)));
	EXPECT_SAYS("/zones': create it");
	create("other", 0);
	EXPECT_EQ(ENOENT, ERRNO_OF_NULL(oz_open("world", 0, 0)));
	EXPECT_SAYS("/zones': create it");
}

TEST_HARNESS_MAIN
