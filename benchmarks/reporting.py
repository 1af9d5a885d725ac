"""How long the command itself keeps the user waiting."""

import os
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from measure import Command, medians, peak_megabytes, print_table, run, wall_seconds
from programs import BUILDS, REPOSITORY, Setup, build_app, build_call_tree, copy_with_gmon
from sampling import precise_clocks

SHORT_ROWS = 1_000


def race(setup: Setup, first: Command, second: Command, rounds: int) -> list[float]:
    commands = {"first": first, "second": second}
    ways = {name: partial(wall_seconds, c, setup.scratch) for name, c in commands.items()}
    return list(medians(ways, rounds).values())


def report(setup: Setup) -> None:
    files = copy_with_gmon(setup, build_app(setup, "sqlite").profiled)
    races = [([], [], setup.rounds), (["--format", "lines"], ["-l"], 1)]

    def rows() -> Iterator[list[str]]:
        for our_flags, gnu_flags, rounds in races:
            ours, gnu = ["report", *our_flags], ["gprof", "-b", *gnu_flags]
            our_time, gnu_time = race(setup, [setup.tool, *ours, *files], [*gnu, *files], rounds)
            yield [
                f"`{' '.join(ours)}`: {our_time:.3f} s",
                f"`{' '.join(gnu)}`: {gnu_time:.3f} s",
                f"{gnu_time / our_time:.1f}×",
            ]

    print_table("Reporting on SQLite's gmon.out", ["Ours", "GNU gprof", "Speed"], rows())


def warm(setup: Setup) -> None:
    manifest = REPOSITORY / "tests/fixtures/apps/sqlite/Cargo.toml"
    flags: Command = ["--manifest-path", manifest, "--target-dir", BUILDS / "sqlite"]
    words: Command = ["run", "--release", "--locked", *flags, "--", str(SHORT_ROWS)]

    def through_cargo(tool: Path) -> Command:
        return ["env", f"PATH={tool.parent}:{os.environ['PATH']}", "cargo", "gprof", *words]

    commands: dict[str, Command] = {"`cargo run --release`": ["env", "cargo", *words]}
    for clock, launcher in precise_clocks().items():
        commands[f"`cargo gprof run`, with {clock}"] = [*launcher, *through_cargo(setup.tool)]
    if setup.baseline:
        commands["The baseline"] = through_cargo(setup.baseline)
    ways = {name: partial(wall_seconds, it, setup.scratch) for name, it in commands.items()}
    for way in ways.values():
        way()
    cells = [f"{seconds:.3f} s" for seconds in medians(ways, setup.rounds).values()]
    print_table("A warm run of a short program", list(ways), [cells])


def scaling(setup: Setup) -> None:
    def with_functions(count: int) -> Command:
        folder = f"tree-{count}"
        run(setup.record([build_call_tree(count)], folder), setup.scratch)
        return [setup.tool, "report", f"{folder}/program", f"{folder}/gmon.out"]

    def with_files(count: int) -> Command:
        folder = setup.scratch / f"files-{count}"
        folder.mkdir()
        for number in range(1, count + 1):
            os.link(setup.scratch / "tree-10000/gmon.out", folder / f"gmon.out.{number}")
        return [setup.tool, "report", "tree-10000/program", folder]

    def row(name: str, small: Command, large: Command) -> list[str]:
        quick, slow = race(setup, small, large, setup.rounds)
        less, more = (peak_megabytes(command, setup.scratch) for command in (small, large))
        return [name, f"{quick:.3f} → {slow:.3f} s", f"{less:.0f} → {more:.0f} MB"]

    rows = [
        row("10,000 → 100,000 functions", with_functions(10_000), with_functions(100_000)),
        row("100 → 1,000 files", with_files(100), with_files(1_000)),
    ]
    print_table("Ten times the input", ["`report` on", "Time", "Peak memory"], rows)
