// SPDX-License-Identifier: MIT
/*
 * saga [OLD-SAVE] NEW-SAVE: start a game or load one, play a chapter, and save.
 * Build it in both widths, and pass the saves back and forth.
 */
#include <inttypes.h>

#include <objzone/name.h>

#include "demo.h"

#define SPAWNS	120
#define BOUNTY	3000000000LL

struct creature {
	char name[16];
	int32_t health;
	struct oz_vec3 position;
};

struct hero {
	struct creature creature;
	uint32_t chapter;
	uint32_t kills;
	oz_i64 gold;
	oz_handle target_health;
	oz_ref last_kill;
};

static const struct oz_field creature_fields[] = {
	OZ_FIELD(struct creature, name, OZ_STRING),
	OZ_FIELD(struct creature, health, OZ_I32),
	OZ_FIELD(struct creature, position, OZ_VEC3),
};

static const struct oz_field hero_fields[] = {
	OZ_FIELD(struct hero, chapter, OZ_U32),
	OZ_FIELD(struct hero, kills, OZ_U32),
	OZ_FIELD(struct hero, gold, OZ_I64),
	OZ_FIELD(struct hero, target_health, OZ_HANDLE),
	OZ_FIELD(struct hero, last_kill, OZ_REF),
};

struct game {
	struct oz_zone *zone;
	struct hero *hero;
	uint32_t alive;
};

static int name_hero(void *object, void *unused)
{
	(void)unused;
	((struct hero *)object)->creature = (struct creature){ "Garrett", 100, { 0, 0, 0 } };
	return 0;
}

static int fight(oz_handle object, void *arg)
{
	struct game *game = arg;
	struct creature *creature = oz_ptr(game->zone, object);
	struct hero *hero = game->hero;

	if (creature == &hero->creature)
		return 0;
	creature->health -= 25;
	if (creature->health > 0) {
		hero->target_health = oz_handle_of(game->zone, &creature->health);
		game->alive++;
		return 0;
	}
	hero->creature.position = creature->position;
	hero->last_kill = oz_ref_of(game->zone, object);
	hero->gold += BOUNTY;
	hero->kills++;
	return oz_free(game->zone, object);
}

static void play(struct game *game, oz_type creature)
{
	game->hero->chapter++;
	for (int i = 0; i < SPAWNS; i++) {
		struct creature *rat = oz_ptr(game->zone, oz_type_alloc(game->zone, creature, 0));

		must(rat != NULL);
		*rat = (struct creature){ "rat", 10 + i * 7 % 80, { (float)i, 0.5f, 0 } };
	}
	must(!oz_object_foreach(game->zone, creature, fight, game));
	expect(game->alive + game->hero->kills == game->hero->chapter * SPAWNS,
	       "every rat of every chapter is alive or was killed");
}

int main(int argc, char **argv)
{
	struct game game = { NULL, NULL, 0 };
	oz_type creature, hero;

	if (argc != 2 && argc != 3)
		errx(2, "usage: saga [OLD-SAVE] NEW-SAVE");
	game.zone = argc == 3 ? oz_load(argv[1], NULL, OZ_PRIVATE) : oz_open(NULL, 1 << 20, OZ_PRIVATE);
	must(game.zone != NULL);

	/* After a load, these confirm that this build lays the structs out as the other did. */
	creature = OZ_TYPE_REGISTER(game.zone, "creature", struct creature, 0, creature_fields);
	must(creature != 0);
	hero = OZ_TYPE_REGISTER(game.zone, "hero", struct hero, creature, hero_fields);
	must(hero != 0);
	game.hero = oz_ptr(game.zone, oz_name_find_or_create(game.zone, "hero", hero, 0, name_hero, NULL));
	must(game.hero != NULL);

	if (argc == 3) {
		const int32_t *health = oz_ptr(game.zone, game.hero->target_health);

		expect(health && *health > 0 && *health < 90, "a field's handle needs no fix-up");
		expect(!oz_ref_handle(game.zone, game.hero->last_kill), "a stale ref stays stale");
		expect(game.hero->gold == game.hero->kills * BOUNTY, "64-bit fields cross widths");
	}
	play(&game, creature);
	must(!oz_save(game.zone, argv[argc - 1]));

	speak();
	printf("%s %s, played chapter %u (%u kills, %" PRId64 " gold), saved %s\n",
	       argc == 3 ? "loaded" : "began", argc == 3 ? argv[1] : "a game", game.hero->chapter,
	       game.hero->kills, game.hero->gold, argv[argc - 1]);
	oz_close(game.zone);
	return 0;
}
