// SPDX-License-Identifier: GPL-2.0
/* The objzone command on live zones. host/tool_test.sh has what needs no module. */
#include <pty.h>
#include <sched.h>
#include <sys/mount.h>

#include <objzone/arena.h>
#include <objzone/save.h>
#include <objzone/sync.h>
#include <objzone/tx.h>

#include "guild.h"
#include "annex.h"
#include "harness.h"
#include "links.h"
#include "pools.h"
#include "rich.h"
#include "sample.h"

/* Run the tool, and expect its exit status and a part of its output. */
#define EXPECT_TOOL(status, part, arguments)					\
	do {									\
		EXPECT_EQ(status, shell("objzone %s >output 2>&1", arguments));	\
		EXPECT_CONTAINS(output(), part);				\
	} while (0)

static const char *output(void)
{
	return read_file("output").bytes;
}

FIXTURE(tool) {
	struct oz_zone *zone;
	struct hero *hero;
};

FIXTURE_SETUP(tool)
{
	enter_scratch();
	self->zone = oz_open("world", 16 * MiB, OZ_CREATE | OZ_EXCL);
	ASSERT_NE(NULL, self->zone);
	self->hero = sample_build(self->zone);
}

FIXTURE_TEARDOWN(tool)
{
	oz_remove("copy");
	oz_close(self->zone);
}

TEST_F(tool, create_ls_and_rm)
{
	EXPECT_TOOL(0, "Created 'other', of 1.5 MiB", "create other 1.5m --commit");
	EXPECT_TOOL(3, "exists already", "create other");
	EXPECT_TOOL(0, "1.5 MiB    1.5 MiB       0  yes  ", "ls");
	EXPECT_CONTAINS(output(), is_on_keeper() ? "keeper (OBJZONE_BACKEND)  other" : "module (loaded)           other");
	EXPECT_TOOL(0, is_on_keeper() ? "\"backend\": \"keeper\", \"reason\": \"OBJZONE_BACKEND\"" :
					"\"backend\": \"module\", \"reason\": \"loaded\"", "stat other --json");
	EXPECT_TOOL(0, "\"clients\": 1, \"kept\": false", "ls --json");
	EXPECT_TOOL(3, "nothing was removed", "rm other missing");
	EXPECT_TOOL(0, "[\"other\"]", "rm other --json");
	EXPECT_EQ(ENOENT, ERRNO_OF_NULL(oz_open("other", 0, 0)));
	EXPECT_TOOL(3, "4 GiB less 64 KiB", "create other 4G");
	EXPECT_TOOL(3, "no zone or file '@default'", "stat @default");
}

TEST_F(tool, containers_are_shown_and_compared_by_path)
{
	struct oz_zone *zone = self->zone;
	struct guild *guild = guild_fill(zone, guild_alloc(zone, 0), 2);

	ASSERT_OK(oz_name_publish(zone, "guild", oz_handle_of(zone, guild)) || oz_save(zone, "before.ozs"));
	EXPECT_TOOL(0, "map<i64,item> stock", "show before.ozs");
	EXPECT_TOOL(0, "text   motto = \"iron\\x00will\"", "show before.ozs guild");
	EXPECT_CONTAINS(output(), "list   stock[-2].marks = list<i16> of 2\n         i16    stock[-2].marks[0] = 1\n");
	EXPECT_TOOL(0, "{\"motto\": \"iron\\u0000will\", \"ranks\": [1, 2], \"dues\": {\"smith1\": 1, \"smith2\": 2}, "
		    "\"stock\": {\"-2\": {\"id\": 2, ", "show world guild --json");
	EXPECT_TOOL(0, "(container storage)", "heap world");

	/* Where the contents lie does not count. */
	ASSERT_OK(oz_assign(zone, OZ_STRUCT_OF(guild_type(zone)), guild, guild));
	EXPECT_TOOL(0, "", "diff before.ozs world");
	ASSERT_NE(NULL, oz_map_put(zone, &guild->dues, "smith1", 6, &(int32_t){ 4 }, 4));
	ASSERT_NE(NULL, oz_map_put(zone, &guild->dues, "\033", 1, NULL, 4));
	ASSERT_OK(oz_list_remove(zone, &guild->ranks, 1, 1) || oz_text_set(zone, &guild->banner.name, "flag", 4));
	EXPECT_TOOL(1, "guild.dues[\"smith1\"]: 1 -> 4\n", "diff before.ozs world");
	EXPECT_CONTAINS(output(), "guild.dues[\"\\x1b\"]: none -> 0\n");
	EXPECT_CONTAINS(output(), "guild.ranks[1]: 2 -> none\n");
	EXPECT_CONTAINS(output(), "\" -> \"flag\"\n");
	EXPECT_TOOL(1, "\"name\": \"dues[\\\"smith1\\\"]\", \"first\": 1, \"second\": 4", "diff before.ozs world --json");
}

TEST_F(tool, every_kind_is_shown_by_what_it_means)
{
	struct unit *unit = unit_make(self->zone, "ulf", 40);

	EXPECT_TOOL(0, "enum   job = CLERIC\n", "show world ulf");
	EXPECT_CONTAINS(output(), "state = WET|COLD\n");
	EXPECT_CONTAINS(output(), "mood = -2\n");
	EXPECT_CONTAINS(output(), "to.y = 4\n");
	EXPECT_EQ(NULL, strstr(output(), "foe"));
	EXPECT_CONTAINS(output(), "bounty = 50\n");
	EXPECT_CONTAINS(output(), "  -> unit 'ulf'\n");
	EXPECT_CONTAINS(output(), "  -> ulf.grid[1][2]\n");
	EXPECT_CONTAINS(output(), "rows[0][0] = THIEF\n");
	EXPECT_CONTAINS(output(), "seen[...]: 24 more");
	EXPECT_TOOL(0, "seen[{x=39,y=-1}] = 39\n", "show world ulf --all");
	EXPECT_TOOL(0, "\"grid\": [[0, 0, 0], [0, 0, 6]], \"bounty\": 50,", "show world ulf --json");
	EXPECT_TOOL(0, "Problems: 0", "check world");
	unit->friend = oz_handle_of(self->zone, self->hero);
	EXPECT_TOOL(1, "field friend is wrong", "check world");
}

TEST_F(tool, show_takes_a_path_or_a_type)
{
	struct oz_zone *zone = self->zone;
	struct unit *unit = unit_make(zone, "the.orc", 40);
	struct oz_map_entry entry;

	ASSERT_EQ(1, oz_map_get(zone, &unit->seen, &(struct cell){ 33, -1 }, sizeof(struct cell), &entry));
	unit->score = oz_handle_of(zone, entry.value);
	EXPECT_TOOL(0, "  -> the.orc.seen[{x=33,y=-1}]\n", "show world the.orc.score");
	EXPECT_TOOL(0, "{\"value\": 33}\n", "show world 'the.orc.seen[{x=33,y=-1}]' --json");
	EXPECT_TOOL(0, "{\"value\": [\"THIEF\"]}\n", "show world 'the.orc.friend.friend.rows[0]' --json");
	EXPECT_TOOL(3, "'the.orc.rows' has no '[1]'", "show world 'the.orc.rows[1]'");
	EXPECT_TOOL(3, "no live object has the name or handle 'elf.job'", "show world elf.job");
	EXPECT_TOOL(0, " the.orc\n", "show world --type unit");
	EXPECT_EQ(NULL, strstr(output(), "hero"));
	EXPECT_TOOL(3, "'Unit'", "show world --type Unit");
}

TEST_F(tool, diff_sees_each_byte_that_is_saved_and_an_erased_element_once)
{
	struct oz_zone *zone = self->zone;
	struct guild *guild = guild_fill(zone, guild_alloc(zone, 0), 50);
	struct unit *unit = unit_make(zone, "ulf", 1);

	ASSERT_OK(oz_save(zone, "before"));
	ASSERT_OK(oz_list_remove(zone, &guild->bag, 30, 1) || oz_list_remove(zone, &guild->bag, 3, 1));
	ASSERT_NE(NULL, oz_list_insert(zone, &guild->ranks, 0, &(int32_t){ -7 }, 4));
	unit->fog[1][3] = 1;
	unit->job = THIEF;
	ASSERT_OK(oz_mutex_lock(zone, &unit->mutex, 0));
	EXPECT_TOOL(1, "guild.ranks[0]: none -> -7\n", "diff before world --live");
	EXPECT_CONTAINS(output(), "guild.bag[3]: item -> none\n");
	EXPECT_CONTAINS(output(), "guild.bag[30]: item -> none\n");
	EXPECT_CONTAINS(output(), "job: CLERIC -> THIEF\n");
	EXPECT_CONTAINS(output(), "fog[1]");
	EXPECT_EQ(0, shell("[ $(wc -l <output) = 5 ]"));
}

static int build_nothing(void *body UNUSED, const struct oz_stub_info *stub UNUSED, void *arg UNUSED)
{
	return 0;
}

TEST_F(tool, leaks_sees_the_stubs_that_nothing_leads_to)
{
	struct oz_zone *zone = oz_open("copy", MiB, OZ_CREATE);
	struct oz_pool *pool = oz_pool_open(zone, "scenery", 64 * KiB, build_nothing, NULL);
	oz_handle groups[] = { oz_group_create(pool), oz_group_create(pool) };

	for (int i = 0; i < 5; i++)
		ASSERT_NE(0, oz_stub_create(pool, groups[i % 2], 0, 100));
	ASSERT_OK(oz_name_publish(zone, "level", groups[1]));
	EXPECT_TOOL(1, "3 of (stub)", "leaks copy");
	EXPECT_CONTAINS(output(), "Leaked: 4 objects");
}

TEST_F(tool, check_finds_what_is_wrong_with_containers)
{
	struct oz_zone *zone = self->zone;
	struct guild *guild = guild_fill(zone, guild_alloc(zone, 0), 2), *other = guild_alloc(zone, 0);
	struct oz_field field = FIELD("friends", OZ_LIST_OF(OZ_HANDLE), 0, 0, 0);
	struct oz_list *friends = oz_ptr(zone, oz_type_alloc(zone, oz_type_register(zone, "club", 0, 0, &field, 1), 0));

	EXPECT_TOOL(0, "Problems: 0", "check world");
	other->ranks = guild->ranks;
	guild->banner.name.storage += 16;
	ASSERT_NE(NULL, oz_list_append(zone, friends, &(oz_handle){ 8 * MiB }, sizeof(oz_handle)));
	EXPECT_TOOL(1, "field ranks has the storage of another object", "check world");
	EXPECT_CONTAINS(output(), "field banner.name cannot be read");
	EXPECT_CONTAINS(output(), "field friends[0] holds 0x800000");
	friends->storage = 0;
	ASSERT_OK(oz_free_ptr(zone, friends));
	EXPECT_TOOL(1, "oz_repair() frees them", "check world");
}

TEST_F(tool, sizes_read_as_people_type_them)
{
	static const char *const sizes[] = {
		"16M", "16MiB", "16 mb", "' 16 MB '", "0x1000000", "16777216", "16384k", "0.015625G",
	};

	for (size_t i = 0; i < ARRAY_SIZE(sizes); i++) {
		struct oz_zone *zone;

		ASSERT_EQ(0, shell("objzone create sized %s >output", sizes[i]));
		zone = oz_open("sized", 0, 0);
		EXPECT_EQ(16 * MiB, stat_of(zone).size) TH_LOG("%s", sizes[i]);
		ASSERT_OK(oz_remove("sized"));
	}
}

TEST_F(tool, clients_and_heap_show_what_is_held)
{
	struct oz_zone *debugged;
	char expected[200];

	snprintf(expected, sizeof(expected),
		 "[{\"id\": 1, \"pid\": %d, \"width\": %d, \"readonly\": false, \"objects\": 1, \"owned_bytes\": 32, \"cached_bytes\": %d}]",
		 getpid(), MY_WIDTH, (int)stat_of(self->zone).cached_bytes);
	EXPECT_TOOL(0, expected, "clients world --json");
	/* Only what is held back for debugging shows as cached. */
	ASSERT_OK(setenv("OBJZONE_DEBUG", "1", 1));
	debugged = second_client(self->zone, 0);
	ASSERT_OK(unsetenv("OBJZONE_DEBUG") || oz_free(debugged, must_alloc(debugged, 30000, 0)));
	EXPECT_TOOL(0, "cccccccc", "heap world");
	oz_close(debugged);
	EXPECT_TOOL(0, "clients     1", "stat world");
}

TEST_F(tool, check_finds_dangling_handles_and_damage)
{
	EXPECT_TOOL(0, "Objects: 5. Problems: 0.", "check world");
	ASSERT_OK(oz_free(self->zone, self->hero->bag[1]));
	EXPECT_TOOL(1, "(hero): field bag[1] holds", "check world");
	EXPECT_TOOL(0, "(dangling)", "show world hero");
	ASSERT_OK(oz_save(self->zone, "save"));
	EXPECT_TOOL(1, "\"kind\": \"dangling\"", "check save --json");

	header_at(self->hero)->size++;
	EXPECT_TOOL(1, "overwritten; it has no lower neighbour", "check world");
	EXPECT_TOOL(0, "! damaged", "heap world");
	EXPECT_TOOL(3, "overwritten", "show world hero");
	EXPECT_TOOL(0, "\n  0          hero\n", "show world");
	EXPECT_TOOL(1, "The zone is damaged", "leaks world");
}

TEST_F(tool, save_and_load_by_file_and_pipe)
{
	EXPECT_TOOL(0, "Saved", "save world save");
	EXPECT_TOOL(3, "exists already", "load save world");
	EXPECT_TOOL(0, "Loaded", "load save copy");
	sample_check(oz_open("copy", 0, 0));
	ASSERT_OK(oz_remove("copy"));
	EXPECT_TOOL(0, "Loaded", "save world - | objzone load - copy");
	sample_check(oz_open("copy", 0, 0));
	ASSERT_OK(oz_remove("copy"));
	EXPECT_TOOL(3, "truncated", "load /dev/null copy");
	EXPECT_EQ(ENOENT, ERRNO_OF_NULL(oz_open("copy", 0, 0)));
}

TEST_F(tool, diff_names_objects_and_fields)
{
	struct oz_zone *zone = self->zone;

	ASSERT_OK(oz_save(zone, "before"));
	EXPECT_EQ(0, shell("objzone diff before world >output && [ ! -s output ]"));
	/* A save keeps what follows a string's NUL. */
	self->hero->thing.name[11] = 'x';
	EXPECT_TOOL(1, "name", "diff before world");
	self->hero->thing.name[11] = 0;

	self->hero->thing.health = 95;
	((char *)oz_ptr(zone, self->hero->bag[1]))[300] = 0;
	ASSERT_OK(oz_free(zone, self->hero->bag[2]) || oz_name_remove(zone, "hero"));
	must_alloc(zone, 777, 0);
	ASSERT_NE(0, oz_type_register(zone, "ghost", 0, THING, NULL, 0));
	ASSERT_OK(oz_save(zone, "after"));

	EXPECT_TOOL(1, " hero field health: 100 -> 95\n", "diff before after");
	EXPECT_CONTAINS(output(), " bytes 300-300: ");
	EXPECT_CONTAINS(output(), "object: plain bytes -> none\n");
	EXPECT_CONTAINS(output(), "object: none -> plain bytes\n");
	EXPECT_CONTAINS(output(), "name hero: 0x");
	EXPECT_CONTAINS(output(), "type ghost: none -> defined\n");
	EXPECT_EQ(0, shell("[ $(wc -l <output) = 6 ]"));
	EXPECT_TOOL(1, "\"name\": \"health\", \"first\": 95, \"second\": 100", "diff after before --json");
	EXPECT_CONTAINS(output(), "\"first\": {\"offset\": 300, \"size\": 1, \"bytes\": \"");
	EXPECT_CONTAINS(output(), "\"first\": null, \"second\": {\"type\": null}");
}

TEST_F(tool, diff_notices_serials_sizes_and_layouts)
{
	struct oz_zone *other = oz_open("other", 16 * MiB, OZ_CREATE);
	oz_handle empty = sample_build(other)->bag[2];

	ASSERT_OK(oz_free(other, empty));
	ASSERT_EQ(empty, must_alloc(other, 1, 0));
	ASSERT_NE(0, oz_type_register(other, "ghost", 4, 0, NULL, 0));
	ASSERT_NE(0, oz_type_register(self->zone, "ghost", 8, 0, NULL, 0));
	EXPECT_TOOL(1, "type ghost: defined -> another layout", "diff world other");
	EXPECT_CONTAINS(output(), " size: 0 -> 1\n");
	EXPECT_CONTAINS(output(), " serial: ");
}

/* Save a zone that imports two functions, and whose one object holds one of them. */
static void save_caller(const char *path, const char *first, const char *second, const char *signature,
			const char *held)
{
	static const struct oz_field field = { .name = "on_hit", .kind = OZ_FUNCTION };
	struct oz_zone *zone = private_zone(MiB, OZ_EXACT);
	oz_symbol *on_hit = oz_ptr(zone, oz_type_alloc(zone, oz_type_register(zone, "trap", 0, 0, &field, 1), 0));

	must_import(zone, first, "void()");
	must_import(zone, second, signature);
	*on_hit = held ? oz_link_find(zone, held) : 99;
	MUST(!oz_save(zone, path));
	oz_close(zone);
}

TEST_F(tool, diff_compares_functions_by_name)
{
	save_caller("heal", "heal", "kill", "void()", "heal");
	save_caller("reordered", "kill", "heal", "void()", "heal");
	save_caller("kill", "kill", "heal", "void()", "kill");
	save_caller("retyped", "kill", "heal", "i32()", "heal");
	save_caller("unknown", "heal", "kill", "void()", NULL);

	EXPECT_TOOL(0, "[]", "diff heal reordered --json");
	EXPECT_TOOL(1, " trap field on_hit: heal -> kill\n", "diff heal kill");
	EXPECT_TOOL(1, "\"first\": 1, \"second\": 1, \"symbols\": [\"heal\", \"kill\"]", "diff heal kill --json");
	EXPECT_TOOL(1, "symbol heal: void() -> i32()\n", "diff reordered retyped");
	EXPECT_TOOL(1, "on_hit: heal -> 99\n", "diff heal unknown");
	EXPECT_TOOL(0, "[]", "diff unknown unknown --json");
}

TEST_F(tool, diff_compares_what_a_save_keeps_of_pools)
{
	struct oz_pool *pool = pool_in(self->zone, 4096);
	oz_handle group = oz_group_create(pool), stub = must_stub(pool, group, 1, 100);
	oz_handle later = must_stub(pool, group, 2, 100);

	ASSERT_OK(oz_save(self->zone, "save"));
	ASSERT_EQ(2, oz_swap_in(pool, group, 0));
	EXPECT_TOOL(0, "[]", "diff save world --json");

	/* The neighbours in its ring have not changed for that. */
	ASSERT_OK(oz_pool_free(pool, later));
	EXPECT_TOOL(1, "object: (stub) -> none\n", "diff save world");
	EXPECT_EQ(0, shell("[ $(wc -l <output) = 1 ]"));

	ASSERT_EQ(0, oz_stub_flag(pool, stub, 0, 4));
	pool_in(self->zone, 8192);
	ASSERT_NE(NULL, oz_pool_open(self->zone, "sounds", 100, NULL, NULL));
	EXPECT_TOOL(1, "(stub) field flags: 0 -> 4\n", "diff save world");
	EXPECT_CONTAINS(output(), "pool pool: 4096 -> 8192\n");
	EXPECT_CONTAINS(output(), "pool sounds: none -> 100\n");
}

TEST_F(tool, diff_notices_a_stub_of_another_pool)
{
	for (int side = 0; side < 2; side++) {
		struct oz_zone *zone = private_zone(MiB, OZ_EXACT);
		struct oz_pool *pool = pool_in(zone, 4096), *sounds = oz_pool_open(zone, "sounds", 4096, NULL, NULL);

		must_stub(side ? sounds : pool, 0, 1, 100);
		ASSERT_OK(oz_save(zone, side ? "second" : "first"));
	}
	EXPECT_TOOL(1, "(stub) field pool: ", "diff first second");
}

TEST_F(tool, diff_tells_a_stub_from_a_type_of_that_name)
{
	struct oz_zone *other = oz_open("other", 16 * MiB, OZ_CREATE | OZ_EXACT);
	struct oz_zone *stubs = oz_open("stubs", 16 * MiB, OZ_CREATE | OZ_EXACT);
	oz_type type = oz_type_register(other, "(stub)", 4, 0, NULL, 0);

	ASSERT_NE(0, oz_type_register(stubs, "(stub)", 4, 0, NULL, 0));
	pool_in(other, 4096);
	ASSERT_EQ(must_stub(pool_in(stubs, 4096), 0, 1, 100), oz_type_alloc(other, type, 0));
	EXPECT_TOOL(1, " object: ", "diff stubs other");
}

TEST_F(tool, diff_matches_names_that_are_not_text)
{
	oz_ref hero = oz_ref_of(self->zone, oz_name_find(self->zone, "hero"));

	ASSERT_EQ(0, BACKEND_CALL(self->zone, NAME_ADD, entry, .handle = (oz_handle)hero,
				  .serial = hero >> 32, .name = "\xff"));
	EXPECT_TOOL(0, "[]", "diff world world --json");
}

TEST_F(tool, heap_lists_types_alike_in_any_order_of_registration)
{
	struct oz_zone *other = oz_open("other", MiB, OZ_CREATE | OZ_EXACT);

	ASSERT_NE(0, oz_type_alloc(other, oz_type_register(other, "wolf", 4, 0, NULL, 0), 0));
	ASSERT_NE(0, oz_type_alloc(other, oz_type_register(other, "bat", 4, 0, NULL, 0), 0));
	EXPECT_TOOL(0, "\"types\": [{\"name\": \"bat\"", "heap other --json");
}

TEST_F(tool, check_finds_a_damaged_symbol)
{
	must_import(self->zone, "cure", "void()");
	EXPECT_TOOL(0, "Problems: 0.", "check world");
	memset(find_in_records(self->zone, "cure"), 0, 8);
	EXPECT_TOOL(1, "\"kind\": \"symbols\"", "check world --json");
}

TEST_F(tool, restore_puts_a_save_back_under_a_client)
{
	ASSERT_OK(oz_save(self->zone, "save"));
	self->hero->thing.health = 1;
	EXPECT_EQ(1, shell("test $(objzone checksum world hero) = $(objzone checksum save hero)"));
	EXPECT_TOOL(1, "\"path\": \"hero.health\"", "diff save world --by-path --json");
	EXPECT_TOOL(0, "Restored 'world' from 'save'.", "restore save world");
	EXPECT_EQ(100, self->hero->thing.health);
	EXPECT_EQ(0, shell("test $(objzone checksum world) = $(objzone checksum save)"));
	EXPECT_TOOL(3, "has no object 'nobody'", "checksum world nobody");
}

TEST_F(tool, nothing_takes_the_place_of_a_closed_stream)
{
	EXPECT_EQ(3, shell("objzone save world - >&- 2>output"));
	EXPECT_CONTAINS(output(), strerror(EBADF));
	EXPECT_EQ(3, shell("objzone load - copy <&- 2>output"));
	EXPECT_CONTAINS(output(), strerror(EBADF));
	EXPECT_EQ(3, shell("objzone show world >&- 2>output"));
	EXPECT_CONTAINS(output(), "cannot write the output");
}

static struct oz_mutex *new_mutex(struct oz_zone *zone)
{
	return oz_ptr(zone, must_alloc(zone, sizeof(struct oz_mutex), 0));
}

TEST_F(tool, half_a_transaction_is_seen_only_with_live)
{
	struct oz_zone *zone = self->zone;
	struct oz_txlock *lock = oz_ptr(zone, must_alloc(zone, sizeof(*lock), 0));
	struct oz_tx *tx;

	ASSERT_OK(oz_save(zone, "before"));
	tx = oz_tx_begin(zone, lock, 0);
	ASSERT_OK(oz_tx_touch(tx, self->hero, sizeof(*self->hero)));
	self->hero->thing.health = 95;
	self->hero->bag[1] = 8 * MiB;

	EXPECT_TOOL(0, "health = 100", "show world hero");
	EXPECT_TOOL(0, "health = 95", "show world hero --live");
	EXPECT_TOOL(0, "health = 100", "watch world hero --count 1");
	EXPECT_TOOL(0, "health = 95", "watch world hero --count 1 --live");
	EXPECT_TOOL(0, "Problems: 0", "check world");
	EXPECT_TOOL(1, "bag[1] holds", "check world --live");
	EXPECT_EQ(1, shell("objzone diff before world | grep -q health"));
	EXPECT_TOOL(1, "health: 100 -> 95", "diff before world --live");
	EXPECT_EQ(1, shell("objzone leaks world | grep -q '301 bytes'"));
	EXPECT_TOOL(1, "301 bytes", "leaks world --live");
	oz_tx_abort(tx);
}

TEST_F(tool, a_holder_that_does_not_let_go_is_named)
{
	struct oz_mutex *mutex = new_mutex(self->zone);

	ASSERT_OK(oz_mutex_lock(self->zone, mutex, 0));
	EXPECT_TOOL(3, "was not free of locks in time", "show world hero");
	EXPECT_CONTAINS(output(), "--live works");
	EXPECT_TOOL(0, "health = 100", "show world hero --live");
	EXPECT_TOOL(3, "was not free of locks in time", "save world save --timeout 10ms");
	EXPECT_EQ(0, shell("for verb in stat heap clients arenas 'watch --count 1'; do "
			   "objzone $verb world >output || exit; done"));
}

TEST_F(tool, save_waits_for_a_holder_until_its_timeout)
{
	struct oz_mutex *mutex = new_mutex(self->zone);
	struct peer saver;

	ASSERT_OK(oz_mutex_lock(self->zone, mutex, 0));
	self->hero->thing.health = 0;
	saver = peer_fork();
	if (!saver.pid)
		_exit(shell("objzone save world save --timeout 60 >output"));
	usleep(1500000);
	self->hero->thing.health = 95;
	ASSERT_OK(oz_mutex_unlock(self->zone, mutex));
	EXPECT_TRUE(peer_succeeds(saver));
	EXPECT_TOOL(0, "health = 95", "show save hero");
}

TEST_F(tool, a_snapshot_hides_nothing_and_changes_nothing)
{
	struct oz_zone *zone = self->zone;
	oz_arena arena = oz_arena_create(zone, OZ_TRANSIENT);
	oz_handle orphan = must_alloc(zone, 8, 0), cached = must_alloc(zone, 2000, 0);
	oz_handle above = must_alloc(zone, 2000, 0);
	char expected[80];

	ASSERT_OK(oz_name_publish(zone, "spark", oz_arena_type_alloc(zone, arena, THING)));
	ASSERT_OK(oz_link_export_variable(zone, "health", "i32",
					  oz_handle_of(zone, &self->hero->thing.health)));
	ASSERT_OK(oz_save(zone, "before"));
	EXPECT_TOOL(0, ", in arena 0x", "show world spark");
	EXPECT_TOOL(0, "owned by client 1",
		    "show world \"$(printf '<b>&\"\\033[31m\\342\\200\\256')\"");
	EXPECT_TOOL(0, "health i32, from client 1", "show world");
	EXPECT_TOOL(0, "Saved", "save world after");
	EXPECT_EQ(0, shell("cmp before after"));

	header_at(oz_ptr(zone, orphan))->word |= objzone_word(0, 99, 0);
	EXPECT_TOOL(1, "its owner, 99, is not a client", "check world");
	EXPECT_TOOL(3, "names an owner that is not a client", "diff before world");

	header_at(oz_ptr(zone, above))->size++;
	snprintf(expected, sizeof(expected), "its lower neighbour is %#x", cached);
	EXPECT_TOOL(1, expected, "check world --live");
	EXPECT_TOOL(1, expected, "check world");
	ASSERT_OK(oz_free(zone, cached));
	EXPECT_TOOL(1, "a freed object may have overrun", "check world --live");
	EXPECT_TOOL(1, "a freed object may have overrun", "check world");

	memset(find_in_records(zone, "thing"), 0, 8);
	EXPECT_EQ(0, shell("for verb in check leaks show; do "
			   "objzone $verb world --live >live 2>&1; objzone $verb world 2>&1 | "
			   "diff live - || exit; done"));
}

TEST_F(tool, what_is_in_flight_is_no_problem)
{
	ASSERT_OK(oz_save(self->zone, "before"));
	for (uint16_t type = OZ_TYPE_PARCEL; type <= OZ_TYPE_UNFINISHED; type++) {
		struct objzone_alloc alloc = { .size = 24, .type = type };
		char command[80];

		ASSERT_EQ(0, backend_call(self->zone, OBJZONE_IOC_ALLOC, &alloc));
		snprintf(command, sizeof(command), "show world %u --live", alloc.handle);
		EXPECT_TOOL(0, type == OZ_TYPE_PARCEL ? "(data of a call)" : "(being allocated)",
			    command);
		snprintf(command, sizeof(command), "show world %u --live --json", alloc.handle);
		EXPECT_TOOL(0, "\"fields\": {}", command);
	}
	EXPECT_TOOL(0, "(data of a call), 24 bytes", "show world");
	EXPECT_TOOL(0, "(being allocated)", "heap world");
	EXPECT_TOOL(0, "Problems: 0", "check world");
	EXPECT_TOOL(0, "Problems: 0", "check world --live");
	EXPECT_TOOL(0, "[]", "diff before world --json --live");
	EXPECT_TOOL(0, "[]", "diff world world --json");
	EXPECT_EQ(1, shell("objzone leaks world --live | grep -q '24 bytes'"));
}

TEST_F(tool, a_name_of_both_a_zone_and_a_file_is_refused)
{
	static const char *const commands[] = {
		"stat world", "clients world", "arenas world", "heap world", "show world",
		"check world", "leaks world", "diff world save", "diff save world",
		"preview save world",
	};

	ASSERT_OK(oz_save(self->zone, "save"));
	ASSERT_EQ(0, shell("mkdir world"));
	EXPECT_TOOL(0, "Problems: 0", "check world");
	ASSERT_EQ(0, shell("rmdir world && head -c 20 save >world && cp world zone:world"));
	for (size_t i = 0; i < ARRAY_SIZE(commands); i++)
		EXPECT_TOOL(2, "'zone:world' for the zone, or './world' for the file", commands[i]);
	EXPECT_TOOL(3, "truncated", "check ./world");
	EXPECT_TOOL(0, "Problems: 0", "check zone:world");
	EXPECT_TOOL(0, is_on_keeper() ? "OBJZONE_BACKEND" : "is loaded", "stat zone:world");
	EXPECT_TOOL(3, "no zone 'save'", "check zone:save");
}

TEST_F(tool, different_keys_never_print_alike)
{
	static const struct { const char *bytes; size_t length; } keys[] = {
		{ "\xe9", 1 }, { "\\xe9", 4 }, { "a\0", 2 }, { "a\\x00", 5 }, { "\033", 1 },
		{ "\\x1b", 4 }, { "a\"]", 3 }, { "\"b\"", 3 },
	};
	struct oz_zone *zone = self->zone;
	struct guild *guild = guild_alloc(zone, 0);
	oz_handle handle = oz_handle_of(zone, guild);

	ASSERT_OK(oz_name_publish(zone, "guild", handle) || oz_save(zone, "before"));
	for (int32_t i = 0; i < (int32_t)ARRAY_SIZE(keys); i++)
		ASSERT_NE(NULL, oz_map_put(zone, &guild->dues, keys[i].bytes, keys[i].length,
					   &i, 4));
	ASSERT_OK(oz_text_set(zone, &guild->motto, "\\x00\0", 5));
	ASSERT_OK(oz_name_publish(zone, "\033", handle) || oz_name_publish(zone, "\\x1b", handle));

	EXPECT_TOOL(0, "motto = \"\\\\x00\\x00\"", "show world guild");
	EXPECT_CONTAINS(output(), "dues[\"\\xe9\"] = 0");
	EXPECT_CONTAINS(output(), "dues[\"\\\\xe9\"] = 1");
	EXPECT_CONTAINS(output(), "dues[\"a\\x00\"] = 2");
	EXPECT_CONTAINS(output(), "dues[\"a\\\\x00\"] = 3");
	EXPECT_CONTAINS(output(), "dues[\"a\\x22]\"] = 6");
	EXPECT_CONTAINS(output(), "dues[\"\"b\"\"] = 7");
	EXPECT_TOOL(0, "\"motto\": \"\\\\\\\\x00\\u0000\"", "show world guild --json");
	for (size_t i = 0; i < ARRAY_SIZE(keys); i++)
		EXPECT_EQ(0, shell("grep -o '\"dues\": {[^}]*' output | grep -q '\": %zu'", i));
	EXPECT_TOOL(0, " \\\\x1b\n", "show world");
	EXPECT_CONTAINS(output(), " \\x1b\n");

	EXPECT_TOOL(1, "name \\\\x1b: none", "diff before world");
	EXPECT_CONTAINS(output(), "name \\x1b: none");
	EXPECT_CONTAINS(output(), "guild.dues[\"\\xe9\"]: none -> 0");
	EXPECT_CONTAINS(output(), "guild.dues[\"\\\\xe9\"]: none -> 1");
	EXPECT_TOOL(1, "\"dues[\\\"\\\\xe9\\\"]\", \"first\": null, \"second\": 0",
		    "diff before world --json");
	EXPECT_CONTAINS(output(), "\"dues[\\\"\\\\\\\\xe9\\\"]\", \"first\": null, \"second\": 1");
}

TEST_F(tool, different_fields_never_have_one_path)
{
	static const struct oz_field fields[] = {
		{ .name = "a", .kind = OZ_HANDLE, .count = 1 },
		{ .name = "a[0]", .kind = OZ_HANDLE, .offset = 4 },
		{ .name = "b.x", .kind = OZ_HANDLE, .offset = 8 },
		{ .name = "c\\", .kind = OZ_HANDLE, .offset = 12 },
	};
	oz_type type = oz_type_register(self->zone, "odd\\", 0, 0, fields, ARRAY_SIZE(fields));
	oz_handle *handles = oz_ptr(self->zone, oz_type_alloc(self->zone, type, 0));

	ASSERT_NE(NULL, handles);
	for (size_t i = 0; i < ARRAY_SIZE(fields); i++)
		handles[i] = 8 * MiB;
	EXPECT_TOOL(1, "(odd\\\\): field a[0] holds", "check world");
	EXPECT_CONTAINS(output(), "field a\\x5b0] holds");
	EXPECT_CONTAINS(output(), "field b.x holds");
	EXPECT_CONTAINS(output(), "field c\\\\ holds");
}

TEST_F(tool, a_key_that_is_there_twice_is_damage)
{
	struct oz_zone *zone = self->zone;
	struct guild *guild = guild_fill(zone, guild_alloc(zone, 0), 2);
	char *key = memmem(oz_ptr(zone, 1), stat_of(zone).high_water, "smith2", 6);

	ASSERT_NE(NULL, guild);
	ASSERT_NE(NULL, key);
	key[5] = '1';
	EXPECT_TOOL(1, "field dues cannot be read", "check world");
}

TEST_F(tool, labels_are_written_and_listed)
{
	char *longest = calloc(OZ_LABEL_MAX + 1, 1);
	int master, terminal;

	write_file("picture", "\x89PNG\0\\\033", 7);
	EXPECT_TOOL(0, "Saved", "save world one --label 'Visby, day 3'");
	EXPECT_TOOL(0, "Saved", "save world none");
	ASSERT_EQ(0, shell("objzone save world - --label-file picture | head -c 200 >two"));
	EXPECT_TOOL(0, "one: \"Visby, day 3\"\nnone: no label\ntwo: \"\\x89PNG\\x00\\\\\\x1b\"\n",
		    "label one none two");
	EXPECT_TOOL(3, "one: \"Visby", "label missing picture one");
	EXPECT_CONTAINS(output(), "'missing'");
	EXPECT_TOOL(3, "[{\"file\": \"one\", \"size\": 12, \"label\": \"Visby, day 3\"}]}",
		    "label missing one --json");
	EXPECT_EQ(0, shell("objzone label two --raw | cmp - picture"));

	write_file("long", longest, OZ_LABEL_MAX);
	EXPECT_TOOL(0, "Saved", "save world one --label-file - <long");
	write_file("longer", longest, OZ_LABEL_MAX + 1);
	EXPECT_TOOL(3, "the limit is 1 MiB", "save world one --label-file longer");
	EXPECT_TOOL(3, "cannot read a label from '.'", "save world one --label-file .");
	EXPECT_EQ(0, shell("objzone label one --raw | cmp - long"));
	free(longest);

	ASSERT_OK(openpty(&master, &terminal, NULL, NULL, NULL));
	EXPECT_EQ(2, shell("objzone label two --raw 2>output >%s", ttyname(terminal)));
	EXPECT_CONTAINS(output(), "a raw label is binary");
}

static void await_output(const char *part)
{
	while (!strstr(output(), part))
		usleep(10000);
}

TEST_F(tool, watch_follows_an_object_until_the_zone_ends)
{
	EXPECT_EQ(0, shell("[ $(objzone watch world --count 3 --interval 1ms --json | wc -l) = 3 ]"));
	ASSERT_EQ(0, shell(": >output; objzone watch world hero --interval 20ms >>output 2>&1 &"));
	await_output("health = 100");
	self->hero->thing.health = 95;
	await_output("health = 95");
	ASSERT_OK(oz_free_ptr(self->zone, self->hero));
	await_output("No live object");
	ASSERT_OK(oz_remove("world"));
	await_output("the zone has ended");
	EXPECT_EQ(0, shell("[ $(grep -c 'health =' output) = 2 ]"));
}

TEST_F(tool, watch_passes_over_a_stubs_links)
{
	struct oz_pool *pool = pool_in(self->zone, 4096);
	oz_handle stub = must_stub(pool, 0, 1, 100);

	ASSERT_EQ(0, shell(": >output; objzone watch world %u --interval 1ms >>output 2>&1 &", stub));
	await_output("flags = 0");
	for (int round = 0; round < 20; round++) {
		ASSERT_EQ(1, round % 2 ? oz_swap_out(pool, stub) : oz_swap_in(pool, stub, 0));
		usleep(5000);
	}
	ASSERT_OK(oz_remove("world"));
	await_output("the zone has ended");
	EXPECT_EQ(0, shell("[ $(grep -c 'flags =' output) = 1 ]"));
}

TEST_F(tool, long_work_has_a_bar_on_a_terminal_only)
{
	char shown[8192] = "";
	int master, terminal;

	ASSERT_OK(openpty(&master, &terminal, NULL, NULL, NULL));
	must_alloc(self->zone, 8 * MiB, 0);
	EXPECT_EQ(0, shell("objzone save world - 2>output >/dev/null && [ ! -s output ]"));
	ASSERT_EQ(0, shell("objzone save world - 2>%s >/dev/null", ttyname(terminal)));
	ASSERT_GT(read(master, shown, sizeof(shown) - 1), 0);
	EXPECT_CONTAINS(shown, "% of 8.0 MiB");
}

TEST_F(tool, doctor_says_what_to_fix)
{
	struct peer deaf;

	EXPECT_TOOL(0, "ok   32-bit", "doctor");
	deaf = peer_fork();
	if (!deaf.pid) {
		MUST(signal(SIGCHLD, SIG_IGN) != SIG_ERR && freopen("output", "w", stdout));
		MUST(!execlp("objzone", "objzone", "doctor", NULL));
	}
	EXPECT_TRUE(peer_succeeds(deaf));
	EXPECT_TOOL(0, is_on_keeper() ? "go to a keeper, because" : "go to the module, because", "doctor");

	ASSERT_EQ(0, setenv("OBJZONE_BACKEND", "keeper", 1) || setenv("OBJZONE_KEEPER", "/no/keeper", 1));
	EXPECT_TOOL(1, "FAIL keeper       cannot start the keeper '/no/keeper'", "doctor");
}

TEST_F(tool, on_module__doctor_says_why_there_is_no_module)
{
	ASSERT_EQ(0, unshare(CLONE_NEWNS) || mount("none", "/dev", "tmpfs", 0, NULL));
	EXPECT_EQ(OZ_KEEPER, oz_backend(private_zone(MiB, 0)));
	ASSERT_EQ(0, shell("mknod /dev/null c 1 3"));
	EXPECT_TOOL(0, "note device       /dev/objzone is hidden", "doctor");
	EXPECT_CONTAINS(output(), "go to a keeper, because the module was not loaded");
	ASSERT_EQ(0, setenv("OBJZONE_BACKEND", "module", 1));
	EXPECT_TOOL(1, "FAIL device       /dev/objzone is hidden", "doctor");
	ASSERT_EQ(0, mount("none", "/sys/module", "tmpfs", 0, NULL));
	ASSERT_EQ(0, shell("cd /sys/module && mkdir -p module/parameters && echo Y >module/parameters/sig_enforce"));
	EXPECT_TOOL(1, "sudo modprobe objzone", "doctor");
	EXPECT_CONTAINS(output(), "FAIL secure-boot  modules must be signed");
}

TEST(ctrl_c_ends_a_watch)
{
	struct peer watcher;
	int status;

	ASSERT_NE(NULL, oz_open("watched", MiB, OZ_CREATE));
	watcher = peer_fork();
	if (!watcher.pid) {
		dup2(watcher.socket, STDOUT_FILENO);
		execlp("objzone", "objzone", "watch", "watched", "--interval", "3600", NULL);
		_exit(1);
	}
	ASSERT_TRUE(is_readable(watcher.socket, -1));
	ASSERT_EQ(0, kill(watcher.pid, SIGINT));
	ASSERT_EQ(watcher.pid, waitpid(watcher.pid, &status, 0));
	EXPECT_EQ(SIGINT, status);
}

TEST_HARNESS_MAIN
