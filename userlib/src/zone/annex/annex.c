// SPDX-License-Identifier: MIT
/* Mapping the annex. For a local zone and a copy, the windows are all that there is of it. */
#include <sys/param.h>

#include "zone/annex/annex.h"

/* It is added under oz_lock(), and lasts until the zone closes. */
struct oz_annex_window {
	struct oz_annex_window *next;
	char *base;
	uint32_t offset;
	uint32_t length;
};

/* The byte at @offset, or NULL if this client has not mapped it. */
void *oz_annex_peek(const struct oz_zone *zone, uint32_t offset)
{
	for (const struct oz_annex_window *window = zone->annex; window; window = window->next) {
		if (offset - window->offset < window->length)
			return window->base + (offset - window->offset);
	}
	return NULL;
}

/* Takes @window over if it succeeds. Needs oz_lock(). */
static int map_window(struct oz_zone *zone, uint32_t offset, struct oz_annex_window *window)
{
	void *base = NULL;
	int ret;

	window->length = offset < OZ_ANNEX_TALLIES ? OZ_ANNEX_TALLIES : OZ_ANNEX_WINDOW;
	window->offset = offset - offset % window->length;
	oz_zone_check_fd(zone);
	ret = zone->backend->map(zone, OBJZONE_MMAP_ANNEX + window->offset, window->length, &base);
	if (ret)
		return ret;

	window->base = base;
	window->next = zone->annex;
	zone->annex = window;
	return 0;
}

/* The byte at @offset, which the rest of its window follows; or an error. */
void *oz_annex_at(struct oz_zone *zone, uint32_t offset)
{
	struct oz_annex_window *window;
	int cancel_state, ret = 0;
	void *byte;

	/* Other threads get a window through an atomic of ours, which no checker sees. */
	OZ_UNCHECKED;

	byte = oz_annex_peek(zone, offset);
	if (likely(byte))
		return byte;
	if (offset >= OBJZONE_ANNEX_SIZE)
		return ERR_PTR(-EUCLEAN);

	window = malloc(sizeof(*window));
	if (!window)
		return ERR_PTR(-ENOMEM);

	cancel_state = oz_lock();
	if (!oz_annex_peek(zone, offset))
		ret = map_window(zone, offset, window);
	if (zone->annex == window)
		window = NULL;
	oz_unlock(cancel_state);

	free(window);
	return ret ? ERR_PTR(ret) : oz_annex_peek(zone, offset);
}

/* One of @to and @from is NULL, and stands for the annex. */
static int transfer(struct oz_zone *zone, uint32_t offset, char *to, const char *from, uint32_t size)
{
	for (uint32_t length, done = 0; done < size; done += length) {
		char *bytes = oz_annex_at(zone, offset + done);

		if (IS_ERR(bytes))
			return PTR_ERR(bytes);
		length = MIN(size - done, OZ_ANNEX_WINDOW - (offset + done) % OZ_ANNEX_WINDOW);
		memcpy(to ? to + done : bytes, from ? from + done : bytes, length);
	}
	return 0;
}

int oz_annex_read(struct oz_zone *zone, uint32_t offset, void *to, uint32_t size)
{
	return transfer(zone, offset, to, NULL, size);
}

int oz_annex_write(struct oz_zone *zone, uint32_t offset, const void *from, uint32_t size)
{
	return transfer(zone, offset, NULL, from, size);
}

/* What WAIT and WAKE call a word of the zone or of its annex. */
oz_handle oz_word_handle(const struct oz_zone *zone, const _Atomic uint32_t *word)
{
	OZ_UNCHECKED;

	for (const struct oz_annex_window *window = zone->annex; window; window = window->next) {
		uintptr_t distance = (uintptr_t)word - (uintptr_t)window->base;

		if (distance < window->length)
			return window->offset + (uint32_t)distance + OBJZONE_IN_ANNEX;
	}
	return oz_handle_of(zone, (const void *)word);
}

void oz_annex_unmap(struct oz_zone *zone)
{
	while (zone->annex) {
		struct oz_annex_window *window = zone->annex;

		zone->annex = window->next;
		oz_os_unmap(window->base, window->length);
		free(window);
	}
}
