//! The `gmon.out` file: a histogram of samples, and counted arcs.
//!
//! The file does not say its pointer size or byte order; both come from the executable.

mod callers;
mod fit;
mod histogram;
mod read;
mod recording;
mod sum;
mod write;

use std::collections::BTreeMap;
use std::fmt;

use crate::events::LinkedFacts;
use crate::file::error::Fault;

pub use crate::file::layout::Layout;
pub use histogram::Histogram;
pub use sum::{Sum, files_in, pid_of};

const MAGIC: &[u8; 4] = b"gmon";
/// How the linked runtime starts the spare bytes. Flags, an id and milliseconds of CPU time follow.
const LINKED_SIGNATURE: &[u8; 3] = b"cgp";
const LOST_CALLS: u8 = 1;
const VERSION: u64 = 1;
const TAG_HISTOGRAM: u8 = 0;
const TAG_ARC: u8 = 1;
const TAG_BLOCKS: u8 = 2;
const UNIT_NAME_BYTES: usize = 15;

/// What one file holds, or the sum of many. Addresses are link-time addresses.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Gmon {
    /// `None` without a histogram.
    pub clock: Option<Clock>,
    /// The bins that are not empty, by index.
    pub samples: BTreeMap<Histogram, BTreeMap<u32, u64>>,
    /// How many calls each has.
    pub arcs: BTreeMap<RawArc, u64>,
    /// From the files that the linked runtime wrote. Their callers are exact.
    pub linked: Option<LinkedFacts>,
}

/// The two return addresses that the counting hook saw.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct RawArc {
    /// Most runtimes round it down.
    pub caller: u64,
    /// Where the hook returns to, near the callee's start.
    pub callee: u64,
}

/// What a sample stands for.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Clock {
    /// Samples for each unit; 0 if the writer did not know.
    pub rate: u32,
    /// Usually `seconds`.
    pub unit: String,
}

impl Gmon {
    /// Adds the samples and calls of `other`, unless its clock differs.
    pub fn add(&mut self, other: Gmon) -> Result<(), Fault> {
        if let Some(clock) = other.clock {
            self.keep_time_by(clock)?;
        }
        for (histogram, bins) in other.samples {
            let sums = self.samples.entry(histogram).or_default();
            bins.into_iter().for_each(|(bin, samples)| add_to(sums, bin, samples));
        }
        if let Some(linked) = other.linked {
            let sum = self.linked.get_or_insert_default();
            sum.used = sum.used.saturating_add(linked.used);
            sum.has_lost_calls |= linked.has_lost_calls;
        }
        other.arcs.into_iter().for_each(|(arc, calls)| add_to(&mut self.arcs, arc, calls));
        Ok(())
    }

    fn keep_time_by(&mut self, clock: Clock) -> Result<(), Fault> {
        if let Some(expected) = self.clock.as_ref().filter(|&expected| *expected != clock) {
            let (found, expected) = (clock.to_string(), expected.to_string());
            return Err(Fault::MixedClocks { found, expected });
        }
        self.clock = Some(clock);
        Ok(())
    }
}

fn add_to<K: Ord>(sums: &mut BTreeMap<K, u64>, key: K, count: u64) {
    let sum = sums.entry(key).or_default();
    *sum = sum.saturating_add(count);
}

impl fmt::Display for Clock {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "rate {} ({})", self.rate, self.unit)
    }
}
