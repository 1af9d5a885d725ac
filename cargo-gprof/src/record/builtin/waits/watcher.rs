//! Decides when to look at which threads, so that looking stays a small cost.

use std::collections::BTreeMap;
use std::fs;
use std::hash::{BuildHasher, RandomState};
use std::os::unix::fs::MetadataExt;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use gprof_analysis::waits::Obstacle;

use super::super::files::Files;
use super::super::layout::ProcessRecord;
use super::super::machine::Target;
use super::super::memory::Memory;
use super::super::tally::Tally;
use super::super::unwind::Unwinder;
use super::frame_record::FrameRecords;
use super::process::Process;
use super::sighting::StackReader;
use super::task::{Counters, Task};
use super::thread::{Outcome, Watched};
use crate::record::signals;

/// The mean time between rounds grows from the first of these to the second as a run gets older.
const PAUSE_SECONDS: [f64; 2] = [0.001, 0.005];
const LONGEST_PAUSE_SECONDS: f64 = 0.5;
/// What a round must be followed by for each thing that it did: about forty times the cost.
const PAUSE_FOR_A_GLANCE: f64 = 0.000_2;
const PAUSE_FOR_A_STACK: f64 = 0.000_8;
const PAUSE_FOR_A_LISTED_THREAD: f64 = 0.000_02;
/// Among more threads than this, those that sleep on and on are looked at less and less often:
/// down to once in so many seconds for each further thread.
const THREADS_ALWAYS_LOOKED_AT: usize = 16;
const DORMANCY_FOR_A_THREAD: f64 = 0.000_6;
/// Each takes three descriptors.
const MOST_HELD_OPEN: usize = 32;
/// A thread that is ending refuses a look or two as well.
const NOTABLE_REFUSALS: u32 = 8;

struct WatchedProcess {
    process: Process,
    threads: BTreeMap<u32, Watched>,
    refusals: u32,
}

pub struct Watcher {
    started: Instant,
    /// Why no thread at all can be watched.
    blindness: Option<Obstacle>,
    /// For each program of which some cannot.
    obstacles: BTreeMap<usize, fn(String) -> Obstacle>,
    pid_namespace: Option<u64>,
    processes: BTreeMap<u32, WatchedProcess>,
    frame_records: FrameRecords,
    last_round: f64,
    next_round: f64,
    suspensions: u32,
}

impl Watcher {
    /// Moments count from `started`.
    pub fn new(target: Target, started: Instant) -> Self {
        let ours = fs::File::open("/proc/self/schedstat").and_then(|file| Counters::read(&file));
        let blindness = match ours {
            _ if target.is_emulated => Some(Obstacle::Emulated),
            Ok(counters) if counters.turns > 0 => None,
            _ => Some(Obstacle::NoSchedulerSums),
        };
        Self {
            started,
            blindness,
            obstacles: BTreeMap::new(),
            pid_namespace: fs::metadata("/proc/self/ns/pid").ok().map(|it| it.ino()),
            processes: BTreeMap::new(),
            frame_records: FrameRecords::default(),
            last_round: 0.0,
            next_round: 0.0,
            suspensions: 0,
        }
    }

    pub fn can_see(&self) -> bool {
        self.blindness.is_none()
    }

    /// What kept waits from being seen in the programs that are wanted.
    pub fn obstacles(&self, files: &Files, is_wanted: impl Fn(usize) -> bool) -> Vec<Obstacle> {
        let wanted = self.obstacles.iter().filter(|(program, _)| is_wanted(**program));
        let of_programs = wanted.map(|(&program, obstacle)| obstacle(files.list[program].name()));
        self.blindness.iter().cloned().chain(of_programs).collect()
    }

    pub fn until_next_round(&self) -> Duration {
        Duration::try_from_secs_f64((self.next_round - self.now()).max(0.0))
            .unwrap_or(Duration::MAX)
    }

    /// Starts watching the processes with these records, whose modules `files` has by now.
    pub fn adopt(
        &mut self,
        references: Vec<u64>,
        memory: &Memory,
        files: &Files,
        tally: &mut Tally,
    ) {
        for reference in references.into_iter().filter(|_| self.blindness.is_none()) {
            let Some(record) = memory.block::<ProcessRecord>(reference) else { continue };
            let process = Process::new(reference, record, files);
            // 0 is a process without `/proc`, which is most likely still beside us.
            let namespace = Some(record.pid_namespace.load(Relaxed)).filter(|&it| it != 0);
            if namespace.is_some() && namespace != self.pid_namespace {
                self.obstacles.insert(process.program, Obstacle::OtherNamespace);
                continue;
            }
            let new = WatchedProcess { process, threads: BTreeMap::new(), refusals: 0 };
            if let Some(mut former) = self.processes.insert(new.process.pid, new) {
                former.let_go(self.started.elapsed().as_secs_f64(), tally);
            }
        }
    }

    /// Looks at the threads that are due. To bring the tally up to date, `all` are.
    pub fn look(
        &mut self,
        all: bool,
        memory: &Memory,
        files: &Files,
        unwinder: &mut Unwinder,
        tally: &mut Tally,
    ) {
        let (started, now) = (self.started, self.now());
        let clock = || started.elapsed().as_secs_f64();
        // Time that the user held the program up is no part of its run.
        let suspensions = signals::suspensions();
        if std::mem::replace(&mut self.suspensions, suspensions) != suspensions {
            self.processes.values_mut().for_each(|it| it.let_go(self.last_round, tally));
            self.last_round = now;
        }
        let threads: usize = self.processes.values().map(|it| it.threads.len()).sum();
        let dormancy =
            threads.saturating_sub(THREADS_ALWAYS_LOOKED_AT) as f64 * DORMANCY_FOR_A_THREAD;
        let usual = (now / 100.0).clamp(PAUSE_SECONDS[0], PAUSE_SECONDS[1]);
        let mut reader =
            StackReader { files, unwinder, frame_records: &mut self.frame_records, tally };
        let (mut pause, mut held_open) = (0.0, 0);
        self.processes.retain(|_, watched| {
            let Some(record) = memory.block::<ProcessRecord>(watched.process.reference) else {
                return false;
            };
            if record.is_paused.load(Relaxed) != 0 {
                watched.let_go(now, reader.tally);
                return Task { pid: watched.process.pid, tid: watched.process.pid }
                    .open("comm")
                    .is_ok();
            }
            pause += watched.find_threads(record, self.last_round);
            let WatchedProcess { process, threads, refusals } = watched;
            threads.retain(|_, thread| {
                if !all && thread.dormant_until.is_some_and(|until| now < until) {
                    return true;
                }
                let outcome = thread.look(process, &mut reader, clock);
                pause +=
                    if outcome == Outcome::Stack { PAUSE_FOR_A_STACK } else { PAUSE_FOR_A_GLANCE };
                *refusals += u32::from(outcome == Outcome::Refused);
                if outcome == Outcome::Gone {
                    // One that has slept for long most likely did so until its process ended.
                    let part = if all && thread.dormant_until.is_some() { 1.0 } else { 0.5 };
                    thread.finish(now, part, reader.tally);
                }
                let rest = dormancy.min(thread.seconds_asleep(now));
                thread.dormant_until = (rest > 2.0 * usual).then(|| now + jittered(rest));
                held_open += usize::from(thread.dormant_until.is_none());
                if thread.dormant_until.is_some() || held_open > MOST_HELD_OPEN {
                    thread.files = None;
                }
                outcome != Outcome::Gone
            });
            if *refusals >= NOTABLE_REFUSALS {
                self.obstacles.insert(process.program, Obstacle::Refused);
            }
            // Its last thread may have started another.
            pause += watched.find_threads(record, now);
            !watched.threads.is_empty()
        });
        self.last_round = now;
        self.next_round = match self.blindness {
            Some(_) => f64::INFINITY,
            None => clock() + jittered(pause.clamp(usual, LONGEST_PAUSE_SECONDS)),
        };
    }

    fn now(&self) -> f64 {
        self.started.elapsed().as_secs_f64()
    }
}

impl WatchedProcess {
    /// Gives the pause that this calls for.
    fn find_threads(&mut self, record: &ProcessRecord, last_round: f64) -> f64 {
        if !self.process.list_threads(record) {
            return 0.0;
        }
        let Process { pid, program, ref tids, .. } = self.process;
        for &tid in tids {
            self.threads
                .entry(tid)
                .or_insert_with(|| Watched::new(Task { pid, tid }, program, last_round));
        }
        tids.len() as f64 * PAUSE_FOR_A_LISTED_THREAD
    }

    /// Closes the accounts of its threads, whose waits ended at some time before `now`.
    fn let_go(&mut self, now: f64, tally: &mut Tally) {
        std::mem::take(&mut self.threads)
            .values_mut()
            .for_each(|thread| thread.finish(now, 0.5, tally));
        self.process.forget_threads();
    }
}

/// So that looks never fall into step with the program.
fn jittered(seconds: f64) -> f64 {
    seconds * (0.5 + RandomState::new().hash_one(()) as f64 / u64::MAX as f64)
}
