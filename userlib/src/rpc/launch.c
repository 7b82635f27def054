// SPDX-License-Identifier: MIT
/* Launching a host. It inherits the zone and a channel, on which it reports once how its start went. */
#include <stdio.h>
#include <string.h>

#include <objzone/host.h>

#include "rpc/private.h"

struct report {
	uint32_t client;	/* 0: it failed */
	char reason[1004];
};

/* End a host that is not ready, and say why. @received is from oz_os_child_receive(). */
static int fail_host(struct oz_os_child *child, const char *program, long received,
		     const struct report *report, int timeout_ms)
{
	struct oz_os_exit exit;
	bool knows_exit = !oz_os_child_kill(child, &exit);

	if (received == -ETIMEDOUT)
		return oz_fail(-ETIMEDOUT, "host '%s' did not call oz_host_ready() within %d ms", program,
			       timeout_ms);
	if (received < 0)
		return oz_fail_errno((int)received, "wait for the host");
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

static int await_report(struct oz_zone *zone, struct oz_os_child *child, const char *program,
			int timeout_ms, struct oz_client_info *host)
{
	struct report report = { .client = 0 };
	long received = oz_os_child_receive(child, &report, sizeof(report) - 1, timeout_ms);

	if (!report.client)
		return fail_host(child, program, received, &report, timeout_ms);

	/* The launch has worked even if the host has left again by now. */
	*host = (struct oz_client_info){ .id = report.client };
	oz_client_read(zone, report.client, host);
	host->pid = child->pid;
	return 0;
}

int oz_host_launch(struct oz_zone *zone, const char *const argv[], int timeout_ms,
		   struct oz_client_info *host)
{
	struct oz_os_child child;
	int ret, zone_fd;

	if (!argv || !argv[0])
		return oz_result(oz_fail(-EINVAL, "cannot start a host: no program was given"));
	zone_fd = oz_share(zone, zone->flags & OZ_RDONLY);
	if (zone_fd < 0)
		return -1;

	ret = oz_os_child_start(&child, argv, zone_fd, zone->client);
	oz_os_close(zone_fd);
	if (ret)
		ret = oz_fail(ret, "cannot start host '%s': %s%s", argv[0], strerror(-ret),
			      ret == -ENOENT ? "; if the file is there, the C library for its width is not" : "");
	else
		ret = await_report(zone, &child, argv[0], timeout_ms, host);
	oz_os_child_release(&child);
	return oz_result(ret);
}

/* Quiet. */
static int send_report(int channel, uint32_t client, const char *reason)
{
	struct report report = { .client = client };

	snprintf(report.reason, sizeof(report.reason), "%.1000s", reason);
	return oz_os_report(channel, &report, sizeof(report));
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
		oz_close(IS_ERR(zone) ? NULL : zone);
		send_report(inherited.channel, 0, oz_last_error());
		return (void *)rpc;
	}
	oz_os_close(inherited.zone_fd);
	rpc->report_channel = inherited.channel;
	rpc->front = inherited.parent;
	return zone;
}

struct oz_zone *oz_host_open(unsigned int flags)
{
	return oz_result_ptr(open_inherited(flags));
}

uint32_t oz_host_front(const struct oz_zone *zone)
{
	return oz_rpc_of(zone) ? oz_rpc_of(zone)->front : 0;
}

static int answer_front(struct oz_zone *zone, uint32_t client, const char *reason)
{
	struct oz_rpc *rpc = oz_rpc_of(zone);
	int ret, channel = rpc ? atomic_exchange(&rpc->report_channel, -1) : -1;

	if (channel < 0)
		return oz_fail(-EINVAL, "cannot answer the front: this zone is not from oz_host_open(), or has answered already");
	ret = send_report(channel, client, reason);
	oz_os_close(channel);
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
