// SPDX-License-Identifier: MIT
/* Messages that may pass descriptors. */
#include <sys/socket.h>

#include "keeper.h"

#ifndef SCM_PIDFD
#define SCM_PIDFD 4
#endif

/* This never waits. It passes @count of @fds, which is at most OZ_ATTACHMENTS. */
int message_send(int socket, const void *bytes, size_t size, const int *fds, size_t count)
{
	_Alignas(struct cmsghdr) char control[CMSG_SPACE(OZ_ATTACHMENTS * sizeof(int))] = "";
	struct msghdr message = { .msg_iov = &(struct iovec){ (void *)bytes, size }, .msg_iovlen = 1 };

	if (count) {
		message.msg_control = control;
		message.msg_controllen = CMSG_SPACE(count * sizeof(int));
		*(struct cmsghdr *)control = (struct cmsghdr){ CMSG_LEN(count * sizeof(int)), SOL_SOCKET, SCM_RIGHTS };
		memcpy(CMSG_DATA((struct cmsghdr *)control), fds, count * sizeof(int));
	}
	return sendmsg(socket, &message, MSG_DONTWAIT | MSG_NOSIGNAL) < 0 ? -errno : 0;
}

/* As recv(), and sets @passed to the message's descriptor or to -1. */
ssize_t message_receive(int socket, void *bytes, size_t size, int *passed, int flags)
{
	_Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(int))];
	struct msghdr message = {
		.msg_iov = &(struct iovec){ bytes, size },
		.msg_iovlen = 1,
		.msg_control = control,
		/* CMSG_SPACE() would leave room for a second descriptor. */
		.msg_controllen = CMSG_LEN(sizeof(int)),
	};
	ssize_t length = recvmsg(socket, &message, flags);
	struct cmsghdr *rights = length < 0 ? NULL : CMSG_FIRSTHDR(&message);

	*passed = -1;
	/* A client that has had our end can make it deliver pidfds, which must be closed like the rest. */
	if (rights && rights->cmsg_level == SOL_SOCKET &&
	    (rights->cmsg_type == SCM_RIGHTS || rights->cmsg_type == SCM_PIDFD))
		memcpy(passed, CMSG_DATA(rights), sizeof(*passed));
	return length;
}
