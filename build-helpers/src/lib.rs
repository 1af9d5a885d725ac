//! Builds the C and C++ of a build script for gprof when `PROFILE=1`.
//!
//! ```no_run
//! // build.rs
//! let mut build = cc::Build::new();
//! build.file("src/work.c");
//! gprof_build::instrument(&mut build).compile("work");
//! ```
//!
//! `PROFILE=1 cargo run` then writes a `gmon.out` with the C functions' calls and times, even when
//! the crate is only a dependency of the program, and even when a signal or a crash ends it.
//! Without the setting, this crate does nothing.
//!
//! | Environment variable | Effect |
//! |---|---|
//! | `PROFILE=1` | Compiles with [`COMPILE_FLAGS`], and links the runtime that writes the profile |
//! | `PROFILE_NO_INLINE=1` | Keeps every function a real call, at any `-O` level |
//! | `PROFILE_KEEP_TAIL_CALLS=1` | Lets the compiler turn tail calls into jumps, as without profiling |
//! | `PROFILE_OPT_LEVEL=N` | Overrides the `-O` level: `0`, `1`, `2`, `3`, `s`, `z` or `g` |
//! | `PROFILE_CLEAN_EXIT=0` | Leaves SIGINT, SIGTERM and crashes alone |
//!
//! `1`, `true`, `yes` and `on`, in any letter case, mean on. Changing a setting rebuilds what it
//! affects. Profiling needs Linux with glibc, or with musl on x86-64 or ARM; for any other target
//! the build warns and is ordinary.
#![deny(missing_docs)]

mod last_word;
mod settings;

use std::ffi::OsString;
use std::path::PathBuf;
use std::sync::Once;
use std::{env, fs};

/// What every profiled C and C++ compile gets. They must follow the project's own flags, since
/// gcc refuses `-pg` after `-fomit-frame-pointer`.
pub const COMPILE_FLAGS: &[&str] = &["-pg", "-g", "-fno-omit-frame-pointer", NO_TAIL_CALLS_FLAG];

/// The one of [`COMPILE_FLAGS`] that keeps a tail call a call, since a function that ends in a jump
/// vanishes as a caller. Leave it out for a program whose stack overflows without those jumps.
pub const NO_TAIL_CALLS_FLAG: &str = "-fno-optimize-sibling-calls";

/// What gcc needs besides [`COMPILE_FLAGS`]. From `-O2` it merges functions that have the same body,
/// so that one of them gets the calls of all, and inlines a function's first lines, so that only the
/// calls which get past them are counted. clang does neither, and refuses these flags.
pub const GCC_COMPILE_FLAGS: &[&str] = &["-fno-ipa-icf", "-fno-partial-inlining"];

/// What makes counting cheaper on x86-64: the hook is called before the function's prologue.
pub const X86_64_COMPILE_FLAGS: &[&str] = &["-mfentry"];

/// What turns inlining off, with gcc and with clang.
pub const NO_INLINE_FLAGS: &[&str] = &["-fno-inline"];

/// What starts glibc's runtime, in the link of a program that does without [`RUNTIME_SOURCE`].
pub const LINK_FLAGS: &[&str] = &["-pg"];

/// What gcc's link needs, where `-flto` makes the code: `-pg` without its start-up file.
pub const GCC_LINK_FLAGS: &[&str] = &["-fprofile"];

/// The C file that counts the calls, takes the samples and writes `gmon.out`. It needs no library,
/// and no `-pg` in the link. Link it as an object file or a whole archive.
pub const RUNTIME_SOURCE: &str = include_str!("../c/gprof_runtime.c");

/// What the compile of [`RUNTIME_SOURCE`] gets, after the project's flags.
pub const RUNTIME_FLAGS: &[&str] = &["-O2", "-fno-lto", "-fno-sanitize=all", "-w"];

/// [`RUNTIME_SOURCE`], which the clean exit is now a part of.
#[deprecated(note = "use `RUNTIME_SOURCE`")]
pub const CLEAN_EXIT_SOURCE: &str = RUNTIME_SOURCE;

/// The C file that gets those threads sampled which make no counted call.
#[doc(hidden)]
pub const THREADS_SOURCE: &str = include_str!("../c/gprof_threads.c");

const DEPENDENCY_SOURCE: &str = include_str!("../c/gprof_dependency.c");

/// Makes `build` a profiled one if [`enabled`], and otherwise leaves it as it is.
///
/// Call it last, just before `compile`: it has to see the compiler and the flags that you chose.
///
/// ```no_run
/// gprof_build::instrument(cc::Build::new().cpp(true).file("src/solver.cpp")).compile("solver");
/// ```
///
/// # Panics
///
/// Like [`cc::Build::compile`], outside a build script or if there is no compiler.
pub fn instrument(build: &mut cc::Build) -> &mut cc::Build {
    if enabled() {
        let flags = compile_flags(&build.get_compiler());
        last_word::append(build, &flags, &out_dir());
        warn_of_inlining(build.get_compiler().args());
        link_runtime();
    }
    build
}

/// Whether this is a profiled build: `PROFILE` is on, and the target is one for profiling.
///
/// Use it for code that `cc` does not build, and add [`GCC_COMPILE_FLAGS`] if gcc builds that:
///
/// ```no_run
/// let mut make = std::process::Command::new("make");
/// if gprof_build::enabled() {
///     make.env("EXTRA_CFLAGS", gprof_build::COMPILE_FLAGS.join(" "));
///     gprof_build::link_runtime();
/// }
/// ```
pub fn enabled() -> bool {
    static WARNED: Once = Once::new();
    if !settings::profile() {
        return false;
    }
    let target = env::var("TARGET").unwrap_or_default();
    let has_pg = target.is_empty() || can_profile(&target);
    if !has_pg {
        WARNED.call_once(|| {
            println!(
                "cargo:warning=PROFILE is on, but {target} has no -pg, so this build is not \
                 profiled; build for a *-linux-gnu target"
            );
        });
    }
    has_pg
}

/// Whether there is a runtime for this target: ours, or on another processor glibc's.
#[doc(hidden)]
pub fn can_profile(target: &str) -> bool {
    let is_ours =
        ["x86_64", "aarch64", "arm", "thumb"].iter().any(|start| target.starts_with(start));
    target.contains("-linux-gnu") || (is_ours && target.contains("-linux-musl"))
}

/// Links the runtime into whichever program this crate ends up in. [`instrument`] does this for
/// you. It does nothing unless [`enabled`].
///
/// # Panics
///
/// Like [`cc::Build::compile`], outside a build script or if there is no C compiler.
pub fn link_runtime() {
    static LINKED: Once = Once::new();
    if !enabled() {
        return;
    }
    LINKED.call_once(|| {
        let mut sources =
            vec![("gprof_runtime.c", RUNTIME_SOURCE), ("gprof_dependency.c", DEPENDENCY_SOURCE)];
        if !is_under_cargo_gprof() {
            sources.push(("gprof_threads.c", THREADS_SOURCE));
        }
        let mut runtime = cc::Build::new();
        for (name, source) in sources {
            let path = out_dir().join(name);
            fs::write(&path, source).expect("OUT_DIR should be writable");
            runtime.file(path);
        }
        runtime.define("GPROF_RUST", "1");
        runtime.define("GPROF_CLEAN_EXIT", if settings::clean_exit() { "1" } else { "0" });
        let flags = RUNTIME_FLAGS.iter().chain(&["-std=gnu99"]).map(|flag| flag.to_string());
        last_word::append(runtime.debug(false), &Vec::from_iter(flags), &out_dir());
        runtime.link_lib_modifier("+whole-archive").compile("gprof_runtime");
        // Only a linker that folds functions takes this. It reaches this package's own programs.
        if env::var("CARGO_ENCODED_RUSTFLAGS").is_ok_and(|flags| flags.contains("--icf")) {
            println!("cargo:rustc-link-arg=-Wl,--icf=none");
        }
    });
}

fn compile_flags(compiler: &cc::Tool) -> Vec<String> {
    let mut flags = COMPILE_FLAGS.to_vec();
    if compiler.is_like_gnu() {
        flags.extend(GCC_COMPILE_FLAGS);
    }
    if env::var("TARGET")
        .is_ok_and(|target| target.starts_with("x86_64") && !target.ends_with("x32"))
    {
        flags.extend(X86_64_COMPILE_FLAGS);
    }
    if settings::keep_tail_calls() {
        flags.retain(|&flag| flag != NO_TAIL_CALLS_FLAG);
    }
    if settings::no_inline() {
        flags.extend(NO_INLINE_FLAGS);
    }
    flags.into_iter().map(String::from).chain(opt_level_flag()).collect()
}

fn opt_level_flag() -> Option<String> {
    let level = settings::opt_level()?;
    if !settings::OPT_LEVELS.contains(&level) {
        let levels = settings::OPT_LEVELS.join(", ");
        println!("cargo::error=PROFILE_OPT_LEVEL is {level:?}; set it to one of {levels}");
        return None;
    }
    Some(format!("-O{level}"))
}

fn warn_of_inlining(arguments: &[OsString]) {
    static WARNED: Once = Once::new();
    let mut arguments = arguments.iter().filter_map(|argument| argument.to_str());
    let level = settings::opt_level().or_else(|| {
        arguments.rfind(|argument| argument.starts_with("-O")).map(|flag| &flag["-O".len()..])
    });
    // `cargo gprof` sees the profile, so it warns only if inlining did empty it.
    let is_needless = settings::no_inline() || is_under_cargo_gprof();
    if let (Some(level @ ("2" | "3" | "fast")), false) = (level, is_needless) {
        WARNED.call_once(|| {
            println!(
                "cargo:warning=at -O{level}, inlining can empty the profile; set \
                 PROFILE_NO_INLINE=1 to keep every call, or PROFILE_OPT_LEVEL=1 to optimize less"
            );
        });
    }
}

fn is_under_cargo_gprof() -> bool {
    env::var_os("CARGO_GPROF_RUSTC_WRAPPER").is_some()
}

fn out_dir() -> PathBuf {
    env::var_os("OUT_DIR").expect("gprof_build should be called from a build script").into()
}
