// SPDX-License-Identifier: GPL-2.0
/* The breaks of changes.rst that C programs meet. Each case shows its break, and then takes the step. */
#include <signal.h>
#include <sys/wait.h>

#include <objzone/name.h>
#include <objzone/proxy.h>
#include <objzone/save.h>
#include <objzone/sync.h>
#include <objzone/tx.h>

#include "guild.h"
#include "harness.h"
#include "ports.h"

struct vault {
	struct oz_txlock lock;
	struct oz_mutex mutex;
	struct oz_cond cond;
	int32_t gold;
};

static struct vault *vault_in(struct oz_zone *zone)
{
	struct vault *vault = oz_ptr(zone, oz_name_find_or_create(zone, "vault", 0, sizeof(*vault), NULL, NULL));

	MUST(vault);
	return vault;
}

/* Returns what @work does, which is an errno. */
static int on_another_thread(void *(*work)(void *), void *arg)
{
	pthread_t thread;
	void *result;

	MUST(!pthread_create(&thread, NULL, work, arg) && !pthread_join(thread, &result));
	return (int)(intptr_t)result;
}

static void *save_briefly(void *zone)
{
	return (void *)(intptr_t)ERRNO_OF(oz_save_with(zone, "save", &(struct oz_save_options){ .timeout_ms = 20 }));
}

static void *save_patiently(void *zone)
{
	return (void *)(intptr_t)ERRNO_OF(oz_save(zone, "save"));
}

TEST(exempt_a_mutex_that_is_held_for_good)
{
	struct oz_zone *zone = private_zone(MiB, 0);

	enter_scratch();
	ASSERT_OK(oz_mutex_lock(zone, &vault_in(zone)->mutex, 0));
	EXPECT_EQ(EAGAIN, on_another_thread(save_briefly, zone));
	ASSERT_OK(oz_mutex_exempt(zone, &vault_in(zone)->mutex));
	EXPECT_EQ(0, on_another_thread(save_patiently, zone));
}

TEST(shared__accept_a_dead_holder_after_a_load)
{
	struct oz_zone *zone = private_zone(MiB, 0), *dead = second_client(zone, 0);

	enter_scratch();
	ASSERT_OK(oz_mutex_lock(dead, &vault_in(dead)->mutex, 0));
	oz_close(dead);
	ASSERT_OK(oz_save(zone, "save"));
	zone = oz_load("save", NULL, UNNAMED);
	EXPECT_EQ(OZ_HOLDER_DIED, oz_mutex_lock(zone, &vault_in(zone)->mutex, 0));
	EXPECT_EQ(0, oz_mutex_unlock(zone, &vault_in(zone)->mutex));
}

TEST(ask_for_an_object_that_is_not_cleared)
{
	struct oz_zone *zone = private_zone(MiB, 0);

	for (unsigned int flags = 0; flags <= OZ_UNINIT; flags += OZ_UNINIT) {
		oz_handle old = must_alloc(zone, 64, 0);

		memset(oz_ptr(zone, old), 7, 64);
		ASSERT_OK(oz_free(zone, old));
		EXPECT_TRUE(is_filled(oz_ptr(zone, must_alloc(zone, 64, flags)), flags ? 7 : 0, 64));
	}
}

TEST(make_room_with_no_flush)
{
	struct oz_zone *zone = private_zone(MiB, 0);

	ASSERT_OK(oz_free(zone, must_alloc(zone, 64, 0)));
	EXPECT_EQ(0, stat_of(zone).cached_bytes);
	EXPECT_NE(0, oz_alloc(zone, MiB - 16, 0));
}

TEST(use_the_handle_that_a_resize_returns)
{
	struct oz_zone *zone = private_zone(64 * MiB, 0);
	oz_handle spare = must_alloc(zone, 200000, 0), object = must_alloc(zone, 100000, 0), grown;

	memset(oz_ptr(zone, object), 7, 100000);
	ASSERT_OK(oz_free(zone, spare));
	grown = oz_realloc(zone, object, 200000, 0);
	EXPECT_NE(object, grown);
	EXPECT_TRUE(is_filled(oz_ptr(zone, grown), 7, 100000));
}

TEST(publish_no_name_again_after_a_resize)
{
	struct oz_zone *zone = private_zone(64 * MiB, 0);
	oz_handle table = must_alloc(zone, 100, 0), grown;

	must_alloc(zone, 100, 0);
	ASSERT_OK(oz_name_publish(zone, "table", table));
	grown = oz_realloc(zone, table, 100000, 0);
	EXPECT_NE(table, grown);
	EXPECT_EQ(grown, oz_name_find(zone, "table"));
	EXPECT_EQ(EEXIST, ERRNO_OF(oz_name_publish(zone, "table", grown)));
}

static void reap_any_child(int signal UNUSED)
{
	int error = errno;

	while (waitpid(-1, NULL, WNOHANG) > 0)
		;
	errno = error;
}

TEST(accept_a_child_that_is_not_ours)
{
	ASSERT_OK(sigaction(SIGCHLD, &(struct sigaction){ .sa_handler = reap_any_child }, NULL));
	EXPECT_NE(0, oz_alloc(private_zone(MiB, 0), 1, 0));
}

TEST(leave_ports_and_types_out_of_the_size)
{
	struct oz_zone *zone = private_zone(64 * KiB, 0);

	port_in(zone);
	guild_type(zone);
	EXPECT_EQ(0x11, oz_alloc(zone, 64 * KiB - 16, 0));
}

TEST(repair_before_a_save)
{
	struct oz_zone *zone = private_zone(MiB, 0);

	enter_scratch();
	memset(&guild_alloc(zone, 0)->motto, 0x55, sizeof(struct oz_text));
	EXPECT_EQ(EUCLEAN, ERRNO_OF(oz_save(zone, "save")));
	EXPECT_LT(0, oz_repair(zone));
	EXPECT_EQ(0, oz_save(zone, "save"));
}

TEST(name_the_members_of_a_field)
{
	const struct oz_field gold = { .name = "gold", .kind = OZ_I32, .size = 4 };

	EXPECT_NE(0, OZ_TYPE_REGISTER(private_zone(MiB, 0), "purse", int32_t, 0, ((const struct oz_field[]){ gold })));
}

TEST(free_an_object_with_its_containers)
{
	struct oz_zone *zone = private_zone(MiB, 0);

	ASSERT_OK(oz_free(zone, oz_handle_of(zone, guild_fill(zone, guild_alloc(zone, 0), 3))));
	EXPECT_EQ(0, count_storage(zone));
}

TEST(allocate_unlogged_what_outlasts_a_rollback)
{
	struct oz_zone *zone = private_zone(MiB, 0);
	struct oz_tx *tx = oz_tx_begin(zone, &vault_in(zone)->lock, 0);
	oz_ref logged = oz_ref_of(zone, must_alloc(zone, 8, 0)), kept = oz_ref_of(zone, must_alloc(zone, 8, OZ_UNLOGGED));

	oz_tx_abort(tx);
	EXPECT_EQ(0, oz_ref_handle(zone, logged));
	EXPECT_NE(0, oz_ref_handle(zone, kept));
}

TEST(end_a_transaction_before_a_wait_on_its_mutex)
{
	struct oz_zone *zone = private_zone(MiB, 0);
	struct vault *vault = vault_in(zone);
	struct oz_tx *tx = oz_tx_begin(zone, &vault->lock, 0);

	ASSERT_OK(oz_mutex_lock(zone, &vault->mutex, 0) || oz_tx_touch(tx, &vault->gold, sizeof(vault->gold)));
	EXPECT_EQ(EDEADLK, ERRNO_OF(oz_cond_wait(zone, &vault->cond, &vault->mutex, 1)));
	ASSERT_OK(oz_tx_commit(tx));
	EXPECT_EQ(ETIMEDOUT, ERRNO_OF(oz_cond_wait(zone, &vault->cond, &vault->mutex, 1)));
}

struct job {
	struct oz_tx *tx;
	struct vault *vault;
	bool does_join;
};

static void *touch_gold(void *arg)
{
	const struct job *job = arg;
	int error;

	MUST(!job->does_join || !oz_tx_join(job->tx));
	error = ERRNO_OF(oz_tx_touch(job->tx, &job->vault->gold, sizeof(job->vault->gold)));
	if (job->does_join)
		oz_tx_leave(job->tx);
	return (void *)(intptr_t)error;
}

TEST(join_another_threads_transaction)
{
	struct oz_zone *zone = private_zone(MiB, 0);
	struct vault *vault = vault_in(zone);
	struct oz_tx *tx = oz_tx_begin(zone, &vault->lock, 0);

	EXPECT_EQ(EPERM, on_another_thread(touch_gold, &(struct job){ tx, vault, false }));
	EXPECT_EQ(0, on_another_thread(touch_gold, &(struct job){ tx, vault, true }));
	EXPECT_EQ(0, oz_tx_commit(tx));
}

static int allocate_and_fail(void *object UNUSED, void *zone)
{
	must_alloc(zone, 1, 0);
	must_alloc(zone, 10, OZ_UNLOGGED);
	errno = EIO;
	return -1;
}

TEST(allocate_unlogged_what_outlasts_an_initializer)
{
	struct oz_zone *zone = private_zone(MiB, 0);

	EXPECT_EQ(0, oz_name_find_or_create(zone, "lost", 0, 100, allocate_and_fail, zone));
	EXPECT_EQ(10, stat_of(zone).object_bytes);
}

TEST(expect_a_call_for_a_new_proxy)
{
	struct oz_zone *zone = private_zone(MiB, 0);
	struct oz_proxy *proxy = oz_ptr(zone, must_alloc(zone, sizeof(*proxy) + 4, 0));
	int32_t copy;

	EXPECT_EQ(ECONNREFUSED, ERRNO_OF(oz_proxy_read(port_in(zone), proxy, &copy, sizeof(copy), 0)));
}

TEST_HARNESS_MAIN
