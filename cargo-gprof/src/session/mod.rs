//! One profiled run, from its start to its report.

mod options;
pub mod second_run;
pub mod stdin;
pub mod sudo;

use std::path::Path;
use std::thread;

use gprof_analysis::costs::Profile;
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

/// As much as the first thread has.
const STACK_BYTES: usize = 8 << 20;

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
    // Storing is mostly a wait for the file system.
    let (stored, profiles) = thread::scope(|scope| {
        let profiles = || report.profiles(&analysis.run);
        let helper = thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, profiles);
        let stored = runs.store(&analysis, folder);
        (stored, helper.ok().and_then(|helper| helper.join().ok()).unwrap_or_else(profiles))
    });
    let run = analysis.run;
    if let Err(failure) = stored {
        // It cannot be had again. What the folder holds for GNU gprof is the earlier run's.
        if let Err(unshown) = show(profiles, &run, None, report, stream) {
            show_instead(&run, report);
            console::failure(&unshown);
        }
        return Err(failure);
    }
    let gate = show(profiles, &run, Some(folder), report, stream);
    let gate = gate.inspect_err(|_| show_instead(&run, report));
    console::status("Saved", console::from_here(folder).display());
    Ok((run, gate?))
}

/// Prints the table of a new run whose report could not be made or written, as on a full disk.
pub fn show_instead(run: &Run, asked: &ReportOptions) {
    let (format, output, open, deny_warnings) = (Some(Format::Flat), None, false, false);
    let slow_calls = Default::default();
    let table = ReportOptions { format, output, open, deny_warnings, slow_calls, ..asked.clone() };
    let _ = show(table.profiles(run), run, None, &table, Stream::Stderr);
}

/// Reports on a stored run. Gives 0, or `GATE_TRIPPED`.
pub fn present(run: &Run, folder: &Path, options: &ReportOptions, stream: Stream) -> Result<u8> {
    show(options.profiles(run), run, Some(folder), options, stream)
}

/// `folder` is where the run is stored.
fn show(
    profiles: Result<Vec<Profile>>,
    run: &Run,
    folder: Option<&Path>,
    options: &ReportOptions,
    stream: Stream,
) -> Result<u8> {
    let files = folder.map(folder::gprof_files).filter(|(_, gmon)| gmon.exists());
    let gnu_input = files.map(|(program, gmon)| GnuGprofInput { program, gmon_files: vec![gmon] });
    output::present(&profiles?, &run.findings, gnu_input.as_ref(), options, stream)
}
