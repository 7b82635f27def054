// SPDX-License-Identifier: GPL-2.0
// The headers from C++, linked with the shared library. The kernel's harness is C only.
#include <cstdio>
#include <cstdlib>
#include <memory>
#include <new>

#include <linux/objzone.h>
#include <objzone.h>
#include <objzone/container.h>
#include <objzone/host.h>
#include <objzone/inspect.h>
#include <objzone/lua.h>
#include <objzone/name.h>
#include <objzone/peer.h>
#include <objzone/plugin.h>
#include <objzone/pool.h>
#include <objzone/proxy.h>
#include <objzone/save.h>

struct Monster {
	int32_t health = 100;
	oz_ref target = 0;
};

static_assert(sizeof(Monster) == 16, "one layout in both widths");

static const oz_field monster_fields[] = {
	OZ_FIELD(Monster, health, OZ_I32),
	OZ_FIELD(Monster, target, OZ_REF),
};

static bool objects_work()
{
	unsigned int flags = std::getenv("TEST_LOCAL") ? OZ_LOCAL : OZ_PRIVATE;
	std::unique_ptr<oz_zone, decltype(&oz_close)> zone(oz_open(nullptr, 1 << 20, flags),
							   oz_close);
	oz_type type = zone ? OZ_TYPE_REGISTER(zone.get(), "Monster", Monster, 0, monster_fields) : 0;
	oz_handle object = type ? oz_name_find_or_create(zone.get(), "boss", type, 0, nullptr, nullptr) : 0;
	oz_block_info block{};

	if (!object || oz_save_fd(zone.get(), fileno(std::tmpfile())))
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
