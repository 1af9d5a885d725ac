//! What is known of the heap besides its sums.

use std::ops::Range;

use serde::{Deserialize, Serialize};

/// Steps double in length when a run has more than this many.
const MOST_STEPS: usize = 512;
const FINEST_STEP_SECONDS: f64 = 1.0 / 1024.0;

/// How large the heap was over time. Of several processes, it follows the largest.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct LiveHeap {
    /// How often steps have doubled in length.
    doublings: u8,
    /// The most bytes that were live in each step.
    bytes: Vec<u64>,
    /// The peak resident memory of the process whose heap grew largest, in bytes.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub resident_peak: Option<u64>,
}

/// A file that holds an allocator, whose calls the recorder sees by changing its entries.
#[derive(Clone, Debug)]
pub struct LinkedAllocator {
    /// The file's name.
    pub module: String,
    /// Whether the entries of Rust's `#[global_allocator]` are among those.
    pub is_global: bool,
    /// Whether some process has changed them.
    pub was_reached: bool,
    /// Whether some process could not.
    pub was_refused: bool,
    /// The symbols of the entries that have no room for a jump.
    pub immovable: Vec<String>,
}

impl LiveHeap {
    /// Notes that at least `bytes` were live during `seconds`, which may be one moment.
    pub fn raise(&mut self, seconds: Range<f64>, bytes: u64) {
        if !(seconds.end >= 0.0 && seconds.end.is_finite()) {
            return;
        }
        while seconds.end >= self.step_seconds() * MOST_STEPS as f64 && self.doublings < u8::MAX {
            self.doublings += 1;
            self.bytes = self.bytes.chunks(2).map(|it| it[0].max(it[it.len() - 1])).collect();
        }
        let first = ((seconds.start / self.step_seconds()) as usize).min(MOST_STEPS - 1);
        let end =
            ((seconds.end / self.step_seconds()).ceil() as usize).clamp(first + 1, MOST_STEPS);
        self.bytes.resize(self.bytes.len().max(end), 0);
        self.bytes[first..end].iter_mut().for_each(|step| *step = bytes.max(*step));
    }

    /// The seconds of each step, with the most bytes that were live in it.
    pub fn steps(&self) -> impl Iterator<Item = (Range<f64>, u64)> + Clone {
        let start = |step: usize| step as f64 * self.step_seconds();
        self.bytes
            .iter()
            .enumerate()
            .map(move |(step, &bytes)| (start(step)..start(step + 1), bytes))
    }

    fn step_seconds(&self) -> f64 {
        FINEST_STEP_SECONDS * f64::from(self.doublings).exp2()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_run_gets_coarser_and_keeps_its_briefest_peak() {
        let mut live = LiveHeap::default();
        live.raise(1.5..1.5, 1_000_000);
        (0..86_400).for_each(|second| live.raise(second as f64..second as f64 + 1.0, second));
        let steps = Vec::from_iter(live.steps());
        assert_eq!(steps.len(), 338);
        assert_eq!(steps[..2], [(0.0..256.0, 1_000_000), (256.0..512.0, 511)]);
    }
}
