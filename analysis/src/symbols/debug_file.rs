//! Finds debug information that is kept outside the program, where gdb would look for it.

use std::path::{Path, PathBuf};

use memmap2::Mmap;
use object::Object;

use crate::file;

const SYSTEM_FOLDER: &str = "/usr/lib/debug";

/// The file that `objcopy --only-keep-debug` made from this very build.
pub fn separate(elf: &object::File, path: &Path) -> Option<Mmap> {
    if elf.has_debug_symbols() {
        return None;
    }
    let by_build_id = || file::map(&build_id_path(elf.build_id().ok()??)?).ok();
    by_build_id().or_else(|| by_debug_link(elf, path))
}

/// The file that `dwz` moved shared entries to.
pub fn supplement(elf: &object::File) -> Option<Mmap> {
    let (name, build_id) = elf.gnu_debugaltlink().ok()??;
    file::map(&as_path(name)).ok().or_else(|| file::map(&build_id_path(build_id)?).ok())
}

/// The package that `dwp` made of a program's `.dwo` files.
pub fn package(program: &Path) -> Option<Mmap> {
    file::map(&program.with_added_extension("dwp")).ok()
}

/// A `.dwo` file: where the compiler left it, or else beside the program.
pub fn split_unit(compiled_in: &[u8], name: &[u8], program: &Path) -> Option<Mmap> {
    let original = as_path(compiled_in).join(as_path(name));
    file::map(&original)
        .ok()
        .or_else(|| file::map(&program.with_file_name(original.file_name()?)).ok())
}

fn build_id_path(build_id: &[u8]) -> Option<PathBuf> {
    let (first, rest) = build_id.split_first()?;
    let rest: String = rest.iter().map(|byte| format!("{byte:02x}")).collect();
    Some(format!("{SYSTEM_FOLDER}/.build-id/{first:02x}/{rest}.debug").into())
}

fn by_debug_link(elf: &object::File, path: &Path) -> Option<Mmap> {
    let (name, checksum) = elf.gnu_debuglink().ok()??;
    let path = path.canonicalize().ok()?;
    let beside = path.parent()?;
    let mirrored = Path::new(SYSTEM_FOLDER).join(beside.strip_prefix("/").ok()?);
    [beside.to_owned(), beside.join(".debug"), mirrored]
        .into_iter()
        .filter_map(|folder| file::map(&folder.join(as_path(name))).ok())
        .find(|bytes| crc32fast::hash(bytes) == checksum)
}

fn as_path(bytes: &[u8]) -> PathBuf {
    String::from_utf8_lossy(bytes).into_owned().into()
}
