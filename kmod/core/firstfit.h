/* SPDX-License-Identifier: GPL-2.0 */
#ifndef _OBJZONE_FIRSTFIT_H
#define _OBJZONE_FIRSTFIT_H

#include <linux/types.h>

/* The host test shrinks these, so that small maps have deep trees. */
#ifndef OZ_FIT_PAGE_WORDS
#include <asm/page.h>
#define OZ_FIT_PAGE_WORDS	((u32)(PAGE_SIZE / sizeof(u64)))
#define OZ_FIT_LEAF_WORDS	8U	/* one cache line */
#define OZ_FIT_FAN_SHIFT	3
#define OZ_FIT_LEVELS		8	/* enough for 2^28 granules */
#define OZ_FIT_MAX_DEFERRED	8192U	/* bounds the repairs that one search inherits */
#endif

#define OZ_FIT_PAGE_BITS	(OZ_FIT_PAGE_WORDS * 64)
#define OZ_FIT_NONE		((u32)-1)

struct oz_fit_node;

/**
 * struct oz_fit - which blocks exist in a range of granules
 * @pages: the bitmap, in the format of the uapi's block map
 * @levels: the summary tree, leaves first
 * @top: the level of the root
 * @nr_pages: pages of the bitmap that exist; all later bits are zero
 * @max_pages: pages that the index, @pages and @levels together, has room for
 * @deferred: leaves that releases have made stale since the tree was last whole
 * @granules: the size of the range
 * @used: granules in blocks
 * @blocks: number of blocks
 * @gaps: number of free runs
 * @high_water: the end of the highest block there has been
 */
struct oz_fit {
	u64 **pages;
	struct oz_fit_node *levels[OZ_FIT_LEVELS];
	u32 top;
	u32 nr_pages;
	u32 max_pages;
	u32 deferred;
	u32 granules;
	u32 used;
	u32 blocks;
	u32 gaps;
	u32 high_water;
};

/* Bitmap pages that must exist before a block may end at granule @end. */
static inline u32 oz_fit_pages_for(u32 end)
{
	return (end + 1) / OZ_FIT_PAGE_BITS + 1;
}

void oz_fit_init(struct oz_fit *fit, u32 granules);
size_t oz_fit_index_size(u32 max_pages);
void *oz_fit_move_index(struct oz_fit *fit, void *index, u32 max_pages);
void oz_fit_add_page(struct oz_fit *fit, u64 *zeroed);

u32 oz_fit_find(struct oz_fit *fit, u32 from, u32 length);
u32 oz_fit_largest(struct oz_fit *fit);
void oz_fit_claim(struct oz_fit *fit, u32 start, u32 length, u32 count);
void oz_fit_release(struct oz_fit *fit, u32 start, u32 length);

u32 oz_fit_room(const struct oz_fit *fit, u32 start, u32 most);
u32 oz_fit_length(const struct oz_fit *fit, u32 start);
u32 oz_fit_block_of(const struct oz_fit *fit, u32 granule);
u32 oz_fit_next(const struct oz_fit *fit, u32 from, u32 end);

static inline bool oz_fit_is_free(const struct oz_fit *fit, u32 start, u32 length)
{
	return oz_fit_room(fit, start, length) == length;
}

#endif /* _OBJZONE_FIRSTFIT_H */
