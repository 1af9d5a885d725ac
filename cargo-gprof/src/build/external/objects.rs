//! Whether the code in a program, an object or a library counts its calls.

use std::fs::{self, File};
use std::io::Read;
use std::path::Path;

use gprof_analysis::symbols::Hook;
use object::read::archive::ArchiveFile;
use object::{Object, ObjectKind, ObjectSection, ObjectSymbol, SymbolKind};

/// One ELF file, which may be a member of an archive.
pub struct Code {
    pub member: Option<String>,
    pub counts_calls: bool,
    /// Assembly, tables and other languages have nothing that `-pg` would change.
    pub has_c_functions: bool,
    pub is_program: bool,
    pub is_stripped: bool,
}

impl Code {
    /// Nothing for a file of another kind.
    pub fn in_file(path: &Path) -> Vec<Self> {
        let mut start = [0; 4];
        let is_read = path.is_file()
            && File::open(path).and_then(|mut file| file.read_exact(&mut start)).is_ok();
        if !is_read || ![b"\x7fELF", b"!<ar", b"!<th"].contains(&&start) {
            return Vec::new();
        }
        let bytes = fs::read(path).unwrap_or_default();
        let Ok(archive) = ArchiveFile::parse(&*bytes) else {
            return Vec::from_iter(Self::parse(&bytes));
        };
        let members = archive.members().map_while(Result::ok).filter_map(|member| {
            let name = String::from_utf8_lossy(member.name());
            let code = if member.is_thin() {
                Self::parse(&fs::read(path.with_file_name(&*name)).ok()?)?
            } else {
                Self::parse(member.data(&*bytes).ok()?)?
            };
            Some(Self { member: name.rsplit('/').next().map(str::to_owned), ..code })
        });
        members.collect()
    }

    pub fn lacks_counting(&self) -> bool {
        self.has_c_functions && !self.counts_calls
    }

    fn parse(bytes: &[u8]) -> Option<Self> {
        let elf = object::File::parse(bytes).ok()?;
        let text =
            |section| Some(String::from_utf8_lossy(elf.section_by_name(section)?.data().ok()?));
        let symbols = || elf.symbols().chain(elf.dynamic_symbols());
        let calls_hook =
            symbols().any(|symbol| symbol.name_bytes().ok().and_then(Hook::named).is_some());
        let has_functions =
            symbols().any(|symbol| symbol.kind() == SymbolKind::Text && !symbol.is_undefined());
        let is_linked = elf.kind() != ObjectKind::Relocatable;
        let compilers = text(".comment").unwrap_or_default();
        let is_c = ["GCC:", "clang"].iter().any(|name| compilers.contains(name));
        // gcc's `-flto` leaves no code yet, only the flags to make it with.
        let lto_flags = text(".gnu.lto_.opts");
        let is_lto_with_pg = |flags: &str| flags.contains("'-p'") || flags.contains("'-pg'");
        Some(Self {
            member: None,
            counts_calls: calls_hook
                || elf.section_by_name(Hook::SECTION).is_some()
                || lto_flags.as_deref().is_some_and(is_lto_with_pg),
            has_c_functions: (has_functions || is_linked || lto_flags.is_some())
                && is_c
                && !compilers.contains("rustc"),
            is_program: elf.kind() == ObjectKind::Executable || text(".interp").is_some(),
            is_stripped: elf.symbols().next().is_none(),
        })
    }
}
