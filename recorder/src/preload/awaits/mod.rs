//! Makes awaits of what the recorder has logged of an async executor.
//!
//! A future that is about to return `Pending` clones its task's waker, and the stack at that moment is
//! the chain of awaits. Each poll's end starts a suspension, a wake tells which await it was, and the
//! next poll ends it.

mod bills;
mod executor;
mod log;
mod long_polls;
mod sites;
mod task;

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap};
use std::sync::atomic::Ordering::Relaxed;
use std::time::Instant;

use super::ticks::Ticks;
use crate::code::files::Files;
use crate::process::signals;
use crate::shared_memory::Memory;
use crate::shared_memory::layout::{TaskLog, WakerStack};
use crate::tally::Tally;
use bills::Bills;
use executor::{Executor, ProcessKey, Worker};
use log::Log;
use long_polls::LongPolls;
use sites::Sites;

pub struct Awaits {
    ticks: Ticks,
    started: Instant,
    sites: Sites,
    long_polls: LongPolls,
    processes: BTreeMap<ProcessKey, Process>,
    /// All events before this moment are billed.
    followed_until: f64,
    suspensions: u32,
}

struct Process {
    executor: Executor,
    threads: Vec<(Log, Worker)>,
}

/// What had been logged by one moment. The modules of its stacks are to be taken after it.
pub struct Batch {
    until: u64,
    logs: Vec<u64>,
    stacks: Vec<u64>,
}

impl Awaits {
    /// Moments count from `started`.
    pub fn new(ticks: Ticks, started: Instant, tally: &mut Tally) -> Self {
        tally.recent = Some(Vec::new());
        Self {
            ticks,
            started,
            sites: Sites::new(tally),
            long_polls: LongPolls::default(),
            processes: BTreeMap::new(),
            followed_until: 0.0,
            suspensions: signals::suspensions(),
        }
    }

    /// The clock is read first. So no event of the batch is caused by one that it lacks.
    pub fn take_batch(&mut self, memory: &Memory) -> Batch {
        let control = memory.control();
        Batch {
            until: self.ticks.set(),
            logs: memory.take_list(&control.new_task_logs, |it: &TaskLog| &it.next),
            stacks: memory.take_list(&control.new_waker_stacks, |it: &WakerStack| &it.next),
        }
    }

    /// Bills the suspensions that have ended. Unless it `is_urgent`, it leaves the events that wait
    /// for debug information for the next time.
    pub fn follow(
        &mut self,
        batch: Batch,
        is_urgent: bool,
        memory: &Memory,
        files: &Files,
        tally: &mut Tally,
    ) {
        self.adopt(&batch, memory, files, tally);
        self.sites.collect(is_urgent);
        let moment = self.ticks.moments(self.started);
        let suspensions = signals::suspensions();
        let was_held_up = std::mem::replace(&mut self.suspensions, suspensions) != suspensions;
        let mut bills = Bills::new(&self.sites, &mut self.long_polls, tally);
        let mut until = batch.until;
        for process in self.processes.values_mut() {
            // Time that the user held the program up is no part of its run.
            if was_held_up {
                process.executor.skip(self.followed_until..moment(batch.until), &mut bills);
            }
            until = until.min(process.replay(batch.until, moment, memory, &mut bills));
            process.executor.look_at_tasks(moment(batch.until), is_urgent);
        }
        drop(bills);
        self.followed_until = moment(until);
        self.long_polls.judge(self.followed_until, is_urgent, tally);
    }

    /// Before a reading: bills what is still suspended, or still being polled, up to now.
    pub fn bill_open(&mut self, tally: &mut Tally) {
        let mut bills = Bills::new(&self.sites, &mut self.long_polls, tally);
        for process in self.processes.values_mut() {
            process.bill_open(self.followed_until, &mut bills);
        }
        drop(bills);
        self.long_polls.judge(self.followed_until, true, tally);
    }

    /// Settles the processes that have ended. `has_ended` gets a process's id and that of its namespace.
    pub fn harvest(
        &mut self,
        mut has_ended: impl FnMut(u32, u64) -> bool,
        memory: &Memory,
        tally: &mut Tally,
    ) {
        let mut bills = Bills::new(&self.sites, &mut self.long_polls, tally);
        let is_closed = memory.control().closed.load(Relaxed) != 0;
        let is_over = |key: &ProcessKey, it: &mut Process| {
            let has_ended = has_ended(key.pid, key.namespace);
            if !has_ended {
                it.executor.see_alive(self.followed_until);
            }
            is_closed || (has_ended && it.threads.iter().all(|(log, _)| log.peek(memory).is_none()))
        };
        for (_, mut process) in self.processes.extract_if(.., is_over) {
            process.bill_open(process.executor.last_alive, &mut bills);
            // A process that is left running goes on with its logs.
            process.threads.iter().filter(|_| !is_closed).for_each(|(log, _)| log.release(memory));
        }
        drop(bills);
        self.long_polls.judge(self.followed_until, is_closed, tally);
    }

    fn adopt(&mut self, batch: &Batch, memory: &Memory, files: &Files, tally: &mut Tally) {
        batch.stacks.iter().for_each(|&stack| self.sites.add(stack, memory, files, tally));
        for log in batch.logs.iter().filter_map(|&log| memory.block::<TaskLog>(log)) {
            let key = ProcessKey {
                pid: log.pid.load(Relaxed),
                namespace: log.pid_namespace.load(Relaxed),
                module: log.program_module.load(Relaxed),
            };
            let executor = || Executor::new(key, files.program(key.module));
            let new = || Process { executor: executor(), threads: Vec::new() };
            self.processes
                .entry(key)
                .or_insert_with(new)
                .threads
                .push((Log::new(log), Worker::new(log)));
        }
    }
}

impl Process {
    /// Goes through the events of all threads in the order of time, and gives how far it has come.
    fn replay(
        &mut self,
        until: u64,
        moment: impl Fn(u64) -> f64,
        memory: &Memory,
        bills: &mut Bills,
    ) -> u64 {
        let next = |log: &Log| log.peek(memory).filter(|event| event.ticks < until);
        let heads = self.threads.iter().enumerate();
        let heads =
            heads.filter_map(|(thread, (log, _))| Some(Reverse((next(log)?.ticks, thread))));
        let mut heads = BinaryHeap::from_iter(heads);
        while let Some(Reverse((_, thread))) = heads.pop() {
            let (log, worker) = &mut self.threads[thread];
            let turn_ends = heads.peek().map_or(until, |&Reverse((ticks, _))| ticks);
            while let Some(event) = next(log) {
                if event.ticks > turn_ends {
                    heads.push(Reverse((event.ticks, thread)));
                    break;
                }
                let Some(site) = bills.sites.of(&event) else { return event.ticks };
                self.executor.see(&event, site, moment(event.ticks), worker, bills);
                log.advance(memory);
            }
        }
        until
    }

    fn bill_open(&mut self, now: f64, bills: &mut Bills) {
        self.threads
            .iter_mut()
            .for_each(|(_, worker)| self.executor.bill_polls(worker, now, bills));
        self.executor.bill_suspended(now, bills);
    }
}
