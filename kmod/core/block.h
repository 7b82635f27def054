/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Operations on single blocks of a locked zone. Platforms reach them through command.h. */
#ifndef _OBJZONE_CORE_BLOCK_H
#define _OBJZONE_CORE_BLOCK_H

#include "access.h"

enum ozc_placing {
	OZC_FIRST_FIT,
	OZC_APART,		/* with room to grow */
	OZC_GUARDED,		/* just below a block that the client holds */
};

/* A block, with its header as it was when read. */
struct ozc_block {
	u32 start;
	u32 granules;
	struct objzone_header *header;
	struct objzone_header seen;
	u16 status;
};

static inline u32 ozc_handle_at(u32 granule)
{
	return granule * OBJZONE_GRANULE + (u32)sizeof(struct objzone_header) + 1;
}

static inline u32 ozc_granule_of(u32 handle)
{
	return (handle - 1 - (u32)sizeof(struct objzone_header)) / OBJZONE_GRANULE;
}

static inline bool ozc_block_is_cached(const struct ozc_block *block)
{
	u32 owner = objzone_word_owner(block->seen.word);

	return owner &&
	       block->seen.word == objzone_cached_word(owner, block->granules * OBJZONE_GRANULE);
}

static inline int ozc_block_swap(const struct ozc_zone *zone, const struct ozc_block *block,
				 u64 word)
{
	if (block->seen.word == word)
		return 0;
	if (zone->ledger)
		zone->ledger->will_swap(block->start, block->seen.word, word);
	/* This is fully ordered, and races with the library's swap of the same word. */
	return cmpxchg(&block->header->word, block->seen.word, word) == block->seen.word ?
	       0 : -ENOENT;
}

int ozc_block_read(struct ozc_access *access, u32 start, struct ozc_block *block);
int ozc_block_get(struct ozc_access *access, u32 handle, struct ozc_block *block);
int ozc_block_create(struct ozc_access *access, u32 start, u32 length,
		     struct objzone_header fields, u32 count);
int ozc_block_release(struct ozc_access *access, const struct ozc_block *block);
void ozc_block_describe(struct ozc_zone *zone, const struct ozc_block *block,
			struct objzone_block *out);

int ozc_block_alloc(struct ozc_access *access, struct ozc_client *client,
		    struct objzone_alloc *request, enum ozc_placing placing);
int ozc_block_resize(struct ozc_access *access, const struct objzone_resize *request);
int ozc_block_free(struct ozc_access *access, const struct objzone_free *request);
int ozc_block_set_owner(struct ozc_access *access, struct ozc_client *client, u32 handle,
			u32 owner);
int ozc_block_check_ref(struct ozc_access *access, u32 handle, u32 serial);
int ozc_block_restore(struct ozc_zone *zone, const struct objzone_extent *extent);
int ozc_block_repair(struct ozc_access *access, u32 handle);
int ozc_block_lookup(struct ozc_access *access, u32 handle, struct objzone_block *out);

#endif /* _OBJZONE_CORE_BLOCK_H */
