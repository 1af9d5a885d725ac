//! What the recorder has told of one process.

use std::fs::{self, File};
use std::mem::offset_of;
use std::os::unix::fs::FileExt;
use std::sync::atomic::Ordering::Relaxed;

use rustc_hash::FxHashSet;
use rustix::io::Errno;
use rustix::process::{Pid, test_kill_process};

use crate::code::files::{Files, Mapping};
use crate::shared_memory::layout::{MOST_MODULES, ModuleList, ProcessRecord};

pub struct Process {
    /// Of its record, in the shared heap.
    pub reference: u64,
    pub pid: u32,
    /// Index into [`Files::list`].
    pub program: usize,
    pub signal_return: u64,
    /// As they were last listed.
    pub tids: FxHashSet<u32>,
    module_list: u64,
}

impl Process {
    pub fn new(reference: u64, record: &ProcessRecord, files: &Files) -> Self {
        Self {
            reference,
            pid: record.pid.load(Relaxed),
            program: files.program(record.program_module.load(Relaxed)),
            signal_return: record.signal_return.load(Relaxed),
            tids: FxHashSet::default(),
            module_list: record.module_list.load(Relaxed),
        }
    }

    pub fn list_threads(&self) -> FxHashSet<u32> {
        let tasks =
            fs::read_dir(format!("/proc/{}/task", self.pid)).into_iter().flatten().flatten();
        tasks.filter_map(|task| task.file_name().to_str()?.parse().ok()).collect()
    }

    pub fn exists(&self) -> bool {
        let exists = |pid| test_kill_process(pid) != Err(Errno::SRCH);
        Pid::from_raw(self.pid as i32 & i32::MAX).is_some_and(exists)
    }

    /// Where its files lie. `None` if `memory` is no longer its own, as after an `exec`.
    pub fn mappings(&self, memory: &File, files: &Files) -> Option<Vec<Mapping>> {
        let mut head = [0; offset_of!(ModuleList, numbers)];
        memory.read_exact_at(&mut head, self.module_list).ok()?;
        let word = |offset: usize| head[offset..].first_chunk().map(|&it| u64::from_ne_bytes(it));
        word(offset_of!(ModuleList, record)).filter(|&record| record == self.reference)?;
        let count = word(offset_of!(ModuleList, count))?.min(MOST_MODULES as u64);
        let mut numbers = vec![0; count as usize * size_of::<u32>()];
        memory.read_exact_at(&mut numbers, self.module_list + head.len() as u64).ok()?;
        let numbers = numbers.as_chunks().0.iter().map(|&number| u32::from_ne_bytes(number));
        Some(numbers.filter_map(|number| files.mapping(number)).collect())
    }
}
