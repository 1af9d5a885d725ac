//! Finds the x86-64 instructions that read a slot.

use iced_x86::{Code as Opcode, Decoder, DecoderOptions, Instruction, Mnemonic, OpKind, Register};

use super::sieve::Sieve;
use super::step::{Cell, Flow, Registers, Step, Target};
use super::trace::{Code, InstructionSet};
use super::{Copies, Patch, Use};

/// Each with its slot. Every place is tried for a distance to one, so that none is missed.
pub fn uses(code: &Code, copies: &Copies) -> Vec<(u64, Use)> {
    let mut uses = Vec::new();
    let sieve = Sieve::of(copies.keys().copied());
    for (start, bytes) in code.file.code() {
        for (offset, &[opcode, mode, a, b, c, d]) in sieve.distances_in(start, bytes) {
            // The mode of an operand that is relative to %rip.
            if mode & 0xc7 != 0x05 {
                continue;
            }
            let (end, distance) = (start + offset as u64 + 6, i32::from_le_bytes([a, b, c, d]));
            let slot = end.wrapping_add_signed(distance.into());
            let Some(&copy) = copies.get(&slot) else { continue };
            let prefix = bytes[..offset].last().copied().unwrap_or(0);
            let is_call = match (prefix, opcode, mode) {
                (_, 0xff, 0x15 | 0x25) => true, // call, jmp
                (0x48 | 0x4c, 0x8b, _) => {
                    let loaded = 1 << ((prefix & 4) << 1 | mode >> 3 & 7);
                    code.is_only_called::<X86_64>(end, loaded)
                }
                _ => false,
            };
            let found = if is_call { Some(Use::Call) } else { taker(code, end, distance, copy) };
            uses.extend(found.map(|found| (slot, found)));
        }
    }
    uses
}

/// `None` if no instruction ends at `end` with that distance, and other bytes only look so.
fn taker(code: &Code, end: u64, distance: i32, copy: u64) -> Option<Use> {
    let Some(last) = instructions_around(code, end - 1).find(|it| it.next_ip() >= end) else {
        return Some(Use::Address(None));
    };
    let new = i32::try_from(copy.wrapping_sub(end) as i64).ok();
    let patch = |new| vec![Patch { address: end - 4, old: distance as u32, new: new as u32 }];
    (last.next_ip() == end && last.is_ip_rel_memory_operand()).then(|| Use::Address(new.map(patch)))
}

/// Those of the function at `address`, as far as they can be decoded.
fn instructions_around(code: &Code, address: u64) -> impl Iterator<Item = Instruction> {
    let function = code.function_at(address).unwrap_or_default();
    let bytes = code.file.bytes_from(function.start);
    let all = Decoder::with_ip(64, bytes, function.start, DecoderOptions::NONE).into_iter();
    all.take_while(move |it| !it.is_invalid() && it.ip() < function.end)
}

struct X86_64;

/// A pointer is of no use in less than a whole register.
fn whole(register: Register) -> Registers {
    (register as u32).checked_sub(Register::RAX as u32).filter(|&n| n < 16).map_or(0, |n| 1 << n)
}

/// The whole register that one of any width is a part of.
fn around(register: Register) -> Registers {
    let [number, bytes, words] = [register, Register::AL, Register::AX].map(|it| it as u32);
    match number {
        _ if number < bytes || number > Register::R15 as u32 => 0,
        // %ah to %bh come between %bl and %spl.
        _ if number < bytes + 4 => 1 << (number - bytes),
        _ if number < words => 1 << (number - bytes - 4),
        _ => 1 << ((number - words) % 16),
    }
}

impl InstructionSet for X86_64 {
    /// %rcx, %rdx, %rsi, %rdi, %r8 and %r9.
    const ARGUMENTS: Registers = 0b11_1100_0110;
    /// %rax and %rdx.
    const RESULTS: Registers = 0b101;
    /// %rbx, %rbp and %r12 to %r15.
    const KEPT_BY_CALLS: Registers = 0b1111_0000_0010_1000;
    const STACK_POINTER: Registers = 1 << 4;
    const FRAME_POINTER: Registers = 1 << 5;

    fn step(bytes: &[u8], address: u64) -> Option<Step> {
        use Mnemonic::*;
        let it = Decoder::with_ip(64, bytes, address, DecoderOptions::NONE).decode();
        let operand =
            |n| if it.op_kind(n) == OpKind::Register { it.op_register(n) } else { Register::None };
        let (first, second) = (operand(0), operand(1));
        let in_address = whole(it.memory_base()) | whole(it.memory_index());
        let sources = (1..it.op_count()).fold(in_address, |all, n| all | whole(operand(n)));
        let target = match it.op0_kind() {
            OpKind::NearBranch64 => Target::At(it.near_branch64()),
            OpKind::Register => Target::Register(whole(first)),
            _ if it.is_ip_rel_memory_operand() => Target::Slot(it.ip_rel_memory_address()),
            _ => Target::Unknown,
        };
        let step = Step::to(it.next_ip());
        let is_in_frame = matches!(it.memory_base(), Register::RSP | Register::RBP);
        let cell =
            Cell { base: whole(it.memory_base()), offset: it.memory_displacement64() as i64 };
        let cell = Some(cell).filter(|_| is_in_frame);
        let word = cell.filter(|_| it.memory_index() == Register::None);
        let copy = Some((whole(second), whole(first))).filter(|&(from, to)| from != 0 && to != 0);
        Some(match (it.mnemonic(), target) {
            (INVALID, _) => return None,
            (Call, _) if let Some(cell) = word => {
                Step { flow: Flow::Call(Target::Spill(cell)), ..step }
            }
            (Call, _) => Step { flow: Flow::Call(target), reads: in_address, ..step },
            (Jmp, _) => Step { flow: Flow::Jump(target), reads: in_address, ..step },
            (_, Target::At(target)) => Step { flow: Flow::Branch(target), ..step },
            (Ret, _) => Step { flow: Flow::Return, ..step },
            (Ud2 | Int3 | Hlt, _) => Step { flow: Flow::Trap, ..step },
            (Nop, _) => step,
            (Test, _) if first == second => step,
            (Xor | Sub | Sbb, _) if first == second => Step { writes: around(first), ..step },
            (Mov, _) if copy.is_some() => {
                let points_to = (second == Register::RSP && first != Register::RBP)
                    .then_some(Cell { base: Self::STACK_POINTER, offset: 0 });
                Step { writes: whole(first), copy, points_to, ..step }
            }
            (Mov, _) if let Some(cell) = word.filter(|_| it.op0_kind() == OpKind::Memory) => {
                Step { reads: in_address, stores: [Some((whole(second), cell)), None], ..step }
            }
            (Mov, _) if let Some(cell) = word.filter(|_| whole(first) != 0) => {
                let loads = [Some((whole(first), cell)), None];
                Step { reads: in_address, writes: whole(first), loads, ..step }
            }
            (Lea, _) => Step { reads: sources, writes: around(first), points_to: cell, ..step },
            (Push, _) => {
                Step { reads: sources | whole(first), writes: Self::STACK_POINTER, ..step }
            }
            (Pop, _) => Step { writes: around(first) | Self::STACK_POINTER, ..step },
            (Cmove | Cmovne, _) if copy.is_some() => Step { copy, ..step },
            (Cmp | Test | Bt, _) => Step { reads: sources | whole(first), ..step },
            // A conditional move leaves the register as it is, or not.
            (mnemonic, _) if (Cmova..=Cmovs).contains(&mnemonic) => Step { reads: sources, ..step },
            (Xchg | Xadd, _) => Step { reads: sources | whole(first), ..step },
            // No arithmetic makes sense of a function's address, so it was no longer needed.
            _ => Step { reads: sources, writes: around(first), ..step },
        })
    }

    /// Compilers write `lea table(%rip), base; movslq (base,index,4), to; add base, to; jmp *to`.
    fn cases(code: &Code, address: u64) -> Vec<u64> {
        let all = Vec::from_iter(instructions_around(code, address));
        let (before, after) = all.split_at(all.partition_point(|it| it.ip() < address));
        let is_entry = |it: &&Instruction| {
            it.code() == Opcode::Movsxd_r64_rm32 && it.memory_index_scale() == 4
        };
        let Some(entry) = before.iter().rev().take(8).find(is_entry) else { return Vec::new() };
        let nearest_first = before.iter().rev().chain(after);
        let tables = nearest_first
            .filter(|it| it.code() == Opcode::Lea_r64_m && it.is_ip_rel_memory_operand());
        let Some(table) = tables.clone().find(|it| it.op0_register() == entry.memory_base()) else {
            return Vec::new();
        };
        let table = table.ip_rel_memory_address();
        let end = tables.map(Instruction::ip_rel_memory_address).filter(|&it| it > table).min();
        let entries = code.file.bytes_from(table).as_chunks().0.iter();
        let entries = entries.take(end.map_or(usize::MAX, |end| (end - table) as usize / 4));
        let cases = entries.map(|&it| table.wrapping_add_signed(i32::from_le_bytes(it).into()));
        cases.take_while(|case| all.binary_search_by_key(case, Instruction::ip).is_ok()).collect()
    }
}
