//! Finds the Cargo project.

use std::fs;
use std::path::{Path, PathBuf};

use cargo_metadata::{CrateType, Metadata, Package};
use gprof_analysis::events::Member;

use super::program::is_cargo_installed;
use super::{CargoOptions, metadata};
use crate::failure::{Failure, OrFail, Result};

/// Tells backup tools, and `cargo clean`, that a folder holds only what can be made again.
const CACHE_TAG: &str = "Signature: 8a477f597d28d172789f06886806bc55\n";

/// The workspace's own packages, without their dependencies.
pub struct Project {
    pub metadata: Metadata,
    /// The manifest that Cargo starts from.
    pub manifest: PathBuf,
    pub target_directory: PathBuf,
}

impl Project {
    /// `None` outside a Cargo project.
    pub fn find(options: &CargoOptions) -> Result<Option<Self>> {
        let Some(manifest) = find_manifest(options.manifest_path.as_deref())? else {
            return Ok(None);
        };
        let metadata = metadata::of(&manifest, &options.config)?;
        let target_directory = match &options.target_dir {
            Some(folder) => absolute(folder)?,
            None => metadata.target_directory.clone().into(),
        };
        Ok(Some(Self { metadata, manifest, target_directory }))
    }

    pub fn require(options: &CargoOptions) -> Result<Self> {
        Self::find(options)?.ok_or_else(|| {
            Failure::new("this is not a Cargo project: no Cargo.toml here or in any folder above")
                .help(
                    "go to the project or name it with `--manifest-path`; for a program that is \
                     already built with -pg, use `cargo gprof exec -- PROGRAM`",
                )
        })
    }

    pub fn members(&self) -> Vec<Member> {
        let member = |package: &Package| {
            let root = package.manifest_path.parent().map(PathBuf::from).unwrap_or_default();
            // Cargo lists a library first, and then the binaries.
            let targets = package.targets.iter().filter(|target| !target.is_custom_build());
            Member::new(&package.name, root, targets.map(|target| target.name.as_str()))
        };
        self.metadata.packages.iter().map(member).collect()
    }

    pub fn has_doctests(&self) -> bool {
        let mut targets = self.metadata.packages.iter().flat_map(|package| &package.targets);
        targets.any(|target| target.doctest)
    }

    pub fn has_static_library(&self) -> bool {
        let mut targets = self.metadata.packages.iter().flat_map(|package| &package.targets);
        targets.any(|target| target.crate_types.contains(&CrateType::StaticLib))
    }

    /// Holds a folder for each way in which we have built the project.
    pub fn builds_directory(&self) -> PathBuf {
        self.target_directory.join("gprof/build")
    }

    /// Cargo tags a target folder only when it is the one to create it.
    pub fn create_target_directory(&self) -> Result<()> {
        let folder = &self.target_directory;
        if folder.exists() {
            return Ok(());
        }
        fs::create_dir_all(folder)
            .and_then(|()| fs::write(folder.join("CACHEDIR.TAG"), CACHE_TAG))
            .or_cannot(format_args!("create {}", folder.display()))
    }
}

/// Cargo's target folder; `None` outside a Cargo project, or on a machine without Cargo.
pub fn target_directory(
    manifest_path: Option<&Path>,
    target_dir: Option<&Path>,
) -> Result<Option<PathBuf>> {
    if let Some(folder) = target_dir {
        return absolute(folder).map(Some);
    }
    if manifest_path.is_none() && !is_cargo_installed() {
        return Ok(None);
    }
    let options =
        CargoOptions { manifest_path: manifest_path.map(Path::to_owned), ..Default::default() };
    Ok(Project::find(&options)?.map(|project| project.target_directory))
}

fn find_manifest(named: Option<&Path>) -> Result<Option<PathBuf>> {
    if let Some(path) = named {
        return absolute(path).map(Some);
    }
    let here = absolute(Path::new("."))?;
    Ok(here.ancestors().map(|folder| folder.join("Cargo.toml")).find(|path| path.is_file()))
}

fn absolute(path: &Path) -> Result<PathBuf> {
    std::path::absolute(path).or_cannot(format_args!("find {}", path.display()))
}
