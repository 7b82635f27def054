// SPDX-License-Identifier: GPL-2.0
/* Random operations from C, C++ and Lua in both widths, against plain arrays. */
#include <objzone/name.h>
#include <objzone/save.h>

#include "guild.h"
#include "harness.h"

#define KEYS	64
#define MOST	300
#define NONE	(-1)

enum operation { SET, EXTEND, APPEND, INSERT, REMOVE, CHARGE, WAIVE, STOCK, SELL, PACK, DROP, COPY, SHELVE, OPERATIONS };

static const char *const names[] = {
	"set", "extend", "append", "insert", "remove", "charge", "waive", "stock", "sell", "pack", "drop", "copy", "shelve",
};

struct step {
	enum operation operation;
	int32_t a, b;
};

struct list {
	int32_t count, items[MOST];
};

/* An item is all in its id. */
struct model {
	char motto[MOST * 200];
	size_t length;
	struct list ranks, bag;
	int32_t dues[KEYS], stock[KEYS];
};

static void apply(struct oz_zone *zone, struct guild *guild, struct step step)
{
	const size_t size = sizeof(struct item);
	int64_t key = step.a * 4096LL;
	char text[256];
	size_t count, length = text_for(step.a, text);
	struct item *bag = oz_list_get(zone, &guild->bag, size, &count);

	switch (step.operation) {
	case SET:
		return MUST(!oz_text_set(zone, &guild->motto, text, length));
	case EXTEND:
		return MUST(!oz_text_append(zone, &guild->motto, text, length));
	case APPEND:
		return MUST(oz_list_append(zone, &guild->ranks, &step.b, 4));
	case INSERT:
		return MUST(oz_list_insert(zone, &guild->ranks, step.a, &step.b, 4));
	case REMOVE:
		return MUST(!oz_list_remove(zone, &guild->ranks, step.a, 1));
	case CHARGE:
		return MUST(oz_map_put(zone, &guild->dues, text, length, &step.b, 4));
	case WAIVE:
		return MUST(oz_map_remove(zone, &guild->dues, text, length) >= 0);
	case STOCK:
		return item_fill(zone, oz_map_put(zone, &guild->stock, &key, 8, NULL, size), step.b);
	case SELL:
		return MUST(oz_map_remove(zone, &guild->stock, &key, 8) >= 0);
	case PACK:
		return item_fill(zone, oz_list_insert(zone, &guild->bag, step.a, NULL, size), step.b);
	case DROP:
		return MUST(!oz_list_remove(zone, &guild->bag, step.a, 1));
	case COPY:
		return MUST(!oz_assign(zone, OZ_STRUCT_OF(item_type(zone)), &bag[step.a], &bag[step.b]));
	default:
		return MUST(oz_map_put(zone, &guild->stock, &key, 8, &bag[step.b], size));
	}
}

static bool insert(struct list *list, struct step *step)
{
	if (list->count == MOST)
		return false;
	step->a = step->operation == APPEND ? list->count : step->a % (list->count + 1);
	memmove(&list->items[step->a + 1], &list->items[step->a], (list->count++ - step->a) * sizeof(int32_t));
	list->items[step->a] = step->b;
	return true;
}

static bool erase(struct list *list, struct step *step)
{
	if (!list->count)
		return false;
	step->a %= list->count--;
	memmove(&list->items[step->a], &list->items[step->a + 1], (list->count - step->a) * sizeof(int32_t));
	return true;
}

/* Bring @step's numbers into range, and take it in the model. Returns false if it cannot be taken now. */
static bool take(struct model *model, struct step *step)
{
	switch (step->operation) {
	case SET:
	case EXTEND:
		model->length = step->operation == SET ? 0 : model->length;
		model->length += text_for(step->a, model->motto + model->length);
		return true;
	case APPEND:
	case INSERT:
	case PACK:
		return insert(step->operation == PACK ? &model->bag : &model->ranks, step);
	case REMOVE:
	case DROP:
		return erase(step->operation == DROP ? &model->bag : &model->ranks, step);
	case COPY:
	case SHELVE:
		if (!model->bag.count)
			return false;
		step->a %= step->operation == COPY ? model->bag.count : KEYS;
		step->b %= model->bag.count;
		(step->operation == COPY ? model->bag.items : model->stock)[step->a] = model->bag.items[step->b];
		return true;
	default:
		step->a %= KEYS;
		(step->operation <= WAIVE ? model->dues : model->stock)[step->a] =
			step->operation == WAIVE || step->operation == SELL ? NONE : step->b;
		return true;
	}
}

static void compare_map(struct oz_zone *zone, const struct oz_map *map, const int32_t *values, bool has_items)
{
	struct oz_map_entry entry;
	int64_t count = 0;
	char text[256];

	for (int64_t key = 0; key < KEYS; key++) {
		int found = has_items ? oz_map_get(zone, map, &(int64_t){ key * 4096 }, 8, &entry) :
					oz_map_get(zone, map, text, text_for(key, text), &entry);

		MUST(found == (values[key] != NONE));
		MUST(!found || (has_items ? item_is(zone, entry.value, values[key]) : *(int32_t *)entry.value == values[key]));
		count += found;
	}
	MUST(oz_map_count(zone, map) == count);
	for (entry = (struct oz_map_entry){ 0 }; oz_map_next(zone, map, &entry) > 0; count--)
		MUST(values[has_items ? *(const int64_t *)entry.key / 4096 : entry.key_size] == *(int32_t *)entry.value);
	MUST(!count);
}

static void compare(struct oz_zone *zone, const struct model *model)
{
	const struct guild *guild = oz_ptr(zone, oz_name_find(zone, "guild"));
	size_t ranks, items;
	const int32_t *rank = oz_list_get(zone, &guild->ranks, sizeof(*rank), &ranks);
	const struct item *item = oz_list_get(zone, &guild->bag, sizeof(*item), &items);

	MUST(text_is(zone, &guild->motto, model->motto, model->length));
	MUST(rank && ranks == (size_t)model->ranks.count && !memcmp(rank, model->ranks.items, ranks * sizeof(*rank)));
	MUST(item && items == (size_t)model->bag.count);
	while (items--)
		MUST(item_is(zone, &item[items], model->bag.items[items]));
	compare_map(zone, &guild->dues, model->dues, false);
	compare_map(zone, &guild->stock, model->stock, true);
}

ROLE(work_in_c)
{
	struct guild *guild = oz_ptr(zone, oz_name_find(zone, "guild"));
	FILE *orders = fdopen(socket, "r");
	struct step step;
	char name[16];

	while (fscanf(orders, "%15s %d %d", name, &step.a, &step.b) == 3) {
		for (step.operation = SET; strcmp(names[step.operation], name) != 0;)
			step.operation++;
		apply(zone, guild, step);
		MUST(write(socket, "\n", 1) == 1);
	}
}

static struct peer start_worker(const char *format, int width)
{
	struct peer worker = peer_fork();
	char command[100];

	if (worker.pid)
		return worker;
	sprintf(command, format, width);
	MUST(dup2(worker.socket, STDIN_FILENO) >= 0 && dup2(worker.socket, STDOUT_FILENO) >= 0);
	execlp("sh", "sh", "-c", command, NULL);
	must_fail(__FILE__, __LINE__, "exec");
}

static void run(struct oz_zone *zone, struct model *model, const struct peer *workers, uint32_t count, uint32_t steps)
{
	uint64_t random = setting("SEED", 1);

	memset(model->dues, NONE, sizeof(model->dues));
	memset(model->stock, NONE, sizeof(model->stock));
	while (steps--) {
		struct step step = { random_below(&random, OPERATIONS), (int32_t)random_below(&random, 100000),
				     (int32_t)random_below(&random, 100000) };
		int socket = workers[steps % count].socket;

		if (!take(model, &step))
			continue;
		MUST(dprintf(socket, "%s %d %d\n", names[step.operation], step.a, step.b) > 0);
		MUST(read(socket, &(char){ 0 }, 1) == 1);
		compare(zone, model);
	}
}

static struct oz_zone *zone_with_guild(const char *name)
{
	struct oz_zone *zone = oz_open(name, 16 * MiB, name ? OZ_EXCL | OZ_CREATE : OZ_PRIVATE);

	MUST(zone && oz_name_find_or_create(zone, "guild", guild_type(zone), 0, NULL, NULL));
	return zone;
}

TEST(three_languages_take_turns_in_both_widths)
{
	struct oz_zone *loaded, *zone = zone_with_guild("model");
	static struct model model;
	struct peer workers[6];

	for (int i = 0; i < 2; i++) {
		workers[3 * i] = peer_start("work_in_c", zone, 32 << i);
		workers[3 * i + 1] = start_worker("exec $TEST_ROOT/%d/selftests/container/worker", 32 << i);
		workers[3 * i + 2] = start_worker("exec lua%d $TEST_ROOT/container/worker.lua", 32 << i);
	}
	run(zone, &model, workers, ARRAY_SIZE(workers), scaled(3000));

	enter_scratch();
	ASSERT_OK(oz_save(zone, "model.ozs"));
	loaded = oz_load("model.ozs", NULL, OZ_PRIVATE);
	ASSERT_NE(NULL, loaded);
	compare(loaded, &model);
	compare(oz_save_open("model.ozs"), &model);
	EXPECT_EQ(0, shell("objzone check model.ozs >/dev/null"));

	ASSERT_OK(oz_destroy(zone, oz_name_find(zone, "guild")));
	EXPECT_EQ(0, count_storage(zone));
	/* The zone's name has to be free again for the other width's run. */
	for (size_t i = 0; i < ARRAY_SIZE(workers); i++)
		peer_kill(workers[i]);
	oz_close(zone);
}

/* That includes the order of every map. */
TEST(the_same_calls_give_the_same_save_in_either_width)
{
	static struct model models[2];
	struct file saves[2];

	enter_scratch();
	for (int i = 0; i < 2; i++) {
		struct oz_zone *zone = zone_with_guild(NULL);
		struct peer worker = peer_start("work_in_c", zone, 32 << i);

		run(zone, &models[i], &worker, 1, scaled(1000));
		peer_kill(worker);
		ASSERT_OK(oz_save(zone, "same.ozs"));
		saves[i] = read_file("same.ozs");
	}
	ASSERT_EQ(saves[0].size, saves[1].size);
	EXPECT_EQ(0, memcmp(saves[0].bytes, saves[1].bytes, saves[0].size));
}

TEST_HARNESS_MAIN
