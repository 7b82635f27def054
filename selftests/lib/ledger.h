/* SPDX-License-Identifier: GPL-2.0 */
/* Two accounts under a mutex. They lie far apart, so that a copy beside a transfer would be torn. */
#ifndef LEDGER_H
#define LEDGER_H

#include <objzone/name.h>
#include <objzone/save.h>
#include <objzone/sync.h>

#include "helpers.h"

#define LEDGER_TOTAL 1000

struct ledger {
	struct oz_mutex mutex;
	volatile int32_t debit;
	char between[100000];
	volatile int32_t credit;
};

static inline int open_ledger(void *ledger, void *unused UNUSED)
{
	((struct ledger *)ledger)->debit = LEDGER_TOTAL;
	return 0;
}

/* It is made on first use. */
static inline struct ledger *ledger_in(struct oz_zone *zone, const char *name)
{
	oz_handle ledger = oz_name_find_or_create(zone, name, 0, sizeof(struct ledger), open_ledger, NULL);

	MUST(ledger);
	return oz_ptr(zone, ledger);
}

static inline bool is_balanced(const struct ledger *ledger)
{
	return ledger->debit + ledger->credit == LEDGER_TOTAL;
}

static inline void begin_transfer(struct oz_zone *zone, struct ledger *ledger)
{
	MUST(!oz_mutex_lock(zone, &ledger->mutex, -1));
	ledger->debit--;
}

static inline void end_transfer(struct oz_zone *zone, struct ledger *ledger)
{
	ledger->credit++;
	MUST(!oz_mutex_unlock(zone, &ledger->mutex));
}

#endif /* LEDGER_H */
