//! The tools that build systems look for in a compiler's folder, which must be beside its shim too.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use gprof_analysis::render::text::shell_command;

use super::compiler::Compiler;

/// Each may also have a version, and the compiler's prefix or `llvm-` or `gcc-` before it.
const TOOLS: [&str; 16] = [
    "addr2line",
    "ar",
    "clang-scan-deps",
    "dlltool",
    "ld",
    "ld.lld",
    "nm",
    "objcopy",
    "objdump",
    "ranlib",
    "readelf",
    "size",
    "strip",
    "cov",
    "profdata",
    "gcov",
];

/// The companions of the compiler `real` by their names, from its folder and from that of the file
/// that it is a link to. `prefix` is such as `aarch64-linux-gnu-`.
pub fn find(real: &Path, prefix: &str) -> BTreeMap<String, PathBuf> {
    let is_companion = |name: &str| {
        let name = without_version(name);
        let name = name.strip_prefix(prefix).or(name.starts_with("clang-").then_some(name));
        name.is_some_and(|name| {
            let tool = name.strip_prefix("llvm-").or(name.strip_prefix("gcc-")).unwrap_or(name);
            TOOLS.contains(&tool)
        })
    };
    let mut companions = BTreeMap::new();
    let places = [real.canonicalize().ok(), Some(real.to_owned())];
    for folder in places.iter().flatten().filter_map(|file| file.parent()) {
        let names = files_in(folder).filter(|name| is_companion(name));
        companions.extend(names.map(|name| (name.to_owned(), folder.join(name))));
    }
    companions
}

/// The script that must stand for the companion `tool`, where a link would not do.
///
/// `clang-scan-deps` runs no compiler, and finds the standard headers from the path that it is
/// given for one. So it gets the real compiler in place of the `shim`.
pub fn script(tool: &Path, shim: &Path, compiler: &Compiler) -> Option<String> {
    tool.file_name()?.to_str().filter(|name| without_version(name).ends_with("clang-scan-deps"))?;
    let [tool, shim] = [tool, shim].map(|path| shell_command([path.to_string_lossy()]));
    let real = which::which(compiler.program()).ok()?.to_string_lossy().into_owned();
    let flags = compiler.words().iter().skip_while(|word| !word.starts_with('-'));
    let real = shell_command([&real].into_iter().chain(flags));
    Some(format!(
        "#!/bin/sh\n\
         # Made by cargo-gprof.\n\
         for word; do\n  shift\n  \
           if [ \"$word\" -ef {shim} ]; then set -- \"$@\" {real}; else set -- \"$@\" \"$word\"; fi\n\
         done\n\
         exec {tool} \"$@\"\n"
    ))
}

/// Each folder is read once: `/usr/bin` is large, and is asked for under several names and compilers.
pub fn files_in(folder: &Path) -> impl Iterator<Item = &'static str> + use<> {
    static LISTINGS: Mutex<BTreeMap<PathBuf, &[String]>> = Mutex::new(BTreeMap::new());
    let mut listings = LISTINGS.lock().unwrap_or_else(PoisonError::into_inner);
    let names = *listings.entry(folder.canonicalize().unwrap_or_default()).or_insert_with(|| {
        let entries = fs::read_dir(folder).into_iter().flatten().flatten();
        Vec::from_iter(entries.filter_map(|entry| entry.file_name().into_string().ok())).leak()
    });
    names.iter().map(String::as_str)
}

/// `gcc` for `gcc-12`.
pub fn without_version(name: &str) -> &str {
    let is_version = |text: &str| text.chars().all(|c| c.is_ascii_digit() || c == '.');
    name.rsplit_once('-').filter(|(_, end)| is_version(end)).map_or(name, |(start, _)| start)
}
