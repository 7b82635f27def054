// SPDX-License-Identifier: MIT
/* Pairing the objects of two worlds by the paths that lead to them from the names, nearest first. */
#include <sys/param.h>

#include "diff.h"

/* Of a path through more objects than twice this, only so many are shown at each end. */
#define SHOWN_STEPS 8U

/* @step is the escaped path of the link within the pair number @outer, or with 0 for that, a name. */
struct pair {
	struct oz_block_info objects[2];
	size_t outer;
	size_t start;
	size_t depth;
	char *step;
};

/* Pairs are numbered from 1. */
static struct pair *pairs;
static size_t pair_count;
/* For each side, the number of an object's pair, by handle. */
static json_t *numbers[2];

static struct text key_for(oz_handle object)
{
	struct text key;

	snprintf(key.text, sizeof(key.text), "%x", object);
	return key;
}

/* The number of the pair that has @object on that @side, or 0. */
size_t pair_of(int side, oz_handle object)
{
	return (size_t)json_integer_value(json_object_get(numbers[side], key_for(object).text));
}

/* Takes @step over. */
void add_pair(const struct oz_block_info objects[2], size_t outer, char *step)
{
	struct pair added = { { objects[0], objects[1] }, outer, pair_count + 1, 1, step };

	if (outer)
		added.depth = pairs[outer - 1].depth + 1;
	if (added.depth > SHOWN_STEPS)
		added.start = pairs[outer - 1].start;
	if (powerof2(pair_count))
		pairs = need(reallocarray(pairs, MAX(2 * pair_count, 1), sizeof(*pairs)));
	pairs[pair_count++] = added;

	for (int side = 0; side < 2; side++) {
		numbers[side] = numbers[side] ?: pack("{}");
		if (json_object_set_new(numbers[side], key_for(objects[side].object).text, json_integer((json_int_t)pair_count)))
			need(NULL);
	}
}

/* Returns false if there is no pair with that @number. */
bool get_pair(size_t number, struct oz_block_info objects[2])
{
	if (number > pair_count)
		return false;
	memcpy(objects, pairs[number - 1].objects, sizeof(pairs->objects));
	return true;
}

/* Returns an escaped path to free. Either part may be NULL. */
char *join_paths(const char *outer, const char *inner)
{
	return format("%s%s%s", outer ?: "", outer && inner && *inner != '[' ? "." : "", inner ?: "");
}

static char *last_steps(const struct pair *pair, size_t count)
{
	char *outer = pair->outer && count > 1 ? last_steps(&pairs[pair->outer - 1], count - 1) : NULL;
	char *path = join_paths(outer, pair->step);

	free(outer);
	return path;
}

/* Returns an escaped path to free. */
char *pair_path(size_t number)
{
	const struct pair *pair = &pairs[number - 1];
	char *head, *tail, *path;

	if (pair->depth <= 2 * SHOWN_STEPS)
		return last_steps(pair, pair->depth);
	head = last_steps(&pairs[pair->start - 1], SHOWN_STEPS);
	tail = last_steps(pair, SHOWN_STEPS);
	path = format("%s.(%zu more).%s", head, pair->depth - 2 * SHOWN_STEPS, tail);
	free(head);
	free(tail);
	return path;
}

/* Where a handle or a ref leads. The caller frees @place. */
struct target find_target(const struct oz_cursor *link)
{
	struct oz_zone *zone = link->zone;
	struct target target = { .place = NULL };
	struct oz_block_info block;
	struct oz_cursor unused;
	struct oz_scalar bits;
	char *root, *path;
	oz_handle byte;

	must(oz_cursor_read(link, &bits) > 0);
	byte = (oz_handle)bits.as.bits;
	target.is_null = !bits.as.bits;
	/* A link may point just past the end. */
	if (!byte || ((oz_block_at(zone, byte, &block) || block.object > byte) && oz_block_at(zone, byte - 1, &block)) ||
	    block.status != OZ_BLOCK_LIVE || byte - block.object > block.size ||
	    (bits.form == OZ_FORM_REF && block.serial != bits.as.bits >> 32))
		return target;

	if (is_object(&block)) {
		target.object = block;
		target.place = byte == block.object ? format("%s", "") : format(" + %u", byte - block.object);
	} else if (block.type == OZ_TYPE_STORAGE && follow(zone, (oz_handle)root_of(zone, block.object), &target.object)) {
		root = need(path_of(zone, target.object.object, &unused));
		path = path_of(zone, byte, &unused) ?: format("%s", root);
		target.place = format("%s", strncmp(path, root, strlen(root)) ? " (in a container)" : path + strlen(root));
		free(root);
		free(path);
	}
	return target;
}
