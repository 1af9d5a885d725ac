//! The system calls of the libraries that we run with ourselves. Most programs load them too.

use std::fs::{File, Metadata};
use std::sync::OnceLock;

use object::ReadCache;

use super::{SystemCalls, Uncertain};
use crate::code::machine::Machine;
use crate::process::maps::{self, Region};

pub struct Library {
    pub metadata: Metadata,
    pub calls: Result<SystemCalls, Uncertain>,
}

/// They are read by the first call, for all the programs that we start.
pub fn own_libraries() -> &'static [Library] {
    static LIBRARIES: OnceLock<Vec<Library>> = OnceLock::new();
    let read = |region: Region| {
        let file = File::open(region.path).ok()?;
        let metadata = file.metadata().ok()?;
        Some(Library { metadata, calls: SystemCalls::find(&ReadCache::new(file), Machine::HOST?) })
    };
    LIBRARIES.get_or_init(|| {
        let us = std::env::current_exe().unwrap_or_default();
        let is_library = |it: &Region| it.is_code && it.inode != 0 && it.path != us;
        maps::read("self").into_iter().filter(is_library).filter_map(read).collect()
    })
}
