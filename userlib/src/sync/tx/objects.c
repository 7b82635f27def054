// SPDX-License-Identifier: MIT
/* What a transaction does to whole objects, and how those look to it until it ends. */
#include "sync/tx/tx.h"

static int add_flags(struct oz_writer *writer, oz_ref object, unsigned int flags)
{
	struct oz_note *note = oz_note_get(&writer->notes, OZ_NOTE_OBJECT, object);

	if (!note)
		return oz_writer_fail(writer, -ENOMEM);
	note->flags |= (uint16_t)flags;
	return 0;
}

int oz_tx_add_flags(struct oz_tx *tx, oz_ref object, unsigned int flags)
{
	OZ_USE_WRITER(tx->writer);

	return add_flags(tx->writer, object, flags);
}

unsigned int oz_tx_flags_of(struct oz_tx *tx, oz_ref object)
{
	OZ_USE_WRITER(tx->writer);
	const struct oz_note *note = oz_note_find(&tx->writer->notes, OZ_NOTE_OBJECT, object);

	return note ? note->flags : 0;
}

static int record_object(struct oz_writer *writer, oz_ref object, uint16_t action, unsigned int flags)
{
	OZ_USE_WRITER(writer);

	return PTR_ERR_OR_ZERO(oz_log_add(writer, (struct oz_log_entry){ .object = object, .action = action }, NULL)) ?:
	       add_flags(writer, object, flags);
}

/* The object has to be owned until this returns, or a kill would leak it. A failure frees it. */
int oz_tx_record_alloc(struct oz_tx *tx, oz_ref object)
{
	int ret = record_object(tx->writer, object, OZ_LOG_ALLOC, OZ_NOTED_NEW);

	if (ret)
		oz_ref_discard(tx->writer->zone, object);
	return ret;
}

int oz_tx_record_free(struct oz_tx *tx, oz_ref object)
{
	return record_object(tx->writer, object, OZ_LOG_FREE, OZ_NOTED_FREED);
}

/* Have the commit give @object to @owner. The caller then takes it from the one that it has. */
int oz_tx_record_owner(struct oz_tx *tx, const struct objzone_block *object, uint32_t owner)
{
	struct oz_log_entry entry = { oz_ref_to(object), 0, sizeof(struct oz_owner_change), OZ_LOG_OWNER };
	struct oz_writer *writer = tx->writer;
	struct oz_owner_change *change;
	struct oz_note *note;

	OZ_USE_WRITER(writer);
	note = writer->held && !writer->error ? oz_note_get(&writer->notes, OZ_NOTE_OWNER, entry.object) : NULL;
	if (!note)
		return oz_writer_fail(writer, -ENOMEM);
	change = note->owner ?: oz_log_add(writer, entry, &(struct oz_owner_change){ object->owner, owner });
	if (IS_ERR(change))
		return PTR_ERR(change);
	note->owner = change;
	change->after = owner;
	oz_log_count_change(writer->first);
	writer->changes++;
	return 0;
}

/* The one that @object will have after the commit. */
uint32_t oz_tx_owner_of(struct oz_tx *tx, const struct objzone_block *object)
{
	OZ_USE_WRITER(tx->writer);
	const struct oz_note *note = oz_note_find(&tx->writer->notes, OZ_NOTE_OWNER, oz_ref_to(object));

	return note && note->owner ? note->owner->after : object->owner;
}

int oz_tx_record_arena_free(struct oz_tx *tx, uint32_t arena)
{
	struct oz_writer *writer = tx->writer;

	OZ_USE_WRITER(writer);
	if (!oz_note_get(&writer->notes, OZ_NOTE_ARENA, arena))
		return oz_writer_fail(writer, -ENOMEM);
	return PTR_ERR_OR_ZERO(oz_log_add(writer, (struct oz_log_entry){ .at = arena, .action = OZ_LOG_ARENA_FREE }, NULL));
}

bool oz_tx_ends_arena(struct oz_tx *tx, uint32_t arena)
{
	OZ_USE_WRITER(tx->writer);

	return oz_note_find(&tx->writer->notes, OZ_NOTE_ARENA, arena);
}

/* Whether the commit will free @object, by itself or with its arena. */
bool oz_tx_ends_object(struct oz_tx *tx, const struct objzone_block *object)
{
	return oz_tx_flags_of(tx, oz_ref_to(object)) & OZ_NOTED_FREED || oz_tx_ends_arena(tx, oz_tx_owner_of(tx, object));
}

static struct oz_array *made_by_initializer(struct oz_zone *zone)
{
	const struct oz_holder *holder = oz_is_busy(zone) ? oz_holder_peek(zone) : NULL;

	return holder ? holder->made : NULL;
}

/* If the thread is running an initializer, have @object freed should that lose. An arena stands as a serial. */
int oz_made_add(struct oz_zone *zone, oz_ref object)
{
	struct oz_array *made = made_by_initializer(zone);

	return made && oz_array_append(made, &object) ? oz_fail_errno(-ENOMEM, "allocate an object") : 0;
}

/* @object has moved; or with a @replacement of 0, it has a name and is to stay. */
void oz_made_replace(struct oz_zone *zone, oz_ref object, oz_ref replacement)
{
	const struct oz_array *made = made_by_initializer(zone);
	oz_ref *refs = made ? made->items : NULL;

	for (uint32_t index = made ? made->count : 0; index--;) {
		if (refs[index] == object) {
			refs[index] = replacement;
			break;
		}
	}
}

/*
 * Make a new @object, which is owned for now, a part of what the thread is busy with. It is left
 * with no owner unless @flags has OZ_OWNED. A failure frees it.
 */
static int adopt(struct oz_zone *zone, oz_handle object, unsigned int flags)
{
	const struct oz_holder *holder = oz_holder_peek(zone);
	struct objzone_block block = { .handle = object };
	int ret = zone->view ? oz_object_read_for(zone, object, "refer to", &block) : 0;
	oz_ref ref = zone->view ? oz_ref_to(&block) : oz_ref_unchecked(zone, object);

	if (!ret && !(flags & OZ_UNLOGGED))
		ret = oz_made_add(zone, ref);
	if (!ret && holder->tx && flags & OZ_UNLOGGED)
		ret = oz_tx_add_flags(holder->tx, ref, OZ_NOTED_SCRATCH);
	else if (!ret && holder->tx)
		ret = oz_tx_record_alloc(holder->tx, ref);
	if (!ret && !(flags & OZ_OWNED) && (zone->view || !oz_disown(zone, ref)))
		ret = oz_do_owner_set(zone, object, 0, "drop");
	if (ret)
		oz_ref_discard(zone, ref);
	return ret;
}

/* Some thread is busy, which need not be this one. After a failure, @object is 0. */
int oz_alloc_while_busy(struct oz_zone *zone, size_t size, unsigned int flags, uint16_t type, oz_handle *object)
{
	const struct oz_holder *holder = oz_holder_peek(zone);
	int ret;

	if (!holder || (!holder->tx && !holder->made))
		return oz_do_alloc(zone, size, flags, type, object);
	ret = oz_do_alloc(zone, size, flags | OZ_OWNED, type, object);
	if (!ret)
		ret = adopt(zone, *object, flags);
	if (ret)
		*object = 0;
	return ret;
}
