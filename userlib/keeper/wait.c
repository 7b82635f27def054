// SPDX-License-Identifier: MIT
/* Threads that sleep on a word of the zone. Each uses a futex in its own client's mailbox. */
#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "core/check.h"
#include "core/sleep.h"
#include "keeper.h"

#define BUCKET_BITS 8

/* It is in a bucket while it has a @word, which is in its client's mailbox. */
struct sleeper {
	struct ozc_sleeper core;
	_Atomic uint32_t *word;
	u32 ticket;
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
static atomic_t *word_at(u32 handle)
{
	if (handle == OZC_NAMES_HANDLE)
		return (atomic_t *)&keeper.ledger->names_added;
	if (objzone_is_in_annex(handle))
		return (atomic_t *)(keeper.base + keeper.core.size + handle - OBJZONE_IN_ANNEX);
	return handle ? (atomic_t *)(keeper.base + handle - 1) : NULL;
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
		list_del(&sleeper->core.node);
	sleeper->word = NULL;
}

static bool wake(struct ozc_sleeper *core)
{
	struct sleeper *sleeper = container_of(core, struct sleeper, core);
	_Atomic uint32_t *word = sleeper->word;

	unlink_sleeper(sleeper);
	return wake_word(word, sleeper->ticket, 0);
}

void sleeper_add(struct connection *client, const struct oz_sleep *args)
{
	u32 handle = args->is_for_name ? OZC_NAMES_HANDLE : args->wait.handle;
	u32 index = args->sleeper % OZ_SLEEPERS;
	_Atomic uint32_t *word = &client->mailbox->sleepers[index];
	int ret = ozc_check_wait(&client->core, &(union ozc_arguments){ .wait = args->wait });
	struct sleeper *sleeper;

	if (!client->sleepers)
		client->sleepers = calloc(OZ_SLEEPERS, sizeof(*client->sleepers));
	if (!client->sleepers)
		ret = -ENOMEM;
	if (ret || !ozc_should_sleep(&keeper.core, &args->wait, word_at(handle))) {
		wake_word(word, args->ticket, ret);
		return;
	}

	/* A thread that stops waiting does not tell us, so its entry may still be there. */
	sleeper = &client->sleepers[index];
	unlink_sleeper(sleeper);
	*sleeper = (struct sleeper){ .core.handle = handle, .word = word, .ticket = args->ticket };
	list_add_tail(&sleeper->core.node, bucket_of(handle));
}

/* Returns how many it woke. */
int sleepers_wake(const struct objzone_wake *args)
{
	return ozc_sleepers_wake(bucket_of(args->handle), args, word_at(args->handle), wake);
}

void sleepers_wake_for_name(void)
{
	keeper.ledger->names_added++;
	sleepers_wake(&(struct objzone_wake){ .handle = OZC_NAMES_HANDLE, .count = U32_MAX });
}

/* A client has left, so everyone has to look again. */
void sleepers_wake_all(void)
{
	for (u32 index = 0; index < ARRAY_SIZE(buckets); index++)
		ozc_sleepers_wake_all(bucket_at(index), wake);
}

/* Nobody knows what they were waiting for, so they look again. One may have had its word changed, and no more. */
void sleepers_inherit(struct connection *client)
{
	for (u32 index = 0; index < OZ_SLEEPERS; index++) {
		_Atomic uint32_t *word = &client->mailbox->sleepers[index];
		u32 seen = *word;

		if (seen & OZ_TICKET)
			wake_word(word, seen, 0);
		else if (seen)
			futex_wake(word);
	}
}

void sleepers_forget(struct connection *client)
{
	for (u32 index = 0; client->sleepers && index < OZ_SLEEPERS; index++)
		unlink_sleeper(&client->sleepers[index]);
	free(client->sleepers);
	client->sleepers = NULL;
}
