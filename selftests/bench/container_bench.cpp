// SPDX-License-Identifier: GPL-2.0
// oz::vector and oz::map beside the standard ones and Boost.Interprocess's. A time is for one element.
#include <boost/interprocess/containers/map.hpp>
#include <boost/interprocess/containers/vector.hpp>
#include <unordered_map>

#include <objzone.hpp>

#include "workload.h"

namespace
{

namespace ipc = boost::interprocess;

struct Unit { uint32_t health; };
OZ_DESCRIBE(Unit, "unit", health)

struct Table {
	oz::vector<uint32_t> list;
	oz::map<uint32_t, uint32_t> map;
	oz::vector<oz::ptr<Unit>> units;
};
OZ_DESCRIBE(Table, "table", list, map, units)

template <class T> using Shared = ipc::allocator<T, ipc::managed_shared_memory::segment_manager>;

volatile uint32_t sink;

// Each round of appends or puts starts from a container that has no memory.
template <class Container, class Reset, class Add>
Contender filling(const char *name, Container &container, const std::vector<uint32_t> &keys, Reset reset, Add add)
{
	return { name, [&container, &keys, reset, add] {
		reset(container);
		return time_ns([&] {
			for (uint32_t key : keys)
				add(container, key);
		}) / static_cast<double>(keys.size());
	} };
}

// @open gives what is then read with each of @keys.
template <class Open, class Read>
Contender reading(const char *name, const std::vector<uint32_t> &keys, Open open, Read read)
{
	return { name, [&keys, open, read] {
		return time_ns([&] {
			auto &&container = open();
			uint32_t sum = 0;

			for (uint32_t key : keys)
				sum += read(container, key);
			sink = sum;
		}) / static_cast<double>(keys.size());
	} };
}

void race_containers(uint32_t count)
{
	std::vector<uint32_t> keys(count), indices(count), list;
	std::unordered_map<uint32_t, uint32_t> map;
	BoostHeap boost;
	ipc::vector<uint32_t, Shared<uint32_t>> boost_list(boost.segment.get_segment_manager());
	ipc::map<uint32_t, uint32_t, std::less<>, Shared<std::pair<const uint32_t, uint32_t>>> boost_map(
		boost.segment.get_segment_manager());
	oz::zone zone(nullptr, HEAP_BYTES, OZ_PRIVATE);
	Table *table = zone.make<Table>();
	GlibcHeap glibc;
	std::string suffix = "-" + std::to_string(count);

	auto clear = [](auto &container) { container.clear(); };
	auto shrink = [](auto &container) { container.clear(), container.shrink_to_fit(); };
	auto renew = [](auto &container) { container = std::decay_t<decltype(container)>(); };
	auto append = [](auto &container, uint32_t key) { container.push_back(key); };
	auto put = [](auto &container, uint32_t key) { container.insert_or_assign(key, key); };
	auto index = [](auto &container, uint32_t at) { return container[at]; };
	auto find = [](auto &container, uint32_t key) { return container.find(key)->second; };

	// Otherwise std::vector would pay for new pages in every round, and the others only in the first.
	mallopt(M_MMAP_THRESHOLD, 32 << 20);
	std::generate(keys.begin(), keys.end(), std::ref(generator()));
	std::generate(indices.begin(), indices.end(), [count] { return generator()() % count; });
	race(("append" + suffix).c_str(), { filling("std", list, keys, shrink, append),
					    filling("Boost", boost_list, keys, shrink, append),
					    filling("objzone", table->list, keys, shrink, append) });
	race(("index" + suffix).c_str(), { reading("std", indices, [&]() -> auto & { return list; }, index),
					   reading("Boost", indices, [&]() -> auto & { return boost_list; }, index),
					   reading("objzone-span", indices, [&] { return table->list.span(); }, index),
					   reading("objzone", indices, [&]() -> auto & { return table->list; }, index) });

	auto follow = [](auto &pointers, uint32_t at) { return pointers[at]->health; };
	std::vector<Unit *> units(count);

	std::generate(units.begin(), units.end(), [&] { return zone.make<Unit>(); });
	table->units = units;
	race(("follow" + suffix).c_str(), { reading("std", indices, [&]() -> auto & { return units; }, follow),
					    reading("objzone", indices, [&] { return table->units.span(); }, follow) });

	// Boost's map is a tree, which takes ten times as long.
	auto unless_quick = [](std::vector<Contender> all) {
		if (quick)
			all.erase(all.begin() + 1);
		return all;
	};

	race(("put" + suffix).c_str(), unless_quick({ filling("std", map, keys, renew, put), filling("Boost", boost_map, keys, clear, put),
						      filling("objzone", table->map, keys, clear, put) }));
	std::shuffle(keys.begin(), keys.end(), generator());
	race(("look-up" + suffix).c_str(), unless_quick({ reading("std", keys, [&]() -> auto & { return map; }, find),
							  reading("Boost", keys, [&]() -> auto & { return boost_map; }, find),
							  reading("objzone", keys, [&]() -> auto & { return table->map; }, find) }));
}

} // namespace

int main(int argc, char **argv)
{
	return run_benchmarks(argc, argv, {
		{ "containers", [] { race_containers(100000); } },
		{ "large-containers", [] { race_containers(1000000); } },
	});
}
