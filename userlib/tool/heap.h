/* SPDX-License-Identifier: MIT */
/* A picture of a heap, which heap.c makes and svg.c can draw. */
#ifndef HEAP_H
#define HEAP_H

#include "tool.h"

#define MAX_ROWS	16
#define MAX_COLUMNS	128

/* The types that take the most room each get a layer. The rest, and plain bytes, share one. */
#define TOP_TYPES	6

enum layer { OTHER = TOP_TYPES, CACHED, DAMAGED, LAYERS };

struct type_use {
	const char *name;
	oz_type type;
	uint64_t objects;
	uint64_t bytes;
};

/**
 * struct picture - a grid of cells that covers a zone up to its high-water mark
 * @stat: of the zone
 * @cell_bytes: a power of two
 * @columns: in use
 * @rows: in use
 * @cells: the bytes of each layer in each; the rest is free
 * @totals: of each layer
 * @types: those that have objects, the largest first
 * @type_count: how many those are
 */
struct picture {
	struct oz_stat stat;
	uint32_t cell_bytes;
	uint32_t columns;
	uint32_t rows;
	uint32_t cells[MAX_ROWS * MAX_COLUMNS][LAYERS];
	uint64_t totals[LAYERS];
	struct type_use types[OZ_TYPE_LOG + 2];
	uint32_t type_count;
};

void print_svg(const struct picture *picture, const char *title);

#endif /* HEAP_H */
