//! How much a count may grow although the code is the same.

use std::fmt;

use serde::Serialize;

use super::change::Change;
use crate::costs::Profile;
use crate::symbols::owner::Owner;
use crate::symbols::symbolized::Cause;

/// Counts that chance decides scatter as a Poisson variable does. 30 calls against 60 is beyond this.
const DEVIATIONS: f64 = 3.0;
/// Of its old count, what chance may add to a function of the user's own.
const OWN_SHARE: f64 = 0.5;
/// Of all calls, what the split of work among threads may add to one of the standard library's.
const SHARED_WORK: f64 = 0.01;

/// Why growth trips no gate.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub(super) enum Reason {
    ThreadTiming,
    HashSeed,
    OrderOfItems,
    /// In a library, and as small as chance or any harmless edit brings about.
    LibraryDetail,
}

/// So many more calls of a function mean nothing.
#[derive(Clone, Copy, Debug)]
pub(super) struct Allowance {
    pub reason: Reason,
    pub calls: f64,
}

/// What the program as a whole leaves to chance.
#[derive(Clone, Copy)]
pub(super) struct Luck {
    is_present: bool,
    shared_work: f64,
}

impl Luck {
    pub fn of(profile: &Profile) -> Self {
        let functions = profile.functions.iter().chain(&profile.counted_only);
        let mut chances = functions.clone().filter_map(|function| function.chance).peekable();
        let calls: f64 = functions.filter_map(|function| function.calls).map(|it| it as f64).sum();
        let is_present = chances.peek().is_some();
        let has_threads = chances.any(|chance| chance.cause == Cause::Timing);
        Self { is_present, shared_work: if has_threads { SHARED_WORK * calls } else { 0.0 } }
    }

    /// Under a gate of `percent`. One of 0 asks for exact counts, wherever those can be had.
    pub fn allowance(self, change: &Change, percent: f64) -> Option<Allowance> {
        let (old, new) = (change.calls().0? as f64, change.calls().1? as f64);
        let scatter = DEVIATIONS * (old + new).sqrt();
        let detail = match change.owner {
            Owner::Toolchain if self.is_present || percent > 0.0 => scatter.max(self.shared_work),
            Owner::Dependency if self.is_present => scatter,
            _ => 0.0,
        };
        let sides = [&change.new, &change.old].into_iter().flatten();
        let Some(chance) = sides.filter_map(|cost| cost.chance).next() else {
            return (detail > 0.0)
                .then_some(Allowance { reason: Reason::LibraryDetail, calls: detail });
        };
        let most = match (change.owner, chance.cause) {
            (Owner::Project, _) | (_, Cause::Order) => scatter.max(OWN_SHARE * old),
            _ => f64::INFINITY,
        };
        let reason = match chance.cause {
            Cause::Timing => Reason::ThreadTiming,
            Cause::Hashing => Reason::HashSeed,
            Cause::Order => Reason::OrderOfItems,
        };
        Some(Allowance { reason, calls: most.min(chance.calls as f64).max(detail) })
    }
}

impl fmt::Display for Reason {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(match self {
            Self::ThreadTiming => "thread timing",
            Self::HashSeed => "hash seed",
            Self::OrderOfItems => "order of items",
            Self::LibraryDetail => "library detail",
        })
    }
}
