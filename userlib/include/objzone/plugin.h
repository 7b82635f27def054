/* SPDX-License-Identifier: MIT */
/*
 * Plug-ins: shared objects that export symbols. A plug-in and the program that loads
 * it both link libobjzone.so.
 *
 *	static int load(struct oz_zone *zone, void **state)
 *	{
 *		return oz_link_export(zone, "damage", "i32(handle)", damage, zone);
 *	}
 *
 *	OZ_PLUGIN(load, NULL);
 */
#ifndef OBJZONE_PLUGIN_H
#define OBJZONE_PLUGIN_H

#include <objzone/link.h>

OZ_BEGIN_

struct oz_plugin;

/**
 * struct oz_plugin_hooks - what OZ_PLUGIN() defines
 * @version: of this struct
 * @load: returns 0, or -1 with errno set. It may set @state, which begins as NULL. Its
 *	exports can be called at once, so withdraw them before freeing what they use.
 * @unload: or NULL. It runs only if @load worked, once the last call has ended,
 *	and not in a child of fork().
 * @library: oz_version(), whose result shows which copy of the library the plug-in uses
 */
struct oz_plugin_hooks {
	uint32_t version;
	int (*load)(struct oz_zone *zone, void **state) OZ_PADDED_(void *);
	void (*unload)(struct oz_zone *zone, void *state);
	const char *(*library)(void);
};

OZ_API extern const struct oz_plugin_hooks oz_plugin_hooks;

#define OZ_PLUGIN(load, unload) \
	const struct oz_plugin_hooks oz_plugin_hooks = { 1, load, unload, oz_version }

/**
 * oz_plugin_load() - open a plug-in of this width, and run its load hook
 * @zone: the zone. oz_close() unloads the plug-ins that are left, the latest first.
 * @path: the file; it is not searched for
 *
 * What its hooks and its functions export in @zone is the plug-in's, and ends with it.
 *
 * Return: the plug-in, or NULL with nothing exported. errno is ENOEXEC if the file is
 * not such a plug-in, EBUSY if an older one of its name is still in this process, or else
 * that of the file system or of the hook.
 */
OZ_API struct oz_plugin *oz_plugin_load(struct oz_zone *zone, const char *path);

/**
 * oz_plugin_unload() - withdraw a plug-in's exports, run its unload hook, and close it
 * @plugin: the plug-in, or NULL
 *
 * Return: 0, or -1 with errno EDEADLK if this thread is inside the plug-in.
 */
OZ_API int oz_plugin_unload(struct oz_plugin *plugin);

OZ_END_

#endif /* OBJZONE_PLUGIN_H */
