//! One profiled run, from its start to its report.

mod options;
pub mod second_run;
pub mod stdin;
pub mod sudo;

use std::path::Path;

use gprof_analysis::events::Recording;
use gprof_analysis::events::facts::{Facts, Route};
use gprof_analysis::run::checks::counting_path;
use gprof_analysis::run::{Analysis, Detail, Run, folder};
use gprof_recorder::launch::Launch;
use gprof_recorder::{Notice, Streams};

use crate::console;
use crate::failure::Result;
use crate::output::{self, Format, GnuGprofInput, ReportOptions, Stream};
use crate::runs::{LockedFolder, Runs};
pub use options::RecordOptions;

/// Runs the program, and gives what its runtime saw. `folder` is where the run will be stored.
pub fn record(
    launch: &Launch,
    options: &RecordOptions,
    streams: &Streams,
    route: &Route,
    folder: &Path,
) -> Result<(Recording, Facts)> {
    let recorded =
        gprof_recorder::record(launch, &options.for_recorder(), streams, route, folder, tell);
    let (recording, mut facts) = recorded.inspect_err(|_| folder::abandon(folder))?;
    facts.out = options.out.is_some().then(|| console::from_here(folder).to_owned());
    for (file, path) in facts.counted_by.iter().filter(|_| options.is_verbose) {
        console::status("Counted", format_args!("{file} {}", counting_path(*path)));
    }
    Ok((recording, facts))
}

fn tell(notice: Notice<'_>) {
    match notice {
        Notice::WaitingFor { name, pid } => console::status(
            "Waiting",
            format_args!("for {name} (pid {pid}), which is still running; Ctrl-C stops it"),
        ),
        Notice::LeftOut { seconds, names } => console::note(format_args!(
            "left out {seconds:.1} s of CPU time in programs without -pg, such as {}",
            names.join(", ")
        )),
    }
}

/// Runs the program on our own streams, and reports on stderr. Gives the run, and the program's
/// exit status or else that of `--deny-warnings`.
pub fn profile_and_present(
    launch: &Launch,
    route: &Route,
    runs: &Runs,
    record: &RecordOptions,
    report: &ReportOptions,
) -> Result<(Run, u8)> {
    let mut folder = runs.create(record.out.as_deref())?;
    let (recording, facts) = self::record(launch, record, &Streams::default(), route, &folder)?;
    conclude(Analysis::of(&recording, &facts, Detail::Profile), runs, &mut folder, record, report)
}

/// The second half of [`profile_and_present`], which stores and reports.
pub fn conclude(
    analysis: Analysis,
    runs: &Runs,
    folder: &mut LockedFolder,
    record: &RecordOptions,
    report: &ReportOptions,
) -> Result<(Run, u8)> {
    let (run, gate) = store_and_present(analysis, runs, folder, report, Stream::Stderr)?;
    let failed = run.ending.map(|ending| ending.status()).filter(|&status| status != 0);
    Ok((run, failed.filter(|_| !record.ignore_status).unwrap_or(gate)))
}

/// Gives the run, and 0 or `GATE_TRIPPED`.
pub fn store_and_present(
    analysis: Analysis,
    runs: &Runs,
    folder: &mut LockedFolder,
    report: &ReportOptions,
    stream: Stream,
) -> Result<(Run, u8)> {
    let stored = runs.store(&analysis, folder);
    let run = analysis.run;
    if let Err(failure) = stored {
        // It cannot be had again. What the folder holds for GNU gprof is the earlier run's.
        if let Err(unshown) = show(&run, None, report, stream) {
            show_instead(&run, report);
            console::failure(&unshown);
        }
        return Err(failure);
    }
    let gate = present(&run, folder, report, stream);
    let gate = gate.inspect_err(|_| show_instead(&run, report));
    console::status("Saved", console::from_here(folder).display());
    Ok((run, gate?))
}

/// Prints the table of a new run whose report could not be made or written, as on a full disk.
pub fn show_instead(run: &Run, asked: &ReportOptions) {
    let (format, output, open, deny_warnings) = (Some(Format::Flat), None, false, false);
    let slow_calls = Default::default();
    let table = ReportOptions { format, output, open, deny_warnings, slow_calls, ..asked.clone() };
    let _ = show(run, None, &table, Stream::Stderr);
}

/// Reports on a stored run. Gives 0, or `GATE_TRIPPED`.
pub fn present(run: &Run, folder: &Path, options: &ReportOptions, stream: Stream) -> Result<u8> {
    let (program, gmon) = folder::gprof_files(folder);
    let gnu_input = gmon.exists().then(|| GnuGprofInput { program, gmon_files: vec![gmon] });
    show(run, gnu_input.as_ref(), options, stream)
}

fn show(
    run: &Run,
    gnu_input: Option<&GnuGprofInput>,
    options: &ReportOptions,
    stream: Stream,
) -> Result<u8> {
    output::present(&options.profiles(run)?, &run.findings, gnu_input, options, stream)
}
