//! Adds up the samples and counts of all processes, and picks the ones that make the recording.

use std::collections::BTreeMap;
use std::sync::atomic::Ordering::Relaxed;

use gprof_analysis::recording::{Address, CountedArc, Recording, SampledStack, Thread};
use rustc_hash::{FxHashMap, FxHashSet};

use super::files::{Files, GENERATED, RECORDER};
use super::layout::{self, ARC_RETIRED, Arc, ArcTable, Sample};

/// Later ones are added up, so that a server which starts one for each job does not make the
/// recording grow with time.
const PROCESSES_KEPT_APART: usize = 256;
const THREADS_KEPT_APART: usize = 1024;

/// All that the processes of one executable did.
#[derive(Default)]
struct Program {
    pids: FxHashSet<u32>,
    /// By pid and tid.
    thread_names: FxHashMap<(u32, u32), Vec<u8>>,
    stacks: FxHashMap<((u32, u32), Vec<Address>), Weight>,
    /// By pid, caller and callee.
    arcs: FxHashMap<(u32, Option<Address>, Address), u64>,
    seconds: f64,
    recorder_seconds: f64,
}

#[derive(Clone, Copy, Default)]
struct Weight {
    samples: u64,
    seconds: f64,
}

impl Program {
    /// The pid to file a process under.
    fn process(&mut self, pid: u32) -> u32 {
        if self.pids.len() < PROCESSES_KEPT_APART {
            self.pids.insert(pid);
        }
        if self.pids.contains(&pid) { pid } else { Thread::LATER }
    }

    /// The pid and tid to file a sample under.
    fn thread(&mut self, sample: &Sample) -> (u32, u32) {
        let ids = (self.process(sample.pid.load(Relaxed)), sample.tid.load(Relaxed));
        let has_room = ids.0 != Thread::LATER && self.thread_names.len() < THREADS_KEPT_APART;
        let (ids, name) = if has_room || self.thread_names.contains_key(&ids) {
            (ids, layout::text(&sample.thread_name))
        } else {
            ((ids.0, Thread::LATER), Vec::new())
        };
        self.thread_names.insert(ids, name);
        ids
    }

    fn calls(&self) -> u64 {
        self.arcs.values().fold(0, |sum, &calls| sum.saturating_add(calls))
    }
}

/// Programs by the index of their file.
#[derive(Default)]
pub struct Tally(BTreeMap<usize, Program>);

impl Tally {
    /// `frames` is `None` if the sample caught the recorder at work.
    pub fn add_sample(&mut self, sample: &Sample, frames: Option<Vec<Address>>, files: &Files) {
        let program = self.program(sample.modules[0].load(Relaxed), files);
        let [seconds, sampling_seconds] = [&sample.nanoseconds, &sample.recorder_nanoseconds]
            .map(|nanoseconds| nanoseconds.load(Relaxed) as f64 / 1e9);
        program.seconds += seconds + sampling_seconds;
        program.recorder_seconds += sampling_seconds;
        let Some(frames) = frames else { return program.recorder_seconds += seconds };
        let thread = program.thread(sample);
        let weight = program.stacks.entry((thread, frames)).or_default();
        weight.samples += 1;
        weight.seconds += seconds;
    }

    pub fn add_table(&mut self, table: &ArcTable, arcs: &[Arc], files: &Files) {
        let program = self.program(table.program_module.load(Relaxed), files);
        let pid = program.process(table.pid.load(Relaxed));
        let place = |number, return_address: u64| match files.mapping(number) {
            Some(mapping) => mapping.address(return_address.wrapping_sub(1)),
            None => Address { module: GENERATED, in_module: 0 },
        };
        for arc in arcs.iter().filter(|arc| arc.calls.load(Relaxed) > 0) {
            let caller = place(arc.caller_module.load(Relaxed), arc.caller.load(Relaxed));
            let callee = arc.callee.load(Relaxed) & !ARC_RETIRED;
            let callee = place(arc.callee_module.load(Relaxed), callee);
            let caller = Some(caller).filter(|caller| caller.module != RECORDER);
            let calls = program.arcs.entry((pid, caller, callee)).or_default();
            *calls = calls.saturating_add(arc.calls.load(Relaxed));
        }
    }

    fn program(&mut self, module_number: u32, files: &Files) -> &mut Program {
        let file = files.mapping(module_number).map_or(GENERATED, |mapping| mapping.file);
        self.0.entry(file).or_default()
    }

    pub fn has_counts(&self) -> bool {
        self.0.values().any(|program| !program.arcs.is_empty())
    }

    /// The CPU time that samples account for.
    pub fn seconds(&self) -> f64 {
        self.0.values().map(|program| program.seconds).sum()
    }

    /// If any program counted calls, drops the others: the shell, `make`, the compiler. Gives
    /// their files and CPU time, the largest first.
    pub fn leave_out_bystanders(&mut self) -> Vec<(usize, f64)> {
        let has_counts = self.has_counts();
        let bystanders = self.0.extract_if(.., |_, program| has_counts && program.arcs.is_empty());
        let mut times: Vec<_> = bystanders.map(|(file, program)| (file, program.seconds)).collect();
        times.sort_by(|a, b| b.1.total_cmp(&a.1));
        times
    }

    /// The `launched` file if it took part, else the program that did the most.
    fn main_program(&self, launched: usize) -> usize {
        let work = |program: &Program| ((program.seconds * 1e9) as u64, program.calls());
        let busiest = self.0.iter().max_by_key(|(_, program)| work(program));
        busiest.filter(|_| !self.0.contains_key(&launched)).map_or(launched, |(&file, _)| file)
    }

    pub fn into_recording(self, launched: usize, files: &Files) -> Recording {
        let main = self.main_program(launched);
        let mut recording = Recording::default();
        for program in self.0.into_values() {
            append(&mut recording, program);
        }
        recording.arcs.sort_unstable_by_key(|arc| (arc.pid, arc.caller, arc.callee));
        recording.stacks.sort_unstable_by(|a, b| (a.thread, &a.frames).cmp(&(b.thread, &b.frames)));

        // From indices of files to those of the modules that are in use.
        let mut modules = FxHashMap::from_iter([(main, 0)]);
        recording.modules.push(files.list[main].module());
        let arcs = recording.arcs.iter_mut();
        let ends = arcs.flat_map(|arc| arc.caller.iter_mut().chain([&mut arc.callee]));
        for address in ends.chain(recording.stacks.iter_mut().flat_map(|stack| &mut stack.frames)) {
            address.module = *modules.entry(address.module).or_insert_with(|| {
                recording.modules.push(files.list[address.module].module());
                recording.modules.len() - 1
            });
        }
        recording
    }
}

fn append(recording: &mut Recording, program: Program) {
    let first_thread = recording.threads.len();
    let threads: Vec<_> = BTreeMap::from_iter(program.thread_names).into_iter().collect();
    let hook_calls: FxHashSet<_> = program.arcs.keys().map(|&(_, _, callee)| callee).collect();
    recording.sampling.recorder_seconds += program.recorder_seconds;
    for ((ids, frames), Weight { samples, seconds }) in program.stacks {
        // On the way to the hook, in the PLT.
        if frames.get(1).is_some_and(|call| call.module != GENERATED && hook_calls.contains(call)) {
            recording.sampling.recorder_seconds += seconds;
            continue;
        }
        let thread = first_thread + threads.partition_point(|thread| thread.0 < ids);
        recording.stacks.push(SampledStack { thread, frames, samples, seconds });
    }
    for ((pid, tid), name) in threads {
        recording.threads.push(Thread { pid, tid, name: String::from_utf8_lossy(&name).into() });
    }
    for ((pid, caller, callee), calls) in program.arcs {
        recording.arcs.push(CountedArc { pid, caller, callee, calls });
    }
}
