// SPDX-License-Identifier: MIT
/*
 * The standby: a child that has the zone and the ledger mapped, and sleeps until the keeper dies.
 * The keeper passes it each descriptor that a successor would need, before the commit that counts
 * on that. Both have them in a table, by the number of the client's record and by role.
 */
#include <signal.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "../keeper.h"

/* With no standby, as at a limit on processes, the keeper goes on and tries again after this long. */
#define RETRY_MS 1000

/* A message to the standby. With no descriptor, all those of @slot are to be closed. */
struct handover {
	u32 slot;
	u32 role;
};

/* 0 stands for none, as the standard descriptors are never among them. */
static int held[1 + MAX_CLIENTS][ROLES];

static struct {
	pid_t pid;
	int link;
	bool is_watched;
	u64 retry_ns;
} standby;

/* -1 if there is none. */
int held_fd(u32 slot, enum role role)
{
	return held[slot][role] ?: -1;
}

static void set_held(u32 slot, enum role role, int fd)
{
	if (held[slot][role])
		close(held[slot][role]);
	held[slot][role] = fd;
}

static void clear_slot(u32 slot)
{
	for (enum role role = 0; role < ROLES; role++)
		set_held(slot, role, 0);
}

/* It has to be dead before its socket closes, or it would take that for our death. */
void standby_end(void)
{
	if (!standby.pid)
		return;
	kill(standby.pid, SIGKILL);
	waitpid(standby.pid, NULL, 0);
	events_unwatch(standby.link);
	close(standby.link);
	standby.pid = 0;
}

/* One that has fallen far behind, or died, is replaced by one that inherits everything. */
static void hand_over(struct handover handover, int fd)
{
	if (standby.pid && message_send(standby.link, &handover, sizeof(handover), &fd, fd >= 0))
		standby_end();
}

/* This takes @fd over. */
void hold_fd(u32 slot, enum role role, int fd)
{
	set_held(slot, role, fd);
	hand_over((struct handover){ slot, role }, fd);
}

/* This comes after the commit that has no more need of them. */
void release_fds(u32 slot)
{
	clear_slot(slot);
	hand_over((struct handover){ slot, ROLES }, -1);
}

/* It never writes, so its socket is readable only once it has died. */
void standby_check(void)
{
	if (standby.pid && !recv(standby.link, &(char){ 0 }, 1, MSG_DONTWAIT))
		standby_end();
}

/* In how many ms standby_fork() is due, or -1 if there is a standby. */
int standby_due_in(void)
{
	return standby.pid ? -1 : ms_until(standby.retry_ns);
}

/* Returns true in the new standby. */
bool standby_fork(void)
{
	int ends[2];
	pid_t pid;

	if (socketpair(AF_UNIX, SOCK_SEQPACKET, 0, ends)) {
		standby.retry_ns = ns_after(RETRY_MS);
		return false;
	}
	pid = fork();
	close(ends[!!pid]);
	standby.link = ends[!pid];
	standby.pid = max(pid, 0);
	standby.is_watched = false;
	if (pid < 0) {
		close(standby.link);
		standby.retry_ns = ns_after(RETRY_MS);
	}
	keeper.is_standby = !pid;
	return !pid;
}

/* This is apart, since a successor has its standby before it has anywhere to wait. */
void standby_watch(void)
{
	if (standby.pid && !standby.is_watched)
		standby.is_watched = !events_watch(standby.link, NULL);
}

/* In the standby. This returns once the keeper has died, and all that it sent has been taken. */
void standby_wait(void)
{
	struct handover handover;
	ssize_t length;
	int fd;

	prctl(PR_SET_NAME, "objzone-standby");
	while ((length = message_receive(standby.link, &handover, sizeof(handover), &fd, 0))) {
		if (length < 0 && errno == EINTR)
			continue;
		/* Lacking a descriptor, it would be no use. The keeper starts another. */
		if (length < 0 || (handover.role < ROLES && fd < 0))
			_exit(1);
		if (handover.role < ROLES)
			set_held(handover.slot, handover.role, fd);
		else
			clear_slot(handover.slot);
	}
	close(standby.link);
	prctl(PR_SET_NAME, "objzone-keeper");
	keeper.is_standby = false;
}
