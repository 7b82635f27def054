// SPDX-License-Identifier: MIT
/* The calls that launch a host, which becomes the relay's child. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/wait.h>
#include <unistd.h>

#include "relay.h"

/* The threads share a working directory, which a child inherits. */
static struct oz_os_mutex directory_lock = OZ_OS_MUTEX_INIT;

static int start_in(const char *directory, struct oz_os_child *child, const char **argv, const int64_t *numbers)
{
	int ret;

	oz_os_mutex_lock(&directory_lock);
	ret = chdir(directory) ? -errno : oz_os_child_start(child, argv, (int)numbers[0], (uint32_t)numbers[1]);
	oz_os_mutex_unlock(&directory_lock);
	return ret;
}

int host_start(struct call *call, uint32_t request_size)
{
	const char **argv = calloc(request_size + 1, sizeof(*argv));
	struct oz_os_child *child = malloc(sizeof(*child));
	int64_t *numbers = call->message.numbers;
	size_t count = 0;
	int ret = -ENOMEM;

	if (argv && child) {
		for (const char *text = call->bytes; (text += strlen(text) + 1) < call->bytes + request_size;)
			argv[count++] = text;
		*child = (struct oz_os_child)OZ_OS_NO_CHILD;
		ret = start_in(call->bytes, child, argv, numbers);
		if (ret)
			oz_os_child_release(child);
	}
	free(argv);
	if (ret) {
		free(child);
		return ret;
	}
	numbers[0] = (intptr_t)child;
	numbers[1] = child->pid;
	return 0;
}

static bool never(void)
{
	return false;
}

static int receive_report(struct oz_os_child *child, struct call *call)
{
	long length = oz_os_child_receive(child, call->bytes, MIN((size_t)call->message.numbers[1], OZ_RELAY_MOST_BYTES),
					  (int)call->message.numbers[2], never);

	call->message.size = (uint32_t)MAX(length, 0);
	return (int)length;
}

static int kill_host(struct oz_os_child *child, struct call *call)
{
	struct oz_os_exit exit = { 0 };
	int ret = oz_os_child_kill(child, &exit);

	call->message.numbers[0] = exit.status;
	call->message.numbers[1] = exit.signal;
	call->message.size = (uint32_t)sprintf(call->bytes, "%s", exit.signal_name ?: "") + 1;
	return ret;
}

static void *reap(void *pid)
{
	waitpid((pid_t)(intptr_t)pid, NULL, 0);
	return NULL;
}

/* The Windows process cannot wait for a host that it has accepted, so a thread of ours does. */
static int release(struct oz_os_child *child)
{
	pthread_t reaper;

	if (child->pid && !pthread_create(&reaper, NULL, reap, (void *)(intptr_t)child->pid))
		pthread_detach(reaper);
	oz_os_child_release(child);
	free(child);
	return 0;
}

/* The calls that name a child. */
int host_call(struct call *call)
{
	struct oz_os_child *child = (void *)(intptr_t)call->message.numbers[0];

	switch (call->message.code) {
	case OZ_RELAY_CHILD_RECEIVE:
		return receive_report(child, call);
	case OZ_RELAY_CHILD_KILL_DESCENDANT:
		return oz_os_child_kill_descendant(child, (int32_t)call->message.numbers[1]);
	case OZ_RELAY_CHILD_KILL:
		return kill_host(child, call);
	case OZ_RELAY_CHILD_RELEASE:
		return release(child);
	default:
		return -ENOSYS;
	}
}
