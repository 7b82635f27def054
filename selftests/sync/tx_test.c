// SPDX-License-Identifier: GPL-2.0
/* Transactions. stress/tx_step_test.c and tx_storm_test.c have most of the kills. */
#include <pthread.h>

#include <objzone/view.h>

#include "bank.h"
#include "harness.h"

/* The harness has one too. */
#undef ARRAY_SIZE
#include "sync/pause/table.h"

FIXTURE(tx) {
	struct oz_zone *zone;
	struct bank *bank;
};

FIXTURE_SETUP(tx)
{
	self->zone = private_zone(4 * MiB, 0);
	self->bank = bank_create(self->zone, WITH_GUILD | WITH_REALM);
}

FIXTURE_TEARDOWN(tx)
{
}

#define EXPECT_TRADES(count)						\
	do {								\
		EXPECT_EQ(count, self->bank->seller);			\
		EXPECT_TRUE(bank_is_whole(self->zone, self->bank));	\
		EXPECT_TRUE(bank_has_no_leak(self->zone, self->bank));	\
	} while (0)

static struct oz_tx *trade_without_commit(struct oz_zone *zone)
{
	struct bank *bank = bank_in(zone);
	struct oz_tx *tx = must_begin(zone, &bank->lock);

	deal(zone, tx, bank);
	return tx;
}

ROLE(stall)
{
	trade_without_commit(zone);
	tell(socket, 0);
	wait_to_be_killed();
}

ROLE(trade_once)
{
	struct bank *bank = bank_in(zone);

	tell(socket, 0);
	trade(zone, bank);
}

TEST_F(tx, a_commit_keeps_all_and_an_abort_nothing)
{
	oz_ref token = oz_ref_of(self->zone, self->bank->token);
	struct oz_tx *tx = trade_without_commit(self->zone);

	EXPECT_EQ(tx, oz_tx_current(self->zone));
	EXPECT_NE(0, oz_ref_handle(self->zone, token));
	oz_tx_abort(tx);
	EXPECT_EQ(NULL, oz_tx_current(self->zone));
	EXPECT_TRADES(1);

	ASSERT_OK(oz_tx_commit(trade_without_commit(self->zone)));
	EXPECT_EQ(0, oz_ref_handle(self->zone, token));
	EXPECT_EQ(0, oz_owner_of(self->zone, self->bank->token));
	EXPECT_TRADES(2);
}

TEST_F(tx, shared__a_waiter_of_either_width_undoes_a_dead_holders_work)
{
	struct peer holder = peer_start_asleep("stall", self->zone, OTHER_WIDTH);
	struct peer first = peer_start_asleep("trade_once", self->zone, 32);
	struct peer second = peer_start_asleep("trade_once", self->zone, 64);

	EXPECT_EQ(ETIMEDOUT, ERRNO_OF_NULL(oz_tx_begin(self->zone, &self->bank->lock, 1)));
	peer_kill(holder);
	ASSERT_TRUE(peer_succeeds(first) & peer_succeeds(second));
	EXPECT_TRADES(3);
}

TEST_F(tx, shared__a_repair_or_a_newcomer_recovers_what_no_locker_comes_for)
{
	struct oz_zone *newcomer = second_client(self->zone, 0);

	peer_kill(peer_start_asleep("stall", self->zone, OTHER_WIDTH));
	settle(self->zone);
	ASSERT_OK(oz_repair(self->zone));
	EXPECT_TRADES(1);

	peer_kill(peer_start_asleep("stall", self->zone, MY_WIDTH));
	settle(self->zone);
	oz_tx_abort(must_begin(newcomer, oz_ptr(newcomer, must_alloc(newcomer, 16, OZ_ZERO | OZ_OWNED))));
	oz_close(newcomer);
	EXPECT_TRADES(1);
}

ROLE(stall_on_own_object)
{
	oz_handle own = must_alloc(zone, 100, OZ_OWNED | OZ_ZERO);

	MUST(!oz_tx_touch(must_begin(zone, &bank_in(zone)->lock), oz_ptr(zone, own), 100));
	tell(socket, own);
	wait_to_be_killed();
}

TEST_F(tx, shared__recovery_leaves_reused_space_alone)
{
	struct peer holder = peer_start("stall_on_own_object", self->zone, OTHER_WIDTH);
	struct oz_zone *exact = second_client(self->zone, OZ_EXACT);
	oz_handle object, swept = hear(holder.socket);

	peer_kill(holder);
	settle(self->zone);
	/* The shortest blocks fill every gap, so one comes to lie in the swept object. */
	do {
		object = must_alloc(exact, 16, 0);
		paint(exact, object, 16, 1);
	} while (object < swept);
	ASSERT_LT(object, swept + 100);
	ASSERT_OK(oz_tx_commit(must_begin(self->zone, &self->bank->lock)));
	EXPECT_TRUE(is_painted(exact, object, 16, 1));
	EXPECT_EQ(0, oz_check(exact));
}

TEST_F(tx, two_small_fields_take_no_system_call)
{
	struct peer peer = peer_fork();

	if (!peer.pid) {
		oz_tx_abort(must_begin(self->zone, &self->bank->lock));
		forbid_system_calls();
		for (int i = 0; i < 1000; i++) {
			struct oz_tx *tx = must_begin(self->zone, &self->bank->lock);

			MUST(!oz_tx_touch(tx, &self->bank->buyer, 4) && !oz_tx_touch(tx, &self->bank->seller, 4));
			self->bank->buyer--;
			self->bank->seller++;
			if (i % 2)
				oz_tx_abort(tx);
			else
				MUST(!oz_tx_commit(tx));
		}
		MUST(self->bank->seller == 501);
		exit_thread();
	}
	EXPECT_TRUE(peer_succeeds(peer));
	/* The child of a local zone has worked on a copy. */
	EXPECT_EQ(is_on_local() ? 1 : 501, self->bank->seller);
}

TEST_F(tx, overlapping_touches_restore_the_first_bytes)
{
	const uint32_t size = 20000;
	oz_handle object = must_alloc(self->zone, size, 0);
	char *bytes = oz_ptr(self->zone, object);
	uint64_t random = setting("SEED", 1);

	paint(self->zone, object, size, 0);
	for (uint32_t round = 0; round < scaled(100); round++) {
		struct oz_tx *tx = must_begin(self->zone, &self->bank->lock);

		for (uint32_t left = random_below(&random, 60); left; left--) {
			uint32_t at = random_below(&random, size), length = random_below(&random, left % 8 ? 9 : size);

			length = length < size - at ? length : size - at;
			ASSERT_OK(oz_tx_touch(tx, bytes + at, length));
			memset(bytes + at, 0, length);
		}
		oz_tx_abort(tx);
		ASSERT_TRUE(is_painted(self->zone, object, size, 0));
		ASSERT_EQ(0, count_log_chunks(self->zone));
	}
}

TEST_F(tx, a_loop_logs_the_same_bytes_once)
{
	struct guild *guild = oz_ptr(self->zone, self->bank->guild);
	struct oz_tx *tx;

	ASSERT_OK(oz_list_resize(self->zone, &guild->ranks, 500));
	tx = must_begin(self->zone, &self->bank->lock);
	for (int32_t i = 0; i < 500; i++) {
		ASSERT_OK(oz_tx_touch(tx, &self->bank->buyer, 4));
		ASSERT_OK(oz_list_remove(self->zone, &guild->ranks, 0, 1));
	}
	for (int32_t i = 0; i < 10000; i++)
		ASSERT_NE(NULL, oz_list_append(self->zone, &guild->ranks, &i, sizeof(i)));
	EXPECT_EQ(0, count_log_chunks(self->zone));
}

/* It depends on every container's contents and order. */
static uint64_t digest_item(struct oz_zone *zone, const struct item *item, uint64_t sum)
{
	size_t length, count;
	const char *name = oz_text_get(zone, &item->name, &length);
	const int16_t *marks = oz_list_get(zone, &item->marks, sizeof(*marks), &count);

	MUST(name && marks && !name[length]);
	sum = sum * 31 + item->id + length + count;
	while (length--)
		sum = sum * 31 + name[length];
	while (count--)
		sum = sum * 31 + marks[count];
	return sum;
}

static uint64_t digest(struct oz_zone *zone, const struct guild *guild)
{
	uint64_t sum = digest_item(zone, &guild->banner, count_storage(zone));
	struct oz_map_entry entry = { 0 };
	size_t count;
	const struct item *bag = oz_list_get(zone, &guild->bag, sizeof(*bag), &count);

	while (count--)
		sum = digest_item(zone, &bag[count], sum);
	while (oz_map_next(zone, &guild->stock, &entry) > 0)
		sum = digest_item(zone, entry.value, sum + *(const int64_t *)entry.key);
	for (entry.position = 0; oz_map_next(zone, &guild->dues, &entry) > 0;)
		sum = sum * 31 + entry.key_size + *(const int32_t *)entry.value;
	return sum + oz_map_count(zone, &guild->stock) + oz_map_count(zone, &guild->dues);
}

static void change_at_random(struct oz_zone *zone, struct guild *guild, uint64_t *random)
{
	int32_t n = (int32_t)random_below(random, 60);
	size_t count;
	struct item *bag = oz_list_get(zone, &guild->bag, sizeof(*bag), &count);
	struct item *item = count ? &bag[n % count] : &guild->banner;
	char text[256];

	switch (random_below(random, 12)) {
	case 0:
		return MUST(!oz_text_set(zone, &item->name, text, text_for(n * 3, text)));
	case 1:
		return MUST(!oz_text_append(zone, &item->name, text, text_for(n, text)));
	case 2:
		return MUST(oz_list_insert(zone, &guild->bag, n % (count + 1), item, sizeof(*item)));
	case 3:
		return item_fill(zone, oz_list_append(zone, &guild->bag, NULL, sizeof(*item)), n);
	case 4:
		return MUST(!count || !oz_list_remove(zone, &guild->bag, n % count, 1));
	case 5:
		return MUST(!oz_list_resize(zone, &item->marks, n) && oz_list_append(zone, &item->marks, &(int16_t){ 7 }, 2));
	case 6:
		return MUST(oz_map_put(zone, &guild->stock, &(int64_t){ n % 20 }, 8, item, sizeof(*item)));
	case 7:
		return MUST(oz_map_remove(zone, &guild->stock, &(int64_t){ n % 20 }, 8) >= 0);
	case 8:
		return MUST(oz_map_put(zone, &guild->dues, text, text_for(n % 20, text), &n, sizeof(n)));
	case 9:
		return MUST(oz_map_remove(zone, &guild->dues, text, text_for(n % 20, text)) >= 0);
	case 10:
		return MUST(!oz_assign(zone, OZ_STRUCT_OF(item_type(zone)), item, n % 2 ? &guild->banner : NULL));
	default:
		return MUST(n > 3 || !oz_assign(zone, OZ_LIST, &guild->bag, NULL));
	}
}

/* A twin gets only the changes that are committed, and with no transaction. */
TEST(containers_roll_back_to_what_a_plain_twin_has)
{
	struct oz_zone *zone = private_zone(16 * MiB, 0), *plain = private_zone(16 * MiB, 0);
	struct guild *guild = guild_fill(zone, guild_alloc(zone, 0), 5), *twin = guild_fill(plain, guild_alloc(plain, 0), 5);
	struct oz_txlock *lock = oz_ptr(zone, must_alloc(zone, sizeof(*lock), OZ_ZERO));
	uint64_t random = setting("SEED", 1);

	for (uint32_t round = 0; round < scaled(400); round++) {
		bool commits = random_below(&random, 2);
		struct oz_tx *tx = must_begin(zone, lock);

		for (uint32_t left = random_below(&random, 40); left; left--) {
			uint64_t same = random;

			change_at_random(zone, guild, &random);
			if (commits)
				change_at_random(plain, twin, &same);
		}
		if (commits)
			ASSERT_OK(oz_tx_commit(tx));
		oz_tx_abort(commits ? NULL : tx);
		ASSERT_EQ(digest(plain, twin), digest(zone, guild));
	}
}

static int name_item(void *item, void *zone)
{
	item_fill(zone, item, 5);
	return 0;
}

TEST_F(tx, typed_objects_come_and_go_with_it_even_if_named)
{
	struct oz_tx *tx = must_begin(self->zone, &self->bank->lock);

	guild_fill(self->zone, guild_alloc(self->zone, 0), 3);
	ASSERT_NE(0, oz_name_find_or_create(self->zone, "quest", item_type(self->zone), 0, name_item, self->zone));
	ASSERT_OK(oz_destroy(self->zone, self->bank->guild));
	oz_tx_abort(tx);
	EXPECT_EQ(0, oz_name_find(self->zone, "quest"));
	EXPECT_TRADES(1);

	tx = must_begin(self->zone, &self->bank->lock);
	ASSERT_OK(oz_tx_free(tx, self->bank->guild));
	ASSERT_OK(oz_tx_free(tx, oz_handle_of(self->zone, self->bank)));
	EXPECT_EQ(oz_client_id(self->zone), oz_owner_of(self->zone, oz_tx_alloc(tx, 1, OZ_OWNED)));
	ASSERT_OK(oz_tx_commit(tx));
	/* The lock has gone with its object, whose bytes may be another's by now. */
	EXPECT_NE(0, self->bank->lock.words[0]);
	EXPECT_EQ(0, count_storage(self->zone));
	EXPECT_EQ(2 + REALM_OBJECTS, stat_of(self->zone).objects);
}

TEST(a_full_zone_has_room_for_a_log_of_some_megabytes)
{
	struct oz_zone *zone = private_zone(10 * MiB, 0), *latecomer = second_client_or_self(zone, 0);
	struct bank *bank = bank_create(zone, 0);
	oz_handle large = must_alloc(zone, 8 * MiB, 0);
	struct oz_tx *tx;

	paint(zone, large, 8 * MiB, 0);
	for (size_t size = MiB; size; size /= 4) {
		while (oz_alloc(zone, size, 0))
			;
	}
	tx = must_begin(zone, &bank->lock);
	ASSERT_OK(oz_tx_touch(tx, oz_ptr(zone, large), 6 * MiB));
	memset(oz_ptr(zone, large), 0, 6 * MiB);
	EXPECT_EQ(ENOSPC, ERRNO_OF(oz_tx_touch(tx, oz_ptr(zone, large), 8 * MiB)));
	EXPECT_SAYS("can only be rolled back");
	EXPECT_EQ(ENOSPC, ERRNO_OF(oz_tx_touch(tx, &bank->buyer, 4)));
	EXPECT_EQ(ENOSPC, ERRNO_OF(oz_free(zone, bank->token)));
	EXPECT_EQ(ENOSPC, ERRNO_OF(oz_tx_commit(tx)));
	EXPECT_TRUE(bank_is_whole(zone, bank) && is_painted(zone, large, 8 * MiB, 0));

	tx = must_begin(latecomer, &bank_in(latecomer)->lock);
	ASSERT_OK(oz_tx_touch(tx, oz_ptr(latecomer, large), 6 * MiB) || oz_free(latecomer, large) || oz_tx_commit(tx));
	trade(zone, bank);
}

TEST_F(tx, a_range_takes_room_once_however_many_there_are)
{
	const uint32_t count = 3000;
	uint32_t *words = oz_ptr(self->zone, must_alloc(self->zone, count * 128, 0)), chunks = 0;
	struct oz_tx *tx = must_begin(self->zone, &self->bank->lock);

	for (uint32_t i = 0; i < 5 * count; i++) {
		uint32_t *word = &words[i * 7 % count * 32];

		ASSERT_OK(oz_tx_touch(tx, word, sizeof(*word)));
		++*word;
		chunks = i == count ? count_log_chunks(self->zone) : chunks;
	}
	EXPECT_EQ(chunks, count_log_chunks(self->zone));
	oz_tx_abort(tx);
	EXPECT_TRUE(is_filled(words, 0, count * 128));
}

TEST_F(tx, shared__the_logs_of_clients_that_have_left_come_back)
{
	const struct oz_log_pool *pool = &lock_table_of(self->zone)->logs;

	for (int i = 0; i < 40; i++) {
		struct peer peer = peer_fork();

		if (!peer.pid) {
			trade(self->zone, self->bank);
			_exit(0);
		}
		ASSERT_TRUE(peer_succeeds(peer));
		settle(self->zone);
	}
	EXPECT_LE(oz_chunks_used(pool), 16);
	EXPECT_TRADES(41);
}

TEST_F(tx, a_lock_that_the_thread_holds_is_refused)
{
	struct oz_zone *other = second_client_or_self(self->zone, 0);
	struct oz_tx *tx = trade_without_commit(self->zone);

	EXPECT_EQ(EDEADLK, ERRNO_OF_NULL(oz_tx_begin(self->zone, &self->bank->lock, -1)));
	EXPECT_SAYS("this thread holds");
	EXPECT_EQ(EDEADLK, ERRNO_OF_NULL(oz_tx_begin(other, &bank_in(other)->lock, -1)));
	ASSERT_OK(oz_tx_commit(tx));
	EXPECT_TRADES(2);
}

TEST_F(tx, two_locks_make_one_transaction)
{
	struct oz_zone *zone = self->zone;
	oz_handle handle = must_alloc(zone, 16, OZ_ZERO);
	struct oz_txlock *lock = oz_ptr(zone, handle);
	struct oz_tx *inner, *outer = must_begin(zone, lock);

	trade(zone, self->bank);
	EXPECT_NE(0, self->bank->lock.words[0]);
	trade(zone, self->bank);
	oz_tx_abort(outer);
	EXPECT_EQ(1, self->bank->seller);

	outer = must_begin(zone, lock);
	oz_tx_abort(trade_without_commit(zone));
	EXPECT_EQ(ECANCELED, ERRNO_OF(oz_tx_commit(outer)));
	EXPECT_EQ(1, self->bank->seller);

	outer = must_begin(zone, lock);
	inner = trade_without_commit(zone);
	ASSERT_OK(oz_tx_commit(outer) || oz_tx_commit(inner));
	EXPECT_EQ(0, lock->words[0]);
	ASSERT_OK(oz_free(zone, handle));
	EXPECT_TRADES(2);
}

TEST_F(tx, shared__a_rollback_tells_locks_from_their_leftovers)
{
	struct oz_zone *zone = self->zone, *other = second_client(zone, 0);
	oz_handle object = must_alloc(zone, 32, OZ_ZERO);
	struct oz_tx *theirs = must_begin(other, oz_ptr(other, object)), *tx = must_begin(zone, &self->bank->lock);
	uint32_t *words = oz_ptr(zone, object);

	ASSERT_OK(oz_tx_touch(tx, words, 32) || oz_tx_commit(theirs));
	oz_tx_abort(tx);
	EXPECT_EQ(0, words[0]);

	ASSERT_OK(oz_free(zone, object));
	ASSERT_EQ(object, must_alloc(zone, 32, 0));
	tx = must_begin(zone, &self->bank->lock);
	ASSERT_OK(oz_tx_touch(tx, words, 32));
	words[0] = 7;
	oz_tx_abort(tx);
	EXPECT_EQ(0, words[0]);
}

TEST_F(tx, a_copy_of_a_held_lock_is_not_held)
{
	struct oz_tx *tx = must_begin(self->zone, &self->bank->lock);
	struct bank *copy = oz_ptr(self->zone, oz_tx_alloc(tx, sizeof(*copy), 0));

	*copy = *self->bank;
	ASSERT_OK(oz_tx_commit(tx));
	EXPECT_EQ(0, oz_tx_commit(oz_tx_begin(self->zone, &copy->lock, 0)));
	EXPECT_EQ(EINVAL, ERRNO_OF(oz_tx_commit(NULL)));
}

ROLE(stall_under_new_lock)
{
	oz_handle object = oz_tx_alloc(must_begin(zone, &bank_in(zone)->lock), 16, OZ_ZERO);

	must_begin(zone, oz_ptr(zone, object));
	tell(socket, object);
	wait_to_be_killed();
}

TEST_F(tx, shared__a_lock_that_recovery_frees_is_refused)
{
	struct peer holder = peer_start("stall_under_new_lock", self->zone, OTHER_WIDTH);
	oz_handle object = hear(holder.socket);

	peer_kill(holder);
	EXPECT_EQ(ESTALE, ERRNO_OF_NULL(oz_tx_begin(self->zone, oz_ptr(self->zone, object), -1)));
	EXPECT_TRADES(1);
}

TEST_F(tx, a_rollback_gives_back_what_a_list_has_grown_by)
{
	struct guild *guild = oz_ptr(self->zone, self->bank->guild);
	struct oz_tx *tx;

	ASSERT_OK(oz_list_resize(self->zone, &guild->ranks, 10000));
	tx = must_begin(self->zone, &self->bank->lock);
	ASSERT_OK(oz_list_resize(self->zone, &guild->ranks, 500000));
	EXPECT_EQ(EBUSY, ERRNO_OF(oz_assign(self->zone, OZ_U64, &self->bank->lock, NULL)));
	oz_tx_abort(tx);
	EXPECT_LT(stat_of(self->zone).used_bytes, 100 * KiB);
}

static void *trade_often(void *zone)
{
	struct bank *bank = bank_in(zone);

	for (uint32_t i = 0; i < scaled(500); i++) {
		oz_tx_abort(trade_without_commit(zone));
		trade(zone, bank);
	}
	return NULL;
}

TEST_F(tx, threads_of_one_client_take_turns)
{
	pthread_t threads[3];

	for (int i = 0; i < 3; i++)
		ASSERT_OK(pthread_create(&threads[i], NULL, trade_often, self->zone));
	for (int i = 0; i < 3; i++)
		ASSERT_OK(pthread_join(threads[i], NULL));
	EXPECT_TRADES(1 + 3 * (int32_t)scaled(500));
}

static void *leave_unfinished(void *zone)
{
	return trade_without_commit(zone);
}

TEST_F(tx, shared__a_thread_that_ends_or_a_client_that_closes_is_rolled_back)
{
	struct oz_zone *other = second_client(self->zone, 0);
	pthread_t thread;

	for (int i = 0; i < 5; i++)
		ASSERT_OK(pthread_create(&thread, NULL, leave_unfinished, self->zone) || pthread_join(thread, NULL));
	trade_without_commit(other);
	oz_close(other);
	trade(self->zone, self->bank);
	EXPECT_TRADES(2);
}

TEST_F(tx, shared__a_child_of_fork_has_none_of_its_parents)
{
	struct oz_tx *tx = trade_without_commit(self->zone);
	struct peer child = peer_fork();

	if (!child.pid) {
		MUST(!oz_tx_current(self->zone) && ERRNO_OF(oz_tx_touch(tx, self->bank, 4)) == EINVAL);
		MUST(ERRNO_OF(oz_tx_commit(tx)) == EINVAL);
		oz_tx_abort(tx);
		tell(child.socket, 0);
		trade(self->zone, self->bank);
		_exit(0);
	}
	hear(child.socket);
	ASSERT_OK(oz_tx_commit(tx));
	ASSERT_TRUE(peer_succeeds(child));
	EXPECT_TRADES(3);
}

TEST_F(tx, shared__a_reader_and_a_view_are_refused)
{
	struct oz_zone *reader = second_client(self->zone, OZ_RDONLY);
	struct oz_zone *view = oz_view_open_fd(oz_share(self->zone, 0), 0, OZ_VIEW_MIN_BUDGET);
	struct oz_txlock outside = { { 0 } };

	EXPECT_EQ(EROFS, ERRNO_OF_NULL(oz_tx_begin(reader, &bank_in(reader)->lock, 0)));
	EXPECT_EQ(ENOTSUP, ERRNO_OF_NULL(oz_tx_begin(view, &outside, 0)));
}

TEST_F(tx, misuse_is_refused)
{
	struct oz_zone *zone = self->zone;
	struct oz_txlock outside = { { 0 } };
	oz_handle freed = must_alloc(zone, 300, 0);
	struct oz_tx *tx;

	ASSERT_OK(oz_free(zone, freed));
	EXPECT_EQ(EINVAL, ERRNO_OF_NULL(oz_tx_begin(zone, &outside, 0)));

	tx = must_begin(zone, &self->bank->lock);
	EXPECT_EQ(EINVAL, ERRNO_OF(oz_tx_touch(tx, &outside, 4)));
	EXPECT_EQ(EINVAL, ERRNO_OF(oz_tx_touch(tx, self->bank, sizeof(*self->bank) + 1)));
	EXPECT_EQ(EINVAL, ERRNO_OF(oz_tx_touch(tx, oz_ptr(zone, freed), 4)));
	EXPECT_SAYS("not within one live object");
	EXPECT_EQ(ENOENT, ERRNO_OF(oz_tx_free(tx, freed)));
	EXPECT_EQ(EINVAL, ERRNO_OF(oz_tx_free(tx, self->bank->token + 4)));
	EXPECT_EQ(EFBIG, ERRNO_OF_NULL(oz_tx_alloc(tx, 8 * MiB, 0)));
	ASSERT_OK(oz_tx_commit(tx));

	EXPECT_EQ(EINVAL, ERRNO_OF(oz_tx_commit(tx)));
	EXPECT_SAYS("has ended");
	EXPECT_EQ(EINVAL, ERRNO_OF(oz_tx_touch(tx, self->bank, 4)));
	EXPECT_EQ(EINVAL, ERRNO_OF(oz_tx_free(tx, self->bank->token)));
	EXPECT_EQ(EINVAL, ERRNO_OF_NULL(oz_tx_alloc(tx, 8, 0)));

	/* This is what oz_tx_current() now gives. */
	EXPECT_EQ(EINVAL, ERRNO_OF(oz_tx_commit(NULL)));
	EXPECT_EQ(EINVAL, ERRNO_OF(oz_tx_touch(NULL, self->bank, 4)));
	EXPECT_EQ(EINVAL, ERRNO_OF(oz_tx_free(NULL, self->bank->token)));
	EXPECT_EQ(EINVAL, ERRNO_OF_NULL(oz_tx_alloc(NULL, 8, 0)));
	EXPECT_TRADES(1);
}

struct scribbler {
	struct oz_zone *zone;
	uint64_t random;
	oz_ref previous;
};

static int scribble(const struct oz_block_info *block, void *arg)
{
	struct scribbler *scribbler = arg;
	struct oz_log *log = oz_ptr(scribbler->zone, block->object);

	if (block->type != OZ_TYPE_LOG)
		return 0;
	for (int i = 0; i < 20; i++)
		log->entries[random_below(&scribbler->random, i % 2 ? OZ_LOG_ROOM : 200)] = (char)random_below(&scribbler->random, 256);
	if (!random_below(&scribbler->random, 4))
		log->used = random_below(&scribbler->random, 5000);
	if (!random_below(&scribbler->random, 4))
		*(random_below(&scribbler->random, 2) ? &log->next : &log->previous) = scribbler->previous;
	scribbler->previous = oz_ref_of(scribbler->zone, block->object);
	return 0;
}

TEST(a_damaged_log_harms_no_header_and_no_caller)
{
	struct scribbler scribbler = { .zone = private_zone(MiB, 0), .random = setting("SEED", 1) };
	struct oz_zone *zone = scribbler.zone;
	struct oz_txlock *lock = oz_ptr(zone, must_alloc(zone, sizeof(*lock), OZ_ZERO));
	char *large = oz_ptr(zone, must_alloc(zone, 10000, OZ_ZERO));

	for (uint32_t round = 0; round < scaled(500); round++) {
		struct oz_tx *tx = must_begin(zone, lock);

		for (size_t at = 0; at < 10000; at += 100)
			ASSERT_OK(oz_tx_touch(tx, large + at, round % 100));
		ASSERT_OK(oz_block_foreach(zone, scribble, &scribbler));
		oz_tx_abort(tx);
		ASSERT_OK(oz_check(zone));
		if (count_log_chunks(zone) > 100)
			break;
	}
}

TEST_HARNESS_MAIN
