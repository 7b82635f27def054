// SPDX-License-Identifier: MIT
/* Loading and unloading plug-ins. */
#include <dlfcn.h>
#include <stdlib.h>

#include <objzone/plugin.h>

#include "symbol.h"

/**
 * struct oz_plugin - one load of a shared object
 * @zone: what it was loaded for
 * @link: in that zone's list, once its load hook has worked; under oz_lock()
 * @object: from dlopen()
 * @hooks: in that
 * @state: the hooks' own
 */
struct oz_plugin {
	struct oz_zone *zone;
	LIST_ENTRY(oz_plugin) link;
	void *object;
	const struct oz_plugin_hooks *hooks;
	void *state;
};

static int fail_load(int error, const char *path, const char *cause)
{
	return oz_fail(error, "cannot load plug-in '%s': %s", path, cause);
}

static int open_object(struct oz_plugin *plugin, const char *path)
{
	/* dlopen() would search for a name that has no slash. */
	char *whole_path = realpath(path, NULL);

	if (!whole_path)
		return fail_load(errno, path, strerror(errno));
	plugin->object = dlopen(whole_path, RTLD_NOW);
	free(whole_path);
	if (!plugin->object)
		return fail_load(ENOEXEC, path, dlerror());

	plugin->hooks = dlsym(plugin->object, "oz_plugin_hooks");
	if (!plugin->hooks || !plugin->hooks->load)
		return fail_load(ENOEXEC, path, "it has no OZ_PLUGIN() with a load hook");
	/* A second copy has strings of its own, and also its own lock and thread state. */
	if (plugin->hooks->library(OZ_I8) != oz_kind_name(OZ_I8))
		return fail_load(ENOEXEC, path,
				 "it uses another copy of the library; link it and the program with libobjzone.so");
	return 0;
}

static int run_load_hook(struct oz_plugin *plugin, const char *path)
{
	struct oz_frame frame;
	int ret;

	oz_frame_enter(&frame, NULL, plugin);
	errno = 0;
	ret = plugin->hooks->load(plugin->zone, &plugin->state);
	oz_frame_leave(&frame);
	return ret ? oz_frame_fail(&frame, "the load hook of", path) : 0;
}

static void destroy(struct oz_plugin *plugin)
{
	int saved_errno = errno;

	oz_export_withdraw_plugin(plugin->zone, plugin);
	if (plugin->object)
		dlclose(plugin->object);
	free(plugin);
	errno = saved_errno;
}

static void unload(struct oz_plugin *plugin)
{
	int cancel_state = oz_lock();
	struct oz_frame frame;

	LIST_REMOVE(plugin, link);
	oz_unlock(cancel_state);

	oz_export_withdraw_plugin(plugin->zone, plugin);
	if (plugin->hooks->unload) {
		oz_frame_enter(&frame, NULL, plugin);
		plugin->hooks->unload(plugin->zone, plugin->state);
		oz_frame_leave(&frame);
	}
	destroy(plugin);
}

static void unload_all(struct oz_zone *zone)
{
	/* The analyzer does not see that removing the first changes the head. */
	while (!LIST_EMPTY(&zone->plugins))
		unload(LIST_FIRST(&zone->plugins)); /* NOLINT(clang-analyzer-unix.Malloc) */
}

struct oz_plugin *oz_plugin_load(struct oz_zone *zone, const char *path)
{
	struct oz_plugin *plugin = calloc(1, sizeof(*plugin));
	int cancel_state;

	if (!plugin) {
		fail_load(ENOMEM, path, strerror(ENOMEM));
		return NULL;
	}
	plugin->zone = zone;
	if (open_object(plugin, path) || run_load_hook(plugin, path)) {
		destroy(plugin);
		return NULL;
	}

	cancel_state = oz_lock();
	LIST_INSERT_HEAD(&zone->plugins, plugin, link);
	zone->unload_plugins = unload_all;
	oz_unlock(cancel_state);
	return plugin;
}

int oz_plugin_unload(struct oz_plugin *plugin)
{
	if (!plugin)
		return 0;
	for (const struct oz_frame *frame = oz_thread.frame; frame; frame = frame->outer) {
		if (frame->plugin == plugin)
			return oz_fail(EDEADLK, "cannot unload a plug-in from inside a call to it");
	}
	unload(plugin);
	return 0;
}
