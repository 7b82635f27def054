// SPDX-License-Identifier: GPL-2.0
/*
 * neighbour ZONE: a program that is built with release 1.0. It allocates, fills, checks and frees
 * objects, counts its rounds in the object "rounds", and ends well when "stop" is published.
 */
#include <err.h>
#include <string.h>

#include <objzone/name.h>

#define SLOTS 64

static size_t size_in(unsigned int slot)
{
	return 1 + slot * slot * 5;
}

static void check_and_free(struct oz_zone *zone, oz_handle object, unsigned int slot)
{
	const unsigned char *bytes = oz_ptr(zone, object);

	for (size_t i = 0; i < size_in(slot); i++) {
		if (bytes[i] != slot)
			errx(1, "object %#x has been overwritten", object);
	}
	if (oz_free(zone, object))
		errx(1, "%s", oz_last_error());
}

int main(int argc, char **argv)
{
	struct oz_zone *zone = argc == 2 ? oz_open(argv[1], 0, 0) : NULL;
	uint32_t *rounds = zone ? oz_ptr(zone, oz_name_find(zone, "rounds")) : NULL;
	oz_handle objects[SLOTS] = { 0 };

	if (!rounds)
		errx(1, "%s", oz_last_error());
	while (!oz_name_find(zone, "stop")) {
		for (unsigned int slot = 0; slot < SLOTS; slot++) {
			if (objects[slot])
				check_and_free(zone, objects[slot], slot);
			objects[slot] = oz_alloc(zone, size_in(slot), OZ_OWNED);
			if (!objects[slot])
				errx(1, "%s", oz_last_error());
			memset(oz_ptr(zone, objects[slot]), (int)slot, size_in(slot));
		}
		__atomic_fetch_add(rounds, 1, __ATOMIC_RELEASE);
	}
	return 0;
}
