// SPDX-License-Identifier: MIT
/* Getting chunks for logs, and looking at all logs from outside. */
#include "sync/tx/log.h"

static struct oz_log *claim_free(struct oz_log_pool *pool, uint32_t claim, uint32_t from)
{
	for (uint32_t index = from; index < oz_chunks_used(pool); index++) {
		uint32_t nobody = 0;

		if (!pool->claims[index] && atomic_compare_exchange_strong(&pool->claims[index], &nobody, claim))
			return &pool->chunks[index];
	}
	return NULL;
}

/* An empty chunk, or NULL. Unless the pool @may_grow, it is one that has been used before. */
struct oz_log *oz_pool_claim(struct oz_log_pool *pool, uint32_t claim, bool may_grow)
{
	uint32_t used = oz_chunks_used(pool);
	struct oz_log *chunk = claim_free(pool, claim, 0);

	for (; !chunk && may_grow && used < OZ_POOL_CHUNKS; used = oz_chunks_used(pool)) {
		uint32_t seen = used;

		atomic_compare_exchange_strong(&pool->used, &seen, used + 1);
		chunk = claim_free(pool, claim, used);
	}
	if (chunk) {
		chunk->next = 0;
		oz_log_set_used(chunk, 0);
	}
	return chunk;
}

static void leave_to_recovery(struct oz_log_pool *pool, uint32_t index)
{
	pool->claims[index] = OZ_CLAIM_FIRST;
	pool->settled_at = 0;
}

/* Its thread has no more use for the log, and leaves any transaction in it as a death would. */
void oz_log_disclaim(struct oz_log_pool *pool, struct oz_log *first)
{
	if (first->used)
		leave_to_recovery(pool, oz_chunk_number(pool, first) - 1);
	else
		pool->claims[oz_chunk_number(pool, first) - 1] = 0;
}

/* For a child's copy of a local zone, in which the threads that were settling logs are gone. */
void oz_logs_drop_recoveries(struct oz_log_pool *pool)
{
	for (uint32_t index = 0; index < oz_chunks_used(pool); index++) {
		if (pool->claims[index] & OZ_CLAIM_RECOVERING)
			leave_to_recovery(pool, index);
	}
}

static oz_ref ref_of(const struct oz_zone *zone, const struct oz_log_pool *pool, const struct oz_log *chunk)
{
	return 2ULL * oz_chunk_number(pool, chunk) ?: oz_ref_unchecked(zone, oz_handle_of(zone, chunk));
}

static struct oz_log *alloc_chunk(struct oz_zone *zone)
{
	oz_handle handle;
	int ret;

	OZ_KEEP_ERROR;
	ret = oz_do_alloc(zone, sizeof(struct oz_log), OZ_OWNED | OZ_UNINIT, OZ_TYPE_LOG, &handle);
	return ret ? ERR_PTR(ret) : memset(oz_ptr(zone, handle), 0, offsetof(struct oz_log, entries));
}

/* A new chunk is ours until the chain leads to it, so no kill can leak it. A failure leaves no message. */
struct oz_log *oz_log_extend(struct oz_zone *zone, struct oz_log_pool *pool, struct oz_log *first,
			     struct oz_log *last)
{
	uint32_t number = oz_chunk_number(pool, first);
	bool was_full = last != first && oz_chunk_number(pool, last);
	struct oz_log *chunk = was_full ? oz_pool_claim(pool, number, true) : NULL;

	chunk = chunk ?: alloc_chunk(zone);
	if (chunk == ERR_PTR(-ENOSPC))
		chunk = oz_pool_claim(pool, number, true) ?: chunk;
	if (IS_ERR(chunk))
		return chunk;
	chunk->previous = ref_of(zone, pool, last);
	atomic_signal_fence(memory_order_seq_cst);
	last->next = ref_of(zone, pool, chunk);
	if (!oz_chunk_number(pool, chunk))
		oz_disown(zone, last->next);
	return chunk;
}

/* What is copied between two calls that give the same count can be settled by its own logs. */
struct oz_log_summary oz_logs_summarize(const struct oz_log_pool *pool)
{
	struct oz_log_summary summary = { 0, false };

	/* Both pair with oz_log_count_change(). */
	atomic_thread_fence(memory_order_acquire);
	for (uint32_t index = 0; index < oz_chunks_used(pool); index++) {
		summary.changes += pool->chunks[index].changes;
		summary.is_pending |= pool->claims[index] & OZ_CLAIM_FIRST && pool->chunks[index].used;
	}
	atomic_thread_fence(memory_order_acquire);
	return summary;
}

/* The chunks that are in use, in memory that the caller frees; or NULL. */
struct oz_log_pool *oz_logs_copy(const struct oz_log_pool *pool)
{
	uint32_t used = oz_chunks_used(pool);
	struct oz_log_pool *copy = calloc(1, offsetof(struct oz_log_pool, chunks) + used * sizeof(struct oz_log));

	for (uint32_t index = 0; copy && index < used; index++) {
		uint32_t claim = pool->claims[index];

		if (!claim || (claim & OZ_CLAIM_FIRST && !pool->chunks[index].used))
			continue;
		copy->claims[index] = claim;
		memcpy(&copy->chunks[index], &pool->chunks[index], sizeof(struct oz_log));
		copy->used = index + 1;
	}
	return copy;
}
