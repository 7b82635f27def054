// SPDX-License-Identifier: MIT
/* Ports and proxies. A port is given by its name, and a message as its op, data, object and sender. */
#include "core.h"

static struct oz_port *port_of(const struct client *client, const char *name)
{
	struct oz_port *port = zone_of(client) ? oz_port_open(client->zone, name) : NULL;

	if (!port && client->zone)
		raise_last();
	return port;
}

/* For "O&". */
static int message_from(PyObject *given, void *to)
{
	struct oz_message *message = memset(to, 0, sizeof(*message));
	const char *data;
	Py_ssize_t size;

	if (!PyTuple_Check(given))
		return !!PyErr_Format(PyExc_TypeError, "a message is a tuple");
	if (!PyArg_ParseTuple(given, "Iy#II", &message->op, &data, &size, &message->object, &message->sender))
		return false;
	if (size > OZ_MESSAGE_DATA)
		return !!none_if(!oz_link_fail(EMSGSIZE, "a message has at most 112 bytes: pass an object"));
	message->size = (uint32_t)size;
	memcpy(message->data, data, message->size);
	return true;
}

static PyObject *message_to(const struct oz_message *message)
{
	return Py_BuildValue("(Iy#II)", message->op, message->data, (Py_ssize_t)message->size, message->object, message->sender);
}

static PyObject *port_serve(struct client *self, PyObject *args)
{
	struct oz_port *port;
	const char *name;
	int serves;

	port = PyArg_ParseTuple(args, "sp", &name, &serves) ? port_of(self, name) : NULL;
	return port ? none_if(!(serves ? oz_port_serve : oz_port_stop)(port)) : NULL;
}

static PyObject *port_call(struct client *self, PyObject *args)
{
	struct oz_message message;
	int timeout_ms, ret = 0;
	struct oz_port *port;
	const char *name;

	port = PyArg_ParseTuple(args, "sO&i", &name, message_from, &message, &timeout_ms) ? port_of(self, name) : NULL;
	if (!port || !WAITING(self, ret = oz_call(port, &message, &message, timeout_ms)))
		return NULL;
	return ret ? raise_last() : message_to(&message);
}

static PyObject *port_receive(struct client *self, PyObject *args)
{
	struct oz_message message;
	struct oz_port *port;
	oz_call_id call = 0;
	const char *name;
	int timeout_ms;

	port = PyArg_ParseTuple(args, "si", &name, &timeout_ms) ? port_of(self, name) : NULL;
	if (!port || !WAITING(self, call = oz_call_receive(port, &message, timeout_ms)))
		return NULL;
	return call ? Py_BuildValue("(KN)", call, message_to(&message)) : raise_last();
}

static PyObject *port_reply(struct client *self, PyObject *args)
{
	struct oz_message message;
	struct oz_port *port;
	const char *name;
	oz_call_id call;
	int ret = 0;

	port = PyArg_ParseTuple(args, "sKO&", &name, &call, message_from, &message) ? port_of(self, name) : NULL;
	return port && WAITING(self, ret = oz_call_reply(port, call, &message)) ? none_if(!ret || errno == EPIPE) : NULL;
}

struct filler {
	struct oz_zone *zone;
	PyObject *function;
};

static int fill_proxy(struct oz_proxy *proxy, void *arg)
{
	const struct filler *filler = arg;
	PyGILState_STATE state = PyGILState_Ensure();

	return callback_end(state, PyObject_CallFunction(filler->function, "I", oz_handle_of(filler->zone, proxy)), true);
}

static PyObject *port_answer(struct client *self, PyObject *args)
{
	struct oz_message message;
	struct filler filler;
	struct oz_port *port;
	const char *name;
	oz_call_id call;
	int ret = 0;

	port = PyArg_ParseTuple(args, "sKO&O", &name, &call, message_from, &message, &filler.function) ? port_of(self, name) : NULL;
	filler.zone = self->zone;
	return port && WAITING(self, ret = oz_proxy_answer(port, call, &message, fill_proxy, &filler)) ? none_if(!ret || errno == EPIPE) : NULL;
}

/* A copy of the struct that has a proxy, in which so many bytes after that are filled in. */
static PyObject *port_read(struct client *self, PyObject *args)
{
	struct place *place, *copy;
	struct oz_proxy *proxy;
	int timeout_ms, ret = 0;
	struct oz_cursor outer;
	struct oz_port *port;
	const char *name;
	Py_ssize_t size;
	size_t start;
	char *data;

	port = PyArg_ParseTuple(args, "sO!ni", &name, &place_type, &place, &size, &timeout_ms) ? port_of(self, name) : NULL;
	proxy = port ? lock_at(place, OZ_ROLE_PROXY, 4) : NULL;
	if (!proxy || !place_resolve(place->outer ?: place, &outer))
		return NULL;
	start = (size_t)((char *)(proxy + 1) - (char *)outer.address);
	if (place->client != self || start > bytes_in(&outer) || (size_t)size > bytes_in(&outer) - start)
		return PyErr_Format(PyExc_TypeError, "that is no proxy of this zone");
	copy = scratch_create(self, &outer);
	if (!copy)
		return NULL;

	copy->is_frozen = true;
	data = (char *)copy->scratch.address + start;
	if (!oz_proxy_peek(proxy, data, (size_t)size) &&
	    (!WAITING(self, ret = oz_proxy_fetch(port, proxy, data, (size_t)size, timeout_ms)) || ret))
		return result_if(false, (PyObject *)copy);
	return (PyObject *)copy;
}

static PyObject *port_refresh(struct client *self, PyObject *args)
{
	int timeout_ms, ret = 0;
	struct oz_port *port;
	const char *name;
	oz_handle *handles;
	Py_ssize_t size;

	port = PyArg_ParseTuple(args, "sy#i", &name, &handles, &size, &timeout_ms) ? port_of(self, name) : NULL;
	return port && WAITING(self, ret = oz_proxy_refresh(port, handles, (size_t)size / sizeof(*handles), timeout_ms)) ? none_if(!ret) : NULL;
}

PyMethodDef port_methods[] = {
	METHOD("port_serve", port_serve), METHOD("port_call", port_call), METHOD("port_receive", port_receive),
	METHOD("port_reply", port_reply), METHOD("port_answer", port_answer), METHOD("port_read", port_read),
	METHOD("port_refresh", port_refresh), { NULL },
};
