//! `/proc/PID/stat`, of a process or a thread. Nothing here allocates, so a forked child may use it.

use std::str::FromStr;

use rustix::fs::{Mode, OFlags};
use rustix::path::Arg;

pub struct Stat<'a> {
    pub name: &'a [u8],
    /// What follows the name.
    fields: &'a str,
}

/// Gives what `pick` takes from the file at `path`.
pub fn read<T>(path: impl Arg, pick: impl FnOnce(Stat<'_>) -> Option<T>) -> Option<T> {
    let file = rustix::fs::open(path, OFlags::RDONLY | OFlags::CLOEXEC, Mode::empty()).ok()?;
    // Room for the fields that are read.
    let mut bytes = [0; 1024];
    let length = rustix::io::read(file, &mut bytes).ok()?;
    pick(Stat::parse(&bytes[..length])?)
}

impl<'a> Stat<'a> {
    fn parse(line: &'a [u8]) -> Option<Self> {
        // The name may itself hold brackets.
        let start = line.iter().position(|&byte| byte == b'(')?;
        let end = line.iter().rposition(|&byte| byte == b')')?;
        let fields = str::from_utf8(&line[end + 1..]).ok()?;
        Some(Self { name: line.get(start + 1..end)?, fields })
    }

    /// The letter that `ps` shows.
    pub fn state(&self) -> Option<char> {
        self.field(3)
    }

    /// A process also shows as a zombie when only its first thread has ended.
    pub fn is_dead(&self) -> bool {
        self.state() == Some('Z') && self.threads().is_none_or(|threads| threads <= 1)
    }

    pub fn is_kernel_thread(&self) -> bool {
        self.field::<i64>(9).is_some_and(|flags| flags & i64::from(libc::PF_KTHREAD) != 0)
    }

    pub fn parent(&self) -> Option<i32> {
        self.field(4)
    }

    /// Its own CPU time and that of the children it has waited for, in clock ticks.
    pub fn cpu_ticks(&self) -> u64 {
        (14..=17).filter_map(|number| self.field::<u64>(number)).sum()
    }

    pub fn threads(&self) -> Option<usize> {
        self.field(20)
    }

    /// In clock ticks since the machine booted.
    pub fn start(&self) -> Option<u64> {
        self.field(22)
    }

    /// proc(5) numbers the fields from 1, and the name is the second.
    fn field<T: FromStr>(&self, number: usize) -> Option<T> {
        self.fields.split_whitespace().nth(number - 3)?.parse().ok()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_with_spaces_and_brackets_does_not_shift_the_fields() {
        let line = b"7 (a) Z (b) S 3 7 7 0 -1 4194304 1 0 0 0 10 20 30 40 20 0 5 0 99";
        let stat = Stat::parse(line).unwrap();
        assert_eq!((stat.name, stat.state(), stat.parent()), (&b"a) Z (b"[..], Some('S'), Some(3)));
        assert_eq!((stat.cpu_ticks(), stat.threads(), stat.start()), (100, Some(5), Some(99)));
    }
}
