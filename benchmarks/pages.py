"""How long a page keeps its reader waiting, in headless Chromium."""

import json
import os
import subprocess
import time
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path
from statistics import median
from typing import Any

from measure import Failed, print_table, run
from programs import Setup, build_app, build_call_tree

# Chromium reads commands from descriptor 3 and answers on 4.
CHROMIUM = """exec chromium --headless --disable-gpu --disable-quic --no-first-run \
    --disable-background-networking --disable-component-update --disable-sync \
    '--host-resolver-rules=MAP * ~NOTFOUND' --window-size=1280,720 --remote-debugging-pipe "$@" \
    3<&0 4>&1 </dev/null >/dev/null 2>&1"""
DRAWN = "new Promise(done => requestAnimationFrame(() => setTimeout(done)))"
# Each is what the page's address becomes.
CHANGES = ["#search=e", "#from=0.1s", "#measure=wall"]


class Chromium:
    def __init__(self, profile: Path) -> None:
        flags = [f"--user-data-dir={profile}", *(["--no-sandbox"] if os.geteuid() == 0 else [])]
        pipe = subprocess.PIPE
        self.process = subprocess.Popen(
            ["sh", "-c", CHROMIUM, "sh", *flags], stdin=pipe, stdout=pipe
        )
        self.session: dict[str, str] = {}

    def ask(self, method: str, **params: object) -> dict[str, Any]:
        assert self.process.stdin and self.process.stdout
        request = {"id": 1, "method": method, "params": params, **self.session}
        self.process.stdin.write(json.dumps(request).encode() + b"\0")
        self.process.stdin.flush()
        message = bytearray()
        while byte := self.process.stdout.read(1):
            if byte != b"\0":
                message += byte
            elif "id" in (answer := json.loads(message)):
                return dict(answer["result"])
            else:
                message.clear()
        raise Failed("chromium is missing, or has ended")

    def value(self, expression: str) -> object:
        answer = self.ask("Runtime.evaluate", expression=expression, awaitPromise=True)
        return answer["result"].get("value")

    def busy_seconds(self) -> float:
        """The CPU time of the tab's main thread, once it has drawn the page."""
        self.value(DRAWN)
        metrics = self.ask("Performance.getMetrics")["metrics"]
        return float(next(it["value"] for it in metrics if it["name"] == "ThreadTime"))

    def costs(self, page: Path) -> list[float]:
        """Of opening `page` in a new tab, and of each of the changes."""
        self.session = {}
        tab = self.ask("Target.createTarget", url="about:blank")["targetId"]
        session = self.ask("Target.attachToTarget", targetId=tab, flatten=True)["sessionId"]
        self.session = {"sessionId": session}
        self.ask("Performance.enable")
        self.ask("Page.navigate", url=page.as_uri())
        while not self.value("document.querySelector('.flame') !== null"):
            time.sleep(0.1)
        readings = [0.0, self.busy_seconds()]
        for change in CHANGES:
            self.value(f"location.hash = '{change}'")
            readings.append(self.busy_seconds())
        self.ask("Target.closeTarget", targetId=tab)
        return [after - before for before, after in pairwise(readings)]


def opening(setup: Setup) -> None:
    programs = {
        "SQLite, with `--heap`": (build_app(setup, "sqlite").profiled, ["--heap"]),
        "50,000 generated functions": (build_call_tree(50_000), []),
    }

    def rows(chromium: Chromium) -> Iterator[list[str]]:
        for name, (program, flags) in programs.items():
            page = setup.scratch / "page.html"
            run(setup.record([program], flags=[*flags, "-o", page]), setup.scratch)
            rounds = [chromium.costs(page) for _ in range(setup.rounds)]
            first, *changes = (median(costs) for costs in zip(*rounds, strict=True))
            size = page.stat().st_size / 1e6
            yield [name, f"{size:.1f} MB", f"{first:.2f} s", f"{max(changes):.2f} s"]

    chromium = Chromium(setup.scratch / "browser")
    with chromium.process:
        print_table("The page", ["Program", "Page", "Opening", "Slowest change"], rows(chromium))
