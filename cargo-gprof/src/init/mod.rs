//! What `init` writes for each build system.
//!
//! The files in `templates/` are links to their originals, since `cargo package` takes nothing from
//! outside the crate but does turn a link into a plain file.

pub mod cargo;
mod files;
mod manifest;
pub mod systemd;

use gprof_build::RUNTIME_SOURCE;

pub use files::NewFile;

/// The files that a build system needs, and what is left for the user.
pub struct Setup {
    pub files: Vec<NewFile>,
    pub next_step: String,
}

pub fn scons() -> Setup {
    Setup {
        files: vec![
            NewFile::new(
                "site_scons/site_tools/gprof.py",
                include_str!("../../templates/scons/gprof.py"),
            ),
            NewFile::new("site_scons/site_tools/gprof_runtime.c", RUNTIME_SOURCE),
        ],
        next_step: line_to_add(
            "to SConstruct, right after the Environment is made",
            r#"env.Tool("gprof")"#,
            "scons PROFILE=1",
        ),
    }
}

pub fn cmake() -> Setup {
    Setup {
        files: vec![
            NewFile::new("cmake/Gprof.cmake", include_str!("../../templates/cmake/Gprof.cmake")),
            NewFile::new("cmake/gprof_runtime.c", RUNTIME_SOURCE),
        ],
        next_step: line_to_add(
            "to CMakeLists.txt, after project()",
            "include(cmake/Gprof.cmake)",
            "cmake -B build -DPROFILE=1 && cmake --build build",
        ),
    }
}

fn line_to_add(place: &str, line: &str, build: &str) -> String {
    format!("Add this line {place}:\n\n    {line}\n\nThen `{build}` makes a profiled program.")
}
