//! Which part of a run a profile shows.

use std::time::Duration;

use regex::Regex;

use crate::events::latency::DurationClass;
use crate::measure::Measure;

/// The default shows the whole run.
#[derive(Clone, Debug, Default)]
pub struct View {
    /// Which inlined functions get rows.
    pub inlined: Inlined,
    /// Keeps only what is spent in and beneath functions that match, and the calls that lead to
    /// and from them. Call counts stay those of the whole run.
    pub focus: Option<Regex>,
    /// Bills what functions that match spend to their callers.
    pub hide: Option<Regex>,
    /// Bills what all but the workspace's own functions spend to their nearest own caller.
    pub own: bool,
    /// Keeps the allocator's frames at the end of an allocation's stack, and what was awaited at the end
    /// of an await's, as [`Inlined::All`] does too. It is for the formats that show stacks, and no flag.
    pub keeps_callees: bool,
    /// Adds the functions of each group up into one row.
    pub by: Option<Grouping>,
    /// Keeps only one process.
    pub pid: Option<u32>,
    /// Leaves out what came before, and all call counts: those have no moments.
    pub from: Option<Duration>,
    /// Leaves out what came after, and all call counts.
    pub to: Option<Duration>,
    /// Keeps only what ran inside timed calls that took at least this long, and no call counts.
    pub slower_than: Option<Duration>,
}

/// Which inlined functions get rows of their own. The others are folded into their callers.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Inlined {
    /// Those of the project and its dependencies, but not the toolchain's.
    #[default]
    Own,
    /// The toolchain's too.
    All,
    /// Only real functions have rows.
    None,
}

/// What functions can be added up by.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Grouping {
    /// C counts as part of the crate that built it.
    Crate,
    /// Rust's modules. C has none, and counts as for [`Self::Crate`].
    Module,
    /// The file that defines a function.
    File,
}

impl Grouping {
    /// The widest first.
    pub const ALL: [Self; 3] = [Self::Crate, Self::Module, Self::File];

    /// What `--by` calls it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Crate => "crate",
            Self::Module => "module",
            Self::File => "file",
        }
    }

    /// The one with this [name](Self::name).
    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|grouping| grouping.name() == name)
    }
}

/// What puts a row first.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Order {
    /// What it spends itself.
    SelfAmount,
    /// What is spent in it and beneath it.
    TotalAmount,
    /// How often it is called; for a line, how many calls it makes.
    Calls,
}

impl View {
    /// What each row stands for.
    pub(crate) fn noun(&self) -> &'static str {
        self.by.map_or("function", Grouping::name)
    }

    /// The words that ask for it on a command line, which is also how reports name it.
    pub fn flags(&self) -> Vec<String> {
        let inlined = match self.inlined {
            Inlined::Own => None,
            Inlined::All => Some("all".to_owned()),
            Inlined::None => Some("none".to_owned()),
        };
        let seconds = |time: Duration| format!("{}s", time.as_nanos() as f64 / 1e9);
        let flags = [
            ("--focus", self.focus.as_ref().map(Regex::to_string)),
            ("--hide", self.hide.as_ref().map(Regex::to_string)),
            ("--pid", self.pid.map(|pid| pid.to_string())),
            ("--from", self.from.map(seconds)),
            ("--to", self.to.map(seconds)),
            ("--slower-than", self.slower_than.map(seconds)),
            ("--inlined", inlined),
            ("--by", self.by.map(|by| by.name().to_owned())),
        ];
        flags
            .into_iter()
            .filter_map(|(flag, value)| Some([flag.to_owned(), value?]))
            .flatten()
            .chain(self.own.then(|| "--own".to_owned()))
            .collect()
    }

    /// The view that a JSON report names; `None` unless [`Self::flags`] could have given the words.
    pub(crate) fn from_flags(words: &[String]) -> Option<Self> {
        let mut view = Self::default();
        let mut words = words.iter().map(String::as_str);
        let time = |it: &str| Duration::try_from_secs_f64(it.strip_suffix('s')?.parse().ok()?).ok();
        while let Some(flag) = words.next() {
            if flag == "--own" {
                view.own = true;
                continue;
            }
            match (flag, words.next()?) {
                ("--by", name) => view.by = Some(Grouping::named(name)?),
                ("--focus", pattern) => view.focus = Some(pattern.parse().ok()?),
                ("--hide", pattern) => view.hide = Some(pattern.parse().ok()?),
                ("--pid", pid) => view.pid = Some(pid.parse().ok()?),
                ("--from", from) => view.from = Some(time(from)?),
                ("--to", to) => view.to = Some(time(to)?),
                ("--slower-than", least) => view.slower_than = Some(time(least)?),
                ("--inlined", "all") => view.inlined = Inlined::All,
                ("--inlined", "none") => view.inlined = Inlined::None,
                _ => return None,
            }
        }
        Some(view)
    }

    /// Whether it bills an allocation to its first caller outside the standard library, or an await to
    /// the user's own.
    pub(crate) fn bills_callers(&self, measure: Measure) -> bool {
        (measure.is_heap() || measure == Measure::Await)
            && !self.keeps_callees
            && self.inlined != Inlined::All
    }

    /// Whether it leaves no part of the run out.
    pub(crate) fn is_whole(&self) -> bool {
        self.focus.is_none()
            && self.pid.is_none()
            && !self.is_time_range()
            && self.slower_than.is_none()
    }

    /// The shortest calls that it keeps: its threshold, rounded down to one that runs tell apart.
    pub(crate) fn slow_calls(&self) -> Option<DurationClass> {
        self.slower_than.map(|least| DurationClass::of(least.as_secs_f64()))
    }

    /// Whether it keeps only a time range of the run.
    pub fn is_time_range(&self) -> bool {
        self.from.is_some() || self.to.is_some()
    }

    /// Whether profiles of two runs under these views can be compared. No two runs share a pid.
    pub fn is_like(&self, other: &Self) -> bool {
        Self { pid: other.pid, ..self.clone() } == *other
    }
}

impl PartialEq for View {
    fn eq(&self, other: &Self) -> bool {
        self.flags() == other.flags()
    }
}
