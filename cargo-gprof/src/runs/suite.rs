//! The runs that one `test` or `bench` made, one for each program.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use gprof_analysis::run::folder;
use serde::{Deserialize, Serialize};

use crate::failure::{OrFail, Result};

const MARK_FILE: &str = "suite.json";

/// What a run's folder says of its suite.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Mark {
    /// Tells suites apart, and the later from the earlier.
    pub started: SystemTime,
    /// How many programs were to run.
    pub programs: usize,
    /// The name of this one.
    pub program: String,
}

impl Mark {
    /// `None` for a run that stands alone.
    pub fn read(folder: &Path) -> Option<Self> {
        serde_json::from_slice(&fs::read(folder.join(MARK_FILE)).ok()?).ok()
    }

    pub fn write(&self, folder: &Path) -> Result<()> {
        let path = folder.join(MARK_FILE);
        let json = serde_json::to_vec(self).or_cannot("describe the suite")?;
        fs::write(&path, json).or_cannot(format_args!("write {}", path.display()))
    }

    /// For a folder whose run is replaced.
    pub fn remove(folder: &Path) {
        if Self::read(folder).is_some() {
            let _ = fs::remove_file(folder.join(MARK_FILE));
        }
    }
}

/// Run folders or JSON reports, each under its program's name.
#[derive(Debug)]
pub struct Suite {
    pub runs: Vec<(String, PathBuf)>,
    /// How many programs never ran, because an earlier one failed.
    pub missing: usize,
}

impl Suite {
    /// The suite that the marked `run` is part of, as far as it is among `folders`.
    pub fn around(run: &Path, folders: &[PathBuf]) -> Option<Self> {
        let ours = Mark::read(run)?;
        let marked = folders.iter().filter_map(|folder| Some((Mark::read(folder)?, folder)));
        let runs = marked.filter(|(mark, _)| mark.started == ours.started);
        let mut runs = Vec::from_iter(runs.map(|(mark, folder)| (mark.program, folder.clone())));
        runs.sort();
        Some(Self { missing: ours.programs.saturating_sub(runs.len()), runs })
    }

    /// The latest suite that `--out` put into `parent`. Runs without marks all count as one.
    pub fn in_folder(parent: &Path) -> Option<Self> {
        let entries = fs::read_dir(parent).ok()?.flatten().map(|entry| entry.path());
        let mut folders = Vec::from_iter(entries.filter(|folder| folder::has_run(folder)));
        folders.sort();
        let latest = folders.iter().max_by_key(|it| Mark::read(it).map(|mark| mark.started))?;
        Self::around(latest, &folders).or_else(|| {
            let name = |it: &PathBuf| Some((it.file_name()?.to_string_lossy().into(), it.clone()));
            Some(Self { runs: folders.iter().filter_map(name).collect(), missing: 0 })
        })
    }

    /// The reports that `-o FILE` wrote for this suite's programs in another run.
    pub fn reports_named(&self, file: &Path) -> Option<Self> {
        let runs = self.runs.iter().map(|(name, _)| (name.clone(), with_suffix(file, name)));
        let runs = Vec::from_iter(runs.filter(|(_, report)| report.is_file()));
        (!runs.is_empty()).then_some(Self { runs, missing: 0 })
    }

    pub fn shares_a_program_with(&self, other: &Self) -> bool {
        self.runs.iter().any(|(name, _)| other.runs.iter().any(|(theirs, _)| name == theirs))
    }
}

/// `profile.pb.gz` becomes `profile-NAME.pb.gz`. A stream such as `/dev/stdout` takes all reports.
pub fn with_suffix(path: &Path, name: &str) -> PathBuf {
    if path.as_os_str() == "-" || path.starts_with("/dev") {
        return path.to_owned();
    }
    let file = path.file_name().unwrap_or_default().to_string_lossy();
    let start = path.file_prefix().unwrap_or_default().to_string_lossy();
    path.with_file_name(format!("{start}-{name}{}", &file[start.len()..]))
}
