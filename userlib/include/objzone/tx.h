/* SPDX-License-Identifier: MIT */
/*
 * Transactions. Whoever next takes the lock sees all of one or none of it, wherever its process
 * was killed.
 *
 *	struct oz_tx *tx = oz_tx_begin(zone, &bank->lock, -1);
 *
 *	if (!tx || oz_tx_touch(tx, from, sizeof(*from)) || oz_tx_touch(tx, to, sizeof(*to))) {
 *		oz_tx_abort(tx);
 *		return -1;
 *	}
 *	*from -= price;
 *	*to += price;
 *	return oz_tx_commit(tx);
 *
 * Each call by which its thread changes the zone, on the same client, is part of it.
 * A struct oz_tx must not be used once it has ended, or its zone has closed.
 */
#ifndef OBJZONE_TX_H
#define OBJZONE_TX_H

#include <objzone.h>

OZ_BEGIN_

/* All zeros is its initial state. In a type, its kind is "txlock". */
struct oz_txlock {
	oz_lock_word_ words[4];
};

struct oz_tx;

/**
 * oz_tx_begin() - take a lock, and start a transaction
 * @zone: the zone, which is not a view
 * @lock: in one of its objects
 * @timeout_ms: the longest to wait; 0 does not wait, and a negative one has no limit
 *
 * It first undoes what a dead holder left unfinished. If the thread is in a transaction already,
 * this adds a lock to that one, which then ends with the last commit or abort.
 *
 * Return: the transaction, or NULL; errno is ETIMEDOUT, or EDEADLK if this thread has the lock,
 * or has one that the holder waits for.
 */
OZ_API struct oz_tx *oz_tx_begin(struct oz_zone *zone, struct oz_txlock *lock, int timeout_ms);

/**
 * oz_tx_current() - the calling thread's transaction, for code that is not given it
 * @zone: the zone
 *
 * Return: the transaction, which is not the caller's to end; or NULL, with no message.
 */
OZ_API struct oz_tx *oz_tx_current(struct oz_zone *zone);

/**
 * oz_tx_join() - make the calling thread's changes a part of another thread's transaction
 * @tx: the transaction, whose end waits until each worker has left
 *
 * Return: 0, or -1; errno is EBUSY if the thread is in another transaction.
 */
OZ_API int oz_tx_join(struct oz_tx *tx);

/**
 * oz_tx_leave() - undo oz_tx_join(), as the end of the thread does too
 * @tx: the transaction; NULL does nothing
 */
OZ_API void oz_tx_leave(struct oz_tx *tx);

/**
 * oz_tx_touch() - record bytes before writing them
 * @tx: the transaction
 * @ptr: in an object, or in a container's contents. The range may include locks, but never write one.
 * @size: how many
 *
 * Return: 0, or -1, and then they must not be written. After ENOSPC, @tx can only be rolled back.
 * EPERM means that the thread has not joined it.
 */
OZ_API int oz_tx_touch(struct oz_tx *tx, const void *ptr, size_t size);

/**
 * oz_tx_alloc() - oz_alloc() an object that a rollback frees. It needs no touching.
 * @tx: the transaction
 * @size: in bytes
 * @flags: as for oz_alloc()
 *
 * Return: its handle, or 0.
 */
OZ_API oz_handle oz_tx_alloc(struct oz_tx *tx, size_t size, unsigned int flags);

/**
 * oz_tx_free() - have the commit free an object, with the contents of its containers
 * @tx: the transaction
 * @object: which can still be read until then; 0 does nothing
 *
 * Return: 0, or -1 with the errors of oz_free().
 */
OZ_API int oz_tx_free(struct oz_tx *tx, oz_handle object);

/**
 * oz_tx_commit() - end a transaction, keep its changes, and release its lock
 * @tx: the transaction
 *
 * Return: 0, or -1 if it is rolled back instead. Then errno is ENOSPC if there was no room to
 * record a change, or ECANCELED if it was aborted under another of its locks or by a worker.
 */
OZ_API int oz_tx_commit(struct oz_tx *tx);

/**
 * oz_tx_abort() - end a transaction, undo its changes, and release its lock
 * @tx: the transaction; NULL does nothing
 *
 * It needs no memory, and keeps errno and oz_last_error().
 */
OZ_API void oz_tx_abort(struct oz_tx *tx);

/* For <objzone.hpp>. This is where the calling thread has a number that is 0 while it is in no transaction. */
OZ_API const uint32_t *oz_tx_count_(void);

/*
 * Have the thread's transaction, if it has one, take the locks of what can be written through a pointer,
 * and log that. A size of 0 is for a pointer that may be indexed. The container may be NULL. If the bytes
 * are, this only takes the container's locks. It gives 1 if it has taken a lock, whose last holder may
 * have changed the way to the bytes; or 0; or -1, with errno ESTALE if that holder has freed them.
 */
OZ_API int oz_tx_reach_(struct oz_zone *zone, const void *container, const void *bytes, size_t size);

/* oz_tx_begin(), and the same for the object that has the lock. */
OZ_API struct oz_tx *oz_tx_begin_reaching_(struct oz_zone *zone, struct oz_txlock *lock, int timeout_ms);

OZ_END_

#endif /* OBJZONE_TX_H */
