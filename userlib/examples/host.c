// SPDX-License-Identifier: MIT
/* The host: starts game.c, built for the other width, changes its objects, and kills it. */
#include <inttypes.h>
#include <signal.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "world.h"

static pid_t start_game(struct oz_zone *zone, char **argv, int *turns)
{
	int sockets[2], shared = oz_share(zone, 0);
	posix_spawn_file_actions_t actions;
	pid_t game;

	must(shared >= 0);
	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, sockets))
		err(1, "socketpair");

	posix_spawn_file_actions_init(&actions);
	posix_spawn_file_actions_adddup2(&actions, shared, ZONE_FD);
	posix_spawn_file_actions_adddup2(&actions, sockets[1], TURN_FD);
	if (posix_spawn(&game, argv[0], &actions, NULL, argv, environ))
		errx(1, "cannot start %s", argv[0]);
	posix_spawn_file_actions_destroy(&actions);

	close(shared);
	close(sockets[1]);
	*turns = sockets[0];
	return game;
}

static void wound(struct oz_zone *zone, const struct entity *entity)
{
	const struct monster *monster = oz_ptr(zone, entity->script);
	int32_t *health = oz_ptr(zone, entity->health_slot);

	expect(health && health == &monster->health, "a field's handle means the same in both widths");
	speak();
	printf("%-8s has health %3d at handle %#x, address %p; takes 25\n", monster->name, *health,
	       entity->health_slot, (void *)health);
	*health -= 25;
}

static struct oz_stat report(struct oz_zone *zone, const char *when)
{
	struct oz_stat stat;

	must(!oz_stat(zone, &stat));
	speak();
	printf("%s: %" PRIu64 " objects, %" PRIu64 " bytes in use, %" PRIu64 " KiB resident\n", when,
	       stat.objects, stat.size - stat.free_bytes, stat.resident_bytes / 1024);
	return stat;
}

int main(int argc, char **argv)
{
	const struct world *world;
	struct oz_zone *zone;
	struct oz_stat stat;
	int turns, status;
	pid_t game;

	if (argc != 2)
		errx(2, "usage: host GAME-PROGRAM");
	zone = oz_open(NULL, oz_size_for(10000, 1000, 2), OZ_PRIVATE);
	must(zone != NULL);
	game = start_game(zone, argv + 1, &turns);

	world = oz_ptr(zone, await_turn(turns));
	for (int i = 0; i < ENTITIES; i++)
		wound(zone, &world->entities[i]);
	end_turn(turns, 0);

	await_turn(turns);
	stat = report(zone, "while the game runs");
	kill(game, SIGKILL);
	waitpid(game, &status, 0);
	expect(WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL, "the game ran until it was killed");
	expect(stat.objects > PARTICLES / 2, "the game held its particles");

	must(!oz_check(zone) && !oz_trim(zone));
	stat = report(zone, "after its SIGKILL  ");
	expect(stat.objects == 1 + ENTITIES, "only the world and its monsters are left");
	expect(stat.size - stat.free_bytes == stat.used_bytes, "the game's bins came back");
	expect(stat.resident_bytes == (uint64_t)getpagesize(), "the particles' pages came back");

	for (int i = 0; i < ENTITIES; i++)
		must(!oz_free(zone, world->entities[i].script));
	speak();
	printf("the heap is intact, and the game's memory is back\n");
	oz_close(zone);
	return 0;
}
