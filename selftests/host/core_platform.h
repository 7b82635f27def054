/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The functions that kmod/core asks of a platform, for tests. Every page is an allocation of
 * its own, so that the sanitizer sees any overrun, and a page that does not exist is a hole.
 */
#ifndef CORE_PLATFORM_H
#define CORE_PLATFORM_H

#include "core/block.h"
#include "core/command.h"

struct test_zone {
	struct ozc_zone core;
	struct objzone_anchor anchor;
	char **pages;
	int pins;
	u32 pages_mapped;
	/* Mapping any page from this one up fails, as does growing the map if it is full. */
	u32 failing_page;
	bool map_is_full;
};

struct test_client {
	struct ozc_client core;
	int rings;
};

static struct test_zone *to_test_zone(struct ozc_zone *core)
{
	return container_of(core, struct test_zone, core);
}

static void *must_calloc(size_t size)
{
	void *memory = calloc(1, size);

	assert(memory);
	return memory;
}

/* The address of the byte at @offset, as a client would fault it in. */
static void *test_zone_at(struct test_zone *zone, u32 offset)
{
	char **page = &zone->pages[offset / OZC_PAGE_SIZE];

	if (!*page)
		*page = must_calloc(OZC_PAGE_SIZE);
	return *page + offset % OZC_PAGE_SIZE;
}

static void test_zone_punch(struct test_zone *zone, u32 first, u32 count)
{
	for (u32 index = first; index < first + count; index++) {
		free(zone->pages[index]);
		zone->pages[index] = NULL;
	}
}

static void test_zone_init(struct test_zone *zone, u32 size, u32 last_client, u32 last_serial)
{
	*zone = (struct test_zone){
		.pages = must_calloc(size / OZC_PAGE_SIZE * sizeof(char *)),
		.failing_page = U32_MAX,
	};
	ozc_zone_init(&zone->core, size, &zone->anchor, last_client, last_serial);
}

static void test_zone_destroy(struct test_zone *zone)
{
	ozc_zone_destroy(&zone->core);
	for (u32 page = 0; page < zone->core.fit.nr_pages; page++)
		free(zone->core.fit.pages[page]);
	free(zone->core.fit.pages);
	test_zone_punch(zone, 0, zone->core.size / OZC_PAGE_SIZE);
	free(zone->pages);
}

void *ozc_platform_map_page(struct ozc_zone *core, u32 index, bool create, void **pin)
{
	struct test_zone *zone = to_test_zone(core);

	ozc_assert_locked(&core->lock);
	assert(index < core->size / OZC_PAGE_SIZE);
	if (index >= zone->failing_page)
		return ERR_PTR(-ENOMEM);
	if (!zone->pages[index] && !create)
		return NULL;
	zone->pages_mapped++;
	zone->pins += !*pin;
	*pin = zone;
	return test_zone_at(zone, index * OZC_PAGE_SIZE);
}

void ozc_platform_unpin(void *pin)
{
	struct test_zone *zone = pin;

	zone->pins--;
}

int ozc_platform_grow_map(struct ozc_zone *core, u32 end)
{
	u32 pages = ozc_fit_pages_for(end);
	struct ozc_fit *fit = &core->fit;

	ozc_assert_locked(&core->lock);
	if (pages <= fit->nr_pages)
		return 0;
	if (to_test_zone(core)->map_is_full)
		return -ENOMEM;
	free(ozc_fit_move_index(fit, must_calloc(ozc_fit_index_size(pages)), pages));
	while (fit->nr_pages < pages)
		ozc_fit_add_page(fit, must_calloc(OZC_PAGE_SIZE));
	return 0;
}

int ozc_platform_punch(struct ozc_zone *core, u32 offset, u32 length)
{
	ozc_assert_locked(&core->lock);
	assert(offset % OZC_PAGE_SIZE == 0 && length % OZC_PAGE_SIZE == 0);
	test_zone_punch(to_test_zone(core), offset / OZC_PAGE_SIZE, length / OZC_PAGE_SIZE);
	return 0;
}

void ozc_platform_ring(struct ozc_client *client)
{
	container_of(client, struct test_client, core)->rings++;
}

int ozc_platform_pid(const struct ozc_client *client)
{
	return 1000 + (int)client->owner.id;
}

#endif /* CORE_PLATFORM_H */
