//! The folder that keeps a run: `run.json`, a copy of the program, and a standard `gmon.out`.

use std::fs;
use std::path::{Path, PathBuf};

use super::analysis::Analysis;
use super::stored::{LIMIT, Run, format_version};
use crate::error::{Fault, Result};
use crate::{file, gmon};

/// Written last, so a folder that has it is whole.
const RUN_FILE: &str = "run.json";
const UNFINISHED_RUN_FILE: &str = "run.json.part";
const GMON_FILE: &str = "gmon.out";
const PROGRAM_FILE: &str = "program";

/// Whether `folder` holds a finished run.
pub fn has_run(folder: &Path) -> bool {
    folder.join(RUN_FILE).exists()
}

/// Reads the run in `folder`.
pub fn open(folder: &Path) -> Result<Run> {
    fs::read_dir(folder).map_err(|error| Fault::from(error).in_file(folder))?;
    if !has_run(folder) {
        return Err(Fault::NotARun.in_file(folder));
    }
    let path = folder.join(RUN_FILE);
    file::read(&path, LIMIT).and_then(|json| Run::parse(&json)).map_err(|it| it.in_file(&path))
}

/// Writes a run into `folder`.
pub fn store(analysis: &Analysis, folder: &Path) -> Result<()> {
    let write = |name: &str, write: &dyn Fn(&Path) -> std::io::Result<()>| {
        let path = folder.join(name);
        write(&path).map_err(|error| Fault::Unwritable(error).in_file(&path))
    };
    for earlier in [PROGRAM_FILE, GMON_FILE] {
        let _ = fs::remove_file(folder.join(earlier));
    }
    if let Some((program, gmon)) = analysis.gprof_input() {
        // The copy goes first: a program that is newer than its gmon.out looks rebuilt.
        write(PROGRAM_FILE, &|path| fs::write(path, &program.bytes))?;
        write(GMON_FILE, &|path| fs::write(path, &gmon))?;
    }
    write(UNFINISHED_RUN_FILE, &|path| fs::write(path, serde_json::to_vec(&analysis.run)?))?;
    write(RUN_FILE, &|path| fs::rename(folder.join(UNFINISHED_RUN_FILE), path))
}

/// The copy of the program and the standard `gmon.out` in a run folder, for GNU gprof.
pub fn gprof_files(folder: &Path) -> (PathBuf, PathBuf) {
    (folder.join(PROGRAM_FILE), folder.join(GMON_FILE))
}

/// Sets an earlier run in `folder` aside, to be replaced. Refuses to replace anything else.
pub fn start_in(folder: &Path) -> Result<()> {
    let (finished, unfinished) = (folder.join(RUN_FILE), folder.join(UNFINISHED_RUN_FILE));
    let (program, gmon) = gprof_files(folder);
    let of_processes = process_files(folder);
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

fn holds_a_run(path: &Path) -> bool {
    file::read(path, LIMIT).and_then(|json| format_version(&json)).is_ok()
}
