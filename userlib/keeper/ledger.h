/* SPDX-License-Identifier: MIT */
/*
 * The parts of the ledger that only keepers read. zone/backend/protocol.h has the rest.
 *
 * A keeper works in pieces, such as a request or a step of a sweep. It enters each change in the
 * journal before making it, and *commits* by emptying the journal before anyone hears of the
 * result. A successor takes back what the journal has, so a piece has either happened or not.
 * Whatever is written with ledger_write() lies on 8-byte boundaries.
 */
#ifndef KEEPER_LEDGER_H
#define KEEPER_LEDGER_H

#include <sys/types.h>

#include "zone/backend/protocol.h"

/* The module's default. */
#define MAX_CLIENTS	16384U

/* The longest piece of work gives every name a new object. */
#define MAX_CHANGES	(OZC_MAX_NAMES + 0x10000U)

#define LEDGER_BOOKS	0x1000U
#define LEDGER_CLIENTS	(OZ_LEDGER_JOURNAL + MAX_CHANGES * sizeof(struct oz_change))
#define LEDGER_OWNERS	(LEDGER_CLIENTS + MAX_CLIENTS * sizeof(struct client_record))

/* The tables of records, which are numbered from 1. */
enum table { NAMES, CLIENTS, OWNERS, TABLES };

/* How every record begins. A free one has no @key. */
struct record {
	u64 key;
	u32 detail;
	u32 next_free;
};

/* @head.key is the id of an arena. A client's has none, and is found by its struct client_record. */
struct owner_record {
	struct record head;
	u64 regions[];
};

/**
 * struct client_record - what a successor needs of a connection that is no stranger
 * @head: its key is the client's id, and its detail an enum state
 * @pid: see struct connection, for the flags too
 * @owner: the number of its struct owner_record, or 0
 * @taken: how many of its requests are finished
 * @progress: how many items of the next one are
 * @arena: the one that it has begun to free, or 0
 */
struct client_record {
	struct record head;
	pid_t pid;
	u32 owner;
	u32 taken;
	u32 progress;
	u32 arena;
	u32 width : 8;
	u32 readonly : 1;
	u32 may_publish : 1;
	u32 by_name : 1;
	u32 has_mailbox : 1;
	u32 has_lifeline : 1;
	u32 reserved : 19;
};

/* The core's counts that struct oz_ledger lacks. */
struct totals {
	u32 used;
	u32 blocks;
	u32 gaps;
	u32 sweeps_ended;
	u32 name_changes;
	u32 has_had_arenas;
	struct ozc_caches caches;
};

/* What the zone is, and why it is in a keeper. */
struct identity {
	struct objzone_zone about;
	u32 reason;
	u32 reserved;
};

/* How many records of a table have ever been used, and the first of those that is free again, or 0. */
struct table_use {
	u32 count;
	u32 first_free;
};

/**
 * struct books - the rest of the ledger's fixed part
 * @identity: as of the latest commit, like the next two
 * @totals: see above
 * @tables: by enum table
 * @socket_id: the inode of the socket in the directory; not in the journal
 * @takeovers: since a keeper last finished a round; not in the journal
 */
struct books {
	struct identity identity;
	struct totals totals;
	struct table_use tables[TABLES];
	u64 socket_id;
	u32 takeovers;
};

/* journal.c */
void journal_add_blocks(enum ozc_change change, u32 start, u32 granules, u32 count);
void journal_add_swap(u32 start, u64 old_word, u64 new_word);
void journal_roll_back(void);
void ledger_write(void *to, const void *from, size_t size);
void ledger_beat(void);
void ledger_commit(void);

/* records.c */
extern const struct ozc_ledger_ops ledger_ops;

size_t ledger_size(u32 zone_size);
struct record *record_at(enum table table, u32 number);
u32 record_add(enum table table);
void record_free(enum table table, u32 number);
u32 owner_record_of(const struct ozc_owner *owner);
struct ozc_regions regions_in(u32 owner_record);
void ledger_record_identity(void);

#endif /* KEEPER_LEDGER_H */
