// SPDX-License-Identifier: GPL-2.0
/* A restore, as other threads and clients see it. */
#include <signal.h>
#include <sys/wait.h>

#include <objzone/peer.h>
#include <objzone/proxy.h>
#include <objzone/view.h>

#include "bank.h"
#include "harness.h"
#include "links.h"
#include "pools.h"
#include "ports.h"
#include "rewind.h"
#include "zone/private.h"

struct meeting {
	struct oz_mutex mutex;
	struct oz_cond cond;
	struct oz_event event;
	uint32_t is_over;
};

FIXTURE(peers) {
	struct oz_zone *zone;
};

FIXTURE_SETUP(peers)
{
	enter_scratch();
	self->zone = private_zone(8 * MiB, 0);
}

FIXTURE_TEARDOWN(peers)
{
}

static struct peer start_with(const char *role, struct oz_zone *zone, const void *object)
{
	struct peer peer = peer_start(role, zone, OTHER_WIDTH);

	tell(peer.socket, oz_handle_of(zone, object));
	hear(peer.socket);
	peer_await_sleep(peer);
	return peer;
}

static struct meeting *meeting_create(struct oz_zone *zone)
{
	return oz_ptr(zone, must_alloc(zone, sizeof(struct meeting), 0));
}

static struct meeting *join_meeting(struct oz_zone *zone, int socket)
{
	struct meeting *meeting = oz_ptr(zone, (oz_handle)hear(socket));

	tell(socket, 0);
	return meeting;
}

THREAD_ROLE(churn)
{
	oz_handle objects[200];

	while (hear(socket)) {
		for (uint32_t i = 0; i < ARRAY_SIZE(objects); i++)
			memset(oz_ptr(zone, objects[i] = must_alloc(zone, 8 + i % 5 * 100, 0)), 0xee, 8 + i % 5 * 100);
		for (uint32_t i = 0; i < ARRAY_SIZE(objects); i++)
			MUST(!oz_free(zone, objects[i]));
		tell(socket, 0);
	}
}

TEST_F(peers, full_caches_give_out_no_block_of_the_restored_world)
{
	struct oz_zone *zone = self->zone, *empty = must_snapshot(zone), *copy;
	struct peer other = peer_start("churn", zone, OTHER_WIDTH);
	oz_handle objects[500];

	for (uint32_t i = 0; i < ARRAY_SIZE(objects); i++)
		paint(zone, objects[i] = must_alloc(zone, 8 + i % 5 * 100, 0), 8 + i % 5 * 100, 1);
	copy = must_snapshot(zone);
	for (int round = 0; round < 2; round++) {
		ASSERT_OK(oz_restore(zone, round ? copy : empty, 0, -1));
		tell(other.socket, 1);
		hear(other.socket);
	}
	EXPECT_TRUE(is_same_world(zone, copy));
	tell(other.socket, 0);
	ASSERT_TRUE(peer_succeeds(other));
	EXPECT_TRUE(is_same_world(zone, copy));
}

THREAD_ROLE(await_event)
{
	tell(socket, ERRNO_OF(oz_event_wait(zone, &join_meeting(zone, socket)->event, -1)));
}

THREAD_ROLE(await_condition)
{
	struct meeting *meeting = oz_ptr(zone, (oz_handle)hear(socket));
	int error;

	MUST(!oz_mutex_lock(zone, &meeting->mutex, -1));
	tell(socket, 0);
	do
		error = ERRNO_OF(oz_cond_wait(zone, &meeting->cond, &meeting->mutex, -1));
	while (!error && !meeting->is_over);
	MUST(error || !oz_mutex_unlock(zone, &meeting->mutex));
	tell(socket, error);
}

THREAD_ROLE(await_mutex)
{
	struct meeting *meeting = join_meeting(zone, socket);
	int ret = oz_mutex_lock(zone, &meeting->mutex, -1);

	tell(socket, ret < 0 ? errno : ret ?: oz_mutex_unlock(zone, &meeting->mutex));
}

TEST_F(peers, a_wait_goes_on_if_its_object_survives)
{
	struct oz_zone *zone = self->zone;
	struct meeting *meeting = meeting_create(zone);
	struct oz_zone *copy = must_snapshot(zone);
	struct peer waiters[3] = { start_with("await_event", zone, meeting), start_with("await_condition", zone, meeting) };

	ASSERT_OK(oz_mutex_lock(zone, &meeting->mutex, -1));
	waiters[2] = start_with("await_mutex", zone, meeting);
	ASSERT_OK(oz_restore(zone, copy, 0, -1));
	for (int i = 0; i < 3; i++)
		EXPECT_FALSE(is_readable(waiters[i].socket, 20));

	meeting->is_over = 1;
	ASSERT_OK(oz_event_set(zone, &meeting->event) || oz_cond_broadcast(zone, &meeting->cond));
	ASSERT_OK(oz_mutex_unlock(zone, &meeting->mutex));
	for (int i = 0; i < 3; i++)
		EXPECT_EQ(0, hear(waiters[i].socket));
}

THREAD_ROLE(hold_exempt)
{
	struct meeting *meeting = oz_ptr(zone, (oz_handle)hear(socket));

	MUST(!oz_mutex_lock(zone, &meeting->mutex, -1) && !oz_mutex_exempt(zone, &meeting->mutex));
	tell(socket, 0);
	hear(socket);
	tell(socket, ERRNO_OF(oz_mutex_unlock(zone, &meeting->mutex)));
}

TEST_F(peers, a_wait_fails_if_other_bytes_take_its_place)
{
	struct oz_zone *zone = self->zone, *copy;
	struct meeting *meeting = meeting_create(zone);
	struct peer waiters[3], holder;

	memset(meeting, 0x11, sizeof(*meeting));
	copy = must_snapshot(zone);
	ASSERT_OK(oz_free(zone, oz_handle_of(zone, meeting)));
	ASSERT_EQ(meeting, meeting_create(zone));
	waiters[0] = start_with("await_event", zone, meeting);
	waiters[1] = start_with("await_condition", zone, meeting);
	holder = start_with("hold_exempt", zone, meeting);
	waiters[2] = start_with("await_mutex", zone, meeting);

	ASSERT_OK(oz_restore(zone, copy, 0, -1));
	for (int i = 0; i < 3; i++)
		EXPECT_EQ(ESTALE, hear(waiters[i].socket));
	tell(holder.socket, 0);
	EXPECT_NE(0, hear(holder.socket));
	EXPECT_TRUE(is_filled(meeting, 0x11, sizeof(*meeting)));
}

TEST_F(peers, shared__a_wait_does_not_pass_to_the_object_that_a_replay_gives_its_ref)
{
	struct oz_zone *zone = self->zone, *copy = must_snapshot(zone);
	struct meeting *meeting = meeting_create(zone);
	struct peer waiters[2] = { start_with("await_event", zone, meeting), start_with("await_condition", zone, meeting) };

	for (int i = 0; i < 2; i++)
		peer_stop(waiters[i]);
	/* Any departure wakes a condition's waiter, which may so have been stopped with the mutex. */
	while (oz_restore(zone, copy, OZ_REPLAY, 1000)) {
		ASSERT_EQ(EAGAIN, errno);
		TH_LOG("%s", oz_last_error());
		kill(waiters[1].pid, SIGCONT);
		peer_await_sleep(waiters[1]);
		peer_stop(waiters[1]);
	}
	ASSERT_EQ(meeting, meeting_create(zone));
	for (int i = 0; i < 2; i++) {
		kill(waiters[i].pid, SIGCONT);
		EXPECT_EQ(ESTALE, hear(waiters[i].socket));
	}
	EXPECT_TRUE(is_filled(meeting, 0, sizeof(*meeting)));
}

TEST_F(peers, shared__a_mutex_of_a_client_that_has_closed_is_nobodys_in_another_zone)
{
	struct oz_zone *zone = self->zone, *other = private_zone(MiB, 0), *leaver = second_client(other, 0);
	oz_handle mutex = must_alloc(other, sizeof(struct oz_mutex), 0);

	ASSERT_EQ(oz_client_id(leaver), oz_client_id(second_client(zone, 0)));
	ASSERT_OK(oz_mutex_lock(leaver, oz_ptr(leaver, mutex), 0));
	oz_close(leaver);
	ASSERT_OK(oz_restore(zone, other, 0, -1));
	EXPECT_EQ(OZ_HOLDER_DIED, oz_mutex_lock(zone, oz_ptr(zone, mutex), 0));
}

THREAD_ROLE(hold)
{
	struct meeting *meeting = oz_ptr(zone, (oz_handle)hear(socket));

	MUST(!oz_mutex_lock(zone, &meeting->mutex, -1));
	tell(socket, 0);
	hear(socket);
	MUST(!oz_mutex_unlock(zone, &meeting->mutex));
}

TEST_F(peers, it_waits_for_a_holder)
{
	struct oz_zone *zone = self->zone, *copy = must_snapshot(zone);
	struct peer holder = start_with("hold", zone, meeting_create(zone));

	EXPECT_EQ(EAGAIN, ERRNO_OF(oz_restore(zone, copy, 0, 10)));
	EXPECT_EQ(1, stat_of(zone).objects);
	tell(holder.socket, 0);
	ASSERT_OK(oz_restore(zone, copy, 0, -1));
	EXPECT_EQ(0, stat_of(zone).objects);
}

THREAD_ROLE(await_name)
{
	join_meeting(zone, socket);
	tell(socket, oz_name_wait(zone, "back", -1));
}

TEST_F(peers, a_name_that_comes_back_ends_a_wait_for_it)
{
	struct oz_zone *zone = self->zone, *copy;
	oz_handle object = oz_name_find_or_create(zone, "back", 0, 8, NULL, NULL);
	struct peer waiter;

	copy = must_snapshot(zone);
	ASSERT_OK(oz_free(zone, object));
	waiter = start_with("await_name", zone, NULL);
	ASSERT_OK(oz_restore(zone, copy, 0, -1));
	EXPECT_EQ(object, hear(waiter.socket));
}

TEST_F(peers, ports_stay_and_only_calls_with_an_object_fail)
{
	struct oz_zone *zone = self->zone, *copy = must_snapshot(zone), *host = second_client_or_self(zone, 0);
	struct oz_port *server = served_port_in(host), *port = port_in(zone);
	oz_call_id answered = must_post(port, 1), laden, plain;
	struct oz_message message;

	ASSERT_OK(oz_call_reply(server, must_receive(server), MESSAGE(.object = must_alloc(host, 8, OZ_OWNED))));
	laden = oz_call_post(port, MESSAGE(.op = 2, .object = must_alloc(zone, 8, OZ_OWNED)), 0);
	plain = must_post(port, 3);
	ASSERT_OK(oz_restore(zone, copy, 0, -1));

	ASSERT_OK(oz_call_reply(server, oz_call_receive(server, &message, 0), MESSAGE(.op = 4)));
	EXPECT_EQ(3, message.op);
	EXPECT_EQ(ESTALE, ERRNO_OF(oz_call_collect(port, answered, &message, 0)));
	EXPECT_EQ(ESTALE, ERRNO_OF(oz_call_collect(port, laden, &message, 0)));
	EXPECT_TRUE(!oz_call_collect(port, plain, &message, 0) && message.op == 4);
	EXPECT_TRUE(has_all_its_room(port) && is_same_world(zone, copy));
}

static int count_fill(struct oz_proxy *proxy, void *fills)
{
	*(uint32_t *)(proxy + 1) = ++*(uint32_t *)fills;
	return 0;
}

TEST_F(peers, proxies_are_dirty)
{
	struct oz_zone *zone = self->zone, *copies[2];
	struct oz_port *port = served_port_in(zone);
	oz_handle proxy = must_alloc(zone, sizeof(struct oz_proxy) + 4, 0);
	uint32_t fills = 0, seen;

	for (uint32_t round = 0; round < 3; round++) {
		oz_call_id posted = oz_proxy_post(port, &proxy, 1, 0), call;
		struct oz_message request;

		call = oz_call_receive(port, &request, 0);
		ASSERT_OK(oz_proxy_answer(port, call, &request, count_fill, &fills) || oz_call_collect(port, posted, &request, 0));
		ASSERT_TRUE(oz_proxy_peek(oz_ptr(zone, proxy), &seen, 4) && seen == round + 1);
		if (!round) {
			copies[0] = must_snapshot(zone);
			copies[1] = oz_save(zone, "save") ? NULL : oz_save_open("save");
		}
		ASSERT_OK(oz_restore(zone, copies[round % 2], 0, -1));
		ASSERT_FALSE(oz_proxy_peek(oz_ptr(zone, proxy), &seen, 4));
	}
}

static int stop_at_restore(const struct oz_peer_event *event, void *arg UNUSED)
{
	return event->kind == OZ_PEER_RESTORED;
}

TEST_F(peers, shared__each_client_is_told_and_sees_the_new_names)
{
	struct oz_zone *zone = self->zone, *copy = must_snapshot(zone), *reader = second_client(zone, OZ_RDONLY);
	struct oz_zone *view = view_of(zone, 0, OZ_VIEW_MIN_BUDGET);
	int fd = oz_peer_fd(reader);

	bank_create(zone, 0);
	ASSERT_TRUE(oz_name_find(reader, "bank") && oz_name_find(view, "bank"));
	EXPECT_EQ(0, oz_peer_dispatch(reader, stop_at_restore, NULL));
	EXPECT_EQ(EROFS, ERRNO_OF(oz_restore(reader, copy, 0, 0)));
	EXPECT_EQ(ENOTSUP, ERRNO_OF(oz_restore(view, copy, 0, 0)));

	ASSERT_OK(oz_restore(zone, copy, 0, -1));
	EXPECT_TRUE(is_readable(fd, -1));
	EXPECT_EQ(1, oz_peer_dispatch(reader, stop_at_restore, NULL));
	EXPECT_EQ(0, oz_peer_dispatch(reader, stop_at_restore, NULL));
	EXPECT_TRUE(!oz_name_find(reader, "bank") && !oz_name_find(view, "bank"));
	EXPECT_EQ(1, oz_restore_count(reader, 0));
}

TEST_F(peers, shared__an_object_keeps_its_owner_if_that_lives)
{
	struct oz_zone *zone = self->zone, *stays = second_client(zone, 0), *leaves = second_client(zone, 0), *copy;
	oz_handle kept = must_alloc(stays, 100000, OZ_OWNED), orphan = must_alloc(leaves, 10, OZ_OWNED);

	copy = must_snapshot(zone);
	oz_close(leaves);
	ASSERT_OK(oz_free(stays, kept) || oz_restore(zone, copy, 0, -1));
	EXPECT_EQ(oz_client_id(stays), (uint32_t)oz_owner_of(zone, kept));
	EXPECT_EQ(0, oz_owner_of(zone, orphan));

	oz_close(stays);
	settle(zone);
	EXPECT_TRUE(oz_size_of(zone, kept) < 0 && oz_size_of(zone, orphan) == 10 && !oz_check(zone));
}

TEST_F(peers, shared__a_quickload_takes_back_what_a_client_has_taken)
{
	struct oz_zone *zone = self->zone, *taker = second_client(zone, 0);
	oz_handle object = must_alloc(zone, 10, 0);

	ASSERT_OK(oz_save(zone, "quick") || oz_owner_take(taker, object) || oz_restore(zone, oz_save_open("quick"), 0, -1));
	oz_close(taker);
	settle(zone);
	EXPECT_TRUE(oz_owner_of(zone, object) == 0 && oz_size_of(zone, object) == 10);
}

TEST_F(peers, a_replay_unbinds_a_variable_whose_ref_it_gives_out_again)
{
	struct oz_zone *zone = self->zone, *copy;
	oz_handle old = must_alloc(zone, 4, 0);
	oz_ref first;

	ASSERT_OK(oz_link_export_variable(zone, "turn", "i32", old));
	copy = must_snapshot(zone);
	first = oz_ref_of(zone, must_alloc(zone, 4, 0));
	ASSERT_OK(oz_link_export_variable(zone, "gold", "i32", (oz_handle)first));
	ASSERT_OK(oz_restore(zone, copy, OZ_REPLAY, -1));

	ASSERT_EQ(first, oz_ref_of(zone, must_alloc(zone, 4, 0)));
	EXPECT_EQ(0, oz_link_variable(zone, oz_link_find(zone, "gold"), NULL));
	EXPECT_EQ(old, oz_link_variable(zone, oz_link_find(zone, "turn"), NULL));
	ASSERT_OK(oz_link_export_variable(zone, "gold", "i32", (oz_handle)first));
}

static const struct oz_backend *real_backend;
static uint32_t commands_left;
static int last_signal;

static int signal_at_command(struct oz_zone *zone, unsigned int command, void *arg)
{
	if (!commands_left--)
		raise(last_signal);
	return real_backend->call(zone, command, arg);
}

/* Returns whether it got @signal before that command, and so has not finished. */
static bool start_restorer(struct oz_zone *zone, struct oz_zone *copy, uint32_t commands, int signal, struct peer *peer)
{
	siginfo_t info;

	*peer = peer_fork();
	if (!peer->pid) {
		struct oz_backend signalling;

		zone = second_client(zone, 0);
		real_backend = zone->backend;
		signalling = *real_backend;
		signalling.call = signal_at_command;
		commands_left = commands;
		last_signal = signal;
		zone->backend = &signalling;
		_exit(!!oz_restore(zone, copy, 0, -1));
	}
	MUST(!waitid(P_PID, peer->pid, &info, WEXITED | WSTOPPED));
	MUST(info.si_code != CLD_EXITED || !info.si_status);
	return info.si_code != CLD_EXITED;
}

TEST_F(peers, shared__a_killed_restorer_leaves_a_whole_world_or_a_zone_that_says_so)
{
	struct oz_zone *zone = self->zone, *old, *new;
	struct bank *bank = bank_create(zone, WITH_GUILD | WITH_REALM);
	struct meeting *meeting = meeting_create(zone);
	uint32_t halves = 0;
	struct peer victim;

	new = must_snapshot(zone);
	trade(zone, bank);
	old = must_snapshot(zone);
	for (uint32_t commands = 0; start_restorer(zone, new, commands, SIGKILL, &victim); commands++) {
		settle(zone);
		if (oz_save(zone, "save")) {
			ASSERT_EQ(ENOTRECOVERABLE, errno) TH_LOG("%s", oz_last_error());
			EXPECT_SAYS("restore");
			EXPECT_EQ(ENOTRECOVERABLE, ERRNO_OF(oz_mutex_lock(zone, &meeting->mutex, -1)));
			EXPECT_EQ(ENOTRECOVERABLE, ERRNO_OF_NULL(oz_tx_begin(zone, &bank->lock, -1)));
			EXPECT_EQ(ENOTRECOVERABLE, ERRNO_OF_NULL(oz_alloc(zone, TOKEN_SIZE, 0)));
			halves++;
		} else {
			ASSERT_TRUE(is_same_world(zone, old) || is_same_world(zone, new));
		}

		ASSERT_OK(oz_restore(zone, old, 0, -1));
		ASSERT_TRUE(is_same_world(zone, old));
		ASSERT_OK(oz_free(zone, must_alloc(zone, TOKEN_SIZE, 0)));
	}
	EXPECT_GE(halves, 4);
	EXPECT_TRUE(is_same_world(zone, new));
}

TEST_F(peers, shared__a_stopped_restorer_holds_others_up_until_their_timeouts)
{
	struct oz_zone *zone = self->zone, *copy;
	struct meeting *meeting = meeting_create(zone);
	uint32_t timeouts = 0;
	struct peer restorer;

	copy = must_snapshot(zone);
	for (uint32_t commands = 0; start_restorer(zone, copy, commands, SIGSTOP, &restorer); commands++) {
		if (oz_mutex_lock(zone, &meeting->mutex, 5)) {
			ASSERT_EQ(ETIMEDOUT, errno);
			ASSERT_EQ(EAGAIN, ERRNO_OF(oz_restore(zone, copy, 0, 5)));
			timeouts++;
		} else {
			ASSERT_OK(oz_mutex_unlock(zone, &meeting->mutex));
		}
		kill(restorer.pid, SIGCONT);
		ASSERT_TRUE(peer_succeeds(restorer));
	}
	EXPECT_GE(timeouts, 4);
}

TEST_HARNESS_MAIN
