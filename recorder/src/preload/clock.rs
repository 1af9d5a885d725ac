//! Which clock the recorder's threads are to sample by, and how often.

use std::os::fd::OwnedFd;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use gprof_analysis::events::Clock;
use rustix::process::{Resource, getrlimit};
use rustix::time::{ClockId, clock_getres};

use crate::code::machine::Target;
use crate::options::{DEFAULT_RATE, Options};
use crate::process::sandbox;
use crate::shared_memory::layout::Control;

/// The most signals that one precise clock sends, and so may queue, before it is renewed.
const MOST_SIGNALS: u64 = 4096;
/// With less room in the queue than for this many, a signal could be refused, which is fatal.
const FEWEST_SIGNALS: u64 = 256;
/// What sandboxes tick at whose coarse clock does not tell, such as gVisor.
const USUAL_TICK: Duration = Duration::from_millis(10);

pub struct Clocks {
    /// The rate that was asked for.
    pub rate: u32,
    /// That of a thread which has plenty of samples, unless the rate is fixed.
    pub slow_rate: Option<u32>,
    pub tick: Duration,
    /// Proves that `perf_event` clocks can be had. While it is open, the kernel also keeps their
    /// machinery on, which the program's first one would otherwise wait milliseconds for.
    event: Option<OwnedFd>,
    /// Whether wall-clock timers serve in their place.
    pub has_timers: bool,
    seccomp_filters: u32,
}

impl Clocks {
    pub fn choose(options: &Options, target: Target) -> Self {
        let seccomp_filters = sandbox::seccomp_filters();
        let may_ask = !target.is_emulated && signals_for_a_clock() >= FEWEST_SIGNALS;
        let event = may_ask.then(sandbox::open_perf_event).flatten();
        Self {
            rate: options.rate.unwrap_or(DEFAULT_RATE),
            slow_rate: options.slow_rate(),
            tick: tick(),
            has_timers: event.is_none() && has_fine_clocks(),
            event,
            seccomp_filters,
        }
    }

    /// What samples user code, unless a process has to do without it.
    pub fn best(&self) -> Clock {
        match (&self.event, self.has_timers) {
            (Some(_), _) => Clock::Precise,
            (None, true) => Clock::Timer,
            (None, false) => Clock::Tick,
        }
    }

    pub fn tell(&self, control: &Control) {
        let signals = if self.event.is_some() { signals_for_a_clock() } else { 0 };
        control.wants_timers.store(self.has_timers.into(), Relaxed);
        control.signals_for_a_clock.store(signals as u32, Relaxed);
        control.seccomp_filters.store(self.seccomp_filters, Relaxed);
        let interval = |rate| 1_000_000_000 / u64::from(rate);
        control.interval_nanoseconds.store(interval(self.rate), Relaxed);
        control.slow_interval_nanoseconds.store(self.slow_rate.map_or(0, interval), Relaxed);
        control.tick_nanoseconds.store(self.tick.as_nanos() as u64, Relaxed);
    }
}

/// The kernel's tick, which is the step of its coarse clocks.
pub fn tick() -> Duration {
    let step = Duration::from_nanos(clock_getres(ClockId::MonotonicCoarse).tv_nsec as u64);
    if step < Duration::from_micros(100) { USUAL_TICK } else { step }
}

/// Whether timers and CPU time are finer than the tick. gVisor's CPU time is not.
fn has_fine_clocks() -> bool {
    let step = |clock| clock_getres(clock).tv_nsec;
    step(ClockId::Monotonic) <= 1000 && step(ClockId::MonotonicCoarse) > step(ClockId::Monotonic)
}

fn signals_for_a_clock() -> u64 {
    getrlimit(Resource::Sigpending)
        .current
        .map_or(MOST_SIGNALS, |limit| MOST_SIGNALS.min(limit / 4))
}
