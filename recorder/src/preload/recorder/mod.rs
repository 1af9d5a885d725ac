//! Empties the shared memory while the program runs.

mod reading;

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::atomic::Ordering::{Acquire, Relaxed};
use std::time::{Duration, Instant};
use std::{env, thread};

use gprof_analysis::events::facts::Fallback;
use rustc_hash::FxHashMap;
use rustix::io::Errno;
use rustix::process::{Pid, test_kill_process};

use super::awaits::Awaits;
use super::clock::Clocks;
use super::detours::Detours;
use super::guards::Guards;
use super::heap::Ledgers;
use super::latency::{self, Timer};
use super::library::Library;
use super::library_calls::LibraryCalls;
use super::samples::SampleReader;
use super::stubs::Stubs;
use super::ticks::Ticks;
use crate::code::files::Files;
use crate::code::machine::{Machine, Target};
use crate::launch::Launch;
use crate::off_cpu::Watcher;
use crate::options::Options;
use crate::process::namespace;
use crate::shared_memory::layout::{
    ArcTable, CONTROL_VARIABLE, ImportRequest, ModuleRecord, ProcessRecord,
};
use crate::shared_memory::{self, Memory};
use crate::tally::Tally;
use crate::tally::arc_table::Table;
pub use reading::Mark;
use reading::Pauses;

/// How often the tables of processes that have ended are added up and freed.
const HARVEST_INTERVAL: Duration = Duration::from_millis(250);

pub struct Recorder {
    target: Target,
    library: Library,
    memory: Memory,
    files: Files,
    launched: usize,
    stubs: Stubs,
    detours: Detours,
    library_calls: LibraryCalls,
    guards: Guards,
    samples: SampleReader,
    watcher: Watcher,
    started: Instant,
    tally: Tally,
    /// Under `--heap`.
    heaps: Option<Ledgers>,
    /// Under `--latency`.
    timer: Option<Timer>,
    /// Once a process has an async executor that can be followed.
    awaits: Option<Awaits>,
    /// Heap references of the tables that may still be counting.
    tables: Vec<u64>,
    last_harvest: Instant,
    pauses: Pauses,
}

impl Recorder {
    pub fn new(
        target: Target,
        program: &Path,
        launch: &Launch,
        options: &Options,
    ) -> Result<Self, Fallback> {
        let library = if Some(target.machine) == Machine::HOST {
            Library::for_host(options.heap)?
        } else {
            Library::for_guest(target.machine, &launch.cross_compiler, options.heap)?
        };
        let memory =
            Memory::create().map_err(|error| Fallback::NoSharedMemory(error.to_string()))?;
        let control = memory.control();
        for (place, byte) in control.library.iter().zip(library.path.bytes()) {
            place.store(byte, Relaxed);
        }
        control.is_emulated.store(target.is_emulated.into(), Relaxed);
        control.follows_tasks.store(options.waits.into(), Relaxed);
        let mut files = Files::new();
        files.find_recorder_at(library.path.as_ref());
        let launched = files.add_path(program);
        let mut stubs = Stubs::new(options.fast_path);
        let mut detours = Detours::new(options);
        let mut library_calls = LibraryCalls::new(launch.drives.clone());
        let mut guards = Guards::new(target.machine);
        // Now and side by side, so that the program need not wait for them. What a thread that
        // cannot start leaves undone is done when the program asks.
        let clocks = thread::scope(|scope| {
            let plan = || stubs.plan(launched, &files, &mut detours);
            let _ = thread::Builder::new().spawn_scoped(scope, plan);
            if launch.drives.is_none() {
                let read = || library_calls.read(launched, &files);
                let _ = thread::Builder::new().spawn_scoped(scope, read);
            }
            let clocks = Clocks::choose(options, target);
            if clocks.has_timers || options.fast_path {
                guards.prepare(&files.list[launched], clocks.has_timers, control);
            }
            clocks
        });
        clocks.tell(control);
        let ticks = (options.latency.patterns().len() > 0).then(|| {
            detours.jumps(launched, &files);
            Ticks::calibrated(control)
        });
        let started = Instant::now();
        let timer = ticks.and_then(|ticks| Timer::new(ticks, started, &memory));
        Ok(Self {
            target,
            library,
            memory,
            launched,
            stubs,
            detours,
            library_calls,
            files,
            guards,
            samples: SampleReader::new(target.machine, clocks),
            watcher: Watcher::new(options.waits, target, started),
            started,
            tally: Tally::default(),
            heaps: options.heap.then(Ledgers::default),
            timer,
            awaits: None,
            tables: Vec::new(),
            last_harvest: Instant::now(),
            pauses: Pauses::default(),
        })
    }

    /// The variables that load the recorder, with what the user has in them kept.
    pub fn environment(&self, launch: &Launch) -> Vec<(OsString, OsString)> {
        let prepend = |name: &str, ours: &str, separator: &str| {
            let set = launch.environment.iter().rfind(|(set, _)| set == name);
            let theirs = set.map(|(_, value)| value.clone()).or_else(|| env::var_os(name));
            let mut value = OsString::from(ours);
            if let Some(theirs) = theirs.filter(|theirs| !theirs.is_empty()) {
                value.extend([separator.into(), theirs]);
            }
            (name.into(), value)
        };
        let loading = if self.target.is_emulated {
            prepend("QEMU_SET_ENV", &format!("LD_PRELOAD={}", self.library.path), ",")
        } else {
            prepend("LD_PRELOAD", &self.library.path, ":")
        };
        // AddressSanitizer otherwise refuses to run behind a preloaded library.
        let sanitizer = prepend("ASAN_OPTIONS", "verify_asan_link_order=0", ":");
        vec![loading, sanitizer, (CONTROL_VARIABLE.into(), self.memory.id().to_string().into())]
    }

    /// Takes what is there, then sleeps until the recorder calls or `longest` is over.
    pub fn drain_and_nap(&mut self, longest: Duration) {
        let rings = self.memory.control().doorbell.load(Acquire);
        self.drain();
        self.follow_heaps(false);
        self.follow_tasks(false);
        if self.last_harvest.elapsed() >= HARVEST_INTERVAL {
            let namespace = namespace::ours();
            // A process has tables for each of its threads, and is asked after once.
            let mut answers = FxHashMap::default();
            self.harvest(|pid, its_namespace| {
                Some(its_namespace) == namespace
                    && *answers.entry(pid).or_insert_with(|| has_ended(pid))
            });
        }
        let until = Instant::now() + longest;
        loop {
            let round = Instant::now() + self.watcher.until_next_round().min(2 * longest);
            self.memory
                .await_doorbell(rings, round.min(until).saturating_duration_since(Instant::now()));
            if Instant::now() < round {
                return;
            }
            self.watch(false);
            if Instant::now() >= until {
                return;
            }
        }
    }

    /// Looks at the threads that are due, or at `all`, which brings their waits up to date.
    fn watch(&mut self, all: bool) {
        let Self { memory, files, stubs, detours, samples, watcher, tally, .. } = self;
        let new_processes = &memory.control().new_processes;
        let new = memory.take_list(new_processes, |record: &ProcessRecord| &record.next);
        take_modules(memory, files, stubs, detours);
        self.timer.iter().for_each(|timer| timer.follow(memory, tally));
        watcher.adopt(new, memory, files, tally);
        watcher.poll(all, Some(memory), files, &mut samples.unwinder, tally);
    }

    fn drain(&mut self) {
        self.guards.serve(&self.memory);
        // Listed before the modules are taken, so that each finds all of its own.
        let samples = self.memory.ready_samples();
        let requests = &self.memory.control().new_import_requests;
        let requests = self.memory.take_list(requests, |request: &ImportRequest| &request.next);
        take_modules(&self.memory, &mut self.files, &mut self.stubs, &mut self.detours);
        for request in requests {
            self.library_calls.answer(request, &self.memory, &mut self.files);
        }
        for (sample, state) in samples {
            let moment = self.started.elapsed().as_secs_f64();
            self.samples.read(sample, moment, &self.files, &mut self.tally);
            shared_memory::free_slot(state);
        }
        self.timer.iter().for_each(|timer| timer.follow(&self.memory, &mut self.tally));
    }

    /// `has_ended` gets a process's id and that of its namespace.
    fn harvest(&mut self, mut has_ended: impl FnMut(u32, u64) -> bool) {
        self.harvest_heaps(&mut has_ended);
        if let Some(awaits) = &mut self.awaits {
            awaits.harvest(&mut has_ended, &self.memory, &mut self.tally);
        }
        if let Some(timer) = &mut self.timer {
            // Taken before the modules, so that each finds its program.
            timer.take_new(&self.memory);
            take_modules(&self.memory, &mut self.files, &mut self.stubs, &mut self.detours);
            timer.harvest(&mut has_ended, &self.memory, &self.files, &mut self.tally);
        }
        let memory = &self.memory;
        let mut is_final =
            |it: &ArcTable| has_ended(it.pid.load(Relaxed), it.pid_namespace.load(Relaxed));
        let new_tables = &memory.control().new_tables;
        self.tables.extend(memory.take_list(new_tables, |table: &ArcTable| &table.next));
        let is_final = |reference: &mut u64| memory.block(*reference).is_some_and(&mut is_final);
        let finished: Vec<_> = self.tables.extract_if(.., is_final).collect();
        take_modules(memory, &mut self.files, &mut self.stubs, &mut self.detours);
        for reference in finished {
            let Some(table) = Table::at(reference, memory) else { continue };
            let calls = self.tally.add_table(&table, &self.files);
            self.stubs.credit(table.head, calls, &self.files);
            // A process that is left running goes on using its table, which stubs may find empty.
            let is_of_stubs = table.head.stubbed_module.load(Relaxed) != 0;
            if memory.control().closed.load(Relaxed) == 0 || is_of_stubs {
                memory.release(reference, table.bytes);
            }
        }
        self.last_harvest = Instant::now();
    }

    /// If `is_urgent`, brings the allocations up to date.
    fn follow_heaps(&mut self, is_urgent: bool) {
        let Self { heaps: Some(heaps), memory, files, stubs, detours, tally, .. } = self else {
            return;
        };
        // Taken before the modules, so that each finds its program.
        heaps.take_new(memory);
        take_modules(memory, files, stubs, detours);
        heaps.follow(self.started.elapsed().as_secs_f64(), is_urgent, memory, files, tally);
    }

    /// If `is_urgent`, brings the awaits up to date.
    fn follow_tasks(&mut self, is_urgent: bool) {
        let Self { awaits, memory, files, stubs, detours, tally, .. } = self;
        let Some(ticks) = detours.ticks else { return };
        let awaits = awaits.get_or_insert_with(|| Awaits::new(ticks, self.started, tally));
        let batch = awaits.take_batch(memory);
        take_modules(memory, files, stubs, detours);
        awaits.follow(batch, is_urgent, memory, files, tally);
    }

    fn harvest_heaps(&mut self, has_ended: impl FnMut(u32, u64) -> bool) {
        self.follow_heaps(false);
        let Some(heaps) = &mut self.heaps else { return };
        let now = self.started.elapsed().as_secs_f64();
        heaps.harvest(now, has_ended, &self.memory, &self.files, &mut self.tally);
    }

    /// Takes the last of the data. Nothing more is recorded after this.
    pub fn close(&mut self) {
        self.memory.control().closed.store(1, Relaxed);
        self.watch(true);
        self.drain();
        self.follow_tasks(true);
        self.harvest(|_, _| true);
    }

    pub fn was_loaded(&self) -> bool {
        self.memory.control().processes.load(Relaxed) > 0
    }

    pub fn has_counts(&self) -> bool {
        self.tally.totals.has_counts()
    }

    /// The programs that were started but could not load the recorder.
    pub fn not_loadable(&self) -> &[PathBuf] {
        &self.files.not_loadable
    }
}

fn take_modules(memory: &Memory, files: &mut Files, stubs: &mut Stubs, detours: &mut Detours) {
    let new_modules = &memory.control().new_modules;
    for reference in memory.take_list(new_modules, |record: &ModuleRecord| &record.next) {
        let Some(record) = memory.block::<ModuleRecord>(reference) else { continue };
        let path = memory.tail::<ModuleRecord, _>(reference, record.path_bytes.load(Relaxed));
        files.add_record(record, path);
        stubs.offer(record, files, detours);
        detours.offer(record, files, memory);
        shared_memory::raise_flag(&record.taken);
    }
    latency::take_return_sites(memory, files);
}

fn has_ended(pid: u32) -> bool {
    Pid::from_raw(pid as i32 & i32::MAX)
        .is_some_and(|pid| test_kill_process(pid) == Err(Errno::SRCH))
}
