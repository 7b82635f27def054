/* SPDX-License-Identifier: MIT */
/*
 * Saves, snapshots and rewinding. A save holds a zone's live objects, types and names, and loads in
 * either width with every handle and ref unchanged. <objzone.h> declares oz_save() and oz_load().
 * Link with -lz.
 */
#ifndef OBJZONE_SAVE_H
#define OBJZONE_SAVE_H

#include <objzone/type.h>

OZ_BEGIN_

#define OZ_LABEL_MAX 0x100000U

/**
 * struct oz_save_options - for oz_save_with(). Start from zeros; any member may stay so.
 * @label: bytes of the game's own, such as a title and a thumbnail, for oz_save_label()
 * @label_size: at most OZ_LABEL_MAX
 * @timeout_ms: how long to wait for other threads to release their locks. Here 0 stands for the
 *	usual second. A negative one has no limit.
 * @reserved: zero
 */
struct oz_save_options {
	const void *label OZ_PADDED_(void *);
	size_t label_size;
	int32_t timeout_ms;
	uint32_t reserved[7];
};

/**
 * oz_save_with() - oz_save() with a label, or with another timeout
 * @zone: the zone
 * @path: as for oz_save()
 * @options: or NULL
 *
 * Return: as oz_save(). errno is EMSGSIZE for a label that is too long.
 */
OZ_API int oz_save_with(struct oz_zone *zone, const char *path, const struct oz_save_options *options);

/**
 * oz_save_label() - read a save's label, and nothing of its objects
 * @path: the save
 * @label: gets the label's first @room bytes. No NUL is added.
 * @room: may be 0, to ask for the size
 *
 * Return: the label's whole size, which is 0 if the save has none; or -1 with the errors of
 * oz_load(), and then @label has nothing of use.
 */
OZ_API int32_t oz_save_label(const char *path, void *label, size_t room);

/**
 * oz_save_fd() - oz_save() to a file, pipe or socket, at its current position
 * @zone: the zone
 * @fd: a blocking descriptor. It is neither synced nor closed.
 *
 * Return: 0, or -1. What a failed save has written does not load.
 */
OZ_API int oz_save_fd(struct oz_zone *zone, int fd);

/**
 * oz_save_fd_with() - oz_save_fd() with the options of oz_save_with()
 * @zone: the zone
 * @fd: as for oz_save_fd()
 * @options: or NULL
 *
 * Return: 0 or -1.
 */
OZ_API int oz_save_fd_with(struct oz_zone *zone, int fd, const struct oz_save_options *options);

/**
 * oz_load_fd() - oz_load() from a descriptor, which is left just after the save
 * @fd: a blocking descriptor
 * @name: as for oz_load()
 * @flags: as for oz_load()
 *
 * Return: a client of the new zone, or NULL.
 */
OZ_API struct oz_zone *oz_load_fd(int fd, const char *name, unsigned int flags);

/**
 * struct oz_rename - what a type, a field or an enumerator is called today
 * @type: the name of the type or the enum in the save. For a field, any name that the type or an
 *	ancestor has had will do.
 * @field: the name of the field or the enumerator in the save; NULL for the type itself; or "" for
 *	the bytes that no field describes
 * @to: today's name. NULL allows a loss: of a type's objects or a field that the schema lacks, or of
 *	a value that cannot be converted, which becomes zeros for the hook to fill.
 *
 * It does not apply where the save has the new name and today's schema the old one too. So one
 * table serves every old save, even after an old name has come back.
 */
struct oz_rename {
	const char *type OZ_PADDED_(void *);
	const char *field;
	const char *to;
};

/* Entries that exchange the names of two fields or enumerators, in saves that have them in the other order. */
#define OZ_SWAP(type, one, other) { type, one, other }, { type, other, one }, { type, one, one }

/* The same for two types, which their fields' names tell apart. */
#define OZ_SWAP_TYPES(one, other) { one, NULL, other }, { other, NULL, one }, { one, NULL, one }

/* An entry that says that a type's opaque bytes hold no handles or refs. With "", that is of untyped objects. */
#define OZ_NO_HANDLES(type) { type, "", "" }

/* For struct oz_load_options: where only another client knows a type's defaults, its new fields are zeros. */
#define OZ_WITHOUT_DEFAULTS 0x80000U

/**
 * struct oz_migration - a load that is converting a save. The library owns it, and may add members.
 * @old: the save, under its own types. It is for reading, and closes when the load ends.
 * @zone: the new zone. Every object is in place, and has been converted by the rules.
 */
struct oz_migration {
	struct oz_zone *old OZ_PADDED_(void *);
	struct oz_zone *zone;
};

/**
 * struct oz_load_options - for oz_load_with(). Start from zeros; any member may stay so.
 * @size: the least that the zone is to have. It is larger if the save is, or its objects need that.
 * @schema: any zone that has today's types. They get the same numbers in the new zone.
 * @renames: up to one whose type is NULL
 * @convert: called for each object whose type has changed, or holds one that has, in order of old
 *	handle. Other than 0 fails the load, with the hook's errno; oz_link_fail() adds a message.
 * @finish: called once after that, as for handles in untyped bytes. It can fail likewise.
 * @report: told of each difference between the types, beforehand. The field may be NULL.
 *	The change is a phrase for people, whose wording may differ in later releases.
 * @arg: the last argument of all hooks. None is called if the save has just today's types.
 * @defaults: for a binding to another language. It fills a cleared object of the new zone with the
 *	defaults of its type, if that has OZ_HAS_DEFAULTS and no other source. It can fail likewise.
 * @end: likewise for a binding: called before a zone that the hooks have seen closes or is returned
 * @convert_inner: like @convert, for each such struct that is a field or an element inside an object.
 *	All of these calls come first, and a struct's comes after those of the structs that it holds.
 * @flags: 0 or OZ_WITHOUT_DEFAULTS
 * @reserved: zero
 */
struct oz_load_options {
	uint64_t size OZ_PADDED_(uint64_t);
	struct oz_zone *schema;
	const struct oz_rename *renames;
	int (*convert)(const struct oz_migration *migration, oz_handle old, oz_handle object, void *arg);
	int (*finish)(const struct oz_migration *migration, void *arg);
	void (*report)(const char *type, const char *field, const char *change, void *arg);
	void *arg;
	int (*defaults)(const struct oz_migration *migration, oz_handle object, void *arg);
	void (*end)(void *arg);
	int (*convert_inner)(const struct oz_migration *migration, oz_type old_type, oz_handle old, oz_type type, oz_handle value, void *arg);
	uint32_t flags;
	uint32_t reserved[7];
};

/**
 * oz_load_with() - oz_load() into a larger zone, or under today's types
 * @path: as for oz_load(). It is only read.
 * @name: likewise
 * @flags: likewise
 * @options: or NULL
 *
 * Return: as oz_load(). errno is ERANGE for a value that does not fit its new kind, and EPROTOTYPE
 * for a change that has no rule. The message has the value's path, and the entry that would allow it.
 */
OZ_API struct oz_zone *oz_load_with(const char *path, const char *name, unsigned int flags,
				    const struct oz_load_options *options);

/**
 * oz_migrated() - where an object or a field has gone
 * @migration: as a hook is given it
 * @old: a handle in the save. That of an object's first field stands for the object.
 *
 * Return: its handle in the new zone; 0 if it has been dropped, freed or left to a hook; or @old if that was in no object.
 */
OZ_API oz_handle oz_migrated(const struct oz_migration *migration, oz_handle old);

/**
 * oz_translate() - make a handle or a ref of one zone into one of another, if it can be
 * @to: the zone that is to have it
 * @from: the zone that has it
 * @kind: as text: "handle" or "ref", with any target, as in "handle<i32>"
 * @link: the handle or the ref
 *
 * One of a snapshot of @to stays as it is. One of a migration's old zone is as oz_migrated() makes it.
 *
 * Return: 0, or -1; errno is ESTALE for a snapshot's handle of what has been freed since, and
 * EXDEV for any other zone.
 */
OZ_API int oz_translate(struct oz_zone *to, struct oz_zone *from, const char *kind, uint64_t *link);

/**
 * oz_save_open() - read a save into this process alone, with no module or keeper
 * @path: the save
 *
 * It takes address space up to the last object, and memory for the objects.
 *
 * Return: a read-only zone that has no clients and cannot be shared, or NULL with
 * the errors of oz_load().
 */
OZ_API struct oz_zone *oz_save_open(const char *path);

/**
 * oz_snapshot() - copy a zone into this process's own memory, to read or save at leisure
 * @zone: the zone, which is paused as for oz_save()
 *
 * The copy has the objects that a save would. It takes address space up to the last, and memory
 * for all. Any thread may use and close it.
 *
 * Return: a zone like that of oz_save_open(), or NULL with the errors of oz_save(), or ENOMEM.
 */
OZ_API struct oz_zone *oz_snapshot(struct oz_zone *zone);

/**
 * oz_snapshot_into() - oz_snapshot() into the memory of an earlier one
 * @zone: the zone
 * @copy: a snapshot of that zone. It may move, so get new pointers into it afterwards.
 *
 * Once @copy is large enough, this allocates nothing. Unlike oz_snapshot(), it does not check containers.
 * If another thread is saving @copy, this waits for up to a second, and then fails with EBUSY.
 *
 * Return: 0, or -1 with the errors of oz_snapshot(), or EINVAL if @copy is no such snapshot. After
 * a failure @copy is as it was, or else it is empty, and oz_restore() refuses it.
 */
OZ_API int oz_snapshot_into(struct oz_zone *zone, struct oz_zone *copy);

/* For oz_restore(): the same calls then give the same handles and refs as they did after the snapshot. */
#define OZ_REPLAY 0x01U

/**
 * oz_restore() - give a zone the objects, names and arenas of a copy, with every client attached
 * @zone: a writer that maps the zone whole
 * @copy: a snapshot, an opened save, or any other zone. It is only read.
 * @flags: 0 or OZ_REPLAY
 * @timeout_ms: the longest to wait until no other thread holds a lock or is allocating; as in <objzone/sync.h>
 *
 * Each object gets the handle and the ref that it has in @copy, so a pointer to one that both have
 * stays good. Clients, ports, exports and types stay. The caller's mutexes stay held.
 *
 * Return: 0, or -1, and the zone is as it was. errno is EAGAIN if the time ran out, EFBIG if @copy
 * does not fit, EPROTOTYPE if a type or a symbol differs, ESTALE if a replay could not be exact,
 * EBUSY if a body is pinned or the caller's lock would end, and EDEADLK in a transaction or a
 * callback that fills new objects. Only ENOTRECOVERABLE leaves half a world, as a kill does; another
 * restore mends that.
 */
OZ_API int oz_restore(struct oz_zone *zone, struct oz_zone *copy, unsigned int flags, int timeout_ms);

/**
 * oz_restore_count() - how often a zone has been restored, by any client
 * @zone: the zone
 * @flags: 0, or OZ_REPLAY to count only those that had it
 *
 * Return: the count, which wraps. Reading it takes no system call.
 */
OZ_API uint32_t oz_restore_count(struct oz_zone *zone, unsigned int flags);

/**
 * oz_checksum() - a sum of values, which is the same for equal worlds in any two zones
 * @zone: a zone, which is paused as for oz_save(); or a copy
 * @root: an object, or 0 for every name and its object
 * @sum: gets the sum of that, and of all that it leads to through described handles and refs
 *
 * Handles, serials, padding, locks, spare capacity and a map's order do not count. Untyped and
 * opaque bytes count as they are. Only one release of the library is sure to give one sum.
 *
 * Return: 0, or -1 with the errors of oz_snapshot(), or of oz_size_of() for @root.
 */
OZ_API int oz_checksum(struct oz_zone *zone, oz_handle root, uint64_t *sum);

enum oz_object_change { OZ_OBJECT_MADE = 1, OZ_OBJECT_FREED, OZ_OBJECT_CHANGED };

/**
 * oz_diff() - visit the objects that were made, freed or changed between two states of a world
 * @before: a copy, or a zone, of which this takes a snapshot
 * @after: likewise
 * @visit: given a ref and an enum oz_object_change, in order of handle. It returns 0 to go on,
 *	and may change a zone.
 * @arg: its last argument
 *
 * An object has changed if its size, its arena, a field or a container's contents have.
 *
 * Return: what @visit stopped with, 0 at the end, or -1.
 */
OZ_API int oz_diff(struct oz_zone *before, struct oz_zone *after,
		   int (*visit)(oz_ref object, int change, void *arg), void *arg);

/**
 * oz_snapshot_raw() - oz_snapshot() for a debugger or an inspector
 * @zone: the zone
 *
 * Transactions are rolled back, but nothing is left out or checked. So the copy has the objects'
 * owners, transient arenas, abandoned storage, and any damage.
 *
 * Return: as oz_snapshot().
 */
OZ_API struct oz_zone *oz_snapshot_raw(struct oz_zone *zone);

/**
 * oz_progress_watch() - follow this thread's saves and loads
 * @report: called after every 64 KiB with the bytes so far and in all; NULL to stop
 * @arg: its last argument
 */
OZ_API void oz_progress_watch(void (*report)(uint64_t done, uint64_t total, void *arg), void *arg);

OZ_END_

#endif /* OBJZONE_SAVE_H */
