// SPDX-License-Identifier: GPL-2.0
/*
 * Saves without rest, beside workers of both widths that make every kind of change, with locks and
 * without, and that save too. They are killed and stopped at random. Each save that succeeds has to
 * load, plainly and under other types, and be whole.
 */
#include <objzone/arena.h>
#include <objzone/pool.h>

#include "bank.h"
#include "harness.h"
#include "ledger.h"
#include "storm.h"

#define SECRET		"hunter2!"
#define NUMBERED_TYPES	100
#define CROWD		3

/* Only a dead holder's half of a transfer needs mending. */
static void transfer(struct worker *worker)
{
	struct ledger *ledger = ledger_in(worker->zone, "main");
	int ret = oz_mutex_lock(worker->zone, &ledger->mutex, -1);

	MUST(ret == OZ_HOLDER_DIED || (!ret && is_balanced(ledger)));
	ledger->credit = LEDGER_TOTAL - ledger->debit;
	ledger->debit--;
	end_transfer(worker->zone, ledger);
}

static void transact(struct worker *worker)
{
	trade(worker->zone, bank_in(worker->zone));
}

/* The secret is there only while the mutex is held, or while a dead holder's object awaits its sweep. */
static void free_a_secret(struct worker *worker)
{
	struct oz_zone *zone = worker->zone;
	struct oz_mutex *mutex = &ledger_in(zone, "vault")->mutex;
	size_t size = 8U << random_below(&worker->random, 14);
	oz_handle object;

	MUST(oz_mutex_lock(zone, mutex, -1) >= 0);
	object = must_alloc(zone, size, OZ_OWNED);
	for (size_t at = 0; at < size; at += 64)
		memcpy((char *)oz_ptr(zone, object) + at, SECRET, 8);
	MUST(!oz_free(zone, object) && !oz_mutex_unlock(zone, mutex));
}

static void name_and_free(struct worker *worker)
{
	oz_handle object = must_alloc(worker->zone, 8U << random_below(&worker->random, 14), OZ_OWNED);

	MUST(!oz_name_publish(worker->zone, "session", object) || errno == EEXIST);
	object = oz_realloc(worker->zone, object, 8U << random_below(&worker->random, 14), 0);
	MUST(object && !oz_free(worker->zone, object));
}

static void fill_and_destroy(struct worker *worker)
{
	struct oz_zone *zone = worker->zone;

	MUST(!oz_destroy(zone, oz_handle_of(zone, guild_fill(zone, guild_alloc(zone, OZ_OWNED), 2))));
}

/* The worker's next turn frees the arena, so a death leaves at most one for each worker. */
static void replace_arena(struct worker *worker)
{
	struct oz_zone *zone = worker->zone;
	oz_arena *arenas = oz_ptr(zone, oz_name_find(zone, "arenas")), *own = &arenas[worker->number];

	MUST(!oz_arena_free(zone, *own) || errno == ESRCH);
	*own = oz_arena_create(zone, random_below(&worker->random, 2) ? OZ_TRANSIENT : 0);
	item_fill(zone, oz_ptr(zone, oz_arena_type_alloc(zone, *own, item_type(zone))), 3);
}

static oz_type numbered_type(struct oz_zone *zone, uint32_t number)
{
	static const struct oz_field field = FIELD("text", OZ_TEXT, OZ_AUTO, 0, 0);
	char name[16];

	snprintf(name, sizeof(name), "type%u", number);
	return oz_type_register(zone, name, 0, 0, &field, 1);
}

static void register_type(struct worker *worker)
{
	oz_type type = numbered_type(worker->zone, random_below(&worker->random, NUMBERED_TYPES));

	MUST(type && !oz_free(worker->zone, oz_type_alloc(worker->zone, type, OZ_OWNED)));
}

static void take_snapshot(struct worker *worker)
{
	if (!random_below(&worker->random, 16))
		oz_close(oz_snapshot(worker->zone));
}

/* A worker's objects, which lie far apart, are in a save all together or not at all. */
static void make_crowd(struct oz_zone *zone)
{
	struct oz_mutex *mutex = &ledger_in(zone, "vault")->mutex;

	MUST(oz_mutex_lock(zone, mutex, -1) >= 0);
	for (int i = 0; i < CROWD; i++) {
		struct guild *guild = guild_alloc(zone, OZ_OWNED);

		item_fill(zone, &guild->banner, 199);
		must_alloc(zone, 70000, OZ_OWNED);
	}
	MUST(!oz_mutex_unlock(zone, mutex));
}

static void change_for_ever(struct worker *worker)
{
	static void (*const changes[])(struct worker *worker) = {
		transfer, transact, free_a_secret, name_and_free, fill_and_destroy, replace_arena,
		register_type, take_snapshot,
	};

	make_crowd(worker->zone);
	for (;; worker->storm->progress[worker->number]++) {
		changes[random_below(&worker->random, ARRAY_SIZE(changes))](worker);
		/* Locks are not fair, and each worker has to make progress. */
		if (!random_below(&worker->random, 16))
			usleep(1);
	}
}

ROLE(oversee)
{
	torment(zone, socket, &(struct torment){ change_for_ever, 20, false });
}

/* Its item has one more field, so that every guild and all its storage have to be converted. */
static struct oz_zone *changed_schema(void)
{
	struct oz_zone *schema = oz_open(NULL, MiB, OZ_LOCAL);
	static const char *const kinds[] = {
		"i64", "i32", "text", "list<i16>",
		"text", "list<i32>", "map<text,i32>", "map<i64,item>", "list<item>", "item",
	}, *const names[] = {
		"weight", "id", "name", "marks", "motto", "ranks", "dues", "stock", "bag", "banner",
	};
	struct oz_field fields[ARRAY_SIZE(kinds)];

	for (size_t i = 0; i < ARRAY_SIZE(kinds); i++) {
		fields[i] = (struct oz_field){ .name = names[i], .offset = OZ_AUTO };
		MUST(!oz_field_parse(schema, kinds[i], &fields[i]));
		if (i == 3)
			MUST(oz_type_register(schema, "item", 0, 0, fields, 4));
	}
	MUST(oz_type_register(schema, "guild", 0, 0, fields + 4, 6));
	for (uint32_t number = 0; number < NUMBERED_TYPES; number++)
		numbered_type(schema, number);
	return schema;
}

struct census {
	struct oz_zone *zone;
	uint32_t crowd;
};

static int count_crowd(const struct oz_block_info *block, void *arg)
{
	struct census *census = arg;
	const struct guild *guild = oz_ptr(census->zone, block->object);

	if (block->type == oz_type_find(census->zone, "guild") && guild->banner.id == 199) {
		MUST(item_is(census->zone, &guild->banner, 199));
		census->crowd++;
	}
	return 0;
}

static void check_save(struct oz_zone *schema)
{
	static const struct oz_rename entries[] = { { "item", "", NULL }, OZ_NO_HANDLES(""), { NULL } };
	struct oz_zone *loaded = oz_load("save", NULL, OZ_LOCAL);
	struct census census = { loaded, 0 };
	struct file file = read_file("save");
	struct ledger *ledger;
	int ret;

	MUST(loaded && !oz_check(loaded) && !oz_repair(loaded));
	MUST(bank_is_whole(loaded, bank_in(loaded)));
	ledger = ledger_in(loaded, "main");
	ret = oz_mutex_lock(loaded, &ledger->mutex, 0);
	MUST(ret == OZ_HOLDER_DIED || (!ret && is_balanced(ledger)));
	MUST(!oz_block_foreach(loaded, count_crowd, &census) && !(census.crowd % CROWD));
	MUST(!memmem(file.bytes, file.size, SECRET, 8));
	free(file.bytes);
	oz_close(loaded);

	loaded = oz_load_with("save", NULL, OZ_LOCAL, &(struct oz_load_options){ .schema = schema, .renames = entries });
	MUST(loaded);
	oz_close(loaded);
}

struct saver {
	struct oz_zone *zone;
	atomic_bool is_to_stop;
	atomic_uint saves;
	uint32_t refusals;
};

/* A thread that changes containers with no lock can make a save fail, but never a bad one. */
static void *save_without_rest(void *arg)
{
	struct oz_zone *schema = changed_schema();
	struct saver *saver = arg;

	while (!saver->is_to_stop) {
		if (oz_save(saver->zone, "save")) {
			MUST(errno == EAGAIN);
			saver->refusals++;
			continue;
		}
		check_save(schema);
		saver->saves++;
	}
	return NULL;
}

TEST(whatever_is_written_loads_and_is_whole)
{
	struct oz_zone *zone = private_zone(32 * MiB, 0);
	oz_handle storm = must_alloc(zone, sizeof(struct storm), 0);
	struct saver saver = { .zone = zone };
	pthread_t thread;

	enter_scratch();
	bank_create(zone, WITH_GUILD);
	ledger_in(zone, "main");
	ledger_in(zone, "vault");
	ASSERT_NE(0, oz_name_find_or_create(zone, "arenas", 0, WORKERS * sizeof(oz_arena), NULL, NULL));
	ASSERT_OK(pthread_create(&thread, NULL, save_without_rest, &saver));
	ASSERT_TRUE(run_storm(zone, oz_ptr(zone, storm)));
	saver.is_to_stop = true;
	ASSERT_OK(pthread_join(thread, NULL));
	TH_LOG("%u saves, and %u refusals", saver.saves, saver.refusals);
	EXPECT_GT((uint32_t)saver.saves, 0);
	ASSERT_OK(oz_save(zone, "save"));
	check_save(changed_schema());
}

TEST_HARNESS_MAIN
