//! The stack of a blocked thread, read from its process a page at a time as the unwinder asks.

use std::cell::{Cell, RefCell};
use std::fs::File;
use std::os::unix::fs::FileExt;

use rustc_hash::FxHashMap;

use super::task::{Blocked, Counters};
use crate::unwind::Stack;
use crate::unwind::tables::{Registers, UNKNOWN};

const PAGE_BYTES: u64 = 4096;

/// Memory that holds still only as long as its thread stays off the cores.
pub struct Pages<'a> {
    memory: &'a File,
    schedstat: &'a File,
    turns: u64,
    pages: RefCell<FxHashMap<u64, Option<Vec<u8>>>>,
    was_disturbed: Cell<bool>,
}

pub fn registers(blocked: &Blocked) -> Registers {
    Registers { pc: blocked.pc, sp: blocked.sp, fp: UNKNOWN, lr: UNKNOWN, was_interrupted: true }
}

impl<'a> Pages<'a> {
    /// The pages at `sp` are read at once. `counters` are from before the thread was found blocked.
    pub fn new(memory: &'a File, schedstat: &'a File, counters: Counters, sp: u64) -> Self {
        let (pages, was_disturbed) = Default::default();
        let new = Self { memory, schedstat, turns: counters.turns, pages, was_disturbed };
        new.read(sp);
        new.read(sp.wrapping_add(PAGE_BYTES / 2));
        new
    }

    /// Whether the thread may have run before all of them were read.
    pub fn was_disturbed(&self) -> bool {
        self.was_disturbed.get()
    }

    fn page(&self, start: u64) -> Option<Vec<u8>> {
        let mut page = vec![0; PAGE_BYTES as usize];
        let outcome = self.memory.read_exact_at(&mut page, start);
        if !Counters::read(self.schedstat).is_ok_and(|now| now.turns == self.turns) {
            self.was_disturbed.set(true);
        }
        outcome.ok().map(|()| page)
    }
}

impl Stack for Pages<'_> {
    fn read(&self, address: u64) -> Option<u64> {
        let (start, offset) = (address / PAGE_BYTES * PAGE_BYTES, address % PAGE_BYTES);
        let mut pages = self.pages.borrow_mut();
        let page = pages.entry(start).or_insert_with(|| self.page(start)).as_ref()?;
        Some(u64::from_le_bytes(*page[offset as usize..].first_chunk()?))
    }
}
