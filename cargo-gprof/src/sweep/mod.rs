//! Builds and runs one program at several optimization levels.

mod sources;
mod step;
mod sweepable;

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use gprof_analysis::levels::{Attempt, Behaviour, Level, Sweep, Trial, checksum};
use gprof_analysis::run::{Analysis, Detail};
use gprof_recorder::{Streams, was_interrupted};

use crate::build::cargo::BuildOptions;
use crate::console;
use crate::failure::{Failure, OrFail, Result};
use crate::output::ReportOptions;
use crate::runs::{LockedFolder, Runs};
use crate::session;
use crate::session::RecordOptions;

pub use sources::Sources;
use sweepable::Built;
pub use sweepable::Sweepable;

/// All that stays the same from level to level.
pub struct Experiment<'a> {
    pub sweepable: Sweepable,
    pub arguments: &'a [OsString],
    /// Apart from the level and inlining.
    pub build: BuildOptions,
    pub is_verbose: bool,
    pub stdin: PathBuf,
    pub runs: Runs,
    pub record: &'a RecordOptions,
    pub report: &'a ReportOptions,
}

impl Experiment<'_> {
    /// Tries each level, and then those that inlining emptied with inlining off. After an
    /// interrupt it gives the levels so far.
    pub fn sweep(&self, levels: &[String]) -> Result<Sweep> {
        let _out = self.record.out.as_deref().map(LockedFolder::take).transpose()?;
        let mut sweep = Sweep::default();
        for (index, name) in levels.iter().enumerate().take_while(|_| !was_interrupted()) {
            console::status(
                "Sweeping",
                format_args!("-O{name} ({} of {})", index + 1, levels.len()),
            );
            let attempt = self.attempt(name, false)?;
            sweep.levels.push(Level::new(name.clone(), attempt));
        }
        for (index, name) in levels.iter().enumerate().take_while(|_| !was_interrupted()) {
            if sweep.is_worth_a_retry(&sweep.levels[index].attempt) {
                console::status("Sweeping", format_args!("-O{name} again, with inlining off"));
                sweep.levels[index].no_inline = Some(self.attempt(name, true)?);
            }
        }
        Ok(sweep)
    }

    fn attempt(&self, level: &str, no_inline: bool) -> Result<Attempt> {
        let options = BuildOptions { opt_level: Some(level.to_owned()), no_inline, ..self.build };
        let mut built = match self.sweepable.build(&options, self.arguments, self.is_verbose)? {
            Ok(built) => built,
            Err(failure) => return Ok(Attempt::NotBuilt(reported(failure))),
        };
        let name = format!("O{level}{}", if no_inline { "-no-inline" } else { "" });
        let out = self.record.out.as_ref().map(|folder| folder.join(name));
        let mut folder = self.runs.create(out.as_deref())?;
        if let Sweepable::Sources(_) = self.sweepable {
            built.launch.kept_at = Some(keep(&built.launch.program, &folder)?);
        }
        self.run(built, &mut folder)
    }

    fn run(&self, built: Built, folder: &mut LockedFolder) -> Result<Attempt> {
        let [stdout, stderr] = ["stdout", "stderr"].map(|name| folder.join(name));
        for earlier in [&stdout, &stderr] {
            let _ = std::fs::remove_file(earlier);
        }
        let streams = Streams {
            stdin: Some(self.stdin.clone()),
            stdout: Some(stdout.clone()),
            stderr: Some(stderr.clone()),
        };
        let recorded = session::record(&built.launch, self.record, &streams, &built.route, folder);
        let (recording, facts) = match recorded {
            Ok(recorded) => recorded,
            Err(failure) => return Ok(Attempt::NotRun(reported(failure))),
        };
        let analysis = Analysis::of(&recording, &facts, Detail::InlinedCopies);
        if let Err(failure) = self.runs.store(&analysis, folder) {
            console::warning(failure.cause.unwrap_or_default());
        }
        if was_interrupted() {
            return Ok(Attempt::NotRun("it was interrupted".into()));
        }
        let run = &analysis.run;
        let profile = self.report.profile(run)?;
        let behaviour =
            |ending| Behaviour { ending, stdout: checksum(&stdout), stderr: checksum(&stderr) };
        let mut trial = Box::<Trial>::default();
        trial.inlined_into = analysis.inlined_into(&profile);
        trial.profile = profile;
        trial.findings = self.report.unsilenced(&run.findings);
        trial.behaviour = run.ending.filter(|_| !run.timed_out).map(behaviour);
        trial.program = Some(checksum(&built.launch.program));
        trial.folder = console::from_here(folder).to_owned();
        trial.command = built.command;
        Ok(Attempt::Ran(trial))
    }
}

/// Copies a temporary program to where the commands in its findings can still reach it.
fn keep(program: &Path, folder: &Path) -> Result<PathBuf> {
    let copy = console::from_here(folder).join("bin").join(program.file_name().unwrap_or_default());
    gprof_recorder::cache::replace(&copy, |new| std::fs::copy(program, new).map(drop))
        .or_cannot(format_args!("write {}", copy.display()))?;
    Ok(copy)
}

/// Says now why a level failed, and gives the reason for the table.
fn reported(failure: Failure) -> String {
    console::failure(&failure);
    failure.cause.unwrap_or_else(|| format!("Cargo failed with exit status: {}", failure.status))
}
