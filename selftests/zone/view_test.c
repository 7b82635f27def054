// SPDX-License-Identifier: GPL-2.0
#include <pthread.h>
#include <sys/resource.h>

#include <objzone/name.h>
#include <objzone/proxy.h>

#include "harness.h"
#include "links.h"
#include "pools.h"
#include "ports.h"

#define BUDGET	MiB
#define WINDOW	(64 * KiB)

static struct oz_view_stat view_stat_of(struct oz_zone *view)
{
	struct oz_view_stat stat;

	MUST(!oz_view_stat(view, &stat));
	return stat;
}

static void touch(struct oz_zone *view, uint32_t window)
{
	struct oz_pin pin;

	MUST(oz_pin(view, window * WINDOW + 1, 1, &pin));
	oz_unpin(&pin);
}

/* By the kernel's account. */
static uint64_t mapped_bytes(void)
{
	FILE *maps = fopen("/proc/self/maps", "r");
	unsigned long long start, end, sum = 0;
	char line[512], mode[5];

	while (fgets(line, sizeof(line), maps)) {
		MUST(sscanf(line, "%llx-%llx %4s", &start, &end, mode) == 3);
		/* This program's own path may have that name too, but its mappings are not shared. */
		sum += strstr(line, "objzone") && mode[3] == 's' ? end - start : 0;
	}
	fclose(maps);
	return sum;
}

TEST(the_largest_zone_fits_a_small_budget)
{
	struct oz_zone *view = oz_view_open(NULL, OBJZONE_ZONE_MAX, OZ_PRIVATE, BUDGET);
	struct oz_pin pin;

	ASSERT_NE(NULL, view);
	for (int pass = 0; pass < 2; pass++) {
		for (uint32_t i = 1; i <= 64; i++) {
			uint32_t *word = oz_pin(view, OBJZONE_ZONE_MAX / 64 * i - 3, 4, &pin);

			ASSERT_EQ(pass * i, *word);
			*word = i;
			oz_unpin(&pin);
			ASSERT_LE(mapped_bytes(), BUDGET);
		}
	}
	EXPECT_GT(mapped_bytes(), BUDGET / 4);
	EXPECT_LE(view_stat_of(view).peak_bytes, BUDGET);
	EXPECT_EQ(128, view_stat_of(view).misses);
	EXPECT_GT(view_stat_of(view).evictions, 100);
	oz_close(view);
	EXPECT_EQ(0, mapped_bytes());
}

TEST(an_object_across_windows_is_contiguous)
{
	struct oz_zone *zone = private_zone(16 * MiB, OZ_EXACT), *view = view_of(zone, 0, BUDGET);
	oz_handle object;
	struct oz_pin small, large;
	char *first, *whole;

	must_alloc(zone, WINDOW - 100, 0);
	object = must_alloc(zone, 5 * WINDOW, 0);
	paint(zone, object, 5 * WINDOW, 1);
	first = oz_pin(view, object, 1000, &small);
	whole = oz_pin(view, object, 5 * WINDOW, &large);
	EXPECT_EQ(0, memcmp(whole, oz_ptr(zone, object), 5 * WINDOW));

	for (uint32_t i = 10; i < 50; i++)
		touch(view, i);
	whole[999] ^= 1;
	EXPECT_EQ(0, memcmp(first, oz_ptr(zone, object), 1000));
	EXPECT_EQ(object + 999, oz_handle_of(view, first + 999));
	EXPECT_EQ(object + 4 * WINDOW, oz_handle_of(view, whole + 4 * WINDOW));
	EXPECT_EQ(0, oz_handle_of(view, &small));
}

TEST(the_clock_keeps_what_is_in_use_and_a_hit_makes_no_system_call)
{
	struct oz_zone *view = oz_view_open(NULL, 16 * MiB, OZ_PRIVATE, BUDGET);
	struct peer child;

	for (uint32_t i = 1; i <= 100; i++) {
		touch(view, 0);
		touch(view, i);
	}
	EXPECT_EQ(WINDOW, view_stat_of(view).window_bytes);
	EXPECT_EQ(101, view_stat_of(view).misses);
	EXPECT_EQ(99, view_stat_of(view).hits);

	child = peer_fork();
	if (!child.pid) {
		touch(view, 200);
		forbid_system_calls();
		touch(view, 200);
		exit_thread();
	}
	EXPECT_TRUE(peer_succeeds(child));
}

TEST(refusals_say_why)
{
	struct oz_zone *zone = private_zone(16 * MiB, 0), *view = view_of(zone, 0, BUDGET);
	struct oz_pin pins[BUDGET / WINDOW + 1], pin;
	uint32_t count = 0;

	EXPECT_EQ(EINVAL, ERRNO_OF_NULL(oz_view_open(NULL, 0, OZ_PRIVATE, BUDGET - 1)));
	EXPECT_EQ(EINVAL, ERRNO_OF_NULL(oz_open(NULL, 0, OZ_PRIVATE | OZ_VIEW_DEBUG)));
	EXPECT_EQ(EINVAL, ERRNO_OF(oz_view_stat(zone, &(struct oz_view_stat){ 0 })));
	EXPECT_EQ(ENOTSUP, ERRNO_OF_NULL(oz_ptr(view, 17)));
	EXPECT_SAYS("oz_pin()");
	EXPECT_EQ(EFBIG, ERRNO_OF_NULL(oz_pin(view, 1, BUDGET, &pin)));
	for (int i = 0; i < 2; i++) {
		EXPECT_EQ(ERANGE, ERRNO_OF_NULL(oz_pin(i ? view : zone, 0, 0, &pin)));
		EXPECT_EQ(ERANGE, ERRNO_OF_NULL(oz_pin(i ? view : zone, 16 * MiB, 2, &pin)));
		EXPECT_EQ(ERANGE, ERRNO_OF_NULL(oz_pin(i ? view : zone, 2, SIZE_MAX, &pin)));
		oz_unpin(&pin);
	}
	EXPECT_EQ(oz_ptr(zone, 16 * MiB), oz_pin(zone, 16 * MiB, 1, &pin));

	while (oz_pin(view, (count + 1) * WINDOW + 1, 1, &pins[count]))
		count++;
	EXPECT_EQ(ENOBUFS, errno);
	EXPECT_SAYS("budget is pinned");
	EXPECT_EQ(ENOBUFS, ERRNO_OF_NULL(oz_alloc(view, 10, OZ_ZERO)));
	EXPECT_TRUE(is_one_gap(zone));
	oz_unpin(&pins[0]);
	oz_unpin(&pins[0]);
	EXPECT_NE(NULL, oz_pin(view, 1, 1, &pins[0]));
	EXPECT_EQ(ENOBUFS, ERRNO_OF_NULL(oz_pin(view, 8 * MiB, 1, &pin)));
}

TEST(no_window_opens_onto_a_file_that_took_the_descriptors_number)
{
	int lost = next_library_fd();
	struct oz_zone *view;
	struct oz_pin pin;

	view = oz_view_open(NULL, MiB, OZ_PRIVATE, BUDGET);
	ASSERT_EQ(lost, dup2(memfd_create("stranger", 0), lost));
	EXPECT_EQ(EBADF, ERRNO_OF_NULL(oz_pin(view, 5 * WINDOW, 1, &pin)));
	EXPECT_SAYS("closed the zone's descriptor");
}

TEST(it_evicts_when_the_address_space_runs_out_before_the_budget)
{
	struct oz_zone *view = oz_view_open(NULL, GiB, OZ_PRIVATE, GiB);
	rlim_t room = read_number("/proc/self/status", "VmSize:") * KiB + 8 * MiB;

	ASSERT_EQ(0, setrlimit(RLIMIT_AS, &(struct rlimit){ room, RLIM_INFINITY }));
	for (uint32_t i = 0; i < 100; i++)
		touch(view, 100 * i);
	EXPECT_GT(view_stat_of(view).evictions, 90);
	EXPECT_EQ(ENOMEM, ERRNO_OF_NULL(oz_open(NULL, GiB, OZ_PRIVATE)));
	EXPECT_SAYS("oz_view_open()");
}

TEST_SIGNAL(in_debug_mode_use_after_unpin_faults, SIGSEGV)
{
	struct oz_zone *view = oz_view_open(NULL, MiB, OZ_PRIVATE | OZ_VIEW_DEBUG, BUDGET);
	struct oz_pin first, second;
	volatile char *stale, *kept;

	for (int i = 0; i < 1000; i++)
		touch(view, 0);
	stale = oz_pin(view, 1, 1, &first);
	kept = oz_pin(view, 1, 1, &second);
	*stale = 7;
	oz_unpin(&first);
	touch(view, 0);
	ASSERT_EQ(7, *kept);
	*stale = 8;
}

static void *wander(void *view)
{
	uint64_t random = (uintptr_t)&random;

	for (uint32_t i = scaled(20000); i; i--) {
		uint32_t window = random_below(&random, i % 16 ? 8 : 40);
		struct oz_pin pin;
		uint32_t *word = oz_pin(view, window * WINDOW + 1, i % 64 ? 4 : WINDOW + WINDOW / 2, &pin);

		MUST(word && *word == window);
		oz_unpin(&pin);
	}
	return NULL;
}

TEST(threads_pin_while_others_evict)
{
	struct oz_zone *zone = private_zone(4 * MiB, 0), *view = view_of(zone, 0, BUDGET);
	pthread_t threads[4];

	for (uint32_t i = 0; i < 40; i++)
		*(uint32_t *)oz_ptr(zone, i * WINDOW + 1) = i;
	for (int i = 0; i < 4; i++)
		ASSERT_EQ(0, pthread_create(&threads[i], NULL, wander, view));
	for (int i = 0; i < 4; i++)
		pthread_join(threads[i], NULL);
	EXPECT_EQ(4 * scaled(20000), view_stat_of(view).hits + view_stat_of(view).misses);
	EXPECT_GT(view_stat_of(view).evictions, 0);
}

FIXTURE(layers) {
	struct oz_zone *zone;
	struct oz_zone *view;
};

FIXTURE_VARIANT(layers) {
	unsigned int flags;
};

FIXTURE_VARIANT_ADD(layers, plain) { 0 };
FIXTURE_VARIANT_ADD(layers, debug) { OZ_VIEW_DEBUG };

FIXTURE_SETUP(layers)
{
	self->zone = private_zone(64 * MiB, OZ_EXACT);
	self->view = view_of(self->zone, variant->flags, BUDGET);
}

/* Were a pin left behind, there would be no room for this. */
FIXTURE_TEARDOWN(layers)
{
	struct oz_pin pin;

	if (!strstr(_metadata->name, "calls"))
		EXPECT_NE(NULL, oz_pin(self->view, 32 * MiB + 1, BUDGET - 4 * PAGE - PAGE, &pin));
	EXPECT_EQ(0, oz_check(self->view));
}

static int set_to_seven(void *object, void *arg UNUSED)
{
	*(int32_t *)object = 7;
	return 0;
}

TEST_F(layers, objects_types_and_names)
{
	static const struct oz_field field = FIELD("health", OZ_I32, OZ_AUTO, 0, 0);
	oz_type type = oz_type_register(self->view, "monster", 0, 0, &field, 1);
	oz_handle king = oz_name_find_or_create(self->view, "king", type, 0, set_to_seven, NULL);
	oz_handle large = must_alloc(self->zone, 3 * MiB, 0);

	EXPECT_EQ(type, oz_type_find(self->zone, "monster"));
	EXPECT_EQ(7, *(int32_t *)oz_ptr(self->zone, king));

	memset(oz_ptr(self->zone, large), 1, 3 * MiB);
	ASSERT_OK(oz_free(self->view, large));
	ASSERT_EQ(large, oz_alloc(self->view, 2 * MiB, OZ_ZERO));
	EXPECT_TRUE(is_filled(oz_ptr(self->zone, large), 0, 2 * MiB));
	memset(oz_ptr(self->zone, large), 2, 2 * MiB);
	large = oz_realloc(self->view, large, 3 * MiB + 1, OZ_ZERO);
	EXPECT_EQ(large, oz_realloc(self->view, large, 3 * MiB + 9, OZ_ZERO));
	EXPECT_TRUE(is_filled(oz_ptr(self->zone, large), 2, 2 * MiB));
	EXPECT_TRUE(is_filled(oz_ptr(self->zone, large + 2 * MiB), 0, MiB + 9));
}

TEST_F(layers, saves)
{
	oz_handle large = must_alloc(self->zone, 2 * MiB, 0);
	struct oz_zone *loaded;

	enter_scratch();
	paint(self->zone, large, 2 * MiB, 1);
	must_import(self->zone, "f", "void()");
	ASSERT_OK(oz_save(self->zone, "whole"));
	ASSERT_OK(oz_save(self->view, "through"));
	loaded = oz_view_load("through", NULL, OZ_PRIVATE | OZ_RDONLY | variant->flags, BUDGET);
	ASSERT_NE(NULL, loaded);
	EXPECT_EQ(OZ_VIEW | OZ_EXACT | OZ_RDONLY | variant->flags, oz_flags(loaded));
	ASSERT_OK(oz_save(loaded, "again"));
	EXPECT_EQ(0, shell("cmp whole through"));
	EXPECT_TRUE(is_painted(oz_load("again", NULL, OZ_PRIVATE), large, 2 * MiB, 1));
}

struct shared {
	struct oz_mutex mutex;
	struct oz_event event;
	struct oz_proxy proxy;
	uint32_t value;
};

static int fill(struct oz_proxy *proxy, void *arg UNUSED)
{
	++*(uint32_t *)(proxy + 1);
	return 0;
}

static int length_of(const union oz_value *args, union oz_value *result, void *arg UNUSED)
{
	result->u32 = strlen(args[0].string);
	return 0;
}

ROLE(host)
{
	struct shared *shared = oz_ptr(zone, hear(socket));
	struct oz_port *port = served_port_in(zone);
	struct oz_message request;

	MUST(!oz_link_export(zone, "length", "u32(string)", length_of, NULL));
	MUST(!oz_mutex_lock(zone, &shared->mutex, -1) && !oz_event_set(zone, &shared->event));
	for (int i = 0; i < 2; i++) {
		oz_call_id call = oz_call_receive(port, &request, -1);

		MUST(!oz_proxy_answer(port, call, &request, fill, NULL));
	}
	MUST(!oz_link_serve(zone, -1));
}

TEST_F(layers, locks_and_calls)
{
	struct peer host = peer_start("host", self->zone, OTHER_WIDTH);
	oz_handle handle = must_alloc(self->view, sizeof(struct shared), OZ_ZERO), proxies[40];
	struct oz_zone *view = self->view;
	union oz_value result;
	struct oz_pin pin;
	struct shared *shared = oz_pin(view, handle, sizeof(*shared), &pin);
	char text[1000] = "";
	uint32_t value;

	tell(host.socket, handle);
	ASSERT_OK(oz_event_wait(view, &shared->event, -1));
	EXPECT_EQ(ETIMEDOUT, ERRNO_OF(oz_mutex_lock(view, &shared->mutex, 1)));
	EXPECT_EQ(EINVAL, ERRNO_OF(oz_mutex_lock(view, oz_ptr(self->zone, handle), 0)));

	oz_proxy_mark(&shared->proxy);
	for (int i = 0; i < 40; i++)
		proxies[i] = oz_handle_of(view, &shared->proxy);
	ASSERT_OK(oz_proxy_refresh(port_in(view), proxies, 40, -1));
	oz_proxy_mark(&shared->proxy);
	ASSERT_OK(oz_proxy_read(port_in(view), &shared->proxy, &value, sizeof(value), -1));
	EXPECT_EQ(2, value);

	ASSERT_OK(oz_link_call(view, must_import(view, "length", NULL),
			       ARGS({ .string = memset(text, 'x', 999) }), &result, -1));
	EXPECT_EQ(999, result.u32);
	EXPECT_EQ(OZ_HOLDER_DIED, oz_mutex_lock(view, &shared->mutex, -1));
	ASSERT_OK(oz_mutex_unlock(view, &shared->mutex));
	ASSERT_OK(oz_mutex_lock(view, &shared->mutex, -1) || oz_mutex_unlock(view, &shared->mutex));
	EXPECT_TRUE(peer_succeeds(host));

	served_port_in(view);
	proxies[0] = oz_handle_of(view, &shared->proxy);
	oz_proxy_mark(&shared->proxy);
	ASSERT_NE(0, oz_proxy_post(port_in(view), proxies, 1, 0));
	EXPECT_EQ(ENOTSUP, ERRNO_OF(oz_proxy_answer(port_in(view), must_receive(port_in(view)),
						    MESSAGE(.op = OZ_OP_REFRESH), fill, NULL)));
	EXPECT_SAYS("view");
}

static void *serve_one(void *zone)
{
	MUST(!oz_link_serve(zone, -1));
	return NULL;
}

TEST(linking_keeps_no_other_clients_port_pinned)
{
	struct oz_zone *zone = private_zone(16 * MiB, 0), *view = view_of(zone, 0, BUDGET), *exporters[20];
	char name[] = "a";

	for (size_t i = 0; i < ARRAY_SIZE(exporters); i++, ++*name) {
		exporters[i] = second_client(zone, OZ_EXACT);
		ASSERT_OK(oz_link_export(exporters[i], name, "i32(i32, i32)", add, NULL));
		/* Each port then lies in a window of its own. */
		must_alloc(zone, 128 * KiB, 0);
		must_import(view, name, NULL);
	}
	ASSERT_OK(oz_link_export(view, "own", "i32(i32, i32)", add, NULL));
	ASSERT_OK(oz_link(view, NULL, NULL));
	for (size_t i = 0; i < ARRAY_SIZE(exporters); i++) {
		pthread_t thread;

		ASSERT_EQ(0, pthread_create(&thread, NULL, serve_one, exporters[i]));
		EXPECT_EQ(3, must_add(view, i + 1, 1, 2));
		pthread_join(thread, NULL);
	}
}

TEST_HARNESS_MAIN
