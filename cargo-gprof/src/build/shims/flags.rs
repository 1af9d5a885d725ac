//! What makes C and C++ fit for profiling. The lists themselves belong to `gprof-build`.

use std::process::{Command, Stdio};

use gprof_analysis::render::text::shell_command;
use serde::{Deserialize, Serialize};

use crate::build::patch::prefixes;
use crate::console;

const FRAME_POINTER: &str = "-fno-omit-frame-pointer";
const UNWIND_TABLES: &str = "-fasynchronous-unwind-tables";

/// The flags that go last in every compile.
#[derive(Debug, Hash, Serialize, Deserialize)]
pub struct CFlags {
    /// What gets calls counted.
    pub counting: Vec<String>,
    /// What gcc needs for that besides, and clang would refuse.
    pub for_gcc: Vec<String>,
    /// What puts the hook first in a function, where the fast path can go round it, and what takes
    /// the place of the frame pointer there.
    pub for_x86_64: Vec<String>,
    /// What leaves room for stubs before gcc's functions there.
    pub prefixing: Vec<String>,
    /// What `--no-inline` and `--opt-level` ask for.
    pub tuning: Vec<String>,
}

impl CFlags {
    pub fn choose(opt_level: Option<&str>, no_inline: bool, keep_tail_calls: bool) -> Self {
        let owned = |flags: &[&str]| flags.iter().map(|&flag| flag.to_owned()).collect::<Vec<_>>();
        let mut tuning = owned(if no_inline { gprof_build::NO_INLINE_FLAGS } else { &[] });
        tuning.extend(opt_level.map(|level| format!("-O{level}")));
        // rust-lld cannot link what gcc's `-flto` makes.
        let mut counting = owned(&[gprof_build::COMPILE_FLAGS, &["-fno-lto"]].concat());
        counting.retain(|flag| !keep_tail_calls || flag != gprof_build::NO_TAIL_CALLS_FLAG);
        Self {
            counting,
            for_gcc: owned(gprof_build::GCC_COMPILE_FLAGS),
            for_x86_64: owned(&[gprof_build::X86_64_COMPILE_FLAGS, &[UNWIND_TABLES]].concat()),
            prefixing: owned(&[prefixes::GCC_FLAG]),
            tuning,
        }
    }

    /// For `-v`.
    pub fn describe(&self) {
        let adding = |tool: &str, flags: &[String]| {
            console::status("Adding", format_args!("to {tool}: {}", shell_command(flags)));
        };
        adding("C and C++", &[&self.counting[..], &self.tuning].concat());
        adding("gcc alone", &self.for_gcc);
        adding(&format!("compilers for x86-64, in place of {FRAME_POINTER}"), &self.for_x86_64);
        adding("gcc's objects for x86-64", &self.prefixing);
    }

    /// The flags that get calls counted with this compiler. `cc` may be gcc or clang, so it is asked.
    pub fn counting_with(&self, compiler: impl Fn() -> Command) -> Vec<String> {
        let answer = |question| {
            let output = compiler().arg(question).stdin(Stdio::null()).output();
            output.map(|it| String::from_utf8_lossy(&it.stdout).into_owned()).unwrap_or_default()
        };
        let is_gcc = answer("--version").contains("Free Software");
        // gcc names its default machine, whatever the flags.
        let is_narrowed = compiler().get_args().any(|flag| flag == "-m32" || flag == "-mx32");
        let is_x86_64 = answer("-dumpmachine").starts_with("x86_64") && !is_narrowed;
        let parts =
            [(&self.counting, true), (&self.for_gcc, is_gcc), (&self.for_x86_64, is_x86_64)];
        parts.into_iter().filter(|part| part.1).flat_map(|part| part.0).cloned().collect()
    }

    /// Whether [`Self::counting_with`] gave them for gcc.
    pub fn are_gccs(&self, flags: &[String]) -> bool {
        self.for_gcc.iter().all(|flag| flags.contains(flag))
    }

    /// What [`Self::counting_with`] gave, if its hook needs no frame pointer. That register is worth
    /// two percent to a program, and the recorder walks stacks by the unwind tables.
    pub fn without_frame_pointer(&self, flags: &[String]) -> Option<Vec<String>> {
        let has_early_hook = self.for_x86_64.iter().all(|flag| flags.contains(flag));
        has_early_hook.then(|| flags.iter().filter(|&it| it != FRAME_POINTER).cloned().collect())
    }

    /// What [`Self::counting_with`] gave, for a call that links a program. There `-pg` would also
    /// bring glibc's start-up file, which musl lacks and which crashes clang's static PIE.
    pub fn without_start_file(&self, counting: Vec<String>) -> Vec<String> {
        let instead = if self.are_gccs(&counting) {
            gprof_build::GCC_LINK_FLAGS
        } else {
            &["-Xclang", "-pg"]
        };
        let others = counting.into_iter().filter(|flag| flag != "-pg");
        instead.iter().map(|&flag| flag.to_owned()).chain(others).collect()
    }
}
