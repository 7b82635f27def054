// SPDX-License-Identifier: MIT
/*
 * Binding and unbinding this client's functions and variables. A binding names its
 * exporter, so one whose process has died is unbound with no clean-up.
 */
#include "link/private.h"

#define DRAIN_POLL_US 500

static int fail_exported(const struct oz_zone *zone, const struct oz_link_item *item, uint32_t client)
{
	return oz_fail(-EEXIST, "cannot export '%s': client %u%s exports it, and must withdraw it first",
		       item->info.name, client, client == zone->client ? ", which is this one," : "");
}

/* In a binding's claimant. */
#define COMMITTED 0x80000000U

/* The client whose export, or whose claim, is in the way of a new one; or 0. */
static uint32_t holder_of(struct oz_zone *zone, struct oz_link_item *item, uint64_t word, oz_ref object)
{
	uint32_t exporter = (uint32_t)(word >> 32);

	if (oz_binding_holds(zone, item, word, object) || (!(uint32_t)word && oz_client_is_alive(zone, exporter)))
		return exporter;
	return 0;
}

/*
 * Put this client's id in the word, with no place yet. Returns 0, or the client that is in the
 * way. Needs oz_lock().
 *
 * Swapping the word is not enough. A variable's exporter can bind the name again at the same
 * handle, which restores the word that we found stale. So each client first writes its id to
 * the claimant, and may swap the word only if no other has done so since. Nobody waits: an id
 * that has not committed is overwritten, and one that has is about to get the name.
 */
static uint32_t claim(struct oz_zone *zone, struct oz_link_item *item, struct oz_binding *binding)
{
	/* A variable whose object has gone is unbound, though nobody has withdrawn it. */
	if (item->export.withdrawers || (item->export.is_held && !item->info.is_variable))
		return zone->client;
	for (;;) {
		uint32_t holder, claimant = binding->claimant;
		bool is_claimed;
		uint64_t word;
		oz_ref object;

		holder = claimant & ~COMMITTED;
		if (claimant & COMMITTED && holder != zone->client && oz_client_is_alive(zone, holder))
			return holder;
		if (!atomic_compare_exchange_strong(&binding->claimant, &claimant, zone->client))
			continue;

		word = binding->word.whole;
		object = binding->object.whole;
		holder = holder_of(zone, item, word, object);
		claimant = zone->client;
		if (!atomic_compare_exchange_strong(&binding->claimant, &claimant,
						    holder ? 0 : zone->client | COMMITTED))
			continue;
		if (holder) {
			if (word == binding->word.whole)
				return holder;
			continue;
		}

		is_claimed = atomic_compare_exchange_strong(&binding->word.whole, &word,
							    (uint64_t)zone->client << 32);
		binding->claimant = 0;
		if (is_claimed)
			return 0;
	}
}

static int bind_item(struct oz_zone *zone, struct oz_link_item *item, uint32_t place, oz_ref object,
		     oz_function *function, void *arg)
{
	struct oz_binding *binding = oz_binding_of(zone, item);
	struct oz_export *export = &item->export;
	int cancel_state;
	uint32_t rival;

	oz_clients_recheck(zone);
	cancel_state = oz_lock();
	rival = claim(zone, item, binding);
	if (!rival) {
		export->function = function;
		export->arg = arg;
		export->plugin = oz_link_thread.frame ? oz_link_thread.frame->plugin : NULL;
		export->is_held = true;
		if (function)
			export->calls |= OZ_EXPORT_OPEN;
		binding->object.whole = object;
		binding->word.whole = (uint64_t)zone->client << 32 | place;
	}
	oz_unlock(cancel_state);
	return rival ? fail_exported(zone, item, rival) : 0;
}

/* An export is checked before it adds its symbol, whose signature could never be put right. */
static int check_export(struct oz_zone *zone, const char *name, const char *signature, bool is_variable)
{
	if (signature && !strchr(signature, '(') == is_variable)
		return oz_client_register(zone, "export a symbol");
	return oz_fail(-EPROTOTYPE, "cannot export '%s': '%s' is not the signature of a %s", name ?: "",
		       signature ?: "", is_variable ? "variable, like 'i32'" : "function, like 'void(i32)'");
}

static int export_function(struct oz_zone *zone, const char *name, const char *signature,
			   oz_function *function, void *arg)
{
	struct oz_link_item *item;
	struct oz_port *port;
	int ret;

	if (!function)
		return oz_fail(-EINVAL, "cannot export '%s': the function is NULL", name ?: "");
	ret = check_export(zone, name, signature, false);
	port = ret ? ERR_PTR(ret) : oz_link_own_port(zone);
	if (IS_ERR(port))
		return PTR_ERR(port);
	item = oz_symbol_add(zone, name, signature);
	return PTR_ERR_OR_ZERO(item) ?: bind_item(zone, item, port->link_number, 0, function, arg);
}

int oz_link_export(struct oz_zone *zone, const char *name, const char *signature,
		   oz_function *function, void *arg)
{
	return oz_result(export_function(zone, name, signature, function, arg));
}

static int export_variable(struct oz_zone *zone, const char *name, const char *signature,
			   oz_handle variable)
{
	struct objzone_block object = { .handle = variable };
	struct oz_link_item *item;
	struct oz_field value;
	int ret = check_export(zone, name, signature, true);

	if (ret)
		return ret;
	/* A signature that does not parse is left for oz_symbol_add() to report. */
	if (!oz_kind_parse(signature, &value) &&
	    (oz_backend_call(zone, OBJZONE_IOC_LOOKUP, &object) || object.status != OBJZONE_BLOCK_LIVE ||
	     !oz_variable_fits(&value, variable, &object)))
		return oz_fail(-ERANGE, "cannot export '%s': no live object has room for %s at %#x",
			       name ?: "", signature, variable);
	item = oz_symbol_add(zone, name, signature);
	return PTR_ERR_OR_ZERO(item) ?: bind_item(zone, item, variable, oz_ref_to(&object), NULL, NULL);
}

int oz_link_export_variable(struct oz_zone *zone, const char *name, const char *signature,
			    oz_handle variable)
{
	return oz_result(export_variable(zone, name, signature, variable));
}

/* A binding lasts while its ref works. So where that ref may come to stand for another object, this ends it. */
void oz_variables_unbind(struct oz_zone *zone, bool (*has_ended)(oz_ref object, const void *arg), const void *arg)
{
	const struct oz_link_item *item;

	for (oz_symbol id = 1; (item = oz_symbol_known(zone, id)); id++) {
		struct oz_binding *binding = oz_binding_of(zone, item);
		uint64_t word = item->info.is_variable ? binding->word.whole : 0;

		if ((uint32_t)word && has_ended(binding->object.whole, arg))
			atomic_compare_exchange_strong(&binding->word.whole, &word, 0);
	}
}

/* Let no more calls begin. Needs oz_lock(). */
static void close_export(struct oz_zone *zone, struct oz_link_item *item)
{
	struct oz_binding *binding = oz_binding_of(zone, item);
	uint64_t word = binding->word.whole;

	if (word && word >> 32 == zone->client)
		atomic_compare_exchange_strong(&binding->word.whole, &word, 0);
	item->export.calls &= ~OZ_EXPORT_OPEN;
}

/* Needs oz_lock(), which it drops while it waits. */
static void withdraw(struct oz_zone *zone, struct oz_link_item *item, int *cancel_state)
{
	struct oz_export *export = &item->export;
	uint32_t calls;

	close_export(zone, item);
	export->withdrawers++;
	oz_unlock(*cancel_state);
	oz_link_wake_callers(zone, item->info.symbol);
	while ((calls = export->calls)) {
		struct oz_port *own = oz_link_of(zone)->own_port;

		/* A call in flight may be waiting for a callback that only this thread would run. */
		if (!oz_link_thread.serves || !own)
			oz_os_word_wait(&export->calls, calls, UINT64_MAX);
		else if (!oz_queue_has_calls(own->queue) || oz_do_link_serve(zone, 0))
			oz_os_sleep_us(DRAIN_POLL_US);
	}
	*cancel_state = oz_lock();
	export->withdrawers--;
	export->is_held = false;
}

static int withdraw_by_name(struct oz_zone *zone, const char *name)
{
	struct oz_link_item *item = oz_symbol_find(zone, name);
	OZ_NO_CANCEL;
	int cancel_state;
	bool was_held;

	if (IS_ERR(item))
		return PTR_ERR(item);
	for (const struct oz_frame *frame = oz_link_thread.frame; frame; frame = frame->outer) {
		if (frame->export == &item->export)
			return oz_fail(-EDEADLK, "cannot withdraw '%s' from inside a call to it", name);
	}

	cancel_state = oz_lock();
	was_held = item->export.is_held;
	if (was_held)
		withdraw(zone, item, &cancel_state);
	oz_unlock(cancel_state);
	return was_held ? 0 : oz_fail(-ENOENT, "cannot withdraw '%s': this client does not export it", name);
}

int oz_link_withdraw(struct oz_zone *zone, const char *name)
{
	return oz_result(withdraw_by_name(zone, name));
}

static struct oz_link_item *next_of_plugin(struct oz_zone *zone, const struct oz_plugin *plugin,
					   const struct oz_link_item *after)
{
	struct oz_link_item *item;

	for (oz_symbol symbol = after ? after->info.symbol + 1 : 1;
	     (item = oz_symbol_known(zone, symbol)); symbol++) {
		if (item->export.is_held && item->export.plugin == plugin)
			break;
	}
	return item;
}

void oz_export_withdraw_plugin(struct oz_zone *zone, const struct oz_plugin *plugin)
{
	OZ_NO_CANCEL;
	int cancel_state = oz_lock();
	struct oz_link_item *first, *item;

	/* This repeats because a call in flight may export more. */
	while ((first = next_of_plugin(zone, plugin, NULL))) {
		for (item = first; item; item = next_of_plugin(zone, plugin, item))
			close_export(zone, item);
		for (item = first; item; item = next_of_plugin(zone, plugin, item))
			withdraw(zone, item, &cancel_state);
	}
	oz_unlock(cancel_state);
}
