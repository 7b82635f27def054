/* SPDX-License-Identifier: MIT */
/* Symbols: what the zone records of each, and what this process keeps beside that. */
#ifndef OZ_SYMBOL_H
#define OZ_SYMBOL_H

#include <objzone/call.h>
#include <objzone/link.h>

#include "heap/header.h"
#include "type/registry.h"

/* Room for the longest signature. */
#define OZ_SIGNATURE_SIZE ((OZ_ARGS_MAX + 1) * sizeof("function, "))

/**
 * struct oz_binding - how a symbol's record begins; its name and signature follow
 * @word: the exporter, perhaps dead, above its place: the number of a function's port,
 *	or a variable's handle. A place of 0 is unbound.
 * @object: a ref to a variable's object; written before the place
 * @is_imported: oz_link() reports it if it is unbound
 * @zero: padding
 */
struct oz_binding {
	union oz_pair word;
	union oz_pair object;
	_Atomic uint32_t is_imported;
	uint32_t zero;
};

_Static_assert(sizeof(struct oz_binding) == 24, "one layout in both widths");

/* In an export's @calls. */
#define OZ_EXPORT_OPEN	1U
#define OZ_EXPORT_CALL	2U

/**
 * struct oz_export - this client's side of a symbol; changed under oz_lock()
 * @calls: those in flight, above a bit that admits more. No lock is needed for it.
 * @function: NULL for a variable. This and the next two are constant while @is_held.
 * @arg: its last argument
 * @plugin: whose it is, or NULL
 * @object: a ref to a variable's object until it is shut, or 0
 * @is_held: from the export until the end of its withdrawal
 * @withdrawers: threads that are waiting for @calls
 */
struct oz_export {
	_Atomic uint32_t calls;
	oz_function *function;
	void *arg;
	struct oz_plugin *plugin;
	oz_ref object;
	bool is_held;
	uint32_t withdrawers;
};

/**
 * struct oz_link_item - this process's copy of a symbol
 * @info: the public part, which never changes
 * @export: see above
 * @record: a ref to its record as last found, or 0
 * @args: behind @info
 * @text: the name and the signature, as in the record
 */
struct oz_link_item {
	struct oz_symbol_info info;
	struct oz_export export;
	_Alignas(8) _Atomic uint64_t record;
	uint32_t args[OZ_ARGS_MAX];
	char text[];
};

/**
 * struct oz_frame - a linked function or a plug-in's hook that this thread is inside
 * @outer: the one that it was already inside, or NULL
 * @export: NULL for a hook
 * @plugin: or NULL
 * @failures: the thread's count on entry
 */
struct oz_frame {
	struct oz_frame *outer;
	struct oz_export *export;
	struct oz_plugin *plugin;
	uint32_t failures;
};

static inline void oz_frame_enter(struct oz_frame *frame, struct oz_export *export,
				  struct oz_plugin *plugin)
{
	*frame = (struct oz_frame){ oz_thread.frame, export, plugin, oz_thread.failures };
	oz_thread.frame = frame;
}

static inline void oz_frame_leave(const struct oz_frame *frame)
{
	oz_thread.frame = frame->outer;
}

/* export.c */
void oz_export_drain_ended(struct oz_export *export);
void oz_export_withdraw_plugin(struct oz_zone *zone, const struct oz_plugin *plugin);

/* function.c */
int oz_frame_fail(const struct oz_frame *frame, const char *what, const char *name);
int oz_function_run(struct oz_link_item *item, const union oz_value *args, union oz_value *result);

/* marshal.c */
int oz_values_pack(struct oz_zone *zone, struct oz_message *message, const uint32_t *kinds,
		   const union oz_value *values, uint32_t count);
int oz_values_unpack(struct oz_zone *zone, const struct oz_message *message, uint32_t skip,
		     const uint32_t *kinds, union oz_value *values, uint32_t count, char **copy);

/* remote.c */
struct oz_port *oz_link_port(struct oz_zone *zone, uint32_t number);
struct oz_port *oz_link_own_port(struct oz_zone *zone);
void oz_link_rouse_callers(struct oz_zone *zone, oz_symbol symbol);
int oz_remote_call(struct oz_zone *zone, struct oz_link_item *item, const union oz_value *args,
		   union oz_value *result, int timeout_ms);

/* signature.c */
int oz_signature_parse(const char *text, struct oz_symbol_info *info, uint32_t args[OZ_ARGS_MAX],
		       char canonical[OZ_SIGNATURE_SIZE]);

/* symbol.c */
struct oz_link_item *oz_symbol_get(struct oz_zone *zone, oz_symbol symbol);
struct oz_link_item *oz_symbol_find(struct oz_zone *zone, const char *name);
struct oz_link_item *oz_symbol_add(struct oz_zone *zone, const char *name, const char *signature);
struct oz_binding *oz_binding_of(struct oz_zone *zone, struct oz_link_item *item, struct oz_pin *pin);
bool oz_variable_fits(const struct oz_field *value, oz_handle variable,
		      const struct objzone_block *object);
bool oz_binding_holds(struct oz_zone *zone, const struct oz_link_item *item, uint64_t word, oz_ref ref);
uint32_t oz_symbol_place(struct oz_zone *zone, struct oz_link_item *item, oz_ref *object);
int oz_symbol_fail_unbound(const struct oz_link_item *item);

#endif /* OZ_SYMBOL_H */
