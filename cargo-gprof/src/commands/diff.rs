//! `cargo gprof diff`.

use std::path::{Path, PathBuf};

use clap::Args;
use gprof_analysis::compare::{Diff, DiffReport, Gate, Gauge, Side};
use gprof_analysis::costs::View;
use gprof_analysis::formats::json;
use gprof_analysis::render::summary;
use gprof_analysis::run::folder;
use gprof_analysis::text::shell_command;

use crate::failure::{Failure, GATE_TRIPPED, Result};
use crate::output::{self, Destination, Format, ReportOptions, Stream};
use crate::runs::RunsOptions;
use crate::{console, session};

pub const EXAMPLES: &str = "\
Examples:
  cargo gprof diff                                        the last two runs
  cargo gprof diff baseline.json --fail-on calls=5%       a saved report and the latest run
  cargo gprof diff runs/before runs/after -o changes.html
  cargo gprof diff old.json new.json --format markdown";

#[derive(Args)]
#[command(
    mut_arg("format", |flag| flag.help("flat (the default), json, markdown or html").hide_possible_values(true)),
    mut_arg("top", |flag| flag.help("Show only the N largest changes; 0 shows all")),
    mut_arg("focus", |flag| flag.help("Compare only the functions that match")),
    mut_arg("hide", |flag| flag.help("Leave out the functions that match")),
    mut_args(|flag| match flag.get_id().as_str() {
        "threads" | "pid" | "source_dir" | "skip_bad" => flag.hide(true),
        _ => flag,
    })
)]
pub struct Compare {
    /// A run folder or a JSON report [default: the run before the latest]
    old: Option<PathBuf>,
    /// A run folder or a JSON report [default: the latest run]
    new: Option<PathBuf>,
    /// Exit with 3 if a function or the whole program grows by more, as in calls=5%,time=20%
    #[arg(long, value_name = "LIMITS", value_delimiter = ',')]
    fail_on: Vec<Gate>,
    #[command(flatten)]
    runs: RunsOptions,
    #[command(flatten)]
    options: ReportOptions,
}

impl Compare {
    pub fn execute(self) -> Result<u8> {
        let options = &self.options;
        let format = options.format_among(&Format::FOR_COMPARISONS, "diff")?;
        if options.pid.is_some() {
            return Err(Failure::usage("`diff` has no `--pid`, since two runs share no process")
                .help("save each with `report --pid N -o FILE.json`, and compare those"));
        }
        options.stretch.check(format)?;
        let [old, new] = self.sides(&self.paths()?)?;
        self.require_comparable(&old, &new)?;

        let diff = Diff::of(&old, &new, |name| {
            options.focus.as_ref().is_none_or(|focus| focus.is_match(name))
                && !options.hide.as_ref().is_some_and(|hide| hide.is_match(name))
        });
        if diff.is_empty() && (options.focus.is_some() || options.hide.is_some()) {
            return Err(Failure::new("--focus and --hide leave no function to compare")
                .help("see the names with `cargo gprof report --top 0`"));
        }
        let stem = format!("{}-diff", summary::program(&new.profile));
        let destination = Destination::choose(options, format, &stem, Stream::Stdout);
        let violations = &diff.violations(&self.fail_on);
        let report = DiffReport::new(&diff, &self.fail_on, violations, destination.top());
        if destination.leaves_user_uninformed() {
            output::print_findings(&diff.findings());
        }
        destination.write(match format {
            Format::Json => report.json(),
            Format::Markdown => report.markdown(),
            Format::Html => report.html(),
            _ => report.text(destination.width()),
        })?;

        if violations.is_empty() {
            return Ok(options.gate(&new.findings));
        }
        // The log of a job must name the functions, wherever the report went.
        if !(format == Format::Flat && destination.is_watched()) {
            console::failure(&Failure::new(report.complaint()));
        }
        Ok(GATE_TRIPPED)
    }

    fn paths(&self) -> Result<[PathBuf; 2]> {
        if let Some(both) = self.old.clone().zip(self.new.clone()) {
            return Ok(both.into());
        }
        let latest = self.runs.find()?.latest(2)?;
        let is_latest = |old: &&PathBuf| old.canonicalize().ok() == latest[0].canonicalize().ok();
        match self.old.as_ref().or(latest.get(1)).filter(|old| !is_latest(old)) {
            Some(old) => Ok([old.clone(), latest[0].clone()]),
            None => Err(Failure::new(format_args!(
                "there is no second run to compare {} with",
                session::from_here(&latest[0]).display()
            ))
            .help("profile the program again, or name both: `cargo gprof diff OLD NEW`")),
        }
    }

    /// Whole runs, unless a saved report is narrowed in the way that our flags ask for.
    fn sides(&self, [old, new]: &[PathBuf; 2]) -> Result<[Side; 2]> {
        let asked = self.options.view();
        let read = |view: &View| Ok::<_, Failure>([self.side(old, view)?, self.side(new, view)?]);
        let mut whole = View::default();
        (whole.inlined, whole.from, whole.to) = (asked.inlined, asked.from, asked.to);
        (whole.own, whole.by) = (asked.own, asked.by);
        let whole = read(&whole)?;
        if whole[0].profile.view.is_like(&whole[1].profile.view) { Ok(whole) } else { read(&asked) }
    }

    fn side(&self, path: &Path, view: &View) -> Result<Side> {
        let label = session::from_here(path).display().to_string();
        let (profile, findings) = if path.is_dir() {
            let run = folder::open(path)?;
            let measure = self.options.measure_among(&run.measures(), &run.findings)?;
            self.options.stretch.check_in(&run, measure)?;
            (run.profile(measure, view), run.findings)
        } else {
            let saved = json::read(path)?;
            (self.options.saved_profiles(saved.profiles)?.swap_remove(0), saved.findings)
        };
        if self.options.stretch.is_given()
            && (profile.view.from, profile.view.to) != (view.from, view.to)
        {
            return Err(Failure::usage(format_args!(
                "{label} has no timeline, which --from and --to need"
            ))
            .help("give the run folder instead"));
        }
        if json::is_cut(&profile) {
            return Err(Failure::new(format_args!(
                "{label} was cut short by --top, so the functions that it lacks would pass for changes"
            ))
            .help("write it again with `--top 0`"));
        }
        Ok(Side::new(label, profile, self.options.unsilenced(&findings)))
    }

    /// Unlike profiles would show false changes, and a gate with nothing to measure would pass.
    fn require_comparable(&self, old: &Side, new: &Side) -> Result<()> {
        if !old.profile.view.is_like(&new.profile.view) {
            let [one, other] = [old, new].map(|side| match &side.profile.view.flags()[..] {
                [] => format!("{} shows a whole run", side.label),
                flags => format!("{} was made with {}", side.label, shell_command(flags)),
            });
            return Err(Failure::new(format_args!("{one}, but {other}"))
                .help("make both with the same flags; a run folder takes those of `diff`"));
        }
        let [old_unit, new_unit] = [old, new].map(|side| &side.profile.sampling.unit);
        if old_unit != new_unit {
            return Err(Failure::new(format_args!(
                "{} is measured in {old_unit}, and {} in {new_unit}",
                old.label, new.label
            ))
            .help("compare two profiles that were taken in the same way"));
        }
        let gates_calls = self.fail_on.iter().any(|gate| gate.gauge == Gauge::Calls);
        let is_uncounted = |side: &&Side| summary::all_calls(&side.profile).is_none();
        match [old, new].into_iter().find(is_uncounted) {
            Some(side) if gates_calls => {
                output::print_findings(&side.findings);
                Err(Failure::new(format_args!("{} has no call counts for --fail-on", side.label))
                    .help("profile it with `cargo gprof run`, or build it with `-pg`"))
            }
            _ => Ok(()),
        }
    }
}
