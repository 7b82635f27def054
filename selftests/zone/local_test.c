// SPDX-License-Identifier: GPL-2.0
/* What is particular to zones with OZ_LOCAL, and that they match the back end of this run. */
#include <pthread.h>
#include <stdatomic.h>
#include <sys/socket.h>
#include <sys/syscall.h>

#include <objzone/arena.h>
#include <objzone/link.h>
#include <objzone/peer.h>
#include <objzone/save.h>
#include <objzone/tx.h>
#include <objzone/view.h>

#include "harness.h"
#include "ledger.h"
#include "os/private.h"
#include "sample.h"

static struct oz_zone *open_local(uint64_t size, unsigned int flags)
{
	struct oz_zone *zone = oz_open(NULL, size, OZ_LOCAL | flags);

	MUST(zone && oz_backend(zone) == OZ_LOCAL);
	return zone;
}

TEST(it_needs_no_file_process_or_setting)
{
	struct oz_zone *zone;
	int fds = count_open_fds();

	setenv("OBJZONE_BACKEND", "nonsense", 1);
	zone = open_local(0, 0);
	EXPECT_EQ(fds, count_open_fds());
	oz_close(zone);

	deny_system_call(SYS_openat, 0, EACCES);
	deny_system_call(SYS_socketpair, 0, EACCES);
	deny_system_call(SYS_clone, 0, EACCES);
	deny_system_call(SYS_clone3, 0, EACCES);
	zone = open_local(0, 0);
	sample_build(zone);
	sample_check(oz_snapshot(zone));
	EXPECT_EQ(256 * MiB, stat_of(zone).size);
	EXPECT_EQ(1, stat_of(zone).clients);
}

TEST(what_needs_another_process_is_refused)
{
	struct oz_zone *zone = open_local(MiB, 0);
	const char *save = built_path(0, "saves/v1.ozs");

	EXPECT_EQ(EINVAL, ERRNO_OF_NULL(oz_open("world", 0, OZ_LOCAL | OZ_CREATE)));
	EXPECT_SAYS("OZ_LOCAL has no name");
	EXPECT_EQ(EINVAL, ERRNO_OF_NULL(oz_load(save, "world", OZ_LOCAL)));
	EXPECT_EQ(EINVAL, ERRNO_OF_NULL(oz_open(NULL, 0, OZ_LOCAL | OZ_KEEP)));
	EXPECT_EQ(EINVAL, ERRNO_OF_NULL(oz_open(NULL, 0, OZ_LOCAL | OZ_RDONLY)));
	EXPECT_EQ(EINVAL, ERRNO_OF_NULL(oz_open(NULL, 0, OZ_LOCAL | OZ_KEEPER)));
	EXPECT_EQ(EINVAL, ERRNO_OF_NULL(oz_load(save, NULL, OZ_LOCAL | OZ_MODULE)));
	EXPECT_EQ(EINVAL, ERRNO_OF_NULL(oz_view_open(NULL, 0, OZ_LOCAL, 64 * MiB)));
	EXPECT_SAYS("cannot be a view");
	EXPECT_EQ(EINVAL, ERRNO_OF_NULL(oz_view_load(save, NULL, OZ_LOCAL, 64 * MiB)));
	EXPECT_EQ(EFBIG, ERRNO_OF_NULL(oz_open(NULL, 4 * GiB, OZ_LOCAL)));

	EXPECT_EQ(ENOTSUP, ERRNO_OF(oz_share(zone, 0)));
	EXPECT_SAYS("OZ_LOCAL cannot be shared");
	EXPECT_EQ(ENOTSUP, ERRNO_OF(oz_peer_fd(zone)));
	EXPECT_SAYS("OZ_LOCAL");
}

/* Calls of every kind that decides a handle. Returns a hash of all that they gave. */
static uint64_t play(struct oz_zone *zone)
{
	oz_handle objects[500] = { 0 };
	uint64_t random = setting("SEED", 1), hash = 0;
	oz_arena arena = oz_arena_create(zone, 0), first_arena = arena;

	for (uint32_t step = 0; step < scaled(50000); step++) {
		oz_handle *object = &objects[random_below(&random, ARRAY_SIZE(objects))];
		uint32_t size = random_below(&random, random_below(&random, 50) ? 300 : 40000);
		char name[16];

		if (!random_below(&random, 5000)) {
			MUST(!oz_arena_free(zone, arena));
			arena = oz_arena_create(zone, 0);
		} else if (!random_below(&random, 20)) {
			hash += oz_arena_alloc(zone, arena, size, OZ_ZERO);
		} else if (*object && random_below(&random, 4)) {
			MUST(!oz_free(zone, *object));
			*object = 0;
		} else {
			*object = oz_realloc(zone, *object, size, OZ_ZERO);
			paint(zone, *object, size, step);
			snprintf(name, sizeof(name), "%x.%u", first_arena, step);
			MUST(step % 16 || !oz_name_publish(zone, name, *object));
		}
		hash = hash * 31 + oz_ref_of(zone, *object) + arena;
	}
	return hash;
}

TEST(the_same_calls_give_the_same_handles_and_saves_as_on_a_shared_zone)
{
	struct oz_zone *local = open_local(32 * MiB, 0), *shared = oz_open(NULL, 32 * MiB, OZ_PRIVATE);

	enter_scratch();
	for (int generation = 0; generation < 2; generation++) {
		ASSERT_TRUE(local && shared && oz_backend(shared) != OZ_LOCAL);
		EXPECT_EQ(oz_client_id(shared), oz_client_id(local));
		EXPECT_EQ(play(shared), play(local));
		ASSERT_OK(oz_save(local, "local.ozs") || oz_save(shared, "shared.ozs"));
		EXPECT_EQ(0, shell("cmp local.ozs shared.ozs"));
		oz_close(local);
		oz_close(shared);
		local = oz_load("shared.ozs", NULL, OZ_LOCAL);
		shared = oz_load("local.ozs", NULL, OZ_PRIVATE);
	}
}

TEST(a_load_can_be_read_only)
{
	struct oz_zone *schema = open_local(MiB, 0), *zone;
	const char *save = built_path(0, "saves/v1.ozs");

	sample_register(schema);
	for (int is_migrated = 0; is_migrated < 2; is_migrated++) {
		struct oz_load_options options = { .schema = is_migrated ? schema : NULL };

		zone = oz_load_with(save, NULL, OZ_LOCAL | OZ_RDONLY, &options);
		ASSERT_NE(NULL, zone) TH_LOG("%s", oz_last_error());
		EXPECT_EQ(OZ_LOCAL, oz_backend(zone));
		EXPECT_EQ(OZ_RDONLY, oz_flags(zone));
		sample_check(zone);
		EXPECT_EQ(EROFS, ERRNO_OF_NULL(oz_alloc(zone, 1, 0)));
		EXPECT_EQ(EROFS, ERRNO_OF(oz_free(zone, oz_name_find(zone, "hero"))));
		oz_close(zone);
	}
}

TEST(memory_is_taken_when_touched_and_given_back)
{
	struct oz_zone *zone = open_local(128 * MiB, 0), *committed = open_local(8 * MiB, OZ_COMMIT);
	oz_handle object = must_alloc(zone, 64 * MiB, OZ_ZERO);

	EXPECT_LT(stat_of(zone).resident_bytes, MiB);
	memset(oz_ptr(zone, object), 1, 16 * MiB);
	EXPECT_GE(stat_of(zone).resident_bytes, 16 * MiB);

	ASSERT_OK(oz_free(zone, object));
	ASSERT_EQ(object, oz_alloc(zone, 8 * MiB, OZ_ZERO));
	EXPECT_LT(stat_of(zone).resident_bytes, 9 * MiB);
	EXPECT_TRUE(is_filled(oz_ptr(zone, object), 0, 8 * MiB));
	ASSERT_OK(oz_free(zone, object) || oz_trim(zone));
	EXPECT_EQ(0, stat_of(zone).resident_bytes);
	EXPECT_EQ(8 * MiB, stat_of(committed).resident_bytes);
	must_alloc(committed, 1, 0);
	ASSERT_OK(oz_free(committed, must_alloc(committed, 4 * MiB, 0)) || oz_trim(committed));
	EXPECT_LT(stat_of(committed).resident_bytes, 5 * MiB);
}

TEST(a_child_has_a_copy_and_is_the_same_client)
{
	struct oz_zone *zone = open_local(MiB, 0);
	oz_handle owned = must_alloc(zone, sizeof(struct oz_txlock) + 16, OZ_ZERO | OZ_OWNED);
	struct oz_txlock *lock = oz_ptr(zone, owned);
	uint32_t client = oz_client_id(zone), *gold = (uint32_t *)(lock + 1);
	struct oz_tx *tx = oz_tx_begin(zone, lock, -1);
	struct peer child;

	ASSERT_OK(oz_tx_touch(tx, gold, sizeof(*gold)));
	*gold = 5;
	child = peer_fork();
	if (!child.pid) {
		MUST(oz_client_id(zone) == client && (uint32_t)oz_owner_of(zone, owned) == client);
		/* The transaction that the thread was in goes on in both. */
		MUST(*gold == 5);
		oz_tx_abort(tx);
		MUST(*gold == 0);
		MUST(!oz_free(zone, owned) && !oz_name_publish(zone, "child", must_alloc(zone, 8, 0)));
		MUST(!oz_check(zone));
		oz_close(zone);
		_exit(0);
	}
	ASSERT_TRUE(peer_succeeds(child));
	ASSERT_OK(oz_tx_commit(tx));
	EXPECT_EQ(5, *gold);
	EXPECT_EQ(client, oz_owner_of(zone, owned));
	EXPECT_EQ(0, oz_name_find(zone, "child"));
}

static atomic_bool should_stop;

static void *churn(void *zone)
{
	uint64_t random = (uintptr_t)&zone;

	while (!should_stop) {
		uint32_t size = random_below(&random, 8) ? random_below(&random, 2000) : 20000;

		MUST(!oz_free(zone, must_alloc(zone, size, 0)));
	}
	return NULL;
}

static void *await_name(void *zone)
{
	return (void *)(uintptr_t)oz_name_wait(zone, "done", -1);
}

/* In a slow guest a fork may take over a second. Its child may then be refused the zone, and is replaced. */
static struct peer fork_among_threads(struct oz_zone *zone)
{
	for (;;) {
		uint64_t start = oz_os_now_ns();
		struct peer child = peer_fork();
		struct oz_stat stat;

		if (!child.pid) {
			tell(child.socket, oz_os_now_ns() - start >= 1000000000 && ERRNO_OF(oz_stat(zone, &stat)) == EDEADLK);
			hear(child.socket);
			return child;
		}
		if (!hear(child.socket)) {
			tell(child.socket, 0);
			return child;
		}
		peer_kill(child);
	}
}

TEST(a_child_gets_back_what_other_threads_had_cached)
{
	struct oz_zone *zone = open_local(8 * MiB, 0);
	pthread_t churners[2], waiter;
	void *found;

	for (size_t i = 0; i < ARRAY_SIZE(churners); i++)
		ASSERT_EQ(0, pthread_create(&churners[i], NULL, churn, zone));
	ASSERT_EQ(0, pthread_create(&waiter, NULL, await_name, zone));
	for (uint32_t round = 0; round < scaled(100); round++) {
		struct peer child = fork_among_threads(zone);

		if (!child.pid) {
			/* Each thread may have had one object, as it might one from malloc(). */
			MUST(!stat_of(zone).cached_bytes && !reclaimable_bytes(zone) && stat_of(zone).objects <= ARRAY_SIZE(churners));
			MUST(!oz_name_publish(zone, "done", must_alloc(zone, 100, 0)) && !oz_check(zone));
			_exit(0);
		}
		ASSERT_TRUE(peer_succeeds(child));
		close(child.socket);
	}
	should_stop = true;
	for (size_t i = 0; i < ARRAY_SIZE(churners); i++)
		pthread_join(churners[i], NULL);
	ASSERT_OK(oz_name_publish(zone, "done", must_alloc(zone, 8, 0)));
	pthread_join(waiter, &found);
	EXPECT_EQ(oz_name_find(zone, "done"), (uintptr_t)found);
}

struct purse {
	struct oz_txlock lock;
	int32_t gold;
};

/* A thread that stays inside an export, a mutex and a transaction until it is told to go on. */
struct lingerer {
	struct oz_zone *zone;
	struct purse *purses;
	int sockets[2];
};

static int linger(const union oz_value *args UNUSED, union oz_value *result UNUSED, void *arg)
{
	struct lingerer *lingerer = arg;
	struct ledger *ledger = ledger_in(lingerer->zone, "main");
	struct oz_tx *tx;

	begin_transfer(lingerer->zone, ledger);
	tx = oz_tx_begin(lingerer->zone, &lingerer->purses->lock, -1);
	MUST(!oz_tx_touch(tx, &lingerer->purses->gold, 4));
	lingerer->purses->gold = 5;
	tell(lingerer->sockets[1], 0);
	hear(lingerer->sockets[1]);
	MUST(!oz_tx_commit(tx));
	end_transfer(lingerer->zone, ledger);
	return 0;
}

static void *call_linger(void *zone)
{
	MUST(!oz_link_call(zone, oz_link_find(zone, "linger"), NULL, 0, NULL, -1));
	return NULL;
}

/* It may have the lost thread's stack, and so the address of its variables. */
static void *transact_afresh(void *arg)
{
	struct lingerer *lingerer = arg;

	MUST(!oz_tx_current(lingerer->zone));
	MUST(!oz_tx_commit(oz_tx_begin(lingerer->zone, &lingerer->purses[1].lock, 0)));
	return NULL;
}

static void go_on_without_the_lingerer(struct lingerer *lingerer)
{
	struct oz_zone *zone = lingerer->zone, *copy = oz_snapshot(zone);
	pthread_t thread;

	MUST(copy && !((struct purse *)oz_ptr(copy, oz_handle_of(zone, lingerer->purses)))->gold);
	MUST(!pthread_create(&thread, NULL, transact_afresh, lingerer) && !pthread_join(thread, NULL));
	for (int i = 0; i < 2; i++)
		MUST(!oz_tx_commit(oz_tx_begin(zone, &lingerer->purses[i].lock, 0)) && !lingerer->purses[i].gold);
	MUST(oz_mutex_lock(zone, &ledger_in(zone, "main")->mutex, 0) == OZ_HOLDER_DIED);
	MUST(!oz_mutex_unlock(zone, &ledger_in(zone, "own")->mutex));
	MUST(!oz_link_withdraw(zone, "linger"));
}

TEST(in_a_child_other_threads_count_as_dead)
{
	struct oz_zone *zone = open_local(MiB, 0);
	struct lingerer lingerer = { zone, oz_ptr(zone, must_alloc(zone, 2 * sizeof(struct purse), 0)), { -1, -1 } };
	struct peer child;
	pthread_t thread;

	ASSERT_OK(socketpair(AF_UNIX, SOCK_STREAM, 0, lingerer.sockets));
	ASSERT_OK(oz_link_export(zone, "linger", "void()", linger, &lingerer));
	ASSERT_OK(pthread_create(&thread, NULL, call_linger, zone));
	hear(lingerer.sockets[0]);
	ASSERT_OK(oz_mutex_lock(zone, &ledger_in(zone, "own")->mutex, 0));

	child = peer_fork();
	if (!child.pid) {
		go_on_without_the_lingerer(&lingerer);
		_exit(0);
	}
	EXPECT_TRUE(peer_succeeds(child));
	tell(lingerer.sockets[0], 0);
	ASSERT_OK(pthread_join(thread, NULL));
	EXPECT_TRUE(lingerer.purses->gold == 5 && is_balanced(ledger_in(zone, "main")));
}

static void *transfer_until_stopped(void *zone)
{
	struct ledger *ledger = ledger_in(zone, "main");

	for (; !should_stop; end_transfer(zone, ledger))
		begin_transfer(zone, ledger);
	return NULL;
}

static void *copy_until_stopped(void *zone)
{
	while (!should_stop)
		oz_close(oz_snapshot(zone));
	return NULL;
}

TEST(a_child_can_save_whatever_other_threads_were_doing)
{
	struct oz_zone *zone = open_local(MiB, 0);
	struct ledger *ledger = ledger_in(zone, "main");
	pthread_t threads[2];

	ASSERT_OK(pthread_create(&threads[0], NULL, transfer_until_stopped, zone));
	ASSERT_OK(pthread_create(&threads[1], NULL, copy_until_stopped, zone));
	for (uint32_t round = 0; round < scaled(50); round++) {
		struct peer child = fork_among_threads(zone);

		if (!child.pid) {
			int ret = oz_snapshot(zone) ? oz_mutex_lock(zone, &ledger->mutex, 0) : -1;

			MUST(ret == OZ_HOLDER_DIED || (!ret && is_balanced(ledger)));
			_exit(0);
		}
		ASSERT_TRUE(peer_succeeds(child));
		close(child.socket);
	}
	should_stop = true;
	ASSERT_OK(pthread_join(threads[0], NULL) || pthread_join(threads[1], NULL));
}

TEST_HARNESS_MAIN
