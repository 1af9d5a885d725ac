//! `cargo gprof snapshot`.

use std::fs::File;
use std::io::ErrorKind;
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::time::Duration;

use clap::Args;
use gprof_analysis::render::text::shell_command;
use gprof_analysis::run::folder;
use gprof_recorder::snapshot::{self, Answer, LiveRun, Question};

use super::report;
use crate::console;
use crate::console::from_here;
use crate::failure::{Failure, OrFail, Result};
use crate::output::ReportOptions;
use crate::runs::{LockedFolder, RunsOptions};
use crate::{session, times};

/// A command that is suspended with its program never answers.
const PATIENCE: Duration = Duration::from_secs(60);

pub const EXAMPLES: &str = "\
Examples:
  cargo gprof snapshot                        everything so far
  cargo gprof snapshot --for 10s              the next 10 seconds
  cargo gprof snapshot runs/server --for 10s --measure wait
  cargo gprof snapshot --for 10s --out busy   keep it, to compare later";

#[derive(Args)]
pub struct Snapshot {
    /// The folder of the run [default: the one that is live in this project or folder]
    #[arg(value_name = "RUN")]
    run: Option<PathBuf>,
    /// Report on the next time range of this length, such as 10s, and not on everything so far
    #[arg(long = "for", value_name = "TIME", value_parser = times::length)]
    time_range: Option<Duration>,
    /// Keep the snapshot in this folder, as a run
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    #[command(flatten)]
    runs: RunsOptions,
    #[command(flatten)]
    options: ReportOptions,
}

impl Snapshot {
    /// Of the live run in a folder.
    pub fn of(
        run: PathBuf,
        time_range: Option<Duration>,
        out: Option<PathBuf>,
        options: ReportOptions,
    ) -> Self {
        Self { run: Some(run), time_range, out, runs: RunsOptions::default(), options }
    }

    pub fn execute(self) -> Result<u8> {
        self.options.check()?;
        let live = self.run.clone().map_or_else(|| self.only_live_run(), Ok)?;
        let stream = connect(&live)?;
        let Some(out) = &self.out else {
            let packed = self.ask(&stream, &live)?;
            let scratch = tempfile::tempdir().or_cannot("create a temporary folder")?;
            return self.present(packed, scratch.path());
        };
        let _locked = LockedFolder::take(out)?;
        folder::start_in(out)?;
        let packed = self.ask(&stream, &live).inspect_err(|_| folder::abandon(out))?;
        let status = self.present(packed, out);
        if folder::has_run(out) {
            console::status("Saved", from_here(out).display());
        }
        status
    }

    /// Runs elsewhere are only named: another project's is seldom the one that is meant.
    fn only_live_run(&self) -> Result<PathBuf> {
        let home = self.runs.find()?.home().canonicalize().ok();
        let here = std::env::current_dir().or_cannot("find the current folder")?;
        let is_ours = |run: &LiveRun| {
            run.started_in == here
                || run.folder == here
                || run.folder.parent().is_some_and(|it| it == here || Some(it) == home.as_deref())
        };
        let (mut ours, others): (Vec<_>, _) = snapshot::live_runs().into_iter().partition(is_ours);
        let choices = |runs: &[LiveRun]| {
            let command = |run: &LiveRun| {
                let folder = shell_command([from_here(&run.folder).to_string_lossy()]);
                format!("`cargo gprof snapshot {folder}`")
            };
            runs.iter().take(10).map(command).collect::<Vec<_>>().join(" or ")
        };
        match ours.len() {
            1 => Ok(ours.remove(0).folder),
            0 if others.is_empty() => Err(Failure::new("there is no live run").help(
                "start the program with `cargo gprof run` or `cargo gprof exec -- PROGRAM`; for one that is already running, use `cargo gprof attach PID`",
            )),
            0 => Err(Failure::new("there is no live run here")
                .help(format_args!("for one elsewhere: {}", choices(&others)))),
            count => Err(Failure::new(format_args!("there are {count} live runs"))
                .help(format_args!("choose one: {}", choices(&ours)))),
        }
    }

    fn ask(&self, stream: &UnixStream, live: &Path) -> Result<File> {
        let name = from_here(live).display();
        // A refusal may come before the question, and is still there to be read.
        let _ = Question { time_range: self.time_range }.send(stream);
        let receive =
            |longest| stream.set_read_timeout(Some(longest)).and_then(|()| Answer::receive(stream));
        let mut answer = receive(PATIENCE);
        if let (Ok((Answer::Begun, _)), Some(length)) = (&answer, self.time_range) {
            console::status("Recording", format_args!("{name} for {length:?}"));
            answer = receive(length.saturating_add(PATIENCE));
        }
        Err(match answer {
            Ok((Answer::Run, Some(packed))) => return Ok(packed),
            Ok((Answer::OtherUser, _)) => of_another_user(live),
            Ok((Answer::NoRecorder, _)) => {
                Failure::new(format_args!("the program in {name} is not running under the recorder"))
                    .help("a program's own runtime has nothing to show until the program ends; run a dynamically linked program without `--runtime glibc`")
            }
            Ok((Answer::Busy, _)) => Failure::new("too many snapshots are being taken at once")
                .help("try again when one has ended"),
            Ok((Answer::Failed(reason), _)) => {
                Failure::new(format_args!("the run could not make a snapshot: {reason}"))
                    .help("check the limits that it was started under")
            }
            Err(error) if error.kind() == ErrorKind::WouldBlock => {
                Failure::new(format_args!("the run in {name} does not answer"))
                    .help("if it is suspended, continue it")
            }
            _ => Failure::new(format_args!("the run in {name} ended without an answer"))
                .help("`cargo gprof report` shows a run that has ended"),
        })
    }

    fn present(&self, packed: File, folder: &Path) -> Result<u8> {
        folder::unpack(packed, folder)?;
        report::of_run(folder, &self.options).inspect_err(|_| {
            folder::open(folder).iter().for_each(|run| session::show_instead(run, &self.options));
        })
    }
}

fn connect(folder: &Path) -> Result<UnixStream> {
    snapshot::connect(folder).map_err(|error| {
        let none = Failure::new(format_args!("there is no live run in {}", folder.display()));
        match error.kind() {
            ErrorKind::PermissionDenied => of_another_user(folder),
            _ if folder::has_run(folder) => {
                let folder = shell_command([folder.to_string_lossy()]);
                none.help(format_args!("it has ended: `cargo gprof report {folder}`"))
            }
            _ => none.help("give the `--out` folder of a `cargo gprof` that is still running"),
        }
    })
}

fn of_another_user(folder: &Path) -> Failure {
    Failure::new(format_args!("the run in {} belongs to another user", folder.display()))
        .help("only that user may ask: `sudo -u USER cargo-gprof snapshot ...`")
}
