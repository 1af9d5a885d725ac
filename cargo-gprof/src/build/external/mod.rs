//! Runs a build of any kind with the toolchain's shims before its compilers.
//!
//! CMake, Meson and `configure` remember a compiler's path. So the compiler shims last, and hold no
//! flags. The wrapper that has the flags lives for one build, and they look for it on the `PATH`.

mod emulator;
mod objects;
mod outcome;
mod summary;
pub mod wrapper;

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;
use std::{env, fs};

use gprof_analysis::render::text::shell_command;
use gprof_recorder::launch::command_of;

use super::shims::{
    CFlags, Compiler, Journal, PREFIX_VARIABLE, Shim, ShimScripts, Toolbox, fingerprint,
    linked_runtime,
};
use crate::console;
use crate::failure::{Failure, OrFail, Result, require_success};
use outcome::Outcome;
use wrapper::Plan;

/// Keeps the linked runtime off in the programs that the build itself runs. See `idle.c`.
const BUILDING: &str = "CARGO_GPROF_BUILDING";
const CCACHE_OFF: &str = "CCACHE_DISABLE";

/// Runs `command`, and says what it made.
pub fn run(command: &[OsString], mut flags: CFlags, is_verbose: bool) -> Result<()> {
    // The compiler does the linking here, so it can read what its `-flto` made.
    flags.counting.retain(|flag| flag != "-fno-lto");
    if is_verbose {
        flags.describe();
    }
    let path = env::var_os("PATH").unwrap_or_default();
    let shim_scripts =
        ShimScripts::find(&path, &named_compilers(), env::var_os(PREFIX_VARIABLE).as_deref());
    let lasting = Toolbox::create(&home().join(fingerprint(&shim_scripts)))
        .map_err(|failure| failure.help("set XDG_DATA_HOME to a folder that you may write to"))?;
    let mut environment = shim_scripts.install(&lasting, Path::new(wrapper::NAME))?;

    let temporary = tempfile::tempdir().or_cannot("create a temporary folder")?;
    let session = Toolbox::create(temporary.path())?;
    let our_folders = vec![lasting.folder().to_owned(), session.folder().to_owned()];
    let path = env::join_paths(our_folders.iter().cloned().chain(env::split_paths(&path)));
    environment.push(("PATH".into(), path.or_cannot("put our compilers on the PATH")?));
    environment.extend(cache_environment(&flags));
    environment.extend([(BUILDING.into(), "1".into()), scons_flags(&session)?]);

    let journal = Journal::create()?;
    let our_variables = env::var_os(CCACHE_OFF).is_none().then(|| CCACHE_OFF.to_owned());
    let plan = Plan {
        shim: Shim {
            flags,
            machine: None,
            our_folders,
            our_variables: Vec::from_iter(our_variables),
        },
        journal: journal.path().to_owned(),
        objects: lasting.folder().join("objects"),
        runtime: linked_runtime::source(env::var_os("PROFILE_CLEAN_EXIT")),
    };
    session.install(wrapper::NAME, &plan)?;
    for (name, value) in environment.iter().filter(|_| is_verbose) {
        let value = shell_command([value.to_string_lossy()]);
        console::status("Setting", format_args!("{name}={value}"));
    }

    // File times come from a coarser clock than ours.
    let started = fs::metadata(journal.path()).and_then(|file| file.modified());
    let started = started.unwrap_or_else(|_| SystemTime::now());
    // Ctrl-C reaches the build too. We stay until it has ended, since it needs the wrapper.
    let _ = signal_hook::flag::register(libc::SIGINT, Arc::default());
    let status = command_of(command).envs(environment).status().map_err(|error| {
        Failure::new(format_args!("cannot start {}: {error}", command[0].display()))
            .help("give one program and its arguments; a line of shell goes in `sh -c '...'`")
    })?;
    let products = journal.read()?;
    if status.success() {
        summary::report(&Outcome::find(&products, command, started));
    }
    summary::add_notes(&products);
    require_success(status)
}

/// Not the cache, nor what `clean` removes: a build folder may need them for years.
fn home() -> PathBuf {
    let data = env::var_os("XDG_DATA_HOME").map(PathBuf::from).filter(|path| path.is_absolute());
    let data = data.unwrap_or_else(|| env::home_dir().unwrap_or_default().join(".local/share"));
    data.join("cargo-gprof/compilers")
}

fn named_compilers() -> Vec<(String, Compiler)> {
    let named = |variable: &str| {
        Some((variable.to_owned(), Compiler::parse(&env::var(variable).ok()?)?.absolute()))
    };
    ["CC", "CXX"].into_iter().filter_map(named).collect()
}

/// A cache that is before a compiler shim does not see our flags. It would hand profiled objects to
/// other builds, and plain ones to this. A ccache behind the compiler shim goes on working.
fn cache_environment(flags: &CFlags) -> [(String, OsString); 2] {
    [
        (CCACHE_OFF.into(), "1".into()),
        ("SCCACHE_C_CUSTOM_CACHE_BUSTER".into(), fingerprint(flags).into()),
    ]
}

/// SCons gives its commands a `PATH` of its own, so it gets a start-up file that leads them to
/// the wrapper. Its `CacheDir` cannot see our flags either.
fn scons_flags(session: &Toolbox) -> Result<(String, OsString)> {
    let folder = session.folder();
    fs::write(folder.join("site_init.py"), include_str!("site_init.py"))
        .or_cannot("write a temporary file")?;
    let theirs = env::var("SCONSFLAGS").unwrap_or_default();
    let flags = format!("--site-dir={} --cache-disable {theirs}", folder.display());
    Ok(("SCONSFLAGS".into(), flags.into()))
}
