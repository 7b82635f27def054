/* SPDX-License-Identifier: GPL-2.0 */
/*
 * A small world with a field of every kind. saves/v1.ozs is a save of it that every
 * release must load, so what sample_check() expects can never change.
 */
#ifndef SAMPLE_H
#define SAMPLE_H

#include <stdbool.h>
#include <string.h>

#include <objzone/name.h>

#include "helpers.h"

/* Markup, a terminal's escape, and a mark that reverses the text after it. */
#define AWKWARD		"<b>&\"\033[31m\xe2\x80\xae"
#define SAMPLE_SCHEMA	0x0cb29864
#define SAMPLE_OBJECTS	5

struct thing {
	char name[12];
	int32_t health;
};

struct hero {
	struct thing thing;
	int8_t i8;
	uint8_t u8;
	int16_t i16;
	uint16_t u16;
	bool alive;
	uint32_t u32;
	oz_i64 i64;
	oz_u64 u64;
	float speed;
	oz_double weight;
	struct oz_vec3 position;
	oz_handle bag[3];
	oz_ref rival;
	oz_ref victim;
};

static const struct oz_field thing_fields[] = {
	OZ_FIELD(struct thing, name, OZ_STRING), OZ_FIELD(struct thing, health, OZ_I32),
};

static const struct oz_field hero_fields[] = {
	OZ_FIELD(struct hero, i8, OZ_I8),	  OZ_FIELD(struct hero, u8, OZ_U8),
	OZ_FIELD(struct hero, i16, OZ_I16),	  OZ_FIELD(struct hero, u16, OZ_U16),
	OZ_FIELD(struct hero, alive, OZ_BOOL),	  OZ_FIELD(struct hero, u32, OZ_U32),
	OZ_FIELD(struct hero, i64, OZ_I64),	  OZ_FIELD(struct hero, u64, OZ_U64),
	OZ_FIELD(struct hero, speed, OZ_FLOAT),	  OZ_FIELD(struct hero, weight, OZ_DOUBLE),
	OZ_FIELD(struct hero, position, OZ_VEC3), OZ_ARRAY(struct hero, bag, OZ_HANDLE),
	OZ_FIELD(struct hero, rival, OZ_REF),	  OZ_FIELD(struct hero, victim, OZ_REF),
};

/* Static, so that its padding is zero. */
static const struct hero sample_hero = {
	{ "Zoë", 100 }, -8, 200, -1600, 60000, true, 4000000000U, -5000000000LL, UINT64_MAX,
	0.1f, 1e-300, { 1, -2.5f, __builtin_inff() }, { 0 }, 0, 0
};

enum { THING = 1, HERO, AWKWARD_TYPE };

static inline void sample_register(struct oz_zone *zone)
{
	MUST(OZ_TYPE_REGISTER(zone, "thing", struct thing, 0, thing_fields) == THING);
	MUST(OZ_TYPE_REGISTER(zone, "hero", struct hero, THING, hero_fields) == HERO);
	MUST(oz_type_register(zone, AWKWARD, 0, THING, NULL, 0) == AWKWARD_TYPE);
}

static inline struct hero *sample_build(struct oz_zone *zone)
{
	oz_handle rival, victim, blob;
	struct hero *hero;

	sample_register(zone);
	hero = oz_ptr(zone, oz_name_find_or_create(zone, "hero", HERO, 0, NULL, NULL));
	rival = oz_type_alloc(zone, AWKWARD_TYPE, OZ_OWNED);
	victim = oz_type_alloc(zone, THING, 0);
	MUST(hero && rival && victim && !oz_name_publish(zone, AWKWARD, rival));
	memcpy(hero, &sample_hero, sizeof(*hero));
	memcpy(oz_ptr(zone, rival), "\xff\033\x7f</svg>abc\x07", 13);
	hero->rival = oz_ref_of(zone, rival);

	/* Its place is taken, so only the serial tells. */
	hero->victim = oz_ref_of(zone, victim);
	MUST(!oz_name_publish(zone, "victim", victim) && !oz_free(zone, victim));
	MUST(oz_type_alloc(zone, THING, 0) == victim);

	MUST(!oz_free(zone, must_alloc(zone, 20000, 0)));
	blob = must_alloc(zone, 301, 0);
	paint(zone, blob, 301, 0);
	hero->bag[0] = rival + offsetof(struct thing, health);
	hero->bag[1] = blob;
	hero->bag[2] = must_alloc(zone, 0, 0);
	return hero;
}

static inline void sample_check(struct oz_zone *zone)
{
	const struct hero *hero = oz_ptr(zone, oz_name_find(zone, "hero"));
	oz_handle rival = oz_name_find(zone, AWKWARD);

	MUST(oz_schema_checksum(zone) == SAMPLE_SCHEMA);
	sample_register(zone);
	MUST(!oz_check(zone) && stat_of(zone).objects == SAMPLE_OBJECTS);
	MUST(hero && oz_type_of(zone, oz_handle_of(zone, hero)) == HERO);
	MUST(!memcmp((const char *)hero, (const char *)&sample_hero, offsetof(struct hero, bag)));

	MUST(rival && oz_ref_handle(zone, hero->rival) == rival && !oz_owner_of(zone, rival));
	MUST(*(const int32_t *)oz_ptr(zone, hero->bag[0]) == 7);
	MUST(oz_size_of(zone, hero->bag[1]) == 301 && is_painted(zone, hero->bag[1], 301, 0));
	MUST(!oz_size_of(zone, hero->bag[2]));
	MUST(oz_type_of(zone, (oz_handle)hero->victim) == THING);
	MUST(!oz_ref_handle(zone, hero->victim) && !oz_name_find(zone, "victim"));
}

#endif /* SAMPLE_H */
