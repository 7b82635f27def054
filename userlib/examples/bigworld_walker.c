// SPDX-License-Identifier: MIT
/* The 32-bit side: walk the whole world and back, through a view. */
#include <string.h>
#include <sys/mman.h>

#include "bigworld.h"
#include "demo.h"

#define BUDGET		(64 << 20)
#define GAP		(16 << 20)
#define TICKS		100
#define SEEN		1	/* a stub's flag */

/* Stand in for an old game's heaps and libraries: leave no gap of more than GAP bytes. */
static void clutter_address_space(void)
{
	uintptr_t address = ((uintptr_t)__builtin_frame_address(0) - GAP / 2) & -(uintptr_t)0x10000;

	for (int fences = 0; fences < 255 && address > GAP; fences++, address -= GAP)
		(void)mmap((void *)address, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0);
}

static int build_prop(void *body, const struct oz_stub_info *stub, void *arg)
{
	(void)arg;
	memset(body, (unsigned char)stub->key, stub->size);
	return 0;
}

static void read_object(struct oz_zone *zone, oz_handle handle, void *copy, size_t size)
{
	struct oz_pin pin;
	const void *object = oz_pin(zone, handle, size, &pin);

	must(object != NULL);
	memcpy(copy, object, size);
	oz_unpin(&pin);
}

static void look_at_scenery(struct oz_pool *pool, const struct region *region, uint32_t number,
			    int has_been_here)
{
	must(oz_swap_in(pool, region->scenery, -1) >= 0);
	for (uint32_t i = 0; i < PROPS; i++) {
		struct oz_body body;

		must(oz_body_pin(pool, region->props[i], &body, -1) >= 0);
		expect(((unsigned char *)body.data)[body.size - 1] == (unsigned char)(number * PROPS + i),
		       "a body is what its builder made");
		oz_body_unpin(pool, &body);
		expect(oz_stub_flag(pool, region->props[i], 0, SEEN) == has_been_here,
		       "a stub's flags outlast its body");
	}
	/* The rest are left to the pool's clock. */
	if (number % 2)
		must(oz_swap_out(pool, region->scenery) >= 0);
}

static void visit(struct oz_zone *zone, struct oz_pool *pool, const struct atlas *atlas, uint32_t number,
		  int has_been_here)
{
	struct creature creature;
	struct region region;

	read_object(zone, atlas->regions[number], &region, sizeof(region));
	for (int step = 0; step < TICKS * CREATURES; step++) {
		read_object(zone, region.creatures[step % CREATURES], &creature, sizeof(creature));
		expect(creature.self == region.creatures[step % CREATURES] && creature.region == number,
		       "a creature is what the host made");
	}
	look_at_scenery(pool, &region, number, has_been_here);
}

int main(void)
{
	struct oz_pool_stat scenery;
	struct oz_view_stat view;
	const struct atlas *atlas;
	struct oz_zone *zone;
	struct oz_pool *pool;
	struct oz_pin resident;

	clutter_address_space();
	if (sizeof(void *) == 4) {
		expect(!oz_open("bigworld", 0, 0), "the whole zone does not fit");
		speak();
		puts(oz_last_error());
	}

	zone = oz_view_open("bigworld", 0, 0, BUDGET);
	pool = zone ? oz_pool_open(zone, "scenery", 0, build_prop, NULL) : NULL;
	must(pool != NULL);
	atlas = oz_pin(zone, oz_name_find(zone, "atlas"), sizeof(*atlas), &resident);
	must(atlas != NULL);
	for (uint32_t i = 0; i < 2 * REGIONS; i++)
		visit(zone, pool, atlas, i < REGIONS ? i : 2 * REGIONS - 1 - i, i >= REGIONS);

	must(!oz_view_stat(zone, &view) && !oz_pool_stat(pool, &scenery));
	expect(view.peak_bytes <= BUDGET && view.evictions && scenery.evictions, "both budgets hold");
	speak();
	printf("walked %d regions twice with at most %.1f of %d MiB mapped; %.3f%% of %.0f pins hit\n",
	       REGIONS, (double)view.peak_bytes / (1 << 20), BUDGET >> 20,
	       100 * (double)view.hits / (double)(view.hits + view.misses), (double)(view.hits + view.misses));
	speak();
	printf("built %u pieces of scenery in %u KiB; the clock evicted %u\n", (unsigned int)scenery.builds,
	       (unsigned int)(scenery.budget >> 10), (unsigned int)scenery.evictions);

	oz_unpin(&resident);
	oz_pool_close(pool);
	oz_close(zone);
	return 0;
}
