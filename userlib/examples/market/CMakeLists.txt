# SPDX-License-Identifier: MIT
# With objzone installed with LUA=1, and Lua 5.4's headers:
#
#   cmake -B 32 -DCMAKE_CXX_FLAGS=-m32 && cmake --build 32
#   cmake -B 64 && cmake --build 64
#   64/host 32/front rules.lua market.ozs
#   64/host-patched 32/front-patched rules.lua market.ozs
cmake_minimum_required(VERSION 3.18)
project(market CXX)

set(CMAKE_CXX_STANDARD 17)
find_package(objzone 1.1 REQUIRED)
find_package(Threads REQUIRED)

# program(NAME LIBRARY...): NAME, and the same program after the patch.
function(program name)
  foreach(target ${name} ${name}-patched)
    add_executable(${target} ${name}.cpp)
    target_link_libraries(${target} ${ARGN})
  endforeach()
  target_compile_definitions(${name}-patched PRIVATE PATCHED)
endfunction()

program(front objzone::objzone)
if(CMAKE_SIZEOF_VOID_P EQUAL 8)
  find_package(Lua 5.4 REQUIRED)
  include_directories(${LUA_INCLUDE_DIR})
  program(host objzone::lua ${LUA_LIBRARIES} Threads::Threads)
endif()
