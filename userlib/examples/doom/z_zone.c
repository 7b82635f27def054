// SPDX-License-Identifier: MIT
/*
 * This takes the place of Chocolate Doom's allocator, and is the whole port. A level lives in a zone,
 * with the simulation's globals. Graphics and sounds are the process's own, and come from malloc().
 *
 *   -zone NAME      let other processes open the zone
 *   -autosave FILE  go on from that save if there is one, and write it once a second
 *   -rewind TIC     at that tic, go back by 100
 */
#include <stdlib.h>
#include <unistd.h>

#include <objzone/arena.h>
#include <objzone/native.h>
#include <objzone/save.h>
#include <objzone/sync.h>

#include "doom/doomstat.h"
#include "i_system.h"
#include "m_argv.h"
#include "w_wad.h"
#include "z_zone.h"

#define ADDRESS		0x60000000
#define ZONE_SIZE	(64 << 20)
#define REWIND_TICS	100

/* See globals.ld. */
extern char world_start[], world_end[];
extern int prndindex;

static struct oz_zone *zone;
static oz_type mobj_type;

/* The game holds the mutex but between frames, so that no snapshot has half a tic. */
static struct {
	oz_arena level;
	struct oz_mutex *mutex;
} world __attribute__((section(".world")));

/* What comes before a block from malloc(): who has to be told when it is freed. */
struct asset {
	_Alignas(16) void **user;
};

static void must(int worked)
{
	if (!worked)
		I_Error("%s", oz_last_error());
}

static const char *option(const char *name)
{
	int index = M_CheckParmWithArgs(name, 1);

	return index ? myargv[index + 1] : NULL;
}

#define GLOBAL(variable, kind) { .name = #variable, .offset = (uint32_t)((char *)&(variable) - world_start), .text = (kind) }

/* Only what others are to read is described. The rest is saved as it is. */
static oz_type describe_world(void)
{
	static const struct oz_field mobj[] = {
		{ .name = "function", .kind = sizeof(void *) == 8 ? OZ_I64 : OZ_I32, .offset = offsetof(mobj_t, thinker.function) },
		OZ_FIELD(mobj_t, x, OZ_I32), OZ_FIELD(mobj_t, y, OZ_I32), OZ_FIELD(mobj_t, z, OZ_I32),
		OZ_FIELD(mobj_t, momx, OZ_I32), OZ_FIELD(mobj_t, momy, OZ_I32), OZ_FIELD(mobj_t, angle, OZ_U32),
		OZ_FIELD(mobj_t, type, OZ_I32), OZ_FIELD(mobj_t, flags, OZ_I32), OZ_FIELD(mobj_t, health, OZ_I32),
		OZ_FIELD_AS(mobj_t, target, "native<mobj>"), OZ_FIELD_AS(mobj_t, tracer, "native<mobj>"),
	};
	static const struct oz_field player[] = {
		OZ_FIELD_AS(player_t, mo, "native<mobj>"), OZ_FIELD(player_t, killcount, OZ_I32), OZ_ARRAY(player_t, ammo, OZ_I32),
	};
	const struct oz_field globals[] = { GLOBAL(gametic, "i32"), GLOBAL(prndindex, "i32"), GLOBAL(players, "player[4]") };
	oz_type type;

	mobj_type = OZ_TYPE_REGISTER(zone, "mobj", mobj_t, 0, mobj);
	must(mobj_type && OZ_TYPE_REGISTER(zone, "player", player_t, 0, player));
	type = oz_type_register(zone, "globals", 0, 0, globals, arrlen(globals));
	must(type);
	return type;
}

void Z_Init(void)
{
	const char *name = option("-zone");

	zone = oz_open_at(name, ZONE_SIZE, name ? OZ_CREATE | OZ_EXCL : OZ_PRIVATE, ADDRESS);
	must(zone && !oz_globals_attach(zone, world_start, (size_t)(world_end - world_start), describe_world()));
	world.level = oz_arena_create(zone, 0);
	world.mutex = oz_malloc(zone, sizeof(*world.mutex));
	must(world.level && world.mutex && !oz_mutex_lock(zone, world.mutex, -1));
}

static void *in_world(oz_handle object)
{
	must(object);
	return oz_ptr(zone, object);
}

static void *malloc_asset(int size, void **user)
{
	struct asset *asset = malloc(sizeof(*asset) + (size_t)size);

	if (!asset)
		I_Error("there is no memory for %d bytes", size);
	asset->user = user;
	return asset + 1;
}

void *Z_Malloc(int size, int tag, void *user)
{
	void *block;

	/* A lump that is cached for a level has a user, and is an asset all the same. */
	if ((tag == PU_LEVEL || tag == PU_LEVSPEC) && (!user || (size_t)((char *)user - world_start) < (size_t)(world_end - world_start)))
		block = in_world(oz_arena_alloc(zone, world.level, (size_t)size, 0));
	else
		block = malloc_asset(size, user);
	if (user)
		*(void **)user = block;
	return block;
}

void Z_Free(void *block)
{
	struct asset *asset = (struct asset *)block - 1;

	if (oz_handle_of(zone, block))
		return must(!oz_free_ptr(zone, block));
	if (asset->user)
		*asset->user = NULL;
	free(asset);
}

/* Doom calls this only to end a level. */
void Z_FreeTags(int lowtag, int hightag)
{
	must(!oz_arena_free(zone, world.level));
	world.level = oz_arena_create(zone, 0);
	must(world.level);
}

/* No asset is ever purged, and oz_check() is there for whoever wants it. */
void Z_ChangeTag2(void *block, int tag, const char *file, int line) {}
void Z_CheckHeap(void) {}

void Z_ChangeUser(void *block, void **user)
{
	((struct asset *)block - 1)->user = user;
	*user = block;
}

void *world_new_mobj(void)
{
	return in_world(oz_arena_type_alloc(zone, world.level, mobj_type));
}

/* The world must not point into the cache of lumps, which another run has elsewhere. */
void *world_load_lump(int lump, int tag)
{
	int size = W_LumpLength(lump);
	void *copy = tag == PU_LEVEL ? Z_Malloc(size, tag, NULL) : in_world(oz_alloc(zone, (size_t)size, 0));

	W_ReadLump(lump, copy);
	return copy;
}

/* The game has started as usual, so the process has all that the level needs. */
static void resume(const char *path)
{
	struct oz_zone *saved = access(path, F_OK) ? zone : oz_save_open(path);

	if (saved == zone)
		return;
	must(saved && !oz_restore(zone, saved, 0, -1));
	oz_close(saved);
}

static void rewind_once(int tic)
{
	static struct oz_zone *earlier;
	static boolean is_done;

	if (gametic == tic - REWIND_TICS && !earlier) {
		earlier = oz_snapshot(zone);
		must(earlier != NULL);
	}
	if (gametic == tic && !is_done) {
		must(!oz_restore(zone, earlier, 0, -1));
		is_done = true;
	}
}

void world_frame(void)
{
	const char *autosave = option("-autosave"), *rewind = option("-rewind");
	static boolean has_started;

	if (autosave && !has_started)
		resume(autosave);
	else if (autosave && gametic % TICRATE == 0)
		must(!oz_save(zone, autosave));
	has_started = true;

	if (rewind)
		rewind_once(atoi(rewind));
	must(!oz_mutex_unlock(zone, world.mutex) && !oz_mutex_lock(zone, world.mutex, -1));
}
