//! Finds each function's call of the counting hook, and the calls whose callee is certain.

use std::ops::Range;

use gprof_analysis::counting::Obstacle;
use iced_x86::{Code as Opcode, Decoder, DecoderOptions, Instruction, OpKind};
use object::{Object, ObjectSymbol, ReadRef};
use rustc_hash::FxHashMap;

use super::image::{Code, Image, Pointer};

/// The program waits while its code is read, and each process gets a copy of it.
const MOST_CODE_MEBIBYTES: u64 = 64;
/// `push %rbp; mov %rsp, %rbp; pop %rbp`
const EMPTY_FRAME: [u8; 5] = [0x55, 0x48, 0x89, 0xe5, 0x5d];
const SANITIZERS: [&[u8]; 5] = [b"__asan_", b"__dfsan_", b"__hwasan_", b"__msan_", b"__tsan_"];

/// A call instruction. All addresses are link-time ones.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Call {
    pub span: Range<u64>,
    /// From the start of the function that it counts, to the end of that one's call of the hook.
    pub entry: Range<u64>,
    pub onward: Onward,
}

/// What is left to do once a call is counted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Onward {
    To(u64),
    Return,
}

/// The calls in one executable segment.
#[derive(Debug, Default)]
pub struct Calls {
    /// A link-time address, less this, is an offset in the file.
    pub file_shift: u64,
    /// Of `__fentry__`, as the first thing that a function does.
    pub fentries: Vec<Call>,
    /// Of `mcount`, which follows the prologue.
    pub mcounts: Vec<Call>,
    /// Of a function in `fentries`.
    pub sites: Vec<Call>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Callee {
    Fentry,
    Mcount,
    At(u64),
}

impl Callee {
    fn named(name: &[u8]) -> Option<Self> {
        match name {
            b"__fentry__" => Some(Self::Fentry),
            b"mcount" | b"_mcount" => Some(Self::Mcount),
            _ => None,
        }
    }
}

/// Whether an ELF file for any machine was compiled with `-pg`.
pub fn imports_hook<'a>(file: impl ReadRef<'a>) -> bool {
    object::File::parse(file).is_ok_and(|elf| {
        let mut imports = elf.dynamic_symbols().filter(ObjectSymbol::is_undefined);
        imports.any(|symbol| symbol.name_bytes().ok().and_then(Callee::named).is_some())
    })
}

impl Calls {
    pub fn find<'a>(file: impl ReadRef<'a>) -> Result<Self, Obstacle> {
        let image = Image::parse(file).ok_or(Obstacle::Architecture)?;
        let names: Vec<_> = image.dynamic_names().collect();
        if names.iter().any(|name| SANITIZERS.iter().any(|prefix| name.starts_with(prefix))) {
            return Err(Obstacle::Sanitizer);
        }
        let code = image.code().max_by_key(|code| code.bytes.len());
        let code = code.ok_or(Obstacle::NothingRecognised)?;
        if code.bytes.len() as u64 > MOST_CODE_MEBIBYTES << 20 {
            return Err(Obstacle::TooMuchCode(MOST_CODE_MEBIBYTES));
        }
        let linkage = [".plt", ".plt.sec", ".plt.got"].map(|name| image.section(name));
        let reader = Reader { code, pointers: image.pointers(), linkage };
        let has_mcount = names.iter().any(|name| Callee::named(name) == Some(Callee::Mcount));
        let calls = reader.survey(&image.functions(), has_mcount);
        let is_empty = calls.fentries.is_empty() && calls.mcounts.is_empty();
        if is_empty { Err(Obstacle::NothingRecognised) } else { Ok(calls) }
    }
}

struct Reader<'a> {
    code: Code<'a>,
    pointers: FxHashMap<u64, Pointer<'a>>,
    /// The procedure linkage tables.
    linkage: [Option<Range<u64>>; 3],
}

impl Reader<'_> {
    /// Only functions that call a hook are read, since those come from a compiler.
    fn survey(&self, functions: &[Range<u64>], has_mcount: bool) -> Calls {
        let file_shift = self.code.start.wrapping_sub(self.code.file_offset);
        let mut calls = Calls { file_shift, ..Calls::default() };
        let mut direct = Vec::new();
        for function in without_overlaps(functions) {
            let first = self.instruction_at(self.code.past_landing_mark(function.start));
            let has_fentry = first.is_some_and(|first| self.callee(&first) == Some(Callee::Fentry));
            let Some(found) = (has_fentry || has_mcount).then(|| self.calls_in(function)).flatten()
            else {
                continue;
            };
            let (hooks, hook) = match has_fentry {
                true => (&mut calls.fentries, Callee::Fentry),
                false => (&mut calls.mcounts, Callee::Mcount),
            };
            let Some((span, _)) = found.iter().find(|(_, callee)| *callee == hook) else {
                continue;
            };
            hooks.push(Call {
                span: span.clone(),
                entry: function.start..span.end,
                onward: Onward::To(span.end),
            });
            direct.extend(found);
        }
        let entry =
            |hook: &Call| (hook.entry.start, (hook.entry.clone(), self.shortcut(hook.span.end)));
        let entries: FxHashMap<_, _> = calls.fentries.iter().map(entry).collect();
        let site = |(span, callee)| match callee {
            Callee::At(start) => {
                entries.get(&start).cloned().map(|(entry, onward)| Call { span, entry, onward })
            }
            _ => None,
        };
        calls.sites = direct.into_iter().filter_map(site).collect();
        calls
    }

    /// `None` unless the function is whole instructions from end to end, and every branch within
    /// it lands on one. Data among the code, from inline assembly, fails that.
    fn calls_in(&self, function: &Range<u64>) -> Option<Vec<(Range<u64>, Callee)>> {
        let bytes = self.code.at(function.clone())?;
        let mut decoder = Decoder::with_ip(64, bytes, function.start, DecoderOptions::NONE);
        let mut is_start = vec![false; bytes.len()];
        let (mut landings, mut calls) = (Vec::new(), Vec::new());
        let mut instruction = Instruction::default();
        while decoder.can_decode() {
            is_start[decoder.position()] = true;
            decoder.decode_out(&mut instruction);
            if instruction.is_invalid() {
                return None;
            }
            if instruction.op0_kind() == OpKind::NearBranch64 {
                landings.push(instruction.near_branch64().wrapping_sub(function.start));
            }
            if let Some(callee) = self.callee(&instruction) {
                calls.push((instruction.ip()..instruction.next_ip(), callee));
            }
        }
        let lands_well = |offset: u64| is_start.get(offset as usize) != Some(&false);
        landings.into_iter().all(lands_well).then_some(calls)
    }

    /// Goes past a function that only returns or jumps on, such as Rust's allocator shims.
    fn shortcut(&self, body: u64) -> Onward {
        let past_frame = body + EMPTY_FRAME.len() as u64;
        let has_frame = self.code.at(body..past_frame) == Some(&EMPTY_FRAME);
        let only =
            self.instruction_at(if has_frame { past_frame } else { body }).unwrap_or_default();
        let target = match (only.code(), self.through_pointer(&only)) {
            (Opcode::Retnq, _) => return Onward::Return,
            (Opcode::Jmp_rel32_64 | Opcode::Jmp_rel8_64, _) => only.near_branch64(),
            (Opcode::Jmp_rm64, Some(Callee::At(target))) => target,
            _ => body,
        };
        Onward::To(if self.code.at(target..target).is_some() { target } else { body })
    }

    /// Of a call with five or six bytes, which the recorder can replace.
    fn callee(&self, call: &Instruction) -> Option<Callee> {
        match (call.code(), call.len()) {
            (Opcode::Call_rel32_64, 5 | 6) => {
                let target = call.near_branch64();
                if !self.linkage.iter().flatten().any(|table| table.contains(&target)) {
                    return Some(Callee::At(target));
                }
                let jump = self.instruction_at(self.code.past_landing_mark(target))?;
                self.through_pointer(&jump).filter(|_| jump.code() == Opcode::Jmp_rm64)
            }
            (Opcode::Call_rm64, 6) => self.through_pointer(call),
            _ => None,
        }
    }

    /// Another file may provide a named function, so of those only the hooks are certain.
    fn through_pointer(&self, branch: &Instruction) -> Option<Callee> {
        let address = branch.is_ip_rel_memory_operand().then(|| branch.ip_rel_memory_address());
        match *self.pointers.get(&address?)? {
            Pointer::Own(address) => Some(Callee::At(address)),
            Pointer::Named(name) => Callee::named(name),
            Pointer::Other => None,
        }
    }

    fn instruction_at(&self, address: u64) -> Option<Instruction> {
        let bytes = self.code.at(address..self.code.start + self.code.bytes.len() as u64)?;
        Some(Decoder::with_ip(64, bytes, address, DecoderOptions::NONE).decode())
    }
}

/// Leaves out those of the sorted `functions` that share bytes with another.
fn without_overlaps(functions: &[Range<u64>]) -> impl Iterator<Item = &Range<u64>> {
    let mut reached = 0;
    functions.iter().enumerate().filter_map(move |(index, function)| {
        let is_alone = function.start >= reached
            && functions.get(index + 1).is_none_or(|next| next.start >= function.end);
        reached = reached.max(function.end);
        is_alone.then_some(function)
    })
}
