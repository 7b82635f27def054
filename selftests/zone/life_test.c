// SPDX-License-Identifier: GPL-2.0
/* fork, exec, daemons, dlclose, lost descriptors, sandboxes and hand-overs. */
#include <dlfcn.h>
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/resource.h>

#include "harness.h"

FIXTURE(life) {
	struct oz_zone *zone;
};

FIXTURE_SETUP(life)
{
	self->zone = private_zone(16 * MiB, 0);
	/* Orphans become our children, so that we can wait for them. */
	ASSERT_EQ(0, prctl(PR_SET_CHILD_SUBREAPER, 1));
}

FIXTURE_TEARDOWN(life)
{
}

TEST_F(life, a_child_is_a_client_with_empty_bins)
{
	struct oz_zone *zone = self->zone;
	oz_handle mine = must_alloc(zone, 10, OZ_OWNED), cached = must_alloc(zone, 10, 0), theirs;
	struct peer child;

	ASSERT_OK(oz_free(zone, cached));
	child = peer_fork();
	if (!child.pid) {
		tell(child.socket, oz_client_id(zone));
		tell(child.socket, must_alloc(zone, 10, OZ_OWNED));
		_exit(0);
	}
	EXPECT_EQ(oz_client_id(zone) + 1, hear(child.socket));
	theirs = hear(child.socket);
	ASSERT_TRUE(peer_succeeds(child));
	settle(zone);

	EXPECT_NE(cached, theirs);
	EXPECT_EQ(ENOENT, ERRNO_OF(oz_size_of(zone, theirs)));
	EXPECT_EQ(10, oz_size_of(zone, mine));
	EXPECT_EQ(cached, must_alloc(zone, 10, 0));
}

TEST_F(life, a_child_does_not_keep_its_dead_parent_alive)
{
	struct peer parent = peer_fork();
	pid_t child;

	if (!parent.pid) {
		must_alloc(self->zone, 10, OZ_OWNED);
		if (!fork())
			tell(parent.socket, getpid());
		wait_to_be_killed();
	}
	child = (pid_t)hear(parent.socket);
	EXPECT_EQ(1, stat_of(self->zone).objects);
	peer_kill(parent);
	EXPECT_TRUE(is_one_gap(self->zone));
	peer_kill((struct peer){ .pid = child, .socket = -1 });
}

static atomic_bool finished;

static void *keep_busy(void *zone)
{
	while (!finished) {
		struct oz_zone *second = second_client(zone, 0);

		for (size_t size = 0; size < 500; size += 20)
			MUST(!oz_free(second, must_alloc(zone, size, OZ_OWNED)));
		oz_close(second);
	}
	return NULL;
}

TEST_F(life, fork_among_busy_threads)
{
	struct oz_zone *zone = self->zone;
	pthread_t threads[2];

	for (int i = 0; i < 2; i++)
		ASSERT_EQ(0, pthread_create(&threads[i], NULL, keep_busy, zone));
	for (uint32_t i = 0; i < scaled(40); i++) {
		struct peer child = peer_fork();

		if (!child.pid) {
			must_alloc(second_client(zone, 0), 20, OZ_OWNED);
			must_alloc(zone, 20, OZ_OWNED);
			oz_close(zone);
			_exit(0);
		}
		ASSERT_TRUE(peer_succeeds(child));
	}
	finished = true;
	for (int i = 0; i < 2; i++)
		pthread_join(threads[i], NULL);
	EXPECT_TRUE(is_one_gap(zone));
	EXPECT_EQ(1, stat_of(zone).clients);
}

TEST_F(life, a_child_that_cannot_become_a_client_is_told)
{
	struct peer child = peer_fork();
	int status;

	if (!child.pid) {
		MUST(!oz_free(self->zone, must_alloc(self->zone, 1, 0)));
		MUST(!setrlimit(RLIMIT_NOFILE, &(struct rlimit){ 0, 0 }));
		if (!fork()) {
			MUST(ERRNO_OF_NULL(oz_alloc(self->zone, 1, 0)) == EMFILE);
			_exit(!strstr(oz_last_error(), "at fork()"));
		}
		_exit(wait(&status) < 0 || status);
	}
	EXPECT_TRUE(peer_succeeds(child));
}

ROLE(after_exec)
{
	zone = oz_open_fd((int)setting("ZONE_FD", 0), 0);
	MUST(zone);
	tell(socket, MY_WIDTH);
	tell(socket, oz_size_of(zone, hear(socket)));
}

TEST_F(life, exec_into_the_other_width)
{
	struct peer peer = peer_fork();
	oz_handle lasting;

	if (!peer.pid) {
		must_alloc(self->zone, 10, OZ_OWNED);
		tell(peer.socket, must_alloc(self->zone, 20, 0));
		MUST(dup2(oz_share(self->zone, 0), 50) == 50 && !setenv("ZONE_FD", "50", 1));
		peer_exec("after_exec", peer.socket, OTHER_WIDTH);
	}
	lasting = hear(peer.socket);
	EXPECT_EQ(OTHER_WIDTH, hear(peer.socket));
	EXPECT_EQ(1, stat_of(self->zone).objects);
	EXPECT_EQ(0, stat_of(self->zone).cached_bytes + reclaimable_bytes(self->zone));
	tell(peer.socket, lasting);
	EXPECT_EQ(20, hear(peer.socket));
	EXPECT_TRUE(peer_succeeds(peer));
}

TEST(a_daemon_keeps_its_zone)
{
	struct peer starter;
	struct oz_zone *zone;
	int socket, status;

	ASSERT_EQ(0, prctl(PR_SET_CHILD_SUBREAPER, 1));
	starter = peer_fork();
	if (!starter.pid) {
		zone = oz_open("daemon", MiB, OZ_CREATE);
		must_alloc(zone, 10, OZ_OWNED);
		must_alloc(zone, 20, 0);
		MUST(!daemon(0, 1));
		hear(starter.socket);
		tell(starter.socket, must_alloc(zone, 40, OZ_OWNED));
		_exit((int)hear(starter.socket));
	}
	socket = dup(starter.socket);
	ASSERT_TRUE(peer_succeeds(starter));
	tell(socket, 0);
	hear(socket);

	zone = oz_open("daemon", 0, 0);
	ASSERT_NE(NULL, zone);
	EXPECT_EQ(20 + 40, stat_of(zone).object_bytes);
	tell(socket, 0);
	ASSERT_GT(wait(&status), 0);
	EXPECT_EQ(0, status);
	EXPECT_EQ(20, stat_of(zone).object_bytes);
}

static struct {
	__typeof__(oz_alloc) *alloc;
	struct oz_zone *zone;
	pthread_barrier_t turn;
} loaded;

static void *use_and_outlive(void *unused)
{
	MUST(loaded.alloc(loaded.zone, 10, OZ_OWNED));
	pthread_barrier_wait(&loaded.turn);
	pthread_barrier_wait(&loaded.turn);
	return unused;
}

/* A thread exits, and the process forks, after the code that they used has gone. */
static void unload_under_a_thread(struct oz_zone *zone, const char *file, bool really_goes)
{
	void *library = dlopen(built_path(MY_WIDTH, file), RTLD_NOW);
	struct peer child;
	pthread_t thread;

	MUST(library);
	loaded.alloc = dlsym(library, "oz_alloc");
	loaded.zone = ((__typeof__(&oz_open_fd))dlsym(library, "oz_open_fd"))(oz_share(zone, 0), 0);
	MUST(loaded.zone && loaded.alloc != oz_alloc);
	pthread_barrier_init(&loaded.turn, NULL, 2);
	MUST(!pthread_create(&thread, NULL, use_and_outlive, NULL));

	pthread_barrier_wait(&loaded.turn);
	((__typeof__(&oz_close))dlsym(library, "oz_close"))(loaded.zone);
	MUST(!dlclose(library));
	MUST(!dlopen(built_path(MY_WIDTH, file), RTLD_NOW | RTLD_NOLOAD) == really_goes);
	pthread_barrier_wait(&loaded.turn);
	pthread_join(thread, NULL);

	child = peer_fork();
	if (!child.pid)
		_exit(0);
	MUST(peer_succeeds(child));
}

TEST_F(life, dlclose_of_the_shared_library)
{
	unload_under_a_thread(self->zone, "libobjzone.so.2", false);
	EXPECT_TRUE(is_one_gap(self->zone));
}

TEST_F(life, dlclose_of_a_plugin_with_the_static_library)
{
	unload_under_a_thread(self->zone, "selftests/zone/embedded.so", true);
	EXPECT_TRUE(is_one_gap(self->zone));
}

TEST_F(life, a_descriptor_closed_behind_the_librarys_back)
{
	int shared = oz_share(self->zone, 0), lost = next_library_fd(), stranger;
	struct oz_zone *zone;
	oz_handle owned;

	zone = oz_open_fd(shared, 0);
	owned = must_alloc(zone, 10, OZ_OWNED);
	ASSERT_EQ(0, close(lost));

	/* It is still alive, so its bin is still its own. */
	EXPECT_EQ(10, oz_size_of(self->zone, owned));
	EXPECT_NE(0, oz_alloc(zone, 10, OZ_OWNED));
	EXPECT_EQ(EBADF, ERRNO_OF_NULL(oz_alloc(zone, 5000, 0)));
	EXPECT_SAYS("closed the zone's descriptor");
	ASSERT_OK(oz_free(zone, owned));
	EXPECT_EQ(EBADF, ERRNO_OF(oz_flush(zone)));
	EXPECT_EQ(owned, oz_alloc(zone, 10, OZ_OWNED));

	stranger = dup2(open("/dev/null", O_RDONLY), lost);
	ASSERT_EQ(lost, stranger);
	EXPECT_EQ(EBADF, ERRNO_OF_NULL(oz_alloc(zone, 5000, 0)));
	oz_close(zone);
	EXPECT_EQ(0, fcntl(stranger, F_GETFD));
	EXPECT_TRUE(is_one_gap(self->zone));
}

TEST(a_lost_descriptors_number_goes_to_another_zone)
{
	int lost = next_library_fd();
	struct oz_zone *first, *second;

	first = private_zone(MiB, 0);
	close(lost);
	second = private_zone(MiB, 0);

	EXPECT_EQ(EBADF, ERRNO_OF_NULL(oz_alloc(first, 1, 0)));
	oz_close(first);
	EXPECT_TRUE(is_one_gap(second));
}

TEST(on_module__a_flush_to_another_zones_descriptor_frees_nothing_there)
{
	int stranger = raw_private(MiB), lost = next_library_fd();
	struct oz_zone *zone;
	oz_handle cached;

	zone = private_zone(MiB, 0);
	cached = must_alloc(zone, 48, 0);
	ASSERT_OK(oz_free(zone, cached));
	ASSERT_EQ(cached, raw_alloc(stranger, 48, 0));
	ASSERT_EQ(lost, dup2(stranger, lost));

	oz_flush(zone);
	EXPECT_EQ(1, raw_stat(stranger).blocks);
}

ROLE(sandboxed)
{
	int status;

	MUST(!unshare(CLONE_NEWNS | CLONE_NEWPID));
	if (fork())
		_exit(wait(&status) < 0 || status);
	MUST(getpid() == 1 && !mount("none", "/dev", "tmpfs", 0, NULL));
	become_user(NOBODY);
	MUST(ERRNO_OF_NULL(oz_open(NULL, 0, OZ_MODULE)) == ENODEV);

	zone = oz_open_fd(hear_fd(socket), 0);
	MUST(zone);
	paint(zone, hear(socket), 30, 0);
	must_alloc(zone, 10, OZ_OWNED);
	if (!fork())
		_exit(!oz_alloc(zone, 5, 0));
	MUST(wait(&status) > 0 && !status);
}

TEST(a_failed_open_keeps_no_zone)
{
	struct oz_zone *zone = oz_open("large", GiB, OZ_CREATE);
	struct oz_zone *minted = second_client(zone, 0);

	EXPECT_EQ(-EPERM, backend_call(minted, OBJZONE_IOC_KEEP, NULL));
	EXPECT_TRUE(is_on_keeper() || backend_call(minted, OBJZONE_IOC_KEEP, &minted) == -EINVAL);
	oz_close(minted);
	ASSERT_EQ(0, setrlimit(RLIMIT_AS, &(struct rlimit){ GiB / 2, GiB / 2 }));
	EXPECT_EQ(ENOMEM, ERRNO_OF_NULL(oz_open("large", 0, OZ_KEEP)));
	oz_close(zone);
	EXPECT_EQ(ENOENT, ERRNO_OF(oz_remove("large")));
}

TEST_F(life, as_root__a_sandbox_with_no_device_node)
{
	struct peer sandbox = peer_start("sandboxed", NULL, OTHER_WIDTH);
	oz_handle object = must_alloc(self->zone, 30, 0);

	tell_fd(sandbox.socket, oz_share(self->zone, 0));
	tell(sandbox.socket, object);
	ASSERT_TRUE(peer_succeeds(sandbox));
	EXPECT_TRUE(is_painted(self->zone, object, 30, 0));
	EXPECT_EQ(30 + 5, stat_of(self->zone).object_bytes);
}

ROLE(receive)
{
	oz_handle gift;

	tell(socket, oz_client_id(zone));
	gift = hear(socket);
	MUST(is_painted(zone, gift, 500, 0) && oz_owner_of(zone, gift) == (int)oz_client_id(zone));
}

TEST_F(life, a_stopped_receiver_finds_its_gift_after_the_sender_exits)
{
	struct peer sender, receiver = peer_start("receive", self->zone, OTHER_WIDTH);
	uint32_t id = hear(receiver.socket);

	peer_stop(receiver);
	sender = peer_fork();
	if (!sender.pid) {
		oz_handle gift = must_alloc(self->zone, 500, OZ_OWNED);

		paint(self->zone, gift, 500, 0);
		MUST(!oz_owner_give(self->zone, gift, id));
		tell(receiver.socket, gift);
		_exit(0);
	}
	ASSERT_TRUE(peer_succeeds(sender));
	paint(self->zone, must_alloc(self->zone, 500, 0), 500, 1);

	kill(receiver.pid, SIGCONT);
	EXPECT_TRUE(peer_succeeds(receiver));
	EXPECT_EQ(1, stat_of(self->zone).objects);
}

TEST_F(life, a_descriptor_in_flight_does_not_keep_its_sender_alive)
{
	struct peer sender = peer_fork();
	int socket = dup(sender.socket);

	if (!sender.pid) {
		must_alloc(self->zone, 10, OZ_OWNED);
		tell_fd(socket, oz_share(self->zone, 0));
		_exit(0);
	}
	ASSERT_TRUE(peer_succeeds(sender));
	EXPECT_TRUE(is_one_gap(self->zone));
	EXPECT_NE(NULL, oz_open_fd(hear_fd(socket), 0));
}

TEST_HARNESS_MAIN
