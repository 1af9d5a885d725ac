"""What it costs to record a program."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path

from measure import Command, folder_megabytes, peak_megabytes, print_table
from programs import APPS, HERE, Builds, Setup, build_app, build_call_storm, compile_c
from slicing import compare, stopwatch

STORM_CALLS = 100_000_000


def overhead(setup: Setup) -> None:
    storm, calls = build_call_storm(), str(STORM_CALLS)
    works: list[tuple[str, Builds, Command]] = [
        *((app.title, build_app(setup, app.name), []) for app in APPS),
        ("Call storm, 1 thread", storm, [calls, "1"]),
        ("Call storm, 2 threads", storm, [calls, "2"]),
    ]

    def ways(builds: Builds, arguments: Command) -> Mapping[str, Command]:
        profiled = stopwatch([builds.profiled, *arguments])
        return {
            "Plain build": stopwatch([builds.plain, *arguments]),
            "Recorder": setup.record(profiled),
            "`--rate 250`": setup.record(profiled, flags=["--rate", "250"]),
            "`--no-fast-path`": setup.record(profiled, flags=["--no-fast-path"]),
        }

    rows = (
        [name, *compare(ways(builds, arguments), setup.scratch, setup.rounds).cells()]
        for name, builds, arguments in works
    )
    print_table("The program's CPU time", ["Work", *ways(storm, [])], rows)


def baseline(setup: Setup) -> None:
    """Each command records what it has built itself."""
    if not setup.baseline:
        return
    setups = {"Baseline": replace(setup, tool=setup.baseline), "Recorder": setup}

    def rows() -> Iterator[list[str]]:
        for app in APPS:
            ways = {"Plain build": stopwatch([build_app(setup, app.name).plain])}
            for name, one in setups.items():
                profiled = stopwatch([build_app(one, app.name).profiled])
                ways[name] = one.record(profiled, flags=["--rate", "250"])
            costs = compare(ways, setup.scratch, setup.rounds)
            before, now = (ratio - 1 for ratio in costs.ratios.values())
            yield [app.title, *costs.cells(digits=3), f"{now / before:.0%}"]

    header = ["Work", "Plain build", *setups, "Added, against the baseline"]
    print_table("Beside an earlier build, at `--rate 250`", header, rows())


def growth(setup: Setup) -> None:
    sqlite, lua = (build_app(setup, name).profiled for name in ("sqlite", "lua"))
    churn, recursion, workers = (
        compile_c(HERE / f"{name}.c", name, "-O1", "-pg", "-pthread")
        for name in ("churn", "recursion", "workers")
    )
    works = [
        ("SQLite", sqlite, 300_000),
        ("Lua", lua, 300_000),
        ("A process and a thread for each job", churn, 500),
        ("A recursion through two call sites", recursion, 10),
        ("16 threads that work and sleep by turns", workers, 300),
    ]

    def sizes(program: Path, amount: int) -> tuple[float, float]:
        memory = peak_megabytes(setup.record([program, str(amount)]), setup.scratch)
        return folder_megabytes(setup.scratch / "run"), memory

    def rows() -> Iterator[list[str]]:
        for name, program, amount in works:
            pairs = list(zip(sizes(program, amount), sizes(program, 10 * amount), strict=True))
            yield [name, *(f"{short:.2f} → {long:.2f} MB" for short, long in pairs)]

    print_table("Ten times the work", ["Work", "Run folder", "Our peak memory"], rows())


def peers(setup: Setup) -> None:
    """On a fifth of the work, since uftrace writes 32 bytes for each call.

    It patches the plain build: ours call hooks of their own, which it cannot replace.
    """

    def rows() -> Iterator[list[str]]:
        for app in APPS:
            builds, amount = build_app(setup, app.name), str(app.amount // 5)
            ways: dict[str, Command] = {
                "plain": [builds.plain, amount],
                "ours": setup.record([builds.profiled, amount]),
                "uftrace": ["uftrace", "record", "--no-libcall", "-P.", builds.plain, amount],
                "callgrind": ["valgrind", "--tool=callgrind", builds.plain, amount],
            }
            costs = compare(ways, setup.scratch, min(setup.rounds, 3))
            trace = folder_megabytes(costs.folders["uftrace"])
            yield [app.title, *costs.cells(digits=1), f"{trace:,.0f} MB"]

    header = ["Work", "Plain build", "`cargo gprof exec`", "`uftrace record`", "Callgrind"]
    print_table("Other tools that count calls", [*header, "uftrace's trace"], rows())
