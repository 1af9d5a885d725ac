//! Adds up the events and counts of all processes, and picks the ones that make the recording.

use std::collections::BTreeMap;
use std::sync::atomic::Ordering::Relaxed;

use gprof_analysis::events::{
    Address, CountedArc, Event, Recording, StackId, StackTable, Sums, Thread,
};
use gprof_analysis::measure::Measure;
use rustc_hash::{FxHashMap, FxHashSet};

use super::files::{Files, GENERATED, RECORDER};
use super::layout::{ARC_RETIRED, Arc, ArcTable};
use super::stubs::Sites;

/// Later ones are added up, so that a server which starts one for each job does not make the
/// recording grow with time.
const PROCESSES_KEPT_APART: usize = 256;
const THREADS_KEPT_APART: usize = 1024;

/// All that the processes of one executable did, apart from their events.
#[derive(Clone, Default)]
struct Program {
    pids: FxHashSet<u32>,
    /// From pid and tid to an index into [`Tally::threads`].
    threads: BTreeMap<(u32, u32), usize>,
    /// By pid, caller and callee.
    arcs: FxHashMap<(u32, Option<Address>, Address), u64>,
    /// All its CPU time, the recorder's included.
    seconds: f64,
    recorder_seconds: f64,
}

impl Program {
    /// The pid to file a process under.
    fn process(&mut self, pid: u32) -> u32 {
        if self.pids.len() < PROCESSES_KEPT_APART {
            self.pids.insert(pid);
        }
        if self.pids.contains(&pid) { pid } else { Thread::LATER }
    }

    fn calls(&self) -> u64 {
        self.arcs.values().fold(0, |sum, &calls| sum.saturating_add(calls))
    }
}

/// Here [`Address::module`] and every `program` is an index into [`Files::list`].
#[derive(Clone, Default)]
pub struct Tally {
    programs: BTreeMap<usize, Program>,
    /// Each with its program.
    threads: Vec<(usize, Thread)>,
    stacks: StackTable<Address>,
    sums: Sums,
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
            self.programs.entry(program).or_default().seconds += event.amount;
        }
        self.sums.add(event);
    }

    /// CPU time that the recorder took in a program.
    pub fn add_overhead(&mut self, program: usize, seconds: f64) {
        let program = self.programs.entry(program).or_default();
        program.seconds += seconds;
        program.recorder_seconds += seconds;
    }

    /// Gives the number of calls in it.
    pub fn add_table(
        &mut self,
        table: &ArcTable,
        arcs: &[Arc],
        sites: &Sites,
        files: &Files,
    ) -> u64 {
        let program = files.program(table.program_module.load(Relaxed));
        let program = self.programs.entry(program).or_default();
        let pid = program.process(table.pid.load(Relaxed));
        let place = |number, return_address: u64| match files.mapping(number) {
            Some(mapping) => mapping.address(return_address.wrapping_sub(1)),
            None => Address { module: GENERATED, in_module: 0 },
        };
        let arcs = arcs.iter().filter(|arc| arc.calls.load(Relaxed) > 0).map(|arc| {
            let [caller, callee] =
                [&arc.caller, &arc.callee].map(|end| end.load(Relaxed) & !ARC_RETIRED);
            let caller = place(arc.caller_module.load(Relaxed), caller);
            (caller, place(arc.callee_module.load(Relaxed), callee), arc.calls.load(Relaxed))
        });
        let mut all: u64 = 0;
        for (caller, callee, calls) in arcs.chain(sites.arcs()) {
            let caller = Some(caller).filter(|caller| caller.module != RECORDER);
            let sum = program.arcs.entry((pid, caller, callee)).or_default();
            *sum = sum.saturating_add(calls);
            all = all.saturating_add(calls);
        }
        all
    }

    pub fn has_program(&self, program: usize) -> bool {
        self.programs.contains_key(&program)
    }

    pub fn has_counts(&self) -> bool {
        self.programs.values().any(|program| !program.arcs.is_empty())
    }

    /// The CPU time that samples account for.
    pub fn seconds(&self) -> f64 {
        self.programs.values().map(|program| program.seconds).sum()
    }

    /// If any program counted calls, drops the others: the shell, `make`, the compiler. Gives
    /// their files and CPU time, the largest first.
    pub fn leave_out_bystanders(&mut self) -> Vec<(usize, f64)> {
        let has_counts = self.has_counts();
        let bystanders = self.programs.extract_if(.., |_, it| has_counts && it.arcs.is_empty());
        let mut times: Vec<_> = bystanders.map(|(file, program)| (file, program.seconds)).collect();
        times.retain(|&(_, seconds)| seconds > 0.0);
        times.sort_by(|a, b| b.1.total_cmp(&a.1));
        times
    }

    /// The `launched` file if it took part, else the program that did the most.
    fn main_program(&self, launched: usize) -> usize {
        let work = |program: &Program| ((program.seconds * 1e9) as u64, program.calls());
        let busiest = self.programs.iter().max_by_key(|(_, program)| work(program));
        // A shell that only waits for it takes no part.
        let took_part = self.programs.get(&launched).is_some_and(|it| work(it) > (0, 0));
        busiest.filter(|it| !took_part && work(it.1) > (0, 0)).map_or(launched, |it| *it.0)
    }

    pub fn into_recording(self, launched: usize, files: &Files) -> Recording {
        let mut recording = Recording::default();
        let mut modules = Modules::starting_with(self.main_program(launched));
        let mut threads = vec![None; self.threads.len()];
        let mut hook_calls = FxHashSet::default();
        for program in self.programs.into_values() {
            recording.sampling.recorder_seconds += program.recorder_seconds;
            for index in program.threads.into_values() {
                threads[index] = Some(recording.threads.len());
                recording.threads.push(self.threads[index].1.clone());
            }
            for ((pid, caller, callee), calls) in program.arcs {
                hook_calls.extend(Some(callee).filter(|callee| callee.module != GENERATED));
                recording.arcs.push(CountedArc { pid, caller, callee, calls });
            }
        }
        recording.arcs.sort_unstable_by_key(|arc| (arc.pid, arc.caller, arc.callee));
        for arc in &mut recording.arcs {
            arc.caller = arc.caller.map(|caller| modules.address(caller));
            arc.callee = modules.address(arc.callee);
        }

        // On the way to the hook, in the PLT.
        let is_counting =
            |stack| self.stacks.frames(stack).nth(1).is_some_and(|call| hook_calls.contains(&call));
        for (key, seconds) in self.sums.amounts() {
            if key.measure == Measure::Cpu && is_counting(key.stack) {
                recording.sampling.recorder_seconds += seconds;
            }
        }
        recording.sums = self.sums.regrouped(|mut key| {
            key.thread = threads[key.thread].filter(|_| !is_counting(key.stack))?;
            let frames = self.stacks.frames(key.stack).map(|address| modules.address(address));
            key.stack = recording.stacks.intern(&Vec::from_iter(frames))?;
            Some(key)
        });
        recording.modules = modules.files.iter().map(|&file| files.list[file].module()).collect();
        recording
    }
}

/// Numbers the files that a recording uses.
struct Modules {
    files: Vec<usize>,
    by_file: FxHashMap<usize, usize>,
}

impl Modules {
    fn starting_with(file: usize) -> Self {
        Self { files: vec![file], by_file: FxHashMap::from_iter([(file, 0)]) }
    }

    fn address(&mut self, in_file: Address) -> Address {
        let module = *self.by_file.entry(in_file.module).or_insert_with(|| {
            self.files.push(in_file.module);
            self.files.len() - 1
        });
        Address { module, ..in_file }
    }
}
