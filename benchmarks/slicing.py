"""Compares CPU times in a way that repeats on a noisy machine.

All the ways start at once on one core. The scheduler slices them finely, so a change in the
machine's speed hits all of them alike.
"""

import os
import shlex
import shutil
import statistics
import subprocess
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from measure import Command, Failed
from programs import HERE, compile_c

READING = "stopwatch.seconds"
ERRORS = "errors.txt"


@dataclass(frozen=True)
class Costs:
    """Medians over the rounds."""

    # Of the first way.
    seconds: float
    # Of each later way to the first.
    ratios: Mapping[str, float]
    # Where each way ran, with what its last round left there.
    folders: Mapping[str, Path]

    def cells(self, digits: int = 2) -> list[str]:
        return [f"{self.seconds:.2f} s", *(f"{r:.{digits}f}×" for r in self.ratios.values())]


def stopwatch(command: Command) -> Command:
    """Makes `compare` take the time of this command alone, without the tool that starts it."""
    return [compile_c(HERE / "stopwatch.c", "stopwatch", "-O2"), READING, *command]


def compare(ways: Mapping[str, Command], scratch: Path, rounds: int) -> Costs:
    """Takes the user and system time of each way, and of all that it starts."""
    folders = {name: scratch / f"way-{number}" for number, name in enumerate(ways)}
    first, *others = ways
    results = []
    for _ in range(rounds):
        running = {name: start(command, folders[name]) for name, command in ways.items()}
        times = {name: finish(process, folders[name]) for name, process in running.items()}
        for name, process in running.items():
            if process.returncode != 0:
                shown, errors = shlex.join(map(str, ways[name])), folders[name] / ERRORS
                raise Failed(
                    f"{shown} ended with status {process.returncode}:\n{errors.read_text()}"
                )
        results.append(times)
    ratios = {name: statistics.median(t[name] / t[first] for t in results) for name in others}
    return Costs(statistics.median(times[first] for times in results), ratios, folders)


def start(command: Command, folder: Path) -> "subprocess.Popen[bytes]":
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    pinned: Command = ["taskset", "--cpu-list", str(max(os.sched_getaffinity(0))), *command]
    with (folder / ERRORS).open("w") as errors:
        return subprocess.Popen(pinned, cwd=folder, stdout=subprocess.DEVNULL, stderr=errors)


def finish(process: "subprocess.Popen[bytes]", folder: Path) -> float:
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    reading = folder / READING
    if process.returncode == 0 and reading.exists():
        return float(reading.read_text())
    return usage.ru_utime + usage.ru_stime
