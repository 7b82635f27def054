# SPDX-License-Identifier: GPL-2.0
"""Fields, containers and buffers."""
import collections.abc
import copy
import errno
import gc
import os
import pickle
import random

import numpy
import objzone
from harness import raises


def names(guild):
    return [item.name for item in guild.bag]


def test_numbers_keep_their_range(zone):
    kinds = {f"{sign}{bits}": (-(sign == "i") << bits - 1, (1 << bits - (sign == "i")) - 1)
             for sign in "iu" for bits in (8, 16, 32, 64)}
    zone.define("numbers", {kind: kind for kind in [*kinds, "float", "double", "bool"]})
    numbers = zone.new("numbers", {"float": 0.5, "double": 0.1, "bool": True})
    assert (numbers.float, numbers.double, numbers.bool) == (0.5, 0.1, True)
    for kind, (least, most) in kinds.items():
        for fits, beyond in (least, least - 1), (most, most + 1):
            numbers[kind] = fits
            with raises(OverflowError):
                numbers[kind] = beyond
            assert numbers[kind] == fits
    for wrong in "1", None, [1]:
        with raises(TypeError):
            numbers.i32 = wrong
    with raises(OverflowError):
        numbers.i32 = 1.5
    with raises(AttributeError, "numbers has no field 'i33'"):
        numbers.i33 = 1


def test_each_kind_has_its_class(zone, guild):
    guild.motto, guild.job = "Sjö\udcff", "thief"
    guild.state, guild.home = {"wet", "cold"}, (1, 2, 3)
    guild.ally = guild.foe = guild
    guild.home.y += 1
    guild.grid[1][2] = 5
    assert (guild.motto, guild.job.name, guild.job) == ("Sjö\udcff", "thief", 1)
    assert guild.home == (1, 3, 3)
    assert guild.state.wet in guild.state and guild.state == 3
    assert guild.ally.foe == guild and {guild: 1}[guild.ally]
    assert guild.grid == [[0] * 3, [0, 0, 5]]
    assert guild.luck is None and guild.think is None
    guild.luck = 0
    assert guild.luck == 0
    assert isinstance(guild.bag, collections.abc.MutableSequence)
    assert isinstance(guild.dues, collections.abc.MutableMapping)
    with raises(TypeError, "cannot lead to"):
        guild.ally = zone.new("item")
    with raises(TypeError, "lock"):
        guild.mutex = 0


def test_a_union_has_the_member_that_its_tag_selects(zone):
    zone.define("order", {"what": "enum what<u8>{ rest, move }", "plot": "i32 when what = move"})
    order = zone.new("order")
    assert order.plot is None
    with raises(TypeError, "tag"):
        order.plot = 1
    order.what = "move"
    order.plot = 4
    assert zone.copy(zone.new("order", order)) == {"what": 1, "plot": 4}


def test_an_assignment_is_whole_or_nothing(zone, guild):
    before = zone.checksum()
    with raises(OverflowError, "at 'tags'"):
        guild.bag = [{"name": "new"}, {"tags": [1 << 20]}]
    with raises(TypeError, "has no field 'wieght'"):
        guild.bag.extend([{"name": "new"}, {"wieght": 1}])
    with raises(TypeError):
        guild.dues["smith"] = "three"
    with raises(TypeError):
        zone.new("item", {"name": 1})
    assert zone.checksum() == before and len(list(zone.objects())) == 1


def test_elements_act_as_pythons_own(zone, guild):
    bag = guild.bag
    anvil, nail, tongs = bag
    bag[0], bag[1] = bag[1], bag[0]
    assert names(guild) == ["nail", "anvil", "tongs"] and nail.tags == [7]
    popped = bag.pop(0)
    tongs.weight = 9
    assert (popped.name, popped.tags, bag[1].weight) == ("nail", [7], 9)
    bag.insert(0, popped)
    bag.sort(key=lambda item: -item.weight)
    tongs.name += "!"
    guild.bag += [bag[0]]
    assert names(guild) == ["tongs!", "anvil", "nail", "tongs!"]

    guild.best = bag[1]
    best, guild.best = guild.best, {"name": "other"}
    assert best.name == "anvil"


def test_an_element_that_is_put_back_is_attached_again(zone, guild):
    def swap(bag):
        bag[0], bag[2] = bag[2], bag[0]

    for change in (swap, lambda bag: bag.insert(0, bag.pop()), random.Random(1).shuffle,
                   lambda bag: bag.__setitem__(slice(None), bag[::-1]),
                   lambda bag: setattr(guild, "bag", sorted(bag, key=lambda item: item.name))):
        held = {item.name: item for item in guild.bag}
        change(guild.bag)
        for item in held.values():
            item.tags.append(1)
        assert all(item == held[item.name] for item in guild.bag)
    assert sorted(len(item.tags) for item in guild.bag) == [5, 5, 6]


def test_a_copy_is_no_alias(zone, guild):
    zone.define("chest", {"items": "i32", "pair": "pair<i8,i8>"})
    chest = zone.new("chest", {"items": 3, "pair": (1, 2)})
    assert pickle.loads(pickle.dumps(zone.copy(chest))).items == 3 and chest.pair == (1, 2)
    copy.deepcopy(guild.bag)[0].weight = 0
    assert guild.bag[0].weight == 3
    for refused in copy.copy, copy.deepcopy, pickle.dumps:
        with raises(TypeError, "zone.copy()"):
            refused(guild)


def test_no_buffer_is_given_that_a_transaction_may_free(zone, guild):
    other = zone.new("guild", {"scores": [1]})
    with zone.transaction(guild.lock):
        guild.scores.append(1)
        zone.free(other)
        for scores in guild.scores, other.scores:
            with raises(BufferError):
                numpy.asarray(scores)
    assert numpy.asarray(guild.scores).sum() == 1


def test_a_list_does_what_pythons_does(zone, guild):
    dice, model = random.Random(int(os.environ.get("SEED", 1))), zone.copy(guild.bag)
    for step in range(300):
        at, end = dice.randint(-5, 5), dice.randint(-5, 9)
        item = {"weight": step, "name": str(step), "tags": [step]}
        change = dice.choice([
            lambda it: it.insert(at, item), lambda it: it.append(item), lambda it: it.reverse(),
            lambda it: it.pop(at), lambda it: it.__delitem__(slice(at, end, 1 + step % 2)),
            lambda it: it.__setitem__(slice(at, end), [item, item]), lambda it: it.extend(it[:2]),
            lambda it: random.Random(step).shuffle(it), lambda it: it.remove(it[at])])
        results = []
        for it in guild.bag, model:
            try:
                results.append(change(it))
            except IndexError:
                results.append(IndexError)
        assert results[0] == results[1] and guild.bag == model, step


def test_maps_take_every_kind_of_key(zone, guild):
    guild.dues.update(smith=1, cooper=2)
    guild.dues["smith"] += 3
    guild.ranks.setdefault("smith", {}).tags.append(1)
    assert guild.dues == {"smith": 4, "cooper": 2} and 7 not in guild.dues
    assert [job.name for job in guild.ranks] == ["smith"] and guild.ranks.pop(2).tags == [1]
    with raises(KeyError):
        del guild.dues["nobody"]

    zone.define("cell", {"x": "i16", "y": "i16"})
    zone.define("board", {"cells": "map<cell,u64>"})
    board = zone.new("board", {"cells": {(1, -2): 2**64 - 1}})
    assert dict(board.cells) == {(1, -2): 2**64 - 1} and {"x": 1, "y": -2} in board.cells


def test_a_copy_keeps_the_bytes_that_no_field_has(zone):
    zone.define("part", [objzone.Field("known", "u8", offset=0)], size=4)
    zone.define("whole", {"parts": "part[2]"})
    whole = zone.new("whole")
    place = objzone._core.node_of(whole.parts[0]).place
    place.write_gaps(b"\0abc")
    whole.parts[1] = whole.parts[0]
    assert objzone._core.node_of(whole.parts[1]).place.read() == b"\0abc"


def test_a_rollback_puts_held_elements_back(zone, guild):
    anvil, nail, _ = guild.bag
    with raises(ZeroDivisionError), zone.transaction(guild.lock):
        del guild.bag[0]
        guild.bag.append({"name": "new"})
        new = guild.bag[-1]
        nail.weight = 1 // 0
    anvil.weight, nail.weight = 30, 10
    assert [item.weight for item in guild.bag] == [30, 10, 2]
    with raises(OSError, number=errno.ESTALE):
        new.name


def test_numpy_sees_numbers_in_place(zone, guild):
    guild.scores = numpy.arange(4)
    grid, scores = numpy.asarray(guild.grid), numpy.asarray(guild.scores)
    grid[1, 2] = 7
    scores *= 2
    assert (grid.shape, grid.dtype, guild.grid[1][2]) == ((2, 3), "i2", 7)
    assert guild.scores == [0, 2, 4, 6]
    guild.scores[0] = numpy.float32(5)

    for change in (lambda: guild.scores.append(1), lambda: zone.free(guild), guild.scores.clear,
                   lambda: setattr(guild, "scores", []), lambda: zone.restore(zone.snapshot())):
        with raises(BufferError):
            change()
    with raises(KeyError), zone.transaction(guild.lock):
        scores[:] = 0
        numpy.asarray(guild.bag[1].tags)[0] = 0
        raise KeyError
    assert list(scores) == [5, 2, 4, 6] and guild.bag[1].tags == [7]

    with memoryview(guild.bag[1].tags), raises(BufferError):
        del guild.bag[0]
    assert not numpy.asarray(zone.snapshot().find("smiths").scores).flags.writeable
    zone.close()
    assert scores.sum() == 17


def test_what_is_gone_is_an_error(zone, guild):
    other = zone.new("guild", {"bag": [{}]})
    guild.foe, item = other, other.bag[other.gold]
    zone.free(other)
    for use in (lambda: other.gold, lambda: item.name, lambda: guild.foe.gold,
                lambda: zone.free(other)):
        with raises(OSError, number=errno.ESTALE):
            use()
    assert not zone.alive(guild.foe) and "freed" in repr(other)

    bag = guild.bag
    zone.close()
    for use in lambda: guild.gold, lambda: len(bag), lambda: memoryview(bag), zone.names:
        with raises(OSError, number=errno.EBADF):
            use()


def test_a_script_that_closes_the_zone_in_a_conversion_gets_an_error(zone, guild):
    class Closer:
        def __index__(self):
            zone.close()
            gc.collect()
            return 1

    with raises(OSError, number=errno.EBADF):
        guild.gold = Closer()


def test_the_extension_survives_any_arguments(zone, guild):
    dice = random.Random(int(os.environ.get("SEED", 1)))
    root = objzone._core.node_of(guild).place
    places = [root, root.child("bag").child(0), root.child("bag").child(1).child("tags"),
              *(root.child(name) for name in dir(guild))]
    calls = [name for name in dir(root) if callable(getattr(root, name)) and name[0] != "_"
             and name != "move"]
    refusals = 0
    for _ in range(20000):
        args = dice.choices([None, -1, 0, 1, 2**32, 0.5, "name", b"", b"x" * 40,
                             dice.choice(places)], k=dice.randint(0, 1))
        try:
            result = getattr(dice.choice(places), dice.choice(calls))(*args)
            places += [result] * (isinstance(result, type(root)) and len(places) < 200)
        except (TypeError, OSError, OverflowError, RuntimeError, MemoryError):
            refusals += 1
    assert 0 < refusals < 20000
