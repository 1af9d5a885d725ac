//! The processes that descend from the program, as `/proc` shows them.

use std::fs;
use std::path::PathBuf;

use rustc_hash::FxHashSet;
use rustix::process::{getpid, set_child_subreaper};

use super::stat;

const MOST_THREADS_LOOKED_AT: usize = 64;

/// A living process.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Member {
    pub pid: i32,
    pub name: String,
    pub threads: usize,
    /// Its own CPU time and that of the children it has waited for, in clock ticks.
    pub cpu_ticks: u64,
    parent: i32,
    is_dead: bool,
    is_running: bool,
}

impl Member {
    fn read(pid: i32) -> Option<Self> {
        stat::read(format!("/proc/{pid}/stat"), |stat| {
            let (state, threads) = (stat.state()?, stat.threads()?);
            Some(Self {
                pid,
                name: String::from_utf8_lossy(stat.name).into_owned(),
                threads,
                cpu_ticks: stat.cpu_ticks(),
                parent: stat.parent()?,
                is_dead: stat.is_dead(),
                is_running: state == 'R',
            })
        })
    }

    /// A path that opens its executable, even a deleted one.
    pub fn executable(&self) -> PathBuf {
        format!("/proc/{}/exe", self.pid).into()
    }

    /// Whether a thread of it has a core or is waiting for one.
    pub fn is_runnable(&self) -> bool {
        let any_thread = || {
            let threads = fs::read_dir(format!("/proc/{}/task", self.pid)).into_iter().flatten();
            let state =
                |thread: fs::DirEntry| stat::read(thread.path().join("stat"), |it| it.state());
            threads.flatten().take(MOST_THREADS_LOOKED_AT).any(|thread| state(thread) == Some('R'))
        };
        self.is_running || (self.threads > 1 && any_thread())
    }

    pub fn cpu_seconds(&self) -> f64 {
        self.cpu_ticks as f64 / rustix::param::clock_ticks_per_second() as f64
    }
}

/// Every process that is started below us from now on.
pub struct Family {
    members: FxHashSet<i32>,
    /// Remembered so that each stranger's status is read at most once.
    strangers: FxHashSet<i32>,
}

impl Family {
    /// Makes us the parent of orphans too, so that a daemon stays in sight.
    pub fn found() -> Self {
        let _ = set_child_subreaper(Some(getpid()));
        Self { members: FxHashSet::default(), strangers: all_pids() }
    }

    pub fn disown(&mut self, pid: i32) {
        self.strangers.insert(pid);
    }

    /// The members that are alive now, and the dead ones that are ours to wait for.
    pub fn census(&mut self) -> (Vec<Member>, Vec<i32>) {
        let us = std::process::id() as i32;
        let pids = all_pids();
        self.strangers.retain(|pid| pids.contains(pid));
        self.members.retain(|pid| pids.contains(pid));
        let mut seen: Vec<_> =
            pids.difference(&self.strangers).filter_map(|&pid| Member::read(pid)).collect();
        loop {
            let known = self.members.len();
            for process in &seen {
                if process.parent == us || self.members.contains(&process.parent) {
                    self.members.insert(process.pid);
                }
            }
            if self.members.len() == known {
                break;
            }
        }
        // A process whose parent has just died is judged next time.
        let foreign =
            |process: &&Member| process.parent != us && self.strangers.contains(&process.parent);
        let strangers: Vec<_> = seen.iter().filter(foreign).map(|process| process.pid).collect();
        self.strangers.extend(strangers);
        seen.retain(|process| self.members.contains(&process.pid));
        let (dead, alive): (Vec<_>, _) = seen.into_iter().partition(|member| member.is_dead);
        (alive, dead.iter().filter(|member| member.parent == us).map(|member| member.pid).collect())
    }
}

impl Drop for Family {
    fn drop(&mut self) {
        let _ = set_child_subreaper(None);
    }
}

fn all_pids() -> FxHashSet<i32> {
    let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
    entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).collect()
}
