//! Finds the CPU time of a process that no sample stands for.
//!
//! The kernel's exact sums need no permission. So what may not be sampled still has its true size,
//! and is never shared out among the stacks that could be.

use rustc_hash::FxHashMap;

use crate::off_cpu::task::{Counters, Task};
use crate::process::cpu_clock::CpuClock;

pub struct Account {
    pid: u32,
    /// What its clock said when we came, and all that has been billed since.
    settled: f64,
    /// The same for each living thread. One that started later has 0 to begin with.
    threads: FxHashMap<u32, f64>,
}

impl Account {
    /// For a process of which all is wanted.
    pub fn new(pid: u32) -> Self {
        Self { pid, settled: 0.0, threads: FxHashMap::default() }
    }

    /// For one that has run before.
    pub fn from_now(pid: u32) -> Self {
        let threads = running_seconds(pid).collect();
        Self { pid, settled: CpuClock::Exact.seconds(pid as i32).unwrap_or(0.0), threads }
    }

    /// `None` once it has ended.
    pub fn clock(&self) -> Option<f64> {
        CpuClock::Exact.seconds(self.pid as i32)
    }

    pub fn threads(&self) -> usize {
        self.threads.len()
    }

    pub fn bill(&mut self, tid: u32, seconds: f64) {
        self.settled += seconds;
        *self.threads.entry(tid).or_default() += seconds;
    }

    pub fn forget(&mut self, tid: u32) {
        self.threads.remove(&tid);
    }

    /// What is missing at a reading of its [clock](Self::clock), for each thread. `None` stands for
    /// those that have ended. Up to `slack` is left, for the samples that are yet to come.
    pub fn settle(&mut self, clock: f64, slack: f64) -> Vec<(Option<u32>, f64)> {
        let mut owed = clock - self.settled - slack;
        if owed <= 0.0 {
            return Vec::new();
        }
        self.settled += owed;
        let (before, mut bills) = (std::mem::take(&mut self.threads), Vec::new());
        for (tid, running) in running_seconds(self.pid) {
            let settled = before.get(&tid).copied().unwrap_or(0.0);
            let seconds = (running - settled).clamp(0.0, owed);
            self.threads.insert(tid, settled + seconds);
            bills.push((Some(tid), seconds));
            owed -= seconds;
        }
        bills.push((None, owed));
        bills.retain(|&(_, seconds)| seconds > 1e-6);
        bills
    }
}

fn running_seconds(pid: u32) -> impl Iterator<Item = (u32, f64)> {
    Task::all_of(pid).filter_map(|task| {
        let counters = Counters::read(&task.open("schedstat").ok()?).ok()?;
        Some((task.tid, counters.running_seconds))
    })
}
