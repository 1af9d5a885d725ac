//! An executable segment, and which of its bytes are known to be code.

use std::ops::Range;
use std::rc::Rc;

use gprof_analysis::symbols::UnwindEntry;
use object::read::elf::ElfFile64;
use object::{
    Architecture, LittleEndian as LE, Object, ObjectSection, ObjectSegment, ObjectSymbol, ReadRef,
    RelocationTarget, SectionKind, SymbolKind,
};

use crate::code::machine::Machine;

/// The code that returns from a signal handler is no longer than this.
const SIGNAL_RETURN_BYTES: u64 = 16;

pub struct Text<'a, File: ReadRef<'a>> {
    elf: Rc<ElfFile64<'a, LE, File>>,
    pub start: u64,
    pub file_offset: u64,
    pub bytes: &'a [u8],
}

/// A part of an executable section.
#[derive(Clone, Debug)]
pub struct Piece {
    pub span: Range<u64>,
    pub kind: Kind,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// It has unwind rules, or a symbol with a size.
    Function,
    /// Unwinders know it by its bytes, and its one system call never sleeps.
    SignalReturn,
    /// Padding, a table or code.
    Gap { has_function_symbol: bool },
}

impl<'a, File: ReadRef<'a>> Text<'a, File> {
    /// `None` for anything but an ELF file for `machine` whose code can be guarded.
    pub fn all_in(file: File, machine: Machine) -> Option<Vec<Self>> {
        let elf = Rc::new(ElfFile64::<LE, _>::parse(file).ok()?);
        let architecture = match machine {
            Machine::X86_64 => Architecture::X86_64,
            Machine::Aarch64 => Architecture::Aarch64,
        };
        (elf.architecture() == architecture).then_some(())?;
        // A goroutine's stack has no room to spare for the guard.
        elf.section_by_name(".go.buildinfo").is_none().then_some(())?;
        let texts = elf.segments().filter(|it| it.permissions().executable()).map(|segment| {
            let (start, bytes) = (segment.address(), segment.data().ok()?);
            // The program may write any code into it.
            (!segment.permissions().writable()).then_some(())?;
            start.checked_add(bytes.len() as u64)?;
            Some(Self { elf: elf.clone(), start, file_offset: segment.file_range().0, bytes })
        });
        texts.collect()
    }

    pub fn span(&self) -> Range<u64> {
        self.start..self.start + self.bytes.len() as u64
    }

    /// `span` must lie in the segment.
    pub fn at(&self, span: Range<u64>) -> &'a [u8] {
        &self.bytes[(span.start - self.start) as usize..(span.end - self.start) as usize]
    }

    /// All from `address` to the end of whichever segment holds it.
    pub fn data_from(&self, address: u64) -> &'a [u8] {
        let rest = self.elf.segments().find_map(|segment| {
            let offset =
                address.checked_sub(segment.address()).filter(|&it| it < segment.size())?;
            segment.data().ok()?.get(offset as usize..)
        });
        rest.unwrap_or_default()
    }

    /// The addresses in the file that the loader writes into pointers.
    pub fn pointed_to(&self) -> impl Iterator<Item = u64> {
        let relocations = self.elf.dynamic_relocations().into_iter().flatten();
        let own = relocations.filter(|(_, it)| it.target() == RelocationTarget::Absolute);
        own.map(|(_, relocation)| relocation.addend() as u64)
    }

    /// Where the symbols of functions are, and their sizes.
    pub fn function_symbols(&self) -> impl Iterator<Item = (u64, u64)> {
        let symbols = self.elf.symbols().chain(self.elf.dynamic_symbols());
        let functions = symbols.filter(|it| it.kind() == SymbolKind::Text && !it.is_undefined());
        functions.map(|symbol| (symbol.address(), symbol.size()))
    }

    /// In order, and together all of its executable sections.
    pub fn pieces(&self) -> Vec<Piece> {
        let mut known = self.unwound();
        let mut entries = Vec::new();
        for (start, bytes) in self.function_symbols() {
            entries.push(start);
            known.push(Piece { span: start..start.saturating_add(bytes), kind: Kind::Function });
        }
        known.retain(|piece| !piece.span.is_empty());
        known.sort_by_key(|piece| piece.span.start);
        known.dedup_by(|later, earlier| {
            let overlaps = later.span.start < earlier.span.end;
            if overlaps {
                earlier.span.end = earlier.span.end.max(later.span.end);
            }
            overlaps
        });
        entries.sort_unstable();
        let gap = |span: Range<u64>| {
            let entry = entries.get(entries.partition_point(|&entry| entry < span.start));
            let has_function_symbol = entry.is_some_and(|entry| span.contains(entry));
            Piece { span, kind: Kind::Gap { has_function_symbol } }
        };

        let mut pieces = Vec::new();
        for section in self.sections() {
            let mut reached = section.start;
            for Piece { span, kind } in known.iter().filter(|it| section.contains(&it.span.start)) {
                pieces.push(gap(reached..span.start));
                reached = span.end.min(section.end);
                pieces.push(Piece { span: span.start..reached, kind: *kind });
            }
            pieces.push(gap(reached..section.end));
        }
        pieces.retain(|piece| !piece.span.is_empty());
        pieces
    }

    /// The whole segment, in a file that lists no sections.
    fn sections(&self) -> Vec<Range<u64>> {
        let whole = self.span();
        let mut sections: Vec<_> = (self.elf.sections())
            .filter(|it| it.kind() == SectionKind::Text && whole.contains(&it.address()))
            .map(|it| it.address()..it.address().saturating_add(it.size()).min(whole.end))
            .collect();
        sections.sort_by_key(|section| section.start);
        sections.dedup_by(|later, earlier| later.start < earlier.end);
        if sections.is_empty() { vec![whole] } else { sections }
    }

    /// What `.eh_frame` describes.
    fn unwound(&self) -> Vec<Piece> {
        let piece = |UnwindEntry { span, is_signal_frame }| {
            let is_return = is_signal_frame && span.end - span.start <= SIGNAL_RETURN_BYTES;
            Piece { span, kind: if is_return { Kind::SignalReturn } else { Kind::Function } }
        };
        UnwindEntry::all_in(&*self.elf).into_iter().map(piece).collect()
    }
}

/// The index of the piece that holds `address`.
pub fn piece_at(pieces: &[Piece], address: u64) -> Option<usize> {
    let index = pieces.partition_point(|piece| piece.span.end <= address);
    pieces.get(index)?.span.contains(&address).then_some(index)
}
