//! Stands before a C or C++ compiler and puts our flags last.
//!
//! `CFLAGS` would not do: a Makefile may add `-fomit-frame-pointer` after it, which `-pg` rejects,
//! and the `cmake` crate takes `-g` and `-O` out of it.

use std::env;
use std::ffi::OsString;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};

use gprof_recorder::launch::command_of;
use serde::{Deserialize, Serialize};

use super::call::{Call, Step};
use super::flags::CFlags;
use super::link_flags::LinkFlags;
use super::machine::Machine;
use super::omission::{Omission, Reason};
use super::toolbox::path_without;
use super::wrapper::{cannot_start, hand_over};
use crate::build::patch::prefixes;
use crate::failure::{Result, require_success};

/// What to add to the compiler calls of one build.
#[derive(Debug, Serialize, Deserialize)]
pub struct Shim {
    pub flags: CFlags,
    /// That of the profiled program; `None` if any will do.
    pub machine: Option<Machine>,
    /// The folders that we put on the `PATH`.
    pub our_folders: Vec<PathBuf>,
    /// Variables that the real compiler must not get.
    pub our_variables: Vec<String>,
}

impl Shim {
    /// Becomes the compiler, as if we were not there.
    pub fn pass(&self, call: &Call) -> Result<()> {
        hand_over(self.command(&call.compiler, &call.arguments))
    }

    /// Whether it makes a guest, which has no `mcount` to call: eBPF, WebAssembly or firmware.
    pub fn is_for_another_machine(&self, call: &Call) -> bool {
        let compiler = call.configured_compiler();
        let answer =
            self.command(&compiler, &["-dumpmachine".into()]).stdin(Stdio::null()).output();
        let answer = answer.ok().filter(|answer| answer.status.success());
        let Some(answer) = answer.filter(|answer| !answer.stdout.is_empty()) else { return false };
        match Machine::of(String::from_utf8_lossy(&answer.stdout).trim(), &compiler) {
            Some(found) => self.machine.as_ref().is_some_and(|ours| *ours != found),
            None => true,
        }
    }

    /// Runs the call with our flags and then `linking`, or with as many of them as it takes.
    pub fn instrument(&self, call: &Call, linking: &[OsString]) -> Result<Option<Omission>> {
        let omission = |reason| {
            let outputs = call.outputs();
            let file = call.sources().first().or(outputs.first())?.file_name()?;
            Some(Omission { file: file.to_string_lossy().into_owned(), reason })
        };
        if is_freestanding(call) {
            show(&self.attempt(call, &call.arguments)?)?;
            return Ok(omission(Reason::Freestanding));
        }
        let counting = self.flags.counting_with(|| self.command(&call.configured_compiler(), &[]));
        let counting = match call.step() {
            Step::LinkProgram => self.flags.without_start_file(counting),
            _ => counting,
        };
        let all = [&counting[..], &self.flags.tuning].concat();
        let mut link = LinkFlags::default();
        let harmless = call.harmless_arguments(&mut link);
        let attempt = |flags: &[String], linking: &[OsString]| {
            let flags: Vec<OsString> = flags.iter().map(OsString::from).collect();
            self.attempt(call, &[&harmless, &flags, linking].concat())
        };
        let has_failed = |outcome: &Output| !matches!(outcome.status.code(), Some(0) | None);
        let can_read_again = !call.inputs().any(|input| input == Path::new("-"));

        // gcc refuses this where the build itself says `-fomit-frame-pointer`.
        let lean = self.flags.without_frame_pointer(&all).filter(|_| can_read_again);
        let attempt_lean = |lean: Vec<String>| {
            if self.flags.are_gccs(&lean) && can_have_prefixes(call) {
                let outcome = attempt(&[&lean[..], &self.flags.prefixing].concat(), linking)?;
                let finish = |output: &PathBuf| prefixes::finish(output).is_some();
                if !outcome.status.success() || call.outputs().iter().all(finish) {
                    return Ok(outcome);
                }
            }
            attempt(&lean, linking)
        };
        let mut outcome = match lean.map(attempt_lean).transpose()? {
            Some(outcome) if !has_failed(&outcome) => outcome,
            _ => attempt(&all, linking)?,
        };
        // One file that insists on `-O0`, or whose assembly needs the frame pointer's register,
        // must not cost the whole profile. If all fail, the user sees the error of their own flags.
        let mut kept = &all[..];
        let debug_only = ["-g".to_owned()];
        for (fewer, linking) in [(&counting[..], linking), (&debug_only[..], &[])] {
            if has_failed(&outcome) && can_read_again && fewer != kept {
                (outcome, kept) = (attempt(fewer, linking)?, fewer);
            }
        }
        show(&outcome)?;
        let refused: Vec<_> = all.iter().filter(|flag| !kept.contains(flag)).cloned().collect();
        Ok(if refused.is_empty() { None } else { omission(Reason::Refused(refused)) })
    }

    fn attempt(&self, call: &Call, arguments: &[OsString]) -> Result<Output> {
        let mut command = self.command(&call.compiler, arguments);
        command.stdin(Stdio::inherit()).output().map_err(|error| cannot_start(&command, &error))
    }

    /// Starts the real compiler.
    pub fn command(&self, compiler: &[OsString], arguments: &[OsString]) -> Command {
        let mut command = command_of(compiler.iter().chain(arguments));
        // From here on `gcc` must be the real one, also for a `ccache gcc`.
        if let Some(path) = env::var_os("PATH") {
            command.env("PATH", path_without(&path, &self.our_folders));
        }
        for name in &self.our_variables {
            command.env_remove(name);
        }
        command
    }
}

/// Code that does without the C library is a guest even on the program's own kind of processor.
/// libtool links every C++ library with `-nostdlib`, and then names the C library itself.
fn is_freestanding(call: &Call) -> bool {
    let lacks_libc = call.has("-nostdlib") && call.step() != Step::LinkLibrary;
    lacks_libc || call.has("-ffreestanding") || call.has("-nostartfiles")
}

fn can_have_prefixes(call: &Call) -> bool {
    let is_given = |flag: &str| call.has(flag) || call.values(flag).next().is_some();
    call.has("-c") && !call.has("-S") && !prefixes::RIVAL_FLAGS.into_iter().any(is_given)
}

fn show(outcome: &Output) -> Result<()> {
    let _ = io::stdout().write_all(&outcome.stdout);
    let _ = io::stderr().write_all(&outcome.stderr);
    require_success(outcome.status)
}
