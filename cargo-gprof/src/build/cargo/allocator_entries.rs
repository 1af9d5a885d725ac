//! Keeps the entries of a `#[global_allocator]` whole under `--heap`, so that the recorder sees
//! every call of them.
//!
//! The optimizer would inline `__rust_alloc` and its three kin, drop the arguments that they do not
//! use, and delete calls that have no effect. Attributes forbid that. Link-time optimization heeds
//! them only for a function whose address is taken, so a crate of ours takes the addresses.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::{env, fs, io};

use gprof_recorder::code::allocator_entries::{RUST_ENTRIES, RUST_MARK, is_rusts};
use object::read::archive::ArchiveFile;
use object::{Object, ObjectSymbol, ReadCache};

use super::settings::Settings;

/// Lists the entries' symbols, under `--heap` alone. Cargo watches it for the crates that it may
/// change, so the flag rebuilds no others.
pub const VARIABLE: &str = "CARGO_GPROF_ALLOCATOR_ENTRIES";
const CRATE: &str = "gprof_allocator_entries";

pub fn library_in(folder: &Path) -> PathBuf {
    folder.join(format!("lib{CRATE}.rlib"))
}

/// Compiles our crate, and gives the value for [`VARIABLE`]. The symbols follow the compiler's
/// version. `None` if the toolchain refuses, which a finding tells if it matters.
pub fn prepare(settings: &Settings, target: &str, library: &Path) -> Option<String> {
    let source = library.with_extension("rs");
    let compile = |output: &Path| {
        gprof_recorder::cache::replace(&source, |new| fs::write(new, crate_source()))?;
        let mut rustc = settings.unstable_rustc();
        rustc.args([
            "--edition=2021",
            "--crate-type=rlib",
            "--crate-name",
            CRATE,
            "--target",
            target,
        ]);
        let outcome = rustc.arg(&source).arg("-o").arg(output).stdin(Stdio::null()).output()?;
        outcome.status.success().then_some(()).ok_or(io::Error::other("refused"))
    };
    gprof_recorder::cache::replace(library, compile).ok()?;
    let bytes = fs::read(library).ok()?;
    let members = ArchiveFile::parse(&*bytes).ok()?.members();
    let objects = members.filter_map(|it| object::File::parse(it.ok()?.data(&*bytes).ok()?).ok());
    let mut symbols = Vec::new();
    for object in objects {
        let wanted = object.symbols().filter(ObjectSymbol::is_undefined);
        symbols.extend(wanted.filter_map(|symbol| symbol.name().ok().map(str::to_owned)));
    }
    symbols.retain(|symbol| RUST_ENTRIES.iter().any(|entry| is_rusts(symbol, entry)));
    Some(symbols.join(" ")).filter(|_| symbols.len() == RUST_ENTRIES.len())
}

/// The references are weak, since a `no_std` program need have no allocator.
fn crate_source() -> String {
    let declare = |entry| {
        format!(
            "#[rustc_std_internal_symbol] #[linkage = \"extern_weak\"] static {entry}: *const u8;\n"
        )
    };
    format!(
        "#![no_std]\n#![feature(linkage, rustc_attrs)]\nextern \"C\" {{\n{}}}\n\
         #[used]\nstatic mut {RUST_MARK}: [*const *const u8; {}] = [{}];\n",
        RUST_ENTRIES.map(declare).concat(),
        RUST_ENTRIES.len(),
        RUST_ENTRIES.map(|entry| format!("&raw const {entry}")).join(", ")
    )
}

/// What every crate gets, which is nothing without `--heap`. Under `nobuiltin`, LLVM draws no
/// conclusions from a function's body.
pub fn flags() -> Vec<String> {
    let symbols = env::var(VARIABLE).unwrap_or_default();
    let attributes = |symbol| {
        ["noinline", "nobuiltin"].map(|it| format!("-Cllvm-args=-force-attribute={symbol}:{it}"))
    };
    symbols.split_whitespace().flat_map(attributes).collect()
}

/// What a crate gets besides when it is linked. They are unstable.
pub fn link_flags(library: &Path) -> [String; 2] {
    let library = format!("--extern=force,noprelude,nounused:{CRATE}={}", library.display());
    ["-Zunstable-options".to_owned(), library]
}

/// Whether an `.rlib` has the `#[global_allocator]`.
pub fn is_in_library(rlib: &Path) -> bool {
    let read = || {
        let bytes = ReadCache::new(File::open(rlib).ok()?);
        let mut symbols = ArchiveFile::parse(&bytes).ok()?.symbols().ok()??.flatten();
        Some(symbols.any(|it| is_rusts(str::from_utf8(it.name()).unwrap_or(""), RUST_ENTRIES[0])))
    };
    read() == Some(true)
}

/// Whether a linked file may have one: it does not show the default allocator.
pub fn may_be_in_program(program: &Path) -> bool {
    let read = || {
        let bytes = ReadCache::new(File::open(program).ok()?);
        let elf = object::File::parse(&bytes).ok()?;
        Some(elf.symbols().any(|it| is_rusts(it.name().unwrap_or(""), "__rdl_alloc")))
    };
    read() != Some(true)
}
