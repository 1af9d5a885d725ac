//! Recognises the call instruction before a return address.
//!
//! This is no disassembler: it reads backwards, so other bytes can look like a call. It serves to
//! choose among a few addresses, and to see that a file does not fit a program.

use object::Architecture;

/// Where a call leads.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Call {
    Direct(u64),
    /// Through the pointer stored at this address.
    ThroughSlot(u64),
    Indirect,
}

/// The most bytes that a call takes.
pub(super) const LONGEST: usize = 8;

type Decoder = fn(before: &[u8; LONGEST], return_address: u64) -> Option<Call>;

/// `None` for an instruction set that we do not know.
pub(super) fn decoder(architecture: Architecture, big_endian: bool) -> Option<Decoder> {
    Some(match (architecture, big_endian) {
        (Architecture::X86_64 | Architecture::X86_64_X32, _) => x86_64,
        (Architecture::I386, _) => x86,
        (Architecture::Aarch64, _) => aarch64,
        (Architecture::Arm, false) => |before, end| thumb(before, end).or(arm(before, end)),
        (Architecture::Riscv32 | Architecture::Riscv64, _) => riscv,
        (Architecture::PowerPc | Architecture::PowerPc64, true) => powerpc,
        _ => return None,
    })
}

fn x86_64(before: &[u8; LONGEST], end: u64) -> Option<Call> {
    match before {
        [.., 0xff, 0x15, _, _, _, _] => Some(Call::ThroughSlot(offset(end, last_word(before), 32))),
        _ => x86(before, end),
    }
}

fn x86(before: &[u8; LONGEST], end: u64) -> Option<Call> {
    // The call of `distance(%rax,%rbp,8)` ends as a direct one does.
    let is_indexed = before[1..3] == [0xff, 0x94];
    if before[3] == 0xe8 && !is_indexed && matches!(before[7], 0xf0.. | ..0x10) {
        return Some(Call::Direct(offset(end, last_word(before), 32)));
    }
    // `ff /2`, whose length follows from its addressing mode.
    let is_call_of_length = |length: usize| {
        let [0xff, mode, rest @ ..] = &before[LONGEST - length..] else { return false };
        let (kind, register) = (mode >> 6, mode & 7);
        let has_index = kind != 3 && register == 4;
        let base = if has_index { rest.first().map_or(0, |index| index & 7) } else { register };
        let displacement = match kind {
            0 if base == 5 => 4,
            1 => 1,
            2 => 4,
            _ => 0,
        };
        mode >> 3 & 7 == 2 && rest.len() == usize::from(has_index) + displacement
    };
    (2..=7).any(is_call_of_length).then_some(Call::Indirect)
}

fn aarch64(before: &[u8; LONGEST], end: u64) -> Option<Call> {
    match last_word(before) {
        _ if !end.is_multiple_of(4) => None,
        bl if bl >> 26 == 0b10_0101 => Some(Call::Direct(offset(end.wrapping_sub(4), bl << 2, 28))),
        blr => (blr & 0xfeff_f000 == 0xd63f_0000).then_some(Call::Indirect),
    }
}

fn arm(before: &[u8; LONGEST], end: u64) -> Option<Call> {
    let target = |word: u32| offset(end.wrapping_add(4), word << 2, 26);
    match last_word(before) {
        _ if !end.is_multiple_of(4) => None,
        blx if blx >> 25 == 0b111_1101 => {
            Some(Call::Direct(target(blx) | u64::from(blx >> 23 & 2)))
        }
        bl if bl >> 24 & 0xf == 0b1011 => Some(Call::Direct(target(bl))),
        blx => (blx & 0x0fff_fff0 == 0x012f_ff30).then_some(Call::Indirect),
    }
}

fn thumb(before: &[u8; LONGEST], end: u64) -> Option<Call> {
    let (first, second) = (last_word(before) & 0xffff, last_word(before) >> 16);
    if !end.is_multiple_of(2) {
        return None;
    }
    if first >> 11 != 0b1_1110 || second >> 14 != 0b11 {
        return (second & 0xff87 == 0x4780).then_some(Call::Indirect);
    }
    let sign = first >> 10 & 1;
    let high_bit = |position: u32| (second >> position & 1) ^ sign ^ 1;
    let high_bits = sign << 24 | high_bit(13) << 23 | high_bit(11) << 22;
    let distance = high_bits | (first & 0x3ff) << 12 | (second & 0x7ff) << 1;
    let stays_in_thumb = second >> 12 & 1 == 1;
    Some(Call::Direct(offset(if stays_in_thumb { end } else { end & !3 }, distance, 25)))
}

fn riscv(before: &[u8; LONGEST], end: u64) -> Option<Call> {
    let (earlier, word) = (u64::from_le_bytes(*before) as u32, last_word(before));
    let short = word >> 16;
    let is_short_jalr = short & 0xf07f == 0x9002 && short != 0x9002;
    let is_short_jal = short & 0xe003 == 0x2001;
    match word & 0xfff {
        _ if !end.is_multiple_of(2) => None,
        // `jal ra`
        0x0ef => {
            let middle = word & 0xf_f000 | word >> 9 & 0x800;
            let distance = word >> 11 & 0x10_0000 | middle | word >> 20 & 0x7fe;
            Some(Call::Direct(offset(end.wrapping_sub(4), distance, 21)))
        }
        // `jalr ra`, after `auipc ra` or alone
        0x0e7 if earlier & 0xfff == 0x097 => {
            let page = offset(end.wrapping_sub(8), earlier & !0xfff, 32);
            Some(Call::Direct(offset(page, word >> 20, 12)))
        }
        0x0e7 => Some(Call::Indirect),
        _ => (is_short_jalr || is_short_jal).then_some(Call::Indirect),
    }
}

fn powerpc(before: &[u8; LONGEST], end: u64) -> Option<Call> {
    match last_word(before).swap_bytes() {
        _ if !end.is_multiple_of(4) => None,
        bl if bl & 0xfc00_0003 == 0x4800_0001 => {
            Some(Call::Direct(offset(end.wrapping_sub(4), bl & !3, 26)))
        }
        bctrl_or_blrl => (bctrl_or_blrl & 0xfc00_03ff == 0x4c00_0021).then_some(Call::Indirect),
    }
}

fn last_word(before: &[u8; LONGEST]) -> u32 {
    (u64::from_le_bytes(*before) >> 32) as u32
}

/// `base` plus the signed number in the low `bits` of `field`.
fn offset(base: u64, field: u32, bits: u32) -> u64 {
    base.wrapping_add_signed(i64::from((field << (32 - bits)) as i32 >> (32 - bits)))
}
