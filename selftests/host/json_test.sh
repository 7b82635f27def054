#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# objzone export and import.

# The tests are found by their names.
# shellcheck disable=SC2317

# shellcheck source=selftests/host/harness.sh
. "$(dirname "$0")/harness.sh"
PATH=$built/x86_64:$PATH

script()
{
	PYTHONPATH=$built/x86_64/python "${PYTHON:-/usr/bin/python3}" -B -c "import objzone; $1"
}

make_world()
{
	script '
zone = objzone.open(local_zone=True, size=1 << 20, address=0x60000000)
zone.enum("job", ["warrior", "thief"], "u8")
zone.define("cell", [objzone.Field("x", "i16", offset=2)], size=4)
zone.define("key", {"x": "i16", "y": "i16"})
zone.define("item", {"weight": "i32", "name": "text"})
zone.define("hero", {
    "mutex": "mutex", "name": "string[8]", "gold": "u64", "job": "job", "speed": "float[4]", "home": "vec3",
    "friend": "native<hero>", "foe": "ref", "inside": "handle[3]", "bag": "list<item>", "dues": "map<text,i32>",
    "odd": "map<text,bool>", "seen": "map<key,job>", "ranks": "map<job,i8>", "maybe": "optional<handle>[2]",
    "order": "job", "loot": "i32 when order = thief", "cell": "cell", "think": "function", "wet": "bool:1"})
hero = zone.find_or_create("hero", "hero", {
    "name": "Sjö\udcff", "gold": 2**64 - 1, "job": "thief", "speed": [0.1, -0.0, float("nan"), 1e-45],
    "bag": [(1, "nail\x1b[0m\0"), (2, "\udcfe")], "dues": {"smith": 3, "": 4}, "odd": {"\0": True},
    "seen": {(1, 2): "thief"}, "ranks": {"thief": 1, 9: 2}, "order": "thief", "loot": 5, "wet": True,
    "think": zone.import_("think", "void()")})
hero.friend, hero.foe = zone.new("hero", arena=zone.new_arena()), zone.new("item")
hero.inside = [zone.handle(hero, "gold"), zone.handle(hero.bag[1], "weight"), 0xfff00]
hero.maybe[0] = hero
objzone._core.node_of(hero.cell).place.write_gaps(b"ab\0\0")
zone.publish("items", zone.new_array("item", 2))
zone.free(hero.foe)
zone.save("world", label="Turn 1")'
	objzone export ./world >world.json
}

# edit FILTER: $h stands for the hero's id.
edit()
{
	jq ".names.hero as \$h | $1" world.json | objzone import - edited
}

# refuses TEXT FILTER
refuses()
{
	rm -f edited
	edit "$2" 2>&1 | grep -F -- "$1"
	[ ! -e edited ]
}

test_with_no_edit_there_is_no_difference()
{
	make_world
	for save in world "$top"/selftests/saves/v[123]{,-containers,-layers,-log,-kinds-*}.ozs; do
		[ -e "$save" ] || continue
		objzone export "$save" >once.json
		objzone import once.json again
		objzone diff "$save" again
		[ "$(objzone checksum "$save")" = "$(objzone checksum again)" ]
		objzone export again | jq 'del(.frame)' | cmp - <(jq 'del(.frame)' once.json)
	done
}

test_it_is_readable_and_inert()
{
	make_world
	jq -e '.label == "Turn 1" and (.objects[.names.hero].value | .job == "thief" and .speed[0] == 0.1 and
		.gold == "18446744073709551615" and .think == "think" and .ranks.thief == 1 and (.friend | test("^hero#")))' world.json
	[ "$(grep -c $'\e' world.json)" = 0 ]
}

test_a_file_as_editors_save_it_gives_the_same()
{
	make_world
	{ printf '\xef\xbb\xbf'; sed 's/$/\r/' world.json; } >windows.json
	objzone import windows.json again
	objzone diff ./world again
	iconv -f UTF-8 -t UTF-16 world.json | objzone import - wide 2>&1 | grep 'save it as UTF-8'
}

# shellcheck disable=SC2016
test_values_containers_and_objects_can_be_edited()
{
	make_world
	edit '.objects.dragon = { type: "hero", value: { name: "Fafnir", friend: $h } } | .names.boss = "dragon" |
		.objects.blob = { bytes: "0102", zeros: 2, alignment: 64 } | .objects[.names.items].value += [{ weight: 8 }] |
		del(.objects[.objects[$h].value.friend]) |
		.objects[$h].value |= (.friend = "dragon" | .job = "warrior" | .inside[1] = "blob" | .bag += [range(99) | { weight: . }] |
			del(.dues.smith) | .dues.cooper = 7 | .order = "warrior" | del(.loot))'
	script '
zone = objzone.load("edited", local_zone=True)
hero = zone.find("hero")
assert (hero.friend.name, hero.friend.friend, hero.friend) == ("Fafnir", hero, zone.find("boss"))
assert (hero.job, hero.bag[-1].weight, hero.dues, hero.loot) == (0, 98, {"": 4, "cooper": 7}, None)
assert len(list(zone.objects("hero"))) == 2 and zone.find("items")[2].weight == 8
assert zone.handle(hero.inside[1]) % 64 == 1'
	[ "$(objzone check edited --json | jq -c '[.problems[].kind]')" = '["dangling"]' ]
}

# shellcheck disable=SC2016
test_a_mistake_is_refused_with_its_path()
{
	make_world
	refuses '.value.bag[1].wieght: type '"'item'"' has no such field' '.objects[$h].value.bag[1].wieght = 1'
	refuses '.value.ranks.thief: 300 does not fit' '.objects[$h].value.ranks.thief = 300'
	refuses '.value.job: ' '.objects[$h].value.job = "theif"'
	refuses '.value.gold: a value of kind u64 has to be a number' '.objects[$h].value.gold = true'
	refuses '.value.friend: this link dangles' 'del(.objects[.objects[$h].value.friend])'
	refuses '.value.friend: a ptr64<hero> cannot lead' '.objects[$h].value.friend = .names.items'
	refuses '.value.inside[1]: this link dangles' '.objects[$h].value.bag += [range(999) | {}]'
	refuses '.value.loot: this is a member of a union' '.objects[$h].value.order = "warrior"'
	refuses '.value.ranks.1: this key is a duplicate' '.objects[$h].value.ranks["1"] = 1'
	refuses '.value.home: this has to have 3 elements' '.objects[$h].value.home = [1]'
	refuses 'names.boss: this link dangles' '.names.boss = "dragon"'
	refuses 'objects.big: the zone has no room' '.objects.big = { zeros: 1048000 }'
	refuses 'frame: this has been changed' '.frame.zlib |= .[2:]'
	refuses 'size: a zone cannot become smaller' '.size = 65536'
	objzone import world.json ./world.json 2>&1 | grep 'would replace'
	refuses 'nmaes: there is no such key' '.nmaes = {}'
	sed 's/"weight": 2,/&&/' world.json | objzone import - edited 2>&1 | grep '\.bag\[1\]\.weight: line .*duplicate'
	yes '[' | head -n 5000 | objzone import - edited 2>&1 | grep 'nested more than'
}

run_tests json
