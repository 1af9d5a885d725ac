//! The clock that calls are timed by: the time-stamp counter, where that runs evenly.

use std::time::{Duration, Instant};
use std::{fs, thread};

use crate::process::monotonic;
use crate::shared_memory::layout::TICK_SCALE_BITS;

/// Two readings this far apart give the counter's rate to about one part in 100,000.
const CALIBRATION: Duration = Duration::from_millis(5);

#[derive(Clone, Copy)]
pub struct Ticks {
    /// Else they are the nanoseconds of `CLOCK_MONOTONIC`.
    pub are_counters: bool,
    seconds_each: f64,
    origin: (Instant, u64),
}

impl Ticks {
    pub fn calibrated() -> Self {
        let processors = fs::read_to_string("/proc/cpuinfo").unwrap_or_default();
        if !processors.split_whitespace().any(|flag| flag == "constant_tsc") {
            return Self {
                are_counters: false,
                seconds_each: 1e-9,
                origin: paired(monotonic::nanoseconds),
            };
        }
        let first = paired(counter);
        thread::sleep(CALIBRATION);
        let origin = paired(counter);
        let seconds_each =
            (origin.0 - first.0).as_secs_f64() / origin.1.wrapping_sub(first.1) as f64;
        Self { are_counters: true, seconds_each, origin }
    }

    /// The `tick_scale` of a `timing_plan`.
    pub fn scale(self) -> u64 {
        (self.seconds_each * 1e9 * (TICK_SCALE_BITS as f64).exp2()).round() as u64
    }

    /// The seconds from `started`, which came after the calibration, to a reading.
    pub fn moment(self, ticks: u64, started: Instant) -> f64 {
        let since_origin = ticks.saturating_sub(self.origin.1) as f64 * self.seconds_each;
        (since_origin - (started - self.origin.0).as_secs_f64()).max(0.0)
    }
}

/// Both clocks at one moment. Of several tries, the one that was least held up.
fn paired(read: fn() -> u64) -> (Instant, u64) {
    let tries = (0..8).map(|_| (read(), Instant::now(), read()));
    let (before, now, after) =
        tries.min_by_key(|it| it.2.wrapping_sub(it.0)).expect("there are some");
    (now, before.midpoint(after))
}

#[cfg(target_arch = "x86_64")]
fn counter() -> u64 {
    // SAFETY: every x86-64 processor has the instruction.
    unsafe { std::arch::x86_64::_rdtsc() }
}

#[cfg(not(target_arch = "x86_64"))]
use monotonic::nanoseconds as counter;
