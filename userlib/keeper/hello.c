// SPDX-License-Identifier: MIT
/* The requests that come on a socket. */
#include <sys/socket.h>
#include <unistd.h>

#include "core/check.h"
#include "keeper.h"

#ifndef SCM_PIDFD
#define SCM_PIDFD 4
#endif

/* Returns the length of the next message, and sets @passed to its descriptor or to -1. */
static ssize_t receive(int fd, struct oz_hello *hello, int *passed)
{
	_Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(int))];
	struct msghdr message = {
		.msg_iov = &(struct iovec){ hello, sizeof(*hello) },
		.msg_iovlen = 1,
		.msg_control = control,
		/* CMSG_SPACE() would leave room for a second descriptor. */
		.msg_controllen = CMSG_LEN(sizeof(int)),
	};
	ssize_t length = recvmsg(fd, &message, MSG_DONTWAIT);
	struct cmsghdr *rights = length < 0 ? NULL : CMSG_FIRSTHDR(&message);

	*passed = -1;
	/* A lifeline carries only doorbells. */
	if (length < 0 && errno == ENOTSOCK)
		return min(read(fd, hello, sizeof(*hello)), 0L);
	/* A client that has had our end can make it deliver pidfds, which must be closed like the rest. */
	if (rights && rights->cmsg_level == SOL_SOCKET &&
	    (rights->cmsg_type == SCM_RIGHTS || rights->cmsg_type == SCM_PIDFD))
		memcpy(passed, CMSG_DATA(rights), sizeof(*passed));
	return length;
}

/* @fds is NULL, or has those of enum oz_attachment. A client that leaves no room gets no answer. */
static void answer(struct connection *connection, int result, const int *fds)
{
	_Alignas(struct cmsghdr) char control[CMSG_SPACE(OZ_ATTACHMENTS * sizeof(int))] = "";
	struct oz_welcome welcome = { .version = OBJZONE_PROTOCOL, .result = result, .reason = keeper.reason };
	struct msghdr message = { .msg_iov = &(struct iovec){ &welcome, sizeof(welcome) }, .msg_iovlen = 1 };

	if (!result)
		describe(connection, &welcome.info);
	if (fds) {
		message.msg_control = control;
		message.msg_controllen = sizeof(control);
		*CMSG_FIRSTHDR(&message) = (struct cmsghdr){ CMSG_LEN(OZ_ATTACHMENTS * sizeof(int)), SOL_SOCKET, SCM_RIGHTS };
		memcpy(CMSG_DATA(CMSG_FIRSTHDR(&message)), fds, OZ_ATTACHMENTS * sizeof(int));
	}
	if (sendmsg(connection->fd, &message, MSG_DONTWAIT | MSG_NOSIGNAL) < 0 && fds)
		answer(connection, -errno, NULL);
	else if (connection->state == STRANGER)
		shutdown(connection->fd, SHUT_RDWR);
}

static int check_bind(const struct oz_hello *hello)
{
	return ozc_check_bind(NULL, &(union ozc_arguments){ .bind = hello->bind });
}

static int publish(struct connection *client, const struct objzone_bind *bind, int directory)
{
	int ret;

	/* A minted client may belong to another user, who must not add to this user's names. */
	if (!client->may_publish)
		return -EPERM;
	ret = listener_publish(directory, bind->name);
	if (ret)
		return ret;
	client->may_publish = false;
	client->by_name = true;
	if (bind->flags & OBJZONE_KEEP)
		listener_keep();
	return 0;
}

static int create(struct connection *creator, const struct oz_hello *hello, int directory)
{
	int ret = zone_create(&hello->bind);

	keeper.about.id = oz_os_now_ns();
	keeper.reason = hello->reason;
	creator->may_publish = true;
	if (!ret && !(hello->bind.flags & OBJZONE_PRIVATE))
		ret = publish(creator, &hello->bind, directory);
	return ret ?: client_join(creator, hello->width, hello->bind.flags & OBJZONE_RDONLY);
}

static int join(struct connection *client, const struct oz_hello *hello)
{
	if (hello->bind.flags & OBJZONE_EXCL)
		return -EEXIST;
	if (hello->bind.size > keeper.core.size)
		return -ERANGE;
	client->by_name = true;
	return client_join(client, hello->width, hello->bind.flags & OBJZONE_RDONLY);
}

static int serve_stranger(struct connection *stranger, const struct oz_hello *hello, int passed)
{
	int ret = check_bind(hello);

	if (ret)
		return ret;
	if (!keeper.base)
		return hello->command == OBJZONE_IOC_BIND ? create(stranger, hello, passed) : -ENOTTY;
	/* The name may have been removed since the connection was made, or only have the same hash. */
	if (keeper.about.flags & OBJZONE_PRIVATE ||
	    (hello->command != OBJZONE_IOC_INFO && strcmp(hello->bind.name, keeper.about.name) != 0))
		return -ENOENT;

	switch (hello->command) {
	case OBJZONE_IOC_BIND:
		return join(stranger, hello);
	case OBJZONE_IOC_REMOVE:
		listener_remove();
		return 0;
	case OBJZONE_IOC_INFO:
		return 0;
	default:
		return -ENOTTY;
	}
}

/* Only a client's end has an abstract name. A keeper that held both ends would answer itself for ever. */
static bool is_keepers_end(int fd)
{
	struct sockaddr name = { 0 };
	socklen_t ours = sizeof(name), theirs = sizeof(name);

	return !getsockname(fd, &name, &ours) && ours == sizeof(sa_family_t) &&
	       !getpeername(fd, &name, &theirs) && theirs > sizeof(sa_family_t) && !name.sa_data[0];
}

/* Several processes may hold the parent's socket, so the answer goes to the new one. */
static void mint(const struct connection *parent, const struct oz_hello *hello, int fd)
{
	struct connection *minted = connection_add(fd);
	union ozc_arguments args = { .mint.flags = hello->bind.flags };
	int ret = -EPROTO;

	if (!minted)
		return;
	if (hello->version == OBJZONE_PROTOCOL)
		ret = ozc_check_mint(&parent->core, &args);
	if (!ret)
		ret = client_join(minted, hello->width, args.mint.flags & OBJZONE_RDONLY);
	answer(minted, ret, NULL);
}

static void attach(struct connection *client, int lifeline)
{
	int locked = client->mailbox ? -EISCONN : mailbox_create(client);
	int fds[] = {
		[OZ_FD_ZONE] = client->core.readonly ? keeper.readonly_fd : keeper.zone_fd,
		[OZ_FD_LEDGER] = keeper.ledger_fd,
		[OZ_FD_MAILBOX] = locked,
	};
	int ret = locked < 0 ? locked : lifeline < 0 ? 0 : client_take_lifeline(client, lifeline);

	answer(client, ret, ret ? NULL : fds);
	if (locked >= 0)
		close(locked);
}

/* Take one message. This never frees a connection. */
void hello_receive(struct connection *connection)
{
	struct oz_hello hello = { .version = 0 };
	int passed;
	ssize_t length = receive(connection->fd, &hello, &passed);
	bool is_ours = length == sizeof(hello) && hello.version == OBJZONE_PROTOCOL;
	/* Whoever has been passed a client's socket is told our protocol, whatever its own is. */
	bool is_foreign = length >= (ssize_t)offsetof(struct oz_hello, width) &&
			  hello.version && hello.version != OBJZONE_PROTOCOL;

	/* Any message serves as a doorbell, since one that finds the socket full is not sent. */
	mailbox_watch(connection);
	if (connection->state == STRANGER) {
		if (is_ours)
			answer(connection, serve_stranger(connection, &hello, passed), NULL);
		else if (length >= 0)
			answer(connection, -EPROTO, NULL);
	} else if ((is_ours || is_foreign) && hello.command == OBJZONE_IOC_MINT) {
		if (is_keepers_end(passed)) {
			mint(connection, &hello, passed);
			return;
		}
	} else if (!is_ours) {
		/* A stray write by the program must not end its client. */
	} else if (hello.command == OZ_KEEPER_ATTACH) {
		attach(connection, passed);
	} else if (hello.command == OBJZONE_IOC_PUBLISH) {
		answer(connection, check_bind(&hello) ?: publish(connection, &hello.bind, passed), NULL);
	} else {
		answer(connection, -ENOTTY, NULL);
	}
	if (passed >= 0)
		close(passed);
}
