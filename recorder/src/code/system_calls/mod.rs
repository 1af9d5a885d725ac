//! Finds every instruction in a file that makes a system call, so that the recorder can guard it.

mod aarch64;
mod own_libraries;
mod text;
mod x86_64;

use std::ops::Range;

use object::ReadRef;

use super::machine::Machine;
pub use own_libraries::own_libraries;
use text::Text;

/// A system call instruction. All addresses are link-time ones.
#[derive(Debug, PartialEq, Eq)]
pub struct Site {
    pub address: u64,
    /// Which call it makes, if that is certain.
    pub number: Option<u32>,
    /// `None` if there is no room for a jump to a trampoline.
    pub window: Option<Window>,
}

/// The instruction and those of its neighbours that move into the trampoline with it.
#[derive(Debug, PartialEq, Eq)]
pub struct Window {
    pub start: u64,
    pub bytes: Vec<u8>,
    /// Where in `bytes` there are 32-bit distances, which change with the move.
    pub distances: Vec<usize>,
}

#[derive(Debug, Default)]
pub struct SystemCalls {
    /// The executable segment that holds them all.
    pub segment: Range<u64>,
    pub file_offset: u64,
    pub sites: Vec<Site>,
}

/// The file may make system calls that cannot be found for certain.
#[derive(Debug, PartialEq, Eq)]
pub struct Uncertain;

impl SystemCalls {
    pub fn find<'a>(file: impl ReadRef<'a>, machine: Machine) -> Result<Self, Uncertain> {
        let mut found = Self::default();
        for text in Text::all_in(file, machine).ok_or(Uncertain)? {
            let sites = match machine {
                Machine::X86_64 => x86_64::sites(&text)?,
                Machine::Aarch64 => aarch64::sites(&text)?,
            };
            if sites.is_empty() {
                continue;
            }
            if !found.sites.is_empty() {
                return Err(Uncertain);
            }
            found = Self { segment: text.span(), file_offset: text.file_offset, sites };
        }
        Ok(found)
    }
}
