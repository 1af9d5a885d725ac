//! Moves AArch64 instructions.

use std::ops::Range;

use super::{Detour, WORD_PLACE};

/// `bti c` and `bti jc`, where an indirect call may land.
const LANDING_MARKS: [u32; 2] = [0xd503_245f, 0xd503_24df];
/// `paciasp` and `pacibsp`, which serve as such too.
const SIGNINGS: [u32; 2] = [0xd503_233f, 0xd503_237f];
const BRANCH: u32 = 0x1400_0000;
const LINK_REGISTER: u32 = 30;

/// `code` starts with the function.
pub fn detour(function: &Range<u64>, code: &[u8]) -> Option<Detour> {
    let words = code.as_chunks().0.iter().map(|&word| u32::from_le_bytes(word));
    let body = Vec::from_iter(function.clone().step_by(4).zip(words));
    let replaced = match body.first()?.1 {
        first if LANDING_MARKS.contains(&first) => body.get(1..2)?,
        first if SIGNINGS.contains(&first) => body.get(..2)?,
        _ => &body[..1],
    };
    let mut detour = Detour::at(replaced[0].0);
    detour.replaced.extend(replaced.iter().flat_map(|(_, word)| word.to_le_bytes()));
    let (resumption, mut loaded) = (detour.resumption(), None);
    for &(address, word) in replaced {
        match Instruction::decode(address, word) {
            Instruction::Branch(target) => add_branch(&mut detour, target),
            Instruction::Call(target) => {
                loaded = Some(resumption);
                add_load(&mut detour, LINK_REGISTER);
                add_branch(&mut detour, target);
            }
            Instruction::Conditional { target, distance_bits } => {
                let distance = ((1 << distance_bits) - 1) << 5;
                add(&mut detour, word & !distance | 2 << 5);
                add_branch(&mut detour, resumption);
                add_branch(&mut detour, target);
            }
            Instruction::Address(value) => {
                loaded = Some(value);
                add_load(&mut detour, word & 31);
            }
            Instruction::Immovable => return None,
            Instruction::Other => add(&mut detour, word),
        }
    }
    add_branch(&mut detour, resumption);
    loaded.into_iter().for_each(|address| detour.keep_word(address));

    let is_entered = body.iter().any(|&(address, word)| match Instruction::decode(address, word) {
        Instruction::Branch(target) | Instruction::Conditional { target, .. } => {
            (detour.address + 1..resumption).contains(&target)
        }
        _ => false,
    });
    (!is_entered).then_some(detour)
}

enum Instruction {
    Branch(u64),
    Call(u64),
    /// `b.cond`, `cbz`, `tbz` and their opposites.
    Conditional {
        target: u64,
        distance_bits: u32,
    },
    /// `adr` or `adrp`, with its result.
    Address(u64),
    /// A load of a literal, or a call through a register.
    Immovable,
    Other,
}

impl Instruction {
    fn decode(address: u64, word: u32) -> Self {
        let signed =
            |shift: u32, bits: u32| i64::from((word << (32 - shift - bits)) as i32 >> (32 - bits));
        let target = |shift, bits| address.wrapping_add_signed(4 * signed(shift, bits));
        let conditional = |bits| Self::Conditional { target: target(5, bits), distance_bits: bits };
        let offset = signed(5, 19) << 2 | i64::from(word >> 29 & 3);
        match word {
            _ if word & 0xfc00_0000 == BRANCH => Self::Branch(target(0, 26)),
            _ if word & 0xfc00_0000 == 0x9400_0000 => Self::Call(target(0, 26)),
            _ if word & 0xff00_0000 == 0x5400_0000 => conditional(19),
            _ if word & 0x7e00_0000 == 0x3400_0000 => conditional(19),
            _ if word & 0x7e00_0000 == 0x3600_0000 => conditional(14),
            _ if word & 0x9f00_0000 == 0x1000_0000 => {
                Self::Address(address.wrapping_add_signed(offset))
            }
            _ if word & 0x9f00_0000 == 0x9000_0000 => {
                Self::Address((address & !0xfff).wrapping_add_signed(offset << 12))
            }
            _ if word & 0x3b00_0000 == 0x1800_0000 => Self::Immovable,
            _ if word & 0xfeff_0000 == 0xd63f_0000 => Self::Immovable,
            _ => Self::Other,
        }
    }
}

fn add(detour: &mut Detour, word: u32) {
    detour.moved.extend(word.to_le_bytes());
}

fn add_branch(detour: &mut Detour, target: u64) {
    detour.distances |= 1 << detour.moved.len();
    add(detour, BRANCH | (target.wrapping_sub(detour.here()) >> 2) as u32 & 0x03ff_ffff);
}

/// `ldr register, word`
fn add_load(detour: &mut Detour, register: u32) {
    add(detour, 0x5800_0000 | ((WORD_PLACE - detour.moved.len()) as u32 / 4) << 5 | register);
}
