//! The folder that keeps a run: `run.json`, a copy of the program, and a standard `gmon.out`.

use std::fs;
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

use super::analysis::Analysis;
use super::program_copy::ProgramCopy;
use super::stored::{LIMIT, Run, format_version};
use crate::file;
use crate::file::error::{Error, Fault, Result};
use crate::gmon;

/// Written last, so a folder that has it is whole.
const RUN_FILE: &str = "run.json";
/// Marks a folder as ours from the start of a run until it is stored.
const UNFINISHED_RUN_FILE: &str = "run.json.part";
const UNFINISHED_GMON_FILE: &str = "run.json.part.gmon";
const UNFINISHED_PROGRAM_FILE: &str = "run.json.part.program";
const GMON_FILE: &str = "gmon.out";
const PROGRAM_FILE: &str = "program";
/// How many entries beside a run folder are searched for a copy of its program.
const MOST_NEIGHBOURS: usize = 1000;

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
    store_among(analysis, folder, &[]).map(drop)
}

/// [`store`], which shares the program's copy with the run folders `others` as it does with those
/// beside `folder`. Reports need only `run.json`, so a failure to write the rest is just returned.
pub fn store_among(
    analysis: &Analysis,
    folder: &Path,
    others: &[PathBuf],
) -> Result<Option<Error>> {
    let json = serde_json::to_vec(&analysis.run);
    let json = json.map_err(|error| Fault::Unwritable(error.into()).in_file(folder));
    let gprof_input = analysis.gprof_input();
    let gprof_input = gprof_input.as_ref().map(|(it, gmon)| (ProgramCopy::of(it), &gmon[..]));
    json.and_then(|json| write_and_replace(&json, gprof_input, folder, others))
        .inspect_err(|_| abandon(folder))
}

/// Writes what [`store`] would as one stream, for another process to [`unpack`].
pub fn pack(analysis: &Analysis, mut stream: impl Write) -> io::Result<()> {
    let mut write = |part: &[u8]| {
        stream.write_all(&(part.len() as u64).to_le_bytes())?;
        stream.write_all(part)
    };
    write(&serde_json::to_vec(&analysis.run)?)?;
    let Some((program, gmon)) = analysis.gprof_input() else { return Ok(()) };
    let ProgramCopy { bytes, mode, .. } = ProgramCopy::of(program);
    [bytes, &gmon, &mode.to_le_bytes()].into_iter().try_for_each(write)
}

/// Stores the run that [`pack`] wrote.
pub fn unpack(mut stream: impl Read, folder: &Path) -> Result<()> {
    let mut next_part = || {
        let (mut length, mut part) = ([0; 8], Vec::new());
        stream.read_exact(&mut length)?;
        (&mut stream).take(u64::from_le_bytes(length)).read_to_end(&mut part).map(|_| part)
    };
    let json = next_part().map_err(|error| Fault::from(error).in_file(folder));
    let gprof_input = next_part().ok().zip(next_part().ok());
    let mode = next_part().ok().and_then(|it| it.try_into().ok()).map_or(0o600, u32::from_le_bytes);
    let gprof_input = gprof_input
        .as_ref()
        .map(|(bytes, gmon)| (ProgramCopy { bytes, mode, changed: None }, &gmon[..]));
    let stored = json.and_then(|json| write_and_replace(&json, gprof_input, folder, &[]));
    stored.map(drop).inspect_err(|_| abandon(folder))
}

/// `gprof_input` is the program and its `gmon.out`. Gives the reason if they were left out.
fn write_and_replace(
    json: &[u8],
    gprof_input: Option<(ProgramCopy, &[u8])>,
    folder: &Path,
    others: &[PathBuf],
) -> Result<Option<Error>> {
    let failed = |name| move |error| Fault::Unwritable(error).in_file(&folder.join(name));
    let remove = |name| drop(fs::remove_file(folder.join(name)));
    let finish =
        |part, name| fs::rename(folder.join(part), folder.join(name)).map_err(failed(name));
    fs::write(folder.join(UNFINISHED_RUN_FILE), json).map_err(failed(RUN_FILE))?;

    let parts = [UNFINISHED_PROGRAM_FILE, UNFINISHED_GMON_FILE];
    parts.into_iter().for_each(remove);
    let written = gprof_input.map(|(program, gmon)| {
        // The copy goes first: a program that is newer than its gmon.out looks rebuilt.
        (program.write(&folder.join(UNFINISHED_PROGRAM_FILE), earlier_copies(folder, others)))
            .map_err(failed(PROGRAM_FILE))?;
        fs::write(folder.join(UNFINISHED_GMON_FILE), gmon).map_err(failed(GMON_FILE))
    });
    [PROGRAM_FILE, GMON_FILE].into_iter().for_each(remove);
    let finished = written.map(|written| {
        written?;
        finish(UNFINISHED_PROGRAM_FILE, PROGRAM_FILE)?;
        finish(UNFINISHED_GMON_FILE, GMON_FILE)
    });
    parts.into_iter().for_each(remove);
    finish(UNFINISHED_RUN_FILE, RUN_FILE)?;
    Ok(finished.and_then(Result::err))
}

fn earlier_copies(folder: &Path, others: &[PathBuf]) -> impl Iterator<Item = PathBuf> {
    let beside = fs::read_dir(folder.join("..")).into_iter().flatten().flatten();
    let beside = beside.take(MOST_NEIGHBOURS).map(|entry| entry.path());
    let folders = others.iter().cloned().chain([folder.to_owned()]).chain(beside);
    folders.filter(|folder| has_run(folder)).map(|folder| folder.join(PROGRAM_FILE))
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
