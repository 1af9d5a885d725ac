//! Finds the process that the user named.

use std::fs;

use crate::code::files::RECORDER_NAME;
use crate::code::machine::Machine;
use crate::process::{maps, stat};

pub struct RunningProcess {
    pub pid: u32,
    pub name: String,
    pub(super) command: Vec<String>,
    pub(super) machine: Machine,
    /// Tells it from a later process with its id.
    start: u64,
}

#[derive(Debug, thiserror::Error)]
pub enum Unattachable {
    #[error("there is no process {0}")]
    Missing(u32),
    #[error("process {0} has ended, and only its exit status is left")]
    Ended(u32),
    #[error("process {pid} is the kernel thread {name}, which runs no user code")]
    KernelThread { pid: u32, name: String },
    #[error("attach works on x86-64 and AArch64 only")]
    Unsupported,
}

impl Unattachable {
    /// The next step.
    pub fn help(&self) -> &'static str {
        match self {
            Self::Missing(_) | Self::Ended(_) => {
                "`pgrep -a NAME` lists the ids; for a process in a container, give the id that it has here"
            }
            Self::KernelThread { .. } => "`perf record -g -p PID` profiles the kernel",
            Self::Unsupported => "build the program with PROFILE=1, and read its gmon.out",
        }
    }
}

impl RunningProcess {
    /// A thread's id stands for its process.
    pub fn find(id: u32) -> Result<Self, Unattachable> {
        let machine = Machine::HOST.ok_or(Unattachable::Unsupported)?;
        let status = fs::read(format!("/proc/{id}/status")).unwrap_or_default();
        let group = |line: &str| line.strip_prefix("Tgid:")?.trim().parse().ok();
        let pid: u32 = String::from_utf8_lossy(&status)
            .lines()
            .find_map(group)
            .ok_or(Unattachable::Missing(id))?;
        let (name, start, is_kernels) = stat::read(format!("/proc/{pid}/stat"), |stat| {
            Some((
                String::from_utf8_lossy(stat.name).into_owned(),
                stat.start()?,
                stat.is_kernel_thread(),
            ))
        })
        .ok_or(Unattachable::Missing(id))?;
        if is_kernels {
            return Err(Unattachable::KernelThread { pid, name });
        }
        let line = fs::read(format!("/proc/{pid}/cmdline")).unwrap_or_default();
        let line = String::from_utf8_lossy(&line);
        let mut command =
            Vec::from_iter(line.trim_end_matches('\0').split_terminator('\0').map(str::to_owned));
        if command.is_empty() {
            command.push(name.clone());
        }
        Some(Self { pid, name, command, machine, start })
            .filter(Self::is_alive)
            .ok_or(Unattachable::Ended(pid))
    }

    /// Its parent, that one's parent, and so on.
    pub fn ancestors(&self) -> impl Iterator<Item = u32> {
        let parent = |pid: &u32| {
            stat::read(format!("/proc/{pid}/stat"), |stat| u32::try_from(stat.parent()?).ok())
        };
        std::iter::successors(parent(&self.pid), parent)
    }

    /// Whether the recorder is loaded into it.
    pub fn is_recorded(&self) -> bool {
        let recorder = format!("/memfd:{RECORDER_NAME}");
        maps::read(self.pid).iter().any(|region| region.last_path().as_os_str() == &*recorder)
    }

    pub(super) fn is_alive(&self) -> bool {
        let is_alive = |stat: stat::Stat| Some(stat.start()? == self.start && !stat.is_dead());
        stat::read(format!("/proc/{}/stat", self.pid), is_alive) == Some(true)
    }
}
