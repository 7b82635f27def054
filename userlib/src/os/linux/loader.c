// SPDX-License-Identifier: MIT
/* Loading shared objects. */
#include <dlfcn.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "os/private.h"

/* The file that each path had when it was last loaded. Entries are never freed, so no lock is needed. */
static struct origin {
	struct origin *next;
	_Alignas(8) _Atomic uint64_t device;
	_Alignas(8) _Atomic uint64_t inode;
	char path[];
} *_Atomic origins;

static struct origin *find_origin(const char *path)
{
	struct origin *origin = origins;

	while (origin && strcmp(origin->path, path) != 0)
		origin = origin->next;
	return origin;
}

static int add_origin(const char *path, const struct stat *file)
{
	struct origin *origin = malloc(sizeof(*origin) + strlen(path) + 1);

	if (!origin)
		return -ENOMEM;
	*origin = (struct origin){ origins, file->st_dev, file->st_ino };
	memcpy(origin->path, path, strlen(path) + 1);
	while (!atomic_compare_exchange_weak(&origins, &origin->next, origin))
		;
	return 0;
}

/* dlopen() goes by name. For a file that was replaced while loaded, it would give the old code. */
static int check_origin(const char *path)
{
	void *loaded = dlopen(path, RTLD_NOW | RTLD_NOLOAD);
	struct origin *origin = find_origin(path);
	struct stat file;

	if (loaded)
		dlclose(loaded);
	if (stat(path, &file))
		return -errno;
	if (!origin)
		return add_origin(path, &file);
	if (loaded)
		return origin->device == file.st_dev && origin->inode == file.st_ino ? 0 : -EBUSY;
	origin->device = file.st_dev;
	origin->inode = file.st_ino;
	return 0;
}

/* After a failure, @cause explains it until this thread next uses the loader. */
int oz_os_library_open(const char *path, void **library, const char **cause)
{
	/* The library's constructors must not be cut in half. */
	OZ_NO_CANCEL;
	/* dlopen() would search for a name that has no slash. */
	char *whole_path = realpath(path, NULL);
	int ret = whole_path ? check_origin(whole_path) : -errno;

	*library = ret ? NULL : dlopen(whole_path, RTLD_NOW);
	free(whole_path);
	if (*library)
		return 0;
	if (ret == -EBUSY)
		*cause = "an older file of that name is still loaded in this process; unload that, or use another name";
	else
		*cause = ret ? strerror(-ret) : dlerror();
	return ret ?: -ENOEXEC;
}

void *oz_os_library_symbol(void *library, const char *name)
{
	return dlsym(library, name);
}

void oz_os_library_close(void *library)
{
	OZ_NO_CANCEL;

	dlclose(library);
}
