// SPDX-License-Identifier: MIT
/*
 * The state that later layers keep with a zone. It is reached only through hooks, so this
 * layer names none of them, and a program links only the layers that it uses.
 */
#include <stdlib.h>

#include "zone/private.h"

/* The same for every zone. An entry is set before any zone has state in that place. */
static const struct oz_layer *_Atomic layers[OZ_LAYERS];

/* The layer's state, which is made on first use. NULL means out of memory. */
void *oz_layer_attach(struct oz_zone *zone, const struct oz_layer *layer)
{
	void *fresh, *state = oz_layer_peek(zone, layer->id);

	if (likely(state))
		return state;
	/* Other threads get it through the swap, which no checker sees. */
	OZ_UNCHECKED;
	fresh = calloc(1, layer->size);
	if (!fresh)
		return NULL;
	if (layer->init)
		layer->init(fresh);
	layers[layer->id] = layer;
	if (atomic_compare_exchange_strong(&zone->states[layer->id], &state, fresh))
		return fresh;
	free(fresh);
	return state;
}

void oz_layer_forked(struct oz_zone *zone, enum oz_layer_id id)
{
	if (zone->states[id] && layers[id]->forked)
		layers[id]->forked(zone, zone->states[id]);
}

void oz_layers_forked(struct oz_zone *zone)
{
	for (enum oz_layer_id id = 0; id < OZ_LAYERS; id++)
		oz_layer_forked(zone, id);
}

/* The last layer goes first, since it may still use the others, even for the first time. */
void oz_layers_close(struct oz_zone *zone)
{
	for (int id = OZ_LAYERS; id--;) {
		if (zone->states[id] && layers[id]->close)
			layers[id]->close(zone, zone->states[id]);
	}
}

void oz_layers_destroy(struct oz_zone *zone)
{
	for (int id = OZ_LAYERS; id--;) {
		if (zone->states[id] && layers[id]->destroy)
			layers[id]->destroy(zone->states[id]);
		free(zone->states[id]);
		zone->states[id] = NULL;
	}
}
