/* SPDX-License-Identifier: MIT */
/* Symbols: what the zone records of each, and what this process keeps beside that. */
#ifndef OZ_LINK_PRIVATE_H
#define OZ_LINK_PRIVATE_H

#include <objzone/link.h>

#include "rpc/private.h"
#include "type/private.h"

struct oz_plugin;

/* Room for the longest signature. */
#define OZ_SIGNATURE_SIZE ((OZ_ARGS_MAX + 1) * sizeof("function, "))

/**
 * struct oz_binding - how a symbol's record begins; its name and signature follow
 * @word: high 32 bits: the exporter, who may be dead. Low 32 bits: the place, which is the
 *	number of a function's port, or a variable's handle. A place of 0 means unbound.
 * @object: a ref to a variable's object; written before the place
 * @is_imported: oz_link() reports it if it is unbound
 * @claimant: 0, or a client that is about to export it; see claim()
 */
struct oz_binding {
	union oz_pair word;
	union oz_pair object;
	_Atomic uint32_t is_imported;
	_Atomic uint32_t claimant;
};

_Static_assert(sizeof(struct oz_binding) == 24, "one layout in both widths");

/* In an export's @calls. */
#define OZ_EXPORT_OPEN	1U
#define OZ_EXPORT_CALL	2U

/**
 * struct oz_export - this client's side of a symbol; changed under oz_lock()
 * @calls: OZ_EXPORT_CALL for each call in flight, and OZ_EXPORT_OPEN if more may begin.
 *	This field needs no lock.
 * @function: NULL for a variable. This and the next two are constant while @is_held.
 * @arg: its last argument
 * @plugin: whose it is, or NULL
 * @is_held: from the export until the end of its withdrawal
 * @withdrawers: threads that are waiting for @calls
 */
struct oz_export {
	_Atomic uint32_t calls;
	oz_function *function;
	void *arg;
	struct oz_plugin *plugin;
	bool is_held;
	uint32_t withdrawers;
};

/**
 * struct oz_link_item - this process's copy of a symbol
 * @info: the public part, which never changes
 * @export: see above
 * @args: what @info points to
 * @text: the name and the signature, as in the record
 */
struct oz_link_item {
	struct oz_symbol_info info;
	struct oz_export export;
	uint32_t args[OZ_ARGS_MAX];
	char text[];
};

/**
 * struct oz_frame - a linked function or a plug-in's hook that this thread is inside
 * @outer: the one that it was already inside, or NULL
 * @export: NULL for a hook
 * @plugin: or NULL
 * @failures: oz_failures on entry
 * @interrupt: the outer code's watch, which does not apply inside
 */
struct oz_frame {
	struct oz_frame *outer;
	struct oz_export *export;
	struct oz_plugin *plugin;
	uint32_t failures;
	struct oz_interrupt interrupt;
};

/**
 * struct oz_link_thread - what the layer knows of one thread
 * @frame: the innermost linked function or plug-in hook that it is running
 * @chain: that of the innermost call from another client that it is running, or 0
 * @serving: how many calls from other clients it is inside
 * @serves: it runs linked calls to this client while it waits for one of its own
 * @has_chosen: oz_link_reenter() has set @serves
 * @has_served: it has served or exported, which sets @serves unless it has chosen
 */
struct oz_link_thread {
	struct oz_frame *frame;
	uint64_t chain;
	uint16_t serving;
	bool serves;
	bool has_chosen;
	bool has_served;
};

extern _Thread_local struct oz_link_thread oz_link_thread;

/**
 * struct oz_link - the layer's state
 * @symbols: those read so far; first, for the registry's functions
 * @own_port: where this client takes calls to its functions, once it has exported one
 */
struct oz_link {
	struct oz_registry symbols;
	struct oz_port *_Atomic own_port;
};

static inline struct oz_link *oz_link_of(const struct oz_zone *zone)
{
	return oz_layer_peek(zone, OZ_LAYER_LINK);
}

/* A symbol that this process has already read, or NULL. */
static inline struct oz_link_item *oz_symbol_known(const struct oz_zone *zone, oz_symbol symbol)
{
	return oz_registry_known(oz_layer_peek(zone, OZ_LAYER_LINK), symbol);
}

static inline void oz_frame_leave(const struct oz_frame *frame)
{
	oz_link_thread.frame = frame->outer;
	oz_interrupt = frame->interrupt;
}

/* Be inside a frame until the end of the scope. */
#define OZ_FRAME(name, export, plugin)								\
	struct oz_frame name OZ_CLEANUP(oz_frame_leave) = {					\
		oz_link_thread.frame, export, plugin, oz_failures, oz_interrupt			\
	};											\
	oz_link_thread.frame = &(name);								\
	oz_interrupt.is_wanted = NULL

/* export.c */
void oz_variables_unbind(struct oz_zone *zone, bool (*has_ended)(oz_ref object, const void *arg), const void *arg);
void oz_export_withdraw_plugin(struct oz_zone *zone, const struct oz_plugin *plugin);

/* local_call.c */
int oz_frame_fail(const struct oz_frame *frame, const char *what, const char *name) OZ_FAILS;
int oz_local_call(struct oz_link_item *item, const union oz_value *args, union oz_value *result);

/* marshal.c */
int oz_values_pack(struct oz_zone *zone, struct oz_message *message, const uint32_t *kinds,
		   const union oz_value *values, uint32_t count, uint32_t *stamp);
int oz_values_unpack(struct oz_zone *zone, const struct oz_message *message, uint32_t stamp, uint32_t skip,
		     const uint32_t *kinds, union oz_value *values, uint32_t count, char **copy);

/* remote_call.c */
int oz_link_prepare_port(struct oz_zone *zone, uint32_t number);
struct oz_port *oz_link_own_port(struct oz_zone *zone);
int oz_do_link_serve(struct oz_zone *zone, int timeout_ms);
void oz_link_wake_callers(struct oz_zone *zone, oz_symbol symbol);
int oz_remote_call(struct oz_zone *zone, struct oz_link_item *item, const union oz_value *args,
		   union oz_value *result, int timeout_ms);

/* signature.c */
int oz_signature_parse(const char *text, struct oz_symbol_info *info, uint32_t args[OZ_ARGS_MAX],
		       char canonical[OZ_SIGNATURE_SIZE]);

/* symbol.c */
extern const struct oz_registry_kind oz_symbol_kind;

struct oz_link_item *oz_symbol_get(struct oz_zone *zone, oz_symbol symbol);
struct oz_link_item *oz_symbol_find(struct oz_zone *zone, const char *name);
struct oz_link_item *oz_symbol_add(struct oz_zone *zone, const char *name, const char *signature);
bool oz_variable_fits(const struct oz_field *value, oz_handle variable,
		      const struct objzone_block *object);
bool oz_binding_holds(struct oz_zone *zone, const struct oz_link_item *item, uint64_t word, oz_ref ref);
uint64_t oz_binding_read(struct oz_zone *zone, const struct oz_link_item *item,
			 struct oz_binding *binding, oz_ref *ref);
int oz_symbol_place(struct oz_zone *zone, struct oz_link_item *item, uint32_t *place, oz_ref *object);
int oz_symbol_fail_unbound(const struct oz_link_item *item) OZ_FAILS;

static inline struct oz_binding *oz_binding_of(const struct oz_zone *zone, const struct oz_link_item *item)
{
	return oz_registry_state(zone, &oz_symbol_kind, item->info.symbol);
}

#endif /* OZ_LINK_PRIVATE_H */
