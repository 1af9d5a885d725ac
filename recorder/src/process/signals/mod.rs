//! Signals that are sent to us are meant for the program: we pass them on, outlive it and report.

mod handlers;
mod suspension;
mod witness;

pub use suspension::suspensions;

use std::os::unix::process::CommandExt;
use std::process::Command;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;
use std::{mem, thread};

use libc::{SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGTSTP, c_int};
use rustix::process::{Pid, Signal, getpgid, getpgrp, set_parent_process_death_signal};

use handlers::{Action, arrivals, take_arrivals};
use witness::{SETTLING, Witness};

/// These ask for an end, so no further run is started after one.
const ENDING: [c_int; 4] = [SIGINT, SIGTERM, SIGHUP, SIGQUIT];
/// These mean what the program makes of them, as do the real-time signals.
const MESSAGES: [c_int; 10] = [
    libc::SIGUSR1,
    libc::SIGUSR2,
    libc::SIGALRM,
    libc::SIGVTALRM,
    libc::SIGPROF,
    libc::SIGABRT,
    libc::SIGIO,
    libc::SIGPWR,
    libc::SIGURG,
    libc::SIGWINCH,
];

static INTERRUPTED: AtomicBool = AtomicBool::new(false);

/// Whether the user has asked a recording to stop, so that no further one should start.
pub fn was_interrupted() -> bool {
    INTERRUPTED.load(Relaxed) || ENDING.into_iter().any(|signal| arrivals(signal) > 0)
}

/// A SIGKILL cannot be passed on, so the kernel is asked to. Killing us then ends the program, as
/// killing `cargo run` does.
pub fn end_with_us(command: &mut Command) {
    // SAFETY: the closure makes one system call.
    unsafe { command.pre_exec(|| Ok(set_parent_process_death_signal(Some(Signal::KILL))?)) };
}

/// Makes a write past `ulimit -f` an error, as on a full disk, and not our death.
pub fn survive_file_size_limit() {
    handlers::catch(libc::SIGXFSZ);
}

pub fn send(pid: i32, signal: c_int) {
    // SAFETY: takes no pointer. rustix has no safe form for a real-time signal.
    unsafe { libc::kill(pid, signal) };
}

fn messages() -> impl Iterator<Item = c_int> {
    MESSAGES.into_iter().chain(libc::SIGRTMIN()..=libc::SIGRTMAX())
}

fn passed_on() -> impl Iterator<Item = c_int> {
    messages().chain(ENDING).chain([SIGTSTP])
}

/// Catches the signals that are the program's. SIGCHLD only cuts a timed wait short.
pub struct Signals {
    replaced: Vec<(c_int, Action)>,
    witness: Option<Witness>,
}

impl Signals {
    pub fn catch() -> Self {
        INTERRUPTED.store(was_interrupted(), Relaxed);
        // For good: one that comes just after the program's end must not cost the profile.
        for signal in messages() {
            handlers::catch(signal);
        }
        let caught = ENDING.into_iter().chain([SIGTSTP]);
        let mut replaced: Vec<_> = caught.map(|signal| (signal, handlers::catch(signal))).collect();
        replaced.push((SIGCHLD, Action::Count.set(SIGCHLD)));
        Self { replaced, witness: Witness::start() }
    }

    /// Our own helper process, which is none of the program's.
    pub fn witness_pid(&self) -> Option<i32> {
        self.witness.as_ref().map(Witness::pid)
    }

    /// Passes on what has come since the last call, stays suspended for as long as the program is,
    /// and gives that time. `program` is our child, or `None` once that has ended.
    pub fn relay(&mut self, program: Option<i32>) -> Duration {
        let program = program.and_then(Pid::from_raw);
        for (signal, times, reached_group) in self.take() {
            match program {
                Some(pid) if reached_group && getpgid(Some(pid)) == Ok(getpgrp()) => {}
                Some(pid) => (0..times).for_each(|_| send(pid.as_raw_pid(), signal)),
                None if signal == SIGTSTP => suspension::stop_ourselves(signal),
                None => {}
            }
        }
        program.and_then(suspension::follow).unwrap_or_default()
    }

    /// Each signal that has come, how often, and whether our whole process group got it too.
    fn take(&mut self) -> Vec<(c_int, u32, bool)> {
        if passed_on().all(|signal| arrivals(signal) == 0) {
            return Vec::new();
        }
        thread::sleep(SETTLING);
        let witness = mem::replace(&mut self.witness, Witness::start());
        let taken: Vec<_> = passed_on().map(|signal| (signal, take_arrivals(signal))).collect();
        let witnessed = witness.and_then(|witness| witness.pending()).unwrap_or(0);
        let arrived = taken.into_iter().filter(|&(_, times)| times > 0);
        let requests = arrived.map(|(signal, times)| {
            let is_ending = ENDING.contains(&signal);
            INTERRUPTED.fetch_or(is_ending, Relaxed);
            let reached_group = witnessed.unbounded_shr(signal as u32 - 1) & 1 != 0;
            (signal, if is_ending { 1 } else { times }, reached_group)
        });
        requests.collect()
    }
}

impl Drop for Signals {
    fn drop(&mut self) {
        for &(signal, old) in &self.replaced {
            // An impatient second Ctrl-C must not cost the profile that the first one asked for.
            if !(ENDING.contains(&signal) && was_interrupted()) {
                old.set(signal);
            }
        }
    }
}
