//! The buffer into which the kernel writes one processor's records.

use std::fs::File;
use std::io;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use memmap2::{MmapOptions, MmapRaw};
use perf_event_open_sys::bindings::perf_event_mmap_page;
use rustix::param::page_size;

pub struct Ring {
    /// A page of control words, and then the records.
    memory: MmapRaw,
}

impl Ring {
    /// `bytes` is a power of two.
    pub fn of(event: &File, bytes: usize) -> io::Result<Self> {
        Ok(Self { memory: MmapOptions::new().len(page_size() + bytes).map_raw(event)? })
    }

    /// Hands over each record that has come, and frees its room.
    pub fn drain(&mut self, mut take: impl FnMut(&[u8])) {
        let control = self.memory.as_mut_ptr().cast::<perf_event_mmap_page>();
        // SAFETY: the first page is that struct, and the kernel treats these two as atomics.
        let (head, tail) = unsafe {
            let (head, tail) = (&raw mut (*control).data_head, &raw mut (*control).data_tail);
            (AtomicU64::from_ptr(head), AtomicU64::from_ptr(tail))
        };
        let (end, mut next) = (head.load(Acquire), tail.load(Relaxed));
        while next < end {
            // Records are aligned, so a header never wraps.
            let length = self.part(next, 8)[6..].try_into().map_or(0, u16::from_ne_bytes);
            let length = usize::from(length.max(8));
            let first = self.part(next, length);
            match length - first.len() {
                0 => take(first),
                rest => take(&[first, self.part(0, rest)].concat()),
            }
            next += length as u64;
        }
        tail.store(end, Release);
    }

    /// Up to `length` bytes of unread records, as far as they go before the ring wraps.
    fn part(&self, position: u64, length: usize) -> &[u8] {
        let size = self.memory.len() - page_size();
        let start = (position % size as u64) as usize;
        // SAFETY: it lies in the mapping, and the kernel leaves it alone until the tail has passed it.
        unsafe {
            let start_in_memory = self.memory.as_ptr().add(page_size() + start);
            std::slice::from_raw_parts(start_in_memory, length.min(size - start))
        }
    }
}
