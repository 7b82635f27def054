// SPDX-License-Identifier: MIT
/*
 * A transaction is its thread's, and asyncio runs many tasks on one thread. If one of them awaits in a
 * transaction, another's changes would join that, and be rolled back with it. So they are refused. Each
 * task has its own context variables, and one that is started inside a transaction inherits them.
 */
#include "core.h"

/* In a task that has begun a transaction, this is the number that @owner got then. */
static PyObject *mark;
static unsigned long long last_mark;

static _Thread_local unsigned long long owner;
/* This thread's transactions, in all zones. */
static _Thread_local unsigned int open_count;

bool task_init(void)
{
	mark = PyContextVar_New("objzone transaction", NULL);
	return mark;
}

/* False, with an exception, if this thread is in a transaction that is another task's. */
bool task_owns_transactions(void)
{
	PyObject *number = NULL;
	bool owns;

	if (!open_count)
		return true;
	if (PyContextVar_Get(mark, NULL, &number))
		return false;
	owns = number && PyLong_Check(number) && PyLong_AsUnsignedLongLong(number) == owner;
	Py_XDECREF(number);
	if (!owns)
		PyErr_SetString(PyExc_RuntimeError,
				"another task is awaiting inside a transaction, whose rollback would undo this too: end that before the await");
	return owns;
}

static bool become_owner(void)
{
	PyObject *number = PyLong_FromUnsignedLongLong(owner = ++last_mark);
	PyObject *token = number ? PyContextVar_Set(mark, number) : NULL;

	Py_XDECREF(number);
	Py_XDECREF(token);
	return token;
}

bool task_enter_transaction(void)
{
	if (!(open_count ? task_owns_transactions() : become_owner()))
		return false;
	open_count++;
	return true;
}

void task_leave_transaction(void)
{
	open_count--;
}
