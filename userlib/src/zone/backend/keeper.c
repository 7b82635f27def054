// SPDX-License-Identifier: MIT
/* objzone-keeper as a back end. protocol.h has what is said to it. */
#include <sys/param.h>

#include "zone/annex/annex.h"
#include "zone/backend/keeper.h"
#include "zone/backend/local.h"

_Static_assert(OZ_ATTACHMENTS == OZ_OS_MOST_PASSED, "an attachment brings the most descriptors");

/* How long to nap before asking a stuck keeper again. */
#define STUCK_NAP_US 10000

static int keeper_connect(int from_fd, bool readonly, uint32_t *client)
{
	struct oz_hello hello = { .command = OBJZONE_IOC_MINT, .bind.flags = readonly ? OBJZONE_RDONLY : 0 };
	int ret, their_end, fd = oz_os_channel_create(from_fd < 0 ? NULL : &their_end);

	(void)client;
	if (fd < 0)
		return oz_fail_connect(fd, from_fd);
	if (from_fd < 0)
		return fd;
	ret = oz_keeper_greet(from_fd, &hello, their_end);
	oz_os_close(their_end);
	if (!ret)
		return fd;
	oz_os_close(fd);
	return oz_fail_connect(ret, from_fd);
}

static int keeper_confirm(int fd, int from_fd, int timeout_ms, uint32_t *client)
{
	struct oz_welcome welcome = { .version = 0 };
	int ret = oz_keeper_hear(fd, OBJZONE_IOC_MINT, timeout_ms, &welcome);

	if (ret)
		return ret == -EPROTO ? oz_fail_keeper(&welcome) : oz_fail_connect(ret, from_fd);
	if (client)
		*client = welcome.info.client.id;
	return 0;
}

static int take_attachments(struct oz_zone *zone, const struct oz_welcome *welcome, const int *fds)
{
	struct oz_keeper *keeper = oz_keeper_of(zone) ?: malloc(sizeof(*keeper));
	void *mailbox = NULL;
	int ret = -EMFILE;

	oz_keeper_hold(zone, OZ_HELD_ZONE, fds[OZ_FD_ZONE]);
	oz_keeper_hold(zone, OZ_HELD_LEDGER, fds[OZ_FD_LEDGER]);
	oz_keeper_hold(zone, OZ_HELD_NAME, fds[OZ_FD_NAME]);
	if (fds[OZ_FD_ZONE] >= 0 && fds[OZ_FD_LEDGER] >= 0 && fds[OZ_FD_MAILBOX] >= 0)
		ret = keeper ? oz_os_map_waitable(fds[OZ_FD_MAILBOX], sizeof(*keeper->mailbox), &mailbox) : -ENOMEM;
	oz_os_close(fds[OZ_FD_MAILBOX]);
	if (keeper)
		*keeper = (struct oz_keeper){ .socket_id = oz_os_file_id(zone->fd), .info = welcome->info,
					      .mailbox = ret ? NULL : mailbox, .lock = OZ_OS_MUTEX_INIT };
	zone->backend_state = keeper;
	return ret;
}

static int keeper_attach(struct oz_zone *zone, int timeout_ms)
{
	struct oz_hello hello = { .command = OZ_KEEPER_ATTACH };

	return oz_keeper_greet(zone->fd, &hello, OZ_OS_LIFELINE) ?:
	       oz_keeper_hear_files(zone, hello.command, timeout_ms, take_attachments);
}

static void close_files(struct oz_zone *zone)
{
	for (enum oz_held_file which = 0; which < OZ_HELD_FILES; which++) {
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

	oz_mailbox_call(zone, OZ_KEEPER_LEAVE, NULL, true);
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
	int fd = oz_held_fd(zone, OZ_HELD_ZONE);

	return fd < 0 ? -EBADF : oz_os_find_hole(fd, &range->offset, &range->length);
}

/* Returns whether there was any. */
static bool take_notices(const struct oz_zone *zone)
{
	bool has_taken = false;

	while (oz_keeper_owns_fd(zone) && oz_os_channel_receive(zone->fd, &(char){ 0 }, 1, NULL) > 0)
		has_taken = true;
	return has_taken;
}

/* Notices are taken first, since one that comes after the call is for a later event. One may come just before it. */
static int acknowledge(struct oz_zone *zone)
{
	bool has_taken = take_notices(zone);
	int ret = oz_mailbox_call(zone, OBJZONE_IOC_ACKNOWLEDGE, NULL, true);

	if (ret > 0 && !has_taken && take_notices(zone))
		ret = oz_mailbox_call(zone, OBJZONE_IOC_ACKNOWLEDGE, NULL, true);
	return MIN(ret, 0);
}

static int call_or_salvage(struct oz_zone *zone, unsigned int command, void *arg, bool is_brief)
{
	int ret = oz_mailbox_call(zone, command, arg, is_brief);

	return ret == -EHOSTDOWN ? oz_salvage_call(zone, command, arg) : ret;
}

/* If the keeper never hears of this wake-up, a thread that is about to sleep must still find the word changed. */
static void advance_gate(struct oz_zone *zone, const struct objzone_wake *wake)
{
	OZ_SCOPED_PIN(pin);
	_Atomic uint32_t *word;

	if (!(wake->flags & OBJZONE_WAKE_GATE) || zone->flags & OZ_RDONLY)
		return;
	if (objzone_is_in_annex(wake->handle))
		word = oz_annex_at(zone, wake->handle - OBJZONE_IN_ANNEX);
	else if ((wake->handle - 1) % sizeof(*word))
		return;
	else
		word = oz_do_pin(zone, wake->handle, sizeof(*word), &pin);
	if (!IS_ERR(word) && *word & OBJZONE_GATE_ARMED)
		*word += 2 * OBJZONE_GATE_ARMED;
	/* It may have gone on, and queued that thread, just before the change. */
	oz_mailbox_miss(zone);
}

static int keeper_call_briefly(struct oz_zone *zone, unsigned int command, void *arg)
{
	return call_or_salvage(zone, command, arg, true);
}

static int keeper_call(struct oz_zone *zone, unsigned int command, void *arg)
{
	int ret;

	switch (command) {
	case OBJZONE_IOC_FIND_HOLE:
		return find_hole(zone, arg);
	case OBJZONE_IOC_ACKNOWLEDGE:
		return acknowledge(zone);
	case OBJZONE_IOC_FLUSH:
	case OBJZONE_IOC_RING:
	case OBJZONE_IOC_WAKE:
		/* A stuck keeper makes up for these later, or its next reclaim does. */
		ret = keeper_call_briefly(zone, command, arg);
		if (ret == -ETIMEDOUT && command == OBJZONE_IOC_WAKE)
			advance_gate(zone, arg);
		return ret == -ETIMEDOUT ? 0 : ret;
	default:
		return call_or_salvage(zone, command, arg, false);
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
		ret = keeper_call_briefly(zone, OBJZONE_IOC_NAME_FIND, entry);
		if (ret == -ETIMEDOUT && oz_os_now_ns() < sleep.wait.deadline) {
			oz_os_sleep_us(STUCK_NAP_US);
			ret = 0;
			continue;
		}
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

	if (offset >= OBJZONE_MMAP_ANNEX)
		return oz_os_map_shared(oz_held_fd(zone, OZ_HELD_ZONE), zone->size + (offset - OBJZONE_MMAP_ANNEX), length,
					is_writable, true, address);
	if (offset < OBJZONE_MMAP_BLOCK_MAP)
		return oz_os_map_shared(oz_held_fd(zone, OZ_HELD_ZONE), offset, length, is_writable,
					!(zone->flags & OZ_COMMIT), address);
	ret = oz_os_map_shared(oz_held_fd(zone, OZ_HELD_LEDGER),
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
	.call_briefly = keeper_call_briefly,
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
	.confirm = keeper_confirm,
	.attach = keeper_attach,
	.forked = keeper_forked,
	.leave = keeper_leave,
	.high_water = keeper_high_water,
};
