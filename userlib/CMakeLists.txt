# SPDX-License-Identifier: MIT
# The library and its keeper, for FetchContent and add_subdirectory(). The targets are those of the
# installed package. The Makefile builds all else.

cmake_minimum_required(VERSION 3.18)
project(objzone C)

get_filename_component(top "${CMAKE_CURRENT_SOURCE_DIR}" DIRECTORY)
foreach(group core library shared windows keeper relay lua)
  file(STRINGS sources.txt patterns REGEX "^${group} ")
  list(TRANSFORM patterns REPLACE "^${group} " "${top}/")
  file(GLOB ${group} CONFIGURE_DEPENDS ${patterns})
endforeach()
list(REMOVE_ITEM library ${shared} ${windows})

# With LTO, gcc would drop the cleanups that a cancelled thread has to run.
set(CMAKE_INTERPROCEDURAL_OPTIMIZATION OFF)
set(CMAKE_UNITY_BUILD OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_C_STANDARD 11)
set(CMAKE_C_EXTENSIONS ON)
# The game's own warnings are not for this code.
add_compile_options(-O2 -w -fno-lto -fexceptions -fvisibility=hidden -fno-semantic-interposition
  "SHELL:-iquote \"${top}/userlib/src\"" "SHELL:-iquote \"${top}/kmod\"")
add_compile_definitions(_GNU_SOURCE _FILE_OFFSET_BITS=64 _TIME_BITS=64)
include_directories(BEFORE include core ../uapi)
set_source_files_properties(${core} ${keeper} ${relay} PROPERTIES COMPILE_OPTIONS -fno-strict-aliasing)

add_library(objzone_objects OBJECT ${core} ${library})
add_library(objzone_shared SHARED EXCLUDE_FROM_ALL $<TARGET_OBJECTS:objzone_objects> ${shared})
add_library(objzone_static STATIC EXCLUDE_FROM_ALL $<TARGET_OBJECTS:objzone_objects>)
set_target_properties(objzone_shared PROPERTIES SOVERSION 2)
target_link_options(objzone_shared PRIVATE
  "LINKER:-z,nodelete" "LINKER:--version-script,${CMAKE_CURRENT_SOURCE_DIR}/libobjzone.map")
add_library(objzone::objzone ALIAS objzone_shared)
add_library(objzone::static ALIAS objzone_static)

set(keeper_parts ${library})
list(FILTER keeper_parts INCLUDE REGEX "/src/os/linux/[^/]*$")
add_library(objzone_keeper_parts STATIC ${keeper_parts})
add_executable(objzone-keeper ${core} ${keeper} ${relay})
target_link_libraries(objzone-keeper PRIVATE objzone_keeper_parts pthread -static-libgcc)
# This is how a program finds it from any build tree.
set_source_files_properties(src/os/linux/bindir.c PROPERTIES
  COMPILE_DEFINITIONS "OZ_BINDIR=\"$<TARGET_FILE_DIR:objzone-keeper>\"")

foreach(target objzone_shared objzone_static)
  set_target_properties(${target} PROPERTIES OUTPUT_NAME objzone)
  target_include_directories(${target} SYSTEM INTERFACE include ../uapi)
  target_link_libraries(${target} PRIVATE z pthread dl)
  add_dependencies(${target} objzone-keeper)
endforeach()

# The keeper has to map the largest zone. arch.mk says why the others are needed.
if(CMAKE_SIZEOF_VOID_P EQUAL 4 AND CMAKE_SYSTEM_PROCESSOR MATCHES "86")
  target_compile_options(objzone_objects PRIVATE -msse2 -mstackrealign)
  target_compile_options(objzone_keeper_parts PUBLIC -m64)
  target_link_options(objzone-keeper PRIVATE -m64)
elseif(CMAKE_SIZEOF_VOID_P EQUAL 4)
  message(FATAL_ERROR "objzone's keeper needs a 64-bit compiler: install objzone, and use find_package()")
endif()

# An engine often has a Lua of its own, whose headers it names in LUA_INCLUDE_DIR.
find_path(LUA_INCLUDE_DIR lua.h PATH_SUFFIXES lua5.4 luajit-2.1 lua5.1)
if(LUA_INCLUDE_DIR)
  add_library(objzone_lua STATIC EXCLUDE_FROM_ALL ${lua})
  target_include_directories(objzone_lua PRIVATE ${LUA_INCLUDE_DIR})
  target_link_libraries(objzone_lua PUBLIC objzone_shared)
  file(STRINGS "${LUA_INCLUDE_DIR}/lua.h" is_lua_5_1 REGEX "^#define[ \t]+LUA_VERSION_NUM[ \t]+501")
  if(is_lua_5_1)
    add_library(objzone::lua5.1 ALIAS objzone_lua)
  else()
    add_library(objzone::lua ALIAS objzone_lua)
  endif()
endif()
