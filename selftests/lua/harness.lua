-- SPDX-License-Identifier: GPL-2.0
-- Assertions, and running tests with TAP output, on Lua 5.4, Lua 5.1 and LuaJIT.
local objzone = require "objzone"
local pairs = require("objzone.compat").pairs

local harness = { is_5_1 = _VERSION == "Lua 5.1", is_luajit = jit ~= nil }

-- How often a test repeats what it would do so many times natively.
function harness.scaled(count)
   return math.floor(count / (tonumber(os.getenv("TEST_DIVISOR")) or 1))
end

-- Runs a test's text, whose syntax not every Lua has.
function harness.run_text(text, ...)
   return assert((loadstring or load)(text))(...)
end

-- Makes garbage that has this finalizer.
function harness.finalize_with(finalizer)
   if harness.is_5_1 then
      getmetatable(newproxy(true)).__gc = finalizer
   else
      setmetatable({}, { __gc = finalizer })
   end
end

-- With no pause and no limit to a step, each allocation is followed by a whole cycle.
function harness.collect_always(is_wanted)
   if harness.is_5_1 then
      collectgarbage("setpause", is_wanted and 0 or 200)
      collectgarbage("setstepmul", is_wanted and 0 or 200)
   else
      collectgarbage("incremental", is_wanted and 4 or 200, 100, is_wanted and 100 or 13)
   end
end

-- What a shell command prints, and then its exit status.
function harness.output_of(command)
   local pipe = assert(io.popen(command .. "; printf %d $?"))
   local output = pipe:read("*a")

   pipe:close()
   return output
end

function harness.read_file(path)
   local file = assert(io.open(path, "rb"))
   local bytes = file:read("*a")

   file:close()
   return bytes
end

local clean_ups = {}

-- Has a zone or a file closed when the test ends.
function harness.closing(value, ...)
   assert(value, ...)
   clean_ups[#clean_ups + 1] = function() value:close() end
   return value
end

-- The path of a file that is removed when the test ends.
function harness.scratch_file()
   local path = os.tmpname()

   clean_ups[#clean_ups + 1] = function() os.remove(path) end
   return path
end

function harness.clean_up()
   while #clean_ups > 0 do
      table.remove(clean_ups)()
   end
end

function harness.equal(expected, got)
   if expected ~= got then
      error(("expected %s, got %s"):format(tostring(expected), tostring(got)), 2)
   end
end

function harness.raises(part, action, ...)
   local worked, message = pcall(action, ...)

   if worked or not message:find(part, 1, true) then
      error(("expected an error with '%s', got %s"):format(part, worked and "none" or message), 2)
   end
end

-- A value as text, with its keys in order. A part is shown as the table that it stands for.
function harness.shown(value)
   if type(value) ~= "table" and not tostring(value):find("^objzone.part") then
      return type(value) == "string" and ("%q"):format(value) or tostring(value)
   end
   local entries = {}

   for key, inner in pairs(value) do
      entries[#entries + 1] = harness.shown(key) .. "=" .. harness.shown(inner)
   end
   table.sort(entries)
   return "{" .. table.concat(entries, " ") .. "}"
end

function harness.set(object, key, value)
   object[key] = value
end

function harness.get(object, key)
   return object[key]
end

-- As in helpers.h, $TEST_LOCAL asks for local zones, and leaves out the tests named shared__.
local is_on_local = os.getenv("TEST_LOCAL") ~= nil

-- The options for a zone with no name, on the back end that is being tested.
function harness.unnamed(options)
   options[is_on_local and "local_zone" or "private"] = true
   return options
end

local function open(name)
   if is_on_local then
      return objzone.open(nil, harness.unnamed({ size = 2 ^ 20 }))
   end
   return objzone.open(name, { size = 2 ^ 20, exclusive = true })
end

-- Each test gets a new zone of this name, which has been given to prepare().
function harness.run(tests, zone_name, prepare)
   local names, failed = {}, false
   for name in pairs(tests) do
      if not (is_on_local and name:find("^shared__")) then
         names[#names + 1] = name
      end
   end
   table.sort(names)
   print("1.." .. #names)
   for number, name in ipairs(names) do
      local zone = assert(open(zone_name))

      prepare(zone)
      local passed, message = xpcall(function() tests[name](zone) end, debug.traceback)

      harness.clean_up()
      zone:close()
      if not passed then
         print("# " .. message:gsub("\n", "\n# "))
         failed = true
      end
      print(("%s %d %s"):format(passed and "ok" or "not ok", number, name))
   end
   os.exit(failed and 1 or 0, true)
end

return harness
