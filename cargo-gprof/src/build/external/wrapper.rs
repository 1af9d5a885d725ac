//! What the compiler shims call during `cargo gprof build -- COMMAND`.

use std::env;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::build::shims::{
    Call, Journal, Omission, Shim, Step, fingerprint, linked_runtime, wrapper,
};
use crate::failure::{OrFail, Result};

pub const NAME: &str = "cargo-gprof-shim";

/// The names of the files and folders in which build systems try a compiler out.
const PROBE_PLACES: [&str; 9] = [
    "conftest",
    "CMakeTmp",
    "CMakeScratch",
    "CompilerIdC",
    "CompilerIdCXX",
    "_CMakeLTOTest-C",
    "_CMakeLTOTest-CXX",
    "meson-private",
    ".sconf_temp",
];

/// What to add to the compiler calls of one build.
#[derive(Serialize, Deserialize)]
pub(super) struct Plan {
    pub shim: Shim,
    /// Takes a [`Product`] for each call that makes something.
    pub journal: PathBuf,
    /// Where we keep what we compile for linking into programs.
    pub objects: PathBuf,
    /// The text of the linked runtime.
    pub runtime: String,
}

/// What one call made. Paths are absolute, and need not be UTF-8.
#[derive(Serialize, Deserialize)]
pub(super) struct Product {
    pub files: Vec<OsString>,
    /// `Other` for what is not to be profiled.
    pub step: Step,
    /// The objects and libraries that went into a link.
    pub linked: Vec<OsString>,
    pub is_probe: bool,
    pub omission: Option<Omission>,
}

/// Does the wrapper's work and gives its exit status; `None` if we were not started as the wrapper.
pub fn intercept() -> Option<Result<u8>> {
    let mut words = env::args_os();
    let link = PathBuf::from(words.next()?);
    link.ends_with(NAME).then(|| {
        let call = Call::read(&words.collect::<Vec<_>>());
        wrapper::plan::<Plan>(&link)?.carry_out(&call).map(|()| 0)
    })
}

impl Plan {
    fn carry_out(&self, call: &Call) -> Result<()> {
        let here = env::current_dir().or_cannot("find the current folder")?;
        let files = call.outputs().iter().map(|file| here.join(file).into()).collect();
        let is_probe = call
            .sources()
            .iter()
            .chain(&call.outputs())
            .any(|file| belongs_to_a_probe(&here.join(file)));
        let untouched =
            Product { files, is_probe, step: Step::Other, linked: Vec::new(), omission: None };
        let step = call.step();
        let is_thrown_away = call.outputs() == [Path::new("/dev/null")];
        if step == Step::Other
            || is_thrown_away
            || is_probe
            || self.shim.is_for_another_machine(call)
        {
            Journal::append_to(&self.journal, &untouched)?;
            return self.shim.pass(call);
        }
        let linking = match step {
            Step::LinkProgram => self
                .runtime(call, &[&self.runtime, include_str!("idle.c")].concat())
                .unwrap_or_else(|| gprof_build::LINK_FLAGS.iter().map(OsString::from).collect()),
            Step::LinkLibrary => {
                self.runtime(call, &linked_runtime::source_for_library()).unwrap_or_default()
            }
            _ => Vec::new(),
        };
        // gcc's `-flto` compiles during the link, so that gets all our flags. Clang needs none.
        let quiet = (step != Step::Compile).then(|| "-Wno-unused-command-line-argument".into());
        let linking: Vec<OsString> = linking.into_iter().chain(quiet).collect();
        let omission = self.shim.instrument(call, &linking)?;
        let linked = if step == Step::Compile { Vec::new() } else { linked_files(call, &here) };
        Journal::append_to(&self.journal, &Product { step, linked, omission, ..untouched })
    }

    /// What links the runtime; `None` if the compiler cannot compile it, as for want of a C library.
    fn runtime(&self, call: &Call, source: &str) -> Option<Vec<OsString>> {
        let compiler = [call.configured_compiler(), vec!["-xc".into()]].concat();
        let folder = self.objects.join(fingerprint((source, &compiler)));
        let object = linked_runtime::compile(source, self.shim.command(&compiler, &[]), &folder);
        Some(vec!["-x".into(), "none".into(), object.ok()?.into()])
    }
}

/// A probe must give the answer that it would without us: the build keeps it.
pub(super) fn belongs_to_a_probe(file: &Path) -> bool {
    let mut names = file.iter().filter_map(|name| Path::new(name).file_stem());
    names.any(|name| PROBE_PLACES.iter().any(|place| name == *place))
}

/// The files that the call names, and the libraries that it takes from its `-L` folders.
fn linked_files(call: &Call, here: &Path) -> Vec<OsString> {
    let libraries = call.values("-l").filter_map(|name| {
        let names = ["so", "a"].map(|extension| format!("lib{}.{extension}", name.display()));
        let folders = call.values("-L").map(|folder| here.join(folder));
        let mut files = folders.flat_map(|folder| names.clone().map(|name| folder.join(name)));
        files.find(|file| file.exists())
    });
    call.inputs().map(|file| here.join(file)).chain(libraries).map(OsString::from).collect()
}
