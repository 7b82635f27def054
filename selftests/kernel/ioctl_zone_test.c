// SPDX-License-Identifier: GPL-2.0
/* The ioctls for zones and clients, and mmap, with each of their refusals. */
#include <fcntl.h>
#include <sys/resource.h>

#include "harness.h"

#define BIND(fd, ...) CALL(fd, BIND, bind, __VA_ARGS__)

/* BIND on a client of its own, which stays open. */
#define OPEN(...) ({ int fd_ = raw_open(); MUST(!BIND(fd_, __VA_ARGS__)); fd_; })

static int count_zones(void)
{
	struct objzone_zone zone = { .id = 0 };
	int count = 0, fd = raw_open();

	while (!call(fd, OBJZONE_IOC_NEXT_ZONE, &zone))
		count++;
	close(fd);
	return count;
}

static bool is_unbound(int fd)
{
	return CALL(fd, NEXT_ZONE, zone, .id = 0) != -EISCONN;
}

static int map_errno(int fd, size_t length, int protection, int flags, off_t offset)
{
	return mmap(NULL, length, protection, flags, fd, offset) == MAP_FAILED ? errno : 0;
}

TEST(default_zone_needs_no_setup)
{
	int first = raw_open(), second = raw_open();
	char *mine = mmap(NULL, PAGE, PROT_READ | PROT_WRITE, MAP_SHARED, first, 0);
	uint32_t object = raw_alloc(second, 6, 0);

	ASSERT_NE(MAP_FAILED, mine);
	memcpy(raw_map(second) + object - 1, "hello", 6);
	EXPECT_STREQ("hello", mine + object - 1);
	EXPECT_EQ(256 * MiB, raw_info(first).zone.size);
	EXPECT_EQ(raw_info(first).zone.id, raw_info(OPEN(.size = 0)).zone.id);
}

TEST(open_for_writing_alone_is_refused)
{
	EXPECT_EQ(EINVAL, ERRNO_OF(open(OBJZONE_DEVICE, O_WRONLY)));
}

TEST(open_for_reading_gives_a_read_only_client)
{
	int fd = open(OBJZONE_DEVICE, O_RDONLY);

	EXPECT_EQ(-EROFS, BIND(fd, .flags = OBJZONE_CREATE, .name = "a"));
	EXPECT_EQ(-EROFS, CALL(fd, REMOVE, name, .name = "a"));
	EXPECT_EQ(OBJZONE_RDONLY, raw_info(fd).client.flags);
	EXPECT_REFUSED(fd, EROFS, CALL(fd, ALLOC, alloc, .size = 1));
}

TEST(unknown_commands)
{
	int fd = raw_open();

	EXPECT_EQ(-ENOTTY, call(fd, _IO(OBJZONE_IOC_MAGIC, 0xff), NULL));
	EXPECT_EQ(-ENOTTY, call(fd, _IOR(OBJZONE_IOC_MAGIC, _IOC_NR(OBJZONE_IOC_INFO), int), &fd));
	EXPECT_EQ(-ENOTTY, call(fd, OBJZONE_IOC_INFO ^ 1 << _IOC_TYPESHIFT, NULL));
	EXPECT_TRUE(is_unbound(fd));
}

TEST(private_commands_need_the_modules_protocol)
{
	int zone = raw_private(MiB), fd = open(OBJZONE_DEVICE, O_RDWR);
	struct objzone_mint minted = { 0 };

	/* A library of protocol 1 names none, and begins with this call. */
	ASSERT_EQ(0, call(zone, OBJZONE_IOC_MINT, &minted));
	EXPECT_REFUSED(zone, EPROTO, CALL(minted.fd, MARK, mark, 0, 0));
	EXPECT_EQ(OBJZONE_PROTOCOL, call(minted.fd, OBJZONE_IOC_PROTOCOL, &(uint32_t){ 99 }));
	EXPECT_REFUSED(zone, EPROTO, CALL(minted.fd, LEASE, lease, 0, 1));
	EXPECT_NE(0, raw_alloc(minted.fd, 1, 0));

	EXPECT_EQ(OBJZONE_PROTOCOL, call(fd, OBJZONE_IOC_PROTOCOL, &(uint32_t){ OBJZONE_PROTOCOL }));
	EXPECT_TRUE(is_unbound(fd));
	EXPECT_EQ(0, CALL(fd, MARK, mark, 0, 0));
}

TEST(the_library_refuses_a_module_of_another_protocol)
{
	int fd = raw_private(MiB), open_fds = count_open_fds();

	deny_ioctl(OBJZONE_IOC_PROTOCOL, ENOTTY);
	EXPECT_EQ(EPROTO, ERRNO_OF_NULL(oz_open("world", MiB, OZ_CREATE | OZ_KEEP)));
	EXPECT_SAYS("the objzone module has protocol 1, and this library, release " OZ_VERSION ", has protocol 2");
	EXPECT_EQ(EPROTO, ERRNO_OF_NULL(oz_open_fd(fd, OZ_RDONLY)));
	EXPECT_SAYS("module has protocol 1");
	EXPECT_EQ(1, raw_info(fd).zone.clients);
	EXPECT_EQ(open_fds, count_open_fds());
	EXPECT_EQ(-ENOENT, CALL(open(OBJZONE_DEVICE, O_RDWR), BIND, bind, .name = "world"));
}

TEST(bad_addresses)
{
	static const unsigned int unbound[] = {
		OBJZONE_IOC_BIND, OBJZONE_IOC_REMOVE, OBJZONE_IOC_NEXT_ZONE,
	};
	static const unsigned int bound[] = {
		OBJZONE_IOC_INFO, OBJZONE_IOC_STAT, OBJZONE_IOC_MINT, OBJZONE_IOC_NEXT_CLIENT,
		OBJZONE_IOC_LOOKUP, OBJZONE_IOC_WALK, OBJZONE_IOC_ALLOC, OBJZONE_IOC_FREE,
		OBJZONE_IOC_ALLOC_BATCH, OBJZONE_IOC_FREE_BATCH, OBJZONE_IOC_REFILL,
		OBJZONE_IOC_FLUSH, OBJZONE_IOC_LEASE, OBJZONE_IOC_SET_OWNER, OBJZONE_IOC_REPAIR,
		OBJZONE_IOC_NAME_FIND, OBJZONE_IOC_NAME_NEXT, OBJZONE_IOC_NAME_ADD,
		OBJZONE_IOC_NAME_REMOVE, OBJZONE_IOC_RESTORE, OBJZONE_IOC_PUBLISH,
	};
	int fd = raw_open();

	for (size_t i = 0; i < ARRAY_SIZE(unbound); i++)
		EXPECT_EQ(-EFAULT, call(fd, unbound[i], NULL));
	ASSERT_EQ(0, BIND(fd, .flags = OBJZONE_PRIVATE));
	for (size_t i = 0; i < ARRAY_SIZE(bound); i++)
		EXPECT_REFUSED(fd, EFAULT, call(fd, bound[i], NULL));
}

TEST(bind_by_name)
{
	int first = OPEN(.size = MiB, .flags = OBJZONE_CREATE, .name = "a");
	int same = OPEN(.name = "a");
	int again = OPEN(.size = 1, .flags = OBJZONE_CREATE, .name = "a");
	int other = OPEN(.flags = OBJZONE_CREATE, .name = "b");

	EXPECT_EQ(raw_info(first).zone.id, raw_info(same).zone.id);
	EXPECT_EQ(MiB, raw_info(again).zone.size);
	EXPECT_NE(raw_info(first).zone.id, raw_info(other).zone.id);
	EXPECT_EQ(3, raw_info(first).zone.clients);
}

TEST(bind_private)
{
	int first = raw_private(MiB), second = raw_private(MiB);

	EXPECT_NE(raw_info(first).zone.id, raw_info(second).zone.id);
	EXPECT_EQ(OBJZONE_PRIVATE, raw_info(first).zone.flags);
	EXPECT_EQ(0, count_zones());
}

TEST(bind_rounds_the_size_up)
{
	EXPECT_EQ(64 * KiB, raw_info(raw_private(1)).zone.size);
	EXPECT_EQ(128 * KiB, raw_info(raw_private(64 * KiB + 1)).zone.size);
	EXPECT_EQ(OBJZONE_ZONE_MAX, raw_info(raw_private(OBJZONE_ZONE_MAX)).zone.size);
}

TEST(bind_refusals)
{
	int existing = OPEN(.size = MiB, .flags = OBJZONE_CREATE, .name = "a");
	static const uint32_t bad_flags[] = {
		1U << 31, OBJZONE_EXCL, OBJZONE_RDONLY | OBJZONE_CREATE, OBJZONE_RDONLY | OBJZONE_KEEP,
		OBJZONE_PRIVATE | OBJZONE_KEEP,
	};
	struct objzone_bind endless = { .flags = OBJZONE_CREATE };
	int fd = raw_open();

	memset(endless.name, 'x', sizeof(endless.name));
	EXPECT_EQ(-ENAMETOOLONG, call(fd, OBJZONE_IOC_BIND, &endless));
	EXPECT_EQ(-ENOENT, BIND(fd, .name = "b"));
	EXPECT_REFUSED(existing, EEXIST, BIND(fd, .flags = OBJZONE_CREATE | OBJZONE_EXCL, .name = "a"));
	EXPECT_REFUSED(existing, ERANGE, BIND(fd, .size = MiB + 1, .name = "a"));
	EXPECT_EQ(-EFBIG, BIND(fd, .size = OBJZONE_ZONE_MAX + 1));
	EXPECT_EQ(-EFBIG, BIND(fd, .size = 4 * GiB + MiB));
	EXPECT_EQ(-EFBIG, BIND(fd, .size = UINT64_MAX));
	EXPECT_EQ(-EINVAL, BIND(fd, .flags = OBJZONE_PRIVATE, .name = "b"));
	for (size_t i = 0; i < ARRAY_SIZE(bad_flags); i++)
		EXPECT_EQ(-EINVAL, BIND(fd, .flags = bad_flags[i]));

	EXPECT_TRUE(is_unbound(fd));
	EXPECT_EQ(1, count_zones());
}

TEST(a_bound_client_sees_no_other_zone)
{
	int other = OPEN(.flags = OBJZONE_CREATE, .name = "a"), fd = raw_private(MiB);

	EXPECT_REFUSED(fd, EISCONN, BIND(fd, .name = "a"));
	EXPECT_REFUSED(other, EISCONN, CALL(fd, REMOVE, name, .name = "a"));
	EXPECT_EQ(-EISCONN, CALL(fd, NEXT_ZONE, zone, .id = 0));
}

TEST(a_zone_ends_with_its_last_client)
{
	int first = OPEN(.flags = OBJZONE_CREATE, .name = "a"), second = raw_mint(first, 0);
	uint32_t object = raw_alloc(first, 1, 0);
	char *base = raw_map(first);

	base[object - 1] = 42;
	close(first);
	EXPECT_EQ(1, raw_stat(second).blocks);
	close(second);
	EXPECT_EQ(-ENOENT, BIND(raw_open(), .name = "a"));
	/* A mapping does not count, but stays usable. */
	EXPECT_EQ(42, base[object - 1]);
}

TEST(a_kept_zone_lasts_until_removed)
{
	int fd = OPEN(.flags = OBJZONE_CREATE | OBJZONE_KEEP, .name = "a");

	raw_alloc(fd, 1, 0);
	raw_alloc(fd, 1, OBJZONE_ALLOC_OWNED);
	close(fd);
	fd = OPEN(.name = "a");
	EXPECT_EQ(1, raw_stat(fd).blocks);
	EXPECT_EQ(OBJZONE_KEEP, raw_info(fd).zone.flags);
	close(fd);

	EXPECT_EQ(0, CALL(raw_open(), REMOVE, name, .name = "a"));
	EXPECT_EQ(0, count_zones());
}

TEST(an_existing_zone_can_be_kept)
{
	int fd = OPEN(.flags = OBJZONE_CREATE, .name = "a");

	close(OPEN(.flags = OBJZONE_KEEP, .name = "a"));
	close(fd);
	EXPECT_EQ(0, CALL(raw_open(), REMOVE, name, .name = "a"));
}

TEST(remove_leaves_the_zone_to_its_clients)
{
	int fd = OPEN(.flags = OBJZONE_CREATE | OBJZONE_KEEP, .name = "a");

	raw_alloc(fd, 1, 0);
	ASSERT_EQ(0, CALL(raw_open(), REMOVE, name, .name = "a"));
	EXPECT_EQ(OBJZONE_PRIVATE, raw_info(fd).zone.flags);
	EXPECT_EQ(1, raw_stat(fd).blocks);
	EXPECT_EQ(0, raw_stat(OPEN(.flags = OBJZONE_CREATE | OBJZONE_EXCL, .name = "a")).blocks);
}

TEST(remove_refusals)
{
	struct objzone_name endless;
	int fd = raw_open();

	memset(endless.name, 'x', sizeof(endless.name));
	EXPECT_EQ(-ENAMETOOLONG, call(fd, OBJZONE_IOC_REMOVE, &endless));
	EXPECT_EQ(-ENOENT, CALL(fd, REMOVE, name, .name = "a"));
	EXPECT_TRUE(is_unbound(fd));
}

TEST(next_zone_lists_oldest_first)
{
	struct objzone_zone zone;
	int fd = raw_open();

	OPEN(.size = MiB, .flags = OBJZONE_CREATE, .name = "z");
	OPEN(.flags = OBJZONE_CREATE, .name = "a");

	memset(&zone, 0xa5, sizeof(zone));
	zone.id = 0;
	ASSERT_EQ(0, call(fd, OBJZONE_IOC_NEXT_ZONE, &zone));
	EXPECT_STREQ("z", zone.name);
	EXPECT_TRUE(is_filled(zone.name + 1, 0, sizeof(zone.name) - 1));
	EXPECT_EQ(MiB, zone.size);
	EXPECT_EQ(1, zone.clients);
	ASSERT_EQ(0, call(fd, OBJZONE_IOC_NEXT_ZONE, &zone));
	EXPECT_STREQ("a", zone.name);
	EXPECT_EQ(-ENOENT, call(fd, OBJZONE_IOC_NEXT_ZONE, &zone));
}

TEST(info_describes_the_client)
{
	struct objzone_info info = raw_info(raw_private(MiB));

	EXPECT_EQ(1, info.client.id);
	EXPECT_EQ(0, info.client.flags);
	EXPECT_EQ(getpid(), info.client.pid);
	EXPECT_EQ(MY_WIDTH, info.client.width);
	EXPECT_EQ(OBJZONE_MAP_VERSION, info.map_version);
	EXPECT_GT(info.map_bytes, MiB / OBJZONE_GRANULE / 8);
	EXPECT_GE(info.max_batch, OBJZONE_SAFE_BATCH);
	EXPECT_TRUE(is_filled(info.reserved, 0, sizeof(info.reserved)));
}

TEST(mint_never_reuses_an_id)
{
	struct objzone_mint mint = { .flags = 0 };
	int fd = raw_private(MiB);

	close(raw_mint(fd, 0));
	ASSERT_EQ(0, call(fd, OBJZONE_IOC_MINT, &mint));
	EXPECT_EQ(3, mint.client);
	EXPECT_EQ(3, raw_info(mint.fd).client.id);
	EXPECT_EQ(FD_CLOEXEC, fcntl(mint.fd, F_GETFD));
}

TEST(mint_refusals)
{
	static const struct objzone_mint unwritable = { .fd = -1 };
	int fd = raw_private(MiB), reader = raw_mint(fd, OBJZONE_RDONLY);

	EXPECT_REFUSED(fd, EINVAL, CALL(fd, MINT, mint, .flags = OBJZONE_KEEP));
	EXPECT_REFUSED(fd, EINVAL, CALL(fd, MINT, mint, .reserved = 1));
	EXPECT_REFUSED(fd, EROFS, CALL(reader, MINT, mint, .flags = 0));
	EXPECT_REFUSED(fd, EFAULT, call(fd, OBJZONE_IOC_MINT, (void *)&unwritable));

	ASSERT_EQ(0, setrlimit(RLIMIT_NOFILE, &(struct rlimit){ 0, 0 }));
	EXPECT_REFUSED(fd, EMFILE, CALL(fd, MINT, mint, .flags = 0));
}

TEST(next_client_skips_the_closed)
{
	struct objzone_client client = { .id = 1 };
	int fd = raw_private(MiB);

	close(raw_mint(fd, 0));
	raw_mint(fd, OBJZONE_RDONLY);

	ASSERT_EQ(0, call(fd, OBJZONE_IOC_NEXT_CLIENT, &client));
	EXPECT_EQ(3, client.id);
	EXPECT_EQ(OBJZONE_RDONLY, client.flags);
	EXPECT_EQ(-ENOENT, call(fd, OBJZONE_IOC_NEXT_CLIENT, &client));
	EXPECT_EQ(-ENOENT, CALL(fd, NEXT_CLIENT, client, .id = UINT32_MAX));
}

TEST(mmap_refusals)
{
	int fd = raw_private(MiB), reader = raw_mint(fd, OBJZONE_RDONLY);
	uint32_t map_bytes = raw_info(fd).map_bytes;

	EXPECT_EQ(EINVAL, map_errno(fd, PAGE, PROT_READ, MAP_PRIVATE, 0));
	EXPECT_EQ(ENXIO, map_errno(fd, MiB + 1, PROT_READ, MAP_SHARED, 0));
	EXPECT_EQ(ENXIO, map_errno(fd, PAGE, PROT_READ, MAP_SHARED, MiB));
	EXPECT_EQ(EACCES, map_errno(reader, PAGE, PROT_WRITE, MAP_SHARED, 0));
	EXPECT_EQ(EACCES, map_errno(fd, PAGE, PROT_WRITE, MAP_SHARED, OBJZONE_MMAP_BLOCK_MAP));
	EXPECT_EQ(ENXIO, map_errno(fd, map_bytes + 1, PROT_READ, MAP_SHARED, OBJZONE_MMAP_BLOCK_MAP));
	EXPECT_EQ(EACCES, map_errno(fd, PAGE, PROT_WRITE, MAP_SHARED, OBJZONE_MMAP_ANCHOR));
	EXPECT_EQ(ENXIO, map_errno(fd, PAGE + 1, PROT_NONE, MAP_SHARED, OBJZONE_MMAP_ANCHOR));
	EXPECT_EQ(ENXIO, map_errno(fd, PAGE, PROT_READ, MAP_SHARED, OBJZONE_MMAP_ANCHOR + PAGE));
}

TEST(block_map_shows_blocks_and_holds_no_client)
{
	int fd = raw_private(MiB), second = raw_mint(fd, 0);
	const volatile uint64_t *map = mmap(NULL, PAGE, PROT_READ, MAP_SHARED, second,
					    OBJZONE_MMAP_BLOCK_MAP);
	uint32_t first;

	ASSERT_NE(MAP_FAILED, map);
	close(second);
	EXPECT_EQ(1, raw_info(fd).zone.clients);

	EXPECT_EQ(0, *map);
	first = raw_alloc(fd, 32, 0);
	raw_alloc(fd, 0, 0);
	EXPECT_EQ(0x16, *map);
	ASSERT_EQ(0, CALL(fd, FREE, free, .handle = first));
	EXPECT_EQ(0x10, *map);
}

TEST(anchor_holds_the_client)
{
	int fd = raw_private(MiB), second = raw_mint(fd, 0);
	void *anchor = mmap(NULL, PAGE, PROT_NONE, MAP_SHARED, second, OBJZONE_MMAP_ANCHOR);

	ASSERT_NE(MAP_FAILED, anchor);
	EXPECT_EQ(EACCES, ERRNO_OF(mprotect(anchor, PAGE, PROT_WRITE)));
	close(second);
	EXPECT_EQ(2, raw_info(fd).zone.clients);
	munmap(anchor, PAGE);
	EXPECT_EQ(1, raw_info(fd).zone.clients);
}

static bool hole_is(int fd, uint32_t offset, uint32_t length, uint32_t hole_offset, uint32_t hole_length)
{
	struct objzone_range range = { offset, length };

	return !call(fd, OBJZONE_IOC_FIND_HOLE, &range) && range.offset == hole_offset && range.length == hole_length;
}

TEST(find_hole)
{
	int fd = raw_private(MiB), reader = raw_mint(fd, OBJZONE_RDONLY);
	const uint32_t page = getpagesize();
	char *base = raw_map(fd);

	base[0] = base[page] = base[5 * page] = 1;
	EXPECT_TRUE(hole_is(reader, 7, MiB - 7, 2 * page, 3 * page));
	EXPECT_TRUE(hole_is(reader, 2 * page + 1, 5, 2 * page + 1, 5));
	EXPECT_TRUE(hole_is(reader, 5 * page, MiB - 5 * page, 6 * page, MiB - 6 * page));
	EXPECT_TRUE(hole_is(reader, 1, page, page + 1, 0));
	EXPECT_TRUE(hole_is(reader, MiB, 0, MiB, 0));
	EXPECT_EQ(3 * page, raw_stat(fd).resident_bytes);
	EXPECT_REFUSED(fd, ERANGE, CALL(fd, FIND_HOLE, range, MiB, 1));
	EXPECT_REFUSED(fd, ERANGE, CALL(fd, FIND_HOLE, range, 16, UINT32_MAX));
}

TEST_HARNESS_MAIN
