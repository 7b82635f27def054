// SPDX-License-Identifier: MIT
#include "base/private.h"

struct link {
	struct link *previous;
	_Alignas(8) char bytes[];
};

/* Returns zeros, or NULL. */
void *oz_chain_alloc(struct oz_chain *chain, size_t size)
{
	struct link *link = size < SIZE_MAX / 2 ? calloc(1, sizeof(*link) + size) : NULL;

	if (!link)
		return NULL;
	link->previous = chain->last;
	chain->last = link;
	return link->bytes;
}

/* A copy of @length bytes with a NUL after them, or NULL. */
char *oz_chain_text(struct oz_chain *chain, const char *text, size_t length)
{
	char *copy = oz_chain_alloc(chain, length + 1);

	return copy ? memcpy(copy, text, length) : NULL;
}

void oz_chain_free(struct oz_chain *chain)
{
	while (chain->last) {
		struct link *link = chain->last;

		chain->last = link->previous;
		free(link);
	}
}

/* Move all of @other's allocations to @chain. */
void oz_chain_take(struct oz_chain *chain, struct oz_chain *other)
{
	while (other->last) {
		struct link *link = other->last;

		other->last = link->previous;
		link->previous = chain->last;
		chain->last = link;
	}
}
