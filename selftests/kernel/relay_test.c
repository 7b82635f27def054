// SPDX-License-Identifier: GPL-2.0
/* What the relay of a Windows program finds out about the real module. This test stands in for the DLL. */
#include <fcntl.h>
#include <sys/wait.h>

#include "harness.h"
#include "os/relay.h"

static int open_theirs(int pid, int fd, int flags)
{
	char path[64];

	snprintf(path, sizeof(path), "/proc/%d/fd/%d", pid, fd);
	return open(path, flags);
}

static int module_has(const int line[2], const char *name)
{
	struct oz_relay_message message = { .code = OZ_RELAY_MODULE_HAS_ZONE, .size = strlen(name) };

	MUST(write(line[0], &message, sizeof(message)) > 0 && write(line[0], name, message.size) >= 0);
	MUST(read(line[1], &message, sizeof(message)) == sizeof(message));
	return message.code;
}

TEST(it_finds_the_named_zones_of_the_module_and_ends_with_its_line)
{
	struct oz_zone *unnamed = private_zone(MiB, 0), *named = oz_open("harbour", MiB, OZ_CREATE | OZ_MODULE);
	struct oz_relay_greeting greeting;
	int status, line[2], file = fileno(tmpfile());
	char path[64];
	pid_t relay;

	ASSERT_TRUE(unnamed && named);
	snprintf(path, sizeof(path), "/proc/%d/fd/%d", getpid(), file);
	relay = fork();
	if (!relay)
		_exit(execlp("objzone-keeper", "objzone-keeper", "--relay", path, NULL));
	while (pread(file, &greeting, sizeof(greeting), 0) != sizeof(greeting))
		ASSERT_EQ(0, waitpid(relay, NULL, WNOHANG) ?: usleep(1000));
	line[0] = open_theirs(relay, greeting.requests, O_WRONLY);
	line[1] = open_theirs(relay, greeting.answers, O_RDONLY);

	EXPECT_EQ(1, module_has(line, "harbour"));
	EXPECT_EQ(0, module_has(line, "harbou"));
	EXPECT_EQ(0, module_has(line, ""));
	oz_close(named);
	EXPECT_EQ(0, module_has(line, "harbour"));
	close(line[0]);
	EXPECT_TRUE(waitpid(relay, &status, 0) == relay && !status);
}

TEST_HARNESS_MAIN
