//! The flags that shape a report.

use std::path::PathBuf;

use clap::Args;
use clap::builder::{PossibleValue, PossibleValuesParser, TypedValueParser};
use gprof_analysis::costs::{Grouping, Inlined, Order, Profile, View};
use gprof_analysis::finding::{Code, Finding, Level};
use gprof_analysis::measure::Measure;
use gprof_analysis::run::Run;
use regex::Regex;

use super::format::Format;
use super::gnu_gprof;
use super::gprof_flags::GprofFlags;
use super::graphviz;
use super::slow_calls::SlowCallOptions;
use super::time_range::TimeRangeOptions;
use crate::console;
use crate::failure::{Failure, GATE_TRIPPED, Result};

#[derive(Args, Clone, Debug, Default)]
#[command(next_help_heading = "Report")]
pub struct ReportOptions {
    /// What to write [default: flat]
    #[arg(long, value_name = "FORMAT")]
    pub format: Option<Format>,
    /// Write to FILE, whose extension picks the format
    #[arg(short, long, value_name = "FILE")]
    pub output: Option<PathBuf>,
    /// Open the result with $BROWSER or xdg-open; the format is html unless you choose another
    #[arg(long)]
    pub open: bool,
    /// What the figures are of [default: cpu]
    #[arg(long, value_name = "MEASURE", value_parser = measure_parser())]
    pub measure: Option<Measure>,
    /// Show only the N hottest functions or lines; 0 shows all
    #[arg(long, value_name = "N")]
    pub top: Option<usize>,
    /// Keep only the time in and beneath functions that match
    #[arg(long, value_name = "REGEX")]
    pub focus: Option<Regex>,
    /// Bill the time of functions that match to their callers
    #[arg(long, value_name = "REGEX")]
    pub hide: Option<Regex>,
    /// Keep the workspace's own functions and its C, and bill all else to the nearest own caller
    #[arg(long)]
    pub own: bool,
    /// Add the functions up into one row for each crate, module or file
    #[arg(long, value_name = "GROUP", value_parser = grouping_parser())]
    pub by: Option<Grouping>,
    /// Which figure puts a row first [default: self; in a call graph, total]
    #[arg(long, value_name = "FIGURE", value_parser = order_parser())]
    pub sort: Option<Order>,
    /// Which inlined functions get rows; `own` leaves out the toolchain's [default: own]
    #[arg(long, value_name = "WHICH", value_parser = inlined_parser())]
    pub inlined: Option<Inlined>,
    /// Split the time by process and thread
    #[arg(long)]
    pub threads: bool,
    /// Keep only one process
    #[arg(long, value_name = "N")]
    pub pid: Option<u32>,
    #[command(flatten)]
    pub time_range: TimeRangeOptions,
    #[command(flatten)]
    pub slow_calls: SlowCallOptions,
    /// Look in DIR for the sources of a program that was built elsewhere
    #[arg(long, value_name = "DIR")]
    pub source_dir: Vec<PathBuf>,
    /// Go on without the gmon.out files that cannot be read
    #[arg(long)]
    pub skip_bad: bool,
    /// Exit with 3 if the profile has a warning
    #[arg(long)]
    pub deny_warnings: bool,
    /// Silence the findings with this code
    #[arg(long, value_name = "CODE", value_delimiter = ',')]
    pub allow: Vec<Code>,
    #[arg(skip)]
    pub gprof_flags: GprofFlags,
    /// Whether the notes of the run were printed when it was made.
    #[arg(skip)]
    pub notes_were_said: bool,
}

fn measure_parser() -> impl TypedValueParser<Value = Measure> {
    let value = |it: &Measure| PossibleValue::new(it.to_string()).help(it.title());
    PossibleValuesParser::new(Measure::ALL.iter().map(value))
        .try_map(|name| name.parse::<Measure>())
}

fn inlined_parser() -> impl TypedValueParser<Value = Inlined> {
    PossibleValuesParser::new(["own", "all", "none"]).map(|which| match which.as_str() {
        "own" => Inlined::Own,
        "all" => Inlined::All,
        _ => Inlined::None,
    })
}

fn grouping_parser() -> impl TypedValueParser<Value = Grouping> {
    PossibleValuesParser::new(Grouping::ALL.map(Grouping::name))
        .try_map(|name| Grouping::named(&name).ok_or("no such group"))
}

fn order_parser() -> impl TypedValueParser<Value = Order> {
    PossibleValuesParser::new(["self", "total", "calls"]).map(|figure| match figure.as_str() {
        "self" => Order::SelfAmount,
        "total" => Order::TotalAmount,
        _ => Order::Calls,
    })
}

impl ReportOptions {
    pub fn view(&self) -> View {
        View {
            inlined: self.inlined.unwrap_or_default(),
            focus: self.focus.clone(),
            hide: self.hide.clone(),
            own: self.own,
            keeps_callees: self.format().is_ok_and(Format::shows_stacks),
            by: self.by,
            pid: self.pid,
            from: self.time_range.from,
            to: self.time_range.to,
            slower_than: self.slow_calls.slower_than,
        }
    }

    /// Whether `measure` of `run` can be narrowed as asked.
    pub fn suits(&self, run: &Run, measure: Measure) -> bool {
        self.time_range.suits(run, measure) && self.slow_calls.suits(measure)
    }

    /// Finds what keeps it from that.
    pub fn check_in(&self, run: &Run, measure: Measure) -> Result<()> {
        self.time_range.check_in(run, measure)?;
        self.slow_calls.check_in(run, measure)
    }

    /// The measure that is asked for, if it is among those of a run with these `findings`.
    pub fn measure_among(&self, measures: &[Measure], findings: &[Finding]) -> Result<Measure> {
        let measure = self.measure.unwrap_or_default();
        if measures.contains(&measure) {
            return Ok(measure);
        }
        let names: Vec<String> = measures.iter().map(Measure::to_string).collect();
        let lack = format!("this run has no measure `{measure}`, only {}", names.join(", "));
        let code = if measure == Measure::Await { Code::AwaitsUnseen } else { Code::WaitsUnseen };
        let unseen = findings.iter().find(|finding| finding.code == code);
        Err(match unseen {
            _ if !measure.is_time() => {
                Failure::new(lack).help("profile the program again with `--heap`")
            }
            Some(unseen) => {
                Failure::new(format_args!("{lack}: {}", unseen.message)).help(&unseen.help)
            }
            None if measure == Measure::Await => Failure::new(lack).help(
                "it is recorded for a program that runs on tokio, under the recorder and without `--no-waits`",
            ),
            None => Failure::new(lack).help(
                "profile the program again under the recorder: a gmon.out has CPU time alone, \
                 and so has a run that an earlier release stored",
            ),
        })
    }

    /// The profile of `run` that is asked for.
    pub fn profile(&self, run: &Run) -> Result<Profile> {
        let measure = self.measure_among(&run.measures(), &run.findings)?;
        self.check_in(run, measure)?;
        Ok(self.sorted(run.profile(measure, &self.view())))
    }

    /// In the order that `--sort` asks for.
    pub fn sorted(&self, mut profile: Profile) -> Profile {
        self.sort.into_iter().for_each(|order| profile.sort(order));
        profile
    }

    /// That one, and then the run's other measures if the format holds them all.
    pub fn profiles(&self, run: &Run) -> Result<Vec<Profile>> {
        let mut profiles = vec![self.profile(run)?];
        if self.format()? == Format::Json {
            run.prepare_for_gate(&mut profiles[0]);
        }
        let (asked, holds_all) = (profiles[0].measure, self.format()?.holds_every_measure());
        let others = run.measures().into_iter().filter(|&measure| holds_all && measure != asked);
        let others = others.filter(|&measure| self.suits(run, measure));
        profiles.extend(others.map(|measure| run.profile(measure, &self.view())));
        Ok(profiles)
    }

    /// The profiles of a JSON report, with the one that is asked for first.
    pub fn saved_profiles(&self, mut profiles: Vec<Profile>) -> Result<Vec<Profile>> {
        let asked =
            self.measure_among(&Vec::from_iter(profiles.iter().map(|it| it.measure)), &[])?;
        profiles.sort_by_key(|profile| profile.measure != asked);
        Ok(profiles.into_iter().map(|profile| self.sorted(profile)).collect())
    }

    /// `--format` outranks gprof's letters, and those outrank the extension.
    pub fn format(&self) -> Result<Format> {
        match (self.format.or(self.gprof_flags.parts().first().copied()), &self.output) {
            (Some(format), _) => Ok(format),
            (None, None) => Ok(if self.open { Format::Html } else { Format::Flat }),
            (None, Some(path)) => Format::of_file(path).ok_or_else(|| {
                Failure::usage(format_args!("no format has the extension of {}", path.display()))
                    .help(format_args!("add `--format`, or use one of {}", Format::EXTENSIONS))
            }),
        }
    }

    /// Finds what would stop the report. Call it before a long build or run.
    pub fn check(&self) -> Result<()> {
        if let Some(folder) = self.source_dir.iter().find(|folder| !folder.is_dir()) {
            return Err(Failure::new(format_args!("{} is not a folder", folder.display()))
                .help("give `--source-dir` the folder that holds the program's sources"));
        }
        self.time_range.check(self.format()?)?;
        match self.format()? {
            Format::Svg | Format::Pdf => graphviz::find().map(drop),
            Format::Gprof => self.slow_calls.refuse("GNU gprof's output").and(gnu_gprof::check()),
            _ => Ok(()),
        }
    }

    /// The format of a command that has only some of them.
    pub fn format_among(&self, formats: &[Format], command: &str) -> Result<Format> {
        let format = self.format()?;
        if formats.contains(&format) {
            return Ok(format);
        }
        let names: Vec<String> = formats.iter().map(Format::to_string).collect();
        Err(Failure::usage(format_args!("`{command}` has no format `{format}`"))
            .help(format_args!("choose one of {}", names.join(", "))))
    }

    /// The findings that `--allow` has not silenced.
    pub fn unsilenced(&self, findings: &[Finding]) -> Vec<Finding> {
        findings.iter().filter(|finding| !self.allow.contains(&finding.code)).cloned().collect()
    }

    /// The exit status that `--deny-warnings` gives; says why when it is not 0.
    pub fn gate(&self, findings: &[Finding]) -> u8 {
        let mut findings = self.unsilenced(findings).into_iter();
        match findings.find(|finding| finding.level == Level::Warning) {
            Some(Finding { code, .. }) if self.deny_warnings => {
                let cause = format!("--deny-warnings is set, and the profile has warning[{code}]");
                let help = format!("follow its advice, or accept it with `--allow {code}`");
                console::failure(&Failure::new(cause).help(help));
                GATE_TRIPPED
            }
            _ => 0,
        }
    }
}
