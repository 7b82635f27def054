/* SPDX-License-Identifier: MIT */
/*
 * What the library's files share. The oz_device_, oz_cache_ and _read functions
 * return a negative errno; all others fail as public ones do, through oz_fail().
 */
#ifndef OZ_INTERNAL_H
#define OZ_INTERNAL_H

#include <errno.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <sys/queue.h>

#include <linux/objzone.h>
#include <objzone/inspect.h>

#define likely(condition)	__builtin_expect(!!(condition), 1)
#define unlikely(condition)	__builtin_expect(!!(condition), 0)
#define ARRAY_SIZE(array)	(sizeof(array) / sizeof((array)[0]))

struct oz_cache;
struct oz_frame;
struct oz_log_kind;
struct oz_plugin;
struct oz_port;
struct oz_view;

/**
 * struct oz_log - the types or symbols that this process has read; changed under oz_lock()
 * @kind: which; see log.h
 * @count: how many; stored last, with release order
 * @by_id: room for all, so that it never moves
 * @by_name: a tsearch() tree, which owns them
 */
struct oz_log {
	const struct oz_log_kind *kind;
	_Atomic uint32_t count;
	void **by_id;
	void *by_name;
};

/* struct objzone_status as atomics. */
struct oz_status {
	_Atomic uint32_t departures;
	_Atomic uint32_t last_joined;
	uint32_t last_saved;
};

/**
 * struct oz_peers - what oz_peer_dispatch() has reported
 * @is_polled: oz_peer_fd() has been called
 * @is_busy: one thread has the fields below
 * @known: clients that have joined and not left
 * @count: how many
 * @last_joined: the highest id that has been looked at
 * @departures: the status's count when all of @known were last there
 */
struct oz_peers {
	atomic_bool is_polled;
	atomic_bool is_busy;
	struct oz_client_info *known;
	uint32_t count;
	uint32_t last_joined;
	uint32_t departures;
};

/* Takes the module's place, for a save that is open in this process alone. */
struct oz_stand_in {
	int (*call)(struct oz_zone *zone, unsigned int command, void *arg);
	void (*destroy)(struct oz_zone *zone);
};

/**
 * struct oz_zone - one client of a zone, and its mappings
 * @mapping: the zone, or empty in a view; first, for the public inline functions
 * @block_map: the module's read-only map, or NULL if its format is unknown
 * @thread_offset: from any thread's thread pointer to its oz_thread. With it,
 *	position-independent code needs no global offset table on the fast paths.
 * @size: of the zone
 * @view: or NULL. A view has no @block_map.
 * @block_map_bytes: the length of that mapping
 * @anchor: the zone's status. The mapping keeps the client alive whatever happens to @fd.
 * @fd: the client, or -1 once it is known to be lost
 * @fork_error: why this child of fork() has no client, or 0
 * @id: the module's id for the zone
 * @client: the module's id for the client
 * @flags: as oz_flags() gives them
 * @stand_in: NULL if there is a real client
 * @types: those read so far
 * @symbols: likewise
 * @link_port: where this client takes calls to its functions, once it has exported one
 * @plugins: those loaded, the latest first; under oz_lock()
 * @unload_plugins: set with the first, so that other programs need not link dlopen()
 * @enrolled: @client, once oz_enrol() has let it into locks and ports; else 0
 * @alive: ids of clients, each below the count of departures at which it was there
 * @ports: those opened so far, the latest first
 * @peers: for peer events
 * @front: the client that launched this process, or 0
 * @verdict_fd: to @front, until this host has said whether it is ready; else -1
 * @ready: opening has finished; under oz_lock()
 * @link: in the list of open zones; under oz_lock()
 * @caches: of the threads that use it; under oz_lock()
 */
struct oz_zone {
	struct oz_mapping mapping;
	const unsigned char *block_map;
	uintptr_t thread_offset;
	uint32_t size;
	struct oz_view *view;
	size_t block_map_bytes;
	const struct oz_status *anchor;
	atomic_int fd;
	int fork_error;
	uint64_t id;
	uint32_t client;
	unsigned int flags;
	struct oz_stand_in *stand_in;
	struct oz_log types;
	struct oz_log symbols;
	struct oz_port *_Atomic link_port;
	LIST_HEAD(, oz_plugin) plugins;
	void (*unload_plugins)(struct oz_zone *zone);
	_Atomic uint32_t enrolled;
	_Alignas(8) _Atomic uint64_t alive[32];
	struct oz_port *_Atomic ports;
	struct oz_peers peers;
	uint32_t front;
	atomic_int verdict_fd;
	bool ready;
	LIST_ENTRY(oz_zone) link;
	LIST_HEAD(, oz_cache) caches;
};

/**
 * struct oz_thread - the library's thread-local state
 * @caches: one for each zone that it uses, the latest first
 * @error: its last message
 * @frame: the innermost linked function or plug-in hook that it is running
 * @failures: counts its messages
 * @serving: the calls from other clients that it is inside
 * @serves: it takes linked calls while it waits for one
 * @has_chosen: oz_link_reenter() has set that
 * @has_served: or exported, which otherwise sets it
 *
 * It stays small, because dlopen() has little room for initial-exec variables.
 */
struct oz_thread {
	struct oz_cache *caches;
	char *error;
	struct oz_frame *frame;
	uint32_t failures;
	uint16_t serving;
	bool serves;
	bool has_chosen;
	bool has_served;
};

extern _Thread_local struct oz_thread oz_thread __attribute__((tls_model("initial-exec")));

/* alloc.c */
oz_handle oz_alloc_exact(struct oz_zone *zone, size_t size, unsigned int flags, uint16_t type);
oz_handle oz_alloc_typed(struct oz_zone *zone, size_t size, unsigned int flags, uint16_t type);

/* cache.c: ends every thread's list, so that the fast paths need not test for NULL */
extern struct oz_cache oz_no_cache;

/* device.c */
int oz_device_open(void);
int oz_device_ioctl(int fd, unsigned int command, void *arg);
int oz_device_call(struct oz_zone *zone, unsigned int command, void *arg);
int oz_device_mint(int fd, bool readonly, uint32_t *client);
bool oz_device_is_ours(const struct oz_zone *zone);
int oz_device_map(struct oz_zone *zone, const struct objzone_info *info);
void *oz_device_map_range(const struct oz_zone *zone, uint32_t offset, uint32_t length);
int oz_device_map_anchor(struct oz_zone *zone);
void oz_device_unmap(struct oz_zone *zone);

/* entry.c */
int oz_entry_order(const struct objzone_entry *a, const struct objzone_entry *b);
int oz_entry_aim(struct oz_zone *zone, struct objzone_entry *entry, oz_handle object);
int oz_entry_add_or_free(struct oz_zone *zone, struct objzone_entry *entry);
int oz_entry_find_or_create(struct oz_zone *zone, struct objzone_entry *entry, uint16_t type,
			    uint32_t size);

/* error.c */
const char *oz_cause_since(uint32_t failures, int error);
int oz_fail(int error, const char *format, ...) __attribute__((cold, format(printf, 2, 3)));
int oz_fail_flags(const char *function, unsigned int flags) __attribute__((cold));
int oz_fail_mapping(uint64_t size) __attribute__((cold));
int oz_fail_open(int error) __attribute__((cold));
int oz_fail_call(const struct oz_zone *zone, int error, const char *action) __attribute__((cold));
int oz_fail_object(struct oz_zone *zone, int error, const char *action, oz_handle object)
	__attribute__((cold));

/* export.c */
void oz_exports_forget(struct oz_zone *zone);

/* inspect.c */
int oz_client_read(struct oz_zone *zone, uint32_t id, struct oz_client_info *info);
int oz_walk(struct oz_zone *zone, int (*visit)(const struct objzone_block *block, void *arg),
	    void *arg);

/* object.c */
void oz_ref_discard(struct oz_zone *zone, oz_ref ref);
void oz_object_discard(struct oz_zone *zone, oz_handle object);
int oz_object_read(struct oz_zone *zone, oz_handle object, struct objzone_block *block);
int oz_ref_read(struct oz_zone *zone, oz_ref ref, struct objzone_block *block);

static inline oz_ref oz_ref_to(const struct objzone_block *block)
{
	return (oz_ref)block->serial << 32 | block->handle;
}

/* port.c */
void oz_ports_destroy(struct oz_zone *zone);

/* process.c */
int oz_lock(void);
void oz_unlock(int cancel_state);
int oz_thread_watch(void);
int oz_process_add(struct oz_zone *zone, int from_fd);
void oz_process_remove(struct oz_zone *zone);
void oz_process_saw_fd(int fd);

/* text.c */
int oz_name_copy(char to[OBJZONE_NAME_SIZE], const char *name, const char *kind);

/* zone.c */
struct oz_zone *oz_zone_alloc(unsigned int flags);
int oz_bind_init(struct objzone_bind *bind, const char *name, unsigned int flags);
struct oz_zone *oz_zone_bind(struct objzone_bind *bind, unsigned int flags, size_t budget);
struct oz_zone *oz_zone_adopt(int fd, unsigned int flags, size_t budget);
int oz_view_check(size_t budget);
int oz_zone_publish(struct oz_zone *zone, const struct objzone_bind *wanted);

#endif /* OZ_INTERNAL_H */
