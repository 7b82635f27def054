/* SPDX-License-Identifier: GPL-2.0 */
/* Linux as the core's platform. core/platform.h has the contract. */
#ifndef _OBJZONE_OZC_PLATFORM_H
#define _OBJZONE_OZC_PLATFORM_H

#include <linux/atomic.h>
#include <linux/bitops.h>
#include <linux/build_bug.h>
#include <linux/err.h>
#include <linux/limits.h>
#include <linux/list.h>
#include <linux/math.h>
#include <linux/minmax.h>
#include <linux/nospec.h>
#include <linux/prefetch.h>
#include <linux/rbtree.h>
#include <linux/sched.h>
#include <linux/slab.h>
#include <linux/string.h>
#include <linux/xarray.h>
#include <objzone_private.h>

#include "compat.h"
#include "lock.h"

#define OZC_PAGE_SIZE PAGE_SIZE

#ifdef OBJZONE_ASSERTS
#define ozc_assert(condition) WARN_ON_ONCE(!(condition))
#else
#define ozc_assert(condition) BUILD_BUG_ON_INVALID(condition)
#endif

struct ozc_tree {
	struct rb_root root;
};

struct ozc_tree_node {
	struct rb_node rb;
};

typedef int (*ozc_compare_t)(const void *key, const struct ozc_tree_node *node);

static __always_inline struct ozc_tree_node *ozc_tree_find(struct ozc_tree *tree, const void *key,
							   ozc_compare_t compare)
{
	struct rb_node *rb = tree->root.rb_node;

	while (rb) {
		struct ozc_tree_node *node = rb_entry(rb, struct ozc_tree_node, rb);
		int order = compare(key, node);

		if (!order)
			return node;
		rb = order < 0 ? rb->rb_left : rb->rb_right;
	}
	return NULL;
}

static __always_inline struct ozc_tree_node *ozc_tree_after(struct ozc_tree *tree, const void *key,
							    ozc_compare_t compare)
{
	struct rb_node *rb = tree->root.rb_node;
	struct ozc_tree_node *lowest = NULL;

	while (rb) {
		struct ozc_tree_node *node = rb_entry(rb, struct ozc_tree_node, rb);

		if (compare(key, node) < 0) {
			lowest = node;
			rb = rb->rb_left;
		} else {
			rb = rb->rb_right;
		}
	}
	return lowest;
}

static __always_inline int ozc_tree_add(struct ozc_tree *tree, struct ozc_tree_node *node,
					const void *key, ozc_compare_t compare)
{
	struct rb_node **link = &tree->root.rb_node, *parent = NULL;

	while (*link) {
		parent = *link;
		if (compare(key, rb_entry(parent, struct ozc_tree_node, rb)) < 0)
			link = &parent->rb_left;
		else
			link = &parent->rb_right;
	}
	rb_link_node(&node->rb, parent, link);
	rb_insert_color(&node->rb, &tree->root);
	return 0;
}

static inline void ozc_tree_erase(struct ozc_tree *tree, struct ozc_tree_node *node,
				  const void *key, ozc_compare_t compare)
{
	rb_erase(&node->rb, &tree->root);
}

#endif /* _OBJZONE_OZC_PLATFORM_H */
