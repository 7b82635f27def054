// SPDX-License-Identifier: MIT
/*
 * The split engine's front as a Windows program. The first one launches the Linux host, and
 * play.sh kills it half way. The second finds that host still there, and finishes the game.
 */
#include <objzone/runtime.h>

#include "../battle_screen.h"

#define FATAL_TURN	5
#define SPRITES		1000

static struct oz_zone *zone;
static struct oz_port *port;

static uint32_t ask_host(uint32_t op)
{
	struct oz_message message = { .op = op };
	uint32_t result;

	must(!oz_call(port, &message, &message, TIMEOUT_MS));
	memcpy(&result, message.data, sizeof(result));
	return result;
}

static void wait_to_be_killed(void)
{
	oz_handle sprite = 0;

	for (int i = 0; i < SPRITES; i++) {
		sprite = oz_alloc(zone, 256, OZ_OWNED);
		must(sprite != 0);
	}
	speak();
	printf("this front owns %d sprites, and hangs\n", SPRITES);
	must(!oz_name_publish(zone, "sprite", sprite));
	oz_name_wait(zone, "nothing", TIMEOUT_MS);
	expect(0, "the first front is killed");
}

int main(int argc, char **argv)
{
	uint32_t seen = 0, turn = 0;
	struct oz_client_info host;
	const struct view *views;
	int is_first;

	expect(argc == 2, "the argument is the host's program");
	setvbuf(stdout, NULL, _IONBF, 0);
	zone = oz_open("battle", 16 << 20, OZ_CREATE);
	must(zone != NULL);
	is_first = !oz_name_find(zone, "views");
	if (is_first)
		must(oz_errno == ENOENT && !oz_host_launch(zone, (const char *[]){ argv[1], "--stay", NULL }, TIMEOUT_MS, &host));
	port = oz_port_open(zone, "host");
	views = oz_ptr(zone, oz_name_find(zone, "views"));
	must(port && views);

	while (turn < TURNS) {
		if (is_first && turn + 1 == FATAL_TURN)
			wait_to_be_killed();
		turn = ask_host(OP_PLAY_TURN);
		seen = draw(zone, port, turn, views);
	}
	expect(!oz_name_find(zone, "sprite"), "what the first front owned is gone");
	compare_with_one_process(seen, ask_host(OP_CHECKSUM));
	ask_host(OP_QUIT);
	return 0;
}
