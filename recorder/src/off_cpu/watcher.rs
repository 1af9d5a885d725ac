//! Keeps watch over the processes of a run, and knows what it could not see.

use std::collections::BTreeMap;
use std::fs;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use gprof_analysis::events::off_cpu::Obstacle;

use super::process::Process;
use super::round::Round;
use super::sighting::StackReader;
use super::task::Counters;
use super::watched_process::WatchedProcess;
use crate::code::files::Files;
use crate::code::machine::Target;
use crate::process::{namespace, signals};
use crate::shared_memory::Memory;
use crate::shared_memory::layout::ProcessRecord;
use crate::tally::Tally;
use crate::unwind::Unwinder;

/// A round that is this late may have missed whole waits, and this share of a run is worth a note.
const LATE_SECONDS: f64 = 0.25;
const NOTABLE_LATENESS: f64 = 0.25;

pub struct Watcher {
    started: Instant,
    can_see: bool,
    /// Why no thread at all can be watched, though that is wanted.
    blindness: Option<Obstacle>,
    /// For each program of which some cannot.
    obstacles: BTreeMap<usize, fn(String) -> Obstacle>,
    pid_namespace: Option<u64>,
    processes: BTreeMap<u32, WatchedProcess>,
    last_round: f64,
    next_round: f64,
    late_seconds: f64,
    suspensions: u32,
}

impl Watcher {
    /// Moments count from `started`.
    pub fn new(is_wanted: bool, target: Target, started: Instant) -> Self {
        let ours = fs::File::open("/proc/self/schedstat").and_then(|file| Counters::read(&file));
        let blindness = match ours {
            _ if !is_wanted => None,
            _ if target.is_emulated => Some(Obstacle::Emulated),
            Ok(counters) if counters.turns > 0 => None,
            _ => Some(Obstacle::NoSchedulerSums),
        };
        Self {
            started,
            can_see: is_wanted && blindness.is_none(),
            blindness,
            obstacles: BTreeMap::new(),
            pid_namespace: namespace::ours(),
            processes: BTreeMap::new(),
            last_round: 0.0,
            next_round: 0.0,
            late_seconds: 0.0,
            suspensions: 0,
        }
    }

    pub fn can_see(&self) -> bool {
        self.can_see
    }

    /// What kept waits from being seen in the programs that are wanted.
    pub fn obstacles(&self, files: &Files, is_wanted: impl Fn(usize) -> bool) -> Vec<Obstacle> {
        let wanted = self.obstacles.iter().filter(|(program, _)| is_wanted(**program));
        let of_programs = wanted.map(|(&program, obstacle)| obstacle(files.list[program].name()));
        let is_late = self.late_seconds > NOTABLE_LATENESS * self.last_round;
        let late = is_late.then_some(Obstacle::Late(self.late_seconds));
        self.blindness.iter().cloned().chain(of_programs).chain(late).collect()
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
        let can_see = self.can_see;
        for reference in references.into_iter().filter(|_| can_see) {
            let Some(record) = memory.block::<ProcessRecord>(reference) else { continue };
            let process = Process::new(reference, record, files);
            // 0 is a process without `/proc`, which is most likely still beside us.
            let namespace = Some(record.pid_namespace.load(Relaxed)).filter(|&it| it != 0);
            if namespace.is_some() && namespace != self.pid_namespace {
                self.obstacles.insert(process.program, Obstacle::OtherNamespace);
                continue;
            }
            self.watch(process, tally);
        }
    }

    /// Starts watching a process, in place of the program that it was before.
    pub fn watch(&mut self, process: Process, tally: &mut Tally) {
        let new = self.can_see.then(|| WatchedProcess::new(process));
        let former = new.and_then(|new| self.processes.insert(new.process.pid, new));
        if let Some(mut former) = former {
            former.let_go(self.now(), tally);
        }
    }

    /// Polls the threads that are due. To bring the tally up to date, `all` are. Only
    /// processes under the recorder need `memory`.
    pub fn poll(
        &mut self,
        all: bool,
        memory: Option<&Memory>,
        files: &Files,
        unwinder: &mut Unwinder,
        tally: &mut Tally,
    ) {
        let now = self.now();
        // Time that the user held the program up is no part of its run.
        let suspensions = signals::suspensions();
        if std::mem::replace(&mut self.suspensions, suspensions) != suspensions {
            self.processes.values_mut().for_each(|it| it.let_go(self.last_round, tally));
            self.last_round = now;
        } else if now - self.next_round > LATE_SECONDS && !self.processes.is_empty() {
            self.late_seconds += now - self.next_round;
        }
        let threads = self.processes.values().map(WatchedProcess::threads).sum();
        let mut round = Round::new(self.last_round, now, threads, all);
        let mut reader = StackReader { files, unwinder, tally, memory };
        self.processes.retain(|_, watched| {
            let record = watched.process.reference().and_then(|reference| memory?.block(reference));
            let lives = watched.poll(record, &mut round, self.started, &mut reader);
            if watched.was_refused {
                self.obstacles.insert(watched.process.program, Obstacle::Refused);
            }
            lives
        });
        self.last_round = now;
        self.next_round = if self.can_see {
            self.now().min(now + LATE_SECONDS) + round.pause()
        } else {
            f64::INFINITY
        };
    }

    fn now(&self) -> f64 {
        self.started.elapsed().as_secs_f64()
    }
}
