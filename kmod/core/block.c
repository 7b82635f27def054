// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Blocks, and the protocol of their headers. selftests/host/header.pml models it.
 *
 * A block's place and length come from the map alone. Its header is in memory that
 * clients write, so it is read once, and can only decide what happens to that same
 * block. A live word is changed by one compare-and-swap with no retry. Clients change
 * such a word only to free the object, or the owner of one that they have yet to hand out.
 * So to anyone else, losing the race means that the object is gone. A cached word is
 * changed in the same way, and there it means that the block is in use again.
 */
#include "block.h"
#include "client.h"

#define HEADER_SIZE	((u32)sizeof(struct objzone_header))

static u16 ozc_block_status(const struct ozc_block *block)
{
	const struct objzone_header *seen = &block->seen;
	u32 state = objzone_word_state(seen->word);

	if (ozc_block_is_cached(block) ||
	    (state == OBJZONE_STATE_HELD && objzone_word_owner(seen->word)))
		return OBJZONE_BLOCK_CACHED;
	if (state != OBJZONE_STATE_LIVE)
		return OBJZONE_BLOCK_DAMAGED;
	if (seen->size <= block->granules * OBJZONE_GRANULE - HEADER_SIZE &&
	    seen->check == objzone_check(ozc_handle_at(block->start), seen->size, seen->type,
					 objzone_word_serial(seen->word)))
		return OBJZONE_BLOCK_LIVE;

	/*
	 * If the object was freed and its block reused meanwhile, the fields are the new
	 * object's, and nothing is damaged. Pairs with the library's release of them.
	 */
	smp_rmb();
	if (READ_ONCE(block->header->word) != seen->word)
		return OBJZONE_BLOCK_CACHED;
	return OBJZONE_BLOCK_DAMAGED;
}

/* Read the block that starts at granule @start. */
int ozc_block_read(struct ozc_access *access, u32 start, struct ozc_block *block)
{
	u64 fields;

	*block = (struct ozc_block){
		.start = start,
		.granules = ozc_fit_length(&access->zone->fit, start),
		.status = OBJZONE_BLOCK_DAMAGED,
	};
	if (!block->granules)
		return -ENOENT;

	block->header = ozc_access_header(access, start, false);
	if (IS_ERR_OR_NULL(block->header))
		return PTR_ERR_OR_ZERO(block->header);

	/* Pairs with the release that made the object live. */
	block->seen.word = smp_load_acquire(&block->header->word);
	/* A resize changes the size and the check in one store, so read them in one load. */
	fields = READ_ONCE(*(u64 *)block->header);
	memcpy(&block->seen, &fields, sizeof(fields));
	block->status = ozc_block_status(block);
	return 0;
}

/* Read the block whose object has exactly this handle. */
int ozc_block_get(struct ozc_access *access, u32 handle, struct ozc_block *block)
{
	struct ozc_zone *zone = access->zone;
	u32 granule = (handle - 1) / OBJZONE_GRANULE;

	if (handle - 1 >= zone->size)
		return -ERANGE;
	if (granule && handle == ozc_handle_at(granule - 1)) {
		int ret = ozc_block_read(access, granule - 1, block);

		if (ret != -ENOENT)
			return ret;
	}
	return ozc_fit_is_free(&zone->fit, granule, 1) ? -ENOENT : -EINVAL;
}

static int ozc_block_get_live(struct ozc_access *access, u32 handle, struct ozc_block *block)
{
	int ret = ozc_block_get(access, handle, block);

	if (ret || block->status == OBJZONE_BLOCK_LIVE)
		return ret;
	return block->status == OBJZONE_BLOCK_CACHED ? -ENOENT : -EUCLEAN;
}

/* The library's own objects are permanent, so that freeing a stale handle cannot destroy one. */
static bool ozc_block_is_permanent(const struct ozc_block *block)
{
	return block->seen.type >= OBJZONE_TYPE_PERMANENT && !objzone_word_owner(block->seen.word);
}

int ozc_block_release(struct ozc_access *access, const struct ozc_block *block)
{
	int ret;

	/*
	 * Clear the word first. Left behind, it could end up in a later object's payload,
	 * where the swap of a delayed double free would still match it and write there.
	 */
	ret = ozc_block_swap(access->zone, block, 0);
	if (ret)
		return ret;
	ozc_zone_will_change(access->zone, OZC_RELEASE, block->start, block->granules, 1);
	ozc_fit_release(&access->zone->fit, block->start, block->granules, 1);
	return 0;
}

/*
 * Whether a block that would end at granule @end has to wait for ozc_reclaim_for_block(). An @end
 * of OZC_FIT_NONE stands for one that has no room.
 */
static bool ozc_block_is_put_off(struct ozc_zone *zone, u32 end)
{
	struct ozc_caches *caches = &zone->caches;

	caches->wanted_end = end;
	if (caches->is_reclaiming)
		return true;
	return zone->anchor->generation && end > max(caches->growth_limit, zone->fit.high_water);
}

/*
 * Make up to @count blocks side by side at granule @start, which is the result of a search
 * for room for one. Returns how many, or an error if none. -EAGAIN, here and from those who
 * call this, means that cached blocks may have to be reclaimed first.
 */
int ozc_block_create(struct ozc_access *access, u32 start, u32 length,
		     struct objzone_header fields, u32 count)
{
	u32 done, from, granules = length / OBJZONE_GRANULE;
	struct ozc_zone *zone = access->zone;
	int ret;

	if (start == OZC_FIT_NONE)
		return ozc_block_is_put_off(zone, OZC_FIT_NONE) ? -EAGAIN : -ENOSPC;
	if (count > 1)
		count = ozc_fit_room(&zone->fit, start,
				     min_t(u64, (u64)count * granules, U32_MAX)) / granules;
	if (ozc_block_is_put_off(zone, start + count * granules))
		return -EAGAIN;
	if (start + count * granules > zone->fit.high_water) {
		ret = ozc_platform_grow_map(zone, start + count * granules);
		if (ret)
			return ret;
	}

	ozc_zone_will_change(zone, OZC_MAKE, start, granules, count);
	for (done = 0, from = start; done < count; done++, from += granules) {
		struct objzone_header *header = ozc_access_header(access, from, true);

		if (IS_ERR(header)) {
			if (!done)
				return PTR_ERR(header);
			break;
		}
		header->size = fields.size;
		header->type = fields.type;
		header->check = objzone_check(ozc_handle_at(from), fields.size, fields.type,
					      objzone_word_serial(fields.word));
		/* Pairs with the acquire of whoever reads the header. */
		smp_store_release(&header->word, fields.word);
	}
	/*
	 * A client that finds a block in the map must also see its header. Pairs with the
	 * release of the swap that frees it.
	 */
	smp_wmb();
	ozc_fit_claim(&zone->fit, start, granules, done);
	return (int)done;
}

/*
 * A block that is placed @apart has its own length free on both sides, if there is such a
 * place. It can grow into the gap above. The gap below takes what first fit would otherwise
 * put in its way, and leaves room for a lower neighbour that grows too.
 */
static u32 ozc_block_place(struct ozc_fit *fit, u32 length, bool apart)
{
	u32 granules = length / OBJZONE_GRANULE;

	if (apart && length > OBJZONE_SMALL_BLOCK) {
		u32 start = ozc_fit_find(fit, 0, 3 * granules);

		if (start != OZC_FIT_NONE)
			return start + granules;
	}
	return ozc_fit_find(fit, 0, granules);
}

/*
 * Trying each gap in turn would be linear. So this tries the first that is long enough, and then
 * takes the first that has room however it lies.
 */
static u32 ozc_block_place_aligned(struct ozc_fit *fit, u32 length, u32 align_shift)
{
	u32 granules = length / OBJZONE_GRANULE, mask = (1U << align_shift) / OBJZONE_GRANULE - 1;
	u32 gap = ozc_fit_find(fit, 0, granules);

	/* The header takes the last granule below an aligned one. */
	if (gap != OZC_FIT_NONE && !ozc_fit_is_free(fit, gap, (~gap & mask) + granules))
		gap = ozc_fit_find(fit, 0, mask + granules);
	return gap == OZC_FIT_NONE ? gap : gap | mask;
}

static int ozc_block_guard(struct ozc_access *access, struct ozc_client *client, u32 start)
{
	struct objzone_header fields = {
		.word = objzone_word(OBJZONE_STATE_HELD, client->owner.id, OBJZONE_GUARD_TAG),
	};
	int ret;

	ret = ozc_block_create(access, start, OBJZONE_GUARD_LENGTH, fields, 1);
	if (ret > 0)
		ozc_client_mark(access->zone, client, start, start);
	return ret;
}

int ozc_block_alloc(struct ozc_access *access, struct ozc_client *client,
		    struct objzone_alloc *request, enum ozc_placing placing)
{
	u32 owner = request->flags & OBJZONE_ALLOC_OWNED ? client->owner.id : 0;
	struct ozc_zone *zone = access->zone;
	struct objzone_header fields = {
		.size = request->size,
		.type = request->type,
		.word = objzone_word(OBJZONE_STATE_LIVE, owner, zone->next_serial),
	};
	u32 guard = placing == OZC_GUARDED ? OBJZONE_GUARD_LENGTH : 0;
	struct ozc_block block;
	u32 start, length;
	int ret;

	if (request->flags & ~OBJZONE_ALLOC_OWNED || request->align_shift > OBJZONE_MAX_ALIGN_SHIFT)
		return -EINVAL;
	/* An unowned permanent object could not be freed again if the copy-out failed. */
	if (request->type >= OBJZONE_TYPE_PERMANENT && !owner)
		return -EINVAL;
	if (request->size > zone->size - HEADER_SIZE)
		return -EFBIG;

	length = objzone_block_length(fields.size);
	if (1U << request->align_shift > OBJZONE_GRANULE)
		start = ozc_block_place_aligned(&zone->fit, length + guard, request->align_shift);
	else
		start = ozc_block_place(&zone->fit, length + guard, placing == OZC_APART);
	ret = ozc_block_create(access, start, length, fields, 1);
	if (ret > 0 && guard) {
		ret = ozc_block_guard(access, client, start + length / OBJZONE_GRANULE);
		if (ret < 0 && !ozc_block_read(access, start, &block))
			ozc_block_release(access, &block);
	}
	if (ret < 0)
		return ret;

	if (owner)
		ozc_client_mark(zone, client, start, start);
	else
		ozc_client_note_active(zone, client);
	request->handle = ozc_handle_at(start);
	request->serial = zone->next_serial++;
	ozc_zone_open_caches(zone);
	return 0;
}

/*
 * Move the end of an object's block, and leave its header to the caller. Both lengths are
 * beyond the size classes, so a client that reads the map meanwhile finds a block too long
 * for a bin, whichever of the changed words it sees.
 */
int ozc_block_resize(struct ozc_access *access, const struct objzone_resize *request)
{
	u32 granules = request->length / OBJZONE_GRANULE;
	struct ozc_fit *fit = &access->zone->fit;
	struct ozc_block block;
	int ret;

	if (request->reserved || request->length % OBJZONE_GRANULE ||
	    request->length <= OBJZONE_SMALL_BLOCK)
		return -EINVAL;
	ret = ozc_block_get_live(access, request->handle, &block);
	if (ret)
		return ret;
	if (request->serial != objzone_word_serial(block.seen.word))
		return -ESTALE;
	if (ozc_block_is_permanent(&block))
		return -EACCES;
	if (block.granules <= OBJZONE_SMALL_BLOCK / OBJZONE_GRANULE)
		return -EPERM;
	if (block.seen.size > request->length - HEADER_SIZE)
		return -EBUSY;

	if (granules > block.granules) {
		if (!ozc_fit_is_free(fit, block.start + block.granules, granules - block.granules))
			return -ENOSPC;
		ret = ozc_platform_grow_map(access->zone, block.start + granules);
		if (ret)
			return ret;
	}
	/* With the granule below it, the range between the two ends is as a block is in the map. */
	ozc_zone_will_change(access->zone, granules > block.granules ? OZC_CLAIM : OZC_RELEASE,
			     block.start + min(granules, block.granules) - 1,
			     max(granules, block.granules) - min(granules, block.granules) + 1, 1);
	ozc_fit_resize(fit, block.start, block.granules, granules);
	return 0;
}

int ozc_block_free(struct ozc_access *access, const struct objzone_free *request)
{
	struct ozc_block block;
	int ret;

	if (request->flags & ~OBJZONE_FREE_SERIAL || request->reserved)
		return -EINVAL;
	if (!request->handle)
		return 0;

	ret = ozc_block_get_live(access, request->handle, &block);
	if (ret)
		return ret;
	if (request->flags & OBJZONE_FREE_SERIAL &&
	    request->serial != objzone_word_serial(block.seen.word))
		return -ESTALE;
	if (ozc_block_is_permanent(&block))
		return -EACCES;
	ret = ozc_block_release(access, &block);
	if (!ret)
		ozc_zone_open_caches(access->zone);
	return ret;
}

int ozc_block_set_owner(struct ozc_access *access, struct ozc_client *client, u32 handle, u32 owner)
{
	struct ozc_owner *arena = ozc_arena_find(access->zone, owner);
	struct ozc_block block;
	u32 previous;
	int ret;

	ret = ozc_block_get_live(access, handle, &block);
	if (ret)
		return ret;
	previous = objzone_word_owner(block.seen.word);
	if (previous && previous != client->owner.id && !ozc_arena_find(access->zone, previous))
		return -EBUSY;
	if (owner && ozc_block_is_permanent(&block))
		return -EACCES;

	if (arena) {
		ozc_regions_add(&arena->marked, block.start, block.start);
	} else if (owner) {
		struct ozc_client *recipient = xa_load(&access->zone->clients, owner);

		if (!recipient || recipient->owner.is_ending)
			return -ESRCH;
		/* Its exit would free the object, which a reader has no right to do. */
		if (recipient->readonly)
			return -EPERM;
		ozc_client_mark(access->zone, recipient, block.start, block.start);
	}
	return ozc_block_swap(access->zone, &block,
			      objzone_word(OBJZONE_STATE_LIVE, owner,
					   objzone_word_serial(block.seen.word)));
}

/* Returns -ESTALE unless the object at @handle is live and has this serial. */
int ozc_block_check_ref(struct ozc_access *access, u32 handle, u32 serial)
{
	struct ozc_block block;
	int ret = ozc_block_get_live(access, handle, &block);

	if (ret)
		return ret == -ENOENT || ret == -EINVAL ? -ESTALE : ret;
	return objzone_word_serial(block.seen.word) == serial ? 0 : -ESTALE;
}

/*
 * Make a block in a given place, above the high-water mark. It counts as
 * damaged until the caller, who is loading a zone, has written its header.
 */
int ozc_block_restore(struct ozc_zone *zone, const struct objzone_extent *extent)
{
	u32 start = ozc_granule_of(extent->handle), granules = extent->length / OBJZONE_GRANULE;
	int ret;

	ozc_assert_locked(&zone->lock);

	if (extent->handle != ozc_handle_at(start) || extent->length < OBJZONE_MIN_BLOCK ||
	    extent->length % OBJZONE_GRANULE)
		return -EINVAL;
	if (start + granules > zone->fit.granules)
		return -ERANGE;
	if (start < zone->fit.high_water)
		return -EBUSY;

	if (zone->fit.nr_pages < ozc_fit_pages_for(start + granules)) {
		ret = ozc_platform_grow_map(zone, start + granules);
		if (ret)
			return ret;
	}
	ozc_zone_will_change(zone, OZC_CLAIM, start, granules, 1);
	ozc_fit_claim(&zone->fit, start, granules, 1);
	return 0;
}

void ozc_block_describe(struct ozc_zone *zone, const struct ozc_block *block,
			struct objzone_block *out)
{
	*out = (struct objzone_block){
		.handle = ozc_handle_at(block->start),
		.length = block->granules * OBJZONE_GRANULE,
		.status = block->status,
	};
	if (block->status == OBJZONE_BLOCK_DAMAGED)
		return;

	if (block->status == OBJZONE_BLOCK_LIVE) {
		out->size = block->seen.size;
		out->type = block->seen.type;
		out->serial = objzone_word_serial(block->seen.word);
	} else if (ozc_block_is_cached(block)) {
		out->serial = out->length;
	}
	out->owner = objzone_word_owner(block->seen.word);
	if (out->owner && !zone->is_copy && !xa_load(&zone->clients, out->owner) &&
	    !xa_load(&zone->arenas, out->owner))
		out->status = OBJZONE_BLOCK_ORPHAN;
}

int ozc_block_repair(struct ozc_access *access, u32 handle)
{
	struct objzone_block described;
	struct ozc_block block;
	int ret;

	ret = ozc_block_get(access, handle, &block);
	if (ret)
		return ret;

	ozc_block_describe(access->zone, &block, &described);
	if (described.status != OBJZONE_BLOCK_DAMAGED && described.status != OBJZONE_BLOCK_ORPHAN)
		return -EBUSY;
	return ozc_block_release(access, &block);
}

/* Describe the block that holds the byte at @handle. */
int ozc_block_lookup(struct ozc_access *access, u32 handle, struct objzone_block *out)
{
	struct ozc_zone *zone = access->zone;
	struct ozc_block block;
	u32 start;
	int ret;

	if (handle - 1 >= zone->size)
		return -ERANGE;
	start = ozc_fit_block_of(&zone->fit, (handle - 1) / OBJZONE_GRANULE);
	if (start == OZC_FIT_NONE)
		return -ENOENT;

	ret = ozc_block_read(access, start, &block);
	if (!ret)
		ozc_block_describe(zone, &block, out);
	return ret;
}
