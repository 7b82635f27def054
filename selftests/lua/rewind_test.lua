-- SPDX-License-Identifier: GPL-2.0
-- Snapshots, restores and checksums from a script.
local objzone = require "objzone"

local harness = dofile(os.getenv("TEST_ROOT") .. "/lua/harness.lua")
local equal, raises, get = harness.equal, harness.raises, harness.get

local tests = {}

local function define(zone)
   zone:define("unit", { { "health", "i32" }, { "bag", "list<i32>" } })
   zone:define("rock", { { "mass", "f32" }, { "veins", "list<i64>" } })
   zone:publish("hero", zone:new("unit", { health = 100, bag = { 1 } }))
end

function tests.a_variable_goes_with_its_object_through_undo_and_redo(zone)
   local hero = zone:find("hero")
   local bag, before = hero.bag, objzone.snapshot(zone)
   local pet = zone:new("unit", { health = 5 })

   hero.health, bag[2] = 1, 2
   local after = objzone.snapshot(zone)

   assert(objzone.restore(zone, before))
   assert(hero.health == 100 and #bag == 1 and rawequal(hero, zone:find("hero")))
   raises("has been freed", get, pet, "health")
   equal(objzone.checksum(before), objzone.checksum(zone))

   assert(objzone.restore(zone, after, { timeout = 0 }))
   assert(pet.health == 5 and bag[2] == 2)
   assert(objzone.checksum(zone, pet) ~= objzone.checksum(zone, hero))
end

function tests.the_guard_of_a_freed_object_leaves_the_restored_one_locked(zone)
   zone:define("door", { { "mutex", "mutex" } })
   local door = zone:new("door")
   local before, old = objzone.snapshot(zone), zone:lock(door, "mutex")

   zone:free(door)
   assert(objzone.restore(zone, before))
   local new = zone:lock(door, "mutex")

   old:unlock()
   assert(not pcall(zone.lock, zone, door, "mutex", 0))
   new:unlock()
end

function tests.a_variable_is_not_taken_for_the_object_that_a_replay_gives_its_ref(zone)
   local copy = objzone.snapshot(zone)
   local guess = zone:new("unit", { health = 1, bag = { 1 } })
   local handle, bag = zone:handle(guess), guess.bag

   assert(objzone.restore(zone, copy, { replay = true }))
   local real = zone:new("unit", { health = 2, bag = { 2 } })

   equal(handle, zone:handle(real))
   assert(real ~= guess and real.health == 2 and real.bag[1] == 2 and not zone:alive(guess))
   raises("has been freed", get, guess, "health")
   raises("has been freed", get, bag, 1)
end

function tests.a_variable_is_not_taken_for_another_type_from_another_game(zone)
   local other = harness.closing(objzone.open(nil, harness.unnamed({ size = 2 ^ 20 })))

   define(other)
   local unit, rock = zone:new("unit", { bag = { 1 } }), other:new("rock", { mass = 2.0, veins = { 3 } })
   local bag, handle = unit.bag, zone:handle(unit)

   equal(handle, other:handle(rock))
   assert(objzone.restore(zone, other))
   raises("has been freed", get, unit, "health")
   raises("has been freed", get, bag, 1)
   equal(3, zone:object(handle).veins[1])
end

function tests.a_ring_reuses_its_snapshots(zone)
   local hero, ring = zone:find("hero"), {}

   for frame = 1, 10 do
      hero.health = frame
      ring[frame % 3] = assert(objzone.snapshot(zone, ring[frame % 3]))
   end
   assert(objzone.restore(zone, ring[8 % 3]))
   equal(8, hero.health)

   local old = ring[0]:find("hero")

   assert(objzone.snapshot(zone, ring[0]))
   raises("closed", get, old, "health")
   raises("no snapshot", objzone.snapshot, zone, zone)
end

function tests.a_quickload_says_what_it_has_changed(zone)
   local path, hero, lost = os.tmpname(), zone:find("hero"), zone:new("rock")

   assert(objzone.save(zone, path))
   zone:free(lost)
   hero.bag[1] = 9
   local pet = zone:new("unit")
   local was = harness.closing(objzone.snapshot(zone))

   assert(objzone.restore(zone, path))
   local made, freed, changed = objzone.diff(was, zone)

   assert(#made == 1 and #freed == 1 and #changed == 1)
   assert(rawequal(made[1], lost) and rawequal(freed[1], pet) and rawequal(changed[1], hero))
   equal(0, #objzone.diff(path, zone))

   os.remove(path)
   assert(select(2, objzone.restore(zone, path)):find(path, 1, true))
   raises("unexpected key 'replai'", objzone.restore, zone, was, { replai = true })
   raises("got nil", objzone.checksum, zone, nil)
end

harness.run(tests, "rewind_test", define)
