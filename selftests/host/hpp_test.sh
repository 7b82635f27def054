#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# <objzone.hpp> with gcc and clang in both widths: what must not compile, and exceptions off.

# The tests are found by their names.
# shellcheck disable=SC2317

# shellcheck source=selftests/host/harness.sh
. "$(dirname "$0")/harness.sh"

flags=(-std=c++17 -I"$top/userlib/include" -iquote "$top/selftests/lib")
strict=(-Wall -Wextra -Wshadow -Wconversion -pedantic -Werror)

# refused WIDTHS WORDS MEMBERS LISTED: each compiler gives one short error for such a struct, with those words.
refused()
{
	local compiler width

	printf '#include <objzone.hpp>\nstruct S { %s };\nOZ_DESCRIBE(S, "s", %s)\n' "$3" "$4" >refused.cpp
	for compiler in g++ clang++; do
		for width in $1; do
			if $compiler "$width" "${flags[@]}" -fsyntax-only refused.cpp 2>errors; then
				return 1
			fi
			grep -q "error.*objzone: .*$2" errors
			[ "$(grep -c 'error:' errors)" = 1 ]
			[ "$(wc -l <errors)" -lt 60 ]
		done
	done
}

test_what_cannot_be_shared_is_a_compile_error()
{
	refused -m64 "'think' is a reference, or a pointer to a function" 'void (*think)();' think
	refused -m64 'virtual function' 'virtual void think(); int a;' a
	refused -m32 'long has another size' 'long gold;' gold
	refused -m32 'use oz_i64' 'int a; int64_t gold;' 'a, gold'
	refused -m32 'not listed' 'int a; S *next; int b;' 'a, b'
	refused -m64 'cannot be shared' 'std::string name;' name
	refused -m64 'not listed' 'char a, forgotten; int b;' 'a, b'
	refused -m64 "'helth' is no member" 'int gold, health;' 'gold, helth'
	refused -m64 'cannot have a container' 'std::optional<oz::string> title;' title
	refused -m64 'a key has to be' 'oz::map<float, int> by_x;' by_x
}

on_keeper()
{
	OBJZONE_BACKEND=keeper OBJZONE_DIR=$work/zones OBJZONE_KEEPER=$built/x86_64/objzone-keeper "$@"
}

# passes TEST COMPILER ARCH FLAG...
passes()
{
	"$2" "${@:4}" "${flags[@]}" "${strict[@]}" -o test "$top/selftests/$1_test.cpp" "$built/$3/libobjzone.a" -lz
	on_keeper ./test
}

test_clang()
{
	passes container/hpp clang++ x86_64 -m64
	passes container/hpp clang++ i386 -m32 -fno-exceptions -fno-rtti
	passes type/describe clang++ x86_64 -m64
	passes type/describe clang++ i386 -m32
}

test_files_with_and_without_exceptions_refuse_to_be_one_program()
{
	echo '#include <objzone.hpp>' >quiet.cpp
	printf '#include <objzone.hpp>\nint main() {}\n' >main.cpp
	g++ -O2 "${flags[@]}" -fno-exceptions -c quiet.cpp
	g++ -O2 "${flags[@]}" -o mixed quiet.o main.cpp "$built/x86_64/libobjzone.a" -lz
	if (ulimit -c 0 && ./mixed 2>errors); then
		return 1
	fi
	grep 'build them all the same way' errors
}

test_exceptions_off()
{
	passes container/hpp g++ x86_64 -m64 -fno-exceptions
}

# The library tells AddressSanitizer which blocks are free, so a reference that has not lasted is caught.
test_the_containers_agree_with_the_standard_ones_under_sanitizers()
{
	local sanitize=('-fsanitize=address,undefined' -fno-sanitize-recover=all -no-pie)

	passes container/standard clang++ x86_64 -m64 "${sanitize[@]}"
	passes container/standard g++ i386 -m32 "${sanitize[@]}"
}

test_plug_ins_with_one_library_keep_their_descriptions_apart()
{
	cat >plugin.cpp <<-'END'
		#include <objzone.hpp>
		struct State { int32_t MEMBER; };
		OZ_DESCRIBE(State, NAME, MEMBER)
		extern "C" int describe(oz_zone *zone) { return oz::zone::borrow(zone).type<State>(); }
	END
	cat >host.c <<-'END'
		#include <dlfcn.h>
		#include <objzone/type.h>
		#define DESCRIBE(path) ((int (*)(struct oz_zone *))dlsym(dlopen(path, RTLD_NOW), "describe"))(zone)
		int main(void)
		{
			struct oz_zone *zone = oz_open(0, 0, OZ_LOCAL);

			return DESCRIBE("./gold.so") != 1 || DESCRIBE("./wind.so") != 2 || !oz_type_field(zone, 2, "wind");
		}
	END
	for name in gold wind; do
		g++ "${flags[@]}" -DMEMBER="$name" -DNAME="\"$name\"" -shared -fPIC -o "$name.so" plugin.cpp -L"$built/x86_64" -lobjzone
	done
	gcc -I"$top/userlib/include" -o host host.c -L"$built/x86_64" -lobjzone
	LD_LIBRARY_PATH=$built/x86_64 ./host
}

# The type gets another number in each plug-in's first zone.
test_plug_ins_with_a_library_each_keep_their_types_apart()
{
	cat >plugin.cpp <<-'END'
		#define check(condition) "an engine's macro"
		#define slots
		#include <objzone.hpp>
		struct S { int32_t a; };
		OZ_DESCRIBE(S, "s", a)
		extern "C" int type_after(const char *other)
		{
			oz::zone zone(nullptr, 0, OZ_PRIVATE);

			return !other || oz_type_register(zone, other, 4, 0, nullptr, 0) ? zone.type<S>() : 0;
		}
	END
	cat >host.c <<-'END'
		#include <dlfcn.h>
		#define TYPE_AFTER(path) ((int (*)(const char *))dlsym(dlopen(path, RTLD_NOW), "type_after"))
		int main(void) { return TYPE_AFTER("./one.so")(0) != 1 || TYPE_AFTER("./two.so")("other") != 2; }
	END
	g++ "${flags[@]}" -shared -fPIC -o one.so plugin.cpp "$built/x86_64/libobjzone.a" -lz
	cp one.so two.so
	gcc -o host host.c
	on_keeper ./host
}

run_tests hpp
