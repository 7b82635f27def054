// SPDX-License-Identifier: MIT
/* Sockets to keepers. */
#include <errno.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>
#include <sys/random.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "os/private.h"

/* Our end has an abstract name that begins so. A request must never go into a socket of the program's. */
#define LABEL "\0objzone:"

/* A socket that stays full for this long has a keeper that is stuck. */
#define FULL_SECONDS 2

/* Returns the number to use in place of @fd, which is closed after a failure. */
static int label(int fd)
{
	struct sockaddr_un address = { AF_UNIX, LABEL };
	unsigned long long unique;

	if (getrandom(&unique, sizeof(unique), 0) == sizeof(unique)) {
		sprintf(address.sun_path + sizeof(LABEL) - 1, "%016llx", unique);
		if (!bind(fd, (struct sockaddr *)&address, sizeof(address.sun_family) + sizeof(LABEL) - 1 + 16))
			return oz_os_fd_raise(fd);
	}
	oz_os_close(fd);
	return -errno;
}

bool oz_os_is_channel(int fd)
{
	struct sockaddr_un address = { 0 };

	return !getsockname(fd, (struct sockaddr *)&address, &(socklen_t){ sizeof(address) }) &&
	       address.sun_family == AF_UNIX && !memcmp(address.sun_path, LABEL, sizeof(LABEL) - 1);
}

/* Returns our end. If there is no place for @their_end, it is not yet connected. */
int oz_os_channel_create(int *their_end)
{
	OZ_NO_CANCEL;
	OZ_FD_GUARD;
	int ends[2];

	if (!their_end) {
		ends[0] = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
		return ends[0] < 0 ? -errno : label(ends[0]);
	}
	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends))
		return -errno;
	ends[0] = label(ends[0]);
	ends[1] = oz_os_fd_raise(ends[1]);
	if (ends[0] >= 0 && ends[1] >= 0) {
		*their_end = ends[1];
		return ends[0];
	}
	oz_os_close(ends[0]);
	oz_os_close(ends[1]);
	return ends[0] < 0 ? ends[0] : ends[1];
}

/* Returns -ENOENT if there is no @file, and -ECONNREFUSED unless a process of this user listens there. */
int oz_os_channel_connect(int fd, int directory, const char *file)
{
	struct sockaddr_un address = { AF_UNIX, "" };
	struct ucred peer;
	OZ_NO_CANCEL;

	/* The directory's own path may be too long for a socket's. */
	snprintf(address.sun_path, sizeof(address.sun_path), "/proc/thread-self/fd/%d/%.32s", directory, file);
	setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &(struct timeval){ FULL_SECONDS, 0 }, sizeof(struct timeval));
	if (TEMP_FAILURE_RETRY(connect(fd, (struct sockaddr *)&address, sizeof(address))))
		return errno == EPROTOTYPE ? -ECONNREFUSED : errno == EAGAIN ? -ETIMEDOUT : -errno;
	if (getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){ sizeof(peer) }))
		return -errno;
	return peer.uid == geteuid() ? 0 : -ECONNREFUSED;
}

static int last_error(void)
{
	return errno == EPIPE || errno == ECONNRESET ? -EHOSTDOWN : -errno;
}

/* Signals do not put the end off. Neither does a stop of this process bring it on, as the keeper may have shared that. */
static int await(int fd, short events, int timeout_ms)
{
	const int slice_ms = 100;

	for (int left_ms = timeout_ms; timeout_ms < 0 || left_ms > 0;) {
		uint64_t start = oz_os_now_ns();

		if (poll(&(struct pollfd){ fd, events, 0 }, 1, timeout_ms < 0 ? -1 : slice_ms) > 0)
			return 0;
		if (timeout_ms >= 0)
			left_ms -= (int)MIN((oz_os_now_ns() - start) / 1000000 + 1, (uint64_t)slice_ms);
	}
	return -ETIMEDOUT;
}

/* Send a message, with the descriptor @passed unless that is negative. */
int oz_os_channel_send(int fd, const void *bytes, size_t size, int passed)
{
	_Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(int))] = "";
	struct msghdr message = { .msg_iov = &(struct iovec){ (void *)bytes, size }, .msg_iovlen = 1 };
	OZ_NO_CANCEL;

	if (passed >= 0) {
		message.msg_control = control;
		message.msg_controllen = sizeof(control);
		*CMSG_FIRSTHDR(&message) = (struct cmsghdr){ CMSG_LEN(sizeof(int)), SOL_SOCKET, SCM_RIGHTS };
		memcpy(CMSG_DATA(CMSG_FIRSTHDR(&message)), &passed, sizeof(int));
	}
	while (sendmsg(fd, &message, MSG_DONTWAIT | MSG_NOSIGNAL) < 0) {
		if (errno != EAGAIN)
			return last_error();
		if (await(fd, POLLOUT, FULL_SECONDS * 1000))
			return -ETIMEDOUT;
	}
	return 0;
}

/* Wait until there is a message, or never will be. A negative @timeout_ms stands for none. */
int oz_os_channel_await(int fd, int timeout_ms)
{
	OZ_NO_CANCEL;

	return await(fd, POLLIN, timeout_ms);
}

/* Returns how many of them there were. Those that cannot be kept become negative. */
static size_t take_passed(struct msghdr *message, int *passed)
{
	struct cmsghdr *rights = CMSG_FIRSTHDR(message);
	size_t count = rights && rights->cmsg_type == SCM_RIGHTS ? (rights->cmsg_len - CMSG_LEN(0)) / sizeof(int) : 0;

	for (size_t i = 0; i < count; i++) {
		memcpy(&passed[i], CMSG_DATA(rights) + i * sizeof(int), sizeof(int));
		passed[i] = oz_os_fd_raise(passed[i]);
	}
	return count;
}

/*
 * Take a message that has arrived, and return its length. @passed is NULL, or gets
 * OZ_OS_MOST_PASSED descriptors, which are negative if they did not come.
 */
long oz_os_channel_receive(int fd, void *bytes, size_t size, int *passed)
{
	_Alignas(struct cmsghdr) char control[CMSG_SPACE(OZ_OS_MOST_PASSED * sizeof(int))];
	struct msghdr message = {
		.msg_iov = &(struct iovec){ bytes, size },
		.msg_iovlen = 1,
		.msg_control = control,
		.msg_controllen = passed ? CMSG_LEN(OZ_OS_MOST_PASSED * sizeof(int)) : 0,
	};
	struct oz_os_fd_guard guard = { { false } };
	OZ_NO_CANCEL;
	long length;

	if (passed)
		guard = oz_os_fd_guard_begin();
	length = recvmsg(fd, &message, MSG_DONTWAIT | MSG_CMSG_CLOEXEC);
	/* This is reported first if the keeper left our request unread, although it has answered. */
	if (length < 0 && errno == ECONNRESET)
		length = recvmsg(fd, &message, MSG_DONTWAIT | MSG_CMSG_CLOEXEC);
	if (length < 0)
		length = last_error();
	if (passed) {
		for (size_t i = length > 0 ? take_passed(&message, passed) : 0; i < OZ_OS_MOST_PASSED; i++)
			passed[i] = -1;
		oz_os_fd_guard_end(&guard);
	}
	return length ?: -EHOSTDOWN;
}

/* Send one byte, unless earlier ones have filled the socket. */
int oz_os_channel_ring(int fd)
{
	OZ_NO_CANCEL;

	return send(fd, "", 1, MSG_DONTWAIT | MSG_NOSIGNAL) < 0 && errno != EAGAIN ? last_error() : 0;
}

bool oz_os_channel_is_down(int fd)
{
	struct pollfd polled = { fd, 0, 0 };
	OZ_NO_CANCEL;

	return poll(&polled, 1, 0) > 0 && polled.revents & POLLHUP;
}
