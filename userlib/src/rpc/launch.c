// SPDX-License-Identifier: MIT
/* Launching a host. It inherits the zone and a channel, on which it reports once how its start went. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <objzone/host.h>

#include "rpc/private.h"

struct report {
	uint32_t client;	/* 0: it failed */
	char reason[1004];
};

/* A sweep takes far less. This only bounds the wait for a process that could not be killed. */
#define DEPARTURE_TIMEOUT_MS 10000

/* @child.pid is 0 unless there is a host that has yet to be accepted. */
struct launch {
	struct oz_zone *zone;
	struct oz_os_child child;
};

/*
 * Kill the host and any wrapper, and wait until their ports and locks are free for another.
 * Returns whether it has filled in @exit.
 */
static bool end_host(struct launch *launch, struct oz_os_exit *exit)
{
	struct oz_waiter waiter = { .zone = launch->zone, .timeout_ms = DEPARTURE_TIMEOUT_MS };
	struct oz_client_info client = { .id = 0 };
	struct oz_array killed = { .count = 0 };
	struct oz_interrupt interrupt;
	bool knows_exit;
	OZ_NO_CANCEL;

	oz_interrupt_watch(NULL, &interrupt);
	while (oz_client_next(launch->zone, &client) > 0) {
		if (oz_os_child_kill_descendant(&launch->child, client.pid))
			oz_array_append(&killed, &client.id);
	}
	knows_exit = !oz_os_child_kill(&launch->child, exit);
	for (uint32_t i = 0; i < killed.count; i++)
		oz_cmd_await_departure(&waiter, ((uint32_t *)killed.items)[i]);
	free(killed.items);
	oz_interrupt_watch(&interrupt, NULL);
	return knows_exit;
}

static void end_launch(struct launch *launch)
{
	/* The thread has been cancelled while it waited. */
	if (launch->child.pid)
		end_host(launch, &(struct oz_os_exit){ 0 });
	oz_os_child_release(&launch->child);
}

/* End a host that is not ready, and say why. @received is from oz_os_child_receive(). */
static int fail_host(struct launch *launch, const char *program, long received,
		     const struct report *report, int timeout_ms)
{
	struct oz_os_exit exit;
	bool knows_exit = end_host(launch, &exit);

	if (received == -ETIMEDOUT)
		return oz_fail(-ETIMEDOUT, "host '%s' did not call oz_host_ready() within %d ms", program,
			       timeout_ms);
	if (received == -EINTR)
		return oz_fail_call(NULL, -EINTR, "start a host");
	if (received)
		return oz_fail(-EHOSTDOWN, "host '%s' could not start: %s", program, report->reason);
	if (!knows_exit)
		return oz_fail(-EHOSTDOWN, "host '%s' ended before it was ready", program);
	if (exit.signal)
		return oz_fail(-EHOSTDOWN, "host '%s' was killed by signal %d (%s) before it was ready",
			       program, exit.signal, exit.signal_name);
	return oz_fail(-EHOSTDOWN, "host '%s' exited with status %d before it called oz_host_ready()",
		       program, exit.status);
}

static int await_report(struct launch *launch, const char *program, int timeout_ms,
			struct oz_client_info *host)
{
	struct report report = { .client = 0 };
	long received = oz_os_child_receive(&launch->child, &report, sizeof(report) - 1, timeout_ms,
					    oz_is_interrupted);

	if (!report.client)
		return fail_host(launch, program, received, &report, timeout_ms);

	/* The launch has worked even if the host has left again by now. */
	*host = (struct oz_client_info){ .id = report.client };
	oz_cmd_client_info(launch->zone, report.client, host);
	host->pid = launch->child.pid;
	launch->child.pid = 0;
	return 0;
}

static int launch_host(struct oz_zone *zone, const char *const argv[], int timeout_ms,
		       struct oz_client_info *host)
{
	struct launch launch OZ_CLEANUP(end_launch) = { .zone = zone, .child = OZ_OS_NO_CHILD };
	int ret, zone_fd;

	if (!argv || !argv[0])
		return oz_fail(-EINVAL, "cannot start a host: no program was given");
	zone_fd = oz_zone_share(zone, zone->flags & OZ_RDONLY);
	if (zone_fd < 0)
		return zone_fd;

	ret = oz_os_child_start(&launch.child, argv, zone_fd, zone->client);
	oz_os_close(zone_fd);
	if (ret == -ENOTSUP)
		return oz_fail(ret, "cannot start host '%s': a host has to be a Linux program", argv[0]);
	if (ret)
		return oz_fail(ret, "cannot start host '%s': %s%s", argv[0], strerror(-ret),
			       ret == -ENOENT ? "; if the file is there, the C library for its width is not" : "");
	return await_report(&launch, argv[0], timeout_ms, host);
}

int oz_host_launch(struct oz_zone *zone, const char *const argv[], int timeout_ms,
		   struct oz_client_info *host)
{
	return oz_result(launch_host(zone, argv, timeout_ms, host));
}

static struct report report_of(uint32_t client, const char *reason)
{
	struct report report = { .client = client };

	snprintf(report.reason, sizeof(report.reason), "%.1000s", reason);
	return report;
}

static struct oz_zone *open_inherited(unsigned int flags)
{
	struct oz_os_inheritance inherited;
	int ret = oz_os_inherit(&inherited);
	struct oz_zone *zone;
	struct oz_rpc *rpc;

	if (ret)
		return ERR_PTR(oz_fail(ret, ret == -EALREADY ? "a process can call oz_host_open() only once" :
				       "this program is a host: a front must start it with oz_host_launch()"));

	zone = oz_zone_adopt(inherited.zone_fd, flags, 0);
	rpc = IS_ERR(zone) ? (void *)zone : oz_rpc_attach(zone);
	if (IS_ERR(rpc)) {
		struct report report = report_of(0, oz_last_error());

		oz_close(IS_ERR(zone) ? NULL : zone);
		oz_os_report(inherited.channel, &report, sizeof(report));
		return (void *)rpc;
	}
	oz_os_close(inherited.zone_fd);
	rpc->end_report = oz_os_report_end;
	rpc->report_channel = inherited.channel;
	rpc->front = inherited.parent;
	return zone;
}

struct oz_zone *oz_host_open(unsigned int flags)
{
	if (oz_result(oz_need_linux("oz_host_open()", "a host has to be a Linux program")))
		return NULL;
	return oz_result_ptr(open_inherited(flags));
}

uint32_t oz_host_front(const struct oz_zone *zone)
{
	return oz_rpc_of(zone) ? oz_rpc_of(zone)->front : 0;
}

static int answer_front(struct oz_zone *zone, uint32_t client, const char *reason)
{
	struct oz_rpc *rpc = oz_rpc_of(zone);
	struct report report = report_of(client, reason);
	int ret, channel = rpc ? atomic_exchange(&rpc->report_channel, -1) : -1;

	if (channel < 0)
		return oz_fail(-EINVAL, "cannot answer the front: this zone is not from oz_host_open(), or has answered already");
	ret = oz_os_report(channel, &report, sizeof(report));
	oz_os_report_end(channel);
	if (ret == -EBADF)
		return oz_fail(ret, "cannot answer the front: the program closed the descriptor that leads there");
	if (ret == -EPIPE)
		return oz_fail(ret, "cannot answer the front: it is gone");
	return ret ? oz_fail_errno(ret, "answer the front") : 0;
}

int oz_host_ready(struct oz_zone *zone)
{
	return oz_result(answer_front(zone, zone->client, ""));
}

int oz_host_fail(struct oz_zone *zone, const char *reason)
{
	return oz_result(answer_front(zone, 0, reason ?: "it gave no reason"));
}
