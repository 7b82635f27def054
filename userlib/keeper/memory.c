// SPDX-License-Identifier: MIT
/* The files behind the zone and its ledger, and what the core asks of their memory. */
#include <fcntl.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "keeper.h"

/* A new file has no pages, so these mean RLIMIT_FSIZE and RLIMIT_AS. */
static int sizing_error(void)
{
	return errno == EFBIG || errno == ENOMEM ? -E2BIG : -errno;
}

/* Returns its descriptor. The seals keep a client from cutting it short, which would be a SIGBUS here. */
int shared_file_create(const char *name, u64 size)
{
	int ret, fd = memfd_create(name, MFD_ALLOW_SEALING);

	if (fd < 0)
		return -errno;
	if (!ftruncate(fd, (off_t)size) && !fcntl(fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW))
		return fd;
	ret = sizing_error();
	close(fd);
	return ret;
}

int shared_file_map(int fd, u64 size, void **address)
{
	void *mapped = size > SIZE_MAX ? NULL : mmap(NULL, (size_t)size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);

	if (!mapped || mapped == MAP_FAILED)
		return mapped ? sizing_error() : -E2BIG;
	madvise(mapped, (size_t)size, MADV_DONTDUMP);
	*address = mapped;
	return 0;
}

/* The same file with rights and locks of its own, which dup() would share. */
int reopen(int fd, int flags)
{
	char path[sizeof("/proc/self/fd/-2147483648")];

	snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);
	fd = open(path, flags);
	return fd >= 0 ? fd : errno == ENOENT ? -ENOMEDIUM : -errno;
}

/* The same with a shared flock(), which lasts for as long as any process has that descriptor or maps it. */
int reopen_locked(int fd, int flags)
{
	fd = reopen(fd, flags);
	if (fd < 0 || !flock(fd, LOCK_SH | LOCK_NB))
		return fd;
	close(fd);
	return -ENOLCK;
}

u64 resident_bytes(int fd)
{
	struct stat status;

	return fstat(fd, &status) ? 0 : (u64)status.st_blocks * 512;
}

/* Those of the zone alone. The annex follows it in the file, and has only a few pages. */
u64 zone_resident_bytes(void)
{
	off_t start, end = (off_t)keeper.about.size;
	u64 bytes = resident_bytes(keeper.zone_fd);

	while ((start = lseek(keeper.zone_fd, end, SEEK_DATA)) >= 0 && (end = lseek(keeper.zone_fd, start, SEEK_HOLE)) > start)
		bytes -= min(bytes, (u64)(end - start));
	return bytes;
}

static int create_and_map(const char *name, u64 size, int *fd, void **address)
{
	*fd = shared_file_create(name, size);
	return *fd < 0 ? *fd : shared_file_map(*fd, size, address);
}

/* Make both files, for the size in keeper.about. The keeper ends after a failure, so nothing is undone. */
int zone_map(void)
{
	u32 size = (u32)keeper.about.size;
	/* The annex follows the zone. */
	int ret = create_and_map("objzone", (u64)size + OBJZONE_ANNEX_SIZE, &keeper.zone_fd, (void **)&keeper.base) ?:
		  create_and_map("objzone-ledger", ledger_size(size), &keeper.ledger_fd, (void **)&keeper.ledger);

	if (ret)
		return ret;
	keeper.readonly_fd = reopen(keeper.zone_fd, O_RDONLY);
	if (keeper.readonly_fd < 0)
		return keeper.readonly_fd;
	/* A reader of another user must not reopen the zone for writing. Wine has to, for this user. */
	if (fchmod(keeper.zone_fd, 0600) || fcntl(keeper.zone_fd, F_ADD_SEALS, F_SEAL_SEAL) ||
	    fcntl(keeper.ledger_fd, F_ADD_SEALS, F_SEAL_FUTURE_WRITE | F_SEAL_SEAL))
		return -errno;
	return 0;
}

/* Where memory runs out, the kernel fails no call, and kills some process or a whole service. So look first. */
int zone_commit_memory(void)
{
	if (!(keeper.about.flags & OBJZONE_COMMIT))
		return 0;
	return keeper.about.size > oz_os_memory_room() || fallocate(keeper.zone_fd, 0, 0, (off_t)keeper.about.size) ? -ENOMEM : 0;
}

void *ozc_platform_map_page(struct ozc_zone *zone, u32 index, bool create, void **pin)
{
	(void)zone;
	(void)create;
	(void)pin;
	return keeper.base + (size_t)index * OZC_PAGE_SIZE;
}

void ozc_platform_unpin(void *pin)
{
	(void)pin;
}

int ozc_platform_grow_map(struct ozc_zone *zone, u32 end)
{
	return ozc_flat_map_grow(&zone->fit, (char *)keeper.ledger + OZ_LEDGER_BLOCK_MAP, end);
}

int ozc_platform_punch(struct ozc_zone *zone, u32 offset, u32 length)
{
	(void)zone;
	if (fallocate(keeper.zone_fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, offset, length))
		return -errno;
	return 0;
}
