// SPDX-License-Identifier: MIT
/* The game: spawns entities with script objects, then works until host.c kills it. */
#include "world.h"

static const struct monster bestiary[ENTITIES] = {
	{ "guard", 100, 1.5f },
	{ "spider", 40, 3.0f },
	{ "revenant", 250, 0.8f },
};

static void spawn(struct oz_zone *zone, struct entity *entity, const struct monster *kind)
{
	struct monster *monster;

	entity->script = oz_alloc(zone, sizeof(*monster), 0);
	must(entity->script != 0);
	monster = oz_ptr(zone, entity->script);
	*monster = *kind;
	entity->health_slot = oz_handle_of(zone, &monster->health);

	speak();
	printf("%-8s has health %3d at handle %#x, address %p\n", monster->name, monster->health,
	       entity->health_slot, (void *)&monster->health);
}

int main(void)
{
	struct oz_zone *zone = oz_open_fd(ZONE_FD, 0);
	oz_handle particles[PARTICLES], handle;
	struct world *world;

	must(zone != NULL);
	close(ZONE_FD);

	handle = oz_alloc(zone, sizeof(*world), OZ_ZERO);
	must(handle != 0);
	world = oz_ptr(zone, handle);
	for (int i = 0; i < ENTITIES; i++)
		spawn(zone, &world->entities[i], &bestiary[i]);
	end_turn(TURN_FD, handle);

	await_turn(TURN_FD);
	for (int i = 0; i < ENTITIES; i++) {
		const struct monster *monster = oz_ptr(zone, world->entities[i].script);

		speak();
		printf("%-8s now has health %d\n", monster->name, monster->health);
		expect(monster->health == bestiary[i].health - 25, "the game sees the host's writes");
	}

	/* These are ours alone, so they are to end with this process. */
	for (unsigned int i = 0; i < PARTICLES; i++) {
		particles[i] = oz_alloc(zone, 200, OZ_OWNED);
		must(particles[i] != 0);
	}
	speak();
	printf("made %d owned particles, and keeps replacing them\n", PARTICLES);
	end_turn(TURN_FD, 0);

	for (unsigned int i = 0;; i++) {
		must(!oz_free(zone, particles[i % PARTICLES]));
		particles[i % PARTICLES] = oz_alloc(zone, 100 + i % 333, OZ_OWNED);
	}
}
