// SPDX-License-Identifier: MIT
/* Mutexes and transactions. */
#include "core.h"

/* A lock has that @role, or is so many plain @words. It is in its object itself, since a container's elements move. */
void *lock_at(const struct place *place, int role, uint32_t words)
{
	struct oz_cursor value;

	if (!place_resolve(place, &value))
		return NULL;
	if (value.kind != OZ_U32 || bytes_in(&value) != words * sizeof(uint32_t) || (oz_cursor_role(&value) ?: role) != role)
		return PyErr_Format(PyExc_TypeError, "that is no %s", role == OZ_ROLE_MUTEX ? "mutex" : role == OZ_ROLE_TXLOCK ? "txlock" : "proxy");
	if (!place->ref || oz_handle_of(value.zone, value.address) - (oz_handle)place->ref >= oz_size_of(value.zone, (oz_handle)place->ref))
		return PyErr_Format(PyExc_TypeError, "a lock has to be in an object itself, and not in a container");
	return value.address;
}

/* Returns whether its last holder has died. */
static PyObject *place_lock(struct place *self, PyObject *args)
{
	struct oz_zone *zone;
	struct oz_mutex *mutex;
	int timeout_ms, ret = 0;

	mutex = PyArg_ParseTuple(args, "i", &timeout_ms) ? lock_at(self, OZ_ROLE_MUTEX, 1) : NULL;
	zone = self->client->zone;
	if (!mutex || !WAITING(self->client, ret = oz_mutex_lock(zone, mutex, timeout_ms)))
		return NULL;
	return ret < 0 ? raise_last() : PyBool_FromLong(ret == OZ_HOLDER_DIED);
}

/* Freeing a locked object is a fair way to end it, and so is a close. */
static PyObject *release(struct place *self, int (*how)(struct oz_zone *zone, struct oz_mutex *mutex))
{
	struct oz_mutex *mutex;

	if (!self->client->zone || !oz_ref_handle(self->client->zone, self->ref))
		Py_RETURN_NONE;
	mutex = lock_at(self, OZ_ROLE_MUTEX, 1);
	return mutex ? none_if(!how(self->client->zone, mutex)) : NULL;
}

static PyObject *place_unlock(struct place *self, PyObject *Py_UNUSED(args)) { return release(self, oz_mutex_unlock); }
static PyObject *place_abandon(struct place *self, PyObject *Py_UNUSED(args)) { return release(self, oz_mutex_abandon); }
static PyObject *place_exempt(struct place *self, PyObject *Py_UNUSED(args)) { return release(self, oz_mutex_exempt); }

/* The client stays, and stays open, until the transaction ends. */
static PyObject *place_begin(struct place *self, PyObject *args)
{
	struct client *client = self->client;
	struct oz_tx *tx = NULL;
	struct oz_txlock *lock;
	int timeout_ms;

	lock = PyArg_ParseTuple(args, "i", &timeout_ms) ? lock_at(self, OZ_ROLE_TXLOCK, 4) : NULL;
	if (!lock)
		return NULL;
	if (!WAITING(client, tx = oz_tx_begin(client->zone, lock, timeout_ms)) || (tx && !buffers_touch(client))) {
		oz_tx_abort(tx);
		return NULL;
	}
	if (tx) {
		client->uses++;
		client->transactions++;
		Py_INCREF(client);
	}
	return none_if(tx);
}

static PyObject *place_end(struct place *self, PyObject *args)
{
	struct client *client = self->client;
	int commits, ret = 0;
	struct oz_tx *tx;

	if (!PyArg_ParseTuple(args, "p", &commits) || !zone_of(client))
		return NULL;
	tx = client->transactions ? oz_tx_current(client->zone) : NULL;
	if (!tx)
		return PyErr_Format(PyExc_RuntimeError, "a transaction has to end in the thread and the process that began it");
	commits ? (void)(ret = oz_tx_commit(tx)) : oz_tx_abort(tx);
	client->uses--;
	client->transactions--;
	Py_DECREF(client);
	return none_if(!ret);
}

static PyObject *place_mark(struct place *self, PyObject *Py_UNUSED(args))
{
	struct oz_proxy *proxy = lock_at(self, OZ_ROLE_PROXY, 4);

	if (!proxy)
		return NULL;
	if (oz_flags(self->client->zone) & OZ_RDONLY)
		return none_if(!oz_link_fail(EROFS, "the zone is read-only"));
	oz_proxy_mark(proxy);
	Py_RETURN_NONE;
}

PyMethodDef lock_methods[] = {
	METHOD("lock", place_lock), METHOD("unlock", place_unlock), METHOD("abandon", place_abandon), METHOD("exempt", place_exempt),
	METHOD("begin", place_begin), METHOD("end", place_end), METHOD("mark", place_mark), { NULL },
};
