//! `--count-inlined`: a second run, of a build with inlining off, that gives its counts to the first.

use std::path::PathBuf;

use gprof_analysis::events::Recording;
use gprof_analysis::events::facts::{Facts, Route};
use gprof_analysis::run::{Analysis, Detail};
use gprof_recorder::launch::Launch;
use gprof_recorder::{Streams, was_interrupted};
use tempfile::TempDir;

use super::stdin;
use crate::console;
use crate::failure::{Failure, OrFail, Result};
use crate::session::RecordOptions;

/// What the two runs of each program share.
pub struct SecondRun {
    stdin: PathBuf,
    scratch: TempDir,
}

impl SecondRun {
    pub fn new() -> Result<Self> {
        let scratch = tempfile::tempdir().or_cannot("create a temporary folder")?;
        Ok(Self { stdin: stdin::replayable(scratch.path())?, scratch })
    }

    /// Those of the first run, whose output is shown.
    pub fn first_streams(&self) -> Streams {
        Streams { stdin: Some(self.stdin.clone()), ..Streams::default() }
    }

    /// Runs `launch`, and analyses the first run with its counts. If it fails, the first is kept.
    pub fn analysis<'a>(
        &self,
        first: &'a Recording,
        facts: &Facts,
        launch: &Launch,
        options: &RecordOptions,
    ) -> Analysis<'a> {
        let mut analysis = Analysis::of(first, facts, Detail::InlinedCopies);
        match self.record(launch, options, &facts.route) {
            Ok((mut second, facts)) => {
                second.is_test_suite = first.is_test_suite;
                analysis.take_counts(Analysis::of(&second, &facts, Detail::Profile));
            }
            Err(Failure { cause, .. }) => {
                let cause = cause.unwrap_or_default();
                console::warning(format_args!("inlined functions have no counts: {cause}"));
            }
        }
        analysis
    }

    fn record(
        &self,
        launch: &Launch,
        options: &RecordOptions,
        route: &Route,
    ) -> Result<(Recording, Facts)> {
        let go_on = || if was_interrupted() { Err(Failure::new("interrupted")) } else { Ok(()) };
        go_on()?;
        console::status("Counting", "in a second run, with inlining off; its output is not shown");
        let folder = tempfile::tempdir_in(&self.scratch).or_cannot("create a temporary folder")?;
        let unseen = Some(PathBuf::from("/dev/null"));
        let streams = Streams { stdout: unseen.clone(), stderr: unseen, ..self.first_streams() };
        let options = RecordOptions {
            heap: false,
            latency: Vec::new(),
            is_verbose: false,
            ..options.clone()
        };
        let recorded = super::record(launch, &options, &streams, route, folder.path())?;
        go_on().map(|()| recorded)
    }
}
