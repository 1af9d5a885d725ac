"""Builds what the benchmark runs. The builds are kept, so only the first run waits for them."""

import platform
import shutil
from dataclasses import dataclass
from pathlib import Path

from measure import Command, run

HERE = Path(__file__).resolve().parent
REPOSITORY = HERE.parent
BUILDS = REPOSITORY / "target/benchmarks"


@dataclass(frozen=True)
class Setup:
    tool: Path
    scratch: Path
    rounds: int
    # An earlier build of the command, to compare with.
    baseline: Path | None = None

    def record(self, command: Command, folder: str = "run", flags: Command = ()) -> Command:
        return [self.tool, "exec", "--out", folder, *flags, "--", *command]


@dataclass(frozen=True)
class App:
    """One of tests/fixtures/apps."""

    title: str
    name: str
    # The work that it does unless its argument says otherwise.
    amount: int


APPS = [App("SQLite", "sqlite", 500_000), App("Lua", "lua", 500_000), App("syn", "syn", 3_000)]


@dataclass(frozen=True)
class Builds:
    plain: Path
    profiled: Path


def build_tool() -> Path:
    target = REPOSITORY / "target"
    flags = ["--release", "--locked", "--package", "cargo-gprof"]
    run(["cargo", "build", *flags, "--target-dir", target], REPOSITORY)
    return target / "release/cargo-gprof"


def build_app(setup: Setup, name: str) -> Builds:
    """One of tests/fixtures/apps, by `cargo build --release` and by `cargo gprof build`."""
    project = REPOSITORY / "tests/fixtures/apps" / name
    flags: Command = ["--release", "--locked", "--target-dir", BUILDS / name]
    run(["cargo", "build", *flags], project)
    profiled = run([setup.tool, "build", *flags], project).strip()
    return Builds(BUILDS / name / f"release/app-{name}", Path(profiled))


def build_for_heap(setup: Setup, name: str, feature: str) -> Path:
    """The program that a feature adds to one of tests/fixtures/apps, for `--heap`."""
    target = BUILDS / f"{name}-{feature}"
    flags: Command = ["--release", "--locked", "--target-dir", target]
    flags = [*flags, "--features", feature, "--bin", feature]
    project = REPOSITORY / "tests/fixtures/apps" / name
    return Path(run([setup.tool, "build", "--heap", *flags], project).strip())


def compile_c(source: Path, name: str, *flags: str) -> Path:
    output = BUILDS / name
    if not output.exists() or output.stat().st_mtime < source.stat().st_mtime:
        run(["gcc", "-g", "-Wall", "-Wextra", "-Werror", *flags, source, "-o", output], BUILDS)
    return output


def build_call_storm() -> Builds:
    source = REPOSITORY / "tests/cases/call_storm.c"
    early_hook = ["-mfentry"] if platform.machine() == "x86_64" else []
    return Builds(
        compile_c(source, "call-storm", "-O2", "-pthread"),
        compile_c(source, "call-storm-pg", "-O2", "-pthread", "-pg", *early_hook),
    )


def build_call_tree(functions: int) -> Path:
    """A -pg program in which each function calls the next four of a tree, once."""
    lines = []
    for number in reversed(range(functions)):
        callees = range(4 * number + 1, min(4 * number + 5, functions))
        lines.append(f"void f{number}(void) {{ {' '.join(f'f{n}();' for n in callees)} }}")
    text = "\n".join([*lines, "int main(void) { for (int i = 0; i < 100; i++) f0(); }\n"])
    source = BUILDS / f"tree-{functions}.c"
    if not source.exists() or source.read_text() != text:
        source.write_text(text)
    return compile_c(source, source.stem, "-O0", "-pg")


def copy_with_gmon(setup: Setup, program: Path, *arguments: str) -> Command:
    """The program and the gmon.out that glibc's runtime writes for it."""
    copy = Path(shutil.copy(program, setup.scratch))
    run([copy, *arguments], setup.scratch)
    return [copy, setup.scratch / "gmon.out"]
