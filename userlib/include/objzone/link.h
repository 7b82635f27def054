/* SPDX-License-Identifier: MIT */
/*
 * Run-time linking. A function pointer means nothing in another process, so objects
 * hold symbols: numbers that stand for a name and a signature in every process of a
 * zone, and in its saves. At most one client at a time exports each.
 *
 * A function's signature is like "i32(handle, float)" or "void()", in the names of
 * oz_kind_name(). A variable's is what oz_kind_parse() takes, like "float[4]". A name
 * keeps its first signature for the life of the zone.
 */
#ifndef OBJZONE_LINK_H
#define OBJZONE_LINK_H

#include <objzone/type.h>

OZ_BEGIN_

/* 1 for a zone's first symbol, 2 for its second, and so on. 0 is none. */
typedef uint32_t oz_symbol;

#define OZ_SYMBOL_MAX	262144	/* symbols in a zone */
#define OZ_ARGS_MAX	16	/* arguments of one function */
#define OZ_LINK_DEPTH	64	/* calls from other clients that one thread runs inside each other */

/* Many engines have macros of these names. */
#pragma push_macro("i8")
#undef i8
#pragma push_macro("u8")
#undef u8
#pragma push_macro("i16")
#undef i16
#pragma push_macro("u16")
#undef u16
#pragma push_macro("i32")
#undef i32
#pragma push_macro("u32")
#undef u32
#pragma push_macro("i64")
#undef i64
#pragma push_macro("u64")
#undef u64
#pragma push_macro("f32")
#undef f32
#pragma push_macro("f64")
#undef f64

/* An argument or a result, in the member for its kind. */
union oz_value {
	int8_t i8;
	uint8_t u8;
	int16_t i16;
	uint16_t u16;
	int32_t i32;
	uint32_t u32;
	int64_t i64;
	uint64_t u64;
	float f32;
	double f64;
	uint8_t flag;		/* OZ_BOOL */
	struct oz_vec3 vec3;
	const char *string;	/* OZ_STRING as an argument; not NULL */
	char *new_string;	/* OZ_STRING as a result: from malloc(), for the caller to free; see runtime.h */
	oz_handle handle;
	oz_ref ref;
	oz_symbol function;
	uint32_t reserved[4];
};

#pragma pop_macro("i8")
#pragma pop_macro("u8")
#pragma pop_macro("i16")
#pragma pop_macro("u16")
#pragma pop_macro("i32")
#pragma pop_macro("u32")
#pragma pop_macro("i64")
#pragma pop_macro("u64")
#pragma pop_macro("f32")
#pragma pop_macro("f64")

/* Returns 0, or -1 with errno set. An exception ends the call too, but longjmp() would skip the clean-up. */
typedef int oz_function(const union oz_value *args, union oz_value *result, void *arg);

/**
 * oz_link_import() - get a function's or a variable's symbol, exported yet or not
 * @zone: the zone. A read-only client only gets symbols that there are.
 * @name: UTF-8, at most OZ_NAME_MAX bytes
 * @signature: or NULL to accept the one that the name already has
 *
 * Return: the symbol, or 0. errno is EPROTOTYPE if the name has another signature.
 */
OZ_API oz_symbol oz_link_import(struct oz_zone *zone, const char *name, const char *signature);

/**
 * oz_link_unimport() - stop oz_link() from asking for a name, until it is imported again
 * @zone: the zone
 * @name: one that is misspelt or no longer used. Its symbol goes on working.
 *
 * Return: 0, or -1 with errno ENOENT.
 */
OZ_API int oz_link_unimport(struct oz_zone *zone, const char *name);

/**
 * oz_link_find() - the symbol that has a name, without making oz_link() ask for it
 * @zone: the zone
 * @name: the name
 *
 * Return: the symbol, or 0 with errno ENOENT.
 */
OZ_API oz_symbol oz_link_find(struct oz_zone *zone, const char *name);

/**
 * oz_link_export() - bind a name to a function, until this client withdraws it or leaves
 * @zone: the zone
 * @name: as for oz_link_import()
 * @signature: a function's
 * @function: any thread may run it. Other clients' calls need oz_link_serve().
 * @arg: its last argument
 *
 * Return: 0, or -1 with errno EPROTOTYPE, or EEXIST if the name is exported already.
 */
OZ_API int oz_link_export(struct oz_zone *zone, const char *name, const char *signature,
			  oz_function *function, void *arg);

/**
 * oz_link_export_variable() - bind a name to bytes of an object, likewise
 * @zone: the zone
 * @name: as for oz_link_import()
 * @signature: a variable's
 * @variable: the handle of its first byte. Freeing the object also unbinds it.
 *
 * Return: as oz_link_export().
 */
OZ_API int oz_link_export_variable(struct oz_zone *zone, const char *name, const char *signature,
				   oz_handle variable);

/**
 * oz_link_withdraw() - unbind one of this client's exports, and wait for its calls to end
 * @zone: the zone
 * @name: the name. Its symbol stays, and the next export binds it again.
 *
 * Return: 0, or -1 with errno ENOENT (this client does not export it) or EDEADLK
 * (this thread is inside it).
 */
OZ_API int oz_link_withdraw(struct oz_zone *zone, const char *name);

/**
 * struct oz_symbol_info - a symbol. The library owns it, and may add members at its end.
 * @name: its name
 * @signature: with a space after each comma, and no other
 * @symbol: its number
 * @is_variable: 1 or 0
 * @value: the kind, size and count of a variable, or the kind of a result; 0 is void
 * @arg_count: of a function
 * @args: their kinds
 */
struct oz_symbol_info {
	const char *name;
	const char *signature;
	oz_symbol symbol;
	uint32_t is_variable;
	struct oz_field value;
	uint32_t arg_count;
	const uint32_t *args OZ_PADDED_(void *);
};

/**
 * oz_link_symbol() - describe a symbol
 * @zone: the zone
 * @symbol: the symbol. To list them all, count up from 1.
 *
 * Return: a description that lasts until oz_close(), or NULL with errno ENOENT.
 */
OZ_API const struct oz_symbol_info *oz_link_symbol(struct oz_zone *zone, oz_symbol symbol);

/**
 * oz_link_exporter() - who exports a symbol
 * @zone: the zone
 * @symbol: the symbol
 *
 * Return: a client id, 0 if it is unbound, or -1.
 */
OZ_API int32_t oz_link_exporter(struct oz_zone *zone, oz_symbol symbol);

/**
 * oz_link() - connect to every exporter, and list what is imported and still unbound
 * @zone: the zone. Imports count whoever made them, and from before a save too.
 * @missing: NULL, or a function to call for each such symbol
 * @arg: its last argument
 *
 * A call connects by itself, so this step is for learning of all gaps at once.
 *
 * Return: 0 if nothing is missing, or -1. errno is ENOLINK if something is, and the
 * message names the first few.
 */
OZ_API int oz_link(struct oz_zone *zone,
		   void (*missing)(const struct oz_symbol_info *symbol, void *arg), void *arg);

/**
 * oz_link_call() - call a function: directly if this client exports it, else by a port
 * @zone: the zone
 * @function: its symbol
 * @args: of the kinds in its signature
 * @count: how many there are
 * @result: or NULL to discard it
 * @timeout_ms: the longest to wait for another client; negative for no limit
 *
 * See oz_link_reenter() for what this thread does while it waits.
 *
 * Return: 0 or -1. It did not run if errno is ENOLINK (unbound), EPROTOTYPE (@count, or
 * a variable) or EAGAIN (the exporter's queue stayed full); a function that fails with
 * one of those gives ECANCELED. Others are the function's own, ENOENT (no such symbol),
 * ELOOP (past OZ_LINK_DEPTH), ETIMEDOUT and ECONNRESET (the exporter died).
 */
OZ_API int oz_link_call(struct oz_zone *zone, oz_symbol function, const union oz_value *args,
			size_t count, union oz_value *result, int timeout_ms);

/**
 * oz_link_serve() - run one call from another client, on any number of threads
 * @zone: the zone
 * @timeout_ms: the longest to wait for one; negative for no limit
 *
 * Return: 0, also if the function failed, or -1 with errno ETIMEDOUT.
 */
OZ_API int oz_link_serve(struct oz_zone *zone, int timeout_ms);

/* How a thread starts: it runs incoming calls once it has exported a function or served. */
#define OZ_REENTER_AUTO 2

/**
 * oz_link_reenter() - say whether this thread runs incoming calls while it waits
 * @allow: 1, 0 or OZ_REENTER_AUTO, for its calls to other clients and its withdrawals, in
 *	all zones
 *
 * Callbacks need some thread that does, or that serves. A call that it runs can overrun
 * its timeout. In a transaction, a call's wait runs only that call's own callbacks.
 *
 * Return: the setting before.
 */
OZ_API int oz_link_reenter(int allow);

/**
 * oz_link_variable() - where a variable is now
 * @zone: the zone
 * @variable: its symbol
 * @object: NULL, or set to a ref to the object that holds it
 *
 * Return: its handle, or 0 with errno ENOLINK (unbound) or EPROTOTYPE (a function).
 */
OZ_API oz_handle oz_link_variable(struct oz_zone *zone, oz_symbol variable, oz_ref *object);

OZ_END_

#endif /* OBJZONE_LINK_H */
