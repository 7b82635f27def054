std = "lua54"
-- The tests run on Lua 5.1 and LuaJIT too.
files["selftests/lua"] = { std = "min" }
files["selftests/lua/harness.lua"] = { std = "max" }
max_line_length = 120
