-- SPDX-License-Identifier: MIT
--
-- One script, in two processes of different widths, on one world.
--
--   dungeon.lua play SAVE OTHER_LUA PLUGINS   start a keeper in OTHER_LUA, play, and save
--   dungeon.lua keep PLUGINS                  hold the rules, and take turns when called
--   dungeon.lua resume SAVE PLUGINS           play on from the save
--
-- PLUGINS is the directory of gentle.so and harsh.so, in the width that loads them.
local objzone = require "objzone"
local plugin = require "objzone.plugin"

local function say(format, ...)
   print(("%d-bit: " .. format):format(objzone.width, ...))
   io.stdout:flush()
end

local function populate(zone)
   zone:define("monster", { { "name", "string[16]" }, { "strength", "i32" }, { "attack", "function" } })
   zone:define("hero", { { "mutex", "u32" }, { "health", "i32" }, { "turn", "i32" }, { "danger", "i32" } })

   for strength, name in ipairs { "rat", "goblin", "troll" } do
      zone:new("monster", { name = name, strength = strength, attack = zone:import("damage", "i32(i32)") })
   end
   return zone:find_or_create("hero", "hero", { health = 100, danger = 3 })
end

local function take_turn(zone)
   local hero = zone:find("hero")
   local _ <close> = zone:lock(hero, "mutex")
   local damage = 0

   for monster in zone:objects("monster") do
      damage = damage + monster.attack(monster.strength)
   end
   hero.health = hero.health - damage
   hero.turn = hero.turn + 1
   say("turn %d costs %d, and leaves the hero %d", hero.turn, damage, hero.health)
end

local roles = {}

function roles.keep(plugins)
   local zone <close> = assert(objzone.open("dungeon"))
   local rules, is_over

   zone:export("use_rules", "void(string)", function(name)
      if rules then
         rules:unload()
      end
      rules = assert(plugin.load(zone, ("%s/%s.so"):format(plugins, name)))
      say("loaded the %s plug-in", name)
   end)
   zone:export("take_turn", "void()", function() take_turn(zone) end)
   zone:export("leave", "void()", function() is_over = true end)

   assert(zone:publish("keeper", zone:new("hero", nil, "owned")))
   while not is_over do
      assert(zone:serve(60000), "nobody calls")
   end
end

local function quoted(word)
   return "'" .. word:gsub("'", "'\\''") .. "'"
end

function roles.play(save, other_lua, plugins)
   local zone <close> = assert(objzone.open("dungeon", { size = 16 << 20, exclusive = true }))
   local hero = populate(zone)
   local keeper = io.popen(("%s %s keep %s"):format(quoted(other_lua), quoted(arg[0]), quoted(plugins)), "w")
   local use_rules = zone:import("use_rules", "void(string)")
   local keepers_turn = zone:import("take_turn", "void()")

   zone:export_variable("danger", hero, "danger")
   assert(zone:wait("keeper", 60000))

   local worked, why = pcall(take_turn, zone)
   assert(not worked)
   say("%s", why:gsub("^.-:%d+: ", ""))
   say("link: %s", select(2, zone:link()))

   for _, rules in ipairs { "gentle", "harsh" } do
      use_rules(rules)
      assert(zone:link())
      take_turn(zone)
      keepers_turn()
   end
   zone:import("leave", "void()")()
   assert(keeper:close())

   assert(hero.health == 100 - 2 * 6 - 2 * 18)
   assert(objzone.save(zone, save))
   say("saved after turn %d", hero.turn)
end

function roles.resume(save, plugins)
   local zone <close> = assert(objzone.load(save, nil, { private = true }))
   local hero = zone:find("hero")
   local before = hero.health

   say("loaded the save, in which the monsters' attack is %s",
       zone:objects("monster")().attack.bound and "bound" or "unbound")
   zone:export_variable("danger", hero, "danger")
   assert(plugin.load(zone, plugins .. "/harsh.so"))
   take_turn(zone)
   assert(hero.health == before - 18)
end

assert(roles[arg[1]], "give a role: play, keep or resume")(table.unpack(arg, 2))
