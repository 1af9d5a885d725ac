//! Tells the user what a build made, and what keeps it from giving a whole profile.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use gprof_analysis::render::text::shell_command;

use super::emulator;
use super::outcome::Outcome;
use super::wrapper::Product;
use crate::build::shims::{Step, listed, note_omissions};
use crate::console;

const CLEAN_BUILD: &str = "help: do a clean build: run your build's own clean step, such as \
    `make clean`, and then this command again";
const NAME_THE_COMPILER: &str = "help: name the compiler without a folder, as in `make CC=gcc`, \
    and put its folder on the PATH; or set CC and CXX in the environment\n\
    help: CMake, Meson and `configure` remember their compiler, so run them under \
    `cargo gprof build` too, in a new build folder";

pub fn report(outcome: &Outcome) {
    for path in &outcome.programs {
        let program = shown(path);
        let typed = if program.contains('/') { program.clone() } else { format!("./{program}") };
        let emulator = emulator::for_program(path);
        let words = emulator.iter().flatten().map(String::as_str).chain([&*typed]);
        let exec = shell_command(["cargo", "gprof", "exec", "--"].into_iter().chain(words));
        if emulator.is_none() {
            console::status("Linked", format_args!("{program}, to profile with: {exec}"));
            continue;
        }
        let report = shell_command(["cargo", "gprof", "report", &typed, "gmon.out"]);
        console::status("Linked", format_args!("{program}, for another processor"));
        console::note(format_args!(
            "run it on the board, copy its gmon.out here, and read that with: {report}\n\
             or count its calls here, under qemu-user: {exec}"
        ));
    }
    if outcome.programs.is_empty() && !outcome.libraries.is_empty() {
        let libraries = names(&outcome.libraries);
        let exec = "cargo gprof exec -- PROGRAM";
        console::status("Linked", format_args!("{libraries}, to profile in its host with: {exec}"));
    }

    if !outcome.unreached.is_empty() {
        console::warning(format_args!(
            "the build called a compiler that could not be reached, so these have no -pg: {}\n\
             {NAME_THE_COMPILER}",
            names(&outcome.unreached)
        ));
    } else if !outcome.was_reached && outcome.was_probed {
        console::note("nothing was built yet; run the build itself under `cargo gprof build` too");
    } else if !outcome.was_reached {
        console::warning(format_args!(
            "nothing was rebuilt, so what is there has the flags of its last build\n{CLEAN_BUILD}"
        ));
    } else if outcome.programs.is_empty() && outcome.libraries.is_empty() {
        console::note("the build linked no profiled program");
    }
    if !outcome.old.is_empty() {
        let old = outcome.old.iter().map(|(file, member)| match member {
            Some(member) => format!("{}({member})", shown(file)),
            None => shown(file),
        });
        console::warning(format_args!(
            "old objects without -pg were linked in, so their calls will not be counted: {}\n\
             {CLEAN_BUILD}",
            listed(old)
        ));
    }
    if !outcome.stripped.is_empty() {
        console::warning(format_args!(
            "the build stripped {}, so the functions will have no names\n\
             help: leave that step out, as with `make STRIP=true`",
            names(&outcome.stripped)
        ));
    }
}

/// What holds even if the build failed.
pub fn add_notes(products: &[Product]) {
    note_omissions(products.iter().flat_map(|product| &product.omission));
    if products.iter().any(|product| product.step != Step::Other) {
        console::note("what was built now stays profiled until a clean build");
    }
}

fn names(files: &BTreeSet<PathBuf>) -> String {
    listed(files.iter().map(|file| shown(file)))
}

fn shown(file: &Path) -> String {
    crate::console::from_here(file).display().to_string()
}
