//! Moves x86-64 instructions.

use std::ops::Range;

use iced_x86::{Code, Decoder, DecoderOptions, Instruction, Mnemonic};

use super::{Detour, WORD_PLACE};
use crate::code::machine::is_direct;
use crate::shared_memory::layout::ROOM_WITH_A_CALL;

const JUMP: u8 = 0xe9;
const JUMP_BYTES: usize = 5;
/// These two take their operand from a distance that follows.
const PUSH_FROM: [u8; 2] = [0xff, 0x35];
const JUMP_THROUGH: [u8; 2] = [0xff, 0x25];
/// `lea 8(%rsp), %rsp`, which leaves the word in the red zone.
const DROP_WORD: [u8; 5] = [0x48, 0x8d, 0x64, 0x24, 0x08];
/// `call 1f; int3; 1:`
const CALL_ONWARD: [u8; 6] = [0xe8, 1, 0, 0, 0, 0xcc];

/// `code` starts with the function, and may go on past its end. The jump goes at `place`.
pub fn detour(function: &Range<u64>, code: &[u8], place: u64) -> Option<Detour> {
    let from = |address: u64| code.get(usize::try_from(address - function.start).ok()?..);
    let decoder =
        |address| Some(Decoder::with_ip(64, from(address)?, address, DecoderOptions::NONE));
    let first = decoder(place)?.decode();
    let mut detour =
        Detour::at(if first.code() == Code::Endbr64 { first.next_ip() } else { place });
    let (mut instructions, mut has_call) = (decoder(detour.address)?, false);
    while detour.replaced.len() < JUMP_BYTES {
        let it = instructions.decode();
        let is_padding = matches!(it.mnemonic(), Mnemonic::Nop | Mnemonic::Int3);
        if it.is_invalid() || (it.ip() >= function.end && !is_padding) {
            return None;
        }
        let bytes = from(it.ip())?.get(..it.len())?;
        detour.replaced.extend(bytes);
        has_call |= it.mnemonic() == Mnemonic::Call;
        if has_call {
            add_call(&mut detour, &it)?;
        } else {
            let displacement = instructions.get_constant_offsets(&it).displacement_offset();
            add_moved(&mut detour, &it, bytes, displacement)?;
        }
    }
    let resumption = detour.resumption();
    if !has_call {
        add_branch(&mut detour, &[JUMP], resumption);
    }

    let overwritten = detour.address + 1..resumption;
    let mut body = decoder(function.start)?.into_iter().take_while(|it| it.ip() < function.end);
    let is_entered = body.any(|it| is_direct(&it) && overwritten.contains(&it.near_branch64()));
    (!is_entered).then_some(detour)
}

/// A call must return into the function, which has unwind rules. It is long enough to be the last
/// that moves.
///
/// A processor predicts returns by pairing them with calls. After a mere push and jump, it would
/// mispredict the return of every frame on the stack.
fn add_call(detour: &mut Detour, call: &Instruction) -> Option<()> {
    let slot = call.is_ip_rel_memory_operand().then(|| call.ip_rel_memory_address());
    let callee = slot.or(is_direct(call).then(|| call.near_branch64()))?;
    let resumption = detour.resumption();
    if detour.replaced.len() < ROOM_WITH_A_CALL {
        detour.moved.extend(CALL_ONWARD.iter().chain(&DROP_WORD));
        push_word(detour);
        add_branch(detour, if slot.is_some() { &JUMP_THROUGH } else { &[JUMP] }, callee);
        detour.keep_word(resumption);
        return Some(());
    }
    match slot {
        Some(slot) => add_branch(detour, &PUSH_FROM, slot),
        None => push_word(detour),
    }
    detour.moved.extend(DROP_WORD);
    add_branch(detour, &[JUMP], resumption - (ROOM_WITH_A_CALL - JUMP_BYTES) as u64);
    if slot.is_none() {
        detour.keep_word(callee);
    }
    Some(())
}

/// Pushes the address that the moved code will end with.
fn push_word(detour: &mut Detour) {
    detour.moved.extend(PUSH_FROM);
    let distance = WORD_PLACE - (detour.moved.len() + size_of::<u32>());
    detour.moved.extend((distance as u32).to_le_bytes());
}

fn add_moved(
    detour: &mut Detour,
    it: &Instruction,
    bytes: &[u8],
    displacement: usize,
) -> Option<()> {
    match (it.mnemonic(), is_direct(it)) {
        (Mnemonic::Jmp, true) => add_branch(detour, &[JUMP], it.near_branch64()),
        (Mnemonic::Syscall, _) => return None,
        (_, true) => match *bytes {
            [.., 0x0f, opcode @ 0x80..=0x8f, _, _, _, _] | [.., opcode @ 0x70..=0x7f, _] => {
                add_branch(detour, &[0x0f, 0x80 | opcode & 0x0f], it.near_branch64());
            }
            _ => return None,
        },
        (_, false) if it.is_ip_rel_memory_operand() => {
            let after = bytes.get(displacement + size_of::<u32>()..)?;
            // The distance counts from the end of the instruction.
            let target = it.ip_rel_memory_address().wrapping_sub(after.len() as u64);
            add_branch(detour, &bytes[..displacement], target);
            detour.moved.extend(after);
        }
        (_, false) => detour.moved.extend(bytes),
    }
    Some(())
}

/// `opcode`, and the distance from its end to `target`.
fn add_branch(detour: &mut Detour, opcode: &[u8], target: u64) {
    detour.moved.extend(opcode);
    detour.distances |= 1 << detour.moved.len();
    let distance = target.wrapping_sub(detour.here()).wrapping_sub(size_of::<u32>() as u64);
    detour.moved.extend((distance as u32).to_le_bytes());
}

#[cfg(test)]
mod tests {
    use super::*;

    const START: u64 = 0x1000;

    fn detour_of(function: &[u8], padding: &[u8]) -> Option<Detour> {
        detour(&(START..START + function.len() as u64), &[function, padding].concat(), START)
    }

    /// What each moved instruction is, and the address that it refers to.
    fn moved(function: &[u8]) -> Vec<(Mnemonic, u64)> {
        let detour = detour_of(function, &[]).unwrap();
        let target = |it: &Instruction| match is_direct(it) {
            true => it.near_branch64(),
            false => it.memory_displacement64(),
        };
        let decoder = Decoder::with_ip(64, &detour.moved, START, DecoderOptions::NONE);
        decoder.into_iter().map(|it| (it.mnemonic(), target(&it))).collect()
    }

    #[test]
    fn moved_instructions_refer_to_what_they_did() {
        use Mnemonic::{Cmp, Je, Jmp, Test};
        let short_branch = [0x48, 0x85, 0xff, 0x74, 0x20, 0xc3];
        assert_eq!(moved(&short_branch), [(Test, 0), (Je, START + 0x25), (Jmp, START + 5)]);
        let variable_and_immediate = [0x74, 0x20, 0x80, 0x3d, 0, 1, 0, 0, 7, 0xc3];
        let expected = [(Je, START + 0x22), (Cmp, START + 0x109), (Jmp, START + 9)];
        assert_eq!(moved(&variable_and_immediate), expected);
    }

    #[test]
    fn a_moved_call_is_made_from_the_function_if_there_is_room() {
        use Mnemonic::{Jmp, Lea, Push};
        let word = START + WORD_PLACE as u64;
        let direct = [0x55, 0x48, 0x89, 0xe5, 0xe8, 0, 1, 0, 0, 0xc3];
        assert_eq!(moved(&direct)[2..5], [(Push, word), (Lea, 8), (Jmp, START + 5)]);
        let callee = (START + 0x109).to_le_bytes();
        assert_eq!(detour_of(&direct, &[]).unwrap().moved[WORD_PLACE..], callee);
        let indirect = [0x55, 0x48, 0x89, 0xe5, 0xff, 0x15, 0, 1, 0, 0, 0xc3];
        assert_eq!(moved(&indirect)[2..], [(Push, START + 0x10a), (Lea, 8), (Jmp, START + 6)]);
        let cramped = [0x50, 0xe8, 0, 1, 0, 0, 0xc3];
        assert_eq!(moved(&cramped)[3..6], [(Lea, 8), (Push, word), (Jmp, START + 0x106)]);
    }

    #[test]
    fn a_function_without_room_is_refused() {
        assert!(detour_of(&[0xc3], &[0xcc; 4]).is_some());
        assert!(detour_of(&[0xc3], &[0xcc; 3]).is_none());
        assert!(detour_of(&[0xc3], &[0x55; 8]).is_none());
        let loop_from_second_byte = [0x55, 0x48, 0xff, 0xcf, 0x90, 0x75, 0xfa, 0x5d, 0xc3];
        assert!(detour_of(&loop_from_second_byte, &[]).is_none());
    }
}
