// SPDX-License-Identifier: GPL-2.0
#include <fcntl.h>
#include <grp.h>
#include <limits.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "helpers.h"
#include "zone/annex/annex.h"
#include "zone/backend/protocol.h"

/* Where a role finds its descriptors. */
#define ROLE_SOCKET	200
#define ROLE_ZONE	201

void must_fail(const char *file, int line, const char *condition)
{
	fprintf(stderr, "# %s:%d: in a %d-bit process, not true: %s (%m; %s)\n", file, line, MY_WIDTH,
		condition, oz_last_error());
	abort();
}

uint32_t setting(const char *name, uint32_t otherwise)
{
	const char *value = getenv(name);

	return value && *value ? strtoul(value, NULL, 0) : otherwise;
}

uint32_t scaled(uint32_t count)
{
	return (count - 1) / setting("TEST_DIVISOR", 1) + 1;
}

uint32_t random_below(uint64_t *state, uint32_t limit)
{
	*state = *state * 6364136223846793005ULL + 1442695040888963407ULL;
	return (*state >> 32) * limit >> 32;
}

int call(int fd, unsigned int command, void *arg)
{
	int ret = ioctl(fd, command, arg);

	return ret < 0 ? -errno : ret;
}

int backend_call(struct oz_zone *zone, unsigned int command, void *arg)
{
	return zone->backend->call(zone, command, arg);
}

static const struct oz_backend *counted_backend;
static _Atomic uint32_t commands;

static int call_and_count(struct oz_zone *zone, unsigned int command, void *arg)
{
	commands++;
	return counted_backend->call(zone, command, arg);
}

const _Atomic uint32_t *count_commands(struct oz_zone *zone)
{
	static struct oz_backend counting;

	counted_backend = zone->backend;
	counting = *zone->backend;
	counting.call = call_and_count;
	zone->backend = &counting;
	return &commands;
}

const volatile struct objzone_anchor *anchor_of(struct oz_zone *zone)
{
	return (const void *)zone->status;
}

int raw_refill(int fd, struct objzone_run *runs, uint32_t room, uint16_t count, uint32_t length)
{
	struct objzone_anchor *anchor = mmap(NULL, PAGE, PROT_READ, MAP_SHARED, fd, OBJZONE_MMAP_ANCHOR);
	uint32_t generation;

	MUST(anchor != MAP_FAILED);
	/* This opens the caches. */
	if (!anchor->generation)
		CALL(fd, LEASE, lease, 0, 1);
	generation = anchor->generation;
	munmap(anchor, PAGE);
	return CALL(fd, REFILL, refill, (uintptr_t)runs, room, generation, { { length / OBJZONE_GRANULE, count } });
}

struct oz_lock_table *lock_table_of(struct oz_zone *zone)
{
	void *table = NULL;

	MUST(!zone->backend->map(zone, OBJZONE_MMAP_ANNEX, OZ_ANNEX_TALLIES, &table));
	return table;
}

static int with_protocol(int fd)
{
	MUST(call(fd, OBJZONE_IOC_PROTOCOL, &(uint32_t){ OBJZONE_PROTOCOL }) == OBJZONE_PROTOCOL);
	return fd;
}

int raw_open(void)
{
	return with_protocol(open(OBJZONE_DEVICE, O_RDWR | O_CLOEXEC));
}

int raw_private(uint64_t size)
{
	int fd = raw_open();

	MUST(!CALL(fd, BIND, bind, .size = size, .flags = OBJZONE_PRIVATE));
	return fd;
}

int raw_mint(int fd, uint32_t flags)
{
	struct objzone_mint mint = { .flags = flags };

	MUST(!call(fd, OBJZONE_IOC_MINT, &mint));
	return with_protocol(mint.fd);
}

char *raw_map(int fd)
{
	char *base = mmap(NULL, raw_info(fd).zone.size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);

	MUST(base != MAP_FAILED);
	return base;
}

uint32_t raw_alloc(int fd, uint64_t size, uint32_t flags)
{
	struct objzone_alloc args = { .size = size, .flags = flags };

	MUST(!call(fd, OBJZONE_IOC_ALLOC, &args));
	return args.handle;
}

struct objzone_info raw_info(int fd)
{
	struct objzone_info info;

	memset(&info, 0xa5, sizeof(info));
	MUST(!call(fd, OBJZONE_IOC_INFO, &info));
	return info;
}

struct objzone_stat raw_stat(int fd)
{
	struct objzone_stat stat;

	memset(&stat, 0xa5, sizeof(stat));
	MUST(!call(fd, OBJZONE_IOC_STAT, &stat));
	return stat;
}

struct objzone_block raw_lookup(int fd, uint32_t handle)
{
	struct objzone_block block;

	memset(&block, 0xa5, sizeof(block));
	block.handle = handle;
	MUST(!call(fd, OBJZONE_IOC_LOOKUP, &block));
	return block;
}

static uint64_t hash(uint64_t sum, const void *bytes, size_t size)
{
	for (size_t i = 0; i < size; i++)
		sum = (sum ^ ((const unsigned char *)bytes)[i]) * 0x100000001b3ULL;
	return sum;
}

uint64_t raw_fingerprint(int fd)
{
	struct objzone_block blocks[OBJZONE_SAFE_BATCH] = { 0 };
	struct objzone_walk walk = { .blocks = (uintptr_t)blocks, .count = OBJZONE_SAFE_BATCH };
	struct objzone_info info = raw_info(fd);
	struct objzone_entry entry = { .space = 0 };
	uint64_t sum;

	info.zone.resident_bytes = 0;
	sum = hash(raw_stat(fd).block_bytes, &info, sizeof(info));
	while (walk.offset < info.zone.size) {
		int count = call(fd, OBJZONE_IOC_WALK, &walk);

		MUST(count >= 0);
		sum = hash(sum, blocks, count * sizeof(*blocks));
	}
	while (!call(fd, OBJZONE_IOC_NAME_NEXT, &entry))
		sum = hash(sum, &entry, sizeof(entry));
	return sum;
}

bool raw_clear(int fd)
{
	struct objzone_block blocks[OBJZONE_SAFE_BATCH] = { 0 };
	struct objzone_walk walk = { .blocks = (uintptr_t)blocks, .count = OBJZONE_SAFE_BATCH };
	struct objzone_stat left = raw_stat(fd);
	uint64_t end = 0;

	while (walk.offset < left.size) {
		int count = call(fd, OBJZONE_IOC_WALK, &walk);

		MUST(count >= 0);
		for (struct objzone_block *block = blocks; block < blocks + count; block++) {
			MUST(block->handle - 17 >= end && block->length >= OBJZONE_MIN_BLOCK);
			/* Only damage ends a permanent object. */
			if (block->type >= OBJZONE_TYPE_PERMANENT)
				header_at(raw_map(fd) + block->handle - 1)->word = 0;
			MUST(!CALL(fd, FREE, free, .handle = block->handle) ||
			     !call(fd, OBJZONE_IOC_REPAIR, &block->handle));
			end = block->handle - 17 + block->length;
			left.block_bytes -= block->length;
			left.blocks--;
		}
	}
	return !left.blocks && !left.block_bytes && raw_stat(fd).free_blocks == 1 &&
	       raw_stat(fd).largest_free == left.size;
}

struct oz_zone *private_zone(uint64_t size, unsigned int flags)
{
	struct oz_zone *zone = oz_open(NULL, size, UNNAMED | flags);

	MUST(zone);
	return zone;
}

struct oz_zone *second_client(struct oz_zone *zone, unsigned int flags)
{
	int fd = oz_share(zone, 0);
	struct oz_zone *second = oz_open_fd(fd, flags);

	MUST(second);
	close(fd);
	return second;
}

struct oz_zone *second_client_or_self(struct oz_zone *zone, unsigned int flags)
{
	return is_on_local() ? zone : second_client(zone, flags);
}

oz_handle must_alloc(struct oz_zone *zone, size_t size, unsigned int flags)
{
	oz_handle object = oz_alloc(zone, size, flags);

	MUST(object);
	return object;
}

struct oz_stat stat_of(struct oz_zone *zone)
{
	struct oz_stat stat;

	memset(&stat, 0xa5, sizeof(stat));
	MUST(!oz_stat(zone, &stat));
	return stat;
}

void settle(struct oz_zone *zone)
{
	struct objzone_info info;

	MUST(!backend_call(zone, OBJZONE_IOC_INFO, &info));
}

uint64_t reclaimable_bytes(struct oz_zone *zone)
{
	struct objzone_stat blocks;

	MUST(!backend_call(zone, OBJZONE_IOC_STAT, &blocks));
	return blocks.block_bytes + stat_of(zone).free_bytes - blocks.size;
}

bool is_one_gap(struct oz_zone *zone)
{
	struct objzone_stat blocks;
	struct oz_stat stat;

	MUST(!oz_flush(zone));
	stat = stat_of(zone);
	/* The back end counts cached blocks too. */
	MUST(!backend_call(zone, OBJZONE_IOC_STAT, &blocks));
	return stat.free_blocks == 1 && stat.largest_free == stat.size && !stat.objects && !blocks.blocks &&
	       blocks.free_blocks == 1;
}

static int colour(oz_handle object, uint32_t key)
{
	return (int)(((object + key) * 0x9e3779b1U >> 8) % 255) + 1;
}

void paint(struct oz_zone *zone, oz_handle object, size_t size, uint32_t key)
{
	memset(oz_ptr(zone, object), colour(object, key), size);
}

bool is_painted(struct oz_zone *zone, oz_handle object, size_t size, uint32_t key)
{
	return is_filled(oz_ptr(zone, object), colour(object, key), size);
}

bool is_filled(const void *bytes, int value, size_t size)
{
	const unsigned char *first = bytes;

	return !size || (*first == value && !memcmp(first, first + 1, size - 1));
}

void play_if_cast(const char *name, role_t *role)
{
	const char *cast = getenv("TEST_ROLE");
	struct oz_zone *zone = NULL;

	if (!cast || strcmp(cast, name) != 0)
		return;
	if (fcntl(ROLE_ZONE, F_GETFD) >= 0) {
		zone = oz_open_fd(ROLE_ZONE, 0);
		MUST(zone);
		close(ROLE_ZONE);
		/* That close is a departure, which a keeper would otherwise announce in mid-test. */
		settle(zone);
	}
	role(zone, ROLE_SOCKET);
	_exit(0);
}

const char *built_path(int width, const char *file)
{
	static char path[PATH_MAX];

	if (width)
		snprintf(path, sizeof(path), "%s/%d/%s", getenv("TEST_ROOT"), width, file);
	else
		snprintf(path, sizeof(path), "%s/%s", getenv("TEST_ROOT"), file);
	return path;
}

bool is_on_local(void)
{
	return setting("TEST_LOCAL", 0);
}

bool is_on_keeper(void)
{
	const char *backend = getenv("OBJZONE_BACKEND");

	return !is_on_local() && backend && !strcmp(backend, "keeper");
}

bool is_on_module(void)
{
	return !is_on_local() && !is_on_keeper();
}

bool is_variant_for_here(const char *name)
{
	return !is_on_local() || !strstr(name, "shared__");
}

bool is_test_for_here(const char *fixture, const char *name)
{
	if (!is_variant_for_here(fixture) || !is_variant_for_here(name))
		return false;
	if (strstr(name, "on_module__"))
		return is_on_module();
	if (strstr(fixture, "as_root__") || strstr(name, "as_root__"))
		return setting("TEST_GUEST", 0);
	return !setting("TEST_ONLY_ROOT", 0);
}

void peer_exec(const char *role, int socket, int width)
{
	char program[PATH_MAX] = "";

	MUST(readlink("/proc/self/exe", program, sizeof(program) - 1) > 0);
	MUST(dup2(socket, ROLE_SOCKET) >= 0 && !setenv("TEST_ROLE", role, 1));
	/* Were the role unknown, the program would only list its tests. */
	execl(built_path(width, strstr(program, "selftests/")), program, "-l", NULL);
	must_fail(__FILE__, __LINE__, "exec");
}

struct peer peer_fork(void)
{
	pid_t pid, parent = getpid();
	int sockets[2];

	MUST(!socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, sockets));
	fflush(NULL);
	pid = fork();
	MUST(pid >= 0);
	/* A test that fails must not leave anything running. In a new pid namespace, the parent is 0. */
	if (!pid && (prctl(PR_SET_PDEATHSIG, SIGKILL) || (getppid() && getppid() != parent)))
		_exit(1);
	close(sockets[!!pid]);
	return (struct peer){ .pid = pid, .socket = sockets[!pid] };
}

static struct {
	const char *name;
	role_t *role;
} thread_roles[16];
static size_t thread_role_count;

void offer_to_threads(const char *name, role_t *role)
{
	MUST(thread_role_count < sizeof(thread_roles) / sizeof(*thread_roles));
	thread_roles[thread_role_count].name = name;
	thread_roles[thread_role_count++].role = role;
}

struct casting {
	role_t *role;
	struct oz_zone *zone;
	int socket;
};

static void *play_in_thread(void *arg)
{
	/* The starter waits for this thread's id, and so keeps @arg until it has been copied. */
	struct casting casting = *(struct casting *)arg;

	tell(casting.socket, gettid());
	casting.role(casting.zone, casting.socket);
	close(casting.socket);
	return NULL;
}

static struct peer start_thread(const char *name, struct oz_zone *zone)
{
	struct casting casting = { .zone = zone };
	struct peer peer = { .is_thread = true };
	int sockets[2];

	for (size_t i = 0; i < thread_role_count; i++) {
		if (!strcmp(thread_roles[i].name, name))
			casting.role = thread_roles[i].role;
	}
	/* A case that fails here needs THREAD_ROLE(), or shared__ in its name. */
	MUST(casting.role);
	MUST(!socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, sockets));
	peer.socket = sockets[0];
	casting.socket = sockets[1];
	MUST(!pthread_create(&peer.thread, NULL, play_in_thread, &casting));
	peer.pid = (pid_t)hear(peer.socket);
	return peer;
}

struct peer peer_start(const char *role, struct oz_zone *zone, int width)
{
	struct peer peer;

	if (zone && is_on_local())
		return start_thread(role, zone);
	peer = peer_fork();
	if (peer.pid)
		return peer;
	MUST(!zone || dup2(oz_share(zone, 0), ROLE_ZONE) >= 0);
	/* Left to the exec, this client would last while anyone reads our maps in /proc, and end in mid-test. */
	oz_close(zone);
	peer_exec(role, peer.socket, width);
}

static int peer_status(struct peer peer)
{
	int status;

	MUST(waitpid(peer.pid, &status, 0) == peer.pid);
	close(peer.socket);
	return status;
}

bool peer_succeeds(struct peer peer)
{
	/* A thread that fails ends the whole case. */
	if (peer.is_thread)
		return !pthread_join(peer.thread, NULL) && !close(peer.socket);
	return !peer_status(peer);
}

void peer_kill(struct peer peer)
{
	MUST(!peer.is_thread && !kill(peer.pid, SIGKILL));
	MUST(peer_status(peer) == SIGKILL);
}

void peer_stop(struct peer peer)
{
	int status;

	MUST(!peer.is_thread && !kill(peer.pid, SIGSTOP));
	MUST(waitpid(peer.pid, &status, WUNTRACED) == peer.pid && WIFSTOPPED(status));
}

void tell(int socket, uint64_t value)
{
	MUST(write(socket, &value, sizeof(value)) == sizeof(value));
}

uint64_t hear(int socket)
{
	uint64_t value;

	MUST(recv(socket, &value, sizeof(value), MSG_WAITALL) == sizeof(value));
	return value;
}

struct parcel {
	struct msghdr message;
	struct iovec data;
	char byte;
	_Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(int))];
};

static struct cmsghdr *parcel_init(struct parcel *parcel)
{
	*parcel = (struct parcel){
		.message = { .msg_iov = &parcel->data, .msg_iovlen = 1,
			     .msg_control = parcel->control,
			     .msg_controllen = sizeof(parcel->control) },
		.data = { &parcel->byte, 1 },
	};
	return (struct cmsghdr *)parcel->control;
}

void tell_fd(int socket, int fd)
{
	struct parcel parcel;
	struct cmsghdr *control = parcel_init(&parcel);

	*control = (struct cmsghdr){ CMSG_LEN(sizeof(fd)), SOL_SOCKET, SCM_RIGHTS };
	memcpy(CMSG_DATA(control), &fd, sizeof(fd));
	MUST(sendmsg(socket, &parcel.message, 0) == 1);
}

int hear_fd(int socket)
{
	struct parcel parcel;
	struct cmsghdr *control = parcel_init(&parcel);
	int fd;

	MUST(recvmsg(socket, &parcel.message, MSG_CMSG_CLOEXEC) == 1);
	MUST(control->cmsg_type == SCM_RIGHTS);
	memcpy(&fd, CMSG_DATA(control), sizeof(fd));
	return fd;
}

static const char *read_task_file(pid_t task, const char *file, char text[256])
{
	ssize_t length;
	int fd;

	snprintf(text, 256, "/proc/%d/%s", task, file);
	fd = open(text, O_RDONLY | O_CLOEXEC);
	length = read(fd, text, 255);
	close(fd);
	text[length < 0 ? 0 : length] = '\0';
	return text;
}

/* A thread that only awaits a keeper's answer has not yet come to the wait that the test means. */
static bool is_asleep(pid_t task)
{
	char before[256], status[256], after[256];
	unsigned long long mailbox;

	read_task_file(task, "syscall", before);
	if (!strstr(read_task_file(task, "stat", status), ") S ") || before[0] == 'r' ||
	    strcmp(before, read_task_file(task, "syscall", after)) != 0)
		return false;
	/* The call's first argument follows its number. */
	mailbox = strtoull(before + strcspn(before, " "), NULL, 16) - offsetof(struct oz_mailbox, taken);
	return mailbox % PAGE || shell("grep -q '^%08llx-.*objzone-mailbox' /proc/%d/maps", mailbox, task);
}

/* Wait until a peer that has nothing else to do is asleep. */
void peer_await_sleep(struct peer peer)
{
	/* A keeper is no child of ours. */
	while (!is_asleep(peer.pid))
		MUST(waitpid(peer.pid, NULL, WNOHANG) <= 0 && !kill(peer.pid, 0) && !sched_yield());
}

struct peer peer_start_asleep(const char *role, struct oz_zone *zone, int width)
{
	struct peer peer = peer_start(role, zone, width);

	hear(peer.socket);
	peer_await_sleep(peer);
	return peer;
}

int next_library_fd(void)
{
	int fd = 10;

	while (fcntl(fd, F_GETFD) >= 0)
		fd++;
	return fd;
}

int count_open_fds(void)
{
	int count = 0;

	for (int fd = 0; fd < 256; fd++)
		count += fcntl(fd, F_GETFD) >= 0;
	return count;
}

void thread_await_sleep(pid_t thread)
{
	while (!is_asleep(thread))
		MUST(!tgkill(getpid(), thread, 0) && !sched_yield());
}

bool is_readable(int fd, int timeout_ms)
{
	struct pollfd polled = { fd, POLLIN, 0 };

	MUST(poll(&polled, 1, timeout_ms) >= 0);
	return polled.revents & POLLIN;
}

void forbid_system_calls(void)
{
	MUST(!prctl(PR_SET_SECCOMP, SECCOMP_MODE_STRICT));
}

static void install_filter(struct sock_filter *rules, unsigned short count)
{
	struct sock_fprog program = { count, rules };

	MUST(!prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) && !prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program));
}

void deny_system_call(int number, uint32_t flags, int error)
{
	struct sock_filter rules[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, number, 0, 4),
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, args[2])),
		BPF_STMT(BPF_ALU | BPF_AND | BPF_K, flags),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, flags, 0, 1),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | error),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
	};

	install_filter(rules, sizeof(rules) / sizeof(*rules));
}

void deny_ioctl(unsigned int command, int error)
{
	struct sock_filter rules[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_ioctl, 0, 3),
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, args[1])),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, command, 0, 1),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | error),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
	};

	install_filter(rules, sizeof(rules) / sizeof(*rules));
}

void exit_thread(void)
{
	for (;;)
		syscall(SYS_exit, 0);
}

void wait_to_be_killed(void)
{
	for (;;)
		pause();
}

int shell(const char *format, ...)
{
	va_list args;
	char *command;
	int status;

	va_start(args, format);
	MUST(vasprintf(&command, format, args) >= 0);
	va_end(args);
	status = system(command);
	free(command);
	MUST(WIFEXITED(status));
	return WEXITSTATUS(status);
}

struct file read_file(const char *path)
{
	int fd = open(path, O_RDONLY | O_CLOEXEC);
	struct file file;
	struct stat stat;

	MUST(fd >= 0 && !fstat(fd, &stat));
	file = (struct file){ calloc(1, stat.st_size + 1), stat.st_size };
	MUST(file.bytes && read(fd, file.bytes, file.size) == (ssize_t)file.size);
	close(fd);
	return file;
}

void write_file(const char *path, const void *bytes, size_t size)
{
	int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);

	MUST(write(fd, bytes, size) == (ssize_t)size);
	close(fd);
}

void enter_scratch(void)
{
	char path[PATH_MAX];

	snprintf(path, sizeof(path), "%s/testXXXXXX", getenv("TMPDIR") ?: "/tmp");
	MUST(mkdtemp(path) && !chmod(path, 0777) && !chdir(path));
}

void write_number(const char *path, uint64_t value)
{
	FILE *file = fopen(path, "we");

	MUST(file);
	fprintf(file, "%llu", (unsigned long long)value);
	MUST(!fclose(file));
}

uint64_t read_number(const char *path, const char *key)
{
	int fd = open(path, O_RDONLY | O_CLOEXEC);
	char text[8192] = "", *found;

	MUST(read(fd, text, sizeof(text) - 1) > 0);
	close(fd);
	found = strstr(text, key);
	MUST(found);
	return strtoull(found + strlen(key), NULL, 10);
}

uint64_t set_parameter(const char *name, uint64_t value)
{
	char path[PATH_MAX];
	uint64_t previous;

	snprintf(path, sizeof(path), "/sys/module/objzone/parameters/%s", name);
	previous = read_number(path, "");
	write_number(path, value);
	return previous;
}

void become_user(uid_t uid)
{
	MUST(!setgroups(0, NULL) && !setgid(uid) && !setuid(uid));
	/* Changing the user clears this. */
	prctl(PR_SET_PDEATHSIG, SIGKILL);
}

void enter_cgroup(uint64_t limit)
{
	char path[] = "/sys/fs/cgroup/testXXXXXX";

	MUST(!shell("echo +memory >/sys/fs/cgroup/cgroup.subtree_control"));
	MUST(mkdtemp(path) && !chdir(path));
	write_number("memory.max", limit);
	write_number("cgroup.procs", getpid());
}
