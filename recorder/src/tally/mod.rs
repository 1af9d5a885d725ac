//! Adds up the events and counts of all processes.

pub mod arc_table;
pub mod open_calls;
pub mod timed;
pub mod timeline;
pub mod totals;

use std::collections::BTreeMap;
use std::sync::atomic::Ordering::Relaxed;

use gprof_analysis::events::{Address, Event, StackId, StackTable, Thread};
use gprof_analysis::measure::Measure;
use rustc_hash::FxHashSet;

use crate::code::files::{Files, RECORDER};
use arc_table::Table;
use open_calls::{OpenCall, OpenCalls};
use timeline::Timeline;
use totals::Totals;

/// Later ones are added up, so that a server which starts one for each job does not make the
/// recording grow with time.
const PROCESSES_KEPT_APART: usize = 256;
const THREADS_KEPT_APART: usize = 1024;

/// The processes and threads of one executable that are kept apart.
#[derive(Default)]
struct Program {
    pids: FxHashSet<u32>,
    /// From pid and tid to an index into [`Tally::threads`].
    threads: BTreeMap<(u32, u32), usize>,
}

impl Program {
    /// The pid to file a process under.
    fn process(&mut self, pid: u32) -> u32 {
        if self.pids.len() < PROCESSES_KEPT_APART {
            self.pids.insert(pid);
        }
        if self.pids.contains(&pid) { pid } else { Thread::LATER }
    }
}

/// Here [`Address::module`] and every `program` is an index into [`Files::list`].
#[derive(Default)]
pub struct Tally {
    programs: BTreeMap<usize, Program>,
    /// Each with its program.
    pub threads: Vec<(usize, Thread)>,
    pub stacks: StackTable<Address>,
    pub timeline: Timeline,
    pub totals: Totals,
    pub open_calls: OpenCalls,
    /// Copies of the latest samples and waits, if anybody takes them from here.
    pub recent: Option<Vec<Event>>,
}

impl Tally {
    /// The index to file a thread's events under. It keeps the last name that it was given.
    pub fn thread(&mut self, program: usize, mut thread: Thread) -> usize {
        let known = self.programs.entry(program).or_default();
        thread.pid = known.process(thread.pid);
        let has_room = thread.pid != Thread::LATER && known.threads.len() < THREADS_KEPT_APART;
        if !has_room && !known.threads.contains_key(&(thread.pid, thread.tid)) {
            thread.tid = Thread::LATER;
            thread.name.clear();
        }
        let index = *known.threads.entry((thread.pid, thread.tid)).or_insert(self.threads.len());
        match self.threads.get_mut(index) {
            Some(entry) => entry.1 = thread,
            None => self.threads.push((program, thread)),
        }
        index
    }

    /// As [`Self::thread`], for one whose name may be out of date.
    pub fn thread_unless_known(&mut self, program: usize, thread: Thread) -> usize {
        let known =
            self.programs.get(&program).and_then(|it| it.threads.get(&(thread.pid, thread.tid)));
        known.copied().unwrap_or_else(|| self.thread(program, thread))
    }

    /// `frames` come innermost first; `None` if there are none.
    pub fn stack(&mut self, frames: &[Address]) -> Option<StackId> {
        self.stacks.intern(frames)
    }

    pub fn add(&mut self, event: Event) {
        if event.key.measure == Measure::Cpu {
            let program = self.threads[event.key.thread].0;
            self.totals.programs.entry(program).or_default().seconds += event.amount;
        }
        match event.moment {
            Some(_) => self.timeline.add(event),
            None => self.totals.add(event),
        }
    }

    /// The same for one that may fall in a timed call. It is then added once that has ended.
    pub fn add_within(&mut self, call: Option<OpenCall>, event: Event) {
        self.recent.iter_mut().for_each(|recent| recent.push(event));
        match call {
            Some(call) => self.open_calls.hold(call, event),
            None => self.add(event),
        }
    }

    /// CPU time that the recorder took in a program.
    pub fn add_overhead(&mut self, program: usize, seconds: f64) {
        let program = self.totals.programs.entry(program).or_default();
        program.seconds += seconds;
        program.recorder_seconds += seconds;
    }

    /// Gives the number of calls in it.
    pub fn add_table(&mut self, table: &Table, files: &Files) -> u64 {
        let program = files.program(table.head.program_module.load(Relaxed));
        let pid = self.programs.entry(program).or_default().process(table.head.pid.load(Relaxed));
        let program = self.totals.programs.entry(program).or_default();
        let mut all: u64 = 0;
        for (caller, callee, calls) in table.counted_arcs(files) {
            let caller = Some(caller).filter(|caller| caller.module != RECORDER);
            let sum = program.arcs.entry((pid, caller, callee)).or_default();
            *sum = sum.saturating_add(calls);
            all = all.saturating_add(calls);
        }
        all
    }
}
