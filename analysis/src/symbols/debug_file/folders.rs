//! The folders in which this machine and this user keep debug information.

use std::path::PathBuf;
use std::sync::LazyLock;
use std::{env, fs};

/// gdb's `debug-file-directory`: what its start-up files set, and what it is built with.
pub static GLOBAL: LazyLock<Vec<PathBuf>> = LazyLock::new(|| {
    let scripts = [
        Some("/etc/gdb/gdbinit".into()),
        Some("/etc/gdbinit".into()),
        users_folder("XDG_CONFIG_HOME", ".config").map(|folder| folder.join("gdb/gdbinit")),
        in_home(".gdbinit"),
    ];
    let scripts = scripts.into_iter().flatten().filter(|path: &PathBuf| path.is_file());
    let scripts = scripts.filter_map(|path| fs::read(path).ok());
    let mut folders: Vec<_> =
        scripts.flat_map(|script| set_by(&String::from_utf8_lossy(&script))).collect();
    folders.extend(env::var_os("NIX_DEBUG_INFO_DIRS").iter().flat_map(env::split_paths));
    folders.push("/usr/lib/debug".into());
    folders
});

/// Where gdb and other debuginfod clients keep what they have fetched.
pub fn debuginfod_caches() -> impl Iterator<Item = PathBuf> {
    let usual = users_folder("XDG_CACHE_HOME", ".cache").map(|it| it.join("debuginfod_client"));
    let chosen = env::var_os("DEBUGINFOD_CACHE_PATH").map(PathBuf::from);
    [chosen, in_home(".debuginfod_client_cache"), usual].into_iter().flatten()
}

fn set_by(script: &str) -> Vec<PathBuf> {
    let lists = script.lines().filter_map(|line| {
        let setting = line.trim_start_matches('\u{feff}').trim().strip_prefix("set")?;
        setting.trim_start().strip_prefix("debug-file-directory")
    });
    let folder = |name: &str| name.strip_prefix("~/").map_or(Some(name.into()), in_home);
    lists.flat_map(|list| list.trim().split(':')).filter_map(folder).collect()
}

fn users_folder(variable: &str, usual: &str) -> Option<PathBuf> {
    env::var_os(variable).filter(|set| !set.is_empty()).map(PathBuf::from).or(in_home(usual))
}

fn in_home(name: &str) -> Option<PathBuf> {
    Some(env::home_dir()?.join(name))
}
