/* SPDX-License-Identifier: GPL-2.0 */
/* A struct as games have them, with every kind that says more than a number can. */
#ifndef RICH_H
#define RICH_H

#include <objzone/arena.h>
#include <objzone/container.h>
#include <objzone/name.h>
#include <objzone/sync.h>
#include <objzone/tx.h>
#include <objzone/value.h>

#include "helpers.h"

enum job { WARRIOR, THIEF, CLERIC = 7 };
enum command { REST, MOVE, GUARD, ATTACK };
enum state { WET = 1, COLD = 4 };

struct cell {
	int16_t x, y;
};

struct unit {
	struct oz_mutex mutex;
	uint8_t job;
	uint8_t command;
	uint32_t state;
	unsigned int level : 5;
	int mood : 3;
	int32_t is_seen;
	union {
		struct cell to;
		oz_handle foe;
	};
	char fog[2][4];
	int16_t grid[2][3];
	struct {
		int16_t value;
		bool has_value;
	} bounty;
	oz_handle friend;
	oz_handle score;
	oz_arena camp;
	struct oz_list rows;
	struct oz_map seen;
};

static const struct oz_field unit_fields[] = {
	OZ_FIELD_AS(struct unit, mutex, "mutex"),
	OZ_FIELD_AS(struct unit, job, "job"),
	OZ_FIELD_AS(struct unit, command, "enum command<u8>{ REST, MOVE, GUARD, ATTACK }"),
	OZ_FIELD_AS(struct unit, state, "state"),
	OZ_BITS(struct unit, level, "u32"),
	OZ_BITS(struct unit, mood, "i32"),
	OZ_FIELD(struct unit, is_seen, OZ_BOOL),
	OZ_CASE(struct unit, to, "cell", command, MOVE | GUARD),
	OZ_CASE(struct unit, foe, "handle<unit>", command, ATTACK),
	OZ_ARRAY(struct unit, fog, OZ_STRING),
	OZ_FIELD_AS(struct unit, grid, "i16[2][3]"),
	OZ_FIELD_AS(struct unit, bounty, "optional<i16>"),
	OZ_FIELD_AS(struct unit, friend, "handle<unit>"),
	OZ_FIELD_AS(struct unit, score, "handle<i16>"),
	OZ_FIELD_AS(struct unit, camp, "arena"),
	OZ_FIELD_AS(struct unit, rows, "list<list<job>>"),
	OZ_FIELD_AS(struct unit, seen, "map<cell,i32>"),
};

static inline oz_type unit_type(struct oz_zone *zone)
{
	static const struct oz_enumerator jobs[] = { OZ_ENUMERATOR(WARRIOR), OZ_ENUMERATOR(THIEF), OZ_ENUMERATOR(CLERIC) };
	static const struct oz_enumerator states[] = { OZ_ENUMERATOR(WET), OZ_ENUMERATOR(COLD) };
	static const struct oz_field cell_fields[] = { OZ_FIELD(struct cell, x, OZ_I16), OZ_FIELD(struct cell, y, OZ_I16) };
	const struct oz_type_spec spec = { OZ_SPEC("unit", struct unit, unit_fields), .flags = OZ_WHOLE };
	oz_type type;

	MUST(!oz_enum_define(zone, "job", OZ_U8, 0, jobs, 3) && !oz_enum_define(zone, "state", OZ_U32, OZ_ENUM_FLAGS, states, 2));
	MUST(OZ_TYPE_REGISTER(zone, "cell", struct cell, 0, cell_fields));
	type = oz_type_define(zone, &spec);
	MUST(type);
	return type;
}

/* It has something of each kind, and has seen so many @cells. */
static inline struct unit *unit_make(struct oz_zone *zone, const char *name, int16_t cells)
{
	struct unit *unit = oz_ptr(zone, oz_name_find_or_create(zone, name, unit_type(zone), 0, NULL, NULL));
	struct oz_list *row;

	MUST(unit);
	*unit = (struct unit){ .job = CLERIC, .command = GUARD, .state = WET | COLD, .level = 17, .mood = -2,
			       .is_seen = 1, .to = { 3, 4 }, .fog = { "a", "b" }, .grid[1][2] = 6, .bounty = { 50, true } };
	unit->friend = oz_handle_of(zone, unit);
	unit->score = oz_handle_of(zone, &unit->grid[1][2]);
	row = oz_list_append(zone, &unit->rows, NULL, sizeof(*row));
	MUST(row && oz_list_append(zone, row, &(uint8_t){ THIEF }, 1));
	for (int16_t i = 0; i < cells; i++)
		MUST(oz_map_put(zone, &unit->seen, &(struct cell){ i, -1 }, sizeof(struct cell), &(int32_t){ i }, 4));
	return unit;
}

/* The part of the named object at a @path. */
static inline struct oz_cursor part_of(struct oz_zone *zone, const char *name, const char *path)
{
	struct oz_cursor cursor;

	MUST(!oz_cursor_open(zone, oz_name_find(zone, name), &cursor) && !oz_cursor_find(&cursor, path, &cursor));
	return cursor;
}

#endif /* RICH_H */
