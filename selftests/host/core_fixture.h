/* SPDX-License-Identifier: GPL-2.0 */
/* A zone of kmod/core in user space, and short ways to give it commands. */
#ifndef CORE_FIXTURE_H
#define CORE_FIXTURE_H

#include <kselftest_harness.h>

#include "core_platform.h"

#define ZONE_SIZE	(4U << 20)
#define MAX_NAMES	1000

/* The sanitizer's own count. The harness ends a test in a way that skips its leak check. */
size_t __sanitizer_get_current_allocated_bytes(void);

/* Each test starts with an empty zone that has two writers and a reader. */
static struct ozc_client *alice, *bob, *reader;
static struct test_client clients[3];
static struct test_zone zone;

FIXTURE(core)
{
	size_t allocated;
};

static inline struct ozc_client *attach(struct test_client *client, bool readonly)
{
	*client = (struct test_client){ .core = { .width = 32, .readonly = readonly, .has_protocol = true } };
	return ozc_client_attach(&client->core, &zone.core) ? NULL : &client->core;
}

static inline void start(u32 size, u32 last_client, u32 last_serial)
{
	test_zone_init(&zone, size, last_client, last_serial);
	alice = attach(&clients[0], false);
	bob = attach(&clients[1], false);
	reader = attach(&clients[2], true);
}

FIXTURE_SETUP(core)
{
	self->allocated = __sanitizer_get_current_allocated_bytes();
	start(ZONE_SIZE, 0, 0);
}

FIXTURE_TEARDOWN(core)
{
	EXPECT_EQ(0, zone.pins);
	EXPECT_FALSE(zone.core.lock.held);
	test_zone_destroy(&zone);
	EXPECT_EQ(self->allocated, __sanitizer_get_current_allocated_bytes());
}

static inline u32 random_below(u32 limit)
{
	return (u32)random() % limit;
}

static inline struct objzone_header *header_of(u32 handle)
{
	return test_zone_at(&zone, handle - 1 - sizeof(struct objzone_header));
}

static inline struct ozc_call call_for(struct ozc_client *client, unsigned int number, void *args, void *items)
{
	return (struct ozc_call){ ozc_command_find(number), client, args, items, OBJZONE_SAFE_BATCH, MAX_NAMES,
				  .progress = 0 };
}

/* What a platform does before it runs a call. */
static inline int check(struct ozc_call call)
{
	return ozc_call_begin(&call) ?: ozc_call_check(&call);
}

static inline int first_step(struct ozc_call call)
{
	return check(call) ?: ozc_call_step(&call);
}

#define CALL_FOR(client, command, args, items) call_for(client, OBJZONE_IOC_##command, args, items)
#define CHECK(client, command, ...)	check(CALL_FOR(client, command, (__VA_ARGS__), NULL))
#define RUN(client, command, ...)	first_step(CALL_FOR(client, command, (__VA_ARGS__), NULL))
#define RUN_BATCH(client, command, items, length) \
	first_step(CALL_FOR(client, command, ARGS(batch, .count = (length)), items))
#define ARGS(type, ...)	(&(struct objzone_##type){ __VA_ARGS__ })
#define NUMBER(number)	(&(u32){ number })

/* The handle is 0 after a failure. */
static inline struct objzone_alloc alloc(struct ozc_client *client, u32 size, u32 flags)
{
	struct objzone_alloc request = { .size = size, .flags = flags };

	if (RUN_BATCH(client, ALLOC_BATCH, &request, 1) != 1)
		request.handle = 0;
	return request;
}

static inline int try_alloc(struct objzone_alloc request)
{
	return RUN_BATCH(alice, ALLOC_BATCH, &request, 1);
}

static inline int release(u32 handle)
{
	return RUN_BATCH(alice, FREE_BATCH, &(struct objzone_free){ .handle = handle }, 1);
}

static inline void open_caches(struct ozc_client *client)
{
	assert(!zone.core.caches.is_reclaiming);
	while (!zone.anchor.generation)
		assert(!RUN(client, LEASE, ARGS(lease, 0, 1)));
}

/* Returns how many blocks it has put in @handles. */
static inline int refill(struct ozc_client *client, u32 *handles, u16 count, u32 length)
{
	struct objzone_refill request = { .count = OBJZONE_SAFE_BATCH, .wants = { { length / OBJZONE_GRANULE, count } } };
	struct objzone_run runs[OBJZONE_SAFE_BATCH];
	int ret, made = 0;

	open_caches(client);
	request.generation = zone.anchor.generation;
	ret = first_step(CALL_FOR(client, REFILL, &request, runs));
	for (int run = 0; run < ret; run++) {
		for (u32 i = 0; i < runs[run].count; i++)
			handles[made++] = runs[run].handle + i * length;
	}
	return ret < 0 ? ret : made;
}

static inline int flush(struct ozc_client *client, const u32 *handles, u32 count)
{
	return RUN_BATCH(client, FLUSH, (u32 *)handles, count);
}

static inline int give(struct ozc_client *client, u32 handle, u32 owner)
{
	return RUN(client, SET_OWNER, &(struct objzone_owner){ handle, owner });
}

static inline int status_of(u32 handle)
{
	struct objzone_block block = { .handle = handle };

	return RUN(reader, LOOKUP, &block) ?: block.status;
}

static inline struct objzone_stat totals(void)
{
	struct objzone_stat stat = { 0 };

	RUN(reader, STAT, &stat);
	return stat;
}

/* Returns how many steps it took. */
static inline int detach(struct ozc_client *client)
{
	int steps = 1;

	while (ozc_client_detach(client) == -EAGAIN)
		steps++;
	return steps;
}

/* Describe every block, and return how many there are. */
static inline u32 walk(struct objzone_block *blocks, u32 room)
{
	struct objzone_walk args = { 0 };
	u32 count = 0;

	while (args.offset < zone.core.size) {
		int ret;

		args.count = min(room - count, 50U);
		ret = first_step(CALL_FOR(reader, WALK, &args, blocks + count));
		assert(ret >= 0);
		count += ret;
	}
	return count;
}

static inline u64 fingerprint(void)
{
	static struct objzone_block blocks[2000];
	size_t size = walk(blocks, ARRAY_SIZE(blocks)) * sizeof(*blocks);
	u64 sum = zone.core.next_serial + ((u64)zone.core.names.count << 32);

	for (size_t i = 0; i < size; i++)
		sum = sum * 31 + ((const u8 *)blocks)[i];
	return sum;
}

/* A command gives this errno, and leaves the blocks and the number of names as they were. */
#define EXPECT_REFUSED(error, command)			\
	do {						\
		u64 state_before = fingerprint();	\
							\
		EXPECT_EQ(-(error), command);		\
		EXPECT_EQ(state_before, fingerprint());	\
	} while (0)

static inline struct objzone_entry entry_for(u32 space, const char *text)
{
	struct objzone_entry entry = { .space = space };

	snprintf(entry.name, sizeof(entry.name), "%s", text);
	return entry;
}

static inline int name_add(u32 space, const char *text, struct objzone_alloc object, u32 flags)
{
	struct objzone_entry entry = entry_for(space, text);

	entry.handle = object.handle;
	entry.serial = object.serial;
	entry.flags = flags;
	return RUN(alice, NAME_ADD, &entry);
}

/* Returns the handle, or an error. */
static inline int name_find(u32 space, const char *text)
{
	struct objzone_entry entry = entry_for(space, text);

	return RUN(reader, NAME_FIND, &entry) ?: (int)entry.handle;
}

static inline const char *numbered(u32 number)
{
	static char text[16];

	snprintf(text, sizeof(text), "%05u", number);
	return text;
}

#endif /* CORE_FIXTURE_H */
