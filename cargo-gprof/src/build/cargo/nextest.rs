//! Has nextest build by the plan that `test` uses, and then run what it built.
//!
//! Building first keeps the compilers out of the recording, and our variables away from the tests.

use std::ffi::OsString;
use std::fs::File;
use std::path::Path;
use std::process::Command;

use gprof_recorder::launch::Launch;

use super::project::{cannot_start_cargo, cargo};
use super::wrappers;
use super::{BuildPlan, Verb};
use crate::build::shims::{Journal, note_omissions};
use crate::failure::{Failure, OrFail, Result, require_success};

/// A `cargo nextest run` that has nothing left to build.
pub struct Suite {
    pub launch: Launch,
    /// Holds the lists of packages and test programs, and a mark once a test has run.
    folder: tempfile::TempDir,
}

const MARK: &str = "tested";

impl Suite {
    /// False if nextest refused its arguments, or no test passed its filters.
    pub fn has_run_a_test(&self) -> bool {
        self.folder.path().join(MARK).exists()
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
    /// Builds the tests, and gives the run of them that nextest's `arguments` ask for.
    pub fn suite(&self, arguments: &[OsString]) -> Result<Suite> {
        if !self.cross_compiler.is_empty() {
            return Err(Failure::usage("`nextest` profiles tests for this machine's target only")
                .help(format_args!("use `cargo gprof test --target {}`", self.target)));
        }
        let folder = tempfile::tempdir().or_cannot("create a temporary folder")?;
        let (programs, packages) = (folder.path().join("programs"), folder.path().join("packages"));
        self.list_programs(&programs)?;
        self.list_packages(&packages)?;

        let start = ["nextest", "run"].map(OsString::from);
        let mut words = start.to_vec();
        words.extend(["--binaries-metadata".into(), programs.into()]);
        words.extend(["--cargo-metadata".into(), packages.into()]);
        let runner = self.test_runner(&folder.path().join(MARK))?;
        // nextest takes the first runner that a `--config` names, where Cargo's rule is the last.
        for setting in [&runner].into_iter().chain(&self.options.config).chain([&runner]) {
            words.extend(["--config".into(), setting.into()]);
        }
        let launch = Launch {
            program: cargo().into(),
            arguments: [&words[..], arguments].concat(),
            shown_as: Some([&["cargo".into()], &start[..], arguments].concat()),
            ..Launch::default()
        };
        Ok(Suite { launch, folder })
    }

    /// Builds them first.
    fn list_programs(&self, list: &Path) -> Result<()> {
        let mut command = self.command(Verb::Nextest);
        let omissions = Journal::attach(&mut command, wrappers::OMISSIONS)?;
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

    /// The setting that puts our wrapper before the user's runner.
    fn test_runner(&self, mark: &Path) -> Result<String> {
        let ours = [self.toolbox.wrapper(wrappers::TEST).into(), mark.into()];
        let words = ours.into_iter().chain(self.settings.runner(&self.target)?);
        let words: toml_edit::Array =
            words.map(|word: OsString| word.to_string_lossy().into_owned()).collect();
        Ok(format!("target.{}.runner={words}", toml_edit::Key::new(&self.target)))
    }
}

fn print_into(file: &Path, cargo: &mut Command) -> Result<()> {
    cargo.stdout(File::create(file).or_cannot("create a temporary file")?);
    require_success(cargo.status().map_err(cannot_start_cargo)?)
}
