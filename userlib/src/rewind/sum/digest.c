// SPDX-License-Identifier: MIT
/* Following a recipe through a value's bytes. Each function goes on from a digest, and returns the next. */
#include "rewind/sum/digest.h"

/* A long run is taken in pieces of this size, so that a hole need not be read. */
#define PIECE	0x10000U
#define LANES	4

static uint64_t take_all(struct oz_digester *digester, uint64_t digest, struct oz_recipe *recipe, const char *base);

static inline uint64_t load_word(const char *bytes)
{
	uint64_t word;

	memcpy(&word, bytes, sizeof(word));
	return word;
}

/* The caller's digest covers @size, or its recipe fixes that. */
uint64_t oz_digest_bytes(uint64_t digest, const void *bytes, size_t size)
{
	const char *next = bytes, *end = next + size;
	uint64_t rest = 0;

	/* A multiplication takes several cycles, so a few run side by side. */
	if (size >= 2 * LANES * sizeof(digest)) {
		uint64_t lanes[LANES] = { 1, 2, 3, 4 };

		for (; (size_t)(end - next) >= sizeof(lanes); next += sizeof(lanes)) {
#pragma GCC unroll 4
			for (size_t lane = 0; lane < LANES; lane++)
				lanes[lane] = oz_digest_word(lanes[lane], load_word(next + lane * sizeof(digest)));
		}
		for (int lane = 0; lane < LANES; lane++)
			digest = oz_digest_word(digest, lanes[lane]);
	}

	for (; (size_t)(end - next) >= sizeof(digest); next += sizeof(digest))
		digest = oz_digest_word(digest, load_word(next));
	if (next == end)
		return digest;
	if (size >= sizeof(digest))
		return oz_digest_word(digest, load_word(end - sizeof(digest)));
	while (next < end)
		rest = rest << 8 | (unsigned char)*next++;
	return oz_digest_word(digest, rest);
}

void oz_digester_fail_memory(struct oz_digester *digester)
{
	digester->error = digester->error ?: oz_fail_memory();
}

static __attribute__((noinline)) uint64_t take_long_run(struct oz_digester *digester, uint64_t digest, const char *bytes,
							size_t size)
{
	oz_handle handle = oz_handle_of(digester->zone, bytes);
	bool has_holes = oz_zone_is_shared(digester->zone) && !oz_has_no_holes(digester->zone, handle, size);

	if (has_holes && !digester->buffer)
		digester->buffer = malloc(PIECE);

	for (size_t length, done = 0; done < size; done += length) {
		const void *piece = bytes + done;

		length = MIN(size - done, PIECE);
		if (has_holes && digester->buffer && !oz_bytes_read(digester->zone, handle + (uint32_t)done, digester->buffer, length))
			piece = digester->buffer;
		digest = oz_digest_bytes(digest, piece, length);
		if (digester->pause)
			oz_pause_renew(digester->pause);
	}
	return digest;
}

static inline uint64_t take_run(struct oz_digester *digester, uint64_t digest, const char *bytes, size_t size)
{
	return likely(size <= PIECE) ? oz_digest_bytes(digest, bytes, size) : take_long_run(digester, digest, bytes, size);
}

static uint64_t take_text(struct oz_digester *digester, uint64_t digest, const char *bytes, size_t length)
{
	return take_run(digester, oz_digest_word(digest, length), bytes, length);
}

static uint64_t take_elements(struct oz_digester *digester, uint64_t digest, struct oz_recipe *recipe, const char *first,
			      uint32_t stride, uint32_t count)
{
	if (recipe->count == 1 && recipe->ingredients->kind == OZ_TAKE_BYTES && recipe->ingredients->size == stride)
		return take_run(digester, digest, first, (size_t)count * stride);

	for (uint32_t index = 0; index < count; index++)
		digest = take_all(digester, digest, recipe, first + (size_t)index * stride);
	return digest;
}

/* A key has only integers, or is text. */
uint64_t oz_digest_key(struct oz_digester *digester, const struct oz_parts *map, uint32_t slot)
{
	const struct oz_cursor key = oz_key_at(map, slot);
	struct oz_scalar text;

	if (key.kind != OZ_TEXT)
		return oz_digest_bytes(0, key.address, key.size);
	if (oz_scalar_load(&key, &text) < 0) {
		digester->error = digester->error ?: -EUCLEAN;
		return 0;
	}
	return take_text(digester, 0, text.as.bytes, (size_t)text.length);
}

struct entry {
	uint64_t key;
	const char *value;
};

static int order_entries(const void *a, const void *b)
{
	return oz_order_numbers(&((const struct entry *)a)->key, &((const struct entry *)b)->key);
}

/* The order of the slots depends on the map's history. So the entries are added up, or else sorted. */
static uint64_t take_map(struct oz_digester *digester, uint64_t digest, struct oz_recipe *recipe, const struct oz_parts *map)
{
	bool needs_order = recipe->is_ordered && digester->follower;
	struct oz_array *entries = &digester->entries;
	uint32_t first = entries->count, end;
	struct oz_cursor value;
	uint64_t sum = 0;

	for (uint32_t slot = 0; slot < map->slots; slot++) {
		struct entry entry;

		if (!oz_part_at(map, slot, &value))
			continue;
		entry = (struct entry){ oz_digest_key(digester, map, slot), value.address };
		if (!needs_order)
			sum += oz_mix_(take_all(digester, entry.key, recipe, entry.value));
		else if (oz_array_append(entries, &entry))
			oz_digester_fail_memory(digester);
	}

	end = entries->count;
	if (end > first)
		qsort((struct entry *)entries->items + first, end - first, sizeof(struct entry), order_entries);
	for (uint32_t index = first; index < end; index++) {
		struct entry entry = ((const struct entry *)entries->items)[index];

		sum = take_all(digester, oz_digest_word(sum, entry.key), recipe, entry.value);
	}
	entries->count = first;
	return oz_digest_word(digest, sum);
}

static uint64_t fail_container(struct oz_digester *digester, const struct oz_cursor *container)
{
	if (!digester->error)
		digester->error = oz_fail(-EUCLEAN, "the container at %#x is damaged, or was being changed with no lock",
					  oz_handle_of(digester->zone, container->address));
	return 0;
}

static __attribute__((noinline)) uint64_t take_container(struct oz_digester *digester, uint64_t digest,
							 struct oz_ingredient *ingredient, const char *address)
{
	const struct oz_cursor container = oz_cursor_at(ingredient->value, address);
	const bool is_text = container.kind == OZ_TEXT;
	struct oz_parts parts;

	if (is_text ? !oz_storage_open(digester->zone, OZ_TEXT, address, &parts.storage) :
		      !oz_parts_open(&container, &parts) || !oz_chunks_are_sound(digester->zone, &parts.storage))
		return fail_container(digester, &container);

	digest = oz_digest_word(digest, parts.storage.count);
	if (!parts.storage.count)
		return digest;
	if (digester->follower)
		digester->follower->container(digester, &container);
	if (is_text)
		return take_run(digester, digest, parts.storage.items, parts.storage.count);

	if (!ingredient->inner)
		ingredient->inner = oz_recipe_make(&digester->memory, &parts.first);
	if (!ingredient->inner) {
		oz_digester_fail_memory(digester);
		return 0;
	}
	if (parts.key_kind)
		return take_map(digester, digest, ingredient->inner, &parts);
	return take_elements(digester, digest, ingredient->inner, parts.first.address, parts.stride, parts.count);
}

struct gaps {
	struct oz_digester *digester;
	uint64_t digest;
};

static int take_gap(const struct oz_found *gap, void *arg)
{
	struct gaps *gaps = arg;

	if (gap->mask == UINT8_MAX)
		gaps->digest = take_run(gaps->digester, gaps->digest, gap->value.address, oz_cursor_bytes(&gap->value));
	else
		gaps->digest = oz_digest_word(gaps->digest, *(const uint8_t *)gap->value.address & gap->mask);
	return 0;
}

/* A symbol's number depends on the zone, and its name does not. */
static uint64_t take_function(struct oz_digester *digester, uint64_t digest, oz_symbol symbol)
{
	const struct oz_link_item *item = oz_symbol_known(digester->zone, symbol);

	if (!item)
		return oz_digest_word(digest, (uint64_t)symbol << 32);
	return take_text(digester, digest, item->info.name, strlen(item->info.name));
}

static __attribute__((noinline)) uint64_t take_other(struct oz_digester *digester, uint64_t digest,
						     struct oz_ingredient *ingredient, const char *address)
{
	const struct oz_cursor value = oz_cursor_at(ingredient->value, address);
	struct gaps gaps = { digester, digest };
	uint32_t number;

	switch (ingredient->kind) {
	case OZ_TAKE_BITS:
		return oz_digest_word(digest, value.detail ? oz_integer_load(&value) : (uint8_t)*address & ingredient->count);
	case OZ_TAKE_POINTER:
		if (!digester->follower)
			return oz_digest_word(digest, oz_load_bits(address, value.size));
		number = (oz_handle)oz_integer_load(&value);
		return oz_digest_word(digest, number ? digester->follower->link(digester, number, false) : 0);
	case OZ_TAKE_STRING:
		return take_text(digester, digest, address, digester->follower ? strnlen(address, value.size) : value.size);
	case OZ_TAKE_ARRAY:
		return take_elements(digester, digest, ingredient->inner, address, ingredient->size, ingredient->count);
	case OZ_TAKE_CASE:
		return oz_is_selected(ingredient->field, address) ? take_all(digester, digest, ingredient->inner, address) : digest;
	case OZ_TAKE_GAPS:
		oz_cursor_scan(&value, OZ_SCAN_OPAQUE | OZ_SCAN_GAPS_ONLY, take_gap, &gaps);
		return gaps.digest;
	default:
		memcpy(&number, address, sizeof(number));
		if (ingredient->kind == OZ_TAKE_FUNCTION)
			return take_function(digester, digest, number);
		return oz_digest_word(digest, number && digester->follower ? digester->follower->arena(digester, number) : number);
	}
}

static inline uint64_t take_link(struct oz_digester *digester, uint64_t digest, const char *address, bool is_ref)
{
	oz_handle handle;
	uint64_t bits;

	memcpy(&handle, address, sizeof(handle));
	bits = is_ref ? load_word(address) : handle;
	return oz_digest_word(digest, bits && digester->follower ? digester->follower->link(digester, bits, is_ref) : bits);
}

static uint64_t take_all(struct oz_digester *digester, uint64_t digest, struct oz_recipe *recipe, const char *base)
{
	for (struct oz_ingredient *next = recipe->ingredients, *end = next + recipe->count; next < end; next++) {
		const char *address = base + next->offset;

		if (next->kind == OZ_TAKE_BYTES)
			digest = take_run(digester, digest, address, next->size);
		else if (next->kind == OZ_TAKE_LINK)
			digest = take_link(digester, digest, address, next->size == sizeof(oz_ref));
		else if (next->kind == OZ_TAKE_CONTAINER)
			digest = take_container(digester, digest, next, address);
		else
			digest = take_other(digester, digest, next, address);
	}
	return digest;
}

static __attribute__((noinline)) void learn_type(struct oz_digester *digester, const struct oz_layout *type)
{
	const struct oz_layout *element = type->info.element ? oz_layout_known(digester->zone, type->info.element) : type;
	const struct oz_cursor value = oz_cursor_of_type(digester->zone, element, NULL);
	struct oz_known_type known = {
		.recipe = oz_recipe_make(&digester->memory, &value),
		.name = oz_digest_bytes(strlen(type->info.name), type->info.name, strlen(type->info.name)),
		.size = element->info.size,
		.is_array = element != type,
		.has_containers = type->has_containers,
	};

	while (known.recipe && digester->types.count <= type->id) {
		if (oz_array_append(&digester->types, &(struct oz_known_type){ .recipe = NULL }))
			known.recipe = NULL;
	}
	if (known.recipe)
		((struct oz_known_type *)digester->types.items)[type->id] = known;
	else
		oz_digester_fail_memory(digester);
}

/* For an object's @type and @size. It gives NULL for plain bytes, and lasts until the next call. */
const struct oz_known_type *oz_digester_type(struct oz_digester *digester, uint32_t type, uint32_t size)
{
	const struct oz_known_type *known = digester->types.items;

	if (!type || type > OZ_TYPE_MAX)
		return NULL;
	if (unlikely(type >= digester->types.count || !known[type].recipe)) {
		const struct oz_layout *layout = oz_kind_layout(digester->zone, OZ_STRUCT_OF(type));

		if (layout)
			learn_type(digester, layout);
		known = digester->types.items;
		if (type >= digester->types.count || !known[type].recipe)
			return NULL;
	}
	return known[type].is_array || known[type].size <= size ? &known[type] : NULL;
}

/* The rest of a stub or a group changes as bodies and neighbours come and go. */
static uint64_t take_node(struct oz_digester *digester, uint64_t digest, const struct oz_stub *stub, uint32_t size)
{
	if (size != sizeof(*stub))
		return digest;
	digest = oz_digest_word(oz_digest_word(digest, stub->key), (uint64_t)stub->size << 32 | stub->flags);
	return take_link(digester, digest, (const char *)&stub->group, false);
}

/* A live @object, with the @type and the @size that its header has. */
uint64_t oz_digest_object(struct oz_digester *digester, uint64_t digest, oz_handle object, uint32_t type, uint32_t size)
{
	const struct oz_known_type *known = oz_digester_type(digester, type, size);
	const char *bytes = digester->zone->mapping.base + (object - 1);
	uint32_t described = 0;

	digest = oz_digest_word(digest, (known ? known->name : type > OZ_TYPE_MAX ? (uint64_t)type << 32 : 0) + size);
	if (unlikely(type == OZ_TYPE_STUB || type == OZ_TYPE_GROUP))
		return take_node(digester, digest, (const void *)bytes, size);

	if (known && unlikely(known->is_array)) {
		described = size - size % known->size;
		digest = take_elements(digester, digest, known->recipe, bytes, known->size, size / known->size);
	} else if (known) {
		described = known->size;
		digest = take_all(digester, digest, known->recipe, bytes);
	}
	return described < size ? take_run(digester, digest, bytes + described, size - described) : digest;
}

void oz_digester_destroy(struct oz_digester *digester)
{
	oz_chain_free(&digester->memory);
	free(digester->types.items);
	free(digester->entries.items);
	free(digester->buffer);
}
