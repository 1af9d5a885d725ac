//! One process under watch: keeps up with its threads, and polls those that are due.

use std::sync::atomic::Ordering::Relaxed;
use std::time::Instant;

use super::back_off::BackOff;
use super::poll::Effort;
use super::process::Process;
use super::round::Round;
use super::sighting::StackReader;
use super::task::Task;
use super::watched_thread::WatchedThread;
use crate::shared_memory::layout::ProcessRecord;
use crate::tally::Tally;

pub struct WatchedProcess {
    pub process: Process,
    /// Those that every round polls.
    threads: Vec<WatchedThread>,
    back_off: BackOff,
    /// How many threads had started when they were last listed.
    listed_at: Option<u64>,
    /// Whether the kernel has kept some of its waits from us.
    pub was_refused: bool,
}

impl WatchedProcess {
    pub fn new(process: Process) -> Self {
        let back_off = BackOff::default();
        Self { process, threads: Vec::new(), back_off, listed_at: None, was_refused: false }
    }

    pub fn threads(&self) -> usize {
        self.threads.len() + self.back_off.len()
    }

    /// Gives whether it lives on. Moments count from `started`. Without a `record`, nothing tells
    /// of new threads, so each round lists them.
    pub fn poll(
        &mut self,
        record: Option<&ProcessRecord>,
        round: &mut Round,
        started: Instant,
        reader: &mut StackReader,
    ) -> bool {
        if record.is_some_and(|record| record.is_paused.load(Relaxed) != 0) {
            self.let_go(round.moment, reader.tally);
            return self.process.exists();
        }
        let threads_started = record.map(|record| record.threads_started.load(Relaxed));
        if std::mem::replace(&mut self.listed_at, threads_started) != threads_started
            || record.is_none()
        {
            self.find_threads(round);
        }
        let (due, still_since) = self.back_off.take_due(self.process.pid, round);
        for mut thread in std::mem::take(&mut self.threads).into_iter().chain(due) {
            let moment = started.elapsed().as_secs_f64();
            let effort = thread.poll(moment, still_since, &self.process, reader);
            round.count_poll(effort);
            self.was_refused |= effort == Some(Effort::Refused);
            if effort.is_none() {
                // One that had slept for long when the run ended most likely did so to the end.
                let part = if round.is_full && thread.dormant_until.is_some() { 1.0 } else { 0.5 };
                thread.finish(round.moment, part, reader.tally);
                continue;
            }
            thread.dormant_until = round.dormancy(thread.seconds_asleep(round.moment));
            if thread.dormant_until.is_some() || !round.grant_descriptors() {
                thread.poller.close();
            }
            match thread.dormant_until {
                Some(_) => self.back_off.admit(thread),
                None => self.threads.push(thread),
            }
        }
        // Its last thread may have started another, which has yet to say so.
        if self.threads() == 0 {
            self.find_threads(round);
        }
        self.threads() > 0
    }

    /// Closes the accounts of its threads, whose waits ended at some time before `now`. The next
    /// poll finds them anew.
    pub fn let_go(&mut self, now: f64, tally: &mut Tally) {
        let threads = self.threads.drain(..).chain(self.back_off.take_all());
        threads.for_each(|mut thread| thread.finish(now, 0.5, tally));
        self.process.tids.clear();
        self.listed_at = None;
    }

    fn find_threads(&mut self, round: &mut Round) {
        let (Process { pid, program, .. }, tids) = (&self.process, self.process.list_threads());
        // As when /proc is mounted with `hidepid`.
        if tids.is_empty() && self.process.exists() {
            self.was_refused = true;
        }
        let new = tids.difference(&self.process.tids).map(|&tid| Task { pid: *pid, tid });
        self.threads.extend(new.map(|task| WatchedThread::new(task, *program, round.previous)));
        round.count_listing(tids.len());
        self.process.tids = tids;
    }
}
