//! Patches the machine code of a program once it is linked.

pub mod entry_nops;
