//! How much of a change in a count is put down to nondeterminism, and why.

use std::fmt;

use serde::Serialize;

use super::nondeterminism::{bound_of_old_report, scatter};
use crate::compare::change::Change;
use crate::costs::{Cause, VariableCalls};

/// A few repeats show only a part of the range that a count can take.
const SPREADS: u64 = 3;

/// The growth of a function's requests beyond which its variable calls are taken to follow them.
const MORE_REQUESTS: f64 = 1.0 / 3.0;

/// Why a change of a count trips no gate.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Reason {
    ThreadTiming,
    HashSeed,
    OrderOfItems,
    AllocatorState,
    LibraryDetail,
    SpreadOfRepeats,
}

/// So many calls of a count's growth, or of its fall, mean nothing.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Tolerance {
    pub reason: Reason,
    pub calls: u64,
}

/// Gives each of one program's changes its tolerance.
pub(crate) fn find(changes: &mut [Change]) {
    changes.iter_mut().for_each(|change| change.tolerance = by_cause(change));
    // Prebuilt code hides who asked for a call, so it varies only as far as the rest was seen to.
    let traced = changes.iter().filter(|change| !is_untraced(change));
    let seen = traced.filter_map(|it| it.tolerance).fold(0, |sum, it| it.calls.saturating_add(sum));
    for change in changes {
        if is_untraced(change) {
            let (old, new) = change.calls();
            let most = seen.saturating_add(scatter(old.max(new).unwrap_or(0)) as u64);
            change.tolerance.iter_mut().for_each(|it| it.calls = it.calls.min(most));
        }
        let found = [by_spread(change), change.tolerance].into_iter().flatten();
        change.tolerance = found.filter(|it| it.calls > 0).max_by_key(|it| it.calls);
    }
}

fn is_untraced(change: &Change) -> bool {
    let cost = change.new.as_ref().or(change.old.as_ref());
    cost.and_then(|cost| cost.variable).is_some_and(|it| it.cause == Cause::Untraced)
}

fn size(change: &Change) -> Option<u64> {
    change.more_calls().map(|more| more.unsigned_abs() as u64)
}

/// Only what the variable calls have gained, so that they cannot cover for the steady ones, and
/// nothing if own code asked for clearly more.
fn by_cause(change: &Change) -> Option<Tolerance> {
    let (fewer, more) = match change.more_calls()? {
        0.. => (&change.old, &change.new),
        _ => (&change.new, &change.old),
    };
    let more = more.as_ref()?.variable?;
    let (gained, bound) = match (more.bound, fewer.as_ref().and_then(|cost| cost.variable)) {
        (None, _) => (more.calls, bound_of_old_report(more, change.owner)),
        (Some(bound), Some(fewer @ VariableCalls { bound: Some(_), .. })) => {
            let margin = scatter(more.requested).max(MORE_REQUESTS * fewer.requested as f64);
            if fewer.requested > 0 && more.requested as f64 > fewer.requested as f64 + margin {
                return None;
            }
            (more.calls.saturating_sub(fewer.calls), bound)
        }
        (Some(bound), _) => (more.calls, bound),
    };
    let reason = match more.cause {
        Cause::Timing => Reason::ThreadTiming,
        Cause::Hashing => Reason::HashSeed,
        Cause::Order => Reason::OrderOfItems,
        Cause::Allocator => Reason::AllocatorState,
        Cause::Upkeep | Cause::Untraced => Reason::LibraryDetail,
    };
    Some(Tolerance { reason, calls: size(change)?.min(gained).min(bound) })
}

/// The baseline's alone: a new run could widen its own.
fn by_spread(change: &Change) -> Option<Tolerance> {
    let calls = change.old.as_ref()?.spread.saturating_mul(SPREADS).min(size(change)?);
    Some(Tolerance { reason: Reason::SpreadOfRepeats, calls })
}

impl Reason {
    /// For a reader who has not opened the manual.
    pub fn meaning(self) -> &'static str {
        match self {
            Self::ThreadTiming => "how often threads and tasks wait, wake, poll and split work",
            Self::HashSeed => "which keys collide in a randomly seeded hash table",
            Self::OrderOfItems => "sorting what came out of a hash table or from threads",
            Self::AllocatorState => "an allocator's caches, which go by the clock",
            Self::LibraryDetail => "buffers, drops and library calls that follow from the above",
            Self::SpreadOfRepeats => "the baseline's own runs differ by about as much",
        }
    }
}

impl fmt::Display for Reason {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(match self {
            Self::ThreadTiming => "thread timing",
            Self::HashSeed => "hash seed",
            Self::OrderOfItems => "order of items",
            Self::AllocatorState => "allocator state",
            Self::LibraryDetail => "library detail",
            Self::SpreadOfRepeats => "spread of repeats",
        })
    }
}
