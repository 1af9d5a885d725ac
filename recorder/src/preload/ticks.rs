//! The clock that calls and polls are timed by: the time-stamp counter, where that runs evenly.

use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};
use std::{fs, thread};

use crate::process::monotonic;
use crate::shared_memory::layout::{Control, TICK_SCALE_BITS};

/// Two readings this far apart give the counter's rate to about one part in 100,000.
const CALIBRATION: Duration = Duration::from_millis(5);

#[derive(Clone, Copy)]
pub struct Ticks {
    read: fn() -> u64,
    seconds_each: f64,
    first: (Instant, u64),
    latest: (Instant, u64),
}

impl Ticks {
    /// Tells the recorder which clock to read. Its rate is known once it is [set](Self::set).
    pub fn start(control: &Control) -> Self {
        let processors = fs::read_to_string("/proc/cpuinfo").unwrap_or_default();
        let has_counter = processors.split_whitespace().any(|flag| flag == "constant_tsc");
        control.has_counter.store(has_counter.into(), Relaxed);
        let read = if has_counter { counter } else { monotonic::nanoseconds };
        let first = paired(read);
        Self { read, seconds_each: 1e-9, first, latest: first }
    }

    /// One whose rate is known before the program starts.
    pub fn calibrated(control: &Control) -> Self {
        let mut ticks = Self::start(control);
        thread::sleep(CALIBRATION);
        ticks.set();
        ticks
    }

    /// Compares it with our clock again, and gives what it says now.
    pub fn set(&mut self) -> u64 {
        self.latest = paired(self.read);
        let ticks = self.latest.1.wrapping_sub(self.first.1).max(1);
        self.seconds_each = (self.latest.0 - self.first.0).as_secs_f64() / ticks as f64;
        self.latest.1
    }

    /// The `tick_scale` of a `timing_plan`.
    pub fn scale(self) -> u64 {
        (self.seconds_each * 1e9 * (TICK_SCALE_BITS as f64).exp2()).round() as u64
    }

    /// Turns a reading into the seconds from `started`.
    pub fn moments(self, started: Instant) -> impl Fn(u64) -> f64 + Copy {
        let (then, reading) = self.latest;
        let latest = (then - started).as_secs_f64() - (started - then).as_secs_f64();
        move |ticks| {
            (latest + ticks.wrapping_sub(reading) as i64 as f64 * self.seconds_each).max(0.0)
        }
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
