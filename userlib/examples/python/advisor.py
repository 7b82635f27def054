# SPDX-License-Identifier: MIT
"""advisor.py HOST: a script that reads a host's proxies, and has a function that the host calls."""
import os
import subprocess
import sys
import threading

import objzone

END_TURN, QUIT = range(2)


def tax_rate(city: str, people: int) -> int:
    return 0 if city == "Bergen" else people // 1000


def serve(zone: objzone.Zone, done: threading.Event) -> None:
    while not done.is_set():
        zone.serve(timeout=0.1)


def main() -> None:
    name, done = f"advisor-{os.getpid()}", threading.Event()
    with objzone.open(name, exclusive=True) as zone, subprocess.Popen([sys.argv[1], name]):
        zone.export("tax_rate", "i32(string, i32)", tax_rate)
        server = threading.Thread(target=serve, args=(zone, done))
        server.start()
        try:
            host, cities = zone.port("host"), zone.wait("cities", timeout=60)
            for turn in 1, 2:
                host.call(END_TURN)
                host.refresh(cities)
                print(f"turn {turn}:", ", ".join(
                    f"{city.name} has {city.gold}" for city in map(host.read, cities)))
            host.call(QUIT)
        finally:
            done.set()
            server.join()


if __name__ == "__main__":
    main()
