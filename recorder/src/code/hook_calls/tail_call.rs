//! Recognises code that only prepares a jump through a slot, as Rust's `__rdl_alloc` does for
//! `malloc`. A stub can do the same itself, and so count that call without looking up its caller.

use std::ops::Range;

use iced_x86::{Code as Opcode, Decoder, DecoderOptions, Instruction, Mnemonic, OpKind, Register};

use crate::code::image::Code;

const MOST_LEAD_BYTES: u64 = 32;
const JUMP_BYTES: u64 = 6;

/// All addresses are link-time ones.
#[derive(Debug, PartialEq, Eq)]
pub struct TailCall {
    /// The instructions before the jump. They do the same at any address, but for one short branch.
    pub lead: Range<u64>,
    /// That branch, with the comparison before it.
    pub branch: Option<Range<u64>>,
    pub slot: u64,
}

impl TailCall {
    pub fn at(start: u64, code: &Code) -> Option<Self> {
        let end = code.start + code.bytes.len() as u64;
        let bytes = code.at(start..end.min(start.saturating_add(MOST_LEAD_BYTES + JUMP_BYTES)))?;
        let (mut branch, mut comparison) = (None, None);
        for it in Decoder::with_ip(64, bytes, start, DecoderOptions::NONE) {
            if it.code() == Opcode::Jmp_rm64 && it.is_ip_rel_memory_operand() {
                let (lead, slot) = (start..it.ip(), it.ip_rel_memory_address());
                return Some(Self { lead, branch, slot });
            }
            if is_short_branch(&it) && branch.is_none() {
                branch = Some(comparison?..it.next_ip());
            } else if !can_run_in_stub(&it) {
                break;
            }
            comparison = matches!(it.mnemonic(), Mnemonic::Cmp | Mnemonic::Test).then(|| it.ip());
        }
        None
    }
}

fn is_short_branch(it: &Instruction) -> bool {
    (Opcode::Jo_rel8_16..=Opcode::Jg_rel8_64).contains(&it.code()) && it.len() == 2
}

/// It cannot fault, and leaves alone the frame and the registers that stubs use.
fn can_run_in_stub(it: &Instruction) -> bool {
    use Mnemonic::*;
    use Register::*;
    let is_plain = matches!(it.mnemonic(), Add | And | Cmp | Mov | Or | Sub | Test | Xor)
        || (Opcode::Seto_rm8..=Opcode::Setg_rm8).contains(&it.code());
    let is_free = |operand| match it.op_kind(operand) {
        OpKind::Register => matches!(
            it.op_register(operand),
            AL | EAX
                | RAX
                | CL
                | ECX
                | RCX
                | DL
                | EDX
                | RDX
                | ESI
                | RSI
                | EDI
                | RDI
                | R8D
                | R8
                | R9D
                | R9
        ),
        _ => it.try_immediate(operand).is_ok(),
    };
    is_plain && (0..it.op_count()).all(is_free)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// `jmp *0x100(%rip)`
    const JUMP: &[u8] = b"\xff\x25\0\x01\0\0";

    fn tail_call(lead: &[u8]) -> Option<TailCall> {
        TailCall::at(0x1000, &Code { start: 0x1000, file_offset: 0, bytes: &[lead, JUMP].concat() })
    }

    #[test]
    fn registers_and_one_branch_may_come_before_the_jump() {
        // cmp $17, %rsi; setb %al; test %al, %al; je +9; mov %rdx, %rdi
        let found = tail_call(b"\x48\x83\xfe\x11\x0f\x92\xc0\x84\xc0\x74\x09\x48\x89\xd7");
        let wanted = TailCall { lead: 0x1000..0x100e, branch: Some(0x1007..0x100b), slot: 0x1114 };
        assert_eq!(found, Some(wanted));
    }

    #[test]
    fn nothing_else_may() {
        for (lead, what) in [
            (&b"\x48\x8b\x3f"[..], "a load"),
            (b"\x48\x83\xc4\x08", "the stack pointer"),
            (b"\x4c\x89\xdf", "%r11"),
            (b"\x84\xc0\x74\x09\x84\xc0\x75\x09", "two branches"),
            (b"\x29\xf7\x74\x09", "a branch whose flags cannot be had again"),
            (b"\x0f\x84\0\x01\0\0", "a long branch"),
            (&b"\x31\xc0".repeat(17), "too much"),
        ] {
            assert_eq!(tail_call(lead), None, "{what}");
        }
    }
}
