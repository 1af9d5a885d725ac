//! The call sites that the recorder's return thunks stand for. A timed function finds a thunk as
//! its return address, so arcs and stacks would otherwise lose its caller.

use gprof_analysis::events::Address;

use super::files::RECORDER;
use crate::shared_memory::layout::RETURN_THUNK_BYTES;

#[derive(Default)]
pub struct ReturnSites {
    /// Its place in the recorder's file.
    pub first_thunk: u64,
    /// The call instruction for each thunk.
    calls: Vec<Option<Address>>,
}

impl ReturnSites {
    pub fn add(&mut self, thunk: usize, call: Address) {
        self.calls.resize(self.calls.len().max(thunk + 1), None);
        self.calls[thunk] = Some(call);
    }

    pub fn of_thunk(&self, thunk: usize) -> Option<Address> {
        *self.calls.get(thunk)?
    }

    /// The program's call instruction, if `call` is a thunk's.
    pub fn behind(&self, call: Address) -> Option<Address> {
        let offset =
            call.in_module.checked_sub(self.first_thunk).filter(|_| call.module == RECORDER)?;
        self.of_thunk(usize::try_from(offset / RETURN_THUNK_BYTES).ok()?)
    }

    /// The program's call instruction, whether or not `call` is a thunk's.
    pub fn restored(&self, call: Address) -> Address {
        self.behind(call).unwrap_or(call)
    }
}
