"""Measures cargo-gprof beside its peers, and prints the tables of docs/performance.md."""

import argparse
import sys
import tempfile
from pathlib import Path

import attach
import awaits
import heap
import latency
import linked
import live
import pages
import recording
import reporting
import sampling
import waiting
from measure import Failed, describe_machine
from programs import BUILDS, Setup, build_tool

PARTS = {
    "overhead": recording.overhead,
    "baseline": recording.baseline,
    "linked": linked.cost,
    "sampling": sampling.cost,
    "clocks": sampling.clocks,
    "accuracy": sampling.accuracy,
    "waits": waiting.cost,
    "idle": waiting.idle,
    "awaits": awaits.awaits,
    "growth": recording.growth,
    "snapshot": live.snapshot,
    "attach": attach.attach,
    "peers": recording.peers,
    "heap": heap.heap,
    "latency": latency.latency,
    "report": reporting.report,
    "warm": reporting.warm,
    "scaling": reporting.scaling,
    "page": pages.opening,
}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python3 benchmarks", description=__doc__)
    parser.add_argument(
        "parts", nargs="*", metavar="PART", help=f"{', '.join(PARTS)} [default: all]"
    )
    parser.add_argument("--rounds", type=int, default=7, help="runs behind a median [default: 7]")
    parser.add_argument("--tool", type=Path, help="the cargo-gprof to measure [default: build it]")
    parser.add_argument(
        "--baseline", type=Path, help="an earlier cargo-gprof, for baseline and warm"
    )
    options = parser.parse_args()
    for unknown in set(options.parts) - set(PARTS):
        parser.error(f"there is no part {unknown}; choose from {', '.join(PARTS)}")
    if "baseline" in options.parts and not options.baseline:
        parser.error("the part baseline needs --baseline, with the path of an earlier cargo-gprof")
    if options.rounds < 1:
        parser.error("--rounds must be 1 or more")

    BUILDS.mkdir(parents=True, exist_ok=True)
    tool = options.tool.resolve() if options.tool else build_tool()
    baseline = options.baseline.resolve() if options.baseline else None
    print(f"Measured on {describe_machine()}.")
    for part in options.parts or PARTS:
        with tempfile.TemporaryDirectory() as scratch:
            PARTS[part](Setup(tool, Path(scratch), options.rounds, baseline))


if __name__ == "__main__":
    try:
        main()
    except Failed as failure:
        sys.exit(f"error: {failure}")
