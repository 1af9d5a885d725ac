//! What `/proc/PID/task/TID` tells of a thread. None of it disturbs the thread.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;

use rustix::param::clock_ticks_per_second;
use rustix::time::{ClockId, clock_gettime};

use crate::process::stat;

/// One thread's folder.
#[derive(Clone, Copy, Debug)]
pub struct Task {
    pub pid: u32,
    pub tid: u32,
}

/// The scheduler's sums. They are up to date only while the thread is blocked.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Counters {
    pub running_seconds: f64,
    pub ready_seconds: f64,
    /// How often it has been given a core.
    pub turns: u64,
}

/// Where a thread is blocked.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Blocked {
    /// `None` outside a system call, as in a page fault.
    pub call: Option<i64>,
    pub arguments: [u64; 6],
    pub sp: u64,
    pub pc: u64,
}

impl Task {
    /// Nothing if the process has ended, or is hidden.
    pub fn all_of(pid: u32) -> impl Iterator<Item = Self> {
        let tasks = std::fs::read_dir(format!("/proc/{pid}/task")).into_iter().flatten().flatten();
        tasks.filter_map(move |task| {
            Some(Self { pid, tid: task.file_name().to_str()?.parse().ok()? })
        })
    }

    pub fn path(self, name: &str) -> String {
        format!("/proc/{}/task/{}/{name}", self.pid, self.tid)
    }

    pub fn open(self, name: &str) -> io::Result<File> {
        File::open(self.path(name))
    }

    pub fn name(self) -> Option<String> {
        let name = self.open("comm").and_then(|comm| read(&comm, |it| Some(it.to_owned())));
        Some(name.ok()?.strip_suffix('\n')?.to_owned())
    }

    /// The letter that `ps` shows.
    pub fn state(self) -> Option<char> {
        stat::read(self.path("stat"), |stat| stat.state())
    }

    /// The seconds since it started, to within a clock tick.
    pub fn age(self) -> Option<f64> {
        let start = stat::read(self.path("stat"), |stat| stat.start())?;
        let started = (start as f64 + 0.5) / clock_ticks_per_second() as f64;
        let now = clock_gettime(ClockId::Boottime);
        Some(now.tv_sec as f64 + now.tv_nsec as f64 / 1e9 - started)
    }

    /// What a descriptor is: a path, or a label such as `pipe:[7]`.
    pub fn descriptor(self, number: i32) -> Option<PathBuf> {
        std::fs::read_link(self.path(&format!("fd/{number}"))).ok()
    }
}

impl Counters {
    pub fn read(schedstat: &File) -> io::Result<Self> {
        read(schedstat, |text| {
            let mut numbers = text.split_whitespace().map(|number| number.parse::<u64>().ok());
            let (running, ready, turns) = (numbers.next()??, numbers.next()??, numbers.next()??);
            let [running_seconds, ready_seconds] = [running, ready].map(|it| it as f64 / 1e9);
            Some(Self { running_seconds, ready_seconds, turns })
        })
    }
}

impl Blocked {
    /// `None` if the thread is running or ready.
    pub fn read(syscall: &File) -> io::Result<Option<Self>> {
        read(syscall, |text| match text.trim_end() {
            "running" => Some(None),
            text => Self::parse(text).map(Some),
        })
    }

    fn parse(text: &str) -> Option<Self> {
        let (call, rest) = text.split_once(' ')?;
        let hex = |word: &str| u64::from_str_radix(word.strip_prefix("0x")?, 16).ok();
        let words: Vec<u64> = rest.split(' ').map(hex).collect::<Option<_>>()?;
        let (arguments, &[sp, pc]) = words.split_last_chunk()?;
        let call = call.parse().ok().filter(|&call| call >= 0);
        Some(Self { call, arguments: arguments.try_into().unwrap_or_default(), sp, pc })
    }
}

/// Each read from the start makes the kernel write the file anew.
fn read<T>(file: &File, parse: impl FnOnce(&str) -> Option<T>) -> io::Result<T> {
    let mut bytes = [0; 512];
    let length = file.read_at(&mut bytes, 0)?;
    parse(&String::from_utf8_lossy(&bytes[..length])).ok_or(io::ErrorKind::InvalidData.into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_thread_is_blocked_in_a_system_call_or_outside_one() {
        let reading = Blocked::parse("0 0x3 0x7f0 0x1 0x0 0x0 0x9 0x7ffc10 0x401a").unwrap();
        assert_eq!((reading.call, reading.arguments[0]), (Some(0), 3));
        assert_eq!((reading.sp, reading.pc), (0x7ffc10, 0x401a));
        let faulting = Blocked::parse("-1 0x7ffc10 0x401a").unwrap();
        assert_eq!((faulting.call, faulting.sp, faulting.pc), (None, 0x7ffc10, 0x401a));
    }
}
