-- SPDX-License-Identifier: GPL-2.0
-- The Lua module in the stock interpreter. With an argument, it plays that role for a test.
local objzone = require "objzone"
local compat = require "objzone.compat"
local plugin = require "objzone.plugin"

local OTHER_WIDTH = 32 + 64 - objzone.width
local PLUGINS = ("%s/%d/examples/plugins/"):format(os.getenv("TEST_ROOT"), objzone.width)
local ZONE = "script_test"

local integer, ipairs, pairs, table, with = compat.integer, compat.ipairs, compat.pairs, compat.table, compat.with
local harness = dofile(os.getenv("TEST_ROOT") .. "/lua/harness.lua")
local equal, raises, set, get = harness.equal, harness.raises, harness.set, harness.get

local tests, roles = {}, {}

local function define_thing(zone)
   zone:define("base", { { "mutex", "u32" }, { "name", "string[8]" } })
   zone:define("thing", {
      extends = "base",
      { "i8", "i8" }, { "u8", "u8" }, { "i16", "i16" }, { "u16", "u16" }, { "i32", "i32" }, { "u32", "u32" },
      { "i64", "i64" }, { "u64", "u64" }, { "float", "float" }, { "double", "double" }, { "bool", "bool" },
      { "place", "vec3" }, { "handle", "handle" }, { "ref", "ref" }, { "think", "function" },
      { "bag", "ref[3]" }, { "path", "vec3[2]" }, { "words", "string[2][4]" }, { "scores", "i16[3]" },
   })
end

local function start(role)
   return assert(io.popen(("lua%d %s %s; echo $?"):format(OTHER_WIDTH, arg[0], role)))
end

-- Waits for a peer's end, and returns the rest of what it has printed.
local function finish(peer)
   local output, status = peer:read("*a"):match("^(.-)(%d+)\n$")

   peer:close()
   equal("0", status)
   return output
end

function tests.integers_keep_their_ranges(zone)
   local thing = zone:new("thing")

   for field, range in pairs { i8 = { -128, 127 }, u8 = { 0, 255 }, i16 = { -32768, 32767 },
                               u16 = { 0, 65535 }, i32 = { -2 ^ 31, 2 ^ 31 - 1 },
                               u32 = { 0, 2 ^ 32 - 1 } } do
      for side, limit in ipairs(range) do
         thing[field] = limit
         raises("field '" .. field .. "' is " .. field, set, thing, field, limit + 2 * side - 3)
         equal(limit, thing[field])
      end
   end
   thing.i32 = 10 / 2
   equal("5", tostring(thing.i32))
   raises("field 'i32' takes an integer, not 1.5", set, thing, "i32", 1.5)
   raises("field 'i32' takes an integer, not string", set, thing, "i32", "1")
   raises("field 'i64' takes an integer", set, thing, "i64", 2 ^ 63)
   raises("type 'thing' has no field 'helth\\x1b'", get, thing, "helth\27")
end

function tests.no_integer_is_rounded(zone)
   local thing = zone:new("thing")

   for _, digits in ipairs { "9007199254740991", "9007199254740992", "9007199254740993", "-9007199254740993",
                             "9223372036854775807", "-9223372036854775808" } do
      thing.i64 = integer(digits)
      thing.u64 = thing.i64
      assert(rawequal(integer(digits), thing.i64) and thing.u64 == thing.i64, digits)
      equal(digits, compat.digits(thing.i64))
   end
   thing.u64 = (thing.i64 + 5) * 1
   equal(integer("-9223372036854775803"), thing.u64)
   assert(thing.i64 < integer("-9007199254740993") and -integer("0x7fffffffffffffff") - 1 == thing.i64)
   thing.u64 = integer("18446744073709551615")
   equal(-1, thing.u64)
   raises("9007199254740993 is out of range", set, thing, "u32", integer("9007199254740993"))
   for _, wrong in ipairs { "", "-", "1.5", " 1", "+1", "0x", "18446744073709551616", "-9223372036854775809" } do
      raises("not an integer", integer, wrong)
   end
end

function tests.a_large_integer_is_a_key_like_any_other(zone)
   local odd, even = integer("9007199254740993"), integer("9007199254740992")

   zone:define("bank", { { "dues", "map<u64,i64>" } })
   local bank = zone:new("bank", { dues = { [odd] = even } })

   bank.dues[even] = odd
   collectgarbage()
   assert(#bank.dues == 2 and bank.dues[odd] == even and zone:copy(bank.dues)[even] == odd)
   if harness.is_5_1 then
      raises("may have rounded", get, bank.dues, 9007199254740993)
      raises("may have rounded", set, bank.dues, 1, -9007199254740993)
   end
   if harness.is_luajit then
      harness.run_text([[
         local dues = ...
         dues[5LL] = 18446744073709551613ULL
         assert(dues[5] == -3 and tostring(dues[9007199254740993ULL]) == "9007199254740992")]], bank.dues)
   end
end

function tests.large_and_small_integers_mix(zone)
   local large = integer("76561197960287930")

   zone:define("roll", { { "ids", "list<i64>" }, { "dues", "map<i64,i32>" } })
   local roll, thing = zone:new("roll", { ids = { large, 1700000000123456, -large } }), zone:new("thing")
   local one = large + 1 - large

   assert(large % 16 == 10 and -large % 16 == 6 and large % -16 == -6 and compat.less(0, large))
   equal("id 76561197960287931", "id " .. large + 1)
   equal("found", ({ [large + 1] = "found" })[integer("76561197960287931")])
   table.sort(roll.ids)
   equal("-76561197960287930 1700000000123456 76561197960287930", table.concat(roll.ids, " "))
   thing.scores[one], thing.double, thing.place.x = one, one, one
   assert(thing.scores[1] == 1 and thing.double == 1 and thing.place.x == 1)
   roll.dues[large + 1] = 7
   local dues = roll.dues

   roll.dues = {}
   equal(7, dues[large + 1])
end

function tests.a_guard_that_cannot_unlock_is_collected_quietly(zone)
   local thing = zone:new("thing")

   raises("attempt to call", with, zone:lock(thing, "mutex"), nil)
   zone:lock(thing, "mutex", 0)
   thing.mutex = 0
   collectgarbage()
   equal(0, thing.mutex)
end

function tests.recursion_through_transactions_ends_in_an_error(zone)
   zone:define("vault", { { "lock", "txlock" } })
   local depth = 0
   local function dive()
      depth = depth + 1
      zone:transaction(zone:new("vault").lock, dive)
   end

   raises("overflow", dive)
   assert(depth < 300, depth)
end

function tests.other_scalars(zone)
   local thing = zone:new("thing", { float = 0.5, double = 1e300, bool = true, name = "1234567" })

   equal("0.5 1e+300 true 1234567",
         ("%s %s %s %s"):format(thing.float, thing.double, tostring(thing.bool), thing.name))
   raises("field 'float' is float", set, thing, "float", 1e300)
   raises("field 'bool' takes a boolean", set, thing, "bool", 0)
   raises("field 'name' holds at most 7 bytes", set, thing, "name", "12345678")
   raises("field 'name' cannot hold a NUL", set, thing, "name", "a\0b")
   raises("field 'name' takes a string", set, thing, "name", 5)
   equal("1234567", thing.name)
   thing.name, thing.float, thing.bool = "é", math.huge, false
   equal(false, thing.bool)
   equal("é", thing.name)
   equal(math.huge, thing.float)
end

function tests.vectors_and_arrays_reach_the_zone(zone)
   local thing = zone:new("thing", { place = { 1, 2, 3 }, scores = { 4, 5, 6 }, words = { "a", "bcd" } })
   local other = zone:new("thing", { path = { thing.place, { x = 7, y = 8, z = 9 } } })

   thing.place.y = thing.place.y + other.path[2].z
   equal(11, thing.place.y)
   equal(2, other.path[1].y)
   equal("a,bcd", table.concat(thing.words, ","))
   raises("field 'place' takes a vector, and this table has no z", set, thing, "place", { 1, 2 })
   raises("field 'place' is a vector", get, thing.place, "w")

   other.scores = thing.scores
   other.scores[3] = -1
   raises("field 'scores[2]' is i16", set, other, "scores", { 0, 2 ^ 20 })
   raises("field 'scores' has elements 1 to 3, and no 4", set, other, "scores", { 1, 2, 3, 4 })
   raises("field 'scores' has elements 1 to 3, and no 0", get, other.scores, 0)
   raises("field 'scores' has elements 1 to 3, and no 4", set, other.scores, 4, 0)
   raises("field 'scores' takes a table", set, other, "scores", thing.bag)
   equal("4 5 -1", table.concat(other.scores, " "))

   local seen = 0
   thing.bag = { [3] = other }
   for _, part in ipairs { thing.bag, thing.place, thing } do
      for _ in pairs(part) do
         seen = seen + 1
      end
   end
   for _ in ipairs(thing.scores) do
      seen = seen + 1
   end
   equal(3 + 3 + 21 + 3, seen)
end

function tests.object_fields_and_handles_follow(zone)
   local thing, other = zone:new("thing"), zone:new("thing", { i32 = 5 })

   equal(nil, thing.ref)
   thing.ref, thing.handle = other, other
   equal(other, thing.ref)
   equal(5, thing.handle.i32)
   equal(other, zone:object(zone:handle(other)))

   thing.handle = zone:handle(other, "scores", 2)
   zone:set(thing.handle, 9)
   equal(9, other.scores[2])
   equal(5, zone:get(zone:handle(other, "i32")))
   equal(0, zone:get(other))
   raises("no field", zone.get, zone, thing.handle + 1)
   raises("field 'handle' takes a handle", set, thing, "handle", 2 ^ 31)
   raises("field 'ref' takes an object or nil", set, thing, "ref", 17)

   local elsewhere = harness.closing(objzone.open(nil, harness.unnamed({ size = 2 ^ 20 })))
   define_thing(elsewhere)
   raises("another zone", set, thing, "ref", elsewhere:new("thing"))
   raises("another zone", elsewhere.free, elsewhere, thing)
end

function tests.a_freed_object_raises_even_once_its_space_is_reused(zone)
   local holder, old = zone:new("thing"), zone:new("thing")
   local handle, place = zone:handle(old), old.place

   holder.ref = old
   zone:free(old)
   local new = zone:new("thing")
   equal(handle, zone:handle(new))
   equal(false, zone:alive(holder.ref))
   raises("field 'i32' is gone: its object has been freed", get, old, "i32")
   raises("freed", set, old, "i32", 1)
   raises("freed", set, place, "x", 1)
   raises("freed", set, holder, "handle", old)
   raises("freed", zone.free, zone, old)
   equal(true, zone:alive(new))
end

function tests.a_variable_does_not_follow_its_space_to_another_object(zone)
   local old, new = zone:new("thing"), nil

   zone:export_variable("scores", old, "scores")
   local scores, values = zone:import("scores"), { 1, 2, 3 }
   collectgarbage()
   harness.finalize_with(function() zone:free(old) new = zone:new("thing") end)
   raises("variable 'scores' is", function() while true do scores.value = values end end)
   equal(0, new.scores[1])
end

-- Runs an action once for each of its first chances to collect, with a finalizer at that chance.
local function with_finalizer_anywhere(prepare, finalize, action)
   for chance = 1, 20 do
      local left = chance
      local function count_down()
         left = left - 1
         if left == 0 then
            finalize()
         elseif left > 0 then
            harness.finalize_with(count_down)
         end
      end
      prepare()
      harness.collect_always(true)
      collectgarbage()
      harness.finalize_with(count_down)
      local passed, message = pcall(action)
      left = -1
      harness.collect_always(false)
      assert(passed, message)
   end
end

function tests.a_failing_finalizer_does_not_change_an_error(zone)
   local freed, unbound = zone:new("thing"), zone:import("unbound", "void()")

   zone:free(freed)
   with_finalizer_anywhere(function() end, function() zone:unpublish("other") end, function()
      -- Only a caller that is written in Lua has a position, which takes memory.
      raises("has been freed", function() zone:free(freed) end)
      raises("'unbound' is unbound", function() unbound() end)
      assert(select(2, zone:find("nobody")):find("'nobody'"))
   end)
end

function tests.a_finalizer_does_not_change_a_text_that_is_being_read(zone)
   zone:define("book", { { "text", "text" } })
   local book = zone:new("book")

   for _, size in ipairs { 100, 5000 } do
      local before, after = ("a"):rep(size), ("b"):rep(size - 9)

      with_finalizer_anywhere(function() book.text = before end, function() book.text = after end, function()
         local text = book.text

         assert(text == before or text == after, "it is neither text")
      end)
   end
end

function tests.a_finalizer_does_not_get_a_second_value_for_one_thing(zone)
   local holder = zone:new("thing", { ref = zone:new("thing"), think = zone:import("f", "void()") })

   for _, field in ipairs { "ref", "think" } do
      local theirs

      with_finalizer_anywhere(function() theirs = nil end, function() theirs = holder[field] end, function()
         local ours = holder[field]

         assert(not theirs or rawequal(ours, theirs), field)
      end)
   end
end

function tests.an_export_does_not_bind_the_successor_of_its_object(zone)
   local variable, old = zone:import("v", "i32"), nil

   with_finalizer_anywhere(function() old = zone:new("thing") end, function()
      zone:free(old)
      zone:new("thing", { i32 = 7 })
   end, function()
      if pcall(zone.export_variable, zone, "v", old, "i32") then
         assert(select(2, pcall(get, variable, "value")) ~= 7)
         pcall(zone.withdraw, zone, "v")
      end
   end)
end

function tests.shared__collection_frees_nothing(zone)
   local handle = zone:handle(zone:new("thing", { i32 = 3 }))
   local owned = (function()
      local second = objzone.open(ZONE)

      return second:handle(second:new("thing", nil, "owned"))
   end)()

   collectgarbage()
   collectgarbage()
   equal(3, zone:object(handle).i32)
   assert(zone:object(owned))
   -- That client would keep the name from the next test.
   assert(objzone.remove(ZONE))
end

function tests.types_names_and_iteration(zone)
   zone:define("thing", zone:type("thing"))
   equal(nil, (zone:type("nothing")))
   raises("differs", zone.define, zone, "base", { { "mutex", "i32" } })
   raises("field 'a' of type 't': 'whole' is not a kind", zone.define, zone, "t", { { "a", "whole" } })
   raises("list the fields in order", zone.define, zone, "t", { health = "i32" })
   raises("unexpected key 'count'", zone.define, zone, "t", { { "a", "i32", count = 2 } })
   raises("has no field 'helth'", zone.new, zone, "thing", { helth = 1 })

   local base, king = zone:new("base"), zone:find_or_create("king", "thing", { i32 = 1 })
   equal(king, zone:find_or_create("king", "thing", { i32 = 2 }))
   equal(1, king.i32)
   equal("base", zone:type_of(base))
   assert(zone:publish("queen", base))
   equal(17, select(3, zone:publish("queen", king)))
   equal(base, zone:names().queen)
   assert(zone:unpublish("queen"))
   equal(nil, (zone:wait("queen", 1)))
   equal(king, zone:objects("thing")())

   local visits = 0
   for _ in zone:objects("base") do
      visits = visits + 1
      zone:free(base)
      zone:free(king)
   end
   equal(1, visits)
   equal(nil, zone:objects()())
end

function tests.shared__a_script_can_choose_the_back_end(zone)
   local own = harness.closing(objzone.open(nil, { private = true, keeper = true }))
   local here = harness.closing(objzone.open(nil, { local_zone = true }))

   equal("keeper", own:backend())
   equal("local", here:backend())
   equal(os.getenv("OBJZONE_BACKEND") or "module", zone:backend())
end

function tests.shared__opening_says_what_is_wrong(zone)
   zone:publish("thing", zone:new("thing"))
   assert(select(2, objzone.open("nowhere")):find("no zone 'nowhere'"))
   assert(select(2, objzone.load("/bin/sh")):find("not a"))
   raises("no option 'creat'", objzone.open, "x", { creat = true })
   raises("number of bytes", objzone.open, "x", { size = "1M" })
   raises("NUL", objzone.open, ZONE .. "\0x")

   local reader = harness.closing(objzone.open(ZONE, { readonly = true }))
   local thing = reader:find("thing")
   raises("read-only", set, thing, "i32", 1)
   raises("read-only", set, thing.place, "x", 1)
   raises("read-only", set, thing, "scores", {})
   raises("read-only", reader.lock, reader, thing, "mutex")
end

function roles.count(zone)
   local counter = zone:find("counter")

   for _ = 1, 2000 do
      with(zone:lock(counter, "mutex"), function() counter.i64 = counter.i64 + 1 end)
   end
end

function roles.die_locked(zone)
   with(zone:lock(zone:find("counter"), "mutex"), function() os.exit(0) end)
end

function tests.shared__locks_hold_between_widths(zone)
   local counter = zone:find_or_create("counter", "thing")
   local peer = start("count")

   repeat until counter.i64 > 0
   roles.count(zone)
   finish(peer)
   equal(4000, counter.i64)

   finish(start("die_locked"))
   raises("had a holder that died", zone.lock, zone, counter, "mutex")
   raises("no tools", zone.lock, zone, counter, "mutex", nil, function() error("no tools") end)
   local guard, holder_died = zone:lock(counter, "mutex", nil, function() counter.i64 = 0 end)
   equal(true, holder_died and counter.i64 == 0)
   raises("in time", zone.lock, zone, counter, "mutex", 1)
   guard:unlock()
   raises("oops", with, zone:lock(counter, "mutex"), function() error("oops") end)
   if not harness.is_5_1 then
      raises("oops", harness.run_text, [[local _ <close> = ... error("oops")]], zone:lock(counter, "mutex", 0))
   end
   coroutine.wrap(function()
      local held = zone:lock(counter, "mutex", 0)

      coroutine.yield()
      held:unlock()
   end)()
   collectgarbage()
   equal(false, select(2, zone:lock(counter, "mutex", -5)))
   raises("field 'i32' cannot be a mutex", zone.lock, zone, counter, "i32")
end

function tests.a_save_has_a_label(zone)
   local path = harness.scratch_file()

   equal(nil, (objzone.label(path)))
   for _, label in ipairs({ "Visby\0\255", ("x"):rep(2 ^ 20), "" }) do
      assert(objzone.save(zone, path, { label = label, timeout = 0 }))
      assert(objzone.label(path) == label)
   end
   equal(nil, (objzone.save(zone, path, { label = ("x"):rep(2 ^ 20 + 1) })))
   assert(objzone.save(zone, path))
   equal("", objzone.label(path))
   raises("no option 'title'", objzone.save, zone, path, { title = "a" })
   raises("'label' must be a string", objzone.save, zone, path, { label = 3 })
   raises("'timeout' must be", objzone.save, zone, path, { timeout = "soon" })
end

function roles.save(zone)
   print(objzone.save(zone, harness.scratch_file(), { timeout = tonumber(arg[2]) }))
   harness.clean_up()
end

function tests.shared__a_save_waits_for_a_mutex_unless_it_is_exempt(zone)
   local thing = zone:new("thing")
   local guard = zone:lock(thing, "mutex")
   local function save_elsewhere(timeout)
      return finish(start("save " .. timeout))
   end

   for _, timeout in ipairs({ 10, 0, -1 }) do
      assert(save_elsewhere(timeout):find("was not free of locks in time"))
   end
   guard:exempt()
   equal("true\n", save_elsewhere(1000))
   guard:unlock()

   with(zone:lock(thing, "mutex"), function() raises("no longer holds", guard.exempt, guard) end)
end

function tests.what_was_deleted_is_not_saved(zone)
   local path = harness.scratch_file()
   local SECRET = "a long way round to sesame"
   local note = { line = SECRET }
   local changes = {
      function(desk) desk.title = SECRET; desk.title = "a" end,
      function(desk) desk.title = SECRET; zone:set(zone:handle(desk, "title"), "a") end,
      function(desk) desk.tabs[2] = SECRET; desk.tabs[2] = "a" end,
      function(desk) desk.tabs = { SECRET, SECRET }; desk.tabs = { "a", "b" } end,
      function(desk) desk.top = note; desk.top = { line = "a" } end,
      function(desk) desk.pile = { note }; desk.pile[1].line = "a" end,
      function(desk) desk.pile = { {}, note }; desk.pile[2] = nil end,
      function(desk) desk.diary = SECRET; desk.diary = "a" end,
      function(desk) desk.files = { a = {}, b = note }; desk.files.b = nil end,
      function(desk) desk.files = { a = {}, [SECRET] = {} }; desk.files[SECRET] = nil end,
      function(desk)
         zone:free(zone:new("desk", { diary = SECRET:rep(20) }))
         for i = 1, 300 do desk.marks[i] = 1 end
      end,
   }
   local function is_saved()
      assert(objzone.save(zone, path))
      return harness.read_file(path):find("sesame", 1, true) ~= nil
   end

   zone:define("note", { { "line", "string[32]" } })
   zone:define("desk", {
      { "title", "string[32]" }, { "tabs", "string[2][32]" }, { "top", "note" },
      { "diary", "text" }, { "pile", "list<note>" }, { "files", "map<text,note>" },
      { "marks", "list<u8>" },
   })
   for number, change in ipairs(changes) do
      change(zone:new("desk"))
      assert(not is_saved(), "change " .. number .. " leaves the secret")
   end
   zone:new("note", note)
   assert(is_saved())
end

function roles.serve(zone)
   local is_over

   zone:export_variable("scores", zone:new("thing", { scores = { 1, 2, 3 } }), "scores")
   zone:export("visit", "string(ref, vec3, function)", function(thing, place, callback)
      thing.place = place
      return ("%d-bit, %s"):format(objzone.width, callback(thing.i32))
   end)
   zone:export("wrong", "u8(bool)", function(should_raise)
      return should_raise and error("as asked") or 256
   end)
   zone:export("stop", "void()", function() is_over = true end)
   print("ready")
   io.stdout:flush()
   while not is_over do
      zone:serve()
   end
end

function tests.shared__scripts_link_between_widths(zone)
   local visit, scores = zone:import("visit", "string(ref, vec3, function)"), zone:import("scores", "i16[3]")
   local thing = zone:new("thing", { i32 = 20, think = visit })

   raises("function 'visit' is unbound", visit, nil, { 0, 0, 0 }, nil)
   raises("variable 'scores' is unbound", get, scores, "value")
   equal("visit scores", table.concat(select(4, zone:link()), " "))
   raises("symbol 'visit' is void() here", zone.export, zone, "visit", "void()", print)

   local peer = start("serve")
   equal("ready", peer:read())
   assert(zone:link() and visit.bound)
   zone:export("next", "i32(i32)", function(number) return number + 1 end)
   equal(OTHER_WIDTH .. "-bit, 21", thing.think(thing, { 1, 2, 3 }, zone:import("next")))
   equal(3, thing.place.z)
   scores.value[2] = 7
   equal("1 7 3", table.concat(scores.value, " "))

   raises("as asked", zone:import("wrong"), true)
   raises("the result of 'wrong' is u8", zone:import("wrong"), false)
   raises("argument 1 of 'wrong' takes a boolean", zone:import("wrong"), 1)
   raises("cannot call 'wrong' with 0 arguments", zone:import("wrong"))
   zone:import("stop")()
   finish(peer)
   equal(false, visit.bound)
end

function tests.shared__a_call_can_time_out_and_an_export_can_end(zone)
   local second = harness.closing(objzone.open(ZONE))

   second:export("f", "void()", print)
   zone:set_timeout(1)
   raises("did not answer in time", zone:import("f"))
   equal(false, second:serve(0))
   second:withdraw("f")
   raises("no script has exported it", second.withdraw, second, "f")
   zone:export("f", "void()", function() end)
   raises("exports it", zone.export, zone, "f", "void()", error)
   raises("exports it", second.export, second, "f", "void()", error)
   raises("no script has exported it", second.withdraw, second, "f")
   collectgarbage()
   zone:import("f")()
   zone:withdraw("f")
end

function tests.plug_ins_are_swapped_under_one_symbol(zone)
   local damage = zone:import("damage", "i32(i32)")

   equal(nil, (plugin.load(zone, "/no/such.so")))
   equal(4, with(assert(plugin.load(zone, PLUGINS .. "gentle.so")), function() return damage(4) end))
   raises("unbound", damage, 4)
   local harsh = assert(plugin.load(zone, PLUGINS .. "harsh.so"))
   raises("variable 'danger' is unbound", damage, 4)
   zone:export_variable("danger", zone:new("thing"), "i32")
   zone:import("danger").value = 3
   equal(12, damage(4))
   zone:close()
   harsh:unload()
end

function tests.a_zone_cannot_close_under_its_own_feet(zone)
   local refusal

   zone:export("close", "void()", function() zone:close() end)
   raises("inside a linked call", zone:import("close"))
   zone:export("withdraw", "void()", function() zone:withdraw("withdraw") end)
   raises("from inside", zone:import("withdraw"))
   zone:export("yield", "void()", coroutine.yield)
   raises("yield", coroutine.wrap(function() zone:import("yield")() end))
   zone:export("recurse", "void()", function() coroutine.wrap(function() zone:import("recurse")() end)() end)
   raises("stack overflow", zone:import("recurse"))

   harness.finalize_with(function() refusal = select(2, pcall(zone.close, zone)) end)
   collectgarbage()
   assert(refusal:find("finalizer"))
   harness.finalize_with(function() refusal = select(2, pcall(coroutine.wrap(function() zone:close() end))) end)
   collectgarbage()
   assert(refusal:find("finalizer"))
end

-- Every method and operator meets every sort of value, while the zone is open and after.
function tests.shared__no_misuse_crashes(zone)
   local thing, freed = zone:new("thing"), zone:new("thing")
   local closed = objzone.open(ZONE)
   local values = {
      zone, thing, freed, thing.bag, thing.place, freed.path, closed, closed:new("thing").place,
      closed:import("f", "void(vec3)"), zone:import("f"), zone:import("v", "i32[2]"),
      (zone:lock(thing, "mutex")), io.stdout, type, {}, { place = 1 }, { { "a", "i8" } }, true, 0, 1, -1, 17,
      zone:handle(thing, "bag"), integer("0x7fffffffffffffff"), 0 / 0, "", "thing", "place", "bag", "value",
      "x", "f", "void(vec3)", ("long"):rep(999),
   }
   local actions = { get, set, pairs, ipairs, table.insert, table.remove, table.sort, table.concat }

   closed:close()
   zone:free(freed)
   for _, sample in ipairs { zone, thing, thing.bag, zone:import("f"), values[12] } do
      local class = debug.getmetatable(sample)

      assert(type(getmetatable(sample)) == "string")
      for _, holder in ipairs { class, type(class.__index) == "table" and class.__index or nil } do
         for name, action in pairs(holder) do
            -- These would wait for good, or end the round early.
            if type(action) == "function" and not ("wait serve close __close __gc"):find(name) then
               actions[#actions + 1] = action
            end
         end
      end
   end
   table.sort(actions, function(a, b) return tostring(a) < tostring(b) end)
   assert(#actions > 30)

   math.randomseed(tonumber(os.getenv("SEED")) or 1)
   local function any() return values[math.random(#values)] end
   for _ = 1, 2 do
      for _, action in ipairs(actions) do
         for round = 1, harness.scaled(400) do
            pcall(action, round % 2 == 0 and zone or any(), any(), any(), any())
         end
      end
      zone:close()
   end
   raises("the zone has been closed", get, thing, "i32")
end

-- The interpreter handles only one Ctrl-C, so each wait gets a process of its own.
local waits = {
   name = function(zone) zone:wait("never") end,
   lock = function(zone) zone:lock(zone:find("thing"), "mutex") end,
   save = function(zone) objzone.save(zone, "never.ozs", { timeout = 2 ^ 40 }) end,
   serve = function(zone) zone:serve() end,
   call = function(zone) zone:import("slow")() end,
   coroutine = function(zone) coroutine.wrap(function() zone:wait("never") end)() end,
}

function roles.wait(zone)
   print(io.open("/proc/self/stat"):read("*n"))
   io.flush()
   print(pcall(waits[arg[2]], zone))
end

function tests.shared__ctrl_c_ends_every_wait(zone)
   local thing = zone:new("thing")
   local guard = zone:lock(thing, "mutex")

   zone:publish("thing", thing)
   zone:export("slow", "void()", print)
   for name in pairs(waits) do
      local waiter = start("wait " .. name)
      local pid = waiter:read("*n")

      equal("0", harness.output_of(("until grep -q '^State:.S' /proc/%d/status; do :; done; kill -INT %d")
         :format(pid, pid)))
      equal("interrupted!", finish(waiter):match("false.*(interrupted!)"))
   end
   guard:unlock()
end

if arg[1] then
   return roles[arg[1]](assert(objzone.open(ZONE)))
end

harness.run(tests, ZONE, define_thing)
