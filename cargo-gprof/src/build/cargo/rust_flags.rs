//! The flags that make Rust code fit for profiling, as far as the toolchain takes them.

use super::settings::Settings;
use super::wrappers::RustcPlan;
use super::{BuildOptions, Project, toolchain};
use crate::build::patch::entry_nops;
use crate::console;

const KEEP_SYMBOLS: [&str; 2] = ["-Cstrip=none", "-Csplit-debuginfo=off"];
/// They cost about two percent, but the stack of each allocation and await is walked by them.
const FRAME_POINTERS: &str = "-Cforce-frame-pointers=yes";
/// A function that calls nothing is in no such stack, so it can do without.
const CALLERS_FRAME_POINTERS: [&str; 2] = ["-Zunstable-options", "-Cforce-frame-pointers=non-leaf"];
const MCOUNT: &str = "-Zinstrument-mcount";
/// Two functions with the same code would otherwise become one, with the calls of both.
const NO_MERGING: &str = "-Zmerge-functions=disabled";
const NO_INLINE: [&str; 2] = ["-Zinline-llvm=no", "-Zinline-mir=no"];
/// A tail call hides the function that made it. Needs LLVM 21; with an older one, the analysis
/// finds what it can from the jumps.
const NO_TAIL_CALLS: [&str; 1] = ["-Cllvm-args=-opt-disable=tailcallelim"];

/// Whether functions built with these flags get their calls counted.
pub fn count_calls(flags: &[String]) -> bool {
    flags.iter().any(|flag| flag == MCOUNT || flag == entry_nops::RUSTC_FLAG)
}

/// Says on stderr what the toolchain refuses.
pub fn choose(
    settings: &Settings,
    options: &BuildOptions,
    project: &Project,
    target: &str,
) -> RustcPlan {
    let mut flags = KEEP_SYMBOLS.to_vec();
    let version = settings.version().unwrap_or_default();
    let marks = project.builds_directory().with_file_name("accepted-flags");
    let mut add = |more: &[&'static str]| {
        let is_accepted = toolchain::accepts(settings.unstable_rustc(), version, more, &marks);
        flags.extend(more.iter().filter(|_| is_accepted));
        is_accepted
    };
    // Nops become calls only in a link that we see.
    let can_use_nops = target == "x86_64-unknown-linux-gnu" && !project.has_static_library();
    let has_nops =
        !options.no_rust_counts && can_use_nops && add(&[entry_nops::RUSTC_FLAG, NO_MERGING]);
    if !options.no_rust_counts && !has_nops && !add(&[MCOUNT, NO_MERGING]) {
        console::warning(
            "this Rust toolchain refuses -Zinstrument-mcount, so only calls of C and C++ functions \
             are counted\nRust functions still get their time; `--no-rust-counts` silences this",
        );
    }
    if options.no_inline && !add(&NO_INLINE) {
        console::warning("this Rust toolchain cannot turn inlining off; only C and C++ will");
    }
    if !options.keep_tail_calls {
        add(&NO_TAIL_CALLS);
    }
    if !(has_nops && add(&CALLERS_FRAME_POINTERS)) {
        flags.push(FRAME_POINTERS);
    }
    RustcPlan {
        unstable: flags.iter().any(|flag| flag.starts_with("-Z")),
        has_nops,
        flags: flags.into_iter().map(str::to_owned).collect(),
        opt_level: options.opt_level.clone(),
        ..RustcPlan::default()
    }
}
