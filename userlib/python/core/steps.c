// SPDX-License-Identifier: MIT
/*
 * The package takes one_at_a_time around whatever is to be one step to other threads. The end of a
 * transaction is such a step: a rollback releases the zone's locks, and only then can the package put
 * back the elements that scripts hold. So a thread that has got a lock waits for that to be done.
 */
#include "core.h"

static PyObject *one_at_a_time;
static unsigned int holds;

bool steps_init(PyObject *module)
{
	PyObject *threading = PyImport_ImportModule("threading");

	one_at_a_time = threading ? PyObject_CallMethod(threading, "RLock", NULL) : NULL;
	Py_XDECREF(threading);
	return one_at_a_time && !PyModule_AddObjectRef(module, "one_at_a_time", one_at_a_time);
}

static bool call(const char *method)
{
	PyObject *result = PyObject_CallMethod(one_at_a_time, method, NULL);

	Py_XDECREF(result);
	return result;
}

/* False, with an exception, if a signal's handler has raised one during the wait. */
bool steps_hold(void)
{
	return call("acquire") && ++holds;
}

/* It keeps any exception. */
void steps_release(void)
{
	PyObject *error[3];

	PyErr_Fetch(&error[0], &error[1], &error[2]);
	holds--;
	call("release");
	PyErr_Restore(error[0], error[1], error[2]);
}

/* Let the end of another thread's transaction finish. It fails as steps_hold() does. */
bool steps_await(void)
{
	return !holds || (call("acquire") && call("release"));
}
