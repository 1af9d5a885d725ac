//! The frame of an x86-64 function that has no unwind rules, as those of musl have none.
//!
//! The code is followed from where the thread stands to a `ret`, with the stack pointer's changes
//! added up. Compiled code has the same sum on every path.

use std::collections::VecDeque;
use std::ops::Range;

use iced_x86::{Decoder, DecoderOptions, Instruction, Mnemonic, OpKind, Register};
use rustc_hash::{FxHashMap, FxHashSet};

const MOST_INSTRUCTIONS: usize = 2000;

/// Where the caller's values are, counted from the stack pointer.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Frame {
    pub return_address: i64,
    /// `None` if the register still has it.
    pub frame_pointer: Option<i64>,
}

pub struct Epilogues {
    start: u64,
    code: Vec<u8>,
    /// The sorted spans that do have rules.
    covered: Vec<Range<u64>>,
    known: FxHashMap<u64, Option<Frame>>,
}

impl Epilogues {
    pub fn new(start: u64, code: Vec<u8>, mut covered: Vec<Range<u64>>) -> Self {
        covered.sort_unstable_by_key(|span| span.start);
        Self { start, code, covered, known: FxHashMap::default() }
    }

    /// `inside` is in the function, and `next` is the instruction that it will go on with. `None` if
    /// it has rules, or if no path from there can be followed.
    pub fn frame(&mut self, inside: u64, next: u64) -> Option<Frame> {
        let before = &self.covered[..self.covered.partition_point(|span| span.start <= inside)];
        if before.last().is_some_and(|span| span.contains(&inside)) {
            return None;
        }
        let frame = self.known.get(&next).copied().unwrap_or_else(|| self.follow(next));
        *self.known.entry(next).or_insert(frame)
    }

    /// Takes the path with the fewest calls, since a call may never return.
    fn follow(&self, start: u64) -> Option<Frame> {
        let (mut paths, mut seen) =
            (VecDeque::from([(start, Frame::default())]), FxHashSet::default());
        while let Some((address, frame)) =
            paths.pop_front().filter(|_| seen.len() < MOST_INSTRUCTIONS)
        {
            let Some(instruction) = self.decode(address).filter(|_| seen.insert(address)) else {
                continue;
            };
            let is_direct = instruction.op0_kind() == OpKind::NearBranch64;
            let (next, target) = (instruction.next_ip(), instruction.near_branch_target());
            match instruction.mnemonic() {
                Mnemonic::Ret => return Some(frame).filter(|it| it.return_address >= 0),
                Mnemonic::Call => paths.push_back((next, frame)),
                Mnemonic::Jmp if is_direct => paths.push_front((target, frame)),
                Mnemonic::Jmp | Mnemonic::Hlt | Mnemonic::Ud2 | Mnemonic::Int3 => {}
                _ if is_direct => {
                    [target, next].into_iter().for_each(|it| paths.push_front((it, frame)))
                }
                _ => after(&instruction, frame)
                    .into_iter()
                    .for_each(|it| paths.push_front((next, it))),
            }
        }
        None
    }

    fn decode(&self, address: u64) -> Option<Instruction> {
        let bytes = self.code.get(usize::try_from(address.checked_sub(self.start)?).ok()?..)?;
        Some(Decoder::with_ip(64, bytes, address, DecoderOptions::NONE).decode())
            .filter(|it| !it.is_invalid())
    }
}

/// `None` if the stack pointer is set in a way that a sum cannot follow.
fn after(
    instruction: &Instruction,
    Frame { return_address: depth, mut frame_pointer }: Frame,
) -> Option<Frame> {
    let is_to = |register| {
        instruction.op0_kind() == OpKind::Register && instruction.op0_register() == register
    };
    let constant = || instruction.try_immediate(1).ok().map(|it| it as i64);
    let change = match instruction.mnemonic() {
        Mnemonic::Leave => return None,
        Mnemonic::Add if is_to(Register::RSP) => constant()?,
        Mnemonic::Sub if is_to(Register::RSP) => -constant()?,
        _ if is_to(Register::RSP) => return None,
        Mnemonic::Push => -8,
        Mnemonic::Pop => {
            // What lies below the start has yet to be pushed.
            frame_pointer =
                Some(depth).filter(|&it| it >= 0 && is_to(Register::RBP)).or(frame_pointer);
            8
        }
        _ => 0,
    };
    Some(Frame { return_address: depth.checked_add(change)?, frame_pointer })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_way_to_a_return_gives_the_frame_and_a_call_that_may_not_return_is_avoided() {
        // je +5; call abort; add $24, %rsp; pop %rbx; pop %rbp; ret. After the call stands a lone ret.
        let code = [0x74, 6, 0xe8, 0, 0, 0, 0, 0xc3, 0x48, 0x83, 0xc4, 24, 0x5b, 0x5d, 0xc3];
        let mut epilogues = Epilogues::new(0x100, code.into(), Vec::from_iter(Some(0x10e..0x10f)));
        let frame = Frame { return_address: 40, frame_pointer: Some(32) };
        assert_eq!(epilogues.frame(0x100, 0x100), Some(frame));
        assert_eq!(epilogues.frame(0x10e, 0x10e), None);
    }
}
