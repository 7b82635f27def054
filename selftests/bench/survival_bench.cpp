// SPDX-License-Identifier: GPL-2.0
// Whether a shared heap outlives a killed user, and works from the other width.
#include <csignal>

#include "workload.h"

namespace
{

constexpr int KILLS = 20, PATIENCE_S = 1, ZONE_FD = 100;

// Whether @work ends well, and in time, in a process of its own.
template <class Work> bool works(Work &&work)
{
	int status;

	waitpid(start_child([&] {
		close(STDERR_FILENO);
		alarm(PATIENCE_S);
		work();
	}), &status, 0);
	return !status;
}

template <class Heap> void report_kills()
{
	ChurnPlan plan(script_size, LIVE, LIVE);
	int survived = 0;

	for (int i = 0; i < KILLS; i++) {
		Heap heap;
		pid_t victim = start_child([&] {
			for (auto objects = allocate_all(heap, plan.first_sizes);;)
				churn(heap, plan, objects.data());
		});

		usleep(100000 + generator()() % 10000);
		kill(victim, SIGKILL);
		waitpid(victim, nullptr, 0);
		survived += works([&] { heap.free(heap.alloc(100)); });
	}
	std::printf("%d-bit kills      %-14s %9d of %d survived\n", WIDTH, Heap::name, survived, KILLS);
	std::fflush(stdout);
}

// The 64-bit end: allocate in the heap that a 32-bit process has made.
int allocate_for_twin(const std::string &heap)
{
	using namespace boost::interprocess;

	if (heap == ZoneHeap<0>::name)
		return !oz_alloc(oz_open_fd(ZONE_FD, 0), 100, 0);
	return !managed_shared_memory(open_only, heap.c_str()).allocate(100);
}

void report_widths()
{
	using namespace boost::interprocess;

	if (WIDTH == 64)
		return;

	const char *file = "objzone-bench-widths";
	managed_shared_memory segment(open_or_create, file, HEAP_BYTES);
	ZoneHeap<0> heap;

	must(dup2(oz_share(heap.zone, 0), ZONE_FD) >= 0, "sharing with the 64-bit build");
	for (auto names : { std::pair{ BoostHeap::name, file }, { heap.name, heap.name } }) {
		bool worked = works([&] {
			execl(wide_twin().c_str(), "survival_bench", "--allocate", names.second, nullptr);
			abort();
		});

		std::printf("32-bit widths     %-14s a 64-bit process %s allocate\n", names.first,
			    worked ? "can" : "cannot");
		std::fflush(stdout);
	}
	shared_memory_object::remove(file);
}

} // namespace

// NOLINTNEXTLINE(bugprone-exception-escape): that is one way for Boost to fail.
int main(int argc, char **argv)
{
	if (argc == 3 && !std::strcmp(argv[1], "--allocate"))
		return allocate_for_twin(argv[2]);

	return run_benchmarks(argc, argv, {
		{ "kills", [] { report_kills<BoostHeap>(); report_kills<ZoneHeap<0>>(); } },
		{ "widths", report_widths },
	});
}
