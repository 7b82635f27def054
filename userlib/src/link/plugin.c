// SPDX-License-Identifier: MIT
/* Loading and unloading plug-ins. */
#include <stdlib.h>

#include <objzone/plugin.h>

#include "link/private.h"

/**
 * struct oz_plugin - one load of a shared object
 * @zone: what it was loaded for
 * @client: the one that loaded it, so that a child of fork() does not run its unload hook
 * @link: in that zone's list, once its load hook has worked; under oz_lock()
 * @object: the shared object
 * @hooks: its OZ_PLUGIN()
 * @state: the hooks' own
 */
struct oz_plugin {
	struct oz_zone *zone;
	uint32_t client;
	LIST_ENTRY(oz_plugin) link;
	void *object;
	const struct oz_plugin_hooks *hooks;
	void *state;
};

/* The layer's state: those loaded, the latest first. */
LIST_HEAD(oz_plugins, oz_plugin);

static int fail_load(int error, const char *path, const char *cause)
{
	return oz_fail(error, "cannot load plug-in '%s': %s", path, cause);
}

static int open_object(struct oz_plugin *plugin, const char *path)
{
	const char *cause;
	int ret = oz_os_library_open(path, &plugin->object, &cause);

	if (ret)
		return fail_load(ret, path, cause);

	plugin->hooks = oz_os_library_symbol(plugin->object, "oz_plugin_hooks");
	if (plugin->hooks && plugin->hooks->version != 1)
		return fail_load(-ENOEXEC, path, "it was built for a later objzone");
	if (!plugin->hooks || !plugin->hooks->load || !plugin->hooks->library)
		return fail_load(-ENOEXEC, path, "it has no OZ_PLUGIN() with a load hook");
	/* A second copy would have its own lock and thread state. Its strings give it away. */
	if (plugin->hooks->library() != oz_version())
		return fail_load(-ENOEXEC, path,
				 "it uses another copy of the library; link it and the program with libobjzone.so");
	return 0;
}

static int run_load_hook(struct oz_plugin *plugin, const char *path)
{
	OZ_FRAME(frame, NULL, plugin);

	errno = 0;
	return plugin->hooks->load(plugin->zone, &plugin->state) ? oz_frame_fail(&frame, "the load hook of", path) : 0;
}

static void destroy(struct oz_plugin *plugin)
{
	oz_export_withdraw_plugin(plugin->zone, plugin);
	if (plugin->object)
		oz_os_library_close(plugin->object);
	free(plugin);
}

static void unload(struct oz_plugin *plugin)
{
	OZ_NO_CANCEL;
	int cancel_state = oz_lock();

	LIST_REMOVE(plugin, link);
	oz_unlock(cancel_state);

	oz_export_withdraw_plugin(plugin->zone, plugin);
	if (plugin->hooks->unload && plugin->client == oz_client_id(plugin->zone)) {
		OZ_FRAME(frame, NULL, plugin);

		plugin->hooks->unload(plugin->zone, plugin->state);
	}
	destroy(plugin);
}

static bool is_inside(const struct oz_plugin *plugin)
{
	const struct oz_frame *frame = oz_link_thread.frame;

	while (frame && frame->plugin != plugin)
		frame = frame->outer;
	return frame;
}

/* One that this thread is inside stays loaded, as when a callback ends the program. */
static void unload_all(struct oz_zone *zone, void *state)
{
	struct oz_plugins *plugins = state;
	struct oz_plugin *plugin = LIST_FIRST(plugins);

	(void)zone;
	while (plugin) {
		/* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): it does not see the head change */
		if (is_inside(plugin)) {
			plugin = LIST_NEXT(plugin, link);
			continue;
		}
		unload(plugin);
		plugin = LIST_FIRST(plugins);
	}
}

static const struct oz_layer plugin_layer = {
	.id = OZ_LAYER_PLUGIN,
	.size = sizeof(struct oz_plugins),
	.close = unload_all,
};

static void destroy_unless_loaded(struct oz_plugin *const *plugin)
{
	OZ_KEEP_ERROR;

	if (*plugin)
		destroy(*plugin);
}

/* @plugin is destroyed unless this works, also if the thread ends in its load hook. */
static int start(struct oz_plugin *plugin, const char *path)
{
	struct oz_plugin *unfinished OZ_CLEANUP(destroy_unless_loaded) = plugin;
	int ret = open_object(plugin, path) ?: run_load_hook(plugin, path);

	if (!ret)
		unfinished = NULL;
	return ret;
}

struct oz_plugin *oz_plugin_load(struct oz_zone *zone, const char *path)
{
	struct oz_plugins *plugins = oz_layer_attach(zone, &plugin_layer);
	struct oz_plugin *plugin = plugins ? calloc(1, sizeof(*plugin)) : NULL;
	int cancel_state;

	if (!plugin)
		return oz_result_ptr(ERR_PTR(fail_load(-ENOMEM, path, strerror(ENOMEM))));
	plugin->zone = zone;
	plugin->client = oz_client_id(zone);
	if (oz_result(start(plugin, path)))
		return NULL;

	cancel_state = oz_lock();
	LIST_INSERT_HEAD(plugins, plugin, link);
	oz_unlock(cancel_state);
	return plugin;
}

int oz_plugin_unload(struct oz_plugin *plugin)
{
	if (!plugin)
		return 0;
	if (is_inside(plugin))
		return oz_result(oz_fail(-EDEADLK, "cannot unload a plug-in from inside a call to it"));
	unload(plugin);
	return 0;
}
