//! Finds each function's call of the counting hook.

mod tail_call;

use std::ops::Range;

use gprof_analysis::events::counting::Obstacle;
use gprof_analysis::symbols::Hook;
use iced_x86::{Code as Opcode, Decoder, DecoderOptions, Instruction, Register};
use object::{Object, ObjectSymbol, ReadRef};
use rustc_hash::FxHashMap;

use self::tail_call::TailCall;
use super::image::{Code, FENTRY_POINTER_SECTION, Image, Pointer};
use crate::shared_memory::layout::PREFIX_BYTES;

const PREFIX: [u8; PREFIX_BYTES] = [0x90; PREFIX_BYTES];
/// `push %rbp; mov %rsp, %rbp; pop %rbp`
const EMPTY_FRAME: [u8; 5] = [0x55, 0x48, 0x89, 0xe5, 0x5d];
const SANITIZERS: [&[u8]; 5] = [b"__asan_", b"__dfsan_", b"__hwasan_", b"__msan_", b"__tsan_"];

/// A function that calls the hook. All addresses are link-time ones.
#[derive(Debug)]
pub struct Function {
    pub span: Range<u64>,
    /// Its entry in the global offset table, if that can lead nowhere else.
    pub pointer: Option<u64>,
    /// Its call of the hook.
    pub hook: Range<u64>,
    /// Whether that comes first of all, after a prefix of nops that the compiler has left for a stub.
    pub has_prefix: bool,
    /// Whether it is `mcount`, which follows the prologue. `__fentry__` comes first of all.
    pub has_frame: bool,
    pub onward: Onward,
    /// What the code that it goes on to does, if that is hardly more than a jump into another file.
    pub tail_call: Option<TailCall>,
}

/// What is left to do once a call is counted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Onward {
    To(u64),
    Return,
}

/// The functions in one executable segment that call the hook, in the order of their addresses.
/// There may be none: its calls into libraries still get stubs.
#[derive(Debug)]
pub struct HookCalls {
    /// All of it, since prebuilt code such as Rust's standard library calls those functions too.
    pub segment: Range<u64>,
    /// A link-time address, less this, is an offset in the file.
    pub file_shift: u64,
    pub functions: Vec<Function>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Callee {
    Hook(Hook),
    At(u64),
}

/// Whether an ELF file for any machine was compiled with `-pg`.
pub fn imports_hook<'a>(file: impl ReadRef<'a>) -> bool {
    object::File::parse(file).is_ok_and(|elf| {
        let mut imports = elf.dynamic_symbols().filter(ObjectSymbol::is_undefined);
        imports.any(|symbol| symbol.name_bytes().ok().and_then(Hook::named).is_some())
            || elf.section_by_name(Hook::SECTION).is_some()
    })
}

impl HookCalls {
    pub fn find<'a>(file: impl ReadRef<'a>, most_mebibytes: u64) -> Result<Self, Obstacle> {
        let image = Image::parse(file).ok_or(Obstacle::Architecture)?;
        let names: Vec<_> = image.dynamic_names().collect();
        if names.iter().any(|name| SANITIZERS.iter().any(|prefix| name.starts_with(prefix))) {
            return Err(Obstacle::Sanitizer);
        }
        let code = image.code().max_by_key(|code| code.bytes.len());
        let code = code.ok_or(Obstacle::NothingRecognised)?;
        if code.bytes.len() as u64 > most_mebibytes << 20 {
            return Err(Obstacle::TooMuchCode(most_mebibytes));
        }
        let linkage = [".plt", ".plt.sec", ".plt.got"].map(|name| image.section(name));
        let mut pointers = image.pointers();
        if let Some(pointer) = image.section(FENTRY_POINTER_SECTION) {
            pointers.insert(pointer.start, Pointer::Named(b"__fentry__"));
        }
        let own_hooks = image.own_hooks();
        let has_mcount = !own_hooks.is_empty()
            || names.iter().any(|name| Hook::named(name) == Some(Hook::Mcount));
        let reader = Reader { code, pointers, own_hooks, linkage };
        Ok(reader.survey(&image.functions(), has_mcount))
    }
}

struct Reader<'a> {
    code: Code<'a>,
    pointers: FxHashMap<u64, Pointer<'a>>,
    /// Those of the linked runtime, which lead on to the recorder's.
    own_hooks: FxHashMap<u64, Hook>,
    /// The procedure linkage tables.
    linkage: [Option<Range<u64>>; 3],
}

impl Reader<'_> {
    fn survey(&self, spans: &[Range<u64>], has_mcount: bool) -> HookCalls {
        let own = |(&address, pointer): (&u64, &Pointer)| match *pointer {
            Pointer::Own(target) => Some((target, address)),
            _ => None,
        };
        let pointers: FxHashMap<_, _> = self.pointers.iter().filter_map(own).collect();
        let read = |span: &Range<u64>| {
            let fentry = self.fentry_call(span);
            let onward = fentry.as_ref().map(|hook| self.shortcut(hook.end));
            let tail_call = match onward {
                Some(Onward::To(start)) => TailCall::at(start, &self.code),
                _ => None,
            };
            let is_import =
                |it: &TailCall| matches!(self.pointers.get(&it.slot), Some(Pointer::Named(_)));
            let hook = fentry.or_else(|| has_mcount.then(|| self.mcount_call(span))?)?;
            Some(Function {
                span: span.clone(),
                pointer: pointers.get(&span.start).copied(),
                has_prefix: hook.start == span.start && self.has_prefix(span.start, spans),
                has_frame: onward.is_none(),
                onward: onward.unwrap_or(Onward::To(hook.end)),
                tail_call: tail_call.filter(is_import),
                hook,
            })
        };
        let functions =
            without_overlaps(spans).filter(|&span| self.code.at(span.clone()).is_some());
        let file_shift = self.code.start.wrapping_sub(self.code.file_offset);
        let segment = self.code.start..self.code.start + self.code.bytes.len() as u64;
        HookCalls { segment, file_shift, functions: functions.filter_map(read).collect() }
    }

    fn has_prefix(&self, function: u64, spans: &[Range<u64>]) -> bool {
        let start = function.wrapping_sub(PREFIX_BYTES as u64);
        let earlier = || spans[..spans.partition_point(|it| it.start < function)].last();
        self.code.at(start..function) == Some(&PREFIX) && earlier().is_none_or(|it| it.end <= start)
    }

    fn fentry_call(&self, function: &Range<u64>) -> Option<Range<u64>> {
        let mut first = self.instruction_at(self.code.past_landing_mark(function.start))?;
        // mold 1 pads a call in this way when it makes it a direct one.
        if first.code() == Opcode::Nopd {
            first = self.instruction_at(first.next_ip())?;
        }
        let is_hook = self.callee(&first) == Some(Callee::Hook(Hook::Fentry))
            && first.next_ip() <= function.end;
        is_hook.then(|| first.ip()..first.next_ip())
    }

    /// Data among the code could pass for one, but the recorder changes only calls that have run.
    fn mcount_call(&self, function: &Range<u64>) -> Option<Range<u64>> {
        let bytes = self.code.at(function.clone())?;
        let decoder = Decoder::with_ip(64, bytes, function.start, DecoderOptions::NONE);
        let mut instructions = decoder.into_iter().take_while(|it| !it.is_invalid());
        let call = instructions.find(|it| self.callee(it) == Some(Callee::Hook(Hook::Mcount)))?;
        Some(call.ip()..call.next_ip())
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
            (Opcode::Jmp_rm64, _) => only.ip(),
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
                    return Some(self.at(target));
                }
                let mut jump = self.instruction_at(self.code.past_landing_mark(target))?;
                // mold puts the entry's index there, for lazy binding.
                if jump.code() == Opcode::Mov_r32_imm32 && jump.op0_register() == Register::R11D {
                    jump = self.instruction_at(jump.next_ip())?;
                }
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
            Pointer::Own(address) => Some(self.at(address)),
            Pointer::Named(name) => Hook::named(name).map(Callee::Hook),
            Pointer::Other => None,
        }
    }

    fn at(&self, address: u64) -> Callee {
        self.own_hooks.get(&address).map_or(Callee::At(address), |&hook| Callee::Hook(hook))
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
