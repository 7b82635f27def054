// SPDX-License-Identifier: GPL-2.0
/* Saves beside threads and processes that hold locks. */
#include <signal.h>
#include <stdatomic.h>
#include <sys/wait.h>

#include <objzone/call.h>
#include <objzone/view.h>

#include "bank.h"
#include "harness.h"
#include "ledger.h"
#include "sync/pause/table.h"

/* For a case that is not about the timeout, which a loaded emulator might reach. */
static const struct oz_save_options patient = { .timeout_ms = -1 };
/* For a case in which no wait would be long enough. */
static const struct oz_save_options brief = { .timeout_ms = 30 };

static _Atomic uint32_t *stop_flag(struct oz_zone *zone)
{
	return oz_ptr(zone, oz_name_find_or_create(zone, "stop", 0, sizeof(uint32_t), NULL, NULL));
}

/* The named ledger of a save is balanced, and its mutex free. */
static bool is_whole_in(const char *path, const char *name)
{
	struct oz_zone *saved = oz_save_open(path);
	bool is_whole = saved && is_balanced(ledger_in(saved, name)) && !ledger_in(saved, name)->mutex.word;

	oz_close(saved);
	return is_whole;
}

/* What the first lock of the named ledger gives, once the save is loaded. */
static int first_lock_in(const char *path, const char *name)
{
	struct oz_zone *loaded = oz_load(path, NULL, UNNAMED);
	int ret;

	MUST(loaded);
	ret = oz_mutex_lock(loaded, &ledger_in(loaded, name)->mutex, 0);
	oz_close(loaded);
	return ret;
}

static struct peer start_and_hear(const char *role, struct oz_zone *zone, int width)
{
	struct peer peer = peer_start(role, zone, width);

	hear(peer.socket);
	return peer;
}

static bool stop_all(struct oz_zone *zone, const struct peer *peers, size_t count)
{
	bool have_succeeded = true;

	*stop_flag(zone) = true;
	for (size_t i = 0; i < count; i++)
		have_succeeded &= peer_succeeds(peers[i]);
	return have_succeeded;
}

FIXTURE(pause) {
	struct oz_zone *zone;
	struct ledger *ledger;
};

FIXTURE_SETUP(pause)
{
	self->zone = private_zone(16 * MiB, 0);
	self->ledger = ledger_in(self->zone, "main");
	stop_flag(self->zone);
	enter_scratch();
}

FIXTURE_TEARDOWN(pause)
{
}

THREAD_ROLE(transfer)
{
	struct ledger *ledger = ledger_in(zone, "main");
	_Atomic uint32_t *stop = stop_flag(zone);

	for (tell(socket, 0); !*stop; end_transfer(zone, ledger))
		begin_transfer(zone, ledger);
}

THREAD_ROLE(transact)
{
	_Atomic uint32_t *stop = stop_flag(zone);
	struct bank *bank = bank_in(zone);

	for (tell(socket, 0); !*stop;)
		trade(zone, bank);
}

TEST_F(pause, bare_saves_beside_restless_traders_are_whole)
{
	struct oz_zone *zone = self->zone;
	struct peer peers[4];

	bank_create(zone, WITH_GUILD);
	for (int i = 0; i < 4; i++)
		peers[i] = start_and_hear(i < 2 ? "transfer" : "transact", zone, 32 << i % 2);
	for (uint32_t round = 0; round < scaled(50); round++) {
		struct oz_zone *copy = oz_snapshot(zone);

		ASSERT_NE(NULL, copy) TH_LOG("%s", oz_last_error());
		ASSERT_TRUE(is_balanced(ledger_in(copy, "main")) && bank_is_whole(copy, bank_in(copy)));
		oz_close(copy);

		ASSERT_OK(oz_save(zone, "save"));
		ASSERT_TRUE(is_whole_in("save", "main"));
		copy = oz_save_open("save");
		ASSERT_TRUE(bank_is_whole(copy, bank_in(copy)) && !bank_in(copy)->lock.words[0]);
		oz_close(copy);
	}
	EXPECT_TRUE(stop_all(zone, peers, 4));
	EXPECT_GT(self->ledger->credit, 0);
}

/* It finishes its transfer when it is told to. */
THREAD_ROLE(linger)
{
	struct ledger *ledger = ledger_in(zone, "main");

	begin_transfer(zone, ledger);
	tell(socket, gettid());
	hear(socket);
	end_transfer(zone, ledger);
}

TEST_F(pause, a_holder_that_does_not_let_go_is_named_and_the_old_file_stays)
{
	struct peer holder;
	char words[64];

	ASSERT_OK(oz_save(self->zone, "save") || shell("cp save old"));
	holder = peer_start("linger", self->zone, OTHER_WIDTH);
	snprintf(words, sizeof(words), "thread %d) holds the mutex at %#x", (int)hear(holder.socket),
		 oz_handle_of(self->zone, &self->ledger->mutex));

	EXPECT_EQ(EAGAIN, ERRNO_OF(oz_save(self->zone, "save")));
	EXPECT_SAYS(words);
	EXPECT_SAYS("oz_mutex_exempt()");
	EXPECT_EQ(0, shell("cmp save old"));

	tell(holder.socket, 0);
	ASSERT_OK(oz_save_with(self->zone, "save", &patient));
	EXPECT_TRUE(is_whole_in("save", "main") && peer_succeeds(holder));
}

THREAD_ROLE(reign)
{
	struct oz_mutex *crown = &ledger_in(zone, "crown")->mutex;
	struct ledger *ledger = ledger_in(zone, "main");
	_Atomic uint32_t *stop = stop_flag(zone);

	MUST(!oz_mutex_lock(zone, crown, -1) && !oz_mutex_exempt(zone, crown));
	for (tell(socket, 0); !*stop; end_transfer(zone, ledger))
		begin_transfer(zone, ledger);
	MUST(!oz_mutex_unlock(zone, crown) && !oz_mutex_lock(zone, crown, 0));
}

TEST_F(pause, an_exempt_mutex_holds_no_save_up_until_it_is_unlocked)
{
	struct peer king = start_and_hear("reign", self->zone, OTHER_WIDTH);

	EXPECT_EQ(EPERM, ERRNO_OF(oz_mutex_exempt(self->zone, &ledger_in(self->zone, "free")->mutex)));
	for (int round = 0; round < 5; round++) {
		ASSERT_OK(oz_save_with(self->zone, "save", &patient));
		EXPECT_TRUE(is_whole_in("save", "main") && is_whole_in("save", "crown"));
	}
	EXPECT_EQ(ETIMEDOUT, ERRNO_OF(oz_mutex_lock(self->zone, &ledger_in(self->zone, "crown")->mutex, 0)));
	EXPECT_TRUE(stop_all(self->zone, &king, 1));
	/* A process's death frees the mutex for saves, and a thread's end does not. */
	settle(self->zone);
	EXPECT_EQ(king.is_thread ? EAGAIN : 0, ERRNO_OF(oz_save_with(self->zone, "save", &brief)));
}

TEST_F(pause, the_callers_own_locks_do_not_count_and_load_free)
{
	struct oz_zone *zone = self->zone, *other = second_client_or_self(zone, 0), *loaded;
	const uint32_t count = scaled(5000);
	oz_handle row = must_alloc(zone, count * sizeof(struct oz_mutex), 0);
	struct oz_mutex *mutexes = oz_ptr(zone, row);

	ASSERT_OK(oz_mutex_lock(other, &ledger_in(other, "main")->mutex, -1));
	for (uint32_t i = 0; i < count; i++)
		ASSERT_OK(oz_mutex_lock(zone, &mutexes[i], -1));
	ASSERT_OK(oz_save(zone, "save"));
	EXPECT_EQ(0, first_lock_in("save", "main"));
	loaded = oz_save_open("save");
	EXPECT_TRUE(is_filled(oz_ptr(loaded, row), 0, count * sizeof(*mutexes)));
	loaded = oz_snapshot(zone);
	EXPECT_TRUE(loaded && is_filled(oz_ptr(loaded, row), 0, count * sizeof(*mutexes)));

	EXPECT_EQ(ETIMEDOUT, ERRNO_OF(oz_mutex_lock(zone, &mutexes[count - 1], 0)));
	for (uint32_t i = 0; i < count; i++)
		ASSERT_OK(oz_mutex_unlock(zone, &mutexes[i * 7 % count]));
}

struct errand {
	struct oz_zone *zone;
	struct oz_mutex *mutex;
	int result;
};

static void *lock_for_caller(void *arg)
{
	struct errand *errand = arg;

	errand->result = oz_mutex_lock(errand->zone, errand->mutex, -1);
	return NULL;
}

static void *unlock_for_caller(void *arg)
{
	struct errand *errand = arg;

	errand->result = oz_mutex_unlock(errand->zone, errand->mutex);
	return NULL;
}

static void *save_for_caller(void *arg)
{
	struct errand *errand = arg;

	errand->result = ERRNO_OF(oz_save_with(errand->zone, "save", &brief));
	return NULL;
}

static int in_new_thread(void *(*run)(void *errand), struct oz_zone *zone, struct oz_mutex *mutex)
{
	struct errand errand = { zone, mutex, -1 };
	pthread_t thread;

	MUST(!pthread_create(&thread, NULL, run, &errand) && !pthread_join(thread, NULL));
	return errand.result;
}

TEST_F(pause, a_mutex_counts_until_any_thread_unlocks_it)
{
	struct oz_mutex *mutex = &self->ledger->mutex;
	struct oz_zone *zone = self->zone;

	ASSERT_OK(in_new_thread(lock_for_caller, zone, mutex));
	/* The second thread may have the first one's stack, and must not take the mutex for its own. */
	EXPECT_EQ(EAGAIN, in_new_thread(save_for_caller, zone, NULL));
	ASSERT_OK(oz_mutex_unlock(zone, mutex));
	EXPECT_EQ(0, in_new_thread(save_for_caller, zone, NULL));

	/* Had the first entry stayed, the mutex would later pass for this thread's. */
	ASSERT_OK(oz_mutex_lock(zone, mutex, -1));
	ASSERT_OK(in_new_thread(unlock_for_caller, zone, mutex));
	ASSERT_OK(in_new_thread(lock_for_caller, zone, mutex));
	ASSERT_OK(oz_mutex_exempt(zone, mutex) || oz_mutex_unlock(zone, mutex) || oz_mutex_lock(zone, mutex, 0));
	EXPECT_EQ(0, ERRNO_OF(oz_save_with(zone, "save", &brief)));
	EXPECT_EQ(EAGAIN, in_new_thread(save_for_caller, zone, NULL));
}

TEST_F(pause, a_held_mutex_moves_with_its_object)
{
	struct oz_zone *zone = self->zone;
	oz_handle moved, object = must_alloc(zone, 8, 0);

	ASSERT_OK(oz_mutex_lock(zone, oz_ptr(zone, object + 4), 0));
	moved = oz_realloc(zone, object, 5000, 0);
	ASSERT_TRUE(moved && moved != object);
	EXPECT_EQ(EAGAIN, in_new_thread(save_for_caller, zone, NULL));
	ASSERT_OK(oz_mutex_unlock(zone, oz_ptr(zone, moved + 4)));
	EXPECT_EQ(0, in_new_thread(save_for_caller, zone, NULL));
}

/* It takes snapshots halfway through a transfer, as for an undo. */
THREAD_ROLE(copy_in_a_transfer)
{
	struct ledger *ledger = ledger_in(zone, "main");
	_Atomic uint32_t *stop = stop_flag(zone);

	for (tell(socket, 0); !*stop; end_transfer(zone, ledger)) {
		begin_transfer(zone, ledger);
		oz_close(oz_snapshot(zone));
	}
}

TEST_F(pause, a_saver_with_no_mutex_waits_for_one_that_has)
{
	struct peer peer = start_and_hear("copy_in_a_transfer", self->zone, OTHER_WIDTH);

	for (uint32_t round = 0; round < scaled(50); round++) {
		ASSERT_OK(oz_save_with(self->zone, "save", &patient));
		ASSERT_TRUE(is_whole_in("save", "main"));
	}
	EXPECT_TRUE(stop_all(self->zone, &peer, 1));
}

static void transfer_beside_a_save(uint64_t done UNUSED, uint64_t total UNUSED, void *zone)
{
	oz_progress_watch(NULL, NULL);
	begin_transfer(zone, ledger_in(zone, "main"));
	MUST(in_new_thread(save_for_caller, zone, NULL) == EAGAIN);
	end_transfer(zone, ledger_in(zone, "main"));
}

TEST_F(pause, a_savers_locks_count_again_once_it_has_its_copy)
{
	oz_progress_watch(transfer_beside_a_save, self->zone);
	ASSERT_OK(oz_save(self->zone, "first"));
	EXPECT_EQ(1, self->ledger->credit);
}

TEST_F(pause, a_mutex_that_is_freed_while_held_is_forgotten)
{
	struct oz_zone *zone = self->zone;

	/* That is more than the lock table has room for. */
	for (uint32_t i = 0; i < scaled(OZ_MOST_LISTS * OZ_LIST_ENTRIES + 1); i++) {
		oz_handle object = must_alloc(zone, 4 + i % 300, 0);

		ASSERT_OK(oz_mutex_lock(zone, oz_ptr(zone, object), 0) || oz_free(zone, object));
	}
	/* A number that is the client's id, where a held mutex was, is only a number. */
	*(uint32_t *)oz_ptr(zone, must_alloc(zone, 4, 0)) = oz_client_id(zone);
	EXPECT_EQ(0, in_new_thread(save_for_caller, zone, NULL));
}

TEST_F(pause, shared__a_dead_holder_is_told_of_after_any_number_of_loads)
{
	struct peer holder = start_and_hear("linger", self->zone, OTHER_WIDTH);
	struct oz_zone *zone = self->zone;
	struct oz_mutex *mutex;

	peer_kill(holder);
	for (int round = 0; round < 3; round++) {
		ASSERT_OK(oz_save(round == 1 ? oz_snapshot(zone) : zone, "save"));
		EXPECT_EQ(OZ_HOLDER_DIED, first_lock_in("save", "main"));
		zone = oz_load("save", NULL, round == 1 ? OZ_LOCAL : OZ_PRIVATE);
	}
	mutex = &ledger_in(zone, "main")->mutex;
	EXPECT_EQ(OZ_HOLDER_DIED, oz_mutex_lock(zone, mutex, 0));
	ASSERT_OK(oz_mutex_unlock(zone, mutex) || oz_save(zone, "save"));
	EXPECT_EQ(0, first_lock_in("save", "main"));
}

/* Until format 3, a held word was the bare id, and told nothing. */
TEST_F(pause, a_word_from_an_old_save_is_free)
{
	for (uint32_t word = 1; word <= 2; word++) {
		self->ledger->mutex.word = word | (word == 2 ? OZ_WORD_CONTENDED : 0);
		ASSERT_OK(oz_save(self->zone, "save"));
		EXPECT_EQ(0, first_lock_in("save", "main"));
	}
}

THREAD_ROLE(serve)
{
	struct oz_port *port = oz_port_open(zone, "clerk");
	struct ledger *ledger = ledger_in(zone, "main");
	struct oz_message request = { .op = 0 };

	MUST(port && !oz_port_serve(port));
	for (tell(socket, 0); !request.op;) {
		oz_call_id call = oz_call_receive(port, &request, -1);

		begin_transfer(zone, ledger);
		end_transfer(zone, ledger);
		MUST(call && !oz_call_reply(port, call, &request));
	}
}

/* It is nearly always inside a mutex of its own, waiting for the server to take another. */
THREAD_ROLE(call_under_a_mutex)
{
	struct ledger *own = ledger_in(zone, (char[]){ (char)hear(socket), 0 });
	struct oz_port *port = oz_port_open(zone, "clerk");
	_Atomic uint32_t *stop = stop_flag(zone);
	struct oz_message message = { .op = 0 };

	for (tell(socket, 0); !*stop; end_transfer(zone, own)) {
		begin_transfer(zone, own);
		MUST(!oz_call(port, &message, &message, -1));
	}
}

TEST_F(pause, it_gives_way_to_holders_that_wait_for_a_thread_that_it_holds_back)
{
	struct peer callers[3], server = start_and_hear("serve", self->zone, OTHER_WIDTH);
	struct oz_message last = { .op = 1 };

	for (int i = 0; i < 3; i++) {
		callers[i] = peer_start("call_under_a_mutex", self->zone, 32 << i % 2);
		tell(callers[i].socket, 'a' + i);
		hear(callers[i].socket);
	}
	for (uint32_t round = 0; round < scaled(50); round++) {
		ASSERT_OK(oz_save(self->zone, "save"));
		ASSERT_TRUE(is_whole_in("save", "main") && is_whole_in("save", "a") && is_whole_in("save", "c"));
	}
	EXPECT_TRUE(stop_all(self->zone, callers, 3));
	ASSERT_OK(oz_call(oz_port_open(self->zone, "clerk"), &last, &last, -1));
	EXPECT_TRUE(peer_succeeds(server));
}

/* Nobody else uses its mutex, so only a pause could make it fail. */
THREAD_ROLE(never_wait)
{
	struct oz_mutex *mutex = &ledger_in(zone, "own")->mutex;
	_Atomic uint32_t *stop = stop_flag(zone);

	for (tell(socket, 0); !*stop;)
		MUST(!oz_mutex_lock(zone, mutex, 0) && !oz_mutex_unlock(zone, mutex));
}

/* It stays inside its own mutex, and saves there. */
THREAD_ROLE(save_under_a_mutex)
{
	char name[2] = { (char)hear(socket), 0 };
	struct ledger *own = ledger_in(zone, name);

	for (uint32_t round = 0; round < scaled(25); round++) {
		MUST(!oz_mutex_lock(zone, &own->mutex, -1));
		MUST(!oz_save_with(zone, name, &patient));
		MUST(!oz_mutex_unlock(zone, &own->mutex));
		MUST(is_whole_in(name, name) && is_whole_in(name, "main"));
	}
}

TEST_F(pause, savers_take_turns_and_fail_nobodys_try_at_a_lock)
{
	struct peer savers[3], others[2] = {
		start_and_hear("never_wait", self->zone, OTHER_WIDTH),
		start_and_hear("transfer", self->zone, MY_WIDTH),
	};

	for (int i = 0; i < 3; i++) {
		savers[i] = peer_start("save_under_a_mutex", self->zone, 32 << i % 2);
		tell(savers[i].socket, 'a' + i);
	}
	for (int i = 0; i < 3; i++)
		EXPECT_TRUE(peer_succeeds(savers[i]));
	EXPECT_TRUE(stop_all(self->zone, others, 2));
}

TEST_F(pause, shared__a_reader_cannot_pause_and_takes_no_torn_copy)
{
	struct oz_zone *reader = second_client(self->zone, OZ_RDONLY);
	struct peer peer = start_and_hear("linger", self->zone, OTHER_WIDTH);

	EXPECT_EQ(EAGAIN, ERRNO_OF(oz_save_with(reader, "save", &brief)));
	EXPECT_SAYS("read-only");
	tell(peer.socket, 0);
	ASSERT_TRUE(peer_succeeds(peer));
	ASSERT_OK(oz_save(reader, "save"));

	peer = start_and_hear("transfer", self->zone, OTHER_WIDTH);
	for (uint32_t round = 0; round < scaled(20); round++)
		ASSERT_TRUE(oz_save_with(reader, "save", &brief) ? errno == EAGAIN : is_whole_in("save", "main"));
	EXPECT_TRUE(stop_all(self->zone, &peer, 1));
}

/* Its budget has no room for a copy of more than this, so it saves the zone itself. */
static struct oz_zone *cramped_view(struct oz_zone *zone)
{
	struct oz_zone *view = oz_view_open_fd(oz_share(zone, 0), 0, MiB);

	MUST(view);
	must_alloc(zone, 2 * MiB, 0);
	return view;
}

/* Writers stop waiting for a pauser that an overloaded machine does not run, and then it fails. */
static int save_in_place(struct oz_zone *view)
{
	int ret;

	do
		ret = oz_save_with(view, "save", &patient);
	while (ret && strstr(oz_last_error(), "stalled"));
	return ret;
}

TEST_F(pause, shared__with_no_room_for_a_copy_writers_wait_for_the_file)
{
	struct oz_zone *view = cramped_view(self->zone);
	struct oz_mutex *own = &ledger_in(self->zone, "own")->mutex;
	struct peer trader = start_and_hear("transfer", self->zone, OTHER_WIDTH);

	ASSERT_OK(oz_mutex_lock(self->zone, own, -1));
	for (uint32_t round = 0; round < scaled(10); round++) {
		ASSERT_OK(save_in_place(view));
		ASSERT_TRUE(is_whole_in("save", "main") && is_whole_in("save", "own"));
	}
	EXPECT_TRUE(stop_all(self->zone, &trader, 1));
}

ROLE(die_in_a_trade)
{
	struct bank *bank = bank_in(zone);
	struct oz_tx *tx = must_begin(zone, &bank->lock);

	/* This takes a second chunk of the log. */
	MUST(!oz_tx_touch(tx, ledger_in(zone, "main"), 5000));
	ledger_in(zone, "main")->debit = 0;
	pay(zone, tx, bank);
	deliver(zone, oz_ptr(zone, bank->guild), bank->seller);
}

TEST_F(pause, shared__a_dead_transaction_needs_no_copy)
{
	struct oz_zone *view = cramped_view(self->zone), *saved;

	bank_create(self->zone, WITH_GUILD);
	ASSERT_TRUE(peer_succeeds(peer_start("die_in_a_trade", self->zone, OTHER_WIDTH)));
	ASSERT_OK(oz_save(view, "save"));
	saved = oz_save_open("save");
	EXPECT_TRUE(is_whole_in("save", "main") && bank_is_whole(saved, bank_in(saved)));
	EXPECT_EQ(1, bank_in(saved)->seller);
}

static void stop_once(uint64_t done, uint64_t total, void *unused UNUSED)
{
	static bool has_stopped;

	if (done < total && !has_stopped)
		raise(SIGSTOP);
	has_stopped = true;
}

ROLE(stop_while_saving)
{
	struct oz_zone *view = cramped_view(zone);

	oz_progress_watch(stop_once, NULL);
	MUST(ERRNO_OF(oz_save(view, "save")) == EAGAIN && strstr(oz_last_error(), "stalled"));
}

TEST_F(pause, shared__a_pauser_that_is_stopped_or_killed_holds_nobody_up)
{
	for (int is_killed = 0; is_killed < 2; is_killed++) {
		struct peer pauser = peer_start("stop_while_saving", self->zone, OTHER_WIDTH);
		int status;

		ASSERT_EQ(pauser.pid, waitpid(pauser.pid, &status, WUNTRACED));
		ASSERT_TRUE(WIFSTOPPED(status));
		if (is_killed)
			peer_kill(pauser);
		ASSERT_OK(oz_mutex_lock(self->zone, &self->ledger->mutex, 0));
		ASSERT_OK(oz_mutex_unlock(self->zone, &self->ledger->mutex));
		if (!is_killed)
			EXPECT_TRUE(!kill(pauser.pid, SIGCONT) && peer_succeeds(pauser));
		EXPECT_EQ(-1, access("save", F_OK));
	}
	ASSERT_OK(oz_save(self->zone, "save"));
}

TEST_F(pause, shared__a_scribbled_lock_table_causes_no_crash_hang_or_bad_save)
{
	struct oz_lock_table *table;
	uint64_t random = setting("SEED", 1);

	ASSERT_OK(oz_save(self->zone, "save"));
	table = lock_table_of(self->zone);
	for (int round = 0; round < 3; round++) {
		for (uint32_t i = 0; i < 4096; i++)
			((uint32_t *)table)[i] = random_below(&random, round ? UINT32_MAX : 64);
		begin_transfer(self->zone, self->ledger);
		end_transfer(self->zone, self->ledger);
		EXPECT_TRUE(oz_save_with(self->zone, "save", &brief) ? errno == EAGAIN :
								       is_whole_in("save", "main"));
	}
}

TEST_HARNESS_MAIN
