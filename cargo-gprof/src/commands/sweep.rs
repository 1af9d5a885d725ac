//! `cargo gprof sweep`.

use std::ffi::OsString;
use std::io::Write;
use std::path::{Path, PathBuf};

use clap::Args;
use clap::builder::PossibleValuesParser;
use gprof_analysis::levels::{json, page, text};
use gprof_analysis::render::summary;
use gprof_recorder::was_interrupted;

use crate::build::cargo::{BuildOptions, CargoOptions, OPT_LEVELS, Project};
use crate::failure::{Failure, OrFail, Result};
use crate::output::{Destination, Format, ReportOptions, Stream};
use crate::runs::Runs;
use crate::session::RecordOptions;
use crate::session::stdin;
use crate::sweep::{Experiment, Sources, Sweepable};

pub const EXAMPLES: &str = "\
Examples:
  cargo gprof sweep --bin app -- input.txt
  LDLIBS=-lm cargo gprof sweep test.c util.c
  cargo gprof sweep --build 'scons PROFILE=1 PROFILE_OPT_LEVEL={level}' --program build/app
  cargo gprof sweep --levels 1,2,s -o sweep.html";

/// What a shell gives after Ctrl-C.
const INTERRUPTED: u8 = 130;

/// The flags that make no sense for anything but a Cargo target.
const CARGO_ONLY: [&str; 18] = [
    "package",
    "workspace",
    "bin",
    "example",
    "test",
    "bench",
    "lib",
    "bins",
    "examples",
    "tests",
    "benches",
    "all_targets",
    "features",
    "all_features",
    "no_default_features",
    "dev",
    "profile",
    "target",
];

#[derive(Args)]
pub struct Sweep {
    /// C and C++ files to build, in place of a Cargo target
    #[arg(value_name = "SOURCE", conflicts_with_all = CARGO_ONLY)]
    sources: Vec<PathBuf>,
    /// What the program gets
    #[arg(value_name = "ARGS", last = true)]
    arguments: Vec<OsString>,
    /// The optimization levels to try
    #[arg(long, value_delimiter = ',', default_value = "0,1,2,3")]
    #[arg(value_parser = PossibleValuesParser::new(OPT_LEVELS))]
    levels: Vec<String>,
    /// A shell command that builds the program, with {level} standing for the level
    #[arg(long, value_name = "COMMAND", requires = "program")]
    #[arg(conflicts_with = "sources", conflicts_with_all = CARGO_ONLY)]
    build: Option<String>,
    /// The program that --build makes; it may hold {level} too
    #[arg(long, value_name = "PATH", requires = "build")]
    #[arg(conflicts_with = "sources", conflicts_with_all = CARGO_ONLY)]
    program: Option<PathBuf>,
    /// Let tail calls be jumps, for a program that would overflow its stack without
    #[arg(long)]
    keep_tail_calls: bool,
    /// Count calls in C and C++ only; Rust functions still get their time
    #[arg(long)]
    no_rust_counts: bool,
    #[command(flatten)]
    cargo: CargoOptions,
    #[command(flatten)]
    record: RecordOptions,
    #[command(flatten)]
    report: ReportOptions,
}

impl Sweep {
    pub fn execute(self) -> Result<u8> {
        let format = self.report.format_among(&Format::FOR_COMPARISONS, "sweep")?;
        if self.report.time_range.is_given() {
            return Err(Failure::usage(
                "`sweep` compares call counts, which --from and --to leave out",
            )
            .help("leave out the start-up with `--delay`"));
        }
        self.report.slow_calls.refuse("a sweep")?;
        let scratch = tempfile::tempdir().or_cannot("create a temporary folder")?;
        let sweepable = self.sweepable(scratch.path())?;
        let experiment = Experiment {
            runs: match &sweepable {
                Sweepable::Cargo(project, _) => Runs::in_target(&project.target_directory),
                _ => Runs::find(
                    self.cargo.manifest_path.as_deref(),
                    self.cargo.target_dir.as_deref(),
                )
                .unwrap_or_else(|_| Runs::here()),
            },
            sweepable,
            arguments: &self.arguments,
            build: BuildOptions {
                keep_tail_calls: self.keep_tail_calls,
                no_rust_counts: self.no_rust_counts,
                heap: self.record.heap,
                ..BuildOptions::default()
            },
            is_verbose: self.cargo.verbose > 0,
            stdin: stdin::replayable(scratch.path())?,
            record: &RecordOptions {
                is_verbose: self.cargo.verbose > 0,
                is_one_of_several: true,
                ..self.record.clone()
            },
            report: &self.report,
        };
        let mut levels: Vec<String> = Vec::new();
        for level in &self.levels {
            levels.extend((!levels.contains(level)).then(|| level.clone()));
        }
        let sweep = experiment.sweep(&levels)?;

        let program = sweep.trials().next().map(|trial| summary::program(&trial.profile));
        let stem = format!("{}-sweep", program.as_deref().unwrap_or("program"));
        let destination = Destination::choose(&self.report, format, &stem, Stream::Stdout);
        let top = self.report.top.and(destination.top());
        let written = destination.write(match format {
            Format::Json => json::render(&sweep, top),
            Format::Markdown => page::markdown(&sweep, top),
            Format::Html => page::html(&sweep, top),
            _ => text::render(&sweep, top, destination.width()),
        });
        written.inspect_err(|_| {
            let table = text::render(&sweep, top, Stream::Stderr.width());
            let _ = anstream::stderr().write_all(table.as_bytes());
        })?;
        if was_interrupted() {
            let failure = Failure::new("the sweep was interrupted")
                .help("for a program that does not end by itself, give `--duration 10s`");
            return Err(Failure { status: INTERRUPTED, ..failure });
        }
        if program.is_none() {
            return Err(Failure::new("no level could be built and run"));
        }
        let findings: Vec<_> = sweep.trials().flat_map(|trial| trial.findings.clone()).collect();
        Ok(self.report.gate(&findings))
    }

    fn sweepable(&self, scratch: &Path) -> Result<Sweepable> {
        if let Some((build, program)) = self.build.clone().zip(self.program.clone()) {
            return Ok(Sweepable::Command { build, program });
        }
        if !self.sources.is_empty() {
            return Sources::new(&self.sources, scratch).map(Sweepable::Sources);
        }
        let project = Project::find(&self.cargo)?.ok_or_else(|| {
            Failure::new("there is nothing to sweep: no Cargo.toml here or in any folder above")
                .help("name C or C++ files, or a build with `--build COMMAND --program PATH`")
        })?;
        Ok(Sweepable::Cargo(project.into(), self.cargo.clone().into()))
    }
}
