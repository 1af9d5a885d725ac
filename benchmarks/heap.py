"""What `--heap` costs."""

import re
from pathlib import Path

from measure import Command, Failed, folder_megabytes, peak_megabytes, print_table, run
from programs import APPS, Setup, build_app
from slicing import compare

SYN = next(app for app in APPS if app.name == "syn")


def heap(setup: Setup) -> None:
    builds = build_app(setup, SYN.name)
    beside_heaptrack(setup, builds.plain, builds.profiled)
    growth(setup, builds.profiled)


def beside_heaptrack(setup: Setup, plain: Path, profiled: Path) -> None:
    ways: dict[str, Command] = {
        "Plain build": [plain],
        "`--heap`": setup.record([profiled], flags=["--heap"]),
        "heaptrack": ["heaptrack", "--output", "trace", plain],
    }
    costs = compare(ways, setup.scratch, min(setup.rounds, 3))
    ours, theirs = (ratio - 1 for ratio in costs.ratios.values())
    our_folder, their_folder = (costs.folders[name] for name in costs.ratios)
    counts = [our_allocations(setup, our_folder), heaptracks_allocations(their_folder)]
    rows = [
        [
            "CPU time, the tool's included",
            *costs.cells(digits=1),
            f"{ours / theirs:.0%} of its cost",
        ],
        ["Allocations", "", *(f"{n:,}" for n in counts), f"{counts[0] - counts[1]:+,}"],
    ]
    print_table("The heap, beside heaptrack", ["syn", *ways, "Ours against it"], rows)


def our_allocations(setup: Setup, folder: Path) -> int:
    report: Command = [setup.tool, "report", "run", "--measure=allocations", "--format=folded"]
    return sum(int(line.rsplit(" ", 1)[1]) for line in run(report, folder).splitlines())


def heaptracks_allocations(folder: Path) -> int:
    summary = run(["heaptrack_print", *folder.glob("trace.*")], folder)
    found = re.search(r"^calls to allocation functions: (\d+)", summary, re.MULTILINE)
    if not found:
        raise Failed(f"heaptrack_print gave no number of allocations:\n{summary[-500:]}")
    return int(found[1])


def growth(setup: Setup, program: Path) -> None:
    def row(amount: int) -> list[str]:
        command = setup.record([program, str(amount)], flags=["--heap"])
        memory = peak_megabytes(command, setup.scratch)
        # The folder's copy of the program would hide all else.
        stored = folder_megabytes(setup.scratch / "run") - program.stat().st_size / 1e6
        return [
            f"{our_allocations(setup, setup.scratch):,}",
            f"{stored:.2f} MB",
            f"{memory:.1f} MB",
        ]

    header = ["Allocations by syn", "Run folder, without the program", "Our peak memory"]
    print_table("Ten times the allocations", header, map(row, [SYN.amount // 10, SYN.amount]))
