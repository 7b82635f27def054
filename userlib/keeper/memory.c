// SPDX-License-Identifier: MIT
/* The files behind the zone and its ledger, and what the core asks of them. */
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "keeper.h"

#define LEDGER_SIZE (OZ_LEDGER_NAMES + (size_t)MAX_NAMES * sizeof(struct oz_name_record))

struct keeper keeper;

/* The number of the first free record of a name, counted from 1, or 0. */
static u32 free_record;

/* Returns its descriptor. The seals keep a client from cutting it short, which would be a SIGBUS here. */
int shared_file_create(const char *name, size_t size, void **address)
{
	int ret, fd = memfd_create(name, MFD_ALLOW_SEALING);

	if (fd < 0)
		return -errno;
	if (ftruncate(fd, (off_t)size) || fcntl(fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW) ||
	    (*address = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0)) == MAP_FAILED) {
		/* The file has no pages yet, so these mean RLIMIT_FSIZE and RLIMIT_AS. */
		ret = errno == EFBIG || errno == ENOMEM ? -E2BIG : -errno;
		close(fd);
		return ret;
	}
	madvise(*address, size, MADV_DONTDUMP);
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
	u32 size = (u32)DIV_ROUND_UP(bind->size ?: DEFAULT_ZONE_SIZE, OBJZONE_ZONE_UNIT) * OBJZONE_ZONE_UNIT;

	keeper.zone_fd = shared_file_create("objzone", size, (void **)&keeper.base);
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

/* The core has finished a piece of work. This comes before any client hears of the result. */
void ledger_settle(void)
{
	struct oz_ledger *ledger = keeper.ledger;

	ledger->last_client = keeper.core.last_active;
	ledger->last_serial = keeper.core.next_serial - 1;
	/* Clients read it alone, so it pairs with nothing. */
	atomic_store_explicit(&ledger->high_water, keeper.core.fit.high_water * OBJZONE_GRANULE,
			      memory_order_relaxed);
	ozc_platform_will_change(&keeper.core, 0, 0);
}

void ozc_platform_will_change(struct ozc_zone *zone, u32 start, u32 end)
{
	(void)zone;
	/* This is read only after our death, so only the compiler could get the order wrong. */
	atomic_signal_fence(memory_order_seq_cst);
	atomic_store_explicit(&keeper.ledger->changing, (u64)end << 32 | start, memory_order_relaxed);
	atomic_signal_fence(memory_order_seq_cst);
}

static struct oz_name_record *record_at(u32 number)
{
	return (struct oz_name_record *)((char *)keeper.ledger + OZ_LEDGER_NAMES) + number - 1;
}

/* There is always room, since the core takes no more than MAX_NAMES. */
u32 ozc_platform_record_name(struct ozc_zone *zone, u32 number, const struct objzone_entry *entry)
{
	(void)zone;
	if (!number) {
		number = free_record ?: ++keeper.ledger->name_records;
		free_record = record_at(number)->next_free;
		record_at(number)->space = entry->space;
		memcpy(record_at(number)->name, entry->name, strlen(entry->name) + 1);
	}
	record_at(number)->ref = (u64)entry->serial << 32 | entry->handle;
	return number;
}

void ozc_platform_forget_name(struct ozc_zone *zone, u32 number)
{
	(void)zone;
	record_at(number)->ref = 0;
	record_at(number)->next_free = free_record;
	free_record = number;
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
	char *map = (char *)keeper.ledger + OZ_LEDGER_BLOCK_MAP;
	u32 pages = ozc_fit_pages_for(end);
	struct ozc_fit *fit = &zone->fit;

	if (pages > fit->max_pages) {
		u32 room = min(max(pages, 2 * fit->max_pages), ozc_fit_pages_for(fit->granules));
		void *index = malloc(ozc_fit_index_size(room));

		if (!index)
			return -ENOMEM;
		free(ozc_fit_move_index(fit, index, room));
	}
	while (fit->nr_pages < pages)
		ozc_fit_add_page(fit, (u64 *)(map + (size_t)fit->nr_pages * OZC_PAGE_SIZE));
	return 0;
}

int ozc_platform_punch(struct ozc_zone *zone, u32 offset, u32 length)
{
	(void)zone;
	return fallocate(keeper.zone_fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, offset, length) ? -errno : 0;
}
