//! `cargo gprof init`: adds the `PROFILE=1` toggle to a project.

use std::io::Write;

use clap::{Args, Subcommand};

use crate::failure::Result;
use crate::init;

pub const EXAMPLES: &str = "\
Examples:
  cargo gprof init cargo           For a build.rs that compiles C with the cc crate
  cargo gprof init cmake --force   Bring an older or edited template up to date
  cargo gprof init systemd myapp   Keep the profiles of myapp.service";

#[derive(Args)]
pub struct Init {
    #[command(subcommand)]
    system: System,
    /// Replace files that differ from the template
    #[arg(long, global = true)]
    force: bool,
}

#[derive(Subcommand)]
enum System {
    /// Copy gprof-build into the workspace, and add it as a build-dependency
    #[command(after_help = "Examples:\n  cargo gprof init cargo\n  \
                            cargo gprof init cargo -p codec-sys")]
    Cargo(init::cargo::Package),
    /// Copy the SCons tool into site_scons/
    #[command(after_help = "Examples:\n  cargo gprof init scons")]
    Scons,
    /// Copy the CMake module into cmake/
    #[command(after_help = "Examples:\n  cargo gprof init cmake")]
    Cmake,
    /// Write a drop-in that makes each process of a service leave gmon.out.<pid>
    #[command(after_help = "Examples:\n  cargo gprof init systemd myapp\n  \
                            cargo gprof init systemd worker@ --folder /srv/profiles")]
    Systemd(init::systemd::Service),
}

impl Init {
    pub fn execute(self) -> Result<u8> {
        let (setup, manifest_edit) = match &self.system {
            System::Cargo(package) => init::cargo::plan(package)?,
            System::Scons => (init::scons(), None),
            System::Cmake => (init::cmake(), None),
            System::Systemd(service) => (init::systemd::plan(service)?, None),
        };
        for file in &setup.files {
            file.install(self.force)?;
        }
        if let Some(edit) = manifest_edit {
            edit.save()?;
        }
        // The work is done, whether or not anyone reads this.
        let _ = writeln!(std::io::stdout(), "\n{}", setup.next_step);
        Ok(0)
    }
}
