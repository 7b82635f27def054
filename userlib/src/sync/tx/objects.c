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

/* The note for the @index-th removal of one of @object's names, if there have been so many. */
static struct oz_name_end *name_end(const struct oz_writer *writer, oz_ref object, uint32_t index)
{
	const struct oz_note *note = oz_note_find(&writer->notes, OZ_NOTE_NAME, object + index);

	return note ? note->name : NULL;
}

static int note_name_end(struct oz_writer *writer, oz_ref object, struct oz_name_end *end)
{
	struct oz_note *note;
	uint32_t index = 0;

	while (name_end(writer, object, index))
		index++;
	note = oz_note_get(&writer->notes, OZ_NOTE_NAME, object + index);
	if (!note)
		return oz_writer_fail(writer, -ENOMEM);
	note->name = end;
	end->object = object;
	oz_log_count_change(writer->first);
	return 0;
}

/* Have the commit remove a name that has been found. */
int oz_tx_record_name_end(struct oz_tx *tx, const struct objzone_entry *named)
{
	struct oz_name_end end = { 0 }, *logged;

	memcpy(end.name, named->name, sizeof(end.name));
	OZ_USE_WRITER(tx->writer);
	logged = oz_log_add(tx->writer, (struct oz_log_entry){ .size = sizeof(end), .action = OZ_LOG_NAME_END }, &end);
	return PTR_ERR_OR_ZERO(logged) ?: note_name_end(tx->writer, oz_ref_make(named->handle, named->serial), logged);
}

/* Whether the commit would remove a name that has been found. If it @is_called_off, it no longer will. */
bool oz_tx_ends_name(struct oz_tx *tx, const struct objzone_entry *named, bool is_called_off)
{
	oz_ref object = oz_ref_make(named->handle, named->serial);
	struct oz_name_end *end;

	OZ_USE_WRITER(tx->writer);
	for (uint32_t index = 0; (end = name_end(tx->writer, object, index)); index++) {
		if (end->object != object || strncmp(end->name, named->name, sizeof(end->name)) != 0)
			continue;
		if (is_called_off)
			end->object = 0;
		return true;
	}
	return false;
}

/* The names of @object are about to be its @heir's, those that the commit removes included. */
int oz_tx_record_name_move(struct oz_tx *tx, oz_ref object, oz_ref heir)
{
	struct oz_writer *writer = tx->writer;
	struct oz_name_end *end;
	int ret;

	OZ_USE_WRITER(writer);
	ret = PTR_ERR_OR_ZERO(oz_log_add(writer, (struct oz_log_entry){ heir, 0, sizeof(object), OZ_LOG_NAME_MOVE }, &object));
	for (uint32_t index = 0; !ret && (end = name_end(writer, object, index)); index++)
		ret = end->object ? note_name_end(writer, heir, end) : 0;
	return ret ? ret : add_flags(writer, heir, OZ_NOTED_HEIR);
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

/* oz_alloc_in_tx() with no fast path. After a failure, @object is 0. */
int oz_alloc_aligned_in_tx(struct oz_zone *zone, size_t size, unsigned int flags, uint16_t type, uint16_t align_shift,
			   oz_handle *object)
{
	const struct oz_holder *holder = oz_holder_peek(zone);
	int ret;

	if (!holder || (!holder->tx && !holder->made))
		return oz_do_alloc_aligned(zone, size, flags, type, align_shift, object);
	ret = oz_do_alloc_aligned(zone, size, flags | OZ_OWNED, type, align_shift, object);
	if (!ret)
		ret = adopt(zone, *object, flags);
	if (ret)
		*object = 0;
	return ret;
}
