// SPDX-License-Identifier: GPL-2.0
/* The kinds that are given as text: their values, their spellings, and descriptions that say more or less. */
#include <objzone/save.h>

#include "guild.h"
#include "harness.h"
#include "rich.h"
#include "schema.h"

FIXTURE(rich) {
	struct oz_zone *zone;
	struct unit *unit;
};

FIXTURE_SETUP(rich)
{
	enter_scratch();
	self->zone = private_zone(MiB, 0);
	self->unit = unit_make(self->zone, "ulf", 20);
}

FIXTURE_TEARDOWN(rich)
{
}

static int64_t number_at(struct oz_zone *zone, const char *path)
{
	struct oz_cursor part = part_of(zone, "ulf", path);
	struct oz_scalar scalar;

	MUST(oz_cursor_read(&part, &scalar) > 0);
	return scalar.as.integer;
}

static int write_at(struct oz_zone *zone, const char *path, struct oz_scalar scalar)
{
	struct oz_cursor part = part_of(zone, "ulf", path);

	return ERRNO_OF(oz_cursor_write(&part, &scalar));
}

#define NUMBER(number)	((struct oz_scalar){ .as.integer = (number), .form = OZ_FORM_SIGNED })
#define WORDS(text)	((struct oz_scalar){ .as.bytes = (text), strlen(text), OZ_FORM_BYTES })
#define HANDLE(handle)	((struct oz_scalar){ .as.bits = (handle), .form = OZ_FORM_HANDLE })

TEST_F(rich, each_kind_reads_as_c_has_it)
{
	struct oz_zone *zone = second_client_or_self(self->zone, 0);
	struct oz_cursor part = part_of(zone, "ulf", "state");
	char text[64];

	EXPECT_EQ(17, number_at(zone, "level"));
	EXPECT_EQ(-2, number_at(zone, "mood"));
	EXPECT_EQ(6, number_at(zone, "grid[1][2]"));
	EXPECT_EQ(4, number_at(zone, "to.y"));
	EXPECT_EQ(THIEF, number_at(zone, "rows[0][0]"));
	oz_enum_format(&part, WET | COLD | 64, text, sizeof(text));
	EXPECT_STREQ("WET|COLD|0x40", text);
	part = part_of(zone, "ulf", "is_seen");
	EXPECT_EQ(OZ_FORM_BOOL, oz_cursor_form(&part));
	part = part_of(zone, "ulf", "bounty");
	ASSERT_EQ(1, oz_cursor_unwrap(&part, &part));
	EXPECT_EQ(50, *(int16_t *)part.address);
	ASSERT_OK(oz_cursor_open(zone, oz_name_find(zone, "ulf"), &part));
	EXPECT_EQ(ENOENT, ERRNO_OF(oz_cursor_find(&part, "foe", &part)));
}

TEST_F(rich, a_write_changes_its_own_bits_or_is_refused)
{
	struct oz_zone *zone = self->zone;
	struct unit *unit = self->unit;

	EXPECT_EQ(0, write_at(zone, "level", NUMBER(31)) || write_at(zone, "mood", NUMBER(-4)));
	EXPECT_EQ(ERANGE, write_at(zone, "level", NUMBER(32)));
	EXPECT_EQ(ERANGE, write_at(zone, "mood", NUMBER(4)));
	EXPECT_TRUE(unit->level == 31 && unit->mood == -4);
	EXPECT_EQ(0, write_at(zone, "job", WORDS("THIEF")) || write_at(zone, "state", WORDS(" COLD | WET ")));
	EXPECT_NE(0, write_at(zone, "job", WORDS("BARD")));
	EXPECT_SAYS("WARRIOR, THIEF, CLERIC");
	EXPECT_TRUE(unit->job == THIEF && unit->state == (WET | COLD));
	EXPECT_EQ(EPERM, write_at(zone, "mutex", NUMBER(1)));
}

TEST_F(rich, a_typed_handle_takes_only_its_target)
{
	struct oz_zone *zone = self->zone;
	oz_handle cell = oz_type_alloc(zone, oz_type_find(zone, "cell"), 0);
	oz_handle pack = oz_type_alloc_array(zone, unit_type(zone), 3, 0);
	struct unit copy = { .friend = cell };

	EXPECT_EQ(EPROTOTYPE, write_at(zone, "friend", HANDLE(cell)));
	EXPECT_EQ(EPROTOTYPE, write_at(zone, "friend", HANDLE(pack + 4)));
	EXPECT_EQ(EPROTOTYPE, write_at(zone, "score", HANDLE(oz_handle_of(zone, &self->unit->state))));
	EXPECT_EQ(EPROTOTYPE, ERRNO_OF(oz_assign(zone, OZ_STRUCT_OF(unit_type(zone)), self->unit, &copy)));
	EXPECT_EQ(17, self->unit->level + 0);
	EXPECT_EQ(0, write_at(zone, "friend", HANDLE(pack + 2 * sizeof(copy))) || write_at(zone, "score", HANDLE(cell + 2)));
}

TEST_F(rich, assignment_and_rollback_leave_a_lock_alone)
{
	struct oz_zone *zone = self->zone;
	struct oz_txlock *lock = oz_ptr(zone, must_alloc(zone, sizeof(*lock), 0));
	struct unit *unit = self->unit, *other = unit_make(zone, "other", 1);
	struct oz_tx *tx;

	ASSERT_OK(oz_mutex_lock(zone, &other->mutex, 0) || oz_assign(zone, OZ_STRUCT_OF(unit_type(zone)), unit, other));
	EXPECT_EQ(0, oz_mutex_lock(zone, &unit->mutex, 0));
	ASSERT_OK(oz_assign(zone, OZ_STRUCT_OF(unit_type(zone)), other, NULL));
	EXPECT_EQ(0, oz_mutex_unlock(zone, &other->mutex));

	tx = oz_tx_begin(zone, lock, 0);
	ASSERT_OK(!tx || oz_tx_touch(tx, unit, sizeof(*unit)) || oz_mutex_unlock(zone, &unit->mutex));
	unit->level = 1;
	oz_tx_abort(tx);
	EXPECT_EQ(17, unit->level + 0);
	EXPECT_EQ(0, oz_mutex_lock(zone, &unit->mutex, 0));
}

TEST_F(rich, an_array_of_objects_frees_and_saves_each_element)
{
	struct oz_zone *zone = self->zone, *loaded;
	uint32_t storage = count_storage(zone);
	oz_handle pack = oz_type_alloc_array(zone, unit_type(zone), 3, 0);
	struct unit *units = oz_ptr(zone, pack);

	ASSERT_OK(oz_assign(zone, OZ_STRUCT_OF(unit_type(zone)), &units[2], self->unit) || oz_name_publish(zone, "pack", pack));
	ASSERT_OK(oz_save(zone, "save"));
	loaded = oz_load("save", NULL, UNNAMED);
	ASSERT_NE(NULL, loaded);
	EXPECT_EQ(THIEF, *(uint8_t *)part_of(loaded, "pack", "[2].rows[0][0]").address);
	ASSERT_OK(oz_free(zone, pack));
	EXPECT_EQ(storage, count_storage(zone));
	EXPECT_EQ(EFBIG, ERRNO_OF_NULL(oz_type_alloc_array(zone, unit_type(zone), SIZE_MAX / 8, 0)));
}

struct gappy {
	uint8_t first;
	int32_t second;
	char name[8];
	uint8_t last;
};

static const struct oz_field gappy_fields[] = {
	OZ_FIELD(struct gappy, first, OZ_U8), OZ_FIELD(struct gappy, second, OZ_I32),
	OZ_FIELD(struct gappy, name, OZ_STRING), OZ_FIELD(struct gappy, last, OZ_U8),
};

static size_t count_set(const void *bytes, size_t size)
{
	size_t count = 0;

	while (size--)
		count += !!((const char *)bytes)[size];
	return count;
}

TEST_F(rich, a_save_clears_padding_and_keeps_every_other_byte)
{
	for (uint32_t flags = 0; flags <= OZ_WHOLE; flags += OZ_WHOLE) {
		struct oz_zone *zone = private_zone(MiB, 0), *loaded;
		const struct oz_type_spec spec = { OZ_SPEC("gappy", struct gappy, gappy_fields), .flags = flags };
		const size_t kept = flags ? 13 : sizeof(struct gappy) - 1;
		struct gappy dirty, *object = oz_ptr(zone, oz_name_find_or_create(zone, "one", oz_type_define(zone, &spec), 0, NULL, NULL));
		struct oz_list *list;

		define(zone, "holder all:list<gappy>");
		list = oz_ptr(zone, oz_name_find_or_create(zone, "many", oz_type_find(zone, "holder"), 0, NULL, NULL));
		memset(&dirty, 0xee, sizeof(dirty));
		dirty.name[1] = '\0';
		memcpy(object, &dirty, sizeof(dirty));
		memcpy(oz_list_append(zone, list, NULL, sizeof(dirty)), &dirty, sizeof(dirty));
		ASSERT_OK(oz_save(zone, "save"));
		loaded = oz_load("save", NULL, UNNAMED);
		EXPECT_EQ(kept, count_set(oz_ptr(loaded, oz_name_find(loaded, "one")), sizeof(dirty)));
		EXPECT_EQ(kept, count_set(part_of(loaded, "many", "all[0]").address, sizeof(dirty)));
	}
}

TEST_F(rich, a_save_has_only_the_selected_member_of_a_union)
{
	struct unit *unit;

	self->unit->bounty.has_value = false;
	ASSERT_OK(oz_save(self->zone, "save"));
	unit = part_of(oz_load("save", NULL, UNNAMED), "ulf", "mutex").address;
	EXPECT_TRUE(unit->to.y == 4 && !unit->bounty.value && unit->level == 17 && unit->mood == -2);
}

static const char *kind_of(struct oz_zone *zone, const char *type, const char *field)
{
	static char text[256];
	struct oz_cursor cursor;

	oz_cursor_field(zone, text, oz_type_field(zone, oz_type_find(zone, type), field), &cursor);
	oz_cursor_format(&cursor, text, sizeof(text));
	return text;
}

TEST(saying_more_or_less_is_no_change)
{
	static const char less[] = "npc guard:u32 lock:u32[4] job:i32 friend:handle fog:u8[6] kin:list<ref>";
	static const char more[] = "npc guard:mutex lock:txlock job:job friend:handle<npc> fog:u8[2][3] kin:list<ref<npc>>";
	static const struct oz_enumerator jobs[] = { { 0, "warrior" }, { 1, "thief" }, { 2, "bard" } };

	enter_scratch();
	for (int is_less_first = 0; is_less_first < 2; is_less_first++) {
		struct oz_zone *zone = private_zone(MiB, 0), *other = second_client_or_self(zone, 0), *loaded;
		int64_t checksum;

		ASSERT_OK(oz_enum_define(zone, "job", OZ_I32, 0, jobs, 2));
		define(zone, is_less_first ? less : more);
		checksum = oz_schema_checksum(zone);
		ASSERT_OK(oz_enum_define(other, "job", OZ_I32, 0, jobs, 3));
		define(other, is_less_first ? more : less);
		EXPECT_EQ(checksum, oz_schema_checksum(other));
		ASSERT_OK(oz_save(zone, "save"));
		loaded = oz_load("save", NULL, UNNAMED);
		EXPECT_STREQ("list<ref<npc>>", kind_of(loaded, "npc", "kin"));
		EXPECT_STREQ("u8[2][3]", kind_of(loaded, "npc", "fog"));
		EXPECT_STREQ("txlock", kind_of(loaded, "npc", "lock"));
	}
}

static oz_type define_one(struct oz_zone *zone, const char *type, const char *kind)
{
	const struct oz_field field = { .name = "field", .offset = OZ_AUTO, .text = kind };

	return oz_type_register(zone, type, 0, 0, &field, 1);
}

TEST(saying_something_else_is_a_change)
{
	static const char *const pairs[][2] = {
		{ "mutex", "event" }, { "handle<orc>", "handle<elf>" }, { "enum job{ a, b }", "enum job{ b, a }" },
		{ "enum job<u32>{ a }", "flags job{ a }" }, { "u8[2][3]", "u8[3][2]" }, { "u32:3", "u32:4" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(pairs); i++) {
		struct oz_zone *zone = private_zone(MiB, 0);

		ASSERT_NE(0, oz_type_alloc(zone, define_one(zone, "box", pairs[i][0]), 0));
		EXPECT_EQ(EPROTOTYPE, ERRNO_OF_NULL(define_one(zone, "box", pairs[i][1]))) TH_LOG("%s", pairs[i][1]);
		EXPECT_SAYS("'field'");
	}
}

TEST(an_enumerator_can_change_while_no_object_holds_it)
{
	for (int is_held = 0; is_held < 2; is_held++) {
		struct oz_zone *zone = private_zone(MiB, 0);
		oz_type type = define_one(zone, "box", "enum job{ warrior, thief, count }");

		*(int32_t *)oz_ptr(zone, oz_type_alloc(zone, type, 0)) = is_held ? 2 : 1;
		EXPECT_EQ(is_held ? 0 : type, define_one(zone, "box", "enum job{ warrior, thief, bard, count }"));
	}
}

TEST_F(rich, a_kind_as_people_type_it_means_the_clean_one)
{
	static const char *const spellings[][2] = {
		{ "List<I32>", "list<i32>" }, { "map<text, i32>", "map<text,i32>" }, { "int32_t", "i32" },
		{ "std::vector<std::string>", "list<text>" }, { "unsigned char", "u8" }, { "char[16]", "string[16]" },
		{ "oz::ptr<struct unit>", "handle<unit>" }, { "std::array<float, 3>", "float[3]" }, { "OZ_U64", "u64" },
		{ "\xef\xbb\xbf list\xc2\xa0< f64 >\r\n", "list<double>" }, { "enum job", "job" },
		{ "flags mood { glad = 1U << 0, sad = 1 << 4, }", "mood" },
		{ "std::optional< std::pair<int, cell> >", "optional<pair<i32,cell>>" },
	};
	static const char *const wrong[][2] = {
		{ "long", "no fixed size" }, { "size_t", "no fixed size" }, { "unit *", "handle<T>" }, { "Cell", "there is 'cell'" },
		{ "string", "needs a size" }, { "optional<text>", "cannot hold a container" }, { "list<i32", "needs '>'" },
		{ "i32[0]", "from [1] up" }, { "float:3", "bit-field" }, { "enum e<u8>{ a = 256 }", "does not fit u8" },
		{ "map<unit,i32>", "a key has to be" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(spellings); i++) {
		char name[8];

		sprintf(name, "t%zu", i);
		ASSERT_NE(0, define_one(self->zone, name, spellings[i][0])) TH_LOG("%s", oz_last_error());
		EXPECT_STREQ(spellings[i][1], kind_of(self->zone, name, "field"));
	}
	for (size_t i = 0; i < ARRAY_SIZE(wrong); i++) {
		EXPECT_EQ(EINVAL, ERRNO_OF_NULL(define_one(self->zone, "wrong", wrong[i][0])));
		EXPECT_SAYS(wrong[i][1]);
	}
}

TEST_F(rich, an_element_of_a_map_stays_put_and_a_walk_sees_it_once)
{
	struct oz_zone *zone = self->zone;
	struct oz_map *seen = &self->unit->seen;
	struct oz_map_entry entry = { 0 }, first;
	int visits[20] = { 0 };
	int16_t added = 0;

	ASSERT_EQ(1, oz_map_get(zone, seen, &(struct cell){ 3, -1 }, sizeof(struct cell), &first));
	while (oz_map_next(zone, seen, &entry) > 0) {
		if (((const struct cell *)entry.key)->y != -1)
			continue;
		visits[*(int32_t *)entry.value]++;
		for (int i = 0; i < 100; i++)
			ASSERT_NE(NULL, oz_map_put(zone, seen, &(struct cell){ added++, 0 }, sizeof(struct cell), NULL, 4));
	}
	for (size_t i = 0; i < ARRAY_SIZE(visits); i++)
		EXPECT_EQ(1, visits[i]);
	ASSERT_EQ(1, oz_map_get(zone, seen, &(struct cell){ 3, -1 }, sizeof(struct cell), &entry));
	EXPECT_EQ(first.value, entry.value);
}

TEST_HARNESS_MAIN
