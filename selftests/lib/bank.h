/* SPDX-License-Identifier: GPL-2.0 */
/* A world whose whole state follows from its count of trades, so that half a trade shows. */
#ifndef BANK_H
#define BANK_H

#include <objzone/arena.h>
#include <objzone/contents.h>
#include <objzone/name.h>
#include <objzone/tx.h>

#include "guild.h"

#define FORTUNE		1000000
#define TOKEN_SIZE	40

struct bank {
	int32_t buyer;
	struct oz_txlock lock;
	int32_t seller;
	oz_handle token;
	oz_handle guild;
};

/* What a trade changes by the calls for whole objects, names, owners and arenas. */
struct realm {
	oz_arena town;
	oz_handle crown;
	oz_handle chronicle;
	oz_handle heralds[2];
};

#define REALM_OBJECTS 7

static inline struct bank *bank_in(struct oz_zone *zone)
{
	struct bank *bank = oz_ptr(zone, oz_name_find(zone, "bank"));

	MUST(bank);
	return bank;
}

/* NULL if the bank has none. */
static inline struct realm *realm_in(struct oz_zone *zone)
{
	return oz_ptr(zone, oz_name_find(zone, "realm"));
}

static inline struct oz_tx *must_begin(struct oz_zone *zone, struct oz_txlock *lock)
{
	struct oz_tx *tx = oz_tx_begin(zone, lock, -1);

	MUST(tx);
	return tx;
}

/* Writes, an allocation and a free. The range that it touches has the lock in it. */
static inline void pay(struct oz_zone *zone, struct oz_tx *tx, struct bank *bank)
{
	MUST(!oz_tx_touch(tx, bank, sizeof(*bank)) && !oz_tx_free(tx, bank->token));
	bank->buyer--;
	bank->token = oz_tx_alloc(tx, TOKEN_SIZE, 0);
	MUST(bank->token);
	bank->seller++;
	paint(zone, bank->token, TOKEN_SIZE, bank->seller);
}

/* Each container gains what belongs to trade @n, and loses what belonged to the one before. */
static inline void deliver(struct oz_zone *zone, struct guild *guild, int32_t n)
{
	char text[256];

	MUST(!oz_text_set(zone, &guild->motto, text, text_for(n * 37, text)));
	MUST(oz_list_insert(zone, &guild->ranks, 0, &n, sizeof(n)) && !oz_list_resize(zone, &guild->ranks, 1));
	item_fill(zone, oz_map_put(zone, &guild->stock, &(int64_t){ n }, 8, NULL, sizeof(struct item)), n);
	MUST(oz_map_remove(zone, &guild->stock, &(int64_t){ n - 1 }, 8) == (n > 1));
}

static inline int elect(void *mayor, void *zone)
{
	*(oz_handle *)mayor = oz_arena_alloc(zone, realm_in(zone)->town, 8, 0);
	return !*(oz_handle *)mayor;
}

/* The crown moves on to a new town, and the mayor ends with the old one. The heralds' name moves too. */
static inline void govern(struct oz_zone *zone, struct oz_tx *tx, struct realm *realm, int32_t n)
{
	oz_arena left = realm->town;
	oz_handle mayor;

	MUST(!oz_tx_touch(tx, realm, sizeof(*realm)));
	realm->town = oz_arena_create(zone, 0);
	MUST(realm->town && !oz_owner_give(zone, realm->crown, realm->town) && !oz_arena_free(zone, left));
	mayor = oz_name_find_or_create(zone, "mayor", 0, sizeof(oz_handle), elect, zone);
	MUST(mayor && !oz_owner_give(zone, mayor, realm->town));

	realm->chronicle = oz_realloc(zone, realm->chronicle, 8 + n % 2 * 100, 0);
	MUST(realm->chronicle && (n == 1 || !oz_name_remove(zone, "herald")));
	MUST(!oz_free_many(zone, realm->heralds, 2) && !oz_alloc_many(zone, (size_t[]){ 8, 8 }, 2, 0, realm->heralds));
	MUST(!oz_name_publish(zone, "herald", realm->heralds[n % 2]));
}

/* All of a trade but its end. */
static inline void deal(struct oz_zone *zone, struct oz_tx *tx, struct bank *bank)
{
	pay(zone, tx, bank);
	if (bank->guild)
		deliver(zone, oz_ptr(zone, bank->guild), bank->seller);
	if (realm_in(zone))
		govern(zone, tx, realm_in(zone), bank->seller);
}

static inline void trade(struct oz_zone *zone, struct bank *bank)
{
	struct oz_tx *tx = must_begin(zone, &bank->lock);

	deal(zone, tx, bank);
	MUST(!oz_tx_commit(tx));
}

#define WITH_GUILD 1U
#define WITH_REALM 2U

static inline struct bank *bank_create(struct oz_zone *zone, unsigned int parts)
{
	struct bank *bank = oz_ptr(zone, oz_name_find_or_create(zone, "bank", 0, sizeof(*bank), NULL, NULL));

	MUST(bank);
	bank->buyer = FORTUNE;
	bank->guild = parts & WITH_GUILD ? oz_handle_of(zone, guild_alloc(zone, 0)) : 0;
	if (parts & WITH_REALM) {
		struct realm *realm = oz_ptr(zone, oz_name_find_or_create(zone, "realm", 0, sizeof(*realm), NULL, NULL));

		realm->crown = must_alloc(zone, 8, 0);
		realm->chronicle = oz_name_find_or_create(zone, "chronicle", 0, 8, NULL, NULL);
	}
	trade(zone, bank);
	return bank;
}

static inline bool realm_is_whole(struct oz_zone *zone, const struct realm *realm, int32_t n)
{
	oz_handle mayor = oz_name_find(zone, "mayor");

	return oz_owner_of(zone, realm->crown) == (int32_t)realm->town && oz_owner_of(zone, mayor) == (int32_t)realm->town &&
	       oz_owner_of(zone, *(oz_handle *)oz_ptr(zone, mayor)) == (int32_t)realm->town &&
	       oz_name_find(zone, "chronicle") == realm->chronicle && oz_size_of(zone, realm->chronicle) == 8 + n % 2 * 100 &&
	       oz_name_find(zone, "herald") == realm->heralds[n % 2] && oz_size_of(zone, realm->heralds[!(n % 2)]) == 8;
}

/* Whether it has whole trades only. */
static inline bool bank_is_whole(struct oz_zone *zone, const struct bank *bank)
{
	const struct guild *guild = oz_ptr(zone, bank->guild);
	struct oz_map_entry entry;
	int32_t n = bank->seller;
	const int32_t *ranks;
	char text[256];
	size_t count;

	if (bank->buyer + n != FORTUNE || oz_size_of(zone, bank->token) != TOKEN_SIZE ||
	    !is_painted(zone, bank->token, TOKEN_SIZE, n))
		return false;
	if (realm_in(zone) && !realm_is_whole(zone, realm_in(zone), n))
		return false;
	if (!guild)
		return true;
	ranks = oz_list_get(zone, &guild->ranks, sizeof(*ranks), &count);
	return text_is(zone, &guild->motto, text, text_for(n * 37, text)) && count == 1 && *ranks == n &&
	       oz_map_count(zone, &guild->stock) == 1 && oz_map_get(zone, &guild->stock, &(int64_t){ n }, 8, &entry) == 1 &&
	       item_is(zone, entry.value, n);
}

static inline int add_if_of_type(const struct oz_block_info *block, void *type_and_count)
{
	uint32_t *words = type_and_count;

	words[1] += block->status == OZ_BLOCK_LIVE && block->type == words[0];
	return 0;
}

static inline uint32_t count_blocks_of(struct oz_zone *zone, uint32_t type)
{
	uint32_t type_and_count[] = { type, 0 };

	MUST(!oz_block_foreach(zone, add_if_of_type, type_and_count));
	return type_and_count[1];
}

/* Whether the zone has nothing but what the bank leads to. */
static inline bool bank_has_no_leak(struct oz_zone *zone, const struct bank *bank)
{
	uint32_t n = bank->seller, storage = 2 + !!(n * 37 % 200) + !!(n % 200) + !!(n % 4);
	const struct guild *guild = oz_ptr(zone, bank->guild);
	struct oz_contents_ stock;

	if (guild && oz_contents_open_(oz_ptr(zone, 1), (uint32_t)stat_of(zone).size, guild->stock.storage, OZ_MAP, &stock))
		storage += oz_chunks_of_(&stock);
	return stat_of(zone).objects == 2U + !!bank->guild + (realm_in(zone) ? REALM_OBJECTS : 0) &&
	       count_blocks_of(zone, OZ_TYPE_ARENA) == !!realm_in(zone) && count_storage(zone) == (bank->guild ? storage : 0);
}

static inline uint32_t count_log_chunks(struct oz_zone *zone)
{
	return count_blocks_of(zone, OZ_TYPE_LOG);
}

#endif /* BANK_H */
