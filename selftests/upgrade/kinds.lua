-- SPDX-License-Identifier: GPL-2.0
-- As kinds.c, in Lua. With 1.1, it made saves/v2-kinds-lua.ozs.
local objzone = require "objzone"
local action, path = ...

local function define(zone)
   zone:define("item", { { "weight", "u8" }, { "price", "i32" }, { "name", "text" } })
   -- These names mean something to later releases, and have to go on meaning these types.
   zone:define("event", { { "day", "i32" } })
   zone:define("int", { { "value", "i16" } })
   zone:define("world", {
      { "i8", "i8" }, { "u8", "u8" }, { "i16", "i16" }, { "u16", "u16" }, { "i32", "i32" },
      { "u32", "u32" }, { "i64", "i64" }, { "u64", "u64" }, { "f32", "float" }, { "f64", "double" },
      { "yes", "bool" }, { "at", "vec3" }, { "name", "string[8]" }, { "fog", "string[2][4]" },
      { "grid", "i16[6]" }, { "best", "handle" }, { "worst", "ref" }, { "greet", "function" },
      { "mutex", "u32" }, { "lock", "u32[4]" }, { "motto", "text" }, { "ranks", "list<i32>" },
      { "bag", "list<item>" }, { "dues", "map<text,i64>" }, { "owners", "map<i32,handle>" },
      { "held", "item" }, { "log", "list<event>" }, { "count", "int" },
   })
end

if action == "write" then
   local zone <close> = assert(objzone.open(nil, { private = true, size = 1 << 20 }))

   define(zone)
   local best = zone:new("item", { price = 99 })
   zone:find_or_create("world", "world", {
      i8 = -8, u8 = 8, i16 = -16, u16 = 16, i32 = -32, u32 = 32, i64 = -64, u64 = 64, f32 = 0.5,
      f64 = 0.25, yes = true, at = { 1, 2, 3 }, name = "Visby", fog = { "ab", "cd" },
      grid = { 1, 2, 3, 4, 5, 6 }, best = best, worst = best, greet = zone:import("greet", "void(i32)"),
      motto = "Iron", ranks = { 5 }, bag = { { weight = 1, price = 10, name = "nail" } },
      dues = { smith = 1 << 40 }, owners = { best }, held = { price = 30 }, log = { { day = 3 } },
      count = { value = 2 },
   })
   assert(objzone.save(zone, path))
end

local zone <close> = assert(objzone.load(path, nil, { private = true }))
define(zone)
local world = zone:find("world")
local _ <close> = assert(zone:lock(world, "mutex", 0))

assert(zone:transaction(world.lock, function() return true end))
assert(world.i8 == -8 and world.u8 == 8 and world.i16 == -16 and world.u16 == 16)
assert(world.i32 == -32 and world.u32 == 32 and world.i64 == -64 and world.u64 == 64)
assert(world.f32 == 0.5 and world.f64 == 0.25 and world.yes and world.at.z == 3)
assert(world.name == "Visby" and world.fog[2] == "cd" and world.grid[6] == 6)
assert(world.best.price == 99 and world.worst == world.best and world.owners[1] == world.best)
assert(world.greet == zone:import("greet", "void(i32)") and world.motto == "Iron")
assert(world.ranks[1] == 5 and world.bag[1].name == "nail" and world.dues.smith == 1 << 40)
assert(world.held.price == 30 and world.log[1].day == 3 and world.count.value == 2)
