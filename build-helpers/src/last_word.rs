//! Puts our flags at the very end of the compiler's command line.
//!
//! `cc` adds `CFLAGS` after a build's own flags, where a distribution's `-O2` would undo
//! `PROFILE_OPT_LEVEL` and its `-fomit-frame-pointer` would make gcc refuse `-pg`. When that can
//! happen, the compiler is started through a script that repeats our flags.

use std::ffi::OsStr;
use std::fs;
use std::path::Path;
use std::sync::atomic::{AtomicUsize, Ordering};

pub(crate) fn append(build: &mut cc::Build, flags: &[String], out_dir: &Path) {
    static SCRIPTS: AtomicUsize = AtomicUsize::new(0);
    for flag in flags {
        build.flag(flag);
    }
    let compiler = build.get_compiler();
    if cfg!(unix) && may_be_overruled(&compiler, flags) {
        // `cc` also guesses the compiler's family from its file name.
        let family = if compiler.is_like_clang() { "clang" } else { "gcc" };
        let number = SCRIPTS.fetch_add(1, Ordering::Relaxed);
        let path = out_dir.join(format!("gprof{number}-{family}"));
        write_executable(&path, &script(&compiler, flags)).expect("OUT_DIR should be writable");
        build.compiler(path);
    }
}

fn may_be_overruled(compiler: &cc::Tool, flags: &[String]) -> bool {
    let arguments: Vec<_> = compiler.args().iter().map(|word| word.to_string_lossy()).collect();
    let ours = arguments.windows(flags.len()).rposition(|window| window == flags);
    let later = &arguments[ours.map_or(0, |start| start + flags.len())..];
    later.iter().any(|word| ["-O", "-f", "-g"].iter().any(|kind| word.starts_with(kind)))
}

fn script(compiler: &cc::Tool, flags: &[String]) -> String {
    // What comes before the build's arguments is the whole of `CC="ccache gcc -m32"`.
    let command = compiler.to_command();
    let leading = command.get_args().len() - compiler.args().len();
    let words = [command.get_program()].into_iter().chain(command.get_args().take(leading));
    let quote = |word: &OsStr| format!("'{}'", word.to_string_lossy().replace('\'', r"'\''"));
    let words: Vec<_> = words.map(quote).collect();
    format!("#!/bin/sh\nexec {} \"$@\" {}\n", words.join(" "), flags.join(" "))
}

fn write_executable(path: &Path, text: &str) -> std::io::Result<()> {
    fs::write(path, text)?;
    #[cfg(unix)]
    fs::set_permissions(path, std::os::unix::fs::PermissionsExt::from_mode(0o755))?;
    Ok(())
}
