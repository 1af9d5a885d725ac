"""What sampling costs, and how true its shares are beside perf's."""

import json
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

from measure import Command, print_table, run
from programs import APPS, HERE, REPOSITORY, Setup, build_app, compile_c
from slicing import compare, stopwatch

CASES = REPOSITORY / "tests/cases"
RATES: dict[str, Command] = {
    "`--rate 250`": ["--rate", "250"],
    "Default": [],
    "`--rate 1000`": ["--rate", "1000"],
}
# Each program does equal work in these functions.
EQUAL_PARTS = {
    "control_loop": ["sense", "plan", "act"],
    "after_sleep": ["parse", "reply"],
    "short_threads": ["steady", "job"],
}


def cost(setup: Setup) -> None:
    def rows() -> Iterator[list[str]]:
        for app in APPS:
            program = stopwatch([build_app(setup, app.name).profiled])
            for clock, launcher in precise_clocks().items():
                ways: dict[str, Command] = {
                    name: [*launcher, *setup.record(program, flags=flags)]
                    for name, flags in RATES.items()
                }
                costs = compare(ways, setup.scratch, setup.rounds)
                yield [app.title, clock, *costs.cells(digits=3)]

    print_table("The cost of sampling", ["Work", "Clock", *RATES], rows())


def clocks(setup: Setup) -> None:
    def programs() -> Iterator[tuple[str, Path]]:
        calls = compile_c(HERE / "system_calls.c", "system_calls", "-O2", "-pg")
        yield "100,000 system calls", calls
        for app in APPS:
            yield app.title, build_app(setup, app.name).profiled

    def rows() -> Iterator[list[str]]:
        for title, program in programs():
            record = setup.record(stopwatch([program]))
            ways = {clock: [*launcher, *record] for clock, launcher in precise_clocks().items()}
            yield [title, *compare(ways, setup.scratch, setup.rounds).cells(digits=3)]

    print_table("The cost of each clock", ["Work", *precise_clocks()], rows())


def precise_clocks() -> dict[str, Command]:
    """What goes before the command, so that it has each."""
    return {"`perf_event`": [], "`timer`": [compile_c(CASES / "without-perf.c", "without-perf")]}


def accuracy(setup: Setup) -> None:
    print_table(
        "Shares of equal parts, in percent",
        ["Program", "True", "`perf_event`", "`timer`", "`tick`", "perf"],
        equal_parts(setup),
    )
    print_table(
        "SQLite's ten hottest functions, in percent of the time in user code",
        ["Function", "perf, on the plain build", "The recorder", "Difference"],
        hottest(setup),
    )


def equal_parts(setup: Setup) -> Iterator[list[str]]:
    without_perf = compile_c(CASES / "without-perf.c", "without-perf")
    tick_only = compile_c(CASES / "without-perf.c", "tick-only", "-DNO_WRITABLE_CODE")
    for name, parts in EQUAL_PARTS.items():
        plain = compile_c(CASES / f"{name}.c", name, "-O1", "-pthread")
        profiled = compile_c(CASES / f"{name}.c", f"{name}-pg", "-O1", "-pthread", "-pg")
        precise, _ = ours(setup, setup.record([profiled]))
        timer, _ = ours(setup, [without_perf, *setup.record([profiled])])
        tick, is_warned = ours(setup, [tick_only, *setup.record([profiled])])
        yield [
            f"`{name}.c`",
            split(Counter(parts), parts),
            split(precise, parts),
            split(timer, parts),
            split(tick, parts) + (", with `biased-samples`" if is_warned else ""),
            split(perfs(setup, plain), parts),
        ]


def hottest(setup: Setup) -> Iterator[list[str]]:
    builds = build_app(setup, "sqlite")
    theirs: Counter[str] = Counter()
    mine: Counter[str] = Counter()
    for _ in range(setup.rounds):
        theirs += perfs(setup, builds.plain)
        mine += ours(setup, setup.record([builds.profiled]))[0]
    for name, _ in theirs.most_common(10):
        one, other = (100 * times[name] / times.total() for times in (theirs, mine))
        yield [f"`{name}`", f"{one:.1f}", f"{other:.1f}", f"{other - one:+.1f}"]


def split(times: Counter[str], parts: Sequence[str]) -> str:
    whole = sum(times[part] for part in parts) or 1
    return ", ".join(f"{100 * times[part] / whole:.0f}" for part in parts)


def ours(setup: Setup, record: Command) -> tuple[Counter[str], bool]:
    """Microseconds in each function's own user code, and whether the run warns of bias."""
    run(record, setup.scratch)
    flags = ["--format", "json", "--inlined", "none"]
    report = json.loads(run([setup.tool, "report", "run", *flags], setup.scratch))
    times: Counter[str] = Counter()
    for function in report["functions"]:
        in_kernel = function.get("measures", {}).get("kernel", {}).get("self", 0)
        times[common_name(function["name"])] += round(1e6 * (function["self_seconds"] - in_kernel))
    return times, any(finding["code"] == "biased-samples" for finding in report["findings"])


def perfs(setup: Setup, program: Path) -> Counter[str]:
    """Samples in each function's own code."""
    run(["perf", "record", "--no-buildid-cache", "-e", "task-clock:u", program], setup.scratch)
    lines = run(["perf", "script", "--fields", "ip,sym"], setup.scratch).splitlines()
    return Counter(common_name(line.split(maxsplit=1)[-1]) for line in lines)


def common_name(symbol: str) -> str:
    """A compiler's clone counts as its function. glibc's memcpy and memmove are one function."""
    name = re.sub(r"(\.(isra|constprop|part|cold)\b|@).*", "", symbol)
    return re.sub(r"^(memcpy$|__mem(cpy|move)_.*)", "memmove", name)
