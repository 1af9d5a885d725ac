"""Leads SCons's compiler calls to the hook of `cargo gprof build`, which lies beside this file."""

import os
import re
from collections.abc import Callable


def _lead_to_hook(hook: str) -> None:
    from SCons.Node import FS
    from SCons.Platform import posix
    from SCons.Script import Main

    compiler = re.compile(r"(.*[-/])?(cc|c\+\+|gcc|g\+\+|clang|clang\+\+)(-[\d.]+)?")
    launcher = re.compile(r"(.*/)?(s?ccache|distcc|icecc)")
    real_spawn = posix.subprocess_spawn

    def spawn(
        shell: str, escape: Callable[[str], str], name: str, words: list[str], env: dict[str, str]
    ) -> object:
        count = 2 if len(words) > 1 and launcher.fullmatch(words[0].strip('"')) else 1
        if words and compiler.fullmatch(words[count - 1].strip('"')):
            words = [escape(hook), *words[:count], "--", *words[count:]]
        return real_spawn(shell, escape, name, words, {**env, "CARGO_GPROF_BUILDING": "1"})

    # The checks of `Configure` are started by another function, and so stay as they are.
    posix.subprocess_spawn = spawn
    # This folder has taken the place of the usual ones.
    Main._load_all_site_scons_dirs(FS.get_default_fs().SConstruct_dir.get_internal_path())


_lead_to_hook(os.path.join(os.path.dirname(__file__), "cargo-gprof-shim"))
