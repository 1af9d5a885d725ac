//! One profiled run, from its start to its report.

use std::path::Path;

use gprof_analysis::facts::Route;
use gprof_analysis::run_folder::Run;

use crate::failure::Result;
use crate::launch::Launch;
use crate::output::{self, GnuGprofInput, ReportOptions, Stream};
use crate::record::{self, RecordOptions, Streams};

/// Runs the program, analyses what it recorded, and stores the run in `folder`.
pub fn profile(
    launch: &Launch,
    options: &RecordOptions,
    streams: &Streams,
    route: &Route,
    folder: &Path,
) -> Result<Run> {
    let (recording, facts) =
        record::record(launch, options, streams, folder).inspect_err(|_| Run::abandon(folder))?;
    Ok(Run::store(launch.command(), &recording, &facts, route, folder)?)
}

/// Reports on a stored run. Gives 0, or `GATE_TRIPPED`.
pub fn present(run: &Run, folder: &Path, options: &ReportOptions, stream: Stream) -> Result<u8> {
    let (program, gmon) = Run::gprof_files(folder);
    let gnu_input = gmon.exists().then(|| GnuGprofInput { program, gmon_files: vec![gmon] });
    output::present(
        &run.profile(&options.view()),
        &run.findings,
        gnu_input.as_ref(),
        options,
        stream,
    )
}
