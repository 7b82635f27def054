// SPDX-License-Identifier: MIT
/* What kmod/core asks of any user program: an ordered set and an xarray, and room for its map. */
#include <search.h>

#include "core/firstfit.h"

/* What tsearch() and its kin are given as a key. The tree itself holds pointers to nodes. */
struct probe {
	const void *key;
	ozc_compare_t compare;
	const struct ozc_tree_node **lowest_above;
};

static int compare_probe(const void *sought, const void *node)
{
	const struct probe *probe = sought;

	return probe->compare(probe->key, node);
}

/* A search that never matches descends to a leaf, and last turns left at the key's successor. */
static int track_successor(const void *sought, const void *node)
{
	const struct probe *probe = sought;

	if (compare_probe(probe, node) >= 0)
		return 1;
	*probe->lowest_above = node;
	return -1;
}

struct ozc_tree_node *ozc_tree_find(struct ozc_tree *tree, const void *key, ozc_compare_t compare)
{
	struct probe probe = { .key = key, .compare = compare };
	void **slot = tfind(&probe, &tree->root, compare_probe);

	return slot ? *slot : NULL;
}

struct ozc_tree_node *ozc_tree_after(struct ozc_tree *tree, const void *key, ozc_compare_t compare)
{
	const struct ozc_tree_node *lowest = NULL;
	struct probe probe = { .key = key, .compare = compare, .lowest_above = &lowest };

	tfind(&probe, &tree->root, track_successor);
	return (struct ozc_tree_node *)lowest;
}

int ozc_tree_add(struct ozc_tree *tree, struct ozc_tree_node *node, const void *key,
		 ozc_compare_t compare)
{
	struct probe probe = { .key = key, .compare = compare };
	void **slot = tsearch(&probe, &tree->root, compare_probe);

	if (!slot)
		return -ENOMEM;
	/* tsearch() has stored the probe, which is about to go out of scope. */
	*slot = node;
	return 0;
}

void ozc_tree_erase(struct ozc_tree *tree, struct ozc_tree_node *node, const void *key,
		    ozc_compare_t compare)
{
	struct probe probe = { .key = key, .compare = compare };

	(void)node;
	tdelete(&probe, &tree->root, compare_probe);
}

/* The node comes first, so that a pointer to it, NULL included, is also one to the slot. */
struct xa_slot {
	struct ozc_tree_node node;
	unsigned long index;
	void *entry;
};

static int compare_index(const void *key, const struct ozc_tree_node *node)
{
	unsigned long sought = *(const unsigned long *)key;
	unsigned long index = ((const struct xa_slot *)node)->index;

	return (sought > index) - (sought < index);
}

static struct xa_slot *find_slot(struct xarray *array, unsigned long index)
{
	return (struct xa_slot *)ozc_tree_find(&array->tree, &index, compare_index);
}

void xa_destroy(struct xarray *array)
{
	tdestroy(array->tree.root, free);
	array->tree.root = NULL;
}

int xa_insert(struct xarray *array, unsigned long index, void *entry, int gfp)
{
	struct xa_slot *slot;
	int ret;

	(void)gfp;
	if (find_slot(array, index))
		return -EBUSY;
	slot = malloc(sizeof(*slot));
	if (!slot)
		return -ENOMEM;
	*slot = (struct xa_slot){ .index = index, .entry = entry };
	ret = ozc_tree_add(&array->tree, &slot->node, &index, compare_index);
	if (ret)
		free(slot);
	return ret;
}

void xa_erase(struct xarray *array, unsigned long index)
{
	struct xa_slot *slot = find_slot(array, index);

	if (!slot)
		return;
	ozc_tree_erase(&array->tree, &slot->node, &index, compare_index);
	free(slot);
}

void *xa_load(struct xarray *array, unsigned long index)
{
	struct xa_slot *slot = find_slot(array, index);

	return slot ? slot->entry : NULL;
}

void *xa_find_after(struct xarray *array, unsigned long *index, unsigned long last, int filter)
{
	struct xa_slot *slot = (struct xa_slot *)ozc_tree_after(&array->tree, index, compare_index);

	(void)filter;
	if (!slot || slot->index > last)
		return NULL;
	*index = slot->index;
	return slot->entry;
}

int ozc_flat_map_grow(struct ozc_fit *fit, char *map, u32 end)
{
	u32 pages = ozc_fit_pages_for(end);

	if (pages > fit->max_pages) {
		u32 room = min(max(pages, 2 * fit->max_pages), ozc_fit_pages_for(fit->granules));
		void *index = malloc(ozc_fit_index_size(room));

		if (!index)
			return -ENOMEM;
		free(ozc_fit_move_index(fit, index, room));
	}
	while (fit->nr_pages < pages)
		ozc_fit_add_page(fit, (u64 *)(map + (size_t)fit->nr_pages * OZC_PAGE_SIZE));
	return 0;
}
