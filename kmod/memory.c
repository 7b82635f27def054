// SPDX-License-Identifier: GPL-2.0
/* The pages behind a zone and its block map. */
#include <linux/cred.h>
#include <linux/falloc.h>
#include <linux/file.h>
#include <linux/log2.h>
#include <linux/pagemap.h>
#include <linux/sched/signal.h>
#include <linux/shmem_fs.h>
#include <linux/sizes.h>
#include <linux/slab.h>

#include "internal.h"

/* At its memory cgroup's limit, the caller gets ENOMEM and not the OOM killer. */
#define MAY_FAIL	(__GFP_RETRY_MAYFAIL | __GFP_NOWARN)

#define TRIM_GRANULES	(SZ_2M / OBJZONE_GRANULE)	/* per hold of the lock */

static int oz_backing_init(struct oz_backing *backing, const char *name, loff_t size, bool reserve)
{
	struct inode *inode;
	struct file *file;

	file = shmem_file_setup(name, size, reserve ? 0 : VM_NORESERVE);
	/* No memory for an inode is ENOSPC to shmem. */
	if (IS_ERR(file))
		return PTR_ERR(file) == -ENOSPC ? -ENOMEM : PTR_ERR(file);
	backing->file = file;

	/* Nobody is to open it again through /proc, or to change who may. */
	inode = file_inode(file);
	inode->i_mode = S_IFREG;
	inode->i_uid = GLOBAL_ROOT_UID;
	inode->i_gid = GLOBAL_ROOT_GID;

	file = dentry_open(&file->f_path, O_RDONLY | O_LARGEFILE, current_cred());
	if (IS_ERR(file))
		return PTR_ERR(file);
	backing->readonly = file;
	return 0;
}

static void oz_backing_destroy(struct oz_backing *backing)
{
	if (backing->readonly)
		fput(backing->readonly);
	if (backing->file)
		fput(backing->file);
}

/* Read in or allocate a page, and take a reference on it. */
static struct page *oz_backing_get(struct oz_backing *backing, pgoff_t index)
{
	struct address_space *mapping = backing->file->f_mapping;
	struct page *page;

	if (fatal_signal_pending(current))
		return ERR_PTR(-EINTR);
	cond_resched();

	page = shmem_read_mapping_page_gfp(mapping, index, mapping_gfp_mask(mapping) | MAY_FAIL);
	/* That is how shmem reports strict overcommit; to our callers it means a full zone. */
	return page == ERR_PTR(-ENOSPC) ? ERR_PTR(-ENOMEM) : page;
}

static __always_inline void oz_backing_put(struct page *page)
{
	struct folio *folio = page_folio(page);

	/* Reclaim drops a clean page, and what was written to it. */
	if (!folio_test_dirty(folio))
		folio_mark_dirty(folio);
	folio_put(folio);
}

static int oz_backing_punch(struct oz_backing *backing, loff_t offset, loff_t length)
{
	return vfs_fallocate(backing->file, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE,
			     offset, length);
}

static int oz_memory_commit(struct oz_zone *zone)
{
	pgoff_t index;

	for (index = 0; index < zone->size / PAGE_SIZE; index++) {
		struct page *page = oz_backing_get(&zone->data, index);

		if (IS_ERR(page))
			return PTR_ERR(page);
		oz_backing_put(page);
	}
	return oz_memory_grow_map(zone, zone->fit.granules);
}

/* After a failure too, oz_memory_destroy() cleans up. */
int oz_memory_init(struct oz_zone *zone, bool commit)
{
	u32 granules = zone->size / OBJZONE_GRANULE;
	int ret;

	oz_fit_init(&zone->fit, granules);

	ret = oz_backing_init(&zone->data, "objzone", zone->size, commit);
	if (ret)
		return ret;
	ret = oz_backing_init(&zone->map, "objzone-map", oz_fit_pages_for(granules) * PAGE_SIZE,
			      commit);
	if (ret)
		return ret;

	/* The map's pages stay pinned, so keep them out of movable memory and reclaim. */
	mapping_set_gfp_mask(zone->map.file->f_mapping, GFP_USER);
	mapping_set_unevictable(zone->map.file->f_mapping);

	return commit ? oz_memory_commit(zone) : 0;
}

/* No search may have seen the pages that go. */
static void oz_memory_unpin_map(struct oz_zone *zone, u32 keep)
{
	while (zone->fit.nr_pages > keep)
		oz_backing_put(virt_to_page(zone->fit.pages[--zone->fit.nr_pages]));
}

void oz_memory_destroy(struct oz_zone *zone)
{
	oz_memory_unpin_map(zone, 0);
	kvfree(zone->fit.pages);
	oz_backing_destroy(&zone->map);
	oz_backing_destroy(&zone->data);
}

/* Make the block map reach a block that ends at granule @end. */
int oz_memory_grow_map(struct oz_zone *zone, u32 end)
{
	u32 pages = oz_fit_pages_for(end), had = zone->fit.nr_pages;
	struct oz_fit *fit = &zone->fit;

	if (pages > fit->max_pages) {
		u32 room = min_t(u32, roundup_pow_of_two(pages), oz_fit_pages_for(fit->granules));
		void *index = kvmalloc(oz_fit_index_size(room), GFP_KERNEL_ACCOUNT | MAY_FAIL);

		if (!index)
			return -ENOMEM;
		kvfree(oz_fit_move_index(fit, index, room));
	}

	while (fit->nr_pages < pages) {
		struct page *page = oz_backing_get(&zone->map, fit->nr_pages);

		if (IS_ERR(page)) {
			/* Or the caller would be left at its memory limit. */
			oz_memory_unpin_map(zone, had);
			oz_backing_punch(&zone->map, had * PAGE_SIZE, (pages - had) * PAGE_SIZE);
			return PTR_ERR(page);
		}
		oz_fit_add_page(fit, page_address(page));
	}
	return 0;
}

/* Punch out the wholly free pages in a range of granules. */
static int oz_memory_trim_locked(struct oz_zone *zone, u32 start, u32 limit)
{
	lockdep_assert_held(&zone->lock);

	while (start < limit) {
		u32 end = start;
		int ret;

		while (end < limit && oz_fit_is_free(&zone->fit, end, OZ_PAGE_GRANULES))
			end += OZ_PAGE_GRANULES;
		if (end > start) {
			ret = oz_backing_punch(&zone->data, (loff_t)start * OBJZONE_GRANULE,
					       (loff_t)(end - start) * OBJZONE_GRANULE);
			if (ret)
				return ret;
		}
		start = end + OZ_PAGE_GRANULES;
	}
	return 0;
}

int oz_memory_trim(struct oz_zone *zone)
{
	u32 start, granules = zone->size / OBJZONE_GRANULE;
	int ret = 0;

	for (start = 0; start < granules && !ret; start += TRIM_GRANULES) {
		if (fatal_signal_pending(current) || oz_zone_lock_in_turn(zone))
			return -EINTR;
		ret = oz_memory_trim_locked(zone, start, min(start + TRIM_GRANULES, granules));
		mutex_unlock(&zone->lock);
		cond_resched();
	}
	return ret;
}

u64 oz_memory_resident(const struct oz_zone *zone)
{
	return READ_ONCE(zone->data.file->f_mapping->nrpages) * PAGE_SIZE;
}

u64 oz_memory_metadata(const struct oz_zone *zone)
{
	lockdep_assert_held(&zone->lock);

	return sizeof(*zone) + PAGE_SIZE + zone->fit.nr_pages * PAGE_SIZE +
	       oz_fit_index_size(zone->fit.max_pages);
}

int oz_access_begin(struct oz_access *access, struct oz_zone *zone)
{
	*access = (struct oz_access){ .zone = zone };
	return oz_zone_lock(zone);
}

int oz_access_begin_in_turn(struct oz_access *access, struct oz_zone *zone)
{
	*access = (struct oz_access){ .zone = zone };
	return oz_zone_lock_in_turn(zone);
}

void oz_access_begin_uninterruptible(struct oz_access *access, struct oz_zone *zone)
{
	*access = (struct oz_access){ .zone = zone };
	oz_zone_lock_uninterruptible(zone);
}

void oz_access_end(struct oz_access *access)
{
	if (access->page)
		oz_backing_put(access->page);
	mutex_unlock(&access->zone->lock);
}

/* A page of the zone, for oz_memory_put(). Without @create, a hole gives NULL. */
struct page *oz_memory_get(struct oz_zone *zone, pgoff_t index, bool create)
{
	struct address_space *mapping = zone->data.file->f_mapping;
	struct folio *folio = filemap_get_folio(mapping, index);

	if (!IS_ERR_OR_NULL(folio)) {
		struct page *page = folio_file_page(folio, index);

		if (likely(folio_test_uptodate(folio) && !PageHWPoison(page)))
			return page;
		folio_put(folio);
	}
	if (create)
		return oz_backing_get(&zone->data, index);

	/* Filling holes just to read them would let a dying task pass its memory limit. */
	if (!xa_load(&mapping->i_pages, index))
		return NULL;
	return shmem_read_mapping_page(mapping, index);
}

void oz_memory_put(struct page *page)
{
	oz_backing_put(page);
}

/* The slow half of oz_access_header(): the address of the zone's page @index. */
struct objzone_header *oz_access_move(struct oz_access *access, pgoff_t index, bool create)
{
	struct page *page = oz_memory_get(access->zone, index, create);

	lockdep_assert_held(&access->zone->lock);

	if (IS_ERR_OR_NULL(page))
		return ERR_CAST(page);
	if (access->page)
		oz_backing_put(access->page);
	access->page = page;
	access->headers = page_address(page);
	access->index = index;
	return access->headers;
}
