// SPDX-License-Identifier: GPL-2.0
/* Zones at one address, their native pointers, and a program's globals. This is linked with -no-pie. */
#include <fcntl.h>
#include <sys/mman.h>

#include <objzone/arena.h>
#include <objzone/container.h>
#include <objzone/native.h>
#include <objzone/value.h>

#include "harness.h"
#include "pools.h"
#include "rewind.h"
#include "schema.h"

#define ADDRESS	0x60000000U
#define BASE	((char *)ADDRESS)

struct node {
	struct node *next;
	char *name;
	int32_t *counted;
	int32_t count;
};

static struct oz_zone *fixed_zone(void)
{
	struct oz_zone *zone = oz_open_at(NULL, 4 * MiB, UNNAMED, ADDRESS);

	MUST(zone);
	return zone;
}

/* Two nodes in a ring. */
static struct node *ring_create(struct oz_zone *zone)
{
	struct node *nodes[2];

	define(zone, "node next:native<node> name:native<char> counted:native<i32> count:i32");
	for (int i = 0; i < 2; i++)
		nodes[i] = oz_ptr(zone, oz_type_alloc(zone, oz_type_find(zone, "node"), 0));
	for (int i = 0; i < 2; i++)
		*nodes[i] = (struct node){ nodes[!i], oz_strdup(zone, i ? "second" : "first"), &nodes[!i]->count, 10 + i };
	MUST(!oz_name_publish(zone, "ring", oz_handle_of(zone, nodes[0])));
	return nodes[0];
}

static bool ring_is_whole(const struct node *ring)
{
	return ring && ring->next->next == ring && !strcmp(ring->next->name, "second") && *ring->counted == 11;
}

static struct node *ring_in(struct oz_zone *zone)
{
	MUST(zone);
	return oz_ptr(zone, oz_name_find(zone, "ring"));
}

ROLE(tell_base)
{
	tell(socket, (uintptr_t)oz_ptr(zone, 1));
}

TEST(every_load_is_at_the_address)
{
	struct oz_zone *zone = fixed_zone(), *loaded;

	enter_scratch();
	ring_create(zone);
	ASSERT_OK(oz_save(zone, "save"));
	EXPECT_EQ(EADDRINUSE, ERRNO_OF_NULL(oz_load("save", NULL, UNNAMED)));
	EXPECT_SAYS("another zone is there");
	loaded = oz_load("save", NULL, UNNAMED | OZ_ANYWHERE);
	EXPECT_TRUE(oz_address(loaded) == ADDRESS && oz_ptr(loaded, 1) != BASE && checksum_of(loaded) == checksum_of(zone));
	oz_close(zone);

	for (unsigned int flags = 0; flags <= OZ_RDONLY; flags += OZ_RDONLY) {
		zone = oz_load("save", NULL, UNNAMED | flags);
		EXPECT_TRUE(ring_is_whole(ring_in(zone)) && oz_ptr(zone, 1) == BASE);
		oz_close(zone);
	}
	zone = oz_load_with("save", NULL, UNNAMED, &(struct oz_load_options){ .schema = loaded });
	EXPECT_TRUE(ring_is_whole(ring_in(zone)) && oz_ptr(zone, 1) == BASE);
}

TEST(a_mapping_that_is_in_the_way_is_named_and_stays)
{
	char *taken = mmap(BASE + MiB, PAGE, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0);

	ASSERT_EQ(BASE + MiB, taken);
	*taken = 7;
	for (uint64_t address = ADDRESS; address <= ADDRESS + MiB; address += MiB) {
		EXPECT_EQ(EADDRINUSE, ERRNO_OF_NULL(oz_open_at(NULL, 4 * MiB, UNNAMED, address)));
		EXPECT_SAYS("/dev/zero (deleted), at 0x60100000");
	}
	EXPECT_EQ(7, *taken);
	EXPECT_EQ(EINVAL, ERRNO_OF_NULL(oz_open_at(NULL, MiB, UNNAMED, ADDRESS + 4096)));
	EXPECT_EQ(EINVAL, ERRNO_OF_NULL(oz_open_at(NULL, MiB, UNNAMED, 0)));
	EXPECT_EQ(MY_WIDTH == 32 ? EADDRNOTAVAIL : 0, ERRNO_OF_NULL(oz_open_at(NULL, MiB, UNNAMED, 64 * GiB)));
}

TEST(shared__every_client_has_it_there_and_a_process_has_one_mapping)
{
	struct oz_zone *zone = oz_open_at("native", 4 * MiB, OZ_CREATE | OZ_EXCL, ADDRESS), *reader, *writer;
	struct node *ring = ring_create(zone);

	EXPECT_EQ(ADDRESS, hear(peer_start("tell_base", zone, OTHER_WIDTH).socket));
	EXPECT_EQ(EXDEV, ERRNO_OF_NULL(oz_open_at("native", 0, OZ_CREATE, 2 * ADDRESS)));
	EXPECT_SAYS("its address is 0x60000000");

	EXPECT_EQ(EADDRINUSE, ERRNO_OF_NULL(oz_open("native", 0, 0)));
	writer = oz_open("native", 0, OZ_ANYWHERE);
	EXPECT_EQ(ENOTSUP, ERRNO_OF_NULL(oz_malloc(writer, 1)));
	oz_close(writer);

	reader = oz_open("native", 0, OZ_RDONLY);
	oz_close(zone);
	EXPECT_TRUE(ring_in(reader) == ring && ring_is_whole(ring));
	EXPECT_EQ(EFAULT, ERRNO_OF(read(open("/dev/zero", O_RDONLY), &ring->count, 1)));

	writer = oz_open("native", 0, 0);
	oz_close(reader);
	ring->count++;
	EXPECT_EQ(writer, oz_placement_of_(ring)->zone);
	oz_close(writer);
	EXPECT_EQ(BASE, oz_ptr(fixed_zone(), 1));
}

TEST(a_pointer_may_lead_to_plain_bytes_until_their_type_changes)
{
	struct oz_zone *zone = fixed_zone(), *same = private_zone(MiB, 0), *changed = private_zone(MiB, 0);
	struct node *ring = ring_create(zone), *plain = oz_malloc(zone, sizeof(*plain));

	enter_scratch();
	ring->next = plain;
	ring->counted = (int32_t *)(plain + 1);
	ASSERT_OK(oz_save(zone, "save"));
	EXPECT_EQ(0, shell("objzone check save >/dev/null"));
	oz_close(zone);

	define(changed, "node count:i32 next:native<node> name:native<char> counted:native<i32>");
	EXPECT_EQ(EPROTOTYPE, ERRNO_OF_NULL(oz_load_with("save", NULL, UNNAMED, &(struct oz_load_options){
		.schema = changed, .renames = (struct oz_rename[]){ OZ_NO_HANDLES(""), { NULL } } })));
	EXPECT_SAYS("allocated with no type");
	define(same, "node next:native<node> name:native<char> counted:native<i32> count:i32");
	EXPECT_EQ(plain, ring_in(oz_load_with("save", NULL, UNNAMED, &(struct oz_load_options){ .schema = same }))->next);
}

TEST(pointers_are_followed_in_a_copy_and_by_the_tool)
{
	struct oz_zone *zone = fixed_zone(), *copy;
	struct node *ring = ring_create(zone);
	uint64_t sum = checksum_of(zone);
	struct oz_cursor next;
	struct oz_scalar link;

	enter_scratch();
	copy = must_snapshot(zone);
	oz_cursor_field(copy, ring_in(copy), oz_type_field(copy, 1, "next"), &next);
	EXPECT_TRUE(oz_cursor_read(&next, &link) == OZ_FORM_HANDLE && link.as.bits == oz_handle_of(zone, ring->next));

	oz_cursor_field(zone, ring, oz_type_field(zone, 1, "next"), &next);
	link.as.bits = oz_handle_of(zone, &ring->count);
	EXPECT_EQ(EPROTOTYPE, ERRNO_OF(oz_cursor_write(&next, &link)));
	link.as.bits = oz_handle_of(zone, ring);
	EXPECT_TRUE(!oz_cursor_write(&next, &link) && ring->next == ring && checksum_of(zone) != sum);
	ASSERT_OK(oz_restore(zone, copy, 0, 0) || oz_save(zone, "save"));

	EXPECT_EQ(0, shell("{ objzone check save && objzone leaks save && objzone show save ring.next.count; } >output"));
	EXPECT_CONTAINS(read_file("output").bytes, "= 11");
	/* With larger pages, Debian's 32-bit Lua does not load. */
	EXPECT_EQ(0, shell("lua%d -e 'local ring = require(\"objzone\").load(\"save\", nil, { local_zone = true }):find(\"ring\") "
			   "assert(ring.next.count == 11) ring.next = ring assert(ring.next.count == 10)'",
			   PAGE > 4 * KiB ? 64 : OTHER_WIDTH));

	ASSERT_OK(oz_free_ptr(zone, ring->next->name) || oz_save(zone, "changed"));
	EXPECT_EQ(1, shell("objzone check changed >output"));
	EXPECT_CONTAINS(read_file("output").bytes, "field name holds");
	EXPECT_EQ(1, shell("objzone diff save changed --by-path >output"));
	EXPECT_CONTAINS(read_file("output").bytes, "ring.next.name: object 0x");
}

TEST(a_pointer_that_leads_out_fails_a_save_with_its_path)
{
	struct oz_zone *zone = fixed_zone(), *plain = private_zone(MiB, 0);
	struct node *ring = ring_create(zone);
	struct oz_list *names;
	const char *constant = "constant";

	enter_scratch();
	define(zone, "index names:list<native<char>>");
	names = oz_ptr(zone, oz_type_alloc(zone, oz_type_find(zone, "index"), 0));
	ASSERT_TRUE(oz_list_append(zone, names, &ring->name, sizeof(char *)) && oz_list_append(zone, names, &constant, sizeof(char *)));
	EXPECT_EQ(EFAULT, ERRNO_OF(oz_save(zone, "save")));
	EXPECT_SAYS("index.names[1] is a pointer that leads out of the zone");

	ASSERT_OK(oz_list_resize(zone, names, 1));
	ring->next->name = strdup("heap");
	EXPECT_EQ(EFAULT, ERRNO_OF(oz_save(must_snapshot(zone), "save")));
	EXPECT_SAYS("node.name");
	EXPECT_TRUE(is_on_local() || ERRNO_OF(oz_save(view_of(zone, 0, OZ_VIEW_MIN_BUDGET), "save")) == EFAULT);

	ring_create(plain);
	EXPECT_EQ(EFAULT, ERRNO_OF(oz_save(plain, "save")));
	EXPECT_SAYS("make the zone with oz_open_at()");
	EXPECT_EQ(EXDEV, ERRNO_OF(oz_restore(plain, zone, 0, 0)));
	EXPECT_NE(0, access("save", F_OK));
}

TEST(a_pointer_to_what_is_transient_is_null_in_a_save)
{
	struct oz_zone *zone = fixed_zone();

	enter_scratch();
	ring_create(zone)->name = oz_ptr(zone, oz_arena_alloc(zone, oz_arena_create(zone, OZ_TRANSIENT), 8, 0));
	ASSERT_OK(oz_save(zone, "save"));
	EXPECT_EQ(NULL, ring_in(oz_save_open("save"))->name);
}

#define AT(type, object, name) (*(type *)oz_ptr(zone, field_at(zone, object, name)))

TEST(a_migration_follows_pointers_and_changes_their_kinds)
{
	struct oz_zone *zone = fixed_zone(), *schema = private_zone(MiB, 0), *migrated;
	oz_handle first, second;

	enter_scratch();
	ring_create(zone);
	ASSERT_OK(oz_save(zone, "save"));
	oz_close(zone);
	define(schema, "node padding:u8[100] count:i64 next:ptr32<node> name:handle counted:ptr64<i64>");
	migrated = oz_load_with("save", NULL, OZ_LOCAL | OZ_ANYWHERE,
				&(struct oz_load_options){ .schema = schema, .renames = RENAMES(OZ_NO_HANDLES(""), { "node", "counted", NULL }) });
	ASSERT_NE(NULL, migrated) TH_LOG("%s", oz_last_error());

	zone = fixed_zone();
	ASSERT_OK(oz_restore(zone, migrated, 0, 0));
	first = oz_name_find(zone, "ring");
	second = AT(uint32_t, first, "next") - ADDRESS + 1;
	EXPECT_EQ(11, AT(int64_t, second, "count"));
	EXPECT_EQ(ADDRESS + first - 1, AT(uint32_t, second, "next"));
	EXPECT_STREQ("second", oz_ptr(zone, AT(oz_handle, second, "name")));
}

TEST(the_heap_calls_are_as_libc_has_them)
{
	struct oz_zone *zone = fixed_zone();
	char *text = oz_realloc_ptr(zone, oz_strdup(zone, "kept"), 100000), outside;

	EXPECT_TRUE(!strcmp(text, "kept") && is_filled(oz_calloc(zone, 10, 10), 0, 100) && oz_malloc(zone, 0));
	EXPECT_EQ(0, (uintptr_t)oz_memalign(zone, 4096, 1) % 4096);
	EXPECT_EQ(ENOMEM, ERRNO_OF_NULL(oz_calloc(zone, SIZE_MAX / 2 + 2, 2)));
	EXPECT_EQ(ENOMEM, ERRNO_OF_NULL(oz_realloc_ptr(zone, text, 4 * MiB - 100)));
	EXPECT_EQ(ERANGE, ERRNO_OF_NULL(oz_realloc_ptr(zone, &outside, 1)));
	EXPECT_TRUE(!strcmp(text, "kept") && !oz_free_ptr(zone, text) && oz_realloc_ptr(zone, NULL, 1));
}

static struct {
	_Alignas(65536) int32_t turn;
	struct node *ring;
	bool (*judge)(const struct node *ring);
} world = { .turn = 1 };

ROLE(resume)
{
	struct oz_zone *loaded = oz_load("save", NULL, OZ_PRIVATE);
	int ret = oz_globals_attach(loaded, &world, sizeof(world), 0);

	tell(socket, ret < 0 ? errno : ret == 1 && world.turn == 2 && world.judge(world.ring));
}

TEST(shared__globals_are_rewound_and_saved_for_one_build)
{
	struct oz_zone *zone = fixed_zone(), *before = must_snapshot(zone), *copy;
	struct peer other;

	enter_scratch();
	ASSERT_OK(oz_globals_attach(zone, &world, sizeof(world), 0));
	world.turn++;
	world.ring = ring_create(zone);
	world.judge = ring_is_whole;
	EXPECT_EQ(2, *(int32_t *)oz_ptr(zone, oz_name_find(zone, "globals")));
	copy = must_snapshot(zone);

	world.turn = 9;
	world.ring = NULL;
	EXPECT_EQ(EXDEV, ERRNO_OF(oz_restore(zone, before, 0, 0)));
	ASSERT_OK(oz_restore(zone, copy, 0, 0) || oz_save(zone, "save"));
	EXPECT_TRUE(world.turn == 2 && ring_is_whole(world.ring));

	EXPECT_EQ(1, hear(peer_start("resume", NULL, MY_WIDTH).socket));
	other = peer_start("resume", NULL, OTHER_WIDTH);
	EXPECT_EQ(EPROTOTYPE, hear(other.socket));

	copy = oz_open_fd(oz_share(zone, 0), OZ_ANYWHERE);
	oz_close(zone);
	EXPECT_TRUE(world.turn++ == 2 && *(int32_t *)oz_ptr(copy, oz_name_find(copy, "globals")) == 2);
}

ROLE(save_other_build)
{
	struct oz_zone *own = fixed_zone();

	MUST(!oz_globals_attach(own, &world, sizeof(world), 0) && !oz_save(own, "save"));
}

TEST(shared__what_cannot_be_attached_or_restored_says_why)
{
	struct oz_zone *zone = fixed_zone();

	enter_scratch();
	EXPECT_EQ(EINVAL, ERRNO_OF(oz_globals_attach(private_zone(MiB, 0), &world, sizeof(world), 0)));
	EXPECT_EQ(ENOTSUP, ERRNO_OF(oz_globals_attach(oz_open_at(NULL, MiB, OZ_LOCAL, ADDRESS + 16 * MiB), &world, sizeof(world), 0)));
	EXPECT_EQ(EINVAL, ERRNO_OF(oz_globals_attach(zone, &world.ring, sizeof(world), 0)));
	EXPECT_EQ(EFAULT, ERRNO_OF(oz_globals_attach(zone, aligned_alloc(65536, 65536), 65536, 0)));
	ASSERT_OK(oz_globals_attach(zone, &world, sizeof(world), 0));
	EXPECT_EQ(EEXIST, ERRNO_OF(oz_globals_attach(zone, &world, sizeof(world), 0)));
	EXPECT_EQ(EEXIST, ERRNO_OF(oz_globals_attach(oz_open_at(NULL, MiB, OZ_PRIVATE, ADDRESS + 32 * MiB), &world, sizeof(world), 0)));
	EXPECT_EQ(EACCES, ERRNO_OF(oz_free(zone, oz_name_find(zone, "globals"))));
	EXPECT_EQ(EACCES, ERRNO_OF_NULL(oz_realloc(zone, oz_name_find(zone, "globals"), MiB, 0)));
	EXPECT_EQ(EACCES, ERRNO_OF(oz_owner_take(zone, oz_name_find(zone, "globals"))));
	EXPECT_EQ(EACCES, ERRNO_OF(oz_owner_give(zone, oz_name_find(zone, "globals"), oz_arena_create(zone, 0))));
	EXPECT_EQ(EACCES, ERRNO_OF(oz_free_many(zone, (oz_handle[]){ oz_name_find(zone, "globals") }, 1)));

	ASSERT_TRUE(peer_succeeds(peer_start("save_other_build", NULL, OTHER_WIDTH)));
	EXPECT_EQ(EPROTOTYPE, ERRNO_OF(oz_restore(zone, oz_save_open("save"), 0, 0)));
	EXPECT_SAYS("another build");
}

TEST_HARNESS_MAIN
