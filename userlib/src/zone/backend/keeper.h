/* SPDX-License-Identifier: MIT */
/* The library's side of a keeper, for the files that make up that back end. */
#ifndef OZ_ZONE_KEEPER_H
#define OZ_ZONE_KEEPER_H

#include "zone/private.h"
#include "zone/backend/protocol.h"

/**
 * struct oz_keeper - a client's way to its keeper, as the zone's backend_state
 * @socket_id: that of the zone's descriptor
 * @info: as when the client attached
 * @mailbox: NULL until then. The mapping keeps the client alive, and a child does not inherit it.
 * @lock: one thread at a time uses the mailbox's requests. It is the innermost lock.
 * @posted: our own count of them; under @lock
 * @error: why the mailbox can no longer be used, or 0; under @lock
 * @stuck_at: 0, or OZ_STUCK_AT and the heartbeat at which the keeper was found to be stuck
 * @tickets: counts the sleeps
 * @salvaged: NULL, or what a dead keeper has left
 */
struct oz_keeper {
	uint64_t socket_id;
	struct objzone_info info;

	struct oz_mailbox *mailbox;
	struct oz_os_mutex lock;
	uint32_t posted;
	int error;
	_Alignas(8) _Atomic uint64_t stuck_at;
	_Atomic uint32_t tickets;
	struct oz_local *_Atomic salvaged;
};

#define OZ_STUCK_AT (1ULL << 32)

/* The places of the zone's @held descriptors. */
enum oz_held_file { OZ_HELD_ZONE, OZ_HELD_LEDGER, OZ_HELD_NAME, OZ_HELD_FILES };

static inline struct oz_keeper *oz_keeper_of(const struct oz_zone *zone)
{
	return zone->backend_state;
}

static inline bool oz_keeper_owns_fd(const struct oz_zone *zone)
{
	return oz_keeper_of(zone) && oz_os_file_id(zone->fd) == oz_keeper_of(zone)->socket_id;
}

/* -1 if there is none, or the program has closed it. */
static inline int oz_held_fd(const struct oz_zone *zone, enum oz_held_file which)
{
	int fd = zone->held[which].fd;

	return zone->held[which].id && oz_os_file_id(fd) == zone->held[which].id ? fd : -1;
}

/* The zone's status is the start of the ledger. */
static inline const struct oz_ledger *oz_ledger_of(const struct oz_zone *zone)
{
	return (const void *)zone->status;
}

/* greeting.c; these are as os/ is, but for the last */
int oz_keeper_greet(int fd, struct oz_hello *hello, int passed);
int oz_keeper_hear(int fd, uint32_t command, int timeout_ms, struct oz_welcome *welcome);
int oz_keeper_hear_files(struct oz_zone *zone, uint32_t command, int timeout_ms,
			 int (*take)(struct oz_zone *zone, const struct oz_welcome *welcome, const int *fds));
void oz_keeper_hold(struct oz_zone *zone, enum oz_held_file which, int fd);
int oz_fail_keeper(const struct oz_welcome *welcome) OZ_FAILS;

/* mailbox.c */
int oz_mailbox_miss(const struct oz_zone *zone);
int oz_mailbox_call(struct oz_zone *zone, unsigned int command, void *arg, bool is_brief);
int oz_mailbox_sleep(struct oz_zone *zone, struct oz_sleep *sleep, bool is_cancellable);

/* rendezvous.c; these explain their failures */
int oz_keeper_bind(struct oz_zone *zone, const struct objzone_bind *bind);
int oz_keeper_publish(struct oz_zone *zone, const struct objzone_bind *wanted);
int oz_keeper_remove(const char *name);
int oz_keeper_list(struct oz_array *zones);
bool oz_keeper_has_zone(const char *name);

/* salvage.c */
int oz_salvage_call(struct oz_zone *zone, unsigned int command, void *arg);

#endif /* OZ_ZONE_KEEPER_H */
