// SPDX-License-Identifier: MIT
/* A handle or a ref of one zone, as another has it. */
#include "save/migrate/private.h"

static int from_migration(const struct oz_migration *migration, const char *kind, bool is_ref, uint64_t *link)
{
	struct oz_field field = { .detail = NULL };
	struct objzone_block block;
	oz_handle handle;

	if (!is_ref && oz_field_parse(migration->zone, kind, &field))
		return oz_foreign_error(errno);
	/* What has no object there would come to lead to whatever is in its place. */
	if (is_ref ? oz_cmd_lookup_ref(migration->old, *link, &block) :
		     !oz_move_at((const struct oz_migrator *)migration, (oz_handle)*link))
		handle = 0;
	else
		handle = oz_migrated_to(migration, (oz_handle)*link, oz_detail_or_none(field.detail));
	*link = handle && is_ref ? oz_ref_make(handle, block.serial) : handle;
	return 0;
}

/* The end of a list may be just past its storage. */
static oz_ref block_of(const struct oz_zone *zone, oz_handle byte)
{
	struct objzone_header seen;
	oz_handle block = 0;

	for (oz_handle at = byte; !block && at && at + 1 >= byte && zone->block_map; at--)
		block = at <= zone->mapping.size ? oz_object_locate(zone, at, &seen) : 0;
	if (!block && oz_may_be_object(zone, byte) && oz_peek(zone, byte, &seen))
		block = byte;
	return block ? oz_ref_make(block, objzone_word_serial(seen.word)) : 0;
}

static int translate(struct oz_zone *to, struct oz_zone *from, const char *kind, uint64_t *link)
{
	bool is_ref = !strncmp(kind, "ref", strlen("ref"));
	struct objzone_block block;
	oz_ref object;

	if (!*link || oz_is_same_zone(to, from))
		return 0;
	if (from->migration && from->migration->zone == to)
		return from_migration(from->migration, kind, is_ref, link);
	if (from->origin.backend != to->backend || from->origin.id != to->id)
		return oz_fail(-EXDEV, "a pointer in one zone cannot lead to an object in another: copy the object");
	/* A ref notices by itself that its object has gone. */
	if (is_ref)
		return 0;
	object = block_of(from, (oz_handle)*link);
	if (object && !oz_cmd_lookup_ref(to, object, &block))
		return 0;
	return oz_fail(-ESTALE, "the snapshot's pointer leads to %#x, which has been freed since", (oz_handle)*link);
}

int oz_translate(struct oz_zone *to, struct oz_zone *from, const char *kind, uint64_t *link)
{
	return oz_result(translate(to, from, kind, link));
}
