//! Starts the program, passes signals on, and waits until it and what it left behind have ended.

mod rhythm;

use std::collections::BTreeSet;
use std::fs;
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus};
use std::time::{Duration, Instant};

use gprof_analysis::events::facts::{Ending, Facts, Loss};
use gprof_analysis::symbols::Inspection;
use libc::{SIGKILL, SIGTERM};

use crate::code::identity::FileIdentity;
use crate::error::{Error, Result};
use crate::options::{Notice, Notify};
use crate::options::{Options, Streams};
use crate::preload::tick;
use crate::process::family::{Family, Member};
use crate::process::progress::{Progress, Usage};
use crate::process::signals::{Signals, send, was_interrupted};
use rhythm::Rhythms;

/// How long a program has between SIGTERM and SIGKILL.
const GRACE: Duration = Duration::from_secs(3);
/// How long a process left behind has to turn out to be a profiled one, or to end by itself.
const STRAGGLING: Duration = Duration::from_millis(300);
/// How long profiled processes left behind may sit idle before the profile is taken without them.
const IDLING: Duration = Duration::from_secs(3);
const RAREST_CENSUS: Duration = Duration::from_millis(100);
/// The status of a process takes the longer to read, the more threads it has.
const MANY_THREADS: usize = 64;
const CENSUS_OF_A_CROWD: Duration = Duration::from_millis(250);
const LONGEST_NAP: Duration = Duration::from_millis(10);

/// Runs a program one or more times, and keeps the facts of all the runs.
pub struct Supervisor<'a> {
    program: &'a Path,
    options: &'a Options,
    notify: Notify,
    signals: Signals,
    rhythms: Rhythms,
    /// For how long some thread had a core or wanted one.
    runnable: Duration,
    /// The CPU time of the processes that were alive at the last census.
    living_seconds: f64,
    /// Those of the processes that lived long enough to be seen.
    pub executables: BTreeSet<PathBuf>,
    pub facts: Facts,
    /// The part of the CPU time that was spent outside the kernel.
    pub user_seconds: f64,
}

/// How far the stopping of a run has got.
#[derive(Clone, Copy)]
enum Stopping {
    NotYet,
    Terminated(Instant),
}

impl<'a> Supervisor<'a> {
    pub fn new(program: &'a Path, options: &'a Options, notify: Notify) -> Self {
        let signals = Signals::catch();
        Self {
            program,
            options,
            notify,
            signals,
            facts: Facts::default(),
            user_seconds: 0.0,
            rhythms: Rhythms::default(),
            runnable: Duration::ZERO,
            living_seconds: 0.0,
            executables: BTreeSet::new(),
        }
    }

    /// Runs `command` to its end, as often as asked. In between, `nap` gets control for at most
    /// the time that it is given.
    pub fn run(
        &mut self,
        command: &mut Command,
        streams: &Streams,
        nap: &mut dyn FnMut(Progress, Duration),
    ) -> Result<()> {
        for _ in 0..self.options.repeats {
            streams.connect(command)?;
            nap(self.progress(Duration::ZERO), Duration::ZERO);
            self.run_once(command, nap)?;
            self.facts.repeats += 1;
            if was_interrupted() {
                break;
            }
        }
        self.facts.rhythms = std::mem::take(&mut self.rhythms).finish(tick());
        Ok(())
    }

    /// `elapsed` is the length of a repeat that is under way.
    pub fn progress(&self, elapsed: Duration) -> Progress {
        let wall = self.facts.wall_seconds + elapsed.as_secs_f64();
        let cpu = self.facts.cpu_seconds + self.living_seconds;
        Progress {
            elapsed,
            pid: None,
            usage: Usage { wall, cpu, runnable: self.runnable.as_secs_f64() },
        }
    }

    fn run_once(
        &mut self,
        command: &mut Command,
        nap: &mut dyn FnMut(Progress, Duration),
    ) -> Result<()> {
        let mut family = Family::found();
        let mut started = Instant::now();
        let root = spawn(command)?;
        let mut stopping = Stopping::NotYet;
        let mut leftovers: Option<Leftovers> = None;
        let (mut last_census, mut next_census) = (started, started);
        loop {
            if leftovers.is_none()
                && let Some(ending) = self.reap(root)
            {
                // The first failure among the repeats is the one to pass on.
                if self.facts.ending == Ending::Exited(0) {
                    self.facts.ending = ending;
                }
                leftovers = Some(Leftovers::new());
            }
            // Time that the user held the program up is no part of its run.
            let suspended = self.signals.relay(leftovers.is_none().then_some(root));
            started += suspended;
            last_census += suspended;

            let now = Instant::now();
            let overdue = self.options.lifetime().is_some_and(|it| now - started >= it);
            if now >= next_census || leftovers.is_some() || overdue {
                let alive = self.census(&mut family, root);
                let is_crowd = alive.iter().any(|member| member.threads > MANY_THREADS);
                let living_seconds = alive.iter().map(Member::cpu_seconds).sum();
                let is_idle_crowd = is_crowd && living_seconds == self.living_seconds;
                if !is_idle_crowd && alive.iter().any(Member::is_runnable) {
                    self.runnable += now - last_census;
                }
                self.living_seconds = living_seconds;
                last_census = now;
                // On a machine with thousands of processes, looking must stay a small cost. And the
                // longer the run, the less one look adds to what is known of it.
                let pause = (now.elapsed() * 20).max((now - started) / 50).min(RAREST_CENSUS);
                next_census = now + if is_crowd { CENSUS_OF_A_CROWD } else { pause };
                let mut stop = overdue;
                if let Some(leftovers) = &mut leftovers {
                    let patient = self.options.duration.is_some() || was_interrupted();
                    if self.is_over(leftovers, &alive, patient) {
                        break;
                    }
                    stop |= was_interrupted() && leftovers.since.elapsed() >= STRAGGLING;
                }
                self.facts.timed_out |= overdue;
                if stop {
                    let root = leftovers.is_none().then_some(root);
                    stopping = escalate(stopping, root, &alive);
                }
            }
            // Short naps at first, to see the threads of a short program.
            let elapsed = started.elapsed();
            let progress = Progress { pid: Some(root as u32), ..self.progress(elapsed) };
            nap(progress, (elapsed / 4).clamp(Duration::from_millis(1), LONGEST_NAP));
        }
        self.living_seconds = 0.0;
        self.facts.wall_seconds += started.elapsed().as_secs_f64();
        Ok(())
    }

    /// The living processes. Orphans that have ended are waited for.
    fn census(&mut self, family: &mut Family, root: i32) -> Vec<Member> {
        if let Some(witness) = self.signals.witness_pid() {
            family.disown(witness);
        }
        loop {
            let (alive, dead) = family.census();
            let reaped = dead.iter().filter(|&&pid| pid != root).filter_map(|&pid| self.reap(pid));
            // One that has just died may have forked after the list of processes was read.
            if reaped.count() == 0 || !alive.is_empty() {
                let threads = alive.iter().map(|member| member.threads).max().unwrap_or(1);
                self.facts.most_threads = self.facts.most_threads.max(threads);
                let executable = |member: &Member| fs::read_link(member.executable()).ok();
                self.executables.extend(alive.iter().filter_map(executable));
                self.rhythms.watch(alive.iter().map(|member| member.pid));
                return alive;
            }
        }
    }

    /// Whether to stop waiting for what the program left behind.
    fn is_over(&mut self, leftovers: &mut Leftovers, alive: &[Member], patient: bool) -> bool {
        if alive.is_empty() || leftovers.since.elapsed() < STRAGGLING {
            return alive.is_empty();
        }
        let program = self.program.metadata().map(FileIdentity::from).ok();
        let is_profiled = |member: &&Member| {
            let file = member.executable();
            program.is_some_and(|program| program.is_at(&file))
                || Inspection::of(&file)
                    .is_ok_and(|it| it.instrumentation.compiled && !it.is_static)
        };
        let profiled: Vec<_> = alive.iter().filter(is_profiled).collect();
        // A script that is at work may be about to start the next profiled program.
        if !profiled.is_empty() {
            leftovers.watch(&profiled, self.notify);
        }
        let limit = if profiled.is_empty() { STRAGGLING } else { IDLING };
        if (patient && !profiled.is_empty()) || leftovers.active.elapsed() < limit {
            return false;
        }
        for member in profiled {
            self.facts.cpu_seconds += member.cpu_seconds();
            let (name, pid) = (member.name.clone(), member.pid as u32);
            self.facts.losses.push(Loss::StillRunning { name, pid });
        }
        true
    }

    /// How a child of ours ended, if it has. Its CPU time is added to the facts.
    fn reap(&mut self, pid: i32) -> Option<Ending> {
        let mut status = 0;
        // SAFETY: all zeros is a valid `rusage`, and both pointers are to locals.
        let (reaped, usage) = unsafe {
            let mut usage: libc::rusage = std::mem::zeroed();
            (libc::wait4(pid, &mut status, libc::WNOHANG, &mut usage), usage)
        };
        if reaped != pid {
            return None;
        }
        let seconds = |time: libc::timeval| time.tv_sec as f64 + time.tv_usec as f64 / 1e6;
        self.facts.cpu_seconds += seconds(usage.ru_utime) + seconds(usage.ru_stime);
        self.user_seconds += seconds(usage.ru_utime);
        self.facts.sleeps += usage.ru_nvcsw as u64;
        let status = ExitStatus::from_raw(status);
        let signalled = status.signal().map(|signal| Ending::Signalled(signal as u8));
        signalled.or(status.code().map(|code| Ending::Exited(code as u8)))
    }
}

/// The processes that outlive the program, such as a daemon.
struct Leftovers {
    since: Instant,
    /// When they last used the CPU.
    active: Instant,
    cpu_ticks: Option<u64>,
}

impl Leftovers {
    fn new() -> Self {
        Self { since: Instant::now(), active: Instant::now(), cpu_ticks: None }
    }

    fn watch(&mut self, profiled: &[&Member], notify: Notify) {
        if self.cpu_ticks.is_none() {
            let Member { name, pid, .. } = profiled[0];
            notify(Notice::WaitingFor { name, pid: *pid });
        }
        let cpu_ticks = Some(profiled.iter().map(|member| member.cpu_ticks).sum());
        if cpu_ticks != self.cpu_ticks {
            (self.cpu_ticks, self.active) = (cpu_ticks, Instant::now());
        }
    }
}

fn spawn(command: &mut Command) -> Result<i32> {
    let child = command.spawn();
    let unstarted = |cause| Error::Unstarted { program: command.get_program().into(), cause };
    child.map(|child| child.id() as i32).map_err(unstarted)
}

/// SIGTERM to every process, and SIGKILL once the grace time is over.
fn escalate(stopping: Stopping, root: Option<i32>, alive: &[Member]) -> Stopping {
    let others = alive.iter().map(|member| member.pid).filter(|&pid| Some(pid) != root);
    let everyone = root.into_iter().chain(others);
    match stopping {
        Stopping::NotYet => {
            everyone.for_each(|pid| send(pid, SIGTERM));
            return Stopping::Terminated(Instant::now());
        }
        Stopping::Terminated(at) if at.elapsed() >= GRACE => {
            everyone.for_each(|pid| send(pid, SIGKILL));
        }
        Stopping::Terminated(_) => {}
    }
    stopping
}
