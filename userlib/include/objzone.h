/* SPDX-License-Identifier: MIT */
/*
 * objzone: one heap of objects for 32-bit and 64-bit processes.
 *
 * A call that fails returns 0, NULL or -1, sets errno, and leaves a sentence for
 * oz_last_error(). Every call is thread-safe, and only oz_core_include() is
 * async-signal-safe. After fork() the child is a client of its own on every zone
 * that was open, except that it has a copy of each local one.
 */
#ifndef OBJZONE_H
#define OBJZONE_H

#include <stddef.h>
#include <stdint.h>

#define OZ_VERSION "2.0.0"

/* Names that end in an underscore are the headers' own: do not use them. */
#if defined(_MSC_VER) && !defined(__clang__)
/* Microsoft's compiler has no GNU extensions. It aligns 64-bit fields to 8 bytes by itself. */
#define OZ_MSVC_
#define OZ_ATTRIBUTE_(list)
#define OZ_MSVC_ALIGN_(bytes) __declspec(align(bytes))
#else
#define OZ_ATTRIBUTE_(list) __attribute__(list)
#define OZ_MSVC_ALIGN_(bytes)
#endif

/* On Windows, objzone.def says what is exported. */
#ifdef _WIN32
#define OZ_API
#else
#define OZ_API __attribute__((__visibility__("default")))
#endif

/* The library exports these too. Before C99, GNU C spelt that the other way round. */
#ifdef _MSC_VER
#define OZ_INLINE static __inline
#elif defined(__GNUC_GNU_INLINE__) && !defined(__cplusplus)
#define OZ_INLINE OZ_API extern __inline__
#else
#define OZ_INLINE OZ_API __inline__
#endif

/* Some 32-bit ABIs align 64-bit fields to 4 bytes, which would change a shared struct. */
#if UINTPTR_MAX == UINT32_MAX && !defined(OZ_MSVC_)
#define OZ_ALIGN64 __attribute__((__aligned__(8)))
#else
#define OZ_ALIGN64
#endif

#ifdef __cplusplus
#define OZ_C_BEGIN_ extern "C" {
#define OZ_C_END_ }
#else
#define OZ_C_BEGIN_
#define OZ_C_END_
#endif

/*
 * Each header lies between these, so that the program's packing and visibility do not
 * reach its structs. The warnings are that gcc's -fpack-struct overrides the pragma, and
 * in C++, that a function has the name of a struct.
 */
#ifdef _MSC_VER
#define OZ_BEGIN_ __pragma(pack(push, 16)) OZ_C_BEGIN_
#define OZ_END_ OZ_C_END_ __pragma(pack(pop))
#else
#define OZ_BEGIN_ \
	_Pragma("GCC diagnostic push") \
	_Pragma("GCC diagnostic ignored \"-Wpragmas\"") \
	_Pragma("GCC diagnostic ignored \"-Wshadow\"") \
	_Pragma("GCC visibility push(default)") \
	_Pragma("pack(push, 16)") \
	OZ_C_BEGIN_
#define OZ_END_ \
	OZ_C_END_ \
	_Pragma("pack(pop)") \
	_Pragma("GCC visibility pop") \
	_Pragma("GCC diagnostic pop")
#endif

/* For -fpack-struct, a member whose alignment causes padding states that alignment. */
#define OZ_PADDED_(type) OZ_ATTRIBUTE_((__aligned__(__alignof__(type))))

/*
 * Naming the calling convention on each function and callback would change its type, and its
 * users' symbols in C++, even with default flags. So another convention is refused instead.
 */
#if (defined(__i386__) || defined(__x86_64__)) && !defined(OZ_MSVC_)
#if defined(__i386__) || defined(_WIN32)
typedef __attribute__((__cdecl__)) void oz_convention_(int);
#else
typedef __attribute__((__sysv_abi__)) void oz_convention_(int);
#endif
#define OZ_CONVENTION_ "objzone needs the default calling convention: build this file without -mrtd or -mabi=ms"
#ifndef __cplusplus
__extension__ _Static_assert(__builtin_types_compatible_p(oz_convention_ *, void (*)(int)), OZ_CONVENTION_);
#elif __cplusplus >= 201103L && (__GNUC__ >= 10 || defined(__clang__))
static_assert(__is_same(oz_convention_ *, void (*)(int)), OZ_CONVENTION_);
#endif
#endif

OZ_BEGIN_

/* A word of a lock. In C++, copying a struct gives the copy a free lock, and assigning one leaves its lock alone. */
#if defined(__cplusplus) && __cplusplus >= 201103L
struct oz_lock_word_ {
	uint32_t bits;

	oz_lock_word_() = default;
	constexpr oz_lock_word_(uint32_t initial) noexcept : bits(initial) {}
	constexpr oz_lock_word_(const oz_lock_word_ &) noexcept : bits(0) {}
	oz_lock_word_ &operator=(const oz_lock_word_ &) noexcept { return *this; }
	operator uint32_t() const noexcept { return bits; }
};
#define OZ_BITS_OF_(word) (&(word).bits)
#else
typedef uint32_t oz_lock_word_;
#define OZ_BITS_OF_(word) (&(word))
#endif

/* A byte's offset in its zone, plus one. 0 is NULL. */
typedef uint32_t oz_handle;

/* An object's handle, in the low half, and its serial number. 0 is NULL. */
typedef uint64_t oz_ref OZ_ALIGN64;

#define OZ_NAME_MAX	255	/* bytes of UTF-8 */

/* For oz_open(). */
#define OZ_CREATE	0x0001U	/* create the zone if there is none of this name */
#define OZ_EXCL		0x0002U	/* with OZ_CREATE: fail if there is one */
#define OZ_PRIVATE	0x0004U	/* create a zone with no name; see oz_share() */
#define OZ_KEEP		0x0008U	/* the zone outlasts its clients, until oz_remove() */
#define OZ_RDONLY	0x0010U	/* this client cannot change the zone */
#define OZ_COMMIT	0x0020U	/* when creating, get all the memory now or fail */
#define OZ_MODULE	0x0040U	/* use only the kernel module */
#define OZ_KEEPER	0x0080U	/* use only a keeper process */
#define OZ_EXACT	0x0100U	/* no per-thread caches: always the exact first fit */
#define OZ_LOCAL	0x0800U	/* create a zone that lives in this process alone */
#define OZ_ANYWHERE	0x10000U /* map it wherever there is room, even if it has an address; see <objzone/native.h> */

/* For oz_alloc(). */
#define OZ_ZERO		0x1000U	/* clear the payload, as is done anyway */
#define OZ_OWNED	0x2000U	/* the object ends with this client */
#define OZ_UNINIT	0x4000U	/* do not clear it: a freed object's bytes stay until they are overwritten */
#define OZ_UNLOGGED	0x8000U	/* a scratch object, which no transaction's rollback frees or brings back */

struct oz_zone;

/* How every struct oz_zone begins. It is here for the inline functions only. */
struct oz_mapping {
	char *base OZ_PADDED_(char *);
	uint32_t size;
};

/* For them too: what they do beyond the mapping, which in a view is everywhere. */
OZ_API OZ_ATTRIBUTE_((__cold__)) void *oz_ptr_unmapped(const struct oz_zone *zone, oz_handle handle);
OZ_API OZ_ATTRIBUTE_((__cold__, __pure__)) oz_handle oz_handle_unmapped(const struct oz_zone *zone,
									const void *ptr);

/**
 * oz_open() - open or create a zone, and map it
 * @name: one of this user's zones, or NULL for the default zone, which is
 *	created when needed. NULL with OZ_PRIVATE or OZ_LOCAL.
 * @size: the size of a new zone, and the least that an existing one may have.
 *	0 means the default size, or any. Pages cost memory only once touched.
 * @flags: OZ_CREATE, OZ_EXCL, OZ_PRIVATE, OZ_KEEP, OZ_RDONLY, OZ_COMMIT, OZ_EXACT,
 *	OZ_ANYWHERE, and one of OZ_MODULE, OZ_KEEPER and OZ_LOCAL
 *
 * A new zone goes to the module if that is there, and otherwise to a keeper, which this starts.
 * With OZ_LOCAL it needs neither, and lives in this process's own memory.
 *
 * Return: a new client of the zone, or NULL; errno is EPROTO if the module or the keeper is
 * of a release with another protocol.
 */
OZ_API struct oz_zone *oz_open(const char *name, uint64_t size, unsigned int flags);

/**
 * oz_backend() - what holds a zone
 * @zone: the zone
 *
 * Return: OZ_MODULE, OZ_KEEPER or OZ_LOCAL, or 0 for a zone from oz_save_open() or oz_snapshot().
 */
OZ_API unsigned int oz_backend(const struct oz_zone *zone);

/**
 * oz_share() - make a descriptor that gives another process access to a zone
 * @zone: the zone
 * @flags: 0 or OZ_RDONLY
 *
 * The descriptor is close-on-exec, and keeps the zone alive but not the caller's
 * owned objects. It works across users and without the device node.
 *
 * Return: the descriptor, for oz_open_fd(), or -1.
 */
OZ_API int oz_share(struct oz_zone *zone, unsigned int flags);

/**
 * oz_open_fd() - open the zone behind a descriptor
 * @fd: from oz_share(), or any open /dev/objzone. The caller still closes it.
 * @flags: OZ_RDONLY, OZ_EXACT, OZ_ANYWHERE
 *
 * Return: a new client of the zone, or NULL.
 */
OZ_API struct oz_zone *oz_open_fd(int fd, unsigned int flags);

/**
 * oz_close() - unmap a zone, and free the objects that this client owns
 * @zone: the zone, which no other thread may be using, or NULL
 */
OZ_API void oz_close(struct oz_zone *zone);

/**
 * oz_remove() - take a zone's name away, so that it ends with its last client
 * @name: the zone that oz_open() would find with no flags, or NULL for the default zone
 *
 * Return: 0 or -1.
 */
OZ_API int oz_remove(const char *name);

/**
 * oz_size_for() - a zone size at which allocation cannot run out of space
 * @objects: the most objects that live at once
 * @max_size: the largest size that is ever asked for
 * @threads: the most threads that allocate or free, summed over all clients without
 *	OZ_EXACT
 *
 * Return: the size, or 0 if no zone is that large. Test for that, since to oz_open()
 * a size of 0 means the default.
 */
OZ_API uint64_t oz_size_for(uint32_t objects, uint32_t max_size, uint32_t threads);

/**
 * oz_alloc() - allocate an object of zeros, aligned to 16 bytes
 * @zone: the zone
 * @size: in bytes; 0 is legal
 * @flags: OZ_OWNED, OZ_UNINIT, OZ_UNLOGGED
 *
 * Return: its handle, or 0.
 */
OZ_API oz_handle oz_alloc(struct oz_zone *zone, size_t size, unsigned int flags);

/**
 * oz_realloc() - change an object's size, keeping its bytes, type, owner and names
 * @zone: the zone
 * @object: the object, or 0 to allocate an unowned one
 * @size: the new size; 0 does not free
 * @flags: OZ_UNINIT does not clear the added bytes
 *
 * If the handle changes, the old object has been freed, and its refs are stale.
 * A typed object cannot become smaller than its type, or move if it has containers. Without OZ_EXACT, an object of
 * 16 KiB or more that grows by less than half does so in place if the space above it is free.
 *
 * Return: the handle, or 0 with the object unchanged.
 */
OZ_API oz_handle oz_realloc(struct oz_zone *zone, oz_handle object, size_t size,
			    unsigned int flags);

#define OZ_ALIGN_MAX 0x10000U

/**
 * oz_alloc_aligned() - oz_alloc() at a multiple of more than 16 bytes
 * @zone: the zone
 * @size: as for oz_alloc()
 * @alignment: a power of two, up to OZ_ALIGN_MAX. A view gives at most that of a page.
 * @flags: as for oz_alloc()
 *
 * The object stays aligned through oz_realloc(), saves and migrations. No cache has such a block,
 * so this costs a call to the back end.
 *
 * Return: as oz_alloc().
 */
OZ_API oz_handle oz_alloc_aligned(struct oz_zone *zone, size_t size, size_t alignment, unsigned int flags);

/**
 * oz_free() - free an object and the contents of its containers, whoever allocated or owns it
 * @zone: the zone
 * @object: its handle; 0 does nothing
 *
 * Return: 0, or -1 with errno ENOENT (already freed, or never allocated), EINVAL
 * (inside an object), ERANGE (outside the zone), EUCLEAN (damaged header), EACCES
 * (the library's own), EROFS (a read-only client) or ENOTSUP (it has containers, and this is a view).
 */
OZ_API int oz_free(struct oz_zone *zone, oz_handle object);

/**
 * oz_free_ptr() - oz_free() by address
 * @zone: the zone
 * @ptr: the object's address in this mapping; NULL does nothing
 *
 * Return: 0 or -1.
 */
OZ_API int oz_free_ptr(struct oz_zone *zone, void *ptr);

/**
 * oz_alloc_many() - allocate many objects, all or none
 * @zone: the zone
 * @sizes: of each, in bytes
 * @count: how many
 * @flags: as for oz_alloc(). Without OZ_OWNED, a kill in mid-call leaves some allocated.
 * @objects: gets their handles, or after a failure, zeros
 *
 * Return: 0, or -1 with the errors of oz_alloc(). The message names the item that failed.
 */
OZ_API int oz_alloc_many(struct oz_zone *zone, const size_t *sizes, size_t count, unsigned int flags,
			 oz_handle *objects);

/**
 * oz_free_many() - free many objects, and go on past any bad handle
 * @zone: the zone
 * @objects: their handles, in any order; a 0 does nothing
 * @count: how many
 *
 * Return: 0, or -1 with oz_free()'s errno for the first bad handle, which the message names.
 */
OZ_API int oz_free_many(struct oz_zone *zone, const oz_handle *objects, size_t count);

/**
 * oz_flush() - give the blocks in this thread's cache back to the zone
 * @zone: the zone
 *
 * No program needs this for room, since the zone takes cached blocks back by itself. It makes
 * the thread's next objects go to the lowest free places.
 *
 * Return: 0 or -1.
 */
OZ_API int oz_flush(struct oz_zone *zone);

/**
 * oz_trim() - empty all caches, then give every wholly free page back to the system
 * @zone: the zone
 *
 * Return: 0 or -1.
 */
OZ_API int oz_trim(struct oz_zone *zone);

/**
 * oz_ptr() - the address of a handle in this process
 * @zone: the zone
 * @handle: of an object or of any byte in one
 *
 * Return: the address; NULL for 0; or NULL with errno ERANGE (outside the zone) or
 * ENOTSUP (a view).
 */
OZ_INLINE void *oz_ptr(const struct oz_zone *zone, oz_handle handle)
{
	const struct oz_mapping *mapping = (const struct oz_mapping *)(const void *)zone;

	if (handle - 1 < mapping->size)
		return mapping->base + (handle - 1);
	return handle ? oz_ptr_unmapped(zone, handle) : NULL;
}

/**
 * oz_handle_of() - the handle of an address in this process
 * @zone: the zone
 * @ptr: any address; in a view, a pinned one
 *
 * Return: the handle, or 0 if @ptr is outside the zone.
 */
OZ_INLINE oz_handle oz_handle_of(const struct oz_zone *zone, const void *ptr)
{
	const struct oz_mapping *mapping = (const struct oz_mapping *)(const void *)zone;
	uintptr_t offset = (uintptr_t)ptr - (uintptr_t)mapping->base;

	return offset < mapping->size ? (oz_handle)offset + 1 : oz_handle_unmapped(zone, ptr);
}

/**
 * oz_size_of() - the size that an object was given
 * @zone: the zone
 * @object: the object
 *
 * Return: the size, or -1 with the errors of oz_free().
 */
OZ_API int64_t oz_size_of(struct oz_zone *zone, oz_handle object);

/**
 * oz_ref_of() - make a reference that notices when its object is freed
 * @zone: the zone
 * @object: the object
 *
 * Return: the ref, or 0 with the errors of oz_free().
 */
OZ_API oz_ref oz_ref_of(struct oz_zone *zone, oz_handle object);

/**
 * oz_ref_handle() - the handle behind a ref
 * @zone: the zone
 * @ref: the ref
 *
 * Return: the handle, or 0 with errno ESTALE if the object has been freed.
 */
OZ_API oz_handle oz_ref_handle(struct oz_zone *zone, oz_ref ref);

/**
 * oz_ref_free() - free a ref's object, and never a later one in its place
 * @zone: the zone
 * @ref: the ref; 0 does nothing
 *
 * Return: 0, or -1 with errno ESTALE if the object has been freed.
 */
OZ_API int oz_ref_free(struct oz_zone *zone, oz_ref ref);

/**
 * oz_client_id() - this client's id, which no other client of the zone ever has
 * @zone: the zone
 *
 * The one exception is a read-only client's id from 2^30 up, which may be given out
 * again after 2^30 more such clients.
 *
 * Return: the id. A child of fork() has a new one, or 0 if it could not get one.
 */
OZ_API uint32_t oz_client_id(const struct oz_zone *zone);

/**
 * oz_flags() - how a zone is open
 * @zone: the zone
 *
 * Return: those of OZ_RDONLY, OZ_EXACT, OZ_COMMIT, OZ_VIEW and OZ_VIEW_DEBUG that hold.
 */
OZ_API unsigned int oz_flags(const struct oz_zone *zone);

/**
 * oz_owner_of() - who owns an object
 * @zone: the zone
 * @object: the object
 *
 * Return: a client id, an arena, 0 for nobody, or -1.
 */
OZ_API int32_t oz_owner_of(struct oz_zone *zone, oz_handle object);

/**
 * oz_owner_take() - make an unowned object end with this client
 * @zone: the zone
 * @object: the object
 *
 * Return: 0, or -1 with errno EBUSY if another client owns it.
 */
OZ_API int oz_owner_take(struct oz_zone *zone, oz_handle object);

/**
 * oz_owner_give() - make an object end with another client, or with an arena
 * @zone: the zone
 * @object: an object that no other client owns
 * @client: the new owner's oz_client_id(), or the arena
 *
 * Return: 0, or -1 with errno ESRCH if that client is gone.
 */
OZ_API int oz_owner_give(struct oz_zone *zone, oz_handle object, uint32_t client);

/**
 * oz_owner_drop() - make an object last until it is freed
 * @zone: the zone
 * @object: an object that no other client owns
 *
 * Return: 0 or -1.
 */
OZ_API int oz_owner_drop(struct oz_zone *zone, oz_handle object);

/**
 * struct oz_stat - the state of a zone. A block is an object's header, payload and padding.
 * @size: of the zone
 * @objects: live objects, without the library's own: types, symbols, ports, pools, bodies,
 *	and the storage of containers
 * @object_bytes: the sizes that they were given
 * @used_bytes: the blocks of live objects and of the library's own
 * @cached_bytes: blocks that are no objects but cannot be reused yet, as with OBJZONE_DEBUG
 * @damaged_bytes: blocks that wait for oz_repair()
 * @free_bytes: all the rest, which includes what threads cache
 * @free_blocks: the number of gaps
 * @largest_free: the largest gap
 * @high_water: the end of the highest block there has been
 * @resident_bytes: the zone's pages that are in memory
 * @metadata_bytes: the back end's memory that describes the zone
 * @clients: the number of clients
 * @reserved: zero
 */
struct oz_stat {
	uint64_t size;
	uint64_t objects;
	uint64_t object_bytes;
	uint64_t used_bytes;
	uint64_t cached_bytes;
	uint64_t damaged_bytes;
	uint64_t free_bytes;
	uint64_t free_blocks;
	uint64_t largest_free;
	uint64_t high_water;
	uint64_t resident_bytes;
	uint64_t metadata_bytes;
	uint64_t clients;
	uint64_t reserved[11];
};

/**
 * oz_stat() - count what a zone holds, by reading every header
 * @zone: the zone
 * @stat: the result, which is exact if nobody changes the zone meanwhile
 *
 * Return: 0 or -1.
 */
OZ_API int oz_stat(struct oz_zone *zone, struct oz_stat *stat);

/**
 * oz_check() - check every header against the back end's record of the blocks
 * @zone: the zone, which others may go on using
 *
 * Return: 0, or -1 with errno EUCLEAN. The message names the first damaged
 * object and its lower neighbour, the likely cause.
 */
OZ_API int oz_check(struct oz_zone *zone);

/**
 * oz_repair() - release every block that oz_check() would report
 * @zone: the zone. Nobody may use the damaged objects afterwards.
 *
 * It also releases the storage of containers whose object has been freed, and empties damaged containers.
 * One that was copied by memcpy() gets contents of its own. To mend a container it pauses the zone,
 * as oz_save() does.
 *
 * Return: how many blocks and containers it has released or mended, or -1.
 */
OZ_API int oz_repair(struct oz_zone *zone);

/**
 * oz_save() - write a zone's live objects, types and names to a file
 * @zone: the zone
 * @path: replaced in one step, once the new file is on disk
 *
 * It waits until no other thread holds a mutex or is in a transaction, and holds such threads back
 * while it copies the zone in memory. See also <objzone/save.h>. Link with -lz.
 *
 * Return: 0, or -1 with the old file as it was, unless only the last step failed, which syncs the directory.
 * errno is EAGAIN if a lock was not released within a second, and EUCLEAN if the zone needs oz_repair().
 */
OZ_API int oz_save(struct oz_zone *zone, const char *path);

/**
 * oz_load() - make a new zone from a save, with the same handles and refs
 * @path: the save, written in either width. Its objects load unowned, or in their arenas.
 * @name: the new zone's, as for oz_open(). Nobody sees it before it is whole.
 * @flags: OZ_PRIVATE, OZ_KEEP, OZ_RDONLY, OZ_COMMIT, OZ_EXACT, OZ_MODULE, OZ_KEEPER, OZ_LOCAL,
 *	OZ_ANYWHERE. OZ_CREATE and OZ_EXCL are implied.
 *
 * Return: a client of the zone, or NULL. errno is EMEDIUMTYPE (not a save), ENOTSUP
 * (a newer format), ENODATA (truncated), EBADMSG (damaged) or EEXIST (@name).
 */
OZ_API struct oz_zone *oz_load(const char *path, const char *name, unsigned int flags);

/**
 * oz_last_error() - why this thread's last failed call failed, and what to do
 *
 * Return: one line of printable UTF-8, valid until this thread's next failure.
 */
OZ_API const char *oz_last_error(void);

/**
 * oz_link_fail() - in a linked function or a hook, tell the caller why it fails
 * @error: an errno
 * @message: the cause. Without this, it is the library's last one or strerror()'s.
 *
 * Return: -1.
 */
OZ_API int oz_link_fail(int error, const char *message);

/**
 * oz_version() - the OZ_VERSION of the library in use, which may be later than the headers'
 *
 * Return: a string like "2.0.0".
 */
OZ_API const char *oz_version(void);

OZ_END_

#endif /* OBJZONE_H */
