/* SPDX-License-Identifier: MIT */
/*
 * A set of numbers in a zone, in which the next member is found in a few steps however sparse it
 * is. It has a bit for each number, then a bit for each word of those that is not 0, and then the
 * same for those words. Anyone may have written to it, so a bit above is only a hint.
 */
#ifndef OZ_VALUE_BITSET_H
#define OZ_VALUE_BITSET_H

#include <objzone/contents.h>

#include "sync/tx/tx.h"

#define OZ_BITSET_LEVELS 3

/* It is of the numbers below @limit. */
struct oz_bitset {
	uint32_t *words;
	uint32_t limit;
};

static inline uint32_t oz_words_for(uint32_t bits)
{
	return (bits + 31) / 32;
}

static inline uint32_t oz_bitset_words(uint32_t limit)
{
	uint32_t sum = 0;

	for (int level = 0; level < OZ_BITSET_LEVELS; level++) {
		limit = oz_words_for(limit);
		sum += limit;
	}
	return sum;
}

static inline struct oz_bitset oz_bitset_summary(struct oz_bitset set)
{
	return (struct oz_bitset){ set.words + oz_words_for(set.limit), oz_words_for(set.limit) };
}

/* bitset.c */
int oz_bitset_record(struct oz_tx *tx, struct oz_bitset set, uint32_t number);
uint32_t oz_bitset_seek(struct oz_bitset set, uint32_t from, bool is_upwards);

/* Add @number or take it out. */
OZ_FAST_ void oz_bitset_put(struct oz_bitset set, uint32_t number, bool is_member)
{
	for (int level = 0; level < OZ_BITSET_LEVELS; level++) {
		uint32_t *word = set.words + number / 32, bit = 1U << number % 32;
		uint32_t old = oz_once_(word), new = is_member ? old | bit : old & ~bit;

		*word = new;
		if (likely(old && new))
			break;
		set = oz_bitset_summary(set);
		number /= 32;
	}
}

/* For a new set: give it the @members from 32 times @index on. */
static inline void oz_bitset_add_word(struct oz_bitset set, uint32_t index, uint32_t members)
{
	if (!members)
		return;
	oz_bitset_put(set, 32 * index + (uint32_t)__builtin_ctz(members), true);
	set.words[index] = members;
}

#endif /* OZ_VALUE_BITSET_H */
