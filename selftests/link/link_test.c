// SPDX-License-Identifier: GPL-2.0
/* Symbols, and calls through them within a process and between widths. */
#include <pthread.h>
#include <stdatomic.h>

#include <objzone/link.h>
#include <objzone/peer.h>
#include <objzone/save.h>
#include <objzone/tx.h>

#include "harness.h"
#include "links.h"

#define EVERY_KIND "string(i8, u8, i16, u16, i32, u32, i64, u64, float, double, bool, vec3, string, " \
		   "handle, ref, function)"

static int describe(const union oz_value *args, union oz_value *result, void *arg UNUSED)
{
	return asprintf(&result->new_string, "%d: %d %u %d %u %d %u %lld %llu %g %g %d %g %s %x %llx %u",
			MY_WIDTH, args[0].i8, args[1].u8, args[2].i16, args[3].u16, args[4].i32,
			args[5].u32, (long long)args[6].i64, (unsigned long long)args[7].u64,
			args[8].f32, args[9].f64, args[10].flag, args[11].vec3.z, args[12].string,
			args[13].handle, (unsigned long long)args[14].ref, args[15].function) < 0;
}

static int echo(const union oz_value *args, union oz_value *result, void *arg UNUSED)
{
	result->new_string = strdup(args[0].string);
	return 0;
}

static int refuse(const union oz_value *args, union oz_value *result UNUSED, void *arg UNUSED)
{
	errno = EDOM;
	return *args[0].string ? oz_link_fail(ERANGE, args[0].string) : -1;
}

static int die(const union oz_value *args UNUSED, union oz_value *result UNUSED, void *arg UNUSED)
{
	_exit(0);
}

/* Counts down to zero by calling the function named by the other end. */
struct end {
	struct oz_zone *zone;
	const char *other;
};

static int bounce(const union oz_value *args, union oz_value *result, void *arg)
{
	const struct end *end = arg;

	if (args[0].i32 && oz_link_call(end->zone, must_import(end->zone, end->other, NULL),
					ARGS({ .i32 = args[0].i32 - 1 }), result, -1))
		return -1;
	result->i32++;
	return 0;
}

static void export_all(struct oz_zone *zone)
{
	MUST(!oz_link_export(zone, "add", "i32(i32, i32)", add, NULL));
	MUST(!oz_link_export(zone, "describe", EVERY_KIND, describe, NULL));
	MUST(!oz_link_export(zone, "echo", "string(string)", echo, NULL));
	MUST(!oz_link_export(zone, "refuse", "void(string)", refuse, NULL));
	MUST(!oz_link_export(zone, "die", "void()", die, NULL));
}

ROLE(exporter)
{
	export_all(zone);
	MUST(!oz_link_export(zone, "pong", "i32(i32)", bounce, &(struct end){ zone, "ping" }));
	tell(socket, oz_client_id(zone));
	for (;;)
		MUST(!oz_link_serve(zone, -1));
}

static struct peer start_exporter(struct oz_zone *zone)
{
	struct peer peer = peer_start("exporter", zone, OTHER_WIDTH);

	hear(peer.socket);
	return peer;
}

TEST(signatures_are_read_as_people_write_them)
{
	static const char *const forms[][2] = {
		{ " i32 ( handle,float )\r\n", "i32(handle, float)" }, { "void(void)", "void()" },
		{ "void ( )", "void()" }, { "function(\tfunction)", "function(function)" },
		{ " float [ 04 ]", "float[4]" }, { "string[4] [16]", "string[4][16]" },
		{ "string[16]", "string[16]" },
	};
	static const char *const wrong[] = {
		"", "integral", "i32(", "i32(i32,)", "i32(i32 i32)", "(i32)", "i32()x", "void", "void(void, i32)",
		"i32[0]", "i32[-1]", "i32[4294967296]", "i32[2][2]", "string", "void(i32[2])", "i320",
	};
	struct oz_zone *zone = private_zone(MiB, 0);

	for (size_t i = 0; i < ARRAY_SIZE(forms); i++) {
		oz_symbol symbol = must_import(zone, forms[i][1], forms[i][0]);

		EXPECT_STREQ(forms[i][1], oz_link_symbol(zone, symbol)->signature);
	}
	EXPECT_EQ(4, oz_link_symbol(zone, oz_link_find(zone, "string[4][16]"))->value.count);
	for (size_t i = 0; i < ARRAY_SIZE(wrong); i++) {
		EXPECT_EQ(EINVAL, ERRNO_OF_NULL(oz_link_import(zone, "bad", wrong[i])))
			TH_LOG("'%s'", wrong[i]);
		EXPECT_SAYS("'bad'");
	}
	EXPECT_EQ(E2BIG, ERRNO_OF_NULL(oz_link_import(zone, "bad",
		  "void(i8,i8,i8,i8,i8,i8,i8,i8,i8,i8,i8,i8,i8,i8,i8,i8,i8)")));
	EXPECT_EQ(ENOENT, ERRNO_OF_NULL(oz_link_import(zone, "bad", NULL)));
}

static void note_missing(const struct oz_symbol_info *symbol, void *first_letters)
{
	strncat(first_letters, symbol->name, 1);
}

TEST(shared__the_link_step_lists_what_is_imported_and_unbound)
{
	struct oz_zone *zone = private_zone(MiB, 0);
	oz_symbol sum = must_import(zone, "add", "i32(i32, i32)");
	char missing[8] = "";
	struct peer peer;

	must_import(zone, "gold", "i64");
	EXPECT_EQ(ENOLINK, ERRNO_OF(oz_link_call(zone, sum, ARGS({ 1 }, { 2 }), NULL, -1)));
	EXPECT_SAYS("function 'add' is unbound");
	EXPECT_EQ(ENOLINK, ERRNO_OF(oz_link(zone, note_missing, missing)));
	EXPECT_SAYS("'add', 'gold'");

	peer = start_exporter(zone);
	EXPECT_EQ(ENOLINK, ERRNO_OF(oz_link(zone, note_missing, missing)));
	ASSERT_OK(oz_link_export_variable(zone, "gold", "i64", must_alloc(zone, 8, 0)));
	ASSERT_OK(oz_link(zone, note_missing, missing));
	EXPECT_EQ(5, must_add(zone, sum, 2, 3));

	peer_kill(peer);
	EXPECT_EQ(ENOLINK, ERRNO_OF(oz_link(zone, note_missing, missing)));
	EXPECT_STREQ("agga", missing);

	ASSERT_OK(oz_link_unimport(zone, "add"));
	ASSERT_OK(oz_link(zone, NULL, NULL));
	must_import(zone, "add", NULL);

	for (char name[] = "A"; *name <= 'Z'; ++*name)
		must_import(zone, name, "i8");
	EXPECT_EQ(ENOLINK, ERRNO_OF(oz_link(zone, NULL, NULL)));
	EXPECT_SAYS("'O' and 11 more");
}

TEST(shared__misuse_names_the_symbol)
{
	struct oz_zone *zone = private_zone(MiB, 0), *other = second_client(zone, 0);
	oz_symbol sum = must_import(zone, "add", "i32(i32, i32)"), gold = must_import(zone, "gold", "i64");

	EXPECT_EQ(EPROTOTYPE, ERRNO_OF(oz_link_export(other, "add", "i32(i32)", add, NULL)));
	EXPECT_SAYS("'add' is i32(i32) here, and i32(i32, i32) in the zone");
	EXPECT_EQ(EPROTOTYPE, ERRNO_OF_NULL(oz_link_import(other, "gold", "i32")));
	EXPECT_EQ(EPROTOTYPE, ERRNO_OF(oz_link_export(other, "new", "i32", add, NULL)));
	EXPECT_EQ(EPROTOTYPE, ERRNO_OF(oz_link_export_variable(other, "new", "i32()", 1)));
	EXPECT_EQ(EINVAL, ERRNO_OF(oz_link_export(other, "new", "i32()", NULL, NULL)));
	EXPECT_EQ(ERANGE, ERRNO_OF(oz_link_export_variable(other, "new", "i32", 0)));
	EXPECT_EQ(0, oz_link_find(zone, "new"));

	export_all(zone);
	EXPECT_EQ(EEXIST, ERRNO_OF(oz_link_export(zone, "add", "i32(i32, i32)", add, NULL)));
	EXPECT_EQ(EEXIST, ERRNO_OF(oz_link_export(other, "add", "i32(i32, i32)", add, NULL)));
	EXPECT_EQ(ENOENT, ERRNO_OF(oz_link_withdraw(other, "add")));
	EXPECT_EQ(EPROTOTYPE, ERRNO_OF(oz_link_call(zone, sum, ARGS({ 1 }), NULL, -1)));
	EXPECT_SAYS("'add' with 1 argument");
	EXPECT_EQ(EPROTOTYPE, ERRNO_OF(oz_link_call(zone, gold, NULL, 0, NULL, -1)));
	EXPECT_EQ(EPROTOTYPE, ERRNO_OF_NULL(oz_link_variable(zone, sum, NULL)));
	EXPECT_EQ(ENOENT, ERRNO_OF(oz_link_call(zone, 0, NULL, 0, NULL, -1)));
	EXPECT_EQ(ENOENT, ERRNO_OF(oz_link_call(zone, UINT32_MAX, NULL, 0, NULL, -1)));

	EXPECT_EQ(ETIMEDOUT, ERRNO_OF(oz_link_call(other, sum, ARGS({ 1 }, { 2 }), NULL, 1)));
	EXPECT_SAYS("'add'");
	EXPECT_EQ(ETIMEDOUT, ERRNO_OF(oz_link_serve(zone, 0)));
}

FIXTURE(call) {
	struct oz_zone *zone;
	struct peer peer;
};

FIXTURE_VARIANT(call) {
	bool is_remote;
};

FIXTURE_VARIANT_ADD(call, local) { false };
FIXTURE_VARIANT_ADD(call, shared__remote) { true };

FIXTURE_SETUP(call)
{
	self->zone = private_zone(4 * MiB, OZ_EXACT);
	if (variant->is_remote)
		self->peer = start_exporter(self->zone);
	else
		export_all(self->zone);
}

FIXTURE_TEARDOWN(call)
{
	EXPECT_EQ(0, stat_of(self->zone).objects);
	if (variant->is_remote)
		peer_kill(self->peer);
}

TEST_F(call, carries_every_kind)
{
	union oz_value result;

	ASSERT_OK(oz_link_call(self->zone, must_import(self->zone, "describe", EVERY_KIND),
			       ARGS({ .i8 = -1 }, { .u8 = 255 }, { .i16 = -3 }, { .u16 = 65535 },
				    { .i32 = -5 }, { .u32 = UINT32_MAX }, { .i64 = -(1LL << 40) },
				    { .u64 = UINT64_MAX }, { .f32 = 0.5F }, { .f64 = 1e300 }, { .flag = 1 },
				    { .vec3 = { 1, 2, 3 } }, { .string = "é" }, { .handle = 0x11 },
				    { .ref = 0x700000021 }, { .function = 9 }), &result, -1));
	EXPECT_EQ(variant->is_remote ? OTHER_WIDTH : MY_WIDTH, atoi(result.string));
	EXPECT_STREQ(": -1 255 -3 65535 -5 4294967295 -1099511627776 18446744073709551615 0.5 1e+300 1 3 é 11 700000021 9",
		     result.string + 2);
	free(result.new_string);
}

TEST_F(call, carries_strings_of_any_length)
{
	oz_symbol symbol = must_import(self->zone, "echo", NULL);
	static char text[100000];
	union oz_value value;

	for (size_t length = 0; length < sizeof(text); length += length < 130 ? 1 : 33000) {
		value.string = memset(text, 'x', length);
		ASSERT_OK(oz_link_call(self->zone, symbol, &value, 1, &value, -1));
		ASSERT_STREQ(text, value.string);
		free(value.new_string);
	}
	ASSERT_OK(oz_link_call(self->zone, symbol, ARGS({ .string = text }), NULL, -1));
}

TEST_F(call, carries_a_failure)
{
	oz_symbol symbol = must_import(self->zone, "refuse", NULL);
	char cause[300] = "";

	EXPECT_EQ(EDOM, ERRNO_OF(oz_link_call(self->zone, symbol, ARGS({ .string = "" }), NULL, -1)));
	EXPECT_SAYS("function 'refuse' failed: Numerical");
	memset(cause, 'y', sizeof(cause) - 1);
	EXPECT_EQ(ERANGE, ERRNO_OF(oz_link_call(self->zone, symbol, ARGS({ .string = cause }), NULL, -1)));
	EXPECT_SAYS(cause);
}

TEST(a_local_call_makes_no_system_call)
{
	struct oz_zone *zone = private_zone(MiB, 0);
	struct peer child = peer_fork();

	if (!child.pid) {
		oz_symbol sum = must_import(zone, "add", "i32(i32, i32)");

		export_all(zone);
		forbid_system_calls();
		MUST(must_add(zone, sum, 2, 3) == 5);
		exit_thread();
	}
	EXPECT_TRUE(peer_succeeds(child));
}

TEST(shared__two_single_threaded_clients_call_each_other)
{
	struct oz_zone *zone = private_zone(MiB, OZ_EXACT);
	struct peer peer = start_exporter(zone);
	oz_symbol pong = must_import(zone, "pong", NULL);
	struct end end = { zone, "pong" };
	union oz_value result;

	ASSERT_OK(oz_link_export(zone, "ping", "i32(i32)", bounce, &end));
	ASSERT_OK(oz_link_call(zone, pong, ARGS({ .i32 = 2 * OZ_LINK_DEPTH - 1 }), &result, -1));
	EXPECT_EQ(2 * OZ_LINK_DEPTH, result.i32);
	EXPECT_EQ(ELOOP, ERRNO_OF(oz_link_call(zone, pong, ARGS({ .i32 = 1000 }), NULL, -1)));
	EXPECT_EQ(0, stat_of(zone).objects);
	peer_kill(peer);
}

static int make_object(const union oz_value *args UNUSED, union oz_value *result, void *zone)
{
	result->ref = oz_ref_of(zone, must_alloc(zone, 8, 0));
	return 0;
}

static int call_make(const union oz_value *args UNUSED, union oz_value *result, void *zone)
{
	return oz_link_call(zone, must_import(zone, "make", NULL), NULL, 0, result, -1);
}

/* Its first call is no callback. It gives up on that if it is not run soon, serves one, and tries again. */
ROLE(stranger)
{
	union oz_value made;

	MUST(!oz_link_export(zone, "call_make", "ref()", call_make, zone));
	oz_link_reenter(0);
	tell(socket, 0);
	hear(socket);
	if (oz_link_call(zone, must_import(zone, "make", NULL), NULL, 0, &made, 300))
		made.ref = 0;
	MUST(!oz_link_serve(zone, -1));
	MUST(made.ref || !call_make(NULL, &made, zone));
	tell(socket, !!oz_ref_handle(zone, made.ref));
	hear(socket);
}

TEST(shared__only_a_callback_joins_the_transaction_of_a_thread_that_waits)
{
	struct oz_zone *zone = private_zone(MiB, 0);
	struct peer peer = peer_start("stranger", zone, OTHER_WIDTH);
	struct oz_txlock *lock = oz_ptr(zone, must_alloc(zone, sizeof(*lock), 0));
	union oz_value made;
	struct oz_tx *tx;

	ASSERT_OK(oz_link_export(zone, "make", "ref()", make_object, zone));
	hear(peer.socket);
	tx = oz_tx_begin(zone, lock, -1);
	tell(peer.socket, 0);
	ASSERT_OK(oz_link_call(zone, must_import(zone, "call_make", NULL), NULL, 0, &made, -1));
	EXPECT_NE(0, oz_ref_handle(zone, made.ref));
	oz_tx_abort(tx);
	EXPECT_EQ(0, oz_ref_handle(zone, made.ref));

	ASSERT_OK(oz_link_serve(zone, 20000));
	EXPECT_EQ(1, hear(peer.socket));
	peer_kill(peer);
}

/* It serves nothing until its own call has been run. */
ROLE(crosser)
{
	union oz_value made;

	MUST(!oz_link_export(zone, "call_make", "ref()", call_make, zone));
	oz_link_reenter(0);
	tell(socket, 0);
	MUST(!call_make(NULL, &made, zone) && !oz_link_serve(zone, -1));
	hear(socket);
	tell(socket, !!oz_ref_handle(zone, made.ref));
	hear(socket);
}

static void *serve_once(void *zone)
{
	return oz_link_serve(zone, -1) ? NULL : zone;
}

TEST(shared__serve_from_another_thread_what_crosses_a_transactions_call)
{
	struct oz_zone *zone = private_zone(MiB, 0);
	union oz_value made;
	struct peer peer;
	pthread_t server;
	struct oz_tx *tx;
	void *served;

	ASSERT_OK(oz_link_export(zone, "make", "ref()", make_object, zone));
	peer = peer_start("crosser", zone, OTHER_WIDTH);
	hear(peer.socket);
	tx = oz_tx_begin(zone, oz_ptr(zone, must_alloc(zone, sizeof(struct oz_txlock), 0)), -1);
	ASSERT_EQ(0, pthread_create(&server, NULL, serve_once, zone));
	ASSERT_OK(oz_link_call(zone, must_import(zone, "call_make", NULL), NULL, 0, &made, 20000));
	oz_tx_abort(tx);
	EXPECT_TRUE(!pthread_join(server, &served) && served);

	tell(peer.socket, 0);
	EXPECT_EQ(1, hear(peer.socket));
	peer_kill(peer);
}

static void *call_pong_once(void *zone)
{
	return oz_link_call(zone, must_import(zone, "pong", NULL), ARGS({ .i32 = 1 }), NULL, -1) ? NULL : zone;
}

static pthread_t bystander;

/* The first time, another thread calls the exporter, which is waiting for this function. */
static int start_bystander(const union oz_value *args UNUSED, union oz_value *result UNUSED, void *zone)
{
	if (!bystander) {
		MUST(!pthread_create(&bystander, NULL, call_pong_once, zone));
		usleep(300000);
	}
	return 0;
}

TEST(shared__a_transactions_call_is_not_held_up_by_one_that_has_to_wait_for_it)
{
	struct oz_zone *zone = private_zone(MiB, 0);
	struct peer peer = start_exporter(zone);
	struct oz_tx *tx = oz_tx_begin(zone, oz_ptr(zone, must_alloc(zone, sizeof(struct oz_txlock), 0)), -1);
	void *result;

	ASSERT_OK(oz_link_export(zone, "ping", "i32(i32)", start_bystander, zone));
	ASSERT_OK(oz_link_call(zone, must_import(zone, "pong", NULL), ARGS({ .i32 = 1 }), NULL, 20000));
	ASSERT_OK(oz_tx_commit(tx));
	ASSERT_OK(oz_link_serve(zone, 20000));
	ASSERT_EQ(0, pthread_join(bystander, &result));
	EXPECT_EQ(zone, result);
	peer_kill(peer);
}

TEST(shared__death_unbinds_and_a_successor_binds_the_same_symbol)
{
	struct oz_zone *zone = private_zone(MiB, 0);
	oz_symbol sum = must_import(zone, "add", "i32(i32, i32)");
	uint64_t used = 0;

	for (int life = 0; life < 3; life++) {
		struct peer peer = start_exporter(zone);

		EXPECT_EQ(5, must_add(zone, sum, 2, 3));
		EXPECT_EQ(ECONNRESET, ERRNO_OF(oz_link_call(zone, oz_link_find(zone, "die"), NULL, 0, NULL, -1)));
		EXPECT_SAYS("'die'");
		EXPECT_TRUE(peer_succeeds(peer));
		EXPECT_EQ(0, oz_link_exporter(zone, sum));
		EXPECT_EQ(ENOLINK, ERRNO_OF(oz_link_call(zone, sum, ARGS({ 1 }, { 2 }), NULL, -1)));

		/* It takes the dead one's port, and no new one. */
		used = used ?: stat_of(zone).used_bytes;
		EXPECT_EQ(used, stat_of(zone).used_bytes);
	}
}

static int my_pid(const union oz_value *args UNUSED, union oz_value *result, void *arg UNUSED)
{
	result->i32 = getpid();
	return 0;
}

static int run_linked_call(const struct oz_peer_event *event, void *zone)
{
	return event->kind == OZ_PEER_LINK && !oz_link_serve(zone, 0);
}

TEST(shared__a_child_calls_its_parent_whose_loop_gets_an_event)
{
	struct oz_zone *zone = private_zone(MiB, 0);
	int events = oz_peer_fd(zone);
	union oz_value result;
	struct peer child;

	ASSERT_OK(oz_link_export(zone, "pid", "i32()", my_pid, NULL));
	child = peer_fork();
	if (!child.pid) {
		MUST(!oz_link_call(zone, oz_link_find(zone, "pid"), NULL, 0, &result, -1));
		MUST(result.i32 == getppid() && ERRNO_OF(oz_link_withdraw(zone, "pid")) == ENOENT);
		_exit(0);
	}
	while (is_readable(events, -1) && !oz_peer_dispatch(zone, run_linked_call, zone))
		;
	EXPECT_TRUE(peer_succeeds(child));
}

static int withdraw_itself(const union oz_value *args UNUSED, union oz_value *result UNUSED, void *zone)
{
	return oz_link_withdraw(zone, "itself");
}

TEST(shared__a_withdrawn_name_is_free_for_another)
{
	struct oz_zone *zone = private_zone(MiB, 0), *other = second_client(zone, 0);
	oz_symbol sum = must_import(zone, "add", "i32(i32, i32)");

	export_all(zone);
	ASSERT_OK(oz_link_withdraw(zone, "add"));
	EXPECT_EQ(ENOLINK, ERRNO_OF(oz_link_call(zone, sum, ARGS({ 1 }, { 2 }), NULL, -1)));
	ASSERT_OK(oz_link_export(other, "add", "i32(i32, i32)", add, NULL));
	EXPECT_EQ(oz_client_id(other), oz_link_exporter(zone, sum));

	ASSERT_OK(oz_link_export(zone, "itself", "void()", withdraw_itself, zone));
	EXPECT_EQ(EDEADLK, ERRNO_OF(oz_link_call(zone, oz_link_find(zone, "itself"), NULL, 0, NULL, -1)));
}

ROLE(call_in_vain)
{
	if (hear(socket))
		MUST(!oz_link_export(zone, "own", "void()", die, NULL));
	tell(socket, 0);
	MUST(ERRNO_OF(oz_link_call(zone, oz_link_find(zone, "die"), NULL, 0, NULL, -1)) == ENOLINK);
}

TEST(shared__a_withdrawal_fails_the_calls_that_are_queued)
{
	struct oz_zone *zone = private_zone(MiB, 0);

	for (int caller_serves = 0; caller_serves < 2; caller_serves++) {
		struct peer peer = peer_start("call_in_vain", zone, OTHER_WIDTH);

		ASSERT_OK(oz_link_export(zone, "die", "void()", die, NULL));
		tell(peer.socket, caller_serves);
		hear(peer.socket);
		peer_await_sleep(peer);
		ASSERT_OK(oz_link_withdraw(zone, "die"));
		EXPECT_TRUE(peer_succeeds(peer));
	}
}

static atomic_bool has_begun;

static int call_pong(const union oz_value *args UNUSED, union oz_value *result UNUSED, void *zone)
{
	has_begun = true;
	return oz_link_call(zone, oz_link_find(zone, "pong"), ARGS({ .i32 = 1 }), NULL, -1);
}

static void *call_outer(void *zone)
{
	MUST(!oz_link_call(zone, oz_link_find(zone, "outer"), NULL, 0, NULL, -1));
	return NULL;
}

TEST(shared__a_withdrawal_runs_the_callback_that_it_is_waiting_for)
{
	struct oz_zone *zone = private_zone(MiB, 0);
	struct peer peer = start_exporter(zone);
	struct end end = { zone, "pong" };
	pthread_t thread;

	ASSERT_OK(oz_link_export(zone, "ping", "i32(i32)", bounce, &end));
	ASSERT_OK(oz_link_export(zone, "outer", "void()", call_pong, zone));
	ASSERT_EQ(0, pthread_create(&thread, NULL, call_outer, zone));
	while (!has_begun)
		usleep(1000);
	ASSERT_OK(oz_link_withdraw(zone, "outer"));
	EXPECT_EQ(0, pthread_join(thread, NULL));

	MUST(oz_link_reenter(1) == OZ_REENTER_AUTO && oz_link_reenter(OZ_REENTER_AUTO) == 1);
	MUST(oz_link_reenter(0) == OZ_REENTER_AUTO);
	EXPECT_EQ(ETIMEDOUT, ERRNO_OF(oz_link_call(zone, oz_link_find(zone, "pong"), ARGS({ .i32 = 1 }), NULL, 200)));
	peer_kill(peer);
}

TEST(a_function_cannot_seem_not_to_have_run)
{
	struct oz_zone *zone = private_zone(MiB, 0);

	must_import(zone, "pong", "i32(i32)");
	ASSERT_OK(oz_link_export(zone, "outer", "void()", call_pong, zone));
	EXPECT_EQ(ECANCELED, ERRNO_OF(oz_link_call(zone, oz_link_find(zone, "outer"), NULL, 0, NULL, -1)));
	EXPECT_SAYS("function 'outer' failed: function 'pong' is unbound");
}

TEST(shared__a_variable_is_bound_while_its_exporter_and_its_object_last)
{
	struct oz_zone *zone = private_zone(MiB, 0), *other = second_client(zone, 0);
	struct oz_zone *reader = second_client(zone, OZ_RDONLY);
	oz_symbol levels = must_import(zone, "levels", "i32[4]");
	oz_handle object = must_alloc(zone, 20, 0);

	EXPECT_EQ(ENOLINK, ERRNO_OF_NULL(oz_link_variable(zone, levels, NULL)));
	EXPECT_SAYS("variable 'levels'");
	EXPECT_EQ(ERANGE, ERRNO_OF(oz_link_export_variable(other, "levels", "i32[4]", object + 5)));
	EXPECT_EQ(ERANGE, ERRNO_OF(oz_link_export_variable(other, "levels", "i32[4]", object - 4)));
	EXPECT_EQ(ERANGE, ERRNO_OF(oz_link_export_variable(other, "levels", "i32[4]", 0)));
	ASSERT_OK(oz_link_export_variable(other, "levels", "i32[4]", object + 4));
	EXPECT_EQ(EEXIST, ERRNO_OF(oz_link_export_variable(zone, "levels", "i32[4]", object)));
	EXPECT_EQ(object + 4, oz_link_variable(reader, must_import(reader, "levels", "i32[4]"), NULL));
	EXPECT_EQ(EROFS, ERRNO_OF_NULL(oz_link_import(reader, "new", "i32")));

	ASSERT_OK(oz_free(zone, object));
	ASSERT_EQ(object, must_alloc(zone, 20, 0));
	EXPECT_EQ(ENOLINK, ERRNO_OF_NULL(oz_link_variable(zone, levels, NULL)));
	ASSERT_OK(oz_link_export_variable(other, "levels", "i32[4]", object));
	oz_close(other);
	EXPECT_EQ(ENOLINK, ERRNO_OF_NULL(oz_link_variable(zone, levels, NULL)));
}

TEST(shared__a_late_withdrawal_spares_a_successor_in_the_same_object)
{
	struct oz_zone *zone = private_zone(MiB, 0), *other = second_client(zone, 0);
	oz_handle object = must_alloc(zone, 20, 0);

	ASSERT_OK(oz_link_export_variable(zone, "gold", "i32", object + 16));
	ASSERT_EQ(object, oz_realloc(zone, object, 19, 0));
	ASSERT_OK(oz_link_export_variable(other, "gold", "i32", object));
	ASSERT_OK(oz_link_withdraw(zone, "gold"));
	EXPECT_EQ(object, oz_link_variable(zone, must_import(zone, "gold", "i32"), NULL));
}

ROLE(resume)
{
	oz_symbol sum = (oz_symbol)hear(socket);

	zone = oz_load("save", NULL, UNNAMED);
	MUST(zone && ERRNO_OF(oz_link(zone, NULL, NULL)) == ENOLINK);
	MUST(!strcmp(oz_last_error(), "nobody exports 'first', 'add'"));
	export_all(zone);
	MUST(must_add(zone, sum, 2, 3) == 5);
}

TEST(symbols_in_a_save_work_in_the_other_width)
{
	struct oz_zone *zone = private_zone(MiB, 0), *saved;
	struct peer peer;

	enter_scratch();
	must_import(zone, "first", "i8");
	export_all(zone);
	ASSERT_EQ(2, must_import(zone, "add", NULL));
	ASSERT_OK(oz_save(zone, "save"));

	peer = peer_start("resume", NULL, OTHER_WIDTH);
	tell(peer.socket, 2);
	EXPECT_TRUE(peer_succeeds(peer));
	saved = oz_save_open("save");
	EXPECT_EQ(0, oz_link_exporter(saved, must_import(saved, "add", "i32(i32, i32)")));
}

TEST_HARNESS_MAIN
