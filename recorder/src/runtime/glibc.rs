//! Collects what the program's own runtime wrote, or works out why it wrote nothing.

use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};

use gprof_analysis::Fault;
use gprof_analysis::events::Recording;
use gprof_analysis::events::facts::{Ending, Facts, Loss, NothingWritten};
use gprof_analysis::gmon::Sum;
use gprof_analysis::run::folder;
use gprof_analysis::symbols::Binary;

use super::program::Program;
use crate::error::Result;

/// Makes each process write `gmon.out.PID` in `folder`, wherever it has moved to.
pub fn environment(folder: &Path) -> Vec<(OsString, OsString)> {
    let prefix = folder.join("gmon.out");
    vec![("GMON_OUT_PREFIX".into(), std::path::absolute(&prefix).unwrap_or(prefix).into())]
}

/// The files that glibc's runtime has left.
pub fn files(folder: &Path) -> Vec<PathBuf> {
    folder::process_files(folder)
}

/// Adds up the files that `program` left in `folder`. They make way for the run's own `gmon.out`,
/// unless they are another program's.
pub fn collect(
    folder: &Path,
    profiled: &Program,
    program: &Path,
    facts: &mut Facts,
) -> Result<Recording> {
    facts.most_threads = facts.most_threads.saturating_sub(profiled.emulator_threads());
    let files = files(folder);
    let file =
        profiled.former_file().filter(|_| program == profiled.path).unwrap_or(program.into());
    if !Binary::is_at(&file) {
        let (folder, files) = (folder.to_owned(), files.len() as u64);
        facts.nothing_written = Some(NothingWritten::NotAProgram { program: file, folder, files });
        return Ok(Recording::default());
    }
    let mut recording = add_up(&files, &Binary::open(&file)?, facts);
    if let (Some(module), Some(name)) = (recording.modules.first_mut(), program.file_name()) {
        module.name = name.to_string_lossy().into_owned();
    }
    Ok(recording)
}

fn add_up(files: &[PathBuf], program: &Binary, facts: &mut Facts) -> Recording {
    let mut sum = Sum::new(program);
    let mut unread = Vec::new();
    for file in files {
        match sum.add(file) {
            Ok(()) => _ = fs::remove_file(file),
            Err(error) if matches!(error.fault, Fault::Stale { .. }) => {}
            Err(error) => unread.push(error),
        }
    }
    let recording = sum.events();
    let (read, runs) = (sum.files().len() as u64, u64::from(facts.repeats.max(1)));
    if read == 0 {
        let unread = unread.pop().map(NothingWritten::UnreadFile);
        facts.nothing_written = Some(unread.unwrap_or_else(|| why_nothing(program, facts.ending)));
    } else if read > runs && program.can_fork() && recording.linked.is_none() {
        facts.losses.push(Loss::ForkedProfiles(read));
    } else if read < runs {
        facts.losses.push(Loss::SilentRuns(runs - read));
    }
    facts.losses.extend(unread.into_iter().map(Loss::UnreadFile));
    recording
}

fn why_nothing(program: &Binary, ending: Ending) -> NothingWritten {
    match ending {
        _ if !program.instrumentation().linked => NothingWritten::NotLinked,
        Ending::Signalled(signal) => NothingWritten::Killed {
            signal,
            name: signal_hook::low_level::signal_name(signal.into()),
        },
        Ending::Exited(_) => NothingWritten::NotFlushed,
    }
}
