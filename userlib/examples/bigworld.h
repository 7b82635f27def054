/* SPDX-License-Identifier: MIT */
/* A world that is spread over 3 GiB. Most of each region is land that nobody has touched. */
#ifndef BIGWORLD_H
#define BIGWORLD_H

#include <objzone/name.h>
#include <objzone/pool.h>

#define WORLD_SIZE	(3ULL << 30)
#define REGIONS		1000
#define LAND_SIZE	(3 << 20)
#define CREATURES	12
#define PROPS		3

struct creature {
	oz_handle self;
	uint32_t region;
};

struct region {
	oz_handle land;
	oz_handle scenery;
	oz_handle creatures[CREATURES];
	oz_handle props[PROPS];
};

struct atlas {
	oz_handle regions[REGIONS];
};

#endif /* BIGWORLD_H */
