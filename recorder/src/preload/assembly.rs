//! Makes a recording of a reading: picks the programs, and numbers their files and threads.

use std::collections::BTreeSet;

use gprof_analysis::events::{Address, CountedArc, Recording, StackTable, Sums, Thread};
use gprof_analysis::measure::Measure;
use rustc_hash::FxHashMap;

use super::heap::Heaps;
use super::library_calls::Callees;
use super::overhead::Overhead;
use crate::code::files::{CodeFile, Files, THUNKS};
use crate::tally::Tally;
use crate::tally::totals::{ProgramTotals, Totals};

/// What a recorder had at one moment. It borrows nothing, so another thread can take it from here.
pub struct Reading {
    /// The recording without its modules, threads, arcs and events.
    pub outline: Recording,
    pub(super) launched: usize,
    pub(super) files: Vec<CodeFile>,
    /// Each with its program.
    pub(super) threads: Vec<(usize, Thread)>,
    pub(super) stacks: StackTable<Address>,
    pub(super) totals: Totals,
    pub(super) sums: Sums,
    pub(super) heaps: Option<Heaps>,
    pub(super) callees: Callees,
    /// Whether the library calls of some module could not be counted.
    pub(super) lacks_library_calls: bool,
}

impl Reading {
    /// Of a recording that has only samples.
    pub fn of_tally(outline: Recording, launched: usize, files: Files, tally: Tally) -> Self {
        let Tally { threads, stacks, timeline, totals, .. } = tally;
        let (files, sums, callees) = (files.list, timeline.sums, Callees::default());
        Self {
            outline,
            launched,
            files,
            threads,
            stacks,
            totals,
            sums,
            heaps: None,
            callees,
            lacks_library_calls: true,
        }
    }

    pub fn into_recording(mut self) -> Recording {
        let mut recording = std::mem::take(&mut self.outline);
        self.totals.events.values().for_each(|&event| self.sums.add(event));
        let mut modules = Modules::starting_with(self.main_program());
        let threads = self.list_threads(&mut recording);
        let mut overhead = Overhead::new(&self.files, self.programs().map(|(file, _)| file));
        for (_, program) in self.programs() {
            recording.sampling.recorder_seconds += program.recorder_seconds;
            for (&(pid, caller, callee), &calls) in &program.arcs {
                let arc = CountedArc { pid, caller, callee, import: None, calls };
                if callee.module != THUNKS {
                    overhead.add_hook_call(callee);
                    recording.arcs.push(arc);
                } else if let Some((import, callee)) = self.callees.behind(callee)
                    && !caller.is_some_and(|caller| overhead.is_linked_runtimes(caller))
                {
                    recording.arcs.push(CountedArc { callee, import: Some(import), ..arc });
                }
            }
        }
        recording.arcs.sort_unstable_by_key(|arc| (arc.pid, arc.caller, arc.callee, arc.import));
        let called = BTreeSet::from_iter(recording.arcs.iter().filter_map(|arc| arc.import));
        let called = Vec::from_iter(called);
        recording.imports = self.callees.describe(&called, &self.files, self.lacks_library_calls);
        for arc in &mut recording.arcs {
            arc.import = arc.import.and_then(|import| called.binary_search(&import).ok());
            arc.caller = arc.caller.map(|caller| modules.address(caller));
            arc.callee = modules.address(arc.callee);
        }

        for function in recording.timed_calls.functions.values_mut() {
            function.address = modules.address(function.address);
            function.timings = function.timings.with_sites(|&call| Some(modules.address(call)));
        }

        let is_overhead = |stack| overhead.has(self.stacks.frames(stack));
        for (key, seconds) in self.sums.amounts() {
            if key.measure == Measure::Cpu && is_overhead(key.stack) {
                recording.sampling.recorder_seconds += seconds;
            }
        }
        recording.sums = self.sums.regrouped(|mut key| {
            key.thread = threads[key.thread].filter(|_| !is_overhead(key.stack))?;
            // A signal handler may have interrupted its hook.
            let frames =
                self.stacks.frames(key.stack).filter(|&it| !overhead.is_linked_runtimes(it));
            let frames = frames.map(|address| modules.address(address));
            key.stack = recording.stacks.intern(&Vec::from_iter(frames))?;
            Some(key)
        });
        recording.modules = modules.files.iter().map(|&file| self.files[file].module()).collect();
        self.heaps.iter().for_each(|heaps| heaps.describe(&mut recording, &self.files));
        recording
    }

    fn programs(&self) -> impl Iterator<Item = (usize, &ProgramTotals)> {
        let all = self.totals.programs.iter().map(|(&file, program)| (file, program));
        all.filter(|&(file, _)| self.totals.is_wanted(file))
    }

    /// The launched file if it took part, else the program that did the most.
    fn main_program(&self) -> usize {
        let work = |it: &ProgramTotals| {
            let calls = it.own_arcs().fold(0, u64::saturating_add);
            ((it.seconds * 1e9) as u64, calls, it.own_arcs().count())
        };
        // A shell that only waits for it takes no part.
        let working = self.programs().filter(|(_, program)| work(program) > (0, 0, 0));
        let main = working.max_by_key(|&(file, program)| (file == self.launched, work(program)));
        main.map_or(self.launched, |(file, _)| file)
    }

    /// Lists those that have events, and gives the place of each among them.
    fn list_threads(&self, recording: &mut Recording) -> Vec<Option<usize>> {
        let listed = self.sums.amounts().map(|(key, _)| {
            let (program, Thread { pid, tid, .. }) = self.threads[key.thread];
            (program, pid, tid, key.thread)
        });
        let mut places = vec![None; self.threads.len()];
        for (program, .., thread) in BTreeSet::from_iter(listed) {
            if self.totals.is_wanted(program) {
                places[thread] = Some(recording.threads.len());
                recording.threads.push(self.threads[thread].1.clone());
            }
        }
        places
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
