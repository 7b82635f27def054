/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * The contract between the core and the platform that it runs on: the module, a keeper or
 * the library. No other file of the core includes anything from outside it. The core's names
 * start with ozc_, so that they never collide with the library's. It never waits for a client
 * and never touches a caller's memory.
 *
 * The platform puts an <ozc_platform.h> on the include path, which provides:
 *
 * 1. These parts of the kernel's API, with the kernel's meaning:
 *
 *	types		u8, u16, u32, u64, bool, the errno values, <objzone_private.h>
 *	helpers		min, max, min_t, max_t, BIT, DIV_ROUND_UP, U32_MAX, ULONG_MAX,
 *			__ffs64, fls64, hweight64, container_of, static_assert, __always_inline,
 *			ARRAY_SIZE, array_index_nospec, <string.h>, cond_resched, prefetchw
 *	errors		ERR_PTR, PTR_ERR, IS_ERR, IS_ERR_OR_NULL, PTR_ERR_OR_ZERO
 *	ordering	READ_ONCE, WRITE_ONCE, smp_load_acquire, smp_store_release,
 *			smp_mb, smp_rmb, smp_wmb, cmpxchg, atomic_t, atomic_read, atomic_add
 *	memory		kmalloc, kcalloc, kfree, GFP_KERNEL_ACCOUNT
 *	lists		INIT_LIST_HEAD, list_add_tail, list_move_tail, list_del,
 *			list_first_entry, list_for_each_entry_safe
 *	xarrays		xa_init_flags, XA_FLAGS_ACCOUNT, xa_destroy, xa_insert, xa_erase,
 *			xa_load, xa_find_after, XA_PRESENT, xa_lock, xa_unlock
 *
 *    Clients use the zone while the core does, so the ordering must be real even on a
 *    platform that has one thread. The core is compiled with -fno-strict-aliasing.
 *
 * 2. OZC_PAGE_SIZE, the unit in which the zone and its block map are mapped, and
 *    ozc_assert(condition), which checks only in a build with OBJZONE_ASSERTS. No condition
 *    depends on a zone's bytes or on a client's arguments.
 *
 * 3. struct ozc_lock, which need not exclude anyone if one thread at a time runs the core:
 *
 *	void ozc_lock_init(lock)
 *	int ozc_lock(lock)			0, or -EINTR if the caller is being killed
 *	int ozc_lock_in_turn(lock)		the same, but behind those who already wait
 *	void ozc_lock_uninterruptible(lock)	in turn, and it cannot fail
 *	void ozc_unlock(lock)
 *	void ozc_assert_locked(lock)
 *
 * 4. struct ozc_tree, an ordered set of struct ozc_tree_node that is empty when zeroed.
 *    compare(key, node) orders as strcmp() does.
 *
 *	node *ozc_tree_find(tree, key, compare)		NULL if there is none
 *	node *ozc_tree_after(tree, key, compare)	the lowest above @key, or NULL
 *	int ozc_tree_add(tree, node, key, compare)	0 or -ENOMEM; @key must be new
 *	void ozc_tree_erase(tree, node, key, compare)
 *
 * A platform that can be killed also gives each zone the operations of ledger.h.
 *
 * The platform also defines the functions below. It embeds the core's zone and client
 * in structs of its own, and gets back to those with container_of().
 */
#ifndef _OBJZONE_CORE_PLATFORM_H
#define _OBJZONE_CORE_PLATFORM_H

#include <ozc_platform.h>

struct ozc_client;
struct ozc_zone;

/**
 * ozc_platform_map_page() - make a page of the zone accessible
 * @zone: locked
 * @index: the page's offset in the zone, divided by OZC_PAGE_SIZE
 * @create: whether to allocate the page if the zone has a hole there
 * @pin: NULL, or whatever the platform stored here to keep the previous page in place.
 *	When it returns a page, the platform releases the old pin and may store a new one.
 *
 * Return: the page's address, or an ERR_PTR(). Without @create, a hole gives either
 * NULL or a page of zeros.
 */
void *ozc_platform_map_page(struct ozc_zone *zone, u32 index, bool create, void **pin);

/* Release the last pin that ozc_platform_map_page() stored, which is not NULL. */
void ozc_platform_unpin(void *pin);

/*
 * Give the locked @zone's bitmap ozc_fit_pages_for(@end) pages, through
 * ozc_fit_move_index() and ozc_fit_add_page(). The index and the pages remain the
 * platform's to free. Returns 0 or a negative errno.
 */
int ozc_platform_grow_map(struct ozc_zone *zone, u32 end);

/* Give whole pages of the locked @zone back to the system. Returns 0 or a negative errno. */
int ozc_platform_punch(struct ozc_zone *zone, u32 offset, u32 length);

/* Tell @client that it has been rung. This runs under xa_lock(), so it must not sleep. */
void ozc_platform_ring(struct ozc_client *client);

/* The process id of @client, as the caller of the current command would see it. */
int ozc_platform_pid(const struct ozc_client *client);

#endif /* _OBJZONE_CORE_PLATFORM_H */
