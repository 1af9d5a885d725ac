"""Runs commands, measures them, and prints tables."""

import os
import shlex
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

Command = Sequence[str | Path]


class Failed(Exception):
    """A command that the benchmark needs did not succeed."""


def run(command: Command, folder: Path, watch: Callable[[int], None] | None = None) -> str:
    """Gives the output. `watch` is called with the pid again and again while it runs."""
    shown = shlex.join(map(str, command))
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as errors:
        try:
            process = subprocess.Popen(command, cwd=folder, stdout=output, stderr=errors)
        except OSError as error:
            raise Failed(f"{shown}: {error}; see scripts/system-packages") from error
        while watch and process.poll() is None:
            watch(process.pid)
            time.sleep(0.001)
        status = process.wait()
        output.seek(0)
        errors.seek(0)
        if status != 0:
            raise Failed(f"{shown} ended with status {status}:\n{errors.read()}")
        return output.read()


def wall_seconds(command: Command, folder: Path) -> float:
    start = time.perf_counter()
    run(command, folder)
    return time.perf_counter() - start


def peak_megabytes(command: Command, folder: Path) -> float:
    """Of the command's own process. `getrusage` would give that of its largest child."""
    peak = 0

    def watch(pid: int) -> None:
        nonlocal peak
        with suppress(OSError, IndexError):
            peak = int(Path(f"/proc/{pid}/status").read_text().split("VmHWM:")[1].split()[0])

    run(command, folder, watch)
    return peak * 1024 / 1e6


def folder_megabytes(folder: Path) -> float:
    return sum(file.stat().st_size for file in folder.rglob("*") if file.is_file()) / 1e6


def medians(ways: Mapping[str, Callable[[], float]], rounds: int) -> dict[str, float]:
    """For wall times, which need the machine to themselves: the ways take turns."""
    results = [{name: way() for name, way in ways.items()} for _ in range(rounds)]
    return {name: statistics.median(result[name] for result in results) for name in ways}


def print_table(title: str, header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    """Each row is printed as soon as it is measured."""
    print(f"\n### {title}\n\n| {' | '.join(header)} |\n|{'---|' * len(header)}", flush=True)
    for row in rows:
        print(f"| {' | '.join(row)} |", flush=True)


def describe_machine() -> str:
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    models = (line.split(":")[1].strip() for line in lines if line.startswith("model name"))
    system = os.uname()
    return (
        f"{next(models, system.machine)}, {os.cpu_count()} cores, "
        f"Linux {system.release.split('-')[0]}, {os.confstr('CS_GNU_LIBC_VERSION')}"
    )
