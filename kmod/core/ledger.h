/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * What the core tells a platform that can be killed. Such a platform keeps a *ledger* in memory
 * that outlasts it, from which a successor takes back unfinished work and rebuilds the rest.
 */
#ifndef _OBJZONE_CORE_LEDGER_H
#define _OBJZONE_CORE_LEDGER_H

#include "platform.h"

enum ozc_change {
	OZC_MAKE,	/* the blocks get their headers, and then their place in the map */
	OZC_CLAIM,	/* they get only that place */
	OZC_RELEASE,	/* they lose it */
};

/**
 * struct ozc_ledger_ops - none of these can fail, as there is room for the core's limits
 * @will_change: @count blocks of @granules each, side by side from @start on, are about to change
 * @will_swap: the word in the header at @start is about to be swapped
 * @record_name: a name is new if @record is 0, or else has a new object. Returns its record.
 * @forget_name: the name with this record is gone
 * @record_owner: returns zeroed bits for the regions of a new @arena, or of a client if that is 0
 * @forget_owner: the owner with these @bits is gone
 */
struct ozc_ledger_ops {
	void (*will_change)(enum ozc_change change, u32 start, u32 granules, u32 count);
	void (*will_swap)(u32 start, u64 old_word, u64 new_word);
	u32 (*record_name)(u32 record, const struct objzone_entry *entry);
	void (*forget_name)(u32 record);
	u64 *(*record_owner)(u32 arena);
	void (*forget_owner)(u64 *bits);
};

#endif /* _OBJZONE_CORE_LEDGER_H */
