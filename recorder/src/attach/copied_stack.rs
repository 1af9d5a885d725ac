//! Unwinds the top of a stack, as the kernel copied it into a sample.

use std::cell::Cell;

use gprof_analysis::events::Address;

use super::records::Sample;
use crate::code::files::{Files, LEFT_OUT, Mapping};
use crate::unwind::{Stack, Unwinder};

/// A word further above the copy than this is no part of the stack, but a register's stray value.
const DEEPEST_BYTES: u64 = 8 << 20;

struct CopiedStack<'a> {
    sample: &'a Sample,
    was_too_short: Cell<bool>,
}

/// Innermost first.
pub fn frames(
    sample: &Sample,
    mappings: &[Mapping],
    files: &Files,
    unwinder: &mut Unwinder,
) -> Vec<Address> {
    let stack = CopiedStack { sample, was_too_short: Cell::new(false) };
    let mut frames =
        unwinder.unwind(sample.registers, 0, &stack, mappings, files).unwrap_or_default();
    if stack.was_too_short.get() {
        frames.push(Address { module: LEFT_OUT, in_module: 0 });
    }
    frames
}

impl Stack for CopiedStack<'_> {
    fn read(&self, address: u64) -> Option<u64> {
        let offset =
            address.checked_sub(self.sample.registers.sp).filter(|&it| it < DEEPEST_BYTES)?;
        let word = self.sample.stack.get(offset as usize..).and_then(<[u8]>::first_chunk);
        self.was_too_short.update(|was| was || word.is_none() && self.sample.is_cut);
        word.map(|&word| u64::from_le_bytes(word))
    }
}
