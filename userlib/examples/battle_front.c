// SPDX-License-Identifier: MIT
/*
 * The front of a split engine: it starts battle_host.c, sees units only through
 * proxies, and replaces the host when that is killed.
 */
#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/wait.h>
#include <zlib.h>

#include "battle.h"

#define TURNS		8
#define FATAL_TURN	5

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

/* Returns a checksum of what was seen. */
static uint32_t draw(uint32_t turn, const struct view *views)
{
	static oz_handle proxies[UNITS];
	static struct look screen[UNITS];
	uint32_t dirty = 0, standing = 0;

	/* One call for all that have changed, where the reads would make one for each. */
	for (uint32_t i = 0; i < UNITS; i++) {
		if (!oz_proxy_peek(&views[i].proxy, &screen[i], sizeof(screen[i])))
			proxies[dirty++] = oz_handle_of(zone, &views[i].proxy);
	}
	must(!oz_proxy_refresh(port, proxies, dirty, TIMEOUT_MS));

	for (uint32_t i = 0; i < UNITS; i++) {
		must(!oz_proxy_read(port, &views[i].proxy, &screen[i], sizeof(screen[i]), TIMEOUT_MS));
		standing += screen[i].health > 0;
	}
	speak();
	printf("turn %u: read %d units, %5u of them dirty; %u still stand\n", turn, UNITS, dirty, standing);
	return crc32(0, (const void *)screen, sizeof(screen));
}

/* The same game with no zone and no host. */
static void play_alone(uint32_t *seen, uint32_t *hidden)
{
	static struct battle battle;

	for (muster(&battle); battle.turns < TURNS; battle.turns++) {
		for (uint32_t i = 0; i < UNITS; i++)
			play_unit(&battle, i);
	}
	*seen = 0;
	for (uint32_t i = 0; i < UNITS; i++)
		*seen = crc32(*seen, (const void *)&units_now(&battle)[i].look, sizeof(struct look));
	*hidden = crc32(0, (const void *)units_now(&battle), sizeof(battle.units[0]));
}

int main(int argc, char **argv)
{
	uint32_t seen = 0, hidden, seen_alone, hidden_alone;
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
		seen = draw(turn, views);
	}
	hidden = ask_host(OP_CHECKSUM);
	oz_close(zone);
	expect(waitpid(host.pid, &status, 0) == host.pid && !status, "the host ends with its front");

	play_alone(&seen_alone, &hidden_alone);
	speak();
	printf("checksums when split:     %08x seen, %08x hidden\n", seen, hidden);
	speak();
	printf("checksums in one process: %08x seen, %08x hidden\n", seen_alone, hidden_alone);
	expect(seen == seen_alone && hidden == hidden_alone, "splitting does not change the game");
	return 0;
}
