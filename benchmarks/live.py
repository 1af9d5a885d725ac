"""How soon a running program gives a snapshot."""

import subprocess
import time
from functools import partial

from measure import Failed, medians, print_table, wall_seconds
from programs import Setup, build_app

# So many that it outlasts the measurement.
ROWS = 100_000_000
WARM_UP_SECONDS = 10


def snapshot(setup: Setup) -> None:
    command = setup.record([build_app(setup, "sqlite").profiled, str(ROWS)])
    ways = {"`snapshot`": [], "`snapshot --out DIR`": ["--out", "kept"]}
    timers = {
        name: partial(wall_seconds, [setup.tool, "snapshot", "run", *flags], setup.scratch)
        for name, flags in ways.items()
    }
    with subprocess.Popen(command, cwd=setup.scratch, stderr=subprocess.DEVNULL) as service:
        try:
            time.sleep(WARM_UP_SECONDS)
            if service.poll() is not None:
                raise Failed(f"SQLite ended early, with status {service.returncode}")
            seconds = medians(timers, setup.rounds)
        finally:
            service.terminate()
    print_table("A snapshot of SQLite", list(ways), [[f"{it:.2f} s" for it in seconds.values()]])
