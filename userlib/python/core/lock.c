// SPDX-License-Identifier: MIT
/* Mutexes and transactions. */
#include "core.h"

#include <structmember.h>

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

/**
 * struct guard - what a "with" holds. It is in C, since Ctrl-C can come between any two steps of Python's.
 * @ob_base: Python's
 * @place: the lock
 * @timeout_ms: for taking it
 * @hook: for a mutex, it repairs. For a transaction, it is told when the outermost begins, and how the last one ends.
 * @is_transaction: or else it is for a mutex
 * @is_outermost: of the thread's transactions
 * @has_repaired: the mutex's last holder had died
 * @held: the lock's address while it is held, and else NULL
 * @tx: what a transaction's guard has to end. Under several locks, each has its own.
 * @earlier: the next in @open_guards
 */
struct guard {
	PyObject ob_base;
	struct place *place;
	int timeout_ms;
	PyObject *hook;
	int is_transaction;
	bool is_outermost;
	bool has_repaired;
	void *held;
	struct oz_tx *tx;
	struct guard *earlier;
};

/* Those of the thread's transactions, in all zones, with the latest first. */
static _Thread_local struct guard *open_guards;

static bool run_hook(const struct guard *guard, const char *event)
{
	PyObject *result = PyObject_CallFunction(guard->hook, "s", event);

	Py_XDECREF(result);
	return result;
}

/* Freeing a locked object is a fair way to end it, and so is a close. */
static int release(struct guard *self, int (*how)(struct oz_zone *zone, struct oz_mutex *mutex))
{
	struct oz_zone *zone = self->place->client->zone ?: self->place->client->lingering;

	return zone && self->held && oz_ref_handle(zone, self->place->ref) ? how(zone, self->held) : 0;
}

static bool lock(struct guard *self)
{
	struct oz_mutex *mutex = lock_at(self->place, OZ_ROLE_MUTEX, 1);
	struct client *client = self->place->client;
	int ret = -1;
	bool worked = mutex && WAITING(client, ret = oz_mutex_lock(client->zone, mutex, self->timeout_ms)) && (ret >= 0 || raise_last());

	self->held = ret < 0 ? NULL : mutex;
	self->has_repaired = ret == OZ_HOLDER_DIED;
	if (worked && (!self->has_repaired || run_hook(self, "repair")))
		return true;
	release(self, self->has_repaired ? oz_mutex_abandon : oz_mutex_unlock);
	self->held = NULL;
	return false;
}

/* What leads to @guard among the open ones. If it is another thread's, that is the list's end. */
static struct guard **link_to(const struct guard *guard)
{
	struct guard **link = &open_guards;

	while (*link && *link != guard)
		link = &(*link)->earlier;
	return link;
}

/* A task or a generator that began one inside this transaction can keep that open beyond our "with". */
static bool has_open_inner(const struct guard *self)
{
	for (const struct guard *guard = open_guards; guard != self; guard = guard->earlier) {
		if (guard->place->client == self->place->client)
			return true;
	}
	return false;
}

static void forget_transaction(struct guard *self)
{
	struct client *client = self->place->client;

	*link_to(self) = self->earlier;
	task_leave_transaction();
	client->uses--;
	if (!--client->transactions)
		PySet_Clear(client->unsettled);
}

/* For the child of a fork. Their guards stay, to refuse an end that is the parent's. */
PyObject *disown_transactions(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(args))
{
	for (struct guard *guard = open_guards; guard; guard = guard->earlier) {
		/* A local zone is copied, and its transaction goes on. */
		if (!oz_tx_current(guard->place->client->zone))
			forget_transaction(guard);
	}
	Py_RETURN_NONE;
}

static int end_transaction(struct guard *self, bool commits)
{
	int ret = commits ? oz_tx_commit(self->tx) : (oz_tx_abort(self->tx), 0);

	forget_transaction(self);
	self->held = NULL;
	Py_DECREF(self);
	return ret;
}

/* The guard stays, and the zone stays open, until the transaction ends. */
static bool begin(struct guard *self)
{
	struct oz_txlock *lock = lock_at(self->place, OZ_ROLE_TXLOCK, 4);
	struct client *client = self->place->client;
	struct oz_tx *tx = NULL;

	if (!lock || !task_enter_transaction())
		return false;
	self->is_outermost = !oz_tx_current(client->zone);
	if (!WAITING(client, tx = oz_tx_begin(client->zone, lock, self->timeout_ms)) || !(tx || raise_last())) {
		oz_tx_abort(tx);
		task_leave_transaction();
		return false;
	}

	self->held = lock;
	self->tx = tx;
	self->earlier = open_guards;
	open_guards = self;
	client->uses++;
	client->transactions++;
	Py_INCREF(self);
	if (!self->is_outermost || (buffers_touch(client) && run_hook(self, "begin")))
		return true;
	end_transaction(self, false);
	return false;
}

static PyObject *guard_enter(struct guard *self, PyObject *Py_UNUSED(args))
{
	if (self->held)
		return PyErr_Format(PyExc_RuntimeError, "this guard holds its lock already");
	return (self->is_transaction ? begin : lock)(self) ? Py_NewRef(self) : NULL;
}

/* End a transaction whose "with" is left by an exception of this @type, or by none. False means a new one. */
static bool end_as_asked(struct guard *self, PyObject *type)
{
	const char *refusal = NULL;

	if (type == PyExc_GeneratorExit)
		refusal = "a generator was closed inside a transaction, so all that the thread has changed since that began is rolled back";
	else if (type == Py_None && self->is_outermost && has_open_inner(self))
		refusal = "a transaction that began inside this one is still open, so both are rolled back: await its task first";
	if (end_transaction(self, type == Py_None && !refusal))
		return raise_last();
	if (refusal)
		PyErr_SetString(PyExc_RuntimeError, refusal);
	return !refusal;
}

static PyObject *finish(struct guard *self, PyObject *type)
{
	struct oz_zone *zone = self->place->client->zone;
	PyObject *error[3];
	bool is_held, worked;

	if (!*link_to(self))
		return PyErr_Format(PyExc_RuntimeError, "a transaction has to end in the thread and the process that began it");
	is_held = steps_hold();
	if (!is_held)
		end_transaction(self, false);
	worked = is_held && end_as_asked(self, type);

	PyErr_Fetch(&error[0], &error[1], &error[2]);
	if (!oz_tx_current(zone) && !run_hook(self, worked && type == Py_None ? "commit" : "rollback"))
		worked = false;
	if (error[0])
		PyErr_Restore(error[0], error[1], error[2]);
	if (is_held)
		steps_release();
	return worked ? Py_NewRef(Py_None) : NULL;
}

static PyObject *guard_exit(struct guard *self, PyObject *args)
{
	PyObject *type, *value, *traceback;
	int ret;

	if (!PyArg_ParseTuple(args, "OOO", &type, &value, &traceback))
		return NULL;
	if (self->held && self->is_transaction)
		return finish(self, type);
	ret = release(self, oz_mutex_unlock);
	self->held = NULL;
	return none_if(!ret);
}

static PyObject *guard_exempt(struct guard *self, PyObject *Py_UNUSED(args))
{
	if (!self->held || self->is_transaction)
		return PyErr_Format(PyExc_RuntimeError, "this guard holds no mutex");
	return none_if(!release(self, oz_mutex_exempt));
}

static void guard_dealloc(struct guard *self)
{
	release(self, oz_mutex_unlock);
	Py_DECREF(self->place);
	Py_DECREF(self->hook);
	Py_TYPE(self)->tp_free(self);
}

PyTypeObject guard_type = {
	PyVarObject_HEAD_INIT(NULL, 0)
	.tp_name = "objzone.Guard",
	.tp_basicsize = sizeof(struct guard),
	.tp_dealloc = (destructor)guard_dealloc,
	.tp_methods = (PyMethodDef[]){
		METHOD("__enter__", guard_enter), METHOD("__exit__", guard_exit), METHOD("exempt", guard_exempt), { NULL },
	},
	.tp_members = (PyMemberDef[]){ { "repaired", T_BOOL, offsetof(struct guard, has_repaired), READONLY, NULL }, { NULL } },
};

static PyObject *place_guard(struct place *self, PyObject *args)
{
	int is_transaction, timeout_ms;
	struct guard *guard;
	PyObject *hook;

	guard = PyArg_ParseTuple(args, "piO", &is_transaction, &timeout_ms, &hook) ? (struct guard *)guard_type.tp_alloc(&guard_type, 0) : NULL;
	if (!guard)
		return NULL;
	guard->place = (struct place *)Py_NewRef(self);
	guard->timeout_ms = timeout_ms;
	guard->hook = Py_NewRef(hook);
	guard->is_transaction = is_transaction;
	return (PyObject *)guard;
}

static PyObject *place_reach(struct place *self, PyObject *Py_UNUSED(args))
{
	return take_locks(self) ? Py_NewRef(Py_None) : NULL;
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
	METHOD("guard", place_guard), METHOD("reach", place_reach), METHOD("mark", place_mark), { NULL },
};
