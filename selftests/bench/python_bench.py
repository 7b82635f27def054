# SPDX-License-Identifier: GPL-2.0
"""A field of an object beside one of a ctypes.Structure, in turns. A rate is over the latter's."""
import ctypes
import statistics
import timeit

import objzone

ROUNDS, REPEATS = 15, 100_000


class Position(ctypes.Structure):
    _fields_ = [("x", ctypes.c_int32)]


class Unit(ctypes.Structure):
    _fields_ = [("gold", ctypes.c_int32), ("speed", ctypes.c_double), ("at", Position)]


with objzone.open(private=True) as zone:
    zone.define("position", {"x": "i32"})
    zone.define("unit", {"gold": "i32", "speed": "double", "at": "position"})
    units = zone.new("unit", {"gold": 1000, "speed": 1.5}), Unit(1000, 1.5)
    for statement in "unit.gold", "unit.speed", "unit.at.x", "unit.gold = 1000":
        timers = [timeit.Timer(statement, "unit = it", globals={"it": unit}) for unit in units]
        rounds = [[timer.timeit(REPEATS) for timer in timers] for _ in range(ROUNDS)]
        ours, theirs = (statistics.median(times) * 1e9 / REPEATS for times in zip(*rounds))
        print(f"{statement:18} {ours:7.0f} ns, ctypes {theirs:4.0f} ns, rate {theirs / ours:.2f}")
