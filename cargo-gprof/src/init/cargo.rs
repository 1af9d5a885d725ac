//! `init cargo`: one copy of gprof-build for the workspace, and a dependency on it.

use std::iter;
use std::path::{Path, PathBuf};

use clap::Args;
use gprof_build::RUNTIME_SOURCE;
use toml_edit::{Item, Value};

use super::files::{self, NewFile, shown};
use super::manifest::Manifest;
use super::{Setup, line_to_add};
use crate::console;
use crate::failure::{Failure, OrFail, Result};

const CRATE: &str = "gprof-build";

/// Which package gets the dependency.
#[derive(Args)]
pub struct Package {
    /// A member of the workspace [default: the package in the current folder]
    #[arg(short, long, value_name = "NAME")]
    package: Option<String>,
    /// Path to Cargo.toml
    #[arg(long, value_name = "PATH")]
    manifest_path: Option<PathBuf>,
}

/// The manifest's new text, to be saved once the copy that it names exists.
pub struct ManifestEdit(NewFile);

impl ManifestEdit {
    pub fn save(self) -> Result<()> {
        files::replace(&self.0.path, &self.0.text)?;
        console::status("Added", format_args!("{CRATE} to {}", shown(&self.0.path)));
        Ok(())
    }
}

pub fn plan(package: &Package) -> Result<(Setup, Option<ManifestEdit>)> {
    let manifest = package.manifest()?;
    let root = workspace_root(&manifest)?;
    let copy = root.folder().join(CRATE);
    let own = manifest.build_dependency(CRATE);
    let shared = root.get(&["workspace", "dependencies", CRATE]);

    let path = relative(manifest.folder(), &copy);
    let source = match shared {
        Some(_) => "{ workspace = true }".to_owned(),
        None => format!("{{ path = {} }}", Value::from(path.to_string_lossy().as_ref())),
    };
    let text = own.is_none().then(|| manifest.with_build_dependency(CRATE, &source)).transpose()?;
    let edit = text.map(|text| ManifestEdit(NewFile::new(&manifest.path, text)));

    // A project that gets the crate from somewhere else needs no copy.
    let uses_copy = match (own.filter(|own| own.get("workspace").is_none()), shared) {
        (Some(own), _) => has_path(own, &path),
        (None, Some(shared)) => has_path(shared, Path::new(CRATE)),
        (None, None) => true,
    };
    let files = if uses_copy { crate_files(&copy, &manifest) } else { Vec::new() };
    Ok((Setup { files, next_step: next_step(&manifest) }, edit))
}

impl Package {
    fn manifest(&self) -> Result<Manifest> {
        let nearest = Manifest::read(&self.nearest_manifest_path()?)?;
        if self.package.is_none() && nearest.get(&["package"]).is_some() {
            return Ok(nearest);
        }
        let mut command = cargo_metadata::MetadataCommand::new();
        let workspace = command.manifest_path(&nearest.path).no_deps().exec();
        let mut members = workspace.or_cannot("list the workspace's members")?.packages;
        members.retain(|member| member.name != CRATE);
        let chosen = match &self.package {
            Some(name) => members.iter().find(|member| member.name == *name),
            None => members.first().filter(|_| members.len() == 1),
        };
        let Some(member) = chosen else {
            let names: Vec<_> = members.iter().map(|member| member.name.as_str()).collect();
            let cause = match &self.package {
                Some(name) => format!("the workspace has no member named {name}"),
                None => format!("{} is a workspace, not a package", shown(&nearest.path)),
            };
            let help = format!("choose the member with the C code with -p: {}", names.join(", "));
            return Err(Failure::new(cause).help(help));
        };
        Manifest::read(member.manifest_path.as_std_path())
    }

    fn nearest_manifest_path(&self) -> Result<PathBuf> {
        let here = std::env::current_dir().or_cannot("find the current folder")?;
        let Some(given) = &self.manifest_path else {
            return manifests_from(&here).next().ok_or_else(|| {
                Failure::new(format_args!("no Cargo.toml in {} or above it", here.display()))
                    .help("run this in a Cargo package, or pass --manifest-path")
            });
        };
        let path = here.join(given);
        let folder = path.parent().unwrap_or(&here).canonicalize();
        let folder = folder.or_cannot(format_args!("read {}", given.display()))?;
        Ok(folder.join(path.file_name().unwrap_or_default()))
    }
}

fn manifests_from(folder: &Path) -> impl Iterator<Item = PathBuf> {
    folder.ancestors().map(|folder| folder.join("Cargo.toml")).filter(|path| path.is_file())
}

/// Follows Cargo's rules. Cargo itself would refuse to say while the copy is missing.
fn workspace_root(package: &Manifest) -> Result<Manifest> {
    if let Some(named) = package.get(&["package", "workspace"]).and_then(Item::as_str) {
        let folder = package.folder().join(named).canonicalize();
        let folder = folder.or_cannot(format_args!("find the workspace {named}"))?;
        return Manifest::read(&folder.join("Cargo.toml"));
    }
    for path in manifests_from(package.folder()) {
        let candidate = Manifest::read(&path)?;
        let lists_package = |list: &str| {
            let list = candidate.get(&["workspace", list]).and_then(Item::as_array);
            let mut folders = list.into_iter().flatten().filter_map(Value::as_str);
            folders.any(|folder| package.folder().starts_with(candidate.folder().join(folder)))
        };
        let is_excluded = lists_package("exclude") && !lists_package("members");
        if candidate.get(&["workspace"]).is_some() && !is_excluded {
            return Ok(candidate);
        }
    }
    Manifest::read(&package.path)
}

fn relative(from: &Path, to: &Path) -> PathBuf {
    let common = from.iter().zip(to).take_while(|(ours, theirs)| ours == theirs).count();
    let upwards = iter::repeat_n("..".as_ref(), from.iter().count() - common);
    upwards.chain(to.iter().skip(common)).collect()
}

fn has_path(dependency: &Item, path: &Path) -> bool {
    let written = dependency.get("path").and_then(Item::as_str);
    written.is_some_and(|written| Path::new(written.trim_start_matches("./")) == path)
}

fn crate_files(copy: &Path, first_user: &Manifest) -> Vec<NewFile> {
    let manifest = include_str!("../../templates/cargo/Cargo.toml.in");
    let version = format!("{}+{}", env!("CARGO_PKG_VERSION"), label(copy, first_user));
    let files = [
        ("Cargo.toml", manifest.replace("@VERSION@", &version)),
        ("rustfmt.toml", "disable_all_formatting = true\n".into()),
        ("src/lib.rs", include_str!("../../templates/cargo/lib.rs").into()),
        ("src/last_word.rs", include_str!("../../templates/cargo/last_word.rs").into()),
        ("src/settings.rs", include_str!("../../templates/cargo/settings.rs").into()),
        ("c/gprof_dependency.c", include_str!("../../templates/cargo/gprof_dependency.c").into()),
        ("c/gprof_threads.c", include_str!("../../templates/cargo/gprof_threads.c").into()),
        ("c/gprof_runtime.c", RUNTIME_SOURCE.into()),
    ];
    files.map(|(name, text)| NewFile::new(copy.join(name), text)).into()
}

/// What follows the `+` in the copy's version: the name of the package that first asked for it.
fn label(copy: &Path, first_user: &Manifest) -> String {
    let kept = Manifest::read(&copy.join("Cargo.toml")).ok().and_then(|old| {
        Some(old.get(&["package", "version"])?.as_str()?.split_once('+')?.1.to_owned())
    });
    kept.unwrap_or_else(|| {
        let name = first_user.get(&["package", "name"]).and_then(Item::as_str).unwrap_or("copy");
        name.replace(|letter: char| !letter.is_ascii_alphanumeric(), "-")
    })
}

fn next_step(manifest: &Manifest) -> String {
    let line = r#"gprof_build::instrument(&mut build).compile("work");"#;
    let place = r#"to build.rs, in place of `build.compile("work");`"#;
    let step = line_to_add(place, line, "PROFILE=1 cargo build");
    match manifest.build_dependency("cc") {
        Some(_) => step,
        None => format!("{step}\n`build` is a cc::Build; `cargo add --build cc` adds that crate."),
    }
}
