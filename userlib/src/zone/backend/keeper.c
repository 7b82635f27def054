// SPDX-License-Identifier: MIT
/* objzone-keeper as a back end. protocol.h has what is said to it. */
#include <sys/param.h>

#include "zone/backend/keeper.h"
#include "zone/backend/local.h"

_Static_assert(OZ_ATTACHMENTS == OZ_OS_MOST_PASSED, "an attachment brings the most descriptors");

static int keeper_connect(int from_fd, bool readonly, uint32_t *client)
{
	struct oz_hello hello = { .command = OBJZONE_IOC_MINT, .bind.flags = readonly ? OBJZONE_RDONLY : 0 };
	int ret, their_end, fd = oz_os_channel_create(from_fd < 0 ? NULL : &their_end);
	struct oz_welcome welcome = { .version = 0 };

	if (fd < 0)
		return oz_fail_connect(fd, from_fd);
	if (from_fd < 0)
		return fd;
	ret = oz_keeper_greet(from_fd, &hello, their_end);
	oz_os_close(their_end);
	if (!ret)
		ret = oz_keeper_hear(fd, &welcome, NULL);
	if (ret) {
		oz_os_close(fd);
		return ret == -EPROTO ? oz_fail_keeper(&welcome) : oz_fail_connect(ret, from_fd);
	}
	if (client)
		*client = welcome.info.client.id;
	return fd;
}

static int keeper_attach(struct oz_zone *zone)
{
	struct oz_hello hello = { .command = OZ_KEEPER_ATTACH };
	int ret, fds[OZ_ATTACHMENTS] = { -1, -1, -1 };
	struct oz_keeper *keeper = oz_keeper_of(zone) ?: calloc(1, sizeof(*keeper));
	struct oz_welcome welcome;
	void *mailbox;

	if (!keeper)
		return -ENOMEM;
	zone->backend_state = keeper;
	ret = oz_keeper_greet(zone->fd, &hello, OZ_OS_LIFELINE) ?: oz_keeper_hear(zone->fd, &welcome, fds);
	*keeper = (struct oz_keeper){ .socket_id = oz_os_file_id(zone->fd), .lock = OZ_OS_MUTEX_INIT };
	for (int which = OZ_FD_ZONE; which <= OZ_FD_LEDGER; which++) {
		zone->held[which].fd = fds[which];
		zone->held[which].id = oz_os_file_id(fds[which]);
	}
	if (!ret && (fds[OZ_FD_ZONE] < 0 || fds[OZ_FD_LEDGER] < 0 || fds[OZ_FD_MAILBOX] < 0))
		ret = -EMFILE;
	ret = ret ?: oz_os_map_waitable(fds[OZ_FD_MAILBOX], sizeof(*keeper->mailbox), &mailbox);
	oz_os_close(fds[OZ_FD_MAILBOX]);
	if (ret)
		return ret;
	keeper->mailbox = mailbox;
	keeper->info = welcome.info;
	return 0;
}

static void close_files(struct oz_zone *zone)
{
	for (enum oz_attachment which = OZ_FD_ZONE; which <= OZ_FD_LEDGER; which++) {
		oz_os_close(oz_held_fd(zone, which));
		zone->held[which].id = 0;
	}
}

static void keeper_forked(struct oz_zone *zone)
{
	struct oz_keeper *keeper = oz_keeper_of(zone);

	if (!keeper)
		return;
	close_files(zone);
	keeper->mailbox = NULL;
	keeper->salvaged = NULL;
}

/* The socket stays open, since a child of fork() that has yet to run will need it. */
static void keeper_leave(struct oz_zone *zone)
{
	int cancel_state;

	oz_mailbox_call(zone, OZ_KEEPER_LEAVE, NULL);
	cancel_state = oz_lock();
	close_files(zone);
	oz_unlock(cancel_state);
}

static void keeper_destroy(struct oz_zone *zone)
{
	struct oz_keeper *keeper = oz_keeper_of(zone);

	if (!keeper)
		return;
	oz_os_unmap(keeper->mailbox, sizeof(*keeper->mailbox));
	oz_local_destroy(keeper->salvaged);
	free(keeper);
}

/* This is async-signal-safe. */
static int find_hole(const struct oz_zone *zone, struct objzone_range *range)
{
	int fd = oz_held_fd(zone, OZ_FD_ZONE);

	return fd < 0 ? -EBADF : oz_os_find_hole(fd, &range->offset, &range->length);
}

static int acknowledge(struct oz_zone *zone)
{
	int ret = oz_mailbox_call(zone, OBJZONE_IOC_ACKNOWLEDGE, NULL);

	if (ret > 0 && oz_keeper_owns_fd(zone))
		oz_os_channel_receive(zone->fd, &(char){ 0 }, 1, NULL);
	return MIN(ret, 0);
}

static int keeper_call(struct oz_zone *zone, unsigned int command, void *arg)
{
	int ret;

	switch (command) {
	case OBJZONE_IOC_FIND_HOLE:
		return find_hole(zone, arg);
	case OBJZONE_IOC_ACKNOWLEDGE:
		return acknowledge(zone);
	default:
		ret = oz_mailbox_call(zone, command, arg);
		return ret == -EHOSTDOWN ? oz_salvage_call(zone, command, arg) : ret;
	}
}

static int await_name(struct oz_zone *zone, struct objzone_entry *entry, bool is_cancellable)
{
	struct oz_sleep sleep = { .wait.deadline = entry->deadline, .is_for_name = true };
	int ret = zone->status ? 0 : -EBADF;

	while (!ret) {
		if (is_cancellable)
			oz_os_cancel_test();
		sleep.wait.departures = zone->status->departures;
		sleep.wait.value = oz_ledger_of(zone)->names_added;
		ret = keeper_call(zone, OBJZONE_IOC_NAME_FIND, entry);
		if (ret != -ENOENT)
			break;
		ret = oz_os_now_ns() < sleep.wait.deadline ? oz_mailbox_sleep(zone, &sleep, is_cancellable) : -ETIMEDOUT;
	}
	return ret;
}

static int keeper_wait(struct oz_zone *zone, unsigned int command, void *arg, bool is_cancellable)
{
	if (command == OBJZONE_IOC_NAME_FIND)
		return await_name(zone, arg, is_cancellable);
	return oz_mailbox_sleep(zone, &(struct oz_sleep){ .wait = *(struct objzone_wait *)arg }, is_cancellable);
}

static int keeper_map(const struct oz_zone *zone, uint64_t offset, size_t length, void **address)
{
	bool is_writable = !(zone->flags & OZ_RDONLY);
	int ret;

	if (offset == OBJZONE_MMAP_LOCK_TABLE)
		return oz_os_map_shared(oz_held_fd(zone, OZ_FD_ZONE), zone->size, length,
					is_writable, true, address);
	if (offset < OBJZONE_MMAP_BLOCK_MAP)
		return oz_os_map_shared(oz_held_fd(zone, OZ_FD_ZONE), offset, length, is_writable,
					!(zone->flags & OZ_COMMIT), address);
	ret = oz_os_map_shared(oz_held_fd(zone, OZ_FD_LEDGER),
			       offset == OBJZONE_MMAP_ANCHOR ? 0 : OZ_LEDGER_BLOCK_MAP, length, false, true, address);
	if (!ret && offset == OBJZONE_MMAP_ANCHOR)
		oz_os_keep_from_children(*address, length);
	return ret;
}

static int64_t keeper_high_water(struct oz_zone *zone)
{
	return zone->status ? (int64_t)oz_ledger_of(zone)->high_water : -EBADF;
}

const struct oz_backend oz_keeper_backend = {
	.flag = OZ_KEEPER,
	.call = keeper_call,
	.map = keeper_map,
	.destroy = keeper_destroy,
	.bind = oz_keeper_bind,
	.publish = oz_keeper_publish,
	.remove = oz_keeper_remove,
	.list = oz_keeper_list,
	.has_zone = oz_keeper_has_zone,
	.connect = keeper_connect,
	.wait = keeper_wait,
	.owns_fd = oz_keeper_owns_fd,
	.attach = keeper_attach,
	.forked = keeper_forked,
	.leave = keeper_leave,
	.high_water = keeper_high_water,
};
