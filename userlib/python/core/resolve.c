// SPDX-License-Identifier: MIT
/* Making places, and finding their values. No script runs during a search. */
#include "core.h"

#define SCRATCH_ALIGNMENT 16

struct place *place_create(struct client *client)
{
	struct place *place = (struct place *)place_type.tp_alloc(&place_type, 0);

	if (place)
		place->client = (struct client *)Py_NewRef(client);
	return place;
}

struct place *child_create(struct place *outer, PyObject *key)
{
	struct place *child;

	if (outer->depth == MOST_STEPS)
		return (struct place *)PyErr_Format(PyExc_RecursionError, "no value lies so deep");
	child = place_create(outer->client);
	if (!child)
		return NULL;

	child->ref = outer->ref;
	child->outer = (struct place *)Py_NewRef(outer);
	child->key = Py_NewRef(key);
	child->depth = outer->depth + 1;
	return child;
}

/* Zeros in private memory. */
struct place *scratch_create(struct client *client, const struct oz_cursor *like)
{
	struct place *place = place_create(client);

	if (!place)
		return NULL;
	place->scratch = *like;
	place->scratch.address = calloc(1, bytes_in(like) + SCRATCH_ALIGNMENT);
	if (place->scratch.address)
		return place;
	Py_DECREF(place);
	return (struct place *)PyErr_NoMemory();
}

static int fail_gone(const char *cause)
{
	oz_link_fail(ESTALE, cause);
	raise_last();
	return -1;
}

/* Plain bytes have no form. */
static int find_root(const struct place *root, struct oz_cursor *value)
{
	struct oz_zone *zone = zone_of(root->client);
	oz_handle object = (oz_handle)root->ref;

	*value = root->scratch;
	if (!zone || !root->ref)
		return zone ? 1 : -1;
	if (!oz_ref_handle(zone, root->ref) || oz_type_of(zone, object) != root->type)
		return fail_gone("the object has been freed");
	if (!root->type || oz_cursor_open(zone, object, value))
		*value = (struct oz_cursor){ .zone = zone, .address = oz_ptr(zone, object) };
	return 1;
}

/* Returns 1; 0 if its outer value has no such part; or -1 with an exception. */
int place_find(const struct place *place, struct oz_cursor *value)
{
	struct oz_scalar key;
	int ret;

	if (place->is_detached)
		return fail_gone("the value has been replaced or removed: read it again");
	if (!place->outer)
		return find_root(place, value);
	if (!place_resolve(place->outer, value))
		return -1;

	if (place->key == Py_None)
		ret = oz_cursor_unwrap(value, value);
	else if (scalar_from(place->key, &key))
		ret = oz_cursor_get(value, &key, value);
	else
		return -1;
	if (ret < 0)
		raise_misfit();
	return ret;
}

bool place_resolve(const struct place *place, struct oz_cursor *value)
{
	int ret = place_find(place, value);

	return (ret ?: fail_gone("the value is gone: what held it has lost it")) > 0;
}

/* A transaction has to have those of each object that it changes. Their holder may move the value meanwhile. */
bool take_locks(const struct place *place)
{
	struct client *client = place->client;
	int ret = 0;

	if (!client->transactions || !place->ref || !oz_tx_current(client->zone) || !oz_ref_handle(client->zone, place->ref))
		return true;
	return WAITING(client, ret = oz_tx_reach_(client->zone, oz_ptr(client->zone, (oz_handle)place->ref), NULL, 0)) && (ret >= 0 || raise_last());
}

/* For a change that may move or free the contents of its containers. */
bool place_resolve_to_change(const struct place *place, struct oz_cursor *value)
{
	const struct place *root = place;

	while (root->outer)
		root = root->outer;
	if (root->is_frozen || (root->has_contents && root != place)) {
		PyErr_SetString(PyExc_TypeError, "a copy cannot be changed");
		return false;
	}
	return take_locks(place) && place_resolve(place, value) && buffers_allow_change(place->client, value);
}
