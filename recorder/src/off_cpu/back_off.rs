//! The threads of one process that have slept for so long that most rounds pass them over.

use super::round::Round;
use super::watched_thread::WatchedThread;
use crate::process::cpu_clock::CpuClock;

#[derive(Default)]
pub struct BackOff {
    threads: Vec<WatchedThread>,
    next_visit: f64,
    /// The process's CPU time at the last visit.
    cpu_seconds: Option<f64>,
    /// None of its threads ran between this moment and the last visit.
    still_since: f64,
}

impl BackOff {
    pub fn len(&self) -> usize {
        self.threads.len()
    }

    pub fn admit(&mut self, thread: WatchedThread) {
        self.threads.push(thread);
    }

    pub fn take_all(&mut self) -> Vec<WatchedThread> {
        std::mem::take(&mut self.threads)
    }

    /// Those that are to be polled in this round, and since when the process has been still.
    pub fn take_due(&mut self, pid: u32, round: &Round) -> (Vec<WatchedThread>, f64) {
        if self.threads.is_empty() || (round.moment < self.next_visit && !round.is_full) {
            return (Vec::new(), f64::INFINITY);
        }
        self.next_visit = round.next_visit();
        let cpu_seconds = CpuClock::Exact.seconds(pid as i32);
        if std::mem::replace(&mut self.cpu_seconds, cpu_seconds) != cpu_seconds
            || cpu_seconds.is_none()
        {
            self.still_since = round.moment;
        }
        let is_due =
            |it: &mut WatchedThread| round.is_full || it.dormant_until <= Some(round.moment);
        (self.threads.extract_if(.., is_due).collect(), self.still_since)
    }
}
