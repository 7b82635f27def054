// SPDX-License-Identifier: MIT
/* Crossing between Python and the library: errors, waits without the GIL, and calls back. */
#include "core.h"

/* What a signal's handler or a callback has raised, until the wait ends. More Python may run before that. */
static _Thread_local PyObject *pending[3];

/* OSError picks the subclass for the number. */
PyObject *raise_last(void)
{
	int error = errno;
	PyObject *args = Py_BuildValue("(iN)", error, PyUnicode_DecodeUTF8(oz_last_error(), (Py_ssize_t)strlen(oz_last_error()), "replace"));

	if (args)
		PyErr_SetObject(PyExc_OSError, args);
	Py_XDECREF(args);
	return NULL;
}

PyObject *none_if(bool worked)
{
	return worked ? Py_NewRef(Py_None) : raise_last();
}

PyObject *number_if(bool worked, uint64_t number)
{
	return worked ? PyLong_FromUnsignedLongLong(number) : raise_last();
}

/* Takes @result over. Unless it has @worked, Python or the library has an error. */
PyObject *result_if(bool worked, PyObject *result)
{
	if (worked)
		return result;
	if (!PyErr_Occurred())
		raise_last();
	Py_XDECREF(result);
	return NULL;
}

/* Takes @item over. */
bool append(PyObject *list, PyObject *item)
{
	bool worked = item && !PyList_Append(list, item);

	Py_XDECREF(item);
	return worked;
}

/* Parse the arguments first, since that can run a script. */
struct oz_zone *zone_of(const struct client *client)
{
	if (!client->zone) {
		oz_link_fail(EBADF, "the zone is closed");
		raise_last();
	}
	return client->zone;
}

static void keep_error(void)
{
	if (pending[0])
		PyErr_Clear();
	else
		PyErr_Fetch(&pending[0], &pending[1], &pending[2]);
}

static int run_signal_handlers(void *unused)
{
	PyGILState_STATE state = PyGILState_Ensure();

	(void)unused;
	if (!pending[0] && PyErr_CheckSignals())
		keep_error();
	PyGILState_Release(state);
	return !!pending[0];
}

/* @client is open, or NULL. */
bool wait_begin(struct wait *wait, struct client *client)
{
	if (client && client->is_lent) {
		oz_link_fail(EBUSY, "a migration's zones cannot be locked, saved or called: do that after the load");
		return raise_last();
	}
	if (client && client->transactions && oz_tx_current(client->zone) && !task_owns_transactions())
		return false;
	if (client)
		client->uses++;
	wait->client = client;
	oz_interrupt_watch(&(struct oz_interrupt){ run_signal_handlers, NULL }, &wait->outer);
	wait->thread = PyEval_SaveThread();
	return true;
}

/* It keeps errno. */
bool wait_end(struct wait *wait)
{
	int error = errno;

	PyEval_RestoreThread(wait->thread);
	oz_interrupt_watch(&wait->outer, NULL);
	if (wait->client && !steps_await())
		keep_error();
	if (wait->client)
		wait->client->uses--;
	errno = error;
	if (!pending[0])
		return true;
	PyErr_Restore(pending[0], pending[1], pending[2]);
	pending[0] = NULL;
	return false;
}

/* Give the library the exception as its error. It stays raised. */
static int describe_error(void)
{
	PyObject *type, *value, *traceback, *text, *number;
	int error = ECANCELED;

	PyErr_Fetch(&type, &value, &traceback);
	PyErr_NormalizeException(&type, &value, &traceback);
	number = PyErr_GivenExceptionMatches(type, PyExc_OSError) ? PyObject_GetAttrString(value, "errno") : NULL;
	if (number && PyLong_Check(number) && PyLong_AsLong(number) > 0)
		error = (int)PyLong_AsLong(number);
	PyErr_Clear();
	text = PyUnicode_FromFormat("%s: %S", ((PyTypeObject *)type)->tp_name, value);
	oz_link_fail(error, (text ? PyUnicode_AsUTF8(text) : NULL) ?: "it has raised an exception");
	Py_XDECREF(text);
	Py_XDECREF(number);
	PyErr_Restore(type, value, traceback);
	return error;
}

/*
 * Return to the library, from a callback within a wait. This takes its @result over. If that is NULL, the wait ends
 * with the exception, unless that is an ordinary one and @is_callers_error, which some other process is to get.
 */
int callback_end(PyGILState_STATE state, PyObject *result, bool is_callers_error)
{
	int error = result ? 0 : describe_error();

	Py_XDECREF(result);
	if (error && is_callers_error && PyErr_ExceptionMatches(PyExc_Exception))
		PyErr_Clear();
	else if (error)
		keep_error();
	PyGILState_Release(state);
	errno = error;
	return error ? -1 : 0;
}
