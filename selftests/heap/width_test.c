// SPDX-License-Identifier: GPL-2.0
/* A process of the other width. Both builds run, which covers both directions. */
#include <objzone/inspect.h>

#include "harness.h"

#define OBJECTS 500

struct list_node {
	int32_t value;
	oz_handle next;
	oz_ref self;
};

ROLE(report_layout)
{
	tell(socket, MY_WIDTH);
	tell(socket, offsetof(struct { char small; oz_ref ref; }, ref));
	tell(socket, sizeof(struct oz_stat));
	tell(socket, sizeof(struct oz_zone_info));
	tell(socket, OBJZONE_IOC_ALLOC);
	tell(socket, oz_size_for(65536, 1000, 8));
}

TEST(one_layout)
{
	struct peer peer = peer_start("report_layout", NULL, OTHER_WIDTH);

	EXPECT_EQ(OTHER_WIDTH, hear(peer.socket));
	EXPECT_EQ(8, hear(peer.socket));
	EXPECT_EQ(sizeof(struct oz_stat), hear(peer.socket));
	EXPECT_EQ(sizeof(struct oz_zone_info), hear(peer.socket));
	EXPECT_EQ(OBJZONE_IOC_ALLOC, hear(peer.socket));
	EXPECT_EQ(oz_size_for(65536, 1000, 8), hear(peer.socket));
	EXPECT_TRUE(peer_succeeds(peer));
}

/* Replace each node of a list with one that has twice the value. */
ROLE(double_list)
{
	oz_handle *link = oz_ptr(zone, hear(socket));

	while (*link) {
		const struct list_node *old = oz_ptr(zone, *link);
		oz_handle copy = must_alloc(zone, sizeof(*old), 0);
		struct list_node *node = oz_ptr(zone, copy);

		*node = (struct list_node){ 2 * old->value, old->next, oz_ref_of(zone, copy) };
		MUST(!oz_ref_free(zone, old->self));
		*link = copy;
		link = &node->next;
	}
}

TEST(objects_cross_both_ways)
{
	struct oz_zone *zone = private_zone(16 * MiB, 0);
	struct list_node *head = oz_ptr(zone, must_alloc(zone, sizeof(*head), OZ_ZERO)), *node;
	struct peer peer = peer_start("double_list", zone, OTHER_WIDTH);
	int32_t count = 0;

	for (int32_t i = OBJECTS; i > 0; i--) {
		oz_handle object = must_alloc(zone, sizeof(*node), 0);

		node = oz_ptr(zone, object);
		*node = (struct list_node){ i, head->next, oz_ref_of(zone, object) };
		head->next = object;
	}
	tell(peer.socket, oz_handle_of(zone, &head->next));
	ASSERT_TRUE(peer_succeeds(peer));

	while ((node = oz_ptr(zone, head->next))) {
		ASSERT_EQ(2 * ++count, node->value);
		head->next = node->next;
		ASSERT_OK(oz_ref_free(zone, node->self));
	}
	EXPECT_EQ(OBJECTS, count);
	ASSERT_OK(oz_free_ptr(zone, head));
	EXPECT_TRUE(is_one_gap(zone));
}

/* A hash of every ref that a fixed run of calls gives. */
static uint64_t replay(unsigned int flags)
{
	struct oz_zone *zone = private_zone(64 * MiB, flags);
	oz_handle objects[OBJECTS] = { 0 };
	uint64_t random = 1, sum = 0;

	for (uint32_t i = 0; i < scaled(30000); i++) {
		oz_handle *slot = &objects[random_below(&random, OBJECTS)];
		uint32_t limit = 16U << random_below(&random, 12);
		uint32_t size = random_below(&random, limit);

		if (i % 8) {
			MUST(!oz_free(zone, *slot));
			*slot = oz_alloc(zone, size, 0);
		} else {
			*slot = oz_realloc(zone, *slot, size, 0);
		}
		MUST(*slot);
		sum = sum * 31 + oz_ref_of(zone, *slot);
	}
	oz_close(zone);
	return sum;
}

ROLE(replay_both)
{
	tell(socket, replay(0));
	tell(socket, replay(OZ_EXACT));
}

TEST(the_same_calls_give_the_same_handles)
{
	struct peer peer = peer_start("replay_both", NULL, OTHER_WIDTH);
	uint64_t with_bins = replay(0), exact = replay(OZ_EXACT);

	EXPECT_NE(with_bins, exact);
	EXPECT_EQ(with_bins, hear(peer.socket));
	EXPECT_EQ(exact, hear(peer.socket));
	EXPECT_TRUE(peer_succeeds(peer));
}

ROLE(free_and_wait)
{
	MUST(!oz_free(zone, hear(socket)));
	tell(socket, oz_client_id(zone));
	wait_to_be_killed();
}

static int width_of_last(const struct oz_client_info *client, void *width)
{
	*(uint32_t *)width = client->width;
	return 0;
}

TEST(a_double_free_is_seen_across_widths)
{
	struct oz_zone *zone = private_zone(MiB, 0);
	struct peer peer = peer_start("free_and_wait", zone, OTHER_WIDTH);
	oz_handle object = must_alloc(zone, 30, 0);
	uint32_t width = 0, client;

	tell(peer.socket, object);
	client = hear(peer.socket);
	EXPECT_EQ(objzone_cached_word(client, 48), header_at(oz_ptr(zone, object))->word);
	EXPECT_EQ(ENOENT, ERRNO_OF(oz_free(zone, object)));
	ASSERT_OK(oz_client_foreach(zone, width_of_last, &width));
	EXPECT_EQ(OTHER_WIDTH, width);

	peer_kill(peer);
	EXPECT_TRUE(is_one_gap(zone));
}

ROLE(answer_high_up)
{
	oz_handle question = hear(socket), answer = must_alloc(zone, 100, 0);

	MUST(is_painted(zone, question, 100, 1));
	paint(zone, answer, 100, 2);
	MUST(!oz_free(zone, question));
	tell(socket, answer);
}

TEST(handles_above_2_gib)
{
	struct oz_zone *zone = private_zone(2 * GiB + MiB, 0);
	struct peer peer = peer_start("answer_high_up", zone, OTHER_WIDTH);
	oz_handle object;

	must_alloc(zone, 2 * GiB, 0);
	object = must_alloc(zone, 100, 0);
	paint(zone, object, 100, 1);
	tell(peer.socket, object);

	object = hear(peer.socket);
	EXPECT_GT(object, 2 * GiB);
	EXPECT_EQ(object, oz_handle_of(zone, oz_ptr(zone, object)));
	EXPECT_TRUE(is_painted(zone, object, 100, 2));
	EXPECT_EQ(0, oz_free(zone, object));
	EXPECT_TRUE(peer_succeeds(peer));
}

TEST_HARNESS_MAIN
