/* SPDX-License-Identifier: MIT */
/* Changing containers: finding what one belongs to, and making, growing and copying storage. */
#ifndef OZ_CONTAINER_PRIVATE_H
#define OZ_CONTAINER_PRIVATE_H

#include "object/private.h"

/* Whose value lies at an address, and the whole kind that it has there. */
struct oz_site {
	oz_ref root;
	uint32_t kind;
};

/*
 * A value that is ready to be put in place. It has been copied out of any storage that is about
 * to move, and its containers have storage of their own. Until it is taken, that ends with it.
 */
struct oz_staged {
	struct oz_zone *zone;
	uint32_t kind;
	void *bytes;
	bool is_taken;
	_Alignas(16) char small[128];
};

/* locate.c */
int oz_site_find(struct oz_zone *zone, const void *address, uint32_t kind, struct oz_site *site);
const struct oz_detail *oz_site_detail(struct oz_zone *zone, const void *address, uint32_t kind);
int oz_element_check(struct oz_zone *zone, const void *container, uint32_t kind, const void *element);

/* alloc.c */
int oz_storage_announce(struct oz_zone *zone, oz_ref root);
int oz_storage_announce_all(struct oz_zone *zone);
int oz_storage_alloc(struct oz_zone *zone, struct oz_site site, uint64_t room,
		     struct oz_storage *storage);
int oz_storage_foresee(struct oz_zone *zone, uint32_t base, const void *container,
		       struct oz_storage *storage);
int oz_storage_grow(struct oz_zone *zone, struct oz_storage *storage, uint64_t room, bool has_slack);
int oz_storage_publish(struct oz_zone *zone, void *container, oz_ref storage, oz_ref old);
int oz_storage_record(struct oz_tx *tx, struct oz_storage_ *head, uint32_t offset, uint32_t end);

/* copy.c */
int oz_container_unshare(const struct oz_cursor *container, oz_ref root);
int oz_container_create_like(const struct oz_cursor *container, oz_ref root, const struct oz_parts *old,
			     bool has_storage, struct oz_parts *new);
int oz_stage(struct oz_zone *zone, struct oz_site site, const void *from, uint32_t size,
	     struct oz_staged *staged);
void oz_swap_besides_locks(const struct oz_cursor *one, void *other);
void oz_stage_swap(struct oz_staged *staged, void *to);
void oz_stage_end_slowly(struct oz_staged *staged);

/* index.c */
int oz_table_create(struct oz_zone *zone, const struct oz_shape *shape, oz_ref root, uint32_t slots,
		    struct oz_storage *table);
int oz_index_renew(struct oz_zone *zone, void *container, struct oz_storage *map, bool needs_slots);
int oz_index_rebuild(struct oz_zone *zone, void *container, const struct oz_storage *map, uint32_t *twice);
void oz_index_copy(const struct oz_storage *new, const struct oz_storage *old);
int oz_map_create_like(struct oz_zone *zone, const struct oz_shape *shape, oz_ref root, const struct oz_storage *old,
		       struct oz_storage *new);

/* text.c */
int oz_text_create(struct oz_zone *zone, oz_ref root, const void *bytes, size_t length,
		   struct oz_storage *text);

/* Whether an element can be copied in as it is: it has no containers, no locks and no typed handles. */
OZ_FAST_ bool oz_is_just_bytes(struct oz_zone *zone, const struct oz_shape *shape)
{
	uint32_t base = OZ_KIND_BASE(shape->element);

	if (likely(base < OZ_HANDLE))
		return true;
	if (base == OZ_HANDLE || base == OZ_REF)
		return !oz_types_have(zone, OZ_SCAN_TARGETS);
	if (shape->is_deep)
		return false;
	return base != OZ_STRUCT || !oz_types_have(zone, OZ_SCAN_TARGETS | OZ_SCAN_LOCKS) ||
	       !(oz_layout_traits(zone, oz_kind_layout(zone, shape->element)) & (OZ_SCAN_TARGETS | OZ_SCAN_LOCKS));
}

static inline void oz_stage_end(struct oz_staged *staged)
{
	if (staged->bytes)
		oz_stage_end_slowly(staged);
}

/* Only its pointer is set, as clearing the rest would cost more than most calls do. */
#define OZ_STAGED(name)						\
	struct oz_staged name OZ_CLEANUP(oz_stage_end);		\
	(name).bytes = NULL

#endif /* OZ_CONTAINER_PRIVATE_H */
