/* SPDX-License-Identifier: MIT */
/*
 * Access to 64-bit words that processes of both widths share. The loads here acquire and the
 * stores release. In halves, the high one carries that order for both.
 */
#ifndef OZ_BASE_ATOMICS_H
#define OZ_BASE_ATOMICS_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

_Static_assert(ATOMIC_LLONG_LOCK_FREE == 2, "a lock would not be shared between processes");
_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "zones are little-endian");

/* Some 32-bit CPUs are far quicker at two halves than at the whole. The low half is first. */
union oz_pair {
	_Alignas(8) _Atomic uint64_t whole;
	_Atomic uint32_t halves[2];
};

/*
 * In a 32-bit process, the result may mix the halves of two values. So use it only where no
 * other process writes, or where a compare-and-swap goes on to confirm it.
 */
static inline uint64_t oz_pair_peek(const union oz_pair *pair)
{
	uint64_t high;

	if (sizeof(void *) == sizeof(*pair))
		return atomic_load_explicit(&pair->whole, memory_order_acquire);
	high = atomic_load_explicit(&pair->halves[1], memory_order_acquire);
	return high << 32 | atomic_load_explicit(&pair->halves[0], memory_order_relaxed);
}

/* Like comparing oz_pair_peek(), but a 32-bit compiler needs no stack for it. */
static inline bool oz_pair_is(const union oz_pair *pair, const uint64_t *value)
{
	if (sizeof(void *) == sizeof(*pair))
		return oz_pair_peek(pair) == *value;
	return __builtin_expect(atomic_load_explicit(&pair->halves[1], memory_order_acquire) == *value >> 32, 1) &&
	       atomic_load_explicit(&pair->halves[0], memory_order_relaxed) == (uint32_t)*value;
}

/* The high half changes last, because that is where a header's word has its state. */
static inline void oz_pair_store(union oz_pair *pair, uint64_t value)
{
	if (sizeof(void *) == sizeof(*pair)) {
		atomic_store_explicit(&pair->whole, value, memory_order_release);
		return;
	}
	atomic_store_explicit(&pair->halves[0], (uint32_t)value, memory_order_release);
	atomic_store_explicit(&pair->halves[1], (uint32_t)(value >> 32), memory_order_release);
}

#endif /* OZ_BASE_ATOMICS_H */
