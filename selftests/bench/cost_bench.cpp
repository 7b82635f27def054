// SPDX-License-Identifier: GPL-2.0
// What allocation costs besides time: address space, instructions, and growth with the heap.
#include <csignal>
#include <numeric>
#include <sys/ptrace.h>
#include <sys/socket.h>

#include <objzone/inspect.h>
#include <objzone/name.h>
#include <objzone/peer.h>

#include "workload.h"

namespace
{

// The widest spread of live objects over the bytes that they asked for, during a long churn.
template <class Heap> void report_span(const ChurnPlan &plan)
{
	Churn<Heap> churn(plan);
	auto &objects = churn.objects;
	auto sizes = plan.first_sizes;
	double live = std::accumulate(sizes.begin(), sizes.end(), 0.0), live_sum = 0;
	Token low = *std::min_element(objects.begin(), objects.end());
	Token high = *std::max_element(objects.begin(), objects.end());

	for (Step step : plan.steps) {
		churn.heap.free(objects[step.slot]);
		objects[step.slot] = churn.heap.alloc(step.size);
		low = std::min(low, objects[step.slot]);
		high = std::max(high, objects[step.slot] + step.size);
		live += static_cast<double>(step.size) - std::exchange(sizes[step.slot], step.size);
		live_sum += live;
	}
	auto span = static_cast<double>(high - low);

	std::printf("%d-bit span       %-14s %9.2f per live byte", WIDTH, Heap::name,
		    span * static_cast<double>(plan.steps.size()) / live_sum);
	if constexpr (std::is_same_v<Heap, ZoneHeap<0>> || std::is_same_v<Heap, ZoneHeap<OZ_EXACT>>) {
		struct oz_stat stat;

		must(!oz_stat(churn.heap.zone, &stat), "oz_stat");
		std::printf("; metadata %.2f%% of the span",
			    100 * static_cast<double>(stat.metadata_bytes) / span);
	}
	std::puts("");
}

void report_spans()
{
	ChurnPlan plan(script_size, LIVE, 500000);

	report_span<BoostHeap>(plan);
	report_span<ZoneHeap<0>>(plan);
	report_span<ZoneHeap<OZ_EXACT>>(plan);
#ifdef __x86_64__
	report_span<MimallocHeap>(plan);
#endif
}

// Single-step a child between two stops.
template <class Work> long count_instructions(Work &&work)
{
	pid_t child = start_child([&] {
		work(false);
		ptrace(PTRACE_TRACEME, 0, nullptr, nullptr);
		raise(SIGSTOP);
		work(true);
		raise(SIGSTOP);
	});
	long count = 0;
	int status;

	waitpid(child, &status, 0);
	do {
		ptrace(PTRACE_SINGLESTEP, child, nullptr, nullptr);
		must(waitpid(child, &status, 0) == child && WIFSTOPPED(status), "stepping");
		count++;
	} while (WSTOPSIG(status) == SIGTRAP);
	kill(child, SIGKILL);
	waitpid(child, &status, 0);
	return count;
}

// The loop around the calls is counted too. The difference of two runs removes the rest.
template <class Heap> void report_instructions()
{
	constexpr int PAIRS = 4;
	auto count = [](int pairs) {
		Heap heap;
		volatile uint32_t size = 100;

		return count_instructions([&](bool counted) {
			volatile Token object = heap.alloc(size);

			for (int i = counted ? pairs : 10; i; i--) {
				heap.free(object);
				object = heap.alloc(size);
			}
		});
	};

	std::printf("%d-bit fast-path  %-14s %9ld instructions\n", WIDTH, Heap::name,
		    (count(2 * PAIRS) - count(PAIRS)) / PAIRS);
	std::fflush(stdout);
}

void report_all_instructions()
{
	report_instructions<BoostHeap>();
	report_instructions<ZoneHeap<0>>();
	report_instructions<GlibcHeap>();
#ifdef __x86_64__
	report_instructions<MimallocHeap>();
#endif
}

using LargeExactHeap = ZoneHeap<OZ_EXACT, 640 << 20>;

void race_scale()
{
	ChurnPlan few(script_size, 100000, 50000), many(script_size, 1000000, 50000);
	Churn<LargeExactHeap> small(few), large(many);

	race("scale", { { "100000-live", [&] { return small.round(); } },
			{ "1000000-live", [&] { return large.round(); } } });
}

// A client that owns a million objects dies while this one allocates without bins.
void report_sweep()
{
	std::vector<double> sweeps, stalls, idle_stalls;
	ZoneHeap<OZ_EXACT> heap;
	auto worst_pair_until = [&](auto &&done) {
		double worst = 0;

		while (!done())
			worst = std::max(worst, time_ns([&] { heap.free(heap.alloc(100)); }));
		return worst / 1e6;
	};

	for (int round = 0; round < 5; round++) {
		pid_t child = start_child([&] {
			oz_zone *zone = oz_open_fd(oz_share(heap.zone, 0), 0);

			for (int i = 0; i < 1000000; i++)
				must(oz_alloc(zone, 48, OZ_OWNED), "oz_alloc");
			raise(SIGSTOP);
		});

		waitpid(child, nullptr, WUNTRACED);
		double start = now_ns();

		kill(child, SIGKILL);
		stalls.push_back(worst_pair_until([&] { return waitpid(child, nullptr, WNOHANG); }));
		// A keeper's sweep goes on after the process has gone, and this waits for it.
		oz_client_foreach(heap.zone, [](const oz_client_info *, void *) { return 1; }, nullptr);
		double end = now_ns();

		sweeps.push_back((end - start) / 1e6);
		idle_stalls.push_back(worst_pair_until([&] { return now_ns() > 2 * end - start; }));
	}
	for (auto [name, times] : { std::pair{ "exit-and-sweep", &sweeps }, { "worst-during", &stalls },
				    { "worst-idle", &idle_stalls } }) {
		std::sort(times->begin(), times->end());
		std::printf("%d-bit sweep      %-14s %9.1f ms  (%.1f to %.1f)\n", WIDTH, name,
			    (*times)[times->size() / 2], times->front(), times->back());
	}
}

// Making a named zone and its first object.
void report_open()
{
	race("open", { { "objzone", [] {
		oz_zone *zone = nullptr;
		double time = time_ns([&] {
			zone = oz_open("cost_bench", 0, OZ_CREATE | OZ_EXCL);
			must(zone && oz_alloc(zone, 1, 0), "oz_open");
		});

		oz_close(zone);
		return time / 1e6;
	} } }, "ms");
}

// The socket of a client that has joined by name has the keeper at its other end.
pid_t keeper_of(const char *name)
{
	oz_zone *joined = oz_open(name, 0, 0);
	socklen_t length = sizeof(ucred);
	ucred keeper = {};

	must(joined && !getsockopt(oz_peer_fd(joined), SOL_SOCKET, SO_PEERCRED, &keeper, &length), "getsockopt");
	oz_close(joined);
	return keeper.pid;
}

// From killing a keeper that sleeps to the end of the next call, among 100,000 objects and 1,000 names.
void report_takeover()
{
	oz_zone *zone = oz_open("cost_bench", 0, OZ_CREATE | OZ_EXCL | OZ_EXACT);

	must(zone, "oz_open");
	for (int i = 0; oz_backend(zone) == OZ_KEEPER && i < 100000; i++) {
		oz_handle object = oz_alloc(zone, 16 + i % 500, 0);

		must(object && (i % 100 || !oz_name_publish(zone, std::to_string(i).c_str(), object)), "oz_alloc");
	}
	if (oz_backend(zone) == OZ_KEEPER) {
		race("takeover", { { "objzone", [zone] {
			pid_t keeper = keeper_of("cost_bench");

			usleep(10000);
			return time_ns([&] { must(!kill(keeper, SIGKILL) && oz_alloc(zone, 100, 0), "oz_alloc"); }) / 1e6;
		} } }, "ms");
	}
	oz_close(zone);
}

} // namespace

int main(int argc, char **argv)
{
	return run_benchmarks(argc, argv, {
		{ "span", report_spans },
		{ "fast-path", report_all_instructions },
		{ "open", report_open },
		{ "takeover", report_takeover },
		{ "scale", race_scale },
		{ "sweep", report_sweep },
	});
}
