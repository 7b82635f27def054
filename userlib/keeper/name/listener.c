// SPDX-License-Identifier: MIT
/* The name that the zone has: a listening socket in its user's directory, and the file of name.c. */
#include <fcntl.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "../keeper.h"

static int listener_fd(enum role role)
{
	return held_fd(LISTENER_SLOT, role);
}

/* The directory of the zone's name, and its @file there. */
int listener_file(char file[OZ_NAME_FILE_SIZE])
{
	*file = '.';
	oz_socket_name(file + 1, keeper.about.name);
	return listener_fd(NAME_DIRECTORY);
}

static u64 inode_of(int directory, const char *file)
{
	struct stat status;

	return fstatat(directory, file, &status, AT_SYMLINK_NOFOLLOW) ? 0 : status.st_ino;
}

/* While we still listen no rival replaces the socket, unless somebody has deleted ours. */
static void unlink_socket(void)
{
	char file[OZ_NAME_FILE_SIZE];
	int directory = listener_file(file);

	if (inode_of(directory, socket_of(file)) == books()->socket_id)
		unlinkat(directory, socket_of(file), 0);
}

/* The standby closes its copies only a moment later, so closing ours would not free the name. */
static void stop_listening(void)
{
	shutdown(listener_fd(NAME_SOCKET), SHUT_RDWR);
	flock(listener_fd(NAME_FILE), LOCK_UN);
	events_unwatch(listener_fd(NAME_SOCKET));
	release_fds(LISTENER_SLOT);
}

/* Leave the name's file as it is, for a later keeper. This one ends next. */
void listener_abandon(void)
{
	flock(listener_fd(NAME_FILE), LOCK_UN);
	unlink_socket();
}

/*
 * The zone becomes private: it loses its name, and ends with its last client. The file goes
 * first, or a newcomer would take its lock for that of a dead keeper's clients.
 */
void listener_remove(void)
{
	char file[OZ_NAME_FILE_SIZE];
	int directory = listener_file(file);

	if (directory < 0)
		return;
	if (!is_deleted(listener_fd(NAME_FILE)))
		unlinkat(directory, file, 0);
	unlink_socket();
	memset(keeper.about.name, 0, sizeof(keeper.about.name));
	keeper.about.flags = (keeper.about.flags & ~OBJZONE_KEEP) | OBJZONE_PRIVATE;
	ledger_record_identity();
	ledger_commit();
	stop_listening();
}

static int listen_at(const struct name *name)
{
	const char *file = socket_of(name->file);
	struct sockaddr_un address = socket_address(name->directory, file);
	int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK, 0);

	if (fd < 0)
		return -errno;
	hold_fd(LISTENER_SLOT, NAME_SOCKET, fd);
	unlinkat(name->directory, file, 0);
	if (bind(fd, (struct sockaddr *)&address, sizeof(address)) || listen(fd, SOMAXCONN))
		return -errno;
	books()->socket_id = inode_of(name->directory, file);
	return make_lasting(name->directory, file) ?: events_watch(fd, NULL);
}

/* The old file stays only if the zone is stored in it. Writing a new one now leaves no later write to fail. */
static int take_file(struct name *name)
{
	int fd = name->state == NAME_STORED ? dup(name->fd) : name_file_create(name->directory, name->file);

	if (fd < 0)
		return name->state == NAME_STORED ? -errno : fd;
	hold_fd(LISTENER_SLOT, NAME_FILE, fd);
	if (flock(fd, LOCK_SH))
		return -errno;
	return name->state == NAME_STORED ? 0 : name_file_write(fd, false);
}

/* Give the zone the @text of a @name at which nobody listens. */
int listener_start(struct name *name, const char *text)
{
	int ret, directory = openat(name->directory, ".", O_RDONLY | O_DIRECTORY);

	if (directory < 0)
		return -errno;
	hold_fd(LISTENER_SLOT, NAME_DIRECTORY, directory);
	draft_delete(directory, name->file);
	memcpy(keeper.about.name, text, strlen(text) + 1);
	keeper.about.flags &= ~OBJZONE_PRIVATE;
	ret = take_file(name) ?: listen_at(name);
	if (ret && name->state == NAME_STORED)
		listener_abandon();
	else if (ret)
		listener_remove();
	else
		ledger_record_identity();
	return ret;
}

/* Returns whether the zone has a name. It loses that if its file has been deleted, as at a logout. */
bool listener_check(void)
{
	if (is_deleted(listener_fd(NAME_FILE)))
		listener_remove();
	return listener_fd(NAME_FILE) >= 0;
}

/* Have the name's file tell of the zone as it is now, in our hands. */
void listener_update(void)
{
	if (listener_check() && !name_file_write(listener_fd(NAME_FILE), false))
		(void)!ftruncate(listener_fd(NAME_FILE), sizeof(struct name_head));
}

void listener_keep(void)
{
	/* A zone that has become private was removed, which also ends its keeping. */
	if (keeper.about.flags & (OBJZONE_KEEP | OBJZONE_PRIVATE))
		return;
	keeper.about.flags |= OBJZONE_KEEP;
	ledger_record_identity();
	listener_update();
}

/* Listening again makes us the process that a client sees at the other end. */
int listener_inherit(void)
{
	int fd = listener_fd(NAME_SOCKET);
	char file[OZ_NAME_FILE_SIZE];

	if (keeper.about.flags & OBJZONE_PRIVATE) {
		stop_listening();
		return 0;
	}
	if (listen(fd, SOMAXCONN) || events_watch(fd, NULL))
		return -errno;
	draft_delete(listener_file(file), file);
	listener_update();
	return 0;
}

/* A client's hold on the name, for the caller to pass on and close; or -ENOENT. */
int listener_share(void)
{
	return listener_fd(NAME_FILE) < 0 ? -ENOENT : reopen_locked(listener_fd(NAME_FILE), O_RDONLY);
}

void listener_accept(void)
{
	int fd = accept(listener_fd(NAME_SOCKET), NULL, NULL);

	if (fd < 0)
		return;
	if (is_our_user(fd))
		connection_add(fd);
	else
		close(fd);
}
