// SPDX-License-Identifier: MIT
/* The relay's start, and a thread for each line. */
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "main.h"
#include "relay.h"

/* Until the first request, no pipe tells whether the Windows process is still there. */
#define FIRST_REQUEST_MS 60000

enum { READ_END, WRITE_END };

struct line {
	int requests[2];
	int answers[2];
	struct call call;
};

static struct line *first;

static void line_destroy(struct line *line)
{
	for (int end = READ_END; end <= WRITE_END; end++) {
		oz_os_close(line->requests[end]);
		oz_os_close(line->answers[end]);
	}
	free(line);
}

static struct line *line_create(void)
{
	struct line *line = malloc(sizeof(*line));

	if (!line)
		return NULL;
	line->requests[READ_END] = line->requests[WRITE_END] = -1;
	line->answers[READ_END] = line->answers[WRITE_END] = -1;
	if (!pipe2(line->requests, O_CLOEXEC) && !pipe2(line->answers, O_CLOEXEC))
		return line;
	line_destroy(line);
	return NULL;
}

/* Every signal is blocked, so only the other side's end makes this fail. */
static bool read_all(int fd, void *bytes, size_t size)
{
	for (long done; size; size -= (size_t)done, bytes = (char *)bytes + done) {
		done = read(fd, bytes, size);
		if (done <= 0)
			return false;
	}
	return true;
}

static void *serve(void *arg);

static int open_line(struct oz_relay_message *answer)
{
	struct line *line = line_create();
	pthread_t thread;

	if (!line)
		return -errno;
	answer->numbers[0] = line->requests[WRITE_END];
	answer->numbers[1] = line->answers[READ_END];
	if (pthread_create(&thread, NULL, serve, line)) {
		line_destroy(line);
		return -EAGAIN;
	}
	return pthread_detach(thread);
}

static bool answer_one(struct line *line)
{
	struct oz_relay_message *message = &line->call.message;
	int fd = line->requests[READ_END];
	uint32_t size;

	if (!read_all(fd, message, sizeof(*message)))
		return false;
	size = message->size;
	if (size > OZ_RELAY_MOST_BYTES || !read_all(fd, line->call.bytes, size))
		return false;
	line->call.bytes[size] = '\0';
	message->size = 0;
	message->code = message->code == OZ_RELAY_OPEN_LINE ? open_line(message) : call_run(&line->call, size);
	return write(line->answers[WRITE_END], &line->call, sizeof(*message) + message->size) > 0;
}

static void *serve(void *arg)
{
	struct line *line = arg;

	if (poll(&(struct pollfd){ line->requests[READ_END], POLLIN, 0 }, 1, line == first ? FIRST_REQUEST_MS : -1) != 1)
		return NULL;
	/* The DLL has opened these for itself by now. */
	close(line->requests[WRITE_END]);
	close(line->answers[READ_END]);
	/* It closes its lines only all together, so the relay's end tidies up. */
	while (answer_one(line))
		;
	return NULL;
}

int relay_main(const char *greeting_path)
{
	struct oz_relay_greeting greeting = { OBJZONE_PROTOCOL, getpid(), -1, -1 };
	sigset_t all;
	int fd;

	/* We stay in the game's process group for the sake of its hosts, but its Ctrl-C is not for us. */
	sigfillset(&all);
	sigprocmask(SIG_SETMASK, &all, NULL);
	signal(SIGCHLD, SIG_DFL);
	prctl(PR_SET_NAME, "objzone-relay");
	oz_os_close_from(STDERR_FILENO + 1);
	while ((fd = open("/dev/null", O_RDWR)) >= 0 && fd <= STDERR_FILENO)
		;
	oz_os_close(fd);

	fd = open(greeting_path, O_WRONLY | O_CLOEXEC);
	first = fd < 0 || chdir("/") ? NULL : line_create();
	if (!first)
		return 1;
	greeting.requests = first->requests[WRITE_END];
	greeting.answers = first->answers[READ_END];
	if (write(fd, &greeting, sizeof(greeting)) != sizeof(greeting) || close(fd))
		return 1;
	serve(first);
	_exit(0);
}
