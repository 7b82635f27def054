// SPDX-License-Identifier: GPL-2.0
/* For host/checkers_test.sh. The argument picks a correct scene or a planted bug. */
#include <pthread.h>
#include <sched.h>
#include <stdlib.h>
#include <sys/wait.h>

#include <objzone/arena.h>
#include <objzone/pool.h>
#include <objzone/proxy.h>
#include <objzone/save.h>
#include <objzone/sync.h>

#include "bank.h"
#include "rich.h"

struct world {
	struct oz_mutex mutex;
	struct oz_event ready, relayed;
	int32_t count, note, errand;
	oz_handle stubs[20];
	struct oz_proxy proxy;
	char shown[64];
};

struct padded {
	char letter;
	int32_t number;
};

static struct oz_zone *zone;
static struct world *world;
static struct oz_pool *pool;
static int channel[2];

static char *must_make(size_t size)
{
	return oz_ptr(zone, must_alloc(zone, size, 0));
}

/* Have another process free @object, and make one of @size, which it fills. */
static char *replace_elsewhere(void *object, size_t size)
{
	struct peer peer = peer_fork();
	oz_handle made;

	if (!peer.pid) {
		MUST(!oz_free_ptr(zone, object) && !oz_flush(zone));
		tell(peer.socket, size ? oz_handle_of(zone, memset(must_make(size), 1, size)) : 0);
		oz_close(zone);
		_exit(0);
	}
	made = hear(peer.socket);
	MUST(peer_succeeds(peer));
	return oz_ptr(zone, made);
}

static void in_two_threads(void *(*one)(void *), void *(*other)(void *))
{
	pthread_t threads[2];

	MUST(!pthread_create(&threads[0], NULL, one, NULL) && !pthread_create(&threads[1], NULL, other, NULL));
	MUST(!pthread_join(threads[0], NULL) && !pthread_join(threads[1], NULL));
}

static void *work(void *unused)
{
	for (int i = 0; i < 50; i++) {
		MUST(!oz_mutex_lock(zone, &world->mutex, -1));
		world->count++;
		MUST(!oz_mutex_unlock(zone, &world->mutex));
		trade(zone, bank_in(zone));
		MUST(!oz_destroy(zone, oz_handle_of(zone, guild_fill(zone, guild_alloc(zone, 0), 2))));
	}
	return unused;
}

static void *write_and_call(void *unused)
{
	struct oz_message message = { .op = 1, .size = 4 };

	world->note = 1;
	MUST(!oz_event_set(zone, &world->ready));
	world->errand = 1;
	MUST(!oz_call(oz_port_open(zone, "port"), &message, &message, -1) && world->errand == 2);
	return unused;
}

static void *read_and_answer(void *unused)
{
	struct oz_port *port = oz_port_open(zone, "port");
	struct oz_message message;
	oz_call_id call;

	MUST(!oz_event_wait(zone, &world->relayed, -1) && world->note == 1);
	call = oz_call_receive(port, &message, -1);
	MUST(call && world->errand++ == 1 && !oz_call_reply(port, call, &message));
	return unused;
}

/* Only another process orders these two, which TSan cannot see. */
static void *write_and_pass_on(void *unused)
{
	oz_handle object = oz_handle_of(zone, memset(must_make(20000), 2, 20000));

	MUST(write(channel[0], &object, sizeof(object)) == sizeof(object));
	return unused;
}

static void *reuse(void *unused)
{
	oz_handle freed = hear(channel[1]), object;

	/* The thread and the process that are ending may give back blocks that lie lower. */
	do
		object = must_alloc(zone, 20000, OZ_ZERO);
	while (object + 20000 <= freed);
	MUST(object < freed + 20000 || getenv("OBJZONE_DEBUG"));
	return unused;
}

static int build(void *body, const struct oz_stub_info *stub, void *unused)
{
	(void)unused;
	memset(body, 5, stub->size);
	return 0;
}

static void *use_bodies(void *unused)
{
	for (int i = 0; i < 400; i++) {
		struct oz_body body;

		MUST(oz_body_pin(pool, world->stubs[i % 20], &body, -1) >= 0 && *(char *)body.data == 5);
		oz_body_unpin(pool, &body);
		MUST(i % 50 || oz_pool_compact(pool) >= 0);
	}
	return unused;
}

static int fill(struct oz_proxy *proxy, void *unused)
{
	(void)unused;
	memset(proxy + 1, 6, sizeof(world->shown));
	return 0;
}

static void *refresh_twice(void *unused)
{
	struct oz_port *port = oz_port_open(zone, "port");
	struct oz_message message;

	for (int i = 0; i < 2; i++)
		MUST(!oz_proxy_answer(port, oz_call_receive(port, &message, -1), &message, fill, NULL));
	return unused;
}

/* It learns of the second refresh from the proxy alone. */
static void *read_proxy(void *unused)
{
	struct oz_port *port = oz_port_open(zone, "port");
	oz_handle proxy = oz_handle_of(zone, &world->proxy);
	char copy[sizeof(world->shown)];

	oz_proxy_mark(&world->proxy);
	MUST(!oz_proxy_read(port, &world->proxy, copy, sizeof(copy), -1));
	oz_proxy_mark(&world->proxy);
	MUST(oz_proxy_post(port, &proxy, 1, -1));
	while (!oz_proxy_peek(&world->proxy, copy, sizeof(copy)))
		sched_yield();
	return unused;
}

/* Its header comes to lie in the guard of a shorter object. */
static void follow_stale_ref(void)
{
	oz_handle lower = must_alloc(zone, 5032, 0);
	oz_ref stale = oz_ref_of(zone, must_alloc(zone, 5000, 0));

	MUST(!oz_free(zone, lower) && !oz_ref_free(zone, stale) && !oz_flush(zone));
	must_alloc(zone, 5032 + 32, 0);
	MUST(!oz_ref_handle(zone, stale) && oz_ref_free(zone, stale));
}

static void resize_and_back(void)
{
	oz_handle object = oz_realloc(zone, must_alloc(zone, 10, 0), 16, 0);

	memset(oz_ptr(zone, object), 1, 16);
	MUST(!oz_free(zone, oz_realloc(zone, object, 10, 0)));
}

static void relay(void)
{
	int to_peer[2];
	struct peer peer;

	MUST(!pipe(to_peer));
	peer = peer_fork();
	if (!peer.pid) {
		oz_handle object;

		MUST(!oz_event_wait(zone, &world->ready, -1) && !oz_event_set(zone, &world->relayed));
		MUST(read(to_peer[0], &object, sizeof(object)) == sizeof(object) && !oz_free(zone, object));
		/* A flush has no reply, and after our exit the block would wait for the sweep. */
		MUST(!oz_flush(zone));
		settle(zone);
		tell(peer.socket, object);
		_exit(0);
	}
	channel[0] = to_peer[1];
	channel[1] = peer.socket;
	MUST(!oz_port_serve(oz_port_open(zone, "port")));
	in_two_threads(write_and_call, read_and_answer);
}

static void be_correct(void)
{
	struct padded *padded = malloc(sizeof(*padded));
	oz_arena arena = oz_arena_create(zone, 0);
	struct oz_zone *copy;
	char *reused;

	bank_create(zone, WITH_GUILD);
	relay();
	in_two_threads(write_and_pass_on, reuse);
	MUST(wait(NULL) > 0);
	follow_stale_ref();
	resize_and_back();
	in_two_threads(refresh_twice, read_proxy);
	pool = oz_pool_open(zone, "pool", 6000, build, NULL);
	for (int i = 0; i < 20; i++)
		world->stubs[i] = oz_stub_create(pool, 0, 0, 600);
	in_two_threads(use_bodies, use_bodies);
	oz_pool_close(pool);
	in_two_threads(work, work);
	MUST(world->count == 100 && bank_is_whole(zone, bank_in(zone)));

	reused = replace_elsewhere(must_make(100), 112);
	MUST(reused[111] == 1 && is_filled(replace_elsewhere(reused, 3000), 1, 3000));
	MUST(padded && oz_arena_alloc(zone, arena, 10, OZ_ZERO) && !oz_arena_free(zone, arena));
	padded->letter = 'a';
	padded->number = 1;
	memcpy(must_make(sizeof(*padded)), padded, sizeof(*padded));
	free(padded);

	copy = oz_snapshot(zone);
	MUST(copy && !oz_save(copy, "save") && !oz_check(zone) && stat_of(zone).objects);
	oz_close(copy);
	oz_close(oz_load("save", NULL, OZ_PRIVATE));
}

static void *count_unlocked(void *unused)
{
	world->count++; /* race */
	return unused;
}

static void write_after_free(volatile char *object)
{
	MUST(!oz_free_ptr(zone, (char *)object));
	object[7] = 1; /* use-after-free */
}

static void overrun(volatile char *object, size_t size)
{
	object[size] = 1; /* overrun */
}

static void show(void)
{
	struct guild *guild = guild_fill(zone, guild_alloc(zone, 0), 1);
	volatile oz_handle handle = oz_handle_of(zone, guild);
	volatile oz_ref ref = oz_ref_of(zone, handle), stale = ref + (1ULL << 32);
	volatile oz_handle unit = oz_handle_of(zone, unit_make(zone, "ulf", 20));

	MUST(stale && unit); /* show */
}

/* Of these, an item, a guild, two plain objects and a freed holder's abandoned storage are lost. */
static void leak(void)
{
	oz_handle *slots = oz_ptr(zone, oz_name_find_or_create(zone, "slots", 0, 16, NULL, NULL));
	const struct oz_field fields[] = { FIELD("refs", OZ_LIST_OF(OZ_REF), 0, 0, 0), FIELD("number", OZ_U32, 8, 0, 0) };
	oz_handle holder = oz_type_alloc(zone, oz_type_register(zone, "holder", 0, 0, fields, 2), 0);
	oz_handle *ring = (oz_handle *)must_make(40), *owned = oz_ptr(zone, must_alloc(zone, 4, OZ_OWNED));

	slots[2] = holder + 8;
	MUST(oz_list_append(zone, oz_ptr(zone, holder), &(oz_ref){ oz_ref_of(zone, must_alloc(zone, 1, 0)) }, 8));
	*(uint32_t *)oz_ptr(zone, holder + 8) = oz_type_alloc(zone, item_type(zone), 0);
	guild_fill(zone, guild_alloc(zone, 0), 2);
	*(oz_handle *)oz_ptr(zone, *ring = must_alloc(zone, 40, 0)) = oz_handle_of(zone, ring);
	holder = oz_type_alloc(zone, (uint32_t)oz_type_of(zone, holder), 0);
	MUST(oz_list_append(zone, oz_ptr(zone, holder), &(oz_ref){ 0 }, 8));
	MUST(memset(oz_ptr(zone, holder), 0, 8) && !oz_free(zone, holder));
	*owned = must_alloc(zone, 2, 0);
	MUST(oz_arena_alloc(zone, oz_arena_create(zone, 0), 3, 0) && !oz_save(zone, "save"));
	shell("objzone leaks subject");
}

int main(int argc, char **argv)
{
	const char *scene = argc > 1 ? argv[1] : "";
	char *object;

	zone = oz_open("subject", 16 * MiB, OZ_CREATE | OZ_EXCL);
	MUST(zone);
	world = oz_ptr(zone, oz_name_find_or_create(zone, "world", 0, sizeof(*world), NULL, NULL));
	object = oz_ptr(zone, must_alloc(zone, argc > 2 ? strtoul(argv[2], NULL, 0) : 1, OZ_OWNED));

	if (!strcmp(scene, "correct"))
		be_correct();
	else if (!strcmp(scene, "race"))
		in_two_threads(count_unlocked, count_unlocked);
	else if (!strcmp(scene, "use-after-free"))
		write_after_free(object);
	else if (!strcmp(scene, "overrun"))
		overrun(object, oz_size_of(zone, oz_handle_of(zone, object)));
	else
		!strcmp(scene, "leak") ? leak() : show();

	if (argc > 3 && !strcmp(argv[3], "free"))
		oz_free_ptr(zone, object);
	else if (argc > 3 && !strcmp(argv[3], "check"))
		shell("objzone check subject");
	else if (argc > 3)
		replace_elsewhere(object, 0);
	fputs("closing\n", stderr);
	oz_close(zone);
	return 0;
}
