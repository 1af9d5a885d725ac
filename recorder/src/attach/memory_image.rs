//! Rebuilds an ELF file from a process's memory, for a library that an upgrade has replaced.
//!
//! What was loaded has the exported symbols, the unwind rules and the build id. Only the section
//! headers that lead to them are missing, so we write those.

use std::fs::File;
use std::io::Write;
use std::os::unix::fs::FileExt;

use gimli::{BaseAddresses, EhFrameHdr};
use object::LittleEndian as LE;
use object::elf::{self, FileHeader64, ProgramHeader64};
use object::read::elf::{Dyn, FileHeader, GnuHashTable, HashTable, ProgramHeader};
use rustix::fs::{MemfdFlags, memfd_create};

const HEADER_BYTES: usize = 4096;
const LARGEST_BYTES: u64 = 1 << 30;
const SYMBOL_BYTES: u64 = 24;

type Segment = ProgramHeader64<LE>;

struct Section {
    name: &'static str,
    kind: elf::SectionType,
    address: u64,
    bytes: u64,
}

/// `header` is where `memory` has the file's first byte.
pub fn rebuild(memory: &File, header: u64) -> Option<File> {
    let mut start = [0; HEADER_BYTES];
    memory.read_exact_at(&mut start, header).ok()?;
    let segments =
        FileHeader64::<LE>::parse(&start[..]).ok()?.program_headers(LE, &start[..]).ok()?;
    let loaded = || segments.iter().filter(|segment| segment.p_type(LE) == elf::PT_LOAD);
    let bias = header.wrapping_sub(loaded().next()?.p_vaddr(LE));
    let mut image = Image { bytes: Vec::new(), segments, bias };
    for segment in loaded() {
        let (offset, bytes) = segment.file_range(LE);
        let end = offset.checked_add(bytes).filter(|&end| end <= LARGEST_BYTES)? as usize;
        image.bytes.resize(image.bytes.len().max(end), 0);
        let place = bias.wrapping_add(segment.p_vaddr(LE));
        memory.read_exact_at(&mut image.bytes[offset as usize..end], place).ok()?;
    }
    let mut file = File::from(memfd_create("cargo-gprof-code", MemfdFlags::CLOEXEC).ok()?);
    file.write_all(&image.with_sections()?).ok()?;
    Some(file)
}

struct Image<'a> {
    /// The segments, each at its offset in the file.
    bytes: Vec<u8>,
    segments: &'a [Segment],
    bias: u64,
}

impl Image<'_> {
    fn with_sections(self) -> Option<Vec<u8>> {
        let mut sections = Vec::from_iter(self.symbols()?);
        sections.extend(self.unwind_rules().into_iter().flatten());
        for segment in self.segments {
            let (name, kind) = match segment.p_type(LE) {
                elf::PT_LOAD if segment.p_flags(LE).contains(elf::PF_X) => {
                    (".text", elf::SHT_PROGBITS)
                }
                elf::PT_NOTE => (".note", elf::SHT_NOTE),
                _ => continue,
            };
            sections.push(Section {
                name,
                kind,
                address: segment.p_vaddr(LE),
                bytes: segment.p_filesz(LE),
            });
        }

        let (mut names, mut headers) = (vec![0], vec![0; size_of::<elf::SectionHeader64<LE>>()]);
        for Section { name, kind, address, bytes } in sections {
            let flags =
                if name == ".text" { elf::SHF_ALLOC | elf::SHF_EXECINSTR } else { elf::SHF_ALLOC };
            // The symbols' names are in the first section.
            let link = u32::from(kind == elf::SHT_DYNSYM);
            let (offset, _) = self.place_of(address)?;
            headers.extend(section_header(
                names.len(),
                kind,
                [flags.0, address, offset, bytes],
                link,
            ));
            names.extend(name.bytes().chain([0]));
        }
        let mut file = self.bytes;
        let place = [0, 0, file.len() as u64, names.len() as u64];
        headers.extend(section_header(0, elf::SHT_STRTAB, place, 0));
        file.extend(names);
        file.resize(file.len().next_multiple_of(8), 0);

        let count = (headers.len() / size_of::<elf::SectionHeader64<LE>>()) as u16;
        let table = file.len() as u64;
        file.extend(headers);
        // `e_shoff`, and then `e_shentsize`, `e_shnum` and `e_shstrndx`.
        file[40..48].copy_from_slice(&table.to_le_bytes());
        file[58..64].copy_from_slice([64, count, count - 1].map(u16::to_le_bytes).as_flattened());
        Some(file)
    }

    fn symbols(&self) -> Option<[Section; 2]> {
        let entries = self.segments.iter().find_map(|it| it.dynamic(LE, &*self.bytes).ok()?)?;
        let value = |tag| Some(entries.iter().find(|entry| entry.d_tag(LE) == tag)?.d_val(LE));
        // glibc's loader has added the bias to these, and musl's has not.
        let address = |tag| value(tag).map(|it: u64| it.checked_sub(self.bias).unwrap_or(it));
        let count = match address(elf::DT_HASH) {
            Some(table) => HashTable::<FileHeader64<LE>>::parse(LE, self.from(table)?)
                .ok()?
                .symbol_table_length(),
            None => {
                let table = self.from(address(elf::DT_GNU_HASH)?)?;
                GnuHashTable::<FileHeader64<LE>>::parse(LE, table)
                    .ok()?
                    .symbol_table_length(LE)
                    .unwrap_or(1)
            }
        };
        let (names, symbols) = (address(elf::DT_STRTAB)?, address(elf::DT_SYMTAB)?);
        Some([
            Section {
                name: ".dynstr",
                kind: elf::SHT_STRTAB,
                address: names,
                bytes: value(elf::DT_STRSZ)?,
            },
            Section {
                name: ".dynsym",
                kind: elf::SHT_DYNSYM,
                address: symbols,
                bytes: u64::from(count) * SYMBOL_BYTES,
            },
        ])
    }

    fn unwind_rules(&self) -> Option<[Section; 2]> {
        let index = self.segments.iter().find(|it| it.p_type(LE) == elf::PT_GNU_EH_FRAME)?;
        let (address, kind) = (index.p_vaddr(LE), elf::SHT_PROGBITS);
        let bases = BaseAddresses::default().set_eh_frame_hdr(address);
        let parsed =
            EhFrameHdr::new(self.from(address)?, gimli::LittleEndian).parse(&bases, 8).ok()?;
        // They end with a mark of their own.
        let rules = parsed.eh_frame_ptr().pointer();
        Some([
            Section { name: ".eh_frame_hdr", kind, address, bytes: index.p_filesz(LE) },
            Section {
                name: ".eh_frame",
                kind,
                address: rules,
                bytes: self.from(rules)?.len() as u64,
            },
        ])
    }

    /// From a link-time address to the end of its segment.
    fn from(&self, address: u64) -> Option<&[u8]> {
        let (offset, bytes) = self.place_of(address)?;
        self.bytes.get(offset as usize..)?.get(..bytes as usize)
    }

    /// Its offset in the file, and how much of its segment is left.
    fn place_of(&self, address: u64) -> Option<(u64, u64)> {
        let mut loaded = self.segments.iter().filter(|segment| segment.p_type(LE) == elf::PT_LOAD);
        loaded.find_map(|segment| {
            let (offset, bytes) = segment.file_range(LE);
            let inside = address.checked_sub(segment.p_vaddr(LE)).filter(|&it| it < bytes)?;
            Some((offset + inside, bytes - inside))
        })
    }
}

/// `place` has its flags, address, offset and size.
fn section_header(name: usize, kind: elf::SectionType, place: [u64; 4], link: u32) -> Vec<u8> {
    let (alignment, entry_bytes) = (4, if kind == elf::SHT_DYNSYM { SYMBOL_BYTES } else { 0 });
    [
        [name as u32, kind.0].map(u32::to_le_bytes).as_flattened(),
        place.map(u64::to_le_bytes).as_flattened(),
        [link, 0].map(u32::to_le_bytes).as_flattened(),
        [alignment, entry_bytes].map(u64::to_le_bytes).as_flattened(),
    ]
    .concat()
}
