//! Turns a thread's registers and stack into frames.

mod epilogue;
mod frame_record;
mod machine_code;
mod prologue;
mod recursion;
mod scan;
pub mod tables;

use std::cell::OnceCell;
use std::ops::RangeInclusive;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use gprof_analysis::events::Address;
use object::{Object, ObjectSymbol, ReadCache};

use crate::code::files::{Files, GENERATED, LEFT_OUT, Mapping, RECORDER, VDSO, place};
use crate::code::machine::Machine;
use crate::shared_memory::layout::Sample;
use frame_record::{FrameRecords, Searched};
use machine_code::MachineCode;
use recursion::Recursion;
use scan::Seen;
use tables::{ADDRESS_MASK, Registers, UNKNOWN, UnwindTables};

/// More than a sample can hold, so that only a loop in a damaged stack gets this far.
const MOST_FRAMES: usize = 16_384;
/// The length of the code that returns from a signal handler.
const SIGNAL_RETURN_BYTES: u64 = 9;
/// Where the frame of `runtime/guard/` has the number of its system call, after four registers.
pub const GUARDED_NUMBER: u64 = 32;

/// The memory of a thread's stack, as far as it can be had.
pub trait Stack {
    fn read(&self, address: u64) -> Option<u64>;

    /// What the recorder found where the memory ends.
    fn beyond(&self) -> Beyond<'_> {
        Beyond::default()
    }
}

/// Return addresses, among which 0 stands for a gap.
#[derive(Default)]
pub struct Beyond<'a> {
    /// The frame that they go on from: its stack pointer, or on AArch64 its frame pointer.
    frame: u64,
    words: &'a [AtomicU64],
}

impl Beyond<'_> {
    /// The gap and the outermost frames, which belong above any others.
    fn outermost(&self) -> &[AtomicU64] {
        let gap = self.words.iter().position(|word| word.load(Relaxed) == 0);
        gap.map_or(&[], |gap| &self.words[gap..])
    }
}

/// What a sample holds of a thread's stack.
struct Copied<'a> {
    sample: &'a Sample,
    start: u64,
    words: &'a [AtomicU64],
}

impl<'a> Copied<'a> {
    fn of(sample: &'a Sample) -> Self {
        let words = sample.stack.get(..sample.stack_words.load(Relaxed) as usize);
        Self { sample, start: sample.stack_start.load(Relaxed), words: words.unwrap_or_default() }
    }
}

impl Stack for Copied<'_> {
    fn read(&self, address: u64) -> Option<u64> {
        let index = usize::try_from(address.wrapping_sub(self.start) / 8).ok()?;
        self.words.get(index).map(|word| word.load(Relaxed)).filter(|_| address.is_multiple_of(8))
    }

    fn beyond(&self) -> Beyond<'_> {
        let words = self.sample.outer.get(..self.sample.outer_count.load(Relaxed) as usize);
        Beyond { frame: self.sample.outer_frame.load(Relaxed), words: words.unwrap_or_default() }
    }
}

impl dyn Stack + '_ {
    /// One step by the frame pointer, for where the DWARF rules need more than was copied.
    fn follow_frame_pointer(&self, now: Registers) -> Option<Registers> {
        let sp = now.fp.checked_add(16).filter(|&sp| sp > now.sp)?;
        let pc = self.read(now.fp + 8)? & ADDRESS_MASK;
        Some(Registers { pc, sp, fp: self.read(now.fp)?, lr: pc, was_interrupted: false })
    }

    /// One step out of x86-64 code that has only its return address on the stack.
    fn return_at_once(&self, now: Registers) -> Option<Registers> {
        let (pc, sp) = (self.read(now.sp)?, now.sp.checked_add(8)?);
        Some(Registers { pc, sp, lr: pc, was_interrupted: false, ..now })
    }

    /// The registers that the guard of a system call keeps at `sp`.
    fn guarded(&self, sp: u64) -> Option<Registers> {
        let read = |index: u64| self.read(sp.checked_add(8 * index)?);
        let (pc, sp, fp, lr) = (read(0)?, read(1)?, read(2)?, read(3)?);
        Some(Registers { pc, sp, fp, lr, was_interrupted: true })
    }

    /// The registers that the kernel saved at `sp` when it called a signal handler.
    fn interrupted(&self, machine: Machine, sp: u64) -> Option<Registers> {
        let (registers, [pc, new_sp, fp, lr]) = match machine {
            Machine::X86_64 => (40, [16, 15, 10, 16]),
            Machine::Aarch64 => (128 + 176 + 8, [32, 31, 29, 30]),
        };
        let read = |index: u64| self.read(sp.checked_add(registers + 8 * index)?);
        let (pc, sp, fp, lr) = (read(pc)?, read(new_sp)?, read(fp)?, read(lr)?);
        Some(Registers { pc, sp, fp, lr, was_interrupted: true })
    }
}

/// A stack, and all that says what its words point to.
#[derive(Clone, Copy)]
struct Space<'a> {
    stack: &'a dyn Stack,
    signal_return: u64,
    mappings: &'a [Mapping],
    files: &'a Files,
}

#[derive(Default)]
struct Walk {
    frames: Vec<Address>,
    /// Of each frame that a step has led to.
    stack_pointers: Vec<u64>,
    is_at_root: bool,
}

pub struct Unwinder {
    machine: Machine,
    tables: UnwindTables,
    code: MachineCode,
    frame_records: FrameRecords,
    seen: Seen,
    recursion: Recursion<Address>,
    guarded_call: OnceCell<Option<RangeInclusive<u64>>>,
}

impl Unwinder {
    pub fn new(machine: Machine) -> Self {
        Self {
            machine,
            tables: UnwindTables::new(machine),
            code: MachineCode::default(),
            frame_records: FrameRecords::default(),
            seen: Seen::default(),
            recursion: Recursion::new(),
            guarded_call: OnceCell::new(),
        }
    }

    /// The program's frames, innermost first; `None` if the recorder itself was running.
    pub fn frames(&mut self, sample: &Sample, files: &Files) -> Option<Vec<Address>> {
        let numbers = sample.modules.iter().take(sample.module_count.load(Relaxed) as usize);
        let mappings: Vec<_> =
            numbers.filter_map(|number| files.mapping(number.load(Relaxed))).collect();
        let [pc, sp, fp, lr] =
            [&sample.pc, &sample.sp, &sample.fp, &sample.lr].map(|word| word.load(Relaxed));
        let start = Registers { pc, sp, fp, lr, was_interrupted: true };
        let signal_return = sample.signal_return.load(Relaxed);
        self.unwind(start, signal_return, &Copied::of(sample), &mappings, files)
    }

    /// The same for any stack. `signal_return` is where the process's signal handlers return to.
    pub fn unwind(
        &mut self,
        start: Registers,
        signal_return: u64,
        stack: &dyn Stack,
        mappings: &[Mapping],
        files: &Files,
    ) -> Option<Vec<Address>> {
        let innermost = place(mappings, start.pc);
        let is_ours = innermost.module == RECORDER && !self.is_guarded_call(innermost, files);
        if is_ours || is_in_prefix_stub(innermost, files) {
            return None;
        }
        let space = Space { stack, signal_return, mappings, files };
        let mut walk = self.walk(start, space);
        self.recover_callers(&mut walk, space);
        Some(self.recursion.tame(tidied(walk.frames), |frame| self.tables.function_of(frame)))
    }

    /// Whether the recorder is making a system call of the program's there.
    fn is_guarded_call(&self, place: Address, files: &Files) -> bool {
        let find = || {
            let file = ReadCache::new(files.list[RECORDER].open()?);
            let library = object::File::parse(&file).ok()?;
            let address = |name| library.symbol_by_name(name).map(|symbol| symbol.address());
            Some(address("guarded_call")?..=address("guarded_call_end")?)
        };
        place.module == RECORDER
            && self
                .guarded_call
                .get_or_init(find)
                .as_ref()
                .is_some_and(|it| it.contains(&place.in_module))
    }

    fn walk(&mut self, start: Registers, space: Space) -> Walk {
        let Space { stack, signal_return, mappings, files } = space;
        let mut next = Some(start);
        let mut rules_hold = true;
        let mut walk = Walk::default();
        let Walk { frames, stack_pointers, is_at_root } = &mut walk;
        while let Some(now) = next.filter(|now| now.pc != 0 && frames.len() < MOST_FRAMES) {
            let here = place(mappings, now.pc - u64::from(!now.was_interrupted));
            if now.was_interrupted && is_in_prefix_stub(here, files) {
                next = stack.return_at_once(now);
                continue;
            }
            // A return thunk takes no stack, so its caller's rules hold as they are.
            let behind = files.return_sites.behind(here).filter(|_| !now.was_interrupted);
            let here = behind.unwrap_or(here);
            frames.push(here);
            stack_pointers.push(now.sp);
            if now.pc.wrapping_sub(signal_return) < SIGNAL_RETURN_BYTES {
                next = stack.interrupted(self.machine, now.sp);
                continue;
            }
            if self.is_guarded_call(here, files) {
                next = stack.guarded(now.sp);
                continue;
            }
            let is_x86_64 = self.machine == Machine::X86_64;
            let beyond = stack.beyond();
            let is_last =
                !beyond.words.is_empty() && beyond.frame == if is_x86_64 { now.sp } else { now.fp };
            // On AArch64, a function without a frame has its caller's frame pointer.
            if is_last && (is_x86_64 || !now.was_interrupted) {
                frames.extend(self.outer_frames(beyond.words, mappings, files));
                break;
            }
            rules_hold &= match here.module {
                VDSO if Some(self.machine) == Machine::HOST => self.tables.load(VDSO, tables::vdso),
                file => self.tables.load(file, || files.list[file].open()),
            };
            // No real stack lies this high, and the unwinder's sums must not overflow.
            let now =
                Registers { fp: now.fp.min(ADDRESS_MASK << 8), sp: now.sp & ADDRESS_MASK, ..now };
            let read = |address| stack.read(address).ok_or(());
            let step = rules_hold.then(|| self.tables.step(here, now, read).ok()).flatten();
            // After a step by the frame pointer, AArch64's stack pointer is no longer known.
            rules_hold = step.is_some() || is_x86_64;
            *is_at_root = matches!(step, Some(None));
            next = step.unwrap_or_else(|| {
                let fp = self.frame_pointer(now, space)?;
                stack.follow_frame_pointer(Registers { fp, ..now })
            });
            if next.is_none() && (step.is_none() || is_last) {
                let beyond = stack.beyond();
                let words = if is_last { beyond.words } else { beyond.outermost() };
                frames.extend(self.outer_frames(words, mappings, files));
            }
        }
        walk
    }

    fn frame_pointer(&mut self, now: Registers, space: Space) -> Option<u64> {
        if now.fp != UNKNOWN {
            return Some(now.fp);
        }
        // It may have no frame record, and a search would find a stale one.
        if self.can_scan() && place(space.mappings, now.pc).module == GENERATED {
            return None;
        }
        self.frame_records.find(now, &Searched { space, tables: &self.tables, code: &self.code })
    }

    fn outer_frames(
        &mut self,
        words: &[AtomicU64],
        mappings: &[Mapping],
        files: &Files,
    ) -> Vec<Address> {
        let frame = |word: &AtomicU64| {
            let frame = match word.load(Relaxed) {
                0 => Address { module: LEFT_OUT, in_module: 0 },
                return_address => files.return_sites.restored(place(mappings, return_address - 1)),
            };
            self.tables.load(frame.module, || files.list[frame.module].open());
            frame
        };
        words.iter().map(frame).collect()
    }
}

/// Such a stub lies among the program's code, where no unwind rule covers it.
fn is_in_prefix_stub(place: Address, files: &Files) -> bool {
    files.list[place.module].is_in_prefix(place.in_module)
}

/// The frames of a walk that are the program's, with code that is in no file as one frame.
pub fn tidied(mut frames: Vec<Address>) -> Vec<Address> {
    frames.retain(|frame| frame.module != RECORDER);
    for frame in frames.iter_mut().filter(|frame| frame.module == VDSO) {
        frame.in_module = 0;
    }
    frames.dedup_by(|outer, inner| outer == inner && inner.module == GENERATED);
    // A walk that has gone astray ends in words that are no code at all.
    if frames.len() > 1 {
        frames.pop_if(|frame| frame.module == GENERATED);
    }
    frames
}
