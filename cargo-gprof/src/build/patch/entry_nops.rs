//! Does for Rust what `-pg -mfentry` does for C.
//!
//! rustc can call the hook only after a function's prologue, where even an empty one costs saved
//! registers. So each function starts with a nop, which becomes the call once the program is linked.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::path::Path;

use gprof_recorder::code::image::{FENTRY_POINTER_SECTION as POINTER_SECTION, Image};
use object::ReadCache;

/// Six bytes for that call, and twelve before the function for the stub of a caller that is hot.
pub const RUSTC_FLAG: &str = "-Zpatchable-function-entry=18,12";

/// A C file with the pointer that the calls go through.
pub const POINTER_SOURCE: &str = r#"void __fentry__(void);
__attribute__((section("gprof_fentry"), visibility("hidden"))) void (*gprof_fentry_pointer)(void) = __fentry__;
"#;

/// `nopw 8(%rax,%rax)`. Assemblers pad with another displacement.
const NOP: [u8; 6] = [0x66, 0x0f, 0x1f, 0x44, 0x00, 0x08];
/// `call *distance(%rip)`
const CALL: [u8; 2] = [0xff, 0x15];

/// What makes rustc link the `object` of [`POINTER_SOURCE`]. Nothing refers to the pointer yet, and
/// a static C library comes too early in the link to know that its hook is wanted.
pub fn link_flags(object: &Path) -> Vec<String> {
    let keep = "-Clink-arg=-Wl,-u,gprof_fentry_pointer,-u,__fentry__";
    vec![keep.to_owned(), format!("-Clink-arg={}", object.display())]
}

/// Rewrites an executable or a shared library that was linked with [`link_flags`].
pub fn turn_into_calls(path: &Path) -> io::Result<()> {
    let file = File::options().read(true).write(true).open(path)?;
    let cache = ReadCache::new(&file);
    let image = Image::parse(&cache).ok_or_else(|| io::Error::other("it is not x86-64 ELF"))?;
    let pointer = image.section(POINTER_SECTION).ok_or_else(|| {
        io::Error::other(format!("the link left out the section `{POINTER_SECTION}`"))
    })?;
    let functions = image.functions();
    for code in image.code() {
        let mut bytes = code.bytes.to_vec();
        for function in &functions {
            let start = code.past_landing_mark(function.start);
            let end = start.saturating_add(NOP.len() as u64);
            if code.at(start..end) != Some(&NOP) {
                continue;
            }
            let distance = i32::try_from(pointer.start.wrapping_sub(end) as i64)
                .map_err(|_| io::Error::other("it spans more than 2 GiB"))?;
            let call = [&CALL[..], &distance.to_le_bytes()].concat();
            bytes[(start - code.start) as usize..][..NOP.len()].copy_from_slice(&call);
        }
        file.write_all_at(&bytes, code.file_offset)?;
    }
    Ok(())
}
