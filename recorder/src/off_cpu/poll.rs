//! Polls one thread, as cheaply as what is known of it allows.

use std::fs::File;
use std::io;

use gprof_analysis::events::off_cpu::WaitKind;

use super::process::Process;
use super::sighting::{Reading, Remembered, Sighting, StackReader, Wait};
use super::task::{Blocked, Counters, Task};
use crate::code::files::UNSEEN;

pub struct Poller {
    pub task: Task,
    /// Kept open from one poll to the next, unless they are [closed](Self::close).
    files: Option<Files>,
    remembered: Remembered,
}

struct Files {
    schedstat: File,
    /// These two take a debugger's rights, though nothing is attached.
    syscall_and_memory: io::Result<(File, File)>,
}

#[derive(Clone, Copy)]
pub struct Seen {
    pub counters: Counters,
    /// `None` if it was running or ready.
    pub wait: Option<Wait>,
    pub effort: Effort,
}

/// What a poll took.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Effort {
    /// No stack had to be read.
    Glance,
    Stack,
    /// The thread ran while its stack was read, in a place where it was never seen before.
    PartialStack,
    /// It is blocked, and the kernel does not let us see where.
    Refused,
}

impl Poller {
    pub fn new(task: Task) -> Self {
        Self { task, files: None, remembered: Remembered::default() }
    }

    pub fn close(&mut self) {
        self.files = None;
    }

    /// At how many places it has been seen waiting.
    pub fn places(&self) -> usize {
        self.remembered.len()
    }

    /// The cheapest poll: whether a thread that was blocked has not run since.
    pub fn still_has(&self, counters: Counters) -> bool {
        self.task.open("schedstat").and_then(|it| Counters::read(&it)).ok() == Some(counters)
    }

    /// `None` if it has ended.
    pub fn poll(
        &mut self,
        last: Option<Seen>,
        process: &Process,
        reader: &mut StackReader,
    ) -> Option<Seen> {
        let seen = self.poll_once(last, process, reader)?;
        let again =
            (seen.effort == Effort::PartialStack).then(|| self.poll_once(None, process, reader));
        Some(again.flatten().filter(|again| again.wait.is_some()).unwrap_or(seen))
    }

    fn poll_once(
        &mut self,
        last: Option<Seen>,
        process: &Process,
        reader: &mut StackReader,
    ) -> Option<Seen> {
        let task = self.task;
        if self.files.is_none() {
            let syscall_and_memory =
                task.open("syscall").and_then(|it| Ok((it, task.open("mem")?)));
            self.files =
                Some(Files { schedstat: task.open("schedstat").ok()?, syscall_and_memory });
        }
        let Files { schedstat, syscall_and_memory } = self.files.as_ref()?;
        let counters = Counters::read(schedstat).ok()?;
        let same_wait = last.filter(|last| last.counters == counters).and_then(|last| last.wait);
        let found = syscall_and_memory
            .as_ref()
            .ok()
            .map(|(syscall, memory)| (Blocked::read(syscall), memory));
        let (wait, effort) = match found {
            Some((Ok(None), _)) => (None, Effort::Glance),
            // What is left of a thread that has ended.
            Some((Ok(Some(blocked)), _)) if blocked.sp == 0 => return None,
            Some((Ok(Some(_)), _)) if same_wait.is_some() => (same_wait, Effort::Glance),
            Some((Ok(Some(blocked)), memory)) => {
                let sighting = Sighting { task, blocked, counters, schedstat, memory };
                match reader.read(&sighting, process, &mut self.remembered) {
                    Reading::Wait(wait) => (Some(wait), Effort::Stack),
                    Reading::Partial(wait) => (Some(wait), Effort::PartialStack),
                    Reading::InRecorder => (None, Effort::Stack),
                    Reading::Gone => return None,
                }
            }
            _ => match task.state()? {
                'Z' | 'X' => return None,
                'R' => (None, Effort::Glance),
                // A thread that is ending refuses too, and may be held up by a disk meanwhile.
                state => {
                    let wait = Wait { stack: reader.label(UNSEEN), kind: WaitKind::Other };
                    (Some(wait), if state == 'D' { Effort::Glance } else { Effort::Refused })
                }
            },
        };
        if syscall_and_memory.is_err() {
            self.close();
        }
        Some(Seen { counters, wait, effort })
    }
}
