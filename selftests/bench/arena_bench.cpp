// SPDX-License-Identifier: GPL-2.0
// A level that is loaded and unloaded with an arena, beside one that is not.
#include <objzone/arena.h>

#include "workload.h"

namespace
{

void race_levels()
{
	constexpr uint32_t OBJECTS = 100000;
	oz_zone *plain = oz_open(NULL, HEAP_BYTES, OZ_PRIVATE), *zone = oz_open(NULL, HEAP_BYTES, OZ_PRIVATE);
	std::vector<uint32_t> sizes = ChurnPlan(script_size, OBJECTS, 0).first_sizes;
	std::vector<oz_handle> objects(OBJECTS);

	must(plain && zone, "oz_open");
	for (bool times_load : { true, false }) {
		race(times_load ? "arena-load" : "arena-free", {
			{ "one by one", [&] {
				double load = time_ns([&] {
					for (uint32_t i = 0; i < OBJECTS; i++)
						must((objects[i] = oz_alloc(plain, sizes[i], OZ_UNINIT)), "oz_alloc");
				});

				std::shuffle(objects.begin(), objects.end(), generator());
				double unload = time_ns([&] {
					for (oz_handle object : objects)
						must(!oz_free(plain, object), "oz_free");
				});
				return (times_load ? load : unload) / OBJECTS;
			} },
			{ "arena", [&] {
				oz_arena arena = oz_arena_create(zone, 0);
				double load = time_ns([&] {
					for (uint32_t size : sizes)
						must(oz_arena_alloc(zone, arena, size, OZ_UNINIT), "oz_arena_alloc");
				});
				double unload = time_ns([&] { must(!oz_arena_free(zone, arena), "oz_arena_free"); });

				return (times_load ? load : unload) / OBJECTS;
			} },
		});
	}
}

} // namespace

int main(int argc, char **argv)
{
	return run_benchmarks(argc, argv, { { "arena", race_levels } });
}
