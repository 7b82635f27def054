# SPDX-License-Identifier: GPL-2.0
"""harness.py FILE...: run each function named test_* on a keeper's zone and a local one, as TAP."""
import contextlib
import faulthandler
import inspect
import os
import runpy
import sys
import tempfile
import traceback

import objzone


@contextlib.contextmanager
def raises(kind, text="", number=None):
    try:
        yield
    except kind as error:
        said = " ".join([str(error), *getattr(error, "__notes__", [])])
        assert text in said and number in (None, getattr(error, "errno", None)), said
    else:
        raise AssertionError(f"there was no {kind.__name__}")


def define_guild(zone):
    zone.enum("job", ["warrior", "thief", "smith"], "u8")
    zone.flags("state", ["wet", "cold"])
    zone.define("item", [("weight", "i32"), ("name", "text"), ("tags", "list<i16>")])
    zone.define("guild", {
        "lock": "txlock", "mutex": "mutex", "gold": "i64", "motto": "string[8]", "job": "job",
        "state": "state", "home": "vec3", "ally": "handle<guild>", "foe": "ref<guild>",
        "bag": "list<item>", "dues": "map<text,i32>", "ranks": "map<job,item>", "best": "item",
        "grid": "i16[2][3]", "scores": "list<float>", "luck": "optional<i32>", "think": "function",
    })
    return zone.find_or_create("smiths", "guild", {"gold": 100, "bag": [
        {"weight": 3, "name": "anvil"}, {"weight": 1, "name": "nail", "tags": [7]}, (2, "tongs")]})


def run(test, kind):
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        with objzone.open(size=16 << 20, **{kind: True}) as zone:
            wants_guild = "guild" in inspect.signature(test).parameters
            test(zone, define_guild(zone)) if wants_guild else test(zone)


def main():
    faulthandler.enable()
    cases = [(f"{os.path.basename(path)[:-8]}.{kind}.{name[5:]}", test, kind)
             for path in sys.argv[1:] for name, test in runpy.run_path(path).items()
             for kind in ("private", "local_zone")
             if name.startswith("test_") and not ("shared__" in name and kind == "local_zone")]
    print(f"1..{len(cases)}", flush=True)
    failures = 0
    for number, (name, test, kind) in enumerate(cases, 1):
        faulthandler.dump_traceback_later(300, exit=True)
        try:
            run(test, kind)
        except Exception:
            failures += 1
            print("# " + traceback.format_exc().replace("\n", "\n# ") + "\nnot ", end="")
        print(f"ok {number} {name}", flush=True)
    return bool(failures)


if __name__ == "__main__":
    sys.exit(main())
