//! What is known of one process, to unwind its stacks with.

use std::cell::RefCell;
use std::fs::File;
use std::mem::offset_of;
use std::os::unix::fs::FileExt;
use std::rc::Rc;
use std::sync::atomic::Ordering::Relaxed;

use rustc_hash::FxHashSet;
use rustix::io::Errno;
use rustix::process::{Pid, test_kill_process};

use super::task::Task;
use crate::code::files::{Files, Mapping};
use crate::shared_memory::layout::{MOST_MODULES, ModuleList, ProcessRecord};

pub struct Process {
    pub pid: u32,
    /// Index into [`Files::list`].
    pub program: usize,
    pub signal_return: u64,
    /// As they were last listed.
    pub tids: FxHashSet<u32>,
    source: Source,
}

/// Where its mappings are told.
enum Source {
    /// By the recorder inside it. `reference` is that of its record, in the shared heap.
    Recorder {
        reference: u64,
        module_list: u64,
    },
    Attached(Rc<RefCell<Vec<Mapping>>>),
}

impl Process {
    pub fn new(reference: u64, record: &ProcessRecord, files: &Files) -> Self {
        Self {
            pid: record.pid.load(Relaxed),
            program: files.program(record.program_module.load(Relaxed)),
            signal_return: record.signal_return.load(Relaxed),
            tids: FxHashSet::default(),
            source: Source::Recorder { reference, module_list: record.module_list.load(Relaxed) },
        }
    }

    /// Its `mappings` are kept up to date by their owner.
    pub fn attached(pid: u32, program: usize, mappings: Rc<RefCell<Vec<Mapping>>>) -> Self {
        let source = Source::Attached(mappings);
        Self { pid, program, signal_return: 0, tids: FxHashSet::default(), source }
    }

    /// That of its record in the shared heap, if it has one.
    pub fn reference(&self) -> Option<u64> {
        match self.source {
            Source::Recorder { reference, .. } => Some(reference),
            Source::Attached(_) => None,
        }
    }

    pub fn list_threads(&self) -> FxHashSet<u32> {
        Task::all_of(self.pid).map(|task| task.tid).collect()
    }

    pub fn exists(&self) -> bool {
        let exists = |pid| test_kill_process(pid) != Err(Errno::SRCH);
        Pid::from_raw(self.pid as i32 & i32::MAX).is_some_and(exists)
    }

    /// Where its files lie. `None` if `memory` is no longer its own, as after an `exec`.
    pub fn mappings(&self, memory: &File, files: &Files) -> Option<Vec<Mapping>> {
        let (reference, module_list) = match &self.source {
            &Source::Recorder { reference, module_list } => (reference, module_list),
            Source::Attached(mappings) => return Some(mappings.borrow().clone()),
        };
        let mut head = [0; offset_of!(ModuleList, numbers)];
        memory.read_exact_at(&mut head, module_list).ok()?;
        let word = |offset: usize| head[offset..].first_chunk().map(|&it| u64::from_ne_bytes(it));
        word(offset_of!(ModuleList, record)).filter(|&record| record == reference)?;
        let count = word(offset_of!(ModuleList, count))?.min(MOST_MODULES as u64);
        let mut numbers = vec![0; count as usize * size_of::<u32>()];
        memory.read_exact_at(&mut numbers, module_list + head.len() as u64).ok()?;
        let numbers = numbers.as_chunks().0.iter().map(|&number| u32::from_ne_bytes(number));
        Some(numbers.filter_map(|number| files.mapping(number)).collect())
    }
}
