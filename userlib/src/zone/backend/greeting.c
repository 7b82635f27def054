// SPDX-License-Identifier: MIT
/* Requests on a keeper's socket, and their answers. */
#include "zone/backend/keeper.h"

/* The message was a notice of peer events, or an earlier answer that a keeper's successor has repeated. */
#define NOT_THE_ANSWER 1

int oz_keeper_greet(int fd, struct oz_hello *hello, int passed)
{
	hello->version = OBJZONE_PROTOCOL;
	hello->width = 8 * sizeof(void *);
	return oz_os_channel_send(fd, hello, sizeof(*hello), passed);
}

/* Returns the answer's result, or NOT_THE_ANSWER. @passed is as for oz_os_channel_receive(). */
static int receive(int fd, uint32_t command, struct oz_welcome *welcome, int *passed)
{
	long length = oz_os_channel_receive(fd, welcome, sizeof(*welcome), passed);

	if (length < 0 || length == 1)
		return length == 1 || length == -EAGAIN ? NOT_THE_ANSWER : (int)length;
	if (length != sizeof(*welcome) || welcome->version != OBJZONE_PROTOCOL)
		return -EPROTO;
	return welcome->command == command ? oz_os_error_from_linux(welcome->result) : NOT_THE_ANSWER;
}

/* Wait for the answer to @command, and return its result. */
int oz_keeper_hear(int fd, uint32_t command, int timeout_ms, struct oz_welcome *welcome)
{
	int ret;

	do
		ret = oz_os_channel_await(fd, timeout_ms) ?: receive(fd, command, welcome, NULL);
	while (ret == NOT_THE_ANSWER);
	return ret;
}

/*
 * The same for an answer that passes descriptors. After a success @take takes those over, with no
 * fork() in between. But the wait is outside the lock, so that a stuck keeper holds up no other zone.
 */
int oz_keeper_hear_files(struct oz_zone *zone, uint32_t command, int timeout_ms,
			 int (*take)(struct oz_zone *zone, const struct oz_welcome *welcome, const int *fds))
{
	for (;;) {
		int cancel_state, fds[OZ_ATTACHMENTS], ret = oz_os_channel_await(zone->fd, timeout_ms);
		struct oz_welcome welcome;

		if (ret)
			return ret;
		cancel_state = oz_lock();
		ret = receive(zone->fd, command, &welcome, fds);
		for (size_t i = 0; ret && i < ARRAY_SIZE(fds); i++)
			oz_os_close(fds[i]);
		ret = ret ?: take(zone, &welcome, fds);
		oz_process_claim_held(zone);
		oz_unlock(cancel_state);
		if (ret != NOT_THE_ANSWER)
			return ret;
	}
}

void oz_keeper_hold(struct oz_zone *zone, enum oz_held_file which, int fd)
{
	zone->held[which].fd = fd;
	zone->held[which].id = oz_os_file_id(fd);
}

/* oz_keeper_hear() has given -EPROTO. */
int oz_fail_keeper(const struct oz_welcome *welcome)
{
	return oz_fail_protocol("the zone's keeper", welcome->version,
				"end the programs that use the zone, or build them and this one with one release");
}
