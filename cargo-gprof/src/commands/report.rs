//! `cargo gprof report`.

use std::path::{Path, PathBuf};

use clap::Args;
use gprof_analysis::costs::Inlined;
use gprof_analysis::formats::json;
use gprof_analysis::gmon::{self, Sum};
use gprof_analysis::render::text::counted;
use gprof_analysis::run::checks;
use gprof_analysis::run::{Run, folder};
use gprof_analysis::symbols::Binary;

use crate::console;
use crate::failure::{Failure, Result};
use crate::output::{self, Format, GnuGprofInput, GprofFlags, ReportOptions, Stream};
use crate::runs::RunsOptions;
use crate::session;

pub const EXAMPLES: &str = "\
Examples:
  cargo gprof report                             the latest run
  cargo gprof report --format graph --focus parse
  cargo gprof report runs/before -o before.html
  cargo gprof report ./app                       with ./gmon.out, as gprof does
  cargo gprof report ./app /var/lib/app          every gmon.out* there, added up";

#[derive(Args)]
pub struct Report {
    /// A run folder, a JSON report, or a program with its gmon.out files or their folder [default: the latest run]
    #[arg(value_name = "PATH")]
    paths: Vec<PathBuf>,
    #[command(flatten)]
    runs: RunsOptions,
    #[command(flatten)]
    options: ReportOptions,
    /// Print the notes of a stored run again
    #[arg(long, help_heading = "Report")]
    notes: bool,
    #[command(flatten)]
    gprof_flags: GprofFlags,
}

impl Report {
    pub fn execute(self) -> Result<u8> {
        let options = &ReportOptions { gprof_flags: self.gprof_flags, ..self.options };
        options.check()?;
        let stored = &ReportOptions { notes_were_said: !self.notes, ..options.clone() };
        match &self.paths[..] {
            [] => of_run(&self.runs.find()?.latest(1)?[0], stored),
            [folder] if folder.is_dir() => of_run(folder, stored),
            [file] if Format::of_file(file) == Some(Format::Json) => of_json(file, stored),
            paths => of_files(paths, options),
        }
    }
}

pub(super) fn of_run(folder: &Path, options: &ReportOptions) -> Result<u8> {
    let run = folder::open(folder)?;
    if let Some(pid) = options.pid.filter(|pid| !run.pids().contains(pid)) {
        return Err(unknown_pid(pid, run.pids()));
    }
    session::present(&run, folder, options, Stream::Stdout)
}

fn of_json(file: &Path, options: &ReportOptions) -> Result<u8> {
    if options.time_range.is_given() {
        return Err(Failure::usage("a JSON report has no timeline, which --from and --to need")
            .help("give the run folder instead"));
    }
    options.slow_calls.refuse("a JSON report")?;
    let has_view = options.focus.is_some() || options.hide.is_some() || options.pid.is_some();
    if has_view || options.inlined.is_some_and(|inlined| inlined != Inlined::Own) {
        return Err(Failure::usage(
            "a JSON report has no stacks, which --focus, --hide, --inlined and --pid need",
        )
        .help("give the run folder instead"));
    }
    let saved = json::read(file)?;
    let made_with = &saved.profiles[0].view;
    if options.own && !made_with.own || options.by.is_some() && options.by != made_with.by {
        return Err(Failure::usage("a JSON report has no stacks, which --own and --by need")
            .help("give the run folder instead, or write the report with the same flags"));
    }
    output::present(
        &options.saved_profiles(saved.profiles)?,
        &saved.findings,
        None,
        options,
        Stream::Stdout,
    )
}

fn of_files(paths: &[PathBuf], options: &ReportOptions) -> Result<u8> {
    // If none is a program, the error should be about the one that does not look like a gmon.out.
    let is_named_gmon = |path: &PathBuf| {
        path.is_dir()
            || path.to_string_lossy().rsplit('/').next().is_some_and(|name| name.contains("gmon"))
    };
    let position = paths
        .iter()
        .position(|path| Binary::is_at(path))
        .or_else(|| paths.iter().position(|path| !is_named_gmon(path)));
    let mut rest = paths.to_vec();
    let program = Binary::open(&rest.remove(position.unwrap_or(0)))?;
    let files = gmon_files(&program, &rest, options.pid)?;

    let mut sum = Sum::new(&program);
    for file in &files {
        match sum.add(file) {
            Ok(()) => {}
            Err(error) if options.skip_bad => console::warning(format_args!("skipped {error}")),
            Err(error) if files.len() > 1 => {
                let help = format!("{}; `--skip-bad` goes on without it", error.fault.help());
                return Err(Failure::from(error).help(help));
            }
            Err(error) => return Err(error.into()),
        }
    }
    if sum.files().is_empty() {
        return Err(
            Failure::new("no gmon.out could be read").help("run the program again to make one")
        );
    }
    if files.len() > 1 || rest.iter().any(|path| path.is_dir()) {
        console::status("Read", counted(sum.files().len() as u64, "file"));
    }
    let run = Run::of_files(&sum);
    let gnu_input =
        GnuGprofInput { program: program.path().to_owned(), gmon_files: sum.files().to_vec() };
    output::present(
        &options.profiles(&run)?,
        &run.findings,
        Some(&gnu_input),
        options,
        Stream::Stdout,
    )
}

/// The files among `paths` and in its folders; with no paths, `./gmon.out`.
fn gmon_files(program: &Binary, paths: &[PathBuf], pid: Option<u32>) -> Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    for path in paths {
        files.extend(if path.is_dir() { gmon::files_in(path)? } else { vec![path.clone()] });
    }
    files.extend(Some(PathBuf::from("gmon.out")).filter(|file| paths.is_empty() && file.exists()));
    if files.is_empty() {
        let place =
            paths.first().map_or("the current folder".into(), |path| path.to_string_lossy());
        let finding = checks::missing_file(program, &place);
        return Err(Failure {
            code: Some(finding.code),
            ..Failure::new(finding.message).help(finding.help)
        });
    }
    let Some(pid) = pid else { return Ok(files) };
    let pids = files.iter().filter_map(|file| gmon::pid_of(file)).collect();
    files.retain(|file| gmon::pid_of(file) == Some(pid));
    if files.is_empty() { Err(unknown_pid(pid, pids)) } else { Ok(files) }
}

fn unknown_pid(pid: u32, known: Vec<u32>) -> Failure {
    let some: Vec<String> = known.iter().take(10).map(u32::to_string).collect();
    Failure::new(format_args!("no process {pid} was recorded")).help(match some.is_empty() {
        true => "leave out `--pid`: this profile does not tell processes apart".to_owned(),
        false => format!("choose among {}", some.join(", ")),
    })
}
