/* SPDX-License-Identifier: GPL-2.0 */
/* For tests that damage what lies beside a zone. */
#ifndef ANNEX_H
#define ANNEX_H

#include "helpers.h"
#include "zone/annex/annex.h"

/* Where @text is, in this client's own mapping of the records of types and symbols. */
static inline char *find_in_records(struct oz_zone *zone, const char *text)
{
	char *found = memmem(oz_annex_at(zone, OZ_ANNEX_RECORDS), OZ_ANNEX_WINDOW, text, strlen(text));

	MUST(found);
	return found;
}

static inline void *first_queue_of(struct oz_zone *zone)
{
	return oz_annex_at(zone, OZ_ANNEX_PORTS);
}

#endif /* ANNEX_H */
