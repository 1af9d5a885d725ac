//! Holds the events that fall in timed calls, until it is known how long those took.
//!
//! Whoever takes a sample marks the thread's outermost timed call as watched, and the recorder logs
//! the ends of such calls alone. So the logs grow with the samples, and not with the calls.

use std::sync::atomic::Ordering::{Acquire, Relaxed};

use gprof_analysis::events::Event;
use gprof_analysis::events::latency::{DurationClass, EnclosingCall};
use rustc_hash::FxHashMap;

use crate::shared_memory::Memory;
use crate::shared_memory::layout::{CallLog, LOGGED_CALLS};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct OpenCall {
    /// The reference of its thread's log.
    pub log: u64,
    /// In ticks.
    pub start: u64,
}

#[derive(Default)]
pub struct OpenCalls {
    logs: Vec<u64>,
    /// By pid and tid.
    log_of_thread: FxHashMap<(u32, u32), u64>,
    held: FxHashMap<OpenCall, Vec<Event>>,
}

impl OpenCalls {
    /// Takes on `new` logs, and looks up whose each is by now.
    pub fn adopt(&mut self, new: Vec<u64>, memory: &Memory) {
        self.logs.extend(new);
        let owned = self.logs.iter().filter_map(|&reference| {
            let log = memory.block::<CallLog>(reference)?;
            Some(((log.pid.load(Relaxed), log.tid.load(Relaxed)), reference))
        });
        self.log_of_thread.clear();
        self.log_of_thread.extend(owned);
    }

    /// The call that a thread is in, whose end will now be logged.
    pub fn watch(&self, pid: u32, tid: u32, memory: &Memory) -> Option<OpenCall> {
        let reference = *self.log_of_thread.get(&(pid, tid))?;
        let log = memory.block::<CallLog>(reference)?;
        let start = Some(log.open_start.load(Acquire)).filter(|&start| start != 0)?;
        log.watched_start.store(start, Relaxed);
        Some(OpenCall { log: reference, start })
    }

    pub fn hold(&mut self, call: OpenCall, event: Event) {
        self.held.entry(call).or_default().push(event);
    }

    /// Gives the events whose calls have ended. Those of a call that still runs go by its length so
    /// far, if no later end could change that or if its log `is_due`.
    pub fn settle(
        &mut self,
        mut is_due: impl FnMut(&CallLog) -> bool,
        moment: impl Fn(u64) -> f64,
        memory: &Memory,
    ) -> Vec<Event> {
        let mut settled = Vec::new();
        self.held.retain(|open, events| {
            let log = memory.block::<CallLog>(open.log);
            let call = match log.filter(|log| log.open_start.load(Acquire) == open.start) {
                Some(log) => {
                    let latest = events.last().and_then(|event| event.moment).unwrap_or(0.0);
                    let class = DurationClass::of(latest - moment(open.start));
                    if class < DurationClass::LONGEST && !is_due(log) {
                        return true;
                    }
                    Some(EnclosingCall { function: log.open_function.load(Relaxed), class })
                }
                None => log.and_then(|log| logged(log, open.start)),
            };
            events.iter_mut().for_each(|event| event.key.call = call);
            settled.append(events);
            false
        });
        settled.sort_by(|one, other| {
            one.moment.unwrap_or(0.0).total_cmp(&other.moment.unwrap_or(0.0))
        });
        settled
    }

    /// Gives the memory of the logs that are final back.
    pub fn release(&mut self, mut is_final: impl FnMut(&CallLog) -> bool, memory: &Memory) {
        for reference in self.logs.extract_if(.., |it| memory.block(*it).is_some_and(&mut is_final))
        {
            memory.release(
                reference,
                size_of::<CallLog>().next_multiple_of(rustix::param::page_size()),
            );
        }
    }
}

fn logged(log: &CallLog, start: u64) -> Option<EnclosingCall> {
    let newest_first = (0..log.count.load(Acquire)).rev().take(LOGGED_CALLS);
    let mut calls = newest_first.map(|place| &log.calls[place as usize % LOGGED_CALLS]);
    let call = calls.find(|call| call.start.load(Relaxed) == start)?;
    let class = DurationClass::of(call.nanoseconds.load(Relaxed) as f64 / 1e9);
    Some(EnclosingCall { function: call.function.load(Relaxed), class })
}
