// SPDX-License-Identifier: MIT
#include "value/storage/bitset.h"

/* @set is one level, and @above more follow it. */
static uint32_t seek(struct oz_bitset set, int above, uint32_t from, bool is_upwards)
{
	const struct oz_bitset summary = oz_bitset_summary(set);

	/* Going down, the numbers wrap to beyond any limit. */
	while (from < set.limit) {
		uint32_t index = from / 32, word = oz_once_(&set.words[index]);

		word &= is_upwards ? UINT32_MAX << from % 32 : UINT32_MAX >> (31 - from % 32);
		if (word) {
			from = 32 * index + (uint32_t)(is_upwards ? __builtin_ctz(word) : 31 - __builtin_clz(word));
			return from < set.limit ? from : OZ_NO_SLOT_;
		}
		index = is_upwards ? index + 1 : index - 1;
		if (above)
			index = seek(summary, above - 1, index, is_upwards);
		if (index >= summary.limit)
			break;
		from = 32 * index + (is_upwards ? 0 : 31);
	}
	return OZ_NO_SLOT_;
}

/* The nearest member from @from on, that included; or OZ_NO_SLOT_. */
uint32_t oz_bitset_seek(struct oz_bitset set, uint32_t from, bool is_upwards)
{
	return seek(set, OZ_BITSET_LEVELS - 1, from, is_upwards);
}

/* Have @tx record each word that adding @number or taking it out can change. */
int oz_bitset_record(struct oz_tx *tx, struct oz_bitset set, uint32_t number)
{
	int ret = 0;

	for (int level = 0; !ret && level < OZ_BITSET_LEVELS; level++, number /= 32) {
		ret = oz_tx_record_write(tx, set.words + number / 32, sizeof(*set.words));
		set = oz_bitset_summary(set);
	}
	return ret;
}
