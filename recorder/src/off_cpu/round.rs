//! One round of polls, and the pause that follows it, so that polling stays a small cost.

use std::hash::{BuildHasher, RandomState};

use super::poll::Effort;

/// The mean pause grows from the first of these to the second as a run gets older.
const PAUSE_SECONDS: [f64; 2] = [0.001, 0.005];
const LONGEST_PAUSE_SECONDS: f64 = 0.5;
/// The least pause for each thing that a round did: about forty times its cost.
const PAUSE_FOR_A_GLANCE: f64 = 0.000_2;
const PAUSE_FOR_A_STACK: f64 = 0.000_8;
const PAUSE_FOR_A_LISTED_THREAD: f64 = 0.000_02;
/// Among more threads than this, those that sleep on and on are polled less and less often:
/// down to once in so many seconds for each further thread.
const THREADS_ALWAYS_POLLED: usize = 16;
const REST_FOR_A_THREAD: f64 = 0.002;
/// Such threads are polled together, in this many batches for the longest rest.
const VISITS_IN_A_REST: f64 = 16.0;
/// Each takes three descriptors.
const MOST_HELD_OPEN: usize = 32;

pub struct Round {
    /// When it began, and when the one before it did.
    pub moment: f64,
    pub previous: f64,
    /// Whether dormant threads are polled too.
    pub is_full: bool,
    longest_rest: f64,
    pause: f64,
    held_open: usize,
}

impl Round {
    pub fn new(previous: f64, moment: f64, threads: usize, is_full: bool) -> Self {
        let longest_rest = threads.saturating_sub(THREADS_ALWAYS_POLLED) as f64 * REST_FOR_A_THREAD;
        Self { moment, previous, is_full, longest_rest, pause: 0.0, held_open: 0 }
    }

    pub fn count_poll(&mut self, effort: Option<Effort>) {
        let is_cheap = matches!(effort, None | Some(Effort::Glance));
        self.pause += if is_cheap { PAUSE_FOR_A_GLANCE } else { PAUSE_FOR_A_STACK };
    }

    pub fn count_listing(&mut self, threads: usize) {
        self.pause += threads as f64 * PAUSE_FOR_A_LISTED_THREAD;
    }

    /// Until when to pass over a thread that has not run for so long, if at all.
    pub fn dormancy(&self, seconds_asleep: f64) -> Option<f64> {
        let rest = self.longest_rest.min(seconds_asleep);
        (rest > 2.0 * self.usual_pause()).then(|| self.moment + jittered(rest))
    }

    /// When to see again which dormant threads are due.
    pub fn next_visit(&self) -> f64 {
        self.moment + self.longest_rest / VISITS_IN_A_REST
    }

    /// Whether one more thread may keep its files open.
    pub fn grant_descriptors(&mut self) -> bool {
        self.held_open += 1;
        self.held_open <= MOST_HELD_OPEN
    }

    pub fn pause(&self) -> f64 {
        jittered(self.pause.clamp(self.usual_pause(), LONGEST_PAUSE_SECONDS))
    }

    fn usual_pause(&self) -> f64 {
        (self.moment / 100.0).clamp(PAUSE_SECONDS[0], PAUSE_SECONDS[1])
    }
}

/// So that polls never fall into step with the program.
fn jittered(seconds: f64) -> f64 {
    seconds * (0.5 + RandomState::new().hash_one(()) as f64 / u64::MAX as f64)
}
