//! The ways in which a count can vary, and how far each can take it.

use crate::costs::{Cause, VariableCalls};
use crate::symbols::owner::Owner;

/// Small counts scatter as a Poisson variable does, by the root of their size.
const DEVIATIONS: f64 = 3.0;
/// The share of a count that order or collisions account for. It is below the third that growth
/// by half would make up.
const SHARE: f64 = 0.25;
/// Parking and waking a thread takes a handful of calls of any one function.
const SCHEDULING_PER_REQUEST: f64 = 10.0;
/// Inlined locks make requests that nothing counts, and idle workers search for work unasked.
const SCHEDULING_PER_THREAD: f64 = 10_000.0;
/// How often a thread's buffer can double.
const UPKEEP_PER_THREAD: f64 = 16.0;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Source {
    /// Spinning, parking, waking and stealing work.
    Scheduling,
    /// A poll or a wait that is made again until it succeeds.
    Retry,
    /// A read gets as much as has arrived.
    ShortRead,
    /// Code that runs anew with each retry: a hand-written `poll`, or a wait's predicate.
    Repetition,
    /// Code that runs once for each piece that a thread pool happens to split its work into.
    Splitting,
    /// Insertions, which repeat when the tables of several threads are merged.
    Merging,
    /// Buffers that grow and values that are dropped in whichever thread gets the work.
    Upkeep,
    /// The calls of prebuilt code whose own callers nothing counted.
    Untraced,
    /// The keys that a hash table compares or moves.
    Probing,
    /// Comparisons and moves of items that came from a hash table or from threads.
    Ordering,
    /// An allocator's caches, which go by the clock and by which thread frees a block.
    Allocator,
}

/// What a run shows of the causes of nondeterminism.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Evidence {
    /// Over all its repeats; 0 if nothing in it depends on timing.
    pub threads: usize,
    pub has_seeded_table: bool,
    /// The steady calls into channels, locks and executors.
    pub concurrent_requests: u64,
    /// The steady calls into hash tables and hashers.
    pub hash_requests: u64,
    /// The steady calls into an allocator.
    pub allocator_requests: u64,
    pub writes: u64,
}

impl Source {
    pub const ALL: [Self; 11] = [
        Self::Scheduling,
        Self::Retry,
        Self::ShortRead,
        Self::Repetition,
        Self::Splitting,
        Self::Merging,
        Self::Upkeep,
        Self::Untraced,
        Self::Probing,
        Self::Ordering,
        Self::Allocator,
    ];

    pub fn cause(self) -> Cause {
        match self {
            Self::Scheduling
            | Self::Retry
            | Self::ShortRead
            | Self::Repetition
            | Self::Splitting
            | Self::Merging => Cause::Timing,
            Self::Upkeep => Cause::Upkeep,
            Self::Untraced => Cause::Untraced,
            Self::Probing => Cause::Hashing,
            Self::Ordering => Cause::Order,
            Self::Allocator => Cause::Allocator,
        }
    }

    /// Whether it decides how often own code runs. A scheduler decides only when.
    pub fn reaches_own_code(self) -> bool {
        matches!(
            self,
            Self::Repetition | Self::Splitting | Self::Merging | Self::Probing | Self::Ordering
        )
    }

    /// Whether it takes over the calls that already depend on `other`.
    pub fn outranks(self, other: Self) -> bool {
        match self {
            Self::Allocator => true,
            Self::Scheduling | Self::Retry | Self::ShortRead => {
                matches!(other, Self::Upkeep | Self::Untraced)
            }
            Self::Repetition | Self::Splitting => !other.reaches_own_code(),
            _ => other == Self::Upkeep,
        }
    }

    /// Whether a run has anything that could set it off.
    pub fn is_possible(self, evidence: &Evidence) -> bool {
        let (has_timing, has_seed) = (evidence.threads > 0, evidence.has_seeded_table);
        match self {
            Self::Probing | Self::Ordering | Self::Upkeep | Self::Untraced => {
                has_timing || has_seed
            }
            Self::Allocator => true,
            _ => has_timing,
        }
    }

    /// How many of a function's `calls` from this source another run of the same code may lack.
    pub fn bound(self, calls: u64, evidence: &Evidence) -> u64 {
        let share = SHARE * calls as f64;
        let requests = evidence.concurrent_requests as f64;
        let threads = SCHEDULING_PER_THREAD * evidence.threads as f64;
        let bound = match self {
            Self::Scheduling | Self::Splitting | Self::Untraced => {
                share + SCHEDULING_PER_REQUEST * requests + threads
            }
            Self::Retry | Self::Repetition => share.max(requests),
            Self::ShortRead => share.max(evidence.writes as f64),
            Self::Probing => share.max(evidence.hash_requests as f64),
            Self::Merging | Self::Ordering => share,
            Self::Allocator => share.max(evidence.allocator_requests as f64) + threads,
            Self::Upkeep => UPKEEP_PER_THREAD * evidence.threads as f64,
        };
        // The other run's count scatters too, and the variances add.
        calls.min(bound.max(scatter(calls.saturating_mul(2))) as u64)
    }
}

/// How far a small count strays from its mean.
pub(crate) fn scatter(calls: u64) -> f64 {
    DEVIATIONS * (calls as f64).sqrt()
}

/// The first release's reports have neither bounds nor requests, so only a few threads are allowed for.
pub(crate) fn bound_of_old_report(variable: VariableCalls, owner: Owner) -> u64 {
    let is_scheduling = variable.cause == Cause::Timing && owner != Owner::Project;
    let source = if is_scheduling { Source::Scheduling } else { Source::Ordering };
    source.bound(variable.calls, &Evidence { threads: 4, ..Evidence::default() })
}
