//! The System V segments that the recorder writes into.

pub mod layout;

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU32, AtomicU64};
use std::time::Duration;
use std::{fs, io, iter, ptr, slice, thread};

use rustix::process::{Resource, getrlimit};
use rustix::thread::futex;

use layout::{
    Control, HEAP_SEGMENTS, MOST_SLOTS, SEGMENT_SHIFT, SLOT_FREE, SLOT_READY, Sample,
    SegmentRecord, Shared,
};

/// Enough for half a second in which we get no turn to drain them. A reserve serves beyond that,
/// and where thousands of threads wake at once.
const SLOTS_FOR_EACH_CORE: usize = 128;
/// The first segments are small, since a program maps only those that it needs.
const FIRST_SLOTS: usize = 2;
const FIRST_HEAP_BYTES: usize = 256 << 10;
const GROWTH: usize = 4;
const HEAP_PAGE_BYTES: usize = 4096;
/// These come to 85 MB.
const HEAP_SEGMENTS_IF_SCARCE: usize = 5;

/// Takes up memory only where it is written, and vanishes with the last process that has it.
pub struct Segment {
    pub id: i32,
    address: *mut u8,
    bytes: usize,
}

// SAFETY: the mapping belongs to the whole process, and holds only atomics.
unsafe impl Send for Segment {}

impl Segment {
    pub fn create(bytes: usize) -> io::Result<Self> {
        // SAFETY: the kernel picks the address, so nothing of ours is mapped over.
        unsafe {
            let id = libc::shmget(libc::IPC_PRIVATE, bytes, 0o600 | libc::SHM_NORESERVE);
            if id < 0 {
                return Err(io::Error::last_os_error());
            }
            let address = libc::shmat(id, ptr::null(), 0);
            let error = io::Error::last_os_error();
            // Linux still lets others attach it, and no way of dying leaves it behind.
            libc::shmctl(id, libc::IPC_RMID, ptr::null_mut());
            if address as isize == -1 {
                return Err(error);
            }
            libc::madvise(address, bytes, libc::MADV_DONTDUMP);
            Ok(Self { id, address: address.cast(), bytes })
        }
    }

    pub fn slice<T: Shared>(&self, offset: usize, length: usize) -> Option<&[T]> {
        let end = length.checked_mul(size_of::<T>())?.checked_add(offset)?;
        // SAFETY: in bounds and aligned, and any bytes are a valid `T`, even while they change.
        (end <= self.bytes && offset.is_multiple_of(align_of::<T>()))
            .then(|| unsafe { slice::from_raw_parts(self.address.add(offset).cast(), length) })
    }
}

impl Drop for Segment {
    fn drop(&mut self) {
        // SAFETY: every reference into it borrows `self`.
        unsafe { libc::shmdt(self.address.cast()) };
    }
}

pub struct Memory {
    control: Segment,
    slots: Vec<Segment>,
    heap: Vec<Segment>,
}

impl Memory {
    pub fn create() -> io::Result<Self> {
        let cores = thread::available_parallelism().map_or(1, usize::from);
        let usual_slots = (cores.max(2) * SLOTS_FOR_EACH_CORE).min(MOST_SLOTS);
        let is_scarce = addresses_are_scarce();
        let mut left = if is_scarce { usual_slots } else { MOST_SLOTS };
        let slots = series(FIRST_SLOTS).map_while(|most| {
            let count = most.min(left);
            left -= count;
            (count > 0).then(|| Segment::create(count * size_of::<Sample>()))
        });
        let mut memory = Self {
            control: Segment::create(size_of::<Control>())?,
            slots: slots.collect::<io::Result<_>>()?,
            heap: vec![Segment::create(FIRST_HEAP_BYTES)?],
        };
        let segments = if is_scarce { HEAP_SEGMENTS_IF_SCARCE } else { HEAP_SEGMENTS };
        let larger = series(FIRST_HEAP_BYTES).take(segments).skip(1);
        memory.heap.extend(larger.map_while(|bytes| Segment::create(bytes).ok()));

        let control = memory.control();
        describe(&memory.heap, &control.heap);
        describe(&memory.slots, &control.slots);
        control.usual_slots.store(usual_slots as u32, Relaxed);
        // No block may have the reference 0.
        control.heap_used.store(1, Relaxed);
        Ok(memory)
    }

    pub fn id(&self) -> i32 {
        self.control.id
    }

    pub fn control(&self) -> &Control {
        &self.control.slice(0, 1).expect("made to measure")[0]
    }

    /// The finished samples, each with the state that [`free_slot`] takes.
    pub fn ready_samples(&self) -> Vec<(&Sample, &AtomicU32)> {
        let slots = self.slots.iter().flat_map(|segment| {
            segment.slice(0, segment.bytes / size_of::<Sample>()).unwrap_or_default()
        });
        let slots = slots.zip(&self.control().slot_states);
        slots.filter(|(_, state)| state.load(Acquire) == SLOT_READY).collect()
    }

    pub fn block<T: Shared>(&self, reference: u64) -> Option<&T> {
        let (segment, offset) = self.locate(reference)?;
        segment.slice(offset, 1)?.first()
    }

    /// The items that follow the `Head` at `reference`.
    pub fn tail<Head, T: Shared>(&self, reference: u64, length: u64) -> &[T] {
        let items = self.locate(reference).and_then(|(segment, offset)| {
            segment.slice(offset + size_of::<Head>(), length.try_into().ok()?)
        });
        items.unwrap_or_default()
    }

    /// The reference of zeroed pages, which are taken from the heap as the recorder takes them.
    pub fn allocate(&self, bytes: usize) -> Option<u64> {
        let bytes = bytes.next_multiple_of(HEAP_PAGE_BYTES) as u64;
        let place = |used: u64| {
            let used = used.checked_next_multiple_of(HEAP_PAGE_BYTES as u64)?;
            let starts = (0..self.heap.len() as u64).map(|segment| segment << SEGMENT_SHIFT);
            let ends = starts.zip(&self.heap).map(|(start, it)| (start, start + it.bytes as u64));
            let mut places = ends.map(|(start, end)| (start.max(used), end));
            places.find(|&(place, end)| place.saturating_add(bytes) <= end).map(|(place, _)| place)
        };
        let taken = |used| Some(place(used)? + bytes);
        place(self.control().heap_used.fetch_update(Relaxed, Relaxed, taken).ok()?)
    }

    /// Empties one of the control block's lists, and gives its blocks, oldest first.
    pub fn take_list<T: Shared>(&self, list: &AtomicU64, next: fn(&T) -> &AtomicU64) -> Vec<u64> {
        let mut references = Vec::new();
        let mut reference = list.swap(0, Acquire);
        while let Some(block) = self.block(reference) {
            references.push(reference);
            // Cut, so that even a list that the program has damaged comes to an end.
            reference = next(block).swap(0, Relaxed);
        }
        references.reverse();
        references
    }

    /// Gives the whole pages of a block back to the system. They read as zeros afterwards.
    pub fn release(&self, reference: u64, bytes: usize) {
        let Some((segment, offset)) = self.locate(reference) else { return };
        let page = rustix::param::page_size();
        let start = offset.next_multiple_of(page);
        let end = offset.saturating_add(bytes).min(segment.bytes) / page * page;
        if start < end {
            // SAFETY: the range is inside the segment, and zeros are valid in every `Shared` type.
            unsafe {
                libc::madvise(segment.address.add(start).cast(), end - start, libc::MADV_REMOVE)
            };
        }
    }

    /// Sleeps until the doorbell is no longer at `rings`, a signal comes or the time is up.
    pub fn await_doorbell(&self, rings: u32, longest: Duration) {
        let timeout = futex::Timespec::try_from(longest).unwrap_or_default();
        let Control { doorbell, is_awake, .. } = self.control();
        is_awake.store(0, Relaxed);
        let _ = futex::wait(doorbell, futex::Flags::empty(), rings, Some(&timeout));
        is_awake.store(1, Relaxed);
    }

    fn locate(&self, reference: u64) -> Option<(&Segment, usize)> {
        let segment = self.heap.get((reference >> SEGMENT_SHIFT) as usize)?;
        let offset = (reference & ((1 << SEGMENT_SHIFT) - 1)).try_into().ok()?;
        (reference != 0).then_some((segment, offset))
    }
}

fn series(first: usize) -> impl Iterator<Item = usize> {
    iter::successors(Some(first), |size| size.checked_mul(GROWTH))
}

fn describe(segments: &[Segment], records: &[SegmentRecord]) {
    for (segment, record) in segments.iter().zip(records) {
        record.id.store(segment.id as u32, Relaxed);
        record.bytes.store(segment.bytes as u64, Relaxed);
    }
}

pub fn free_slot(state: &AtomicU32) {
    state.store(SLOT_FREE, Release);
}

/// Sets a futex that the recorder may be waiting on.
pub fn raise_flag(flag: &AtomicU32) {
    flag.store(1, Release);
    let _ = futex::wake(flag, futex::Flags::empty(), i32::MAX as u32);
}

/// Whether memory that is never touched still counts against a limit.
pub fn addresses_are_scarce() -> bool {
    let overcommit = fs::read_to_string("/proc/sys/vm/overcommit_memory").unwrap_or_default();
    getrlimit(Resource::As).current.is_some() || overcommit.trim() == "2"
}
