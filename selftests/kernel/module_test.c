// SPDX-License-Identifier: GPL-2.0
/* Loading and unloading the module, and what the library says without it. */
#include <fcntl.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "harness.h"

static int load(const char *parameters)
{
	int fd = open("/opt/objzone/objzone.ko", O_RDONLY | O_CLOEXEC);
	int error = ERRNO_OF(syscall(SYS_finit_module, fd, parameters, 0));

	close(fd);
	return error;
}

static int unload(void)
{
	return ERRNO_OF(syscall(SYS_delete_module, "objzone", O_NONBLOCK));
}

FIXTURE(module) {
};

FIXTURE_SETUP(module)
{
}

FIXTURE_TEARDOWN_PARENT(module)
{
	unload();
	EXPECT_EQ(0, load(""));
}

ROLE(hold_zone)
{
	zone = oz_open("held", MiB, OZ_CREATE);
	MUST(zone);
	tell(socket, must_alloc(zone, 10, 0));
	wait_to_be_killed();
}

TEST_F(module, killing_every_client_lets_it_unload)
{
	struct peer narrow = peer_start("hold_zone", NULL, 32), wide = peer_start("hold_zone", NULL, 64);

	EXPECT_NE(hear(narrow.socket), hear(wide.socket));
	peer_kill(narrow);
	EXPECT_EQ(EWOULDBLOCK, unload());
	peer_kill(wide);
	EXPECT_EQ(ENOENT, ERRNO_OF_NULL(oz_open("held", 0, 0)));
	EXPECT_EQ(0, unload());
}

TEST_F(module, a_kept_zone_or_a_minted_client_pins_it)
{
	int fd = raw_private(MiB), minted = raw_mint(fd, 0);

	close(fd);
	EXPECT_EQ(EWOULDBLOCK, unload());
	close(minted);
	oz_close(oz_open("kept", MiB, OZ_CREATE | OZ_KEEP));
	EXPECT_EQ(EWOULDBLOCK, unload());
	ASSERT_OK(oz_remove("kept"));
	EXPECT_EQ(0, unload());
}

TEST_F(module, mappings_outlive_it)
{
	for (uint32_t i = 0; i < 10; i++) {
		int fd = raw_private(MiB);
		volatile char *base = raw_map(fd);
		const char *map = mmap(NULL, PAGE, PROT_READ, MAP_SHARED, fd, OBJZONE_MMAP_BLOCK_MAP);

		raw_alloc(fd, 16, 0);
		close(fd);
		ASSERT_EQ(0, unload());
		base[MiB - 1] = 1;
		EXPECT_EQ(16, base[0]);
		EXPECT_EQ(2, *map);
		munmap((void *)base, MiB);
		munmap((void *)map, PAGE);
		ASSERT_EQ(0, load(""));
	}
}

TEST_F(module, parameters)
{
	struct objzone_info info;

	ASSERT_EQ(0, unload());
	EXPECT_EQ(EINVAL, load("default_zone_mb=0"));
	EXPECT_EQ(EINVAL, load("default_zone_mb=4096"));
	EXPECT_EQ(EINVAL, load("max_batch=255"));
	ASSERT_EQ(0, load("default_zone_mb=4095 max_batch=256"));
	info = raw_info(raw_open());
	EXPECT_EQ(4095 * MiB, info.zone.size);
	EXPECT_EQ(256, info.max_batch);
}

TEST_F(module, without_it_the_library_says_what_to_do)
{
	ASSERT_EQ(0, setenv("OBJZONE_BACKEND", "module", 1));
	ASSERT_EQ(0, unload());
	EXPECT_EQ(ENODEV, ERRNO_OF_NULL(oz_open(NULL, 0, 0)));
	EXPECT_SAYS("modprobe objzone");
	EXPECT_EQ(ENODEV, ERRNO_OF(oz_remove("a")));
}

TEST_F(module, an_unreadable_device_is_explained)
{
	ASSERT_EQ(0, setenv("OBJZONE_BACKEND", "module", 1));
	ASSERT_EQ(0, chmod(OBJZONE_DEVICE, 0600));
	become_user(NOBODY);
	EXPECT_EQ(EACCES, ERRNO_OF_NULL(oz_open(NULL, 0, 0)));
	EXPECT_SAYS("chmod 666 /dev/objzone");
}

TEST_HARNESS_MAIN
