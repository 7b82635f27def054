/* SPDX-License-Identifier: MIT */
/*
 * Text, lists and maps whose contents are in the zone. Each is a field of a registered type,
 * or an element of another container, and is empty when it is all zeros.
 *
 *	struct guild { struct oz_text motto; struct oz_list ranks; struct oz_map dues; };
 *
 *	static const struct oz_field guild_fields[] = {
 *		OZ_FIELD(struct guild, motto, OZ_TEXT),
 *		OZ_FIELD(struct guild, ranks, OZ_LIST_OF(OZ_I32)),
 *		OZ_FIELD(struct guild, dues, OZ_MAP_OF(OZ_TEXT, OZ_I32)),
 *	};
 *
 * The caller keeps other writers away. A call that fails leaves the container as it was, and
 * errno is EUCLEAN if that is damaged. An address in text or a list lasts until that next grows, shrinks
 * or is assigned, and one in a map until its key is removed. oz_assign() copies a container, or a struct
 * that has one. A copy that is made with = or memcpy() is refused at its next change.
 */
#ifndef OBJZONE_CONTAINER_H
#define OBJZONE_CONTAINER_H

#include <objzone/type.h>

OZ_BEGIN_

#define OZ_KEY_MAX 32	/* bytes in a struct that is a map's key */

struct oz_text {
	oz_ref storage OZ_PADDED_(oz_ref);
};

struct oz_list {
	oz_ref storage OZ_PADDED_(oz_ref);
};

struct oz_map {
	oz_ref storage OZ_PADDED_(oz_ref);
};

/**
 * oz_text_get() - read text
 * @zone: the zone
 * @text: the text
 * @length: gets its length in bytes, or is NULL
 *
 * Return: its bytes, with a NUL after them; or NULL.
 */
OZ_API const char *oz_text_get(struct oz_zone *zone, const struct oz_text *text, size_t *length);

/**
 * oz_text_set() - replace text, even if it is damaged
 * @zone: the zone
 * @text: the text
 * @bytes: any, NULs too
 * @length: how many
 *
 * Return: 0 or -1.
 */
OZ_API int oz_text_set(struct oz_zone *zone, struct oz_text *text, const void *bytes, size_t length);

/**
 * oz_text_append() - add to the end of text
 * @zone: the zone
 * @text: the text
 * @bytes: any, NULs too
 * @length: how many
 *
 * Return: 0 or -1.
 */
OZ_API int oz_text_append(struct oz_zone *zone, struct oz_text *text, const void *bytes, size_t length);

/**
 * oz_list_get() - a list's elements, to read or change as an array
 * @zone: the zone
 * @list: the list
 * @size: of an element, which is checked
 * @count: gets how many there are, or 0 after a failure
 *
 * Return: the first one's address, which is not NULL even if there are none; or NULL.
 */
OZ_API void *oz_list_get(struct oz_zone *zone, const struct oz_list *list, size_t size, size_t *count);

/**
 * oz_list_append() - add an element at a list's end
 * @zone: the zone
 * @list: the list
 * @item: copied as by oz_assign(), or NULL for zeros. It may be in the list.
 * @size: of an element, which is checked
 *
 * Return: the new element, or NULL.
 */
OZ_API void *oz_list_append(struct oz_zone *zone, struct oz_list *list, const void *item, size_t size);

/**
 * oz_list_insert() - add an element before another
 * @zone: the zone
 * @list: the list
 * @index: that the new one is to have, from 0 to the list's length
 * @item: as for oz_list_append()
 * @size: likewise
 *
 * Return: the new element, or NULL; errno is ERANGE for the index.
 */
OZ_API void *oz_list_insert(struct oz_zone *zone, struct oz_list *list, size_t index, const void *item,
			    size_t size);

/**
 * oz_list_remove() - remove elements, and move the later ones down
 * @zone: the zone
 * @list: the list
 * @index: of the first
 * @count: how many
 *
 * Return: 0, or -1; errno is ERANGE if the list ends before them.
 */
OZ_API int oz_list_remove(struct oz_zone *zone, struct oz_list *list, size_t index, size_t count);

/**
 * oz_list_resize() - remove elements from a list's end, or add zeroed ones
 * @zone: the zone
 * @list: the list
 * @count: its new length
 *
 * Return: 0 or -1.
 */
OZ_API int oz_list_resize(struct oz_zone *zone, struct oz_list *list, size_t count);

/**
 * oz_list_reserve() - make room, so that a list's elements stay where they are as it grows
 * @zone: the zone
 * @list: the list
 * @count: the length that it is to have room for
 *
 * Return: 0 or -1.
 */
OZ_API int oz_list_reserve(struct oz_zone *zone, struct oz_list *list, size_t count);

/**
 * oz_list_shrink() - give back the room that a list does not use, which may move its elements
 * @zone: the zone
 * @list: the list
 *
 * Return: 0 or -1.
 */
OZ_API int oz_list_shrink(struct oz_zone *zone, struct oz_list *list);

/**
 * struct oz_map_entry - where a key and its value are in a map
 * @key: the integer, or the text's bytes with a NUL after them
 * @value: which may be changed in place
 * @key_size: of the integer, or the text's length
 * @value_size: of the value
 * @position: the library's own
 * @reserved: zero
 */
struct oz_map_entry {
	const void *key OZ_PADDED_(void *);
	void *value;
	uint32_t key_size;
	uint32_t value_size;
	uint32_t position;
	uint32_t reserved;
};

/**
 * oz_map_count() - how many keys a map has
 * @zone: the zone
 * @map: the map
 *
 * Return: the number, or -1.
 */
OZ_API int64_t oz_map_count(struct oz_zone *zone, const struct oz_map *map);

/**
 * oz_map_get() - look a key up
 * @zone: the zone
 * @map: the map
 * @key: the address of an integer or a struct of the map's kind, or of text's bytes
 * @key_size: of that value, which is checked, or the text's length
 * @entry: gets the key's entry, if it has one
 *
 * Return: 1 if it has, 0 if not, or -1.
 */
OZ_API int oz_map_get(struct oz_zone *zone, const struct oz_map *map, const void *key, size_t key_size,
		      struct oz_map_entry *entry);

/**
 * oz_map_put() - give a key a value, and add the key if it is new
 * @zone: the zone
 * @map: the map
 * @key: as for oz_map_get()
 * @key_size: likewise
 * @value: copied as by oz_assign(). With NULL, a new key gets zeros and an old one keeps its value.
 * @size: of a value, which is checked
 *
 * Return: the value in the map, which stays there until its key is removed; or NULL.
 */
OZ_API void *oz_map_put(struct oz_zone *zone, struct oz_map *map, const void *key, size_t key_size,
			const void *value, size_t size);

/**
 * oz_map_add() - find a key, and add it with a value of zeros if it is new
 * @zone: the zone
 * @map: the map
 * @key: as for oz_map_get()
 * @key_size: likewise
 * @entry: gets its entry
 *
 * Return: 1 if it is new, 0 if not, or -1.
 */
OZ_API int oz_map_add(struct oz_zone *zone, struct oz_map *map, const void *key, size_t key_size,
		      struct oz_map_entry *entry);

/**
 * oz_map_remove() - remove a key and its value
 * @zone: the zone
 * @map: the map
 * @key: as for oz_map_get()
 * @key_size: likewise
 *
 * Return: 1 if it was there, 0 if not, or -1.
 */
OZ_API int oz_map_remove(struct oz_zone *zone, struct oz_map *map, const void *key, size_t key_size);

/**
 * oz_map_next() - step through a map, in an order that the same calls give in either width
 * @zone: the zone
 * @map: the map. Keys may be added and removed between the steps. One that is added may be visited
 *	or not, and each of the others is visited once.
 * @entry: all zeros for the first entry, or else the previous one
 *
 * Return: 1 for an entry, 0 at the end, or -1.
 */
OZ_API int oz_map_next(struct oz_zone *zone, const struct oz_map *map, struct oz_map_entry *entry);

/**
 * oz_map_previous() - oz_map_next() in the other direction
 * @zone: the zone
 * @map: the map
 * @entry: all zeros for the last entry, or else any
 *
 * Return: as oz_map_next().
 */
OZ_API int oz_map_previous(struct oz_zone *zone, const struct oz_map *map, struct oz_map_entry *entry);

/**
 * oz_assign() - copy or clear a value of any kind, with the contents of its containers
 * @zone: the zone
 * @kind: of both values. For a container, OZ_LIST or OZ_MAP alone will do.
 * @to: a field, an element or a whole object. Its old contents are freed, even if damaged.
 * @from: a value whose containers are in @zone, or NULL for zeros
 *
 * Return: 0, or -1 with @to unchanged.
 */
OZ_API int oz_assign(struct oz_zone *zone, uint32_t kind, void *to, const void *from);

/**
 * oz_exchange() - swap two values, so that the contents of their containers stay where they are
 * @zone: the zone, which has both
 * @kind: as for oz_assign()
 * @one: a field, an element or a whole object
 * @other: another
 *
 * Return: 0, or -1 with both unchanged.
 */
OZ_API int oz_exchange(struct oz_zone *zone, uint32_t kind, void *one, void *other);

/**
 * oz_destroy() - oz_free(), but in a transaction even a new object can be read until the commit
 * @zone: the zone
 * @object: the object, of any type or none; 0 does nothing
 *
 * Return: 0, or -1 with the errors of oz_free().
 */
OZ_API int oz_destroy(struct oz_zone *zone, oz_handle object);

/**
 * oz_ref_destroy() - oz_destroy() a ref's object, and never a later one in its place
 * @zone: the zone
 * @ref: the ref; 0 does nothing
 *
 * Return: 0, or -1 with errno ESTALE if the object has been freed.
 */
OZ_API int oz_ref_destroy(struct oz_zone *zone, oz_ref ref);

/*
 * For <objzone.hpp>, whose containers know only their address. A placement is never freed, and
 * its base and size never change. Unless both words at @busy are 0, changes must go through the
 * library. Its serial is one that this copy of the library has given to no other zone.
 */
struct oz_placement_ {
	char *base OZ_PADDED_(char *);
	struct oz_zone *zone;
	const uint32_t *busy;
	uint32_t size;
	uint32_t serial;
};

/* The placement of the open zone that is mapped at an address, or NULL with no message. */
OZ_API const struct oz_placement_ *oz_placement_of_(const void *address);

/* The open zone whose placement has a serial, or NULL with no message. */
OZ_API struct oz_zone *oz_zone_of_serial_(uint32_t serial);

/* A word for the 4 bytes at an address, which starts as 0. It is NULL if there is none yet and it is not needed. */
OZ_API uint64_t *oz_note_of_(const void *address, int is_needed);

/* Whether the contents of a container can be changed: 0, or -1. */
OZ_API int oz_container_check_(struct oz_zone *zone, uint32_t kind, void *container);

/* Whether a list's elements from an index on can be moved: 0, or -1 if a lock in them is held. */
OZ_API int oz_list_check_movable_(struct oz_zone *zone, const struct oz_list *list, size_t index);

OZ_END_

#endif /* OBJZONE_CONTAINER_H */
