// SPDX-License-Identifier: GPL-2.0
/* A program that has reaped a child is not refused on that child's account, however late the keeper is. */
#include <pthread.h>

#include <objzone/name.h>
#include <objzone/peer.h>
#include <objzone/sync.h>

#include "harness.h"
#include "keepers.h"
#include "links.h"
#include "pools.h"
#include "ports.h"

enum { LOCK, AWAIT, SERVE, EXPORT, SWAP_OUT, FREE_STUB, REQUESTS };

struct held {
	struct oz_zone *zone;
	struct oz_mutex *mutex;
	struct oz_port *port;
	struct oz_pool *pool;
	oz_handle stub;
	uint32_t holder;
};

static struct held find_everything(struct oz_zone *zone)
{
	oz_handle mutex = oz_name_find_or_create(zone, "mutex", 0, sizeof(struct oz_mutex), NULL, NULL);

	return (struct held){ zone, oz_ptr(zone, mutex), port_in(zone), pool_in(zone, MiB), 0, 0 };
}

static int request(int kind, const struct held *held)
{
	switch (kind) {
	case LOCK:
		return oz_mutex_lock(held->zone, held->mutex, 0);
	case AWAIT:
		return oz_peer_wait(held->zone, held->holder, 0);
	case SERVE:
		return oz_port_serve(held->port);
	case EXPORT:
		return oz_link_export(held->zone, "add", "i32(i32, i32)", add, NULL);
	case SWAP_OUT:
		return oz_swap_out(held->pool, held->stub);
	default:
		return oz_pool_free(held->pool, held->stub);
	}
}

ROLE(hold_everything)
{
	struct held held = find_everything(zone);
	struct oz_body body;

	MUST(!request(LOCK, &held) && !request(SERVE, &held) && !request(EXPORT, &held));
	MUST(oz_body_pin(held.pool, hear(socket), &body, -1) == 1);
	tell(socket, oz_client_id(zone));
	wait_to_be_killed();
}

static void *continue_later(void *keeper)
{
	usleep(50000);
	MUST(!kill(*(pid_t *)keeper, SIGCONT));
	return NULL;
}

TEST(what_a_reaped_child_held_is_free_at_once)
{
	use_own_directory();
	for (int kind = 0; kind < REQUESTS; kind++) {
		struct held held = find_everything(oz_open("world", 16 * MiB, OZ_CREATE | OZ_EXCL));
		struct peer holder = peer_start("hold_everything", held.zone, OTHER_WIDTH);
		pid_t keeper = keeper_of("world");
		pthread_t thread;

		held.stub = must_stub(held.pool, 0, 1, 10);
		tell(holder.socket, held.stub);
		held.holder = hear(holder.socket);
		EXPECT_EQ(-1, request(kind, &held));

		ASSERT_EQ(0, kill(keeper, SIGSTOP));
		peer_kill(holder);
		ASSERT_EQ(0, pthread_create(&thread, NULL, continue_later, &keeper));
		EXPECT_GE(request(kind, &held), 0)
			TH_LOG("request %d: %s", kind, oz_last_error());
		pthread_join(thread, NULL);
		ASSERT_OK(oz_remove("world"));
		oz_close(held.zone);
	}
}

TEST_HARNESS_MAIN
