/* SPDX-License-Identifier: MIT */
/* An open zone: its back end, its mappings, and the state that later layers attach to it. */
#ifndef OZ_ZONE_PRIVATE_H
#define OZ_ZONE_PRIVATE_H

#include <limits.h>
#include <sys/queue.h>

#include <objzone/container.h>
#include <objzone/native.h>
#include <objzone/view.h>

#include "base/private.h"

struct oz_annex_window;
struct oz_door;
struct oz_tally;
struct oz_view;

#define OZ_BACKENDS (OZ_MODULE | OZ_KEEPER | OZ_LOCAL)

/**
 * struct oz_backend - whatever keeps a zone's record of its blocks, names and clients
 * @flag: as oz_backend() gives it, which is 0 for a copy: a snapshot or an opened save
 * @call: run one of the commands of the core's table
 * @call_briefly: NULL, or the same, but with -ETIMEDOUT if the back end is stuck
 * @wait: the same for WAIT, and for NAME_FIND with a deadline
 * @map: map part of the zone, or of what lies at one of the OBJZONE_MMAP_ offsets; at @address, unless that is NULL
 * @bind: give a new client its zone. A copy has none.
 * @connect: make a new client, and return its descriptor. It belongs to the zone of
 *	@from_fd, or to none yet if that is negative. NULL if the zone cannot be shared,
 *	and then so are the next five.
 * @publish: give a private zone that this client made the name, and the OZ_KEEP, in @wanted
 * @remove: take the name of one of this user's zones away. The default zone's is empty.
 * @list: append a struct oz_listed_zone for each of this user's zones
 * @has_zone: whether this user has a zone of that name here
 * @owns_fd: whether the zone's descriptor is still this client's. The program may have
 *	closed it, and opened something else under the same number.
 * @confirm: NULL, or wait until the client that @connect has made from @from_fd exists. That
 *	runs under oz_lock(), and this does not.
 * @attach: NULL, or prepare a new client of a zone for @call
 * @forked: NULL, or in a child of fork(), forget what is the parent's
 * @leave: NULL, or end the client, and wait for its sweep
 * @destroy: NULL, or free the zone's @backend_state
 * @high_water: NULL, or that of STAT, if @call is not async-signal-safe
 *
 * Those from @bind to @list find zones, and explain their failures. The rest are the system calls
 * of a zone that is open, and give a bare number.
 */
struct oz_backend {
	unsigned int flag;
	int (*call)(struct oz_zone *zone, unsigned int command, void *arg);
	int (*call_briefly)(struct oz_zone *zone, unsigned int command, void *arg);
	int (*wait)(struct oz_zone *zone, unsigned int command, void *arg, bool is_cancellable);
	int (*map)(const struct oz_zone *zone, uint64_t offset, size_t length, void **address);

	int (*bind)(struct oz_zone *zone, const struct objzone_bind *bind);
	int (*connect)(int from_fd, bool readonly, uint32_t *client);
	int (*publish)(struct oz_zone *zone, const struct objzone_bind *wanted);
	int (*remove)(const char *name);
	int (*list)(struct oz_array *zones);
	bool (*has_zone)(const char *name);
	bool (*owns_fd)(const struct oz_zone *zone);

	int (*confirm)(int fd, int from_fd, int timeout_ms, uint32_t *client);
	int (*attach)(struct oz_zone *zone, int timeout_ms);
	void (*forked)(struct oz_zone *zone);
	void (*leave)(struct oz_zone *zone);
	void (*destroy)(struct oz_zone *zone);
	int64_t (*high_water)(struct oz_zone *zone);
};

/* A back end, and the enum oz_backend_reason for which a new zone would be there. */
struct oz_choice {
	const struct oz_backend *backend;
	uint32_t reason;
};

struct oz_listed_zone {
	struct objzone_zone zone;
	uint32_t backend;
	uint32_t reason;
};

/* In the order of the layers. Plug-ins are apart, so that other programs need no dlopen(). */
enum oz_layer_id {
	OZ_LAYER_HEAP, OZ_LAYER_LOCATE, OZ_LAYER_FOUND, OZ_LAYER_DEBUG, OZ_LAYER_SYNC, OZ_LAYER_LOCKS,
	OZ_LAYER_TYPE, OZ_LAYER_AMENDMENT, OZ_LAYER_SCHEMA, OZ_LAYER_ARENA, OZ_LAYER_GLOBALS, OZ_LAYER_CONTAINER,
	OZ_LAYER_PORT, OZ_LAYER_RPC, OZ_LAYER_LINK, OZ_LAYER_PLUGIN, OZ_LAYER_SNAPSHOT, OZ_LAYERS
};

/**
 * struct oz_layer - how a later layer keeps state with a zone. Any hook may be NULL.
 * @id: its place
 * @size: of its state, which starts as zeros
 * @init: prepare state that no other thread can see yet
 * @forked: in a child of fork(), forget what is the parent's. No other thread exists. In a local
 *	zone the child is the same client, and only what belongs to the other threads has to go.
 * @close: finish its work. The zone and all earlier layers still work.
 * @destroy: free what the state points to. The zone has been disconnected.
 */
struct oz_layer {
	enum oz_layer_id id;
	size_t size;
	void (*init)(void *state);
	void (*forked)(struct oz_zone *zone, void *state);
	void (*close)(struct oz_zone *zone, void *state);
	void (*destroy)(void *state);
};

/* struct objzone_anchor as atomics. */
struct oz_status {
	_Atomic uint32_t departures;
	_Atomic uint32_t last_joined;
	uint32_t last_saved;
	_Atomic uint32_t last_spare;
	_Atomic uint32_t generation;
	_Atomic uint32_t arenas_ended;
	_Atomic uint32_t restorer;
	_Atomic uint32_t restores;
	uint32_t address_units;
	uint32_t reserved;
	_Atomic uint32_t named[OBJZONE_NAMED_WORDS];
	_Atomic uint32_t removed[OBJZONE_NAME_BUCKETS];
};

/**
 * struct oz_zone - one client of a zone, and its mappings
 * @mapping: the zone, or empty in a view. It is first, for the public inline functions.
 * @block_map: the back end's read-only map; NULL in a view
 * @cache_offset: leads the allocator's fast paths to the calling thread's cache; see cache.h
 * @marked: by region, whether this client may write its id there; NULL if it has no caches
 * @fast_marked: what the fast path of a free reads: @marked, or none during a quarantine
 * @busy: both are 0 while no thread is in a transaction or an initializer; see oz_holder_set_busy()
 * @size: of the zone
 * @flags: as oz_flags() gives them
 * @view: or NULL
 * @placement: its entry in the process's list of mappings, or NULL
 * @block_map_bytes: the length of that mapping
 * @status: NULL unless this is a client. The mapping keeps the client alive whatever
 *	happens to @fd.
 * @annex: the windows on that which are mapped
 * @door: NULL until that part of the annex is
 * @common_tally: NULL until a thread that has no tally of its own begins some work
 * @address: 0, or the one that its native pointers are for, wherever @mapping is
 * @next_fixed: in the list of clients that are mapped there; under oz_lock()
 * @has_pointers: this client has read a kind that is a native pointer
 * @id: the back end's id for the zone
 * @client: the back end's id for the client
 * @is_registered: oz_client_register() has been called for @client
 * @registered_id: 0, or a copy of a registered @client, for the fast paths
 * @holder_offset: leads the fast paths of locks to the calling thread's holder; see holder.h
 * @serial: stands for this client there. It is odd, and no other client of this process has had it.
 * @has_first_busy: some holder has made the first word of @busy its own
 * @backend: its operations
 * @backend_state: its own
 * @reason: that of the choice of @backend, for a zone that this client creates
 * @checkers: from oz_os_checkers(). With any, the fast paths stay off, and the slow ones speak to them.
 * @is_debug: it guards its objects and holds freed ones back, and has no caches
 * @quarantine: NULL, or the blocks that it does not reuse for now
 * @origin: for a snapshot, which zone it is of, whether it is from oz_snapshot_raw(), and if so, the
 *	refs of the objects that calls were carrying
 * @readers: how many calls are reading this copy, or -1 while it is being refilled
 * @migration: NULL, or the load whose hooks are reading this as their old zone
 * @fd: the client's descriptor, or -1 once that is known to be lost
 * @held: the back end's other descriptors, and their oz_os_file_id(), or 0 where there is none
 * @fork_error: why this child of fork() has no client, or 0
 * @ready: opening has finished; under oz_lock()
 * @link: in the process's list; under oz_lock()
 * @lost_calls: how many could not be made, since the back end has died
 * @marks_asked: how many times it has asked the back end to mark regions
 * @states: by layer, NULL until its first use
 * @flat_types: a bit for each type whose objects this client has found to have no containers
 *
 * fork() clears the two offsets and @registered_id. The slow paths set them again, under
 * oz_lock() and only while no fork is pending.
 */
struct oz_zone {
	struct oz_mapping mapping;
	const unsigned char *block_map;
	_Atomic uintptr_t cache_offset;
	atomic_bool *marked;
	atomic_bool *fast_marked;
	uint32_t busy[2];
	uint32_t size;
	unsigned int flags;
	struct oz_view *view;
	struct oz_placement_ *placement;
	size_t block_map_bytes;
	const struct oz_status *status;
	struct oz_annex_window *_Atomic annex;
	struct oz_door *_Atomic door;
	struct oz_tally *_Atomic common_tally;

	uint64_t address;
	struct oz_zone *next_fixed;

	uint64_t id;
	uint32_t client;
	atomic_bool is_registered;
	_Atomic uint32_t registered_id;
	_Atomic uintptr_t holder_offset;
	uint32_t serial;
	atomic_bool has_first_busy;
	atomic_bool has_pointers;

	const struct oz_backend *backend;
	void *backend_state;
	uint32_t reason;
	unsigned int checkers;
	bool is_debug;
	struct oz_quarantine *quarantine;
	struct {
		const struct oz_backend *backend;
		uint64_t id;
		bool is_raw;
		struct oz_array gifts;
	} origin;
	_Atomic int32_t readers;
	const struct oz_migration *migration;
	atomic_int fd;
	struct {
		atomic_int fd;
		uint64_t id;
	} held[3];
	int fork_error;
	bool ready;
	LIST_ENTRY(oz_zone) link;

	_Atomic uint32_t lost_calls;
	_Atomic uint32_t marks_asked;
	void *_Atomic states[OZ_LAYERS];
	atomic_uchar flat_types[0x8000 / CHAR_BIT];
};

/* Tell a checker of threads that what came before is ordered with what others do afterwards, and the reverse. */
static inline void oz_checker_order(const struct oz_zone *zone)
{
	if (unlikely(zone->checkers)) {
		oz_os_checker_acquire();
		oz_os_checker_release();
	}
}

/* The flags that say how a client uses a zone, and not which zone. */
#define OZ_CLIENT_FLAGS (OZ_RDONLY | OZ_EXACT | OZ_ANYWHERE)

/* fixed.c */
int oz_fixed_check(uint64_t address, uint64_t size);
int oz_fixed_map(struct oz_zone *zone);
void oz_fixed_unmap(struct oz_zone *zone);

static inline bool oz_is_fixed(const struct oz_zone *zone)
{
	return zone->address && !(zone->flags & (OZ_ANYWHERE | OZ_VIEW));
}

/* frozen.c */
int oz_cmd_await_restore(struct oz_zone *zone);
int oz_backend_call_again(struct oz_zone *zone, unsigned int command, void *arg);

static inline int oz_backend_call_by(struct oz_zone *zone, int (*call)(struct oz_zone *, unsigned int, void *),
				     unsigned int command, void *arg)
{
	int ret;

	oz_fork_catch_up();
	oz_checker_order(zone);
	ret = call(zone, command, arg);
	if (unlikely(ret == -EINPROGRESS))
		ret = oz_backend_call_again(zone, command, arg);
	oz_checker_order(zone);
	return ret;
}

/* A command that needs the zone's blocks or names waits for a restore to end. */
static inline int oz_backend_call(struct oz_zone *zone, unsigned int command, void *arg)
{
	return oz_backend_call_by(zone, zone->backend->call, command, arg);
}

/* For a call within one that has a timeout. After -ETIMEDOUT it may still take effect. */
static inline int oz_backend_call_briefly(struct oz_zone *zone, unsigned int command, void *arg)
{
	return oz_backend_call_by(zone, zone->backend->call_briefly ?: zone->backend->call, command, arg);
}

/* 0, -EINPROGRESS during a restore, or -ENOTRECOVERABLE if one has been left unfinished. */
static inline int oz_cmd_restore_state(const struct oz_zone *zone)
{
	uint32_t restorer = zone->status ? zone->status->restorer : 0;

	if (likely(!restorer))
		return 0;
	return restorer == OBJZONE_RESTORER_GONE ? -ENOTRECOVERABLE : -EINPROGRESS;
}

/* How many restores have finished. */
static inline uint32_t oz_restores(const struct oz_zone *zone)
{
	return zone->status ? zone->status->restores : 0;
}

/* Whether a restore may have changed anything that the caller has read since oz_restores() gave @restores. */
static inline bool oz_is_restored_since(const struct oz_zone *zone, uint32_t restores)
{
	/* Pairs with the barrier in ozc_cmd_freeze(). */
	atomic_thread_fence(memory_order_acquire);
	return unlikely(oz_cmd_restore_state(zone) || oz_restores(zone) != restores);
}

/* Every zone but a copy has. */
static inline bool oz_zone_has_clients(const struct oz_zone *zone)
{
	return zone->backend->flag;
}

/* Whether other processes can be its clients, as on the module or a keeper. */
static inline bool oz_zone_is_shared(const struct oz_zone *zone)
{
	return zone->backend->connect;
}

/* Forget @zone's descriptor if the program has closed it. Needs oz_lock(). */
static inline void oz_zone_check_fd(struct oz_zone *zone)
{
	if (zone->ready && oz_zone_is_shared(zone) && !zone->backend->owns_fd(zone))
		zone->fd = -1;
}

/* Whether two clients, or one and the same, are of one zone. */
static inline bool oz_is_same_zone(const struct oz_zone *a, const struct oz_zone *b)
{
	return a->backend == b->backend && a->id == b->id;
}

/* A layer's state, or NULL if it has none yet. Pairs with the swap in oz_layer_attach(). */
static inline void *oz_layer_peek(const struct oz_zone *zone, enum oz_layer_id id)
{
	return atomic_load_explicit(&zone->states[id], memory_order_acquire);
}

/* Declares a pin that ends with its scope. Give it to oz_pin() at most once. */
#define OZ_SCOPED_PIN(name) struct oz_pin name OZ_CLEANUP(oz_unpin) = { 0 }

/* In the functions that open a zone, a budget of 0 asks for the whole mapping. */
static inline unsigned int oz_flags_besides_view(unsigned int flags, size_t budget)
{
	return budget ? flags & ~OZ_VIEW_DEBUG : flags;
}

/* backend/ */
extern const struct oz_backend oz_keeper_backend, oz_local_backend, oz_copy_backend;

/* backend/module.c, or in the DLL backend/wine.c */
extern const struct oz_backend oz_module_backend;
uint32_t oz_module_reason(void);
int oz_backend_prepare(const char *name, const struct oz_backend *insisted);

/* bytes.c */
typedef int oz_chunk_visitor(void *bytes, size_t size, void *arg);

bool oz_has_no_holes(const struct oz_zone *zone, oz_handle handle, size_t size);
struct objzone_range oz_hole_find(struct oz_zone *zone, uint32_t offset, uint32_t length);
int oz_chunks_visit(struct oz_zone *zone, oz_handle handle, size_t size, oz_chunk_visitor *visit,
		    void *arg);
int oz_chunks_read(struct oz_zone *zone, oz_handle handle, size_t size, oz_chunk_visitor *visit,
		   void *arg);
int oz_bytes_read(struct oz_zone *zone, oz_handle handle, void *to, size_t size);
int oz_bytes_read_sparse(struct oz_zone *zone, oz_handle handle, void *zeros, size_t size);
int oz_bytes_write(struct oz_zone *zone, oz_handle handle, const void *from, size_t size);
int oz_bytes_copy(struct oz_zone *zone, oz_handle to, oz_handle from, size_t size);
void oz_clear(struct oz_zone *zone, void *bytes, size_t size);
int oz_bytes_clear(struct oz_zone *zone, oz_handle handle, size_t size);

/* choose.c */
int oz_backend_choose(const char *name, unsigned int flags, struct oz_choice *choice);
int oz_zones_list(struct oz_array *zones);

/* copy.c */
struct oz_zone *oz_copy_create(uint32_t size, uint32_t mapped, uint64_t address);
struct oz_zone *oz_copy_read_begin(struct oz_zone *zone);
void oz_copy_read_end(struct oz_zone **copy);
bool oz_copy_refill_begin(struct oz_zone *copy, uint64_t deadline);
int oz_copy_add_name(struct oz_zone *copy, const struct objzone_entry *entry);
void oz_copy_forget_names(struct oz_zone *copy);
int oz_copy_enlarge(struct oz_zone *copy, uint32_t mapped);
uint32_t oz_reported_size(const struct oz_zone *zone);
int oz_copy_unseal(struct oz_zone *copy);
int oz_copy_seal(struct oz_zone *copy, uint32_t last_client, uint32_t last_serial);
int oz_local_seal(struct oz_zone *zone);

/* explain.c */
#define OZ_KEEPER_REMEDY "install or ship this release's objzone-keeper, or set OBJZONE_KEEPER to its path"
#define OZ_HALF_RESTORED "a restore did not finish, and has left half a world; oz_restore() the zone again"
#define OZ_LOCKED_CAUSE "this process locks all its memory with mlockall(), and is at its RLIMIT_MEMLOCK; raise that"

int oz_fail_call(const struct oz_zone *zone, int error, const char *action) OZ_FAILS;
const char *oz_reason_text(uint32_t reason);
int oz_fail_device(int error) OZ_FAILS;
int oz_fail_protocol(const char *other, uint32_t protocol, const char *remedy) OZ_FAILS;
int oz_fail_connect(int error, int from_fd) OZ_FAILS;
int oz_fail_remove(int error, const char *name) OZ_FAILS;
int oz_fail_no_zone(const char *name, const char *directory) OZ_FAILS;
int oz_fail_bind(int error, const struct objzone_bind *bind) OZ_FAILS;

/* fork.c */
int oz_process_init(void);
uint32_t oz_process_next_serial(void);
int oz_process_add(struct oz_zone *zone, int from_fd);
void oz_process_claim_held(struct oz_zone *zone);
int oz_process_attach(struct oz_zone *zone);
int oz_process_share(struct oz_zone *zone, bool readonly);
void oz_process_remove(struct oz_zone *zone);

/* layer.c */
void *oz_layer_attach(struct oz_zone *zone, const struct oz_layer *layer);
void oz_layer_forked(struct oz_zone *zone, enum oz_layer_id id);
void oz_layers_forked(struct oz_zone *zone);
void oz_layers_close(struct oz_zone *zone);
void oz_layers_destroy(struct oz_zone *zone);

/* mapping.c */
int oz_zone_map(struct oz_zone *zone, size_t budget);
int oz_zone_map_status(struct oz_zone *zone);
void oz_zone_unmap(struct oz_zone *zone);

/* marks.c */
int oz_marks_start(struct oz_zone *zone);
int oz_marks_add(struct oz_zone *zone, uint32_t offset);
void oz_marks_note(struct oz_zone *zone, uint32_t offset, uint32_t length);
int oz_marks_hide(struct oz_zone *zone);
void oz_marks_show(struct oz_zone *zone);
void oz_marks_destroy(struct oz_zone *zone);

/* Any @offset will do, and one outside the zone gives false. marks.c has the ordering. */
static inline bool oz_is_marked(const struct oz_zone *zone, uint32_t offset)
{
	return atomic_load_explicit(&zone->marked[offset >> OBJZONE_REGION_SHIFT], memory_order_relaxed);
}

/* placement.c */
int oz_placement_add(struct oz_zone *zone);
void oz_placement_take(struct oz_zone *zone, struct oz_zone *from);
void oz_placement_remove(struct oz_zone *zone);

/* view.c */
int oz_view_create(struct oz_zone *zone, size_t budget);
void *oz_do_pin(struct oz_zone *zone, oz_handle handle, size_t length, struct oz_pin *pin);
void oz_view_destroy(struct oz_view *view);
oz_handle oz_view_handle_of(struct oz_view *view, const void *address, size_t size);

/* zone.c */
struct oz_zone *oz_zone_connect(const struct oz_backend *backend, int from_fd, unsigned int flags);
struct oz_zone *oz_zone_or_close(struct oz_zone *zone, int ret);
int oz_bind_init(struct objzone_bind *bind, const char *name, unsigned int flags);
struct oz_zone *oz_zone_bind(const struct oz_choice *choice, struct objzone_bind *bind, unsigned int flags,
			     size_t budget);
struct oz_zone *oz_zone_adopt(int fd, unsigned int flags, size_t budget);
int oz_zone_share(struct oz_zone *zone, unsigned int flags);
int oz_view_check(size_t budget, unsigned int flags);

#endif /* OZ_ZONE_PRIVATE_H */
