// SPDX-License-Identifier: MIT
/*
 * Copying a zone into private memory. Writers wait only for the bytes to be copied: the copy's pages
 * are faulted in before the pause, and its blocks are made afterwards.
 *
 * A pause does not stop allocations, frees or sweeps. So an object counts only if its header is the
 * same before and after its bytes are read, and if its owner's sweep has not begun by the end.
 */
#include <sys/param.h>

#include "save/still.h"

/* The smallest page that any system has. */
#define PAGE		0x1000U
/* Neighbours are copied in one go, up to a length that is still in the cache when it is checked. */
#define LONGEST_RUN	0x8000U
/* A shorter object is not worth a search for holes. */
#define SHORT_OBJECT	0x2000U
/* The most that is copied without a sign of progress. */
#define LONGEST_STEP	0x400000U
/* The least room that the copy has for objects that are made before the pause begins. */
#define MARGIN		0x100000U

/**
 * struct capture - one attempt at a copy
 * @still: whose zone becomes the copy
 * @zone: the original
 * @blocks: the struct objzone_block of each object. One whose status is 0 has ended meanwhile.
 * @resident: a bit for each page that is known to be no hole, since asking costs as much as copying
 * @logs: a copy of those beside the zone, if any has a transaction that is not settled
 * @run_first: the index in @blocks from which they have yet to be copied
 * @run_start: the offset of that block
 * @run_end: the offset after the last one's payload
 */
struct capture {
	struct oz_still *still;
	struct oz_zone *zone;
	struct oz_array blocks;
	unsigned char *resident;
	struct oz_log_pool *logs;

	uint32_t run_first;
	uint32_t run_start;
	uint32_t run_end;
};

static struct objzone_block *block_at(const struct capture *capture, uint32_t index)
{
	return (struct objzone_block *)capture->blocks.items + index;
}

static uint32_t payload_end(const struct objzone_block *block)
{
	return block->handle - 1 + block->size;
}

static bool is_resident(const struct capture *capture, uint32_t offset)
{
	return capture->resident[offset / PAGE / CHAR_BIT] >> offset / PAGE % CHAR_BIT & 1;
}

static inline bool is_copied(const struct capture *capture, const struct objzone_block *block)
{
	if (capture->still->use == OZ_STILL_FOR_RAW)
		return block->status != OBJZONE_BLOCK_CACHED && block->type != OZ_TYPE_UNFINISHED;
	return block->status == OBJZONE_BLOCK_LIVE && !oz_is_unsaved(capture->zone, block);
}

static inline int append_block(struct capture *capture, const struct objzone_block *block)
{
	if (unlikely(capture->blocks.count == capture->blocks.capacity))
		return oz_array_append(&capture->blocks, block) ? OZ_NO_ROOM_FOR_COPY : 0;
	*block_at(capture, capture->blocks.count++) = *block;
	return 0;
}

static int foresee_block(const struct objzone_block *block, void *capture)
{
	return is_copied(capture, block) ? append_block(capture, block) : 0;
}

/* The copy takes address space up to the last object, and some more in case the heap grows. */
static int create_copy(struct capture *capture, const struct objzone_stat *stat)
{
	const struct objzone_block *last = block_at(capture, MAX(capture->blocks.count, 1) - 1);
	uint64_t end = capture->blocks.count ? oz_block_offset(last->handle) + last->length : 0;
	struct oz_still *still = capture->still;
	struct oz_view_stat view;
	struct oz_zone *copy;

	if (still->has_grown)
		end = stat->high_water + stat->high_water / 2;
	end = MIN(oz_round_up(end + MAX(end / 16, MARGIN), OBJZONE_ZONE_UNIT), capture->zone->size);
	/* A view's budget says how much address space the program can spare. */
	if (still->use == OZ_STILL_FOR_SAVE && capture->zone->view &&
	    (oz_view_stat(capture->zone, &view) || end > view.budget))
		return OZ_NO_ROOM_FOR_COPY;

	capture->resident = calloc((size_t)(end / PAGE / CHAR_BIT) + 1, 1);
	if (!capture->resident)
		return OZ_NO_ROOM_FOR_COPY;
	OZ_KEEP_ERROR;
	copy = oz_copy_create((uint32_t)stat->size, (uint32_t)end, capture->zone->address);
	if (IS_ERR(copy))
		return OZ_NO_ROOM_FOR_COPY;
	still->zone = copy;
	return 0;
}

struct warming {
	struct capture *capture;
	uint32_t offset;
};

/* Fault in both sides of a range that is no hole. */
static int warm_chunk(void *bytes, size_t size, void *arg)
{
	struct warming *warming = arg;
	struct capture *capture = warming->capture;
	uint32_t start = warming->offset, end = start + (uint32_t)size;
	uint32_t aligned = start - start % (uint32_t)oz_os_page_size();
	volatile char *copy = capture->still->zone->mapping.base;

	warming->offset = end;
	if (!bytes || !size)
		return 0;
	/* Where this fails, the loop does the same work more slowly. */
	oz_os_populate((char *)copy + aligned, end - aligned);
	for (uint32_t offset = start; offset < end; offset += PAGE - offset % PAGE) {
		copy[offset] = (char)(((const volatile char *)bytes)[offset - start] & 0);
		capture->resident[offset / PAGE / CHAR_BIT] |= (unsigned char)(1U << offset / PAGE % CHAR_BIT);
	}
	return 0;
}

static int warm_up(struct capture *capture)
{
	int ret = 0;

	for (uint32_t index = 0; !ret && index < capture->blocks.count;) {
		const struct objzone_block *first = block_at(capture, index++);
		struct warming warming = { capture, oz_block_offset(first->handle) };
		uint32_t start = warming.offset, end = payload_end(first);

		if (first->size >= SHORT_OBJECT) {
			ret = oz_chunks_read(capture->zone, start + 1, end - start, warm_chunk, &warming);
			continue;
		}
		for (; index < capture->blocks.count; index++) {
			const struct objzone_block *next = block_at(capture, index);

			if (next->size >= SHORT_OBJECT || oz_block_offset(next->handle) - end >= PAGE)
				break;
			end = payload_end(next);
		}
		ret = oz_chunks_visit(capture->zone, start + 1, end - start, warm_chunk, &warming);
	}
	return ret;
}

static int copy_chunk(void *bytes, size_t size, void *arg)
{
	char **to = arg;

	*to = mempcpy(*to, bytes, size);
	return 0;
}

static int copy_range(struct capture *capture, uint32_t start, uint32_t end)
{
	int ret = 0;

	for (uint32_t stop; !ret && start < end; start = stop) {
		char *to = capture->still->zone->mapping.base + start;
		bool is_known = is_resident(capture, start);

		stop = start - start % PAGE + PAGE;
		while (stop < end && stop - start < LONGEST_STEP && is_resident(capture, stop) == is_known)
			stop += PAGE;
		stop = MIN(stop, end);
		if (is_known)
			ret = oz_chunks_visit(capture->zone, start + 1, stop - start, copy_chunk, &to);
		else
			ret = oz_bytes_read_sparse(capture->zone, start + 1, to, stop - start);
		oz_pause_renew(&capture->still->pause);
	}
	return ret;
}

/* Strike @block off if it has been freed since the walk read its header. */
static inline int recheck_block(struct oz_zone *zone, struct objzone_block *block)
{
	struct objzone_header now;

	if (likely(!zone->view)) {
		now.word = oz_pair_peek(&oz_header(zone, block->handle)->word);
		now.size = (uint32_t)oz_pair_peek(&oz_header(zone, block->handle)->fields);
	} else {
		int ret = oz_bytes_read(zone, block->handle - OZ_HEADER_SIZE, &now, sizeof(now));

		if (ret)
			return ret;
	}
	if (unlikely(block->status != OBJZONE_BLOCK_LIVE))
		return 0;
	if (unlikely(objzone_word_state(now.word) != OBJZONE_STATE_LIVE ||
		     objzone_word_serial(now.word) != block->serial)) {
		block->status = 0;
		return 0;
	}
	/* The bytes that it has given up may be another object's by now. */
	return unlikely(now.size < block->size) ? OZ_OBJECTS_MOVED : 0;
}

static uint32_t owner_in_copy(const struct capture *capture, const struct objzone_block *block)
{
	return capture->still->use == OZ_STILL_FOR_RAW ? block->owner : oz_arena_of(capture->zone, block);
}

/* What is damaged stays so. An orphan becomes that, since a copy has no clients. */
static inline void write_header(const struct capture *capture, const struct objzone_block *block)
{
	struct oz_header *header = oz_header(capture->still->zone, block->handle);

	if (likely(block->status == OBJZONE_BLOCK_LIVE))
		oz_header_write(header, block, owner_in_copy(capture, block));
	else
		oz_pair_store(&header->word, 0);
}

/* An object that was made there after the walk had passed would seem to be alive after a restore. */
static void clear_gap_below(const struct capture *capture, uint32_t index)
{
	const struct objzone_block *below = block_at(capture, index - 1);
	uint32_t start = oz_block_offset(below->handle) + below->length;
	uint32_t end = oz_block_offset(block_at(capture, index)->handle);

	if (start < end)
		memset(capture->still->zone->mapping.base + start, 0, end - start);
}

static int copy_run(struct capture *capture)
{
	int ret = copy_range(capture, capture->run_start, capture->run_end);

	/* The headers are read again only after the bytes. Pairs with the swap that frees. */
	atomic_thread_fence(memory_order_acquire);
	for (uint32_t index = capture->run_first; !ret && index < capture->blocks.count; index++) {
		ret = recheck_block(capture->zone, block_at(capture, index));
		write_header(capture, block_at(capture, index));
		if (index > capture->run_first && capture->still->use == OZ_STILL_FOR_SNAPSHOT)
			clear_gap_below(capture, index);
	}
	capture->run_first = capture->blocks.count;
	capture->run_start = 0;
	capture->run_end = 0;
	return ret;
}

/* A run ends at any object that is left out, so that the copy does not have its header. */
static __attribute__((noinline)) int pass_block(struct capture *capture,
						const struct objzone_block *block)
{
	int ret = copy_run(capture);

	if (ret)
		return ret;
	if (block->status != OBJZONE_BLOCK_LIVE)
		return oz_damage_found(capture->zone);
	return oz_note_unsaved(capture->still, capture->zone, block);
}

static int copy_block(const struct objzone_block *block, void *arg)
{
	uint32_t start = oz_block_offset(block->handle);
	struct capture *capture = arg;

	if (block->status == OBJZONE_BLOCK_CACHED)
		return 0;
	if (unlikely(!is_copied(capture, block)))
		return pass_block(capture, block);
	if (unlikely(start + block->length > capture->still->zone->size))
		return OZ_HEAP_GREW;

	if (unlikely(start - capture->run_end >= PAGE || start - capture->run_start >= LONGEST_RUN ||
		     capture->run_first == capture->blocks.count)) {
		int ret = copy_run(capture);

		if (ret)
			return ret;
		capture->run_start = start;
	}
	capture->run_end = payload_end(block);
	return append_block(capture, block);
}

/* A name whose object is not copied ends with it, as usual. */
static int copy_names(const struct capture *capture)
{
	struct objzone_entry entry = { .space = 0 };
	int ret;

	oz_copy_forget_names(capture->still->zone);
	while (!(ret = oz_backend_call(capture->zone, OBJZONE_IOC_NAME_NEXT, &entry))) {
		ret = oz_copy_add_name(capture->still->zone, &entry);
		if (ret)
			return ret;
		oz_pause_renew(&capture->still->pause);
	}
	return ret == -ENOENT ? 0 : oz_fail_call(capture->zone, ret, "read the zone's names");
}

/*
 * A sweep has overlapped the copy, and may have taken some of an owner's objects before we came by.
 * So finish it in the copy. An object that was given away in time is no part of that.
 */
static int finish_sweeps(struct capture *capture)
{
	struct { uint32_t owner; bool has_ended; } known[256] = { { 0, false } };

	for (uint32_t index = 0; index < capture->blocks.count; index++) {
		struct objzone_block now, *block = block_at(capture, index);
		uint32_t owner = block->owner, slot = owner % ARRAY_SIZE(known);

		if (!owner || block->status != OBJZONE_BLOCK_LIVE)
			continue;
		if (known[slot].owner != owner) {
			int ret = oz_backend_call(capture->zone, OBJZONE_IOC_CHECK_OWNER, &owner);

			if (ret && ret != -ESRCH)
				return OZ_OBJECTS_MOVED;
			known[slot].owner = owner;
			known[slot].has_ended = ret;
		}
		if (!known[slot].has_ended)
			continue;
		if (oz_cmd_lookup_ref(capture->zone, oz_ref_to(block), &now) || now.owner == owner)
			block->status = 0;
		else
			block->owner = now.owner;
		if (block->status && !is_copied(capture, block)) {
			int ret = oz_note_unsaved(capture->still, capture->zone, block);

			if (ret)
				return ret;
			block->status = 0;
		}
		write_header(capture, block);
		oz_pause_renew(&capture->still->pause);
	}
	return 0;
}

static int copy_objects(struct capture *capture)
{
	int ret;

	capture->blocks.count = 0;
	ret = oz_walk(capture->zone, copy_block, capture);
	return ret ? ret : copy_run(capture);
}

/*
 * A thread with no lock that moves a name to a new object meanwhile can leave the copy with neither.
 * That is worth another attempt, but a thread that never stops must not keep a game from saving.
 */
static int copy_paused(struct capture *capture)
{
	struct oz_still *still = capture->still;
	struct objzone_changes before, after;
	int ret = oz_changes_read(capture->zone, &before);

	if (!ret)
		ret = copy_objects(capture);
	if (!ret)
		ret = oz_changes_read(capture->zone, &after);
	if (ret)
		return ret;
	if (after.names != before.names && still->pause.attempts < OZ_FEWEST_ATTEMPTS)
		return OZ_OBJECTS_MOVED;

	if (after.names != still->changes.names)
		ret = copy_names(capture);
	if (!ret && after.sweeps_begun != before.sweeps_ended)
		ret = finish_sweeps(capture);
	if (!ret)
		ret = oz_ports_list_gifts(capture->zone, &still->gifts);
	if (!ret && still->pause.logs.is_pending) {
		capture->logs = oz_logs_copy(&still->pause.table->logs);
		ret = capture->logs ? 0 : OZ_NO_ROOM_FOR_COPY;
	}
	return ret ? ret : oz_pause_check(&still->pause);
}

/* This leaves in @capture->blocks what a walk of the copy would find, less the logs. */
static int make_blocks(struct capture *capture)
{
	struct oz_filler filler OZ_CLEANUP(oz_fill_end) = { .zone = capture->still->zone };
	uint32_t kept = 0;
	int ret = 0;

	for (uint32_t index = 0; !ret && index < capture->blocks.count; index++) {
		struct objzone_block block = *block_at(capture, index);

		if (block.status)
			ret = oz_fill_extent(&filler, &block, 0);
		if (!ret && block.status && block.owner && !oz_arena_of(capture->zone, &block) &&
		    capture->still->use == OZ_STILL_FOR_SNAPSHOT &&
		    oz_array_append(&capture->still->owned, (&(struct objzone_owner){ block.handle, block.owner })))
			ret = oz_fail_memory();
		block.owner = owner_in_copy(capture, &block);
		if (block.status && block.type != OZ_TYPE_LOG)
			*block_at(capture, kept++) = block;
	}
	capture->blocks.count = kept;
	return ret ? ret : oz_fill_flush(&filler);
}

/* These come after the objects, so that each object's type is among them. A debugger takes what is sound. */
static int copy_records(const struct capture *capture)
{
	int ret = oz_records_read(capture->zone);

	if (ret && (ret != -EUCLEAN || capture->still->use != OZ_STILL_FOR_RAW))
		return ret;
	return oz_records_copy(capture->still->zone, capture->zone);
}

static void hand_over_blocks(struct capture *capture)
{
	struct oz_array unused = capture->still->objects;

	capture->still->objects = capture->blocks;
	capture->blocks = unused;
}

/* All that can be done while writers go on. */
static int prepare(struct capture *capture)
{
	struct objzone_stat stat;
	int ret = oz_backend_call(capture->zone, OBJZONE_IOC_STAT, &stat);

	if (ret)
		return oz_fail_call(capture->zone, ret, "read the zone's blocks");
	if (oz_array_reserve(&capture->blocks, stat.blocks + stat.blocks / 8, sizeof(struct objzone_block)))
		return OZ_NO_ROOM_FOR_COPY;
	ret = oz_walk(capture->zone, foresee_block, capture);
	if (!ret)
		ret = create_copy(capture, &stat);
	if (!ret)
		ret = warm_up(capture);
	return ret ? ret : copy_names(capture);
}

static void end_capture(struct capture *capture)
{
	free(capture->blocks.items);
	free(capture->resident);
	free(capture->logs);
}

/* Make the still's zone a copy of its original, in which nothing is uncommitted. It may list the objects too. */
int oz_capture(struct oz_still *still)
{
	struct capture capture OZ_CLEANUP(end_capture) = { .still = still, .zone = still->original };
	int ret;

	/* This reads freed bytes between objects, and objects that other threads are still making. */
	OZ_UNCHECKED;
	ret = prepare(&capture);
	if (!ret)
		ret = oz_pause_begin(&still->pause, true);
	if (!ret)
		ret = copy_paused(&capture);
	oz_pause_end(&still->pause);
	if (!ret)
		ret = copy_records(&capture);
	if (!ret)
		ret = make_blocks(&capture);
	/* A replay makes and frees objects, so after one they have to be listed again. */
	if (!ret && !capture.logs)
		hand_over_blocks(&capture);
	/* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): it does not see the clean-up */
	return ret || !capture.logs ? ret : oz_logs_replay_copied(still->zone, capture.logs);
}
