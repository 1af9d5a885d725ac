//! Reads how a function's machine code can leave it: by returning, or by a jump.

use iced_x86::{Decoder, DecoderOptions, Mnemonic, OpKind, Register};

use crate::symbols::Call;

/// What one span of code does besides calling.
#[derive(Debug, Default, PartialEq)]
pub(super) struct Exits {
    /// Each with its own address. Direct ones within the code are among them, switches are not.
    pub jumps: Vec<(u64, Call)>,
    pub returns: bool,
}

/// Tells a tail call through a pointer from a switch or a computed `goto`. The first comes after
/// the epilogue, and a switch adds its table's entry to a base.
struct Flow<Register> {
    has_frame: bool,
    is_past_epilogue: bool,
    /// The register that holds the latest sum of two others.
    sum: Option<Register>,
}

impl<Register: PartialEq> Flow<Register> {
    fn new() -> Self {
        Self { has_frame: false, is_past_epilogue: false, sum: None }
    }

    fn can_leave_through(&self, register: Register) -> bool {
        self.sum != Some(register) && (self.is_past_epilogue || !self.has_frame)
    }

    fn end_block(&mut self) {
        (self.is_past_epilogue, self.sum) = (false, None);
    }
}

/// `word_at` reads the tables of code that is not position-independent.
pub(super) fn x86_64(code: &[u8], start: u64, word_at: impl Fn(u64) -> Option<u64>) -> Exits {
    let (mut exits, mut flow) = (Exits::default(), Flow::new());
    let is_inside = |address: u64| (1..code.len() as u64).contains(&address.wrapping_sub(start));
    for instruction in Decoder::with_ip(64, code, start, DecoderOptions::NONE) {
        let (mnemonic, register) = (instruction.mnemonic(), instruction.op0_register());
        let mut jump = |to| exits.jumps.push((instruction.ip(), to));
        match mnemonic {
            Mnemonic::Call => {}
            _ if instruction.op0_kind() == OpKind::NearBranch64 => {
                jump(Call::Direct(instruction.near_branch64()));
            }
            Mnemonic::Jmp if instruction.is_ip_rel_memory_operand() => {
                jump(Call::ThroughSlot(instruction.ip_rel_memory_address()));
            }
            Mnemonic::Jmp => {
                let is_table = instruction.op0_kind() == OpKind::Memory
                    && instruction.memory_base() == Register::None
                    && word_at(instruction.memory_displacement64()).is_some_and(is_inside);
                if !is_table && flow.can_leave_through(register) {
                    jump(Call::Indirect);
                }
            }
            Mnemonic::Ret => exits.returns = true,
            Mnemonic::Push => flow.has_frame = true,
            Mnemonic::Pop | Mnemonic::Leave => flow.is_past_epilogue = true,
            Mnemonic::Add if register == Register::RSP => flow.is_past_epilogue = true,
            Mnemonic::Add if ![register, instruction.op1_register()].contains(&Register::None) => {
                flow.sum = Some(register);
            }
            _ => _ = flow.sum.take_if(|sum| *sum == register),
        }
        if matches!(mnemonic, Mnemonic::Call | Mnemonic::Jmp | Mnemonic::Ret) {
            flow.end_block();
        }
    }
    exits
}

pub(super) fn aarch64(code: &[u8], start: u64) -> Exits {
    const LINK: u32 = 30;
    let (mut exits, mut flow) = (Exits::default(), Flow::new());
    // What `adrp` and the `ldr` after it left in their registers, as in an entry of the PLT.
    let (mut page, mut slot) = (None, None);
    for (index, word) in code.as_chunks().0.iter().copied().map(u32::from_le_bytes).enumerate() {
        let here = start.wrapping_add(4 * index as u64);
        let field =
            |low: u32, bits: u32| i64::from((word << (32 - low - bits)) as i32 >> (32 - bits));
        let direct = |low, bits| Call::Direct(here.wrapping_add_signed(4 * field(low, bits)));
        let (first, base, second) = (word & 31, word >> 5 & 31, word >> 10 & 31);
        let value_of = |known: Option<(u32, u64)>| known.filter(|it| it.0 == base).map(|it| it.1);
        let mut jump = |to| exits.jumps.push((here, to));
        match word {
            // `b`
            _ if word >> 26 == 0b00_0101 => jump(direct(0, 26)),
            // `b.cond`, `cbz` and `cbnz`
            _ if word >> 24 == 0x54 || word >> 25 & 0x3f == 0b01_1010 => jump(direct(5, 19)),
            // `tbz` and `tbnz`
            _ if word >> 25 & 0x3f == 0b01_1011 => jump(direct(5, 14)),
            // `br`, with or without pointer authentication
            _ if word & 0xfeff_f000 == 0xd61f_0000 => match value_of(slot) {
                Some(slot) => jump(Call::ThroughSlot(slot)),
                None if flow.can_leave_through(base) => jump(Call::Indirect),
                None => {}
            },
            // `ret`
            _ if word & 0xffff_f000 == 0xd65f_0000 => exits.returns = true,
            // `stp` or `ldp` of the link register
            _ if word & 0xfe00_0000 == 0xa800_0000 && [first, second].contains(&LINK) => {
                flow.has_frame = true;
                flow.is_past_epilogue = word >> 22 & 1 == 1;
            }
            // `adrp`
            _ if word & 0x9f00_0000 == 0x9000_0000 => {
                let pages = field(5, 19) << 2 | i64::from(word >> 29 & 3);
                page = Some((first, (here & !0xfff).wrapping_add_signed(pages << 12)));
            }
            // `add` of two registers
            _ if word >> 24 == 0x8b => flow.sum = Some(first),
            _ => {
                let is_load = word >> 22 == 0x3e5;
                let loaded = value_of(page).filter(|_| is_load);
                let loaded = loaded.map(|page| (first, page | u64::from(word >> 10 & 0xfff) << 3));
                slot = loaded.or(slot.filter(|slot| slot.0 != first));
                page = page.filter(|page| page.0 != first);
                flow.sum.take_if(|sum| *sum == first);
            }
        }
        // Any branch that has no condition.
        if word >> 26 & 0x1f == 0b101 || word >> 25 == 0x6b {
            (page, slot) = (None, None);
            flow.end_block();
        }
    }
    exits
}

#[cfg(test)]
mod tests {
    use super::*;

    fn targets(exits: Exits) -> Vec<Call> {
        exits.jumps.into_iter().map(|(_, target)| target).collect()
    }

    #[test]
    fn a_switch_or_a_computed_goto_is_no_tail_call_on_x86_64() {
        let jumps = |code: &[u8]| targets(x86_64(code, 0x1000, |_| Some(0x1002)));
        // add %rdx,%rax; jmp *%rax
        assert_eq!(jumps(&[0x48, 0x01, 0xd0, 0xff, 0xe0]), []);
        // jmp *0x2000(,%rax,8)
        assert_eq!(jumps(&[0xff, 0x24, 0xc5, 0, 0x20, 0, 0]), []);
        // push %rbp; jmp *%rax
        assert_eq!(jumps(&[0x55, 0xff, 0xe0]), []);
        // push %rbp; pop %rbp; jmp *%rax
        assert_eq!(jumps(&[0x55, 0x5d, 0xff, 0xe0]), [Call::Indirect]);
        // add %rdx,%rax; mov (%rax),%rax; jmp *%rax
        assert_eq!(jumps(&[0x48, 0x01, 0xd0, 0x48, 0x8b, 0, 0xff, 0xe0]), [Call::Indirect]);
    }

    #[test]
    fn a_switch_is_no_tail_call_on_aarch64_and_the_plt_has_a_slot() {
        let jumps = |words: &[u32]| {
            let code = Vec::from_iter(words.iter().flat_map(|word| word.to_le_bytes()));
            targets(aarch64(&code, 0x1000))
        };
        // add x0, x1, w0, sxtb #2; br x0
        assert_eq!(jumps(&[0x8b20_8820, 0xd61f_0000]), []);
        // stp x29, x30, [sp, #-16]!; br x16
        assert_eq!(jumps(&[0xa9bf_7bfd, 0xd61f_0200]), []);
        // The same, with ldp x29, x30, [sp], #16 between
        assert_eq!(jumps(&[0xa9bf_7bfd, 0xa8c1_7bfd, 0xd61f_0200]), [Call::Indirect]);
        // adrp x16, 0x21000; ldr x17, [x16, #8]; add x16, x16, #8; br x17
        let plt = [0x9000_0110, 0xf940_0611, 0x9100_2210, 0xd61f_0220];
        assert_eq!(jumps(&plt), [Call::ThroughSlot(0x21008)]);
        // b .-8
        assert_eq!(jumps(&[0x17ff_fffe]), [Call::Direct(0xff8)]);
    }
}
