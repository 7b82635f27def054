// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * First fit over a bitmap. This file neither locks nor allocates.
 * Positions and lengths are in granules.
 *
 * Bit i joins granule i - 1 to granule i. Blocks have at least two granules,
 * so a granule is free exactly when the bits on both sides of it are zero:
 *
 *	granule	  0   1   2   3   4   5   6
 *		[ A   A   A ]  free   [ B   B ]
 *	bit	0   1   1   0   0   0   1   0
 *
 * The first fit for n granules is therefore the first run of n + 1 zeros.
 *
 * A tree over the bitmap records the leading, longest and trailing run of
 * zeros below each node. A change only marks its ancestors stale. A search
 * enters stale nodes as it enters promising ones, and recomputes those that it
 * passes without a fit. Each repair is paid for by the change that caused it,
 * and a burst of changes in one place pays once.
 */
#include "firstfit.h"

#define LEAF_BITS	(OZC_FIT_LEAF_WORDS * 64)
#define FAN_OUT		((u32)BIT(OZC_FIT_FAN_SHIFT))

/* The end of a block is sought in this many whole leaves before the tree is asked. */
#define SCAN_LEAVES	2

/* One step of a recount reads this many words. */
#define RECOUNT_WORDS	0x10000U

/* As the longest run, this makes a node look promising to every search. */
#define STALE		((u32)-1)

/* A stale node's ancestors are stale. So is a node that reaches past the bitmap. */
struct ozc_fit_node {
	u32 head;
	u32 longest;
	u32 tail;
};

static u32 node_bits(u32 level)
{
	return LEAF_BITS << (level * OZC_FIT_FAN_SHIFT);
}

static u32 level_nodes(u32 pages, u32 level)
{
	return (pages * OZC_FIT_PAGE_BITS + node_bits(level) - 1) / node_bits(level);
}

static u32 top_level(u32 pages)
{
	u32 level = 0;

	while (level_nodes(pages, level) > 1)
		level++;
	return level;
}

static u32 bitmap_end(const struct ozc_fit *fit)
{
	return fit->nr_pages * OZC_FIT_PAGE_BITS;
}

static u64 *word_of(const struct ozc_fit *fit, u32 bit)
{
	return &fit->pages[bit / OZC_FIT_PAGE_BITS][bit % OZC_FIT_PAGE_BITS / 64];
}

static bool joined(const struct ozc_fit *fit, u32 bit)
{
	return *word_of(fit, bit) >> (bit % 64) & 1;
}

/* The first bit in [@bit, @end) that equals @value, or @end. */
static __always_inline u32 next_bit(const struct ozc_fit *fit, u32 bit, u32 end, bool value)
{
	while (bit < end) {
		u64 word = *word_of(fit, bit);

		word = (value ? word : ~word) >> (bit % 64);
		if (word)
			return min_t(u32, bit + __ffs64(word), end);
		bit = (bit | 63) + 1;
	}
	return end;
}

void ozc_fit_init(struct ozc_fit *fit, u32 granules)
{
	*fit = (struct ozc_fit){ .granules = granules, .gaps = 1, .is_counted = true };
}

size_t ozc_fit_index_size(u32 max_pages)
{
	size_t size = max_pages * sizeof(u64 *);
	u32 level;

	for (level = 0; level <= top_level(max_pages); level++)
		size += level_nodes(max_pages, level) * sizeof(struct ozc_fit_node);
	return size;
}

/* Move to a larger index of ozc_fit_index_size() bytes. Returns the old one. */
void *ozc_fit_move_index(struct ozc_fit *fit, void *index, u32 max_pages)
{
	struct ozc_fit_node *nodes = (void *)((u64 **)index + max_pages);
	u32 level, top = top_level(max_pages);
	void *old = fit->pages;

	if (old)
		memcpy(index, old, fit->nr_pages * sizeof(u64 *));
	for (level = 0; level <= top; level++) {
		u32 count = level_nodes(max_pages, level);

		memset(nodes, 0xff, count * sizeof(*nodes));
		if (old && level <= fit->top)
			memcpy(nodes, fit->levels[level],
			       level_nodes(fit->max_pages, level) * sizeof(*nodes));
		fit->levels[level] = nodes;
		nodes += count;
	}
	fit->pages = index;
	fit->max_pages = max_pages;
	fit->top = top;
	return old;
}

/* Append a page to the bitmap. The index must have room for it. */
void ozc_fit_add_page(struct ozc_fit *fit, u64 *zeroed)
{
	ozc_assert(fit->nr_pages < fit->max_pages);

	fit->pages[fit->nr_pages++] = zeroed;
}

/* The bits of @word at which @length zeros in a row begin. */
static u64 zero_runs(u64 word, u32 length)
{
	u64 starts = ~word;
	u32 have, step;

	if (length > 64)
		return 0;
	for (have = 1; starts && have < length; have += step) {
		step = min(have, length - have);
		starts &= starts >> step;
	}
	return starts;
}

static void repair_leaf(struct ozc_fit *fit, u32 index)
{
	const u64 *words = word_of(fit, index * LEAF_BITS);
	u32 head = LEAF_BITS, longest = 0, run = 0, i;

	for (i = 0; i < OZC_FIT_LEAF_WORDS; i++) {
		u64 word = words[i], longer;

		if (!word) {
			run += 64;
			continue;
		}
		run += __ffs64(word);
		if (head == LEAF_BITS)
			head = run;
		longest = max(longest, run);
		for (longer = zero_runs(word, longest + 1); longer; longer &= longer >> 1)
			longest++;
		run = 64 - fls64(word);
	}
	fit->levels[0][index] = (struct ozc_fit_node){ head, max(longest, run), run };
}

static void repair_parent(struct ozc_fit *fit, u32 level, u32 index)
{
	const struct ozc_fit_node *child = fit->levels[level - 1] + (size_t)index * FAN_OUT;
	u32 head = node_bits(level), longest = 0, run = 0, i;

	for (i = 0; i < FAN_OUT; i++, child++) {
		if (child->longest == STALE)
			return;
		run += child->head;
		if (child->head == node_bits(level - 1))
			continue;
		if (head == node_bits(level))
			head = run;
		longest = max(longest, run);
		longest = max(longest, child->longest);
		run = child->tail;
	}
	fit->levels[level][index] = (struct ozc_fit_node){ head, max(longest, run), run };
}

/* Search from the word at @bit to the end of its leaf. @run zeros lie just below. */
static u32 search_leaf(const struct ozc_fit *fit, u32 bit, u32 zeros, u32 *run)
{
	const u64 *word = word_of(fit, bit);

	do {
		u32 head = *word ? __ffs64(*word) : 64;

		if (*run + head >= zeros)
			return bit - *run;
		if (*word) {
			u64 starts = zero_runs(*word, zeros);

			if (starts)
				return bit + __ffs64(starts);
			*run = 64 - fls64(*word);
		} else {
			*run += 64;
		}
		word++;
		bit += 64;
	} while (bit % LEAF_BITS);
	return OZC_FIT_NONE;
}

/* The first run of @zeros zeros, given that none starts below @from. */
static u32 search(struct ozc_fit *fit, u32 from, u32 zeros)
{
	u32 level = from ? 0 : fit->top, index = from / LEAF_BITS;
	u32 bit = from & ~63U, run = 0;

	while (bit < bitmap_end(fit)) {
		const struct ozc_fit_node *node = &fit->levels[level][index];
		bool stale = node->longest == STALE;

		if (!stale && run && run + node->head >= zeros)
			return bit - run;

		if (node->longest < zeros) {
			run = node->tail + (node->tail == node_bits(level) ? run : 0);
		} else if (level) {
			level--;
			index *= FAN_OUT;
			continue;
		} else {
			u32 found = search_leaf(fit, bit, zeros, &run);

			if (found != OZC_FIT_NONE)
				return found;
			if (stale)
				repair_leaf(fit, index);
		}

		bit = (index + 1) * node_bits(level);
		while (index % FAN_OUT == FAN_OUT - 1) {
			index /= FAN_OUT;
			if (fit->levels[++level][index].longest == STALE)
				repair_parent(fit, level, index);
		}
		index++;
	}
	return bit - run;
}

/* How many of the @most granules from @start on are free, up to the first that is not. */
u32 ozc_fit_room(const struct ozc_fit *fit, u32 start, u32 most)
{
	u32 bit, end;

	most = min(most, fit->granules - start);
	end = min(start + most + 1, bitmap_end(fit));
	bit = next_bit(fit, start, end, true);
	return bit == end ? most : max(bit - start, 1U) - 1;
}

/*
 * The lowest start of @length free granules, or OZC_FIT_NONE. The caller knows
 * that none lies below @from: it is 0, or the end of the block just claimed
 * from a search for no more than this length.
 */
u32 ozc_fit_find(struct ozc_fit *fit, u32 from, u32 length)
{
	if (length > fit->granules - fit->used)
		return OZC_FIT_NONE;
	from = search(fit, from, length + 1);
	return from + length <= fit->granules ? from : OZC_FIT_NONE;
}

u32 ozc_fit_largest(struct ozc_fit *fit)
{
	u32 fits = 0, too_long = fit->granules - fit->used + 1;

	while (too_long - fits > 1) {
		u32 length = fits + (too_long - fits) / 2;

		if (ozc_fit_find(fit, 0, length) == OZC_FIT_NONE)
			too_long = length;
		else
			fits = length;
	}
	return fits;
}

/* Mark the leaves that hold bits @first to @last, and their ancestors. Returns how many are new. */
static __always_inline u32 make_stale(struct ozc_fit *fit, u32 first, u32 last)
{
	u32 leaf, leaves = 0;

	for (leaf = first / LEAF_BITS; leaf <= last / LEAF_BITS; leaf++) {
		u32 level, index = leaf;

		if (fit->levels[0][leaf].longest == STALE)
			continue;
		for (level = 0; level <= fit->top; level++, index /= FAN_OUT) {
			if (fit->levels[level][index].longest == STALE)
				break;
			fit->levels[level][index].longest = STALE;
		}
		leaves++;
	}
	return leaves;
}

/*
 * For blocks of @length that lie side by side below @end: the bits inside them, from @bit to the
 * end of its word. @seam is where the next block starts, and moves on past that word.
 */
static __always_inline u64 inner_bits(u32 bit, u32 end, u32 length, u32 *seam)
{
	u32 word_end = (bit | 63) + 1;
	u64 mask = ~0ULL << (bit % 64);

	if (end < word_end)
		mask &= ~(~0ULL << (end % 64));
	for (; *seam < min(word_end, end); *seam += length)
		mask ^= 1ULL << (*seam % 64);
	return mask;
}

/* Flip the bits inside blocks that lie side by side. Returns how many leaves that made stale. */
static __always_inline u32 flip_blocks(struct ozc_fit *fit, u32 start, u32 end, u32 length)
{
	u32 bit = start + 1, seam = start + length;

	do {
		u64 *word = word_of(fit, bit);
		u64 flipped = *word ^ inner_bits(bit, end, length, &seam);

		/* Clients may be reading other blocks' bits in this word, so store it whole. */
		WRITE_ONCE(*word, flipped);
		bit = (bit | 63) + 1;
	} while (bit < end);
	return make_stale(fit, start + 1, end - 1);
}

/* Whether @count blocks of @length lie side by side from @start on. Any numbers will do. */
bool ozc_fit_has_blocks(const struct ozc_fit *fit, u32 start, u32 length, u32 count)
{
	u32 bit, seam = start, end = start + count * length;

	if (start + (u64)count * length > fit->high_water)
		return false;
	/* The bits at both ends have to be zero, as do those at the seams. */
	for (bit = start; bit <= end; bit = (bit | 63) + 1) {
		u64 range = ~0ULL << (bit % 64);

		if (bit / 64 == end / 64)
			range &= ~0ULL >> (63 - end % 64);
		if ((*word_of(fit, bit) & range) != inner_bits(bit, end, length, &seam))
			return false;
	}
	return true;
}

/* Whether a gap begins at @end, where one block or gap ends. */
static __always_inline bool is_gap_at(const struct ozc_fit *fit, u32 end)
{
	return end < fit->granules && !joined(fit, end + 1);
}

static __always_inline u32 free_neighbours(const struct ozc_fit *fit, u32 start, u32 length)
{
	return (start && !joined(fit, start - 1)) + is_gap_at(fit, start + length);
}

/* Make @count blocks side by side. */
void ozc_fit_claim(struct ozc_fit *fit, u32 start, u32 length, u32 count)
{
	u32 end = start + count * length;

	ozc_assert(count && length >= 2 && fit->nr_pages >= ozc_fit_pages_for(end));
	ozc_assert(ozc_fit_is_free(fit, start, end - start));

	fit->gaps += free_neighbours(fit, start, end - start) - 1;
	fit->used += end - start;
	fit->blocks += count;
	fit->high_water = max(fit->high_water, end);
	flip_blocks(fit, start, end, length);
}

static __always_inline void defer_repairs(struct ozc_fit *fit, u32 leaves)
{
	fit->deferred += leaves;
	if (fit->deferred > OZC_FIT_MAX_DEFERRED) {
		/* A search that cannot succeed repairs every node. */
		search(fit, 0, STALE - 1);
		fit->deferred = 0;
	}
}

/* Release @count blocks that lie side by side. */
void ozc_fit_release(struct ozc_fit *fit, u32 start, u32 length, u32 count)
{
	u32 end = start + count * length;

	ozc_assert(count && ozc_fit_has_blocks(fit, start, length, count));

	fit->gaps -= free_neighbours(fit, start, end - start) - 1;
	fit->used -= end - start;
	fit->blocks -= count;
	defer_repairs(fit, flip_blocks(fit, start, end, length));
}

/* Move the end of a block. */
void ozc_fit_resize(struct ozc_fit *fit, u32 start, u32 length, u32 new_length)
{
	u32 low = start + min(length, new_length), high = start + max(length, new_length);

	ozc_assert(new_length >= 2 && fit->nr_pages >= ozc_fit_pages_for(high));
	ozc_assert(new_length < length || ozc_fit_is_free(fit, low, high - low));

	if (low == high)
		return;
	/* Unless a gap lies above it, the range between the two ends is or was a whole gap. */
	if (!is_gap_at(fit, high))
		fit->gaps += new_length < length ? 1U : -1U;
	fit->used += new_length - length;
	fit->high_water = max(fit->high_water, high);
	/* Starting a granule lower also flips the bit that joins the range to the block. */
	defer_repairs(fit, flip_blocks(fit, low - 1, high, high - low + 1));
}

/*
 * Overwrite the bitmap from word @first on. Any bits describe some blocks, once those outside the
 * high-water mark are dropped. The counts are wrong until ozc_fit_recount() has finished.
 */
void ozc_fit_put_words(struct ozc_fit *fit, u32 first, const u64 *words, u32 count)
{
	u32 i, limit = DIV_ROUND_UP(fit->high_water, 64);

	fit->is_counted = false;
	fit->recounted = 0;
	for (i = 0; first < limit && i < min(count, limit - first); i++) {
		u32 bit = (first + i) * 64;
		u64 word = words[i];

		if (!bit)
			word &= ~1ULL;
		if (fit->high_water - bit < 64)
			word &= ~(~0ULL << (fit->high_water - bit));
		if (word == *word_of(fit, bit))
			continue;
		WRITE_ONCE(*word_of(fit, bit), word);
		make_stale(fit, bit, bit);
	}
}

/* Add the word at @bit to the counts. */
static void count_word(struct ozc_fit *fit, u32 bit)
{
	u64 word = *word_of(fit, bit);
	u64 above = word >> 1 | (u64)(bit + 64 < fit->high_water && joined(fit, bit + 64)) << 63;
	u64 below = word << 1 | (bit ? joined(fit, bit - 1) : 1);

	fit->used += hweight64(word | above);
	fit->blocks += hweight64(~word & above);
	fit->gaps += hweight64(~word & ~above & below);
}

/*
 * One step of working out the counts from the bitmap. At the end it returns true, and lowers the
 * high-water mark towards @high_water.
 */
bool ozc_fit_recount(struct ozc_fit *fit, u32 high_water)
{
	u32 end = min(fit->high_water / 64 + 1, fit->granules / 64);
	u32 stop = min(fit->recounted + RECOUNT_WORDS, end);

	if (!fit->is_counted && !fit->recounted) {
		fit->used = 0;
		fit->blocks = 0;
		fit->gaps = 0;
	}
	for (; !fit->is_counted && fit->recounted < stop; fit->recounted++)
		count_word(fit, fit->recounted * 64);
	fit->is_counted |= fit->recounted >= end;
	if (!fit->is_counted)
		return false;

	while (fit->high_water > high_water && !joined(fit, fit->high_water - 1)) {
		bool is_blank = !*word_of(fit, fit->high_water - 1);

		fit->high_water = max(is_blank ? (fit->high_water - 1) & ~63U : fit->high_water - 1,
				      high_water);
	}
	return true;
}

/* The length of the block that starts at @start, or 0 if none does. */
u32 ozc_fit_length(struct ozc_fit *fit, u32 start)
{
	u32 end, near = (start / LEAF_BITS + SCAN_LEAVES + 1) * LEAF_BITS;

	if (start >= fit->high_water || joined(fit, start) || !joined(fit, start + 1))
		return 0;
	end = next_bit(fit, start + 1, near, false);
	/* Scanning all of a long block at each step of its growth would take quadratic time. */
	return (end < near ? end : search(fit, near, 1)) - start;
}

/* The start of the block that holds @granule, or OZC_FIT_NONE if it is free. */
u32 ozc_fit_block_of(const struct ozc_fit *fit, u32 granule)
{
	if (granule >= fit->high_water || ozc_fit_is_free(fit, granule, 1))
		return OZC_FIT_NONE;

	/* Bit 0 is never set, so this ends. */
	for (;;) {
		u64 zeros = ~*word_of(fit, granule) << (63 - granule % 64);

		if (zeros)
			return granule - (64 - fls64(zeros));
		granule = (granule & ~63U) - 1;
	}
}

/* The first block that starts in [@from, @end), or OZC_FIT_NONE. */
u32 ozc_fit_next(const struct ozc_fit *fit, u32 from, u32 end)
{
	u32 bit;

	end = min(end, fit->high_water);
	bit = next_bit(fit, from, end, false);
	if (bit == end)
		return OZC_FIT_NONE;
	bit = next_bit(fit, bit, end + 1, true);
	return bit <= end ? bit - 1 : OZC_FIT_NONE;
}
