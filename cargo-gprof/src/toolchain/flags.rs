//! What makes C and C++ fit for profiling. The lists themselves belong to `gprof-build`.

use std::process::{Command, Stdio};

use gprof_analysis::text::shell_command;
use serde::{Deserialize, Serialize};

use crate::console;

/// The flags that go last in every compile.
#[derive(Debug, Hash, Serialize, Deserialize)]
pub struct CFlags {
    /// What gets calls counted.
    pub counting: Vec<String>,
    /// What gcc needs for that besides, and clang would refuse.
    pub for_gcc: Vec<String>,
    /// What `--no-inline` and `--opt-level` ask for.
    pub tuning: Vec<String>,
}

impl CFlags {
    pub fn choose(opt_level: Option<&str>, no_inline: bool) -> Self {
        let owned = |flags: &[&str]| flags.iter().map(|&flag| flag.to_owned()).collect::<Vec<_>>();
        let mut tuning = owned(if no_inline { gprof_build::NO_INLINE_FLAGS } else { &[] });
        tuning.extend(opt_level.map(|level| format!("-O{level}")));
        Self {
            // rust-lld cannot link what gcc's `-flto` makes.
            counting: owned(&[gprof_build::COMPILE_FLAGS, &["-fno-lto"]].concat()),
            for_gcc: owned(gprof_build::GCC_COMPILE_FLAGS),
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
    }

    /// The flags that get calls counted with this compiler. `cc` may be gcc or clang, so it is asked.
    pub fn counting_with(&self, mut compiler: Command) -> Vec<String> {
        let version = compiler.arg("--version").stdin(Stdio::null()).output();
        let is_gcc = version.is_ok_and(|version| {
            String::from_utf8_lossy(&version.stdout).contains("Free Software")
        });
        self.counting.iter().chain(self.for_gcc.iter().filter(|_| is_gcc)).cloned().collect()
    }
}
