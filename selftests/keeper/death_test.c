// SPDX-License-Identifier: GPL-2.0
/* The death of a keeper together with its standby. */
#include <objzone/name.h>
#include <objzone/peer.h>
#include <objzone/save.h>
#include <objzone/sync.h>
#include <objzone/tx.h>

#include "harness.h"
#include "keepers.h"
#include "links.h"
#include "pools.h"
#include "ports.h"
#include "sample.h"

FIXTURE(death) {
	struct oz_zone *zone;
	pid_t keeper;
};

FIXTURE_SETUP(death)
{
	use_own_directory();
	adopt_keepers();
	self->zone = oz_open("world", 16 * MiB, OZ_CREATE);
	ASSERT_NE(NULL, self->zone);
	self->keeper = keeper_of("world");
}

FIXTURE_TEARDOWN(death)
{
	oz_close(self->zone);
}

struct shared {
	struct oz_mutex held, other;
	struct oz_cond cond;
	struct oz_event event;
};

static struct shared *shared_in(struct oz_zone *zone)
{
	return oz_ptr(zone, oz_name_find_or_create(zone, "shared", 0, sizeof(struct shared), NULL, NULL));
}

enum { MUTEX, CONDITION, EVENT, NAME, PEER, CALL, WAITS };

ROLE(wait_for_ever)
{
	struct shared *shared = shared_in(zone);
	struct oz_port *port = port_in(zone);
	uint32_t kind = setting("KIND", 0);

	MUST(kind != CONDITION || !oz_mutex_lock(zone, &shared->other, -1));
	tell(socket, 0);
	if (kind == MUTEX)
		oz_mutex_lock(zone, &shared->held, -1);
	else if (kind == CONDITION)
		while (!oz_cond_wait(zone, &shared->cond, &shared->other, -1))
			;
	else if (kind == EVENT)
		oz_event_wait(zone, &shared->event, -1);
	else if (kind == NAME)
		oz_name_wait(zone, "never", -1);
	else if (kind == PEER)
		oz_peer_wait(zone, 1, -1);
	else
		oz_call(port, MESSAGE(.op = 1), NULL, -1);
	MUST(errno == EHOSTDOWN && strstr(oz_last_error(), "keeper has died"));
}

TEST_F(death, ends_every_wait)
{
	struct peer waiters[WAITS];

	ASSERT_OK(oz_mutex_lock(self->zone, &shared_in(self->zone)->held, -1));
	served_port_in(self->zone);
	for (int kind = 0; kind < WAITS; kind++) {
		ASSERT_EQ(0, setenv("KIND", (char[]){ (char)('0' + kind), 0 }, 1));
		waiters[kind] = peer_start_asleep("wait_for_ever", self->zone, kind % 2 ? 32 : 64);
	}
	kill_keeper_and_standby(self->keeper);
	for (int kind = 0; kind < WAITS; kind++)
		EXPECT_TRUE(peer_succeeds(waiters[kind]));
}

static int ignore_event(const struct oz_peer_event *event UNUSED, void *arg UNUSED)
{
	return 0;
}

TEST_F(death, fails_the_calls_that_need_a_keeper)
{
	int shared = oz_share(self->zone, 0), events = oz_peer_fd(self->zone);
	struct peer child;

	ASSERT_OK(oz_peer_dispatch(self->zone, ignore_event, NULL));
	ASSERT_OK(oz_free(self->zone, must_alloc(self->zone, 10, 0)));
	kill_keeper_and_standby(self->keeper);

	EXPECT_NE(0, oz_alloc(self->zone, 10, 0));
	EXPECT_EQ(EHOSTDOWN, ERRNO_OF_NULL(oz_alloc(self->zone, MiB, 0)));
	EXPECT_SAYS("can still oz_save()");
	EXPECT_EQ(EHOSTDOWN, ERRNO_OF(oz_share(self->zone, 0)));
	EXPECT_EQ(EHOSTDOWN, ERRNO_OF_NULL(oz_open_fd(shared, 0)));
	EXPECT_TRUE(is_readable(events, 0));
	EXPECT_EQ(EHOSTDOWN, ERRNO_OF(oz_peer_dispatch(self->zone, ignore_event, NULL)));
	child = peer_fork();
	if (!child.pid)
		_exit(ERRNO_OF_NULL(oz_alloc(self->zone, 10, 0)) != EHOSTDOWN);
	EXPECT_TRUE(peer_succeeds(child));
}

ROLE(join_and_idle)
{
	tell(socket, 0);
	wait_to_be_killed();
}

TEST_F(death, leaves_the_name_to_its_clients_while_any_lives)
{
	struct peer other = peer_start_asleep("join_and_idle", self->zone, OTHER_WIDTH);

	must_alloc(self->zone, 10, 0);
	kill_keeper_and_standby(self->keeper);
	EXPECT_EQ(EHOSTDOWN, ERRNO_OF_NULL(oz_open("world", MiB, OZ_CREATE)));
	EXPECT_SAYS("its clients can still save it");
	EXPECT_EQ(0, shell("objzone ls | grep -q 'keeper (stuck) *world$'"));
	ASSERT_OK(oz_save(self->zone, "save"));
	oz_close(self->zone);
	self->zone = NULL;
	EXPECT_EQ(EHOSTDOWN, ERRNO_OF_NULL(oz_load("save", "world", 0)));

	peer_kill(other);
	EXPECT_EQ(ENOENT, ERRNO_OF_NULL(oz_open("world", 0, 0)));
	EXPECT_EQ(0, count_files("zones"));
	EXPECT_EQ(1, stat_of(oz_load("save", "world", 0)).objects);
}

TEST_F(death, leaves_a_loaded_zones_name_to_its_loader)
{
	ASSERT_OK(oz_save(self->zone, "save"));
	ASSERT_NE(NULL, oz_load("save", "loaded", 0));
	kill_keeper_and_standby(keeper_of("loaded"));
	EXPECT_EQ(EHOSTDOWN, ERRNO_OF_NULL(oz_open("loaded", MiB, OZ_CREATE)));
}

struct bank {
	struct oz_txlock lock;
	int32_t gold;
};

/* With OZ_EXACT no cache takes an object, so each free needs the keeper. The writes take several chunks of the log. */
static void sell_house(struct oz_zone *zone, pid_t keeper, bool commits)
{
	struct bank *bank = oz_ptr(zone, oz_name_find_or_create(zone, "bank", 0, sizeof(*bank), NULL, NULL));
	oz_handle house = oz_name_find_or_create(zone, "house", 0, 20000, NULL, NULL), deed;
	struct oz_tx *tx = oz_tx_begin(zone, &bank->lock, -1);

	MUST(tx && !oz_tx_touch(tx, &bank->gold, sizeof(bank->gold)) && !oz_tx_touch(tx, oz_ptr(zone, house), 20000));
	bank->gold += 500;
	deed = oz_tx_alloc(tx, 100, 0);
	MUST(deed && !oz_name_publish(zone, "deed", deed) && !oz_tx_free(tx, house));
	kill_keeper_and_standby(keeper);
	if (commits)
		MUST(!oz_tx_commit(tx));
	else
		oz_tx_abort(tx);

	/* What is left of the first must not undo a later one. */
	tx = oz_tx_begin(zone, &bank->lock, -1);
	MUST(tx && !oz_tx_touch(tx, &bank->gold, sizeof(bank->gold)));
	bank->gold += 7;
	MUST(!oz_tx_commit(tx));
}

TEST_F(death, leaves_no_transaction_half_done_in_a_save)
{
	for (int commits = 0; commits < 2; commits++) {
		struct oz_zone *loaded, *zone = oz_open("market", MiB, OZ_CREATE | OZ_EXCL | OZ_EXACT);

		sell_house(zone, keeper_of("market"), commits);
		ASSERT_OK(oz_save(zone, "save"));
		oz_close(zone);
		loaded = oz_load("save", NULL, OZ_LOCAL);
		ASSERT_NE(NULL, loaded);
		EXPECT_EQ(commits ? 507 : 7, ((struct bank *)oz_ptr(loaded, oz_name_find(loaded, "bank")))->gold);
		EXPECT_EQ(commits, !!oz_name_find(loaded, "deed"));
		EXPECT_EQ(!commits, !!oz_name_find(loaded, "house"));
		EXPECT_EQ(2, stat_of(loaded).objects);
	}
}

ROLE(save_when_told)
{
	struct oz_zone *view = view_of(zone, OZ_RDONLY, MiB);

	tell(socket, 0);
	hear(socket);
	MUST(!oz_save(zone, "theirs") && !oz_save(view, "view"));
}

TEST_F(death, leaves_every_client_the_same_save_as_before)
{
	struct peer other = peer_start("save_when_told", self->zone, OTHER_WIDTH);
	struct oz_zone *zone = self->zone;
	char name[16];

	sample_build(zone);
	ASSERT_OK(oz_link_export(zone, "add", "i32(i32, i32)", add, NULL));
	must_stub(pool_in(zone, 4096), 0, 1, 100);
	must_alloc(zone, 8 * MiB, OZ_ZERO);
	/* Of these names, one in three is removed and one in three is stale. */
	for (uint32_t i = 0; i < 3000; i++) {
		oz_handle object = must_alloc(zone, i % 700, OZ_ZERO);

		snprintf(name, sizeof(name), "%u", i * 7919 % 3001);
		ASSERT_OK(oz_name_publish(zone, name, object));
		ASSERT_OK(i % 3 == 1 ? oz_name_remove(zone, name) : i % 3 ? oz_free(zone, object) : 0);
	}
	hear(other.socket);
	ASSERT_OK(oz_save(zone, "before"));
	/* No listing has found this one stale. */
	ASSERT_OK(oz_name_publish(zone, "stale", must_alloc(zone, 1, 0)) || oz_free(zone, oz_name_find(zone, "stale")));

	kill_keeper_and_standby(self->keeper);
	ASSERT_OK(oz_save(zone, "ours") || oz_check(zone));
	tell(other.socket, 0);
	EXPECT_TRUE(peer_succeeds(other));
	EXPECT_EQ(0, shell("cmp before ours && cmp before theirs && cmp before view"));
}

TEST_F(death, does_not_hide_damage)
{
	oz_handle object = must_alloc(self->zone, MiB, 0);

	header_at(oz_ptr(self->zone, object))->size++;
	kill_keeper_and_standby(self->keeper);
	EXPECT_EQ(EUCLEAN, ERRNO_OF(oz_save(self->zone, "save")));
}

TEST_HARNESS_MAIN
