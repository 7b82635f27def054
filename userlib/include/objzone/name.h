/* SPDX-License-Identifier: MIT */
/*
 * Names, by which processes find objects. A name is 1 to OZ_NAME_MAX bytes of
 * UTF-8, compared byte by byte. It ends when its object is freed, and follows one that
 * oz_realloc() moves. An object can have several.
 */
#ifndef OBJZONE_NAME_H
#define OBJZONE_NAME_H

#include <objzone/type.h>

OZ_BEGIN_

/**
 * oz_name_publish() - give an object a name. Its owner does not change.
 * @zone: the zone
 * @name: the name
 * @object: the object
 *
 * Return: 0, or -1 with errno EEXIST if the name is in use.
 */
OZ_API int oz_name_publish(struct oz_zone *zone, const char *name, oz_handle object);

/**
 * oz_name_find() - the object that has a name
 * @zone: the zone
 * @name: the name
 *
 * Return: its handle, or 0 with errno ENOENT.
 */
OZ_API oz_handle oz_name_find(struct oz_zone *zone, const char *name);

/**
 * oz_name_wait() - wait until an object has a name
 * @zone: the zone
 * @name: the name
 * @timeout_ms: as in <objzone/sync.h>
 *
 * Return: its handle, or 0 with errno ETIMEDOUT.
 */
OZ_API oz_handle oz_name_wait(struct oz_zone *zone, const char *name, int timeout_ms);

/**
 * oz_name_find_or_create() - find an object, or make it if nobody has
 * @zone: the zone
 * @name: the name
 * @type: the object's type, or 0 for plain bytes
 * @size: the size of plain bytes; 0 with a type
 * @init: NULL, or a function that fills in the cleared object before anyone else
 *	can find it. It returns 0, or -1 with errno set to give up.
 * @arg: its last argument
 *
 * Racing callers may each run @init on an object of their own. One is published,
 * unowned, and the others are freed, as is that of a caller who dies. If @init
 * loses or fails, the objects and arenas that its thread has made in it are freed
 * too, but for those that have a name or OZ_UNLOGGED.
 *
 * Return: the handle, or 0. errno is EPROTOTYPE if the object that has the name is
 * smaller than @size, or is not of @type or a type that extends it.
 */
OZ_API oz_handle oz_name_find_or_create(struct oz_zone *zone, const char *name, oz_type type,
					size_t size, int (*init)(void *object, void *arg),
					void *arg);

/**
 * oz_name_remove() - take a name away. Its object stays.
 * @zone: the zone
 * @name: the name
 *
 * Return: 0, or -1 with errno ENOENT.
 */
OZ_API int oz_name_remove(struct oz_zone *zone, const char *name);

/**
 * oz_name_foreach() - visit a zone's names in byte order
 * @zone: the zone
 * @visit: returns 0 to go on. Its @object is 0 if that has a damaged header.
 * @arg: its last argument
 *
 * Return: what @visit stopped with, 0 at the end, or -1.
 */
OZ_API int oz_name_foreach(struct oz_zone *zone,
			   int (*visit)(const char *name, oz_handle object, void *arg), void *arg);

OZ_END_

#endif /* OBJZONE_NAME_H */
