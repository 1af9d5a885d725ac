//! `cargo gprof run`, `test` and `bench`.

use std::ffi::OsString;
use std::time::SystemTime;

use clap::Args;
use gprof_analysis::events::facts::{CargoRoute, Ending, Route};
use gprof_analysis::run::{Analysis, Detail};
use gprof_recorder::launch::Launch;
use gprof_recorder::{prepare_during, was_interrupted};

use crate::build::cargo::{BuildOptions, BuildPlan, CargoOptions, Project, Verb};
use crate::console;
use crate::failure::{Failure, GATE_TRIPPED, Result};
use crate::output::ReportOptions;
use crate::runs::suite::{Mark, with_suffix};
use crate::runs::{LockedFolder, Runs};
use crate::session;
use crate::session::RecordOptions;
use crate::session::second_run::SecondRun;

pub const RUN_EXAMPLES: &str = "\
Examples:
  cargo gprof run --bin app -- input.txt
  cargo gprof run --count-inlined --own --format graph
  cargo gprof run --duration 10s -o profile.html --open";

pub const TEST_EXAMPLES: &str = "\
Examples:
  cargo gprof test --lib parser
  cargo gprof test --test import -- --test-threads 1";

pub const BENCH_EXAMPLES: &str = "\
Examples:
  cargo gprof bench --bench codec
  cargo gprof bench --bench codec -o flame.svg -- --profile-time 5";

#[derive(Args)]
pub struct Run {
    /// What the program gets
    #[arg(value_name = "ARGS", trailing_var_arg = true)]
    arguments: Vec<OsString>,
    #[command(flatten)]
    options: Options,
}

/// `test` and `bench`.
#[derive(Args)]
pub struct Harness {
    /// Run only those whose name holds this
    filter: Option<OsString>,
    /// What each program gets
    #[arg(value_name = "ARGS", last = true)]
    arguments: Vec<OsString>,
    /// Go on to the other programs after one has failed
    #[arg(long)]
    no_fail_fast: bool,
    #[command(flatten)]
    options: Options,
}

#[derive(Args)]
pub(super) struct Options {
    #[command(flatten)]
    pub cargo: CargoOptions,
    #[command(flatten)]
    pub build: BuildOptions,
    /// Build and run the program twice: as it is for the times, and with inlining off for the counts of inlined functions
    // No two runs have done the same work when a delay ends.
    #[arg(long, conflicts_with_all = ["no_inline", "delay"])]
    pub count_inlined: bool,
    #[command(flatten)]
    pub record: RecordOptions,
    #[command(flatten)]
    pub report: ReportOptions,
}

impl Run {
    pub fn execute(self) -> Result<u8> {
        let verb = self.options.cargo.verb();
        if verb != Verb::Run {
            return Err(Failure::usage("`run` takes a binary or an example")
                .help(format_args!("use `cargo gprof {verb}` with the same flags")));
        }
        self.options.profile_each(Verb::Run, &self.arguments, false)
    }
}

impl Harness {
    pub fn execute(self, verb: Verb) -> Result<u8> {
        let arguments: Vec<OsString> = self.filter.into_iter().chain(self.arguments).collect();
        self.options.profile_each(verb, &arguments, self.no_fail_fast)
    }
}

impl Options {
    pub(super) fn plan(&self, project: &Project) -> Result<BuildPlan> {
        let build = BuildOptions { heap: self.record.heap, ..self.build.clone() };
        BuildPlan::new(project, &self.cargo, &build)
    }

    /// Under `--count-inlined`, the build for the second run.
    pub(super) fn counting_plan(&self, project: &Project) -> Result<Option<BuildPlan>> {
        let build = BuildOptions { no_inline: true, ..self.build.clone() };
        self.count_inlined.then(|| BuildPlan::new(project, &self.cargo, &build)).transpose()
    }

    /// `route`, with the flags that its plan does not know.
    pub(super) fn completed(&self, mut route: CargoRoute) -> Route {
        route.build_flags.extend(self.count_inlined.then(|| "--count-inlined".to_owned()));
        Route::Cargo(route)
    }

    /// Gives the first exit status that is not 0.
    fn profile_each(&self, verb: Verb, arguments: &[OsString], keep_going: bool) -> Result<u8> {
        let project = Project::require(&self.cargo)?;
        self.report.check()?;
        let plan = self.plan(&project)?;
        let mut launches = prepare_during(|| plan.launches(verb, arguments))?;
        if verb == Verb::Test && !self.cargo.names_targets() && project.has_doctests() {
            console::note("doctests are skipped: rustdoc builds and deletes their programs itself");
        }
        if launches.is_empty() {
            return Err(Failure::new(format_args!("`cargo {verb}` has no program to run here"))
                .help("name one with `--lib`, `--bin`, `--test` or `--bench`"));
        }

        let counting = self.counting_plan(&project)?.map(|plan| plan.launches(verb, arguments));
        let mut counting = counting.transpose()?.unwrap_or_default();
        let all = launches.iter_mut().chain(&mut counting);
        all.for_each(|launch| launch.members = project.members());
        let second_run = self.count_inlined.then(SecondRun::new).transpose()?;
        let streams = second_run.as_ref().map(SecondRun::first_streams).unwrap_or_default();

        let route = self.completed(plan.route(verb, arguments));
        let runs = Runs::in_target(&project.target_directory);
        let of_suite = self.record.out.as_deref().filter(|_| launches.len() > 1);
        let _of_suite = of_suite.map(LockedFolder::take).transpose()?;
        let (started, mut status) = (SystemTime::now(), 0);
        for (index, (launch, name)) in launches.iter().zip(names(&launches)).enumerate() {
            let (mut record, mut report) = (self.record.clone(), self.report.clone());
            record.is_verbose = self.cargo.verbose > 0;
            if launches.len() > 1 {
                record.is_one_of_several = true;
                report.format = Some(report.format()?);
                report.output = report.output.map(|file| with_suffix(&file, &name));
                record.out = record.out.map(|folder| folder.join(&name));
            }
            if verb != Verb::Run && !self.cargo.quiet {
                console::status("Profiling", &name);
            }
            let mut folder = runs.create(record.out.as_deref())?;
            let (recording, facts) = session::record(launch, &record, &streams, &route, &folder)?;
            let analysis = match second_run.as_ref().zip(counting.get(index)) {
                Some((second, launch)) => second.analysis(&recording, &facts, launch, &record),
                None => Analysis::of(&recording, &facts, Detail::Profile),
            };
            let (run, own) = session::conclude(analysis, &runs, &mut folder, &record, &report)?;
            if verb != Verb::Run {
                Mark { started, programs: launches.len(), program: name }.write(&folder)?;
            }
            // A failure says more than a tripped gate.
            let has_failed = run.ending != Some(Ending::Exited(0));
            if status == 0 || (status == GATE_TRIPPED && has_failed && own != 0) {
                status = own;
            }
            if was_interrupted() || (has_failed && !run.timed_out && !keep_going) {
                break;
            }
        }
        Ok(status)
    }
}

/// A name for each program: `parser` for `deps/parser-0123456789abcdef`, and `parser-2` for a second.
fn names(launches: &[Launch]) -> Vec<String> {
    let mut names: Vec<String> = Vec::new();
    for launch in launches {
        let file = launch.program.file_name().unwrap_or_default().to_string_lossy();
        let stem = file.rsplit_once('-').map_or(&*file, |(stem, _hash)| stem);
        let candidates = [stem.to_owned()].into_iter().chain((2..).map(|n| format!("{stem}-{n}")));
        names.extend(candidates.into_iter().find(|name| !names.contains(name)));
    }
    names
}
