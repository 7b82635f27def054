// SPDX-License-Identifier: MIT
/* Loading and unloading plug-ins. */
#include <dlfcn.h>
#include <stdlib.h>
#include <sys/stat.h>

#include <objzone/plugin.h>

#include "link/private.h"

/**
 * struct oz_plugin - one load of a shared object
 * @zone: what it was loaded for
 * @client: that loaded it; not that of a child of fork()
 * @link: in that zone's list, once its load hook has worked; under oz_lock()
 * @object: from dlopen()
 * @hooks: in that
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

static int fail_load(int error, const char *path, const char *cause)
{
	oz_fail(error, "cannot load plug-in '%s': %s", path, cause);
	return -1;
}

/* The file that each path had when it was last loaded. Under oz_lock(), and kept for good. */
static struct origin {
	struct origin *next;
	dev_t device;
	ino_t inode;
	char path[];
} *origins;

/* dlopen() goes by name, and would give the old code. Returns 0 or an errno. */
static int check_origin(const char *path)
{
	void *loaded = dlopen(path, RTLD_NOW | RTLD_NOLOAD);
	int error = 0, cancel_state;
	struct origin *origin;
	struct stat file;

	if (loaded)
		dlclose(loaded);
	if (stat(path, &file))
		return errno;

	cancel_state = oz_lock();
	for (origin = origins; origin && strcmp(origin->path, path) != 0;)
		origin = origin->next;
	if (origin && loaded) {
		error = origin->device == file.st_dev && origin->inode == file.st_ino ? 0 : EBUSY;
	} else if (!origin) {
		origin = malloc(sizeof(*origin) + strlen(path) + 1);
		error = origin ? 0 : ENOMEM;
		if (origin) {
			memcpy(origin->path, path, strlen(path) + 1);
			origin->next = origins;
			origins = origin;
		}
	}
	if (!error) {
		origin->device = file.st_dev;
		origin->inode = file.st_ino;
	}
	oz_unlock(cancel_state);
	return error;
}

static int open_object(struct oz_plugin *plugin, const char *path)
{
	/* dlopen() would search for a name that has no slash. */
	char *whole_path = realpath(path, NULL);
	int error = whole_path ? check_origin(whole_path) : errno;

	if (!error)
		plugin->object = dlopen(whole_path, RTLD_NOW);
	free(whole_path);
	if (error)
		return fail_load(error, path, error != EBUSY ? strerror(error) :
				 "an older file of that name is still loaded in this process; unload that, or use another name");
	if (!plugin->object)
		return fail_load(ENOEXEC, path, dlerror());

	plugin->hooks = dlsym(plugin->object, "oz_plugin_hooks");
	if (plugin->hooks && plugin->hooks->version != 1)
		return fail_load(ENOEXEC, path, "it was built for a later objzone");
	if (!plugin->hooks || !plugin->hooks->load || !plugin->hooks->library)
		return fail_load(ENOEXEC, path, "it has no OZ_PLUGIN() with a load hook");
	/* A second copy has strings of its own, and also its own lock and thread state. */
	if (plugin->hooks->library() != oz_version())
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
	if (plugin->hooks->unload && plugin->client == plugin->zone->client) {
		oz_frame_enter(&frame, NULL, plugin);
		plugin->hooks->unload(plugin->zone, plugin->state);
		oz_frame_leave(&frame);
	}
	destroy(plugin);
}

static bool is_inside(const struct oz_plugin *plugin)
{
	const struct oz_frame *frame = oz_thread.frame;

	while (frame && frame->plugin != plugin)
		frame = frame->outer;
	return frame;
}

/* One that this thread is inside stays loaded, as when a callback ends the program. */
static void unload_all(struct oz_zone *zone)
{
	struct oz_plugin *plugin = LIST_FIRST(&zone->plugins);

	while (plugin) {
		/* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): it does not see the head change */
		if (is_inside(plugin)) {
			plugin = LIST_NEXT(plugin, link);
			continue;
		}
		unload(plugin);
		plugin = LIST_FIRST(&zone->plugins);
	}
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
	plugin->client = zone->client;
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
	if (is_inside(plugin))
		return oz_fail(EDEADLK, "cannot unload a plug-in from inside a call to it");
	unload(plugin);
	return 0;
}
