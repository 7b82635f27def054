/* SPDX-License-Identifier: GPL-2.0 */
/* Timing contenders side by side, and printing the result. */
#ifndef BENCH_H
#define BENCH_H

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cstring>
#include <err.h>
#include <functional>
#include <sched.h>
#include <string>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>
#include <vector>

#include <objzone.h>

constexpr int WIDTH = 8 * sizeof(void *);
inline const int ROUNDS = getenv("ROUNDS") ? std::max(atoi(getenv("ROUNDS")), 1) : 9;

inline void must(bool worked, const char *what)
{
	if (!worked)
		errx(1, "%s failed (%s)", what, oz_last_error());
}

inline double now_ns()
{
	using namespace std::chrono;

	return duration<double, std::nano>(steady_clock::now().time_since_epoch()).count();
}

template <class Work> double time_ns(Work &&work)
{
	double start = now_ns();

	work();
	return now_ns() - start;
}

// With --small-tlb, the emulator's TLB is left as it happens to be.
inline bool small_tlb;

// QEMU's TLB can have as few as 64 entries, and grows only if it is full when it is flushed.
// A process that runs alone never flushes it, so its times would depend on what ran before.
// This grows it to hold the 2,048 pages that a real CPU's does, and does nothing to one of those.
inline void grow_emulated_tlb()
{
	constexpr size_t PAGE = 4096, BYTES = 2048 * PAGE;
	thread_local auto *pages = static_cast<char *>(mmap(nullptr, BYTES, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));

	must(pages != MAP_FAILED, "mmap");
	for (int doubling = small_tlb ? 0 : 8; doubling; doubling--) {
		for (size_t at = 0; at < BYTES; at += PAGE)
			static_cast<volatile char *>(pages)[at];
		must(!mprotect(pages, BYTES, PROT_NONE) && !mprotect(pages, BYTES, PROT_READ), "mprotect");
	}
}

struct Contender {
	std::string name;
	// Does one round, and returns the time per operation.
	std::function<double()> round;
	std::vector<double> times = {};

	double median() const { return times[times.size() / 2]; }
};

// One untimed round each, which faults the memory in, then ROUNDS in turn.
// The first contender is the peer that the ratios refer to.
inline void race(const char *workload, std::vector<Contender> contenders, const char *unit = "ns")
{
	// For a profiler.
	if (const char *only = getenv("ONLY")) {
		auto is_other = [only](const Contender &contender) { return contender.name != only; };

		contenders.erase(std::remove_if(contenders.begin(), contenders.end(), is_other),
				 contenders.end());
	}
	for (int round = 0; round <= ROUNDS; round++) {
		for (auto &contender : contenders) {
			grow_emulated_tlb();
			double time = contender.round();

			if (round)
				contender.times.push_back(time);
		}
	}
	for (auto &contender : contenders) {
		std::sort(contender.times.begin(), contender.times.end());
		std::printf("%d-bit %-11s %-14s %9.1f %s  (%.1f to %.1f)  %.2f x %s\n", WIDTH, workload,
			    contender.name.c_str(), contender.median(), unit, contender.times.front(),
			    contender.times.back(), contenders[0].median() / contender.median(),
			    contenders[0].name.c_str());
	}
	std::fflush(stdout);
}

// Time @step, which is given its number and says whether it worked.
template <class Step> Contender repeating(const char *name, Step step)
{
	return { name, [step] {
		constexpr uint32_t STEPS = 1000000;
		Step local = step;

		return time_ns([&] {
			for (uint32_t i = 0; i < STEPS; i++)
				must(local(i), "a step");
		}) / STEPS;
	} };
}

template <class Ready> void spin_until(Ready &&ready)
{
	for (unsigned int spins = 1; !ready(); spins++) {
		if (spins % 1024 == 0)
			sched_yield();
	}
}

// Memory that children of fork() share.
template <class T> T *map_shared(int fd = -1)
{
	void *memory = mmap(nullptr, sizeof(T), PROT_READ | PROT_WRITE,
			    MAP_SHARED | MAP_POPULATE | (fd < 0 ? MAP_ANONYMOUS : 0), fd, 0);

	must(memory != MAP_FAILED, "mmap");
	return static_cast<T *>(memory);
}

template <class Work> pid_t start_child(Work &&work)
{
	pid_t child = fork();

	must(child >= 0, "fork");
	if (child)
		return child;
	work();
	std::fflush(stdout);
	_exit(0);
}

inline void finish_child(pid_t child)
{
	int status;

	must(waitpid(child, &status, 0) == child && !status, "a child");
}

// This program's 64-bit build, from its 32-bit one.
inline std::string wide_twin()
{
	std::string path = program_invocation_name;
	size_t at = path.rfind("i386/");

	must(at != std::string::npos, "finding the 64-bit build");
	return path.replace(at, 4, "x86_64");
}

struct Benchmark {
	const char *name;
	void (*run)();
};

// With --quick, contenders that are only there for the record are left out.
inline bool quick;

// Run those that the arguments name, or all, each in a process of its own.
inline int run_benchmarks(int argc, char **argv, std::initializer_list<Benchmark> benchmarks)
{
	quick = std::count(argv + 1, argv + argc, std::string("--quick"));
	small_tlb = std::count(argv + 1, argv + argc, std::string("--small-tlb"));
	for (const auto &benchmark : benchmarks) {
		if (argc == 1 + quick + small_tlb || std::count(argv + 1, argv + argc, std::string(benchmark.name)))
			finish_child(start_child(benchmark.run));
	}
	return 0;
}

#endif /* BENCH_H */
