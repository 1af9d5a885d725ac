//! `cargo gprof build`.

use std::ffi::OsString;
use std::io::Write;

use cargo_metadata::camino::Utf8PathBuf;
use cargo_metadata::{Artifact, TargetKind};
use clap::Args;

use crate::build::cargo::{BuildOptions, BuildPlan, CargoOptions, Project};
use crate::build::external;
use crate::failure::{Failure, Result};

pub const EXAMPLES: &str = "\
Examples:
  cargo gprof build --bin app
  cargo gprof build -- make -j8
  cargo gprof build --no-inline -- sh -c 'meson setup out && ninja -C out'
  scp \"$(cargo gprof build --target aarch64-unknown-linux-gnu)\" board:";

#[derive(Args)]
pub struct Build {
    /// A build to run in place of Cargo, such as `make`
    #[arg(last = true, conflicts_with_all = flags_for_cargo_alone(), value_hint = clap::ValueHint::CommandWithArguments)]
    command: Vec<OsString>,
    #[command(flatten)]
    cargo: CargoOptions,
    #[command(flatten)]
    build: BuildOptions,
    /// Build for `exec --heap`, which a #[global_allocator] written in Rust needs
    #[arg(long, conflicts_with = "command")]
    heap: bool,
}

impl Build {
    pub fn execute(self) -> Result<u8> {
        if !self.command.is_empty() {
            return external::run(&self.command, self.build.c_flags(), self.cargo.verbose > 0)
                .map(|()| 0);
        }
        let project = Project::require(&self.cargo)?;
        let build = BuildOptions { heap: self.heap, ..self.build.clone() };
        let artifacts = BuildPlan::new(&project, &self.cargo, &build)?.build()?;
        let mut paths = self.programs(&project, &artifacts);
        if paths.is_empty() {
            paths = libraries(&project, &artifacts);
        }
        if paths.is_empty() {
            return Err(Failure::new("Cargo built no program, and no library that C can link")
                .help("choose one with `--bin`, `--example`, `--test` or `--bench`"));
        }
        paths.sort();
        for path in paths {
            let _ = writeln!(std::io::stdout(), "{path}");
        }
        Ok(0)
    }

    /// What the user named; or else the `default-run`; or else every binary.
    fn programs(&self, project: &Project, artifacts: &[Artifact]) -> Vec<Utf8PathBuf> {
        let is_default = |artifact: &Artifact| {
            let mut packages = project.metadata.packages.iter();
            let package = packages.find(|package| package.id == artifact.package_id);
            package.and_then(|package| package.default_run.as_ref()) == Some(&artifact.target.name)
        };
        let is_wanted = |artifact: &&Artifact| {
            if self.cargo.names_targets() {
                // Cargo also builds the binaries for an integration test.
                let is_named =
                    |name: &String| *name == artifact.target.name || name.contains(['*', '?', '[']);
                let wants_all = self.cargo.bins || self.cargo.all_targets || artifact.profile.test;
                !artifact.target.is_bin() || wants_all || self.cargo.bin.iter().any(is_named)
            } else {
                self.cargo.workspace || is_default(artifact) || !artifacts.iter().any(is_default)
            }
        };
        artifacts.iter().filter(is_wanted).filter_map(|built| built.executable.clone()).collect()
    }
}

fn flags_for_cargo_alone() -> Vec<clap::Id> {
    let options = CargoOptions::augment_args(clap::Command::new(""));
    let flags = options.get_arguments().map(|flag| flag.get_id().clone());
    flags.filter(|flag| flag != "verbose").collect()
}

fn libraries(project: &Project, artifacts: &[Artifact]) -> Vec<Utf8PathBuf> {
    let own = artifacts.iter().filter(|artifact| {
        project.metadata.workspace_members.contains(&artifact.package_id)
            && !artifact.target.is_kind(TargetKind::ProcMacro)
    });
    let files = own.flat_map(|artifact| artifact.filenames.clone());
    files.filter(|file| matches!(file.extension(), Some("so" | "a"))).collect()
}
