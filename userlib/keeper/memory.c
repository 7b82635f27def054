// SPDX-License-Identifier: MIT
/* The files behind the zone and its ledger. */
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "keeper.h"

#define LEDGER_SIZE (OZ_LEDGER_NAMES + (size_t)OZC_MAX_NAMES * sizeof(struct oz_name_record))

/* Returns its descriptor. The seals keep a client from cutting it short, which would be a SIGBUS here. */
int shared_file_create(const char *name, u64 size, void **address)
{
	int ret, fd;

	if (size > SIZE_MAX)
		return -E2BIG;
	fd = memfd_create(name, MFD_ALLOW_SEALING);
	if (fd < 0)
		return -errno;
	if (ftruncate(fd, (off_t)size) || fcntl(fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW) ||
	    (*address = mmap(NULL, (size_t)size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0)) == MAP_FAILED) {
		/* The file has no pages yet, so these mean RLIMIT_FSIZE and RLIMIT_AS. */
		ret = errno == EFBIG || errno == ENOMEM ? -E2BIG : -errno;
		close(fd);
		return ret;
	}
	madvise(*address, (size_t)size, MADV_DONTDUMP);
	return fd;
}

/* The same file with rights and locks of its own, which dup() would share. */
int reopen(int fd, int flags)
{
	char path[sizeof("/proc/self/fd/-2147483648")];

	snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);
	fd = open(path, flags);
	return fd >= 0 ? fd : errno == ENOENT ? -ENOMEDIUM : -errno;
}

/*
 * Where memory runs out, the kernel kills some process and fails no call. That had better be
 * this one, which frees all that it took. The library then reports ENOMEM.
 */
static int commit(void)
{
	int score_fd = open("/proc/self/oom_score_adj", O_RDWR);
	char score[16] = "";
	bool is_raised = read(score_fd, score, sizeof(score) - 1) > 0 && dprintf(score_fd, "1000") > 0;
	int ret = fallocate(keeper.zone_fd, 0, 0, keeper.core.size) ? -ENOMEM : 0;

	if (is_raised)
		dprintf(score_fd, "%s", score);
	close(score_fd);
	return ret;
}

/* @bind has been checked. The keeper ends after a failure, so nothing is undone. */
int zone_create(const struct objzone_bind *bind)
{
	u32 size = ozc_zone_size(bind->size, OZC_DEFAULT_ZONE_MB);

	/* The lock table follows the zone. */
	keeper.zone_fd = shared_file_create("objzone", (u64)size + OBJZONE_LOCK_TABLE_SIZE,
					    (void **)&keeper.base);
	if (keeper.zone_fd < 0)
		return keeper.zone_fd;
	keeper.readonly_fd = reopen(keeper.zone_fd, O_RDONLY);
	if (keeper.readonly_fd < 0)
		return keeper.readonly_fd;
	keeper.ledger_fd = shared_file_create("objzone-ledger", LEDGER_SIZE, (void **)&keeper.ledger);
	if (keeper.ledger_fd < 0)
		return keeper.ledger_fd;
	/* A reader of another user must not reopen the zone for writing. Wine has to, for this user. */
	if (fchmod(keeper.zone_fd, 0600) || fcntl(keeper.zone_fd, F_ADD_SEALS, F_SEAL_SEAL) ||
	    fcntl(keeper.ledger_fd, F_ADD_SEALS, F_SEAL_FUTURE_WRITE | F_SEAL_SEAL))
		return -errno;

	ozc_zone_init(&keeper.core, size, &keeper.ledger->anchor, bind->last_client, bind->last_serial);
	ledger_settle();
	keeper.about.size = size;
	keeper.about.flags = OBJZONE_PRIVATE | (bind->flags & OBJZONE_COMMIT);
	return bind->flags & OBJZONE_COMMIT ? commit() : 0;
}

u64 zone_resident_bytes(void)
{
	struct stat status;

	return fstat(keeper.zone_fd, &status) ? 0 : (u64)status.st_blocks * 512;
}
