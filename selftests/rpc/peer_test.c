// SPDX-License-Identifier: GPL-2.0
/* Peer events. */
#include <sys/epoll.h>

#include <objzone/peer.h>

#include "harness.h"
#include "ports.h"

static struct oz_peer_event last;

static int describe(const struct oz_peer_event *event, void *text)
{
	static const char *const kinds[] = { "", "joined", "left", "call", "reply" };

	last = *event;
	sprintf((char *)text + strlen(text), "%s%.0u ", kinds[event->kind], event->client.id);
	return 0;
}

static const char *events_of(struct oz_zone *zone)
{
	static char text[1000];

	text[0] = '\0';
	MUST(!oz_peer_dispatch(zone, describe, text));
	return text;
}

TEST(arrivals_and_departures_are_reported_once)
{
	struct oz_zone *zone = private_zone(MiB, 0);
	int earlier = oz_share(zone, 0), fd = oz_peer_fd(zone);

	EXPECT_STREQ("", events_of(zone));
	EXPECT_FALSE(is_readable(fd, 0));

	oz_share(zone, OZ_RDONLY);
	EXPECT_TRUE(is_readable(fd, 0));
	EXPECT_STREQ("joined3 ", events_of(zone));
	EXPECT_EQ(OZ_RDONLY, last.client.flags);

	close(oz_share(zone, 0));
	EXPECT_STREQ("joined4 left4 ", events_of(zone));
	close(earlier);
	settle(zone);
	EXPECT_TRUE(is_readable(fd, 0));
	EXPECT_STREQ("left2 ", events_of(zone));
	EXPECT_FALSE(is_readable(fd, 0));
	EXPECT_STREQ("", events_of(zone));
}

ROLE(own_something)
{
	must_alloc(zone, 1, OZ_OWNED);
	tell(socket, 0);
	wait_to_be_killed();
}

TEST(a_death_is_reported_to_a_reader_after_the_sweep)
{
	struct oz_zone *zone = private_zone(MiB, 0), *reader = second_client(zone, OZ_RDONLY);
	struct peer victim = peer_start_asleep("own_something", zone, OTHER_WIDTH);
	int fd = oz_peer_fd(reader);

	events_of(reader);
	kill(victim.pid, SIGKILL);
	ASSERT_TRUE(is_readable(fd, -1));
	EXPECT_EQ(0, stat_of(zone).objects);
	EXPECT_CONTAINS(events_of(reader), "left");
	EXPECT_EQ(victim.pid, last.client.pid);
	EXPECT_EQ(OTHER_WIDTH, last.client.width);
}

TEST(calls_and_replies_are_reported_until_they_are_taken)
{
	struct oz_zone *zone = private_zone(MiB, 0), *host = second_client(zone, 0);
	struct oz_port *port = port_in(zone), *served = served_port_in(host);
	int fd = oz_peer_fd(zone), host_fd = oz_peer_fd(host);
	oz_call_id call;

	for (int round = 0; round < 2; round++) {
		EXPECT_STREQ("", events_of(zone));
		EXPECT_STREQ("", events_of(host));
		call = must_post(port, 1);
		for (int i = 0; i < 2; i++) {
			EXPECT_TRUE(is_readable(host_fd, 0));
			EXPECT_STREQ("call ", events_of(host));
		}
		EXPECT_EQ(served, last.port);

		EXPECT_FALSE(is_readable(fd, 0));
		ASSERT_OK(oz_call_reply(served, must_receive(served), NULL));
		for (int i = 0; i < 2; i++) {
			EXPECT_TRUE(is_readable(fd, 0));
			EXPECT_STREQ("reply ", events_of(zone));
		}
		EXPECT_EQ(call, last.call);
		ASSERT_OK(oz_call_collect(last.port, call, NULL, 0));
	}

	call = must_post(port, 1);
	events_of(zone);
	ASSERT_OK(oz_port_stop(served));
	EXPECT_TRUE(is_readable(fd, 0));
	EXPECT_STREQ("reply ", events_of(zone));
	EXPECT_EQ(ECONNREFUSED, ERRNO_OF(oz_call_collect(port, call, NULL, 0)));
}

static int stop_at_once(const struct oz_peer_event *event, void *zone)
{
	MUST(ERRNO_OF(oz_peer_dispatch(zone, stop_at_once, zone)) == EBUSY);
	return (int)event->client.id;
}

TEST(events_stay_when_the_visitor_stops)
{
	struct oz_zone *zone = private_zone(MiB, 0);
	int fd;

	EXPECT_EQ(EINVAL, ERRNO_OF(oz_peer_dispatch(zone, stop_at_once, zone)));
	fd = oz_peer_fd(zone);
	close(oz_share(zone, 0));
	EXPECT_EQ(2, oz_peer_dispatch(zone, stop_at_once, zone));
	EXPECT_TRUE(is_readable(fd, 0));
	EXPECT_STREQ("left2 ", events_of(zone));
}

/* Take one call or reply. Stops after the last. */
static int take(const struct oz_peer_event *event, void *left)
{
	oz_call_id call;

	if (event->kind == OZ_PEER_CALL) {
		call = oz_call_receive(event->port, MESSAGE(.op = 0), 0);
		return call && !oz_call_reply(event->port, call, NULL) && !--*(uint32_t *)left;
	}
	if (event->kind != OZ_PEER_REPLY)
		return 0;
	MUST(!oz_call_collect(event->port, event->call, NULL, 0));
	return !--*(uint32_t *)left || !must_post(event->port, 1);
}

/* Edge-triggered, so that it hangs if any event fails to wake it. */
static void run_loop(struct oz_zone *zone)
{
	struct epoll_event event = { .events = EPOLLIN | EPOLLET };
	uint32_t left = scaled(2000);
	int epoll = epoll_create1(0);

	MUST(!epoll_ctl(epoll, EPOLL_CTL_ADD, oz_peer_fd(zone), &event));
	do {
		MUST(epoll_wait(epoll, &event, 1, -1) == 1);
	} while (!oz_peer_dispatch(zone, take, &left));
	MUST(!left);
}

ROLE(serve_from_a_loop)
{
	served_port_in(zone);
	tell(socket, 0);
	run_loop(zone);
}

TEST(two_loops_that_never_block_in_the_library)
{
	struct oz_zone *zone = private_zone(MiB, 0);
	struct peer server = peer_start_asleep("serve_from_a_loop", zone, OTHER_WIDTH);

	ASSERT_GE(oz_peer_fd(zone), 0);
	must_post(port_in(zone), 1);
	run_loop(zone);
	EXPECT_TRUE(peer_succeeds(server));
}

ROLE(outlive)
{
	tell(socket, 0);
	MUST(!oz_peer_wait(zone, 2, -1));
}

TEST(waiting_for_one_client)
{
	struct oz_zone *zone = private_zone(MiB, 0);
	int fd = oz_share(zone, 0);
	struct peer waiter;

	EXPECT_EQ(ESRCH, ERRNO_OF(oz_peer_wait(zone, 3, -1)));
	EXPECT_EQ(ETIMEDOUT, ERRNO_OF(oz_peer_wait(zone, 2, 5)));
	waiter = peer_start_asleep("outlive", zone, OTHER_WIDTH);
	close(fd);
	EXPECT_TRUE(peer_succeeds(waiter));
	EXPECT_EQ(0, oz_peer_wait(zone, 2, 0));
}

TEST_HARNESS_MAIN
