/* SPDX-License-Identifier: GPL-2.0 OR MIT */
#ifndef _OBJZONE_CORE_FIRSTFIT_H
#define _OBJZONE_CORE_FIRSTFIT_H

#include "platform.h"

/* The host test shrinks these, so that small maps have deep trees. */
#ifndef OZC_FIT_PAGE_WORDS
#define OZC_FIT_PAGE_WORDS	((u32)(OZC_PAGE_SIZE / sizeof(u64)))
#define OZC_FIT_LEAF_WORDS	8U	/* one cache line */
#define OZC_FIT_FAN_SHIFT	3
#define OZC_FIT_LEVELS		8	/* enough for 2^28 granules */
#define OZC_FIT_MAX_DEFERRED	8192U	/* bounds the repairs that one search inherits */
#endif

#define OZC_FIT_PAGE_BITS	(OZC_FIT_PAGE_WORDS * 64)
#define OZC_FIT_NONE		((u32)-1)

struct ozc_fit_node;

/**
 * struct ozc_fit - which blocks exist in a range of granules
 * @pages: the bitmap, in the format of the uapi's block map
 * @levels: the summary tree, leaves first
 * @top: the level of the root
 * @nr_pages: pages of the bitmap that exist; all later bits are zero
 * @max_pages: pages that the index, @pages and @levels together, has room for
 * @deferred: leaves that releases have made stale since the tree was last fully repaired
 * @granules: the size of the range
 * @used: granules in blocks
 * @blocks: number of blocks
 * @gaps: number of free runs
 * @is_counted: those three are right, as they are except during a restore
 * @recounted: otherwise, how many words of the bitmap they cover
 * @high_water: the end of the highest block there has been
 */
struct ozc_fit {
	u64 **pages;
	struct ozc_fit_node *levels[OZC_FIT_LEVELS];
	u32 top;
	u32 nr_pages;
	u32 max_pages;
	u32 deferred;
	u32 granules;
	u32 used;
	u32 blocks;
	u32 gaps;
	bool is_counted;
	u32 recounted;
	u32 high_water;
};

/* Bitmap pages that must exist before a block may end at granule @end. */
static inline u32 ozc_fit_pages_for(u32 end)
{
	return (end + 1) / OZC_FIT_PAGE_BITS + 1;
}

void ozc_fit_init(struct ozc_fit *fit, u32 granules);
size_t ozc_fit_index_size(u32 max_pages);
void *ozc_fit_move_index(struct ozc_fit *fit, void *index, u32 max_pages);
void ozc_fit_add_page(struct ozc_fit *fit, u64 *zeroed);

u32 ozc_fit_find(struct ozc_fit *fit, u32 from, u32 length);
u32 ozc_fit_largest(struct ozc_fit *fit);
void ozc_fit_claim(struct ozc_fit *fit, u32 start, u32 length, u32 count);
void ozc_fit_release(struct ozc_fit *fit, u32 start, u32 length, u32 count);
void ozc_fit_resize(struct ozc_fit *fit, u32 start, u32 length, u32 new_length);

void ozc_fit_put_words(struct ozc_fit *fit, u32 first, const u64 *words, u32 count);
bool ozc_fit_recount(struct ozc_fit *fit, u32 high_water);
u32 ozc_fit_room(const struct ozc_fit *fit, u32 start, u32 most);
bool ozc_fit_has_blocks(const struct ozc_fit *fit, u32 start, u32 length, u32 count);
u32 ozc_fit_length(struct ozc_fit *fit, u32 start);
u32 ozc_fit_block_of(const struct ozc_fit *fit, u32 granule);
u32 ozc_fit_next(const struct ozc_fit *fit, u32 from, u32 end);

static inline bool ozc_fit_is_free(const struct ozc_fit *fit, u32 start, u32 length)
{
	return ozc_fit_room(fit, start, length) == length;
}

#endif /* _OBJZONE_CORE_FIRSTFIT_H */
