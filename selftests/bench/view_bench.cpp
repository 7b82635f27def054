// SPDX-License-Identifier: GPL-2.0
// A view of a 3 GiB zone, within 64 MiB, beside the optimal policy and beside having none.
#include <map>
#include <set>

#include <objzone/view.h>

#include "workload.h"

namespace
{

constexpr uint32_t SIDE = 32, REGION_BYTES = 3 << 20, OBJECTS = 64, OBJECT_BYTES = 64;
constexpr uint32_t BUDGET = 64 << 20, PAGE = 4096;

// A player drifts over a torus of regions. In each step, @uses objects are used: most in the
// player's region, and a fifth in the eight around it.
std::vector<oz_handle> make_trace(uint32_t steps, uint32_t uses)
{
	auto drift = [](uint32_t at) { return static_cast<uint32_t>(at + SIDE - 1 + generator()() % 3) % SIDE; };
	std::vector<oz_handle> trace;

	for (uint32_t x = 0, y = 0; steps--; x = drift(x), y = drift(y)) {
		for (uint32_t i = 0; i < uses; i++) {
			uint32_t region = i % 5 ? y * SIDE + x : drift(y) * SIDE + drift(x);

			trace.push_back(region * REGION_BYTES + generator()() % OBJECTS * OBJECT_BYTES + 1);
		}
	}
	return trace;
}

oz_zone *open_view()
{
	oz_zone *view = oz_view_open(nullptr, uint64_t{ SIDE } * SIDE * REGION_BYTES, OZ_PRIVATE, BUDGET);

	must(view, "oz_view_open");
	return view;
}

bool read_pinned(oz_zone *view, oz_handle handle)
{
	struct oz_pin pin;
	auto *byte = static_cast<volatile char *>(oz_pin(view, handle, OBJECT_BYTES, &pin));
	bool worked = byte && !*byte;

	oz_unpin(&pin);
	return worked;
}

// Belady's policy: evict the window whose next use is furthest off.
size_t fewest_misses(const std::vector<oz_handle> &trace, uint64_t window_bytes, size_t room)
{
	std::vector<size_t> next_use(trace.size());
	std::map<uint64_t, size_t> first_use;
	std::set<size_t> awaited;
	size_t misses = 0;

	for (size_t i = trace.size(); i--;) {
		auto entry = first_use.try_emplace((trace[i] - 1) / window_bytes, trace.size() + i).first;

		next_use[i] = std::exchange(entry->second, i);
	}
	for (size_t i = 0; i < trace.size(); i++) {
		misses += !awaited.erase(i);
		if (awaited.size() == room)
			awaited.erase(std::prev(awaited.end()));
		awaited.insert(next_use[i]);
	}
	return misses;
}

template <uint32_t uses> void report_hit_rate()
{
	auto trace = make_trace(2000000 / uses, uses);
	oz_zone *view = open_view();
	struct oz_view_stat stat;

	for (oz_handle handle : trace)
		must(read_pinned(view, handle), "oz_pin");
	must(!oz_view_stat(view, &stat), "oz_view_stat");

	for (auto [name, misses] : { std::pair<const char *, size_t>{ "objzone", stat.misses },
				     { "optimal", fewest_misses(trace, stat.window_bytes,
								stat.misses - stat.evictions) } })
		std::printf("%d-bit hit-rate    %-14s %9.3f %%  (%zu misses in %zu pins, %u a step)\n", WIDTH,
			    name, 100 - 100.0 * static_cast<double>(misses) / static_cast<double>(trace.size()),
			    misses, trace.size(), uses);
}

void race_pin()
{
	oz_zone *view = open_view(), *zone = oz_open(nullptr, 1 << 20, OZ_PRIVATE);

	must(zone, "oz_open");
	race("pin", {
		repeating("oz_ptr", [=](uint32_t i) {
			return !*static_cast<volatile char *>(oz_ptr(zone, i % OBJECTS * OBJECT_BYTES + 1));
		}),
		repeating("objzone", [=](uint32_t i) { return read_pinned(view, i % OBJECTS * OBJECT_BYTES + 1); }),
	});
}

// Each round opens a new view, so that it pays for its misses.
void race_walk()
{
	auto trace = make_trace(20, 500);
	// A keeper's descriptor cannot be mapped, so the peer has a file of its own.
	int fd = oz_share(open_view(), 0), file = memfd_create("walk", 0);
	auto walk = [&](auto &&read) {
		return time_ns([&] {
			for (oz_handle handle : trace)
				must(read(handle), "a read");
		}) / static_cast<double>(trace.size());
	};

	must(!ftruncate(file, *std::max_element(trace.begin(), trace.end()) + off_t{ PAGE }), "making a file");
	race("walk", {
		{ "mmap", [&] {
			return walk([=](oz_handle handle) {
				void *page = mmap(nullptr, PAGE, PROT_READ, MAP_SHARED, file, (handle - 1) / PAGE * PAGE);

				return page != MAP_FAILED && !static_cast<volatile char *>(page)[(handle - 1) % PAGE] &&
				       !munmap(page, PAGE);
			});
		} },
		{ "objzone", [&] {
			std::unique_ptr<oz_zone, decltype(&oz_close)> view(oz_view_open_fd(fd, 0, BUDGET), oz_close);

			must(view.get(), "oz_view_open_fd");
			return walk([&](oz_handle handle) { return read_pinned(view.get(), handle); });
		} },
	});
}

} // namespace

int main(int argc, char **argv)
{
	return run_benchmarks(argc, argv, { { "hit-rate", report_hit_rate<5000> }, { "hit-rate", report_hit_rate<500> },
					    { "pin", race_pin }, { "walk", race_walk } });
}
