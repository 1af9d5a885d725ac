"""What `attach` costs a process, and how true its shares are beside perf's."""

import shlex
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from measure import Command, print_table
from programs import Setup, build_app
from sampling import ours, perfs
from slicing import compare, stopwatch


def attach(setup: Setup) -> None:
    plain = build_app(setup, "sqlite").plain
    ways = {"plain": stopwatch([plain]), "attached": attached(setup, stopwatch([plain]))}
    cells = compare(ways, setup.scratch, setup.rounds).cells(digits=3)
    print_table("The cost of `attach`", ["Work", "Plain", "Attached"], [["SQLite", *cells]])
    print_table(
        "The plain SQLite's ten hottest functions, in percent of the time in user code",
        ["Function", "perf", "`attach`", "Difference"],
        hottest(setup, plain),
    )


def attached(setup: Setup, command: Command) -> Command:
    """The shell becomes the command once the recording has begun."""
    begin = f"{shlex.quote(str(setup.tool))} attach $$ --out run >/dev/null 2>log &"
    wait = "until grep -qs Recording log; do sleep 0.01; done"
    script = f'{begin} {wait}; exec "$@"'
    saved = "until grep -qs Saved log; do sleep 0.05; done; rm log"
    return ["sh", "-c", f'sh -c {shlex.quote(script)} - "$@"; {saved}', "-", *command]


def hottest(setup: Setup, plain: Path) -> Iterator[list[str]]:
    theirs: Counter[str] = Counter()
    mine: Counter[str] = Counter()
    for _ in range(setup.rounds):
        theirs += perfs(setup, plain)
        mine += ours(setup, attached(setup, [plain]))[0]
    for name, _ in theirs.most_common(10):
        one, other = (100 * times[name] / times.total() for times in (theirs, mine))
        yield [f"`{name}`", f"{one:.1f}", f"{other:.1f}", f"{other - one:+.1f}"]
