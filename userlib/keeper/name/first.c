// SPDX-License-Identifier: MIT
/* The request for which a keeper was started: to create a zone, or to deal with one that has no keeper. */
#include <objzone/inspect.h>

#include "../keeper.h"

static int describe_name(const struct name *name)
{
	if (name->state == NAME_FOREIGN)
		return -EMEDIUMTYPE;
	keeper.about = name->head.identity.about;
	keeper.about.resident_bytes = name->state == NAME_STORED ? resident_bytes(name->fd) : 0;
	keeper.about.flags |= name->state == NAME_HELD ? OZ_STUCK : name->state == NAME_LOST ? OZ_LOST : 0;
	keeper.reason = name->head.identity.reason;
	return name->has_listener ? -EADDRINUSE : 0;
}

/* The name is taken before the slow part, so newcomers wait at its socket, and not for their turn. */
static int create(struct connection *creator, const struct oz_hello *hello, struct name *name)
{
	const struct objzone_bind *bind = &hello->bind;
	int ret;

	keeper.about.id = oz_os_now_ns();
	keeper.about.size = ozc_zone_size(bind->size, OZC_DEFAULT_ZONE_MB);
	keeper.about.flags = OBJZONE_PRIVATE | (bind->flags & OBJZONE_COMMIT);
	keeper.reason = hello->reason;
	ret = zone_map();
	if (ret)
		return ret;
	core_init(bind->last_client, bind->last_serial);
	keeper.ledger->anchor.address_units = bind->address_units;
	ledger_record_identity();
	creator->may_publish = !name;
	creator->by_name = name;
	if (name) {
		ret = listener_start(name, bind->name);
		name_close(name);
	}
	ret = ret ?: zone_commit_memory() ?: client_join(creator, hello->width, bind->flags & OBJZONE_RDONLY);
	if (ret)
		listener_remove();
	return ret;
}

/* The file keeps the zone until we have a standby. */
static int fetch(struct connection *first, const struct oz_hello *hello, struct name *name)
{
	u64 socket_id;
	int ret;

	keeper.about = name->head.identity.about;
	if (!keeper.about.size || keeper.about.size > OBJZONE_ZONE_MAX || keeper.about.size % OBJZONE_ZONE_UNIT)
		return -EOWNERDEAD;
	ret = check_join(&hello->bind) ?: zone_map() ?: listener_start(name, hello->bind.name);
	name_close(name);
	if (ret)
		return ret;
	socket_id = books()->socket_id;
	ret = zone_commit_memory() ?: zone_fetch();
	books()->socket_id = socket_id;
	if (ret == -EOWNERDEAD)
		name_file_write(held_fd(LISTENER_SLOT, NAME_FILE), false);
	first->by_name = true;
	ret = ret ?: zone_rebuild() ?: client_join(first, hello->width, hello->bind.flags & OBJZONE_RDONLY);
	if (ret)
		listener_abandon();
	return ret;
}

static int serve_name(struct connection *first, const struct oz_hello *hello, struct name *name)
{
	const struct objzone_bind *bind = &hello->bind;
	bool is_free = !name->has_listener && name->state == NAME_FREE;

	if (is_free && hello->command == OBJZONE_IOC_BIND && (bind->flags & OBJZONE_CREATE || !*bind->name))
		return create(first, hello, name);
	if (is_free) {
		name_delete(name);
		return -ENOENT;
	}
	if (hello->command == OBJZONE_IOC_INFO)
		return describe_name(name);
	if (name->has_listener)
		return -EADDRINUSE;
	/* Another name may have the same hash. */
	if (name->state != NAME_FOREIGN && strcmp(name->head.identity.about.name, bind->name) != 0)
		return hello->command == OBJZONE_IOC_BIND ? -EADDRINUSE : -ENOENT;
	if (hello->command == OBJZONE_IOC_BIND)
		return name->state == NAME_STORED ? fetch(first, hello, name) : name_refusal(name);
	name_delete(name);
	return 0;
}

/* After a success with BIND, @first is a client. Otherwise the keeper ends, so nothing in its memory is undone. */
int serve_first(struct connection *first, const struct oz_hello *hello, int directory)
{
	bool is_info = hello->command == OBJZONE_IOC_INFO;
	char socket[OZ_SOCKET_NAME_SIZE];
	struct name name;
	int ret;

	if (hello->command == OBJZONE_IOC_BIND && hello->bind.flags & OBJZONE_PRIVATE)
		return create(first, hello, NULL);
	if (is_info ? !oz_is_socket_name(hello->bind.name) :
		      hello->command != OBJZONE_IOC_BIND && hello->command != OBJZONE_IOC_REMOVE)
		return -ENOTTY;
	oz_socket_name(socket, hello->bind.name);
	ret = name_open(&name, directory, is_info ? hello->bind.name : socket) ?: serve_name(first, hello, &name);
	name_close(&name);
	return ret;
}
