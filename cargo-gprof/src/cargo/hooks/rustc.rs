//! Our `RUSTC_WRAPPER`. Unlike `RUSTFLAGS`, a wrapper adds flags without displacing the user's.

use std::env;
use std::ffi::{OsStr, OsString};
use std::process::Command;

use serde::{Deserialize, Serialize};

use crate::launch::command_of;

/// Names the user's own wrapper, which goes on working behind ours.
pub const WRAPPER_VARIABLE: &str = "CARGO_GPROF_RUSTC_WRAPPER";

/// What to add to the `rustc` calls of one build.
#[derive(Debug, Default, Hash, Serialize, Deserialize)]
pub struct RustcPlan {
    /// For every crate that ends up in the program.
    pub flags: Vec<String>,
    /// Whether `flags` holds some that a stable compiler takes only under `RUSTC_BOOTSTRAP`.
    pub unstable: bool,
    pub opt_level: Option<String>,
    /// For a crate that is linked into an executable.
    pub link_flags: Vec<String>,
    /// The user's flags for build scripts and proc-macros, which Cargo withholds when it is given
    /// a `--target`.
    pub host_flags: Vec<String>,
}

impl RustcPlan {
    /// `words` is `rustc` and its arguments.
    pub(super) fn command(&self, words: Vec<OsString>) -> Command {
        let wrapper = env::var_os(WRAPPER_VARIABLE).filter(|wrapper| !wrapper.is_empty());
        let start = |words: &[OsString]| command_of(wrapper.iter().chain(words));
        // A build script's probes come through here too. With `RUSTC_BOOTSTRAP` they would find
        // nightly features that the real build then lacks.
        let is_from_build_script = env::var_os("CARGO_CFG_TARGET_ARCH").is_some();
        if is_from_build_script || env::var_os("CARGO_CRATE_NAME").is_none() {
            return start(&words);
        }
        let arguments: Vec<&str> = words.iter().filter_map(|word| word.to_str()).collect();
        if !arguments.contains(&"--target") {
            let mut command = start(&words);
            command.args(&self.host_flags);
            return command;
        }
        let mut command = start(&words.iter().map(|word| harmless(word)).collect::<Vec<_>>());
        if self.unstable {
            command.env("RUSTC_BOOTSTRAP", "1");
        }
        command.args(self.additions(&arguments));
        command
    }

    fn additions(&self, arguments: &[&str]) -> Vec<String> {
        let mut flags = self.flags_for(arguments);
        if makes_executable(arguments) {
            flags.extend_from_slice(&self.link_flags);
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

/// `word`, less what makes the linker strip the symbols or fold functions that have one body.
/// No later flag can undo these with every linker.
fn harmless(word: &OsStr) -> OsString {
    let option = word.to_str().and_then(|word| word.split_once('='));
    let Some((name @ ("link-arg" | "link-args" | "-Clink-arg" | "-Clink-args"), value)) = option
    else {
        return word.to_owned();
    };
    let is_harmful = |flag: &str| {
        let flag = flag.strip_prefix("-Wl,").unwrap_or(flag);
        matches!(flag, "-s" | "--strip-all" | "--strip-debug" | "--icf=all" | "--icf=safe")
    };
    // Something must stand in its place, since `-C` may be the word before.
    let flags = value.split(' ').map(|flag| if is_harmful(flag) { "-g" } else { flag });
    format!("{name}={}", flags.collect::<Vec<_>>().join(" ")).into()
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
