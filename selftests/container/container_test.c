// SPDX-License-Identifier: GPL-2.0
/* Containers from C: their types, their limits, their storage's life, and damage. */
#include <objzone/name.h>
#include <objzone/save.h>
#include <objzone/view.h>

#include <objzone/contents.h>

#include "guild.h"
#include "harness.h"

#define SIZE (16 * MiB)

FIXTURE(guild)
{
	struct oz_zone *zone;
	struct guild *guild;
};

FIXTURE_SETUP(guild)
{
	self->zone = private_zone(SIZE, 0);
	self->guild = guild_alloc(self->zone, 0);
}

FIXTURE_TEARDOWN(guild)
{
}

static oz_type define(struct oz_zone *zone, const char *name, const char *kind, uint32_t offset, size_t size)
{
	struct oz_field field = { .name = "field", .offset = offset };

	return oz_field_parse(zone, kind, &field) ? 0 : oz_type_register(zone, name, size, 0, &field, 1);
}

TEST_F(guild, kinds_read_back_as_they_were_written)
{
	static const struct {
		const char *typed, *shown;
		uint32_t size, count;
	} cases[] = {
		{ "text", "text", 8, 0 }, { " list < i32 > ", "list<i32>", 8, 0 }, { "text[3]", "text", 8, 3 },
		{ "map<text, item>", "map<text,item>", 8, 0 }, { "item [ 1 ]", "item", 24, 1 },
		{ "map<u8,vec3>[2]", "map<u8,vec3>", 8, 2 }, { "string[2][5]", "string", 5, 2 },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		oz_type type = define(self->zone, cases[i].typed, cases[i].typed, OZ_AUTO, 0);
		struct oz_zone *other = second_client_or_self(self->zone, 0);
		const struct oz_field *field = type ? oz_type_field(other, type, "field") : NULL;
		char text[OZ_NAME_MAX + 16];

		ASSERT_NE(NULL, field) TH_LOG("%s", oz_last_error());
		oz_kind_format(other, field->kind, text, sizeof(text));
		EXPECT_STREQ(cases[i].shown, text);
		EXPECT_EQ(cases[i].size, field->size);
		EXPECT_EQ(cases[i].count, field->count);
	}
}

TEST_F(guild, a_kind_that_cannot_be_is_refused_with_the_reason)
{
	static const char *const cases[][2] = {
		{ "map<float,i32>", "text or an integer" }, { "map<item,i32>", "text or an integer" },
		{ "list<nobody>", "the name of a registered type" }, { "list<i32", "is not a kind" },
		{ "map<i32>", "is not a kind" }, { "list", "is not a kind" }, { "struct", "is not a kind" },
	};
	struct oz_field unknown = FIELD("field", OZ_LIST_OF(OZ_STRUCT_OF(9)), 0, 8, 0);
	char name[OZ_NAME_MAX + 1] = "item";

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		EXPECT_EQ(EINVAL, ERRNO_OF_NULL(define(self->zone, "new", cases[i][0], 0, 0)));
		EXPECT_SAYS(cases[i][1]);
	}
	EXPECT_EQ(EINVAL, ERRNO_OF_NULL(oz_type_register(self->zone, "new", 0, 0, &unknown, 1)));
	EXPECT_SAYS("registered first");
	EXPECT_EQ(EINVAL, ERRNO_OF_NULL(define(self->zone, "new", "item", 4, 0)));
	EXPECT_EQ(EINVAL, ERRNO_OF_NULL(define(self->zone, "new", "text", 0, 12)));
	ASSERT_NE(0, define(self->zone, "new", "list<i32>", 0, 0));
	EXPECT_EQ(EPROTOTYPE, ERRNO_OF_NULL(define(self->zone, "new", "list<item>", 0, 0)));
	EXPECT_SAYS("is list<item> here, and list<i32> there");

	for (int depth = 1; depth <= OZ_TYPE_MAX_NESTING + 1; depth++) {
		char inner[sizeof(name)];

		memcpy(inner, name, sizeof(name));
		sprintf(name, "depth%d", depth);
		ASSERT_EQ(depth > OZ_TYPE_MAX_NESTING ? E2BIG : 0, ERRNO_OF_NULL(define(self->zone, name, inner, 0, 0)));
	}
}

TEST_F(guild, the_checksum_does_not_depend_on_the_number_of_an_elements_type)
{
	struct oz_zone *reordered = private_zone(MiB, 0);

	ASSERT_NE(0, define(reordered, "first", "text", 0, 0) && guild_type(reordered));
	ASSERT_NE(0, define(self->zone, "first", "text", 0, 0));
	EXPECT_EQ(oz_schema_checksum(self->zone), oz_schema_checksum(reordered));
}

TEST_F(guild, misuse_is_refused)
{
	struct oz_zone *zone = self->zone, *other = private_zone(MiB, 0);
	struct guild *guild = guild_fill(zone, self->guild, 3), copy = *guild, *empty = guild_alloc(zone, 0);
	struct oz_map_entry entry;
	size_t count;

	EXPECT_EQ(EFAULT, ERRNO_OF(oz_text_set(zone, &copy.motto, "a", 1)));
	EXPECT_EQ(EINVAL, ERRNO_OF(oz_text_set(zone, oz_ptr(zone, must_alloc(zone, 8, OZ_ZERO)), "a", 1)));
	EXPECT_SAYS("oz_type_alloc()");
	EXPECT_EQ(EINVAL, ERRNO_OF(oz_list_resize(zone, (struct oz_list *)&empty->dues, 1)));
	EXPECT_EQ(EINVAL, ERRNO_OF_NULL(oz_list_append(zone, &empty->ranks, &count, 8)));
	EXPECT_SAYS("this is a list<i32>, whose elements have 4 bytes, not 8");
	EXPECT_EQ(EINVAL, ERRNO_OF_NULL(oz_list_get(zone, &guild->ranks, 2, &count)));
	EXPECT_EQ(EINVAL, ERRNO_OF(oz_map_get(zone, &guild->stock, &(int32_t){ 1 }, 4, &entry)));
	EXPECT_EQ(ERANGE, ERRNO_OF_NULL(oz_list_insert(zone, &guild->ranks, 4, NULL, 4)));
	EXPECT_EQ(ERANGE, ERRNO_OF(oz_list_remove(zone, &guild->ranks, 2, SIZE_MAX)));
	EXPECT_EQ(EFBIG, ERRNO_OF(oz_list_reserve(zone, &guild->bag, SIZE_MAX)));
	EXPECT_EQ(EFBIG, ERRNO_OF(oz_text_append(zone, &guild->motto, "a", SIZE_MAX)));
	EXPECT_EQ(EINVAL, ERRNO_OF(oz_assign(zone, OZ_LIST, &empty->bag, &guild->ranks)));
	EXPECT_SAYS("cannot copy a list<i32> to a list<item>");
	EXPECT_EQ(EXDEV, ERRNO_OF(oz_assign(other, OZ_LIST, &guild_alloc(other, 0)->ranks, &guild->ranks)));
	EXPECT_EQ(EXDEV, ERRNO_OF(oz_assign(other, OZ_LIST, &guild->ranks, NULL)));
	EXPECT_EQ(EBUSY, ERRNO_OF_NULL(oz_realloc(zone, oz_handle_of(zone, guild), 1000, 0)));
	EXPECT_EQ(0, memcmp((char *)&copy, (char *)guild, sizeof(copy)));

	ASSERT_OK(oz_destroy(zone, oz_handle_of(zone, empty)));
	EXPECT_EQ(ENOENT, ERRNO_OF(oz_text_set(zone, &empty->motto, "a", 1)));
}

TEST_F(guild, shared__a_reader_and_a_view_are_refused)
{
	struct oz_zone *zone = self->zone, *reader = second_client(zone, OZ_RDONLY);
	struct oz_zone *view = oz_view_open_fd(oz_share(zone, 0), 0, MiB);
	struct guild *guild = guild_fill(zone, self->guild, 3), copy = *guild;
	struct guild *read = oz_ptr(reader, oz_handle_of(zone, guild));

	EXPECT_EQ(3, oz_map_count(reader, &read->dues));
	EXPECT_EQ(EROFS, ERRNO_OF_NULL(oz_list_append(reader, &read->ranks, &(int32_t){ 1 }, 4)));
	EXPECT_EQ(EROFS, ERRNO_OF(oz_destroy(reader, oz_handle_of(zone, guild))));
	EXPECT_EQ(ENOTSUP, ERRNO_OF_NULL(oz_text_get(view, &copy.motto, NULL)));
	EXPECT_EQ(ENOTSUP, ERRNO_OF(oz_destroy(view, oz_handle_of(zone, guild))));
	EXPECT_EQ(0, memcmp((char *)&copy, (char *)guild, sizeof(copy)));
}

TEST_F(guild, a_value_may_come_from_the_container_that_it_goes_to)
{
	struct oz_zone *zone = self->zone;
	struct guild *guild = guild_fill(zone, self->guild, 1);
	struct oz_map_entry entry;
	const char *motto;
	struct item *bag;
	size_t count;

	for (int64_t i = 0; i < 100; i++) {
		bag = oz_list_get(zone, &guild->bag, sizeof(*bag), &count);
		ASSERT_TRUE(item_is(zone, oz_list_insert(zone, &guild->bag, 0, &bag[count - 1], sizeof(*bag)), 1));
		ASSERT_EQ(1, oz_map_get(zone, &guild->stock, &(int64_t){ -1 }, 8, &entry));
		ASSERT_TRUE(item_is(zone, oz_map_put(zone, &guild->stock, &i, 8, entry.value, sizeof(*bag)), 1));
	}
	for (int i = 0; i < 12; i++) {
		motto = oz_text_get(zone, &guild->motto, &count);
		ASSERT_OK(oz_text_append(zone, &guild->motto, motto, count));
	}
	motto = oz_text_get(zone, &guild->motto, &count);
	ASSERT_EQ(9 << 12, count);
	ASSERT_OK(oz_text_set(zone, &guild->motto, motto + count - 9, 9));
	EXPECT_TRUE(text_is(zone, &guild->motto, "iron\0will", 9));
	ASSERT_OK(oz_assign(zone, OZ_STRUCT_OF(guild_type(zone)), guild, guild));
	ASSERT_OK(oz_destroy(zone, oz_handle_of(zone, guild)));
	EXPECT_EQ(0, count_storage(zone));
}

/* In debug mode what is freed is overwritten, which shows an element that is read too late. */
TEST(an_append_may_copy_an_element_of_its_own_list)
{
	struct oz_list *ranks;
	struct oz_zone *zone;
	int32_t *last;

	setenv("OBJZONE_DEBUG", "1", 1);
	zone = private_zone(MiB, 0);
	ranks = &guild_alloc(zone, 0)->ranks;
	last = oz_list_append(zone, ranks, &(int32_t){ 7 }, sizeof(*last));
	for (int i = 0; i < 100; i++) {
		last = oz_list_append(zone, ranks, last, sizeof(*last));
		ASSERT_EQ(7, *last);
	}
	EXPECT_EQ(1, count_storage(zone));
}

static bool change(struct oz_zone *zone, struct guild *guild, int which)
{
	static const char long_text[300];
	struct item *banner = &guild->banner;

	switch (which) {
	case 0:
		return !oz_text_set(zone, &guild->motto, long_text, sizeof(long_text));
	case 1:
		return !oz_text_append(zone, &guild->motto, long_text, sizeof(long_text));
	case 2:
		return oz_list_insert(zone, &guild->bag, 0, banner, sizeof(*banner));
	case 3:
		return !oz_list_resize(zone, &guild->ranks, 100);
	case 4:
		return oz_map_put(zone, &guild->dues, "newcomer", 8, &which, sizeof(which));
	case 5:
		return oz_map_put(zone, &guild->stock, &(int64_t){ 1 }, 8, banner, sizeof(*banner));
	case 6:
		return oz_map_put(zone, &guild->stock, &(int64_t){ -1 }, 8, banner, sizeof(*banner));
	default:
		return !oz_assign(zone, OZ_STRUCT_OF(guild_type(zone)), guild, guild);
	}
}

/* With a little more room each time, so that every allocation on the way fails once. */
TEST(a_call_that_finds_the_zone_full_changes_nothing)
{
	for (int which = 0; which < 8; which++) {
		struct oz_zone *zone = private_zone(64 * KiB, OZ_EXACT);
		struct guild *guild = guild_fill(zone, guild_alloc(zone, 0), 3), before;
		uint32_t blocks, failures = 0, used = (uint32_t)stat_of(zone).high_water;
		static oz_handle fillers[2048];
		uint32_t count = 0;
		char *copy = malloc(used);

		/* The first filler is longer if that leaves no gap at the end. */
		must_alloc(zone, used % 32 ? 32 : 16, 0);
		while ((fillers[count] = oz_alloc(zone, 16, 0)))
			count++;
		blocks = count_storage(zone);
		before = *guild;
		memcpy(copy, oz_ptr(zone, 1), used);
		for (; !change(zone, guild, which); failures++) {
			ASSERT_EQ(ENOSPC, errno);
			ASSERT_EQ(0, memcmp((char *)&before, (char *)guild, sizeof(before)));
			ASSERT_EQ(0, memcmp(copy, oz_ptr(zone, 1), used));
			ASSERT_EQ(blocks, count_storage(zone));
			ASSERT_OK(oz_free(zone, fillers[--count]));
		}
		EXPECT_GT(failures, 1);
		free(copy);
		oz_close(zone);
	}
}

ROLE(own_a_guild)
{
	guild_fill(zone, guild_alloc(zone, OZ_OWNED), 600);
	tell(socket, 0);
	wait_to_be_killed();
}

TEST_F(guild, shared__storage_ends_with_its_objects_owner_and_no_sooner)
{
	struct oz_zone *zone = self->zone, *heir = second_client(zone, 0);
	struct guild *given = guild_fill(zone, guild_alloc(zone, OZ_OWNED), 2);
	uint32_t theirs = count_storage(zone);
	uint32_t ours = (guild_fill(zone, self->guild, 5), count_storage(zone) - theirs);

	ASSERT_OK(oz_owner_give(zone, oz_handle_of(zone, given), oz_client_id(heir)));
	peer_kill(peer_start_asleep("own_a_guild", zone, OTHER_WIDTH));
	EXPECT_EQ(ours + theirs, count_storage(zone));
	oz_close(heir);
	EXPECT_EQ(ours, count_storage(zone));
}

TEST_F(guild, shared__a_loaded_zone_sweeps_storage_too)
{
	oz_handle guild = oz_handle_of(self->zone, guild_fill(self->zone, self->guild, 5));
	struct oz_zone *loaded, *owner;

	enter_scratch();
	ASSERT_OK(oz_save(self->zone, "guild.ozs"));
	loaded = oz_load("guild.ozs", NULL, UNNAMED);
	owner = second_client(loaded, 0);
	ASSERT_OK(oz_owner_take(owner, guild));
	oz_close(owner);
	EXPECT_EQ(0, count_storage(loaded));
}

/* This file pins the layouts and the hash. It is guild_fill() of 6, under the name "guild". */
TEST(a_save_from_when_containers_were_new_loads_whole)
{
	struct oz_zone *zone = oz_load(built_path(0, "saves/v1-containers.ozs"), NULL, UNNAMED);
	struct guild *guild = zone ? oz_ptr(zone, oz_name_find(zone, "guild")) : NULL;
	struct oz_map_entry entry;
	char key[16];

	ASSERT_NE(NULL, guild);
	EXPECT_EQ(guild_type(zone), oz_type_of(zone, oz_handle_of(zone, guild)));
	EXPECT_TRUE(text_is(zone, &guild->motto, "iron\0will", 9) && item_is(zone, &guild->banner, 7));
	for (int32_t i = 1; i <= 6; i++) {
		ASSERT_EQ(1, oz_map_get(zone, &guild->dues, key, sprintf(key, "smith%d", i), &entry));
		EXPECT_EQ(i, *(int32_t *)entry.value);
		ASSERT_EQ(1, oz_map_get(zone, &guild->stock, &(int64_t){ -i }, 8, &entry));
		EXPECT_TRUE(item_is(zone, entry.value, i));
	}
}

TEST_F(guild, every_way_to_free_an_object_frees_its_storage)
{
	struct oz_zone *zone = self->zone;
	uint32_t kept = (guild_fill(zone, self->guild, 2), count_storage(zone));
	oz_handle guilds[6];

	/* The second round finds the type known, and the bins filled. */
	for (int round = 0; round < 2; round++) {
		for (size_t i = 0; i < ARRAY_SIZE(guilds); i++)
			guilds[i] = oz_handle_of(zone, guild_fill(zone, guild_alloc(zone, 0), 12));
		ASSERT_OK(oz_free(zone, guilds[0]) || oz_free_ptr(zone, oz_ptr(zone, guilds[1])));
		ASSERT_OK(oz_ref_free(zone, oz_ref_of(zone, guilds[2])) || oz_destroy(zone, guilds[3]));
		ASSERT_OK(oz_free_many(zone, guilds + 4, 2));
		EXPECT_EQ(kept, count_storage(zone));
	}
}

struct race {
	struct oz_zone *zone;
	_Atomic oz_ref doomed;
};

static void *free_each(void *arg)
{
	struct race *race = arg;

	for (oz_ref ref; (ref = race->doomed) != 1;)
		oz_ref_free(race->zone, ref);
	return NULL;
}

TEST_F(guild, the_loser_of_a_race_to_free_leaves_the_next_object_alone)
{
	struct race race = { self->zone, 0 };
	pthread_t thread;

	ASSERT_OK(pthread_create(&thread, NULL, free_each, &race));
	for (uint32_t i = 0; i < scaled(3000); i++) {
		struct guild *guild = guild_fill(self->zone, guild_alloc(self->zone, 0), 3);

		ASSERT_TRUE(text_is(self->zone, &guild->motto, "iron\0will", 9) && item_is(self->zone, &guild->banner, 7));
		race.doomed = oz_ref_of(self->zone, oz_handle_of(self->zone, guild));
		oz_ref_free(self->zone, race.doomed);
	}
	race.doomed = 1;
	ASSERT_OK(pthread_join(thread, NULL));
	EXPECT_EQ(0, count_storage(self->zone));
}

TEST_F(guild, a_repair_frees_storage_that_nothing_leads_to)
{
	struct oz_zone *zone = self->zone;
	uint32_t kept = (guild_fill(zone, guild_alloc(zone, 0), 2), count_storage(zone));
	uint32_t left = (guild_fill(zone, self->guild, 30), count_storage(zone) - kept);

	memset(self->guild, 0, sizeof(*self->guild));
	ASSERT_OK(oz_free_ptr(zone, self->guild));
	EXPECT_EQ(left, oz_repair(zone));
	EXPECT_EQ(kept, count_storage(zone));
}

TEST_F(guild, a_copy_of_the_bytes_is_refused_and_never_changes_the_original)
{
	struct oz_zone *zone = self->zone;
	struct guild *guild = guild_fill(zone, self->guild, 20), *copy = guild_alloc(zone, 0);
	uint32_t storage = count_storage(zone);

	*copy = *guild;
	EXPECT_EQ(EUCLEAN, ERRNO_OF(oz_text_append(zone, &copy->motto, "x", 1)));
	EXPECT_SAYS("oz_assign()");
	EXPECT_EQ(EUCLEAN, ERRNO_OF_NULL(oz_list_append(zone, &copy->ranks, NULL, 4)));
	EXPECT_EQ(EUCLEAN, ERRNO_OF(oz_list_remove(zone, &copy->bag, 0, 1)));
	EXPECT_EQ(EUCLEAN, ERRNO_OF_NULL(oz_map_put(zone, &copy->dues, "smith1", 6, &(int32_t){ -1 }, 4)));
	EXPECT_EQ(EUCLEAN, ERRNO_OF(oz_map_remove(zone, &copy->dues, "smith1", 6)));
	ASSERT_OK(oz_text_set(zone, &copy->motto, "", 0) || oz_free_ptr(zone, copy));
	EXPECT_EQ(storage, count_storage(zone));
	EXPECT_TRUE(text_is(zone, &guild->motto, "iron\0will", 9) && item_is(zone, &guild->banner, 7));
	EXPECT_EQ(20, oz_map_count(zone, &guild->dues));
}

static int fill_and_lose(void *guild, void *zone)
{
	guild_fill(zone, guild, 3);
	return oz_name_publish(zone, "guild", oz_type_alloc(zone, guild_type(zone), 0));
}

TEST_F(guild, the_loser_of_a_race_to_create_leaves_no_storage)
{
	EXPECT_NE(0, oz_name_find_or_create(self->zone, "guild", guild_type(self->zone), 0, fill_and_lose, self->zone));
	EXPECT_EQ(0, count_storage(self->zone));
}

/* The mean length of the run of full entries of the index that a key is in, which bounds a search for it. */
static double mean_run(struct oz_zone *zone, const struct oz_map *map)
{
	struct oz_contents_ index;
	uint64_t sum = 0, run = 0;

	MUST(oz_contents_open_(oz_ptr(zone, 1), SIZE, map->storage, OZ_MAP, &index));
	for (uint32_t i = 0; i < index.slot_count; i++) {
		run = ((struct oz_index_entry_ *)index.items)[i].hash ? run + 1 : 0;
		sum += run ? 2 * run - 1 : 0;
	}
	return (double)sum / index.count;
}

TEST_F(guild, keys_with_a_pattern_do_not_cluster)
{
	struct oz_zone *zone = self->zone;
	struct guild *guild = self->guild, *copy = guild_alloc(zone, 0);
	struct oz_map_entry entry = { 0 };
	/* A power of two, so that the table is half full at any scale. */
	int32_t keys = 1 << (31 - __builtin_clz(64 + scaled(8192)));
	char key[100];

	for (int shift = 0; shift <= 48; shift += 12) {
		ASSERT_OK(oz_assign(zone, OZ_MAP, &guild->stock, NULL));
		for (int64_t i = 0; i < keys; i++)
			ASSERT_NE(NULL, oz_map_put(zone, &guild->stock, &(int64_t){ i << shift }, 8, NULL, sizeof(struct item)));
		EXPECT_TRUE(mean_run(zone, &guild->stock) < 10);
	}
	for (int32_t i = 0; i < keys; i++)
		ASSERT_NE(NULL, oz_map_put(zone, &guild->dues, key, sprintf(key, "the/same/long/prefix/%d/end", i), &i, 4));
	EXPECT_TRUE(mean_run(zone, &guild->dues) < 10);

	/* Nor do the first keys of one map in another. */
	for (int i = 0; i < keys / 4 && oz_map_next(zone, &guild->dues, &entry) > 0; i++)
		ASSERT_NE(NULL, oz_map_put(zone, &copy->dues, entry.key, entry.key_size, entry.value, 4));
	EXPECT_TRUE(mean_run(zone, &copy->dues) < 10);
}

TEST_F(guild, a_map_that_has_been_emptied_shrinks_and_keys_can_go_while_iterating)
{
	struct oz_zone *zone = self->zone;
	const int keys = 200 + (int)scaled(800);
	struct oz_map *dues = &guild_fill(zone, self->guild, keys)->dues;
	uint64_t used = stat_of(zone).used_bytes;
	struct oz_map_entry entry = { 0 };
	int count = 0;

	for (; oz_map_next(zone, dues, &entry) > 0; count++)
		ASSERT_EQ(1, oz_map_remove(zone, dues, entry.key, entry.key_size));
	EXPECT_EQ(keys, count);
	ASSERT_NE(NULL, oz_map_put(zone, dues, "", 0, &count, sizeof(count)));
	EXPECT_LT(stat_of(zone).used_bytes, used - keys * (48 + 24));
}

TEST_F(guild, a_long_list_grows_in_place_and_its_elements_find_their_object)
{
	struct oz_zone *zone = self->zone;
	/* Beyond this many, the list's block is one whose end can move. */
	const uint32_t few = 8192;
	uint32_t moves = 0, ranks = 2 * few + scaled(500000), items = 1000 + scaled(20000);
	size_t count;
	struct item *bag;

	for (uint32_t i = 0; i < ranks; i++) {
		oz_ref before = self->guild->ranks.storage;

		ASSERT_NE(NULL, oz_list_append(zone, &self->guild->ranks, &i, sizeof(i)));
		moves += i > few && before != self->guild->ranks.storage;
	}
	EXPECT_EQ(0, moves);

	ASSERT_OK(oz_list_resize(zone, &self->guild->bag, items));
	bag = oz_list_get(zone, &self->guild->bag, sizeof(*bag), &count);
	while (count--)
		item_fill(zone, &bag[count], 5);
	ASSERT_OK(oz_free_ptr(zone, self->guild));
	EXPECT_EQ(0, count_storage(zone));
}

/* Whatever it returns has to be safe to use. */
static void use_item(struct oz_zone *zone, struct item *item)
{
	size_t count;
	const char *name = oz_text_get(zone, &item->name, &count);
	int16_t *marks;

	MUST(name ? strlen(name) + count < SIZE : errno == EUCLEAN);
	marks = oz_list_get(zone, &item->marks, sizeof(*marks), &count);
	if (marks)
		memset(marks, 1, count * sizeof(*marks));
}

static void use_guild(struct oz_zone *zone, struct guild *guild)
{
	struct oz_map_entry entry = { 0 };
	size_t count;
	struct item *bag = oz_list_get(zone, &guild->bag, sizeof(*bag), &count);

	while (count--)
		use_item(zone, &bag[count]);
	while (oz_map_next(zone, &guild->stock, &entry) > 0 && entry.value_size == sizeof(*bag))
		use_item(zone, entry.value);
	for (entry.position = 0; oz_map_next(zone, &guild->dues, &entry) > 0;)
		oz_map_get(zone, &guild->dues, entry.key, entry.key_size, &(struct oz_map_entry){ 0 });
	oz_map_remove(zone, &guild->dues, "smith2", 6);
	oz_list_remove(zone, &guild->bag, 0, 1);
	for (int which = 0; which < 8; which++)
		change(zone, guild, which);
}

/* Bits flip, words take on small or extreme values, and pieces are copied over others. */
static void damage(uint32_t *words, uint32_t count, uint64_t *random)
{
	uint32_t at = random_below(random, count - 2), kind = random_below(random, 4);

	if (kind == 0)
		words[at] ^= 1U << random_below(random, 32);
	else if (kind == 1)
		words[at] = random_below(random, 8) - 2;
	else
		memmove(words + (at & ~1U), words + (random_below(random, count - 2) & ~1U), 8);
}

TEST(damage_gives_errors_and_never_a_crash)
{
	uint64_t random = setting("SEED", 1);
	struct oz_zone *zone = private_zone(64 * KiB, 0);
	uint32_t start = (guild_type(zone), (uint32_t)stat_of(zone).high_water), noticed = 0;
	oz_handle guild = oz_handle_of(zone, guild_fill(zone, guild_alloc(zone, 0), 6));
	uint32_t end = (uint32_t)stat_of(zone).high_water;

	enter_scratch();
	ASSERT_OK(oz_save(zone, "sound.ozs"));
	for (uint32_t round = 0; round < scaled(300); round++) {
		/* The tool finds a zone by its name. */
		bool is_for_tool = round % 20 == 0 && !is_on_local();

		oz_close(zone);
		zone = is_for_tool ? oz_load("sound.ozs", "damaged", 0) :
				     oz_load("sound.ozs", NULL, UNNAMED);
		ASSERT_NE(NULL, zone);
		for (uint32_t hits = 1 + random_below(&random, 40); hits; hits--)
			damage(oz_ptr(zone, start + 1), (end - start) / 4, &random);
		if (is_for_tool)
			ASSERT_EQ(0, shell("for verb in 'check damaged' 'show damaged %u' 'show --json damaged %u' "
					   "'diff damaged sound.ozs'; do objzone $verb >/dev/null 2>&1; [ $? -le 3 ] || exit; done",
					   guild, guild));
		errno = 0;
		use_guild(zone, oz_ptr(zone, guild));
		noticed += errno == EUCLEAN;
		oz_destroy(zone, guild);
	}
	oz_close(zone);
	EXPECT_GT(noticed, 0);
}

TEST(a_size_of_over_32_bits_is_not_taken_for_a_small_one)
{
	struct oz_zone *zone = private_zone(4 * MiB, 0);
	struct guild *guild = guild_alloc(zone, 0);

	ASSERT_OK(oz_list_resize(zone, &guild->ranks, 10000));
	EXPECT_EQ(EFBIG, ERRNO_OF(oz_list_reserve(zone, &guild->ranks, (1U << 30) + 20000)));
}

TEST_HARNESS_MAIN
