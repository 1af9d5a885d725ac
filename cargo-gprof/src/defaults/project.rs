//! Finds the project whose defaults apply. None is ever dropped in silence: `deny-warnings` may be
//! among them.

use std::fs;
use std::path::{Path, PathBuf};

use toml_edit::{DocumentMut, Item};

use crate::build::cargo::{CargoOptions, Project, is_cargo_installed};
use crate::console;
use crate::failure::{Failure, Result};

/// These build with Cargo, and will themselves say what is wrong with the project.
const NEED_CARGO: [&str; 4] = ["run", "test", "bench", "nextest"];
/// These may do so.
const MAY_NEED_CARGO: [&str; 2] = ["build", "sweep"];

/// `None` if `subcommand` is to go on without defaults.
pub fn find(options: &CargoOptions, subcommand: &str) -> Result<Option<Project>> {
    let manifests = manifests(options.manifest_path.as_deref());
    let with_defaults = manifests.iter().find(|manifest| {
        let text = text_of(manifest);
        text.lines().any(|line| line.contains("metadata.gprof") || line.starts_with("gprof ="))
    });
    if !is_cargo_installed() {
        if let Some(manifest) = with_defaults {
            let manifest = manifest.display();
            console::warning(format_args!("the defaults in {manifest} need Cargo to be read"));
        }
        return Ok(None);
    }
    let failure = match Project::find(options) {
        Ok(Some(project)) => {
            refuse_misnamed_tables(&project.manifest)?;
            refuse_misnamed_tables(project.metadata.workspace_root.join("Cargo.toml").as_ref())?;
            return Ok(Some(project));
        }
        Err(failure) if !NEED_CARGO.contains(&subcommand) => failure,
        _ => return Ok(None),
    };
    let cause = failure.cause.unwrap_or_default();
    let may_need_cargo = MAY_NEED_CARGO.contains(&subcommand);
    match (with_defaults, manifests.first()) {
        (Some(manifest), _) => {
            let cause = format!("cannot read the defaults in {}: {cause}", manifest.display());
            let ours = Failure::new(cause).help("mend that, or go without them: `--no-defaults`");
            return Err(if may_need_cargo {
                Failure { status: failure.status, ..ours }
            } else {
                ours
            });
        }
        (None, Some(nearest)) if !may_need_cargo => {
            let cause = cause.lines().next().unwrap_or_default();
            console::note(format_args!("Cargo cannot read {}: {cause}", nearest.display()));
        }
        _ => {}
    }
    Ok(None)
}

/// The manifest that Cargo starts from, and those above it that may be its workspace's.
fn manifests(named: Option<&Path>) -> Vec<PathBuf> {
    let start = std::path::absolute(named.unwrap_or("Cargo.toml".as_ref())).unwrap_or_default();
    let paths = start.ancestors().skip(1).map(|folder| folder.join("Cargo.toml"));
    paths.filter(|path| path.is_file()).collect()
}

fn text_of(manifest: &Path) -> String {
    String::from_utf8_lossy(&fs::read(manifest).unwrap_or_default()).into_owned()
}

/// Cargo accepts any name under `metadata`, and only warns of a table elsewhere.
pub fn refuse_misnamed_tables(manifest: &Path) -> Result<()> {
    let Ok(document) = text_of(manifest).parse::<DocumentMut>() else { return Ok(()) };
    for place in
        ["package.metadata.", "workspace.metadata.", "package.", "workspace.", "metadata.", ""]
    {
        let table = place.split_terminator('.').try_fold(document.as_item(), Item::get);
        let names = table.and_then(Item::as_table_like).into_iter().flat_map(|table| table.iter());
        let is_right = |name| name == "gprof" && place.ends_with(".metadata.");
        if let Some((name, _)) = { names }.find(|&(name, _)| means_us(name) && !is_right(name)) {
            let is_workspace = place.starts_with("workspace") || !document.contains_key("package");
            let owner = if is_workspace { "workspace" } else { "package" };
            let cause = format!("[{place}{name}] in {} is not read", manifest.display());
            return Err(Failure::new(cause).help(format!("name it `[{owner}.metadata.gprof]`")));
        }
    }
    Ok(())
}

fn means_us(table: &str) -> bool {
    let name = table.to_lowercase();
    let name = name.trim_start_matches("cargo").trim_start_matches(['-', '_']);
    // `pprof` is another tool.
    name.starts_with('g') && strsim::damerau_levenshtein(name, "gprof") <= 1
}
