/* SPDX-License-Identifier: MIT */
/*
 * A user program as the platform of kmod/core, which one thread at a time may run there: a keeper,
 * or the library. kmod/core/platform.h has the contract, and declares the few functions that
 * each of them defines itself.
 */
#ifndef OZC_PLATFORM_H
#define OZC_PLATFORM_H

#include <limits.h>

#include "base/private.h"

typedef __u8 u8;
typedef __u16 u16;
typedef __u32 u32;
typedef __u64 u64;

/* The zone and its map are each mapped whole, so this need not be the system's page size. */
#define OZC_PAGE_SIZE		4096U

#define ozc_assert(condition)	oz_assert(condition)

#ifndef __always_inline
#define __always_inline		inline __attribute__((always_inline))
#endif

#define U32_MAX			UINT32_MAX
#define BIT(n)			(1UL << (n))
#define DIV_ROUND_UP(n, d)	(((n) + (d) - 1) / (d))
#define min(a, b)		({ __auto_type a_ = (a); __auto_type b_ = (b); a_ < b_ ? a_ : b_; })
#define max(a, b)		({ __auto_type c_ = (a); __auto_type d_ = (b); c_ > d_ ? c_ : d_; })
#define min_t(type, a, b)	min((type)(a), (type)(b))
#define max_t(type, a, b)	max((type)(a), (type)(b))
#define container_of(ptr, type, member)	((type *)((char *)(ptr) - offsetof(type, member)))
#define array_index_nospec(index, size)	(index)
#define IS_ERR_OR_NULL(ptr)	(!(ptr) || IS_ERR(ptr))

static inline u32 __ffs64(u64 word)
{
	return (u32)__builtin_ctzll(word);
}

static inline u32 hweight64(u64 word)
{
	return (u32)__builtin_popcountll(word);
}

static inline u32 fls64(u64 word)
{
	return word ? 64 - (u32)__builtin_clzll(word) : 0;
}

static inline void prefetchw(const void *address)
{
	__builtin_prefetch(address, 1);
}

static inline void cond_resched(void)
{
}

/* Other processes share the zone, so these are atomic, for 64 bits in a 32-bit program too. */
#define READ_ONCE(from)			__atomic_load_n(&(from), __ATOMIC_RELAXED)
#define WRITE_ONCE(to, value)		__atomic_store_n(&(to), value, __ATOMIC_RELAXED)
#define smp_load_acquire(ptr)		__atomic_load_n(ptr, __ATOMIC_ACQUIRE)
#define smp_store_release(ptr, value)	__atomic_store_n(ptr, value, __ATOMIC_RELEASE)
#define smp_mb()			__atomic_thread_fence(__ATOMIC_SEQ_CST)
#define smp_rmb()			__atomic_thread_fence(__ATOMIC_ACQUIRE)
#define smp_wmb()			__atomic_thread_fence(__ATOMIC_RELEASE)
#define cmpxchg(ptr, old, value)	__sync_val_compare_and_swap(ptr, old, value)

typedef _Atomic int atomic_t;

#define atomic_read(word)		atomic_load(word)
#define atomic_add(number, word)	((void)atomic_fetch_add(word, number))

#define GFP_KERNEL_ACCOUNT	0
#define kmalloc(size, gfp)	malloc(size)
#define kcalloc(n, size, gfp)	calloc(n, size)
#define kfree(ptr)		free(ptr)

struct list_head {
	struct list_head *next;
	struct list_head *prev;
};

#define list_first_entry(head, type, member) container_of((head)->next, type, member)

#define list_for_each_entry_safe(entry, after, head, member)				\
	for ((entry) = list_first_entry(head, __typeof__(*(entry)), member);		\
	     &(entry)->member != (head) &&						\
	     ((after) = list_first_entry(&(entry)->member, __typeof__(*(entry)), member));	\
	     (entry) = (after))

static inline void INIT_LIST_HEAD(struct list_head *head)
{
	head->next = head;
	head->prev = head;
}

static inline void list_add_tail(struct list_head *entry, struct list_head *head)
{
	*entry = (struct list_head){ head, head->prev };
	head->prev->next = entry;
	head->prev = entry;
}

static inline void list_del(struct list_head *entry)
{
	entry->prev->next = entry->next;
	entry->next->prev = entry->prev;
}

static inline void list_move_tail(struct list_head *entry, struct list_head *head)
{
	list_del(entry);
	list_add_tail(entry, head);
}

/* There is nobody to exclude. The flag only checks the core's use of the lock. */
struct ozc_lock {
	bool held;
};

static inline void ozc_lock_init(struct ozc_lock *lock)
{
	lock->held = false;
}

static inline void ozc_assert_locked(const struct ozc_lock *lock)
{
	ozc_assert(lock->held);
}

static inline int ozc_lock(struct ozc_lock *lock)
{
	ozc_assert(!lock->held);
	lock->held = true;
	return 0;
}

static inline void ozc_unlock(struct ozc_lock *lock)
{
	ozc_assert_locked(lock);
	lock->held = false;
}

#define ozc_lock_in_turn(lock)		ozc_lock(lock)
#define ozc_lock_uninterruptible(lock)	((void)ozc_lock(lock))

struct ozc_tree {
	void *root;
};

/* tsearch() keeps the links itself, so a node is only an address. */
struct ozc_tree_node {
	char unused;
};

typedef int (*ozc_compare_t)(const void *key, const struct ozc_tree_node *node);

struct ozc_tree_node *ozc_tree_find(struct ozc_tree *tree, const void *key, ozc_compare_t compare);
struct ozc_tree_node *ozc_tree_after(struct ozc_tree *tree, const void *key, ozc_compare_t compare);
int ozc_tree_add(struct ozc_tree *tree, struct ozc_tree_node *node, const void *key,
		 ozc_compare_t compare);
void ozc_tree_erase(struct ozc_tree *tree, struct ozc_tree_node *node, const void *key,
		    ozc_compare_t compare);

struct xarray {
	struct ozc_tree tree;
};

#define XA_FLAGS_ACCOUNT		0
#define XA_PRESENT			0
#define xa_init_flags(array, flags)	((array)->tree.root = NULL)
#define xa_lock(array)			((void)(array))
#define xa_unlock(array)		((void)(array))

/* A program that links the library may have functions of these names. */
#define xa_destroy	ozc_xa_destroy
#define xa_insert	ozc_xa_insert
#define xa_erase	ozc_xa_erase
#define xa_load		ozc_xa_load
#define xa_find_after	ozc_xa_find_after

void xa_destroy(struct xarray *array);
int xa_insert(struct xarray *array, unsigned long index, void *entry, int gfp);
void xa_erase(struct xarray *array, unsigned long index);
void *xa_load(struct xarray *array, unsigned long index);
void *xa_find_after(struct xarray *array, unsigned long *index, unsigned long last, int filter);

struct ozc_fit;

/* ozc_platform_grow_map() where the whole bitmap is mapped at @map. The index is from malloc(). */
int ozc_flat_map_grow(struct ozc_fit *fit, char *map, u32 end);

#endif /* OZC_PLATFORM_H */
