/* SPDX-License-Identifier: GPL-2.0 */
/* Sizes and operations, generated before any timing. $SEED picks another set. */
#ifndef WORKLOAD_H
#define WORKLOAD_H

#include <cmath>
#include <random>

#include "heaps.h"

constexpr uint32_t LIVE = 8192;

inline std::mt19937 &generator()
{
	static const char *seed = getenv("SEED");
	static std::mt19937 generator(seed ? std::stoul(seed) : 1);

	return generator;
}

using Sizes = uint32_t (*)();

template <uint32_t low, uint32_t high> uint32_t uniform_size()
{
	return low + generator()() % (high - low + 1);
}

// A few structs, some strings and the odd buffer. This checks the tuning, so never tune on it.
inline uint32_t other_size()
{
	static const uint32_t structs[] = { 24, 40, 56, 72, 120, 200 };
	uint32_t percent = generator()() % 100;

	if (percent < 70)
		return structs[generator()() % std::size(structs)];
	return percent < 98 ? uniform_size<8, 512>() : uniform_size<1024, 8192>();
}

inline bool is_other_mix()
{
	static const char *const mix = getenv("SIZES");
	static const bool is_other = mix && !std::strcmp(mix, "other");

	return is_other;
}

// 16 to 2,048 bytes, skewed small, unless $SIZES is "other".
inline uint32_t script_size()
{
	if (is_other_mix())
		return other_size();
	double u = static_cast<double>(generator()()) / 0x1p32;

	return static_cast<uint32_t>(16 * std::pow(128, u * u));
}

// Free the object in a slot, and allocate another.
struct Step {
	uint32_t slot;
	uint32_t size;
};

struct ChurnPlan {
	std::vector<uint32_t> first_sizes;
	std::vector<Step> steps;
	// Small gaps below the churn, each between two objects that stay.
	std::vector<uint32_t> hole_sizes;

	ChurnPlan(Sizes size, uint32_t live, uint32_t step_count, uint32_t holes = 0)
		: first_sizes(live), steps(step_count), hole_sizes(2 * holes)
	{
		std::generate(first_sizes.begin(), first_sizes.end(), size);
		std::generate(hole_sizes.begin(), hole_sizes.end(), uniform_size<16, 128>);
		for (auto &step : steps)
			step = { static_cast<uint32_t>(generator()() % live), size() };
	}
};

template <class Heap> std::vector<Token> allocate_all(Heap &heap, const std::vector<uint32_t> &sizes)
{
	std::vector<Token> objects(sizes.size());

	for (size_t i = 0; i < sizes.size(); i++)
		objects[i] = heap.alloc(sizes[i]);
	return objects;
}

template <class Heap> double churn(Heap &heap, const ChurnPlan &plan, Token *objects)
{
	return time_ns([&] {
		for (Step step : plan.steps) {
			heap.free(objects[step.slot]);
			objects[step.slot] = heap.alloc(step.size);
		}
	}) / static_cast<double>(plan.steps.size());
}

template <class Heap> struct Churn {
	Heap heap;
	const ChurnPlan &plan;
	std::vector<Token> walls, objects;

	explicit Churn(const ChurnPlan &churn_plan)
		: plan(churn_plan), walls(allocate_all(heap, plan.hole_sizes))
	{
		// Every other one by address, so that no heap can merge them.
		std::sort(walls.begin(), walls.end());
		for (size_t i = 0; i < walls.size(); i += 2)
			heap.free(walls[i]);
		objects = allocate_all(heap, plan.first_sizes);
	}

	double round() { return churn(heap, plan, objects.data()); }
};

#endif /* WORKLOAD_H */
