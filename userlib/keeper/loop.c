// SPDX-License-Identifier: MIT
/*
 * The keeper works in rounds, in an order that makes it look like the module. Whatever happened
 * before a client made a call has taken effect by the time that the call runs:
 *
 *  1. Note which requests have been posted.
 *  2. Take the sockets' events: first the hang-ups, and then the messages.
 *  3. Go on with the sweeps.
 *  4. Run all requests that have no reply, and then the calls that the first step noted.
 *
 * So a program that has reaped its child finds that child's objects gone, as it would there. Only
 * allocations and frees do not wait for a long sweep, since a death would then stall every client.
 */
#include <sys/epoll.h>

#include "base/spin.h"
#include "keeper.h"

/* A client that has just made a call tends to make another, and waking up costs more than this. */
#define SPIN_NS 15000

/* After a long call, such as a refill, the next comes later. So spin for as long as it took, up to this. */
#define LONGEST_SPIN_NS 300000

#define HUNG_UP (EPOLLHUP | EPOLLRDHUP | EPOLLERR)

/* There is room for every descriptor, so that no hang-up is left for a later round. */
static struct epoll_event events[MAX_CLIENTS + 2 * MAX_STRANGERS];
static int linger_ms = -1;
static u64 spin_ns;

static void handle_events(int timeout_ms)
{
	int count = epoll_wait(keeper.epoll, events, sizeof(events) / sizeof(*events), timeout_ms);

	for (int i = 0; i < count; i++) {
		if (events[i].data.ptr && events[i].events & HUNG_UP)
			connection_hang_up(events[i].data.ptr);
	}
	linger_ms = clients_check_lingering();

	/* A zone that has lost its last client must not be revived by a newcomer. */
	for (int i = 0; i < count && !zone_has_ended(); i++) {
		if (!events[i].data.ptr) {
			standby_check();
			listener_accept();
		} else if (!(events[i].events & HUNG_UP)) {
			hello_receive(events[i].data.ptr);
		}
	}
}

static bool spin_for_requests(void)
{
	u64 end = oz_os_now_ns() + spin_ns;

	return oz_spin_until(mailboxes_note(), oz_os_now_ns() < end);
}

/* If there is nothing to do, this waits for up to @timeout_ms, where -1 stands for ever. */
void loop_run_once(int timeout_ms)
{
	bool is_busy = mailboxes_note() || keeper.sweeps_ended != keeper.sweeps_begun;
	u64 start;

	if (!is_busy && spin_ns)
		is_busy = spin_for_requests();
	handle_events(is_busy || !timeout_ms || !mailboxes_prepare_to_sleep() ? 0 : shorter_ms(timeout_ms, linger_ms));
	ledger_beat();
	if (zone_has_ended())
		return;
	clients_sweep();
	start = oz_os_now_ns();
	spin_ns = mailboxes_serve() ? min(SPIN_NS + oz_os_now_ns() - start, (u64)LONGEST_SPIN_NS) : 0;
}
