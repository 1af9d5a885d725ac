//! One profiled run, from its start to its report.

use std::path::Path;

use gprof_analysis::events::Recording;
use gprof_analysis::observed::{Facts, Route};
use gprof_analysis::run::{Analysis, Detail, Run, folder};

use crate::console;
use crate::failure::Result;
use crate::launch::Launch;
use crate::output::{self, GnuGprofInput, ReportOptions, Stream};
use crate::record::{self, RecordOptions, Streams};
use crate::runs::Runs;

/// Runs the program, and gives what its runtime saw. `folder` is where the run will be stored.
pub fn record(
    launch: &Launch,
    options: &RecordOptions,
    streams: &Streams,
    route: &Route,
    folder: &Path,
) -> Result<(Recording, Facts)> {
    let recorded = record::record(launch, options, streams, route, folder);
    let (recording, facts) = recorded.inspect_err(|_| folder::abandon(folder))?;
    for (file, path) in facts.counted_by.iter().filter(|_| options.is_verbose) {
        console::status("Counted", format_args!("{file} {path}"));
    }
    Ok((recording, facts))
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
    let folder = runs.create(record.out.as_deref())?;
    let (recording, facts) = self::record(launch, record, &Streams::default(), route, &folder)?;
    conclude(Analysis::of(&recording, &facts, Detail::Profile), runs, &folder, record, report)
}

/// The second half of [`profile_and_present`], which stores and reports.
pub fn conclude(
    analysis: Analysis,
    runs: &Runs,
    folder: &Path,
    record: &RecordOptions,
    report: &ReportOptions,
) -> Result<(Run, u8)> {
    let stored = runs.store(&analysis, folder);
    let run = analysis.run;
    if let Err(failure) = stored {
        // It cannot be had again. What the folder holds for GNU gprof is the earlier run's.
        if let Err(unshown) = show(&run, None, report, Stream::Stderr) {
            console::failure(&unshown);
        }
        return Err(failure);
    }
    let gate = present(&run, folder, report, Stream::Stderr)?;
    console::status("Saved", from_here(folder).display());
    let failed = run.ending.map(|ending| ending.status()).filter(|&status| status != 0);
    Ok((run, failed.filter(|_| !record.ignore_status).unwrap_or(gate)))
}

/// A path as the user would type it.
pub fn from_here(path: &Path) -> &Path {
    std::env::current_dir().ok().and_then(|here| path.strip_prefix(here).ok()).unwrap_or(path)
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
