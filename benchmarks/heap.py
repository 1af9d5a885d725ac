"""What `--heap` costs."""

import re
from pathlib import Path

from measure import Command, Failed, folder_megabytes, peak_megabytes, print_table, run
from programs import APPS, Setup, build_app, build_for_heap
from slicing import compare

SYN = next(app for app in APPS if app.name == "syn")


def heap(setup: Setup) -> None:
    builds = build_app(setup, SYN.name)
    with_mimalloc = build_for_heap(setup, SYN.name, "mimalloc")
    beside_heaptrack(setup, builds.plain, builds.profiled, with_mimalloc)
    growth(setup, builds.profiled)


def beside_heaptrack(setup: Setup, plain: Path, profiled: Path, with_mimalloc: Path) -> None:
    ways: dict[str, Command] = {
        "Plain build": [plain],
        "`--heap`": setup.record([profiled], flags=["--heap"]),
        "`--heap`, with mimalloc": setup.record([with_mimalloc], flags=["--heap"]),
        "heaptrack": ["heaptrack", "--output", "trace", plain],
    }
    costs = compare(ways, setup.scratch, min(setup.rounds, 3))
    *ours, theirs = (ratio - 1 for ratio in costs.ratios.values())
    *our_folders, their_folder = (costs.folders[name] for name in costs.ratios)
    summary = run(["heaptrack_print", *their_folder.glob("trace.*")], their_folder)

    def counts(title: str, measure: str, their_words: str) -> list[str]:
        found = [our_count(setup, folder, measure) for folder in our_folders]
        return [title, "", *(f"{n:,}" for n in [*found, heaptracks_count(summary, their_words)])]

    rows = [
        ["CPU time, the tool's included", *costs.cells(digits=1)],
        ["Added, against heaptrack", "", *(f"{added / theirs:.0%}" for added in [*ours, theirs])],
        counts("Allocations", "allocations", "calls to allocation functions"),
        counts("Temporary allocations", "temporary", "temporary memory allocations"),
    ]
    print_table("The heap, beside heaptrack", ["syn", *ways], rows)


def our_count(setup: Setup, folder: Path, measure: str = "allocations") -> int:
    report: Command = [setup.tool, "report", "run", f"--measure={measure}", "--format=folded"]
    return sum(int(line.rsplit(" ", 1)[1]) for line in run(report, folder).splitlines())


def heaptracks_count(summary: str, words: str) -> int:
    found = re.search(rf"^{words}: (\d+)", summary, re.MULTILINE)
    if not found:
        raise Failed(f"heaptrack_print gave no {words}:\n{summary[-500:]}")
    return int(found[1])


def growth(setup: Setup, program: Path) -> None:
    def row(amount: int) -> list[str]:
        command = setup.record([program, str(amount)], flags=["--heap"])
        memory = peak_megabytes(command, setup.scratch)
        # The folder's copy of the program would hide all else.
        stored = folder_megabytes(setup.scratch / "run") - program.stat().st_size / 1e6
        return [
            f"{our_count(setup, setup.scratch):,}",
            f"{stored:.2f} MB",
            f"{memory:.1f} MB",
        ]

    header = ["Allocations by syn", "Run folder, without the program", "Our peak memory"]
    print_table("Ten times the allocations", header, map(row, [SYN.amount // 10, SYN.amount]))
