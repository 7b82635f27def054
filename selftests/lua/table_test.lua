-- SPDX-License-Identifier: GPL-2.0
-- Text, lists, maps and structs behave as strings and tables do.
local objzone = require "objzone"
local compat = require "objzone.compat"

local ipairs, pairs, table = compat.ipairs, compat.pairs, compat.table
local harness = dofile(os.getenv("TEST_ROOT") .. "/lua/harness.lua")
local equal, raises, set, get = harness.equal, harness.raises, harness.set, harness.get
local shown = harness.shown

local ZONE = "table_test"
local tests = {}

local function define_guild(zone)
   zone:define("item", { { "id", "i32" }, { "name", "text" }, { "marks", "list<i16>" }, { "at", "vec3" } })
   zone:define("guild", { { "motto", "text" }, { "ranks", "list<i32>" }, { "dues", "map<text,i32>" },
                          { "bag", "list<item>" }, { "stock", "map<u8,item>" }, { "banner", "item" },
                          { "words", "list<text>" }, { "foes", "list<ref>" }, { "path", "list<vec3>" },
                          { "titles", "text[2]" } })
end

local function ids(list)
   local found = {}

   for i, item in ipairs(list) do
      found[i] = item.id .. item.name
   end
   return table.concat(found, " ")
end

-- Only the tool shows storage, and it cannot open a local zone.
local function check_no_storage(zone)
   if zone:backend() ~= "local" then
      local heap = harness.output_of("objzone heap " .. ZONE)

      assert(heap:find("\n0$") and not heap:find("storage"), heap)
   end
end

function tests.text_is_any_string(zone)
   local guild = zone:new("guild", { motto = "a\0b", titles = { [2] = "lord" } })

   equal("a\0b", guild.motto)
   guild.motto = guild.motto:rep(50000)
   equal(150000, #guild.motto)
   guild.titles[1] = ""
   equal("/lord", table.concat(guild.titles, "/"))
   raises("field 'motto' takes a string, not nil", set, guild, "motto", nil)
end

local function new_world(zone)
   zone:define("world", { { "lock", "u32[4]" }, { "other", "u32[4]" }, { "gold", "i32" },
                          { "tag", "string[8]" }, { "at", "vec3" }, { "slots", "i16[2]" },
                          { "guild", "guild" }, { "foe", "ref" } })
   return zone:new("world", { gold = 5, guild = { ranks = { 3, 1 }, bag = { { id = 1, name = "axe" } } },
                              foe = zone:new("item") })
end

function tests.an_error_rolls_every_kind_of_write_back(zone)
   local world = new_world(zone)
   local function state()
      local objects = 0

      for _ in zone:objects() do objects = objects + 1 end
      return shown { objects, world.gold, world.tag, zone:copy(world.at), zone:copy(world.slots),
                     zone:copy(world.guild), zone:alive(world.foe) }
   end
   local function change()
      world.gold, world.tag, world.at.y, world.slots = 6, "new", 2, { 7, 8 }
      world.guild.motto, world.guild.dues.smith, world.guild.bag[1].id = "iron", 3, 9
      table.sort(world.guild.ranks)
      table.insert(world.guild.bag, 1, { id = 2, name = "bow" })
      world.guild.words = { "a", "b" }
      zone:free(world.foe)
      world.foe = zone:new("item", { name = "rat" })
      return state()
   end
   local before = state()

   raises("no luck", zone.transaction, zone, world.lock, function() change() error("no luck") end)
   equal(before, state())
   raises("yield", coroutine.wrap(function(...) zone:transaction(...) end), world.lock,
          function() change() coroutine.yield() end)
   equal(before, state())
   equal("x", select(2, zone:transaction(world.lock, function() return change(), "x" end)))
   equal("2bow 9axe", ids(world.guild.bag))
   equal("rat", world.foe.name)
end

function tests.a_failure_that_is_returned_rolls_back(zone)
   local world = new_world(zone)
   local function pay(...)
      local results = { n = select("#", ...), ... }

      return select(2, zone:transaction(world.lock, function()
         world.gold = world.gold - 1
         return table.unpack(results, 1, results.n)
      end))
   end

   equal("no", pay(nil, "no"))
   equal("no", pay(false, "no"))
   equal(5, world.gold)
   pay()
   pay(nil)
   pay(false)
   pay(0, "left")
   equal(1, world.gold)
end

function tests.after_a_rollback_no_variable_shows_another_element(zone)
   local world = new_world(zone)
   local bag = world.guild.bag

   table.insert(bag, { id = 2, name = "bow" })
   local axe, bow = bag[1], nil

   zone:transaction(world.lock, function()
      axe.id = 9
      table.remove(bag, 1)
      collectgarbage()
      bow = bag[1]
      return nil, "no sale"
   end)
   raises("is gone", set, bow, "id", 50)
   raises("is gone", set, axe, "id", 50)
   equal("1axe 2bow", ids(bag))
end

function tests.random_statements_roll_back(zone)
   local world = new_world(zone)
   local guild, random, arenas = world.guild, math.random, {}
   local function name() return "n" .. random(4) end
   local function item() return { id = random(99), name = ("x"):rep(random(40)) } end
   local function in_bag(change) return #guild.bag > 0 and change(random(#guild.bag)) end
   local statements = {
      function() world.gold, world.at.y = random(99), random(99) end,
      function() guild.motto = ("y"):rep(random(99)) end,
      function() guild.dues[name()] = random(2) == 1 and random(99) or nil end,
      function() table.insert(guild.bag, random(#guild.bag + 1), item()) end,
      function() in_bag(function(at) table.remove(guild.bag, at) end) end,
      function() in_bag(function(at) guild.bag[at].name = name() end) end,
      function() table.sort(guild.bag, function(a, b) return a.id < b.id end) end,
      function() guild.words = { name(), name() } end,
      function() zone:find_or_create(name(), "item", item()) end,
      function() zone:publish(name(), zone:new("item", item(), arenas[#arenas])) end,
      function() zone:unpublish(name()) end,
      function() zone:free(zone:find(name()) or zone:new("item")) end,
      function() zone:move(zone:find(name()) or zone:new("item"), arenas[random(#arenas + 1)]) end,
      function() arenas[#arenas + 1] = zone:new_arena() end,
      function() return #arenas > 0 and zone:free_arena(table.remove(arenas, random(#arenas))) end,
   }
   local function state(of)
      local all = {}

      for object in of:objects() do
         all[tostring(object)] = { of:owner(object) }
         for key, value in pairs(object) do all[tostring(object)][key] = value end
      end
      for key, object in pairs(of:names()) do all[key] = tostring(object) end
      return shown(all)
   end

   math.randomseed(tonumber(os.getenv("SEED") or 1))
   for _ = 1, harness.scaled(200) do
      zone:transaction(world.lock, function()
         for _ = 1, 2 do statements[random(#statements)]() end
      end)
      local before, arenas_before = state(zone), { table.unpack(arenas) }

      zone:transaction(world.lock, function()
         for _ = 1, random(12) do statements[random(#statements)]() end
         equal(before, compat.with(assert(objzone.snapshot(zone)), state))
         return nil, "undo"
      end)
      equal(before, state(zone))
      arenas = arenas_before
   end
end

function tests.a_value_does_not_follow_a_copy_that_has_come_to_differ(zone)
   define_guild(zone)
   local one = zone:new("guild", { bag = { { id = 3 }, { id = 2, marks = { 1 } }, { id = 1 } },
                                   path = { { 1, 0, 0 } } })
   local other = zone:new("guild", { path = { { 2, 0, 0 } } })
   local kept = { one.bag[1], one.bag[2], one.bag[3], one.path[1] }

   other.path[2] = one.path[1]
   other.path[2].x = 500
   other.path[1], one.path[1] = one.path[1], other.path[1]
   equal(1, other.path[1].x)

   for i = 1, 3 do
      other.bag[i] = one.bag[i]
   end
   other.bag[1].id, other.bag[2].marks[1], other.bag[3].name = 100, 7, "copy"
   table.sort(one.bag, function(a, b) return a.id < b.id end)
   equal("1 2 3", ids(one.bag))
   equal(1, one.bag[2].marks[1])

   local before = objzone.snapshot(zone)

   other.bag[1] = one.bag[1]
   assert(objzone.restore(zone, before))
   equal(1, table.remove(one.bag, 1).id)
   equal(3, kept[1].id)
end

function tests.transactions_refuse_misuse(zone)
   local world = new_world(zone)
   local function within(action, ...)
      local arguments = { ... }

      zone:transaction(world.lock, function() world.gold = 6 action(table.unpack(arguments)) end)
   end

   raises("u32[4]", zone.transaction, zone, world.slots, print)
   raises("holds the lock", within, zone.transaction, zone, world.lock, print)
   raises("would overwrite", within, set, world, "lock", {})
   raises("cannot close", within, zone.close, zone)
   raises("aborted under another", within, pcall, zone.transaction, zone, world.other, error)
   equal(5, world.gold)
end

function tests.a_snapshot_keeps_its_moment(zone)
   local world = new_world(zone)

   zone:publish("world", world)
   local copy = harness.closing(zone:transaction(world.lock, function() return assert(objzone.snapshot(zone)) end))
   world.guild.bag = {}
   equal("1axe", ids(copy:find("world").guild.bag))
   raises("read-only", set, copy:find("world"), "gold", 1)
end

function tests.a_list_is_a_sequence(zone)
   local ranks = zone:new("guild").ranks

   for _, rank in ipairs { 5, 3, 9 } do
      ranks[#ranks + 1] = rank
   end
   table.insert(ranks, 1, 7)
   table.sort(ranks)
   equal("3 5 7 9", table.concat(ranks, " "))
   equal(5, table.remove(ranks, 2))
   ranks[#ranks], ranks[9] = nil, nil
   equal(shown { 3, 7 }, shown { table.unpack(ranks) })
   equal(nil, ranks[0] or ranks[3] or ranks[1.5])
   equal(7, ranks[2.0])
   raises("use table.remove()", set, ranks, 1, nil)
   raises("has 2 elements, so it cannot take number 4", set, ranks, 4, 1)
   raises("field 'ranks[3]' takes an integer, not string", set, ranks, 3, "1")
   raises("takes keys of kind integer, not the string size", get, ranks, "size")
   equal(2, #ranks)
end

function tests.a_map_is_a_table(zone)
   local guild = zone:new("guild", { dues = { smith = 3, [""] = 1, ["a\0"] = 2 } })
   local dues, sum = guild.dues, 0

   dues.smith = dues.smith + 1
   dues.nobody = nil
   equal(nil, dues.a or dues[1] or guild.stock[256])
   for i = 1, 100 do
      dues["k" .. i] = 10
   end
   for key, due in pairs(dues) do
      sum, dues[key] = sum + due, due < 10 and due or nil
   end
   equal(1007, sum)
   equal(3, #dues)
   raises("field 'dues[\"smith\"]' is i32", set, dues, "smith", 2 ^ 40)
   raises("takes keys of kind u8, not the number 256", set, guild.stock, 256, {})
   raises("type 'item' has no field 'typo'", set, guild.stock, 1, { name = "axe", typo = 1 })
   equal(0, #guild.stock)
end

function tests.elements_stay_attached_as_their_container_grows(zone)
   local guild = zone:new("guild", { bag = { { id = 1 } }, stock = { { id = 2 } } })
   local marks, stocked = guild.bag[1].marks, guild.stock[1]

   for i = 2, 200 do
      guild.bag[i], guild.stock[i] = { id = i }, { id = i }
   end
   collectgarbage()
   marks[1], stocked.name, guild.banner.at.y = 4, "axe", 2
   equal(4, guild.bag[1].marks[1])
   equal("axe", guild.stock[1].name)
   equal(2, guild.banner.at.y)
   equal(stocked, guild.stock[1])
   zone:free(guild)
   raises("its object has been freed", get, marks, 1)
   check_no_storage(zone)
end

function tests.structs_and_vectors_can_be_sorted_swapped_and_removed(zone)
   local guild = zone:new("guild", { path = { { 3, 0, 0 }, { 1, 0, 0 }, { 2, 0, 0 } } })
   local bag = guild.bag

   for _, id in ipairs { 4, 1, 6, 3, 5, 2 } do
      table.insert(bag, { id = id, name = ("abcdef"):sub(id, id), marks = { id } })
   end
   table.sort(bag, function(a, b) return a.id < b.id end)
   equal("1a 2b 3c 4d 5e 6f", ids(bag))
   bag[1], bag[6] = bag[6], bag[1]
   table.insert(bag, 2, bag[4])

   local removed = table.remove(bag, 1)

   equal("4d 2b 3c 4d 5e 1a", ids(bag))
   equal(6, removed.marks[1])
   removed.id = 0
   guild.banner = removed
   removed.name = removed.name .. "g"
   equal("0fg", ids { guild.banner })
   table.sort(guild.path, function(a, b) return a.x < b.x end)
   equal(123.0, guild.path[1].x * 100 + guild.path[2].x * 10 + guild.path[3].x)
end

function tests.struct_and_container_fields_can_be_swapped(zone)
   zone:define("hands", { { "left", "item" }, { "right", "item" }, { "belt", "item[3]" } })
   local hands = zone:new("hands", { left = { id = 1 }, right = { id = 2 },
                                     belt = { { id = 3 }, { id = 1 }, { id = 2 } } })
   local one, other = zone:new("guild", { ranks = { 1, 2 }, dues = { smith = 3 } }), zone:new("guild")
   local dues = one.dues

   hands.left, hands.right = hands.right, hands.left
   equal("2 1", ids { hands.left, hands.right })
   table.sort(hands.belt, function(a, b) return a.id < b.id end)
   equal("1 2 3", ids(hands.belt))
   one.ranks, other.ranks = other.ranks, one.ranks
   equal("/1,2", table.concat(one.ranks, ",") .. "/" .. table.concat(other.ranks, ","))
   one.dues = {}
   equal(1, #dues)
   equal("smith", (pairs(dues)(select(2, pairs(dues)))))
end

function tests.what_was_read_from_a_replaced_value_is_not_the_new_one(zone)
   zone:define("realm", { { "guilds", "list<guild>" } })
   local realm = zone:new("realm", { guilds = { { bag = { { id = 1 } } } } })
   local item = realm.guilds[1].bag[1]

   realm.guilds[1] = { bag = { { id = 2 } } }
   equal(1, item.id)
   item = realm.guilds[1].bag[1]
   equal(2, item.id)
   realm.guilds = { { bag = { { id = 3 } } } }
   item.id = 0
   equal(3, realm.guilds[1].bag[1].id)
end

function tests.stale_and_null_refs_move_like_others(zone)
   local first, second = zone:new("item"), zone:new("item")
   local guild = zone:new("guild", { foes = { first, second, first, false } })

   zone:free(first)
   table.remove(guild.foes, 1)
   guild.foes = guild.foes
   equal(3, #guild.foes)
   equal(second, guild.foes[1])
   equal(false, zone:alive(guild.foes[2]))
   equal(false, guild.foes[3])
   guild.foes = { second, false, false }
   table.insert(guild.foes, 1, second)
   equal(4, #guild.foes)
end

function tests.a_whole_table_is_assigned_or_nothing_is(zone)
   local values = { id = 1, name = "axe", marks = { 1, 2 }, at = { x = 1.0, y = 2.0, z = 3.0 } }
   local guild = zone:new("guild", { bag = { values, { id = 2 } } })
   local looped = {}

   looped[1] = looped
   guild.bag = { guild.bag[2], guild.bag[1] }
   equal(shown(values), shown(zone:copy(guild.bag[2])))
   raises("field 'marks[2]' is i16", set, guild, "bag", { values, { marks = { 1, 2 ^ 20 } } })
   raises("takes a sequence", set, guild, "bag", { [2] = values })
   raises("takes a table, not number", set, guild, "bag", 1)
   raises("contains itself", set, guild, "bag", looped)
   raises("cannot allocate", set, guild, "bag", { values, { name = ("x"):rep(2 ^ 20 - 1000) } })
   raises("takes a string", zone.new, zone, "guild", { motto = "made", words = { 1 } })
   raises("takes a string", zone.find_or_create, zone, "guild", "guild", { motto = "made", words = { 1 } })
   equal("2 1axe", ids(guild.bag))
   equal("made", zone:find_or_create("made", "item", { name = "made" }).name)
   zone:free(zone:find("made"))
   guild.bag = {}
   check_no_storage(zone)
end

function tests.a_type_reads_back_as_it_was_defined(zone)
   local described = zone:type("guild")

   equal("map<u8,item> text[2]", described[5][2] .. " " .. described[10][2])
   equal("guild", zone:define("guild", described))
   raises("is not a kind", zone.export_variable, zone, "motto", zone:new("guild"), "motto")
end

function tests.shared__a_reader_changes_nothing_and_a_closed_zone_is_an_error(zone)
   zone:find_or_create("guild", "guild", { bag = { { id = 1 } } })

   local reader = assert(objzone.open(ZONE, { readonly = true }))
   local bag = reader:find("guild").bag
   local item, step = bag[1], pairs(bag)

   raises("read-only", table.remove, bag)
   raises("read-only", set, item, "name", "axe")
   reader:close()
   raises("closed", get, item, "id")
   raises("closed", step)
   raises("closed", set, zone:new("guild"), "bag", bag)
end

harness.run(tests, ZONE, define_guild)
