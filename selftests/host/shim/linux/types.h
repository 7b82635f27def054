/* SPDX-License-Identifier: GPL-2.0 */
/* As much of the kernel as kmod/core/firstfit.c needs. The other headers here only include this. */
#ifndef SHIM_LINUX_TYPES_H
#define SHIM_LINUX_TYPES_H

#include_next <linux/types.h>
#include <stdbool.h>
#include <stddef.h>
#include <string.h>

typedef __u32 u32;
typedef __u64 u64;

#define BIT(n)			(1UL << (n))
#define min(a, b)		((a) < (b) ? (a) : (b))
#define max(a, b)		((a) > (b) ? (a) : (b))
#define min_t(type, a, b)	min((type)(a), (type)(b))
#define WRITE_ONCE(to, value)	((to) = (value))
#define __ffs64(word)		((u32)__builtin_ctzll(word))
#define fls64(word)		((word) ? 64U - __builtin_clzll(word) : 0)

/* A few thousand granules then make a deep tree over many pages. */
#define OZ_FIT_PAGE_WORDS	4U
#define OZ_FIT_LEAF_WORDS	2U
#define OZ_FIT_FAN_SHIFT	1
#define OZ_FIT_LEVELS		16
#define OZ_FIT_MAX_DEFERRED	12U

#endif /* SHIM_LINUX_TYPES_H */
