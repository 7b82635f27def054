-- SPDX-License-Identifier: GPL-2.0
-- Assertions, and running tests with TAP output.
local objzone = require "objzone"

local harness = {}

function harness.equal(expected, got)
   if expected ~= got then
      error(("expected %s, got %s"):format(expected, got), 2)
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
      return objzone.open(nil, harness.unnamed({ size = 1 << 20 }))
   end
   return objzone.open(name, { size = 1 << 20, exclusive = true })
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
      local zone <close> = assert(open(zone_name))

      prepare(zone)
      local passed, message = xpcall(tests[name], debug.traceback, zone)
      if not passed then
         print("# " .. message:gsub("\n", "\n# "))
         failed = true
      end
      print(("%s %d %s"):format(passed and "ok" or "not ok", number, name))
   end
   os.exit(not failed, true)
end

return harness
