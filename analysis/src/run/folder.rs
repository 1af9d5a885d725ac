//! The folder that keeps a run: `run.json`, a copy of the program, and a standard `gmon.out`.

use std::fs;
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

use super::analysis::Analysis;
use super::stored::{LIMIT, Run, format_version};
use crate::file;
use crate::file::error::{Fault, Result};
use crate::gmon;

/// Written last, so a folder that has it is whole.
const RUN_FILE: &str = "run.json";
/// Marks a folder as ours from the start of a run until it is stored.
const UNFINISHED_RUN_FILE: &str = "run.json.part";
const UNFINISHED_GMON_FILE: &str = "run.json.part.gmon";
const UNFINISHED_PROGRAM_FILE: &str = "run.json.part.program";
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

/// Writes a run into `folder`. If that fails, an earlier run there stays whole.
pub fn store(analysis: &Analysis, folder: &Path) -> Result<()> {
    let json = serde_json::to_vec(&analysis.run);
    let json = json.map_err(|error| Fault::Unwritable(error.into()).in_file(folder));
    let gprof_input = analysis.gprof_input();
    let gprof_input = gprof_input.as_ref().map(|(program, gmon)| [&program.bytes[..], gmon]);
    json.and_then(|json| write_and_replace(&json, gprof_input, folder))
        .inspect_err(|_| abandon(folder))
}

/// Writes what [`store`] would as one stream, for another process to [`unpack`].
pub fn pack(analysis: &Analysis, mut stream: impl Write) -> io::Result<()> {
    let json = serde_json::to_vec(&analysis.run)?;
    let gprof_input = analysis.gprof_input();
    let gprof_input = gprof_input.iter().flat_map(|(program, gmon)| [&program.bytes[..], gmon]);
    [&json[..]].into_iter().chain(gprof_input).try_for_each(|file| {
        stream.write_all(&(file.len() as u64).to_le_bytes())?;
        stream.write_all(file)
    })
}

/// Stores the run that [`pack`] wrote.
pub fn unpack(mut stream: impl Read, folder: &Path) -> Result<()> {
    let mut next_file = || {
        let (mut length, mut file) = ([0; 8], Vec::new());
        stream.read_exact(&mut length)?;
        (&mut stream).take(u64::from_le_bytes(length)).read_to_end(&mut file).map(|_| file)
    };
    let json = next_file().map_err(|error| Fault::from(error).in_file(folder));
    let gprof_input = next_file().ok().zip(next_file().ok());
    let gprof_input = gprof_input.as_ref().map(|(program, gmon)| [&program[..], gmon]);
    json.and_then(|json| write_and_replace(&json, gprof_input, folder))
        .inspect_err(|_| abandon(folder))
}

/// `gprof_input` is the program and its `gmon.out`.
fn write_and_replace(json: &[u8], gprof_input: Option<[&[u8]; 2]>, folder: &Path) -> Result<()> {
    let failed = |name| move |error| Fault::Unwritable(error).in_file(&folder.join(name));
    let write = |part, name, bytes: &[u8]| {
        fs::write(folder.join(part), bytes).map(|()| (part, name)).map_err(failed(name))
    };
    let mut parts = Vec::new();
    if let Some([program, gmon]) = gprof_input {
        // The copy goes first: a program that is newer than its gmon.out looks rebuilt.
        parts.push(write(UNFINISHED_PROGRAM_FILE, PROGRAM_FILE, program)?);
        parts.push(write(UNFINISHED_GMON_FILE, GMON_FILE, gmon)?);
    }
    parts.push(write(UNFINISHED_RUN_FILE, RUN_FILE, json)?);
    for earlier in [PROGRAM_FILE, GMON_FILE] {
        let _ = fs::remove_file(folder.join(earlier));
    }
    parts.into_iter().try_for_each(|(part, name)| {
        fs::rename(folder.join(part), folder.join(name)).map_err(failed(name))
    })
}

/// The copy of the program and the standard `gmon.out` in a run folder, for GNU gprof.
pub fn gprof_files(folder: &Path) -> (PathBuf, PathBuf) {
    (folder.join(PROGRAM_FILE), folder.join(GMON_FILE))
}

/// Makes `folder` ready for a run, which will replace an earlier one but nothing else.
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
    let marked = cleared.and_then(|()| fs::write(&unfinished, ""));
    marked.map_err(|error| Fault::Unwritable(error).in_file(folder))
}

/// For a run that will not be stored: leaves the earlier run, or removes the empty folder.
pub fn abandon(folder: &Path) {
    let parts = [UNFINISHED_PROGRAM_FILE, UNFINISHED_GMON_FILE].into_iter();
    // What glibc's runtime wrote is still of use, and the mark says that it is ours.
    let mark = process_files(folder).is_empty().then_some(UNFINISHED_RUN_FILE);
    parts.chain(mark).for_each(|name| drop(fs::remove_file(folder.join(name))));
    let _ = fs::remove_dir(folder);
}

/// Whether a run was at most started in `folder`, and has left no profile there.
pub fn is_barren(folder: &Path) -> bool {
    let is_empty = || fs::read_dir(folder).is_ok_and(|mut entries| entries.next().is_none());
    let was_started = folder.join(UNFINISHED_RUN_FILE).exists();
    if was_started { !has_run(folder) && process_files(folder).is_empty() } else { is_empty() }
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
