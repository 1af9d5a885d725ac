//! Which clock the recorder's threads are to sample by, and how often.

use std::fs;
use std::os::fd::{FromRawFd, OwnedFd};
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use gprof_analysis::events::Clock;
use perf_event_open_sys::bindings::{
    PERF_COUNT_SW_TASK_CLOCK, PERF_FLAG_FD_CLOEXEC, PERF_TYPE_SOFTWARE, perf_event_attr,
};
use rustix::process::{Pid, Resource, WaitOptions, getrlimit, waitpid};
use rustix::time::{ClockId, clock_getres};

use crate::code::machine::Target;
use crate::shared_memory::layout::Control;

const DEFAULT_RATE: u32 = 1000;
/// The most signals that one precise clock sends, and so may queue, before it is renewed.
const MOST_SIGNALS: u64 = 4096;
/// With less room in the queue than for this many, a signal could be refused, which is fatal.
const FEWEST_SIGNALS: u64 = 256;
/// What sandboxes tick at whose coarse clock does not tell, such as gVisor.
const USUAL_TICK: Duration = Duration::from_millis(10);

pub struct Clocks {
    /// The rate that was asked for.
    pub rate: u32,
    pub tick: Duration,
    /// Proves that `perf_event` clocks can be had. While it is open, the kernel also keeps their
    /// machinery on, which the program's first one would otherwise wait milliseconds for.
    event: Option<OwnedFd>,
    /// Whether wall-clock timers serve in their place.
    pub has_timers: bool,
    seccomp_filters: u32,
}

impl Clocks {
    pub fn choose(rate: Option<u32>, target: Target) -> Self {
        let rate = rate.unwrap_or(DEFAULT_RATE);
        let seccomp_filters = seccomp_filters();
        let may_ask = !target.is_emulated
            && signals_for_a_clock() >= FEWEST_SIGNALS
            && (seccomp_filters == 0 || child_survives_asking());
        let event = may_ask.then(open_precise_clock).flatten();
        Self {
            rate,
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
        control.interval_nanoseconds.store(1_000_000_000 / u64::from(self.rate), Relaxed);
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

/// How many the kernel has for us. Before Linux 5.9 it tells only whether there are any.
fn seccomp_filters() -> u32 {
    let status = fs::read_to_string("/proc/self/status").unwrap_or_default();
    let field = |name| status.lines().find_map(|line| line.strip_prefix(name)?.trim().parse().ok());
    field("Seccomp_filters:").or(field("Seccomp:").map(|mode: u32| mode.min(1))).unwrap_or(0)
}

/// One like the recorder's, which never runs.
fn open_precise_clock() -> Option<OwnedFd> {
    let mut wanted = perf_event_attr::default();
    (wanted.type_, wanted.config) = (PERF_TYPE_SOFTWARE, PERF_COUNT_SW_TASK_CLOCK.into());
    wanted.set_disabled(1);
    wanted.set_exclude_kernel(1);
    wanted.set_exclude_hv(1);
    // SAFETY: the pointer is to a local, and a new descriptor has no other owner.
    unsafe {
        let flags = PERF_FLAG_FD_CLOEXEC.into();
        let event = perf_event_open_sys::perf_event_open(&mut wanted, 0, -1, -1, flags);
        (event >= 0).then(|| OwnedFd::from_raw_fd(event))
    }
}

/// systemd's filters answer a forbidden system call by killing the process that makes it.
fn child_survives_asking() -> bool {
    // SAFETY: the child makes system calls and nothing else, and never returns.
    let child = unsafe {
        let child = libc::fork();
        if child == 0 {
            libc::prctl(libc::PR_SET_DUMPABLE, 0);
            libc::_exit(open_precise_clock().is_none().into());
        }
        child
    };
    let ending =
        Pid::from_raw(child.max(0)).map(|child| waitpid(Some(child), WaitOptions::empty()));
    matches!(ending, Some(Ok(Some((_, status)))) if status.exit_status() == Some(0))
}
