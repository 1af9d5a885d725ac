"""What the linked runtime costs, beside glibc's in the same objects."""

import json
import platform
from collections.abc import Sequence
from pathlib import Path

from measure import Command, print_table, run
from programs import BUILDS, REPOSITORY, Setup
from slicing import compare

RUNTIME = REPOSITORY / "build-helpers/c/gprof_runtime.c"
WAYS = ["Plain build", "Linked runtime", "glibc's runtime"]
LUA_HOST = """
#include "lauxlib.h"
#include "lualib.h"
int main(int argc, char **argv) {
    lua_State *lua = luaL_newstate();
    luaL_openlibs(lua);
    return argc != 2 || luaL_dostring(lua, argv[1]);
}
"""
LUA_WORK = """
local words = {}
for i = 1, 100000 do words[i] = string.format('%d-%x', i * 7919 % 100003, i) end
table.sort(words, function(one, other) return one < other end)
"""


def lua_sources() -> list[Path]:
    """The interpreter that the Lua app of the tests builds."""
    project = REPOSITORY / "tests/fixtures/apps/lua"
    metadata = json.loads(run(["cargo", "metadata", "--locked", "--format-version=1"], project))
    package = next(it for it in metadata["packages"] if it["name"] == "lua-src")
    host = BUILDS / "lua_host.c"
    host.write_text(LUA_HOST)
    return [*sorted(Path(package["manifest_path"]).parent.glob("lua-5.4*/*.c")), host]


def build(name: str, sources: Sequence[Path]) -> list[Path]:
    """A program for each of WAYS."""
    plain, counting, ours, glibcs = (
        BUILDS / f"{name}-{kind}" for kind in ("plain", "pg.o", "linked", "glibc")
    )
    gcc: Command = ["gcc", "-O2", "-pthread", "-I", sources[0].parent]
    early_hook = ["-mfentry"] if platform.machine() == "x86_64" else []
    if not counting.exists():
        run([*gcc, *sources, "-lm", "-o", plain], BUILDS)
        run([*gcc, "-pg", *early_hook, "-r", *sources, "-o", counting], BUILDS)
    run([*gcc, counting, RUNTIME, "-lm", "-o", ours], BUILDS)
    run([*gcc, "-pg", counting, "-lm", "-o", glibcs], BUILDS)
    return [plain, ours, glibcs]


def cost(setup: Setup) -> None:
    storm = build("storm", [REPOSITORY / "tests/cases/call_storm.c"])
    works = [
        ("Lua, in C alone", build("lua", lua_sources()), [LUA_WORK]),
        ("Call storm, 1 thread", storm, ["100000000", "1"]),
    ]

    def cells(programs: Sequence[Path], arguments: Command) -> list[str]:
        ways = {way: [program, *arguments] for way, program in zip(WAYS, programs, strict=True)}
        return compare(ways, setup.scratch, setup.rounds).cells()

    rows = ([name, *cells(programs, arguments)] for name, programs, arguments in works)
    print_table("A program that is run by hand", ["Work", *WAYS], rows)
