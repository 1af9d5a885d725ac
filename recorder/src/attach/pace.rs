//! How often to sample. The kernel starts each new thread with a whole period, so a thread that is
//! shorter than that would never be seen.

use crate::options::DEFAULT_RATE;

/// No round period, which a program's own rhythm could fall into step with.
const OFF_BEAT: f64 = 0.970_820;
/// How many times the rate may be.
const SPEEDS: [f64; 3] = [1.0, 4.0, 16.0];
/// The CPU time that is wanted for each thread that ends, in periods. Its last is only partly seen.
const PERIODS_FOR_A_THREAD: f64 = 8.0;
/// So many ended threads can raise the rate, and so much CPU time can lower it again.
const THREADS_TO_JUDGE_BY: u32 = 8;
const SECONDS_TO_JUDGE_BY: f64 = 1.0;

pub struct Pace {
    pub rate: u32,
    speed: f64,
    /// Whether the user chose the rate.
    is_fixed: bool,
    /// The CPU time of the whole recording when the present count of ended threads began.
    since: f64,
    ended: u32,
}

impl Pace {
    pub fn new(rate: Option<u32>) -> Self {
        let (is_fixed, rate) = (rate.is_some(), rate.unwrap_or(DEFAULT_RATE));
        Self { rate, speed: SPEEDS[0], is_fixed, since: 0.0, ended: 0 }
    }

    pub fn period_seconds(&self) -> f64 {
        OFF_BEAT / f64::from(self.rate) / self.speed
    }

    pub fn count_ended_thread(&mut self) {
        self.ended += 1;
    }

    /// Gives whether the period has changed. `cpu_seconds` is that of the whole recording.
    pub fn adjust(&mut self, cpu_seconds: f64) -> bool {
        let used = cpu_seconds - self.since;
        let wanted = f64::from(self.ended) * PERIODS_FOR_A_THREAD / f64::from(self.rate) / used;
        let speed = SPEEDS.into_iter().find(|&speed| speed >= wanted).unwrap_or(SPEEDS[2]);
        let is_time = (self.ended >= THREADS_TO_JUDGE_BY && speed > self.speed)
            || used >= SECONDS_TO_JUDGE_BY;
        if self.is_fixed || !is_time {
            return false;
        }
        (self.since, self.ended) = (cpu_seconds, 0);
        std::mem::replace(&mut self.speed, speed) != speed
    }
}
