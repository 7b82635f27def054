// SPDX-License-Identifier: MIT
/* Storing an idle kept zone in the file of its name, so that it needs no process, and fetching it again. */
#include <fcntl.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "../keeper.h"

/* A script that runs one command after another should not store the zone between them. */
#define LINGER_MS	1000
#define RETRY_MS	5000

/* After the struct name_head, each run of used pages follows one of these. The last has no length. */
struct extent {
	u64 offset;
	u64 length;
};

/* The zone and the ledger are stored in turn. */
struct part {
	int fd;
	char *bytes;
	u64 size;
};

static u64 due_ns;

static struct part zone_part(void)
{
	return (struct part){ keeper.zone_fd, keeper.base, keeper.about.size + OBJZONE_ANNEX_SIZE };
}

static struct part ledger_part(void)
{
	return (struct part){ keeper.ledger_fd, (char *)keeper.ledger, ledger_size((u32)keeper.about.size) };
}

static int write_all(int fd, const void *bytes, u64 size)
{
	for (long done; size; size -= (u64)done, bytes = (const char *)bytes + done) {
		done = oz_os_write(fd, bytes, size);
		if (done <= 0)
			return done ? (int)done : -EIO;
	}
	return 0;
}

/* A file that ends early, as after a power cut, has lost its zone. */
static int read_all(int fd, void *bytes, u64 size)
{
	for (long done; size; size -= (u64)done, bytes = (char *)bytes + done) {
		done = oz_os_read(fd, bytes, size);
		if (done <= 0)
			return done ? (int)done : -EOWNERDEAD;
	}
	return 0;
}

static int write_part(int fd, struct part part)
{
	off_t start, end = 0;

	while ((start = lseek(part.fd, end, SEEK_DATA)) >= 0 && (end = lseek(part.fd, start, SEEK_HOLE)) > start) {
		struct extent extent = { (u64)start, (u64)(end - start) };
		int ret = write_all(fd, &extent, sizeof(extent)) ?: write_all(fd, part.bytes + start, extent.length);

		if (ret)
			return ret;
	}
	return start < 0 && errno == ENXIO ? write_all(fd, &(struct extent){ 0, 0 }, sizeof(struct extent)) : -EIO;
}

static int read_part(int fd, struct part part)
{
	struct extent extent;
	int ret;

	while (!(ret = read_all(fd, &extent, sizeof(extent))) && extent.length) {
		if (extent.offset > part.size || extent.length > part.size - extent.offset)
			return -EOWNERDEAD;
		ret = read_all(fd, part.bytes + extent.offset, extent.length);
		if (ret)
			break;
	}
	return ret;
}

/* The directory is mostly a small tmpfs that the whole session needs, where the copy takes memory too. */
static bool has_room(int directory)
{
	u64 bytes = resident_bytes(keeper.zone_fd) + resident_bytes(keeper.ledger_fd);
	struct statvfs disk;

	return !fstatvfs(directory, &disk) && bytes <= (u64)disk.f_bavail * disk.f_frsize / 2 && bytes <= oz_os_memory_room();
}

static void drop_free_pages(void)
{
	struct ozc_access access;

	ozc_access_begin_uninterruptible(&access, &keeper.core);
	ozc_zone_trim(&keeper.core, 0, (u32)oz_round_up(keeper.core.fit.high_water, OZC_PAGE_GRANULES));
	ozc_access_end(&access);
}

static int write_zone(int fd)
{
	int ret = name_file_write(fd, true);

	if (ret || lseek(fd, sizeof(struct name_head), SEEK_SET) < 0)
		return ret ?: -errno;
	ret = write_part(fd, zone_part()) ?: write_part(fd, ledger_part());
	return ret || !fsync(fd) ? ret : -errno;
}

/* After this the name's file is another than ours, so the zone here has no name and ends. */
static void store(void)
{
	char file[OZ_NAME_FILE_SIZE], draft[OZ_NAME_FILE_SIZE + sizeof(DRAFT_SUFFIX)];
	int fd, directory = listener_file(file);

	if (!(keeper.about.flags & OBJZONE_COMMIT))
		drop_free_pages();
	sprintf(draft, "%s" DRAFT_SUFFIX, file);
	fd = has_room(directory) ? name_file_create(directory, draft) : -ENOSPC;
	if (fd < 0 || write_zone(fd) || !listener_check() || renameat(directory, draft, directory, file))
		unlinkat(directory, draft, 0);
	oz_os_close(fd);
	listener_check();
}

/* Store the zone if it has been idle for a while. Returns in how many ms to ask again, or -1. */
int zone_store_if_idle(void)
{
	if (keeper.holders || keeper.sweeps_ended != keeper.sweeps_begun || !listener_check()) {
		due_ns = 0;
		return zone_has_ended() ? 0 : -1;
	}
	due_ns = due_ns ?: ns_after(LINGER_MS);
	if (!ms_until(due_ns)) {
		store();
		due_ns = ns_after(RETRY_MS);
	}
	return zone_has_ended() ? 0 : ms_until(due_ns);
}

/* Fill the new, empty zone and its ledger from the file of its name. */
int zone_fetch(void)
{
	int fd = held_fd(LISTENER_SLOT, NAME_FILE);

	if (lseek(fd, sizeof(struct name_head), SEEK_SET) < 0)
		return -errno;
	return read_part(fd, zone_part()) ?: read_part(fd, ledger_part());
}
