//! Reads what the recorder has timed under `--latency`.

mod check;
mod choice;

use std::sync::atomic::Ordering::{Acquire, Relaxed};
use std::time::Instant;

use gprof_analysis::events::latency::{self, Durations, SlowCall};
use gprof_analysis::events::{Address, Thread};

use super::ticks::Ticks;
use crate::code::files::{Files, GENERATED};
use crate::shared_memory::Memory;
use crate::shared_memory::layout::{self, CallLog, CallTable, TimingPlan};
use crate::tally::Tally;
use crate::tally::timed::TimedTotals;
pub use check::check;
pub use choice::Choice;

const _: () = assert!(
    layout::BUCKET_BITS == latency::BUCKET_BITS as usize
        && layout::DURATION_BUCKETS == latency::BUCKETS as usize
        && layout::SLOWEST_CALLS == latency::SLOWEST_CALLS
);

pub struct Timer {
    ticks: Ticks,
    started: Instant,
    /// Those that may still be counting.
    tables: Vec<u64>,
}

impl Timer {
    /// Has the recorder time calls. Moments count from `started`.
    pub fn new(ticks: Ticks, started: Instant, memory: &Memory) -> Option<Self> {
        memory.control().timing_plan.store(memory.allocate(size_of::<TimingPlan>())?, Relaxed);
        let plan = plan(memory)?;
        plan.tick_scale.store(ticks.scale(), Relaxed);
        Some(Self { ticks, started, tables: Vec::new() })
    }

    /// Files the events of the calls that have ended, and learns of new threads.
    pub fn follow(&self, memory: &Memory, tally: &mut Tally) {
        let Some(plan) = plan(memory) else { return };
        tally.open_calls.adopt(memory.take_list(&plan.new_logs, |log: &CallLog| &log.next), memory);
        self.settle(|_| false, memory, tally);
    }

    fn settle(&self, is_due: impl FnMut(&CallLog) -> bool, memory: &Memory, tally: &mut Tally) {
        let moment = self.ticks.moments(self.started);
        for event in tally.open_calls.settle(is_due, moment, memory) {
            tally.add(event);
        }
    }

    pub fn take_new(&mut self, memory: &Memory) {
        let new =
            plan(memory).map(|it| memory.take_list(&it.new_tables, |it: &CallTable| &it.next));
        self.tables.extend(new.into_iter().flatten());
    }

    /// Adds up the tables of the processes that have ended, and gives their memory back.
    /// `has_ended` gets a process's id and that of its namespace.
    pub fn harvest(
        &mut self,
        mut has_ended: impl FnMut(u32, u64) -> bool,
        memory: &Memory,
        files: &Files,
        tally: &mut Tally,
    ) {
        let Some(plan) = plan(memory) else { return };
        self.follow(memory, tally);
        let mut is_final =
            |log: &CallLog| has_ended(log.pid.load(Relaxed), log.pid_namespace.load(Relaxed));
        self.settle(&mut is_final, memory, tally);
        tally.open_calls.release(is_final, memory);

        let mut is_final =
            |it: &CallTable| has_ended(it.pid.load(Relaxed), it.pid_namespace.load(Relaxed));
        let is_final = |reference: &mut u64| memory.block(*reference).is_some_and(&mut is_final);
        for reference in Vec::from_iter(self.tables.extract_if(.., is_final)) {
            let Some(table) = memory.block(reference) else { continue };
            self.add_slowest(table, plan, files, tally);
            totals_of(table, files, tally).add_durations(durations(table));
            if memory.control().closed.load(Relaxed) == 0 {
                memory.release(
                    reference,
                    size_of::<CallTable>().next_multiple_of(rustix::param::page_size()),
                );
            }
        }
    }

    /// Before a reading. Files all the events that are held, and takes the slowest calls since the
    /// last one, so that each part of a run has its own.
    pub fn end_epoch(&self, memory: &Memory, files: &Files, tally: &mut Tally) {
        let Some(plan) = plan(memory) else { return };
        self.settle(|_| true, memory, tally);
        for table in self.tables.iter().filter_map(|&it| memory.block(it)) {
            self.add_slowest(table, plan, files, tally);
        }
        plan.epoch.fetch_add(1, Relaxed);
    }

    /// Adds the tables that are still counting to `tally`.
    pub fn read(&self, memory: &Memory, files: &Files, tally: &mut Tally) {
        for table in self.tables.iter().filter_map(|&it| memory.block(it)) {
            totals_of(table, files, tally).add_durations(durations(table));
        }
    }

    fn add_slowest(&self, table: &CallTable, plan: &TimingPlan, files: &Files, tally: &mut Tally) {
        let epoch = plan.epoch.load(Relaxed);
        for call in table.slowest.iter().filter(|_| table.epoch.load(Relaxed) == epoch) {
            let seconds = call.nanoseconds.load(Acquire) as f64 / 1e9;
            let end = self.ticks.moments(self.started)(call.start.load(Relaxed)) + seconds;
            let Some(end) = tally.timeline.recorded_moment(end).filter(|_| seconds > 0.0) else {
                continue;
            };
            let name = String::from_utf8_lossy(&layout::text(&call.thread_name)).into_owned();
            let thread = Thread { pid: table.pid.load(Relaxed), tid: call.tid.load(Relaxed), name };
            let caller = files.return_sites.of_thunk(call.thunk.load(Relaxed) as usize);
            let call = SlowCall { seconds, moment: end - seconds, thread, caller };
            totals_of(table, files, tally).add_slow_call(epoch, call);
        }
    }
}

/// The calls that there was no room to time.
pub fn dropped_calls(memory: &Memory) -> u64 {
    plan(memory).map_or(0, |plan| plan.dropped_calls.load(Relaxed))
}

/// Tells `files` of the call sites that have been given thunks, as far as it has their modules.
pub fn take_return_sites(memory: &Memory, files: &mut Files) {
    let Some(plan) = plan(memory) else { return };
    files.return_sites.first_thunk = plan.first_thunk.load(Relaxed);
    let count = plan.site_count.load(Relaxed) as usize;
    for (thunk, site) in plan.sites.iter().enumerate().take(count) {
        if files.return_sites.of_thunk(thunk).is_some() || site.is_ready.load(Acquire) == 0 {
            continue;
        }
        let in_module = site.address.load(Relaxed).wrapping_sub(1);
        let call = match site.module.load(Relaxed) {
            0 => Some(Address { module: GENERATED, in_module: 0 }),
            number => files.mapping(number).map(|it| Address { module: it.file, in_module }),
        };
        call.into_iter().for_each(|call| files.return_sites.add(thunk, call));
    }
}

fn plan(memory: &Memory) -> Option<&TimingPlan> {
    memory.block(memory.control().timing_plan.load(Relaxed))
}

fn totals_of<'a>(table: &CallTable, files: &Files, tally: &'a mut Tally) -> &'a mut TimedTotals {
    let program = files.program(table.program_module.load(Relaxed));
    let program = tally.totals.programs.entry(program).or_default();
    program.timed.entry(table.function.load(Relaxed)).or_default()
}

fn durations(table: &CallTable) -> Durations {
    let entered = table.entered.load(Acquire);
    let mut durations = Durations {
        running: entered.saturating_sub(table.ended.load(Acquire)),
        nanoseconds: table.nanoseconds.load(Relaxed),
        abandoned: table.abandoned.load(Relaxed),
        ..Durations::default()
    };
    (0..)
        .zip(&table.buckets)
        .for_each(|(bucket, calls)| durations.count(bucket, calls.load(Relaxed)));
    durations
}
