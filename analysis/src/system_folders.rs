//! Tells from a file's path whether it came with the operating system.

use std::path::Path;

const LIBRARIES: [&str; 4] = ["/lib", "/lib64", "/usr/lib", "/usr/lib64"];
const PROGRAMS: [&str; 5] = ["/bin", "/sbin", "/usr/bin", "/usr/sbin", "/usr/libexec"];
/// The user's own builds may be installed here too.
const PREFIXES: [&str; 4] = ["/usr", "/opt", "/nix", "/gnu"];

/// Whether it is among the system's libraries.
pub(crate) fn is_system_library(path: &Path) -> bool {
    is_in(&LIBRARIES, path)
}

/// Whether it is among the system's libraries or programs.
pub fn is_system_file(path: &Path) -> bool {
    is_system_library(path) || is_in(&PROGRAMS, path)
}

/// Whether it is there, or wherever else software is installed.
pub fn is_installed(path: &Path) -> bool {
    is_system_file(path) || is_in(&PREFIXES, path)
}

fn is_in(folders: &[&str], path: &Path) -> bool {
    folders.iter().any(|folder| path.starts_with(folder))
}
