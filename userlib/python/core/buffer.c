// SPDX-License-Identifier: MIT
/* Numbers as Python's buffers. While one is held, this client leaves what it shows in its place. */
#include "core.h"

#define MOST_DIMENSIONS 16

/**
 * struct buffer - one that is held
 * @next: in its client's list
 * @link: what points to it there
 * @client: which it keeps
 * @ref: its object
 * @range: what it shows
 * @containers: the address of each on the way to it, and then NULL
 * @shape: for Python
 * @strides: likewise
 */
struct buffer {
	struct buffer *next;
	struct buffer **link;
	struct client *client;
	oz_ref ref;
	struct range { void *start; size_t size; } range;
	const char *containers[MOST_STEPS + 2];
	Py_ssize_t shape[MOST_DIMENSIONS];
	Py_ssize_t strides[MOST_DIMENSIONS];
};

static bool refuse(const char *cause)
{
	PyErr_SetString(PyExc_BufferError, cause);
	return false;
}

static bool refuse_kind(void)
{
	return PyErr_Format(PyExc_TypeError, "only an array or a list of numbers has a buffer");
}

static bool has_elements(const struct oz_cursor *value)
{
	return oz_cursor_form(value) == OZ_FORM_ARRAY || oz_cursor_form(value) == OZ_FORM_VEC3;
}

/* As in the module "struct"; or NULL. */
static const char *format_of(const struct oz_cursor *number)
{
	static const char *const formats[] = {
		[OZ_I8] = "b", [OZ_U8] = "B", [OZ_I16] = "h", [OZ_U16] = "H", [OZ_I32] = "i", [OZ_U32] = "I", [OZ_I64] = "q",
		[OZ_U64] = "Q", [OZ_FLOAT] = "f", [OZ_DOUBLE] = "d", [OZ_BOOL] = "?",
	};

	return number->kind <= OZ_BOOL && oz_cursor_form(number) <= OZ_FORM_BOOL && !number->count ? formats[number->kind] : NULL;
}

static bool describe(struct buffer *buffer, const struct oz_cursor *value, Py_buffer *view)
{
	struct oz_part first = { .position = 0 };
	struct oz_cursor element = *value;
	int64_t length = oz_cursor_length(value);

	if (length < 0 || oz_cursor_role(value) >= OZ_ROLE_MUTEX || (!has_elements(value) && oz_cursor_form(value) != OZ_FORM_LIST))
		return refuse_kind();
	view->ndim = 0;
	do {
		size_t bytes = bytes_in(&element);

		if (oz_cursor_element(&element, &element))
			return refuse(oz_last_error());
		buffer->strides[view->ndim] = (Py_ssize_t)bytes_in(&element);
		buffer->shape[view->ndim] = view->ndim ? (Py_ssize_t)(bytes / bytes_in(&element)) : (Py_ssize_t)length;
	} while (++view->ndim < MOST_DIMENSIONS && has_elements(&element));
	view->format = (char *)format_of(&element);
	if (!view->format)
		return refuse_kind();

	/* Another process may change the list between these calls. */
	view->len = buffer->shape[0] * buffer->strides[0];
	view->itemsize = element.size;
	view->buf = oz_cursor_next(value, &first) > 0 ? first.value.address : value->address;
	if (view->len && !oz_handle_of(value->zone, (char *)view->buf + view->len - 1))
		return refuse("the list has changed meanwhile");
	buffer->range = (struct range){ view->buf, (size_t)view->len };
	return true;
}

static bool note_containers(struct buffer *buffer, const struct place *place)
{
	const char **next = buffer->containers;
	struct oz_cursor value;

	for (; place; place = place->outer) {
		if (!place_resolve(place, &value))
			return false;
		if (oz_cursor_form(&value) >= OZ_FORM_LIST)
			*next++ = value.address;
	}
	return true;
}

static bool touch(struct client *client, struct range range)
{
	struct oz_tx *tx = oz_tx_current(client->zone);
	int ret = 0;

	return !tx || !range.size || (WAITING(client, ret = oz_tx_touch(tx, range.start, range.size)) && (!ret || raise_last()));
}

/* For an object that a transaction makes or frees, or whose containers it changes. */
bool buffers_note_unsettled(const struct client *client, oz_ref object)
{
	PyObject *ref = client->transactions ? PyLong_FromUnsignedLongLong(object) : NULL;
	bool worked = !client->transactions || (ref && !PySet_Add(client->unsettled, ref));

	Py_XDECREF(ref);
	return worked;
}

static bool is_unsettled(const struct client *client, oz_ref object)
{
	PyObject *ref = PyLong_FromUnsignedLongLong(object);
	bool is_there = !ref || PySet_Contains(client->unsettled, ref);

	Py_XDECREF(ref);
	return is_there;
}

static bool hold(struct buffer *buffer, struct place *place, Py_buffer *view, int flags)
{
	struct client *client = place->client;
	struct oz_cursor value;

	if (!place_resolve(place, &value))
		return false;
	if (client->is_lent || !place->ref)
		return refuse("a migration's zones give no buffers");
	view->readonly = !!(oz_flags(value.zone) & OZ_RDONLY);
	if (view->readonly && flags & PyBUF_WRITABLE)
		return refuse("the zone is read-only");
	if (!describe(buffer, &value, view) || !note_containers(buffer, place))
		return false;
	if (is_unsettled(client, place->ref) || is_unsettled(client, 0))
		return refuse("a transaction has made, freed or reshaped this object, so its end may free these numbers: take the buffer after that");
	if ((flags & PyBUF_F_CONTIGUOUS) == PyBUF_F_CONTIGUOUS && view->ndim > 1)
		return refuse("its rows are contiguous, and not its columns");
	if (!touch(client, buffer->range))
		return false;

	buffer->client = (struct client *)Py_NewRef(client);
	buffer->ref = place->ref;
	buffer->link = &client->buffers;
	buffer->next = client->buffers;
	if (buffer->next)
		buffer->next->link = &buffer->next;
	client->buffers = buffer;
	return true;
}

int buffer_get(struct place *place, PyObject *exporter, Py_buffer *view, int flags)
{
	struct buffer *buffer = calloc(1, sizeof(*buffer));

	*view = (Py_buffer){ .internal = buffer };
	if (!buffer || !hold(buffer, place, view, flags)) {
		if (!buffer)
			PyErr_NoMemory();
		free(buffer);
		return -1;
	}

	view->obj = Py_NewRef(exporter);
	view->format = flags & PyBUF_FORMAT ? view->format : NULL;
	view->shape = flags & PyBUF_ND ? buffer->shape : NULL;
	view->ndim = flags & PyBUF_ND ? view->ndim : 1;
	view->strides = (flags & PyBUF_STRIDES) == PyBUF_STRIDES ? buffer->strides : NULL;
	return 0;
}

void buffer_release(PyObject *Py_UNUSED(exporter), Py_buffer *view)
{
	struct buffer *buffer = view->internal;
	struct client *client = buffer->client;

	*buffer->link = buffer->next;
	if (buffer->next)
		buffer->next->link = buffer->link;
	free(buffer);

	if (!client->buffers) {
		oz_close(client->lingering);
		client->lingering = NULL;
	}
	Py_DECREF(client);
}

bool buffers_allow_change(const struct client *client, const struct oz_cursor *value)
{
	for (const struct buffer *buffer = client->buffers; buffer; buffer = buffer->next) {
		for (const char *const *container = buffer->containers; *container; container++) {
			if ((uintptr_t)*container - (uintptr_t)value->address < bytes_in(value))
				return refuse("that would move or free what a buffer shows: first release that, or delete the NumPy array");
		}
	}
	return true;
}

/* For the end of an @object or an @arena; or with neither, of all. */
bool buffers_allow_free(const struct client *client, oz_ref object, oz_arena arena)
{
	for (const struct buffer *buffer = client->buffers; buffer; buffer = buffer->next) {
		if (object ? buffer->ref == object : !arena || (oz_arena)oz_owner_of(client->zone, (oz_handle)buffer->ref) == arena)
			return refuse("that would free what a buffer shows: first release that, or delete the NumPy array");
	}
	return true;
}

/* For a new transaction. Other threads change the list during a wait, so this works on a copy. */
bool buffers_touch(struct client *client)
{
	const struct buffer *buffer;
	struct range *ranges;
	size_t count = 0;
	bool worked = true;

	for (buffer = client->buffers; buffer; buffer = buffer->next)
		count++;
	ranges = calloc(count + 1, sizeof(*ranges));
	if (!ranges)
		return PyErr_NoMemory();

	count = 0;
	for (buffer = client->buffers; buffer; buffer = buffer->next) {
		if (oz_ref_handle(client->zone, buffer->ref))
			ranges[count++] = buffer->range;
	}
	while (worked && count)
		worked = touch(client, ranges[--count]);
	free(ranges);
	return worked;
}
