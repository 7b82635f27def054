// SPDX-License-Identifier: GPL-2.0
/*
 * A zone can be saved wherever its keeper is killed with its standby. This single-steps the keeper,
 * and after each instruction that changes anything has a client save as if it had died there.
 */
#include <sys/mman.h>

#include <objzone/name.h>
#include <objzone/save.h>

#include "keepers.h"
#include "zone/backend/keeper.h"
#include "zone/backend/local.h"
#undef ARRAY_SIZE
#include "harness.h"

#define LARGE (40 * KiB)

/* Its blocks span several words of the map, and look like nothing in particular inside. */
static oz_handle painted(struct oz_zone *zone, size_t size, unsigned int flags)
{
	oz_handle object = must_alloc(zone, size, flags);

	paint(zone, object, size, 0);
	return object;
}

/* Each kind of change that a keeper makes. It ends with a sweep. */
static void change_everything(struct oz_zone *zone, int socket)
{
	oz_handle large = painted(zone, LARGE, 0), named = painted(zone, 3000, 0);

	painted(zone, 3000, OZ_OWNED);
	tell(socket, 0);
	hear(socket);
	MUST(oz_realloc(zone, large, LARGE - 3000, 0) == large && oz_realloc(zone, large, LARGE, 0) == large);
	MUST(!oz_name_publish(zone, "passing", named) && !oz_name_remove(zone, "passing"));
	MUST(!oz_free(zone, large) && !oz_flush(zone) && oz_alloc(zone, LARGE, OZ_OWNED));
	MUST(!oz_free(zone, must_alloc(zone, 2000, 0)) && !oz_free(zone, named) && !oz_flush(zone));
	oz_close(zone);
	tell(socket, 0);
	wait_to_be_killed();
}

static void save_as_if_dead(struct oz_zone *zone, int file)
{
	struct oz_keeper *link = oz_keeper_of(zone);

	link->error = -EHOSTDOWN;
	oz_local_destroy(atomic_exchange(&link->salvaged, NULL));
	MUST(!lseek(file, 0, SEEK_SET) && !ftruncate(file, 0) && !oz_save_fd(zone, file));
}

/*
 * Whether anything that a save reads has changed. With a save at every step, the keeper could
 * never read the clock, which starts again whenever a tick has come in between.
 */
static bool has_changed(struct oz_zone *zone)
{
	static const uint64_t parts[] = { 0, OZ_LEDGER_BLOCK_MAP, OZ_LEDGER_NAMES, OZ_LEDGER_JOURNAL };
	static char zone_seen[2 * LARGE], ledger_seen[ARRAY_SIZE(parts)][4096];
	bool differs = memcmp(zone_seen, oz_ptr(zone, 1), sizeof(zone_seen)) != 0;

	MUST(oz_ledger_of(zone)->high_water <= sizeof(zone_seen));
	memcpy(zone_seen, oz_ptr(zone, 1), sizeof(zone_seen));
	for (size_t i = 0; i < ARRAY_SIZE(parts); i++) {
		char part[sizeof(*ledger_seen)];

		MUST(!oz_os_read_at(oz_held_fd(zone, OZ_HELD_LEDGER), part, sizeof(part), parts[i]));
		differs |= memcmp(ledger_seen[i], part, sizeof(part)) != 0;
		memcpy(ledger_seen[i], part, sizeof(part));
	}
	return differs;
}

/* The client is stopped too, since a save fails if it sees objects come and go. */
static void step_alone(pid_t keeper, struct peer client)
{
	MUST(!kill(client.pid, SIGCONT));
	step(keeper);
	peer_stop(client);
}

TEST(a_save_is_whole_at_every_instruction_of_the_keeper)
{
	int file = memfd_create("save", 0), changes = 0;
	struct oz_zone *zone, *loaded;
	uint64_t objects = 0, steps = 0;
	struct peer client;
	oz_handle lasting;
	char path[32];
	pid_t keeper;

	use_own_directory();
	adopt_keepers();
	zone = oz_open("world", MiB, OZ_CREATE | OZ_EXACT);
	lasting = painted(zone, 3000, 0);
	ASSERT_OK(oz_name_publish(zone, "lasting", lasting));
	keeper = keeper_of("world");
	client = peer_fork();
	if (!client.pid)
		change_everything(second_client(zone, 0), client.socket);
	hear(client.socket);

	trace(keeper);
	tell(client.socket, 0);
	snprintf(path, sizeof(path), "/proc/self/fd/%d", file);
	for (; oz_ledger_of(zone)->anchor.status.departures < 2; steps++) {
		step_alone(keeper, client);
		if (!has_changed(zone))
			continue;
		save_as_if_dead(zone, file);
		loaded = oz_save_open(path);
		ASSERT_TRUE(loaded && oz_name_find(loaded, "lasting") == lasting && is_painted(loaded, lasting, 3000, 0));
		ASSERT_LE(stat_of(loaded).objects, 5);
		changes += stat_of(loaded).objects != objects;
		objects = stat_of(loaded).objects;
		oz_close(loaded);
	}
	TH_LOG("%llu instructions", (unsigned long long)steps);
	EXPECT_GE(changes, 6);
	EXPECT_EQ(1, objects);
	kill_keeper(keeper);
}

TEST_HARNESS_MAIN
