-- SPDX-License-Identifier: MIT
-- The market's towns and prices. The host runs this with its zone as the argument.
local zone = ...

local TOWNS = { "Visby", "Bergen", "Danzig", "Bruges", "Riga" }
local STALLS = 40

zone:define("stall", { { "sign", "text" }, { "markups", "list<i32>" } })

-- Everything in a town is in its arena, so leaving takes one call, which also ends the stalls' names.
local function travel(world)
   local name, stall = TOWNS[world.day % #TOWNS + 1], nil
   local count = 0

   zone:transaction(world.lock, function()
      if world.town ~= 0 then zone:free_arena(world.town) end
      world.town, world.day = zone:new_arena(), world.day + 1
      for i = 1, STALLS do
         local sign = ("%s, stall %d"):format(name, i)

         stall = zone:new("stall", { sign = sign, markups = { world.day, i % 7 } }, world.town)
      end
      assert(zone:publish("our stall", stall))
   end)

   for _ in zone:objects("stall") do count = count + 1 end
   assert(count == STALLS, "the last town's stalls are still there")
   print(("rules: day %d, at %s"):format(world.day, stall.sign))
end

function open_market() -- luacheck: globals open_market
   local world = assert(zone:find("world"))

   zone:export("travel", "void()", function() travel(world) end)
   zone:export("price_of", "i32(i32)", function(worth)
      local markups = assert(zone:find("our stall")).markups

      return worth + markups[worth % #markups + 1]
   end)
end
