// SPDX-License-Identifier: GPL-2.0
// A real program: Lua 5.4 with its whole heap in a zone, beside the same on private heaps.
#include <lua.hpp>

#include "heaps.h"

namespace
{

constexpr const char *SCRIPTS = R"lua(
	local function tree(depth)
		return depth == 0 and { leaf = true } or { left = tree(depth - 1), right = tree(depth - 1) }
	end

	-- A world that stays, and inventories that grow, are sorted and are dropped.
	local world = {}
	function tables()
		for turn = 1, 40 do
			world[turn % 8] = tree(9)
			for _ = 1, 20 do
				local bag, by_id = {}, {}
				for i = 1, 50 do
					bag[i] = { id = i * 37 % 101, weight = i / 4, turn }
					by_id[bag[i].id] = bag[i]
				end
				table.sort(bag, function(a, b) return a.id < b.id end)
			end
		end
	end

	-- Lines of a log are formatted, joined, split into words and rewritten.
	function strings()
		for page = 1, 40 do
			local lines, seen = {}, {}
			for i = 1, 300 do
				lines[i] = ("unit%d hits unit%d for %d "):format(i, page * i, i % 17) .. ("!"):rep(i % 60)
			end
			local text = table.concat(lines, "\n")
			for word in text:gmatch("%w+") do seen[word .. page] = true end
			world.log = text:gsub("unit(%d+)", function(id) return "<" .. id .. ">" end)
		end
	end

	-- Timers that capture their state, and coroutines that run them.
	function closures()
		for _ = 1, 60 do
			local timers = {}
			for i = 1, 1000 do
				local left, total = i % 3, 0
				timers[i] = function(step)
					left, total = left - 1, total + step
					return left > 0 and function() return total end
				end
			end
			for first = 1, #timers, 10 do
				coroutine.wrap(function()
					for i = first, first + 9 do timers[i](i) end
				end)()
			end
		end
	end
)lua";

void *in_zone(void *arg, void *object, size_t /*old_size*/, size_t size)
{
	auto *zone = static_cast<oz_zone *>(arg);

	if (size)
		return oz_ptr(zone, object ? oz_realloc(zone, oz_handle_of(zone, object), size, OZ_UNINIT) :
					     oz_alloc(zone, size, OZ_UNINIT));
	must(!oz_free_ptr(zone, object), "oz_free_ptr");
	return nullptr;
}

template <void *(*allocate)(size_t), void *(*resize)(void *, size_t), void (*release)(void *)>
void *in_private_heap(void * /*arg*/, void *object, size_t /*old_size*/, size_t size)
{
	if (size)
		return object ? resize(object, size) : allocate(size);
	release(object);
	return nullptr;
}

Contender running(const char *script, const char *name, lua_Alloc allocator, void *arg = nullptr)
{
	lua_State *L = lua_newstate(allocator, arg);

	must(L, "lua_newstate");
	luaL_openlibs(L);
	must(!luaL_dostring(L, SCRIPTS), "loading the scripts");
	return { name, [L, script] {
		lua_getglobal(L, script);
		return time_ns([L] { lua_call(L, 0, 0); }) / 1e6;
	} };
}

void race_program()
{
	for (const char *script : { "tables", "strings", "closures" }) {
		ZoneHeap<0> heap;
		GlibcHeap glibc;
#ifdef __x86_64__
		MimallocHeap mimalloc;
#endif

		race(script, {
#ifdef __x86_64__
			running(script, mimalloc.name, in_private_heap<mi_malloc, mi_realloc, mi_free>),
#endif
			running(script, glibc.name, in_private_heap<malloc, realloc, free>),
			running(script, heap.name, in_zone, heap.zone),
		}, "ms");
	}
}

} // namespace

int main(int argc, char **argv)
{
	return run_benchmarks(argc, argv, { { "program", race_program } });
}
