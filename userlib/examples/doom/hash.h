/* SPDX-License-Identifier: MIT */
/* A game's hash is its random index, plus that of each of its objects. So their order does not count. */
#ifndef HASH_H
#define HASH_H

#include <stdint.h>

#define HASHED_FIELDS(each) each(x) each(y) each(z) each(momx) each(momy) each(angle) each(type) each(flags) each(health)

static inline uint64_t hash_step(uint64_t hash, uint32_t field)
{
	hash = (hash ^ field) * 0x9e3779b97f4a7c15ULL + 1;
	return hash ^ hash >> 32;
}

#endif /* HASH_H */
