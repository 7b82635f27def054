// SPDX-License-Identifier: MIT
/*
 * An owned object that a call is carrying ends with that call, and a save has no calls. So it is left
 * out, unless a name or a described link leads to it, which shows that it is more than an argument.
 */
#include "save/still.h"
#include "value/private.h"

struct search {
	struct oz_still *still;
	bool has_found_more;
};

/* So far, only gifts have been struck off. */
static void keep(struct search *search, oz_handle byte)
{
	struct objzone_block *object = oz_listing_find(search->still, byte);

	if (object && !object->status) {
		object->status = OBJZONE_BLOCK_LIVE;
		search->has_found_more = true;
	}
}

static int keep_linked(const struct oz_link_at *link, void *search)
{
	keep(search, link->target);
	return 0;
}

static int keep_named(struct search *search)
{
	struct objzone_entry entry = { .space = 0 };
	int ret;

	while (!(ret = oz_backend_call(search->still->zone, OBJZONE_IOC_NAME_NEXT, &entry))) {
		keep(search, entry.handle);
		oz_pause_renew(&search->still->pause);
	}
	return ret == -ENOENT ? 0 : oz_fail_call(search->still->zone, ret, "read the zone's names");
}

int oz_gifts_strike(struct oz_still *still)
{
	struct search search = { still, false };
	const struct oz_payload_visitor visitor = { .link = keep_linked, .arg = &search };
	const oz_ref *gifts = still->gifts.items;
	struct objzone_block *object;
	int ret;

	for (uint32_t i = 0; i < still->gifts.count; i++) {
		object = oz_listing_find_ref(still, gifts[i]);
		if (object) {
			object->status = 0;
			search.has_found_more = true;
		}
	}
	ret = search.has_found_more ? keep_named(&search) : 0;

	/* A gift that is kept may lead to another. */
	while (!ret && search.has_found_more) {
		search.has_found_more = false;
		oz_for_each_listed(object, still) {
			oz_pause_renew(&still->pause);
			if (!ret)
				ret = oz_payload_visit(still->zone, object, &visitor);
		}
	}
	return ret;
}
