//! Collects what glibc's runtime wrote, or works out why it wrote nothing.

use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};

use gprof_analysis::Fault;
use gprof_analysis::facts::{Ending, RunFacts};
use gprof_analysis::gmon::Sum;
use gprof_analysis::recording::Recording;
use gprof_analysis::run_folder::Run;
use gprof_analysis::symbols::Binary;
use gprof_analysis::text::counted;

use crate::failure::Result;

/// Makes each process write `gmon.out.PID` in `folder`, wherever it has moved to.
pub fn environment(folder: &Path) -> Vec<(OsString, OsString)> {
    let prefix = folder.join("gmon.out");
    vec![("GMON_OUT_PREFIX".into(), std::path::absolute(&prefix).unwrap_or(prefix).into())]
}

/// The files that glibc's runtime has left.
pub fn files(folder: &Path) -> Vec<PathBuf> {
    Run::process_files(folder)
}

/// Adds up the files in `folder`. They make way for the run's own `gmon.out`, unless they are
/// another program's.
pub fn collect(folder: &Path, program: &Path, facts: &mut RunFacts) -> Result<Recording> {
    let files = files(folder);
    if !Binary::is_at(program) {
        facts.nothing_written = Some(not_a_program(program, &files, folder));
        return Ok(Recording::default());
    }
    let program = Binary::open(program)?;
    let mut sum = Sum::new(&program);
    let mut unread = Vec::new();
    for file in &files {
        match sum.add(file) {
            Ok(()) => _ = fs::remove_file(file),
            Err(error) if matches!(error.fault, Fault::Stale { .. }) => {}
            Err(error) => unread.push(error.to_string()),
        }
    }
    let (read, runs) = (sum.files().len() as u64, u64::from(facts.repeats.max(1)));
    if read == 0 {
        facts.nothing_written = unread.pop().or_else(|| Some(why_nothing(&program, facts.ending)));
    } else if read > runs && program.can_fork() {
        let processes = format!("{read} processes wrote a profile");
        facts
            .losses
            .push(format!("{processes}, and a forked child repeats what its parent did before"));
    } else if read < runs {
        facts.losses.push(format!("{} wrote no profile", counted(runs - read, "run")));
    }
    facts.losses.extend(unread);
    Ok(sum.recording())
}

fn not_a_program(program: &Path, files: &[PathBuf], folder: &Path) -> String {
    let cause =
        format!("{} is not an executable, and a gmon.out does not name its own", program.display());
    match files.len() as u64 {
        0 => cause,
        left => format!(
            "{cause}; `cargo gprof report PROGRAM {}` reads the {} left",
            folder.display(),
            counted(left, "file")
        ),
    }
}

fn why_nothing(program: &Binary, ending: Ending) -> String {
    match ending {
        _ if !program.instrumentation().linked => "the program was linked without -pg".to_owned(),
        Ending::Signalled(signal) => {
            let name = signal_hook::low_level::signal_name(signal.into());
            let name = name.map_or_else(|| format!("signal {signal}"), str::to_owned);
            format!(
                "the program was killed by {name}, and glibc writes gmon.out only at a normal exit"
            )
        }
        Ending::Exited(_) => {
            "the program ended by `_exit` or `exec`, or glibc's arc table was full \
            (it then prints \"tostruct too small\"), or it could not write to the run folder"
                .to_owned()
        }
    }
}
