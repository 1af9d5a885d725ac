//! Reads one thread's log of events, and hands its chunks back to that thread.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use crate::shared_memory::Memory;
use crate::shared_memory::layout::{CHUNK_EVENTS, TaskChunk, TaskLog};

/// More than the recorder makes, so that a circle which the program has damaged has an end.
const MOST_CHUNKS: usize = 1 << 13;

/// A copy of a `task_event`.
pub struct Event {
    pub ticks: u64,
    pub task: u64,
    pub detail: u64,
    pub kind: u32,
    pub waker: u32,
}

pub struct Log {
    chunk: u64,
    /// How many of that chunk's events are read. If all, the thread has yet to move on.
    read: usize,
}

impl Log {
    pub fn new(log: &TaskLog) -> Self {
        Self { chunk: log.first_chunk.load(Relaxed), read: 0 }
    }

    pub fn peek(&self, memory: &Memory) -> Option<Event> {
        let mut chunk = memory.block::<TaskChunk>(self.chunk)?;
        if self.read == CHUNK_EVENTS {
            let has_moved_on = chunk.count.load(Acquire) > CHUNK_EVENTS as u64;
            chunk = has_moved_on.then(|| memory.block(chunk.next.load(Relaxed)))??;
        }
        let place = self.read % CHUNK_EVENTS;
        let event = (chunk.count.load(Acquire) > place as u64).then(|| &chunk.events[place])?;
        Some(Event {
            ticks: event.ticks.load(Relaxed),
            task: event.task.load(Relaxed),
            detail: event.detail.load(Relaxed),
            kind: event.kind.load(Relaxed),
            waker: event.waker.load(Relaxed),
        })
    }

    /// Past the event that [`Self::peek`] has given.
    pub fn advance(&mut self, memory: &Memory) {
        if self.read == CHUNK_EVENTS {
            let Some(chunk) = memory.block::<TaskChunk>(self.chunk) else { return };
            *self = Self { chunk: chunk.next.load(Relaxed), read: 0 };
            chunk.count.store(0, Release);
        }
        self.read += 1;
    }

    /// Gives its memory back.
    pub fn release(&self, memory: &Memory) {
        let next = |&it: &u64| Some(memory.block::<TaskChunk>(it)?.next.load(Relaxed));
        let circle =
            std::iter::successors(Some(self.chunk), |it| next(it).filter(|&it| it != self.chunk));
        for chunk in Vec::from_iter(circle.take(MOST_CHUNKS)) {
            memory.release(chunk, size_of::<TaskChunk>());
        }
    }
}
