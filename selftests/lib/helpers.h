/* SPDX-License-Identifier: GPL-2.0 */
/* What the guest's test programs share. They include harness.h and not this. */
#ifndef HELPERS_H
#define HELPERS_H

#include <errno.h>
#include <pthread.h>
#include <stdbool.h>
#include <sys/types.h>
#include <unistd.h>

#include <objzone.h>
#include <objzone_private.h>

#define UNUSED __attribute__((unused))

/* A struct oz_field that no struct has. */
#define FIELD(name, kind, offset, size, count) OZ_MEMBER_(name, kind, offset, size, count, NULL, NULL)

#define KiB	1024ULL
#define MiB	(1024 * KiB)
#define GiB	(1024 * MiB)
#define PAGE	((unsigned int)getpagesize())

#define MY_WIDTH	(8 * (int)sizeof(void *))
#define OTHER_WIDTH	(32 + 64 - MY_WIDTH)
#define NOBODY		65534

/* An assertion for helpers, threads and other processes, which the harness cannot see into. */
#define MUST(condition) ((condition) ? (void)0 : must_fail(__FILE__, __LINE__, #condition))
void must_fail(const char *file, int line, const char *condition) __attribute__((noreturn));

/* Why a call returned -1, or 0 or NULL; 0 if it worked. */
#define ERRNO_OF(call)		((errno = 0, (call)) == -1 ? errno : 0)
#define ERRNO_OF_NULL(call)	((errno = 0, (call)) ? 0 : errno)

/* A number from the environment. */
uint32_t setting(const char *name, uint32_t otherwise);
/* @count, divided by $TEST_DIVISOR on slow kernels. */
uint32_t scaled(uint32_t count);
uint32_t random_below(uint64_t *state, uint32_t limit);

/* Raw ioctls. These return a negative errno. */
int call(int fd, unsigned int command, void *arg);
#define CALL(fd, command, type, ...) \
	call(fd, OBJZONE_IOC_##command, &(struct objzone_##type){ __VA_ARGS__ })

/* The same commands through the library, and so on either back end. */
int backend_call(struct oz_zone *zone, unsigned int command, void *arg);
#define BACKEND_CALL(zone, command, type, ...) \
	backend_call(zone, OBJZONE_IOC_##command, &(struct objzone_##type){ __VA_ARGS__ })

/* Count the commands that this client gives its back end from now on. A case may do so for one client. */
const _Atomic uint32_t *count_commands(struct oz_zone *zone);
const volatile struct objzone_anchor *anchor_of(struct oz_zone *zone);

/* A mapping of its own, for a zone that is shared. */
struct oz_lock_table *lock_table_of(struct oz_zone *zone);

/* The clients that these make have named the protocol. */
int raw_open(void);
int raw_private(uint64_t size);
int raw_mint(int fd, uint32_t flags);
char *raw_map(int fd);
uint32_t raw_alloc(int fd, uint64_t size, uint32_t flags);
/* Ask for @count cached blocks, in at most @room runs. Returns what REFILL does. */
int raw_refill(int fd, struct objzone_run *runs, uint32_t room, uint16_t count, uint32_t length);
struct objzone_info raw_info(int fd);
struct objzone_stat raw_stat(int fd);
struct objzone_block raw_lookup(int fd, uint32_t handle);
/* A hash of a zone's blocks, names, clients and flags. */
uint64_t raw_fingerprint(int fd);

static inline struct objzone_header *header_at(void *payload)
{
	return (struct objzone_header *)payload - 1;
}

/* The flag that opens or loads a zone with no name on the back end under test. */
#define UNNAMED (is_on_local() ? OZ_LOCAL : OZ_PRIVATE)
/* For a case that names its zone, but also holds for one with no name. */
#define NAME_UNLESS_LOCAL(name) (is_on_local() ? NULL : (name))
#define LOCAL_FLAG (is_on_local() ? OZ_LOCAL : 0)

struct oz_zone *private_zone(uint64_t size, unsigned int flags);
struct oz_zone *second_client(struct oz_zone *zone, unsigned int flags);
/* A second client, or on a local zone @zone itself: for cases that hold either way. */
struct oz_zone *second_client_or_self(struct oz_zone *zone, unsigned int flags);
oz_handle must_alloc(struct oz_zone *zone, size_t size, unsigned int flags);
struct oz_stat stat_of(struct oz_zone *zone);
/* A keeper hears of a death a moment after wait() does. This returns once it has swept. */
void settle(struct oz_zone *zone);
/* In all threads' caches. Only the back end counts those as blocks. */
uint64_t reclaimable_bytes(struct oz_zone *zone);
bool is_one_gap(struct oz_zone *zone);

/* Release all that is left, and say whether the module's record of blocks was consistent. */
bool raw_clear(int fd);

/* Fill an object with bytes that depend on its handle and on @key, and check them. */
void paint(struct oz_zone *zone, oz_handle object, size_t size, uint32_t key);
bool is_painted(struct oz_zone *zone, oz_handle object, size_t size, uint32_t key);
bool is_filled(const void *bytes, int value, size_t size);

/* Another process, with a socket to it. See THREAD_ROLE() for when it is a thread. */
struct peer {
	pid_t pid;
	int socket;
	bool is_thread;
	pthread_t thread;
};

typedef void role_t(struct oz_zone *zone, int socket);

/*
 * ROLE(name) { ... } defines what a process started by peer_start("name", ...)
 * does. It gets its own client of the starter's zone, if any, and the socket.
 */
#define ROLE(name)								\
	static void name(struct oz_zone *zone, int socket);			\
	static __attribute__((constructor)) void offer_##name(void)		\
	{									\
		play_if_cast(#name, name);					\
	}									\
	static void name(struct oz_zone *zone UNUSED, int socket UNUSED)

/*
 * The same, for a role that needs no client of its own and does not end its process. On a local
 * zone a thread plays it, which cannot be stopped or killed.
 */
#define THREAD_ROLE(name)							\
	static role_t name;							\
	static __attribute__((constructor)) void offer_thread_##name(void)	\
	{									\
		offer_to_threads(#name, name);					\
	}									\
	ROLE(name)

void play_if_cast(const char *name, role_t *role);
void offer_to_threads(const char *name, role_t *role);
struct peer peer_start(const char *role, struct oz_zone *zone, int width);
/* The same, for a role that tells one value and then sleeps. It is asleep on return. */
struct peer peer_start_asleep(const char *role, struct oz_zone *zone, int width);
/* Turn this process into @role. */
void peer_exec(const char *role, int socket, int width) __attribute__((noreturn));
/* In the child, the pid is 0. */
struct peer peer_fork(void);
bool peer_succeeds(struct peer peer);
/* Fails if the peer had already ended. */
void peer_kill(struct peer peer);
void peer_stop(struct peer peer);
void peer_await_sleep(struct peer peer);

void tell(int socket, uint64_t value);
uint64_t hear(int socket);
void tell_fd(int socket, int fd);
int hear_fd(int socket);
void wait_to_be_killed(void) __attribute__((noreturn));
/* The number that the library's next descriptor will have. */
int next_library_fd(void);
int count_open_fds(void);
/* Wait until a thread of this process, which has nothing else to do, is asleep. */
void thread_await_sleep(pid_t thread);
bool is_readable(int fd, int timeout_ms);
/* From here on, all but read(), write() and exit_thread() kill this process. */
void forbid_system_calls(void);
/* Make one system call fail with @error; if there are @flags, only when its third argument has them. */
void deny_system_call(int number, uint32_t flags, int error);
/* The same for one ioctl. */
void deny_ioctl(unsigned int command, int error);
void exit_thread(void) __attribute__((noreturn));

/* The back end under test, by $TEST_LOCAL and $OBJZONE_BACKEND. */
bool is_on_local(void);
bool is_on_keeper(void);
bool is_on_module(void);
/*
 * The name of a case, or of its fixture, can begin with what it needs:
 *
 *   on_module__  the module
 *   as_root__    a guest
 *   shared__     a second client, a view or a zone's name, which no local zone has
 */
bool is_test_for_here(const char *fixture, const char *name);
/* The name of a fixture's variant can begin with shared__ too. */
bool is_variant_for_here(const char *name);

/* The path of a built file for @width, or with 0 for both. It is valid until the next call. */
const char *built_path(int width, const char *file);
/* Run a shell command, and return its exit status. */
int shell(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* A NUL follows the bytes. */
struct file {
	char *bytes;
	size_t size;
};

struct file read_file(const char *path);
void write_file(const char *path, const void *bytes, size_t size);
/* Make a new, empty directory the working one. */
void enter_scratch(void);
void write_number(const char *path, uint64_t value);
/* The number after @key in a file; the file's first number if @key is empty. */
uint64_t read_number(const char *path, const char *key);
/* Set a module parameter, and return its previous value. */
uint64_t set_parameter(const char *name, uint64_t value);
void become_user(uid_t uid);
/* Move into a new memory cgroup, whose files are then in the working directory. */
void enter_cgroup(uint64_t limit);

#endif /* HELPERS_H */
