/* SPDX-License-Identifier: GPL-2.0 */
/* What the Windows programs of these tests and their Linux host agree on. */
#ifndef WINE_PROTOCOL_H
#define WINE_PROTOCOL_H

#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <objzone/arena.h>
#include <objzone/container.h>
#include <objzone/host.h>
#include <objzone/link.h>
#include <objzone/name.h>
#include <objzone/peer.h>
#include <objzone/proxy.h>
#include <objzone/runtime.h>
#include <objzone/save.h>
#include <objzone/tx.h>
#include <objzone/view.h>

#define PATIENCE_MS 60000

/* A request's data is a struct numbers, and so is the reply's. */
enum op {
	OP_ADD_ONE,
	OP_CHECK_SHIP,		/* of the request's object, and then change it */
	OP_COUNT,		/* that many times under the ship's mutex, in a thread; then set its event */
	OP_SIGNAL,		/* send the second number to process first; 0 is the host */
	OP_KEEPER_PID,
	OP_STANDBY_PID,		/* of the keeper whose pid is the first number */
	OP_REPLACE_TEMPORARY,	/* that of a save to raced.ozs */
	OP_CALL_BACK,		/* have "front.fail" give the error of that index; whether the same arrives */
	OP_CHURN,		/* picoseconds for a step */
	OP_LISTEN,		/* the port of an echo server on the loopback */
};

struct numbers {
	int32_t first, second;
};

/* Each side has its own numbers for these. A linked function's EAGAIN, ENOLINK or EPROTOTYPE would not arrive. */
static const int errors[] = {
	EPERM, ENOSPC, ERANGE, EDEADLK, ENAMETOOLONG, ENOSYS, ELOOP, ENODATA, EPROTO, EBADMSG,
	EOVERFLOW, EILSEQ, EUSERS, EMSGSIZE, ENOTSUP, EADDRINUSE, ECONNRESET, ENOBUFS, ESHUTDOWN,
	ETIMEDOUT, ECONNREFUSED, EHOSTDOWN, EALREADY, ESTALE, EUCLEAN, EDQUOT, EMEDIUMTYPE, ECANCELED, EOWNERDEAD,
	1234,
};

#define ERRORS ((int32_t)(sizeof(errors) / sizeof(*errors)))

struct ship {
	uint8_t flag;
	oz_i64 gold;
	struct oz_text name;
	struct oz_list crew;
	struct oz_map cargo;
	struct oz_mutex mutex;
	struct oz_event event;
	struct oz_txlock lock;
};

static inline oz_type ship_type(struct oz_zone *zone)
{
	static const struct oz_field fields[] = {
		OZ_FIELD(struct ship, flag, OZ_U8),
		OZ_FIELD(struct ship, gold, OZ_I64),
		OZ_FIELD(struct ship, name, OZ_TEXT),
		OZ_FIELD(struct ship, crew, OZ_LIST_OF(OZ_I32)),
		OZ_FIELD(struct ship, cargo, OZ_MAP_OF(OZ_TEXT, OZ_I32)),
	};

	return OZ_TYPE_REGISTER(zone, "ship", struct ship, 0, fields);
}

#define CREW 5000

/* The host gives a gauge twice its @input, or fails if that is negative. */
struct gauge {
	struct oz_proxy proxy;
	int32_t shown;
	int32_t input;
};

static inline void must_at(int worked, const char *text, int line)
{
	if (worked)
		return;
	printf("# line %d: not true: %s (last error %d: %s)\n", line, text, oz_errno, oz_last_error());
	exit(1);
}

#define MUST(condition) must_at(!!(condition), #condition, __LINE__)

static inline struct numbers numbers_in(const struct oz_message *message)
{
	struct numbers numbers;

	memcpy(&numbers, message->data, sizeof(numbers));
	return numbers;
}

static inline struct oz_message message_with(uint32_t op, struct numbers numbers)
{
	struct oz_message message = { .op = op, .size = sizeof(numbers) };

	memcpy(message.data, &numbers, sizeof(numbers));
	return message;
}

static inline void count_under_mutex(struct oz_zone *zone, struct ship *ship, int times)
{
	while (times--) {
		MUST(!oz_mutex_lock(zone, &ship->mutex, PATIENCE_MS));
		/* A copy that has the flag set is torn. */
		*(volatile uint8_t *)&ship->flag = 1;
		*(volatile oz_i64 *)&ship->gold += 1;
		*(volatile uint8_t *)&ship->flag = 0;
		MUST(!oz_mutex_unlock(zone, &ship->mutex));
	}
}

#endif /* WINE_PROTOCOL_H */
