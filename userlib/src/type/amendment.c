// SPDX-License-Identifier: MIT
/*
 * The registries of types, and of amendments to them. A type's record never changes. A program that
 * knows more of the type, or less of its padding, appends an *amendment*: another whole record with
 * the same least description. The last one counts.
 */
#include <stdio.h>

#include "type/private.h"

/* Each type can have a few, and so can each of many builds that disagree on an enumerator. */
#define MOST_AMENDMENTS (4 * (OZ_TYPE_MAX + 1))

static size_t record_size(const void *item)
{
	return ((const struct oz_layout *)item)->record_size;
}

static void write_record(const void *item, void *bytes)
{
	memcpy(bytes, ((const struct oz_layout *)item)->record, record_size(item));
}

static void *read_type(struct oz_zone *zone, uint32_t id, const void *bytes, size_t size)
{
	struct oz_layout *layout = oz_record_read(zone, bytes, size);

	if (!IS_ERR(layout))
		layout->id = id;
	return layout;
}

/* The amendment gets its type's number, and since a registry wants it unique, its own as a name. */
static int match_amendment(struct oz_zone *zone, struct oz_layout *amendment, uint32_t id)
{
	const struct oz_layout *type = oz_registry_named(zone, OZ_LAYER_TYPE, amendment->info.name);
	int ret = type && !type->purpose ? oz_layout_compare(zone, type, amendment) :
		  oz_failed(oz_fail(-EUCLEAN, "it is for no type that a program has registered"));
	char name[16];

	if (ret)
		return ret;
	snprintf(name, sizeof(name), "+%u", id);
	amendment->id = type->id;
	amendment->info.name = oz_chain_text(&amendment->memory, name, strlen(name));
	return amendment->info.name ? 0 : oz_fail_errno(-ENOMEM, "read a type");
}

static void *read_amendment(struct oz_zone *zone, uint32_t id, const void *bytes, size_t size)
{
	/* Its type may have come since the last look. */
	int ret = oz_registry_read(zone, &oz_type_kind);
	struct oz_layout *amendment = ret < 0 ? ERR_PTR(ret) : oz_record_read(zone, bytes, size);

	if (IS_ERR(amendment))
		return amendment;
	ret = match_amendment(zone, amendment, id);
	if (!ret)
		return amendment;
	oz_layout_destroy(amendment);
	return ERR_PTR(ret);
}

static void note_traits(struct oz_zone *zone, void *layout)
{
	struct oz_types *types = oz_layer_peek(zone, OZ_LAYER_TYPE);
	uint32_t traits = oz_layout_traits(zone, layout);

	types->traits |= (traits | traits >> OZ_IN_CONTENTS) & OZ_TRAITS;
}

/* Needs oz_lock(). Other threads may be reading the type, and either description is sound for them. */
void oz_amendment_apply(struct oz_zone *zone, void *item)
{
	const struct oz_layout *amendment = item;
	struct oz_layout *type = (struct oz_layout *)oz_layout_known(zone, amendment->id);
	struct oz_types *types = oz_layer_peek(zone, OZ_LAYER_TYPE);

	for (uint32_t i = 0; i < type->info.field_count; i++) {
		/* These pair with the dependency of each reader's loads on the pointer. */
		__atomic_store_n(&type->fields[i].detail, amendment->fields[i].detail, __ATOMIC_RELEASE);
		__atomic_store_n(&type->fields[i].text, amendment->fields[i].text, __ATOMIC_RELEASE);
	}
	for (uint32_t i = 0; i < type->gap_count; i++)
		__atomic_store_n(&type->gaps[i].is_padding, amendment->gaps[i].is_padding, __ATOMIC_RELAXED);
	__atomic_store_n(&type->is_undeclared, amendment->is_undeclared, __ATOMIC_RELAXED);
	__atomic_store_n(&type->info.flags, amendment->info.flags, __ATOMIC_RELAXED);
	/* Pairs with the acquire in oz_layout_traits(). */
	atomic_fetch_add_explicit(&types->generation, 1, memory_order_release);
	note_traits(zone, type);
}

static void destroy_layouts(void *registry)
{
	oz_registry_destroy(registry, oz_layout_destroy);
}

const struct oz_registry_kind oz_amendment_kind = {
	.layer = { .id = OZ_LAYER_AMENDMENT, .size = sizeof(struct oz_registry), .destroy = destroy_layouts },
	.noun = "amendment",
	.id = OZ_AMENDMENTS,
	.most = MOST_AMENDMENTS,
	.size = record_size,
	.write = write_record,
	.read = read_amendment,
	.adopt = oz_amendment_apply,
	.destroy = oz_layout_destroy,
};

const struct oz_registry_kind oz_type_kind = {
	.layer = { .id = OZ_LAYER_TYPE, .size = sizeof(struct oz_types), .destroy = destroy_layouts },
	.noun = "type",
	.id = OZ_TYPES,
	.sequel = &oz_amendment_kind,
	.most = OZ_TYPE_MAX,
	.size = record_size,
	.write = write_record,
	.read = read_type,
	.adopt = note_traits,
	.destroy = oz_layout_destroy,
};
