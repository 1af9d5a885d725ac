//! x86-64's `syscall`. It has two bytes and a jump has five, so some neighbours move with it.
//!
//! Only the functions that hold those two bytes are decoded, and those within a short jump of them.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use iced_x86::{Code, ConstantOffsets, Decoder, DecoderOptions, Instruction, Mnemonic, Register};
use memchr::memmem;
use object::ReadRef;

use super::text::{Kind, Piece, Text, piece_at};
use super::{Site, Uncertain, Window};
use crate::code::machine::is_direct;
use crate::shared_memory::layout::MOST_MOVED_BYTES;

const SYSCALL: [u8; 2] = [0x0f, 0x05];
/// The 32-bit way into the kernel, which has other numbers and registers.
const INT_0X80: [u8; 2] = [0xcd, 0x80];
const JUMP_BYTES: u64 = 5;
/// From this far away, a short jump can reach a window.
const SHORT_REACH: u64 = 130 + MOST_MOVED_BYTES as u64;

struct Decoded {
    it: Instruction,
    offsets: ConstantOffsets,
}

pub fn sites<'a>(text: &Text<'a, impl ReadRef<'a>>) -> Result<Vec<Site>, Uncertain> {
    let found = [&SYSCALL, &INT_0X80].into_iter().flat_map(|it| memmem::find_iter(text.bytes, it));
    let mut candidates = Vec::from_iter(found.map(|offset| text.start + offset as u64));
    candidates.sort_unstable();
    let pieces = if candidates.is_empty() { Vec::new() } else { text.pieces() };
    // Each with its last candidate.
    let holders = candidates.iter().filter_map(|&it| Some((piece_at(&pieces, it)?, it)));
    let mut functions = Vec::new();
    for (index, last) in BTreeMap::from_iter(holders) {
        functions.extend(code_with_calls(text, &pieces, index, last)?);
    }
    // A function and the gap after it may both have been read from the function's start.
    functions.dedup_by(|later, earlier| {
        let is_same = later[0].it.ip() == earlier[0].it.ip();
        if is_same {
            std::mem::swap(later, earlier);
        }
        is_same
    });
    if functions.is_empty() {
        return Ok(Vec::new());
    }
    let targets = branch_targets(text, &pieces, &functions);
    let mut sites = Vec::new();
    for code in &functions {
        for index in (0..code.len()).filter(|&index| is_call(&code[index])) {
            let window = sites.last().and_then(|last: &Site| last.window.as_ref());
            let taken = window.map_or(0, |window| window.start + window.bytes.len() as u64);
            sites.push(site(text, code, index, &targets, taken));
        }
    }
    Ok(sites)
}

fn is_call(decoded: &Decoded) -> bool {
    decoded.it.code() == Code::Syscall
}

fn decode<'a>(text: &Text<'a, impl ReadRef<'a>>, span: Range<u64>) -> Vec<Decoded> {
    let mut decoder = Decoder::with_ip(64, text.at(span.clone()), span.start, DecoderOptions::NONE);
    let mut code = Vec::new();
    while decoder.can_decode() {
        let it = decoder.decode();
        code.push(Decoded { it, offsets: decoder.get_constant_offsets(&it) });
    }
    code
}

/// Whether it is valid code that never enters the kernel, up to `last`. In most programs all of it is.
fn is_plain<'a>(text: &Text<'a, impl ReadRef<'a>>, span: Range<u64>, last: u64) -> bool {
    let mut decoder = Decoder::with_ip(64, text.at(span.clone()), span.start, DecoderOptions::NONE);
    let mut it = Instruction::default();
    while decoder.ip() <= last {
        decoder.decode_out(&mut it);
        if matches!(it.code(), Code::INVALID | Code::Syscall | Code::Int_imm8) {
            return false;
        }
    }
    true
}

/// The instructions of a piece, if it is code that makes system calls.
fn code_with_calls<'a>(
    text: &Text<'a, impl ReadRef<'a>>,
    pieces: &[Piece],
    index: usize,
    last_candidate: u64,
) -> Result<Option<Vec<Decoded>>, Uncertain> {
    let Piece { span, kind } = &pieces[index];
    let (mut code, is_reached) = match *kind {
        Kind::SignalReturn => return Ok(None),
        Kind::Function if is_plain(text, span.clone(), last_candidate) => return Ok(None),
        Kind::Function => (Vec::new(), true),
        Kind::Gap { has_function_symbol } => {
            // The unwind rules of glibc's `clone3` end just before its call.
            let before = pieces[..index].last().filter(|before| before.span.end == span.start);
            let before = before.map(|before| decode(text, before.span.clone()));
            let before = before.filter(|code| code.last().is_some_and(|last| goes_on(&last.it)));
            let is_reached = has_function_symbol || before.is_some();
            (before.unwrap_or_default(), is_reached)
        }
    };
    code.extend(decode(text, span.clone()));
    let is_valid = code.iter().all(|decoded| !decoded.it.is_invalid());
    let is_32_bit =
        |Decoded { it, .. }: &Decoded| it.code() == Code::Int_imm8 && it.immediate8() == 0x80;
    match (is_valid, is_reached) {
        // A table.
        (false, false) => Ok(None),
        (true, _) if code.iter().any(is_32_bit) => Err(Uncertain),
        (true, _) if !code.iter().any(is_call) => Ok(None),
        (true, true) => Ok(Some(code)),
        (true, false) | (false, true) => Err(Uncertain),
    }
}

/// Whether the next instruction always or sometimes follows this one at once.
fn goes_on(it: &Instruction) -> bool {
    use Mnemonic::*;
    !it.is_invalid()
        && !matches!(it.mnemonic(), Call | Hlt | Int | Int3 | Jmp | Nop | Ret | Retf | Ud1 | Ud2)
}

/// Every address near a call that may be reached other than from the instruction before it. An
/// address too many only narrows the choice of windows.
fn branch_targets<'a>(
    text: &Text<'a, impl ReadRef<'a>>,
    pieces: &[Piece],
    functions: &[Vec<Decoded>],
) -> BTreeSet<u64> {
    let mut is_near = vec![false; text.bytes.len()];
    let mut neighbours = BTreeSet::new();
    for address in functions.iter().flatten().filter(|it| is_call(it)).map(|call| call.it.ip()) {
        let (offset, reach) = ((address - text.start) as usize, MOST_MOVED_BYTES + SYSCALL.len());
        is_near[offset.saturating_sub(reach)..text.bytes.len().min(offset + reach)].fill(true);
        let first = pieces.partition_point(|it| it.span.end <= address.saturating_sub(SHORT_REACH));
        let end = pieces.partition_point(|it| it.span.start < address.saturating_add(SHORT_REACH));
        neighbours.extend(first..end);
    }
    let mut targets = BTreeSet::new();
    let mut add = |address: u64| {
        if is_near.get(address.wrapping_sub(text.start) as usize) == Some(&true) {
            targets.insert(address);
        }
    };

    let mut has_indirect_jumps = false;
    for index in neighbours {
        let code = decode(text, pieces[index].span.clone());
        let code = code.iter().map(|decoded| &decoded.it);
        code.clone().filter(|it| is_direct(it)).map(Instruction::near_branch64).for_each(&mut add);
        if code.clone().any(|it| it.code() == Code::Jmp_rm64) {
            has_indirect_jumps = true;
            code.flat_map(|it| possible_cases(text, it)).for_each(&mut add);
        }
    }
    if has_indirect_jumps {
        text.pointed_to().for_each(&mut add);
    }
    text.function_symbols().map(|(start, _)| start).for_each(&mut add);
    possible_far_targets(text).for_each(&mut add);
    targets
}

/// The address that an instruction names, and where that leads if it is a jump table of either form.
fn possible_cases<'a>(text: &Text<'a, impl ReadRef<'a>>, it: &Instruction) -> Vec<u64> {
    let address = match it.code() {
        Code::Mov_r32_imm32 | Code::Mov_rm64_imm32 | Code::Mov_r64_imm64 => it.immediate(1),
        Code::Lea_r64_m | Code::Jmp_rm64 | Code::Mov_r64_rm64 => it.memory_displacement64(),
        _ => return Vec::new(),
    };
    let (table, span) = (text.data_from(address), text.span());
    let distances = table.as_chunks().0.iter().map(|&entry| i32::from_le_bytes(entry));
    let relative = distances.map(|distance| address.wrapping_add_signed(distance.into()));
    let absolute = table.as_chunks().0.iter().map(|&entry| u64::from_le_bytes(entry));
    let is_code = |case: &u64| span.contains(case);
    relative.take_while(is_code).chain(absolute.take_while(is_code)).chain([address]).collect()
}

/// Of all bytes that could be a call or a jump with a 32-bit distance, as from a function's cold part.
fn possible_far_targets<'a>(text: &Text<'a, impl ReadRef<'a>>) -> impl Iterator<Item = u64> {
    let bytes = text.bytes;
    memchr::memchr3_iter(0xe8, 0xe9, 0x0f, bytes).filter_map(move |start| {
        let field = match bytes[start..] {
            [0x0f, 0x80..=0x8f, ..] => start + 2,
            [0x0f, ..] => return None,
            _ => start + 1,
        };
        let distance = i32::from_le_bytes(*bytes[field..].first_chunk()?);
        Some((text.start + field as u64).wrapping_add_signed(i64::from(distance) + 4))
    })
}

/// The window starts at `taken` or later.
fn site<'a>(
    text: &Text<'a, impl ReadRef<'a>>,
    code: &[Decoded],
    index: usize,
    targets: &BTreeSet<u64>,
    taken: u64,
) -> Site {
    let call = &code[index].it;
    let is_joined = |later: usize| !targets.contains(&code[later].it.ip());
    let most = MOST_MOVED_BYTES as u64;
    let earlier = (0..index).rev().take_while(|&first| {
        let it = &code[first].it;
        let falls_through = goes_on(it) || it.mnemonic() == Mnemonic::Nop;
        // A counting stub may go on after the `pop` of an empty frame.
        let is_free = it.ip() >= taken && it.mnemonic() != Mnemonic::Pop;
        is_joined(first + 1)
            && falls_through
            && is_free
            && can_move(it)
            && call.ip() - it.ip() <= most
    });
    let later = (index + 1..code.len()).take_while(|&last| {
        let (before, it) = (&code[last - 1].it, &code[last].it);
        is_joined(last) && goes_on(before) && can_move(it) && it.next_ip() - call.next_ip() <= most
    });
    // Best is a jump that lies over one instruction alone, which leaves all the others as they were.
    let intact = earlier.clone().find(|&first| code[first].it.len() as u64 >= JUMP_BYTES);
    let firsts = [index].into_iter().chain(earlier);
    let mut spans = firsts.flat_map(|first| {
        [index].into_iter().chain(later.clone()).map(move |last| first..last + 1)
    });
    let is_long_enough = |span: &Range<usize>| {
        code[span.end - 1].it.next_ip() - code[span.start].it.ip() >= JUMP_BYTES
    };
    let span = intact.map(|first| first..index + 1).or_else(|| spans.find(is_long_enough));
    Site {
        address: call.ip(),
        number: code[..index].last().filter(|_| is_joined(index)).and_then(|it| number(&it.it)),
        window: span.filter(|_| call.len() == SYSCALL.len()).map(|span| window(text, &code[span])),
    }
}

/// A short jump would not reach from a trampoline, and a call would return into it.
fn can_move(it: &Instruction) -> bool {
    use Mnemonic::*;
    let is_short_jump = is_direct(it) && (it.len() as u64) < JUMP_BYTES;
    !is_short_jump
        && it.memory_base() != Register::EIP
        && !matches!(
            it.mnemonic(),
            Call | Endbr64 | Hlt | Int | Int3 | Syscall | Ud1 | Ud2 | Xbegin
        )
}

/// What the instruction before a call puts in `%rax`.
fn number(it: &Instruction) -> Option<u32> {
    let is_constant = matches!(it.code(), Code::Mov_r32_imm32 | Code::Mov_rm64_imm32);
    let is_number = is_constant && matches!(it.op0_register(), Register::EAX | Register::RAX);
    is_number.then(|| it.immediate32())
}

fn window<'a>(text: &Text<'a, impl ReadRef<'a>>, code: &[Decoded]) -> Window {
    let span = code[0].it.ip()..code[code.len() - 1].it.next_ip();
    let distances = code.iter().filter_map(|Decoded { it, offsets }| {
        let field = match it.memory_base() {
            Register::RIP => offsets.displacement_offset(),
            _ => is_direct(it).then(|| offsets.immediate_offset())?,
        };
        Some((it.ip() - span.start) as usize + field)
    });
    Window { start: span.start, distances: distances.collect(), bytes: text.at(span).into() }
}
