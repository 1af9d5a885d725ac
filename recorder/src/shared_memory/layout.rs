//! The shared memory. `runtime/layout.h` defines and describes it, and the build translates that.
//!
//! The program can write anywhere in it at any time. So every field is an atomic, and no length or
//! reference is used unchecked.

#![expect(dead_code, reason = "some of the layout is for the recorder alone")]

use std::sync::atomic::{AtomicU8, AtomicU32, AtomicU64, Ordering::Relaxed};

include!(concat!(env!("OUT_DIR"), "/layout.rs"));

/// A type that may be laid over shared memory.
///
/// # Safety
/// It must consist of atomic integers alone.
pub unsafe trait Shared {}

// SAFETY: an atomic integer.
unsafe impl Shared for AtomicU8 {}
// SAFETY: an atomic integer.
unsafe impl Shared for AtomicU32 {}
// SAFETY: an atomic integer.
unsafe impl Shared for AtomicU64 {}

/// The bytes before the first NUL.
pub fn text(bytes: &[AtomicU8]) -> Vec<u8> {
    bytes.iter().map(|byte| byte.load(Relaxed)).take_while(|&byte| byte != 0).collect()
}
