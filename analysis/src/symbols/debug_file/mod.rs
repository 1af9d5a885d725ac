//! Finds debug information that is kept outside the program, wherever gdb would without a network.

mod folders;

use std::io::Read;
use std::path::{self, Path, PathBuf};

use memmap2::{Mmap, MmapMut};
use object::{Object, ObjectSection};

use crate::file;

/// Far more than the symbols of the largest programs take.
const MOST_UNPACKED_BYTES: u64 = 256 << 20;

/// The file that `objcopy --only-keep-debug` made from this very build.
pub fn separate(elf: &object::File, path: &Path) -> Option<Mmap> {
    if elf.has_debug_symbols() {
        return None;
    }
    let by_id = || with_build_id(elf.build_id().ok()??, []);
    by_id().or_else(|| by_debug_link(elf, path)).or_else(|| embedded_symbols(elf))
}

/// The file that `dwz` moved shared entries to. `elf` is `program`, or its separate debug file.
pub fn supplement(elf: &object::File, program: &Path) -> Option<Mmap> {
    let (name, build_id) = elf.gnu_debugaltlink().ok()??;
    // A relative name starts from the debug file, wherever that was found.
    let by_own_id = elf.build_id().ok().flatten().into_iter().flat_map(build_id_paths);
    let by_own_id = by_own_id.filter_map(|path| Some(path.canonicalize().ok()?.parent()?.into()));
    let starts = debug_link_folders(program).into_iter().chain(by_own_id);
    let name = as_path(name);
    let in_dwz_folder = name.iter().skip_while(|&part| part != ".dwz").collect::<PathBuf>();
    let moved = folders::GLOBAL.iter().map(|folder| folder.join(&in_dwz_folder));
    with_build_id(build_id, starts.map(|folder| folder.join(&name)).chain(moved))
}

/// The package that `dwp` made of a program's `.dwo` files.
pub fn package(program: &Path) -> Option<Mmap> {
    let beside = spellings(program).into_iter().map(|path| path.with_added_extension("dwp"));
    let name = program.with_added_extension("dwp");
    let name = name.file_name()?;
    first_of(beside.chain(folders::GLOBAL.iter().map(|folder| folder.join(name))))
}

/// A `.dwo` file: where the compiler left it, or else beside the program or in a global folder.
pub fn split_unit(compiled_in: &[u8], name: &[u8], program: &Path) -> Option<Mmap> {
    let original = as_path(compiled_in).join(as_path(name));
    let names = [original.clone(), as_path(name), original.file_name()?.into()];
    let beside = spellings(program).into_iter().filter_map(|path| Some(path.parent()?.to_owned()));
    let folders = beside.chain(folders::GLOBAL.iter().cloned());
    let elsewhere = folders.flat_map(|folder| names.each_ref().map(|name| folder.join(name)));
    first_of([original].into_iter().chain(elsewhere))
}

fn first_of(mut paths: impl Iterator<Item = PathBuf>) -> Option<Mmap> {
    paths.find_map(|path| file::map(&path).ok())
}

/// The file with this build ID, among `likely` or in the places that are named after it.
fn with_build_id(build_id: &[u8], likely: impl IntoIterator<Item = PathBuf>) -> Option<Mmap> {
    let paths = likely.into_iter().chain(build_id_paths(build_id));
    paths.filter_map(|path| file::map(&path).ok()).find(|bytes| {
        object::File::parse(&**bytes).is_ok_and(|elf| elf.build_id() == Ok(Some(build_id)))
    })
}

fn build_id_paths(build_id: &[u8]) -> Vec<PathBuf> {
    let id: String = build_id.iter().map(|byte| format!("{byte:02x}")).collect();
    let Some((first, rest)) = id.split_at_checked(2) else { return Vec::new() };
    let installed = format!(".build-id/{first}/{rest}.debug");
    let installed = folders::GLOBAL.iter().map(|folder| folder.join(&installed));
    let fetched = folders::debuginfod_caches().map(|cache| cache.join(&id).join("debuginfo"));
    installed.chain(fetched).collect()
}

fn by_debug_link(elf: &object::File, path: &Path) -> Option<Mmap> {
    let (name, checksum) = elf.gnu_debuglink().ok()??;
    debug_link_folders(path)
        .into_iter()
        .filter_map(|folder| file::map(&folder.join(as_path(name))).ok())
        .find(|bytes| crc32fast::hash(bytes) == checksum)
}

fn debug_link_folders(program: &Path) -> Vec<PathBuf> {
    let mut found = Vec::new();
    for beside in spellings(program).iter().filter_map(|path| path.parent()) {
        found.extend([beside.to_owned(), beside.join(".debug")]);
        let from_root = beside.strip_prefix("/").unwrap_or(beside);
        found.extend(folders::GLOBAL.iter().map(|folder| folder.join(from_root)));
    }
    found
}

/// From the root, as it is given and with its links followed.
fn spellings(path: &Path) -> Vec<PathBuf> {
    let mut paths: Vec<_> = path::absolute(path).into_iter().chain(path.canonicalize()).collect();
    paths.dedup();
    paths
}

/// "MiniDebugInfo": the symbols that Fedora and others leave, compressed, in a stripped program.
fn embedded_symbols(elf: &object::File) -> Option<Mmap> {
    let packed = elf.section_by_name(".gnu_debugdata").filter(|_| elf.symbol_table().is_none())?;
    let mut unpacked = Vec::new();
    let reader = lzma_rust2::XzReader::new(packed.data().ok()?, false);
    reader.take(MOST_UNPACKED_BYTES).read_to_end(&mut unpacked).ok()?;
    let mut memory = MmapMut::map_anon(unpacked.len()).ok()?;
    memory.copy_from_slice(&unpacked);
    memory.make_read_only().ok()
}

fn as_path(bytes: &[u8]) -> PathBuf {
    String::from_utf8_lossy(bytes).into_owned().into()
}
