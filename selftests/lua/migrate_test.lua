-- SPDX-License-Identifier: GPL-2.0
-- Loading under other types, with random pairs of schemas against plain tables; and arenas.
local objzone = require "objzone"
local compat = require "objzone.compat"

local ipairs, pairs, table = compat.ipairs, compat.pairs, compat.table
local harness = dofile(os.getenv("TEST_ROOT") .. "/lua/harness.lua")
local equal, raises = harness.equal, harness.raises

local SAVE = os.tmpname()
local tests = {}
local random = math.random

local function private()
   return assert(objzone.open(nil, harness.unnamed({ size = 2 ^ 22 })))
end

local function pick(list)
   return list[random(#list)]
end

local function shuffled(list)
   for i = #list, 2, -1 do
      local j = random(i)
      list[i], list[j] = list[j], list[i]
   end
   return list
end

-- What each kind may become. With i8 after u16, and with a job that today lacks, some loads have to be refused.
local WIDER = {
   i8 = { "i8", "i16", "i64", "float" }, u16 = { "u16", "i32", "u64", "double", "u16", "i8" },
   float = { "float", "double" }, text = { "text" }, ["string[6]"] = { "string[6]", "string[9]", "text" },
   ref = { "ref" }, handle = { "handle" }, job = { "job" }, state = { "state" },
   ["optional<i8>"] = { "optional<i8>", "optional<i32>" }, ["list<i8>"] = { "list<i8>", "list<double>" },
}
local BASES = { "i8", "u16", "float", "text", "string[6]", "ref", "handle", "job", "state", "optional<i8>", "list<i8>" }
local JOBS, STATES = { "warrior", "thief", "cleric", "bard" }, { "wet", "cold", "lit" }

-- Today's names, in another order. Sometimes one is lost.
local function reordered(names)
   local result = shuffled { "novel", table.unpack(names) }

   result[#result] = random(6) > 1 and result[#result] or nil
   for _, name in ipairs(result) do result[name] = true end
   return result
end

local function kind_of(field)
   local size = field.base:match("^string(.*)")

   if field.shape == "list" then return ("list<%s>"):format(field.base) end
   if field.key then return ("map<%s,%s>"):format(field.key, field.base) end
   if not field.count then return field.base end
   return ("%s[%d]%s"):format(size and "string" or field.base, field.count, size or "")
end

local function random_field(name, earlier)
   local field = { name = name, base = #earlier > 0 and random(4) == 1 and pick(earlier).name or pick(BASES) }
   local shape = random(field.base == "string[6]" and 2 or 5)

   field.count = shape == 2 and random(3) or nil
   field.shape = shape == 3 and "list" or nil
   field.key = shape == 4 and pick { "i8", "text", "job" } or nil
   return field
end

local function random_schema()
   local types = {}

   for i = 1, random(5) do
      local type = { name = "t" .. i, parent = i > 1 and random(3) == 1 and pick(types) or nil }

      for j = 1, random(5) do
         type[j] = random_field(("f%d_%d"):format(i, j), types)
      end
      types[i], types[type.name] = type, type
   end
   return types
end

local function fields_of(type)
   local all = type.parent and fields_of(type.parent) or {}

   for _, field in ipairs(type) do all[#all + 1] = field end
   return all
end

-- Each old field and type gets a .new, unless it is removed.
local function patched(types)
   local today, renames = { { name = "added", { name = "x", base = "i8" } } }, {}

   today.job, today.state = reordered(JOBS), reordered(STATES)
   for _, type in ipairs(types) do
      local keeps_parent = type.parent and random(2) == 1
      local new = { name = random(4) == 1 and type.name .. "x" or type.name,
                    parent = keeps_parent and type.parent.new }

      for _, field in ipairs(type) do
         if random(5) > 1 then
            field.new = { name = random(4) == 1 and field.name .. "x" or field.name, shape = field.shape,
                          base = types[field.base] and types[field.base].new.name or pick(WIDER[field.base]),
                          count = field.count and field.count + random(0, 2),
                          key = field.key == "i8" and pick { "i8", "i64" } or field.key }
            if field.count and not field.new.base:find("string") and random(2) == 1 then
               field.new.shape, field.new.count = "list", nil
            end
            if field.new.name ~= field.name then
               renames[#renames + 1] = { type.name, field.name, to = field.new.name }
            end
         else
            renames[#renames + 1] = { type.name, field.name }
         end
      end
      for _, field in ipairs(keeps_parent and type or fields_of(type)) do
         new[#new + 1] = field.new
      end
      new[#new + 1] = { name = "new_" .. type.name, base = "u16", count = random(40), default = { 7 } }
      if new.name ~= type.name then
         renames[#renames + 1] = { type.name, to = new.name }
      end
      type.new, today[#today + 1] = shuffled(new), new
   end
   return today, renames
end

local function define(zone, types)
   zone:enum("job", { table.unpack(types.job or JOBS) }, types.job and "u8" or "i32")
   zone:flags("state", { table.unpack(types.state or STATES) })
   for _, type in ipairs(types) do
      local fields = { extends = type.parent and type.parent.name or nil }

      for i, field in ipairs(type) do
         fields[i] = { field.name, kind_of(field), default = field.default }
      end
      zone:define(type.name, fields)
   end
   return zone
end

local function random_value(types, base, objects)
   if base == "i8" then return random(-128, 127) end
   if base == "u16" then return random(0, pick { 127, 127, 127, 65535 }) end
   if base == "job" then return pick(JOBS) end
   if base == "state" then return { [pick(STATES)] = true, [pick(STATES)] = true } end
   if base == "optional<i8>" then return random(-128, 127) end
   if base == "list<i8>" then return { random(-128, 127), 1 } end
   if base == "float" then return random(-999, 999) / 8 end
   if base == "ref" or base == "handle" then return pick(objects) end
   if not types[base] then return ("abcde"):sub(random(6)) end
   local values = {}

   for _, field in ipairs(fields_of(types[base])) do
      local value = {}

      for i = 1, field.count or (field.shape or field.key) and random(0, 3) or 1 do
         local key = field.key == "text" and "k" .. i or field.key == "job" and JOBS[i] or field.key and -i or i

         value[key] = random_value(types, field.base, objects)
      end
      values[field.name] = (field.count or field.shape or field.key) and value or value[1]
   end
   return values
end

-- Whether today's types have a place for all of a value. @today is the kind that it is to become.
local function fits(types, schema, base, today, value)
   if base == "job" then return schema.job[value] end
   if base == "state" then
      for flag in pairs(value) do
         if not schema.state[flag] then return false end
      end
      return true
   end
   if not types[base] then return today ~= "i8" or value < 128 end
   for _, field in ipairs(fields_of(types[base])) do
      local old = value[field.name]

      for key, inner in pairs(not field.new and {} or (field.count or field.shape or field.key) and old or { old }) do
         if field.key == "job" and not schema.job[key] or
            not fits(types, schema, field.base, field.new.base, inner) then
            return false
         end
      end
   end
   return true
end

-- @twins leads from each old object to the loaded one of the same name.
local function compare(types, base, wanted, got, twins)
   if base == "state" then return equal(harness.shown(wanted), harness.shown((select(2, pairs(got))))) end
   if base == "list<i8>" then return assert(#got == 2 and got[1] == wanted[1] and got[2] == 1) end
   if not types[base] then return equal(twins[wanted] or wanted, got) end
   for _, field in ipairs(fields_of(types[base])) do
      local old, new = wanted[field.name], field.new and got[field.new.name]

      if field.new and (field.count or field.shape or field.key) then
         local count = 0

         for key, value in pairs(old) do
            compare(types, field.base, value, new[key], twins)
            count = count + 1
         end
         equal(field.new.count or count, #new)
      elseif field.new then
         compare(types, field.base, old, new, twins)
      end
   end
   for i, number in ipairs(got["new_" .. base]) do equal(i == 1 and 7 or 0, number) end
end

local function migrate_at_random()
   local types = random_schema()
   local today, renames = patched(types)
   local old = harness.closing(define(private(), types))
   local schema = harness.closing(define(private(), today))
   local objects, values, twins, can_load = {}, {}, {}, true

   for i = 1, random(12) do
      objects[i] = old:new(pick(types).name)
      old:publish(tostring(i), objects[i])
   end
   for i, object in ipairs(objects) do
      values[i] = random_value(types, old:type_of(object), objects)
      can_load = can_load and fits(types, today, old:type_of(object), nil, values[i])
      for _, field in ipairs(fields_of(types[old:type_of(object)])) do
         object[field.name] = values[i][field.name]
      end
   end
   assert(objzone.save(old, SAVE))
   local options = harness.unnamed({ schema = schema, renames = renames })
   local new, refusal = objzone.load(SAVE, nil, options)

   if not can_load then
      assert(not new and (refusal:find("does not fit i8") or refusal:find("today's '%a+' has no")), refusal)
      return ""
   end
   harness.closing(new, refusal)
   for i, object in ipairs(objects) do twins[object] = assert(new:find(tostring(i))) end
   for i, object in ipairs(objects) do
      equal(types[old:type_of(object)].new.name, new:type_of(twins[object]))
      compare(types, old:type_of(object), values[i], twins[object], twins)
   end
   assert(objzone.save(new, SAVE))
   return harness.read_file(SAVE)
end

local SEED = tonumber(os.getenv("SEED")) or 1

-- For the test below: leave the save of one seed.
if arg[1] then
   math.randomseed(tonumber(arg[2]))
   SAVE = os.remove(SAVE) and arg[1]
   assert(migrate_at_random() ~= "" or io.open(SAVE, "w"))
   return
end

function tests.only_the_selected_member_of_a_new_union_gets_its_default()
   local old, schema = harness.closing(private()), harness.closing(private())

   old:define("unit", { { "age", "i32" } })
   old:publish("ulf", old:new("unit"))
   assert(objzone.save(old, SAVE))
   schema:enum("job", { "rest", "move" })
   schema:define("unit", { { "age", "i32" }, { "job", "job", default = "move" },
                           { "hours", "i32 when job = rest", default = 3 },
                           { "speed", "i32 when job = move", default = 4 } })
   local ulf = harness.closing(assert(objzone.load(SAVE, nil, harness.unnamed({ schema = schema })))):find("ulf")

   equal("move 4", ulf.job .. " " .. ulf.speed)
end

function tests.random_schemas_keep_what_plain_tables_do()
   for seed = SEED * 1000, SEED * 1000 + harness.scaled(150) do
      math.randomseed(seed)
      local worked, message = xpcall(migrate_at_random, debug.traceback)

      harness.clean_up()
      assert(worked, ("seed %d: %s"):format(seed, tostring(message)))
   end
   os.remove(SAVE)
end

function tests.the_other_width_gives_the_same_bytes()
   for seed = SEED, SEED + 3 do
      math.randomseed(seed)
      local ours = migrate_at_random()

      equal("0", harness.output_of(("lua%d %s %s %d"):format(96 - objzone.width, arg[0], SAVE, seed)))
      assert(ours == harness.read_file(SAVE))
   end
   os.remove(SAVE)
end

function tests.hooks_see_both_zones_only_during_the_load(zone)
   local schema = harness.closing(private())
   local options, kept = harness.unnamed({ schema = schema, renames = { { "hero", "foe" } } }), nil

   zone:define("hero", { { "foe", "handle" }, { "slot", "u32" } })
   schema:define("hero", { { "pad", "u8[99]" }, { "foe", "ref" }, { "slot", "u32" } })
   local hero = zone:find_or_create("hero", "hero")
   hero.foe, hero.slot = hero, zone:handle(hero, "slot")
   assert(objzone.save(zone, SAVE))

   function options.convert(old, new, migration)
      new.foe, new.slot, kept = migration.migrated(old.foe), migration.migrated(old.slot), migration
      new.foe = old.foe
      raises("cannot close", migration.new.close, migration.new)
   end
   function options.finish(migration) migration.new:find("hero").pad[1] = 1 end
   local loaded = harness.closing(objzone.load(SAVE, nil, options))
   hero = loaded:find("hero")
   assert(hero.foe == hero and hero.slot == loaded:handle(hero, "slot") and hero.pad[1] == 1)
   raises("has been closed", kept.old.find, kept.old, "hero")
   raises("has ended", kept.migrated, 1)

   function options.convert() error("no luck") end
   raises("no luck", objzone.load, SAVE, nil, options)
   for _, wrong in ipairs { { hero = "knight" }, { "hero" }, { { "hero", "foe", into = "enemy" } } } do
      raises("a rename is like", objzone.load, SAVE, nil, { schema = schema, renames = wrong })
   end
   options = harness.unnamed({ schema = schema })
   assert(select(2, objzone.load(SAVE, nil, options)):find("no rule makes ref of handle"))
   os.remove(SAVE)
end

function tests.shared__an_arena_ends_what_is_made_in_it_or_moved_there(zone)
   local level, scratch = zone:new_arena(), zone:new_arena("transient")

   zone:define("rat", { { "name", "text" } })
   local made, moved = zone:new("rat", { name = "Ulf" }, level), zone:new("rat")
   local spared = zone:new("rat", nil, level)
   zone:move(moved, level)
   zone:move(spared, nil)
   assert(zone:owner(moved) == level and not zone:owner(spared))
   zone:new("rat", nil, scratch)
   assert(harness.output_of("objzone arenas migrate_test"):find(
      ("%#x +2 +112 B  yes\n%#x +1 +32 B  no"):format(level, scratch)))

   zone:free_arena(level)
   assert(not zone:alive(made) and not zone:alive(moved) and zone:alive(spared))
   raises("has been freed", zone.new, zone, "rat", nil, level)
end

function tests.shared__the_tool_tells_beforehand(zone)
   local function preview(arguments)
      return harness.output_of(("objzone preview %s migrate_test %s 2>&1"):format(SAVE, arguments))
   end
   local old = harness.closing(private())

   old:define("monster", { { "hp", "i32" }, { "level", "i32" }, { "fur", "u8" } })
   old:new("monster", { hp = 300 })
   assert(objzone.save(old, SAVE))
   zone:define("beast", { { "level", "text" }, { "health", "u8" }, { "mana", "u8" } })
   equal([[
monster: renamed to beast
monster: 12 -> 16 bytes
monster.hp: dropped
monster.level: i32 -> text, which has no rule
monster.fur: dropped
beast.health: added, as zeros
beast.mana: added, as zeros
Changes: 7. It loads.
0]], preview("monster=beast monster.level= monster.hp= monster.fur="))
   assert(preview("monster=beast monster.hp= monster.fur="):find(
      "i32 %-> text, which has no rule.*refused: .*field 'level'.*1$"))
   assert(preview("monster=beast beast.hp=health beast.level= beast.fur= --json"):find(
      '"refusal": *".*300 does not fit u8.*1$'))
   assert(preview("monster=beast monster.level= monster.hp= monster.hpp=health monstre=beast beast.fur="):find(
      "zeros\nmonster.hpp: not in the save, so its rename does nothing\nmonstre: not in[^\n]*\nChanges"))
   assert(preview("monster"):find("is no rename.*2$"))
   os.remove(SAVE)
end

harness.run(tests, "migrate_test", function() end)
