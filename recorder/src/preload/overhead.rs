//! Tells what the profiler does inside the program's own files from what the program does.

use std::ops::Range;

use gprof_analysis::events::Address;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::code::files::{CodeFile, GENERATED};

pub struct Overhead {
    /// By file. It starts and ends even where the recorder takes over its work.
    linked_runtimes: FxHashMap<usize, Range<u64>>,
    hook_calls: FxHashSet<Address>,
}

impl Overhead {
    /// `programs` are indices into `files`.
    pub fn new(files: &[CodeFile], programs: impl Iterator<Item = usize>) -> Self {
        let linked_runtime = |file: usize| Some((file, files[file].linked_runtime()?));
        Self {
            linked_runtimes: programs.filter_map(linked_runtime).collect(),
            hook_calls: FxHashSet::default(),
        }
    }

    pub fn add_hook_call(&mut self, call: Address) {
        self.hook_calls.extend(Some(call).filter(|call| call.module != GENERATED));
    }

    pub fn is_linked_runtimes(&self, address: Address) -> bool {
        self.linked_runtimes.get(&address.module).is_some_and(|it| it.contains(&address.in_module))
    }

    /// Whether a stack, innermost first, ends on the way to the hook, in the linked runtime, or in
    /// a library function that the linked runtime has called.
    pub fn has(&self, mut frames: impl Iterator<Item = Address> + Clone) -> bool {
        let is_hook_call =
            |frame: Option<Address>| frame.is_some_and(|it| self.hook_calls.contains(&it));
        let mut from_program =
            frames.clone().skip_while(|it| !self.linked_runtimes.contains_key(&it.module));
        let is_in_runtime = from_program.next().is_some_and(|it| self.is_linked_runtimes(it));
        // Its hook calls no library, so what lies beneath that is a signal handler.
        is_in_runtime && !is_hook_call(from_program.next()) || is_hook_call(frames.nth(1))
    }
}
