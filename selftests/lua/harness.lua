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

function harness.set(object, key, value)
   object[key] = value
end

function harness.get(object, key)
   return object[key]
end

-- Each test gets a new zone of this name, which has been given to prepare().
function harness.run(tests, zone_name, prepare)
   local names, failed = {}, false
   for name in pairs(tests) do
      names[#names + 1] = name
   end
   table.sort(names)
   print("1.." .. #names)
   for number, name in ipairs(names) do
      local zone <close> = assert(objzone.open(zone_name, { size = 1 << 20, exclusive = true }))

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
