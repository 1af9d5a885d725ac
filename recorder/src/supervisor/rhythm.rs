//! Compares the ticks that found each process running with the CPU time that it really used.
//!
//! Where the tick is the only clock, a gap between the two shows that its samples are biased.

use std::time::Duration;

use gprof_analysis::events::facts::Rhythm;
use rustc_hash::FxHashMap;

use crate::process::cpu_clock::CpuClock;

/// The CPU time of a window. Gaps that go both ways in one run do not cancel across windows.
const WINDOW_SECONDS: f64 = 0.25;

/// Of both of a process's CPU clocks.
#[derive(Clone, Copy, Default)]
struct Reading {
    used: f64,
    ticked: f64,
}

#[derive(Default)]
struct Process {
    rhythm: Rhythm,
    window_began: Reading,
    latest: Reading,
}

#[derive(Default)]
pub struct Rhythms {
    living: FxHashMap<i32, Process>,
    ended: Vec<Rhythm>,
}

impl Rhythms {
    /// Looks at all the processes that are alive now.
    pub fn watch(&mut self, pids: impl Iterator<Item = i32>) {
        let mut unseen = std::mem::take(&mut self.living);
        for (pid, reading) in pids.filter_map(|pid| Some((pid, Reading::of(pid)?))) {
            let mut process = unseen.remove(&pid).unwrap_or_default();
            process.rhythm.pid = pid as u32;
            process.latest = reading;
            if reading.used - process.window_began.used >= WINDOW_SECONDS {
                process.end_window();
            }
            self.living.insert(pid, process);
        }
        for mut process in unseen.into_values() {
            process.end_window();
            self.ended.extend(Some(process.rhythm).filter(|it| it.used >= WINDOW_SECONDS));
        }
    }

    /// Those of the processes that ran long enough to tell.
    pub fn finish(mut self, tick: Duration) -> Vec<Rhythm> {
        self.watch(std::iter::empty());
        self.ended.iter_mut().for_each(|rhythm| rhythm.tick = tick.as_secs_f64());
        self.ended
    }
}

impl Process {
    fn end_window(&mut self) {
        let (began, now) = (std::mem::replace(&mut self.window_began, self.latest), self.latest);
        let (used, ticked) = (now.used - began.used, now.ticked - began.ticked);
        self.rhythm.used += used;
        self.rhythm.ticked += ticked;
        self.rhythm.gaps += (ticked - used).abs();
        self.rhythm.windows += 1;
    }
}

impl Reading {
    fn of(pid: i32) -> Option<Self> {
        Some(Self { ticked: CpuClock::Ticked.seconds(pid)?, used: CpuClock::Exact.seconds(pid)? })
    }
}
