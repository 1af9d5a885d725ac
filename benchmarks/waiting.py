"""What it costs to record where threads wait."""

import resource
import statistics
from collections.abc import Iterator
from pathlib import Path

from measure import Command, print_table, run
from programs import HERE, Setup, build_app, compile_c
from slicing import READING, compare, stopwatch

HANDOVERS = 100_000
IDLE_SECONDS = 10


def cost_of_waits(setup: Setup, command: Command) -> list[str]:
    """Without waits and with them: for the program alone, and then with the command."""
    cells = []
    for timed in (stopwatch(command), command):
        ways = {"without": setup.record(timed, flags=["--no-waits"]), "with": setup.record(timed)}
        cells += compare(ways, setup.scratch, setup.rounds).cells(digits=3)
    return cells


def build_waits() -> Path:
    return compile_c(HERE / "waits.c", "waits", "-O2", "-pg", "-pthread")


def cost(setup: Setup) -> None:
    works: list[tuple[str, Command]] = [
        ("SQLite", [build_app(setup, "sqlite").profiled]),
        (f"Two threads, {HANDOVERS:,} handovers", [build_waits(), "handing", str(HANDOVERS)]),
    ]

    rows = ([name, *cost_of_waits(setup, command)] for name, command in works)
    header = ["Work", "The program, `--no-waits`", "With waits", "It and the command", "With waits"]
    print_table("Recording waits", header, rows)


def idle(setup: Setup) -> None:
    program = stopwatch([build_waits(), "idle", str(IDLE_SECONDS)])

    def children_seconds() -> float:
        usage = resource.getrusage(resource.RUSAGE_CHILDREN)
        return usage.ru_utime + usage.ru_stime

    def share_of_a_core(flags: Command) -> float:
        before = children_seconds()
        run(setup.record(program, flags=flags), setup.scratch)
        programs = float((setup.scratch / READING).read_text())
        return (children_seconds() - before - programs) / IDLE_SECONDS

    def cells() -> Iterator[str]:
        for flags in (["--no-waits"], []):
            shares = (share_of_a_core(flags) for _ in range(min(setup.rounds, 3)))
            yield f"{statistics.median(shares):.1%}"

    print_table("1,000 idle threads", ["`--no-waits`", "With waits"], [list(cells())])
