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

/* alloc.c */
int oz_storage_alloc(struct oz_zone *zone, struct oz_site site, uint64_t room,
		     struct oz_storage *storage);
int oz_storage_foresee(struct oz_zone *zone, uint32_t base, const void *container,
		       struct oz_storage *storage);
int oz_storage_grow(struct oz_zone *zone, struct oz_storage *storage, uint64_t room, bool has_slack);
int oz_storage_publish(struct oz_zone *zone, void *container, oz_ref storage, oz_ref old);
int oz_storage_record(struct oz_tx *tx, struct oz_storage_ *head, uint32_t offset, uint32_t end);

/* copy.c */
int oz_container_unshare(const struct oz_cursor *container, oz_ref root);
int oz_list_create_like(const struct oz_cursor *list, oz_ref root, const struct oz_parts *old,
			bool is_list, struct oz_parts *new);
int oz_map_create_like(const struct oz_cursor *map, oz_ref root, const struct oz_parts *old,
		       struct oz_parts *new);
int oz_stage(struct oz_zone *zone, struct oz_site site, const void *from, uint32_t size,
	     struct oz_staged *staged);
void oz_stage_swap(struct oz_staged *staged, void *to, uint32_t size);
void oz_stage_end_slowly(struct oz_staged *staged);

/* map.c */
uint32_t oz_map_place(const struct oz_storage *map, const void *bytes);

/* text.c */
int oz_text_create(struct oz_zone *zone, oz_ref root, const void *bytes, size_t length,
		   struct oz_storage *text);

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
