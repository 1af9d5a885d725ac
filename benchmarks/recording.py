"""What it costs to record a program."""

import shutil
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from measure import (
    Command,
    cpu_seconds,
    folder_megabytes,
    medians,
    peak_megabytes,
    print_table,
    run,
    verdict,
)
from programs import HERE, Builds, Setup, build_app, build_call_storm, compile_c

STORM_CALLS = 100_000_000


def four_ways(setup: Setup, builds: Builds, arguments: Command) -> dict[str, float]:
    stopwatch = compile_c(HERE / "stopwatch.c", "stopwatch", "-O2")
    floor = compile_c(HERE / "floor.c", "floor.so", "-O2", "-shared", "-fPIC")
    shutil.copy(floor, setup.scratch)

    def timed(program: Path) -> Command:
        return [stopwatch, "seconds", program, *arguments]

    def read_stopwatch(command: Command) -> float:
        run(command, setup.scratch)
        return float((setup.scratch / "seconds").read_text())

    commands = {
        "plain": timed(builds.plain),
        "floor": ["env", "LD_PRELOAD=./floor.so", *timed(builds.profiled)],
        "ours": setup.record(timed(builds.profiled)),
        "glibc": timed(builds.profiled),
    }
    ways = {name: partial(read_stopwatch, command) for name, command in commands.items()}
    return medians(ways, setup.rounds)


def overhead(setup: Setup) -> None:
    storm, calls = build_call_storm(), str(STORM_CALLS)
    works = [
        ("SQLite", build_app(setup, "sqlite"), []),
        ("Lua", build_app(setup, "lua"), []),
        ("Call storm, 1 thread", storm, [calls, "1"]),
        ("Call storm, 2 threads", storm, [calls, "2"]),
    ]

    def rows() -> Iterator[list[str]]:
        for name, builds, arguments in works:
            seconds = four_ways(setup, builds, arguments)
            plain, floor, ours, glibc = seconds.values()
            share = (ours - floor) / (glibc - floor)
            yield [
                name,
                f"{plain:.2f} s",
                *(f"{time / plain:.2f}×" for time in (floor, ours, glibc)),
                f"{ours / floor:.2f}× {verdict(ours / floor <= 1.5)}",
                f"{share:.0%} {verdict(share <= 0.25)}",
            ]

    header = ["Work", "Plain build", "Floor", "Recorder", "glibc"]
    targets = ["Over the floor (≤ 1.5×)", "Of what glibc adds (≤ 25%)"]
    print_table("The program's CPU time", header + targets, rows())


def growth(setup: Setup) -> None:
    sqlite, lua = (build_app(setup, name).profiled for name in ("sqlite", "lua"))
    churn = compile_c(HERE / "churn.c", "churn", "-O2", "-pg", "-pthread")
    works = [
        ("SQLite", sqlite, 300_000),
        ("Lua", lua, 300_000),
        ("A process and a thread for each job", churn, 500),
    ]

    def sizes(program: Path, amount: int) -> tuple[float, float]:
        memory = peak_megabytes(setup.record([program, str(amount)]), setup.scratch)
        return folder_megabytes(setup.scratch / "run"), memory

    def rows() -> Iterator[list[str]]:
        for name, program, amount in works:
            pairs = list(zip(sizes(program, amount), sizes(program, 10 * amount), strict=True))
            cells = [f"{short:.2f} → {long:.2f} MB" for short, long in pairs]
            yield [name, *cells, verdict(all(long <= 2 * short for short, long in pairs))]

    header = ["Work", "Run folder", "Our peak memory", "At most 2×"]
    print_table("Ten times the work", header, rows())


def peers(setup: Setup) -> None:
    """On a fifth of the work, since uftrace writes 32 bytes for each call."""
    amount = "100000"
    apps = {"SQLite": build_app(setup, "sqlite"), "Lua": build_app(setup, "lua")}

    def rows() -> Iterator[list[str]]:
        for name, builds in apps.items():
            callgrind = ["valgrind", "--tool=callgrind", "--callgrind-out-file=callgrind.out"]
            commands: dict[str, Command] = {
                "plain": [builds.plain, amount],
                "ours": setup.record([builds.profiled, amount]),
                "uftrace": ["uftrace", "record", "--no-libcall", builds.profiled, amount],
                "callgrind": [*callgrind, builds.plain, amount],
            }
            ways = {way: partial(cpu_seconds, c, setup.scratch) for way, c in commands.items()}
            plain, *others = medians(ways, min(setup.rounds, 3)).values()
            cells = [f"{time:.2f} s ({time / plain:.1f}×)" for time in others]
            trace = folder_megabytes(setup.scratch / "uftrace.data")
            yield [name, f"{plain:.2f} s", *cells, f"{trace:,.0f} MB"]

    header = ["Work", "Plain build", "`cargo gprof exec`", "`uftrace record`", "Callgrind"]
    print_table("Other tools that count calls", [*header, "uftrace's trace"], rows())
