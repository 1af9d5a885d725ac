//! What an ELF file says about its addresses, and a recording with names in their place.

mod binary;
mod calls;
mod debug_file;
mod debug_info;
mod declaration;
mod hook;
mod inspection;
pub(crate) mod item_path;
mod names;
mod outline;
pub(crate) mod owner;
mod references;
pub mod source;
pub(crate) mod symbolized;
mod table;
mod tail_calls;
pub mod timed;
mod unwind_entries;
pub mod waker_sites;

pub use binary::Binary;
pub(crate) use calls::Call;
pub(crate) use debug_info::{DebugFrame, DebugInfo, Definition, Sections, Storage, Unit, UnitSpan};
pub(crate) use declaration::{Coroutine, Position};
pub use hook::Hook;
pub use inspection::{Inspection, Instrumentation};
pub use names::function_name;
pub(crate) use names::is_split_body;
pub(crate) use outline::Outline;
pub(crate) use table::Symbol;
pub use unwind_entries::UnwindEntry;

fn endian(elf: &object::File) -> gimli::RunTimeEndian {
    use object::Object;
    if elf.is_little_endian() { gimli::RunTimeEndian::Little } else { gimli::RunTimeEndian::Big }
}
