// SPDX-License-Identifier: MIT
/*
 * The stamp is a sequence lock that readers never spin on. An odd one is just dirty:
 * the reader calls the host, which waits for the writer's mutex or inherits it.
 */
#define OZ_MAY_RACE_(read) do { OZ_UNCHECKED; (read); } while (0)

#include "rpc/private.h"
#include "sync/pause/table.h"
#include "sync/tx/tx.h"

#include <objzone/proxy.h>

extern inline void oz_proxy_mark(struct oz_proxy *proxy);
extern inline int oz_proxy_peek(const struct oz_proxy *proxy, void *copy, size_t size);
extern inline int oz_proxy_read(struct oz_port *port, const struct oz_proxy *proxy, void *copy,
				size_t size, int timeout_ms);

_Static_assert(sizeof(struct oz_proxy) == 16, "the data that follows is aligned for any field");

/* A proxy that has been filled has this in its last word, so that a restore can find it with no type. */
#define FILLED_TAG 0xc7e19a53U

/* What a request has for each proxy. The serial is that of the block which it lies in. */
struct wanted {
	oz_handle proxy;
	uint32_t serial;
};

/* More than this go in an object, which ends with zeros. */
#define INLINE_PROXIES (OZ_MESSAGE_DATA / sizeof(struct wanted))

/* For the stamp, this pairs with the release in refresh(); for the changes, with oz_proxy_mark(). */
static uint32_t load(const uint32_t *counter)
{
	return __atomic_load_n(counter, __ATOMIC_ACQUIRE);
}

/* Make the clean proxies among @size bytes dirty. Those begin at a granule, and nobody else writes them. */
void oz_proxies_mark(void *bytes, size_t size)
{
	for (struct oz_proxy *proxy = bytes, *end = proxy + size / sizeof(*proxy); proxy < end; proxy++) {
		if (unlikely(proxy->reserved == FILLED_TAG) && proxy->stamp == proxy->changes && proxy->stamp &&
		    !(proxy->stamp & 1) && (!proxy->writer.word || proxy->writer.word & OZ_WORD_HELD))
			oz_proxy_mark(proxy);
	}
}

/* Returns 1 if it is. */
static int is_dirty(struct oz_zone *zone, oz_handle handle)
{
	OZ_SCOPED_PIN(pin);
	const struct oz_proxy *proxy = oz_do_pin(zone, handle, sizeof(*proxy), &pin);

	if (!IS_ERR(proxy) && !((uintptr_t)proxy % sizeof(uint32_t)))
		return load(&proxy->stamp) != load(&proxy->changes) || !load(&proxy->stamp);
	if (IS_ERR(proxy) && PTR_ERR(proxy) != -ERANGE)
		return PTR_ERR(proxy);
	return oz_fail(-EINVAL, "cannot refresh proxy %#x: that is not an aligned place in this zone", handle);
}

/* It has a serial of 0 if it lies in no live block. */
static struct wanted identify(struct oz_zone *zone, oz_handle proxy)
{
	struct objzone_block block = { .handle = proxy };
	struct objzone_header seen;

	if (zone->block_map && proxy - 1 < zone->mapping.size)
		block.serial = oz_object_locate(zone, proxy, &seen) ? objzone_word_serial(seen.word) : 0;
	else if (oz_backend_call(zone, OBJZONE_IOC_LOOKUP, &block) || block.status != OBJZONE_BLOCK_LIVE)
		block.serial = 0;
	return (struct wanted){ proxy, block.serial };
}

/* The object that still has the proxy, or 0. */
static oz_ref object_of(struct oz_zone *zone, struct wanted wanted)
{
	oz_ref object = oz_object_with(zone, oz_ptr(zone, wanted.proxy));

	return wanted.serial && object >> 32 == wanted.serial ? object : 0;
}

static struct oz_proxy *proxy_at(struct oz_zone *zone, oz_handle handle)
{
	struct oz_proxy *proxy = oz_ptr(zone, handle);

	return oz_maps_words(zone, proxy, sizeof(*proxy)) ? proxy : NULL;
}

/* The reply's op is OZ_OP_REFRESH, and its data an errno of Linux and the proxy that gave it. */
struct outcome {
	int32_t error;
	oz_handle proxy;
};

static int ask_host(struct oz_port *port, struct oz_message *message, struct oz_call_wait *wait)
{
	int ret = oz_call_until(port, message, message, wait, OZ_OP_REFRESH);
	struct outcome outcome;

	if (ret)
		return ret;
	if (message->op != OZ_OP_REFRESH || message->size != sizeof(outcome))
		return oz_fail(-EPROTO,
			       "the server of port '%s' does not refresh proxies: it must pass OZ_OP_REFRESH to oz_proxy_answer()",
			       port->name);
	memcpy(&outcome, message->data, sizeof(outcome));
	if (!outcome.error)
		return 0;
	ret = oz_os_error_from_linux(oz_foreign_error(outcome.error));
	return oz_fail(ret, "the server of port '%s' could not refresh proxy %#x: %s", port->name, outcome.proxy,
		       strerror(-ret));
}

static int fetch(struct oz_port *port, const struct oz_proxy *proxy, void *copy, size_t size,
		 int timeout_ms)
{
	struct oz_call_wait wait = { .waiter = { .zone = port->zone, .timeout_ms = timeout_ms } };
	struct wanted wanted = identify(port->zone, oz_handle_of(port->zone, proxy));

	if (size > port->zone->size - sizeof(*proxy) ||
	    !oz_holds_words(port->zone, proxy, sizeof(*proxy) + size))
		return oz_fail(-EINVAL,
			       "cannot read a proxy of %zu bytes at %p: that is not an aligned range in this zone",
			       size, (const void *)proxy);

	for (;;) {
		struct oz_message message = { .op = OZ_OP_REFRESH, .size = sizeof(wanted) };
		uint32_t stamp;
		int ret;

		memcpy(message.data, &wanted, sizeof(wanted));
		ret = ask_host(port, &message, &wait);
		if (ret)
			return ret;

		/* It may be dirty again, but it has all that was marked before this call. */
		stamp = load(&proxy->stamp);
		OZ_MAY_RACE_(memcpy(copy, proxy + 1, size));
		/* Pairs with the fence in refresh(): new data implies a changed stamp. */
		atomic_thread_fence(memory_order_acquire);
		if (stamp && !(stamp & 1) && load(&proxy->stamp) == stamp)
			return 0;
		if (oz_waiter_is_late(&wait.waiter))
			return oz_port_fail(port, -ETIMEDOUT, "read a proxy through");
	}
}

int oz_proxy_fetch(struct oz_port *port, const struct oz_proxy *proxy, void *copy, size_t size,
		   int timeout_ms)
{
	return oz_result(fetch(port, proxy, copy, size, timeout_ms));
}

/* Make a request for those of @proxies that are dirty. */
static int list_dirty(struct oz_zone *zone, const oz_handle *proxies, size_t count,
		      struct oz_message *message, uint32_t *stamp)
{
	unsigned char *list = message->data;
	size_t dirty = 0, listed = 0;
	OZ_WORK(work);
	OZ_SCOPED_PIN(pin);

	for (size_t i = 0; i < count; i++) {
		int ret = is_dirty(zone, proxies[i]);

		if (ret < 0)
			return ret;
		dirty += (size_t)ret;
	}
	if (!dirty)
		return 0;

	/* There is room for all, as more may become dirty before the second pass. */
	if (count > INLINE_PROXIES) {
		int ret = oz_heap_enter(&work, zone, "list proxies");

		if (ret)
			return ret;
		*stamp = oz_stamp_now(zone);
		list = oz_message_attach(zone, message, (count + 1) * sizeof(struct wanted), &pin);
		if (IS_ERR(list))
			return PTR_ERR(list);
	}
	for (size_t i = 0; i < count; i++) {
		struct wanted wanted;

		if (!is_dirty(zone, proxies[i]))
			continue;
		wanted = identify(zone, proxies[i]);
		memcpy(list + listed++ * sizeof(wanted), &wanted, sizeof(wanted));
	}
	if (message->object)
		memset(list + listed * sizeof(struct wanted), 0, sizeof(struct wanted));
	else
		message->size = (uint32_t)(listed * sizeof(struct wanted));
	return 0;
}

int oz_proxy_refresh(struct oz_port *port, const oz_handle *proxies, size_t count, int timeout_ms)
{
	struct oz_call_wait wait = { .waiter = { .zone = port->zone, .timeout_ms = timeout_ms } };
	struct oz_message request = { .op = OZ_OP_REFRESH };

	if (oz_result(list_dirty(port->zone, proxies, count, &request, &wait.stamp)))
		return -1;
	return request.size || request.object ? oz_result(ask_host(port, &request, &wait)) : 0;
}

oz_call_id oz_proxy_post(struct oz_port *port, const oz_handle *proxies, size_t count, int timeout_ms)
{
	struct oz_call_wait wait = { .waiter = { .zone = port->zone, .timeout_ms = timeout_ms } };
	struct oz_message request = { .op = OZ_OP_REFRESH };
	OZ_UNDO_ALLOC(list, port->zone);
	oz_call_id call = 0;

	if (oz_result(list_dirty(port->zone, proxies, count, &request, &wait.stamp)))
		return 0;
	list.ref = request.object ? oz_ref_of(port->zone, request.object) : 0;
	if (oz_stamp_is_old(port->zone, wait.stamp))
		list.ref = 0;
	if (oz_result(oz_call_start(port, &request, &wait, OZ_OP_REFRESH, &call)))
		return 0;
	list.ref = 0;
	return call;
}

/**
 * struct answer - a refresh that is being served
 * @port: where it came from
 * @call: the call
 * @outcome: for that reply
 * @list: NULL, or a copy of the object that held the proxies' handles
 * @held: the writer mutex of the proxy that is being filled, or NULL
 */
struct answer {
	struct oz_port *port;
	oz_call_id call;
	struct outcome outcome;
	void *list;
	struct oz_mutex *held;
};

/* Returns 0, or the positive errno that goes in the reply. The reader words the message. */
static int refresh(struct answer *answer, struct wanted wanted, int (*fill)(struct oz_proxy *proxy, void *arg),
		   void *arg)
{
	struct oz_zone *zone = answer->port->zone;
	struct oz_proxy *proxy = proxy_at(zone, wanted.proxy);
	uint32_t changes;
	oz_ref object;
	int ret, error = 0;

	if (!proxy)
		return EINVAL;
	object = object_of(zone, wanted);
	if (!object)
		return ESTALE;
	ret = oz_mutex_acquire(zone, &proxy->writer, object);
	if (ret < 0)
		return -ret;
	/* The wait may have been long. */
	if (!object_of(zone, wanted)) {
		oz_mutex_release(zone, &proxy->writer);
		return ESTALE;
	}
	answer->held = &proxy->writer;

	/* A stamp of 0 would leave it dirty. And one that a rollback has made odd must not come back with other data. */
	if (!(load(&proxy->changes) & ~1U) || load(&proxy->stamp) & 1)
		oz_proxy_mark(proxy);
	/* This is read before the state is, so that a change during the fill leaves it dirty. */
	changes = load(&proxy->changes) & ~1U;
	if (load(&proxy->stamp) != changes) {
		__atomic_store_n(&proxy->stamp, changes - 1, __ATOMIC_RELAXED);
		/* Pairs with the readers' fences, so the stamp is odd before any data changes. */
		atomic_thread_fence(memory_order_release);
		proxy->reserved = FILLED_TAG;
		errno = 0;
		/*
		 * The fill sees the changes of this thread's transaction, so a rollback has to leave the proxy
		 * dirty. It puts back the odd stamp, and being the latest entry, before any of the data.
		 */
		if (fill(proxy, arg))
			error = -oz_foreign_error(errno);
		else if (oz_tx_of(zone))
			error = -oz_tx_record_aside(oz_tx_of(zone), &proxy->stamp, sizeof(proxy->stamp));
		/* The release pairs with a reader's first load of the stamp. */
		if (!error)
			__atomic_store_n(&proxy->stamp, changes, __ATOMIC_RELEASE);
	}
	answer->held = NULL;
	oz_mutex_release(zone, &proxy->writer);
	return error;
}

static int send_outcome(struct answer *answer)
{
	struct oz_message reply = { .op = OZ_OP_REFRESH, .size = sizeof(struct outcome) };

	free(answer->list);
	answer->list = NULL;
	answer->outcome.error = -oz_os_error_to_linux(-answer->outcome.error);
	memcpy(reply.data, &answer->outcome, sizeof(answer->outcome));
	return oz_do_call_reply(answer->port, answer->call, &reply, 0);
}

/* If the thread ends inside the fill function, the proxy stays dirty and the caller is told. */
static void abandon_answer(struct answer *answer)
{
	if (!answer->held)
		return;
	oz_mutex_release(answer->port->zone, answer->held);
	answer->outcome.error = ECANCELED;
	send_outcome(answer);
}

static int answer_request(struct oz_port *port, oz_call_id call, const struct oz_message *request,
			  int (*fill)(struct oz_proxy *proxy, void *arg), void *arg)
{
	struct answer answer OZ_CLEANUP(abandon_answer) = { .port = port, .call = call };
	uint32_t size = request->size;
	struct outcome *outcome = &answer.outcome;
	const unsigned char *list = request->data;
	struct oz_zone *zone = port->zone;
	int ret;

	if (request->op != OZ_OP_REFRESH)
		return oz_fail(-EINVAL, "oz_proxy_answer() takes only OZ_OP_REFRESH, not op %u",
			       request->op);
	if (request->object) {
		void *copy = oz_message_detach(zone, request, oz_slot_of(port, (uint32_t)call)->stamp, &size);

		outcome->error = -PTR_ERR_OR_ZERO(copy);
		list = answer.list = outcome->error ? NULL : copy;
		size = outcome->error ? 0 : size;
	}

	/* A proxy's length is not known here, so it cannot be pinned. */
	if (zone->view)
		outcome->error = ENOTSUP;

	/* One that has gone does not keep the rest from being refreshed. */
	for (uint32_t i = 0; (!outcome->error || outcome->error == ESTALE) && i < size / sizeof(struct wanted); i++) {
		struct wanted wanted;

		memcpy(&wanted, list + i * sizeof(wanted), sizeof(wanted));
		if (!wanted.proxy)
			break;
		ret = refresh(&answer, wanted, fill, arg);
		if (ret)
			*outcome = (struct outcome){ ret, wanted.proxy };
	}
	ret = send_outcome(&answer);
	if (!ret && zone->view)
		return oz_fail(-ENOTSUP, "refreshing proxies needs the whole zone mapped, and this is a view");
	return ret;
}

int oz_proxy_answer(struct oz_port *port, oz_call_id call, const struct oz_message *request,
		    int (*fill)(struct oz_proxy *proxy, void *arg), void *arg)
{
	return oz_result(answer_request(port, call, request, fill, arg));
}
