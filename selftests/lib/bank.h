/* SPDX-License-Identifier: GPL-2.0 */
/* A world whose whole state follows from its count of trades, so that half a trade shows. */
#ifndef BANK_H
#define BANK_H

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

static inline struct bank *bank_in(struct oz_zone *zone)
{
	struct bank *bank = oz_ptr(zone, oz_name_find(zone, "bank"));

	MUST(bank);
	return bank;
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

static inline void trade(struct oz_zone *zone, struct bank *bank)
{
	struct oz_tx *tx = must_begin(zone, &bank->lock);

	pay(zone, tx, bank);
	if (bank->guild)
		deliver(zone, oz_ptr(zone, bank->guild), bank->seller);
	MUST(!oz_tx_commit(tx));
}

static inline struct bank *bank_create(struct oz_zone *zone, bool has_guild)
{
	struct bank *bank = oz_ptr(zone, oz_name_find_or_create(zone, "bank", 0, sizeof(*bank), NULL, NULL));

	MUST(bank);
	bank->buyer = FORTUNE;
	bank->guild = has_guild ? oz_handle_of(zone, guild_alloc(zone, 0)) : 0;
	trade(zone, bank);
	return bank;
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
	if (!guild)
		return true;
	ranks = oz_list_get(zone, &guild->ranks, sizeof(*ranks), &count);
	return text_is(zone, &guild->motto, text, text_for(n * 37, text)) && count == 1 && *ranks == n &&
	       oz_map_count(zone, &guild->stock) == 1 && oz_map_get(zone, &guild->stock, &(int64_t){ n }, 8, &entry) == 1 &&
	       item_is(zone, entry.value, n);
}

/* Whether the zone has nothing but what the bank leads to. */
static inline bool bank_has_no_leak(struct oz_zone *zone, const struct bank *bank)
{
	uint32_t n = bank->seller, storage = 2 + !!(n * 37 % 200) + !!(n % 200) + !!(n % 4);
	const struct guild *guild = oz_ptr(zone, bank->guild);
	struct oz_contents_ stock;

	if (guild && oz_contents_open_(oz_ptr(zone, 1), (uint32_t)stat_of(zone).size, guild->stock.storage, OZ_MAP, &stock))
		storage += oz_chunks_of_(&stock);
	return stat_of(zone).objects == 2U + !!bank->guild && count_storage(zone) == (bank->guild ? storage : 0);
}

static inline int add_if_log(const struct oz_block_info *block, void *count)
{
	*(uint32_t *)count += block->type == OZ_TYPE_LOG;
	return 0;
}

static inline uint32_t count_log_chunks(struct oz_zone *zone)
{
	uint32_t count = 0;

	MUST(!oz_block_foreach(zone, add_if_log, &count));
	return count;
}

#endif /* BANK_H */
