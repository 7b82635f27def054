// SPDX-License-Identifier: GPL-2.0
/* The DLL's churn beside that of the Linux library of its width, and its calls beside TCP. */
#include <winsock2.h>

#include "churn.h"
#include "front.h"

#define ROUNDS	21
#define CALLS	20000

static struct host host;
static SOCKET connection;

static double now_ns(void)
{
	LARGE_INTEGER now, rate;

	QueryPerformanceCounter(&now);
	QueryPerformanceFrequency(&rate);
	return (double)now.QuadPart * 1e9 / (double)rate.QuadPart;
}

static double churn_on_linux(void)
{
	return ask(host, OP_CHURN, 0, 0, 0) / 1e3;
}

static double churn_here(void)
{
	double start = now_ns();

	churn_round();
	return (now_ns() - start) / STEPS;
}

static double over_tcp(void)
{
	double start = now_ns();
	struct numbers numbers = { 0, 0 };

	for (int i = 0; i < CALLS; i++) {
		MUST(send(connection, (char *)&numbers, sizeof(numbers), 0) == sizeof(numbers));
		MUST(recv(connection, (char *)&numbers, sizeof(numbers), 0) == sizeof(numbers));
	}
	return (now_ns() - start) / CALLS;
}

static double through_port(void)
{
	double start = now_ns();

	for (int i = 0; i < CALLS; i++)
		MUST(ask(host, OP_ADD_ONE, 0, i, 0) == i + 1);
	return (now_ns() - start) / CALLS;
}

/* What any call costs that has to reach the keeper. */
static double round_trip(void)
{
	double start = now_ns();

	for (int i = 0; i < CALLS / 10; i++)
		MUST(!oz_name_find(churn.zone, "none"));
	return (now_ns() - start) / (CALLS / 10.0);
}

static int ascending(const void *one, const void *other)
{
	return (*(const double *)one > *(const double *)other) - (*(const double *)one < *(const double *)other);
}

/* One untimed round each, and then ROUNDS in turn. */
static void race(const char *workload, const char *peer, double (*theirs)(void), double (*ours)(void))
{
	double times[2][ROUNDS + 1];

	for (int round = 0; round <= ROUNDS; round++) {
		times[0][round] = theirs();
		times[1][round] = ours();
	}
	for (int side = 0; side < 2; side++) {
		double *timed = times[side] + 1;

		qsort(timed, ROUNDS, sizeof(*timed), ascending);
		printf("%zu-bit %-6s %-12s %9.1f ns  (%.1f to %.1f)  %.2f x %s\n", 8 * sizeof(void *), workload,
		       side ? "objzone.dll" : peer, timed[ROUNDS / 2], timed[0], timed[ROUNDS - 1],
		       times[0][1 + ROUNDS / 2] / timed[ROUNDS / 2], peer);
	}
}

int main(void)
{
	struct sockaddr_in address = { .sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK) };

	host = launch(oz_open(NULL, 1 << 20, OZ_PRIVATE), sizeof(void *) == 4 ? "32" : "64");
	churn_prepare();
	race("churn", "Linux", churn_on_linux, churn_here);

	MUST(!WSAStartup(MAKEWORD(2, 2), &(WSADATA){ 0 }));
	address.sin_port = htons((u_short)ask(host, OP_LISTEN, 0, 0, 0));
	connection = socket(AF_INET, SOCK_STREAM, 0);
	MUST(!connect(connection, (struct sockaddr *)&address, sizeof(address)));
	MUST(!setsockopt(connection, IPPROTO_TCP, TCP_NODELAY, (const char *)&(BOOL){ TRUE }, sizeof(BOOL)));
	race("call", "TCP", over_tcp, through_port);
	race("keeper", "TCP", over_tcp, round_trip);
	return 0;
}
