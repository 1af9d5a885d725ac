//! All that is known of a run when its findings are drawn.

use crate::events::Recording;
use crate::events::facts::{CargoRoute, Facts, Route, Runtime};
use crate::gmon::{Histogram, Sum};
use crate::measure::Measure;
use crate::render::text::printable;
use crate::symbols::Binary;
use crate::symbols::symbolized::FunctionId;
use crate::symbols::symbolized::{BuildInfo, ModuleBuild, SiteId, Symbolized};

/// How we came by a recording.
#[derive(Clone, Copy)]
pub(crate) enum Origin<'a> {
    Run(&'a Facts),
    Files(&'a Sum<'a>),
}

pub(crate) struct Evidence<'a> {
    pub command: &'a [String],
    pub recording: &'a Recording,
    pub run: &'a Symbolized,
    pub build_info: &'a BuildInfo,
    pub origin: Origin<'a>,
    /// For each function; 0 where it was not built to be counted, as in a prebuilt library.
    pub calls: Vec<u64>,
    pub samples: u64,
    pub seconds: f64,
}

impl<'a> Evidence<'a> {
    pub fn new(
        command: &'a [String],
        recording: &'a Recording,
        run: &'a Symbolized,
        build_info: &'a BuildInfo,
        origin: Origin<'a>,
    ) -> Self {
        let calls = run.own_counts();
        let times = run.sums_of(Measure::Cpu).map(|(_, time)| time);
        let samples = times.clone().fold(0, |sum, time| time.samples.saturating_add(sum));
        let seconds = times.fold(0.0, |sum, time| sum + time.amount);
        Self { command, recording, run, build_info, origin, calls, samples, seconds }
    }

    pub fn facts(&self) -> Option<&'a Facts> {
        match self.origin {
            Origin::Run(facts) => Some(facts),
            Origin::Files(_) => None,
        }
    }

    pub fn cargo(&self) -> Option<&'a CargoRoute> {
        match self.origin {
            Origin::Run(Facts { route: Route::Cargo(cargo), .. }) => Some(cargo),
            _ => None,
        }
    }

    pub fn is_from_gmon(&self) -> bool {
        self.facts().is_none_or(|facts| facts.runtime == Runtime::Glibc)
    }

    /// Whether the files have another runtime's histogram: firmware's, or that of a stored run.
    pub fn is_from_other_runtime(&self) -> bool {
        matches!(self.origin, Origin::Files(sum) if !sum.total.samples.keys().any(Histogram::is_glibcs))
    }

    pub fn program(&self) -> Option<&'a Binary> {
        self.build_info.modules.first()?.binary.as_ref()
    }

    pub fn program_name(&self) -> String {
        let name =
            self.build_info.modules.first().map(|module| &module.name).or(self.command.first());
        printable(name.map_or("the program", String::as_str)).into_owned()
    }

    pub fn module_of(&self, function: FunctionId) -> &'a ModuleBuild {
        &self.build_info.modules[self.build_info.functions[function].module]
    }

    pub fn name(&self, function: FunctionId) -> &'a str {
        self.run.functions[function].title()
    }

    /// What tables call it.
    pub fn title(&self, function: FunctionId) -> &'a str {
        self.run.functions[function].alias.as_deref().unwrap_or(self.name(function))
    }

    /// Each stack's innermost site outside the C library and its kin, with the stack's time.
    pub fn time_by_site(&self) -> impl Iterator<Item = (SiteId, f64)> {
        let is_wanted = |site: &SiteId| {
            let module = self.module_of(self.run.host(*site));
            module.binary.is_some() && !module.is_runtime()
        };
        self.run.sums_of(Measure::Cpu).filter_map(move |(key, time)| {
            Some((self.run.stack_table.frames(key.stack).find(is_wanted)?, time.amount))
        })
    }

    /// [`Self::time_by_site`], added up for each real function. The most time comes first.
    pub fn time_by_host(&self) -> Vec<(FunctionId, f64)> {
        largest_first(self.time_by_site().map(|(site, seconds)| (self.run.host(site), seconds)))
    }

    pub fn share(&self, seconds: f64) -> f64 {
        if self.seconds > 0.0 { seconds / self.seconds } else { 0.0 }
    }
}

/// Adds up the amounts of each key.
pub(super) fn largest_first<K: Ord>(amounts: impl IntoIterator<Item = (K, f64)>) -> Vec<(K, f64)> {
    let mut sums = std::collections::BTreeMap::<K, f64>::new();
    amounts.into_iter().for_each(|(key, amount)| *sums.entry(key).or_default() += amount);
    let mut sums: Vec<_> = sums.into_iter().collect();
    sums.sort_by(|(_, one), (_, other)| other.total_cmp(one));
    sums
}
