// SPDX-License-Identifier: MIT
/*
 * The requests that come on a socket. Each stays there until it has been answered, so a successor
 * finds it again. If its work was committed by then, that one only repeats the answer.
 */
#include <fcntl.h>
#include <sys/socket.h>
#include <unistd.h>

#include "core/check.h"
#include "keeper.h"

/* This passes @count of @fds. A client that leaves no room gets no answer. */
static void answer_with(struct connection *connection, u32 command, int result, const int *fds, size_t count)
{
	struct oz_welcome welcome = { OBJZONE_PROTOCOL, result, keeper.reason, command, { .zone = keeper.about } };
	int ret;

	if (connection->state != STRANGER) {
		client_record(connection);
		ledger_commit();
	}
	if (!result && keeper.base)
		describe(connection, &welcome.info);
	ret = message_send(connection->fd, &welcome, sizeof(welcome), fds, count);
	if (ret && count)
		answer_with(connection, command, ret, NULL, 0);
	else if (connection->state == STRANGER)
		shutdown(connection->fd, SHUT_RDWR);
	/* The client passes over a notice that lies before the answer. */
	else if (connection->is_notified)
		notify_again(connection);
}

static void answer(struct connection *connection, u32 command, int result)
{
	answer_with(connection, command, result, NULL, 0);
}

static int check_bind(const struct oz_hello *hello)
{
	return ozc_check_bind(NULL, &(union ozc_arguments){ .bind = hello->bind });
}

/* A load takes the place of a zone that was lost. */
static int take_name(struct connection *client, const struct objzone_bind *bind, int directory)
{
	char socket[OZ_SOCKET_NAME_SIZE];
	struct name name;
	int ret;

	if (client->is_inherited && client->by_name && !strcmp(bind->name, keeper.about.name))
		return 0;
	/* A minted client may belong to another user, who must not add to this user's names. */
	if (!client->may_publish)
		return client->is_inherited ? -EEXIST : -EPERM;
	oz_socket_name(socket, bind->name);
	ret = name_open(&name, directory, socket) ?: name_refusal(&name);
	if (!ret || ret == -EOWNERDEAD)
		ret = listener_start(&name, bind->name);
	name_close(&name);
	/* A refusal stands too, or a successor might give the name to a load that has failed. */
	client->may_publish = false;
	if (ret)
		return ret == -EADDRINUSE ? -EEXIST : ret;
	client->by_name = true;
	if (bind->flags & OBJZONE_KEEP)
		listener_keep();
	return 0;
}

static void publish(struct connection *client, const struct oz_hello *hello, int directory)
{
	int ret = check_bind(hello) ?: take_name(client, &hello->bind, directory);
	int hold = ret ? -1 : listener_share();

	answer_with(client, hello->command, ret, &hold, hold >= 0);
	oz_os_close(hold);
}

static int serve_stranger(struct connection *stranger, const struct oz_hello *hello)
{
	int ret = check_bind(hello);

	if (ret)
		return ret;
	/* The name may have been removed since the connection was made, or only have the same hash. */
	if (keeper.about.flags & OBJZONE_PRIVATE ||
	    (hello->command != OBJZONE_IOC_INFO && strcmp(hello->bind.name, keeper.about.name) != 0))
		return -ENOENT;

	switch (hello->command) {
	case OBJZONE_IOC_BIND:
		stranger->by_name = true;
		return check_join(&hello->bind) ?: client_join(stranger, hello->width, hello->bind.flags & OBJZONE_RDONLY);
	case OBJZONE_IOC_REMOVE:
		if (hello->zone_id && hello->zone_id != keeper.about.id)
			return -ENOENT;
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

/* Several processes may hold the parent's socket, so the answer goes to the new one. This takes @fd over. */
static void mint(const struct connection *parent, const struct oz_hello *hello, int fd)
{
	struct connection *minted = parent->is_inherited ? client_inherited_with(fd) : NULL;
	union ozc_arguments args = { .mint.flags = hello->bind.flags };
	int ret = -EPROTO;

	if (minted) {
		close(fd);
		answer(minted, hello->command, 0);
		return;
	}
	minted = connection_add(fd);
	if (!minted)
		return;
	if (hello->version == OBJZONE_PROTOCOL)
		ret = ozc_check_mint(&parent->core, &args);
	if (!ret)
		ret = client_join(minted, hello->width, args.mint.flags & OBJZONE_RDONLY);
	answer(minted, hello->command, ret);
}

static int equip(struct connection *client, int lifeline)
{
	int ret;

	if (client->mailbox)
		return client->is_inherited ? 0 : -EISCONN;
	ret = mailbox_create(client);
	return ret || lifeline < 0 ? ret : client_take_lifeline(client, lifeline);
}

static void attach(struct connection *client, int lifeline)
{
	int ret = equip(client, lifeline);
	int fds[] = {
		[OZ_FD_ZONE] = client->core.readonly ? keeper.readonly_fd : keeper.zone_fd,
		[OZ_FD_LEDGER] = keeper.ledger_fd,
		[OZ_FD_MAILBOX] = ret ?: reopen_locked(held_fd(client->slot, CLIENT_MAILBOX), O_RDWR),
		[OZ_FD_NAME] = listener_share(),
	};

	if (fds[OZ_FD_MAILBOX] < 0)
		answer(client, OZ_KEEPER_ATTACH, fds[OZ_FD_MAILBOX]);
	else
		answer_with(client, OZ_KEEPER_ATTACH, 0, fds, fds[OZ_FD_NAME] < 0 ? OZ_FD_NAME : OZ_ATTACHMENTS);
	oz_os_close(fds[OZ_FD_MAILBOX]);
	oz_os_close(fds[OZ_FD_NAME]);
}

static void serve_client(struct connection *client, const struct oz_hello *hello, int passed)
{
	if (hello->command == OZ_KEEPER_ATTACH)
		attach(client, passed);
	else if (hello->command == OBJZONE_IOC_PUBLISH)
		publish(client, hello, passed);
	else
		answer(client, hello->command, hello->command == OBJZONE_IOC_BIND && !client->mailbox ? 0 : -ENOTTY);
}

static bool is_ours(const struct oz_hello *hello, ssize_t length)
{
	return length == sizeof(*hello) && hello->version == OBJZONE_PROTOCOL;
}

/* Whoever has been passed a client's socket is told our protocol, whatever its own is. */
static bool is_foreign(const struct oz_hello *hello, ssize_t length)
{
	return length >= (ssize_t)offsetof(struct oz_hello, width) && hello->version && hello->version != OBJZONE_PROTOCOL;
}

/* Take one message. This never frees a connection. */
void hello_receive(struct connection *connection)
{
	struct oz_hello hello = { .version = 0 };
	int passed;
	ssize_t length = message_receive(connection->fd, &hello, sizeof(hello), &passed, MSG_PEEK | MSG_DONTWAIT);

	/* Any message serves as a doorbell, since one that finds the socket full is not sent. */
	mailbox_watch(connection);
	/* A lifeline carries nothing else. */
	if (length < 0 && errno == ENOTSOCK)
		(void)!read(connection->fd, &hello, sizeof(hello));
	/* A client that has had our end can make a peek pass over its message. */
	else if (length < 0)
		setsockopt(connection->fd, SOL_SOCKET, SO_PEEK_OFF, &(int){ -1 }, sizeof(int));
	if (length < 0)
		return;

	if (connection->state == STRANGER) {
		answer(connection, hello.command, is_ours(&hello, length) ? serve_stranger(connection, &hello) : -EPROTO);
	} else if ((is_ours(&hello, length) || is_foreign(&hello, length)) && hello.command == OBJZONE_IOC_MINT) {
		if (is_keepers_end(passed)) {
			mint(connection, &hello, passed);
			passed = -1;
		}
	} else if (is_ours(&hello, length)) {
		serve_client(connection, &hello, passed);
	}
	/* Anything else is a stray write by the program, which must not end its client. */
	oz_os_close(passed);
	recv(connection->fd, &hello, 1, MSG_DONTWAIT);
	connection->is_inherited = false;
}

/*
 * Do what the keeper was started for, and return whether it now has a zone. That is answered later,
 * by hello_receive(), so that no client ever has a zone without a standby.
 */
bool hello_receive_first(struct connection *first)
{
	struct oz_hello hello = { .version = 0 };
	int ret = -EPROTO, directory;
	ssize_t length = message_receive(first->fd, &hello, sizeof(hello), &directory, MSG_PEEK);

	if (is_ours(&hello, length))
		ret = check_bind(&hello) ?: serve_first(first, &hello, directory);
	oz_os_close(directory);
	if (first->state == STRANGER) {
		answer(first, hello.command, ret);
		return false;
	}
	client_record(first);
	ledger_commit();
	return true;
}
