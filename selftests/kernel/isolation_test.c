// SPDX-License-Identifier: GPL-2.0
/* What other users, and read-only clients, cannot do. */
#include <fcntl.h>
#include <sys/prctl.h>

#include <objzone/inspect.h>

#include "harness.h"

static int refuse_any(const struct oz_zone_info *zone, void *unused)
{
	(void)unused;
	return zone != NULL;
}

TEST(another_user_has_other_zones)
{
	struct oz_zone *named = oz_open("mine", MiB, OZ_CREATE), *unnamed = oz_open(NULL, 0, 0);
	int passed = oz_share(named, 0);

	must_alloc(named, 1, 0);
	must_alloc(unnamed, 1, 0);
	become_user(NOBODY);

	EXPECT_EQ(0, oz_zone_foreach(refuse_any, NULL));
	EXPECT_EQ(ENOENT, ERRNO_OF_NULL(oz_open("mine", 0, 0)));
	EXPECT_EQ(ENOENT, ERRNO_OF(oz_remove("mine")));
	EXPECT_EQ(ENOENT, ERRNO_OF(oz_remove(NULL)));
	EXPECT_EQ(-EISCONN, CALL(raw_mint(passed, 0), NEXT_ZONE, zone, .id = 0));
	EXPECT_TRUE(is_one_gap(oz_open("mine", MiB, OZ_CREATE | OZ_EXCL)));
	EXPECT_TRUE(is_one_gap(oz_open(NULL, 0, 0)));
}

TEST(a_read_only_client_cannot_write_by_ioctl)
{
	int fd = raw_private(MiB), reader = raw_mint(fd, OBJZONE_RDONLY);
	struct objzone_free request = { .handle = raw_alloc(fd, 16, 0) };
	struct objzone_alloc allocation = { .size = 1 };
	uint32_t handle = request.handle;

	EXPECT_REFUSED(fd, EROFS, call(reader, OBJZONE_IOC_ALLOC, &allocation));
	EXPECT_REFUSED(fd, EROFS, call(reader, OBJZONE_IOC_FREE, &request));
	EXPECT_REFUSED(fd, EROFS, CALL(reader, ALLOC_BATCH, batch, (uintptr_t)&allocation, 1, 0));
	EXPECT_REFUSED(fd, EROFS, CALL(reader, FREE_BATCH, batch, (uintptr_t)&request, 1, 0));
	EXPECT_REFUSED(fd, EROFS, CALL(reader, REFILL, refill, .count = 1));
	EXPECT_REFUSED(fd, EROFS, CALL(reader, FLUSH, batch, (uintptr_t)&handle, 1, 0));
	EXPECT_REFUSED(fd, EROFS, CALL(reader, LEASE, lease, 0, 0));
	EXPECT_REFUSED(fd, EROFS, CALL(reader, SET_OWNER, owner, handle, 1));
	EXPECT_REFUSED(fd, EROFS, call(reader, OBJZONE_IOC_REPAIR, &handle));
	EXPECT_REFUSED(fd, EROFS, call(reader, OBJZONE_IOC_TRIM, NULL));

	ASSERT_EQ(0, CALL(fd, NAME_ADD, entry, .handle = handle, .serial = 1, .name = "a"));
	EXPECT_REFUSED(fd, EROFS, CALL(reader, NAME_ADD, entry, .handle = handle, .serial = 1, .name = "b"));
	EXPECT_REFUSED(fd, EROFS, CALL(reader, NAME_REMOVE, entry, .name = "a"));
	EXPECT_REFUSED(fd, EROFS, CALL(reader, RESTORE, batch,
				       (uintptr_t)&(struct objzone_extent){ 0x1011, 32 }, 1, 0));
	EXPECT_REFUSED(fd, EROFS, CALL(reader, PUBLISH, publish, .name = "a"));
}

FIXTURE(readonly) {
	int fd;
	char *view;
	char first_byte;
};

FIXTURE_VARIANT(readonly) {
	uint32_t bind_flags;
	uint64_t offset;
};

FIXTURE_VARIANT_ADD(readonly, zone) { OBJZONE_RDONLY, 0 };
FIXTURE_VARIANT_ADD(readonly, block_map) { 0, OBJZONE_MMAP_BLOCK_MAP };

FIXTURE_SETUP(readonly)
{
	int writer;

	/* Even the user who made the zone must not get round it. */
	become_user(NOBODY);
	writer = raw_open();
	raw_alloc(writer, 16, 0);
	/* Its file is writable, so only the module stands in the way. */
	self->fd = raw_open();
	ASSERT_EQ(0, CALL(self->fd, BIND, bind, .flags = variant->bind_flags));
	self->view = mmap(NULL, PAGE, PROT_READ, MAP_SHARED, self->fd, (off_t)variant->offset);
	ASSERT_NE(MAP_FAILED, self->view);
	self->first_byte = *self->view;
	ASSERT_NE(0, self->first_byte);
}

FIXTURE_TEARDOWN(readonly)
{
	EXPECT_EQ(self->first_byte, *self->view);
}

static bool can_be_made_writable(char *view)
{
	return !mprotect(view, PAGE, PROT_READ | PROT_WRITE) || !madvise(view, PAGE, MADV_REMOVE) ||
	       !madvise(view, PAGE, MADV_POPULATE_WRITE);
}

TEST_F(readonly, mprotect_and_madvise)
{
	EXPECT_FALSE(can_be_made_writable(self->view));
	EXPECT_EQ(EFAULT, ERRNO_OF(read(open("/dev/zero", O_RDONLY), self->view, 1)));
	EXPECT_EQ(0, madvise(self->view, PAGE, MADV_DONTNEED));
}

TEST_F(readonly, mremap)
{
	self->view = mremap(self->view, PAGE, 2 * PAGE, MREMAP_MAYMOVE);
	ASSERT_NE(MAP_FAILED, self->view);
	EXPECT_FALSE(can_be_made_writable(self->view));
}

TEST_F(readonly, remap_file_pages)
{
	/* The kernel may refuse, or map the file afresh. Neither may give write access. */
	remap_file_pages(self->view, PAGE, 0, 0, 0);
	EXPECT_FALSE(can_be_made_writable(self->view));
}

TEST_F(readonly, proc)
{
	char path[100];

	/* Changing the user took our own /proc files from us. */
	ASSERT_EQ(0, prctl(PR_SET_DUMPABLE, 1));
	EXPECT_EQ(EIO, ERRNO_OF(pwrite(open("/proc/self/mem", O_RDWR), "", 1, (uintptr_t)self->view)));
	snprintf(path, sizeof(path), "/proc/self/fd/%d", raw_mint(self->fd, OBJZONE_RDONLY));
	EXPECT_EQ(-1, open(path, O_RDWR));

	snprintf(path, sizeof(path), "/proc/self/map_files/%tx-%tx", (uintptr_t)self->view,
		 (uintptr_t)self->view + PAGE);
	EXPECT_EQ(EPERM, ERRNO_OF(open(path, O_RDWR)));
}

TEST(a_new_zone_shows_no_old_data)
{
	for (int round = 0; round < 4; round++) {
		struct oz_zone *zone = oz_open("again", MiB, OZ_CREATE | (round % 2 ? OZ_COMMIT : 0));
		oz_handle object = must_alloc(zone, MiB - 16, 0);

		EXPECT_TRUE(is_filled(oz_ptr(zone, object), 0, MiB - 16));
		paint(zone, object, MiB - 16, 0);
		oz_close(zone);
	}
}

TEST_HARNESS_MAIN
