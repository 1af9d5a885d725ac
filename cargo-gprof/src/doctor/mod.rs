//! Proves that each part of profiling works here, by using it on a tiny program.

mod c_program;
mod rust_program;
mod toolchain;

use std::path::Path;

use gprof_analysis::facts::{Ending, Route, Runtime};
use gprof_analysis::findings::Code;
use gprof_analysis::profile::View;
use gprof_analysis::run_folder::Run;
use gprof_analysis::text::{counted, grouped};

use crate::failure::{Failure, OrFail, Result};
use crate::launch::Launch;
use crate::output::{Format, GnuGprofInput, GprofFlags, gnu_gprof, graphviz};
use crate::record::{RecordOptions, Streams};
use crate::runs::Runs;
use crate::{cargo, session};
use toolchain::Toolchain;

/// Both tiny programs call this function this many times.
const FUNCTION: &str = "counted";
const CALLS: u64 = 1000;

/// What became of one check.
pub enum Verdict {
    /// With the evidence.
    Works(String),
    /// Profiling is possible without it.
    Lacking(Failure),
    Broken(Failure),
    /// Something that it needs has already been reported.
    NotTried,
}

impl Verdict {
    fn needed<T>(outcome: &Option<Result<T>>, evidence: impl FnOnce(&T) -> String) -> Self {
        match outcome {
            Some(Ok(value)) => Self::Works(evidence(value)),
            Some(Err(failure)) => Self::Broken(failure.clone()),
            None => Self::NotTried,
        }
    }

    fn optional(outcome: Option<Result<String>>) -> Self {
        outcome.map_or(Self::NotTried, |outcome| outcome.map_or_else(Self::Lacking, Self::Works))
    }
}

/// Runs every check in `folder`, and gives each verdict to `tell` as soon as it is known.
pub fn examine(target: Option<&str>, folder: &Path, tell: &mut dyn FnMut(&str, Verdict)) {
    let toolchain = Some(Toolchain::find(target));
    let object = passed(&toolchain).map(|tools| c_program::compile(tools, folder));
    match &toolchain {
        Some(Err(failure)) => tell("C compiler", Verdict::Broken(failure.clone())),
        _ => tell("C compiler", Verdict::needed(&object, |object| object.evidence())),
    }
    let program = passed(&object).map(|object| object.link(folder));
    tell("linker", Verdict::needed(&program, |_| "links with -pg and the clean exit".into()));

    let run_under = |runtime, name| {
        let (tools, launch) = passed(&toolchain).zip(passed(&program))?;
        Some(Trial::of(launch, runtime, &folder.join(name)).map_err(|f| tools.with_runner_help(f)))
    };
    let glibc = run_under(Runtime::Glibc, "glibc");
    tell("glibc runtime", Verdict::needed(&glibc, Trial::evidence));
    let builtin = passed(&glibc).and_then(|_| run_under(Runtime::Builtin, "builtin"));
    match passed(&builtin).and_then(Trial::fallback) {
        Some(reason) => tell("builtin runtime", Verdict::Lacking(reason)),
        None => tell("builtin runtime", Verdict::needed(&builtin, Trial::evidence)),
    }

    let tools = passed(&glibc).and(passed(&toolchain));
    tell("Rust call counts", tools.map_or(Verdict::NotTried, |tools| rust_counts(tools, folder)));
    let read = passed(&glibc).map(|_| read_with_gprof(&folder.join("glibc")));
    let missing = || gnu_gprof::check().err().map(Err);
    tell("gprof", Verdict::optional(read.or_else(missing)));
    let drawn = graphviz::draw("digraph { main -> counted }", Format::Svg);
    tell("dot", Verdict::optional(Some(drawn.map(|_| "draws a call graph".into()))));
}

fn passed<T>(outcome: &Option<Result<T>>) -> Option<&T> {
    outcome.as_ref()?.as_ref().ok()
}

fn rust_counts(tools: &Toolchain, folder: &Path) -> Verdict {
    if !cargo::is_cargo_installed() {
        let failure = Failure::new("Cargo is not installed; only Cargo projects need it");
        return Verdict::Lacking(failure.help("install Rust from https://rustup.rs"));
    }
    let launch = rust_program::build(tools, &folder.join("rust"));
    let trial = launch.and_then(|launch| Trial::of(&launch, Runtime::Builtin, &folder.join("run")));
    Verdict::needed(&Some(trial), Trial::evidence)
}

fn read_with_gprof(run_folder: &Path) -> Result<String> {
    let (program, gmon) = Run::gprof_files(run_folder);
    let input = GnuGprofInput { program, gmon_files: vec![gmon] };
    let printed = gnu_gprof::run(Some(&input), GprofFlags::default())?;
    let is_right =
        |line: &str| line.ends_with(FUNCTION) && line.contains(&format!(" {CALLS} "));
    if !String::from_utf8_lossy(&printed).lines().any(is_right) {
        return Err(Failure::new("gprof runs, but does not show the calls that were made")
            .help("install GNU gprof with `sudo apt install binutils`, or name it in GPROF"));
    }
    Ok("reads the profile".into())
}

/// A run of a tiny program whose profile came out right.
struct Trial {
    run: Run,
    samples: u64,
}

impl Trial {
    fn of(launch: &Launch, runtime: Runtime, folder: &Path) -> Result<Self> {
        let folder = Runs::here().create(Some(folder))?;
        let options = RecordOptions { runtime: Some(runtime), ..RecordOptions::default() };
        let log = folder.with_extension("log");
        let streams = Streams { stderr: Some(log.clone()), ..Streams::default() };
        let run = session::profile(launch, &options, &streams, &Route::Exec, &folder)?;
        if let Some(ending) = run.ending.filter(|ending| *ending != Ending::Exited(0)) {
            let said = std::fs::read(&log).or_cannot("read what the program printed")?;
            let (status, said) = (ending.status(), String::from_utf8_lossy(&said));
            return Err(Failure::new(format_args!("the program ended with {status}\n{said}")));
        }

        let profile = run.profile(&View::default());
        let function = profile.functions.iter().find(|function| function.name.ends_with(FUNCTION));
        let calls = function.and_then(|function| function.calls).unwrap_or(0);
        if calls != CALLS {
            let (calls, made) = (grouped(calls), grouped(CALLS));
            return Err(Failure::new(format_args!("{calls} of {made} calls were counted")));
        }
        if profile.samples == 0 {
            return Err(Failure::new("calls are counted, but no time was sampled")
                .help("this sandbox or emulator has no CPU-time timers; profile outside it"));
        }
        Ok(Self { run, samples: profile.samples })
    }

    fn evidence(&self) -> String {
        format!("counts {}, takes {}", counted(CALLS, "call"), counted(self.samples, "sample"))
    }

    /// Why glibc's runtime stood in for the recorder, if it did.
    fn fallback(&self) -> Option<Failure> {
        let note = self.run.findings.iter().find(|finding| finding.code == Code::BasicRuntime)?;
        Some(Failure::new(&note.message).help(&note.help))
    }
}
