//! An analysed run, and the folder that keeps it.

use std::fs;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::error::{Fault, Result};
use crate::facts::{Ending, Route, RunFacts};
use crate::file;
use crate::findings::{self, Evidence, Finding, Origin};
use crate::gmon::{self, Gmon, Sum};
use crate::profile::{Profile, View};
use crate::recording::{Recording, Thread};
use crate::report::names::elided;
use crate::symbolized::{Symbolized, symbolize};

const FORMAT_VERSION: u64 = 1;
const MOST_BYTES: usize = 1 << 30;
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
        for earlier in [PROGRAM_FILE, GMON_FILE] {
            let _ = fs::remove_file(folder.join(earlier));
        }
        if let Some(program) = provenance.modules.first().and_then(|module| module.binary.as_ref())
        {
            // The copy goes first: a program that is newer than its gmon.out looks rebuilt.
            write(PROGRAM_FILE, &|path| fs::write(path, &program.bytes))?;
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
        if json.len() > MOST_BYTES {
            return Err(Fault::TooLarge("1 GiB for a run.json"));
        }
        let json = json.strip_prefix("\u{feff}".as_bytes()).unwrap_or(json);
        let corrupt = |error: serde_json::Error| Fault::CorruptRun(elided(&error.to_string(), 200));
        // This pass keeps nothing, so a broken file costs no memory.
        let Versioned { format_version } = serde_json::from_slice(json).map_err(corrupt)?;
        if format_version > FORMAT_VERSION {
            return Err(Fault::LaterVersion(format_version));
        }
        let run: Self = serde_json::from_slice(json).map_err(corrupt)?;
        match run.recording.flaw() {
            Some(flaw) => Err(Fault::CorruptRun(flaw.to_owned())),
            None => Ok(run),
        }
    }

    /// The copy of the program and the standard `gmon.out` in a run folder, for GNU gprof.
    pub fn gprof_files(folder: &Path) -> (PathBuf, PathBuf) {
        (folder.join(PROGRAM_FILE), folder.join(GMON_FILE))
    }

    /// Sets an earlier run in `folder` aside, to be replaced. Refuses to replace anything else.
    pub fn start_in(folder: &Path) -> Result<()> {
        let (finished, unfinished) = (folder.join(RUN_FILE), folder.join(UNFINISHED_RUN_FILE));
        let (program, gmon) = Self::gprof_files(folder);
        let of_processes = Self::process_files(folder);
        let was_started = holds_a_run(&finished) || unfinished.exists();
        let mut needed = [&finished, &program, &gmon].into_iter().chain(&of_processes);
        if let Some(file) = needed.find(|file| !was_started && file.exists()) {
            return Err(Fault::InTheWay.in_file(file));
        }
        let cleared = of_processes.iter().try_for_each(fs::remove_file);
        let marked = cleared.and_then(|()| match finished.exists() {
            true => fs::rename(&finished, &unfinished),
            false => fs::write(&unfinished, ""),
        });
        marked.map_err(|error| Fault::Unwritable(error).in_file(folder))
    }

    /// For a run that could not start: brings the earlier run back, or removes the empty folder.
    pub fn abandon(folder: &Path) {
        let unfinished = folder.join(UNFINISHED_RUN_FILE);
        if holds_a_run(&unfinished) {
            let _ = fs::rename(unfinished, folder.join(RUN_FILE));
        } else {
            let _ = fs::remove_file(unfinished);
            let _ = fs::remove_dir(folder);
        }
    }

    /// The `gmon.out.PID` files that glibc's runtime has left in a run's folder.
    pub fn process_files(folder: &Path) -> Vec<PathBuf> {
        let mut files = gmon::files_in(folder).unwrap_or_default();
        files.retain(|file| {
            file.with_extension("").ends_with(GMON_FILE) && gmon::pid_of(file).is_some()
        });
        files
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

fn holds_a_run(path: &Path) -> bool {
    file::map(path).is_ok_and(|json| serde_json::from_slice::<Versioned>(&json).is_ok())
}
