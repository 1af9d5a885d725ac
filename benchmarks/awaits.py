"""What it costs to follow async tasks."""

from pathlib import Path

from measure import Command, folder_megabytes, peak_megabytes, print_table, run
from programs import BUILDS, REPOSITORY, Setup
from slicing import compare, stopwatch
from waiting import cost_of_waits

MESSAGES = 400_000
MESSAGES_A_SECOND = 200_000
TASKS = 100_000


def awaits(setup: Setup) -> None:
    flags: Command = ["--locked", "--bin", "traffic", "--target-dir", BUILDS / "awaits"]
    project = REPOSITORY / "tests/fixtures/awaits"
    program = Path(run([setup.tool, "build", *flags], project).strip())
    messages(setup, program)
    tasks(setup, program)


def messages(setup: Setup, program: Path) -> None:
    def rally(work: int) -> Command:
        return [program, "rally", str(MESSAGES), str(work)]

    def seconds(work: int) -> float:
        way = setup.record(stopwatch(rally(work)), flags=["--no-waits"])
        return compare({"alone": way}, setup.scratch, 3).seconds

    bare, trial = seconds(0), 1000
    work = round(trial * (MESSAGES / MESSAGES_A_SECOND - bare) / (seconds(trial) - bare))
    works = [(f"{MESSAGES_A_SECOND:,} a second", rally(work)), ("With no work", rally(0))]
    rows = ([name, *cost_of_waits(setup, command)] for name, command in works)
    header = [
        "Messages",
        "The program, `--no-waits`",
        "With awaits",
        "It and the command",
        "With awaits",
    ]
    print_table(f"Two tasks that pass a message back and forth {MESSAGES:,} times", header, rows)


def tasks(setup: Setup, program: Path) -> None:
    def row(count: int, seconds: int) -> list[str]:
        command = setup.record([program, "crowd", str(count), str(seconds)])
        memory = peak_megabytes(command, setup.scratch)
        folder = folder_megabytes(setup.scratch / "run")
        return [f"{count:,}", f"{seconds} s", f"{folder:.2f} MB", f"{memory:.0f} MB"]

    rows = (row(*it) for it in [(TASKS // 100, 2), (TASKS, 2), (TASKS, 20)])
    print_table(
        "Tasks that sleep a second at a time",
        ["Tasks", "Run", "Run folder", "Our peak memory"],
        rows,
    )
