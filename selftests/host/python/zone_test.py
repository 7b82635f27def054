# SPDX-License-Identifier: GPL-2.0
"""Objects, locks, saves, rewinding, linking, and other threads and processes."""
import asyncio
import concurrent.futures
import contextlib
import errno
import multiprocessing
import operator
import os
import pickle
import signal
import subprocess
import sys
import threading
import time

import objzone
from harness import raises

TOP, BUILT = os.getcwd(), os.path.abspath(os.environ.get("BUILD", "build"))


def test_objects_have_names_owners_and_handles(zone, guild):
    arena = zone.new_arena()
    items = zone.new_array("item", 2, arena=arena)
    items[1].weight = 5
    zone.publish("items", items)
    assert zone.names().keys() == {"items", "smiths"} and zone.type_of(items) == "item[]"
    assert (zone.owner(items), zone.owner(guild)) == (arena, None)
    assert zone.owner(zone.new("item", owned=True)) == zone.client_id()
    assert zone.get(zone.handle(items[1], "weight")) == 5
    assert zone.object(zone.handle(guild)) == guild
    assert list(zone.objects("guild")) == [guild] and len(zone.new_array("item", 0)) == 0
    assert zone.define(*zone.type("item")[:2]) == "item"

    zone.free_arena(arena)
    with raises(KeyError):
        zone.find("items")
    with raises(TimeoutError):
        zone.wait("items", timeout=0)
    with raises(OSError, "differs", errno.EPROTOTYPE):
        zone.define("item", {"weight": "i8"})
    with raises(FileNotFoundError):
        objzone.load("nothing", private=True)
    with raises(TypeError, "no option 'privat'"):
        objzone.open(privat=True)


def test_a_save_of_an_earlier_release_is_read(zone):
    with objzone.load(f"{TOP}/selftests/saves/v2-kinds-cxx.ozs", local_zone=True) as old:
        assert all(old.copy(each) for each in old.names().values()) and old.names()


def test_a_migration_runs_its_hooks(zone):
    zone.define("hero", {"hp": "i32", "level": "i32", "friend": "handle<hero>"})
    hero = zone.find_or_create("hero", "hero", {"hp": 7, "level": 2})
    hero.friend = hero
    zone.save("save", label="Turn 1")
    schema, kept = objzone.open(local_zone=True), []
    schema.define("hero", [("health", "i64"), ("mana", "i32", 50), ("xp", "i32"),
                           ("friend", "handle<hero>"), ("rival", "ref<hero>")])
    renames = [objzone.rename("hero", "hp", to="health"), objzone.rename("hero", "level")]

    def convert(old, new, migration):
        new.xp, new.rival = 100 * old.level, old.friend
        kept.append(old)
        assert migration.migrated(old) == new

    with objzone.load("save", local_zone=True, schema=schema, renames=renames,
                      convert=convert) as new:
        hero = new.find("hero")
        assert new.copy(hero) == dict(health=7, mana=50, xp=200, friend=hero, rival=hero)
    assert objzone.label("save") == b"Turn 1" and schema.new("hero").mana == 50
    with raises(OSError, number=errno.EBADF):
        kept[0].hp
    with raises(ZeroDivisionError):
        objzone.load("save", local_zone=True, schema=schema, renames=renames,
                     finish=lambda _: 1 / 0)
    with raises(OSError, "level"):
        objzone.load("save", local_zone=True, schema=schema, renames=renames[:1])


def test_a_restore_rewinds_what_is_held(zone, guild):
    copy, before = zone.snapshot(), zone.checksum()
    guild.gold, guild.foe = 0, zone.new("guild")
    foe = guild.foe
    assert zone.changes_since(copy) == ([foe], [], [guild])
    zone.restore(copy, replay=True)
    assert (guild.gold, zone.checksum(), zone.alive(foe)) == (100, before, False)

    guild.ally = copy.find("smiths")
    old, copy = copy.find("smiths"), zone.snapshot(copy)
    assert guild.ally == guild and copy.find("smiths").ally.gold == 100
    with raises(OSError, number=errno.EBADF):
        old.gold
    with raises(OSError, number=errno.EROFS):
        copy.find("smiths").gold = 1


def test_a_ref_that_a_replay_gives_to_another_type_is_stale(zone):
    zone.define("one", {"a": "i32"})
    zone.define("other", {"b": "i32"})
    copy, one = zone.snapshot(), zone.new("one")
    assert one.a == 0
    zone.restore(copy, replay=True)
    other = zone.new("other")
    assert objzone._core.node_of(other).place.ref == objzone._core.node_of(one).place.ref
    with raises(OSError, number=errno.ESTALE):
        one.a


def test_linked_functions_take_every_kind(zone, guild):
    zone.export("move", "vec3( ref,string , vec3)", lambda it, why, by: [it.gold, len(why), by.z])
    zone.export("fail", "void()", lambda: {}["key"])
    zone.export_variable("gold", guild, "gold")
    guild.think = zone.import_("move")
    zone.import_("gold").value += 1
    assert guild.think(guild, "åå", (1, 2, 3)) == [101, 2, 3]
    with raises(OSError, "KeyError: 'key'"):
        zone.import_("fail")()
    with raises(TypeError, "takes 3 arguments"):
        guild.think()

    zone.withdraw("move")
    assert not guild.think.bound
    with raises(OSError, "'move'", errno.ENOLINK):
        zone.link()
    zone.export("close", "void()", zone.close)
    with raises(OSError, "in use"):
        zone.import_("close")()


def test_threads_wait_without_the_gil(zone, guild):
    def trade():
        for _ in range(200):
            with zone.transaction(guild.lock):
                guild.gold += 1
            with zone.lock(guild.mutex):
                guild.dues["smith"] = guild.dues.get("smith", 0) + 1

    threads = [threading.Thread(target=trade) for _ in range(3)]
    for step in threading.Thread.start, threading.Thread.join:
        list(map(step, threads))
    assert (guild.gold, guild.dues["smith"]) == (700, 600)


def test_threads_pop_each_element_once(zone, guild):
    guild.scores, interval = range(2000), sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    with concurrent.futures.ThreadPoolExecutor(4) as pool:
        assert sorted(pool.map(lambda _: guild.scores.pop(), range(2000))) == list(range(2000))
    sys.setswitchinterval(interval)


def test_a_task_cannot_join_one_that_awaits_in_a_transaction(zone, guild):
    other = zone.new("guild")

    async def spend():
        guild.gold -= 1

    async def trade():
        with zone.transaction(guild.lock):
            await asyncio.create_task(spend())
            assert guild.gold == 99
            raise KeyError

    async def meddle():
        assert "thief" not in other.ranks
        for change in (lambda: setattr(other, "gold", 5), lambda: other.scores.append(1),
                       lambda: zone.new("item"), zone.new_arena,
                       zone.transaction(other.lock).__enter__):
            with raises(RuntimeError, "another task"):
                change()

    async def play():
        return await asyncio.gather(trade(), meddle(), return_exceptions=True)

    traded, meddled = asyncio.run(play())
    assert isinstance(traded, KeyError) and meddled is None and guild.gold == 100
    with zone.transaction(other.lock):
        other.gold = 5
    assert other.gold == 5


def test_a_transaction_on_two_locks_is_one(zone, guild):
    other = zone.new("guild")
    with zone.transaction(guild.lock), zone.transaction(other.lock):
        guild.gold, other.gold = 70, 30
    with raises(KeyError), zone.transaction(guild.lock), zone.transaction(other.lock):
        guild.gold = other.gold = 1
        raise KeyError
    with raises(KeyError), zone.transaction(guild.lock):
        with zone.transaction(other.lock):
            guild.gold = other.gold = 2
        raise KeyError
    with raises(OSError, "aborted under another"), zone.transaction(guild.lock):
        guild.gold = 3
        with raises(KeyError), zone.transaction(other.lock):
            raise KeyError
    assert (guild.gold, other.gold) == (70, 30)
    other.gold = 5
    assert sorted(its.gold for its in zone.snapshot().objects("guild")) == [5, 70]


def test_a_transaction_is_not_committed_while_a_task_keeps_it_open(zone, guild):
    other = zone.new("guild")

    async def pay():
        with zone.transaction(other.lock):
            other.gold = 7
            await asyncio.sleep(0)

    async def play():
        with raises(RuntimeError, "still open"), zone.transaction(guild.lock):
            guild.gold = 1
            task = asyncio.create_task(pay())
            await asyncio.sleep(0)
        with raises(OSError, "aborted under another"):
            await task

    had = other.gold
    asyncio.run(play())
    assert (guild.gold, other.gold) == (100, had)
    with zone.transaction(guild.lock, timeout=0), zone.transaction(other.lock, timeout=0):
        pass


def test_a_generator_that_is_closed_in_a_transaction_says_so(zone, guild):
    def haggle():
        with zone.transaction(guild.lock):
            guild.gold = 1
            yield

    script = haggle()
    next(script)
    with raises(RuntimeError, "generator"):
        script.close()
    assert guild.gold == 100


def while_another_thread(repeat, check):
    interval, is_over = sys.getswitchinterval(), threading.Event()

    def loop():
        while not is_over.is_set():
            repeat()

    sys.setswitchinterval(1e-5)
    with concurrent.futures.ThreadPoolExecutor(1) as pool:
        looping = pool.submit(loop)
        try:
            for _ in range(100):
                check()
                time.sleep(0.0005)
        finally:
            is_over.set()
            sys.setswitchinterval(interval)
        looping.result()


def test_elements_are_back_in_place_when_a_rollback_releases_its_lock(zone, guild):
    guild.bag = [[weight] for weight in range(300)]
    bag = guild.bag
    held = list(bag)

    def fail():
        with contextlib.suppress(KeyError), zone.transaction(guild.lock):
            bag.pop(0)
            raise KeyError
        time.sleep(0.001)

    def check():
        with zone.transaction(guild.lock):
            assert held[-2].weight == 298

    while_another_thread(fail, check)


def test_each_call_on_a_container_is_one_step(zone, guild):
    guild.scores = range(20)
    scores, dues = guild.scores, guild.dues

    def change():
        scores.sort()
        scores.reverse()
        dues.update({str(number): 1 for number in range(20)})
        dues.clear()

    def check():
        length = len(scores)
        scores.append(1)
        assert len(scores) == length + 1 and scores[-1] >= 0 and scores.count(19) == 1
        assert len(dues) in (0, 20) and len(list(dues)) in (0, 20)

    while_another_thread(change, check)


def test_an_element_that_is_put_back_is_attached_or_else_a_copy(zone, guild):
    tongs = guild.bag.pop()
    with raises(KeyError), zone.transaction(guild.lock):
        guild.bag.append(tongs)
        raise KeyError
    assert tongs.name == "tongs" and len(guild.bag) == 2
    guild.bag += [tongs]
    tongs.weight = 50
    assert guild.bag[2].weight == 50


def test_a_rollback_returns_elements_that_two_lists_have_traded(zone, guild):
    zone.define("hero", {"bag": "list<item>", "worn": "list<item>"})
    hero = zone.new("hero", {"bag": [[1]], "worn": [[2]]})
    packed, worn = hero.bag[0], hero.worn[0]
    with raises(KeyError), zone.transaction(guild.lock):
        hero.worn.append(hero.bag.pop())
        hero.bag.append(hero.worn.pop(0))
        raise KeyError
    packed.weight, worn.weight = 10, 20
    assert [items[0].weight for items in zone.copy(hero).values()] == [10, 20]


def test_an_array_of_objects_equals_only_itself(zone, guild):
    one, other = zone.new_array("item", 2), zone.new_array("item", 2)
    zone.publish("one", one)
    assert one != other and one == zone.find("one") and len({one, other, zone.find("one")}) == 2
    assert one == zone.copy(other)


def test_enums_can_be_pickled(zone, guild):
    guild.state, guild.ranks = "wet|cold", {"thief": [5]}
    for value in guild.job, guild.state, guild.ranks:
        assert pickle.loads(pickle.dumps(value)) == value
    assert pickle.loads(pickle.dumps(guild.job)) is guild.job


def test_shared__a_child_has_no_part_in_its_parents_transaction(zone, guild):
    other = zone.new("guild")

    def work():
        with zone.transaction(other.lock):
            other.scores.append(2)
        memoryview(other.scores).release()
        zone.close()

    with zone.transaction(guild.lock):
        child = multiprocessing.get_context("fork").Process(target=work)
        child.start()
        child.join()
    assert child.exitcode == 0 and other.scores == [2]


def test_a_child_goes_on_with_a_local_zones_transaction(zone):
    with objzone.open(local_zone=True) as local:
        local.define("bank", {"lock": "txlock", "gold": "i32"})
        bank = local.new("bank")
        guard = local.transaction(bank.lock)

        def roll_back():
            guard.__exit__(KeyError, None, None)
            assert bank.gold == 0

        with guard:
            bank.gold = 5
            child = multiprocessing.get_context("fork").Process(target=roll_back)
            child.start()
            child.join()
        assert child.exitcode == 0 and bank.gold == 5


def test_ctrl_c_leaves_no_lock_held(zone, guild):
    previous = signal.signal(signal.SIGALRM, signal.default_int_handler)
    for _ in range(200):
        with contextlib.suppress(KeyboardInterrupt):
            signal.setitimer(signal.ITIMER_REAL, 0.0005)
            for _ in range(1000):
                with zone.lock(guild.mutex, timeout=0), zone.transaction(guild.lock, timeout=0):
                    guild.gold += 1
            signal.setitimer(signal.ITIMER_REAL, 0)
    signal.signal(signal.SIGALRM, previous)
    assert guild.gold > 100


def test_ctrl_c_ends_a_wait(zone):
    previous = signal.signal(signal.SIGALRM, signal.default_int_handler)
    with raises(KeyboardInterrupt):
        signal.setitimer(signal.ITIMER_REAL, 0.05)
        zone.wait("never")
    signal.signal(signal.SIGALRM, previous)


def test_shared__a_killed_holder_is_rolled_back_and_reported(zone, guild):
    def die():
        with zone.lock(guild.mutex), zone.transaction(guild.lock):
            guild.bag.clear()
            os.kill(os.getpid(), signal.SIGKILL)

    child = multiprocessing.get_context("fork").Process(target=die)
    child.start()
    child.join()
    with zone.transaction(guild.lock):
        assert len(guild.bag) == 3
    with raises(OSError, number=errno.EOWNERDEAD), zone.lock(guild.mutex):
        pass
    with zone.lock(guild.mutex, repair=lambda: None) as guard:
        assert guard.repaired


def test_shared__objects_go_to_workers_and_back(zone, guild):
    guild.ally = guild
    for method in "fork", "spawn":
        with multiprocessing.get_context(method).Pool(1, maxtasksperchild=1) as pool:
            items = zone.new_array("item", 1)
            pool.apply(operator.setitem, (items, 0, {"weight": 4}))
            assert items[0].weight == 4
            pool.apply(setattr, (guild, "motto", method))
            assert pool.map(operator.attrgetter("ally"), [guild], chunksize=1) == [guild]
            assert guild.motto == method


def test_shared__a_script_is_a_host(zone):
    zone.define("view", {"proxy": "proxy", "health": "i32"})
    view, front = zone.new("view"), objzone.open_fd(zone.share())
    port, theirs = zone.port("host"), front.port("host")
    port.serve()

    def serve():
        for _ in range(3):
            if request := port.receive(fill=lambda it: setattr(it, "health", it.health + 1)):
                port.reply(request, request.op + 1, request.data.upper())

    host = threading.Thread(target=serve)
    host.start()
    seen = front.object(zone.handle(view))
    assert [theirs.read(seen).health, theirs.read(seen.proxy).health] == [1, 1]
    zone.mark(view)
    assert theirs.read(seen) == {"health": 2} and theirs.call(4, b"hi")[:2] == (5, b"HI")
    host.join()


def test_shared__the_advisor_serves_a_host_of_each_width(zone):
    for arch in "x86_64", "i386":
        assert subprocess.check_output(
            [sys.executable, f"{TOP}/userlib/examples/python/advisor.py",
             f"{BUILT}/{arch}/examples/python/host"], text=True
        ).endswith("turn 2: Visby has 1280, Riga has 720, Bergen has 0\n")


def test_shared__the_manuals_example_runs(zone):
    assert subprocess.check_output([sys.executable, f"{BUILT}/manual/guild.py"], text=True) == \
        "3 ['anvil', 'nail']\n"
