// SPDX-License-Identifier: MIT
/*
 * The file of a name, which says what has become of its zone when no keeper does. The keeper, its
 * standby and each client hold a shared flock() on it. An idle kept zone is stored in it.
 */
#include <fcntl.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "../keeper.h"

/* The sticky bit keeps systemd-tmpfiles from a file, however old that is. */
#define LASTING_MODE (S_ISVTX | S_IRUSR | S_IWUSR)

/* The directory's own path may be too long for a socket's. */
struct sockaddr_un socket_address(int directory, const char *file)
{
	struct sockaddr_un address = { .sun_family = AF_UNIX };

	snprintf(address.sun_path, sizeof(address.sun_path), "/proc/self/fd/%d/%.32s", directory, file);
	return address;
}

int make_lasting(int directory, const char *file)
{
	return fchmodat(directory, file, LASTING_MODE, 0) ? -errno : 0;
}

/* The directory keeps others out too, but its mode can be changed. */
bool is_our_user(int fd)
{
	struct ucred peer;

	return !getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){ sizeof(peer) }) && peer.uid == geteuid();
}

bool is_deleted(int fd)
{
	struct stat status;

	return !fstat(fd, &status) && !status.st_nlink;
}

/* Returns 1 if somebody listens at the name's socket, and 0 if any file there is stale. */
static int probe(const struct name *name)
{
	struct sockaddr_un address = socket_address(name->directory, socket_of(name->file));
	int ret, fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK, 0);

	if (fd < 0)
		return -errno;
	if (!connect(fd, (struct sockaddr *)&address, sizeof(address)))
		ret = is_our_user(fd);
	else if (errno == ECONNREFUSED || errno == ENOENT || errno == EPROTOTYPE)
		ret = 0;
	else
		ret = errno == EAGAIN ? 1 : -errno;
	close(fd);
	return ret;
}

static void name_lock_file(const struct name *name, char file[OZ_NAME_FILE_SIZE + sizeof(".lock")])
{
	sprintf(file, "%s.lock", socket_of(name->file));
}

/* Only keepers that want this name take its lock. Whoever has it deletes its file before letting go. */
static int await_turn(struct name *name)
{
	char file[OZ_NAME_FILE_SIZE + sizeof(".lock")];

	name_lock_file(name, file);
	for (;;) {
		int ret, fd = openat(name->directory, file, O_RDWR | O_CREAT | O_NOFOLLOW, 0600);

		ret = fd < 0 || flock(fd, LOCK_EX) ? -errno : 0;
		if (!ret && !is_deleted(fd)) {
			name->turn = fd;
			return 0;
		}
		close(fd);
		if (ret)
			return ret;
	}
}

static enum name_state read_state(struct name *name)
{
	bool is_held = flock(name->fd, LOCK_EX | LOCK_NB);

	if (pread(name->fd, &name->head, sizeof(name->head), 0) != sizeof(name->head))
		memset(&name->head, 0, sizeof(name->head));
	name->head.identity.about.name[OBJZONE_NAME_SIZE - 1] = '\0';
	if (is_held)
		return NAME_HELD;
	if (name->head.protocol && name->head.protocol != OBJZONE_PROTOCOL)
		return NAME_FOREIGN;
	if (name->head.is_stored)
		return NAME_STORED;
	return name->head.identity.about.flags & OBJZONE_KEEP ? NAME_LOST : NAME_FREE;
}

/*
 * Find out about the name whose socket would be @socket, in the client's @directory. No rival
 * changes it until name_close(), which has to follow in any case.
 */
int name_open(struct name *name, int directory, const char *socket)
{
	int ret;

	*name = (struct name){ .directory = openat(directory, ".", O_RDONLY | O_DIRECTORY), .turn = -1, .fd = -1 };
	snprintf(name->file, sizeof(name->file), ".%.16s", socket);
	ret = name->directory < 0 ? -errno : await_turn(name);
	/* The socket comes first, as a keeper that ends deletes it last. */
	ret = ret ?: probe(name);
	if (ret < 0)
		return ret;
	name->has_listener = ret;
	name->fd = openat(name->directory, name->file, O_RDWR | O_NOFOLLOW);
	if (name->fd < 0)
		return errno == ENOENT ? 0 : -errno;
	name->state = read_state(name);
	return 0;
}

/* Why a name is not free for a new zone, or 0. */
int name_refusal(const struct name *name)
{
	static const int errors[] = {
		[NAME_HELD] = -EBUSY, [NAME_LOST] = -EOWNERDEAD, [NAME_STORED] = -EEXIST, [NAME_FOREIGN] = -EMEDIUMTYPE,
	};

	return name->has_listener ? -EADDRINUSE : errors[name->state];
}

void name_close(struct name *name)
{
	char file[OZ_NAME_FILE_SIZE + sizeof(".lock")];

	oz_os_close(name->fd);
	name_lock_file(name, file);
	if (name->turn >= 0)
		unlinkat(name->directory, file, 0);
	oz_os_close(name->turn);
	oz_os_close(name->directory);
	name->fd = name->turn = name->directory = -1;
}

/* Delete what a keeper that was killed while it stored its zone has left beside the name's @file. */
void draft_delete(int directory, const char *file)
{
	char draft[OZ_NAME_FILE_SIZE + sizeof(DRAFT_SUFFIX)];

	snprintf(draft, sizeof(draft), "%s" DRAFT_SUFFIX, file);
	unlinkat(directory, draft, 0);
}

/* Delete the files of a name at which nobody listens. */
void name_delete(const struct name *name)
{
	draft_delete(name->directory, name->file);
	unlinkat(name->directory, name->file, 0);
	unlinkat(name->directory, socket_of(name->file), 0);
}

/* Returns a descriptor of a new @file. The clients of an earlier zone may still have the old one. */
int name_file_create(int directory, const char *file)
{
	int fd;

	unlinkat(directory, file, 0);
	fd = openat(directory, file, O_RDWR | O_CREAT | O_EXCL, LASTING_MODE);
	return fd < 0 ? -errno : fd;
}

/* Say in a name's file which zone is there. */
int name_file_write(int fd, bool is_stored)
{
	struct name_head head = { OBJZONE_PROTOCOL, is_stored, { keeper.about, keeper.reason, 0 } };
	ssize_t written;

	head.identity.about.clients = 0;
	written = pwrite(fd, &head, sizeof(head), 0);
	return written == sizeof(head) ? 0 : written < 0 ? -errno : -ENOSPC;
}
