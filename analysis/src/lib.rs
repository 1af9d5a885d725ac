//! Turns what a profiling run recorded into profiles, findings and reports.
//!
//! This is the analysis half of `cargo gprof`. It starts no process and prints nothing, and it
//! trusts no file: what cannot be used is an [`Error`] that names the file and the next step.
//!
//! Data flows one way, as plain values, and each step can be taken without the next:
//!
//! | Step | Value | What it holds |
//! |---|---|---|
//! | Record | [`events::Recording`] | Counted calls and the sums of events, by address. [`gmon`] reads one from `gmon.out` files |
//! | Analyse | [`run::Run`] | The same by name, with its [findings](finding::Finding). It needs the program no more |
//! | Store | [`run::folder`] | A run on disk, which every later release can open |
//! | View | [`costs::Profile`] | One [measure](measure::Measure) under one [view](costs::View) |
//! | Show | [`formats`], [`compare`], [`levels`] | Text, pages and exports, the same for every measure |
//!
//! What this page names and shows is the interface, and keeps working from release to release.
//! The rest is internal: it is public for the command's sake, and may change at any time.
//!
//! # Example
//!
//! Reads the `gmon.out` that a program built with `-pg` has left:
//!
//! ```
//! use gprof_analysis::costs::View;
//! use gprof_analysis::gmon::Sum;
//! use gprof_analysis::measure::Measure;
//! use gprof_analysis::render::Report;
//! use gprof_analysis::run::Run;
//! use gprof_analysis::symbols::Binary;
//!
//! # let folder = tempfile::tempdir()?;
//! # let source = "void step(void) {} int main(void) { for (int i = 0; i < 30; i++) step(); }";
//! # std::fs::write(folder.path().join("app.c"), source)?;
//! # let mut shell = std::process::Command::new("sh");
//! # shell.args(["-c", "cc -g -pg app.c -o app && ./app"]).current_dir(&folder).status()?;
//! # let folder = folder.path();
//! let program = Binary::open(&folder.join("app"))?;
//! let mut files = Sum::new(&program);
//! files.add(&folder.join("gmon.out"))?;
//!
//! let run = Run::of_files(&files);
//! let profile = run.profile(Measure::Cpu, &View::default());
//! let step = profile.functions.iter().find(|function| function.name == "step");
//! assert_eq!(step.and_then(|step| step.calls), Some(30));
//!
//! print!("{}", gprof_analysis::formats::flat::render(&Report::whole(&profile, &run.findings)));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
#![deny(missing_docs)]

pub mod compare;
pub mod costs;
pub mod events;
mod file;
pub mod finding;
pub mod formats;
pub mod gmon;
pub mod levels;
pub mod measure;
pub mod render;
pub mod run;
pub mod symbols;
pub mod system_folders;

pub use file::error::{Error, Fault};
