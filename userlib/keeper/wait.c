// SPDX-License-Identifier: MIT
/*
 * Threads that sleep on a word of the zone, as kmod/wait.c has them for the module. They could
 * use a futex on that word, but then no departure would wake them, and a waker that was stopped
 * between changing an eventcount and waking would strand them.
 */
#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "keeper.h"

#define BUCKET_BITS 8

/* No aligned word has this handle, so it can stand for the count of names. */
#define NAMES_HANDLE U32_MAX

/* It is in a bucket while it has a @word, which is in its client's mailbox. */
struct sleeper {
	struct list_head node;
	_Atomic uint32_t *word;
	u32 ticket;
	u32 handle;
};

/* By a hash of the handle, oldest first. */
static struct list_head buckets[1 << BUCKET_BITS];

static struct list_head *bucket_at(u32 index)
{
	if (!buckets[index].next)
		INIT_LIST_HEAD(&buckets[index]);
	return &buckets[index];
}

static struct list_head *bucket_of(u32 handle)
{
	return bucket_at(handle * 0x9e3779b1U >> (32 - BUCKET_BITS));
}

/* @handle has been checked. */
static _Atomic uint32_t *word_at(u32 handle)
{
	return handle == NAMES_HANDLE ? &keeper.ledger->names_added : (_Atomic uint32_t *)(keeper.base + handle - 1);
}

void futex_wake(_Atomic uint32_t *word)
{
	syscall(SYS_futex, word, FUTEX_WAKE, 1);
}

/* Returns false if the thread has stopped waiting. */
static bool wake_word(_Atomic uint32_t *word, u32 ticket, int error)
{
	if (!atomic_compare_exchange_strong(word, &ticket, OZ_WOKEN + (u32)-error))
		return false;
	futex_wake(word);
	return true;
}

static void unlink_sleeper(struct sleeper *sleeper)
{
	if (sleeper->word)
		list_del(&sleeper->node);
	sleeper->word = NULL;
}

static bool wake(struct sleeper *sleeper)
{
	_Atomic uint32_t *word = sleeper->word;

	unlink_sleeper(sleeper);
	return wake_word(word, sleeper->ticket, 0);
}

void sleeper_add(struct connection *client, const struct oz_sleep *args)
{
	u32 index = args->sleeper % OZ_SLEEPERS, handle = args->is_for_name ? NAMES_HANDLE : args->wait.handle;
	_Atomic uint32_t *word = &client->mailbox->sleepers[index];
	int ret = ozc_check_wait(&client->core, &args->wait);
	struct sleeper *sleeper;

	client->sleepers = client->sleepers ?: calloc(OZ_SLEEPERS, sizeof(*client->sleepers));
	if (!client->sleepers)
		ret = -ENOMEM;
	if (ret || args->wait.departures != keeper.ledger->anchor.status.departures ||
	    (handle && *word_at(handle) != args->wait.value)) {
		wake_word(word, args->ticket, ret);
		return;
	}

	/* A thread that stops waiting does not tell us, so its entry may still be there. */
	sleeper = &client->sleepers[index];
	unlink_sleeper(sleeper);
	*sleeper = (struct sleeper){ .word = word, .ticket = args->ticket, .handle = handle };
	list_add_tail(&sleeper->node, bucket_of(handle));
}

/* Returns how many it woke. */
int sleepers_wake(const struct objzone_wake *args)
{
	struct list_head *next, *bucket = bucket_of(args->handle);
	_Atomic uint32_t *word = word_at(args->handle);
	bool some_remain = false;
	u32 woken = 0;

	for (struct list_head *node = bucket->next; node != bucket && !some_remain; node = next) {
		struct sleeper *sleeper = container_of(node, struct sleeper, node);

		next = node->next;
		if (sleeper->handle != args->handle)
			continue;
		some_remain = woken == args->count && *sleeper->word == sleeper->ticket;
		woken += !some_remain && wake(sleeper);
	}
	/* Advance the eventcount, and clear its waiters bit if nobody still sleeps on it. */
	if (args->flags & OBJZONE_WAKE_GATE && *word & OBJZONE_GATE_ARMED)
		*word += some_remain ? 2 : 1;
	return (int)woken;
}

void sleepers_wake_for_name(void)
{
	keeper.ledger->names_added++;
	sleepers_wake(&(struct objzone_wake){ .handle = NAMES_HANDLE, .count = U32_MAX });
}

/* A client has left, so everyone has to look again. */
void sleepers_wake_all(void)
{
	for (u32 index = 0; index < 1 << BUCKET_BITS; index++) {
		struct list_head *bucket = bucket_at(index);

		while (bucket->next != bucket)
			wake(list_first_entry(bucket, struct sleeper, node));
	}
}

void sleepers_forget(struct connection *client)
{
	for (u32 index = 0; client->sleepers && index < OZ_SLEEPERS; index++)
		unlink_sleeper(&client->sleepers[index]);
	free(client->sleepers);
	client->sleepers = NULL;
}
