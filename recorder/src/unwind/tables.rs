//! One step up a stack, by the DWARF rules of the file that the code is in.

use std::fs::File;
use std::io::Cursor;
use std::os::unix::fs::FileExt;

use framehop::aarch64::{CacheAarch64, PtrAuthMask, UnwindRegsAarch64, UnwinderAarch64};
use framehop::x86_64::{CacheX86_64, UnwindRegsX86_64, UnwinderX86_64};
use framehop::{ExplicitModuleSectionInfo, FrameAddress, Module, Unwinder};
use gimli::{BaseAddresses, EhFrameHdr, LittleEndian};
use gprof_analysis::events::Address;
use gprof_analysis::symbols::UnwindEntry;
use object::read::ReadCacheOps;
use object::{Object, ObjectSection, ReadCache};
use rustc_hash::FxHashMap;

use super::epilogue::Epilogues;
use crate::code::machine::Machine;
use crate::process::maps::{self, Region};

/// What is left of an AArch64 return address without its authentication code.
pub const ADDRESS_MASK: u64 = (1 << 48) - 1;

/// The unwinder sees each file once, at a made-up address, so that all processes share its work.
const FILE_SPACING: u64 = 1 << 32;

/// Stands for a register whose value is not known. No step can be taken with it.
pub const UNKNOWN: u64 = 8;

#[derive(Clone, Copy, Debug)]
pub struct Registers {
    pub pc: u64,
    pub sp: u64,
    pub fp: u64,
    pub lr: u64,
    /// Whether `pc` is the next instruction to run, rather than a return address.
    pub was_interrupted: bool,
}

enum Rules {
    X86_64(UnwinderX86_64<Vec<u8>>, CacheX86_64),
    Aarch64(UnwinderAarch64<Vec<u8>>, CacheAarch64),
}

pub struct UnwindTables {
    rules: Rules,
    has_rules: FxHashMap<usize, bool>,
    /// For each file, the sorted first addresses of its functions.
    function_starts: FxHashMap<usize, Vec<u64>>,
    /// For the files whose C library may have no rules.
    epilogues: FxHashMap<usize, Epilogues>,
}

impl UnwindTables {
    pub fn new(machine: Machine) -> Self {
        let rules = match machine {
            Machine::X86_64 => Rules::X86_64(UnwinderX86_64::new(), CacheX86_64::new()),
            Machine::Aarch64 => Rules::Aarch64(UnwinderAarch64::new(), CacheAarch64::new()),
        };
        let (has_rules, function_starts, epilogues) = Default::default();
        Self { rules, has_rules, function_starts, epilogues }
    }

    /// Reads a file's rules the first time, and tells whether it has any.
    pub fn load<R: ReadCacheOps>(&mut self, file: usize, open: impl FnOnce() -> Option<R>) -> bool {
        if let Some(&has_rules) = self.has_rules.get(&file) {
            return has_rules;
        }
        let sections = open().and_then(read_sections);
        self.has_rules.insert(file, sections.is_some());
        let Some((sections, epilogues)) = sections else { return false };
        self.epilogues.extend(epilogues.map(|epilogues| (file, epilogues)));
        self.function_starts.insert(file, function_starts(&sections).unwrap_or_default());
        let base = file as u64 * FILE_SPACING;
        let module = Module::new(String::new(), base..base + FILE_SPACING, base, sections);
        match &mut self.rules {
            Rules::X86_64(unwinder, _) => unwinder.add_module(module),
            Rules::Aarch64(unwinder, _) => unwinder.add_module(module),
        }
        true
    }

    /// Whether the file's functions are stepped out of by their code where they have no rules.
    pub fn reads_epilogues_of(&self, file: usize) -> bool {
        self.epilogues.contains_key(&file)
    }

    /// The first address of the function that holds `place`, or else `place` itself.
    pub fn function_of(&self, place: Address) -> Address {
        let starts = self.function_starts.get(&place.module).map_or(&[][..], Vec::as_slice);
        let before = &starts[..starts.partition_point(|&start| start <= place.in_module)];
        Address { in_module: before.last().copied().unwrap_or(place.in_module), ..place }
    }

    /// The caller's registers, or `None` at the root. `place` is inside the current instruction.
    pub fn step(
        &mut self,
        place: Address,
        now: Registers,
        mut read: impl FnMut(u64) -> Result<u64, ()>,
    ) -> Result<Option<Registers>, framehop::Error> {
        let next = place.in_module + u64::from(!now.was_interrupted);
        if let Some(frame) =
            self.epilogues.get_mut(&place.module).and_then(|it| it.frame(place.in_module, next))
        {
            let mut saved = |offset| read(now.sp.wrapping_add_signed(offset)).ok();
            let (pc, fp) = (saved(frame.return_address), frame.frame_pointer.and_then(saved));
            let (sp, fp) =
                (now.sp.wrapping_add_signed(frame.return_address + 8), fp.unwrap_or(now.fp));
            return Ok(pc.map(|pc| Registers { pc, sp, fp, lr: pc, was_interrupted: false }));
        }
        let made_up = place.module as u64 * FILE_SPACING + place.in_module % FILE_SPACING;
        let address = match FrameAddress::from_return_address(made_up + 1) {
            Some(return_address) if !now.was_interrupted => return_address,
            _ => FrameAddress::from_instruction_pointer(made_up),
        };
        let (pc, sp, fp) = match &mut self.rules {
            Rules::X86_64(unwinder, cache) => {
                let mut registers = UnwindRegsX86_64::new(now.pc, now.sp, now.fp);
                let pc = unwinder.unwind_frame(address, &mut registers, cache, &mut read)?;
                (pc, registers.sp(), registers.bp())
            }
            Rules::Aarch64(unwinder, cache) => {
                let mask = PtrAuthMask(ADDRESS_MASK);
                let mut registers =
                    UnwindRegsAarch64::new_with_ptr_auth_mask(mask, now.lr, now.sp, now.fp);
                let mut end = 0;
                let mut read = |at: u64| read(at).inspect(|_| end = end.max(at + 8));
                let pc = unwinder.unwind_frame(address, &mut registers, cache, &mut read)?;
                // A frame holds all that it has saved. The rules of glibc's lazy binding leave out
                // what the PLT has pushed, which has the return address.
                (pc, registers.sp().max(end), registers.fp())
            }
        };
        Ok(pc.map(|pc| Registers { pc, sp, fp, lr: pc, was_interrupted: false }))
    }
}

/// Read rather than mapped: a file that is cut short under a mapping would kill us.
fn read_sections(
    file: impl ReadCacheOps,
) -> Option<(ExplicitModuleSectionInfo<Vec<u8>>, Option<Epilogues>)> {
    let cache = ReadCache::new(file);
    let elf = object::File::parse(&cache).ok()?;
    let span = |name| {
        let section = elf.section_by_name(name)?;
        Some(section.address()..section.address().checked_add(section.size())?)
    };
    let data = |name| Some(elf.section_by_name(name)?.uncompressed_data().ok()?.into_owned());
    let eh_frame = data(".eh_frame");
    // glibc has rules for all its code, and whatever is linked against it names its versions.
    let may_lack_rules =
        elf.architecture() == object::Architecture::X86_64 && span(".gnu.version").is_none();
    let epilogues = || {
        let covered = UnwindEntry::all_in(&elf).into_iter().map(|entry| entry.span).collect();
        Some(Epilogues::new(span(".text")?.start, data(".text")?, covered))
    };
    let epilogues = may_lack_rules.then(epilogues).flatten();
    let sections = ExplicitModuleSectionInfo {
        text_svma: span(".text"),
        got_svma: span(".got"),
        eh_frame_svma: span(".eh_frame"),
        eh_frame_hdr_svma: span(".eh_frame_hdr"),
        eh_frame_hdr: data(".eh_frame_hdr"),
        debug_frame: if eh_frame.is_none() { data(".debug_frame") } else { None },
        eh_frame,
        ..Default::default()
    };
    Some((sections, epilogues))
}

/// From the index that the linker makes of the unwind rules.
fn function_starts(sections: &ExplicitModuleSectionInfo<Vec<u8>>) -> Option<Vec<u64>> {
    let bases =
        BaseAddresses::default().set_eh_frame_hdr(sections.eh_frame_hdr_svma.as_ref()?.start);
    let index =
        EhFrameHdr::new(sections.eh_frame_hdr.as_ref()?, LittleEndian).parse(&bases, 8).ok()?;
    let table = index.table()?;
    let mut entries = table.iter(&bases);
    Some(std::iter::from_fn(|| entries.next().ok()?).map(|(start, _)| start.pointer()).collect())
}

/// Our own vdso, which is also that of every program of our architecture.
pub fn vdso() -> Option<Cursor<Vec<u8>>> {
    let Region { start, end, .. } = maps::read("self").into_iter().find(Region::is_vdso)?;
    let mut image = vec![0; (end - start) as usize];
    File::open("/proc/self/mem").ok()?.read_exact_at(&mut image, start).ok()?;
    Some(Cursor::new(image))
}
