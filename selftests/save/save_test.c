// SPDX-License-Identifier: GPL-2.0
/* Saving and loading zones. host/parser_test.c has the damaged files. */
#include <fcntl.h>
#include <sched.h>
#include <sys/mount.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <zlib.h>

#include <objzone/link.h>
#include <objzone/save.h>
#include <objzone/view.h>
#include <objzone/sync.h>

#include "harness.h"
#include "pools.h"
#include "sample.h"

/* Several frames of objects, with gaps, cached blocks and stale bytes between them. */
static void add_clutter(struct oz_zone *zone, int stale)
{
	oz_handle objects[500] = { 0 };
	uint64_t random = 1;

	for (int i = 0; i < 2000; i++) {
		oz_handle *slot = &objects[random_below(&random, ARRAY_SIZE(objects))];
		uint32_t size = random_below(&random, 2000);

		if (*slot)
			memset(oz_ptr(zone, *slot), stale, oz_size_of(zone, *slot));
		MUST(!oz_free(zone, *slot));
		*slot = must_alloc(zone, size, i % 2 ? OZ_OWNED : 0);
		paint(zone, *slot, size, 0);
	}
}

static struct oz_zone *cluttered_zone(int stale)
{
	struct oz_zone *zone = private_zone(16 * MiB, 0);

	sample_build(zone);
	add_clutter(zone, stale);
	return zone;
}

ROLE(save_both)
{
	zone = private_zone(MiB, 0);
	sample_build(zone);
	MUST(!oz_save(zone, "sample") && !oz_save(cluttered_zone(0x55), "theirs"));
}

TEST(the_widths_write_the_same_bytes_and_load_each_others)
{
	enter_scratch();
	ASSERT_TRUE(peer_succeeds(peer_start("save_both", NULL, OTHER_WIDTH)));
	sample_check(oz_load("sample", NULL, UNNAMED));

	/* What the freed objects held differs, and must not show. */
	ASSERT_OK(oz_save(cluttered_zone(0xaa), "ours"));
	EXPECT_EQ(0, shell("cmp ours theirs"));
	ASSERT_OK(oz_save(oz_load("theirs", NULL, UNNAMED), "again"));
	EXPECT_EQ(0, shell("cmp again theirs"));
}

TEST(version_1_loads)
{
	struct oz_zone *zone = oz_load(built_path(0, "saves/v1.ozs"), NULL, UNNAMED);

	ASSERT_NE(NULL, zone) TH_LOG("%s", oz_last_error());
	sample_check(zone);
}

/* It was saved with both symbols exported, the mutex held and the stub's body in. */
TEST(version_1_loads_with_symbols_and_pools)
{
	struct oz_zone *zone = oz_load(built_path(0, "saves/v1-layers.ozs"), NULL, UNNAMED);
	struct oz_stub_info stub;
	struct oz_pool *pool;

	ASSERT_NE(NULL, zone) TH_LOG("%s", oz_last_error());
	EXPECT_EQ(1, oz_link_import(zone, "damage", "i32(ref, string, vec3)"));
	EXPECT_EQ(2, oz_link_import(zone, "gold", "i64[2]"));
	EXPECT_EQ(0, oz_link_exporter(zone, 1) | oz_link_exporter(zone, 2));
	EXPECT_EQ(0, oz_mutex_lock(zone, oz_ptr(zone, oz_name_find(zone, "mutex")), 0));

	pool = pool_in(zone, 0);
	ASSERT_OK(oz_stub_get(pool, oz_name_find(zone, "stub"), &stub));
	EXPECT_TRUE(stub.key == 0x100000007 && stub.size == 300 && stub.flags == 5 && !stub.is_in);
	EXPECT_EQ(2, oz_swap_in(pool, stub.group, 0));
	EXPECT_EQ(4096, pool_stat_of(pool).budget);
	EXPECT_EQ(0, oz_check(zone));
}

TEST(shared__a_loaded_zone_goes_on_with_new_ids_and_serials)
{
	struct oz_zone *zone = private_zone(MiB, 0), *writer = second_client(zone, 0);
	uint32_t serial = sample_build(writer)->victim >> 32;
	oz_handle first = must_alloc(zone, 50000, 0), second = must_alloc(zone, 50000, 0);

	enter_scratch();
	ASSERT_OK(oz_free(zone, first) || oz_save(zone, "save"));
	zone = oz_load("save", NULL, UNNAMED | OZ_EXACT);
	ASSERT_NE(NULL, zone);

	EXPECT_GT(oz_client_id(zone), oz_client_id(writer));
	EXPECT_EQ(0, stat_of(zone).cached_bytes + reclaimable_bytes(zone));
	EXPECT_GT(oz_ref_of(zone, must_alloc(zone, 50000, 0)) >> 32, serial + 100);
	EXPECT_GT(must_alloc(zone, 50000, 0), second);
	ASSERT_OK(oz_free(zone, second) || oz_check(zone));
}

TEST(the_file_follows_the_data_and_not_the_zone)
{
	struct oz_zone *zone = private_zone(GiB, 0);
	oz_handle filler = must_alloc(zone, GiB - 48, 0), last = must_alloc(zone, 10, 0);

	enter_scratch();
	ASSERT_OK(oz_free(zone, filler) || oz_save(zone, "save"));
	EXPECT_EQ(72 + 20 + 10 + 4, read_file("save").size);
	oz_close(zone);

	zone = oz_load("save", NULL, UNNAMED);
	ASSERT_NE(NULL, zone);
	EXPECT_EQ(GiB, stat_of(zone).size);
	EXPECT_EQ(PAGE, stat_of(zone).resident_bytes);
	EXPECT_EQ(10, oz_size_of(zone, last));
}

TEST(bodies_of_any_length_about_a_frames_load)
{
	enter_scratch();
	for (uint32_t size = 65536 - 22; size < 65536 - 17; size++) {
		struct oz_zone *zone = private_zone(MiB, 0);

		ASSERT_OK(oz_save(zone, "empty"));
		paint(zone, must_alloc(zone, size, 0), size, 0);
		ASSERT_OK(oz_save(zone, "save"));
		EXPECT_TRUE(is_painted(oz_load("save", NULL, UNNAMED), 0x11, size, 0));
	}
	EXPECT_TRUE(is_one_gap(oz_load("empty", NULL, UNNAMED)));
}

TEST(each_frames_crc_continues_the_last)
{
	const size_t frame = 65536 + 4;
	struct file file;
	uint32_t crc;

	enter_scratch();
	ASSERT_OK(oz_save(cluttered_zone(0), "save"));
	file = read_file("save");
	memcpy(&crc, file.bytes + 68, sizeof(crc));
	for (char *at = file.bytes + 72; at < file.bytes + 72 + 3 * frame; at += frame) {
		crc = crc32(crc, (unsigned char *)at, frame - 4);
		EXPECT_EQ(0, memcmp(at + frame - 4, &crc, sizeof(crc)));
	}

	memcpy(file.bytes + 72 + frame, file.bytes + 72 + 2 * frame, frame);
	write_file("save", file.bytes, file.size);
	EXPECT_EQ(EBADMSG, ERRNO_OF_NULL(oz_load("save", NULL, UNNAMED)));
	EXPECT_SAYS("checksum of bytes 65612 to 131151");
}

TEST(a_load_can_commit_and_a_reader_maps_the_zone_once)
{
	struct oz_zone *zone = oz_load(built_path(0, "saves/v1.ozs"), NULL, UNNAMED | OZ_COMMIT);

	EXPECT_EQ(MiB, stat_of(zone).resident_bytes);
	enter_scratch();
	zone = private_zone(GiB, 0);
	ASSERT_OK(oz_save(zone, "save"));
	oz_close(zone);
	/* The ordinary keeper raises the limit again, but a sanitized one cannot start under it. */
	ASSERT_EQ(0, unsetenv("OBJZONE_KEEPER"));
	ASSERT_EQ(0, setrlimit(RLIMIT_AS, &(struct rlimit){ 3 * GiB / 2, RLIM_INFINITY }));
	EXPECT_NE(NULL, oz_load("save", NULL, UNNAMED | OZ_RDONLY));
}

TEST(a_save_can_be_part_of_a_stream)
{
	struct oz_zone *zone = cluttered_zone(0);
	struct peer peer = peer_fork();

	if (!peer.pid) {
		MUST(!oz_save_fd(zone, peer.socket) && !oz_save_fd(zone, peer.socket));
		tell(peer.socket, 42);
		_exit(0);
	}
	for (int i = 0; i < 2; i++)
		EXPECT_EQ(stat_of(zone).objects, stat_of(oz_load_fd(peer.socket, NULL, UNNAMED)).objects);
	EXPECT_EQ(42, hear(peer.socket));
	EXPECT_TRUE(peer_succeeds(peer));
	EXPECT_EQ(EBADF, ERRNO_OF(oz_save_fd(zone, -1)));
}

static void expect_no_zone(uint64_t done, uint64_t total, void *calls)
{
	MUST(done <= total && !oz_open("world", 0, 0));
	++*(int *)calls;
}

TEST(shared__the_name_comes_last_and_only_for_a_whole_save)
{
	struct oz_zone *zone;
	struct file file;
	int calls = 0;

	enter_scratch();
	ASSERT_OK(oz_save(cluttered_zone(0), "save"));
	file = read_file("save");
	write_file("cut", file.bytes, file.size - 1);

	oz_progress_watch(expect_no_zone, &calls);
	EXPECT_EQ(ENODATA, ERRNO_OF_NULL(oz_load("cut", "world", OZ_KEEP)));
	zone = oz_load("save", "world", OZ_KEEP | OZ_RDONLY);
	oz_progress_watch(NULL, NULL);
	ASSERT_NE(NULL, zone);
	EXPECT_GT(calls, 10);
	EXPECT_EQ(EROFS, ERRNO_OF_NULL(oz_alloc(zone, 1, 0)));
	oz_close(zone);

	EXPECT_EQ(EEXIST, ERRNO_OF_NULL(oz_load("save", "world", 0)));
	EXPECT_NE(0, oz_name_find(oz_open("world", 0, 0), "hero"));
	ASSERT_OK(oz_remove("world"));
	EXPECT_EQ(EINVAL, ERRNO_OF_NULL(oz_load("save", "world", OZ_ZERO)));
}

FIXTURE(as_root__replacing) {
	struct oz_zone *zone;
};

/* In a small file system of its own, which has an older save. */
FIXTURE_SETUP(as_root__replacing)
{
	struct oz_zone *old = private_zone(MiB, 0);

	ASSERT_EQ(0, unshare(CLONE_NEWNS));
	ASSERT_EQ(0, mount("none", "/dev/shm", "tmpfs", 0, "size=2m") || chdir("/dev/shm"));
	sample_build(old);
	ASSERT_OK(oz_save(old, "save"));
	self->zone = cluttered_zone(0);
}

FIXTURE_TEARDOWN(as_root__replacing)
{
	oz_close(self->zone);
}

static bool old_save_is_alone(void)
{
	sample_check(oz_load("save", NULL, UNNAMED));
	return !shell("[ \"$(ls -A)\" = save ]");
}

TEST_F(as_root__replacing, a_full_disk_leaves_the_old_file)
{
	must_alloc(self->zone, 2 * MiB, 0);
	EXPECT_EQ(ENOSPC, ERRNO_OF(oz_save(self->zone, "save")));
	EXPECT_SAYS("cannot save to 'save': No space left");
	EXPECT_TRUE(old_save_is_alone());
}

static int syncs_until_failure = -1, sync_error = EIO;

/* In place of libc's, for the static library. */
int fsync(int fd)
{
	errno = sync_error;
	return syncs_until_failure-- ? fdatasync(fd) : -1;
}

TEST_F(as_root__replacing, the_file_is_synced_before_the_rename_and_the_directory_after)
{
	syncs_until_failure = 0;
	EXPECT_EQ(EIO, ERRNO_OF(oz_save(self->zone, "save")));
	EXPECT_TRUE(old_save_is_alone());
	syncs_until_failure = 1;
	EXPECT_EQ(EIO, ERRNO_OF(oz_save(self->zone, "save")));
	EXPECT_GT(read_file("save").size, 64 * KiB);
}

TEST_F(as_root__replacing, a_file_system_that_cannot_sync_is_no_failure)
{
	sync_error = EINVAL;
	for (int working = 0; working < 2; working++) {
		syncs_until_failure = working;
		EXPECT_EQ(0, oz_save(self->zone, "save"));
	}
}

TEST_F(as_root__replacing, the_directory_need_not_be_readable)
{
	ASSERT_EQ(0, mkdir("box", 0) || chmod("box", 0333));
	become_user(NOBODY);
	ASSERT_OK(oz_save(self->zone, "box/save"));
	EXPECT_NE(NULL, oz_save_open("box/save"));
}

TEST_F(as_root__replacing, a_sandbox_may_forbid_links)
{
	ASSERT_EQ(0, chmod("save", 0666));
	deny_system_call(SYS_linkat, 0, EACCES);
	ASSERT_OK(oz_save(self->zone, "save"));
	EXPECT_EQ(stat_of(self->zone).objects, stat_of(oz_save_open("save")).objects);
	EXPECT_EQ(0, shell("[ \"$(ls -A)\" = save ] && [ $(stat -c %%a save) = 666 ]"));
}

static void stop_once(uint64_t done UNUSED, uint64_t total UNUSED, void *socket)
{
	oz_progress_watch(NULL, NULL);
	tell(*(int *)socket, 0);
	hear(*(int *)socket);
}

static struct peer start_named_save(struct oz_zone *zone)
{
	struct peer peer = peer_fork();

	if (!peer.pid) {
		deny_system_call(SYS_openat, O_TMPFILE, EOPNOTSUPP);
		oz_progress_watch(stop_once, &peer.socket);
		_exit(oz_save(zone, "other"));
	}
	hear(peer.socket);
	return peer;
}

TEST_F(as_root__replacing, without_unnamed_files_the_next_save_removes_only_a_dead_ones)
{
	struct oz_zone *small = private_zone(MiB, 0);
	struct peer running = start_named_save(small);

	ASSERT_OK(oz_save(small, "save"));
	tell(running.socket, 0);
	EXPECT_TRUE(peer_succeeds(running));

	peer_kill(start_named_save(small));
	ASSERT_EQ(0, shell("[ -e .objzone-0.tmp ]"));
	ASSERT_OK(oz_save(small, "save"));
	EXPECT_EQ(0, shell("[ \"$(ls -A | xargs)\" = 'other save' ]"));
}

static void die_at_frame(uint64_t done, uint64_t total, void *frame)
{
	if (done == total || done >= *(uint32_t *)frame * 64 * KiB)
		kill(getpid(), SIGKILL);
}

TEST_F(as_root__replacing, a_kill_leaves_the_old_file)
{
	for (uint32_t frame = 1; frame < 12; frame += 2) {
		struct peer peer = peer_fork();

		if (!peer.pid) {
			oz_progress_watch(die_at_frame, &frame);
			_exit(oz_save(self->zone, "save") & 0);
		}
		ASSERT_FALSE(peer_succeeds(peer));
		ASSERT_TRUE(old_save_is_alone());
	}
}

struct meddler {
	struct oz_zone *zone;
	int how;
	oz_handle highest;
};

static void meddle(uint64_t done, uint64_t total, void *arg)
{
	struct meddler *meddler = arg;
	struct oz_zone *zone = meddler->zone;
	struct hero *hero = oz_ptr(zone, oz_name_find(zone, "hero"));

	MUST(done < total);
	oz_progress_watch(NULL, NULL);
	switch (meddler->how) {
	case 0:
		must_alloc(zone, 1, 0);
		break;
	case 1:
		MUST(!oz_free(zone, hero->bag[1]));
		break;
	case 2:
		MUST(!oz_free(zone, hero->bag[2]) && must_alloc(zone, 0, 0) == hero->bag[2]);
		break;
	case 3:
		MUST(!oz_name_publish(zone, "new", hero->bag[2]));
		break;
	case 4:
		MUST(!oz_name_remove(zone, "new") && !oz_name_publish(zone, "new", (oz_handle)hero->victim));
		break;
	case 5:
		MUST(!oz_free(zone, meddler->highest));
		break;
	default:
		MUST(oz_realloc(zone, hero->bag[2], 1, 0) == hero->bag[2]);
	}
}

/* Otherwise the file is written from a copy, which no such change can reach. */
TEST_F(as_root__replacing, with_no_room_for_a_copy_a_change_of_objects_or_names_gives_eagain)
{
	struct oz_zone *view = oz_view_open_fd(oz_share(self->zone, 0), 0, OZ_VIEW_MIN_BUDGET);
	oz_handle highest = must_alloc(self->zone, 100 * KiB, 0);
	int fd = memfd_create("save", 0);

	for (int how = 0; how < 7; how++) {
		oz_progress_watch(meddle, &(struct meddler){ self->zone, how, highest });
		EXPECT_EQ(EAGAIN, ERRNO_OF(oz_save(view, "save"))) TH_LOG("change %d", how);
		EXPECT_SAYS("in a thread that held no lock");
		EXPECT_TRUE(old_save_is_alone());
	}

	oz_progress_watch(meddle, &(struct meddler){ self->zone, 0, 0 });
	EXPECT_EQ(EAGAIN, ERRNO_OF(oz_save_fd(view, fd)));
	lseek(fd, 0, SEEK_SET);
	EXPECT_EQ(ENODATA, ERRNO_OF_NULL(oz_load_fd(fd, NULL, UNNAMED)));
}

TEST_F(as_root__replacing, a_damaged_object_is_not_dropped_in_silence)
{
	header_at(oz_ptr(self->zone, oz_name_find(self->zone, "hero")))->size++;
	EXPECT_EQ(EUCLEAN, ERRNO_OF(oz_save(self->zone, "save")));
	EXPECT_SAYS("oz_repair()");
	EXPECT_TRUE(old_save_is_alone());
}

TEST_F(as_root__replacing, modes_and_links_stay)
{
	struct stat status;

	ASSERT_EQ(0, chmod("save", 0660) || symlink("save", "link"));
	ASSERT_OK(oz_save(self->zone, "link"));
	ASSERT_EQ(0, lstat("save", &status));
	EXPECT_EQ(S_IFREG | 0660, status.st_mode);
	EXPECT_GT(status.st_size, 64 * KiB);
	EXPECT_EQ(0, shell("[ -L link ] && [ $(ls -A | wc -l) = 2 ]"));
}

TEST_F(as_root__replacing, bad_paths)
{
	EXPECT_EQ(ENOENT, ERRNO_OF(oz_save(self->zone, "missing/save")));
	EXPECT_SAYS("its directory does not exist");
	EXPECT_EQ(EISDIR, ERRNO_OF(oz_save(self->zone, ".")));
	EXPECT_EQ(EINVAL, ERRNO_OF(oz_save(self->zone, "/dev/null")));
	EXPECT_EQ(ENOENT, ERRNO_OF(oz_save(self->zone, "")));
	EXPECT_EQ(ENOENT, ERRNO_OF_NULL(oz_load("missing", NULL, UNNAMED)));
	EXPECT_EQ(EISDIR, ERRNO_OF_NULL(oz_load(".", NULL, UNNAMED)));
	become_user(NOBODY);
	EXPECT_EQ(EACCES, ERRNO_OF(oz_save(self->zone, "save")));
	EXPECT_TRUE(old_save_is_alone());
}

TEST_HARNESS_MAIN
