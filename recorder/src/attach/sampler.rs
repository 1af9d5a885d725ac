//! Records processes from outside: CPU time by `perf_event`, and off-CPU time by polling.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::path::Path;
use std::rc::Rc;
use std::time::{Duration, Instant};

use gprof_analysis::events::facts::{Facts, Outside, Sight};
use gprof_analysis::events::{Address, Clock, Event, Recording, Thread, TotalTimes};
use gprof_analysis::measure::Measure;
use rustc_hash::{FxHashMap, FxHashSet};

use super::account::Account;
use super::address_space::MappedFiles;
use super::copied_stack;
use super::pace::Pace;
use super::perf_events::{PerfEvents, Sampled};
use super::records::{Body, Record, Sample};
use crate::code::files::{Files, Mapping, UNSEEN};
use crate::code::machine::{Machine, Target};
use crate::off_cpu::task::Task;
use crate::off_cpu::{self, Watcher};
use crate::preload::Reading;
use crate::process::{monotonic, sandbox};
use crate::tally::Tally;
use crate::unwind::Unwinder;

/// A ring holds few samples.
const LONGEST_NAP_PERIODS: f64 = 8.0;
/// The pause between two settlings of the accounts: the least, and what each thread adds.
const SETTLING_SECONDS: [f64; 2] = [0.02, 0.000_5];
/// How far samples may lag behind a process's clock before its time counts as unseen.
const SLACK_PERIODS: f64 = 4.0;

struct Process {
    /// Index into [`Files::list`]; `None` between an `exec` and its first mapping.
    program: Option<usize>,
    /// The latest first. The watcher reads them too.
    mappings: Rc<RefCell<Vec<Mapping>>>,
    account: Account,
}

/// What is known of a living thread.
#[derive(Default)]
struct Known {
    name: Option<String>,
    /// The processors on which it has had a sample.
    sampled_on: Vec<i32>,
}

pub struct Sampler {
    /// `None` where the kernel refuses them.
    events: Option<PerfEvents>,
    pace: Pace,
    processes: BTreeMap<u32, Process>,
    threads: FxHashMap<u32, Known>,
    files: Files,
    mapped: MappedFiles,
    /// The program that the recording is of.
    program: usize,
    unwinder: Unwinder,
    watcher: Watcher,
    tally: Tally,
    started: Instant,
    started_nanoseconds: u64,
    next_settling: f64,
    next_reading_of_maps: f64,
    outside: Outside,
}

impl Sampler {
    /// Starts recording a running process. `name` serves where we may not see its executable.
    pub fn attach(pid: u32, name: &str, machine: Machine, rate: Option<u32>) -> Self {
        let mut sampler = Self::new(machine, rate, true);
        sampler.outside.pid = Some(pid);
        let mappings = sampler.mapped.of_process(pid, &mut sampler.files);
        let unseen = format!("[{name}]");
        let program = sampler.mapped.program(pid);
        sampler.program =
            program.unwrap_or_else(|| sampler.files.add_opened(unseen.as_ref(), None));
        sampler.adopt(pid, Some(sampler.program), mappings, Account::from_now(pid));
        if !sampler.start_sampling() {
            sampler.events = None;
        }
        sampler
    }

    /// Gets ready to record `program`, which this thread is about to start.
    pub fn for_child(program: &Path, machine: Machine, rate: Option<u32>, waits: bool) -> Self {
        let mut sampler = Self::new(machine, rate, waits);
        sampler.program = sampler.files.add_path(program);
        if !sampler.start_sampling() {
            sampler.events = None;
        }
        sampler
    }

    fn new(machine: Machine, rate: Option<u32>, waits: bool) -> Self {
        let events = sandbox::open_perf_event().and_then(|_| PerfEvents::open(machine).ok());
        let started = Instant::now();
        Self {
            events,
            pace: Pace::new(rate),
            processes: BTreeMap::new(),
            threads: FxHashMap::default(),
            files: Files::new(),
            mapped: MappedFiles::default(),
            program: 0,
            unwinder: Unwinder::new(machine),
            watcher: Watcher::new(waits, Target { machine, is_emulated: false }, started),
            tally: Tally::default(),
            started,
            started_nanoseconds: monotonic::nanoseconds(),
            next_settling: 0.0,
            next_reading_of_maps: 0.0,
            outside: Outside::default(),
        }
    }

    /// Samples every thread at the present pace. Gives whether the kernel let us sample any; one that
    /// it refuses, as for want of descriptors, has its time as unseen.
    fn start_sampling(&mut self) -> bool {
        let (mut tried, mut any) = (FxHashSet::default(), false);
        let period = (self.pace.period_seconds() * 1e9) as u64;
        if let Some(events) = &mut self.events {
            events.clear();
            any = self.outside.pid.is_none() && events.add(Sampled::OurChildren, period).is_ok();
        }
        // A second time for the threads that were started meanwhile, and not by a sampled one.
        for is_second in [false, true] {
            let tasks = Vec::from_iter(self.processes.keys().flat_map(|&pid| Task::all_of(pid)));
            let Some(events) = &mut self.events else { return false };
            let records = events.drain();
            let heirs = records
                .iter()
                .filter(|(_, it)| is_second && matches!(it.body, Body::Started { .. }));
            tried.extend(heirs.map(|(_, record)| record.tid));
            for task in tasks.into_iter().filter(|task| tried.insert(task.tid)) {
                any |= events.add(Sampled::Thread(task.tid), period).is_ok();
            }
            records.into_iter().for_each(|(cpu, record)| self.take(cpu, record));
        }
        any
    }

    /// Follows the program that has just been started. The kernel tells of it too, where it may.
    pub fn follow_child(&mut self, pid: u32) {
        if self.events.is_none() && !self.processes.contains_key(&pid) {
            self.adopt(pid, Some(self.program), Vec::new(), Account::new(pid));
        }
    }

    fn adopt(
        &mut self,
        pid: u32,
        program: Option<usize>,
        mappings: Vec<Mapping>,
        account: Account,
    ) {
        let mappings = Rc::new(RefCell::new(mappings));
        if let Some(program) = program {
            self.watcher.watch(
                off_cpu::Process::attached(pid, program, Rc::clone(&mappings)),
                &mut self.tally,
            );
        }
        self.processes.insert(pid, Process { program, mappings, account });
    }

    pub fn elapsed(&self) -> Duration {
        self.started.elapsed()
    }

    /// Takes what is there, then sleeps for at most `longest`.
    pub fn drain_and_nap(&mut self, longest: Duration) {
        self.catch_up(false);
        let for_rings = Duration::from_secs_f64(LONGEST_NAP_PERIODS * self.pace.period_seconds());
        std::thread::sleep(longest.min(for_rings).min(self.watcher.until_next_round()));
    }

    fn catch_up(&mut self, is_final: bool) {
        let now = self.elapsed().as_secs_f64();
        // Read first, so that the samples of all that they count have come.
        let clock = |(&pid, process): (&u32, &Process)| (pid, process.account.clock());
        let is_due = is_final || now >= self.next_settling;
        let clocks = Vec::from_iter(self.processes.iter().filter(|_| is_due).map(clock));
        match self.events.as_mut().map(PerfEvents::drain) {
            Some(records) => records.into_iter().for_each(|(cpu, record)| self.take(cpu, record)),
            None if now >= self.next_reading_of_maps => self.read_maps(now),
            None => {}
        }
        if is_due {
            self.settle(clocks, now);
        }
        if self.pace.adjust(self.tally.totals.seconds()) {
            self.start_sampling();
            self.read_maps(now);
        }
        if is_final || self.watcher.until_next_round().is_zero() {
            self.watcher.poll(is_final, None, &self.files, &mut self.unwinder, &mut self.tally);
        }
    }

    /// While there are no events, nothing tells of a library that was loaded.
    fn read_maps(&mut self, now: f64) {
        for (&pid, process) in &self.processes {
            let mappings = self.mapped.of_process(pid, &mut self.files);
            // One that has ended may still have samples to come.
            if !mappings.is_empty() {
                process.mappings.replace(mappings);
            }
        }
        self.next_reading_of_maps = now + (now / 4.0).min(1.0);
    }

    fn take(&mut self, cpu: i32, Record { nanoseconds, pid, tid, body }: Record) {
        match body {
            Body::Sample(sample) => {
                let moment = nanoseconds.saturating_sub(self.started_nanoseconds) as f64 / 1e9;
                self.bill_sample(Task { pid, tid }, cpu, &sample, moment);
            }
            Body::Mapped(region) => {
                let Some(process) = self.processes.get_mut(&pid) else { return };
                let new = self.mapped.mapping(pid, &region, &mut self.files);
                let mut mappings = process.mappings.borrow_mut();
                mappings.retain(|old| old.start < new.start || new.end < old.end);
                mappings.insert(0, new);
                // The kernel maps the executable first.
                if process.program.is_none() {
                    process.program = Some(new.file);
                    let watched =
                        off_cpu::Process::attached(pid, new.file, Rc::clone(&process.mappings));
                    self.watcher.watch(watched, &mut self.tally);
                }
            }
            Body::Named { name, is_exec } => {
                self.threads.entry(tid).or_default().name = Some(name);
                if is_exec {
                    let account = self.processes.remove(&pid).map(|process| process.account);
                    self.adopt(pid, None, Vec::new(), account.unwrap_or_else(|| Account::new(pid)));
                }
            }
            Body::Started { parent } => {
                let Some(process) = self.processes.get(&parent).filter(|_| parent != pid) else {
                    return;
                };
                let mappings = process.mappings.borrow().clone();
                self.adopt(pid, process.program, mappings, Account::new(pid));
            }
            Body::Ended => {
                self.threads.remove(&tid);
                self.processes.entry(pid).and_modify(|process| process.account.forget(tid));
                self.pace.count_ended_thread();
            }
            Body::Lost(records) => self.outside.lost_samples += records,
        }
    }

    fn bill_sample(&mut self, task: Task, cpu: i32, sample: &Sample, moment: f64) {
        let Some(Process { program: Some(program), mappings, account }) =
            self.processes.get_mut(&task.pid)
        else {
            return;
        };
        let frames =
            copied_stack::frames(sample, &mappings.borrow(), &self.files, &mut self.unwinder);
        let Some(stack) = self.tally.stack(&frames) else { return };
        let known = self.threads.entry(task.tid).or_default();
        // A sample stands for half a period on each side, and the first also for what came before.
        let mut seconds = sample.seconds;
        if !known.sampled_on.contains(&cpu) {
            known.sampled_on.push(cpu);
            seconds *= 1.5;
        }
        account.bill(task.tid, seconds);
        let name = known.name.get_or_insert_with(|| task.name().unwrap_or_default()).clone();
        let thread = self.tally.thread(*program, Thread { pid: task.pid, tid: task.tid, name });
        for measure in
            [Measure::Cpu].into_iter().chain(sample.is_in_kernel.then_some(Measure::Kernel))
        {
            self.tally.add(Event::new(thread, stack, measure, seconds).at(moment));
        }
    }

    fn settle(&mut self, clocks: Vec<(u32, Option<f64>)>, now: f64) {
        let slack =
            self.events.as_ref().map_or(0.0, |_| SLACK_PERIODS * self.pace.period_seconds());
        for (pid, clock) in clocks {
            let (Some(clock), Some(process)) = (clock, self.processes.get_mut(&pid)) else {
                self.processes.remove(&pid);
                continue;
            };
            let program = process.program.unwrap_or(self.program);
            for (tid, seconds) in process.account.settle(clock, slack) {
                let name = tid.and_then(|tid| Task { pid, tid }.name()).unwrap_or_default();
                let thread = Thread { pid, tid: tid.unwrap_or(Thread::LATER), name };
                self.bill_unseen(program, thread, seconds, now);
            }
        }
        let threads: usize = self.processes.values().map(|it| it.account.threads()).sum();
        self.next_settling = now + SETTLING_SECONDS[0] + SETTLING_SECONDS[1] * threads as f64;
    }

    fn bill_unseen(&mut self, program: usize, thread: Thread, seconds: f64, now: f64) {
        let thread = self.tally.thread(program, thread);
        let stack = self.tally.stack(&[Address { module: UNSEEN, in_module: 0 }]);
        let mut event =
            Event::new(thread, stack.expect("it has a frame"), Measure::Cpu, seconds).at(now);
        event.samples = 0;
        self.outside.unseen_seconds += seconds;
        self.tally.add(event);
    }

    /// `facts` may already have the CPU time that a parent is told, which includes a process's end.
    pub fn into_recording(mut self, facts: &mut Facts) -> Recording {
        self.catch_up(true);
        let missing = facts.cpu_seconds - self.tally.totals.seconds();
        if self.events.is_none() && missing > 0.0 {
            let ended = Thread { pid: Thread::LATER, tid: Thread::LATER, name: String::new() };
            self.bill_unseen(self.program, ended, missing, facts.wall_seconds);
        }
        facts.cpu_seconds = facts.cpu_seconds.max(self.tally.totals.seconds());
        facts.unseen_waits = self.watcher.obstacles(&self.files, |_| true);

        let mut outline = Recording::default();
        outline.sampling.total_times = TotalTimes::Measured;
        if self.events.is_some() {
            (outline.sampling.clock, outline.sampling.rate) =
                (Some(Clock::Precise), self.pace.rate);
        }
        let sight = match &self.events {
            Some(events) if events.sees_kernel => Sight::Everything,
            Some(_) => Sight::UserCode,
            None => Sight::Nothing,
        };
        outline.more_measures.extend((sight == Sight::Everything).then_some(Measure::Kernel));
        if self.watcher.can_see() {
            outline.more_measures.extend([Measure::Wait, Measure::Ready]);
        }
        let is_root = rustix::process::geteuid().is_root();
        let command = std::env::current_exe().unwrap_or_else(|_| "cargo-gprof".into());
        facts.outside = Some(Outside { sight, is_root, command, ..self.outside });
        Reading::of_tally(outline, self.program, self.files, self.tally).into_recording()
    }
}
