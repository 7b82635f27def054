// SPDX-License-Identifier: MIT
/*
 * Linked calls between clients. Each exporter serves one of a pool of numbered ports.
 * A request's op is the symbol, and a reply's is 0 or an errno with its message.
 */
#include <stdio.h>
#include <stdlib.h>

#include <objzone/tx.h>

#include "link/private.h"

/**
 * struct request_head - what comes before a request's arguments
 * @eventcount: 0, or the handle of that of the caller's own port, which the exporter notifies after
 *	replying. A caller that also serves has two things to wait for, and can sleep on only one word.
 * @chain: the same for a call and for all that it leads to, so that a caller can tell its callbacks.
 *	It has IN_TRANSACTION from the first caller on who is in one.
 */
struct __attribute__((packed)) request_head {
	oz_handle eventcount;
	uint64_t chain;
};

#define IN_TRANSACTION 1U

static const uint32_t a_string = OZ_STRING;

static struct request_head head_of(const struct oz_message *request)
{
	struct request_head head = { 0 };

	if (request->size >= sizeof(head))
		memcpy(&head, request->data, sizeof(head));
	return head;
}

/* The port of that number. If it is not open, it is opened for good unless there is a @visit. */
static struct oz_port *find_port(struct oz_zone *zone, uint32_t number, struct oz_port *visit)
{
	struct oz_port *port = oz_rpc_of(zone) ? oz_rpc_of(zone)->ports : NULL;
	char name[sizeof("objzone/link/4294967295")];

	for (; port; port = port->next) {
		if (port->link_number == number)
			return port;
	}
	snprintf(name, sizeof(name), "objzone/link/%u", number);
	if (visit) {
		int ret = oz_port_visit(zone, name, visit);

		port = ret ? ERR_PTR(ret) : visit;
	} else {
		port = oz_do_port_open(zone, name);
	}
	if (!IS_ERR(port))
		port->link_number = number;
	return port;
}

/* Open an exporter's port ahead of the first call. */
int oz_link_prepare_port(struct oz_zone *zone, uint32_t number)
{
	return PTR_ERR_OR_ZERO(find_port(zone, number, NULL));
}

/* Serve the port of that number, and keep it open. Returns NULL if another client has it. */
static struct oz_port *try_to_serve(struct oz_zone *zone, uint32_t number)
{
	struct oz_port visit, *kept, *port;
	int ret;

	port = find_port(zone, number, &visit);
	if (IS_ERR(port))
		return port;
	ret = oz_client_register(zone, "serve a port");
	if (ret)
		return ERR_PTR(ret);
	if (!oz_port_try_to_serve(port))
		return NULL;
	kept = find_port(zone, number, NULL);
	/* Serving it again asks for the peer event that a dispatch needs to see a kept port. */
	if (IS_ERR(kept))
		oz_port_try_to_stop(port);
	else
		oz_port_try_to_serve(kept);
	return kept;
}

int oz_link_reenter(int allow)
{
	int before = oz_link_thread.has_chosen ? oz_link_thread.serves : OZ_REENTER_AUTO;

	oz_link_thread.has_chosen = allow != OZ_REENTER_AUTO;
	oz_link_thread.serves = oz_link_thread.has_chosen ? allow : oz_link_thread.has_served;
	return before;
}

/* The port on which this client serves. It also makes this thread a server, unless that has chosen. */
struct oz_port *oz_link_own_port(struct oz_zone *zone)
{
	struct oz_link *link = oz_layer_attach(zone, &oz_symbol_kind.layer);

	oz_fork_catch_up();
	if (!link)
		return ERR_PTR(oz_fail_errno(-ENOMEM, "serve linked calls"));
	oz_link_thread.has_served = true;
	oz_link_thread.serves |= !oz_link_thread.has_chosen;
	for (uint32_t number = 1; !link->own_port; number++) {
		struct oz_port *own = NULL, *port = try_to_serve(zone, number);

		if (IS_ERR(port))
			return port;
		if (port && !atomic_compare_exchange_strong(&link->own_port, &own, port) && own != port)
			oz_port_try_to_stop(port);
	}
	return link->own_port;
}

static int call_own_function(struct oz_link_item *item, const union oz_value *args, union oz_value *result)
{
	int ret = oz_local_call(item, args, result);

	return ret > 0 ? oz_symbol_fail_unbound(item) : ret;
}

/* @stamp is first that of @request, and then that of @reply. */
static int run_request(struct oz_zone *zone, const struct oz_message *request,
		       struct oz_message *reply, uint32_t *stamp)
{
	struct oz_link_item *item = oz_symbol_get(zone, request->op);
	union oz_value args[OZ_ARGS_MAX], result = { .u64 = 0 };
	char *copy OZ_CLEANUP(oz_free_memory) = NULL;
	int ret;

	if (IS_ERR(item)) {
		OZ_KEEP_ERROR;

		oz_values_unpack(zone, request, *stamp, 0, NULL, args, 0, &copy);
		return PTR_ERR(item);
	}
	ret = oz_values_unpack(zone, request, *stamp, sizeof(struct request_head), item->args, args, item->info.arg_count, &copy);
	if (!ret && oz_link_thread.serving > OZ_LINK_DEPTH)
		ret = oz_fail(-ELOOP, "cannot call '%s': more than %d calls between clients are nested",
			      item->info.name, OZ_LINK_DEPTH);
	if (!ret)
		ret = call_own_function(item, args, &result);
	if (!ret) {
		ret = oz_values_pack(zone, reply, &item->info.value.kind, &result, 1, stamp);
		if (ret)
			ret = oz_fail(ret, "the result of '%s' is lost: %s", item->info.name, oz_last_error());
		if (item->info.value.kind == OZ_STRING)
			free(result.new_string);
	}
	return ret;
}

/* @eventcount may be any number, but only a word among the ports counts. */
static void notify_at(struct oz_zone *zone, oz_handle eventcount)
{
	_Atomic uint32_t *word;

	if (!objzone_is_in_annex(eventcount) || eventcount < OZ_ANNEX_PORTS)
		return;
	word = oz_annex_at(zone, eventcount - OBJZONE_IN_ANNEX);
	if (!IS_ERR((void *)word))
		oz_cmd_notify(zone, word, OZ_WAKE_ALL);
}

/* Have those whose calls to @symbol have not begun look at its binding again. */
void oz_link_wake_callers(struct oz_zone *zone, oz_symbol symbol)
{
	struct oz_port *own = oz_link_of(zone)->own_port;

	for (int i = 0; own && i < OZ_PORT_DEPTH; i++) {
		struct oz_slot *slot = &own->queue->slots[i];
		uint64_t claim = slot->claim.whole;
		oz_handle eventcount;

		if (oz_claim_state(claim) != OZ_POSTED || slot->message.op != symbol)
			continue;
		eventcount = head_of(&slot->message).eventcount;
		/* Pairs with the fence in oz_message_put(). */
		atomic_thread_fence(memory_order_acquire);
		/* If the claim has changed, those bytes may belong to a reply. */
		if (slot->claim.whole == claim)
			notify_at(zone, eventcount);
		oz_cmd_notify(zone, &slot->answered, OZ_WAKE_ALL);
	}
}

/**
 * struct served - a call from another client that this thread is running
 * @port: where it came from
 * @call: the call
 * @eventcount: of the caller's own port, or 0
 * @outer_chain: the thread's chain before this call
 * @error: 0, or a failure that has a message; 1 until the function has returned
 * @reply: its result
 * @stamp: as run_request() has it
 */
struct served {
	struct oz_port *port;
	oz_call_id call;
	oz_handle eventcount;
	uint64_t outer_chain;
	int error;
	struct oz_message reply;
	uint32_t stamp;
};

/* The caller gets its reply even if the thread ends inside the function. */
static void reply_to(struct served *served)
{
	struct oz_zone *zone = served->port->zone;
	struct oz_message *reply = &served->reply;
	int ret;

	oz_link_thread.serving--;
	oz_link_thread.chain = served->outer_chain;
	if (served->error > 0)
		served->error = oz_fail(-ECANCELED, "the exporter's thread was cancelled or ended during the call");
	if (served->error) {
		const union oz_value cause = { .string = oz_last_error() };

		reply->op = (uint32_t)-oz_os_error_to_linux(served->error);
		if (oz_values_pack(zone, reply, &a_string, &cause, 1, &served->stamp))
			oz_values_pack(zone, reply, &a_string, &(union oz_value){ .string = "" }, 1, &served->stamp);
	}
	ret = oz_do_call_reply(served->port, served->call, reply, served->stamp);
	if (ret && ret != -EPIPE) {
		*reply = (struct oz_message){ .size = 1 };
		reply->op = (uint32_t)-oz_os_error_to_linux(ret);
		oz_do_call_reply(served->port, served->call, reply, 0);
	}
	notify_at(zone, served->eventcount);
}

static void serve(struct oz_port *port, oz_call_id call, const struct oz_message *request)
{
	const struct request_head head = head_of(request);
	struct served served OZ_CLEANUP(reply_to) = {
		.port = port, .call = call, .eventcount = head.eventcount, .outer_chain = oz_link_thread.chain, .error = 1,
	};

	oz_link_thread.chain = head.chain;
	oz_link_thread.serving++;
	served.stamp = oz_slot_of(port, (uint32_t)call)->stamp;
	served.error = run_request(port->zone, request, &served.reply, &served.stamp);
}

int oz_do_link_serve(struct oz_zone *zone, int timeout_ms)
{
	struct oz_port *port = oz_link_own_port(zone);
	struct oz_message request;
	oz_call_id call = 0;
	int ret = PTR_ERR_OR_ZERO(port) ?: oz_do_call_receive(port, &request, timeout_ms, &call);

	if (!ret)
		serve(port, call, &request);
	return ret;
}

int oz_link_serve(struct oz_zone *zone, int timeout_ms)
{
	return oz_result(oz_do_link_serve(zone, timeout_ms));
}

/**
 * struct remote_wait - a call to another client
 * @call: first, so that a pointer to it is one to the whole
 * @item: what is called
 * @own: the port to serve meanwhile, or NULL
 * @only_chain: the call's chain if that is IN_TRANSACTION, or else 0. In the transaction's own thread, any
 *	other call would become a part of it, and lose its work to a rollback. In a thread further on, such a
 *	call might call that first one, and so hold up the reply that it is waiting for.
 * @passed_on: the sum of the claims of those others' calls, when other threads were last woken for them
 * @spins: how many more turns it may spin
 * @error: why it has stopped waiting before the call was over, or 0
 */
struct remote_wait {
	struct oz_call_wait call;
	struct oz_link_item *item;
	struct oz_port *own;
	uint64_t only_chain;
	uint64_t passed_on;
	int spins;
	int error;
};

/* An exporter that has withdrawn may never serve again, so take back a call that has not begun. */
static bool retract_if_unbound(const struct remote_wait *wait, struct oz_port *port, struct oz_slot *slot)
{
	uint64_t claim = slot->claim.whole;
	uint32_t place;

	if (oz_claim_state(claim) != OZ_POSTED)
		return false;
	oz_symbol_place(port->zone, wait->item, &place, &(oz_ref){ 0 });
	if (place == port->link_number || !oz_slot_seize(port, slot, claim))
		return false;
	oz_slot_release(port, slot);
	return true;
}

/* The slot of a call in the wait's chain, and its @claim; or NULL. */
static struct oz_slot *find_callback(struct remote_wait *wait, uint64_t *claim)
{
	uint64_t others = 0;

	for (struct oz_slot *slot = NULL; (slot = oz_call_next_due(wait->own, slot, claim));) {
		if (head_of(&slot->message).chain == wait->only_chain)
			return slot;
		others += *claim;
	}
	/* A call wakes one thread, and that may have been this one. */
	if (others && others != wait->passed_on)
		oz_cmd_notify(wait->own->zone, &wait->own->queue->work, OZ_WAKE_ALL);
	wait->passed_on = others;
	return NULL;
}

static inline bool has_calls(const struct remote_wait *wait)
{
	return wait->own && oz_queue_has_calls(wait->own->queue);
}

static inline bool is_called_back(struct remote_wait *wait)
{
	return has_calls(wait) && (!wait->only_chain || find_callback(wait, &(uint64_t){ 0 }));
}

static void serve_callback(struct remote_wait *wait)
{
	struct oz_message request;
	uint64_t claim;
	struct oz_slot *slot = find_callback(wait, &claim);
	oz_call_id call = slot ? oz_call_take(wait->own, slot, claim, &request) : 0;

	if (call)
		serve(wait->own, call, &request);
}

static void serve_meanwhile(struct remote_wait *wait)
{
	struct oz_waiter *waiter = &wait->call.waiter;

	if (oz_waiter_is_late(waiter)) {
		wait->error = -ETIMEDOUT;
	} else if (wait->only_chain) {
		serve_callback(wait);
	} else {
		int ret = oz_do_link_serve(waiter->zone, 0);

		/* After a timeout, another thread has taken the call. */
		wait->error = ret == -ETIMEDOUT ? 0 : ret;
	}
	/* The function that was served may have forked, and our call is then the parent's. */
	if (oz_link_of(waiter->zone)->own_port != wait->own) {
		wait->own = NULL;
		wait->error = -ECONNRESET;
	}
}

/* Spin and serve until the wait is over, or return false when only sleeping is left. */
static bool pass_time(struct remote_wait *wait, struct oz_port *port, struct oz_slot *slot,
		      bool is_last_look)
{
	while (!wait->error) {
		bool is_over;

		oz_spin_until((is_over = oz_call_is_over(port, slot, slot->claim.whole)) ||
			      is_called_back(wait), wait->spins && wait->spins--);
		if (is_over)
			break;
		if (is_called_back(wait))
			serve_meanwhile(wait);
		else if (is_last_look && retract_if_unbound(wait, port, slot))
			wait->error = -ECONNREFUSED;
		else
			return false;
	}
	return true;
}

/* Wait until the call in @slot is over. */
static int await_reply(struct oz_call_wait *call, struct oz_port *port, struct oz_slot *slot)
{
	struct remote_wait *wait = (struct remote_wait *)call;
	_Atomic uint32_t *eventcount = wait->own ? &wait->own->queue->work : &slot->answered;
	struct oz_awaited awaited = { eventcount, .is_eventcount = true };
	struct oz_waiter *waiter = &call->waiter;
	int ret;

	if (waiter->timeout_ms && port->queue->cpu != oz_os_cpu())
		wait->spins = OZ_CALL_SPINS;
	ret = oz_cmd_wait_until(waiter, &awaited,
				pass_time(wait, port, slot, awaited.value || !waiter->timeout_ms));
	/* This thread may have taken a wake-up that was meant for a call, so pass it on. */
	if (has_calls(wait))
		oz_cmd_notify(port->zone, eventcount, 1);
	return ret || wait->error ? oz_port_fail(port, ret ?: wait->error, "call") : 0;
}

static int fail_call(const struct oz_link_item *item, int error)
{
	const char *name = item->info.name;

	switch (error) {
	case -ECONNREFUSED:
		return oz_symbol_fail_unbound(item);
	case -ECONNRESET:
		return oz_fail(error, "the exporter of '%s' died during the call", name);
	case -EAGAIN:
	case -ETIMEDOUT:
		return oz_fail(error, "the exporter of '%s' did not answer in time; see oz_link_serve()",
			       name);
	default:
		return oz_fail(error, "cannot call '%s': %s", name, oz_last_error());
	}
}

static int read_reply(struct oz_zone *zone, const struct oz_link_item *item,
		      const struct oz_message *reply, uint32_t stamp, union oz_value *result)
{
	const uint32_t *kind = reply->op ? &a_string : &item->info.value.kind;
	char *copy;
	int ret = oz_values_unpack(zone, reply, stamp, 0, kind, result, 1, &copy);
	int error = oz_os_error_from_linux(oz_foreign_error((int)reply->op));

	if (ret) {
		ret = fail_call(item, ret);
	} else if (reply->op && *result->string) {
		ret = oz_fail(error, "%s", result->string);
	} else if (reply->op) {
		ret = oz_fail(error, "function '%s' failed: %s", item->info.name, strerror(-error));
	} else if (*kind == OZ_STRING) {
		result->new_string = strdup(result->string);
		ret = result->new_string ? 0 : oz_fail_call(zone, -ENOMEM, "copy a result");
	}
	free(copy);
	return ret;
}

/* The chain of a call that this thread makes now, for a registered client. */
static uint64_t chain_of_call(struct oz_zone *zone)
{
	static _Atomic uint32_t chains;
	uint64_t chain = oz_link_thread.chain;

	/* It only counts, and pairs with nothing. */
	if (!chain)
		chain = (uint64_t)zone->client << 32 | atomic_fetch_add_explicit(&chains, 2 * IN_TRANSACTION, memory_order_relaxed);
	return oz_tx_current(zone) ? chain | IN_TRANSACTION : chain;
}

int oz_remote_call(struct oz_zone *zone, struct oz_link_item *item, const union oz_value *args,
		   union oz_value *result, int timeout_ms)
{
	struct oz_message message = { .op = item->info.symbol, .size = sizeof(struct request_head) };
	struct oz_port *port, *own = oz_link_thread.serves ? oz_link_of(zone)->own_port : NULL;
	struct remote_wait wait = {
		.call = { { .zone = zone, .timeout_ms = timeout_ms }, await_reply, 0 },
		.item = item,
		.own = own,
	};
	struct request_head head;
	uint32_t number;
	int ret = oz_symbol_place(zone, item, &number, &(oz_ref){ 0 });

	if (ret)
		return ret;
	port = find_port(zone, number, NULL);
	if (IS_ERR(port))
		return fail_call(item, PTR_ERR(port));
	/* Another thread of this client has exported it since the local call was refused. */
	if (port == oz_link_of(zone)->own_port)
		return call_own_function(item, args, result);

	ret = oz_client_register(zone, "make a call");
	if (ret)
		return fail_call(item, ret);
	head = (struct request_head){ own ? oz_word_handle(zone, &own->queue->work) : 0, chain_of_call(zone) };
	memcpy(message.data, &head, sizeof(head));
	wait.only_chain = head.chain & IN_TRANSACTION ? head.chain : 0;
	ret = oz_values_pack(zone, &message, item->args, args, item->info.arg_count, &wait.call.stamp) ?:
	      oz_call_until(port, &message, &message, &wait.call, OZ_SYMBOL_MAX);
	return ret ? fail_call(item, ret) : read_reply(zone, item, &message, wait.call.stamp, result);
}
