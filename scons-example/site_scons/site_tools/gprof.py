"""Builds C and C++ for gprof when PROFILE=1.

    env.Tool("gprof")                       # before cloning env or declaring programs
    env.GprofTarget(program, ["--fast"])    # optional: `scons PROFILE=1 profile`

Settings, as arguments of scons or in its environment:

    PROFILE=1               -pg, debug information, frame pointers, and gprof_runtime.c
    PROFILE_NO_INLINE=1     keep every function a real call, at any -O level
    PROFILE_KEEP_TAIL_CALLS=1
                            let tail calls become jumps, as without profiling
    PROFILE_OPT_LEVEL=N     override the project's -O level
    PROFILE_CLEAN_EXIT=0    write no profile on SIGINT, SIGTERM or a crash

From cargo-gprof, under the MIT licence.
"""

# SCons ships no type information.
# mypy: disable-error-code="import-not-found,import-untyped"

from __future__ import annotations

import functools
import os
import re
import shutil
import subprocess
from collections.abc import Sequence
from pathlib import Path

from SCons.Environment import Base as Environment
from SCons.Errors import UserError
from SCons.Node.FS import File
from SCons.Script import ARGUMENTS, Action
from SCons.Tool.cxx import CXXSuffixes, iscplusplus
from SCons.Warnings import WarningOnByDefault, warn

COMPILE_FLAGS = "-pg -g -fno-omit-frame-pointer -fno-optimize-sibling-calls"
# Or one function gets the calls of all that have its body, and calls that return early go uncounted.
GCC_COMPILE_FLAGS = "-fno-ipa-icf -fno-partial-inlining"
X86_64_COMPILE_FLAGS = "-mfentry"
NO_INLINE_FLAGS = "-fno-inline"
# With -flto, the link makes the code.
GCC_LINK_FLAGS = "-fprofile"
RUNTIME_FLAGS = "-O2 -fno-lto -fno-sanitize=all -w"
MACHINE_FLAG = re.compile(r"(?<!\S)(?:-m(?:x?32|64)|-target \S+|--target=\S+)")
OPT_LEVELS = ("0", "1", "2", "3", "s", "z", "g")
RUNTIME_SOURCE = Path(__file__).absolute().with_name("gprof_runtime.c")

_warned_of: set[str] = set()


def exists(env: Environment) -> bool:
    return True


def generate(env: Environment) -> None:
    env.AddMethod(_add_profile_target, "GprofTarget")
    if not _is_on("PROFILE") or "_GPROF_FLAGS" in env:
        return
    if env["PLATFORM"] != "posix":
        _warn_once("platform", f"{env['PLATFORM']} has no -pg, so this build is not profiled")
        return
    if "_CCCOMCOM" not in env:
        raise UserError('call env.Tool("gprof") after the compiler and linker tools')
    level = _setting("PROFILE_OPT_LEVEL")
    if level and level not in OPT_LEVELS:
        raise UserError(f"PROFILE_OPT_LEVEL is {level!r}; set it to one of {', '.join(OPT_LEVELS)}")

    # _CCCOMCOM follows the project's flags in every C and C++ command, whenever they are set.
    env["_GPROF_FLAGS"] = _compile_flags
    env["_CCCOMCOM"] += " $_GPROF_FLAGS"
    env["_GPROF_LINK_FLAGS"] = _link_flags
    for command in ("LINKCOM", "SHLINKCOM", "LDMODULECOM"):
        if isinstance(env.get(command), str):
            env[command] += " $_GPROF_LINK_FLAGS"
    clean_exit = int(_is_on("PROFILE_CLEAN_EXIT", default=True))
    env.Append(PROGEMITTER=[functools.partial(_add_runtime, "", f"CLEAN_EXIT={clean_exit}")])
    for emitter in ("SHLIBEMITTER", "LDMODULEEMITTER"):
        env.Append(**{emitter: [functools.partial(_add_runtime, "SH", "IN_LIBRARY=1")]})


def _setting(name: str) -> str:
    return str(ARGUMENTS.get(name, os.environ.get(name, ""))).strip()


def _is_on(name: str, default: bool = False) -> bool:
    value = _setting(name).lower()
    return value in ("1", "true", "yes", "on") if value else default


def _warn_once(topic: str, message: str) -> None:
    if topic not in _warned_of:
        _warned_of.add(topic)
        warn(WarningOnByDefault, message)


def _compile_flags(
    target: Sequence[File], source: Sequence[File], env: Environment, for_signature: bool
) -> list[str]:
    language = "CXX" if source and os.path.splitext(str(source[0]))[1] in CXXSuffixes else "C"
    shared = "SH" if target and str(target[0]).endswith(env.subst("$SHOBJSUFFIX")) else ""
    flags = COMPILE_FLAGS.split()
    compiler = env.subst("$CXX" if language == "CXX" else "$CC")
    own_flags = f"${shared}{language}FLAGS ${shared}CCFLAGS $CPPFLAGS"
    own = env.subst(own_flags, target=target, source=source).split()
    machine = " ".join(MACHINE_FLAG.findall(" ".join(own)))
    macros = _predefined_macros(f"{compiler} {machine}", env["ENV"].get("PATH", ""))
    if _is_gcc(macros):
        flags += GCC_COMPILE_FLAGS.split()
    if {"__x86_64__", "__LP64__"} <= macros:
        flags += X86_64_COMPILE_FLAGS.split()
    if _is_on("PROFILE_KEEP_TAIL_CALLS"):
        flags.remove("-fno-optimize-sibling-calls")
    level = _setting("PROFILE_OPT_LEVEL")
    if level:
        flags.append(f"-O{level}")
    if _is_on("PROFILE_NO_INLINE"):
        flags += NO_INLINE_FLAGS.split()
    else:
        _warn_of_inlining(own + flags)
    return flags


def _link_flags(
    target: Sequence[File], source: Sequence[File], env: Environment, for_signature: bool
) -> list[str]:
    linker = env.subst("$LINK", target=target, source=source)
    is_gcc = _is_gcc(_predefined_macros(linker, env["ENV"].get("PATH", "")))
    flags = GCC_LINK_FLAGS.split() if is_gcc else []
    # Only a linker that folds functions takes this.
    if "--icf" in env.subst("$LINKFLAGS $SHLINKFLAGS", target=target, source=source):
        flags.append("-Wl,--icf=none")
    return flags


def _warn_of_inlining(flags: Sequence[str]) -> None:
    level = next((flag for flag in reversed(flags) if flag.startswith("-O")), "")
    if level in ("-O2", "-O3", "-Ofast"):
        _warn_once(
            "inlining",
            f"at {level}, inlining can empty the profile; set PROFILE_NO_INLINE=1 to keep every "
            "call, or PROFILE_OPT_LEVEL=1 to optimize less",
        )


def _is_gcc(macros: set[str]) -> bool:
    return "__GNUC__" in macros and "__clang__" not in macros


@functools.cache
def _predefined_macros(compiler: str, search_path: str) -> set[str]:
    command = f"{compiler} -dM -E -x c /dev/null"
    environment = {**os.environ, "PATH": search_path}
    done = subprocess.run(command, shell=True, env=environment, capture_output=True, check=False)
    return set(re.findall(r"#define (\w+)", done.stdout.decode(errors="replace")))


def _add_runtime(
    shared: str, setting: str, target: list[File], source: list[File], env: Environment
) -> tuple[list[File], list[File]]:
    """Gives each program and library its own copy, built by the compiler and flags that suit it."""
    is_cxx = iscplusplus(source)
    compiler = f"${shared}CXX ${shared}CXXFLAGS" if is_cxx else f"${shared}CC ${shared}CFLAGS"
    language = "-x c++" if is_cxx else "-std=gnu99"
    ours = f"{language} {RUNTIME_FLAGS} -D_GNU_SOURCE -DGPROF_{setting}"
    command = f"{compiler} ${shared}CCFLAGS $CPPFLAGS {ours} -o $TARGET -c $SOURCE"
    node = target[0].dir.File(f"{target[0].name}.gprof_runtime.o")
    if not node.has_builder():
        env.Command(node, env.File(str(RUNTIME_SOURCE)), Action(command, "$CCCOMSTR"))
        node.attributes.shared = bool(shared)
    if node in source:  # LDMODULEEMITTER may run SHLIBEMITTER too.
        return target, source
    return target, [*source, node]


def _add_profile_target(
    env: Environment, program: object, arguments: Sequence[str] = (), name: str = "profile"
) -> object:
    """Adds an alias that runs the program and prints its profile."""

    def run(target: Sequence[File], source: Sequence[File], env: Environment) -> int:
        if "_GPROF_FLAGS" not in env:
            raise UserError(f"this build is not profiled; run `scons PROFILE=1 {name}`")
        return _profile([source[0].abspath, *arguments], libraries)

    libraries = [env.Dir(folder).abspath for folder in env.Flatten([env.get("LIBPATH", [])])]
    return env.AlwaysBuild(env.Alias(name, program, Action(run, "Profiling $SOURCE")))


def _profile(command: Sequence[str], libraries: Sequence[str]) -> int:
    environment = {name: value for name, value in os.environ.items() if name != "GMON_OUT_PREFIX"}
    folders = [*libraries, environment.get("LD_LIBRARY_PATH", "")]
    environment["LD_LIBRARY_PATH"] = os.pathsep.join(filter(None, folders))
    if shutil.which("cargo-gprof"):
        return subprocess.call(["cargo-gprof", "exec", "--", *command], env=environment)
    Path("gmon.out").unlink(missing_ok=True)
    status = subprocess.call(command, env=environment)
    return subprocess.call(["gprof", "-b", command[0], "gmon.out"]) or status
