// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Names of objects. Clients free objects without the core hearing of it, so a
 * name holds a handle and a serial, is checked against the header at every use,
 * and is dropped when it is found stale.
 */
#include "block.h"
#include "client.h"

/* Each addition checks this many names. With more than one, stale names cannot pile up. */
#define PRUNE_PER_ADD	2
/* A listing drops at most this many stale names before it lets others have the lock. */
#define PRUNE_PER_STEP	256

#define WORDS_PER_LIST	(OBJZONE_NAMED_WORDS / OZC_NAME_LISTS)

struct ozc_name {
	struct ozc_tree_node node;
	struct list_head queue;
	struct list_head by_object;
	u32 handle;
	u32 serial;
	u32 space;
	u32 record;
	char text[];
};

struct ozc_name_key {
	u32 space;
	const char *text;
};

static struct ozc_name *to_name(struct ozc_tree_node *node)
{
	return node ? container_of(node, struct ozc_name, node) : NULL;
}

static int ozc_name_compare(const void *sought, const struct ozc_tree_node *node)
{
	const struct ozc_name *name = container_of(node, const struct ozc_name, node);
	const struct ozc_name_key *key = sought;

	if (key->space != name->space)
		return key->space < name->space ? -1 : 1;
	return strcmp(key->text, name->text);
}

/* What @name adds to the sum. */
static u64 ozc_name_print(const struct ozc_name *name)
{
	u64 print = (u64)name->serial << 32 | name->handle;
	const char *text = name->text;
	u32 part = name->space;

	if (name->space == OBJZONE_SPACE_STORAGE || !name->handle)
		return 0;
	do {
		print *= 0x9e3779b97f4a7c15ULL;
		print ^= print >> 32;
		print += part;
		part = (u8)*text++;
	} while (part);
	print *= 0x9e3779b97f4a7c15ULL;
	return print ^ print >> 32;
}

static void ozc_name_unlink(struct ozc_names *names, struct ozc_name *name)
{
	struct ozc_name_key key = { name->space, name->text };

	ozc_tree_erase(&names->tree, &name->node, &key, ozc_name_compare);
	list_del(&name->queue);
	list_del(&name->by_object);
	names->count--;
	names->sum -= ozc_name_print(name);
	kfree(name);
}

/* Clients remember what they have found. They check its object, and this tells them the rest. */
static void ozc_name_tell_clients(struct ozc_zone *zone, const struct ozc_name *name)
{
	u32 *count = &zone->anchor->removed[objzone_name_hash(name->text) % OBJZONE_NAME_BUCKETS];

	WRITE_ONCE(*count, *count + 1);
}

static void ozc_name_note_removal(struct ozc_zone *zone, const struct ozc_name *name)
{
	ozc_name_tell_clients(zone, name);
	zone->names.removals++;
}

static void ozc_name_record(struct ozc_zone *zone, struct ozc_name *name,
			    const struct objzone_entry *entry)
{
	if (zone->ledger)
		name->record = zone->ledger->record_name(name->record, entry);
}

static void ozc_name_drop(struct ozc_names *names, struct ozc_name *name)
{
	const struct ozc_ledger_ops *ledger = container_of(names, struct ozc_zone, names)->ledger;

	if (ledger)
		ledger->forget_name(name->record);
	ozc_name_unlink(names, name);
}

void ozc_names_init(struct ozc_names *names)
{
	u32 i;

	INIT_LIST_HEAD(&names->queue);
	for (i = 0; i < OZC_NAME_LISTS; i++)
		INIT_LIST_HEAD(&names->by_object[i]);
}

void ozc_names_destroy(struct ozc_names *names)
{
	while (names->count) {
		ozc_name_drop(names, list_first_entry(&names->queue, struct ozc_name, queue));
		cond_resched();
	}
}

/* Returns -ENOENT, having dropped @name, if its object is gone. */
static int ozc_name_check(struct ozc_access *access, struct ozc_name *name)
{
	int ret;

	if (name->space == OBJZONE_SPACE_STORAGE)
		return 0;
	/* A copy has this name from a listing, which withholds the handle of a damaged object. */
	if (!name->handle)
		return -EUCLEAN;
	ret = ozc_block_check_ref(access, name->handle, name->serial);
	/* Nothing has checked the handles that a restorer gave, so one may lie outside the zone. */
	if (ret != -ESTALE && ret != -ERANGE)
		return ret;
	/* A restore could bring the object back without its name. */
	ozc_name_tell_clients(access->zone, name);
	ozc_name_drop(&access->zone->names, name);
	return -ENOENT;
}

/* Find and check a name. @name is valid after 0 or -EUCLEAN. */
static int ozc_name_get(struct ozc_access *access, const struct objzone_entry *entry,
			struct ozc_name **name)
{
	struct ozc_name_key key = { entry->space, entry->name };

	ozc_assert_locked(&access->zone->lock);

	*name = to_name(ozc_tree_find(&access->zone->names.tree, &key, ozc_name_compare));
	return *name ? ozc_name_check(access, *name) : -ENOENT;
}

static void ozc_names_prune(struct ozc_access *access)
{
	struct ozc_names *names = &access->zone->names;
	int i;

	for (i = 0; i < PRUNE_PER_ADD && names->count; i++) {
		struct ozc_name *name = list_first_entry(&names->queue, struct ozc_name, queue);

		list_move_tail(&name->queue, &names->queue);
		ozc_name_check(access, name);
	}
}

/* Check the object that is to be named, and make it unowned if @entry asks for that. */
static int ozc_name_claim_object(struct ozc_access *access, struct ozc_client *client,
				 const struct objzone_entry *entry)
{
	int ret;

	/* The handle only has to show that the name exists. */
	if (entry->space == OBJZONE_SPACE_STORAGE)
		return entry->handle ? 0 : -EINVAL;

	ret = ozc_block_check_ref(access, entry->handle, entry->serial);
	if (!ret && entry->flags & OBJZONE_NAME_DISOWN)
		ret = ozc_block_set_owner(access, client, entry->handle, 0);
	return ret == -ENOENT ? -ESTALE : ret;
}

/* The name is the decimal number of a type. Any other stands for every type. */
static void ozc_names_note_storage(struct ozc_names *names, const char *name)
{
	u32 type = 0;

	while (*name >= '0' && *name <= '9')
		type = (type * 10 + (u32)(*name++ - '0')) % OZC_STORAGE_BITS;
	if (*name)
		memset(names->storage_types, 0xff, sizeof(names->storage_types));
	names->storage_types[type / 64] |= 1ULL << (type % 64);
}

/* Have @name lead to an object. Clients can then tell that the object may have a name. */
static void ozc_name_aim(struct ozc_names *names, struct ozc_name *name, u32 handle, u32 serial)
{
	u32 *named = container_of(names, struct ozc_zone, names)->anchor->named;
	u32 bit = objzone_named_bit(handle);

	names->sum -= ozc_name_print(name);
	name->handle = handle;
	name->serial = serial;
	names->sum += ozc_name_print(name);
	if (name->space != OBJZONE_SPACE_OBJECTS)
		return;
	list_move_tail(&name->by_object, &names->by_object[bit / 32 / WORDS_PER_LIST]);
	WRITE_ONCE(named[bit / 32], named[bit / 32] | 1U << bit % 32);
}

/* Put a new name in the table. It has no record yet. */
static struct ozc_name *ozc_name_link(struct ozc_names *names, const struct objzone_entry *entry)
{
	struct ozc_name_key key = { entry->space, entry->name };
	size_t size = strlen(entry->name) + 1;
	struct ozc_name *name;

	name = kmalloc(sizeof(*name) + size, GFP_KERNEL_ACCOUNT);
	if (!name)
		return NULL;
	INIT_LIST_HEAD(&name->by_object);
	name->space = entry->space;
	name->record = 0;
	name->handle = 0;
	name->serial = 0;
	memcpy(name->text, entry->name, size);

	if (ozc_tree_add(&names->tree, &name->node, &key, ozc_name_compare)) {
		kfree(name);
		return NULL;
	}
	ozc_name_aim(names, name, entry->handle, entry->serial);
	list_add_tail(&name->queue, &names->queue);
	names->count++;
	return name;
}

/* Give a name whose object is damaged the object of @entry. */
static int ozc_name_mend(struct ozc_access *access, struct ozc_client *client,
			 const struct objzone_entry *entry, struct ozc_name *name)
{
	int ret = ozc_name_claim_object(access, client, entry);

	if (ret)
		return ret;
	ozc_name_note_removal(access->zone, name);
	ozc_name_aim(&access->zone->names, name, entry->handle, entry->serial);
	ozc_name_record(access->zone, name, entry);
	list_move_tail(&name->queue, &access->zone->names.queue);
	return 0;
}

static int ozc_name_create(struct ozc_access *access, struct ozc_client *client,
			   const struct objzone_entry *entry, u32 max_names)
{
	struct ozc_names *names = &access->zone->names;
	struct ozc_name *name;
	int ret;

	if (names->count >= max_names)
		return -EDQUOT;

	/* Linking may fail, and disowning cannot be undone safely, so linking comes first. */
	name = ozc_name_link(names, entry);
	if (!name)
		return -ENOMEM;
	ret = ozc_name_claim_object(access, client, entry);
	if (ret) {
		ozc_name_unlink(names, name);
		return ret;
	}
	ozc_name_record(access->zone, name, entry);
	if (entry->space == OBJZONE_SPACE_STORAGE)
		ozc_names_note_storage(names, entry->name);
	return 0;
}

int ozc_name_add(struct ozc_access *access, struct ozc_client *client,
		 const struct objzone_entry *entry, u32 max_names)
{
	struct ozc_names *names = &access->zone->names;
	struct ozc_name *old;
	int ret;

	if (!ozc_zone_is_frozen(access->zone))
		ozc_names_prune(access);

	ret = ozc_name_get(access, entry, &old);
	if (ret == -ENOENT)
		ret = ozc_name_create(access, client, entry, max_names);
	else if (ret == -EUCLEAN && entry->flags & OBJZONE_NAME_MEND)
		ret = ozc_name_mend(access, client, entry, old);
	else if (!ret || ret == -EUCLEAN)
		ret = -EEXIST;
	if (ret)
		return ret;

	/* Pairs with the acquire in ozc_names_added(). */
	smp_store_release(&names->additions, names->additions + 1);
	return 0;
}

/*
 * Add a name from another zone's listing, or from a ledger where it has this @record. The zone
 * does not have it yet. Its object is checked only when it is used.
 */
int ozc_name_adopt(struct ozc_zone *zone, const struct objzone_entry *entry, u32 record)
{
	struct ozc_name *name = ozc_name_link(&zone->names, entry);

	if (!name)
		return -ENOMEM;
	name->record = record;
	if (entry->space == OBJZONE_SPACE_STORAGE)
		ozc_names_note_storage(&zone->names, entry->name);
	return 0;
}

/* Have a name lead to the object of @entry, which is checked only when it is used. */
int ozc_name_set(struct ozc_zone *zone, const struct objzone_entry *entry, u32 max_names)
{
	struct ozc_name_key key = { entry->space, entry->name };
	struct ozc_names *names = &zone->names;
	struct ozc_name *name = to_name(ozc_tree_find(&names->tree, &key, ozc_name_compare));

	if (name && name->handle == entry->handle && name->serial == entry->serial)
		return 0;
	if (name) {
		ozc_name_note_removal(zone, name);
		ozc_name_aim(names, name, entry->handle, entry->serial);
	} else {
		if (names->count >= max_names)
			return -EDQUOT;
		name = ozc_name_link(names, entry);
		if (!name)
			return -ENOMEM;
	}
	ozc_name_record(zone, name, entry);
	return 0;
}

/*
 * Drop the names that come after one entry and before another, or with NULL all the rest. Those of
 * OBJZONE_SPACE_STORAGE stay. Returns -EAGAIN once it has used up its @budget.
 */
int ozc_names_drop_between(struct ozc_zone *zone, const struct objzone_entry *after,
			   const struct objzone_entry *end, u32 *budget)
{
	struct ozc_name_key key = { after->space, after->name };
	struct ozc_name_key limit = { end ? end->space : U32_MAX, end ? end->name : "" };

	for (;;) {
		struct ozc_tree_node *node;
		struct ozc_name *name;

		node = ozc_tree_after(&zone->names.tree, &key, ozc_name_compare);
		if (!node || ozc_name_compare(&limit, node) <= 0)
			return 0;
		name = to_name(node);
		if (name->space == OBJZONE_SPACE_STORAGE) {
			key = (struct ozc_name_key){ name->space + 1, "" };
			continue;
		}
		if (!*budget)
			return -EAGAIN;
		--*budget;
		ozc_name_note_removal(zone, name);
		ozc_name_drop(&zone->names, name);
	}
}

int ozc_name_remove(struct ozc_access *access, const struct objzone_entry *entry)
{
	struct ozc_name *name;
	int ret = ozc_name_get(access, entry, &name);

	if (ret && ret != -EUCLEAN)
		return ret;
	ozc_name_note_removal(access->zone, name);
	ozc_name_drop(&access->zone->names, name);
	return 0;
}

/* A name that goes leaves its bit set, so this works out the bits of one list again. */
static void ozc_names_refresh_bits(struct ozc_zone *zone, u32 list)
{
	struct list_head *link, *head = &zone->names.by_object[list];
	u32 i, words[WORDS_PER_LIST] = { 0 };

	for (link = head->next; link != head; link = link->next) {
		u32 bit = objzone_named_bit(container_of(link, struct ozc_name, by_object)->handle);

		words[bit / 32 % WORDS_PER_LIST] |= 1U << bit % 32;
		cond_resched();
	}
	for (i = 0; i < WORDS_PER_LIST; i++)
		WRITE_ONCE(zone->anchor->named[list * WORDS_PER_LIST + i], words[i]);
}

/* Give each name of the object @from to the object @to. Both are refs. */
int ozc_names_move(struct ozc_access *access, u64 from, u64 to)
{
	struct objzone_entry entry = { .handle = (u32)to, .serial = (u32)(to >> 32) };
	u32 list = objzone_named_bit((u32)from) / 32 / WORDS_PER_LIST;
	struct ozc_names *names = &access->zone->names;
	struct list_head *link, *next, *head = &names->by_object[list];
	int ret = from == to ? -EINVAL : ozc_block_check_ref(access, entry.handle, entry.serial);

	if (ret)
		return ret;
	for (link = head->next; link != head; link = next) {
		struct ozc_name *name = container_of(link, struct ozc_name, by_object);

		next = link->next;
		cond_resched();
		if (name->handle != (u32)from || name->serial != (u32)(from >> 32))
			continue;
		ozc_name_aim(names, name, entry.handle, entry.serial);
		ozc_name_record(access->zone, name, &entry);
		ozc_name_note_removal(access->zone, name);
	}
	ozc_names_refresh_bits(access->zone, list);
	return 0;
}

int ozc_name_find(struct ozc_access *access, struct objzone_entry *entry)
{
	struct ozc_name *name;
	int ret = ozc_name_get(access, entry, &name);

	if (ret)
		return ret;
	entry->handle = name->handle;
	entry->serial = name->serial;
	return 0;
}

/* Replace @entry with the one that follows it. Returns -EAGAIN if it only dropped stale names. */
int ozc_name_next(struct ozc_access *access, struct objzone_entry *entry)
{
	struct ozc_name_key key = { entry->space, entry->name };
	struct ozc_tree *tree = &access->zone->names.tree;
	int pruned;

	for (pruned = 0; pruned < PRUNE_PER_STEP; pruned++) {
		struct ozc_name *name = to_name(ozc_tree_after(tree, &key, ozc_name_compare));
		int ret;

		if (!name)
			return -ENOENT;
		ret = ozc_name_check(access, name);
		if (ret == -ENOENT)
			continue;
		if (ret && ret != -EUCLEAN)
			return ret;

		/* A damaged header may belong to a later object, so its handle is withheld. */
		entry->handle = ret ? 0 : name->handle;
		entry->serial = ret ? 0 : name->serial;
		entry->space = name->space;
		memset(entry->name, 0, sizeof(entry->name));
		memcpy(entry->name, name->text, strlen(name->text) + 1);
		return 0;
	}
	return -EAGAIN;
}
