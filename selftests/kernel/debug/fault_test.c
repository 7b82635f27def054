// SPDX-License-Identifier: GPL-2.0
/* Each allocation and each user copy of each ioctl fails in turn. Needs the debug kernel. */
#include <fcntl.h>

#include "harness.h"

/* What the ioctls work on, made afresh for each fault. */
struct scene {
	int fd;
	int unbound;
	int named;
	uint32_t live;
	struct objzone_run cached;
	uint32_t damaged;
};

static struct scene set_scene(void)
{
	struct scene scene = { raw_private(16 * MiB), raw_open(), raw_open(), 0, { 0 }, 0 };
	char *base = raw_map(scene.fd);

	MUST(!CALL(scene.named, BIND, bind, .size = MiB, .flags = OBJZONE_CREATE, .name = "old"));
	scene.live = raw_alloc(scene.fd, 16, 0);
	MUST(!CALL(scene.fd, NAME_ADD, entry, .handle = scene.live, .serial = 1, .name = "old"));
	scene.damaged = raw_alloc(scene.fd, 16, 0);
	header_at(base + scene.damaged - 1)->word = 0;
	MUST(raw_refill(scene.fd, &scene.cached, 1, 1, 32) == 1);
	/* The next block needs a new page of the zone, and of the map. */
	raw_alloc(scene.fd, 512 * KiB - 200, 0);
	munmap(base, 16 * MiB);
	return scene;
}

static uint64_t fingerprint(const struct scene *scene)
{
	struct objzone_zone zone = { .id = 0 };
	uint64_t sum = raw_fingerprint(scene->fd) + raw_fingerprint(scene->named);
	int fd = raw_open();

	while (!call(fd, OBJZONE_IOC_NEXT_ZONE, &zone))
		sum = sum * 31 + zone.id;
	close(fd);
	/* The lowest free descriptor shows a leak of one. */
	return sum * 31 + fd;
}

static void fail_each(struct __test_metadata *_metadata, int (*attempt)(struct scene *scene),
		      uint32_t least_failures)
{
	int trigger = open("/proc/thread-self/fail-nth", O_RDWR);
	uint32_t failures = 0;
	char left[16] = "0";

	ASSERT_GE(trigger, 0);
	/* Round 0 has no fault. It brings in our own pages, whose faults would shift the count. */
	for (int nth = 0; left[0] == '0'; nth++) {
		struct scene scene = set_scene();
		uint64_t before = fingerprint(&scene);
		int length = snprintf(left, sizeof(left), "%d", nth), ret;

		ASSERT_EQ(length, write(trigger, left, length));
		ret = attempt(&scene);
		/* These two copy too, so a fault that is still due may hit them. */
		if (pread(trigger, left, sizeof(left), 0) < 0)
			left[0] = '1';
		while (write(trigger, "0", 1) != 1)
			;

		if (ret < 0) {
			failures++;
			EXPECT_TRUE(ret == -ENOMEM || ret == -EFAULT) TH_LOG("fault %d: %d", nth, ret);
			EXPECT_EQ(before, fingerprint(&scene)) TH_LOG("fault %d", nth);
		}
		ASSERT_TRUE(left[0] == '0' || ret >= 0);
		oz_remove("new");
		oz_remove("old");
		close_range(trigger + 1, ~0U, 0);
	}
	EXPECT_GE(failures, least_failures);
}

/* @least: the copies and allocations that it surely makes. */
#define FAULTS(name, least, expression)					\
	static int attempt_##name(struct scene *scene __attribute__((unused))) \
	{								\
		return expression;					\
	}								\
	TEST(faults_in_##name)						\
	{								\
		fail_each(_metadata, attempt_##name, least);		\
	}

static int errno_of_open(void)
{
	return -ERRNO_OF(open(OBJZONE_DEVICE, O_RDWR));
}

static int errno_of_mmap(int fd)
{
	char *base = mmap(NULL, PAGE, PROT_READ, MAP_SHARED, fd, 0);

	return base == MAP_FAILED ? -errno : munmap(base, PAGE);
}

static struct objzone_run runs[8];
/* Too many for the module's stack. With more than a page, kvmalloc() would survive its fault. */
static struct objzone_block blocks[64];
static struct objzone_alloc allocs[2] = { { .size = 5000 }, { .size = 5000 } };

FAULTS(open, 2, errno_of_open())
FAULTS(mmap, 1, errno_of_mmap(scene->fd))
FAULTS(bind, 8, CALL(scene->unbound, BIND, bind, .size = 1, .name = "new",
		     .flags = OBJZONE_CREATE | OBJZONE_KEEP | OBJZONE_COMMIT))
FAULTS(join, 1, CALL(scene->unbound, BIND, bind, .name = "old"))
FAULTS(remove, 1, CALL(scene->unbound, REMOVE, name, .name = "old"))
FAULTS(next_zone, 2, CALL(scene->unbound, NEXT_ZONE, zone, .id = 0))
FAULTS(info, 1, CALL(scene->fd, INFO, info, .map_bytes = 0))
FAULTS(stat, 1, CALL(scene->fd, STAT, stat, .size = 0))
FAULTS(mint, 5, CALL(scene->fd, MINT, mint, .flags = 0))
FAULTS(next_client, 2, CALL(scene->fd, NEXT_CLIENT, client, .id = 0))
FAULTS(lookup, 2, CALL(scene->fd, LOOKUP, block, .handle = scene->live))
FAULTS(walk, 4, CALL(scene->fd, WALK, walk, (uintptr_t)blocks, ARRAY_SIZE(blocks), 0))
FAULTS(alloc, 4, CALL(scene->fd, ALLOC, alloc, .size = MiB))
FAULTS(free, 1, CALL(scene->fd, FREE, free, .handle = scene->live))
FAULTS(alloc_batch, 5, CALL(scene->fd, ALLOC_BATCH, batch, (uintptr_t)allocs, 2, 0))
FAULTS(free_batch, 2, CALL(scene->fd, FREE_BATCH, batch,
			   (uintptr_t)&(struct objzone_free){ .handle = scene->live }, 1, 0))
FAULTS(refill, 3, CALL(scene->fd, REFILL, refill, (uintptr_t)runs, 8, 1, { { 256, 8 } }))
FAULTS(flush, 2, CALL(scene->fd, FLUSH, batch, (uintptr_t)&scene->cached.handle, 1, 0))
FAULTS(lease, 1, CALL(scene->fd, LEASE, lease, 0, 1))
FAULTS(set_owner, 1, CALL(scene->fd, SET_OWNER, owner, scene->live, 1))
FAULTS(repair, 1, call(scene->fd, OBJZONE_IOC_REPAIR, &scene->damaged))
FAULTS(name_find, 2, CALL(scene->fd, NAME_FIND, entry, .name = "old"))
FAULTS(name_next, 2, CALL(scene->fd, NAME_NEXT, entry, .name = ""))
FAULTS(name_add, 2, CALL(scene->fd, NAME_ADD, entry, .handle = scene->live, .serial = 1, .name = "new"))
FAULTS(name_remove, 1, CALL(scene->fd, NAME_REMOVE, entry, .name = "old"))
FAULTS(restore, 4, CALL(scene->fd, RESTORE, batch,
			(uintptr_t)&(struct objzone_extent){ 8 * MiB + 17, 32 }, 1, 0))
FAULTS(publish, 1, CALL(scene->fd, PUBLISH, publish, .flags = OBJZONE_KEEP, .name = "new"))
FAULTS(wait, 2, CALL(scene->fd, WAIT, wait, .handle = 8 * MiB + 1, .value = 1))
FAULTS(wake, 2, CALL(scene->fd, WAKE, wake, .handle = 8 * MiB + 1, .count = 1))
FAULTS(ring, 1, call(scene->fd, OBJZONE_IOC_RING, &(uint32_t){ 1 }))
FAULTS(keep, 0, call(scene->named, OBJZONE_IOC_KEEP, NULL))
FAULTS(trim, 0, call(scene->fd, OBJZONE_IOC_TRIM, NULL))

int main(int argc, char **argv)
{
	/* By default, allocations that may sleep are spared, and each fault is logged. */
	MUST(!shell("cd /sys/kernel/debug && for knob in fail*/verbose fail*/ignore-gfp-* "
		    "fail_page_alloc/min-order; do echo 0 >$knob || exit; done"));
	return test_harness_run(argc, argv);
}
