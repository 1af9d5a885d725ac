//! The tasks of one process, as its events move them between being polled and being suspended.
//!
//! The future of a `block_on` is polled by no function of its own. It is taken to be suspended from
//! when its thread parks or polls a task, until that thread comes back after a wake.

use std::fs::File;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::time::Instant;

use gprof_analysis::events::Thread;
use rustc_hash::FxHashMap;

use super::bills::Bills;
use super::log::Event;
use super::sites::SiteId;
use super::task::Task;
use crate::process::namespace;
use crate::shared_memory::layout::{
    self, TASK_CANCELLED, TASK_ID_WORD, TASK_LEFT, TASK_POLLED, THREAD_PARKED, THREAD_REPLACED,
    THREAD_UNPARKED, TaskLog, WAKER_CLONED, WAKER_DROPPED, WAKER_WOKE, WAKES_PART, WAKES_TASK,
    WAKES_THREAD,
};
use crate::tally::Tally;

/// A task that seems suspended for this long is looked at, and looking takes at most this share of the time.
const DOUBT_SECONDS: f64 = 0.02;
const SHARE_FOR_LOOKING: f64 = 0.02;
/// In the first word of a tokio task.
const COMPLETE: u64 = 0b10;

/// One program in one process.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct ProcessKey {
    pub pid: u32,
    pub namespace: u64,
    pub module: u32,
}

/// A thread that has logged events.
#[derive(Default)]
pub struct Worker {
    tid: u32,
    name: String,
    /// Its index in the tally, once it has been billed.
    index: Option<usize>,
    /// The tasks that it is polling, each with the start of that poll. A `LocalSet` nests them.
    polls: Vec<(u64, f64)>,
    has_polled: bool,
    /// The waker of its last `block_on`, and when that future may last have got the thread back.
    blocked_on: Option<u64>,
    back_since: f64,
}

pub struct Executor {
    key: ProcessKey,
    program: usize,
    /// By address, each with the thread that polled it last. One that has finished stays until
    /// another has its address.
    tasks: FxHashMap<u64, (Task, u32)>,
    /// The futures of `block_on`, by their wakers.
    blockers: FxHashMap<u64, Task>,
    memory: Option<File>,
    next_look: f64,
    pub last_alive: f64,
}

impl Worker {
    pub fn new(log: &TaskLog) -> Self {
        let name = String::from_utf8_lossy(&layout::text(&log.thread_name)).into_owned();
        Self { name, ..Self::default() }
    }
}

impl Executor {
    pub fn new(key: ProcessKey, program: usize) -> Self {
        let is_beside_us = namespace::ours() == Some(key.namespace);
        let memory =
            is_beside_us.then(|| File::open(format!("/proc/{}/mem", key.pid)).ok()).flatten();
        let (tasks, blockers) = Default::default();
        Self { key, program, tasks, blockers, memory, next_look: 0.0, last_alive: 0.0 }
    }

    pub fn see(
        &mut self,
        event: &Event,
        site: SiteId,
        moment: f64,
        worker: &mut Worker,
        bills: &mut Bills,
    ) {
        self.last_alive = self.last_alive.max(moment);
        match event.kind {
            TASK_POLLED => {
                self.leave_blocker(worker, moment, bills);
                self.resume(event, moment, bills).1 = worker.tid;
                worker.polls.push((event.task, moment));
                worker.has_polled = true;
            }
            TASK_LEFT => self.end_poll(event.task, moment, worker, bills),
            TASK_CANCELLED => {
                self.resume(event, moment, bills);
                self.tasks.remove(&event.task);
            }
            THREAD_PARKED => {
                // No executor sleeps while that future is woken, so it has been polled.
                self.return_to_blocker(worker, Task::woken_at, bills);
                self.leave_blocker(worker, moment, bills);
            }
            THREAD_UNPARKED => {
                worker.back_since = moment;
                self.return_to_blocker(worker, Task::woken_at, bills);
            }
            THREAD_REPLACED => {
                self.forget_blocker(worker, bills);
                *worker = Worker {
                    tid: event.detail as u32,
                    name: worker.name.clone(),
                    ..Worker::default()
                };
            }
            _ => self.see_waker(event, site, moment, worker, bills),
        }
    }

    /// Ends the suspension of the event's task, which may be a new one.
    fn resume(&mut self, event: &Event, moment: f64, bills: &mut Bills) -> &mut (Task, u32) {
        let entry = self.tasks.entry(event.task).or_default();
        if entry.0.id != event.detail && entry.0.may_be_gone() {
            entry.0 = Task::default();
        }
        entry.0.id = event.detail;
        entry.0.resume(moment, bills);
        entry
    }

    fn end_poll(&mut self, address: u64, moment: f64, worker: &mut Worker, bills: &mut Bills) {
        let thread = self.index(worker, bills.tally);
        if let Some((_, start)) = worker.polls.pop() {
            bills.long_polls.note(thread, start..moment);
        }
        worker.back_since = moment;
        // Another thread can take it over before this one has logged that it is done with it.
        let entry = self.tasks.get_mut(&address).filter(|(_, poller)| *poller == worker.tid);
        if let Some((task, _)) = entry {
            task.suspend(moment, thread, bills.sites);
        }
    }

    fn see_waker(
        &mut self,
        event: &Event,
        site: SiteId,
        moment: f64,
        worker: &mut Worker,
        bills: &mut Bills,
    ) {
        let polled = worker.polls.last().map(|&(task, _)| task);
        let (waker, address) = match (event.waker, polled, worker.blocked_on) {
            (WAKES_PART, Some(task), _) => (WAKES_TASK, task),
            (WAKES_PART, None, Some(blocker)) => (WAKES_THREAD, blocker),
            (waker, ..) => (waker, event.task),
        };
        let is_clone = event.kind == WAKER_CLONED;
        let is_in_future = is_clone || (polled.is_none() && bills.sites[site].async_depth > 0);
        if waker == WAKES_THREAD && is_clone && worker.blocked_on != Some(address) {
            self.forget_blocker(worker, bills);
            worker.blocked_on = Some(address);
            self.blockers.entry(address).or_default();
        }
        let (task, is_own) = if waker == WAKES_TASK {
            (self.tasks.get_mut(&address).map(|(task, _)| task), polled == Some(address))
        } else {
            let is_own = is_in_future && worker.blocked_on == Some(address);
            if is_own {
                self.return_to_blocker(worker, |it| it.woken_at().or(Some(0.0)), bills);
            }
            (self.blockers.get_mut(&address), is_own)
        };
        let Some(task) = task else { return };
        match event.kind {
            WAKER_CLONED => task.see_clone(is_own.then_some(site), event.waker == WAKES_PART),
            // `block_on` drops a waker that it never cloned, and an earlier one's may come late.
            WAKER_DROPPED
                if waker == WAKES_THREAD && !is_own && !task.has_like(site, bills.sites) => {}
            WAKER_DROPPED => task.see_drop(site, is_own, bills.sites),
            kind => task.see_wake(site, moment, kind == WAKER_WOKE, is_own, bills.sites),
        }
    }

    /// Resumes the future of the thread's `block_on`, if `earliest` gives a moment for that.
    fn return_to_blocker(
        &mut self,
        worker: &mut Worker,
        earliest: fn(&Task) -> Option<f64>,
        bills: &mut Bills,
    ) {
        let blocker = worker.blocked_on.and_then(|waker| self.blockers.get_mut(&waker));
        let Some(task) = blocker.filter(|task| task.suspension.is_some()) else { return };
        let Some(earliest) = earliest(task) else { return };
        worker.back_since = worker.back_since.max(earliest);
        task.resume(worker.back_since, bills);
    }

    /// Its last await may have ended without a sign.
    fn forget_blocker(&mut self, worker: &mut Worker, bills: &mut Bills) {
        self.return_to_blocker(worker, Task::woken_at, bills);
        worker.blocked_on.take().and_then(|waker| self.blockers.remove(&waker));
    }

    fn leave_blocker(&mut self, worker: &mut Worker, moment: f64, bills: &mut Bills) {
        let Some(waker) = worker.blocked_on else { return };
        let thread = self.index(worker, bills.tally);
        // Without a waker, its `block_on` has returned.
        let is_running = |it: &&mut Task| {
            it.suspension.is_none() && (!it.may_be_gone() || it.woken_at().is_some())
        };
        let Some(task) = self.blockers.get_mut(&waker).filter(is_running) else { return };
        task.suspend(moment, thread, bills.sites);
        // Only a thread that has tasks too is a worker.
        if worker.has_polled && worker.polls.is_empty() {
            bills.long_polls.note(thread, worker.back_since..moment);
        }
    }

    /// A task that has finished may have left a waker behind, and so seem suspended. Its state tells.
    pub fn look_at_tasks(&mut self, now: f64, is_urgent: bool) {
        let Some(memory) = self.memory.as_ref().filter(|_| is_urgent || now >= self.next_look)
        else {
            return;
        };
        let began = Instant::now();
        // The file of a process that has ended is empty, where that of a live one refuses this address.
        if memory.read_at(&mut [0], 0).is_ok() {
            return;
        }
        let old = if is_urgent { now } else { now - DOUBT_SECONDS };
        let is_asleep = |task: &Task| task.woken_at().is_none() && !task.may_be_gone();
        for (&address, (task, _)) in self.tasks.iter_mut().filter(|(_, it)| is_asleep(&it.0)) {
            if let Some(suspension) = task.suspension.as_mut().filter(|it| it.since < old) {
                suspension.is_real.get_or_insert_with(|| is_pending(memory, address, task.id));
            }
        }
        self.last_alive = now;
        self.next_look = now + DOUBT_SECONDS.max(began.elapsed().as_secs_f64() / SHARE_FOR_LOOKING);
    }

    /// Its memory tells better, since that ends with an `exec` too.
    pub fn see_alive(&mut self, now: f64) {
        if self.memory.is_none() {
            self.last_alive = now;
        }
    }

    /// Bills the suspensions that have not ended, as far as it is clear that they are any.
    pub fn bill_suspended(&mut self, now: f64, bills: &mut Bills) {
        let is_real = |task: &&mut Task| {
            task.suspension.is_some_and(|it| it.is_real.unwrap_or(task.woken_at().is_none()))
        };
        for task in self.tasks.values_mut().map(|(task, _)| task).filter(is_real) {
            task.bill(now, bills);
        }
        // Once it is woken, it may run to its end unseen.
        for task in self.blockers.values_mut() {
            task.bill(task.woken_at().unwrap_or(now), bills);
        }
    }

    /// Notes the polls that have not ended, as far as they have come.
    pub fn bill_polls(&self, worker: &mut Worker, now: f64, bills: &mut Bills) {
        let Some((_, start)) = worker.polls.last_mut() else { return };
        let start = std::mem::replace(start, now);
        bills.long_polls.note(self.index(worker, bills.tally), start..now);
    }

    /// Leaves a time range out of every suspension.
    pub fn skip(&mut self, range: Range<f64>, bills: &mut Bills) {
        self.bill_suspended(range.start, bills);
        let tasks = self.tasks.values_mut().map(|(task, _)| task).chain(self.blockers.values_mut());
        tasks.filter_map(|task| task.suspension.as_mut()).for_each(|it| it.since = range.end);
    }

    fn index(&self, worker: &mut Worker, tally: &mut Tally) -> usize {
        let thread = || Thread { pid: self.key.pid, tid: worker.tid, name: worker.name.clone() };
        let index =
            worker.index.unwrap_or_else(|| tally.thread_unless_known(self.program, thread()));
        *worker.index.insert(index)
    }
}

fn is_pending(memory: &File, task: u64, id: u64) -> bool {
    let mut words = [[0; 8]; TASK_ID_WORD + 1];
    memory.read_exact_at(words.as_flattened_mut(), task).is_ok()
        && u64::from_ne_bytes(words[0]) & COMPLETE == 0
        && u64::from_ne_bytes(words[TASK_ID_WORD]) == id
}
