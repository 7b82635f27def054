#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# Programs of release 1.1 still work, or do after their step in changes.rst. upgrade/steps_test.c has the steps for C.

# The tests are found by their names.
# shellcheck disable=SC2317

# shellcheck source=selftests/host/harness.sh
. "$(dirname "$0")/harness.sh"

export TEST_ROOT=$work/root OBJZONE_BACKEND=keeper OBJZONE_DIR=$work/zones OBJZONE_KEEPER=$built/x86_64/objzone-keeper
export PATH=$built/x86_64:$PATH LD_LIBRARY_PATH=$built/x86_64/asserts:$built/i386/asserts:$built/x86_64:$built/i386
mkdir "$TEST_ROOT"
ln -s "$built/x86_64" "$TEST_ROOT/64"
ln -s "$built/i386" "$TEST_ROOT/32"
awk -v out="$work" -f selftests/examples/extract.awk selftests/upgrade/manual-1.1.rst

# build WIDTH SOURCE PROGRAM
build()
{
	local compiler=(gcc)

	[[ $2 == *.c ]] || compiler=(g++ -std=c++17)
	"${compiler[@]}" "-m$1" -Wall -Wextra -Werror -I"$top/userlib/include" -o "$3" "$2" -L"$TEST_ROOT/$1" -lobjzone
}

# is_refused WORDS COMMAND...
is_refused()
{
	if "${@:2}" 2>errors; then
		return 1
	fi
	grep -F "$1" errors
}

test_the_consoles_print_the_same()
{
	for width in 32 64; do
		build "$width" hello.c "hello$width"
		build "$width" vm.c "vm$width"
	done
	sh -e hello-run.sh | diff hello-run.out -
	sh -e vm-run.sh | diff vm-run.out -

	# The type no longer takes the zone's first 0x70 bytes and its first serial.
	sed -i 's/^0x81: \(.*\) serial 2/0x11: \1 serial 1/; s/= 0xc1 /= 0x51 /' duel-run.out
	for width in 32 64; do
		build "$width" spawn.c spawn
		build $((96 - width)) strike.c strike
		sh -e duel-run.sh 2>&1 | diff duel-run.out -
	done
}

test_the_other_programs_print_the_same()
{
	for width in 32 64; do
		for source in guild.c guild.cpp bank.cpp patch.cpp; do
			build "$width" "$source" program
			./program
		done >output
		for script in king guild bank; do
			"lua$width" "$script.lua"
		done >>output
		diff - output <<-END
			smith owes 3
			smith owes 3
			700 gold, 60 nails
			Ulf 7 50
			rat
			smith owes 3
			700 gold, 60 nails
		END

		is_refused 'drop it with { "hero", "slots", NULL }' "lua$width" patch.lua
		sed 's/to = "health" }/&, { "hero", "slots" }/' patch.lua >upgraded.lua
		[ "$("lua$width" upgraded.lua)" = 'Ulf 7 50' ]
	done
}

test_the_steps_for_cxx()
{
	cat >head.hpp <<-'END'
		#include <cassert>
		#include <objzone.hpp>
		struct Hero { oz_mutex mutex; int32_t gold; oz::vector<int32_t> bag; oz::map<oz::string, int32_t> dues; };
		OZ_DESCRIBE(Hero, "hero", mutex, gold, bag, dues)
	END
	printf '#include "head.hpp"\nstd::atomic<oz::ptr<Hero>> latest;\n' >old.cpp
	is_refused 'trivially copyable' build 64 old.cpp program
	printf '#include "head.hpp"\nstruct Npc { int32_t id, mood; };\nOZ_DESCRIBE(Npc, "npc", id)\n' >old.cpp
	is_refused 'not listed' build 64 old.cpp program

	cat >new.cpp <<-'END'
		#include "head.hpp"
		struct Npc { int32_t id, mood; };
		OZ_DESCRIBE(Npc, "npc", id, mood)

		// Release 1.1 described an Npc so, with its mood left out.
		static void save_as_before(const oz::zone &zone)
		{
			static const oz_field id[] = { OZ_FIELD(Npc, id, OZ_I32) };
			oz_handle npc = oz_name_find_or_create(zone, "npc", OZ_TYPE_REGISTER(zone, "npc", Npc, 0, id), 0, nullptr, nullptr);

			*static_cast<Npc *>(oz_ptr(zone, npc)) = { 1, 7 };
			zone.save("npc.ozs");
		}

		static int copy_mood(const oz_migration *load, oz_handle old, oz_handle npc, void *)
		{
			static_cast<Npc *>(oz_ptr(load->zone, npc))->mood = static_cast<Npc *>(oz_ptr(load->old, old))->mood;
			return 0;
		}

		int main()
		{
			oz::zone zone(nullptr, 1 << 20, OZ_LOCAL);

			save_as_before(zone);
			oz::patch patch;
			oz_load_options options = patch.type<Npc>().drop("npc", "").no_handles("npc");
			options.convert = copy_mood;
			assert(oz::zone::load("npc.ozs", nullptr, OZ_LOCAL, options).find<Npc>("npc")->mood == 7);

			Hero *hero = zone.make<Hero>();
			std::atomic<oz::handle<Hero>> latest{ hero };
			assert(zone.get(latest.load()) == hero);

			hero->bag.emplace_back(1) += 1;
			assert(hero->dues.try_emplace("smith", 1).second);
			for (auto &[name, due] : hero->dues)
				due += hero->bag[0];
			assert(hero->dues.at("smith") == 3);

			oz::lock_guard guard(hero->mutex);
			try {
				oz::lock_guard again(hero->mutex, 0);
			} catch (const oz::error &error) {
				return error.code() != ETIMEDOUT;
			}
			return 1;
		}
	END
	for width in 32 64; do
		build "$width" new.cpp program
		./program
	done
}

test_the_steps_for_scripts()
{
	cat >steps.lua <<-'END'
		local zone = assert(require("objzone").open(nil, { private = true }))
		zone:define("hero", { { "lock", "u32[4]" }, { "mutex", "u32" }, { "gold", "i32" }, { "at", "vec3" } })
		local hero = zone:new("hero")

		local _ <close> = zone:lock(hero, "mutex")
		assert(not pcall(zone.lock, zone, hero, "mutex", 0))

		zone:transaction(hero.lock, function() hero.gold = 1 return nil, "done" end)
		assert(hero.gold == 0)
		zone:transaction(hero.lock, function() hero.gold = 1 return true, "done" end)
		assert(hero.gold == 1)

		local at = hero.at
		hero.at = { 1, 2, 3 }
		assert(at.x == 0 and hero.at.x == 1)
	END
	lua32 steps.lua
	lua64 steps.lua
}

test_the_steps_for_the_command()
{
	objzone create both 1M
	objzone save both ./both
	is_refused 'zone:both' objzone stat both
	objzone show zone:both --live --all
	objzone show ./both
	objzone rm both
	is_refused "no zone 'both'" objzone stat zone:both
}

# In changes.rst a break is a term, and the comment under it names the test that follows its step.
test_every_break_has_its_test()
{
	awk '/^(Programs|Scripts|Threads|C\+\+|An) / { term = $0; getline; print $2 == "test:" ? $3 : "none for " term }' \
		"$top/Documentation/changes.rst" >names
	[ "$(wc -l <names)" -gt 20 ]
	while read -r name; do
		grep -rqE "^(test_|TEST.*[ (]|TEST.*__)$name(\\(\\)|\\))\$" "$top/selftests"
	done <names
}

run_tests promises
