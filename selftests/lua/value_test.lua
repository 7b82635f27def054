-- SPDX-License-Identifier: GPL-2.0
-- What is read from a field behaves as what is read from a table, for every kind.
local objzone = require "objzone"
local compat = require "objzone.compat"

local ipairs, pairs, table = compat.ipairs, compat.pairs, compat.table
local harness = dofile(os.getenv("TEST_ROOT") .. "/lua/harness.lua")
local equal, raises, set, get, shown = harness.equal, harness.raises, harness.set, harness.get, harness.shown
local random = math.random

local tests = {}

local function define(zone)
   zone:enum("job", { "warrior", "thief", "cleric" }, "u8")
   zone:flags("state", { "wet", "cold" })
   zone:define("cell", { { "x", "i16" }, { "y", "i16" } })
   zone:define("item", { { "id", "i32" }, { "at", "vec3" }, { "marks", "list<u8>" } })
   zone:define("order", { { "kind", "enum kind<u8>{ rest, move, attack }" },
                          { "to", "cell when kind = move", offset = 4 },
                          { "foe", "handle<unit> when kind = attack", offset = 4 } })
   zone:define("unit", {
      { "lock", "txlock" }, { "job", "job" }, { "state", "state" }, { "level", "u8:3" }, { "is_hero", "bool:1" },
      { "is_seen", "bool32" }, { "pos", "vec3" }, { "slots", "i32[2]" }, { "fog", "u8[2][3]" },
      { "home", "optional<cell>" }, { "order", "order" }, { "held", "item" }, { "bag", "list<item>" },
      { "kit", "map<text,item>" }, { "rows", "list<list<i32>>" }, { "pay", "map<job,i32>" },
      { "seen", "map<cell,text>" }, { "friend", "handle<unit>" }, { "slot", "handle" },
      { "health", "i32", default = 100 },
   })
end

local function other_zone()
   local zone = assert(objzone.open(nil, harness.unnamed({ size = 2 ^ 20 })))

   define(zone)
   return zone
end

function tests.enums_and_flags_go_by_name(zone)
   local unit = zone:new("unit", { job = "thief", state = { "wet" }, pay = { cleric = 3 } })

   equal("thief", unit.job)
   unit.job = 2
   equal("cleric", unit.job)
   raises("job has no 'theif'", set, unit, "job", "theif")
   unit.state.cold = true
   equal("wet|cold", tostring(unit.state))
   unit.state = "cold"
   equal(false, unit.state.wet)
   equal('{"cleric"=3}', shown(unit.pay))
   equal(3, unit.pay[unit.job])
end

function tests.bits_grids_and_optionals(zone)
   local unit = zone:new("unit", { level = 7, is_hero = true, is_seen = true, fog = { { 1 }, { 4, 5, 6 } } })

   unit.level = 0
   assert(unit.is_hero == true and unit.is_seen == true and unit.fog[2][3] == 6 and #unit.fog == 2)
   raises("8 does not fit", set, unit, "level", 8)
   equal(nil, unit.home)
   unit.home = { x = 1 }
   unit.home.y = 2
   local home = unit.home

   unit.home = nil
   assert(unit.home == nil and home.y == 2)
   unit.rows = { { 1 }, {} }
   table.insert(unit.rows[2], 5)
   equal("{1={1=1} 2={1=5}}", shown(unit.rows))
   equal(100, unit.health)
end

function tests.a_union_has_the_member_that_its_tag_selects(zone)
   local unit = zone:new("unit", { order = { kind = "move", to = { x = 3, y = 4 } } })

   equal(nil, unit.order.foe)
   raises("set that first", set, unit.order, "foe", unit)
   unit.order.kind = "attack"
   equal(nil, unit.order.foe or unit.order.to)
   unit.order.foe = unit
   equal(unit, zone:copy(unit.order).foe)
   raises("unit", set, unit.order, "foe", zone:new("item"))
   raises("unit", set, unit, "friend", zone:new("item"))
end

function tests.a_struct_key_counts_by_its_contents(zone)
   local unit = zone:new("unit", { seen = { [{ x = 1, y = 2 }] = "forest" }, home = { x = 5, y = 6 } })

   unit.seen[unit.home] = "home"
   equal("forest home", unit.seen[{ x = 1, y = 2 }] .. " " .. unit.seen[{ y = 6, x = 5 }])
   equal(nil, unit.seen[{ x = 2, y = 1 }])
   unit.seen[{ x = 1, y = 2 }] = nil
   unit.seen = zone:copy(unit.seen)
   equal('{{"x"=5 "y"=6}="home"}', shown(unit.seen))
   raises("lacks 'y'", get, unit.seen, { x = 1 })
   raises("only the fields", set, unit.seen, { x = 1, y = 1, z = 1 }, "")
   raises("given twice", set, unit, "seen", { [{ x = 1, y = 1 }] = "", [{ x = 1, y = 1 }] = "" })
end

function tests.an_array_of_objects_is_a_sequence(zone)
   local items = zone:new_array("item", 3)

   for i, item in ipairs(items) do
      item.id, item.marks = -i, { i }
   end
   table.sort(items, function(a, b) return a.id < b.id end)
   assert(#items == 3 and items[1].marks[1] == 3)
   equal(100, zone:new_array("unit", 2)[2].health)
end

function tests.every_kind_can_be_swapped_and_remembered(zone)
   local values = {
      pos = { { x = 1.0, y = 1.0, z = 1.0 }, { x = 2.0, y = 2.0, z = 2.0 } }, slots = { { 1, 1 }, { 2, 2 } },
      fog = { { { 1, 2, 3 }, { 4, 5, 6 } }, { { 0, 0, 0 }, { 0, 0, 9 } } }, state = { { wet = true }, { cold = true } },
      home = { { x = 1, y = 1 }, { x = 2, y = 2 } }, rows = { { { 1 } }, { { 2 }, {} } },
      pay = { { thief = 1 }, { cleric = 2 } }, order = { { kind = "rest" }, { kind = "move", to = { x = 1, y = 2 } } },
   }

   for field, pair in pairs(values) do
      local a, b = zone:new("unit", { [field] = pair[1] }), zone:new("unit", { [field] = pair[2] })

      a[field], b[field] = b[field], a[field]
      equal(shown(pair), shown { zone:copy(b[field]), zone:copy(a[field]) })
      local before = a[field]

      a[field] = pair[1]
      equal(shown(pair[2]), shown(zone:copy(before)))
   end
end

function tests.what_lies_in_a_replaced_value_stays_as_it_was(zone)
   local unit = zone:new("unit", { held = { at = { 1, 2, 3 }, marks = { 7 } }, slots = { 1, 2 } })
   local at, marks, slots = unit.held.at, unit.held.marks, unit.slots

   unit.held = {}
   zone:set(zone:handle(unit, "slots", 2), 5)
   assert(at.z == 3 and marks[1] == 7 and #marks == 1 and slots[2] == 5)
end

function tests.an_element_is_followed_through_a_sort(zone)
   local unit = zone:new("unit", { bag = { { id = 3 }, { id = 1 }, { id = 2 } } })
   local axe = unit.bag[1]
   local function by_id(a, b) return a.id < b.id end

   raises("no luck", zone.transaction, zone, unit.lock, function() table.sort(unit.bag, by_id) error("no luck") end)
   raises("is gone", set, axe, "id", 0)
   axe = unit.bag[1]
   local at = axe.at

   table.sort(unit.bag, by_id)
   table.insert(unit.bag, 1, { id = 0 })
   axe.id, at.x = 9, 5
   assert(unit.bag[4] == axe and unit.bag[4].id == 9 and unit.bag[4].at.x == 5)
   unit.bag = { axe }
   raises("read it again", set, axe, "id", 0)
end

function tests.what_lay_in_a_replaced_list_can_move_back(zone)
   local unit = zone:new("unit", { bag = { { id = 1 }, { id = 2 } }, kit = { axe = { id = 3 } } })
   local bag, kit = unit.bag, unit.kit

   unit.bag, unit.kit = {}, {}
   bag[1] = bag[1]
   for _, old in ipairs { bag, kit } do
      for _, item in pairs(old) do
         table.insert(unit.bag, item)
         item.id = item.id + 10
      end
   end
   equal(36, unit.bag[1].id + unit.bag[2].id + unit.bag[3].id)
end

function tests.no_order_of_reads_and_writes_crashes(zone)
   local keys = { "bag", "kit", "held", "home", "rows", "at", "marks", "id", "axe", 1, 1, 2 }

   for seed = 1, harness.scaled(60) do
      math.randomseed(seed)
      local unit = zone:new("unit", { bag = { {}, {} }, kit = { axe = {} }, rows = { { 1 }, {} }, home = {} })
      local parts = { unit }
      local function step()
         local part, key, choice = parts[random(#parts)], keys[random(#keys)], random(10)

         if choice <= 5 then
            parts[#parts + 1] = type(part[key]) == "userdata" and part[key] or nil
         else
            part[key] = choice <= 8 and parts[random(#parts)] or ({ {}, { parts[random(#parts)] } })[random(3)]
         end
      end

      for _ = 1, 1000 do pcall(step) end
      zone:free(unit)
   end
   for object in zone:objects() do error(tostring(object)) end
end

function tests.a_refused_insert_changes_nothing(zone)
   local item = zone:new("item", { marks = { 1, 2, 3 } })

   raises("300 is out of range", table.insert, item.marks, 1, 300)
   raises("no holes", table.insert, item.marks, 2, nil)
   raises("takes an integer", table.insert, item.marks, "4")
   equal("1 2 3", table.concat(item.marks, " "))
end

function tests.metamethods_are_honoured(zone)
   local function frozen(real)
      return setmetatable({}, { __index = real, __len = function() return #real end,
                                __pairs = function() return next, real end })
   end
   local class = { id = 5, at = setmetatable({ x = 1 }, { __index = function() return 2 end }), describe = print }
   local unit = zone:new("unit", setmetatable({ job = "thief" }, { __index = { health = 50, job = "cleric" } }))

   class.__index = class
   unit.bag = frozen { setmetatable({ marks = setmetatable({}, { __index = { 8, 9 } }) }, class) }
   unit.pay = frozen { thief = 5 }
   unit.kit.axe = setmetatable({}, class)
   assert(unit.health == 50 and unit.job == "thief" and unit.pay.thief == 5 and unit.kit.axe.id == 5)
   equal(shown { { at = { x = 1.0, y = 2.0, z = 2.0 }, id = 5, marks = { 8, 9 } } }, shown(unit.bag))
   raises("cannot close", set, unit, "held", setmetatable({}, { __index = function() zone:close() end }))
   raises("freed", set, unit, "slots", setmetatable({}, { __pairs = function() zone:free(unit) return next, {} end }))
end

function tests.a_handle_never_crosses_unchanged(zone)
   local other = harness.closing(other_zone())
   local unit, stranger = zone:new("unit"), other:new("unit")

   stranger.slot = other:handle(stranger, "health")
   raises("a handle of another zone", function() unit.slot = stranger.slot end)
   raises("an object of another zone", set, unit, "friend", stranger)

   unit.slot, unit.friend = zone:handle(unit, "health"), zone:new("unit")
   zone:publish("unit", unit)
   local copy = harness.closing(objzone.snapshot(zone))
   local was, friend = copy:find("unit"), unit.friend

   unit.slot, unit.friend = was.slot, was.friend
   assert(unit.friend == friend and zone:get(unit.slot) == 100)
   zone:free(friend)
   raises("has been freed", set, unit, "friend", was.friend)
end

function tests.a_snapshot_is_collected(zone)
   local snapshots = setmetatable({}, { __mode = "k" })

   zone:publish("unit", zone:new("unit", { seen = { [{ x = 0, y = 0 }] = ("x"):rep(500000) } }))
   collectgarbage()
   local kept = objzone.snapshot(zone):find("unit").seen

   for _ = 1, 30 do
      snapshots[assert(objzone.snapshot(zone))] = true
   end
   local left = 0

   for _ in pairs(snapshots) do left = left + 1 end
   assert(left < 8, left)
   equal(500000, #kept[{ x = 0, y = 0 }])
end

local function random_item()
   return { id = random(99), at = { x = random(9) + 0.0, y = 0.0, z = 0.0 }, marks = { random(9) } }
end

-- Each is given a unit, what the script has remembered of it, and some numbers. None leaves one table in
-- two places, since a zone's values are never shared.
local statements = {
   function(unit, _, i, _, new) table.insert(unit.bag, i % (#unit.bag + 1) + 1, new) end,
   function(unit, _, _, _, new) unit.bag[#unit.bag + 1] = new end,
   function(unit, _, i, _, new) unit.kit["k" .. i % 4] = new end,
   function(unit, _, _, _, new) unit.held = new end,
   function(unit, _, i) unit.kit["k" .. i % 4] = nil end,
   function(unit) table.sort(unit.bag, function(a, b) return a.id < b.id end) end,
   function(unit, kept, i) kept[i % 3] = unit.bag[i % 6] or unit.held end,
   function(unit, kept, i) kept[i % 3] = unit.kit["k" .. i % 4] or unit.held end,
   function(unit, kept, i) kept.at = (unit.bag[i % 6] or unit.held).at end,
   function(unit, kept, i) kept[i % 3] = #unit.bag > 0 and table.remove(unit.bag, i % #unit.bag + 1) or nil end,
   function(_, kept, i, j) (kept[i % 3] or {}).id = j end,
   function(_, kept, i, j) table.insert((kept[i % 3] or { marks = {} }).marks, 1, j) end,
   function(_, kept, _, j) (kept.at or {}).y = j + 0.0 end,
   function(unit, _, i) unit.kit["k" .. i % 4] = table.remove(unit.bag) end,
   function(unit, _, i)
      local key = "k" .. i % 4

      if unit.kit[key] then unit.held, unit.kit[key] = unit.kit[key], unit.held end
   end,
   function(unit, _, i, j)
      local bag, a, b = unit.bag, i % 6 + 1, j % 6 + 1

      if bag[a] and bag[b] and a ~= b then bag[a], bag[b], unit.held = bag[b], unit.held, bag[a] end
   end,
   function(unit, _, i)
      local item = unit.bag[i % 6] or unit.held

      item.at, unit.pos = unit.pos, item.at
   end,
}

function tests.random_statements_do_what_they_do_with_tables(zone)
   local first = (tonumber(os.getenv("SEED")) or 1) * 1000

   for seed = first, first + harness.scaled(40) do
      math.randomseed(seed)
      local plain = { bag = {}, kit = {}, held = random_item(), pos = random_item().at }
      local ours, ours_kept, plain_kept = zone:new("unit", plain), {}, {}

      for step = 1, 100 do
         local number, i, j, new = random(#statements), random(0, 59), random(99), random_item()

         statements[number](ours, ours_kept, i, j, zone:copy(new))
         statements[number](plain, plain_kept, i, j, new)
         local wanted = shown { plain.bag, plain.kit, plain.held, plain.pos, plain_kept }
         local got = shown { ours.bag, ours.kit, ours.held, ours.pos, ours_kept }

         if wanted ~= got then
            error(("seed %d, step %d, statement %d:\n%s\n%s"):format(seed, step, number, wanted, got))
         end
      end
      zone:free(ours)
   end
end

harness.run(tests, "value_test", define)
