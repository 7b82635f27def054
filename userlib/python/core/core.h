/* SPDX-License-Identifier: MIT */
/*
 * objzone._core: the library's calls, made safe for any arguments. It gives out no address. A value is named by
 * its object's ref and the keys that lead to it, and is found again at each use. The package has all that is Python's.
 */
#ifndef CORE_H
#define CORE_H

#define PY_SSIZE_T_CLEAN
#include <Python.h>

#include <stdbool.h>

#include <objzone/arena.h>
#include <objzone/container.h>
#include <objzone/inspect.h>
#include <objzone/link.h>
#include <objzone/name.h>
#include <objzone/native.h>
#include <objzone/proxy.h>
#include <objzone/save.h>
#include <objzone/tx.h>
#include <objzone/value.h>

#define METHOD(name, function) { name, (PyCFunction)(void (*)(void))(function), METH_VARARGS, NULL }

/* Steps from an object to a value: more than any type has. */
#define MOST_STEPS 128

/**
 * struct client - an open zone
 * @ob_base: Python's
 * @zone: NULL before it is opened, and once it is closed. It is never opened again.
 * @lingering: the closed zone, until the last of its @buffers has gone
 * @was_opened: see @zone
 * @is_lent: a migration will close it, so nothing may be using it whenever Python runs
 * @uses: the calls and transactions that are under way while Python runs, and forbid a close
 * @transactions: how many of those are transactions
 * @buffers: those that are held
 * @unsettled: the refs of the objects whose bytes the end of a transaction may free; 0 stands for all
 * @fields: by type, the dictionary for its views
 * @exports: by name, what the library has been given to call
 */
struct client {
	PyObject ob_base;
	struct oz_zone *zone;
	struct oz_zone *lingering;
	bool was_opened;
	bool is_lent;
	unsigned int uses;
	unsigned int transactions;
	struct buffer *buffers;
	PyObject *unsettled;
	PyObject *fields;
	PyObject *exports;
};

/**
 * struct place - a value
 * @ob_base: Python's
 * @client: its zone
 * @ref: its object, or 0 if that is private memory
 * @outer: NULL for the whole of that
 * @key: within @outer: a name, a key's bytes, a number, or None for an optional's value
 * @depth: how many outer ones it has
 * @type: the object's. After a restore, its ref may stand for one of another.
 * @scratch: for private memory, which is this place's own
 * @has_contents: that has containers, which end with it
 * @is_frozen: that is a copy of bytes whose containers are another's
 * @is_detached: the package no longer has this value here
 */
struct place {
	PyObject ob_base;
	struct client *client;
	oz_ref ref;
	struct place *outer;
	PyObject *key;
	unsigned int depth;
	int32_t type;
	struct oz_cursor scratch;
	bool has_contents;
	bool is_frozen;
	bool is_detached;
};

extern PyTypeObject client_type, place_type, view_type, buffer_view_type, guard_type;

/* task.c */
bool task_init(void);
bool task_owns_transactions(void);
bool task_enter_transaction(void);
void task_leave_transaction(void);

/* steps.c */
bool steps_init(PyObject *module);
bool steps_hold(void);
void steps_release(void);
bool steps_await(void);

/* wait.c */

struct wait {
	struct client *client;
	PyThreadState *thread;
	struct oz_interrupt outer;
};

PyObject *raise_last(void);
PyObject *none_if(bool worked);
PyObject *number_if(bool worked, uint64_t number);
PyObject *result_if(bool worked, PyObject *result);
bool append(PyObject *list, PyObject *item);
struct oz_zone *zone_of(const struct client *client);
bool wait_begin(struct wait *wait, struct client *client);
bool wait_end(struct wait *wait);
int callback_end(PyGILState_STATE state, PyObject *result, bool is_callers_error);

/* Run @call without the GIL, so that Ctrl-C can end it. False means that there is an exception. */
#define WAITING(client, call) ({ struct wait wait_; wait_begin(&wait_, client) && ((void)(call), wait_end(&wait_)); })

/* The same for a change, which waits only in a transaction: for the locks of its object. */
#define CHANGING(client, call) (oz_tx_current((client)->zone) ? WAITING(client, call) : ((void)(call), true))

/* buffer.c */
int buffer_get(struct place *place, PyObject *exporter, Py_buffer *view, int flags);
void buffer_release(PyObject *exporter, Py_buffer *view);
bool buffers_allow_change(const struct client *client, const struct oz_cursor *value);
bool buffers_allow_free(const struct client *client, oz_ref object, oz_arena arena);
bool buffers_note_unsettled(const struct client *client, oz_ref object);
bool buffers_touch(struct client *client);

/* scalar.c */
bool scalar_from(PyObject *value, struct oz_scalar *scalar);
PyObject *scalar_to(const struct oz_scalar *scalar);
PyObject *raise_misfit(void);

/* resolve.c */
int place_find(const struct place *place, struct oz_cursor *value);
bool place_resolve(const struct place *place, struct oz_cursor *value);
bool take_locks(const struct place *place);
bool place_resolve_to_change(const struct place *place, struct oz_cursor *value);
struct place *place_create(struct client *client);
struct place *child_create(struct place *outer, PyObject *key);
struct place *scratch_create(struct client *client, const struct oz_cursor *like);

static inline size_t bytes_in(const struct oz_cursor *value)
{
	return (size_t)value->size * (value->count ?: 1);
}

/* The methods of a client, and those of a place. */
extern PyMethodDef zone_methods[], object_methods[], type_methods[], link_methods[], port_methods[], load_methods[];
extern PyMethodDef place_methods[], lock_methods[];

/* lock.c */
void *lock_at(const struct place *place, int role, uint32_t words);
PyObject *disown_transactions(PyObject *module, PyObject *args);

/* place.c */
PyObject *place_store(struct place *self, PyObject *given);

/* type.c */
bool parse_item(PyObject *items, Py_ssize_t index, const char *format, ...);

/* view.c */
PyObject *node_of(PyObject *module, PyObject *view);

/* client.c */
PyObject *client_attach(struct client *client, struct oz_zone *zone);

#endif /* CORE_H */
