//! The shared memory as `runtime/layout.h` defines and describes it.
//!
//! The program can write anywhere in it at any time. So every field is an atomic, and no length or
//! reference is used unchecked.

use std::sync::atomic::{AtomicU8, AtomicU32, AtomicU64, Ordering::Relaxed};

pub const CONTROL_VARIABLE: &str = "CARGO_GPROF_RECORDER";
pub const HEAP_SEGMENTS: usize = 12;
pub const FIRST_HEAP_SEGMENT_BYTES: usize = 32 << 20;
pub const SEGMENT_SHIFT: u32 = 40;
pub const MOST_SLOTS: usize = 2048;
pub const MOST_LINKS: usize = 2304;
const MOST_MODULES: usize = 2048;
const STACK_WORDS: usize = 8192;

pub const SLOT_FREE: u32 = 0;
pub const SLOT_READY: u32 = 2;

pub const MODULE_VDSO: u32 = 2;
pub const MODULE_RECORDER: u32 = 3;
pub const MODULE_NOT_LOADABLE: u32 = 4;

pub const ARC_RETIRED: u64 = 1 << 63;

/// A type that may be laid over shared memory.
///
/// # Safety
/// It must consist of atomic integers alone.
pub unsafe trait Shared {}

macro_rules! shared {
    ($($name:ident, $bytes:literal { $($field:ident: $kind:ty),* $(,)? })*) => {$(
        #[repr(C)]
        pub struct $name { $(pub $field: $kind),* }
        // SAFETY: each is made of atomic integers, and of arrays and structures of them.
        unsafe impl Shared for $name {}
        const _: () = assert!(size_of::<$name>() == $bytes, "layout.h differs");
    )*};
}

// SAFETY: an atomic integer.
unsafe impl Shared for AtomicU8 {}

shared! {
    Control, 8408 {
        doorbell: AtomicU32,
        closed: AtomicU32,
        heap_ids: [AtomicU32; HEAP_SEGMENTS],
        slots_id: AtomicU32,
        slot_count: AtomicU32,
        tick_nanoseconds: AtomicU64,
        heap_used: AtomicU64,
        new_modules: AtomicU64,
        new_tables: AtomicU64,
        modules_numbered: AtomicU64,
        processes: AtomicU64,
        pauses: AtomicU64,
        dropped_calls: AtomicU64,
        dropped_samples: AtomicU64,
        unsampled_threads: AtomicU64,
        escaped_programs: AtomicU64,
        library: [AtomicU8; 64],
        slot_states: [AtomicU32; MOST_SLOTS],
    }

    // Its path follows it.
    ModuleRecord, 80 {
        next: AtomicU64,
        taken: AtomicU32,
        number: AtomicU32,
        kind: AtomicU32,
        pid: AtomicU32,
        bias: AtomicU64,
        start: AtomicU64,
        end: AtomicU64,
        device: AtomicU64,
        inode: AtomicU64,
        modified_nanoseconds: AtomicU64,
        path_bytes: AtomicU64,
    }

    // Its arcs follow it.
    ArcTable, 64 {
        next: AtomicU64,
        pid_namespace: AtomicU64,
        pid: AtomicU32,
        program_module: AtomicU32,
        length: AtomicU64,
        for_the_recorder: [AtomicU64; 4],
    }

    Arc, 32 {
        caller: AtomicU64,
        callee: AtomicU64,
        calls: AtomicU64,
        caller_module: AtomicU32,
        callee_module: AtomicU32,
    }

    Link, 24 {
        address: AtomicU64,
        caller_frame: AtomicU64,
        return_address: AtomicU64,
    }

    Sample, 129_128 {
        pid: AtomicU32,
        tid: AtomicU32,
        thread_name: [AtomicU8; 16],
        nanoseconds: AtomicU64,
        recorder_nanoseconds: AtomicU64,
        pc: AtomicU64,
        sp: AtomicU64,
        fp: AtomicU64,
        lr: AtomicU64,
        signal_return: AtomicU64,
        stack_start: AtomicU64,
        stack_words: AtomicU32,
        link_count: AtomicU32,
        module_count: AtomicU64,
        modules: [AtomicU32; MOST_MODULES],
        stack: [AtomicU64; STACK_WORDS],
        links: [Link; MOST_LINKS],
    }
}

/// The bytes before the first NUL.
pub fn text(bytes: &[AtomicU8]) -> Vec<u8> {
    bytes.iter().map(|byte| byte.load(Relaxed)).take_while(|&byte| byte != 0).collect()
}
