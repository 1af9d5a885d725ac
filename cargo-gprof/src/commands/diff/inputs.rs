//! Which two runs, or two suites of runs, a command line means.

use std::path::{Path, PathBuf};

use gprof_analysis::run::folder;

use crate::console::from_here;
use crate::failure::{Failure, Result};
use crate::runs::RunsOptions;
use crate::runs::suite::{Mark, Suite};

/// One side of a comparison.
pub enum Input {
    /// A run folder or a JSON report.
    Single(PathBuf),
    Suite(Suite),
}

impl Input {
    fn at(path: &Path) -> Self {
        let suite = if folder::has_run(path) { None } else { Suite::in_folder(path) };
        suite.map_or_else(|| Self::Single(path.to_owned()), Self::Suite)
    }

    fn among(run: &Path, stored: &[PathBuf]) -> Self {
        match Suite::around(run, stored) {
            Some(suite) if suite.runs.len() + suite.missing > 1 => Self::Suite(suite),
            _ => Self::Single(run.to_owned()),
        }
    }

    /// Each path, with its program's name in a suite.
    pub fn paths(&self) -> Vec<(Option<&str>, &Path)> {
        match self {
            Self::Single(path) => vec![(None, path)],
            Self::Suite(suite) => {
                suite.runs.iter().map(|(it, path)| (Some(&**it), &**path)).collect()
            }
        }
    }

    fn holds(&self, run: &Path) -> bool {
        let run = run.canonicalize().ok();
        self.paths().iter().any(|(_, path)| path.canonicalize().ok() == run)
    }

    /// What it takes to be compared with a suite.
    fn into_suite(self, other: &Suite) -> Result<Self> {
        let Self::Single(path) = self else { return Ok(self) };
        let alone = |mark: Mark| Suite { runs: vec![(mark.program, path.clone())], missing: 0 };
        let reports = || other.reports_named(&path).filter(|_| !path.exists());
        Mark::read(&path).map(alone).or_else(reports).map(Self::Suite).ok_or_else(|| {
            let path = from_here(&path).display();
            Failure::new(format_args!(
                "{path} is not a suite, and the other side has several programs"
            ))
            .help("name two runs, or two folders that `cargo gprof test --out DIR` wrote")
        })
    }
}

/// Both are single, or both are suites.
pub fn find(old: Option<&Path>, new: Option<&Path>, runs: &RunsOptions) -> Result<[Input; 2]> {
    let (old, new) = match old.zip(new) {
        Some((old, new)) => (Input::at(old), Input::at(new)),
        None => with_latest(old, &runs.find()?.latest(usize::MAX)?)?,
    };
    Ok(match (old, new) {
        (old, Input::Suite(new)) => [old.into_suite(&new)?, Input::Suite(new)],
        (Input::Suite(old), new) => {
            let new = new.into_suite(&old)?;
            [Input::Suite(old), new]
        }
        (old, new) => [old, new],
    })
}

/// `stored` has the newest first.
fn with_latest(old: Option<&Path>, stored: &[PathBuf]) -> Result<(Input, Input)> {
    let new = Input::among(&stored[0], stored);
    // A test program is compared only with itself.
    let is_like = |run: &&PathBuf| match [&stored[0], *run].map(|it| Suite::around(it, stored)) {
        [Some(new), Some(old)] => new.shares_a_program_with(&old),
        [new, old] => new.is_none() && old.is_none(),
    };
    let earlier = || stored.iter().filter(|run| !new.holds(run)).find(is_like);
    let old = old.map(Input::at).or_else(|| earlier().map(|run| Input::among(run, stored)));
    match old.filter(|old| !old.holds(&stored[0])) {
        Some(old) => Ok((old, new)),
        None => Err(Failure::new(format_args!(
            "there is no second run to compare {} with",
            from_here(&stored[0]).display()
        ))
        .help("profile the program again, or name both: `cargo gprof diff OLD NEW`")),
    }
}
