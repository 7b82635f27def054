// SPDX-License-Identifier: GPL-2.0
// Calls, mutexes and proxies beside what an engine would use instead. The server is 64-bit.
#include <pthread.h>
#include <sched.h>
#include <sys/socket.h>

#include <objzone/host.h>
#include <objzone/proxy.h>

#include "bench.h"

namespace
{

constexpr uint32_t ARGUMENT_BYTES = 16;
constexpr int SOCKET_FD = 100;
enum { OP_ECHO, OP_USE_SOCKET, OP_QUIT };

// Move a process's first thread, or with 0 this one, to the nth CPU that the benchmark may use.
void pin(pid_t pid, const cpu_set_t &allowed, int nth)
{
	cpu_set_t one{};

	for (int cpu = 0; cpu < CPU_SETSIZE; cpu++) {
		if (CPU_ISSET(cpu, &allowed) && !nth--)
			CPU_SET(cpu, &one);
	}
	must(!sched_setaffinity(pid, sizeof(one), &one), "moving to a CPU");
}

// One thread answers both ways, so that only the transport differs.
int serve()
{
	oz_zone *zone = oz_host_open(0);
	oz_port *port = zone ? oz_port_open(zone, "port") : nullptr;
	oz_message message{};

	must(port && !oz_port_serve(port) && !oz_host_ready(zone), "serving");
	while (message.op != OP_QUIT) {
		oz_call_id call = oz_call_receive(port, &message, -1);

		must(call && !oz_call_reply(port, call, &message), "a reply");
		while (message.op == OP_USE_SOCKET &&
		       read(SOCKET_FD, message.data, ARGUMENT_BYTES) == ARGUMENT_BYTES)
			must(write(SOCKET_FD, message.data, ARGUMENT_BYTES) == ARGUMENT_BYTES, "write");
	}
	return 0;
}

void race_calls(const char *name, int server_cpu)
{
	constexpr uint32_t CALLS = 5000;
	std::string server = WIDTH == 32 ? wide_twin() : program_invocation_name;
	const char *command[] = { server.c_str(), "--serve", nullptr };
	oz_zone *zone = oz_open(nullptr, 1 << 20, OZ_PRIVATE);
	oz_client_info host{};
	oz_message message{};
	cpu_set_t allowed;
	int sockets[2];

	must(zone && !socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, sockets) &&
	     dup2(sockets[1], SOCKET_FD) >= 0 && !sched_getaffinity(0, sizeof(allowed), &allowed),
	     "setting up");
	must(!oz_host_launch(zone, command, -1, &host), "oz_host_launch");
	pin(host.pid, allowed, server_cpu);
	pin(0, allowed, 0);

	oz_port *port = oz_port_open(zone, "port");
	auto call = [&](uint32_t op) {
		message.op = op;
		message.size = ARGUMENT_BYTES;
		must(!oz_call(port, &message, &message, -1), "oz_call");
	};

	must(port, "oz_port_open");
	race(name, {
		{ "socket", [&] {
			call(OP_USE_SOCKET);
			double time = time_ns([&] {
				for (uint32_t i = 0; i < CALLS; i++)
					must(write(sockets[0], message.data, ARGUMENT_BYTES) == ARGUMENT_BYTES &&
					     read(sockets[0], message.data, ARGUMENT_BYTES) == ARGUMENT_BYTES,
					     "a round trip");
			});

			// A short message sends the server back to its port.
			must(write(sockets[0], "", 1) == 1, "write");
			return time / CALLS;
		} },
		{ "objzone", [&] {
			call(OP_ECHO);
			return time_ns([&] {
				for (uint32_t i = 0; i < CALLS; i++)
					call(OP_ECHO);
			}) / CALLS;
		} },
	});
	call(OP_QUIT);
	finish_child(host.pid);
}

template <class T> T *make_in(oz_zone *zone, size_t count)
{
	auto *objects = static_cast<T *>(oz_ptr(zone, oz_alloc(zone, count * sizeof(T), 0)));

	must(objects, "oz_alloc");
	return objects;
}

void race_mutex()
{
	oz_zone *zone = oz_open(nullptr, 1 << 20, OZ_PRIVATE);
	pthread_mutexattr_t attributes;

	must(zone, "oz_open");
	auto *theirs = make_in<pthread_mutex_t>(zone, 1);
	auto *ours = make_in<oz_mutex>(zone, 1);

	must(!pthread_mutexattr_init(&attributes) &&
	     !pthread_mutexattr_setpshared(&attributes, PTHREAD_PROCESS_SHARED) &&
	     !pthread_mutexattr_setrobust(&attributes, PTHREAD_MUTEX_ROBUST) &&
	     !pthread_mutex_init(theirs, &attributes), "making a robust mutex");
	race("mutex", {
		repeating("pthread", [=](uint32_t) {
			return !pthread_mutex_lock(theirs) && !pthread_mutex_unlock(theirs);
		}),
		repeating("objzone", [=](uint32_t) {
			return !oz_mutex_lock(zone, ours, -1) && !oz_mutex_unlock(zone, ours);
		}),
	});
}

struct View {
	oz_proxy proxy;
	struct Data {
		uint32_t fields[16];
	} data;
};

// The compiler must make the whole copy.
bool use(const View::Data &copy)
{
	asm volatile("" : : "r"(&copy) : "memory");
	return true;
}

// A new proxy is dirty.
void make_clean(oz_zone *zone, oz_port *port, const View *view)
{
	oz_handle handle = oz_handle_of(zone, view);
	oz_call_id posted = oz_proxy_post(port, &handle, 1, 0), call;
	oz_message message{};

	must(posted, "oz_proxy_post");
	call = oz_call_receive(port, &message, 0);
	must(call && !oz_proxy_answer(port, call, &message, [](oz_proxy *, void *) { return 0; }, nullptr) &&
	     !oz_call_collect(port, posted, &message, 0), "filling a proxy");
}

void race_proxy()
{
	constexpr uint32_t VIEWS = 1024;
	oz_zone *zone = oz_open(nullptr, 1 << 20, OZ_PRIVATE);
	oz_port *port = zone ? oz_port_open(zone, "port") : nullptr;

	must(port && !oz_port_serve(port), "serving");
	const View *views = make_in<View>(zone, VIEWS);

	for (uint32_t i = 0; i < VIEWS; i++)
		make_clean(zone, port, &views[i]);
	race("proxy", {
		repeating("copy", [=](uint32_t i) {
			View::Data copy = views[i % VIEWS].data;

			return use(copy);
		}),
		repeating("objzone", [=](uint32_t i) {
			View::Data copy;

			return !oz_proxy_read(port, &views[i % VIEWS].proxy, &copy, sizeof(copy), 0) &&
			       use(copy);
		}),
	});
}

} // namespace

int main(int argc, char **argv)
{
	if (argc == 2 && !std::strcmp(argv[1], "--serve"))
		return serve();

	return run_benchmarks(argc, argv, {
		{ "call", [] { race_calls("call", 1); } },
		{ "call-1-cpu", [] { race_calls("call-1-cpu", 0); } },
		{ "mutex", race_mutex },
		{ "proxy", race_proxy },
	});
}
