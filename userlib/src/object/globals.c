// SPDX-License-Identifier: MIT
/*
 * A program's own variables as an object. The object's pages are mapped a second time, in the place of
 * the variables. So there is just one copy, which every snapshot, save, restore and peer has.
 *
 * Such variables have the addresses of functions and of constants, which hold only for one build. So
 * the object has a name in OBJZONE_SPACE_BUILD that says which.
 */
#include <stdio.h>

#include "object/private.h"

#define PUBLIC_NAME	"globals"
#define ID_DIGITS	64

/* The layer's state. */
struct globals {
	void *start;
	size_t size;
};

/* Variables can be in only one zone. */
static atomic_bool is_attached;

/* Pages of zeros stay holes. A sanitizer would object to memcpy() across the variables' guards. */
static void copy_words(void *to, const void *from, size_t size)
{
	const volatile unsigned long *words = from;

	for (size_t i = 0; i < size / sizeof(*words); i++) {
		if (words[i])
			((unsigned long *)to)[i] = words[i];
	}
}

/* The variables keep their values, and are the process's own again. */
static void detach(struct oz_zone *zone, void *state)
{
	struct globals *globals = state;
	void *own = NULL;

	(void)zone;
	if (globals->start)
		is_attached = false;
	if (!globals->start || oz_os_map_private(globals->size, &own))
		return;
	copy_words(own, globals->start, globals->size);
	if (oz_os_move_mapping(own, globals->start, globals->size))
		oz_os_unmap(own, globals->size);
	globals->start = NULL;
}

static const struct oz_layer globals_layer = { .id = OZ_LAYER_GLOBALS, .size = sizeof(struct globals), .close = detach };

static int check_zone(struct oz_zone *zone)
{
	if (!oz_is_fixed(zone) || zone->flags & OZ_RDONLY)
		return oz_fail(-EINVAL, "that needs a writer that has the zone at its address; see oz_open_at()");
	if (!oz_zone_is_shared(zone))
		return oz_fail(-ENOTSUP, "the memory of a zone with OZ_LOCAL cannot be mapped twice: use OZ_PRIVATE");
	if (oz_tx_of(zone))
		return oz_fail(-EBUSY, "this thread is in a transaction");
	return is_attached ? oz_fail(-EEXIST, "this process has attached them already, to a zone that is still open") : 0;
}

/* Give @entry the name of this build. */
static int identify(const struct globals *wanted, struct objzone_entry *entry)
{
	static char librarys_own;
	char id[ID_DIGITS + 1] = "";

	if (!wanted->size || ((uintptr_t)wanted->start | wanted->size) % oz_os_page_size())
		return oz_fail(-EINVAL, "their start and their size have to be multiples of a page, %zu bytes", oz_os_page_size());
	if ((uintptr_t)&librarys_own - (uintptr_t)wanted->start < wanted->size)
		return oz_fail(-EINVAL, "that range has the library's own variables too");

	switch (oz_os_build_id(wanted->start, wanted->size, id, sizeof(id))) {
	case 0:
		snprintf(entry->name, sizeof(entry->name), "%s %p %zu", id, wanted->start, wanted->size);
		return 0;
	case -ENOEXEC:
		return oz_fail(-ENOEXEC, "the program lies elsewhere in each run: link it with -no-pie");
	case -ENOENT:
		return oz_fail(-ENOEXEC, "the program has no build id: link it with -Wl,--build-id");
	case -EFAULT:
		return oz_fail(-EFAULT, "that range is not among the program's own variables");
	default:
		return oz_fail(-ENOTSUP, "the Windows library cannot");
	}
}

/* Returns 1 if @zone has some build's globals, whose name @entry then gets. */
static int find_build(struct oz_zone *zone, struct objzone_entry *entry)
{
	int ret;

	*entry = (struct objzone_entry){ .space = OBJZONE_SPACE_BUILD };
	ret = oz_backend_call(zone, OBJZONE_IOC_NAME_NEXT, entry);
	if (ret && ret != -ENOENT)
		return oz_fail_call(zone, ret, "read the zone's names");
	return !ret && entry->space == OBJZONE_SPACE_BUILD;
}

/* It is no failure if another process is first. */
static int create(struct oz_zone *zone, const struct globals *wanted, oz_type type, struct objzone_entry *entry)
{
	uint16_t align_shift = oz_align_shift_for(oz_os_page_size());
	const struct oz_layout *layout = type ? oz_layout_get(zone, type) : NULL;
	oz_handle object;
	OZ_WORK(work);
	int ret = PTR_ERR_OR_ZERO(layout);

	if (!ret && layout && (layout->info.size > wanted->size || layout->has_containers))
		ret = oz_fail(-EINVAL, "type '%s' is larger than they are, or has containers", layout->info.name);
	if (!ret)
		ret = oz_heap_enter(&work, zone, "allocate") ?:
		      oz_do_alloc_aligned(zone, wanted->size, OZ_OWNED, (uint16_t)(type ?: OZ_TYPE_ALIGNED + align_shift), align_shift, &object);
	if (ret)
		return ret;

	copy_words(oz_ptr(zone, object), wanted->start, wanted->size);
	ret = oz_cmd_name_add(zone, entry, oz_ref_unchecked(zone, object));
	if (ret)
		oz_object_discard(zone, object);
	return ret && ret != -EEXIST ? oz_fail_call(zone, ret, "name them") : !!ret;
}

static int map_in_place(struct oz_zone *zone, const struct globals *wanted, const struct objzone_entry *entry)
{
	struct globals *globals = oz_layer_attach(zone, &globals_layer);
	struct objzone_entry name = { .handle = entry->handle, .serial = entry->serial, .name = PUBLIC_NAME };
	struct oz_door *door = oz_door_of(zone);
	struct objzone_block block;
	void *pages = NULL;
	int ret;

	if (!globals || IS_ERR(door))
		return oz_fail_errno(globals ? PTR_ERR(door) : -ENOMEM, "map them");
	if (oz_cmd_lookup(zone, entry->handle, &block) || block.size != wanted->size || (entry->handle - 1) % oz_os_page_size())
		return oz_fail(-EUCLEAN, "the zone's object for them has another size, or is not aligned to this system's pages");

	door->build = oz_crc(0, entry->name, strlen(entry->name));
	door->globals = entry->handle;
	ret = zone->backend->map(zone, entry->handle - 1, wanted->size, &pages) ?: oz_os_move_mapping(pages, wanted->start, wanted->size);
	if (ret) {
		oz_os_unmap(pages, wanted->size);
		return oz_fail_call(zone, ret, "map them");
	}

	oz_os_include_in_core(wanted->start, wanted->size);
	*globals = *wanted;
	is_attached = true;
	/* This name is only for people and for other programs, so one of the program's own may stay. */
	oz_backend_call(zone, OBJZONE_IOC_NAME_ADD, &name);
	return 0;
}

static int attach(struct oz_zone *zone, const struct globals *wanted, oz_type type)
{
	struct objzone_entry ours = { .space = OBJZONE_SPACE_BUILD }, theirs = ours;
	int was_there = check_zone(zone) ?: identify(wanted, &ours) ?: find_build(zone, &theirs);
	int ret;

	if (!was_there) {
		was_there = create(zone, wanted, type, &ours);
		ret = was_there < 0 ? 0 : find_build(zone, &theirs);
		if (ret < 0)
			return ret;
	}
	if (was_there < 0)
		return was_there;
	if (strcmp(ours.name, theirs.name) != 0)
		return oz_fail(-EPROTOTYPE, "the zone has those of another build of the program (%.12s, and this is %.12s)", theirs.name,
			       ours.name);
	return map_in_place(zone, wanted, &theirs) ?: was_there;
}

int oz_globals_attach(struct oz_zone *zone, void *start, size_t size, oz_type type)
{
	int ret = attach(zone, &(struct globals){ start, size }, type);

	return oz_result(ret < 0 ? oz_fail(ret, "cannot attach the program's globals: %s", oz_last_error()) : ret);
}

/* For a restore. Some process may have its variables at those very pages. */
int oz_globals_check_copy(struct oz_zone *zone, struct oz_zone *copy)
{
	struct objzone_entry theirs;
	int ret = zone->door->globals ? find_build(copy, &theirs) : 0;

	if (ret < 0 || !zone->door->globals)
		return ret;
	if (ret && oz_crc(0, theirs.name, strlen(theirs.name)) != zone->door->build)
		return oz_fail(-EPROTOTYPE, "the copy has the globals of another build of the program (%.12s)", theirs.name);
	if (!ret || theirs.handle != zone->door->globals)
		return oz_fail(-EXDEV, "the copy does not have the program's globals where the zone has: attach them before all else");
	return 0;
}
