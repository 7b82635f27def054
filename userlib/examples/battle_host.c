// SPDX-License-Identifier: MIT
/* The host of a split engine: it keeps the hidden state, and plays turns on several threads. */
#include <errno.h>
#include <pthread.h>
#include <string.h>
#include <zlib.h>

#include "battle.h"

#define THREADS 4

static struct oz_zone *zone;
static struct oz_port *port;
static struct battle *battle;
static struct view *views;

static int create_battle(void *object, void *arg)
{
	(void)arg;
	muster(object);
	return 0;
}

static int create_views(void *object, void *arg)
{
	(void)arg;
	for (struct view *view = object; view < (struct view *)object + UNITS; view++)
		oz_proxy_mark(&view->proxy);
	return 0;
}

/* These have no owner, so the next host finds them as this one left them. */
static void *lasting_object(const char *name, size_t size, int (*create)(void *object, void *arg))
{
	return oz_ptr(zone, oz_name_find_or_create(zone, name, 0, size, create, NULL));
}

static int fill_view(struct oz_proxy *proxy, void *arg)
{
	struct view *view = (struct view *)proxy;

	(void)arg;
	view->look = units_now(battle)[view - views].look;
	return 0;
}

static void *play_share(void *first)
{
	for (uint32_t i = *(uint32_t *)first; i < *(uint32_t *)first + UNITS / THREADS; i++) {
		play_unit(battle, i);
		if (memcmp(&units_now(battle)[i].look, &units_next(battle)[i].look, sizeof(struct look)) != 0)
			oz_proxy_mark(&views[i].proxy);
	}
	return NULL;
}

/* No view is filled meanwhile, as this is the only thread that serves. */
static uint32_t play_turn(void)
{
	pthread_t threads[THREADS];
	uint32_t firsts[THREADS];

	for (uint32_t i = 0; i < THREADS; i++) {
		firsts[i] = i * (UNITS / THREADS);
		expect(!pthread_create(&threads[i], NULL, play_share, &firsts[i]), "a thread starts");
	}
	for (uint32_t i = 0; i < THREADS; i++)
		pthread_join(threads[i], NULL);
	return ++battle->turns;
}

static int answer(oz_call_id call, const struct oz_message *request)
{
	struct oz_message reply = { .size = sizeof(uint32_t) };
	uint32_t result;

	if (request->op == OZ_OP_REFRESH)
		return oz_proxy_answer(port, call, request, fill_view, NULL);
	if (request->op == OP_PLAY_TURN)
		result = play_turn();
	else
		result = crc32(0, (const void *)units_now(battle), sizeof(battle->units[0]));
	memcpy(reply.data, &result, sizeof(result));
	return oz_call_reply(port, call, &reply) || (request->op == OP_QUIT && oz_port_stop(port));
}

static void *stop_with_front(void *arg)
{
	must(!oz_peer_wait(zone, oz_host_front(zone), -1) && !oz_port_stop(port));
	return arg;
}

static void *outlive_front(void *arg)
{
	struct oz_stat stat;

	must(!oz_peer_wait(zone, oz_host_front(zone), -1) && !oz_stat(zone, &stat));
	speak();
	printf("the front has died; %llu objects are left, and the host goes on\n", (unsigned long long)stat.objects);
	fflush(stdout);
	return arg;
}

/* With --stay, it waits for another front when its own has gone. */
int main(int argc, char **argv)
{
	int stays = argc == 2 && !strcmp(argv[1], "--stay");
	struct oz_message request;
	pthread_t watcher;
	oz_call_id call;

	zone = oz_host_open(0);
	must(zone != NULL);
	battle = lasting_object("battle", sizeof(*battle), create_battle);
	views = battle ? lasting_object("views", UNITS * sizeof(*views), create_views) : NULL;
	port = views ? oz_port_open(zone, "host") : NULL;
	if (!port || oz_port_serve(port)) {
		oz_host_fail(zone, oz_last_error());
		return 1;
	}
	speak();
	printf("host ready after turn %u, with %d threads\n", battle->turns, THREADS);
	fflush(stdout);
	must(!oz_host_ready(zone));

	expect(!pthread_create(&watcher, NULL, stays ? outlive_front : stop_with_front, NULL), "a thread starts");
	while ((call = oz_call_receive(port, &request, stays ? TIMEOUT_MS : -1)))
		must(!answer(call, &request) || errno == EPIPE);
	must(errno == ESHUTDOWN);
	speak();
	printf("the front has left, so the host does too\n");
	return 0;
}
