//! How far an x86-64 function's stack pointer lies below its frame pointer, read from its code.

use iced_x86::Register::{R11, RBP, RSP, SP, SPL};
use iced_x86::{Decoder, DecoderOptions, Instruction, Mnemonic};
use rustc_hash::FxHashMap;

use crate::code::machine::is_direct;

/// `fp - sp`, in bytes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Depth {
    pub least: u64,
    /// How much more it may be, after an alignment or an `alloca`.
    pub slack: u64,
}

/// How the code that ends at a return address got there.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Call {
    /// To this many bytes from the return address.
    Direct(i64),
    /// Through a pointer that lies so far from it.
    Through(i64),
    Indirect,
}

/// Follows a function's instructions in the order of their addresses.
#[derive(Default)]
struct Frame {
    depth: Depth,
    /// Where the prologue leaves it, which is also where the cases of a jump table find it.
    usual: Option<Depth>,
    at_targets: FxHashMap<u64, Depth>,
    /// A large frame is touched page by page, down to an address in r11.
    probe_end: Depth,
    is_probing: bool,
    has_alloca: bool,
}

impl Depth {
    pub const UNKNOWN: Self = Self { least: 0, slack: 256 << 10 };

    fn grown(self, bytes: i64) -> Self {
        Self { least: self.least.saturating_add_signed(bytes), ..self }
    }
}

/// The depth after `code`, which starts a function. `None` if that sets up no frame.
pub fn depth_after(code: &[u8]) -> Option<Depth> {
    let mut frame: Option<Frame> = None;
    for it in Decoder::new(64, code, DecoderOptions::NONE) {
        if (it.mnemonic(), it.op0_register(), it.op1_register()) == (Mnemonic::Mov, RBP, RSP) {
            frame = Some(Frame::default());
        } else if let Some(frame) = &mut frame {
            frame.follow(&it);
        }
    }
    let Frame { depth, usual, has_alloca, .. } = frame?;
    Some(match has_alloca {
        true => Depth { slack: Depth::UNKNOWN.slack, ..usual.unwrap_or(depth) },
        false => Depth { slack: depth.slack.min(Depth::UNKNOWN.slack), ..depth },
    })
}

impl Frame {
    fn follow(&mut self, it: &Instruction) {
        let Self { depth, usual, at_targets, probe_end, is_probing, has_alloca } = self;
        // A jump knows better than the code above, which may end in a call that never returns.
        *depth = at_targets.get(&it.ip()).copied().unwrap_or(*depth);
        let amount = it.try_immediate(1).ok().map(|amount| amount as i64);
        let (base, displacement) = (it.memory_base(), it.memory_displacement64() as i64);
        match (it.mnemonic(), it.op0_register(), amount) {
            (Mnemonic::Push, ..) => *depth = depth.grown(8),
            (Mnemonic::Pop, ..) => *depth = depth.grown(-8),
            (Mnemonic::Sub, RSP, Some(bytes)) => *depth = depth.grown(bytes),
            (Mnemonic::Add, RSP, Some(bytes)) => *depth = depth.grown(bytes.wrapping_neg()),
            (Mnemonic::And, RSP, Some(mask)) => depth.slack += mask.unsigned_abs().min(1 << 32),
            // gcc aligns by clearing a part of the register.
            (_, SPL, _) => depth.slack += 1 << 8,
            (_, SP, _) => depth.slack += 1 << 16,
            (Mnemonic::Lea, RSP, _) if base == RSP => *depth = depth.grown(-displacement),
            (Mnemonic::Sub | Mnemonic::Mov, RSP, _) => *has_alloca |= it.op1_register() != RBP,
            (Mnemonic::Mov, R11, _) if it.op1_register() == RSP => *probe_end = *depth,
            (Mnemonic::Sub, R11, Some(bytes)) => *probe_end = probe_end.grown(bytes),
            (Mnemonic::Lea, R11, _) if base == RSP => *probe_end = depth.grown(-displacement),
            (Mnemonic::Cmp, RSP, _) if it.op1_register() == R11 => {
                (*depth, *is_probing) = (*probe_end, true);
            }
            (Mnemonic::Jne, ..) if *is_probing => *is_probing = false,
            (Mnemonic::Ret | Mnemonic::Jmp | Mnemonic::Ud2, ..) => {
                if is_direct(it) {
                    at_targets.insert(it.near_branch_target(), *depth);
                }
                *depth = *usual.get_or_insert(*depth);
            }
            (Mnemonic::Call, ..) => _ = usual.get_or_insert(*depth),
            _ if is_direct(it) => {
                usual.get_or_insert(*depth);
                at_targets.insert(it.near_branch_target(), *depth);
            }
            _ => {}
        }
    }
}

/// The call that `code` ends with, if any.
pub fn final_call(code: &[u8]) -> Option<Call> {
    // The commonest first, since the end of one instruction can look like another.
    [5, 6, 2, 3, 4, 7].into_iter().find_map(|length| {
        let bytes = code.get(code.len().checked_sub(length)?..)?;
        let it = Decoder::new(64, bytes, DecoderOptions::NONE).decode();
        let distance = |address: u64| (address as i64).wrapping_sub(length as i64);
        (it.mnemonic() == Mnemonic::Call && it.len() == length).then(|| match is_direct(&it) {
            true => Call::Direct(distance(it.near_branch_target())),
            false if it.is_ip_rel_memory_operand() => {
                Call::Through(distance(it.ip_rel_memory_address()))
            }
            false => Call::Indirect,
        })
    })
}

/// Whether `code` starts by jumping elsewhere, as an entry of the PLT does.
pub fn is_trampoline(code: &[u8]) -> bool {
    let mut mnemonics =
        Decoder::new(64, code, DecoderOptions::NONE).into_iter().map(|it| it.mnemonic());
    mnemonics.find(|&it| it != Mnemonic::Endbr64) == Some(Mnemonic::Jmp)
}
