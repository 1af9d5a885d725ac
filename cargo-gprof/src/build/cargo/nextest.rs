//! Has nextest build by the plan that `test` uses, and then run what it built.
//!
//! Building first keeps the compilers out of the recording, and our variables away from the tests.

use std::ffi::OsString;
use std::fs::File;
use std::path::Path;
use std::process::Command;

use gprof_analysis::events::Recording;
use gprof_recorder::UNRECORDED_VARIABLE;
use gprof_recorder::launch::Launch;

use super::program::{cannot_start_cargo, cargo};
use super::wrappers;
use super::{BuildPlan, NextestFlags, Verb};
use crate::build::shims::{Journal, note_omissions};
use crate::failure::{Failure, OrFail, Result, require_success};

/// A `cargo nextest run` that has nothing left to build.
pub struct Suite {
    pub launch: Launch,
    /// Holds the lists of packages and test programs.
    _lists: tempfile::TempDir,
}

/// nextest starts each program with these to learn its tests. The recorder tells that itself: a
/// runner of ours would displace a wrapper script of the user's, or be displaced by one.
const LISTING: &str = "--list --format terse";

impl Suite {
    /// False if nextest refused its arguments, no test passed its filters, or all ran elsewhere.
    pub fn has_a_test_in(&self, recording: &Recording) -> bool {
        let mut files = recording.modules.iter().filter_map(|module| module.path.as_ref());
        files.any(|file| self.launch.drives.iter().any(|folder| file.starts_with(folder)))
    }
}

pub fn require_nextest() -> Result<()> {
    let output = Command::new(cargo()).args(["nextest", "--version"]).output();
    if output.map_err(cannot_start_cargo)?.status.success() {
        return Ok(());
    }
    Err(Failure::new("cargo-nextest is not installed")
        .help("get it with `cargo install --locked cargo-nextest`, or use `cargo gprof test`"))
}

impl BuildPlan {
    /// Builds the tests, and gives the run of them that nextest's `flags` ask for.
    pub fn suite(&self, flags: &NextestFlags) -> Result<Suite> {
        if !self.cross_compiler.is_empty() {
            return Err(Failure::usage("`nextest` profiles tests for this machine's target only")
                .help(format_args!("use `cargo gprof test --target {}`", self.target)));
        }
        let folder = tempfile::tempdir().or_cannot("create a temporary folder")?;
        let (programs, packages) = (folder.path().join("programs"), folder.path().join("packages"));
        self.list_programs(&programs, flags)?;

        let start = ["nextest", "run"].map(OsString::from);
        let mut words = start.to_vec();
        words.extend(["--binaries-metadata".into(), programs.into()]);
        if !flags.names_packages {
            self.list_packages(&packages)?;
            words.extend(["--cargo-metadata".into(), packages.into()]);
        }
        for setting in &self.options.config {
            words.extend(["--config".into(), setting.into()]);
        }
        let built_in = self.folder.canonicalize().or_cannot("find the build's folder")?;
        let launch = Launch {
            program: cargo().into(),
            arguments: [&words[..], &flags.run].concat(),
            shown_as: Some([&["cargo".into()], &start[..], &flags.given].concat()),
            environment: vec![(UNRECORDED_VARIABLE.into(), LISTING.into())],
            drives: Some(built_in),
            ..Launch::default()
        };
        Ok(Suite { launch, _lists: folder })
    }

    /// Builds them first.
    fn list_programs(&self, list: &Path, flags: &NextestFlags) -> Result<()> {
        let mut command = self.command(Verb::Nextest);
        let omissions = Journal::attach(&mut command, wrappers::OMISSIONS)?;
        command.args(&flags.build);
        self.show(command.args(["--list-type=binaries-only", "--message-format=json"]));
        print_into(list, &mut command)?;
        note_omissions(&omissions.read()?);
        Ok(())
    }

    /// Or nextest would ask Cargo for this during the recording.
    fn list_packages(&self, list: &Path) -> Result<()> {
        let mut command = Command::new(cargo());
        command.args(["metadata", "--format-version=1", "--all-features"]);
        command.args(["--filter-platform", &self.target]).args(self.options.for_any_subcommand());
        print_into(list, &mut command)
    }
}

fn print_into(file: &Path, cargo: &mut Command) -> Result<()> {
    cargo.stdout(File::create(file).or_cannot("create a temporary file")?);
    require_success(cargo.status().map_err(cannot_start_cargo)?)
}
