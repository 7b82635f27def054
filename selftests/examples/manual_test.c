// SPDX-License-Identifier: GPL-2.0
/* The examples in the README and the manual, as extract.awk has written them out. */
#include <pthread.h>

#include <objzone/save.h>
#include <objzone/tx.h>

#include "harness.h"
#include "ports.h"

#include "manual/calls.1"
#include "manual/functions.1"
#include "manual/host.1"
#include "manual/names.1"
#include "manual/pools.1"
#include "manual/proxies.1"
#include "manual/types.1"
#include "manual/values.1"
#include "manual/views.1"

#include "manual/types.2"
#include "manual/types.3"
#include "manual/kinds.1"
#include "manual/kinds.2"
#include "manual/kinds.3"

#define MANUAL "$TEST_ROOT/manual/"

/* Whether a console's commands print what it shows. @links puts its programs in place. */
static bool console_is_true(const char *name, const char *links)
{
	enter_scratch();
	return !shell("n=$TEST_ROOT/32/manual w=$TEST_ROOT/64/manual && %s && "
		      "sh -e " MANUAL "%s.sh >output 2>&1; diff " MANUAL "%s.out output", links, name, name);
}

TEST(readme)
{
	EXPECT_TRUE(console_is_true("game-run", MY_WIDTH == 32 ? "ln -s $n/game++ game" : "ln -s $w/game++ game"));
}

TEST(first_game)
{
	EXPECT_TRUE(console_is_true("quest-run", "ln -s $n/quest++ quest32 && ln -s $w/quest++ quest64"));
}

TEST(guards_and_arenas)
{
	EXPECT_EQ(0, shell("[ \"$($TEST_ROOT/%d/manual/count++)\" = '2000 points' ]", MY_WIDTH));
	EXPECT_EQ(0, shell("[ \"$($TEST_ROOT/%d/manual/level++)\" = gone ]", MY_WIDTH));
}

TEST(shared__installing)
{
	EXPECT_TRUE(console_is_true("hello-run", "ln -s $n/hello hello32 && ln -s $w/hello hello64"));
}

TEST(shared__tutorial)
{
	EXPECT_TRUE(console_is_true("duel-run", MY_WIDTH == 32 ? "ln -s $w/spawn $n/strike ." :
								  "ln -s $n/spawn $w/strike ."));
}

TEST(shared__porting)
{
	enter_scratch();
	EXPECT_EQ(0, shell("[ \"$($TEST_ROOT/%d/manual/ring)\" = 'Astrid and Ulf' ]", MY_WIDTH));
	EXPECT_TRUE(console_is_true("vm-run", MY_WIDTH == 32 ? "ln -s $n/vm vm32 && ln -s $w/vm vm64" :
							       "ln -s $w/vm vm32 && ln -s $n/vm vm64"));
}

TEST(portable_lua)
{
	EXPECT_EQ(0, shell("for lua in lua5.4 lua5.1 luajit; do "
			   "[ \"$(WHICH_LUA=$lua lua%d " MANUAL "portable.lua)\" = '3 5 7 76561197960287931' ] || exit; done", MY_WIDTH));
}

TEST(shared__lua)
{
	EXPECT_EQ(0, shell("[ \"$(lua%d " MANUAL "king.lua)\" = rat ]", MY_WIDTH));
}

static void play(struct oz_zone *zone, int frame)
{
	must_alloc(zone, 1U << frame, 0);
}

TEST(rollback)
{
	struct oz_zone *zone = private_zone(MiB, 0), *ring[9];
	const int wrong = 2, now = 5;

	for (int frame = 0; frame < now; frame++) {
		ring[frame] = oz_snapshot(zone);
		play(zone, frame < wrong ? frame : 10);
	}
#include "manual/rollback.1"
failed:
	EXPECT_EQ(31, stat_of(zone).object_bytes);
}

TEST(shared__rewinding)
{
	EXPECT_EQ(0, shell("for example in $TEST_ROOT/%d/manual/undo++ 'lua%d '" MANUAL "undo.lua; do "
			   "[ \"$($example)\" = '100 gold, 0 items' ] || exit; done", MY_WIDTH, MY_WIDTH));
}

TEST(shared__containers)
{
	EXPECT_EQ(0, shell("for example in $TEST_ROOT/%d/manual/guild $TEST_ROOT/%d/manual/guild++ 'lua%d '" MANUAL "guild.lua; do "
			   "[ \"$($example)\" = 'smith owes 3' ] || exit; done", MY_WIDTH, MY_WIDTH, MY_WIDTH));
}

TEST(shared__transactions)
{
	struct oz_zone *zone = private_zone(MiB, 0);
	struct {
		struct oz_txlock lock;
		int32_t buyer, seller;
	} *bank = oz_ptr(zone, must_alloc(zone, sizeof(*bank), OZ_ZERO));

#include "manual/transaction.1"
#include "manual/transaction.2"
	EXPECT_EQ(5, bank->seller);
	enter_scratch();
	EXPECT_EQ(0, shell("for example in $TEST_ROOT/%d/manual/bank++ 'lua%d '" MANUAL "bank.lua; do "
			   "[ \"$($example)\" = '700 gold, 60 nails' ] || exit; done", MY_WIDTH, MY_WIDTH));
}

TEST(shared__patches)
{
	enter_scratch();
	EXPECT_EQ(0, shell("for example in $TEST_ROOT/%d/manual/patch++ 'lua%d '" MANUAL "patch.lua; do "
			   "[ \"$($example)\" = 'Ulf 7 50' ] || exit; done", MY_WIDTH, OTHER_WIDTH));
}

TEST(shared__opening)
{
	struct oz_zone *zone, *theirs;
	uint64_t size;
	int fd;

#include "manual/open.1"
	EXPECT_EQ(size, stat_of(zone).size);
#include "manual/open.2"
	EXPECT_EQ(10, oz_size_of(theirs, must_alloc(zone, 10, 0)));
}

TEST(batches)
{
	struct oz_zone *zone = private_zone(MiB, 0);

#include "manual/batches.1"
#include "manual/batches.2"
	EXPECT_NE(0, level[2]);
	EXPECT_TRUE(is_one_gap(zone));
}

TEST(objects)
{
	struct oz_zone *zone = private_zone(MiB, 0);

#include "manual/objects.1"
	EXPECT_EQ(object + offsetof(struct monster, health), health);
	errno = 0;
#include "manual/objects.2"
	EXPECT_EQ(ESTALE, errno);
}

static int init(void *object, void *arg UNUSED)
{
	((struct monster *)object)->health = 7;
	return 0;
}

TEST(shared__types_names_and_saves)
{
	struct oz_zone *zone = private_zone(MiB, 0);
	oz_handle king;

#include "manual/types.4"
#include "manual/kinds.4"
#include "manual/values.2"
#include "manual/values.3"
#include "manual/values.4"
#include "manual/names.2"
#include "manual/names.3"
	enter_scratch();
#include "manual/saves.1"
#include "manual/saves.2"
	ASSERT_NE(NULL, zone);
	EXPECT_EQ(1, oz_type_of(zone, guard));
	EXPECT_EQ(2, order);
	EXPECT_EQ(250, ((struct monster *)oz_ptr(zone, guard))->gold);
	EXPECT_EQ(king, oz_name_find(zone, "king"));
	EXPECT_EQ(7, ((struct monster *)oz_ptr(zone, king))->health);
}

TEST(a_save_has_its_label)
{
	struct oz_zone *zone = private_zone(MiB, 0);

	enter_scratch();
#include "manual/label.1"
#include "manual/label.2"
	EXPECT_STREQ("Turn 12", title);
}

TEST(a_local_zone_is_new_until_there_is_a_save)
{
	struct oz_zone *zone;

	enter_scratch();
	for (uint64_t objects = 0; objects < 2; objects++) {
#include "manual/local.1"
		ASSERT_NE(NULL, zone);
		EXPECT_EQ(OZ_LOCAL, oz_backend(zone));
		EXPECT_EQ(objects, stat_of(zone).objects);
		must_alloc(zone, 1, 0);
		ASSERT_OK(oz_save(zone, "quick.ozs"));
	}
}

enum { OP_PATH = 1 };

static const struct oz_message *answer(struct oz_message *request)
{
	request->data[0] *= 2;
	return request;
}

ROLE(be_the_host)
{
	struct oz_message request;
	struct oz_port *port;
	oz_call_id call;

#include "manual/host.3"
#include "manual/calls.4"
}

TEST(shared__a_host_and_a_call)
{
	struct oz_client_info host = { 0 };
	struct oz_zone *zone;
	struct oz_port *port;
	uint8_t goal = 21;

	enter_scratch();
	ASSERT_EQ(0, symlink(built_path(OTHER_WIDTH, "selftests/examples/manual_test"), "host"));
	ASSERT_EQ(0, setenv("TEST_ROLE", "be_the_host", 1));
#include "manual/host.2"
	ASSERT_EQ(OTHER_WIDTH, host.width);
	port = oz_port_open(zone, "host");
#include "manual/calls.2"
#include "manual/calls.3"
	EXPECT_EQ(42, message.data[0]);
	kill(host.pid, SIGKILL);
}

struct look {
	int32_t health;
};

#include "manual/proxies.2"

static int fill_view(struct oz_proxy *proxy, void *arg UNUSED)
{
	((struct view *)proxy)->look.health = 7;
	return 0;
}

static void *answer_one(void *port)
{
	struct oz_message request;
	oz_call_id call = oz_call_receive(port, &request, -1);

#include "manual/proxies.4"
	return NULL;
}

TEST(proxies)
{
	struct oz_zone *zone = private_zone(MiB, 0);
	struct view *view = oz_ptr(zone, must_alloc(zone, sizeof(*view), OZ_ZERO));
	struct oz_port *port = served_port_in(zone);
	struct look look = { 0 };
	pthread_t host;

	ASSERT_EQ(0, pthread_create(&host, NULL, answer_one, port));
#include "manual/proxies.3"
#include "manual/proxies.5"
	EXPECT_EQ(7, look.health);
}

struct world {
	struct oz_mutex lock;
	int32_t turn;
};

static void repair(struct world *world)
{
	world->turn = 10;
}

TEST(shared__locks)
{
	struct oz_zone *zone = private_zone(MiB, 0), *dead = second_client(zone, 0);
	oz_handle handle = must_alloc(zone, sizeof(struct world), OZ_ZERO);
	struct world *world = oz_ptr(zone, handle);

	ASSERT_OK(oz_mutex_lock(dead, oz_ptr(dead, handle), -1));
	oz_close(dead);
#include "manual/locks.1"
	EXPECT_EQ(11, world->turn);
	EXPECT_EQ(0, oz_mutex_lock(zone, &world->lock, 0));
}

#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wunused-parameter"
#include "manual/functions.2"

enum { MESH_STATUE = 5, TOPPLED = 4 };

static int read_mesh(uint64_t key, void *body, size_t size)
{
	memset(body, (int)key, size);
	return 0;
}

#include "manual/pools.2"
#pragma GCC diagnostic pop

TEST(linking)
{
	struct hero { oz_symbol attack; oz_i64 gold; };
	struct oz_zone *zone = private_zone(MiB, 0);
	oz_handle hero = must_alloc(zone, sizeof(struct hero), OZ_ZERO);
	struct hero *monster = oz_ptr(zone, hero);
	union oz_value result = { 0 };

#include "manual/functions.3"
#include "manual/functions.4"
	EXPECT_EQ(10, result.i32);
#include "manual/variables.1"
#include "manual/variables.2"
	EXPECT_EQ(&monster->gold, now);
}

TEST(shared__views)
{
	struct oz_zone *zone = oz_open("world", MiB, OZ_CREATE);
	oz_handle handle = must_alloc(zone, sizeof(struct monster), OZ_ZERO);

#include "manual/views.2"
#include "manual/views.3"
	EXPECT_EQ(-5, ((struct monster *)oz_ptr(zone, handle))->health);
}

TEST(pools)
{
	struct oz_zone *zone = private_zone(64 * MiB, 0);
	struct oz_stub_info info;

#define draw(data) EXPECT_TRUE(is_filled(data, MESH_STATUE, 200000))
#include "manual/pools.3"
#include "manual/pools.4"
	ASSERT_OK(oz_stub_get(pool, statue, &info));
	EXPECT_EQ(TOPPLED, info.flags);
	EXPECT_EQ(0, info.is_in);
}

TEST_HARNESS_MAIN
