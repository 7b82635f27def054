// SPDX-License-Identifier: MIT
/*
 * The front of a split engine: it starts battle_host.c, sees units only through
 * proxies, and replaces the host when that is killed.
 */
#include <errno.h>
#include <signal.h>
#include <sys/wait.h>

#include "battle_screen.h"

#define FATAL_TURN 5

static struct oz_zone *zone;
static struct oz_port *port;
static const char *host_command[2];
static struct oz_client_info host;

static uint32_t ask_host(uint32_t op)
{
	struct oz_message message = { .op = op };
	uint32_t result;

	if (oz_call(port, &message, &message, TIMEOUT_MS)) {
		/* The call never ran, so it is safe to make again. */
		must(errno == ECONNREFUSED);
		speak();
		printf("%s\n", oz_last_error());
		waitpid(host.pid, NULL, 0);
		must(!oz_host_launch(zone, host_command, TIMEOUT_MS, &host));
		must(!oz_call(port, &message, &message, TIMEOUT_MS));
	}
	memcpy(&result, message.data, sizeof(result));
	return result;
}

int main(int argc, char **argv)
{
	uint32_t seen = 0, hidden;
	const struct view *views;
	int status;

	if (argc != 2)
		errx(2, "usage: battle_front HOST-PROGRAM");
	host_command[0] = argv[1];
	setlinebuf(stdout);
	zone = oz_open(NULL, 16 << 20, OZ_PRIVATE);
	must(zone && !oz_host_launch(zone, host_command, TIMEOUT_MS, &host));
	port = oz_port_open(zone, "host");
	views = oz_ptr(zone, oz_name_find(zone, "views"));
	must(port && views);

	for (uint32_t turn = 1; turn <= TURNS; turn++) {
		if (turn == FATAL_TURN) {
			speak();
			printf("killing the host\n");
			kill(host.pid, SIGKILL);
			must(!oz_peer_wait(zone, host.id, TIMEOUT_MS));
		}
		expect(ask_host(OP_PLAY_TURN) == turn, "no turn is lost or played twice");
		seen = draw(zone, port, turn, views);
	}
	hidden = ask_host(OP_CHECKSUM);
	oz_close(zone);
	expect(waitpid(host.pid, &status, 0) == host.pid && !status, "the host ends with its front");

	compare_with_one_process(seen, hidden);
	return 0;
}
