/* SPDX-License-Identifier: GPL-2.0 */
/* For tests that link functions. */
#ifndef LINKS_H
#define LINKS_H

#include <objzone/link.h>

#include "helpers.h"

/* The arguments of oz_link_call(), and their count. */
#define ARGS(...) \
	(union oz_value[]){ __VA_ARGS__ }, sizeof((union oz_value[]){ __VA_ARGS__ }) / sizeof(union oz_value)

static inline int add(const union oz_value *args, union oz_value *result,
		      void *arg UNUSED)
{
	result->i32 = args[0].i32 + args[1].i32;
	return 0;
}

static inline oz_symbol must_import(struct oz_zone *zone, const char *name, const char *signature)
{
	oz_symbol symbol = oz_link_import(zone, name, signature);

	MUST(symbol);
	return symbol;
}

static inline int32_t must_add(struct oz_zone *zone, oz_symbol sum, int32_t left, int32_t right)
{
	union oz_value result;

	MUST(!oz_link_call(zone, sum, ARGS({ .i32 = left }, { .i32 = right }), &result, -1));
	return result.i32;
}

#endif /* LINKS_H */
