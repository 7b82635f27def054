// SPDX-License-Identifier: MIT
/* Keeping a cache's lists with a snapshot, and putting them back for a replay. Only memory can be lacking. */
#include "heap/cache/cache.h"

/* From @serial up to @classes. */
#define LEASE_WORDS ((offsetof(struct oz_cache, classes) - offsetof(struct oz_cache, serial)) / sizeof(uint32_t))

static uint32_t words_of(const struct oz_odd_blocks *odd)
{
	return (uint32_t)((offsetof(struct oz_odd_blocks, blocks) + odd->count * sizeof(*odd->blocks)) / sizeof(uint32_t));
}

int oz_cache_save(struct oz_cache *cache, struct oz_saved_cache *saved)
{
	struct oz_array *numbers = &saved->numbers;

	numbers->count = 0;
	if (oz_array_extend(numbers, (char *)cache + offsetof(struct oz_cache, serial), LEASE_WORDS, sizeof(uint32_t)) ||
	    oz_array_extend(numbers, &cache->odd, words_of(&cache->odd), sizeof(uint32_t)))
		return -ENOMEM;
	saved->bins = numbers->count;
	return oz_bins_save(cache, numbers);
}

/* After this, oz_cache_put_back() cannot fail. */
int oz_cache_reserve_saved(struct oz_cache *cache, const struct oz_saved_cache *saved)
{
	return oz_bins_reserve_saved(cache, (const uint32_t *)saved->numbers.items + saved->bins);
}

void oz_cache_put_back(struct oz_cache *cache, const struct oz_saved_cache *saved)
{
	const uint32_t *numbers = saved->numbers.items;

	memcpy((char *)cache + offsetof(struct oz_cache, serial), numbers, LEASE_WORDS * sizeof(*numbers));
	memcpy(&cache->odd, numbers + LEASE_WORDS, (saved->bins - LEASE_WORDS) * sizeof(*numbers));
	oz_bins_put_back(cache, numbers + saved->bins);
}
