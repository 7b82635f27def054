// SPDX-License-Identifier: GPL-2.0
/* Write a save that has every kind, and an amendment, for the fuzzer to start from. */
#include <objzone/save.h>

#include "rich.h"
#include "schema.h"

int main(int argc, char **argv)
{
	struct oz_zone *zone = oz_open(NULL, 64 * KiB, OZ_LOCAL | OZ_EXACT);

	unit_make(zone, "ulf", 9);
	define(zone, "post guard:u32 both:pair<u8,handle>");
	define(zone, "post guard:mutex both:pair<job,handle<unit>>");
	MUST(oz_type_alloc_array(zone, oz_type_find(zone, "post"), 2, 0));
	return argc != 2 || oz_save(zone, argv[1]);
}
