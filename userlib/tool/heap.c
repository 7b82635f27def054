// SPDX-License-Identifier: MIT
#include <sys/param.h>

#include <objzone/pool.h>

#include "heap.h"

#define TEXT_COLUMNS 64

static struct picture picture;

static int count_type(const struct oz_block_info *block, void *zone)
{
	const struct oz_type_info *type = type_of(zone, block);
	const char *name = block->type == OZ_TYPE_BODY ? "(swapped-in body)" :
			   block->type == OZ_TYPE_STORAGE ? "(container storage)" :
			   block->type == OZ_TYPE_LOG ? "(transaction log)" : type ? type->name : NULL;

	if (name && block->status == OZ_BLOCK_LIVE) {
		struct type_use *use = &picture.types[block->type];

		*use = (struct type_use){ name, block->type, use->objects + 1,
					  use->bytes + block->length };
	}
	return 0;
}

static int largest_first(const void *a, const void *b)
{
	const struct type_use *left = a, *right = b;

	if (left->bytes != right->bytes)
		return left->bytes > right->bytes ? -1 : 1;
	/* A type's number depends on the order of registration. Unused entries have no name. */
	return left->name && right->name ? strcmp(left->name, right->name) : 0;
}

static enum layer layer_of(const struct oz_block_info *block)
{
	if (block->status != OZ_BLOCK_LIVE)
		return block->status == OZ_BLOCK_CACHED ? CACHED : DAMAGED;
	for (uint32_t i = 0; i < MIN(picture.type_count, TOP_TYPES); i++) {
		if (picture.types[i].type == block->type)
			return i;
	}
	return OTHER;
}

static int draw_block(const struct oz_block_info *block, void *unused)
{
	uint64_t step = picture.cell_bytes, at = block->offset, next;
	/* A live zone may have grown past the grid meanwhile. */
	uint64_t end = MIN(at + block->length, step * picture.rows * picture.columns);
	enum layer layer = layer_of(block);

	(void)unused;
	for (; at < end; at = next) {
		next = MIN(end, (at / step + 1) * step);
		picture.cells[at / step][layer] += (uint32_t)(next - at);
	}
	picture.totals[layer] += block->length;
	return 0;
}

static void take_picture(struct oz_zone *zone, uint32_t columns)
{
	picture.stat = read_stat(zone);
	picture.columns = columns;
	picture.cell_bytes = 16;
	while ((uint64_t)picture.cell_bytes * columns * MAX_ROWS < picture.stat.high_water)
		picture.cell_bytes *= 2;
	picture.rows = MAX(1, (uint32_t)howmany(picture.stat.high_water, picture.cell_bytes * columns));

	must(!oz_block_foreach(zone, count_type, zone));
	qsort(picture.types, ARRAY_SIZE(picture.types), sizeof(*picture.types), largest_first);
	while (picture.types[picture.type_count].objects)
		picture.type_count++;
	must(!oz_block_foreach(zone, draw_block, NULL));
}

static uint32_t used_in(const uint32_t *cell)
{
	uint32_t used = 0;

	for (int layer = 0; layer <= OTHER; layer++)
		used += cell[layer];
	return used;
}

static char symbol(const uint32_t *cell)
{
	if (cell[DAMAGED])
		return '!';
	if (cell[CACHED] > used_in(cell))
		return 'c';
	if (!used_in(cell))
		return '.';
	return used_in(cell) > picture.cell_bytes / 4 * 3 ? '#' : '+';
}

static int print_pool(const struct oz_pool_stat *pool, void *is_first)
{
	if (*(bool *)is_first)
		printf("\n%9s %10s %10s %9s %9s  %s\n", "BODIES", "USED", "BUDGET", "BUILDS", "EVICTIONS", "POOL");
	*(bool *)is_first = false;
	line("%9" PRIu64 " %10s %10s %9" PRIu64 " %9" PRIu64 "  %s", pool->bodies,
	     human(pool->body_bytes).text, human(pool->budget).text, pool->builds, pool->evictions, pool->name);
	return 0;
}

static int add_pool(const struct oz_pool_stat *pool, void *pools)
{
	append(pools, pack("{so sI sI sI sI sI}", "name", json_text(pool->name),
			   "budget", (json_int_t)pool->budget, "body_bytes", (json_int_t)pool->body_bytes,
			   "bodies", (json_int_t)pool->bodies, "builds", (json_int_t)pool->builds,
			   "evictions", (json_int_t)pool->evictions));
	return 0;
}

static void print_map(struct oz_zone *zone)
{
	const struct oz_stat *stat = &picture.stat;

	line("The lowest %s of %s; each character is %s.",
	     human((uint64_t)picture.cell_bytes * picture.columns * picture.rows).text,
	     human(stat->size).text, human(picture.cell_bytes).text);
	for (uint32_t cell = 0; cell < picture.rows * picture.columns; cell++) {
		if (cell % picture.columns == 0)
			print("%08x  ", cell * picture.cell_bytes);
		putchar(symbol(picture.cells[cell]));
		if ((cell + 1) % picture.columns == 0)
			putchar('\n');
	}
	print("# used %s (+ partly)   c cached %s   . free %s", human(stat->used_bytes).text,
	      human(stat->cached_bytes).text, human(stat->free_bytes).text);
	if (stat->damaged_bytes)
		print("   ! damaged %s", human(stat->damaged_bytes).text);
	putchar('\n');

	if (picture.type_count)
		printf("\n%9s %10s  %s\n", "OBJECTS", "USED", "TYPE");
	for (const struct type_use *use = picture.types; use->objects; use++)
		line("%9" PRIu64 " %10s  %s", use->objects, human(use->bytes).text, use->name);
	must(!oz_pool_foreach(zone, print_pool, &(bool){ true }));
}

static json_t *describe(struct oz_zone *zone)
{
	json_t *cells = pack("[]"), *types = pack("[]"), *pools = pack("[]");

	must(!oz_pool_foreach(zone, add_pool, pools));
	for (uint32_t i = 0; i < howmany(picture.stat.high_water, picture.cell_bytes); i++)
		append(cells, pack("{si si si}", "used_bytes", used_in(picture.cells[i]),
				   "cached_bytes", picture.cells[i][CACHED],
				   "damaged_bytes", picture.cells[i][DAMAGED]));
	for (const struct type_use *use = picture.types; use->objects; use++)
		append(types, pack("{so sI sI}", "name", json_text(use->name),
				   "objects", (json_int_t)use->objects, "used_bytes", (json_int_t)use->bytes));
	return pack("{so si so so so}", "stat", describe_stat(&picture.stat),
		    "cell_bytes", picture.cell_bytes, "cells", cells, "types", types, "pools", pools);
}

static enum status heap(char **args)
{
	struct oz_zone *zone;

	if (options.svg && options.json)
		die(STATUS_USAGE, "choose one of --svg and --json");
	zone = open_source(args[0]);
	take_picture(zone, options.svg ? MAX_COLUMNS : TEXT_COLUMNS);
	if (options.svg)
		print_svg(&picture, args[0]);
	else if (options.json)
		print_json(describe(zone));
	else
		print_map(zone);
	oz_close(zone);
	return STATUS_OK;
}

const struct verb heap_verb = {
	"heap", " SOURCE [--svg]", "Draw a map of used, cached and free space",
	"The map ends at the highest block that there has been. --svg prints it as a picture,\n"
	"with a colour for each of the types that take the most room.\n\n"
	"Examples:\n  objzone heap world\n  objzone heap quick.ozs --svg >heap.svg\n",
	"s", 1, 1, heap
};
