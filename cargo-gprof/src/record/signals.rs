//! Signals that ask us to stop are meant for the program: we outlive it and report.

use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::time::Duration;
use std::{fs, mem, ptr, thread};

use libc::{SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM, c_int};

const STOPPING: [c_int; 4] = [SIGINT, SIGTERM, SIGHUP, SIGQUIT];
/// `timeout` signals its child and then the whole group; this long makes the two one request.
const SETTLING: Duration = Duration::from_millis(20);

/// One bit for each signal that has arrived and is not yet dealt with.
static ARRIVED: AtomicU64 = AtomicU64::new(0);
static INTERRUPTED: AtomicBool = AtomicBool::new(false);

extern "C" fn note_arrival(signal: c_int) {
    if signal != SIGCHLD {
        ARRIVED.fetch_or(bit(signal), Ordering::Relaxed);
        INTERRUPTED.store(true, Ordering::Relaxed);
    }
}

/// Whether the user has asked a recording to stop, so that no further one should start.
pub fn was_interrupted() -> bool {
    INTERRUPTED.load(Ordering::Relaxed)
}

/// A SIGKILL cannot be passed on, so the kernel is asked to. Killing us then ends the program, as
/// killing `cargo run` does.
pub fn end_with_us(command: &mut Command) {
    // SAFETY: the call is async-signal-safe and takes no pointer.
    unsafe {
        command.pre_exec(|| {
            libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL);
            Ok(())
        })
    };
}

/// Makes a write past `ulimit -f` an error, as on a full disk, and not our death. A handler does
/// that without being inherited by the program.
pub fn survive_file_size_limit() {
    extern "C" fn carry_on(_: c_int) {}
    // SAFETY: the handler does nothing.
    unsafe {
        if libc::signal(libc::SIGXFSZ, carry_on as *const () as usize) == libc::SIG_IGN {
            libc::signal(libc::SIGXFSZ, libc::SIG_IGN);
        }
    }
}

fn bit(signal: c_int) -> u64 {
    1 << (signal - 1)
}

/// A signal that asked us to stop.
pub struct Request {
    pub signal: c_int,
    /// Whether our whole process group got it, as it does from a terminal.
    pub reached_group: bool,
}

/// Catches stopping signals until it is dropped. SIGCHLD only cuts a timed wait short.
pub struct Signals {
    replaced: Vec<(c_int, libc::sigaction)>,
    witness: Option<Witness>,
}

impl Signals {
    pub fn catch() -> Self {
        let mut replaced = Vec::new();
        for signal in STOPPING.into_iter().chain([SIGCHLD]) {
            // SAFETY: all zeros is a valid `sigaction`, and the handler touches only an atomic.
            unsafe {
                let (mut old, mut new): (libc::sigaction, libc::sigaction) = mem::zeroed();
                libc::sigaction(signal, ptr::null(), &mut old);
                // What `nohup` made us ignore, the program must inherit as ignored.
                if old.sa_sigaction != libc::SIG_IGN || signal == SIGCHLD {
                    new.sa_sigaction = note_arrival as *const () as usize;
                    new.sa_flags = libc::SA_RESTART;
                    libc::sigaction(signal, &new, ptr::null_mut());
                    replaced.push((signal, old));
                }
            }
        }
        Self { replaced, witness: Witness::start() }
    }

    /// Our own helper process, which is none of the program's.
    pub fn witness_pid(&self) -> Option<i32> {
        self.witness.as_ref().map(|witness| witness.0.id() as i32)
    }

    /// The requests since the last call.
    pub fn requests(&mut self) -> Vec<Request> {
        if ARRIVED.load(Ordering::Relaxed) == 0 {
            return Vec::new();
        }
        thread::sleep(SETTLING);
        let witnessed = mem::replace(&mut self.witness, Witness::start());
        let arrived = ARRIVED.swap(0, Ordering::Relaxed);
        let witnessed = witnessed.and_then(|witness| witness.pending()).unwrap_or(0);
        let signals = STOPPING.into_iter().filter(|&signal| arrived & bit(signal) != 0);
        signals
            .map(|signal| Request { signal, reached_group: witnessed & bit(signal) != 0 })
            .collect()
    }
}

impl Drop for Signals {
    fn drop(&mut self) {
        // An impatient second Ctrl-C must not cost the profile that the first one asked for.
        for (signal, old) in self.replaced.iter().filter(|_| !was_interrupted()) {
            // SAFETY: `old` came from `sigaction`.
            unsafe { libc::sigaction(*signal, old, ptr::null_mut()) };
        }
    }
}

/// An idle process in our group with every signal blocked.
///
/// Nothing in a signal says whether it went to us or to the group, yet the program must get it
/// exactly once: many take a second Ctrl-C as "quit without saving". One sent to the group stays
/// pending here.
struct Witness(Child);

impl Witness {
    fn start() -> Option<Self> {
        let mut command = Command::new("cat");
        command.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
        // SAFETY: both calls are async-signal-safe, and get a valid set.
        unsafe {
            command.pre_exec(|| {
                let mut all = mem::zeroed();
                libc::sigfillset(&mut all);
                libc::sigprocmask(libc::SIG_SETMASK, &all, ptr::null_mut());
                Ok(())
            })
        };
        command.spawn().ok().map(Self)
    }

    fn pending(&self) -> Option<u64> {
        let status = fs::read_to_string(format!("/proc/{}/status", self.0.id())).ok()?;
        let mask = status.lines().find_map(|line| line.strip_prefix("ShdPnd:"))?;
        u64::from_str_radix(mask.trim(), 16).ok()
    }
}

impl Drop for Witness {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}
