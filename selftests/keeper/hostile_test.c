// SPDX-License-Identifier: GPL-2.0
/* Clients that speak the protocol by hand, and badly. An honest one must go on beside them. */
#include <fcntl.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "harness.h"
#include "keepers.h"

FIXTURE(hostile) {
	struct oz_zone *zone;
};

FIXTURE_SETUP(hostile)
{
	use_own_directory();
	self->zone = oz_open("world", MiB, OZ_CREATE | OZ_EXACT);
	ASSERT_NE(NULL, self->zone);
}

FIXTURE_TEARDOWN(hostile) {}

static bool still_serves(struct oz_zone *zone)
{
	struct oz_zone *other = oz_open("world", 0, 0);
	bool serves = other && !oz_free(zone, oz_alloc(other, 100, 0) ?: 1);

	oz_close(other);
	return serves;
}

static struct oz_hello hello_for(uint32_t command, uint32_t flags)
{
	return (struct oz_hello){ OBJZONE_PROTOCOL, command, 64, 0, { .flags = flags, .name = "world" }, 0 };
}

static void send_with(int fd, const void *bytes, size_t size, const int *fds, size_t count)
{
	_Alignas(struct cmsghdr) char control[CMSG_SPACE(8 * sizeof(int))] = "";
	struct msghdr message = { .msg_iov = &(struct iovec){ (void *)bytes, size }, .msg_iovlen = 1,
				  .msg_control = control, .msg_controllen = CMSG_SPACE(count * sizeof(int)) };

	*CMSG_FIRSTHDR(&message) = (struct cmsghdr){ CMSG_LEN(count * sizeof(int)), SOL_SOCKET, SCM_RIGHTS };
	memcpy(CMSG_DATA(CMSG_FIRSTHDR(&message)), fds, count * sizeof(int));
	MUST(sendmsg(fd, &message, MSG_NOSIGNAL) == (ssize_t)size);
}

/* Returns the result. @fds gets what is passed. */
static int ask(int fd, const void *request, size_t size, int fds[OZ_ATTACHMENTS])
{
	_Alignas(struct cmsghdr) char control[CMSG_SPACE(OZ_ATTACHMENTS * sizeof(int))];
	struct oz_welcome welcome;
	struct msghdr message = { .msg_iov = &(struct iovec){ &welcome, sizeof(welcome) }, .msg_iovlen = 1,
				  .msg_control = control, .msg_controllen = sizeof(control) };

	MUST(send(fd, request, size, MSG_NOSIGNAL) == (ssize_t)size);
	MUST(recvmsg(fd, &message, 0) == sizeof(welcome) && welcome.version == OBJZONE_PROTOCOL);
	if (fds && !welcome.result)
		memcpy(fds, CMSG_DATA((struct cmsghdr *)control), OZ_ATTACHMENTS * sizeof(int));
	return welcome.result;
}

static int ask_for(int fd, uint32_t command, uint32_t flags)
{
	struct oz_hello hello = hello_for(command, flags);

	return ask(fd, &hello, sizeof(hello), NULL);
}

struct client {
	int fd;
	int fds[OZ_ATTACHMENTS];
	struct oz_mailbox *mailbox;
};

static struct client join_zone(const char *name, uint32_t flags)
{
	struct oz_hello hello = hello_for(OBJZONE_IOC_BIND, flags), attach = hello_for(OZ_KEEPER_ATTACH, 0);
	struct client client = { .fd = connect_to(name) };

	snprintf(hello.bind.name, sizeof(hello.bind.name), "%s", name);
	MUST(!ask(client.fd, &hello, sizeof(hello), NULL) && !ask(client.fd, &attach, sizeof(attach), client.fds));
	client.mailbox = mmap(NULL, sizeof(*client.mailbox), PROT_READ | PROT_WRITE, MAP_SHARED,
			      client.fds[OZ_FD_MAILBOX], 0);
	MUST(client.mailbox != MAP_FAILED);
	return client;
}

static struct client join(uint32_t flags)
{
	return join_zone("world", flags);
}

static void leave(struct client client)
{
	munmap(client.mailbox, sizeof(*client.mailbox));
	for (int i = 0; i < OZ_ATTACHMENTS; i++)
		close(client.fds[i]);
	close(client.fd);
}

static int post(struct client client, uint32_t command, union ozc_arguments args)
{
	struct oz_request *request = &client.mailbox->requests[client.mailbox->posted % OZ_REQUESTS];

	*request = (struct oz_request){ command, 0, { args } };
	client.mailbox->posted++;
	send(client.fd, "", 1, MSG_DONTWAIT);
	while (client.mailbox->taken != client.mailbox->posted)
		sched_yield();
	return client.mailbox->result;
}

#define POST(client, command, ...) post(client, OBJZONE_IOC_##command, (union ozc_arguments){ __VA_ARGS__ })

TEST_F(hostile, bad_greetings_are_refused)
{
	struct oz_hello hello[2] = { hello_for(OBJZONE_IOC_BIND, 0) };
	struct client client = join(0);

	EXPECT_EQ(-EPROTO, ask(connect_to("world"), hello, sizeof(*hello) / 2, NULL));
	EXPECT_EQ(-ENOTTY, ask_for(connect_to("world"), OZ_KEEPER_ATTACH, 0));
	EXPECT_EQ(-EINVAL, ask_for(connect_to("world"), OBJZONE_IOC_BIND, 0x4000));
	EXPECT_EQ(-EISCONN, ask_for(client.fd, OZ_KEEPER_ATTACH, 0));
	EXPECT_EQ(-EPERM, ask_for(client.fd, OBJZONE_IOC_PUBLISH, 0));
	EXPECT_EQ(-ENOTTY, ask_for(client.fd, OBJZONE_IOC_REMOVE, 0));
	memset(hello->bind.name, 'x', sizeof(hello->bind.name));
	EXPECT_EQ(-ENAMETOOLONG, ask(connect_to("world"), hello, sizeof(hello), NULL));
	hello->bind.name[1] = 0;
	EXPECT_EQ(-ENOENT, ask(connect_to("world"), hello, sizeof(hello), NULL));
	EXPECT_TRUE(still_serves(self->zone));
}

TEST_F(hostile, a_library_of_another_protocol_is_told_ours_and_does_not_join)
{
	struct oz_hello bind_hello = hello_for(OBJZONE_IOC_BIND, 0), mint = hello_for(OBJZONE_IOC_MINT, 0);
	int ends[2], shared = oz_share(self->zone, 0);
	struct oz_welcome welcome = { 0 };

	bind_hello.version = OBJZONE_PROTOCOL - 1;
	EXPECT_EQ(-EPROTO, ask(connect_to("world"), &bind_hello, sizeof(bind_hello), NULL));
	bind_hello.version = OBJZONE_PROTOCOL + 1;
	EXPECT_EQ(-EPROTO, ask(connect_to("world"), &bind_hello, 8, NULL));

	mint.version = OBJZONE_PROTOCOL - 1;
	ASSERT_EQ(0, socketpair(AF_UNIX, SOCK_SEQPACKET, 0, ends));
	ASSERT_EQ(0, bind(ends[0], &(struct sockaddr){ AF_UNIX, "" }, sizeof(sa_family_t)));
	send_with(shared, &mint, sizeof(mint), &ends[1], 1);
	ASSERT_EQ(sizeof(welcome), recv(ends[0], &welcome, sizeof(welcome), 0));
	EXPECT_EQ(OBJZONE_PROTOCOL, welcome.version);
	EXPECT_EQ(-EPROTO, welcome.result);
	EXPECT_EQ(2, stat_of(self->zone).clients);
}

/* It accepts whoever comes, and answers in a protocol whose welcome is shorter than ours. */
static void play_foreign_keeper(int listener)
{
	for (;;) {
		int fd = accept(listener, NULL, NULL);
		struct oz_hello hello;

		MUST(recv(fd, &hello, sizeof(hello), 0) > 0);
		MUST(send(fd, (uint32_t[]){ 7, 0 }, 8, MSG_NOSIGNAL) == 8 && !close(fd));
	}
}

static int count_zone(const struct oz_zone_info *zone UNUSED, void *count)
{
	++*(int *)count;
	return 0;
}

TEST_F(hostile, a_keeper_of_another_protocol_is_refused_by_name)
{
	int listed = 0, listener = socket(AF_UNIX, SOCK_SEQPACKET, 0);
	static const char script[] = "#!/bin/sh\nprintf '\\11\\0\\0\\0' >&0\n";
	struct sockaddr_un address = address_of("foreign");
	struct peer foreign;

	ASSERT_EQ(0, bind(listener, (struct sockaddr *)&address, sizeof(address)) || listen(listener, 8));
	foreign = peer_fork();
	if (!foreign.pid)
		play_foreign_keeper(listener);
	EXPECT_EQ(EPROTO, ERRNO_OF_NULL(oz_open("foreign", 0, OZ_CREATE)));
	EXPECT_SAYS("the zone's keeper has protocol 7, and this library, release " OZ_VERSION ", has protocol 2");
	EXPECT_EQ(0, oz_zone_foreach(count_zone, &listed));
	EXPECT_EQ(1, listed);
	peer_kill(foreign);

	write_file("keeper", script, strlen(script));
	ASSERT_EQ(0, chmod("keeper", 0700) || setenv("OBJZONE_KEEPER", realpath("keeper", NULL), 1));
	EXPECT_EQ(EPROTO, ERRNO_OF_NULL(oz_open(NULL, 0, OZ_PRIVATE)));
	EXPECT_SAYS("/keeper' has protocol 9, and this library");
}

TEST_F(hostile, an_arena_is_freed_whole_though_its_freer_leaves_at_once)
{
	struct oz_zone *zone = oz_open("large", 0, OZ_CREATE | OZ_EXACT);
	int arena = backend_call(zone, OBJZONE_IOC_ARENA_CREATE, &(uint32_t){ 0 });
	struct client client = join_zone("large", 0);
	const struct objzone_anchor *anchor = mmap(NULL, 1, PROT_READ, MAP_SHARED, client.fds[OZ_FD_LEDGER], 0);

	/* Each is in a region of its own, and so takes a step of the sweep. */
	for (int i = 0; i < 2000; i++)
		ASSERT_EQ(0, BACKEND_CALL(zone, SET_OWNER, owner, must_alloc(zone, 64 * KiB, 0), arena));
	client.mailbox->requests[0] = (struct oz_request){ OBJZONE_IOC_ARENA_FREE, 0, { { arena } } };
	client.mailbox->posted = 1;
	ASSERT_EQ(1, send(client.fd, "", 1, 0));
	while (!READ_ONCE(anchor->arenas_ended))
		sched_yield();
	leave(client);
	settle(zone);
	EXPECT_TRUE(is_one_gap(zone));
}

TEST_F(hostile, silent_connections_and_unread_answers_hold_nobody_up)
{
	struct oz_hello hello = hello_for(0, 0);
	struct client deaf = join(0);
	int oldest = connect_to("world");

	for (int i = 0; i < 600; i++)
		ASSERT_GE(connect_to("world"), 0);
	for (int i = 0; i < 5000; i++)
		ASSERT_GT(send(deaf.fd, &hello, i % 2 ? sizeof(hello) : 1, 0), 0);
	EXPECT_TRUE(still_serves(self->zone));
	EXPECT_EQ(0, recv(oldest, &hello, sizeof(hello), 0));
}

TEST_F(hostile, wrong_descriptors_are_closed)
{
	struct oz_hello mint = hello_for(OBJZONE_IOC_MINT, 0);
	struct client client = join(0);
	int ends[2], stream[2], shared = oz_share(self->zone, OZ_RDONLY);

	ASSERT_EQ(0, pipe(ends) || socketpair(AF_UNIX, SOCK_STREAM, 0, stream));
	send_with(client.fd, &mint, sizeof(mint), (int[]){ ends[1], ends[1], ends[1], ends[1] }, 4);
	send_with(client.fd, &mint, sizeof(mint), &stream[1], 1);
	send_with(client.fd, &mint, 1, &ends[1], 1);
	ASSERT_GT(send(client.fd, &mint, sizeof(mint), 0), 0);
	send_with(shared, &mint, sizeof(mint), &shared, 1);
	send_with(client.fd, &mint, sizeof(mint), &client.fd, 1);
	ASSERT_EQ(-ENOTTY, ask_for(shared, 0, 0));
	ASSERT_EQ(-ENOTTY, ask_for(client.fd, 0, 0));
	close(shared);
	ASSERT_EQ(0, close(ends[1]) || close(stream[1]));
	EXPECT_EQ(0, read(ends[0], &mint, 1));
	EXPECT_EQ(0, read(stream[0], &mint, 1));
	EXPECT_EQ(2, stat_of(self->zone).clients);
}

TEST_F(hostile, descriptors_that_the_kernel_adds_are_closed)
{
	struct oz_hello mint = hello_for(OBJZONE_IOC_MINT, 0);
	struct oz_welcome welcome;
	char path[32];
	int ends[2], before;

	snprintf(path, sizeof(path), "/proc/%d/fd", keeper_of("world"));
	ASSERT_EQ(0, socketpair(AF_UNIX, SOCK_SEQPACKET, 0, ends));
	ASSERT_EQ(0, bind(ends[0], &(struct sockaddr){ AF_UNIX, "" }, sizeof(sa_family_t)));
	send_with(join(0).fd, &mint, sizeof(mint), &ends[1], 1);
	ASSERT_TRUE(recv(ends[0], &welcome, sizeof(welcome), 0) > 0 && !welcome.result);
	/* This is SO_PASSPIDFD, from Linux 6.5 on. */
	setsockopt(ends[1], SOL_SOCKET, 76, &(int){ 1 }, sizeof(int));
	before = count_files(path);
	for (int i = 0; i < 20; i++)
		ASSERT_EQ(-ENOTTY, ask_for(ends[0], 0, 0));
	settle(self->zone);
	EXPECT_EQ(before, count_files(path));
}

TEST_F(hostile, any_message_makes_the_keeper_look_at_the_mailbox)
{
	struct client client = join(0);

	client.mailbox->requests[0].command = OBJZONE_IOC_LEASE;
	client.mailbox->posted = 1;
	ASSERT_EQ(-ENOTTY, ask_for(client.fd, 0, 0));
	settle(self->zone);
	settle(self->zone);
	EXPECT_EQ(1, (uint32_t)client.mailbox->taken);
}

TEST_F(hostile, no_file_can_be_cut_short_nor_the_ledger_changed)
{
	struct client writer = join(0), reader = join(OBJZONE_RDONLY);
	int ledger = writer.fds[OZ_FD_LEDGER];

	for (int i = 0; i < OZ_ATTACHMENTS; i++)
		EXPECT_EQ(i == OZ_FD_NAME ? EINVAL : EPERM, ERRNO_OF(ftruncate(writer.fds[i], 0)));
	EXPECT_EQ(EPERM, ERRNO_OF(pwrite(ledger, "x", 1, OZ_LEDGER_BLOCK_MAP)));
	EXPECT_EQ(EPERM, ERRNO_OF(fallocate(ledger, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, 0, MiB)));
	EXPECT_EQ(MAP_FAILED, mmap(NULL, 1, PROT_WRITE, MAP_SHARED, ledger, 0));
	EXPECT_EQ(EACCES, ERRNO_OF(mprotect(mmap(NULL, 1, PROT_READ, MAP_SHARED, ledger, 0), 1, PROT_WRITE)));
	EXPECT_EQ(EPERM, ERRNO_OF(fcntl(writer.fds[OZ_FD_ZONE], F_ADD_SEALS, F_SEAL_FUTURE_WRITE)));
	EXPECT_EQ(MAP_FAILED, mmap(NULL, 1, PROT_WRITE, MAP_SHARED, reader.fds[OZ_FD_ZONE], 0));
	EXPECT_EQ(-EROFS, POST(reader, ALLOC, .alloc.size = 1));
}

TEST_F(hostile, lies_in_a_request_are_refused)
{
	union ozc_arguments args = { 0 };
	struct client liar = join(0);

	EXPECT_EQ(-E2BIG, POST(liar, REFILL, .refill.count = 1000));
	EXPECT_EQ(-E2BIG, POST(liar, WALK, .walk.count = 1000));
	EXPECT_EQ(-E2BIG, POST(liar, RESTORE, .batch.count = 1000));
	EXPECT_EQ(-ERANGE, POST(liar, WAKE, .wake = { MiB + 5, 1 }));
	EXPECT_EQ(-ENOTTY, post(liar, UINT32_MAX, (union ozc_arguments){ 0 }));
	POST(liar, FLUSH, .batch.count = UINT32_MAX);
	memcpy(&args, &(struct oz_sleep){ .wait.handle = -3U, .sleeper = -1U }, sizeof(struct oz_sleep));
	post(liar, OZ_KEEPER_SLEEP, args);
	EXPECT_EQ(0, post(liar, OZ_KEEPER_LEAVE, (union ozc_arguments){ 0 }));
	EXPECT_EQ(-EBADF, POST(liar, ALLOC, .alloc.size = 1));
	EXPECT_TRUE(still_serves(self->zone));
}

static void scribble(void *bytes, size_t size, uint64_t *random)
{
	uint32_t *word = (uint32_t *)bytes + random_below(random, size / sizeof(*word));

	*word = random_below(random, 1U << random_below(random, 32)) * (random_below(random, 2) ? 1 : 16) +
		random_below(random, 2);
}

/* Requests change while the keeper reads them, and the ring is never empty. */
static void flood(struct client client, uint64_t random)
{
	static const uint32_t commands[] = {
		OBJZONE_IOC_ALLOC, OBJZONE_IOC_FREE, OBJZONE_IOC_REFILL, OBJZONE_IOC_FLUSH, OBJZONE_IOC_WALK,
		OBJZONE_IOC_NAME_ADD, OBJZONE_IOC_NAME_NEXT, OBJZONE_IOC_RESIZE, OBJZONE_IOC_RESTORE, OBJZONE_IOC_TRIM,
		OBJZONE_IOC_WAKE, OZ_KEEPER_SLEEP, OBJZONE_IOC_RING, OBJZONE_IOC_ACKNOWLEDGE, OBJZONE_IOC_MARK,
		OBJZONE_IOC_ALLOC_BATCH, OBJZONE_IOC_FREE_BATCH, OBJZONE_IOC_NAME_MOVE,
	};
	char *zone = mmap(NULL, MiB, PROT_WRITE, MAP_SHARED, client.fds[OZ_FD_ZONE], 0);
	struct oz_mailbox *mailbox = client.mailbox;

	for (;;) {
		struct oz_request *request = &mailbox->requests[random_below(&random, OZ_REQUESTS)];

		request->command = commands[random_below(&random, ARRAY_SIZE(commands))];
		memset(&request->args, 0, 24);
		scribble(&request->args, 24, &random);
		scribble(&request->args, 24, &random);
		scribble(mailbox, sizeof(*mailbox), &random);
		scribble(zone, 4096, &random);
		mailbox->posted = mailbox->taken + random_below(&random, OZ_REQUESTS + 2);
		send(client.fd, "", 1, MSG_DONTWAIT);
	}
}

TEST_F(hostile, a_flood_of_noise_neither_crashes_nor_starves)
{
	struct client client = join(0);
	struct peer flooder = peer_fork();

	if (!flooder.pid)
		flood(client, setting("SEED", 1));
	for (uint32_t i = 0; i < scaled(2000) || client.mailbox->taken < scaled(50000); i++)
		ASSERT_GE(BACKEND_CALL(self->zone, LEASE, lease, 0, 1), 0);
	peer_kill(flooder);
	leave(client);
	EXPECT_EQ(1, stat_of(self->zone).clients);
	EXPECT_GE(oz_repair(self->zone), 0);
	EXPECT_EQ(0, oz_check(self->zone));
}

TEST_HARNESS_MAIN
