/* SPDX-License-Identifier: MIT */
/*
 * Sleeping until another client acts or leaves. Every wait has one shape:
 *
 *	oz_waiter_look(), and oz_gate_arm() if there is a gate;
 *	test what is awaited, and whether the client who is to bring it is alive;
 *	oz_waiter_sleep(), which returns at once if anything changed since the first step.
 */
#ifndef OZ_WAIT_H
#define OZ_WAIT_H

#include "zone/pin.h"

#define OZ_WAKE_ALL UINT32_MAX

struct oz_slot;

/**
 * struct oz_waiter - the state of one wait, through all its sleeps
 * @zone: the zone
 * @timeout_ms: as the caller gave it
 * @deadline: 0 until it first sleeps, so that a short wait reads no clock
 * @departures: the zone's count when it last looked
 * @meanwhile: NULL, or how a caller passes the time until its call is over
 */
struct oz_waiter {
	struct oz_zone *zone;
	int timeout_ms;
	uint64_t deadline;
	uint32_t departures;
	int (*meanwhile)(struct oz_waiter *waiter, struct oz_port *port, struct oz_slot *slot);
};

/* Those that take an action fail through oz_fail(); the others return a negative errno. */
uint64_t oz_deadline(int timeout_ms);
int oz_need_status(struct oz_zone *zone, const char *action);
int oz_enrol_slowly(struct oz_zone *zone, const char *action);
bool oz_client_is_alive(struct oz_zone *zone, uint32_t client);
bool oz_waiter_is_late(struct oz_waiter *waiter);
int oz_waiter_sleep(struct oz_waiter *waiter, const _Atomic uint32_t *word, uint32_t value);
int oz_waiter_nap(struct oz_waiter *waiter, const _Atomic uint32_t *word, uint32_t value);
int oz_waiter_outlive(struct oz_waiter *waiter, uint32_t client);
int oz_wake(struct oz_zone *zone, const _Atomic uint32_t *word, uint32_t count, uint32_t flags);

/* Make sure that this client may put its id in the zone. */
static inline int oz_enrol(struct oz_zone *zone, const char *action)
{
	if (likely(atomic_load_explicit(&zone->enrolled, memory_order_relaxed)))
		return 0;
	return oz_enrol_slowly(zone, action);
}

static inline uint32_t oz_departures(const struct oz_zone *zone)
{
	return atomic_load_explicit(&zone->anchor->departures, memory_order_acquire);
}

static inline void oz_waiter_look(struct oz_waiter *waiter)
{
	waiter->departures = oz_departures(waiter->zone);
}

/* Whether @size bytes at @address are in the whole zone's mapping, and aligned for words. */
static inline bool oz_maps_words(const struct oz_zone *zone, const void *address, size_t size)
{
	uintptr_t offset = (uintptr_t)address - (uintptr_t)zone->mapping.base;

	return size <= zone->mapping.size && offset <= zone->mapping.size - size &&
	       !(offset % sizeof(uint32_t));
}

/* The same, or in a view's window. */
static inline bool oz_holds_words(const struct oz_zone *zone, const void *address, size_t size)
{
	if (likely(!zone->view))
		return oz_maps_words(zone, address, size);
	return !((uintptr_t)address % sizeof(uint32_t)) && oz_view_handle_of(zone->view, address, size);
}

/* Returns the value to sleep on. */
static inline uint32_t oz_gate_arm(_Atomic uint32_t *gate)
{
	return atomic_fetch_or(gate, OBJZONE_GATE_ARMED) | OBJZONE_GATE_ARMED;
}

/* What is awaited must have been stored with sequential consistency, or under the waiter's mutex. */
static inline int oz_gate_open(struct oz_zone *zone, _Atomic uint32_t *gate, uint32_t count)
{
	if (likely(!(atomic_load(gate) & OBJZONE_GATE_ARMED)))
		return 0;
	return oz_wake(zone, gate, count, OBJZONE_WAKE_GATE);
}

static inline void oz_relax(void)
{
#if defined(__i386__) || defined(__x86_64__)
	__builtin_ia32_pause();
#endif
}

#endif /* OZ_WAIT_H */
