//! Patches what compilers and linkers have made, for the sake of the fast path.

pub mod entry_nops;
pub mod prefixes;
