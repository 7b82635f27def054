// SPDX-License-Identifier: GPL-2.0
/* The pages behind a zone, its annex and its block map. */
#include <linux/cred.h>
#include <linux/falloc.h>
#include <linux/file.h>
#include <linux/log2.h>
#include <linux/pagemap.h>
#include <linux/sched/signal.h>
#include <linux/shmem_fs.h>
#include <linux/sizes.h>
#include <linux/slab.h>

#include "zone.h"

/* At its memory cgroup's limit, the caller gets ENOMEM and not the OOM killer. */
#define MAY_FAIL	(__GFP_RETRY_MAYFAIL | __GFP_NOWARN)

static int oz_backing_init(struct oz_backing *backing, const char *name, loff_t size, bool reserve)
{
	struct inode *inode;
	struct file *file;

	file = shmem_file_setup(name, size, reserve ? OZ_SHMEM_RESERVE : OZ_SHMEM_NORESERVE);
	/* shmem reports a lack of memory for the inode as ENOSPC, which here means a quota. */
	if (IS_ERR(file))
		return PTR_ERR(file) == -ENOSPC ? -ENOMEM : PTR_ERR(file);
	backing->file = file;

	/* Mode 0 keeps clients from reopening it through /proc, and root's ownership from chmod. */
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
	/* shmem reports strict overcommit as ENOSPC, which callers would take for a full zone. */
	return page == ERR_PTR(-ENOSPC) ? ERR_PTR(-ENOMEM) : page;
}

static __always_inline void oz_backing_put(struct page *page)
{
	struct folio *folio = page_folio(page);

	/* Reclaim would drop a clean page, and with it whatever we wrote there. */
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

	for (index = 0; index < zone->core.size / PAGE_SIZE; index++) {
		struct page *page = oz_backing_get(&zone->data, index);

		if (IS_ERR(page))
			return PTR_ERR(page);
		oz_backing_put(page);
	}
	return ozc_platform_grow_map(&zone->core, zone->core.fit.granules);
}

/* After a failure too, oz_memory_destroy() cleans up. */
int oz_memory_init(struct oz_zone *zone, bool commit)
{
	u32 granules = zone->core.size / OBJZONE_GRANULE;
	int ret;

	ret = oz_backing_init(&zone->data, "objzone", zone->core.size, commit);
	if (ret)
		return ret;
	ret = oz_backing_init(&zone->annex, "objzone-annex", OBJZONE_ANNEX_SIZE, false);
	if (ret)
		return ret;
	ret = oz_backing_init(&zone->map, "objzone-map", ozc_fit_pages_for(granules) * PAGE_SIZE,
			      commit);
	if (ret)
		return ret;

	/* The map's pages stay pinned, so keep them out of movable memory and reclaim. */
	mapping_set_gfp_mask(zone->map.file->f_mapping, GFP_USER);
	mapping_set_unevictable(zone->map.file->f_mapping);

	return commit ? oz_memory_commit(zone) : 0;
}

/* The tree is not updated, so the zone must be ending, or no search has seen these pages. */
static void oz_memory_unpin_map(struct oz_zone *zone, u32 keep)
{
	while (zone->core.fit.nr_pages > keep)
		oz_backing_put(virt_to_page(zone->core.fit.pages[--zone->core.fit.nr_pages]));
}

void oz_memory_destroy(struct oz_zone *zone)
{
	oz_memory_unpin_map(zone, 0);
	kvfree(zone->core.fit.pages);
	oz_backing_destroy(&zone->map);
	oz_backing_destroy(&zone->annex);
	oz_backing_destroy(&zone->data);
}

/* Make the block map reach a block that ends at granule @end. */
int ozc_platform_grow_map(struct ozc_zone *core, u32 end)
{
	u32 pages = ozc_fit_pages_for(end), had = core->fit.nr_pages;
	struct oz_zone *zone = to_oz_zone(core);
	struct ozc_fit *fit = &core->fit;

	if (pages > fit->max_pages) {
		u32 room = min_t(u32, roundup_pow_of_two(pages), ozc_fit_pages_for(fit->granules));
		void *index = kvmalloc(ozc_fit_index_size(room), GFP_KERNEL_ACCOUNT | MAY_FAIL);

		if (!index)
			return -ENOMEM;
		kvfree(ozc_fit_move_index(fit, index, room));
	}

	while (fit->nr_pages < pages) {
		struct page *page = oz_backing_get(&zone->map, fit->nr_pages);

		if (IS_ERR(page)) {
			/* Give the new pages back, or the caller would stay at its memory limit. */
			oz_memory_unpin_map(zone, had);
			oz_backing_punch(&zone->map, had * PAGE_SIZE, (pages - had) * PAGE_SIZE);
			return PTR_ERR(page);
		}
		ozc_fit_add_page(fit, page_address(page));
	}
	return 0;
}

int ozc_platform_punch(struct ozc_zone *core, u32 offset, u32 length)
{
	return oz_backing_punch(&to_oz_zone(core)->data, offset, length);
}

/* Narrow @range to its first hole, or else to an empty range at its end. */
int oz_memory_find_hole(struct oz_zone *zone, struct objzone_range *range)
{
	struct xarray *pages = &zone->data.file->f_mapping->i_pages;
	u64 start, end = (u64)range->offset + range->length;
	unsigned long index = range->offset / PAGE_SIZE;

	if (end > zone->core.size)
		return -ERANGE;

	/* A page that is in swap has an entry too, which is why mincore() cannot do this. */
	while (index * PAGE_SIZE < end && xa_load(pages, index)) {
		if (fatal_signal_pending(current))
			return -EINTR;
		cond_resched();
		index++;
	}
	start = clamp_t(u64, index * PAGE_SIZE, range->offset, end);
	if (start < end && xa_find(pages, &index, (end - 1) / PAGE_SIZE, XA_PRESENT))
		end = max_t(u64, index * PAGE_SIZE, start);
	range->offset = start;
	range->length = end - start;
	return 0;
}

u64 oz_memory_resident(const struct oz_zone *zone)
{
	return READ_ONCE(zone->data.file->f_mapping->nrpages) * PAGE_SIZE;
}

/* A page of the zone or the annex, for oz_memory_put(). Without @create, a hole gives NULL. */
struct page *oz_memory_get(struct oz_backing *backing, pgoff_t index, bool create)
{
	struct address_space *mapping = backing->file->f_mapping;
	struct folio *folio = filemap_get_folio(mapping, index);

	if (!IS_ERR_OR_NULL(folio)) {
		struct page *page = folio_file_page(folio, index);

		if (likely(folio_test_uptodate(folio) && !PageHWPoison(page)))
			return page;
		folio_put(folio);
	}
	if (create)
		return oz_backing_get(backing, index);

	/* Filling holes just to read them would let a dying task pass its memory limit. */
	if (!xa_load(&mapping->i_pages, index))
		return NULL;
	return shmem_read_mapping_page(mapping, index);
}

void oz_memory_put(struct page *page)
{
	oz_backing_put(page);
}

/* The pin is a reference on the page. */
void *ozc_platform_map_page(struct ozc_zone *core, u32 index, bool create, void **pin)
{
	struct page *page = oz_memory_get(&to_oz_zone(core)->data, index, create);

	ozc_assert_locked(&core->lock);

	if (IS_ERR_OR_NULL(page))
		return ERR_CAST(page);
	if (*pin)
		oz_backing_put(*pin);
	*pin = page;
	return page_address(page);
}

void ozc_platform_unpin(void *pin)
{
	oz_backing_put(pin);
}
