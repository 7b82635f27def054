// SPDX-License-Identifier: GPL-2.0
/* Calls. Many tests play both sides, as two clients of one thread. */
#include <pthread.h>
#include <sched.h>
#include <signal.h>

#include <objzone/name.h>
#include <objzone/tx.h>

#include "annex.h"
#include "guild.h"
#include "harness.h"
#include "ports.h"

#define THREADS 3

FIXTURE(pair)
{
	struct oz_zone *zone, *host;
	struct oz_port *port, *served;
	struct oz_message got;
};

FIXTURE_SETUP(pair)
{
	self->zone = private_zone(MiB, OZ_EXACT);
	self->host = second_client_or_self(self->zone, OZ_EXACT);
	self->port = port_in(self->zone);
	self->served = served_port_in(self->host);
}

FIXTURE_TEARDOWN(pair)
{
	EXPECT_EQ(0, oz_check(self->zone));
}

TEST_F(pair, a_request_and_its_reply_arrive_whole)
{
	struct oz_message sent = { .op = 7, .size = OZ_MESSAGE_DATA, .sender = 99 };
	oz_call_id call;

	memset(sent.data, 'q', sizeof(sent.data));
	call = oz_call_post(self->port, &sent, 0);
	ASSERT_NE(0, call);
	EXPECT_EQ(ETIMEDOUT, ERRNO_OF(oz_call_collect(self->port, call, NULL, 0)));

	ASSERT_EQ(call, oz_call_receive(self->served, &self->got, 0));
	sent.sender = oz_client_id(self->zone);
	EXPECT_EQ(0, memcmp(&sent, &self->got, sizeof(sent)));
	EXPECT_EQ(ETIMEDOUT, ERRNO_OF_NULL(oz_call_receive(self->served, &self->got, 5)));

	ASSERT_OK(oz_call_reply(self->served, call, MESSAGE(.op = 8, .size = 3, .data = "ok")));
	EXPECT_EQ(ENOENT, ERRNO_OF(oz_call_reply(self->served, call, NULL)));
	if (self->host != self->zone)
		EXPECT_EQ(ENOENT, ERRNO_OF(oz_call_collect(self->served, call, NULL, 0)));
	ASSERT_OK(oz_call_collect(self->port, call, &self->got, 0));
	EXPECT_EQ(8, self->got.op);
	EXPECT_EQ(oz_client_id(self->host), self->got.sender);
	EXPECT_STREQ("ok", (char *)self->got.data);
	EXPECT_EQ(ENOENT, ERRNO_OF(oz_call_collect(self->port, call, NULL, 0)));
}

TEST_F(pair, calls_start_in_order_whichever_slots_they_have)
{
	oz_call_id withdrawn = must_post(self->port, 0);

	must_post(self->port, 1);
	ASSERT_OK(oz_call_cancel(self->port, withdrawn));
	for (uint32_t op = 2; op < 100; op++)
		must_post(self->port, op);
	for (uint32_t op = 1; op < 100; op++) {
		ASSERT_NE(0, oz_call_receive(self->served, &self->got, 0));
		ASSERT_EQ(op, self->got.op);
	}
	EXPECT_EQ(0, oz_call_receive(self->served, &self->got, 0));
}

TEST_F(pair, a_late_reply_is_not_taken_for_another_calls)
{
	oz_handle answer = must_alloc(self->host, 8, OZ_OWNED);
	oz_call_id late = must_post(self->port, 1), next;

	must_receive(self->served);
	ASSERT_EQ(1, oz_call_cancel(self->port, late));
	next = must_post(self->port, 2);
	must_receive(self->served);

	EXPECT_EQ(EPIPE, ERRNO_OF(oz_call_reply(self->served, late, MESSAGE(.object = answer))));
	EXPECT_EQ(0, stat_of(self->zone).objects);
	EXPECT_EQ(ETIMEDOUT, ERRNO_OF(oz_call_collect(self->port, next, NULL, 0)));

	/* This one has the late one's slot. */
	next = must_post(self->port, 3);
	must_receive(self->served);
	EXPECT_EQ(ENOENT, ERRNO_OF(oz_call_reply(self->served, late, NULL)));
	EXPECT_EQ(ENOENT, ERRNO_OF(oz_call_cancel(self->port, late)));
	EXPECT_EQ(ETIMEDOUT, ERRNO_OF(oz_call_collect(self->port, next, NULL, 0)));
}

TEST_F(pair, owned_objects_change_owner_and_others_do_not)
{
	oz_handle owned = must_alloc(self->zone, 5000, OZ_OWNED), plain = must_alloc(self->zone, 8, 0);
	oz_call_id call = oz_call_post(self->port, MESSAGE(.object = owned), 0);

	ASSERT_EQ(call, oz_call_receive(self->served, &self->got, 0));
	EXPECT_EQ(owned, self->got.object);
	EXPECT_EQ(oz_client_id(self->host), oz_owner_of(self->zone, owned));
	ASSERT_OK(oz_call_reply(self->served, call, &self->got));
	ASSERT_OK(oz_call_collect(self->port, call, &self->got, 0));
	EXPECT_EQ(oz_client_id(self->zone), oz_owner_of(self->zone, owned));

	EXPECT_EQ(ETIMEDOUT, ERRNO_OF(oz_call(self->port, MESSAGE(.object = plain), NULL, 5)));
	EXPECT_EQ(ETIMEDOUT, ERRNO_OF(oz_call(self->port, MESSAGE(.object = owned), NULL, 5)));
	EXPECT_EQ(0, oz_owner_of(self->zone, plain));
	EXPECT_EQ(1, stat_of(self->zone).objects);
	EXPECT_TRUE(has_all_its_room(self->port));
}

static struct oz_tx *begin_in(struct oz_zone *zone)
{
	struct oz_tx *tx = oz_tx_begin(zone, oz_ptr(zone, must_alloc(zone, sizeof(struct oz_txlock), 0)), 0);

	MUST(tx);
	return tx;
}

/* The log spans several chunks between the first gift's allocation and its call. */
TEST_F(pair, a_rollback_spares_what_has_gone_with_a_request_or_a_reply)
{
	struct oz_zone *zone = self->zone;
	uint32_t parts = guild_fill(zone, guild_alloc(zone, 0), 3) ? count_storage(zone) : 0;
	struct oz_tx *tx = begin_in(zone);
	struct guild *gift = guild_fill(zone, guild_alloc(zone, OZ_OWNED), 3);
	oz_ref kept = oz_ref_of(zone, oz_handle_of(zone, guild_fill(zone, guild_alloc(zone, OZ_OWNED), 300)));
	oz_call_id call = oz_call_post(self->port, MESSAGE(.object = oz_handle_of(zone, gift)), 0);

	oz_tx_abort(tx);
	EXPECT_EQ(0, oz_ref_handle(zone, kept));
	ASSERT_EQ(call, oz_call_receive(self->served, &self->got, 0));
	ASSERT_EQ(oz_client_id(self->host), oz_owner_of(zone, self->got.object));
	EXPECT_EQ(2 * parts, count_storage(zone));
	EXPECT_TRUE(text_is(zone, &gift->motto, "iron\0will", 9));

	tx = begin_in(self->host);
	ASSERT_OK(oz_call_reply(self->served, call, MESSAGE(.object = must_alloc(self->host, 77, OZ_OWNED))));
	oz_tx_abort(tx);
	ASSERT_OK(oz_call_collect(self->port, call, &self->got, 0));
	EXPECT_EQ(77, oz_size_of(zone, self->got.object));
}

/* Its containers outgrow storage from before the transaction, and storage from within it. */
TEST_F(pair, an_older_gift_stays_as_it_was_sent_and_is_logged_afresh_if_it_returns)
{
	struct oz_zone *zone = self->zone;
	struct guild *gift = guild_fill(zone, guild_alloc(zone, OZ_OWNED), 3);
	struct oz_tx *tx = begin_in(zone);
	oz_call_id call;
	size_t count;

	guild_fill(zone, gift, 200);
	call = oz_call_post(self->port, MESSAGE(.object = oz_handle_of(zone, gift)), 0);
	ASSERT_EQ(call, oz_call_receive(self->served, &self->got, 0));
	ASSERT_OK(oz_call_reply(self->served, call, &self->got));
	ASSERT_OK(oz_call_collect(self->port, call, &self->got, 0));
	ASSERT_OK(oz_text_set(zone, &gift->motto, "gold", 4));
	ASSERT_NE(NULL, oz_list_append(zone, &gift->ranks, &(int32_t){ 1 }, sizeof(int32_t)));
	oz_tx_abort(tx);

	EXPECT_TRUE(text_is(zone, &gift->motto, "iron\0will", 9));
	EXPECT_TRUE(oz_list_get(zone, &gift->ranks, sizeof(int32_t), &count) && count == 203);
	ASSERT_OK(oz_free(zone, oz_handle_of(zone, gift)));
	EXPECT_EQ(0, count_storage(zone));
}

TEST_F(pair, an_object_that_has_anothers_contents_until_a_rollback_is_not_sent)
{
	struct oz_zone *zone = self->zone;
	struct guild *old = guild_fill(zone, guild_alloc(zone, 0), 1);
	struct oz_tx *tx = begin_in(zone);
	struct guild *gift = guild_alloc(zone, OZ_OWNED);

	ASSERT_OK(oz_exchange(zone, OZ_TEXT, &old->motto, &gift->motto));
	EXPECT_EQ(EBUSY, ERRNO_OF(oz_call(self->port, MESSAGE(.object = oz_handle_of(zone, gift)), NULL, 0)));
	EXPECT_SAYS("has exchanged its contents");
	oz_tx_abort(tx);
	EXPECT_TRUE(text_is(zone, &old->motto, "iron\0will", 9));
}

TEST_F(pair, an_object_that_the_commit_would_free_or_make_ours_is_not_sent)
{
	oz_handle freed = must_alloc(self->zone, 8, OZ_OWNED), taken = must_alloc(self->zone, 8, 0);
	struct oz_tx *tx = begin_in(self->zone);

	ASSERT_OK(oz_free(self->zone, freed) || oz_owner_take(self->zone, taken));
	EXPECT_EQ(EBUSY, ERRNO_OF_NULL(oz_call_post(self->port, MESSAGE(.object = freed), 0)));
	EXPECT_SAYS("has freed it");
	EXPECT_EQ(EBUSY, ERRNO_OF_NULL(oz_call_post(self->port, MESSAGE(.object = taken), 0)));
	EXPECT_SAYS("commit first");
	ASSERT_OK(oz_tx_commit(tx));
	EXPECT_NE(0, oz_call_post(self->port, MESSAGE(.object = taken), 0));
	EXPECT_EQ(oz_client_id(self->host), oz_owner_of(self->zone, taken));
}

TEST_F(pair, a_rollback_frees_what_a_refused_call_did_not_take)
{
	struct oz_tx *tx = begin_in(self->zone);
	oz_handle gift = must_alloc(self->zone, 8, OZ_OWNED);

	ASSERT_OK(oz_port_stop(self->served));
	EXPECT_EQ(ECONNREFUSED, ERRNO_OF_NULL(oz_call_post(self->port, MESSAGE(.object = gift), 0)));
	oz_tx_abort(tx);
	EXPECT_EQ(1, stat_of(self->zone).objects);
}

TEST_F(pair, shared__a_servers_death_says_whether_each_call_ran)
{
	oz_call_id answered = must_post(self->port, 1), running = must_post(self->port, 2);
	oz_handle object = must_alloc(self->zone, 8, OZ_OWNED);
	oz_call_id waiting = oz_call_post(self->port, MESSAGE(.object = object), 0);

	ASSERT_OK(oz_call_reply(self->served, must_receive(self->served), NULL));
	must_receive(self->served);
	oz_close(self->host);
	EXPECT_EQ(ECONNREFUSED, ERRNO_OF(oz_call(self->port, MESSAGE(.op = 4), NULL, -1)));

	self->served = served_port_in(second_client(self->zone, 0));
	EXPECT_EQ(ETIMEDOUT, ERRNO_OF_NULL(oz_call_receive(self->served, &self->got, 0)));
	EXPECT_EQ(0, oz_call_collect(self->port, answered, NULL, -1));
	EXPECT_EQ(ECONNRESET, ERRNO_OF(oz_call_collect(self->port, running, NULL, -1)));
	EXPECT_SAYS("port 'port': its server died during the call");
	EXPECT_EQ(ECONNREFUSED, ERRNO_OF(oz_call_collect(self->port, waiting, NULL, -1)));
	EXPECT_EQ(0, stat_of(self->zone).objects);
	EXPECT_TRUE(has_all_its_room(self->port));
}

TEST_F(pair, shared__a_callers_death_leaves_nothing)
{
	struct oz_zone *caller = second_client(self->zone, OZ_EXACT);
	oz_call_id running;

	must_post(port_in(caller), 1);
	must_post(port_in(caller), 2);
	ASSERT_NE(0, oz_call_post(port_in(caller), MESSAGE(.object = must_alloc(caller, 8, OZ_OWNED)), 0));
	ASSERT_OK(oz_call_reply(self->served, must_receive(self->served),
				MESSAGE(.object = must_alloc(self->host, 8, OZ_OWNED))));
	running = must_receive(self->served);
	oz_close(caller);

	EXPECT_EQ(EPIPE, ERRNO_OF(oz_call_reply(self->served, running, NULL)));
	EXPECT_EQ(ETIMEDOUT, ERRNO_OF_NULL(oz_call_receive(self->served, &self->got, 0)));
	EXPECT_EQ(0, stat_of(self->zone).objects);
	EXPECT_TRUE(has_all_its_room(self->port));
}

/* It stays, since its departure would wake everyone. */
THREAD_ROLE(call_once)
{
	struct oz_port *port = port_in(zone);

	tell(socket, 0);
	tell(socket, ERRNO_OF(oz_call(port, MESSAGE(.op = 1000), NULL, -1)));
	wait_to_be_killed();
}

TEST_F(pair, a_full_queue_pushes_back)
{
	oz_handle object = must_alloc(self->zone, 8, OZ_OWNED);
	oz_call_id call = 0;
	struct peer caller;

	for (uint32_t i = 0; i < OZ_PORT_DEPTH; i++)
		call = must_post(self->port, i);
	EXPECT_EQ(EAGAIN, ERRNO_OF_NULL(oz_call_post(self->port, MESSAGE(.object = object), 5)));
	EXPECT_SAYS("queue is full");
	EXPECT_EQ(oz_client_id(self->zone), oz_owner_of(self->zone, object));

	caller = peer_start_asleep("call_once", self->zone, OTHER_WIDTH);
	ASSERT_OK(oz_call_cancel(self->port, call));
	while (self->got.op != 1000)
		call = oz_call_receive(self->served, &self->got, -1);
	ASSERT_OK(oz_call_reply(self->served, call, NULL));
	EXPECT_EQ(0, hear(caller.socket));
}

TEST_F(pair, shared__a_sleeping_caller_hears_of_a_stop_or_a_death)
{
	struct peer running = peer_start_asleep("call_once", self->zone, 32);
	struct peer waiting = peer_start_asleep("call_once", self->zone, 64);

	must_receive(self->served);
	ASSERT_OK(oz_port_stop(self->served));
	EXPECT_EQ(ECONNREFUSED, hear(waiting.socket));
	oz_close(self->host);
	EXPECT_EQ(ECONNRESET, hear(running.socket));
}

TEST_F(pair, serving_again_revives_no_call)
{
	oz_call_id call = must_post(self->port, 1);

	ASSERT_OK(oz_port_stop(self->served));
	ASSERT_OK(oz_port_serve(self->served));
	EXPECT_EQ(ETIMEDOUT, ERRNO_OF_NULL(oz_call_receive(self->served, &self->got, 0)));
	EXPECT_EQ(ECONNREFUSED, ERRNO_OF(oz_call_collect(self->port, call, NULL, -1)));
}

TEST_F(pair, a_call_is_unknown_at_another_port)
{
	struct oz_port *other = oz_port_open(self->zone, "other");
	oz_call_id call = must_post(self->port, 1);

	ASSERT_OK(oz_port_serve(other));
	must_post(other, 1);
	EXPECT_EQ(ENOENT, ERRNO_OF(oz_call_cancel(other, call)));
}

TEST_F(pair, shared__once_a_call_is_refused_another_client_can_serve)
{
	struct peer server;
	int error;

	self->zone = private_zone(16 * MiB, 0);
	server = peer_fork();
	if (!server.pid) {
		/* So many that the sweep takes a while. */
		for (uint32_t i = 0; i < scaled(200000); i++)
			must_alloc(self->zone, 16, OZ_OWNED);
		served_port_in(self->zone);
		tell(server.socket, 0);
		wait_to_be_killed();
	}
	hear(server.socket);
	self->port = port_in(self->zone);
	kill(server.pid, SIGKILL);
	for (error = 0; !error;) {
		oz_handle gift = must_alloc(self->zone, 1, OZ_OWNED);
		oz_call_id call = oz_call_post(self->port, MESSAGE(.object = gift), -1);

		error = call ? oz_call_cancel(self->port, call) : errno;
	}
	EXPECT_EQ(ECONNREFUSED, error);
	EXPECT_EQ(0, oz_port_serve(self->port));
}

TEST_F(pair, shared__misuse_is_refused)
{
	EXPECT_EQ(EINVAL, ERRNO_OF(oz_call(self->port, MESSAGE(.op = OZ_OP_LIBRARY), NULL, 0)));
	EXPECT_EQ(EINVAL, ERRNO_OF_NULL(oz_call_post(self->port, MESSAGE(.reserved[1] = 1), 0)));
	EXPECT_EQ(self->port, port_in(self->zone));
	EXPECT_EQ(EADDRINUSE, ERRNO_OF(oz_port_serve(self->port)));
	EXPECT_EQ(ESHUTDOWN, ERRNO_OF(oz_port_stop(self->port)));
	EXPECT_EQ(ESHUTDOWN, ERRNO_OF_NULL(oz_call_receive(self->port, &self->got, -1)));
	EXPECT_EQ(EMSGSIZE, ERRNO_OF(oz_call(self->port, MESSAGE(.size = OZ_MESSAGE_DATA + 1), NULL, 0)));
	EXPECT_EQ(ENOENT, ERRNO_OF(oz_call(self->port, MESSAGE(.object = MiB / 2 + 1), NULL, 0)));
	EXPECT_EQ(ENOENT, ERRNO_OF(oz_call_collect(self->port, 0, NULL, -1)));
	EXPECT_EQ(ENOENT, ERRNO_OF(oz_call_reply(self->served, UINT32_MAX, NULL)));
	EXPECT_EQ(EILSEQ, ERRNO_OF_NULL(oz_port_open(self->zone, "\xff")));
	EXPECT_EQ(EROFS, ERRNO_OF_NULL(oz_port_open(second_client(self->zone, OZ_RDONLY), "port")));
	EXPECT_EQ(ENOENT, ERRNO_OF_NULL(oz_name_find(self->zone, "port")));
}

TEST_F(pair, a_save_leaves_ports_out)
{
	struct oz_zone *loaded;

	must_post(self->port, 1);
	enter_scratch();
	ASSERT_OK(oz_save(self->zone, "save"));
	loaded = oz_load("save", NULL, UNNAMED);
	ASSERT_NE(NULL, loaded);
	EXPECT_TRUE(is_one_gap(loaded));
	EXPECT_TRUE(has_all_its_room(served_port_in(loaded)));
}

TEST_F(pair, shared__random_bytes_in_a_port_neither_crash_nor_hang)
{
	uint32_t *words = first_queue_of(self->zone), count = 49 * KiB / 4;
	uint64_t random = 1;
	uint32_t answered = 0;

	for (uint32_t round = 0; round < scaled(300); round++) {
		oz_call_id call;

		memset(words, 0, 4 * count);
		ASSERT_OK(oz_port_serve(self->served));
		call = must_post(self->port, 1);
		for (int i = 0; i < 8; i++)
			words[random_below(&random, round % 2 ? 128 : count)] =
				random_below(&random, round % 3 ? 8 : UINT32_MAX);
		oz_close(second_client(self->zone, 0));
		oz_call_post(self->port, MESSAGE(.op = 2), 0);
		oz_call_reply(self->served, oz_call_receive(self->served, &self->got, 1), NULL);
		answered += !oz_call_collect(self->port, call, &self->got, 1);
		ASSERT_LE(self->got.size, OZ_MESSAGE_DATA);
	}
	EXPECT_GT(answered, 0);
}

TEST_F(pair, an_overwritten_size_does_not_overrun_the_receiver)
{
	uint32_t *word = first_queue_of(self->zone);

	must_post(self->port, 0x5eed);
	while (*word != 0x5eed)
		word++;
	((struct oz_message *)word)->size = UINT32_MAX;
	ASSERT_NE(0, oz_call_receive(self->served, &self->got, 0));
	EXPECT_EQ(OZ_MESSAGE_DATA, self->got.size);
}

TEST_F(pair, ports_take_no_space_in_the_zone_up_to_their_limit)
{
	char name[16];

	for (uint32_t i = 1; i < OZ_PORT_MAX; i++) {
		snprintf(name, sizeof(name), "port%u", i);
		ASSERT_NE(NULL, oz_port_open(self->zone, name));
	}
	EXPECT_EQ(EDQUOT, ERRNO_OF_NULL(oz_port_open(self->zone, "one more")));
	EXPECT_SAYS("at most 2048");
	EXPECT_TRUE(is_one_gap(self->zone));
}

static void *serve(void *port)
{
	struct oz_message message;
	oz_call_id call;

	while ((call = oz_call_receive(port, &message, -1))) {
		message.op++;
		MUST(!oz_call_reply(port, call, &message));
	}
	MUST(errno == ESHUTDOWN);
	return NULL;
}

THREAD_ROLE(serve_in_threads)
{
	struct oz_port *port = served_port_in(zone);
	pthread_t threads[THREADS];

	for (int i = 0; i < THREADS; i++)
		MUST(!pthread_create(&threads[i], NULL, serve, port));
	tell(socket, 0);
	hear(socket);
	MUST(!oz_port_stop(port));
	for (int i = 0; i < THREADS; i++)
		pthread_join(threads[i], NULL);
}

static void *call_often(void *port)
{
	for (uint32_t i = 0, op = gettid() << 12; i < scaled(1000); i++, op++) {
		oz_call_id posted = must_post(port, op / 2);
		struct oz_message reply;

		MUST(!oz_call(port, MESSAGE(.op = op), &reply, -1) && reply.op == op + 1);
		MUST(!oz_call_collect(port, posted, &reply, -1) && reply.op == op / 2 + 1);
	}
	return NULL;
}

THREAD_ROLE(call_in_threads)
{
	pthread_t threads[THREADS];

	for (int i = 0; i < THREADS; i++)
		MUST(!pthread_create(&threads[i], NULL, call_often, port_in(zone)));
	for (int i = 0; i < THREADS; i++)
		pthread_join(threads[i], NULL);
}

static void run_a_crowd(struct __test_metadata *_metadata)
{
	struct oz_zone *zone = private_zone(MiB, 0);
	struct peer server = peer_start_asleep("serve_in_threads", zone, OTHER_WIDTH);
	struct peer narrow = peer_start("call_in_threads", zone, 32);
	struct peer wide = peer_start("call_in_threads", zone, 64);

	ASSERT_TRUE(peer_succeeds(narrow) & peer_succeeds(wide));
	call_often(port_in(zone));
	/* Idle, none of its threads spins. */
	while (!shell("grep -q '^State:.R' /proc/%d/task/*/status", server.pid))
		;
	tell(server.socket, 0);
	EXPECT_TRUE(peer_succeeds(server));
}

TEST(many_callers_and_many_serving_threads)
{
	run_a_crowd(_metadata);
}

TEST(the_same_on_one_core)
{
	cpu_set_t first = { { 1 } };

	ASSERT_EQ(0, sched_setaffinity(0, sizeof(first), &first));
	run_a_crowd(_metadata);
}

TEST_HARNESS_MAIN
