// SPDX-License-Identifier: GPL-2.0
/* A migration gives the right value or refuses: enums, defaults, pointers, entries, and its cost. */
#include <objzone/link.h>
#include <objzone/save.h>

#include "harness.h"
#include "rich.h"
#include "schema.h"

FIXTURE(rules) {
	struct oz_zone *zone;
	struct oz_zone *schema;
};

FIXTURE_SETUP(rules)
{
	enter_scratch();
	self->zone = private_zone(16 * MiB, 0);
	self->schema = private_zone(16 * MiB, 0);
}

FIXTURE_TEARDOWN(rules)
{
}

static struct oz_zone *migrate(struct oz_zone *zone, struct oz_load_options options)
{
	MUST(!oz_save(zone, "save"));
	return oz_load_with("save", NULL, UNNAMED, &options);
}

#define MIGRATE(...) migrate(self->zone, (struct oz_load_options){ .schema = self->schema, __VA_ARGS__ })
#define ASSERT_LOADED(loaded) ASSERT_NE(NULL, loaded) TH_LOG("%s", oz_last_error())
#define AT(type, zone, name, path) (*(type *)part_of(zone, name, path).address)

static oz_handle make(struct oz_zone *zone, const char *type, const char *name)
{
	oz_handle object = oz_name_find_or_create(zone, name, oz_type_find(zone, type), 0, NULL, NULL);

	MUST(object);
	return object;
}

/* The @names, up to a NULL, are numbered in turn. */
static void define_enum(struct oz_zone *zone, const char *name, unsigned int flags, const char *const *names)
{
	struct oz_enumerator all[8];
	size_t count = 0;

	for (; names[count]; count++)
		all[count] = (struct oz_enumerator){ (int64_t)(flags ? 1U << count : count), names[count] };
	MUST(!oz_enum_define(zone, name, OZ_U8, flags, all, count));
}

#define NAMES(...) ((const char *const[]){ __VA_ARGS__, NULL })

TEST_F(rules, every_kind_arrives_when_every_object_moves)
{
	struct unit *was = unit_make(self->zone, "ulf", 30);
	struct oz_zone *loaded;
	struct oz_map_entry entry;
	struct oz_scalar level;
	struct oz_cursor part;

	was->command = ATTACK;
	was->foe = oz_handle_of(self->zone, unit_make(self->zone, "orc", 0));
	define_enum(self->schema, "job", 0, NAMES("CLERIC", "WARRIOR", "THIEF"));
	define_enum(self->schema, "state", OZ_ENUM_FLAGS, NAMES("COLD", "LIT", "WET"));
	define_enum(self->schema, "command", 0, NAMES("ATTACK", "REST", "GUARD", "MOVE"));
	define(self->schema, "cell y:i32 x:i32; unit pad:u8[200] seen:map<cell,i64> rows:list<list<job>> camp:arena "
	       "score:handle<i64> friend:handle<unit> bounty:i32 grid:i64[2][3] fog:text[2] command:command "
	       "to:optional<cell> foe:handle<unit> is_seen:bool mood:i8 level:u8:6 state:state job:job mutex:mutex");
	loaded = MIGRATE();
	ASSERT_LOADED(loaded);
	EXPECT_EQ(0, AT(uint8_t, loaded, "ulf", "job") | AT(uint8_t, loaded, "ulf", "command"));
	EXPECT_EQ(5, AT(uint8_t, loaded, "ulf", "state"));
	EXPECT_EQ(2, AT(uint8_t, loaded, "ulf", "rows[0][0]"));
	EXPECT_EQ(-2, AT(int8_t, loaded, "ulf", "mood"));
	EXPECT_EQ(50, AT(int32_t, loaded, "ulf", "bounty"));
	part = part_of(loaded, "ulf", "level");
	EXPECT_EQ(17, (oz_cursor_read(&part, &level), level.as.integer));
	EXPECT_EQ(oz_name_find(loaded, "orc"), AT(oz_handle, loaded, "ulf", "foe"));
	EXPECT_EQ(0, AT(oz_handle, loaded, "orc", "foe"));
	EXPECT_EQ(3, ((int32_t *)part_of(loaded, "orc", "to").address)[1]);
	EXPECT_EQ(&AT(int64_t, loaded, "ulf", "grid[1][2]"), oz_ptr(loaded, AT(oz_handle, loaded, "ulf", "score")));
	ASSERT_EQ(1, oz_map_get(loaded, part_of(loaded, "ulf", "seen").address, (int32_t[]){ -1, 29 }, 8, &entry));
	EXPECT_EQ(29, *(int64_t *)entry.value);
}

TEST_F(rules, a_lost_enumerator_is_refused_with_its_path_and_its_entry)
{
	struct oz_zone *loaded;
	uint8_t *jobs;

	define_enum(self->zone, "job", 0, NAMES("warrior", "thief", "cleric"));
	define_enum(self->schema, "job", 0, NAMES("warrior", "cleric", "rogue"));
	define(self->zone, "guild crews:map<text,job[2]>");
	define(self->schema, "guild crews:map<text,job[2]>");
	jobs = oz_map_put(self->zone, oz_ptr(self->zone, make(self->zone, "guild", "guild")), "night", 5, (uint8_t[]){ 2, 1 }, 2);
	EXPECT_EQ(ERANGE, ERRNO_OF_NULL(MIGRATE()));
	EXPECT_SAYS("guild.crews[\"night\"][1]");
	EXPECT_SAYS("{ \"job\", \"thief\", NULL }");
	loaded = MIGRATE(.renames = RENAMES({ "job", "thief", "rogue" }));
	ASSERT_LOADED(loaded);
	EXPECT_EQ(0, memcmp(part_of(loaded, "guild", "crews[\"night\"]").address, (uint8_t[]){ 1, 2 }, 2));
	jobs[0] = 9;
	EXPECT_EQ(ERANGE, ERRNO_OF_NULL(MIGRATE(.renames = RENAMES({ "job", "thief", "rogue" }))));
	EXPECT_SAYS("9 has no name");
}

TEST_F(rules, new_fields_get_their_defaults_in_elements_too)
{
	const struct oz_field fields[] = { FIELD("id", OZ_I32, 0, 0, 0), FIELD("wear", OZ_I32, 4, 0, 0) };
	const struct oz_type_spec spec = { OZ_SPEC("item", int32_t[2], fields), .defaults = (int32_t[]){ -1, 100 } };
	struct oz_zone *loaded;

	define(self->zone, "item id:i32; hero bag:list<item> belt:item[1]");
	make(self->zone, "hero", "hero");
	ASSERT_OK(oz_list_resize(self->zone, part_of(self->zone, "hero", "bag").address, 2));
	ASSERT_NE(0, oz_type_define(self->schema, &spec));
	define(self->schema, "hero bag:list<item> belt:item[2] hand:item");
	loaded = MIGRATE();
	ASSERT_LOADED(loaded);
	EXPECT_EQ(0, AT(int32_t, loaded, "hero", "bag[1].id") | AT(int32_t, loaded, "hero", "belt[0].id"));
	EXPECT_EQ(200, AT(int32_t, loaded, "hero", "bag[1].wear") + AT(int32_t, loaded, "hero", "belt[0].wear"));
	EXPECT_EQ(-2, AT(int32_t, loaded, "hero", "belt[1].id") + AT(int32_t, loaded, "hero", "hand.id"));
	EXPECT_EQ(0, ((int32_t *)oz_ptr(loaded, oz_type_alloc(loaded, oz_type_find(loaded, "item"), 0)))[1]);
}

TEST_F(rules, a_loss_is_refused_by_the_types_alone)
{
	define(self->zone, "hero gold:i32 pet:handle<dog>");
	define(self->schema, "hero coins:i32 pet:handle<cat>");
	EXPECT_EQ(EPROTOTYPE, ERRNO_OF_NULL(MIGRATE(.renames = RENAMES({ "hero", "glod", "coins" }))));
	EXPECT_SAYS("{ \"hero\", \"gold\", \"coins\" }");
	EXPECT_EQ(EPROTOTYPE, ERRNO_OF_NULL(MIGRATE(.renames = RENAMES({ "hero", "gold", "coins" }))));
	EXPECT_SAYS("no rule makes handle<cat> of handle<dog>");
	ASSERT_LOADED(MIGRATE(.renames = RENAMES({ "hero", "gold", "coins" }, { "dog", NULL, "cat" })));
}

TEST_F(rules, a_field_can_take_the_name_of_one_that_is_dropped)
{
	struct oz_zone *loaded;

	define(self->zone, "hero hp:i32 new_hp:i32");
	define(self->schema, "hero hp:i32");
	make(self->zone, "hero", "hero");
	AT(int32_t, self->zone, "hero", "new_hp") = 2;
	loaded = MIGRATE(.renames = RENAMES({ "hero", "hp", NULL }, { "hero", "new_hp", "hp" }));
	ASSERT_LOADED(loaded);
	EXPECT_EQ(2, AT(int32_t, loaded, "hero", "hp"));
}

static int count_calls(const struct oz_migration *migration UNUSED, oz_handle old UNUSED, oz_handle object UNUSED, void *calls)
{
	++*(int *)calls;
	return 0;
}

TEST_F(rules, two_names_can_be_swapped_and_that_calls_the_hook)
{
	const struct oz_rename *renames = RENAMES(OZ_SWAP("box", "width", "height"));
	struct oz_zone *loaded;
	int calls = 0;

	define(self->zone, "box width:i32 height:i32");
	define(self->schema, "box height:i32 width:i32");
	make(self->zone, "box", "box");
	AT(int32_t, self->zone, "box", "width") = 3;
	/* The second load is of a save that has today's names already. */
	for (int i = 0; i < 2; i++) {
		loaded = MIGRATE(.renames = renames, .convert = count_calls, .arg = &calls);
		ASSERT_LOADED(loaded);
		EXPECT_EQ(3, AT(int32_t, loaded, "box", "height"));
		EXPECT_EQ(1, calls);
		self->zone = loaded;
	}
}

static int replace_the_sword(const struct oz_migration *migration, void *arg UNUSED)
{
	oz_handle sword = oz_name_find(migration->zone, "sword");

	return oz_free(migration->zone, sword) || !oz_type_alloc(migration->zone, oz_type_find(migration->zone, "item"), 0);
}

TEST_F(rules, what_led_to_something_that_is_gone_becomes_null)
{
	struct oz_zone *zone = self->zone, *loaded;

	define(zone, "item id:i32; trap id:i32; hero rank:i32 level:i32 sword:handle<item> pit:handle to_rank:handle<i32> to_level:handle<i32>");
	define(self->schema, "item id:i32; hero pad:i32 level:i32 sword:handle<item> pit:handle to_rank:handle<i32> to_level:handle<i32>");
	make(zone, "hero", "hero");
	AT(oz_handle, zone, "hero", "sword") = make(zone, "item", "sword");
	AT(oz_handle, zone, "hero", "pit") = make(zone, "trap", "pit");
	AT(oz_handle, zone, "hero", "to_rank") = oz_handle_of(zone, &AT(int32_t, zone, "hero", "rank"));
	AT(oz_handle, zone, "hero", "to_level") = oz_handle_of(zone, &AT(int32_t, zone, "hero", "level"));
	loaded = MIGRATE(.renames = RENAMES({ "trap", NULL, NULL }, { "hero", "rank", NULL }), .finish = replace_the_sword);
	ASSERT_LOADED(loaded);
	EXPECT_EQ(0, AT(oz_handle, loaded, "hero", "sword"));
	EXPECT_EQ(0, AT(oz_handle, loaded, "hero", "pit"));
	EXPECT_EQ(0, AT(oz_handle, loaded, "hero", "to_rank"));
	EXPECT_EQ(&AT(int32_t, loaded, "hero", "level"), oz_ptr(loaded, AT(oz_handle, loaded, "hero", "to_level")));
}

TEST_F(rules, bytes_that_may_hide_handles_need_a_word_if_objects_can_move)
{
	define(self->zone, "hero gold:i32 script:opaque[8]");
	define(self->schema, "hero gold:i64 script:opaque[8]");
	make(self->zone, "hero", "hero");
	AT(uint8_t, self->zone, "hero", "script") = 7;
	EXPECT_EQ(EPROTOTYPE, ERRNO_OF_NULL(MIGRATE()));
	EXPECT_SAYS("OZ_NO_HANDLES(\"hero\")");
	EXPECT_EQ(7, AT(uint8_t, MIGRATE(.renames = RENAMES(OZ_NO_HANDLES("hero"))), "hero", "script"));
}

TEST_F(rules, a_signature_may_change_unless_an_object_holds_its_symbol)
{
	oz_symbol greet = oz_link_import(self->zone, "greet", "void(i32)");
	struct oz_zone *loaded;

	define(self->zone, "npc on_talk:function");
	define(self->schema, "npc on_talk:function");
	make(self->zone, "npc", "npc");
	ASSERT_NE(0, oz_link_import(self->schema, "greet", "void(i32, bool)"));
	loaded = MIGRATE();
	ASSERT_LOADED(loaded);
	EXPECT_NE(0, oz_link_import(loaded, "greet", "void(i32, bool)"));
	AT(oz_symbol, self->zone, "npc", "on_talk") = greet;
	EXPECT_EQ(EPROTOTYPE, ERRNO_OF_NULL(MIGRATE()));
	EXPECT_SAYS("greet");
}

TEST_F(rules, keys_that_would_become_one_are_refused)
{
	struct oz_map *map;

	define_enum(self->zone, "job", 0, NAMES("thief", "rogue"));
	define_enum(self->schema, "job", 0, NAMES("bard", "rogue"));
	define(self->zone, "guild pay:map<job,i32>");
	define(self->schema, "guild pay:map<job,i32>");
	map = oz_ptr(self->zone, make(self->zone, "guild", "guild"));
	for (uint8_t job = 0; job < 2; job++)
		ASSERT_NE(NULL, oz_map_put(self->zone, map, &job, 1, NULL, 4));
	EXPECT_EQ(NULL, MIGRATE(.renames = RENAMES({ "job", "thief", "rogue" })));
	EXPECT_SAYS("guild.pay");
}

TEST_F(rules, untouched_pages_stay_untouched)
{
	struct oz_zone *loaded;

	define(self->zone, "plot height:i16; land name:i32 plots:plot[1000000] more:list<plot>");
	define(self->schema, "plot height:i32; land name:i64 plots:plot[1000000] more:list<plot>");
	make(self->zone, "land", "land");
	ASSERT_OK(oz_list_resize(self->zone, part_of(self->zone, "land", "more").address, 1000000));
	AT(int16_t, self->zone, "land", "plots[999999].height") = -3;
	loaded = MIGRATE();
	ASSERT_LOADED(loaded);
	EXPECT_LT(stat_of(loaded).resident_bytes, 32 * PAGE);
	EXPECT_EQ(-3, AT(int32_t, loaded, "land", "plots[999999].height"));
}

/* With any search of the table that is not indexed, this would outlast the test's timeout. */
TEST_F(rules, every_field_of_many_types_can_be_renamed)
{
	enum { FIELDS = 100 };
	const uint32_t types = 20 + scaled(400);
	struct oz_rename *renames = calloc(types * FIELDS + 1, sizeof(*renames));
	char (*names)[16] = calloc(types + 2 * FIELDS, sizeof(*names));
	struct oz_field fields[2][FIELDS];
	struct oz_zone *loaded;

	for (uint32_t i = 0; i < types + 2 * FIELDS; i++)
		sprintf(names[i], "n%u", i);
	for (uint32_t i = 0; i < 2 * FIELDS; i++)
		fields[i / FIELDS][i % FIELDS] = (struct oz_field)FIELD(names[types + i], i < FIELDS ? OZ_I16 : OZ_I32, OZ_AUTO, 0, 0);
	for (uint32_t i = 0; i < types; i++) {
		ASSERT_NE(0, oz_type_register(self->zone, names[i], 0, 0, fields[0], FIELDS));
		ASSERT_NE(0, oz_type_register(self->schema, names[i], 0, 0, fields[1], FIELDS));
		for (uint32_t j = 0; j < FIELDS; j++)
			renames[i * FIELDS + j] = (struct oz_rename){ names[i], fields[0][j].name, fields[1][j].name };
	}
	make(self->zone, names[types - 1], "last");
	AT(int16_t, self->zone, "last", fields[0][FIELDS - 1].name) = 9;
	loaded = MIGRATE(.renames = renames);
	ASSERT_LOADED(loaded);
	EXPECT_EQ(9, AT(int32_t, loaded, "last", fields[1][FIELDS - 1].name));
	free(names);
	free(renames);
}

TEST_HARNESS_MAIN
