/* SPDX-License-Identifier: MIT */
/*
 * Digests of values, for checksums and for finding what has changed.
 *
 * Going through a description field by field would cost many times as much as reading the bytes. So
 * each description is first made into a *recipe*, in which neighbouring numbers are one run of bytes.
 */
#ifndef OZ_REWIND_DIGEST_H
#define OZ_REWIND_DIGEST_H

#include "rewind/private.h"
#include "value/private.h"

enum oz_ingredient_kind {
	OZ_TAKE_BYTES,
	OZ_TAKE_BITS,		/* a bit-field, or with no detail, the bits of a byte that are in @count */
	OZ_TAKE_STRING,
	OZ_TAKE_LINK,
	OZ_TAKE_POINTER,
	OZ_TAKE_FUNCTION,
	OZ_TAKE_ARENA,
	OZ_TAKE_CONTAINER,
	OZ_TAKE_ARRAY,		/* @count times @inner */
	OZ_TAKE_CASE,		/* @inner, if @field is selected in the struct that lies here */
	OZ_TAKE_GAPS,		/* what is opaque in a struct, where that depends on a union's tag */
};

/**
 * struct oz_ingredient - one part of a recipe
 * @kind: an enum oz_ingredient_kind
 * @offset: from the start of the value
 * @size: in bytes; of one element in an array
 * @count: see the kinds
 * @inner: likewise. A container's is that of its elements, and is made when it first has any.
 * @field: see the kinds
 * @value: the description
 */
struct oz_ingredient {
	uint32_t kind;
	uint32_t offset;
	uint32_t size;
	uint32_t count;
	struct oz_recipe *inner;
	const struct oz_field *field;
	struct oz_cursor value;
};

/* It @is_ordered if it has anything that a checksum numbers as it meets it: links, arenas or containers. */
struct oz_recipe {
	uint32_t count;
	bool is_ordered;
	struct oz_ingredient ingredients[];
};

/* What a digester knows of a type. @recipe is that of one element if its objects are arrays. */
struct oz_known_type {
	struct oz_recipe *recipe;
	uint64_t name;
	uint32_t size;
	bool is_array;
	bool has_containers;
};

struct oz_digester;

/**
 * struct oz_follower - how a checksum treats what depends on a zone's history
 * @link: gives the digest of a handle or a ref that is not 0
 * @arena: likewise of an arena's id
 * @container: told of each that is not empty, before its contents
 */
struct oz_follower {
	uint64_t (*link)(struct oz_digester *digester, uint64_t bits, bool is_ref);
	uint64_t (*arena)(struct oz_digester *digester, uint32_t arena);
	void (*container)(struct oz_digester *digester, const struct oz_cursor *container);
};

/**
 * struct oz_digester - it starts as zeros, but for the first three
 * @zone: mapped whole
 * @follower: with NULL, links and arenas count as numbers, and strings to their last byte
 * @pause: NULL, or one to renew during long work
 * @error: the first failure, after which digests mean nothing
 * @types: a struct oz_known_type by number, which is zeros until it is needed
 * @entries: the keys of the maps that are being put in order
 * @buffer: NULL, or room for a piece of a sparse object
 * @memory: of the recipes
 */
struct oz_digester {
	struct oz_zone *zone;
	const struct oz_follower *follower;
	const struct oz_pause *pause;
	int error;
	struct oz_array types;
	struct oz_array entries;
	void *buffer;
	struct oz_chain memory;
};

/* recipe.c; it gives NULL if there is no memory */
struct oz_recipe *oz_recipe_make(struct oz_chain *memory, const struct oz_cursor *value);

/* digest.c */
uint64_t oz_digest_bytes(uint64_t digest, const void *bytes, size_t size);
const struct oz_known_type *oz_digester_type(struct oz_digester *digester, uint32_t type, uint32_t size);
uint64_t oz_digest_key(struct oz_digester *digester, const struct oz_parts *map, uint32_t slot);
uint64_t oz_digest_object(struct oz_digester *digester, uint64_t digest, oz_handle object, uint32_t type, uint32_t size);
void oz_digester_fail_memory(struct oz_digester *digester);
void oz_digester_destroy(struct oz_digester *digester);

/*
 * For any @digest, different words give different results. A product's top bit changes nothing but
 * itself, so the next word could cancel it. Hence the word is mixed first, which delays nothing.
 */
static inline uint64_t oz_digest_word(uint64_t digest, uint64_t word)
{
	word *= 0xd6e8feb86659fd93ULL;
	digest = (digest ^ word ^ word >> 32) * 0x9e3779b97f4a7c15ULL + 1;
	return digest << 32 | digest >> 32;
}

#endif /* OZ_REWIND_DIGEST_H */
