"""What `--latency` adds to a call, and how a run grows with the calls."""

from measure import Command, folder_megabytes, peak_megabytes, print_table
from programs import HERE, Setup, compile_c
from slicing import compare, stopwatch

CALLS = 10_000_000
TIMED = ["--latency", "^step$"]


def latency(setup: Setup) -> None:
    program = compile_c(HERE / "timed.c", "timed", "-O2", "-pg", "-mfentry")
    command: Command = [program, str(CALLS)]
    alone = stopwatch(command)
    ways: dict[str, Command] = {
        "Without the flag": setup.record(alone),
        "Its caller is timed": setup.record(alone, flags=["--latency", "^main$"]),
        "It is timed": setup.record(alone, flags=TIMED),
        "`uftrace record`": ["uftrace", "record", "--no-libcall", *command],
    }
    costs = compare(ways, setup.scratch, setup.rounds)
    added = [f"{(it - 1) * costs.seconds / CALLS * 1e9:+.1f} ns" for it in costs.ratios.values()]
    print_table("Timing a call", list(ways), [[f"{costs.seconds:.2f} s", *added]])

    def sizes(calls: int) -> list[str]:
        memory = peak_megabytes(setup.record([program, str(calls)], flags=TIMED), setup.scratch)
        folder = folder_megabytes(setup.scratch / "run")
        return [f"{calls:,}", f"{folder:.3f} MB", f"{memory:.1f} MB"]

    header = ["Calls", "Run folder", "Our peak memory"]
    print_table("Ten times the timed calls", header, map(sizes, [CALLS, 10 * CALLS]))
