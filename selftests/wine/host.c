// SPDX-License-Identifier: GPL-2.0
/* The Linux host that the Windows programs of these tests launch. */
#include <arpa/inet.h>
#include <fcntl.h>
#include <netinet/tcp.h>
#include <pthread.h>
#include <signal.h>
#include <time.h>
#include <unistd.h>

#include "churn.h"

static struct oz_zone *zone;
static struct oz_port *port;

static void start_thread(void *(*run)(void *), void *arg)
{
	pthread_t thread;

	MUST(!pthread_create(&thread, NULL, run, arg) && !pthread_detach(thread));
}

static int check_ship(oz_handle object)
{
	struct ship *ship = oz_ptr(zone, object);
	struct oz_map_entry entry;
	const int32_t *crew;
	size_t count;

	MUST((oz_type)oz_type_of(zone, object) == ship_type(zone) && ship->gold == 1LL << 40);
	MUST(!strcmp(oz_text_get(zone, &ship->name, NULL), "Sj\xc3\xb6h\xc3\xa4st"));
	crew = oz_list_get(zone, &ship->crew, sizeof(*crew), &count);
	MUST(count == CREW && crew[CREW - 1] == CREW - 1);
	MUST(oz_map_get(zone, &ship->cargo, "rum", 3, &entry) == 1 && *(int32_t *)entry.value == 7);
	return !!oz_map_put(zone, &ship->cargo, "tea", 3, &(int32_t){ 9 }, sizeof(int32_t));
}

static int times;

static void *count(void *object)
{
	struct ship *ship = object;

	count_under_mutex(zone, ship, times);
	MUST(!oz_event_set(zone, &ship->event));
	return NULL;
}

/* The socket of a client that has joined by name has the keeper at its other end. */
static int keeper_pid(void)
{
	struct oz_zone *joined = oz_open("sunk", 0, 0);
	struct ucred keeper;

	MUST(joined && !getsockopt(oz_peer_fd(joined), SOL_SOCKET, SO_PEERCRED, &keeper, &(socklen_t){ sizeof(keeper) }));
	oz_close(joined);
	return keeper.pid;
}

static int standby_pid(int keeper)
{
	char path[64], text[16];
	FILE *children;

	snprintf(path, sizeof(path), "/proc/%d/task/%d/children", keeper, keeper);
	children = fopen(path, "r");
	MUST(children && fgets(text, sizeof(text), children) && !fclose(children));
	return (int)strtol(text, NULL, 10);
}

static int call_back(int32_t index)
{
	union oz_value result;

	return oz_link_call(zone, oz_link_find(zone, "front.fail"), &(union oz_value){ .i32 = index }, 1, &result,
			    PATIENCE_MS) && errno == errors[index];
}

static int32_t time_churn(void)
{
	struct timespec start, end;

	if (!churn.zone)
		churn_prepare();
	clock_gettime(CLOCK_MONOTONIC, &start);
	churn_round();
	clock_gettime(CLOCK_MONOTONIC, &end);
	return (int32_t)(((end.tv_sec - start.tv_sec) * 1000000000LL + end.tv_nsec - start.tv_nsec) * 1000 / STEPS);
}

static void *echo(void *listener)
{
	int fd = accept((int)(intptr_t)listener, NULL, NULL);
	struct numbers numbers;

	MUST(!setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){ 1 }, sizeof(int)));
	while (read(fd, &numbers, sizeof(numbers)) == sizeof(numbers))
		MUST(write(fd, &numbers, sizeof(numbers)) == sizeof(numbers));
	return NULL;
}

static int listen_on_loopback(void)
{
	struct sockaddr_in address = { .sin_family = AF_INET, .sin_addr = { htonl(INADDR_LOOPBACK) } };
	int fd = socket(AF_INET, SOCK_STREAM, 0);

	MUST(!bind(fd, (struct sockaddr *)&address, sizeof(address)) && !listen(fd, 1));
	MUST(!getsockname(fd, (struct sockaddr *)&address, &(socklen_t){ sizeof(address) }));
	start_thread(echo, (void *)(intptr_t)fd);
	return ntohs(address.sin_port);
}

static int32_t run(const struct oz_message *request)
{
	struct numbers numbers = numbers_in(request);

	switch (request->op) {
	case OP_CHECK_SHIP:
		return check_ship(request->object);
	case OP_COUNT:
		times = numbers.first;
		start_thread(count, oz_ptr(zone, request->object));
		return 0;
	case OP_SIGNAL:
		MUST(numbers.first >= 0);
		return kill(numbers.first ?: getpid(), numbers.second);
	case OP_KEEPER_PID:
		return keeper_pid();
	case OP_STANDBY_PID:
		return standby_pid(numbers.first);
	case OP_REPLACE_TEMPORARY:
		return unlink("raced.ozs.objzone-0.tmp") || close(creat("raced.ozs.objzone-0.tmp", 0600));
	case OP_CALL_BACK:
		return call_back(numbers.first);
	case OP_CHURN:
		return time_churn();
	case OP_LISTEN:
		return listen_on_loopback();
	default:
		return numbers.first + 1;
	}
}

static int fill_gauge(struct oz_proxy *proxy, void *arg)
{
	struct gauge *gauge = (struct gauge *)proxy;

	(void)arg;
	gauge->shown = 2 * gauge->input;
	errno = EOVERFLOW;
	return gauge->input < 0 ? -1 : 0;
}

static int fail(const union oz_value *args, union oz_value *result, void *arg)
{
	(void)result;
	(void)arg;
	return oz_link_fail(errors[args[0].i32], "as asked");
}

static int greet(const union oz_value *args, union oz_value *result, void *arg)
{
	(void)arg;
	return asprintf(&result->new_string, "ahoy, %s", args[0].string) < 0 ? -1 : 0;
}

static void *serve_links(void *arg)
{
	while (!oz_link_serve(zone, -1))
		;
	return arg;
}

static void *end_with_front(void *arg)
{
	(void)arg;
	oz_peer_wait(zone, oz_host_front(zone), -1);
	_exit(0);
}

int main(int argc, char **argv)
{
	const char *mode = argc > 1 ? argv[1] : "";
	struct oz_message request, reply;
	char reason[512];
	oz_call_id call;

	if (!strcmp(mode, "crash"))
		raise(SIGKILL);
	if (!strcmp(mode, "hang"))
		pause();
	zone = oz_host_open(0);
	MUST(zone);
	if (!strcmp(mode, "refuse")) {
		snprintf(reason, sizeof(reason), "[%s] [%s] in %s", argv[2], argv[3], strrchr(get_current_dir_name(), '/'));
		return oz_host_fail(zone, reason);
	}

	port = oz_port_open(zone, "host");
	MUST(port && !oz_port_serve(port));
	MUST(!oz_link_export(zone, "host.fail", "void(i32)", fail, NULL));
	MUST(!oz_link_export(zone, "host.greet", "string(string)", greet, NULL));
	start_thread(serve_links, NULL);
	start_thread(end_with_front, NULL);
	MUST(!oz_host_ready(zone));
	while ((call = oz_call_receive(port, &request, -1))) {
		if (request.op == OZ_OP_REFRESH) {
			oz_proxy_answer(port, call, &request, fill_gauge, NULL);
			continue;
		}
		reply = message_with(0, (struct numbers){ run(&request), 0 });
		oz_call_reply(port, call, &reply);
	}
	return 0;
}
