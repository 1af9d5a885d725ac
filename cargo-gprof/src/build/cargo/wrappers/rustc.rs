//! Our `RUSTC_WRAPPER`. Unlike `RUSTFLAGS`, a wrapper adds flags without displacing the user's.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::{env, fs};

use gprof_recorder::launch::command_of;
use serde::{Deserialize, Serialize};

use super::rustc_call::RustcCall;
use crate::build::cargo::allocator_entries;
use crate::build::patch::entry_nops;
use crate::build::shims::LinkFlags;
use crate::build::shims::wrapper::hand_over;
use crate::failure::{OrFail, Result, require_success};

/// Cargo sets the first for build scripts and the second for `rustc`. Our Cargo has neither.
pub const SET_BY_CARGO: [&str; 2] = ["CARGO_CFG_TARGET_ARCH", "CARGO_CRATE_NAME"];

/// Names the user's own wrapper, which goes on working behind ours.
pub const WRAPPER_VARIABLE: &str = "CARGO_GPROF_RUSTC_WRAPPER";

/// What to add to the `rustc` calls of one build.
#[derive(Debug, Default, Hash, Serialize, Deserialize)]
pub struct RustcPlan {
    /// That of the program. A build script may build a guest for another.
    pub target: String,
    /// For every crate that ends up in the program.
    pub flags: Vec<String>,
    /// Whether `flags` holds some that a stable compiler takes only under `RUSTC_BOOTSTRAP`.
    pub unstable: bool,
    pub opt_level: Option<String>,
    /// For a crate that is linked into an executable.
    pub link_flags: Vec<String>,
    /// Whether functions start with a nop, which we turn into the call of the hook after a link.
    pub has_nops: bool,
    /// What that needs in the link of an executable or a shared library.
    pub nop_link_flags: Vec<String>,
    /// The crate that is linked under `--heap`.
    pub entries_library: PathBuf,
    /// The user's flags for build scripts and proc-macros, which Cargo withholds when it is given
    /// a `--target`.
    pub host_flags: Vec<String>,
}

impl RustcPlan {
    /// `words` is `rustc` and its arguments.
    pub(super) fn compile(&self, words: Vec<OsString>) -> Result<()> {
        let wrapper = env::var_os(WRAPPER_VARIABLE).filter(|wrapper| !wrapper.is_empty());
        let words: Vec<OsString> = wrapper.into_iter().chain(words).collect();
        // A build script's probes come through here too. With `RUSTC_BOOTSTRAP` they would find
        // nightly features that the real build then lacks.
        if !is_cargos_compile() {
            return hand_over(command_of(words));
        }
        let mut call = RustcCall::read(&words)?;
        let mut link = LinkFlags::default();
        let is_for_target = call.value_of("--target").is_some();
        match call.value_of("--target") {
            None => call.arguments.extend_from_slice(&self.host_flags),
            Some(target) if target == self.target => {
                // A library's compile can be cached, which a temporary path would prevent.
                if makes_executable(&call.words()) || makes_shared_library(&call.words()) {
                    call.make_link_harmless(&mut link);
                }
                call.arguments.extend(self.additions(&call.words()));
                let for_heap = self.heap_additions(&call.words());
                let is_unstable = self.unstable || !for_heap.is_empty();
                call.arguments.extend(for_heap);
                call.environment.extend(is_unstable.then_some(("RUSTC_BOOTSTRAP", "1")));
            }
            Some(_) => return hand_over(command_of(words)),
        }
        require_success(call.run()?)?;
        let suffix = codegen_option(&call.words(), "extra-filename").unwrap_or_default();
        if let Some(file) = linked_file(&call, suffix).filter(|_| is_for_target && self.has_nops) {
            entry_nops::turn_into_calls(&file)
                .or_cannot(format_args!("put the calls of the counting hook in {}", file.display()))
                .map_err(|failure| failure.help("`--no-rust-counts` builds without them"))?;
        }
        let listing = "write the crate's list of inputs";
        if is_for_target && may_have_global_allocator(&call, suffix) {
            call.have_cargo_watch(allocator_entries::VARIABLE, suffix).or_cannot(listing)?;
        }
        call.hide_environment_from_cargo(suffix).or_cannot(listing)
    }

    fn heap_additions(&self, arguments: &[&str]) -> Vec<String> {
        let mut flags = allocator_entries::flags();
        // Under `-Zbuild-std`, our crate would bring a second `core`.
        let has_own_core =
            arguments.iter().any(|it| it.contains("noprelude") && it.contains(":core="));
        let is_linked = makes_executable(arguments) || makes_shared_library(arguments);
        if !flags.is_empty() && is_linked && !has_own_core {
            flags.extend(allocator_entries::link_flags(&self.entries_library));
        }
        flags
    }

    fn additions(&self, arguments: &[&str]) -> Vec<String> {
        let mut flags = self.flags_for(arguments);
        if makes_executable(arguments) {
            flags.extend_from_slice(&self.link_flags);
        }
        if makes_executable(arguments) || makes_shared_library(arguments) {
            flags.extend_from_slice(&self.nop_link_flags);
        }
        flags
    }

    /// What a crate gets that Cargo compiles with `arguments`.
    pub fn flags_for(&self, arguments: &[&str]) -> Vec<String> {
        let mut flags = self.flags.clone();
        // Line tables alone leave inlined functions without their module's name.
        if !matches!(codegen_option(arguments, "debuginfo"), Some("2" | "full")) {
            flags.push("-Cdebuginfo=limited".into());
        }
        // `RUSTC_BOOTSTRAP` changes the default, and names should not depend on it.
        if codegen_option(arguments, "symbol-mangling-version").is_none() {
            flags.push("-Csymbol-mangling-version=v0".into());
        }
        if let Some(level) = &self.opt_level {
            // Unless it is told, rustc turns assertions on at level 0 and off at the others.
            if codegen_option(arguments, "debug-assertions").is_none() {
                let were_on = matches!(codegen_option(arguments, "opt-level"), None | Some("0"));
                flags.push(format!("-Cdebug-assertions={were_on}"));
            }
            flags.push(format!("-Copt-level={level}"));
        }
        flags
    }
}

/// The caller's environment tells, and not ours: `cargo::rustc-env` can put anything in that.
fn is_cargos_compile() -> bool {
    let caller = std::os::unix::process::parent_id();
    let environment = fs::read(format!("/proc/{caller}/environ")).unwrap_or_default();
    let mut names = environment.split(|&byte| byte == 0).flat_map(|entry| {
        entry.split(|&byte| byte == b'=').next().and_then(|name| str::from_utf8(name).ok())
    });
    env::var_os("CARGO_CRATE_NAME").is_some() && !names.any(|name| SET_BY_CARGO.contains(&name))
}

/// The last value that `-C name=value` or `-Cname=value` gives.
fn codegen_option<'a>(arguments: &[&'a str], name: &str) -> Option<&'a str> {
    let options = arguments.windows(2).filter_map(|pair| match pair {
        ["-C" | "--codegen", option] => Some(*option),
        _ => pair[1].strip_prefix("-C"),
    });
    let settings = options.map(|option| option.split_once('=').unwrap_or((option, "")));
    settings.rev().find(|(key, _)| *key == name).map(|(_, value)| value)
}

/// A test or benchmark with `harness = false` has neither `--test` nor a crate type.
fn makes_executable(arguments: &[&str]) -> bool {
    let mut types = arguments.windows(2).filter(|pair| pair[0] == "--crate-type");
    types.all(|pair| pair[1] == "bin")
}

fn makes_shared_library(arguments: &[&str]) -> bool {
    arguments.windows(2).any(|pair| matches!(pair, ["--crate-type", "cdylib" | "dylib"]))
}

/// The executable or shared library that a call has made.
fn linked_file(call: &RustcCall, suffix: &str) -> Option<PathBuf> {
    let (name, arguments) = (call.value_of("--crate-name")?, call.words());
    let file = match (makes_executable(&arguments), makes_shared_library(&arguments)) {
        (true, _) => format!("{name}{suffix}"),
        (_, true) => format!("lib{name}{suffix}.so"),
        _ => return None,
    };
    Some(Path::new(call.value_of("--out-dir")?).join(file)).filter(|file| file.exists())
}

/// Whether what a call has made would differ under `--heap`.
fn may_have_global_allocator(call: &RustcCall, suffix: &str) -> bool {
    let name = call.value_of("--crate-name").unwrap_or_default();
    let folder = Path::new(call.value_of("--out-dir").unwrap_or_default());
    allocator_entries::is_in_library(&folder.join(format!("lib{name}{suffix}.rlib")))
        || linked_file(call, suffix).is_some_and(|it| allocator_entries::may_be_in_program(&it))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn additions(plan: &RustcPlan, line: &str) -> Vec<String> {
        plan.additions(&line.split(' ').collect::<Vec<_>>())
    }

    #[test]
    fn changing_the_level_does_not_change_assertions() {
        let plan = RustcPlan { opt_level: Some("0".into()), ..RustcPlan::default() };
        let off = String::from("-Cdebug-assertions=false");
        assert!(additions(&plan, "rustc -C opt-level=3").contains(&off));
        assert!(!additions(&plan, "rustc -C opt-level=3 -Cdebug-assertions").contains(&off));
    }

    #[test]
    fn only_executables_are_linked_for_profiling() {
        let plan = RustcPlan { link_flags: vec!["-Clink-arg=-pg".into()], ..RustcPlan::default() };
        let links = |line| additions(&plan, line).contains(&"-Clink-arg=-pg".into());
        assert!(links("rustc --crate-type bin") && links("rustc --test"));
        assert!(links("rustc --cfg test"));
        assert!(!links("rustc --crate-type cdylib --crate-type rlib"));
    }
}
