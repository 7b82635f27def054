// SPDX-License-Identifier: GPL-2.0
/*
 * Random ioctls, mappings and scribbles on a few shared zones, from threads of both
 * widths at once, for $FUZZ_SECONDS. $SEED fixes each thread's choices. The debug
 * kernel judges the module's conduct, and raw_clear() what it leaves behind.
 */
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#include "helpers.h"

#define THREADS		2
#define CLIENTS		6
#define FIRST_FD	100
#define ZONE_SIZE	(128 * KiB)
#define ITEMS		8
#define LEAST_ROUNDS	10000	/* so that every command is reached in a slow guest too */
#define COMMAND(name)	{ OBJZONE_IOC_##name, #name, 0, 0 }

static struct command {
	unsigned int number;
	const char *name;
	atomic_uint accepted;
	atomic_uint refused;
} commands[] = {
	COMMAND(BIND), COMMAND(REMOVE), COMMAND(NEXT_ZONE), COMMAND(INFO), COMMAND(STAT),
	COMMAND(MINT), COMMAND(NEXT_CLIENT), COMMAND(LOOKUP), COMMAND(WALK), COMMAND(ALLOC),
	COMMAND(FREE), COMMAND(ALLOC_BATCH), COMMAND(FREE_BATCH), COMMAND(REFILL), COMMAND(FLUSH),
	COMMAND(LEASE), COMMAND(SET_OWNER), COMMAND(REPAIR), COMMAND(TRIM), COMMAND(NAME_FIND),
	COMMAND(NAME_NEXT), COMMAND(NAME_ADD), COMMAND(NAME_REMOVE), COMMAND(RESTORE), COMMAND(PUBLISH),
	COMMAND(KEEP), COMMAND(WAIT), COMMAND(WAKE), COMMAND(RING), COMMAND(ACKNOWLEDGE),
	COMMAND(FIND_HOLE), COMMAND(MARK), COMMAND(RESIZE), COMMAND(ALLOC_APART),
	COMMAND(PROTOCOL), COMMAND(ARENA_CREATE), COMMAND(ARENA_FREE),
	COMMAND(ALLOC_GUARDED), COMMAND(NAME_MOVE), COMMAND(CHANGES), COMMAND(CHECK_OWNER), COMMAND(NAMES_GET),
	/* A restore is these in order. */
	COMMAND(FREEZE), COMMAND(MAP_PUT), COMMAND(ARENAS_PUT), COMMAND(NAMES_PUT), COMMAND(SETTLE), COMMAND(THAW),
};

#define COMMANDS		(sizeof(commands) / sizeof(*commands))
#define FIRST_OF_RESTORE	(COMMANDS - 6)

static const char *const names[] = { "lasting", "lasting", "lasting", "brief", "" };

union argument {
	struct objzone_bind bind;
	struct objzone_name name;
	struct objzone_mint mint;
	struct objzone_alloc alloc;
	struct objzone_free free;
	struct objzone_batch batch;
	struct objzone_refill refill;
	struct objzone_mark mark;
	struct objzone_resize resize;
	struct objzone_owner owner;
	struct objzone_walk walk;
	struct objzone_entry entry;
	struct objzone_move move;
	struct objzone_publish publish;
	struct objzone_wait wait;
	struct objzone_wake wake;
	struct objzone_names names;
	struct objzone_piece piece;
	struct objzone_placing placing;
	struct objzone_thaw thaw;
	uint32_t words[128];
};

struct fuzzer {
	uint64_t random;
	/* The module writes here, so it has room for any count that it accepts. */
	union {
		struct objzone_alloc allocs[1024];
		struct objzone_free frees[1024];
		struct objzone_extent extents[1024];
		struct objzone_cell cells[1024];
		struct objzone_arena arenas[1024];
		uint32_t handles[1024];
	} items;
};

static uint32_t below(struct fuzzer *fuzzer, uint32_t limit)
{
	return random_below(&fuzzer->random, limit);
}

static uint32_t awkward_number(struct fuzzer *fuzzer)
{
	uint32_t power = below(fuzzer, 33);

	return (uint32_t)(1ULL << power) + 17 - below(fuzzer, 35);
}

/* Some block of the zone, or nothing. */
static struct objzone_block some_block(struct fuzzer *fuzzer, int fd)
{
	struct objzone_block block = { .handle = 17, .length = 32 };
	uint32_t limit = ZONE_SIZE >> below(fuzzer, 8);

	CALL(fd, WALK, walk, (uintptr_t)&block, 1, below(fuzzer, limit));
	return block;
}

static struct objzone_alloc some_alloc(struct fuzzer *fuzzer)
{
	uint32_t limit = 16U << below(fuzzer, 11);

	return (struct objzone_alloc){ .size = below(fuzzer, limit), .flags = below(fuzzer, 2) };
}

static struct objzone_free some_free(struct fuzzer *fuzzer, int fd)
{
	struct objzone_block block = some_block(fuzzer, fd);

	return (struct objzone_free){ block.handle, block.serial, below(fuzzer, 2), 0 };
}

static uint64_t soon(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000000000ULL + now.tv_nsec + 5000000;
}

static uint32_t departures(int fd)
{
	struct objzone_status *status = mmap(NULL, PAGE, PROT_READ, MAP_SHARED, fd, OBJZONE_MMAP_ANCHOR);
	uint32_t count = status == MAP_FAILED ? 0 : status->departures;

	munmap(status, PAGE);
	return count;
}

static struct objzone_changes changes(int fd)
{
	struct objzone_changes now = { .names = 0 };

	call(fd, OBJZONE_IOC_CHANGES, &now);
	return now;
}

/* One name to a cell, each with as much text as fills it. */
static void pack_names(struct fuzzer *fuzzer, uint32_t count)
{
	for (uint32_t i = 0; i < count; i++) {
		struct objzone_cell *cell = &fuzzer->items.cells[i];
		struct objzone_packed_name head = { 17 + 16 * below(fuzzer, 64), below(fuzzer, 64), i / 3,
						    sizeof(*cell) - sizeof(head) };

		memset(cell, below(fuzzer, 16) ? (int)('a' + i) : (int)below(fuzzer, 256), sizeof(*cell));
		memcpy(cell, &head, sizeof(head));
	}
}

/* An argument that has a fair chance of being accepted. */
static void compose(struct fuzzer *fuzzer, int fd, unsigned int command, union argument *arg)
{
	uintptr_t items = (uintptr_t)&fuzzer->items;
	uint32_t count = 1 + below(fuzzer, ITEMS);
	struct objzone_block block;

	switch (command) {
	case OBJZONE_IOC_BIND:
		arg->bind.size = ZONE_SIZE;
		arg->bind.flags = below(fuzzer, 4) ? OBJZONE_CREATE : below(fuzzer, 64);
		if (below(fuzzer, 8))
			snprintf(arg->bind.name, OBJZONE_NAME_SIZE, "%s", names[below(fuzzer, 5)]);
		else
			arg->bind.flags = OBJZONE_PRIVATE;
		break;
	case OBJZONE_IOC_REMOVE:
		snprintf(arg->name.name, OBJZONE_NAME_SIZE, "%s", names[3 + below(fuzzer, 2)]);
		break;
	case OBJZONE_IOC_ARENA_CREATE:
		arg->words[0] = below(fuzzer, 4) ? below(fuzzer, 2) * OBJZONE_ARENA_TRANSIENT : OBJZONE_FIRST_ARENA + count;
		break;
	case OBJZONE_IOC_ARENA_FREE:
		arg->words[0] = below(fuzzer, 4) ? some_block(fuzzer, fd).owner : OBJZONE_FIRST_ARENA + count;
		break;
	case OBJZONE_IOC_MINT:
		arg->mint.flags = below(fuzzer, 8) ? 0 : OBJZONE_RDONLY;
		break;
	case OBJZONE_IOC_WALK:
		arg->walk = (struct objzone_walk){ items, count, below(fuzzer, ZONE_SIZE) };
		break;
	case OBJZONE_IOC_ALLOC:
		arg->alloc = some_alloc(fuzzer);
		break;
	case OBJZONE_IOC_ALLOC_APART:
	case OBJZONE_IOC_ALLOC_GUARDED:
		arg->alloc = some_alloc(fuzzer);
		arg->alloc.size += OBJZONE_SMALL_BLOCK / 2 * (count % 3);
		break;
	case OBJZONE_IOC_RESIZE:
		block = some_block(fuzzer, fd);
		arg->resize = (struct objzone_resize){ block.handle, block.serial,
						       block.length + 16 * below(fuzzer, 128) - 1024, 0 };
		break;
	case OBJZONE_IOC_PROTOCOL:
		*(uint32_t *)arg = OBJZONE_PROTOCOL;
		break;
	case OBJZONE_IOC_LEASE:
		((struct objzone_lease *)arg)->count = OBJZONE_LEASE;
		break;
	case OBJZONE_IOC_MARK:
		arg->mark = (struct objzone_mark){ below(fuzzer, ZONE_SIZE), below(fuzzer, ZONE_SIZE) };
		break;
	case OBJZONE_IOC_FREE:
		arg->free = some_free(fuzzer, fd);
		break;
	case OBJZONE_IOC_ALLOC_BATCH:
	case OBJZONE_IOC_FREE_BATCH:
		for (uint32_t i = 0; i < count; i++) {
			if (command == OBJZONE_IOC_ALLOC_BATCH)
				fuzzer->items.allocs[i] = some_alloc(fuzzer);
			else
				fuzzer->items.frees[i] = some_free(fuzzer, fd);
		}
		arg->batch = (struct objzone_batch){ items, count, 0 };
		break;
	case OBJZONE_IOC_REFILL:
		arg->refill = (struct objzone_refill){ .runs = items, .count = count, .generation = 1 + below(fuzzer, 3) };
		for (uint32_t i = 0; i < 3; i++)
			arg->refill.wants[i] = (struct objzone_want){ below(fuzzer, 100), below(fuzzer, 40) };
		break;
	case OBJZONE_IOC_FLUSH:
		block = some_block(fuzzer, fd);
		for (uint32_t i = 0; i < count; i++)
			fuzzer->items.handles[i] = block.handle + i * block.length;
		arg->batch = (struct objzone_batch){ items, count, 0 };
		break;
	case OBJZONE_IOC_SET_OWNER:
		arg->owner.handle = some_block(fuzzer, fd).handle;
		arg->owner.owner = some_block(fuzzer, fd).owner;
		break;
	case OBJZONE_IOC_NAME_FIND:
	case OBJZONE_IOC_NAME_NEXT:
	case OBJZONE_IOC_NAME_ADD:
	case OBJZONE_IOC_NAME_REMOVE:
		block = some_block(fuzzer, fd);
		arg->entry = (struct objzone_entry){ 0, block.handle, block.serial, below(fuzzer, 4),
						     !below(fuzzer, 4), { (char)('a' + count) } };
		if ((command == OBJZONE_IOC_NAME_FIND || command == OBJZONE_IOC_NAME_REMOVE) && below(fuzzer, 2)) {
			arg->entry = (struct objzone_entry){ .space = 0 };
			call(fd, OBJZONE_IOC_NAME_NEXT, arg);
		}
		break;
	case OBJZONE_IOC_NAME_MOVE:
		block = some_block(fuzzer, fd);
		arg->move.from = (uint64_t)block.serial << 32 | block.handle;
		block = some_block(fuzzer, fd);
		arg->move.to = (uint64_t)block.serial << 32 | block.handle;
		break;
	case OBJZONE_IOC_RESTORE:
		for (uint32_t i = 0; i < count; i++)
			fuzzer->items.extents[i] = (struct objzone_extent){
				17 + 16 * below(fuzzer, ZONE_SIZE / 16), 16 * below(fuzzer, 64) };
		arg->batch = (struct objzone_batch){ items, count, 0 };
		break;
	case OBJZONE_IOC_PUBLISH:
		arg->publish.flags = below(fuzzer, 2) * OBJZONE_KEEP;
		snprintf(arg->publish.name, OBJZONE_NAME_SIZE, "%s", names[below(fuzzer, 5)]);
		break;
	case OBJZONE_IOC_WAIT:
		arg->wait = (struct objzone_wait){ soon(), 1 + 4 * below(fuzzer, 4), 0, departures(fd), 0 };
		break;
	case OBJZONE_IOC_WAKE:
		arg->wake = (struct objzone_wake){ 1 + 4 * below(fuzzer, 4), count, below(fuzzer, 2), 0 };
		break;
	case OBJZONE_IOC_FREEZE:
		arg->words[0] = below(fuzzer, ZONE_SIZE / 16);
		break;
	case OBJZONE_IOC_MAP_PUT:
		/* Mostly zeros, or else few of the zone's blocks would be sound. */
		for (uint32_t i = 0; i < count * sizeof(struct objzone_cell) / 4; i++)
			fuzzer->items.handles[i] = below(fuzzer, 16) ? 0 : below(fuzzer, UINT32_MAX) | -below(fuzzer, 2);
		arg->piece = (struct objzone_piece){ items, count, below(fuzzer, ZONE_SIZE / 16 / 64) };
		break;
	case OBJZONE_IOC_ARENAS_PUT:
		for (uint32_t i = 0; i < count; i++)
			fuzzer->items.arenas[i] = (struct objzone_arena){ OBJZONE_FIRST_ARENA + 2 * i + below(fuzzer, 2),
									  below(fuzzer, 64), below(fuzzer, ZONE_SIZE / 16) };
		if (below(fuzzer, 2))
			fuzzer->items.arenas[count - 1].id = OBJZONE_END_OF_ARENAS;
		arg->piece = (struct objzone_piece){ items, count, 0 };
		break;
	case OBJZONE_IOC_NAMES_PUT:
	case OBJZONE_IOC_NAMES_GET:
		pack_names(fuzzer, count);
		arg->names = (struct objzone_names){ items, count + 16 * (command == OBJZONE_IOC_NAMES_GET),
						     .is_last = below(fuzzer, 2) };
		break;
	case OBJZONE_IOC_SETTLE:
		arg->placing = changes(fd).placing;
		arg->placing.high_water = below(fuzzer, ZONE_SIZE / 16);
		break;
	case OBJZONE_IOC_THAW:
		arg->thaw = (struct objzone_thaw){ below(fuzzer, 3), changes(fd).sweeps_begun, !below(fuzzer, 16), 0 };
		break;
	case OBJZONE_IOC_CHECK_OWNER:
	case OBJZONE_IOC_RING:
		arg->words[0] = some_block(fuzzer, fd).owner;
		break;
	case OBJZONE_IOC_LOOKUP:
	case OBJZONE_IOC_REPAIR:
		arg->words[0] = some_block(fuzzer, fd).handle;
		break;
	default:
		break;
	}
}

static void mutate(struct fuzzer *fuzzer, unsigned int command, union argument *arg)
{
	uint32_t word = below(fuzzer, _IOC_SIZE(command) / 4 < 6 ? _IOC_SIZE(command) / 4 : 6);

	arg->words[word] = awkward_number(fuzzer);
	/* These would only overwrite the fuzzer, put it to sleep, or use up the guest's memory. */
	if (command == OBJZONE_IOC_NAME_FIND)
		arg->entry.deadline %= 1U << 30;
	else if (command == OBJZONE_IOC_WAIT)
		arg->wait.deadline %= soon();
	else if (command == OBJZONE_IOC_BIND)
		arg->bind.size %= 4 * MiB;
	else if (word < 2 && (command == OBJZONE_IOC_WALK || command == OBJZONE_IOC_REFILL ||
			      command == OBJZONE_IOC_ALLOC_BATCH || command == OBJZONE_IOC_NAMES_GET))
		arg->batch.items = below(fuzzer, 2) ? arg->words[word] % PAGE : -(uint64_t)PAGE;
}

static void replace_client(struct fuzzer *fuzzer, int fd)
{
	MUST(dup2(fd, FIRST_FD + (int)below(fuzzer, CLIENTS)) >= 0);
	close(fd);
}

static void issue(struct fuzzer *fuzzer, int fd, struct command *command)
{
	union argument arg = { .words = { 0 } };
	int ret;

	compose(fuzzer, fd, command->number, &arg);
	if (!below(fuzzer, 4))
		mutate(fuzzer, command->number, &arg);
	/* Now and then, an argument is missing, or is given where none is taken. */
	ret = call(fd, command->number, !_IOC_SIZE(command->number) == !below(fuzzer, 50) ? &arg : NULL);
	*(ret < 0 ? &command->refused : &command->accepted) += 1;
	if (!ret && command->number == OBJZONE_IOC_MINT)
		replace_client(fuzzer, arg.mint.fd);
}

/* It keeps whatever blocks the map has by now. */
static bool finish_restore(int fd)
{
	return !CALL(fd, FREEZE, freeze, 0, 0) && !CALL(fd, SETTLE, placing, .high_water = 0) &&
	       !CALL(fd, THAW, thaw, .sweeps_begun = changes(fd).sweeps_begun);
}

/* A zone that stays frozen refuses nearly everything, so that has to be rare. */
static void restore(struct fuzzer *fuzzer, int fd)
{
	for (size_t i = FIRST_OF_RESTORE; i < COMMANDS; i++) {
		if (below(fuzzer, 8))
			issue(fuzzer, fd, &commands[i]);
	}
	if (below(fuzzer, 16))
		finish_restore(fd);
}

static void scribble(struct fuzzer *fuzzer, int fd)
{
	struct objzone_block block = some_block(fuzzer, fd);
	uint32_t offset = block.handle - 17;
	char *page = mmap(NULL, PAGE, PROT_READ | PROT_WRITE, MAP_SHARED, fd, offset / PAGE * PAGE);

	if (page == MAP_FAILED)
		return;
	if (below(fuzzer, 8))
		((uint32_t *)(page + offset % PAGE))[below(fuzzer, 4)] ^= awkward_number(fuzzer);
	else
		madvise(page, PAGE, MADV_REMOVE);
	munmap(page, PAGE);
}

static void *fuzz(void *arg)
{
	time_t end = time(NULL) + setting("FUZZ_SECONDS", 60);
	struct fuzzer *fuzzer = arg;

	for (unsigned int round = 0; round < LEAST_ROUNDS || time(NULL) < end; round++) {
		int fd = FIRST_FD + (int)below(fuzzer, CLIENTS);
		uint32_t choice = below(fuzzer, 100);

		if (choice < 3) {
			/* Only a client that has no zone takes the first three commands. */
			fd = raw_open();
			issue(fuzzer, fd, &commands[below(fuzzer, 3)]);
			issue(fuzzer, fd, &commands[0]);
			replace_client(fuzzer, fd);
		} else if (choice < 4) {
			is_readable(fd, 1);
		} else if (choice < 9) {
			scribble(fuzzer, fd);
		} else if (choice < 11) {
			restore(fuzzer, fd);
		} else {
			issue(fuzzer, fd, &commands[below(fuzzer, FIRST_OF_RESTORE)]);
		}
	}
	return NULL;
}

ROLE(fuzz_in_threads)
{
	static struct fuzzer fuzzers[THREADS];
	pthread_t threads[THREADS];

	for (int i = 0; i < CLIENTS; i++)
		MUST(dup2(raw_open(), FIRST_FD + i) >= 0);
	for (int i = 0; i < THREADS; i++) {
		fuzzers[i].random = setting("SEED", 1) * 1000ULL + MY_WIDTH + i;
		MUST(!pthread_create(&threads[i], NULL, fuzz, &fuzzers[i]));
	}
	for (int i = 0; i < THREADS; i++)
		pthread_join(threads[i], NULL);

	for (const struct command *command = commands; command < commands + COMMANDS; command++) {
		tell(socket, command->accepted);
		tell(socket, command->refused);
	}
}

int main(void)
{
	struct peer peers[] = { peer_start("fuzz_in_threads", NULL, 32),
				peer_start("fuzz_in_threads", NULL, 64) };
	int lasting = raw_open(), unbound = raw_open();
	struct objzone_zone zone = { .id = 0 };
	bool reached_all = true;

	MUST(!CALL(lasting, BIND, bind, .size = ZONE_SIZE, .flags = OBJZONE_CREATE, .name = "lasting"));
	printf("SEED=%u\n%-12s %9s %9s\n", setting("SEED", 1), "", "accepted", "refused");
	for (size_t i = 0; i < COMMANDS; i++) {
		unsigned int accepted = hear(peers[0].socket) + hear(peers[1].socket);
		unsigned int refused = hear(peers[0].socket) + hear(peers[1].socket);

		printf("%-12s %9u %9u\n", commands[i].name, accepted, refused);
		reached_all &= accepted && refused;
	}
	fflush(stdout);
	MUST(peer_succeeds(peers[0]) && peer_succeeds(peers[1]));
	MUST(finish_restore(lasting) && raw_clear(lasting));
	MUST(reached_all);

	while (!call(unbound, OBJZONE_IOC_NEXT_ZONE, &zone))
		MUST(!call(unbound, OBJZONE_IOC_REMOVE, zone.name));
	return 0;
}
