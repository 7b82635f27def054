/* SPDX-License-Identifier: MIT */
/*
 * Arenas. An arena is an owner that is not a process: a level's objects go in one, and one call ends
 * them all. Any client can use any arena. It lasts until it is freed, and keeps its id through saves.
 *
 * To move an object in, give it to the arena with oz_owner_give(). Any client can take or drop it
 * again, and oz_owner_of() tells its arena.
 */
#ifndef OBJZONE_ARENA_H
#define OBJZONE_ARENA_H

#include <objzone/type.h>

OZ_BEGIN_

/* 0 is none. It is never a client's id. */
typedef uint32_t oz_arena;

/* Saves and snapshots leave the arena out, with its objects. Its id has this bit too. */
#define OZ_TRANSIENT	0x08000000U

#define OZ_ARENA_MAX	16384	/* in a zone at one time */

/**
 * oz_arena_create() - make an empty arena
 * @zone: the zone
 * @flags: 0 or OZ_TRANSIENT
 *
 * Return: the arena, or 0.
 */
OZ_API oz_arena oz_arena_create(struct oz_zone *zone, unsigned int flags);

/**
 * oz_arena_alloc() - oz_alloc() in an arena
 * @zone: the zone
 * @arena: the arena. If it is being freed, this fails or the object is freed with it.
 * @size: in bytes
 * @flags: OZ_UNINIT, OZ_UNLOGGED
 *
 * Return: the object, or 0; errno is ESRCH if there is no such arena.
 */
OZ_API oz_handle oz_arena_alloc(struct oz_zone *zone, oz_arena arena, size_t size, unsigned int flags);

/**
 * oz_arena_type_alloc() - oz_type_alloc() in an arena
 * @zone: the zone
 * @arena: as for oz_arena_alloc()
 * @type: the type
 *
 * Return: as for oz_arena_alloc().
 */
OZ_API oz_handle oz_arena_type_alloc(struct oz_zone *zone, oz_arena arena, oz_type type);

/**
 * oz_arena_free() - end an arena, with its objects, their containers and their names
 * @zone: the zone
 * @arena: the arena; 0 does nothing
 *
 * Once begun, it is finished even if the caller is killed. In a transaction, it begins at the commit.
 *
 * Return: 0, or -1 with errno ESRCH if there is no such arena.
 */
OZ_API int oz_arena_free(struct oz_zone *zone, oz_arena arena);

OZ_END_

#endif /* OBJZONE_ARENA_H */
