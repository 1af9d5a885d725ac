//! When the program is suspended, so are we: the shell sees only us, and wants its terminal back.

use std::ffi::{CStr, CString};
use std::fs::File;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::thread;
use std::time::{Duration, Instant};

use libc::{SIGSTOP, SIGTSTP, c_int};
use rustix::process::{
    Pid, Signal, WaitId, WaitIdOptions, WaitOptions, getpid, kill_process, waitid, waitpid,
};

use super::handlers::{Action, take_arrivals};
use super::witness::SETTLING;
use crate::process::stat;

const LOOKING_INTERVAL: Duration = Duration::from_millis(50);

static SUSPENSIONS: AtomicU32 = AtomicU32::new(0);

/// How often we have been suspended with the program.
pub fn suspensions() -> u32 {
    SUSPENSIONS.load(Relaxed)
}

/// If our child `program` has just been stopped, stops us until one of the two is continued, and
/// gives the time that this took.
pub fn follow(program: Pid) -> Option<Duration> {
    let stop = waitid(WaitId::Pid(program), WaitIdOptions::STOPPED | WaitIdOptions::NOHANG);
    let signal = stop.ok()??.stopping_signal()?;
    // Without a terminal that is no job control, but a debugger or a throttle.
    if signal == SIGSTOP && File::open("/dev/tty").is_err() {
        return None;
    }
    let since = Instant::now();
    let lookout = Lookout::post(program);
    stop_ourselves(signal);
    drop(lookout);
    SUSPENSIONS.fetch_add(1, Relaxed);
    let suspended = since.elapsed();
    // `fg` continues the whole group, and the program with it. `kill -CONT` reaches us alone.
    thread::sleep(SETTLING);
    let changes = WaitIdOptions::STOPPED | WaitIdOptions::CONTINUED | WaitIdOptions::EXITED;
    let peek = changes | WaitIdOptions::NOHANG | WaitIdOptions::NOWAIT;
    if matches!(waitid(WaitId::Pid(program), peek), Ok(None)) {
        let _ = kill_process(program, Signal::CONT);
    }
    Some(suspended)
}

/// Returns once we are continued.
pub fn stop_ourselves(signal: c_int) {
    let action = Action::Default.set(SIGTSTP);
    let _ = signal_hook::low_level::raise(signal);
    // Being continued cancels a request to stop.
    take_arrivals(SIGTSTP);
    action.set(SIGTSTP);
}

/// A process that wakes us if the program alone is continued, or killed.
struct Lookout(Pid);

impl Lookout {
    fn post(program: Pid) -> Option<Self> {
        let stat = CString::new(format!("/proc/{program}/stat")).ok()?;
        let us = getpid();
        // SAFETY: the child makes nothing but system calls, and never returns.
        match unsafe { libc::fork() } {
            0 => {
                let _ = rustix::process::set_parent_process_death_signal(Some(Signal::KILL));
                while rustix::process::getppid() == Some(us) {
                    thread::sleep(LOOKING_INTERVAL);
                    if !is_stopped(&stat) {
                        let _ = kill_process(us, Signal::CONT);
                    }
                }
                signal_hook::low_level::exit(0)
            }
            pid => Pid::from_raw(pid.max(0)).map(Self),
        }
    }
}

impl Drop for Lookout {
    fn drop(&mut self) {
        let _ = kill_process(self.0, Signal::KILL);
        let _ = waitpid(Some(self.0), WaitOptions::empty());
    }
}

/// Allocates nothing.
fn is_stopped(path: &CStr) -> bool {
    matches!(stat::read(path, |stat| stat.state()), Some('T' | 't'))
}
