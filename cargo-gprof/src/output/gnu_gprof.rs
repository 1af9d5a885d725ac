//! `--format gprof`: the real GNU gprof, for the tools that read its output.

use std::env;
use std::fs::File;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use object::{Architecture, Object};

use super::gprof_flags::GprofFlags;
use crate::failure::{Failure, OrFail, Result};

/// The files that GNU gprof reads.
#[derive(Clone, Debug)]
pub struct GnuGprofInput {
    pub program: PathBuf,
    pub gmon_files: Vec<PathBuf>,
}

/// A processor, how the names of its cross tools start, and Debian's name for it.
const TARGETS: [(Architecture, &[&str], &str); 10] = [
    (Architecture::X86_64, &["x86_64-"], "x86-64-linux-gnu"),
    (Architecture::I386, &["i686-", "i386-", "x86_64-"], "i686-linux-gnu"),
    (Architecture::Aarch64, &["aarch64"], "aarch64-linux-gnu"),
    (Architecture::Arm, &["arm-", "armv", "armeb-"], "arm-linux-gnueabihf"),
    (Architecture::Riscv64, &["riscv"], "riscv64-linux-gnu"),
    (Architecture::Riscv32, &["riscv"], "riscv64-unknown-elf"),
    (Architecture::PowerPc, &["powerpc"], "powerpc-linux-gnu"),
    (Architecture::PowerPc64, &["powerpc64"], "powerpc64le-linux-gnu"),
    (Architecture::Mips, &["mips"], "mipsel-linux-gnu"),
    (Architecture::S390x, &["s390x-"], "s390x-linux-gnu"),
];

/// What GNU gprof prints. Its complaints go straight to stderr.
pub fn run(input: Option<&GnuGprofInput>, flags: GprofFlags) -> Result<Vec<u8>> {
    let input = input.ok_or_else(|| {
        Failure::new("GNU gprof needs the program and its gmon.out, and this profile lacks them")
            .help("give `report` a run folder or both files, or use `--format graph`")
    })?;
    let gprof = find(architecture(&input.program))?;
    let letters = [
        (flags.flat_profile, "-p"),
        (flags.graph, "-q"),
        (flags.brief, "-b"),
        (flags.line, "-l"),
        (flags.annotated_source, "-A"),
    ];
    let files = [&input.program].into_iter().chain(&input.gmon_files);
    let output = Command::new(&gprof)
        .args(letters.into_iter().filter_map(|(given, letter)| given.then_some(letter)))
        // A name that starts with a dash must not pass for a flag.
        .args(files.map(|file| match file.to_string_lossy().starts_with('-') {
            true => Path::new(".").join(file),
            false => file.clone(),
        }))
        .stderr(Stdio::inherit())
        .output()
        .or_cannot(format_args!("run {}", gprof.display()))?;
    if !output.status.success() {
        return Err(Failure::new(format_args!("{} failed ({})", gprof.display(), output.status))
            .help("use `--format flat` or `--format graph`, or name another gprof in GPROF"));
    }
    Ok(output.stdout)
}

/// Fails only if there is no gprof for any target, since the program may not be built yet.
pub fn check() -> Result<()> {
    match find(None) {
        Err(_) if chosen().is_none() && cross_gprof(&[""]).is_some() => Ok(()),
        found => found.map(drop),
    }
}

fn chosen() -> Option<PathBuf> {
    env::var_os("GPROF").filter(|name| !name.is_empty()).map(PathBuf::from)
}

fn find(target: Option<Architecture>) -> Result<PathBuf> {
    if let Some(name) = chosen() {
        return which::which(&name).map_err(|_| {
            Failure::new(format_args!("GPROF is `{}`, which is not a program", name.display()))
                .help("set GPROF to GNU gprof from binutils, or unset it")
        });
    }
    let host = env::current_exe().ok().and_then(|us| architecture(&us));
    let foreign = TARGETS.iter().find(|(known, ..)| Some(*known) == target && target != host);
    let (found, tool, package) = match foreign {
        Some((target, starts, debian)) => {
            (cross_gprof(starts), format!("a gprof for {target:?}"), format!("binutils-{debian}"))
        }
        None => (which::which("gprof").ok(), "`gprof`".to_owned(), "binutils".to_owned()),
    };
    found.ok_or_else(|| {
        Failure::new(format_args!("`--format gprof` needs {tool}, and none is on the PATH")).help(
            format_args!(
                "install it with `sudo apt install {package}`, name it in GPROF, or use `--format graph`"
            ),
        )
    })
}

/// The first `START…-gprof` on the PATH. Vendors name the middle as they please.
fn cross_gprof(starts: &[&str]) -> Option<PathBuf> {
    let path = env::var_os("PATH")?;
    env::split_paths(&path).find_map(|folder| {
        let names =
            folder.read_dir().ok()?.filter_map(|entry| entry.ok()?.file_name().into_string().ok());
        let gprofs: Vec<String> =
            names.filter(|name| name.ends_with("-gprof") && name != "cargo-gprof").collect();
        let best = starts
            .iter()
            .find_map(|start| gprofs.iter().filter(|name| name.starts_with(start)).min());
        which::which(folder.join(best?)).ok()
    })
}

fn architecture(program: &Path) -> Option<Architecture> {
    let file = object::ReadCache::new(File::open(program).ok()?);
    Some(object::File::parse(&file).ok()?.architecture())
}
