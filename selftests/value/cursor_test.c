// SPDX-License-Identifier: GPL-2.0
/* The cursor: walking, reading and writing values by their description. */
#include <float.h>
#include <math.h>

#include <objzone/save.h>
#include <objzone/tx.h>
#include <objzone/value.h>
#include <objzone/view.h>

#include "guild.h"
#include "harness.h"
#include "schema.h"

#define SCALAR(name, member, value) \
	(&(struct oz_scalar){ .as.member = (value), .form = OZ_FORM_##name })
#define SIGNED(value)	SCALAR(SIGNED, integer, value)
#define UNSIGNED(value)	SCALAR(UNSIGNED, bits, value)
#define REAL(value)	SCALAR(REAL, real, value)
#define BYTES(text) \
	(&(struct oz_scalar){ { .bytes = (text) }, sizeof(text) - 1, OZ_FORM_BYTES, 0 })

/* A new object of the type "it", which is the last of @types. */
static struct oz_cursor make(const char *types)
{
	struct oz_zone *zone = private_zone(MiB, 0);
	struct oz_cursor object;

	define(zone, types);
	MUST(!oz_cursor_open(zone, oz_type_alloc(zone, oz_type_find(zone, "it"), 0), &object));
	return object;
}

static struct oz_cursor make_guild(int32_t count)
{
	struct oz_zone *zone = private_zone(MiB, 0);
	struct guild *guild = guild_fill(zone, guild_alloc(zone, 0), count);
	struct oz_cursor object;

	MUST(!oz_cursor_open(zone, oz_handle_of(zone, guild), &object));
	return object;
}

static struct oz_cursor at(struct oz_cursor outer, const char *path)
{
	MUST(!oz_cursor_find(&outer, path, &outer));
	return outer;
}

static struct oz_scalar get(struct oz_cursor outer, const char *path)
{
	struct oz_cursor value = at(outer, path);
	struct oz_scalar scalar;

	MUST(oz_cursor_read(&value, &scalar) == oz_cursor_form(&value));
	return scalar;
}

/* Returns 0 or the errno. */
static int set(struct oz_cursor outer, const char *path, const struct oz_scalar *scalar)
{
	struct oz_cursor value = at(outer, path);

	return oz_cursor_write(&value, scalar) ? errno : 0;
}

static int error_of_path(struct oz_cursor outer, const char *path)
{
	return oz_cursor_find(&outer, path, &outer) ? errno : 0;
}

static bool same(struct oz_scalar scalar, const struct oz_scalar *bytes)
{
	return scalar.form == OZ_FORM_BYTES && scalar.length == bytes->length &&
	       !memcmp(scalar.as.bytes, bytes->as.bytes, scalar.length);
}

TEST(a_path_leads_through_structs_lists_and_maps)
{
	struct oz_cursor guild = make_guild(5);

	EXPECT_TRUE(same(get(guild, "motto"), BYTES("iron\0will")));
	EXPECT_EQ(3, get(guild, "bag[2].id").as.integer);
	EXPECT_EQ(2, get(guild, ".bag[2][\"marks\"][1]").as.integer);
	EXPECT_EQ(4, get(guild, "stock[-4].id").as.integer);
	EXPECT_EQ(5, get(guild, "dues[\"smith5\"]").as.integer);
	EXPECT_EQ(5, get(guild, "dues.smith5").as.integer);
	EXPECT_EQ(&((struct guild *)guild.address)->banner.marks,
		  at(guild, "banner.marks").address);
	EXPECT_EQ(guild.address, at(guild, "").address);
}

TEST(a_path_that_leads_nowhere_says_how_far_it_got)
{
	static const char *const missing[] = {
		"mott", "bag[5]", "bag[-1]", "bag[4294967296]", "stock[4]", "dues[\"\"]",
		"stock[18446744073709551615]", "[\"\"]",
	}, *const wrong[] = {
		"bag[", "bag[]", "bag[1", "bag[1]id", "bag..id", "bag.", "dues[\"a]", "dues[\"",
		"dues[\"a\"b\"]", "bag[18446744073709551616]", "stock[-9223372036854775809]", "[0]",
		"bag.id", "dues[1]", "motto[0]", "ranks[0][0]",
	};
	struct oz_cursor guild = make_guild(5);

	for (size_t i = 0; i < ARRAY_SIZE(missing); i++) {
		EXPECT_EQ(ENOENT, error_of_path(guild, missing[i])) TH_LOG("%s", missing[i]);
	}
	for (size_t i = 0; i < ARRAY_SIZE(wrong); i++) {
		EXPECT_EQ(EINVAL, error_of_path(guild, wrong[i])) TH_LOG("%s", wrong[i]);
	}
	EXPECT_EQ(0, oz_cursor_get(&guild, BYTES("motto\0"), &guild));
	EXPECT_EQ(ENOENT, error_of_path(guild, "bag[7].name"));
	EXPECT_SAYS("nothing at 'bag[7]'");
}

TEST(fields_come_by_offset_with_inherited_ones_first)
{
	struct oz_cursor it = make("top a:i8 b:i32[3]; mid<top; it<mid c:vec3 d:string[2][4]");
	struct oz_part part = { .position = 0 }, found;
	char names[8] = "";

	EXPECT_EQ(4, oz_cursor_length(&it));
	for (uint32_t i = 0; oz_cursor_next(&it, &part) == 1; i++) {
		const struct oz_field *field = oz_type_field_nth(it.zone, OZ_KIND_TYPE(it.kind), i);

		strncat(names, part.key.as.bytes, part.key.length);
		EXPECT_EQ((char *)it.address + field->offset, part.value.address);
		ASSERT_EQ(1, oz_cursor_seek(&it, part.value.address, &found));
		EXPECT_EQ(part.position, found.position);
	}
	EXPECT_STREQ("abcd", names);
	EXPECT_EQ(ENOENT, ERRNO_OF_NULL(oz_type_field_nth(it.zone, OZ_KIND_TYPE(it.kind), 4)));
	EXPECT_EQ(0, oz_cursor_seek(&it, (char *)it.address + 1, &found));
	EXPECT_EQ(OZ_FORM_ARRAY, get(it, "d").form);
	EXPECT_EQ((char *)it.address + 12, at(it, "b[2]").address);
	EXPECT_EQ((char *)it.address + 24, at(it, "c[2]").address);
	EXPECT_EQ((char *)it.address + 32, at(it, "d[1]").address);
	EXPECT_EQ(ENOENT, error_of_path(it, "c[3]"));
}

TEST(an_integer_takes_exactly_its_range)
{
	struct oz_cursor it = make("it i8:i8 u8:u8 i16:i16 u16:u16 "
				   "i32:i32 u32:u32 i64:i64 u64:u64");
	struct oz_part part = { .position = 0 };

	while (oz_cursor_next(&it, &part) == 1) {
		bool is_signed = *part.key.as.bytes == 'i';
		uint64_t most = UINT64_MAX >> (64 - 8 * part.value.size + is_signed);
		int64_t least = is_signed ? -(int64_t)most - 1 : 0;

		EXPECT_EQ(0, set(part.value, "", SIGNED(least)));
		EXPECT_EQ(least, get(part.value, "").as.integer);
		EXPECT_EQ(0, set(part.value, "", UNSIGNED(most)));
		EXPECT_TRUE(most == UINT64_MAX ||
			    set(part.value, "", UNSIGNED(most + 1)) == ERANGE);
		EXPECT_TRUE(least == INT64_MIN || set(part.value, "", SIGNED(least - 1)) == ERANGE);
		EXPECT_EQ(ERANGE, set(part.value, "", REAL(0.5)));
		EXPECT_EQ(ERANGE, set(part.value, "", REAL(NAN)));
		EXPECT_EQ(EINVAL, set(part.value, "", BYTES("1")));
		EXPECT_EQ(most, get(part.value, "").as.bits);
	}
	EXPECT_EQ(8, part.position);
	EXPECT_EQ(ERANGE, set(it, "i8", SIGNED(-300)));
	EXPECT_SAYS("-300 does not fit i8");
}

TEST(only_a_real_is_rounded_and_only_to_a_float)
{
	struct oz_cursor it = make("it f:float d:double b:bool h:handle r:ref v:vec3");

	EXPECT_EQ(0, set(it, "f", REAL(0.1)));
	EXPECT_EQ(ERANGE, set(it, "f", REAL(2.0 * FLT_MAX)));
	EXPECT_EQ(ERANGE, set(it, "f", SIGNED((1 << 24) + 1)));
	EXPECT_TRUE(get(it, "f").as.real == (float)0.1);
	EXPECT_EQ(0, set(it, "f", REAL(-INFINITY)));
	EXPECT_EQ(0, set(it, "d", SIGNED(-(1 << 24) - 1)));
	EXPECT_TRUE(get(it, "d").as.real == -16777217);
	EXPECT_EQ(ERANGE, set(it, "b", SIGNED(2)));
	EXPECT_EQ(0, set(it, "b", SCALAR(BOOL, bits, 256)));
	EXPECT_EQ(1, get(it, "b").as.bits);
	EXPECT_EQ(EINVAL, set(it, "h", UNSIGNED(17)));
	EXPECT_EQ(ERANGE, set(it, "h", SCALAR(HANDLE, bits, 1ULL << 32)));
	EXPECT_EQ(0, set(it, "r", SCALAR(REF, bits, UINT64_MAX)));
	EXPECT_EQ(UINT64_MAX, get(it, "r").as.bits);
	EXPECT_EQ(0, set(it, "v", SCALAR(VEC3, vec3.y, 2)));
	EXPECT_EQ(0, set(it, "v[2]", SIGNED(3)));
	EXPECT_TRUE(get(it, "v[1]").as.real == 2 && get(it, "v").as.vec3.z == 3);
	EXPECT_EQ(EINVAL, set(it, "", SIGNED(0)));
}

TEST(a_string_keeps_its_nul_and_text_takes_any_bytes)
{
	struct oz_cursor it = make("it s:string[4] t:text[2]");

	EXPECT_EQ(0, set(it, "s", BYTES("abc")));
	EXPECT_EQ(ERANGE, set(it, "s", BYTES("wxyz")));
	EXPECT_EQ(ERANGE, set(it, "s", BYTES("w\0y")));
	EXPECT_TRUE(same(get(it, "s"), BYTES("abc")));
	EXPECT_EQ(0, set(it, "s", BYTES("z")));
	EXPECT_EQ(0, memcmp(it.address, "z\0\0", 4));
	memcpy(it.address, "full", 4);
	EXPECT_TRUE(same(get(it, "s"), BYTES("full")));

	EXPECT_EQ(0, set(it, "t[1]", BYTES("w\0y")));
	EXPECT_EQ(EINVAL, set(it, "t[1]", SIGNED(1)));
	EXPECT_EQ(EINVAL, set(it, "t", BYTES("w")));
	EXPECT_TRUE(same(get(it, "t[0]"), BYTES("")) && same(get(it, "t[1]"), BYTES("w\0y")));
}

TEST(elements_are_added_and_removed_by_key)
{
	struct oz_cursor it = make("it l:list<text> m:map<i8,u16>");
	struct oz_cursor list = at(it, "l"), map = at(it, "m"), element;
	struct oz_part part = { .position = 0 };
	uint16_t number = 9;

	ASSERT_OK(oz_cursor_add(&list, NULL, NULL, &element));
	EXPECT_EQ(0, set(element, "", BYTES("last")));
	ASSERT_OK(oz_cursor_add(&list, SIGNED(0), &element, NULL));
	EXPECT_EQ(0, set(list, "[0]", BYTES("first")));
	EXPECT_EQ(ERANGE, ERRNO_OF(oz_cursor_add(&list, SIGNED(3), NULL, NULL)));
	EXPECT_EQ(0, oz_cursor_remove(&list, SIGNED(2)));
	EXPECT_EQ(1, oz_cursor_remove(&list, SIGNED(0)));
	EXPECT_TRUE(same(get(list, "[0]"), BYTES("last")));
	EXPECT_EQ(1, oz_cursor_length(&list));

	ASSERT_OK(oz_cursor_element(&map, &element));
	element.address = &number;
	ASSERT_OK(oz_cursor_add(&map, SIGNED(-128), &element, NULL));
	EXPECT_EQ(ERANGE, ERRNO_OF(oz_cursor_add(&map, SIGNED(128), NULL, NULL)));
	EXPECT_EQ(EINVAL, ERRNO_OF(oz_cursor_add(&map, NULL, NULL, NULL)));
	EXPECT_EQ(EINVAL, ERRNO_OF(oz_cursor_add(&list, NULL, &element, NULL)));
	EXPECT_EQ(EINVAL, ERRNO_OF(oz_cursor_add(&it, BYTES("l"), NULL, NULL)));
	EXPECT_EQ(0, oz_cursor_remove(&map, SIGNED(128)));
	ASSERT_EQ(1, oz_cursor_next(&map, &part));
	EXPECT_EQ(-128, part.key.as.integer);
	EXPECT_EQ(9, get(part.value, "").as.bits);
	EXPECT_EQ(1, oz_cursor_remove(&map, &part.key));
	EXPECT_EQ(0, oz_cursor_next(&map, &part));
}

TEST(clearing_frees_all_the_storage_inside)
{
	struct oz_cursor it = make("base t:text[2]; it<base u:base[2]");
	struct oz_cursor guild = make_guild(9), array;

	ASSERT_OK(oz_cursor_clear(&guild));
	EXPECT_EQ(0, count_storage(guild.zone));
	EXPECT_EQ(0, get(guild, "banner.id").as.integer);

	EXPECT_EQ(0, set(it, "t[1]", BYTES("stays")) | set(it, "u[1].t[1]", BYTES("goes")));
	array = at(it, "u");
	ASSERT_OK(oz_cursor_clear(&array));
	EXPECT_EQ(1, count_storage(it.zone));
	ASSERT_OK(oz_destroy(it.zone, oz_handle_of(it.zone, it.address)));
	EXPECT_EQ(0, count_storage(it.zone));
}

TEST(a_transaction_takes_writes_back)
{
	struct oz_cursor it = make("it lock:u32[4] n:i16 s:string[8] t:text"), copy = at(it, "n");
	struct oz_tx *tx = oz_tx_begin(it.zone, it.address, -1);
	int16_t private = 0;

	ASSERT_NE(NULL, tx);
	copy.address = &private;
	EXPECT_EQ(0, set(it, "n", SIGNED(7)) | set(it, "s", BYTES("s")) | set(it, "t", BYTES("t")));
	EXPECT_EQ(0, set(copy, "", SIGNED(8)));
	EXPECT_EQ(EBUSY, set(it, "lock[0]", SIGNED(0)));
	EXPECT_EQ(EBUSY, set(it, "lock[3]", SIGNED(0)));
	EXPECT_EQ(EBUSY, ERRNO_OF(oz_cursor_clear(&it)));
	oz_tx_abort(tx);
	EXPECT_EQ(0, get(it, "n").as.integer + get(it, "s").length + get(it, "t").length);
	EXPECT_EQ(8, private);
}

TEST(damage_and_what_cannot_be_reached_are_refused)
{
	struct oz_cursor guild = make_guild(2);
	struct oz_cursor ranks = at(guild, "ranks"), motto = at(guild, "motto");
	oz_handle handle = oz_handle_of(guild.zone, guild.address);
	struct oz_zone *snapshot = oz_snapshot(guild.zone);
	struct guild *raw = guild.address;
	struct oz_scalar scalar;
	struct oz_cursor copy;

	ASSERT_OK(oz_cursor_open(snapshot, handle, &copy));
	EXPECT_EQ(EROFS, set(copy, "bag[1].id", SIGNED(0)));
	EXPECT_EQ(EROFS, ERRNO_OF(oz_cursor_clear(&copy)));
	EXPECT_EQ(2, get(copy, "bag[1].id").as.integer);
	EXPECT_EQ(EINVAL, ERRNO_OF(oz_cursor_open(guild.zone, oz_alloc(guild.zone, 64, 0), &copy)));
	EXPECT_SAYS("has no type");

	raw->ranks = raw->bag;
	raw->motto.storage += 1ULL << 32;
	EXPECT_EQ(EUCLEAN, ERRNO_OF(oz_cursor_length(&ranks)));
	EXPECT_EQ(EUCLEAN, ERRNO_OF(oz_cursor_add(&ranks, NULL, NULL, NULL)));
	EXPECT_EQ(EUCLEAN, ERRNO_OF(oz_cursor_read(&motto, &scalar)));
}

TEST(a_struct_of_another_zone_is_not_added)
{
	struct oz_cursor ours = make_guild(1), theirs = make_guild(1);
	struct oz_cursor bag = at(ours, "bag"), banner = at(theirs, "banner");
	struct oz_cursor small = make("it n:i32"), list = make("big n:i32[16]; it l:list<big>");

	list = at(list, "l");
	EXPECT_EQ(EXDEV, ERRNO_OF(oz_cursor_add(&bag, NULL, &banner, NULL)));
	EXPECT_EQ(EXDEV, ERRNO_OF(oz_cursor_add(&list, NULL, &small, NULL)));
}

TEST(private_memory_can_be_cleared_beside_a_read_only_zone)
{
	struct oz_cursor it = make("it n:i32"), number = at(it, "n");
	int32_t value = 7;

	number.zone = oz_snapshot(it.zone);
	number.address = &value;
	ASSERT_OK(oz_cursor_clear(&number));
	EXPECT_EQ(0, value);
}

TEST(shared__a_view_has_the_values_that_are_pinned)
{
	struct oz_cursor guild = make_guild(2), banner = at(guild, "banner"), whole;
	struct oz_zone *view = oz_view_open_fd(oz_share(guild.zone, 0), 0, MiB);
	oz_handle handle = oz_handle_of(guild.zone, banner.address);
	struct oz_pin pin;

	ASSERT_NE(NULL, view);
	EXPECT_EQ(ENOTSUP, ERRNO_OF(oz_cursor_open(view, handle, &whole)));
	banner.zone = view;
	banner.address = oz_pin(view, handle, banner.size, &pin);
	EXPECT_EQ(0, set(banner, "id", SIGNED(11)));
	EXPECT_EQ(11, get(guild, "banner.id").as.integer);
	EXPECT_EQ(ENOTSUP, error_of_path(banner, "marks[0]"));
}

TEST_HARNESS_MAIN
