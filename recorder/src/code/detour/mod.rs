//! Makes room for a jump at a function's entry, by moving its first instructions elsewhere.

mod aarch64;
mod x86_64;

use std::ops::Range;

use object::{Architecture, Object, ObjectSegment, ObjectSymbol, SymbolKind};

use super::hook_calls::HookCalls;
use crate::shared_memory::layout::{MOST_MOVED_CODE, MOST_PLANNED_MEBIBYTES, MOST_REPLACED_CODE};

/// Where the moved code keeps an address that it loads.
const WORD_PLACE: usize = MOST_MOVED_CODE - size_of::<u64>();

/// What `planned_detour` in `layout.h` describes. All addresses are link-time ones.
#[derive(Debug, Default)]
pub struct Detour {
    pub address: u64,
    pub replaced: Vec<u8>,
    pub moved: Vec<u8>,
    pub distances: u64,
    pub addresses: u64,
}

/// The functions of one file.
pub struct Functions<'a> {
    elf: &'a object::File<'a>,
    /// Sorted.
    starts: Vec<u64>,
    hook_calls: Option<HookCalls>,
}

impl Detour {
    fn at(address: u64) -> Self {
        Self { address, ..Self::default() }
    }

    /// Where the next moved byte would be, if the moved code were at [`Self::address`].
    fn here(&self) -> u64 {
        self.address.wrapping_add(self.moved.len() as u64)
    }

    /// The address of the first instruction that stays.
    fn resumption(&self) -> u64 {
        self.address.wrapping_add(self.replaced.len() as u64)
    }

    /// Ends the moved code with the address that it loads.
    fn keep_word(&mut self, address: u64) {
        self.moved.resize(WORD_PLACE, 0);
        self.moved.extend(address.to_le_bytes());
        self.addresses |= 1 << WORD_PLACE;
    }
}

impl<'a> Functions<'a> {
    pub fn of(elf: &'a object::File<'a>, bytes: &[u8]) -> Self {
        let symbols = elf.symbols().chain(elf.dynamic_symbols());
        let code = symbols.filter(|symbol| symbol.kind() == SymbolKind::Text);
        let mut starts = Vec::from_iter(code.map(|symbol| symbol.address()));
        starts.sort_unstable();
        Self { elf, starts, hook_calls: HookCalls::find(bytes, MOST_PLANNED_MEBIBYTES as u64).ok() }
    }

    /// `None` if its first instructions cannot move. A call of the hook that comes first of all
    /// stays if it can, since the hook knows the caller by the return address.
    pub fn detour(&self, function: &Range<u64>) -> Option<Detour> {
        let code = self.code_with_padding(function)?;
        if self.elf.architecture() == Architecture::Aarch64 {
            return aarch64::detour(function, code);
        }
        let mut hooked = self.hook_calls.iter().flat_map(|calls| &calls.functions);
        let hooked = hooked.find(|it| it.span.start == function.start && !it.has_frame);
        let mut places = hooked.map(|it| it.hook.end).into_iter().chain([function.start]);
        places.find_map(|place| x86_64::detour(function, code, place))
    }

    /// With some of what follows it, up to the next function.
    fn code_with_padding(&self, function: &Range<u64>) -> Option<&'a [u8]> {
        let next = self.starts.get(self.starts.partition_point(|&it| it <= function.start));
        let next = next.map_or(u64::MAX, |&next| next.max(function.end));
        let padded = function.end.saturating_add(MOST_REPLACED_CODE as u64).min(next);
        let bytes = |end: u64| {
            let length = end - function.start;
            self.elf.segments().find_map(|it| it.data_range(function.start, length).ok()?)
        };
        bytes(padded).or_else(|| bytes(function.end))
    }
}
