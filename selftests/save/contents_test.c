// SPDX-License-Identifier: GPL-2.0
/* What a save holds, and what it does not: deleted bytes, calls in flight, and transient objects. */
#include <sys/resource.h>

#include <objzone/arena.h>
#include <objzone/call.h>
#include <objzone/link.h>
#include <objzone/name.h>
#include <objzone/save.h>
#include <objzone/tx.h>
#include <objzone/view.h>

#include "guild.h"
#include "zone/private.h"
#undef ARRAY_SIZE
#include "harness.h"

#define SECRET "hunter2!"

static void fill_with_secrets(void *bytes, size_t size)
{
	for (size_t i = 0; i < size; i++)
		((char *)bytes)[i] = SECRET[i % strlen(SECRET)];
}

static bool has_secret(const char *path)
{
	struct file file = read_file(path);
	bool is_there = memmem(file.bytes, file.size, SECRET, strlen(SECRET));

	free(file.bytes);
	return is_there;
}

FIXTURE(contents) {
	struct oz_zone *zone;
};

enum route { DIRECTLY, BY_SNAPSHOT, BY_RAW_SNAPSHOT, BY_VIEW };

FIXTURE_VARIANT(contents) {
	enum route route;
};

FIXTURE_VARIANT_ADD(contents, directly) { DIRECTLY };
FIXTURE_VARIANT_ADD(contents, by_snapshot) { BY_SNAPSHOT };
FIXTURE_VARIANT_ADD(contents, by_raw_snapshot) { BY_RAW_SNAPSHOT };
/* It has no room for a copy. */
FIXTURE_VARIANT_ADD(contents, shared__by_view) { BY_VIEW };

FIXTURE_SETUP(contents)
{
	self->zone = private_zone(32 * MiB, 0);
	enter_scratch();
}

FIXTURE_TEARDOWN(contents)
{
}

/* Returns the save, loaded. */
static struct oz_zone *save_and_load(struct oz_zone *zone, enum route route)
{
	struct oz_zone *source = zone, *loaded;

	if (route == BY_SNAPSHOT)
		source = oz_snapshot(zone);
	if (route == BY_RAW_SNAPSHOT)
		source = oz_snapshot_raw(zone);
	if (route == BY_VIEW)
		source = oz_view_open_fd(oz_share(zone, 0), 0, OZ_VIEW_MIN_BUDGET);
	MUST(source && !oz_save(source, "save"));
	loaded = oz_load("save", NULL, UNNAMED);
	MUST(loaded && !oz_check(loaded));
	return loaded;
}

static void free_secrets(struct oz_zone *zone, size_t size)
{
	oz_handle objects[4];

	for (int i = 0; i < 4; i++) {
		objects[i] = must_alloc(zone, size, 0);
		fill_with_secrets(oz_ptr(zone, objects[i]), size);
	}
	MUST(!oz_free_many(zone, objects, 4));
}

static bool is_clear(struct oz_zone *zone, oz_handle object, size_t size)
{
	return object && oz_size_of(zone, object) == (int64_t)size && !oz_type_of(zone, object) &&
	       is_filled(oz_ptr(zone, object), 0, size);
}

TEST_F(contents, no_kind_of_allocation_has_a_freed_objects_bytes)
{
	static const size_t sizes[] = { 9, 128, 129, 5000, 20000, 300000 };
	struct oz_zone *zone = self->zone;
	oz_arena arena = oz_arena_create(zone, 0);
	struct oz_txlock *lock = oz_ptr(zone, must_alloc(zone, sizeof(*lock), 0));

	for (size_t i = 0; i < ARRAY_SIZE(sizes); i++) {
		size_t size = sizes[i], pair[] = { size, size };
		oz_handle objects[2];
		struct oz_tx *tx;

		free_secrets(zone, size);
		EXPECT_TRUE(is_clear(zone, oz_alloc(zone, size, 0), size));
		free_secrets(zone, size);
		EXPECT_TRUE(is_clear(zone, oz_alloc(zone, size, OZ_OWNED | OZ_ZERO | OZ_UNINIT), size));
		free_secrets(zone, size);
		EXPECT_TRUE(is_clear(zone, oz_arena_alloc(zone, arena, size, 0), size));
		free_secrets(zone, size);
		EXPECT_TRUE(!oz_alloc_many(zone, pair, 2, 0, objects) && is_clear(zone, objects[1], size));
		free_secrets(zone, size);
		EXPECT_TRUE(is_clear(zone, oz_realloc(zone, must_alloc(zone, 1, 0), size, 0), size));
		free_secrets(zone, size);
		tx = oz_tx_begin(zone, lock, -1);
		EXPECT_TRUE(is_clear(zone, oz_tx_alloc(tx, size, 0), size) && !oz_tx_commit(tx));

		/* Its own bytes are deleted too, once it has shrunk. */
		objects[0] = must_alloc(zone, size, 0);
		fill_with_secrets((char *)oz_ptr(zone, objects[0]) + size - 8, 8);
		objects[0] = oz_realloc(zone, objects[0], size - 8, 0);
		EXPECT_TRUE(is_clear(zone, oz_realloc(zone, objects[0], size, 0), size));
	}
	save_and_load(zone, variant->route);
	EXPECT_FALSE(has_secret("save"));
}

TEST(clearing_can_be_declined)
{
	struct oz_zone *zone = private_zone(MiB, 0);

	free_secrets(zone, 64);
	EXPECT_EQ(0, memcmp(oz_ptr(zone, must_alloc(zone, 64, OZ_UNINIT)), SECRET, 8));
}

TEST(large_fresh_objects_stay_sparse)
{
	struct oz_zone *zone = private_zone(256 * MiB, 0);

	for (int i = 0; i < 20; i++) {
		must_alloc(zone, 200 * KiB, 0);
		must_alloc(zone, 10 * MiB, 0);
	}
	EXPECT_LT(stat_of(zone).resident_bytes, 100 * PAGE);
}

TEST_F(contents, containers_keep_nothing_that_was_removed)
{
	struct oz_zone *zone = self->zone, *loaded;
	struct guild *guild = guild_fill(zone, guild_alloc(zone, 0), 5), *lost = guild_alloc(zone, 0);
	oz_handle handle = oz_handle_of(zone, guild);
	char secrets[40];
	int64_t key;

	fill_with_secrets(secrets, sizeof(secrets));
	memcpy(&key, SECRET, sizeof(key));
	ASSERT_OK(oz_text_set(zone, &guild->motto, secrets, sizeof(secrets)));
	ASSERT_OK(oz_text_set(zone, &guild->motto, "hi", 2));
	for (int i = 0; i < 10; i++)
		ASSERT_NE(NULL, oz_list_append(zone, &guild->ranks, secrets + 4 * i, 4));
	ASSERT_OK(oz_list_resize(zone, &guild->ranks, 5));
	ASSERT_NE(NULL, oz_map_put(zone, &guild->stock, &key, 8, NULL, sizeof(struct item)));
	ASSERT_EQ(1, oz_map_remove(zone, &guild->stock, &key, 8));
	/* A kill can leave storage that no container has. */
	ASSERT_OK(oz_text_set(zone, &lost->banner.name, secrets, sizeof(secrets)));
	lost->banner.name.storage = 0;
	ASSERT_OK(oz_free_ptr(zone, lost));

	loaded = save_and_load(zone, variant->route);
	EXPECT_FALSE(has_secret("save"));
	EXPECT_EQ(count_storage(zone) - 1, count_storage(loaded));
	guild = oz_ptr(loaded, handle);
	EXPECT_TRUE(text_is(loaded, &guild->motto, "hi", 2) && item_is(loaded, &guild->banner, 7));
	for (key = -1; key >= -5; key--) {
		struct oz_map_entry entry;

		ASSERT_EQ(1, oz_map_get(loaded, &guild->stock, &key, 8, &entry));
		EXPECT_TRUE(item_is(loaded, entry.value, (int32_t)-key));
	}
}

struct bearer {
	oz_handle handles[4];
	oz_ref ref;
	struct oz_list list;
	struct oz_map map;
};

static struct bearer *bearer_alloc(struct oz_zone *zone)
{
	static const struct oz_field fields[] = {
		OZ_ARRAY(struct bearer, handles, OZ_HANDLE),
		OZ_FIELD(struct bearer, ref, OZ_REF),
		OZ_FIELD(struct bearer, list, OZ_LIST_OF(OZ_HANDLE)),
		OZ_FIELD(struct bearer, map, OZ_MAP_OF(OZ_U8, OZ_HANDLE)),
	};
	oz_type type = OZ_TYPE_REGISTER(zone, "bearer", struct bearer, 0, fields);
	struct bearer *bearer = oz_ptr(zone, oz_type_alloc(zone, type, 0));

	MUST(bearer);
	return bearer;
}

static struct {
	const struct oz_backend *backend;
	oz_arena transient, arenas[20];
	oz_handle objects[20];
	size_t left;
} leavers;

/* A save asks for the changes before and after it copies the objects. */
static int leave_at_each_look(struct oz_zone *zone, unsigned int command, void *arg)
{
	if (command == OBJZONE_IOC_CHANGES && leavers.left) {
		size_t index = --leavers.left;

		MUST(!leavers.backend->call(zone, OBJZONE_IOC_SET_OWNER,
					    &(struct objzone_owner){ leavers.objects[index], leavers.transient }));
		MUST(!leavers.backend->call(zone, OBJZONE_IOC_ARENA_FREE, &leavers.arenas[index]));
	}
	return leavers.backend->call(zone, command, arg);
}

TEST(an_object_that_becomes_transient_during_a_save_is_left_out)
{
	struct oz_zone *zone = private_zone(MiB, 0);
	struct oz_backend meddling = *zone->backend;

	leavers.transient = oz_arena_create(zone, OZ_TRANSIENT);
	for (; leavers.left < ARRAY_SIZE(leavers.arenas); leavers.left++) {
		leavers.arenas[leavers.left] = oz_arena_create(zone, 0);
		leavers.objects[leavers.left] = oz_arena_alloc(zone, leavers.arenas[leavers.left], 64, 0);
	}
	leavers.backend = zone->backend;
	meddling.call = leave_at_each_look;
	zone->backend = &meddling;
	enter_scratch();
	ASSERT_OK(oz_save(zone, "save"));
	zone = oz_load("save", NULL, OZ_LOCAL);
	ASSERT_NE(NULL, zone);
	EXPECT_EQ(leavers.left, stat_of(zone).objects);
}

TEST_F(contents, a_handle_into_a_transient_arena_loads_as_null)
{
	struct oz_zone *zone = self->zone, *loaded;
	oz_handle effect = oz_arena_type_alloc(zone, oz_arena_create(zone, OZ_TRANSIENT), item_type(zone));
	struct bearer *bearer = bearer_alloc(zone);
	oz_handle handle = oz_handle_of(zone, bearer), pair[] = { effect + 4, handle };
	struct item *item = oz_ptr(zone, effect);
	struct oz_map_entry entry;
	size_t count;

	item_fill(zone, item, 3);
	bearer->handles[0] = effect;
	bearer->handles[1] = oz_handle_of(zone, oz_list_get(zone, &item->marks, 2, &count));
	bearer->handles[2] = handle;
	bearer->handles[3] = UINT32_MAX;
	bearer->ref = oz_ref_of(zone, effect);
	for (uint8_t i = 0; i < 2; i++) {
		ASSERT_NE(NULL, oz_list_append(zone, &bearer->list, &pair[i], 4));
		ASSERT_NE(NULL, oz_map_put(zone, &bearer->map, &i, 1, &pair[i], 4));
	}

	loaded = save_and_load(zone, variant->route);
	EXPECT_EQ(effect, bearer->handles[0]);
	bearer = oz_ptr(loaded, handle);
	ASSERT_NE(NULL, bearer);
	EXPECT_EQ(0, memcmp(bearer->handles, (oz_handle[]){ 0, 0, handle, UINT32_MAX }, 16));
	EXPECT_EQ(ESTALE, ERRNO_OF_NULL(oz_ref_handle(loaded, bearer->ref)));
	EXPECT_EQ(0, memcmp(oz_list_get(loaded, &bearer->list, 4, &count), (oz_handle[]){ 0, handle }, 8));
	for (uint8_t i = 0; i < 2; i++) {
		ASSERT_EQ(1, oz_map_get(loaded, &bearer->map, &i, 1, &entry));
		EXPECT_EQ(i ? handle : 0, *(oz_handle *)entry.value);
	}
	EXPECT_EQ(2, count_storage(loaded));
}

static oz_handle post_gift(struct oz_zone *zone, struct oz_port *port)
{
	struct oz_message message = { .object = must_alloc(zone, 64, OZ_OWNED) };

	MUST(oz_call_post(port, &message, 0));
	return message.object;
}

TEST_F(contents, a_gift_in_flight_is_left_out_unless_the_world_leads_to_it)
{
	struct oz_zone *zone = self->zone, *server = second_client_or_self(zone, 0), *loaded;
	struct oz_port *port = oz_port_open(zone, "post");
	oz_handle plain, named, linked;

	ASSERT_OK(oz_port_serve(oz_port_open(server, "post")));
	plain = post_gift(zone, port);
	fill_with_secrets(oz_ptr(zone, plain), 64);
	named = post_gift(zone, port);
	ASSERT_OK(oz_name_publish(zone, "hero", named));
	linked = post_gift(zone, port);
	bearer_alloc(zone)->ref = oz_ref_of(zone, linked);

	loaded = save_and_load(zone, variant->route);
	EXPECT_FALSE(has_secret("save"));
	EXPECT_EQ(3, stat_of(loaded).objects);
	EXPECT_EQ(named, oz_name_find(loaded, "hero"));
	EXPECT_EQ(64, oz_size_of(loaded, linked));
}

static int hear_out(const union oz_value *args UNUSED, union oz_value *result UNUSED, void *arg UNUSED)
{
	return 0;
}

ROLE(confide)
{
	char text[5000] = "";

	fill_with_secrets(text, sizeof(text) - 1);
	tell(socket, 0);
	MUST(!oz_link_call(zone, oz_link_find(zone, "say"), &(union oz_value){ .string = text }, 1, NULL, -1));
}

TEST_F(contents, shared__a_linked_calls_arguments_are_left_out)
{
	struct oz_zone *zone = self->zone;
	struct peer caller;

	ASSERT_OK(oz_link_export(zone, "say", "void(string)", hear_out, NULL));
	caller = peer_start("confide", zone, OTHER_WIDTH);
	hear(caller.socket);
	while (!stat_of(zone).objects)
		usleep(1000);
	peer_await_sleep(caller);
	EXPECT_EQ(0, stat_of(save_and_load(zone, variant->route)).objects);
	EXPECT_FALSE(has_secret("save"));
	ASSERT_OK(oz_link_serve(zone, -1));
	EXPECT_TRUE(peer_succeeds(caller));
}

TEST(a_damaged_container_is_refused_until_it_is_repaired)
{
	struct oz_zone *zone = private_zone(MiB, 0), *raw;
	struct guild *guild = guild_fill(zone, guild_alloc(zone, 0), 3);
	struct item *item = oz_list_get(zone, &guild->bag, sizeof(*item), &(size_t){ 0 });
	struct oz_text stale = item->name;

	enter_scratch();
	ASSERT_OK(oz_text_set(zone, &item->name, "", 0));
	item->name = stale;
	EXPECT_EQ(EUCLEAN, ERRNO_OF(oz_save(zone, "save")));
	EXPECT_SAYS("of type 'guild', has a container that is damaged");
	EXPECT_EQ(EUCLEAN, ERRNO_OF_NULL(oz_snapshot(zone)));
	raw = oz_snapshot_raw(zone);
	ASSERT_NE(NULL, raw);
	EXPECT_EQ(EUCLEAN, ERRNO_OF(oz_save(raw, "save")));

	EXPECT_EQ(1, oz_repair(zone));
	EXPECT_TRUE(text_is(zone, &item->name, "", 0) && item_is(zone, item + 1, 2));
	ASSERT_OK(oz_save(zone, "save"));
}

TEST(containers_that_share_their_contents_are_refused_until_they_are_repaired)
{
	struct oz_zone *zone = private_zone(MiB, 0);
	struct guild *copy = guild_alloc(zone, 0), *guild = guild_fill(zone, guild_alloc(zone, 0), 3);
	size_t count;

	enter_scratch();
	copy->bag = guild->bag;
	EXPECT_EQ(EUCLEAN, ERRNO_OF(oz_save(zone, "save")));
	EXPECT_SAYS("memcpy()");
	EXPECT_EQ(1, oz_repair(zone));
	ASSERT_OK(oz_save(zone, "save") || oz_destroy(zone, oz_handle_of(zone, guild)));
	EXPECT_TRUE(item_is(zone, (struct item *)oz_list_get(zone, &copy->bag, sizeof(struct item), &count) + 2, 3));
	EXPECT_EQ(0, oz_repair(zone));
}

/* Between the room for all and the room for nothing, there is room for a copy but not its names. */
TEST(however_little_memory_is_left_for_a_copy_a_save_succeeds)
{
	struct oz_zone *zone = private_zone(16 * MiB, 0);
	struct rlimit limit = { .rlim_max = RLIM_INFINITY };
	char name[200];

	enter_scratch();
	for (int i = 0; i < 3000; i++) {
		snprintf(name, sizeof(name), "%0190d", i);
		ASSERT_OK(oz_name_publish(zone, name, must_alloc(zone, 1500, 0)));
	}
	/* This maps the lock table, which any save needs. */
	ASSERT_OK(oz_save(zone, "save"));
	for (uint64_t spare = 4 * MiB; spare <= 9 * MiB; spare += 256 * KiB * setting("TEST_DIVISOR", 1)) {
		struct peer child = peer_fork();

		if (!child.pid) {
			limit.rlim_cur = read_number("/proc/self/status", "VmSize:") * KiB + spare;
			MUST(!setrlimit(RLIMIT_AS, &limit) && !oz_save(zone, "save"));
			_exit(0);
		}
		EXPECT_TRUE(peer_succeeds(child));
	}
}

TEST(a_raw_snapshot_leaves_nothing_out)
{
	struct oz_zone *zone = private_zone(MiB, 0), *raw;
	oz_arena arena = oz_arena_create(zone, OZ_TRANSIENT);
	oz_handle transient = oz_arena_alloc(zone, arena, 8, 0), owned = must_alloc(zone, 8, OZ_OWNED);
	oz_handle damaged = must_alloc(zone, 8, 0);

	header_at(oz_ptr(zone, damaged))->size++;
	raw = oz_snapshot_raw(zone);
	ASSERT_NE(NULL, raw);
	EXPECT_EQ(arena, oz_owner_of(raw, transient));
	EXPECT_EQ(oz_client_id(zone), oz_owner_of(raw, owned));
	EXPECT_EQ(EUCLEAN, ERRNO_OF(oz_size_of(raw, damaged)));
}

TEST(a_label_is_read_from_the_head_alone)
{
	struct oz_zone *zone = private_zone(4 * MiB, 0);
	struct oz_save_options options = { .label = malloc(OZ_LABEL_MAX + 1), .label_size = OZ_LABEL_MAX };
	char *copy = calloc(1, OZ_LABEL_MAX), start[4] = "...";
	struct file file;

	enter_scratch();
	must_alloc(zone, MiB, 0);
	fill_with_secrets((char *)options.label, OZ_LABEL_MAX + 1);
	ASSERT_OK(oz_save_with(zone, "save", &options));
	EXPECT_EQ(1, stat_of(oz_load("save", NULL, UNNAMED)).objects);

	ASSERT_OK(truncate("save", OZ_LABEL_MAX + 72));
	EXPECT_EQ(OZ_LABEL_MAX, oz_save_label("save", NULL, 0));
	EXPECT_EQ(OZ_LABEL_MAX, oz_save_label("save", start, 2));
	EXPECT_STREQ("hu.", start);
	EXPECT_EQ(OZ_LABEL_MAX, oz_save_label("save", copy, OZ_LABEL_MAX));
	EXPECT_EQ(0, memcmp(copy, options.label, OZ_LABEL_MAX));

	file = read_file("save");
	file.bytes[OZ_LABEL_MAX]++;
	write_file("save", file.bytes, file.size);
	EXPECT_EQ(EBADMSG, ERRNO_OF(oz_save_label("save", start, 2)));
	EXPECT_EQ(EBADMSG, ERRNO_OF_NULL(oz_save_open("save")));
	write_file("save", file.bytes, 100);
	EXPECT_EQ(ENODATA, ERRNO_OF(oz_save_label("save", NULL, 0)));

	options.label_size++;
	EXPECT_EQ(EMSGSIZE, ERRNO_OF(oz_save_with(zone, "save", &options)));
	EXPECT_EQ(100, read_file("save").size);
	ASSERT_OK(oz_save(zone, "save"));
	EXPECT_EQ(0, oz_save_label("save", start, 2));
	EXPECT_EQ(0, oz_save_label(built_path(0, "saves/v2.ozs"), start, 2));
	EXPECT_EQ(ENOENT, ERRNO_OF(oz_save_label("none", NULL, 0)));
}

/* Release 1.1 wrote the second file, from a zone of the largest size with one small object. */
TEST(a_small_save_of_a_huge_zone_opens_in_little_room)
{
	struct oz_zone *zone = private_zone(1500 * MiB, 0);
	const char *paths[] = { "save", built_path(0, "saves/v1-huge.ozs") };
	struct rlimit limit;

	enter_scratch();
	ASSERT_OK(oz_free(zone, must_alloc(zone, 1400 * MiB, 0)));
	*(int32_t *)oz_ptr(zone, oz_name_find_or_create(zone, "turn", 0, 4, NULL, NULL)) = 7;
	limit.rlim_cur = limit.rlim_max = read_number("/proc/self/status", "VmSize:") * KiB + 64 * MiB;
	ASSERT_OK(setrlimit(RLIMIT_AS, &limit));
	ASSERT_OK(oz_save(oz_snapshot(zone), "save"));
	for (int i = 0; i < 2; i++) {
		struct oz_zone *saved = oz_save_open(paths[i]);

		ASSERT_NE(NULL, saved) TH_LOG("%s", oz_last_error());
		EXPECT_EQ(7, *(int32_t *)oz_ptr(saved, oz_name_find(saved, "turn")));
		EXPECT_GE(stat_of(saved).size, 1500 * MiB);
	}
}

TEST_HARNESS_MAIN
