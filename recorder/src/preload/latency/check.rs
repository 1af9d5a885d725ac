//! Finds what is wrong with `--latency` before the program runs.

use std::path::Path;
use std::process::{Command, Stdio};

use gprof_analysis::events::facts::Runtime;
use gprof_analysis::symbols::Binary;

use crate::code::machine::Machine;
use crate::error::{Error, Result};
use crate::launch::Launch;
use crate::options::Options;

/// `machine` is that of the recorder which could be loaded into `program`, if any.
pub fn check(
    program: &Path,
    machine: Option<Machine>,
    launch: &Launch,
    options: &Options,
) -> Result<()> {
    if options.latency.patterns().len() == 0 {
        return Ok(());
    }
    let binary = Binary::open(program).ok();
    match machine.filter(|_| options.runtime != Some(Runtime::Glibc)) {
        None => return Err(Error::LatencyWithoutRecorder),
        _ if binary.as_ref().is_some_and(Binary::is_static) => {
            return Err(Error::LatencyWithoutRecorder);
        }
        Some(Machine::Aarch64) => return Err(Error::LatencyOnAarch64),
        Some(Machine::X86_64) => {}
    }
    // A script's functions are in the programs that it starts.
    let Some(binary) = binary.filter(|_| !options.is_one_of_several) else { return Ok(()) };
    options.latency.clone().check(&binary, || libraries(program, launch)).map_err(Error::Mismatch)
}

/// The files that the loader would load with it.
fn libraries(program: &Path, launch: &Launch) -> Vec<Binary> {
    let mut ldd = Command::new("ldd");
    ldd.arg(program).envs(launch.environment.iter().cloned()).stdin(Stdio::null());
    let listing = ldd.output().map(|output| output.stdout).unwrap_or_default();
    let listing = String::from_utf8_lossy(&listing);
    let found = listing.lines().filter_map(|line| Some(line.rsplit_once(" (0x")?.0.trim_start()));
    let paths = found.map(|entry| entry.split_once(" => ").map_or(entry, |(_, path)| path));
    paths.filter_map(|path| Binary::open(Path::new(path)).ok()).collect()
}
