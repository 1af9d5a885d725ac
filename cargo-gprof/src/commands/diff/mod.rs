//! `cargo gprof diff`.

mod inputs;

use std::path::{Path, PathBuf};

use clap::Args;
use gprof_analysis::compare::{Diff, DiffReport, Gate, Gauge, Side};
use gprof_analysis::costs::View;
use gprof_analysis::formats::json;
use gprof_analysis::measure::Measure;
use gprof_analysis::render::summary;
use gprof_analysis::render::text::{counted, shell_command};
use gprof_analysis::run::folder;

use crate::console;
use crate::failure::{Failure, GATE_TRIPPED, Result};
use crate::output::{self, Destination, Format, ReportOptions, Stream};
use crate::runs::RunsOptions;
use crate::runs::suite::Suite;
use inputs::Input;

pub const EXAMPLES: &str = "\
Examples:
  cargo gprof diff                                        the last two runs, or suites of tests
  cargo gprof diff baseline.json --fail-on calls=5%       a saved report and the latest run
  cargo gprof diff runs/before runs/after -o changes.html
  cargo gprof diff --fail-on allocations=5%,peak=10%      two runs with --heap
  cargo gprof diff old.json new.json --format markdown";

#[derive(Args)]
#[command(
    mut_arg("format", |flag| flag.help("flat (the default), json, markdown or html").hide_possible_values(true)),
    mut_arg("top", |flag| flag.help("Show only the N largest changes; 0 shows all")),
    mut_arg("focus", |flag| flag.help("Compare only the functions that match")),
    mut_arg("sort", |flag| flag.help("Which table comes first; `total` compares totals in place of self amounts")),
    mut_arg("hide", |flag| flag.help("Leave out the functions that match")),
    mut_args(|flag| match flag.get_id().as_str() {
        "threads" | "pid" | "source_dir" | "skip_bad" => flag.hide(true),
        _ => flag,
    })
)]
pub struct Compare {
    /// A run folder, a folder of them or a JSON report [default: the run before the latest]
    old: Option<PathBuf>,
    /// A run folder, a folder of them or a JSON report [default: the latest run]
    new: Option<PathBuf>,
    /// Exit with 3 if a function or the whole program grows by more, as in calls=5%,time=20%,bytes=10%,p99=50%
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
        options.time_range.check(format)?;
        let inputs = inputs::find(self.old.as_deref(), self.new.as_deref(), &self.runs)?;
        self.require_whole_suites(&inputs)?;
        let [old, new] = self.sides(&inputs)?;
        for new in &new {
            let mut partners = old.iter().filter(|old| old.program == new.program);
            partners.try_for_each(|old| self.require_comparable(old, new))?;
        }

        let diff = Diff::of_suites(&old, &new, |name| {
            options.focus.as_ref().is_none_or(|focus| focus.is_match(name))
                && !options.hide.as_ref().is_some_and(|hide| hide.is_match(name))
        });
        let diff = diff.ok_or_else(|| {
            Failure::new("the two suites have no program in common")
                .help("profile the same tests again, or name two run folders")
        })?;
        if diff.is_empty() && options.own {
            return Err(Failure::new("neither run has a function of your own to compare")
                .help("leave out `--own`"));
        }
        if diff.is_empty() && (options.focus.is_some() || options.hide.is_some()) {
            return Err(Failure::new("--focus and --hide leave no function to compare")
                .help("see the names with `cargo gprof report --top 0`"));
        }
        if self.fail_on.iter().any(|it| it.gauge.percentile().is_some()) && !diff.has_timed_calls()
        {
            return Err(Failure::new("the two runs share no timed function for --fail-on")
                .help("profile both with the same `--latency REGEX`"));
        }
        let stem = format!("{}-diff", summary::program(&new[0].profile));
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
            return Ok(options.gate(&Vec::from_iter(new.iter().flat_map(|it| it.findings.clone()))));
        }
        // The log of a job must name the functions, wherever the report went.
        if !(format == Format::Flat && destination.is_watched()) {
            console::failure(&Failure::new(report.complaint()));
        }
        Ok(GATE_TRIPPED)
    }

    /// A gate must not pass the programs that never ran.
    fn require_whole_suites(&self, inputs: &[Input; 2]) -> Result<()> {
        for (age, input) in ["old", "new"].into_iter().zip(inputs) {
            if let Input::Suite(Suite { missing: missing @ 1.., .. }) = input
                && !self.fail_on.is_empty()
            {
                let programs = counted(*missing as u64, "program");
                return Err(Failure::new(format_args!(
                    "the {age} suite lacks the runs of {programs}"
                ))
                .help("a program that fails stops the rest, unless you give `--no-fail-fast`"));
            }
        }
        Ok(())
    }

    /// Whole runs, unless a saved report is narrowed in the way that our flags ask for.
    fn sides(&self, [old, new]: &[Input; 2]) -> Result<[Vec<Side>; 2]> {
        let asked = self.options.view();
        let each = |input: &Input, view: &View| -> Result<Vec<Side>> {
            input
                .paths()
                .into_iter()
                .map(|(program, path)| self.side(program, path, view))
                .collect()
        };
        let read = |view: &View| Ok::<_, Failure>([each(old, view)?, each(new, view)?]);
        let mut whole = View::default();
        (whole.inlined, whole.from, whole.to) = (asked.inlined, asked.from, asked.to);
        (whole.own, whole.by, whole.slower_than) = (asked.own, asked.by, asked.slower_than);
        let whole = read(&whole)?;
        let [one, other] = [0, 1].map(|side| &whole[side][0].profile.view);
        if one.is_like(other) { Ok(whole) } else { read(&asked) }
    }

    fn side(&self, program: Option<&str>, path: &Path, view: &View) -> Result<Side> {
        let label = console::from_here(path).display().to_string();
        let (mut profiles, findings) = if path.is_dir() {
            let run = folder::open(path)?;
            let measure = self.options.measure_among(&run.measures(), &run.findings)?;
            self.options.check_in(&run, measure)?;
            let is_json = self.options.format()? == Format::Json;
            let others = run.measures().into_iter().filter(|&other| {
                let is_summarized = other == Measure::Cpu || other.is_heap();
                let is_needed = is_json || is_summarized || self.gated().any(|it| it == other);
                other != measure && is_needed && self.options.suits(&run, other)
            });
            let profiles = [measure].into_iter().chain(others).map(|it| run.profile(it, view));
            let mut profiles = Vec::from_iter(profiles.map(|it| self.options.sorted(it)));
            run.prepare_for_gate(&mut profiles[0]);
            (profiles, run.findings)
        } else {
            let saved = json::read(path)?;
            (self.options.saved_profiles(saved.profiles)?, saved.findings)
        };
        let has = |measure| profiles.iter().any(|profile| profile.measure == measure);
        if let Some(lacking) = self.gated().find(|&measure| !has(measure)) {
            let cure = if lacking.is_time() { "under the recorder" } else { "with `--heap`" };
            return Err(Failure::new(format_args!(
                "{label} has no measure `{lacking}` for --fail-on"
            ))
            .help(format_args!("profile the program again {cure}")));
        }
        let profile = profiles.remove(0);
        if view.own && !profile.view.own || view.by.is_some() && view.by != profile.view.by {
            return Err(Failure::usage(format_args!(
                "{label} has no stacks, which --own and --by need"
            ))
            .help("give the run folder instead, or write the report with the same flags"));
        }
        if self.options.time_range.is_given()
            && (profile.view.from, profile.view.to) != (view.from, view.to)
        {
            return Err(Failure::usage(format_args!(
                "{label} has no timeline, which --from and --to need"
            ))
            .help("give the run folder instead"));
        }
        if profile.view.slower_than != view.slower_than {
            self.options.slow_calls.refuse(&label)?;
        }
        if json::is_cut(&profile) {
            return Err(Failure::new(format_args!(
                "{label} was cut short by --top, so the functions that it lacks would pass for changes"
            ))
            .help("write it again with `--top 0`"));
        }
        let mut side = Side::new(label, profile, self.options.unsilenced(&findings));
        (side.program, side.other_measures) = (program.map(str::to_owned), profiles);
        Ok(side)
    }

    /// The measures that gates name.
    fn gated(&self) -> impl Iterator<Item = Measure> {
        self.fail_on.iter().filter_map(|gate| match gate.gauge {
            Gauge::Of(measure) => Some(measure),
            _ => None,
        })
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
        if gates_calls && old.profile.counts_inlined() != new.profile.counts_inlined() {
            let [with, without] =
                if old.profile.counts_inlined() { [old, new] } else { [new, old] };
            return Err(Failure::new(format_args!(
                "{} has the counts of inlined functions, and {} has not",
                with.label, without.label
            ))
            .help("make both with `--count-inlined`, or neither"));
        }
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
