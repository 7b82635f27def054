-- SPDX-License-Identifier: GPL-2.0
-- Carries out model_test.c's operations in Lua.
local zone = assert(require("objzone").open("model"))

zone:define("item", { { "id", "i32" }, { "name", "text" }, { "marks", "list<i16>" } })
zone:define("guild", { { "motto", "text" }, { "ranks", "list<i32>" }, { "dues", "map<text,i32>" },
                       { "stock", "map<i64,item>" }, { "bag", "list<item>" }, { "banner", "item" } })

local guild = assert(zone:find("guild"))
local operations = {}

local function text_for(seed)
   local bytes = {}

   for i = 1, seed % 200 do
      bytes[i] = (seed + i - 1) % 11
   end
   return string.char(table.unpack(bytes))
end

local function item(id)
   return { id = id, name = text_for(id), marks = { table.unpack({ 1, 2, 3 }, 1, id % 4) } }
end

function operations.set(a) guild.motto = text_for(a) end
function operations.extend(a) guild.motto = guild.motto .. text_for(a) end
function operations.append(_, b) table.insert(guild.ranks, b) end
function operations.insert(a, b) table.insert(guild.ranks, a + 1, b) end
function operations.remove(a) table.remove(guild.ranks, a + 1) end
function operations.charge(a, b) guild.dues[text_for(a)] = b end
function operations.waive(a) guild.dues[text_for(a)] = nil end
function operations.stock(a, b) guild.stock[a * 4096] = item(b) end
function operations.sell(a) guild.stock[a * 4096] = nil end
function operations.pack(a, b) table.insert(guild.bag, a + 1, item(b)) end
function operations.drop(a) table.remove(guild.bag, a + 1) end
function operations.copy(a, b) guild.bag[a + 1] = guild.bag[b + 1] end
function operations.shelve(a, b) guild.stock[a * 4096] = guild.bag[b + 1] end

for line in io.lines() do
   local name, a, b = line:match("(%a+) (%d+) (%d+)")

   operations[name](tonumber(a), tonumber(b))
   io.stdout:write("\n"):flush()
end
