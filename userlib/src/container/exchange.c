// SPDX-License-Identifier: MIT
/* Exchanging two values of a zone, so that the contents of their containers stay where they are. */
#include "container/private.h"

/* The storage that belongs to @from is to belong to @to. With no @to, it is only recorded. */
struct rerooting {
	struct oz_tx *tx;
	oz_ref from;
	oz_ref to;
	int error;
	bool has_storage;
};

static void reroot_block(struct rerooting *work, struct oz_storage_ *head)
{
	if (work->to)
		head->root = work->to;
	else if (!work->error)
		work->error = oz_tx_record_write(work->tx, &head->root, sizeof(head->root));
	work->has_storage = true;
}

static void reroot(const struct oz_cursor *container, void *arg)
{
	struct rerooting *work = arg;
	struct oz_storage chunk;
	struct oz_parts parts;

	if (!oz_contents_open(container, work->from, &parts))
		return;
	for (uint32_t i = 0; i < parts.storage.chunks; i++) {
		if (oz_chunk_open(container->zone, &parts.storage, i, &chunk))
			reroot_block(work, chunk.head);
	}
	reroot_block(work, parts.storage.head);
	if (container->kind != OZ_TEXT)
		oz_parts_visit(&parts, reroot, work);
}

static int exchange(struct oz_zone *zone, uint32_t kind, void *one, void *other)
{
	struct rerooting works[2] = { { .tx = oz_tx_of(zone) }, { .tx = oz_tx_of(zone) } };
	void *const places[2] = { one, other };
	struct oz_cursor values[2];
	struct oz_site sites[2];
	int ret = 0;

	for (int side = 0; !ret && side < 2; side++) {
		ret = oz_check_writable(zone, places[side]) ?: oz_site_find(zone, places[side], kind, &sites[side]);
		values[side] = oz_cursor_of(zone, ret ? 0 : sites[side].kind, places[side]);
	}
	if (ret || one == other)
		return ret;
	if (sites[0].kind != sites[1].kind)
		return oz_fail(-EINVAL, "cannot exchange a %s and a %s", oz_kind_text(zone, sites[0].kind).text,
			       oz_kind_text(zone, sites[1].kind).text);

	for (int side = 0; !ret && side < 2; side++) {
		works[side].from = sites[side].root;
		ret = oz_will_overwrite(&values[side]);
		if (!ret && works[side].tx && sites[0].root != sites[1].root)
			oz_value_visit(&values[side], reroot, &works[side]);
		ret = ret ? ret : works[side].error;
	}
	for (int side = 0; !ret && side < 2 && (works[0].has_storage || works[1].has_storage); side++)
		ret = oz_tx_add_flags(works[side].tx, sites[side].root, OZ_NOTED_TRADED);
	if (ret)
		return ret;
	for (int side = 0; side < 2 && sites[0].root != sites[1].root; side++) {
		works[side].to = sites[!side].root;
		oz_value_visit(&values[side], reroot, &works[side]);
	}
	oz_swap_besides_locks(&values[0], other);
	return 0;
}

int oz_exchange(struct oz_zone *zone, uint32_t kind, void *one, void *other)
{
	return oz_result(exchange(zone, kind, one, other));
}
