//! An analysed run, and the folder that keeps it.

use std::fs;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::error::{Fault, Result};
use crate::facts::{Ending, Route, RunFacts};
use crate::file;
use crate::findings::{self, Evidence, Finding, Origin};
use crate::gmon::{Gmon, Sum};
use crate::profile::{Profile, View};
use crate::recording::{Recording, Thread};
use crate::symbolized::{Symbolized, symbolize};

const FORMAT_VERSION: u64 = 1;
/// Written last, so a folder that has it is whole.
const RUN_FILE: &str = "run.json";
const UNFINISHED_RUN_FILE: &str = "run.json.part";
const GMON_FILE: &str = "gmon.out";
const PROGRAM_FILE: &str = "program";

/// All that reports need of one run. It no longer depends on the program's files.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Run {
    format_version: u64,
    /// The program and its arguments.
    pub command: Vec<String>,
    /// Unknown for a bare `gmon.out`, as is the wall time.
    pub ending: Option<Ending>,
    pub wall_seconds: Option<f64>,
    /// Whether `--duration` stopped the program.
    #[serde(default)]
    pub timed_out: bool,
    pub findings: Vec<Finding>,
    recording: Symbolized,
}

#[derive(Deserialize)]
struct Versioned {
    format_version: u64,
}

impl Run {
    /// Analyses a run that was just recorded, and stores it in `folder`.
    pub fn store(
        command: Vec<String>,
        recording: &Recording,
        facts: &RunFacts,
        route: &Route,
        folder: &Path,
    ) -> Result<Self> {
        let (symbolized, provenance) = symbolize(recording);
        let evidence =
            Evidence::new(&command, recording, &symbolized, &provenance, Origin::Run(facts, route));
        let run = Self {
            format_version: FORMAT_VERSION,
            findings: findings::all(&evidence),
            command,
            ending: Some(facts.ending),
            wall_seconds: Some(facts.wall_seconds),
            timed_out: facts.timed_out,
            recording: symbolized,
        };
        let write = |name: &str, write: &dyn Fn(&Path) -> std::io::Result<()>| {
            let path = folder.join(name);
            write(&path).map_err(|error| Fault::Unwritable(error).in_file(&path))
        };
        if let Some(program) = provenance.modules.first().and_then(|module| module.binary.as_ref())
        {
            // The copy goes first: a program that is newer than its gmon.out looks rebuilt.
            write(PROGRAM_FILE, &|path| fs::copy(program.path(), path).map(drop))?;
            let gmon = Gmon::from_recording(recording, program).to_bytes(program.layout);
            write(GMON_FILE, &|path| fs::write(path, &gmon))?;
        }
        write(UNFINISHED_RUN_FILE, &|path| fs::write(path, serde_json::to_vec(&run)?))?;
        write(RUN_FILE, &|path| fs::rename(folder.join(UNFINISHED_RUN_FILE), path))?;
        Ok(run)
    }

    /// Analyses the files that a program wrote without us.
    pub fn of_files(files: &Sum) -> Self {
        let command = vec![files.program.path().display().to_string()];
        let recording = &files.recording();
        let (symbolized, provenance) = symbolize(recording);
        let evidence =
            Evidence::new(&command, recording, &symbolized, &provenance, Origin::Files(files));
        let findings = findings::all(&evidence);
        Self {
            format_version: FORMAT_VERSION,
            command,
            ending: None,
            wall_seconds: None,
            timed_out: false,
            findings,
            recording: symbolized,
        }
    }

    /// Whether `folder` holds a finished run.
    pub fn is_in(folder: &Path) -> bool {
        folder.join(RUN_FILE).exists()
    }

    pub fn open(folder: &Path) -> Result<Self> {
        fs::read_dir(folder).map_err(|error| Fault::from(error).in_file(folder))?;
        if !Self::is_in(folder) {
            return Err(Fault::NotARun.in_file(folder));
        }
        let path = folder.join(RUN_FILE);
        file::map(&path).and_then(|json| Self::parse(&json)).map_err(|fault| fault.in_file(&path))
    }

    /// Reads the text of a `run.json`.
    pub fn parse(json: &[u8]) -> Result<Self, Fault> {
        let json = json.strip_prefix("\u{feff}".as_bytes()).unwrap_or(json);
        let run = serde_json::from_slice::<Self>(json);
        let version = match &run {
            Ok(run) => Some(run.format_version),
            Err(_) => {
                serde_json::from_slice::<Versioned>(json).ok().map(|file| file.format_version)
            }
        };
        if let Some(later) = version.filter(|&version| version > FORMAT_VERSION) {
            return Err(Fault::LaterVersion(later));
        }
        let run = run.map_err(|error| Fault::CorruptRun(error.to_string()))?;
        match run.recording.flaw() {
            Some(flaw) => Err(Fault::CorruptRun(flaw.to_owned())),
            None => Ok(run),
        }
    }

    /// The copy of the program and the standard `gmon.out` in a run folder, for GNU gprof.
    pub fn gprof_files(folder: &Path) -> (PathBuf, PathBuf) {
        (folder.join(PROGRAM_FILE), folder.join(GMON_FILE))
    }

    /// Whether a file of this name in a run folder is ours.
    pub fn owns(name: &std::ffi::OsStr) -> bool {
        let is_gmon = name.as_encoded_bytes().starts_with(GMON_FILE.as_bytes());
        is_gmon || [RUN_FILE, UNFINISHED_RUN_FILE, PROGRAM_FILE].iter().any(|ours| name == *ours)
    }

    /// Marks a folder as a run's, so that what a killed run leaves there may be replaced.
    pub fn start_in(folder: &Path) -> Result<()> {
        let path = folder.join(UNFINISHED_RUN_FILE);
        fs::write(&path, "").map_err(|error| Fault::Unwritable(error).in_file(&path))
    }

    pub fn was_started_in(folder: &Path) -> bool {
        Self::is_in(folder) || folder.join(UNFINISHED_RUN_FILE).exists()
    }

    /// Removes the folder of a run that could not start, unless there is something else in it.
    pub fn abandon(folder: &Path) {
        let _ = fs::remove_file(folder.join(UNFINISHED_RUN_FILE));
        let _ = fs::remove_dir(folder);
    }

    /// The processes that have calls or time, in order.
    pub fn pids(&self) -> Vec<u32> {
        let of_threads = self.recording.threads.iter().map(|thread| thread.pid);
        let pids = self.recording.calls.iter().map(|calls| calls.pid).chain(of_threads);
        pids.filter(|&pid| pid != 0 && pid != Thread::LATER)
            .collect::<std::collections::BTreeSet<_>>()
            .into_iter()
            .collect()
    }

    pub fn profile(&self, view: &View) -> Profile {
        Profile {
            command: self.command.clone(),
            wall_seconds: self.wall_seconds,
            ..Profile::new(&self.recording, view)
        }
    }
}
