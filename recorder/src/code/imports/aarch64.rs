//! Finds the AArch64 instructions that read a slot: an `adrp` for its page, and an `ldr` from there.

use super::step::{Cell, Flow, Moves, Registers, Step, Target};
use super::trace::{Code, InstructionSet};
use super::{Copies, Patch, Use};

const PAGE_BYTES: u64 = 4096;
/// How far from its page an `ldr` reaches.
const REACH: u64 = 8 << 12;
/// How many instructions an `ldr` may come after its `adrp`, for us to patch the two.
const LONGEST_GAP: usize = 8;

/// Each with its slot.
pub fn uses(code: &Code, copies: &Copies) -> Vec<(u64, Use)> {
    let (lowest, highest) = (copies.keys().min().unwrap_or(&0), copies.keys().max().unwrap_or(&0));
    let mut uses = Vec::new();
    for (start, bytes) in code.file.code() {
        for (address, word) in words(start, bytes) {
            let is_near = |page: &u64| page <= highest && page.saturating_add(REACH) > *lowest;
            let Some(page) = page_of(address, word).filter(is_near) else { continue };
            for (load, load_word) in loads_after(code, address, word) {
                let slot = page + u64::from(load_word >> 10 & 0xfff) * 8;
                let Some(&copy) = copies.get(&slot) else { continue };
                let found = match code.is_only_called::<Aarch64>(load + 4, register(load_word, 0)) {
                    true => Use::Call,
                    false => Use::Address(patches(code, (address, word), (load, load_word), copy)),
                };
                uses.push((slot, found));
            }
        }
    }
    uses
}

fn words(start: u64, bytes: &[u8]) -> impl Iterator<Item = (u64, u32)> {
    (start..).step_by(4).zip(bytes.as_chunks().0.iter().copied().map(u32::from_le_bytes))
}

/// The register whose number is at bit `shift`. Number 31 never holds a function's address.
fn register(word: u32, shift: u32) -> Registers {
    1 << (word >> shift & 31) & !(1 << 31)
}

/// `address` plus the signed number of instructions in `bits` bits from `shift`.
fn branch(address: u64, word: u32, shift: u32, bits: u32) -> u64 {
    address.wrapping_add_signed(i64::from((word << (32 - shift - bits)) as i32 >> (32 - bits)) * 4)
}

/// What an `adrp` gives.
fn page_of(address: u64, word: u32) -> Option<u64> {
    let pages = i64::from((word << 8) as i32 >> 13 << 2 | (word >> 29 & 3) as i32);
    let page = (address & !(PAGE_BYTES - 1)).wrapping_add_signed(pages << 12);
    (word & 0x9f00_0000 == 0x9000_0000).then_some(page)
}

/// Each `ldr` that may go by the page from an `adrp`: in the straight code after it or, if its
/// register outlives that, anywhere in the function.
fn loads_after(code: &Code, address: u64, adrp: u32) -> Vec<(u64, u32)> {
    let base = register(adrp, 0);
    let is_load = |&(_, word): &(u64, u32)| word >> 22 == 0x3e5 && register(word, 5) == base;
    let mut loads = Vec::new();
    for (address, word) in words(address + 4, code.file.bytes_from(address + 4)) {
        loads.extend(Some((address, word)).filter(is_load));
        match decode(word, address) {
            step if step.writes & base != 0 => return loads,
            Step { flow: Flow::Next, .. } => {}
            _ => break,
        }
    }
    let Some(function) = code.function_at(address) else { return loads };
    let all = words(function.start, code.file.bytes_from(function.start));
    all.take_while(|&(address, _)| address < function.end).filter(is_load).collect()
}

/// `None` unless the `ldr` alone uses the page, and then overwrites it.
fn patches(code: &Code, adrp: (u64, u32), load: (u64, u32), copy: u64) -> Option<Vec<Patch>> {
    let base = register(adrp.1, 0);
    let after = words(adrp.0 + 4, code.file.bytes_from(adrp.0 + 4)).take(LONGEST_GAP);
    let mut steps = after.map(|(address, word)| (address, decode(word, address)));
    let (first_user, step) = steps.find(|(_, step)| {
        let moved = step.stores.iter().flatten().map(|&(from, _)| from);
        let sources =
            moved.chain(step.copy.map(|(from, _)| from)).fold(step.reads, |all, it| all | it);
        !matches!(step.flow, Flow::Next) || (sources | step.writes) & base != 0
    })?;
    let pages = (copy / PAGE_BYTES).wrapping_sub(adrp.0 / PAGE_BYTES) as u32;
    let new_adrp = adrp.1 & 0x9f00_001f | (pages & 3) << 29 | (pages >> 2 & 0x7_ffff) << 5;
    let new_load = load.1 & !(0xfff << 10) | ((copy % PAGE_BYTES / 8) as u32) << 10;
    let patch = |(address, old), new| Patch { address, old, new };
    (first_user == load.0 && step.writes == base)
        .then(|| vec![patch(adrp, new_adrp), patch(load, new_load)])
}

struct Aarch64;

impl InstructionSet for Aarch64 {
    const ARGUMENTS: Registers = 0xff;
    const RESULTS: Registers = 0b11;
    /// x19 to x29.
    const KEPT_BY_CALLS: Registers = 0x7ff << 19;
    const STACK_POINTER: Registers = 1 << 31;
    const FRAME_POINTER: Registers = 1 << 29;

    fn step(bytes: &[u8], address: u64) -> Option<Step> {
        Some(decode(u32::from_le_bytes(*bytes.first_chunk()?), address))
    }
}

fn in_frame(is_load: bool, moves: Moves, step: Step) -> Step {
    let registers = moves.iter().flatten().fold(0, |all, (register, _)| all | register);
    if is_load {
        Step { loads: moves, writes: registers, ..step }
    } else {
        Step { stores: moves, ..step }
    }
}

/// By the groups of the instruction set. Where a group's members differ, it takes them to read
/// more and to write less, which can only make a call pass for another use.
fn decode(word: u32, address: u64) -> Step {
    let [rd, rn, ra, rm] = [0, 5, 10, 16].map(|shift| register(word, shift));
    let step = Step::to(address + 4);
    // Where number 31 is the stack pointer.
    let (destination, base): (Registers, Registers) = (1 << (word & 31), 1 << (word >> 5 & 31));
    let is_in_frame = base & (Aarch64::STACK_POINTER | Aarch64::FRAME_POINTER) != 0;
    let cell = |offset: i64| is_in_frame.then_some(Cell { base, offset });
    let constant = i64::from(word >> 10 & 0xfff);
    let is = |mask: u32, pattern: u32| word & mask == pattern;
    let flow = |flow| Step { flow, ..step };
    let is_load = is(1 << 22, 1 << 22);
    match () {
        _ if is(0xfc00_0000, 0x1400_0000) => {
            flow(Flow::Jump(Target::At(branch(address, word, 0, 26))))
        }
        _ if is(0xfc00_0000, 0x9400_0000) => {
            flow(Flow::Call(Target::At(branch(address, word, 0, 26))))
        }
        // `b.cond`, `cbz` and `cbnz`; `tbz` and `tbnz`
        _ if is(0xff00_0000, 0x5400_0000) || is(0x7e00_0000, 0x3400_0000) => {
            flow(Flow::Branch(branch(address, word, 5, 19)))
        }
        _ if is(0x7e00_0000, 0x3600_0000) => flow(Flow::Branch(branch(address, word, 5, 14))),
        // `br`, `blr` and `ret`, with pointer authentication or without
        _ if is(0xfee0_0000, 0xd600_0000) => flow(Flow::Jump(Target::Register(rn))),
        _ if is(0xfee0_0000, 0xd620_0000) => flow(Flow::Call(Target::Register(rn))),
        _ if is(0xfee0_0000, 0xd640_0000) => flow(Flow::Return),
        // `brk` and `udf`; hints and barriers; `mrs`
        _ if is(0xffe0_0000, 0xd420_0000) || is(0xffff_0000, 0) => flow(Flow::Trap),
        _ if is(0xffff_e01f, 0xd503_201f) => step,
        _ if is(0xfff0_0000, 0xd530_0000) => Step { writes: rd, ..step },
        // `mov` between registers
        _ if is(0xffe0_ffe0, 0xaa00_03e0) => Step { writes: rd, copy: Some((rm, rd)), ..step },
        // `adr`, `adrp` and the moves of a constant
        _ if is(0x1f00_0000, 0x1000_0000) || is(0x1f80_0000, 0x1280_0000) => {
            Step { writes: rd, ..step }
        }
        // `add` and `sub` of a constant, which set up the frame and point into it
        _ if is(0xbfc0_0000, 0x9100_0000) => {
            let is_frames = destination & (Aarch64::STACK_POINTER | Aarch64::FRAME_POINTER) != 0;
            let copy = (is_frames && is_in_frame).then_some((base, destination));
            let offset = if is(1 << 30, 0) { constant } else { -constant };
            let points_to = cell(offset).filter(|_| !is_frames);
            Step { reads: rn, writes: destination, copy, points_to, ..step }
        }
        _ if is(0x1c00_0000, 0x1000_0000) => Step { reads: rn, writes: rd, ..step },
        // `ccmp`; arithmetic on three registers; on fewer
        _ if is(0x1fe0_0000, 0x1a40_0000) => Step { reads: rn | rm, ..step },
        _ if is(0x1f00_0000, 0x1b00_0000) => Step { reads: rn | rm | ra, writes: rd, ..step },
        _ if is(0x0e00_0000, 0x0a00_0000) => Step { reads: rn | rm, writes: rd, ..step },
        // Whole registers to or from the frame: `ldr` and `str`; `ldur` and `stur`; `ldp` and `stp`
        _ if is_in_frame && is(0xff80_0000, 0xf900_0000) => {
            in_frame(is_load, [Some(rd).zip(cell(constant * 8)), None], step)
        }
        _ if is_in_frame && is(0xffa0_0c00, 0xf800_0000) => {
            in_frame(is_load, [Some(rd).zip(cell(((word << 11) as i32 >> 23).into())), None], step)
        }
        _ if is_in_frame && is(0xff80_0000, 0xa900_0000) => {
            let offset = i64::from((word << 10) as i32 >> 25) * 8;
            in_frame(is_load, [Some(rd).zip(cell(offset)), Some(ra).zip(cell(offset + 8))], step)
        }
        // Other loads and stores: of vector registers; of a pair; of one register at a constant offset
        _ if is(0x0e00_0000, 0x0c00_0000) => Step { reads: rn, ..step },
        _ if is(0x3e00_0000, 0x2800_0000) && is_load => Step { reads: rn, writes: rd | ra, ..step },
        _ if is(0x3e00_0000, 0x2800_0000) => Step { reads: rn | rd | ra, ..step },
        _ if is(0x3f00_0000, 0x3900_0000) || is(0x3f20_0000, 0x3800_0000) => match is_load {
            true => Step { reads: rn, writes: rd, ..step },
            false => Step { reads: rn | rd, ..step },
        },
        _ => Step { reads: rd | rn | rm, ..step },
    }
}
