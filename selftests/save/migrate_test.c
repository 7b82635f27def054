// SPDX-License-Identifier: GPL-2.0
/* Loading under other types, rule by rule. lua/migrate_test.lua has random schemas. */
#include <zlib.h>

#include <objzone/arena.h>
#include <objzone/save.h>
#include <objzone/view.h>

#include "guild.h"
#include "harness.h"
#include "schema.h"
#include "shifted.h"

static struct oz_zone *load(struct oz_zone *schema, const struct oz_rename *renames)
{
	struct oz_load_options options = { .schema = schema, .renames = renames };

	return oz_load_with("save", NAME_UNLESS_LOCAL("world"), LOCAL_FLAG, &options);
}

static struct oz_zone *schema_of(const char *types)
{
	struct oz_zone *zone = private_zone(64 * KiB, OZ_EXACT);

	define(zone, types);
	return zone;
}

FIXTURE(migrate) {
	struct oz_zone *zone;
};

FIXTURE_SETUP(migrate)
{
	enter_scratch();
	self->zone = private_zone(MiB, 0);
}

FIXTURE_TEARDOWN(migrate)
{
}

static oz_handle named(struct oz_zone *zone, const char *type, const char *name)
{
	oz_handle object = oz_name_find_or_create(zone, name, oz_type_find(zone, type), 0, NULL, NULL);

	MUST(object);
	return object;
}

#define AT(type, zone, object, field) (*(type *)oz_ptr(zone, field_at(zone, object, field)))

static int must_not_convert(const struct oz_migration *migration UNUSED, oz_handle old UNUSED, oz_handle object UNUSED, void *arg UNUSED)
{
	abort();
}

TEST_F(migrate, a_save_with_no_differences_loads_as_it_is)
{
	struct oz_zone *loaded;

	guild_fill(self->zone, guild_alloc(self->zone, 0), 20);
	ASSERT_OK(oz_save(self->zone, "save"));
	loaded = oz_load_with("save", NULL, UNNAMED, &(struct oz_load_options){ .schema = self->zone, .convert = must_not_convert });
	ASSERT_OK(!loaded || oz_save(loaded, "again") || shell("cmp save again"));

	loaded = oz_load_with("save", NULL, UNNAMED, &(struct oz_load_options){ .size = 8 * MiB });
	ASSERT_NE(NULL, loaded);
	EXPECT_NE(0, oz_alloc(loaded, 7 * MiB, 0));
	EXPECT_EQ(MiB, stat_of(oz_load_with("save", NULL, UNNAMED, &(struct oz_load_options){ .size = 1 })).size);
	EXPECT_EQ(MiB, stat_of(oz_load_with("save", NULL, UNNAMED, NULL)).size);
	EXPECT_EQ(EINVAL, ERRNO_OF_NULL(oz_load_with("save", NULL, 0, &(struct oz_load_options){ .convert = must_not_convert })));
	EXPECT_EQ(EINVAL, ERRNO_OF_NULL(oz_load_with("save", NULL, 0, &(struct oz_load_options){ .reserved[3] = 1 })));
}

/* As a damaged save may have it. */
static void give_inner_name(struct oz_zone *zone, uint32_t space, int number, oz_handle object)
{
	struct objzone_entry entry = { .space = space, .handle = object, .serial = oz_ref_of(zone, object) >> 32 };

	sprintf(entry.name, "%d", number);
	MUST(!backend_call(zone, OBJZONE_IOC_NAME_ADD, &entry));
}

TEST_F(migrate, a_name_of_storage_may_lead_to_any_object)
{
	struct oz_zone *zone = self->zone;
	struct guild *guild = guild_alloc(zone, 0);
	oz_handle object = oz_handle_of(zone, guild);

	give_inner_name(zone, OBJZONE_SPACE_STORAGE, oz_type_of(zone, object), object);
	guild_fill(zone, guild, 3);
	ASSERT_OK(oz_save(zone, "save"));
	ASSERT_NE(NULL, load(shifted_schema(zone, private_zone(MiB, 0)), shifted_renames(zone))) TH_LOG("%s", oz_last_error());
}

TEST_F(migrate, the_name_of_a_log_is_not_carried_over)
{
	struct objzone_entry log = { .space = OBJZONE_SPACE_LOGS, .name = "1" };
	struct oz_zone *zone = self->zone, *loaded;

	define(zone, "hero gold:i32");
	give_inner_name(zone, OBJZONE_SPACE_LOGS, 1, named(zone, "hero", "hero"));
	ASSERT_OK(oz_save(zone, "save"));
	loaded = load(schema_of("hero gold:i64"), NULL);
	ASSERT_NE(NULL, loaded) TH_LOG("%s", oz_last_error());
	EXPECT_EQ(-ENOENT, backend_call(loaded, OBJZONE_IOC_NAME_FIND, &log));
}

TEST_F(migrate, handles_and_refs_follow_objects_fields_and_elements)
{
	struct oz_zone *zone = self->zone, *loaded;
	oz_arena arena = oz_arena_create(zone, 0);
	oz_handle hero, sign, gone, *to;
	struct oz_map_entry entry;
	size_t count;
	char *item;

	define(zone, "item id:i32 weight:i16; hero gold:i32 lost:i32 slots:i16[3] hand:item bag:list<item> kit:map<i32,item>;"
		     "sign to:handle[10] boss:ref ghost:ref");
	hero = named(zone, "hero", "hero");
	sign = named(zone, "sign", "sign");
	gone = must_alloc(zone, 600, 0);
	ASSERT_OK(oz_owner_give(zone, hero, arena) || oz_list_resize(zone, &AT(struct oz_list, zone, hero, "bag"), 3));
	item = oz_list_get(zone, &AT(struct oz_list, zone, hero, "bag"), 8, &count);
	to = &AT(oz_handle, zone, sign, "to");
	to[0] = hero;
	to[1] = field_at(zone, hero, "lost");
	to[2] = field_at(zone, hero, "slots") + 4;
	to[3] = field_at(zone, hero, "hand") + 4;
	to[4] = oz_handle_of(zone, item + 16);
	to[5] = oz_handle_of(zone, oz_map_put(zone, &AT(struct oz_map, zone, hero, "kit"), &(int32_t){ 7 }, 4, NULL, 8)) + 4;
	to[6] = must_alloc(zone, 50, OZ_ZERO) + 9;
	to[7] = field_at(zone, hero, "bag");
	to[9] = oz_handle_of(zone, item + 24);
	AT(oz_ref, zone, sign, "boss") = oz_ref_of(zone, hero);
	AT(oz_ref, zone, sign, "ghost") = oz_ref_of(zone, gone);
	ASSERT_OK(oz_free(zone, gone) || oz_save(zone, "save"));

	loaded = load(schema_of("new a:u8; sign to:handle[10] boss:ref ghost:ref; item weight:double name:text id:i64;"
				"hero kit:map<i32,item> bag:list<item> hand:item slots:list<i32> gold:i64 pad:u8[300]"),
		      RENAMES({ "hero", "lost", NULL }, OZ_NO_HANDLES("")));
	ASSERT_NE(NULL, loaded) TH_LOG("%s", oz_last_error());
	ASSERT_EQ(sign, oz_name_find(loaded, "sign"));
	EXPECT_EQ(to[6], (&AT(oz_handle, loaded, sign, "to"))[6]);
	EXPECT_NE(hero, oz_name_find(loaded, "hero"));
	hero = oz_name_find(loaded, "hero");
	to = &AT(oz_handle, loaded, sign, "to");
	EXPECT_EQ(4, oz_type_of(loaded, hero));
	EXPECT_EQ(hero, to[0]);
	EXPECT_EQ(0, to[1] | to[8]);
	EXPECT_EQ((int32_t *)oz_list_get(loaded, &AT(struct oz_list, loaded, hero, "slots"), 4, &count) + 2, oz_ptr(loaded, to[2]));
	EXPECT_EQ(field_at(loaded, hero, "hand"), to[3]);
	EXPECT_EQ((char *)oz_list_get(loaded, &AT(struct oz_list, loaded, hero, "bag"), 24, &count) + 48, oz_ptr(loaded, to[4]));
	ASSERT_EQ(1, oz_map_get(loaded, &AT(struct oz_map, loaded, hero, "kit"), &(int32_t){ 7 }, 4, &entry));
	EXPECT_EQ(entry.value, oz_ptr(loaded, to[5]));
	EXPECT_EQ(field_at(loaded, hero, "bag"), to[7]);
	EXPECT_EQ(to[4] + 24, to[9]);
	if (!is_on_local())
		EXPECT_EQ(0, shell("objzone check world"));
	EXPECT_EQ(hero, oz_ref_handle(loaded, AT(oz_ref, loaded, sign, "boss")));
	EXPECT_EQ(0, oz_ref_handle(loaded, AT(oz_ref, loaded, sign, "ghost")));
	ASSERT_OK(oz_check(loaded) || oz_arena_free(loaded, arena));
	EXPECT_EQ(2, stat_of(loaded).objects);
	EXPECT_EQ(0, count_storage(loaded));
}

/* Returns the errno. Had a failure left a zone, the next call would find its name taken. After a success, @value is the new one. */
static int convert_one(const char *from, const char *to, void *value, size_t size)
{
	struct oz_zone *zone, *schema, *loaded;
	char types[64];
	int error;

	snprintf(types, sizeof(types), "box x:%s", from);
	zone = schema_of(types);
	memcpy(oz_ptr(zone, named(zone, "box", "box")), value, oz_type_get(zone, 1)->size);
	MUST(!oz_save(zone, "save"));
	snprintf(types, sizeof(types), "box x:%s", to);
	schema = schema_of(types);
	loaded = load(schema, NULL);
	error = loaded ? 0 : errno;
	MUST(loaded || strstr(oz_last_error(), "{ \"box\", \"x\", NULL }"));
	if (loaded)
		memcpy(value, oz_ptr(loaded, oz_name_find(loaded, "box")), size);
	oz_close(loaded);
	oz_close(schema);
	oz_close(zone);
	return error;
}

#define EXPECT_CONVERTS(error, from, from_type, to, to_type, number)			\
	do {										\
		union { from_type old; to_type new; } value = { .old = (number) };	\
											\
		EXPECT_EQ(error, convert_one(from, to, &value, sizeof(to_type)));	\
		EXPECT_TRUE((error) || value.new == (to_type)(number));			\
	} while (0)

TEST_F(migrate, a_number_converts_exactly_or_not_at_all)
{
	EXPECT_CONVERTS(0, "i8", int8_t, "i64", int64_t, -128);
	EXPECT_CONVERTS(0, "i64", int64_t, "i8", int8_t, -128);
	EXPECT_CONVERTS(ERANGE, "i64", int64_t, "i8", int8_t, -129);
	EXPECT_CONVERTS(ERANGE, "u8", uint8_t, "i8", int8_t, 128);
	EXPECT_CONVERTS(ERANGE, "i32", int32_t, "u64", uint64_t, -1);
	EXPECT_CONVERTS(ERANGE, "u64", uint64_t, "i64", int64_t, 1ULL << 63);
	EXPECT_CONVERTS(0, "i64", int64_t, "float", float, INT64_MIN);
	EXPECT_CONVERTS(ERANGE, "i32", int32_t, "float", float, 16777217);
	EXPECT_CONVERTS(0, "i32", int32_t, "double", double, -16777217);
	EXPECT_CONVERTS(0, "float", float, "double", double, 0.375);
	EXPECT_CONVERTS(ERANGE, "double", double, "float", float, 0.1);
	EXPECT_CONVERTS(0, "double", double, "i16", int16_t, -3.0);
	EXPECT_CONVERTS(ERANGE, "float", float, "i32", int32_t, 2.5);
	EXPECT_CONVERTS(0, "bool", uint8_t, "i32", int32_t, 1);
	EXPECT_CONVERTS(ERANGE, "u8", uint8_t, "bool", uint8_t, 2);
	EXPECT_CONVERTS(EPROTOTYPE, "u32", uint32_t, "handle", uint32_t, 0);
	EXPECT_SAYS("no rule makes handle of u32");
}

TEST_F(migrate, nothing_is_cut_short)
{
	char bytes[16] = "abcd";

	EXPECT_EQ(ERANGE, convert_one("string[8]", "string[4]", bytes, 0));
	EXPECT_EQ(0, convert_one("string[8]", "string[5]", bytes, 5));
	EXPECT_EQ(0, convert_one("string[3]", "string[9]", bytes, 9));
	EXPECT_STREQ("abc", bytes);
	EXPECT_EQ(ERANGE, convert_one("u8[8]", "u8[2]", bytes, 0));
	EXPECT_EQ(0, convert_one("u8[8]", "u8[3]", bytes, 0));
	EXPECT_EQ(EPROTOTYPE, convert_one("i32", "list<i32>", bytes, 0));
}

TEST_F(migrate, bytes_beyond_a_type_come_along_and_undescribed_ones_are_refused)
{
	struct oz_field field = FIELD("x", OZ_I32, 0, 0, 0);
	oz_handle box = oz_type_alloc(self->zone, oz_type_register(self->zone, "box", 8, 0, &field, 1), 0);
	struct oz_zone *loaded, *schema = schema_of("box y:i64[9] x:i32");

	box = oz_realloc(self->zone, box, 13, OZ_ZERO);
	memcpy(oz_ptr(self->zone, box + 8), "tail", 5);
	ASSERT_OK(oz_name_publish(self->zone, "box", box) || oz_save(self->zone, "save"));
	EXPECT_EQ(EPROTOTYPE, ERRNO_OF_NULL(load(schema, NULL)));
	EXPECT_SAYS("bytes 4 to 7");
	loaded = load(schema, RENAMES({ "box", "", NULL }, OZ_NO_HANDLES("box")));
	ASSERT_NE(NULL, loaded) TH_LOG("%s", oz_last_error());
	EXPECT_STREQ("tail", (char *)oz_ptr(loaded, oz_name_find(loaded, "box") + 80));
}

static int name_the_level(const struct oz_migration *migration, oz_handle old, oz_handle object, void *error)
{
	char text[16];

	errno = *(int *)error;
	if (errno || oz_type_of(migration->zone, object) != (int32_t)oz_type_find(migration->zone, "beast"))
		return errno;
	sprintf(text, "level %d", AT(int32_t, migration->old, old, "level"));
	return oz_text_set(migration->zone, &AT(struct oz_text, migration->zone, object, "level"), text, strlen(text));
}

static int mend_slots(const struct oz_migration *migration, void *arg UNUSED)
{
	oz_handle *slot = oz_ptr(migration->zone, oz_name_find(migration->zone, "slots"));

	slot[0] = oz_migrated(migration, slot[0]);
	slot[1] = oz_migrated(migration, slot[1]);
	return 0;
}

TEST_F(migrate, renames_and_hooks_do_the_rest)
{
	struct oz_rename renames[] = {
		{ "monster", NULL, "beast" }, { "unit", "hp", "health" }, { "beast", "level", NULL }, { "trap", NULL, NULL }, { NULL },
	};
	struct oz_zone *zone = self->zone, *loaded, *schema = schema_of("being health:i32 pad:u8[99]; beast<being level:text");
	int error = 0;
	struct oz_load_options options = {
		.schema = schema, .renames = renames, .convert = name_the_level, .finish = mend_slots, .arg = &error,
	};
	oz_handle rat, *slots = oz_ptr(zone, oz_name_find_or_create(zone, "slots", 0, 8, NULL, NULL));

	define(zone, "unit hp:i32; monster<unit level:i32; trap x:i32");
	slots[0] = field_at(zone, rat = named(zone, "monster", "rat"), "level");
	slots[1] = named(zone, "trap", "pit");
	AT(int32_t, zone, rat, "hp") = 7;
	AT(int32_t, zone, rat, "level") = 3;
	ASSERT_OK(oz_save(zone, "save"));

	EXPECT_EQ(EPROTOTYPE, ERRNO_OF_NULL(load(schema, renames + 1)));
	EXPECT_SAYS("type 'monster', which today's schema lacks");
	EXPECT_EQ(EINVAL, ERRNO_OF_NULL(load(schema, (struct oz_rename[]){ renames[0], { "unit", "hp", "helth" }, { NULL } })));
	EXPECT_SAYS("'helth'");
	error = EDOM;
	EXPECT_EQ(EDOM, ERRNO_OF_NULL(oz_load_with("save", NAME_UNLESS_LOCAL("world"), LOCAL_FLAG,
						   &options)));
	EXPECT_SAYS("the hook for object");
	error = 0;
	loaded = oz_load_with("save", NAME_UNLESS_LOCAL("world"), LOCAL_FLAG | OZ_RDONLY, &options);
	ASSERT_NE(NULL, loaded) TH_LOG("%s", oz_last_error());
	rat = oz_name_find(loaded, "rat");
	EXPECT_EQ(7, AT(int32_t, loaded, rat, "health"));
	EXPECT_TRUE(text_is(loaded, &AT(struct oz_text, loaded, rat, "level"), "level 3", 7));
	EXPECT_EQ(0, oz_name_find(loaded, "pit") | ((oz_handle *)oz_ptr(loaded, oz_name_find(loaded, "slots")))[1]);

	/* The same table leaves a later save alone, in which an old name has come back. */
	ASSERT_OK(oz_save(loaded, "save"));
	oz_close(loaded);
	loaded = load(schema_of("monster hp:i32; beast level:text hp:i32 health:i32 pad:u8[99]"),
		      RENAMES(renames[0], renames[1], renames[2], renames[3], OZ_NO_HANDLES("")));
	ASSERT_NE(NULL, loaded) TH_LOG("%s", oz_last_error());
	EXPECT_EQ(7, AT(int32_t, loaded, oz_name_find(loaded, "rat"), "health"));
	EXPECT_TRUE(text_is(loaded, &AT(struct oz_text, loaded, oz_name_find(loaded, "rat"), "level"), "level 3", 7));
}

static int replace_the_orc(const struct oz_migration *migration, oz_handle old UNUSED, oz_handle object UNUSED, void *calls)
{
	oz_handle orc = oz_name_find(migration->zone, "orc");

	if (!(*(int *)calls)++)
		MUST(!oz_free(migration->zone, orc) && oz_type_alloc(migration->zone, 2, 0) != orc);
	return 0;
}

TEST_F(migrate, a_rename_knows_every_name_of_its_type)
{
	const struct oz_rename renames[] = {
		{ "mob", NULL, "beast" }, { "monster", NULL, "beast" }, { "orc", NULL, "beast" }, { "being", "hp", "health" },
		{ "monster", "lv", "level" }, { "beast", "level", NULL }, { "beast", "x", NULL }, { NULL },
	};
	struct oz_zone *zone = self->zone, *loaded, *schema = schema_of("being health:i32; beast<being level:i8 foe:handle");
	int calls = 0;
	oz_handle mob, orc;

	define(zone, "mob hp:i32 lv:i32 foe:handle; orc hp:i16 lv:i16; beast x:i8");
	mob = named(zone, "mob", "mob");
	orc = named(zone, "orc", "orc");
	AT(int32_t, zone, mob, "hp") = 3;
	AT(int32_t, zone, mob, "lv") = 300;
	AT(oz_handle, zone, mob, "foe") = 0x9001;
	AT(int16_t, zone, orc, "lv") = 7;
	ASSERT_OK(oz_save(zone, "save"));
	loaded = load(schema, renames);
	ASSERT_NE(NULL, loaded) TH_LOG("%s", oz_last_error());
	EXPECT_EQ(3, AT(int32_t, loaded, mob, "health"));
	EXPECT_EQ(0, AT(int8_t, loaded, mob, "level") | AT(oz_handle, loaded, mob, "foe"));
	EXPECT_EQ(7, AT(int8_t, loaded, orc, "level"));

	EXPECT_NE(NULL, oz_load_with("save", NULL, UNNAMED,
				     &(struct oz_load_options){ .schema = schema, .renames = renames,
								.convert = replace_the_orc, .arg = &calls }));
	EXPECT_EQ(1, calls);
}

TEST_F(migrate, the_zone_grows_for_objects_and_for_storage)
{
	struct oz_zone *loaded;
	uint64_t count;
	char *name;

	define(self->zone, "tag name:string[16]");
	for (count = 0; (name = oz_ptr(self->zone, oz_type_alloc(self->zone, 1, 0))) && count < scaled(30000); count++)
		memcpy(name, "fifteen letters", 16);
	ASSERT_OK(oz_save(self->zone, "save"));
	for (int i = 0; i < 2; i++) {
		loaded = load(schema_of(i ? "tag name:text" : "tag name:string[2000]"), NULL);
		ASSERT_NE(NULL, loaded) TH_LOG("%s", oz_last_error());
		EXPECT_LE(count, stat_of(loaded).objects);
		EXPECT_LT(stat_of(loaded).size, MiB + 2 * stat_of(loaded).used_bytes);
		oz_close(loaded);
	}
	EXPECT_EQ(EFBIG, ERRNO_OF_NULL(load(schema_of("tag name:string[100000000]"), NULL)));
}

TEST_F(migrate, what_a_list_has_reserved_is_not_multiplied_and_its_contents_are_bounded)
{
	struct oz_zone *loaded, *schema = schema_of("cell x:u8 pad:u8[8191]; grid cells:list<cell>");
	struct oz_list *cells;

	define(self->zone, "cell x:u8; grid cells:list<cell>");
	cells = oz_ptr(self->zone, named(self->zone, "grid", "grid"));
	ASSERT_OK(oz_list_reserve(self->zone, cells, 600000) || oz_save(self->zone, "save"));
	loaded = load(schema, NULL);
	ASSERT_NE(NULL, loaded);
	oz_close(loaded);
	ASSERT_OK(oz_list_resize(self->zone, cells, 600000) || oz_save(self->zone, "save"));
	EXPECT_EQ(EFBIG, ERRNO_OF_NULL(load(schema, NULL)));
}

TEST_F(migrate, a_32_bit_process_converts_a_zone_that_it_can_map_only_once)
{
	struct oz_zone *loaded, *large = private_zone(2 * GiB, 0);

	define(large, "box x:i8");
	AT(int8_t, large, named(large, "box", "box"), "x") = -5;
	ASSERT_OK(oz_save(large, "save"));
	oz_close(large);
	loaded = load(schema_of("box x:i32"), NULL);
	ASSERT_NE(NULL, loaded) TH_LOG("%s", oz_last_error());
	EXPECT_EQ(-5, AT(int32_t, loaded, oz_name_find(loaded, "box"), "x"));
}

/* The library writes no such file. This one has a single frame, whose CRC continues the label's. */
static void forge_list(const struct oz_list *list, const struct oz_list *replacement)
{
	struct file file = read_file("save");
	char *body = file.bytes + 72, *end = file.bytes + file.size - 4;
	uint32_t crc;

	memcpy(memmem(body, end - body, list, sizeof(*list)), replacement, sizeof(*list));
	memcpy(&crc, body - 4, sizeof(crc));
	crc = crc32(crc, (unsigned char *)body, end - body);
	memcpy(end, &crc, sizeof(crc));
	write_file("save", file.bytes, file.size);
}

TEST_F(migrate, shared__storage_that_two_containers_have_is_refused)
{
	struct guild *guild = guild_fill(self->zone, guild_alloc(self->zone, 0), 1);
	struct guild *other = guild_fill(self->zone, guild_alloc(self->zone, 0), 1);

	ASSERT_OK(oz_save(self->zone, "save"));
	forge_list(&other->ranks, &guild->ranks);
	define(self->zone, "new x:i32");
	EXPECT_EQ(EUCLEAN, ERRNO_OF_NULL(load(self->zone, NULL)));
	EXPECT_SAYS("guild.ranks: it is damaged, or shares its storage");
}

TEST_F(migrate, every_fixture_goes_to_other_types_and_back)
{
	static const char *const files[] = { "saves/v1.ozs", "saves/v1-layers.ozs", "saves/v1-containers.ozs", "saves/v2.ozs" };

	for (size_t i = 0; i < ARRAY_SIZE(files); i++) {
		struct oz_zone *save = oz_save_open(built_path(0, files[i])), *loaded;

		ASSERT_OK(shell("cp %s save && cp save first", built_path(0, files[i])));
		for (int back = 0; back < 2; back++) {
			struct oz_rename entries[192], *next = entries;

			for (const struct oz_rename *its = shifted_renames(save); its->type; its++)
				*next++ = *its;
			for (oz_type id = 1; back && oz_type_get(save, id); id++) {
				*next = (struct oz_rename){ oz_type_get(save, id)->name, NULL, NULL };
				ASSERT_LT(0, asprintf((char **)&next++->field, "new%u", id));
			}
			next->type = NULL;
			loaded = load(back ? save : shifted_schema(save, private_zone(MiB, 0)), entries);
			ASSERT_OK(!loaded || oz_check(loaded) || oz_save(loaded, "save"));
			oz_close(loaded);
		}
		/* Objects have moved, so handles differ. */
		EXPECT_EQ(stat_of(save).object_bytes, stat_of(oz_save_open("save")).object_bytes);
		EXPECT_EQ(0, shell("for f in first save; do objzone check ./$f | tail -n 1; objzone show ./$f | sed -n '/^Names/,$p' | cut -c14- | "
				   "while read -r name; do objzone show ./$f \"$name\"; done 2>&1 | sed 's/0x[0-9a-f]*//g' | md5sum; done | "
				   "sort -u | wc -l | grep -qx 2"));
	}
}

TEST_HARNESS_MAIN
