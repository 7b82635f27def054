// SPDX-License-Identifier: GPL-2.0
// The headers from C++, linked with the shared library. The kernel's harness is C only.
#include <cstdio>
#include <memory>
#include <new>

#include <linux/objzone.h>
#include <objzone.h>
#include <objzone/inspect.h>

struct Monster {
	int32_t health = 100;
	oz_ref target = 0;
};

static_assert(sizeof(Monster) == 16, "one layout in both widths");

static bool objects_work()
{
	std::unique_ptr<oz_zone, decltype(&oz_close)> zone(oz_open(nullptr, 1 << 20, OZ_PRIVATE),
							   oz_close);
	oz_handle object = zone ? oz_alloc(zone.get(), sizeof(Monster), 0) : 0;
	oz_block_info block{};

	if (!object)
		return false;
	auto *monster = new (oz_ptr(zone.get(), object)) Monster;

	return !oz_block_at(zone.get(), oz_handle_of(zone.get(), &monster->target), &block) &&
	       block.object == object && !oz_free_ptr(zone.get(), monster);
}

int main()
{
	bool passed = objects_work();

	if (!passed)
		std::puts(oz_last_error());
	return !passed;
}
