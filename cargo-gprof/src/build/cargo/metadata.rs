//! What `cargo metadata` says. Asking takes as long as a warm `cargo run`, so the answer is
//! kept for as long as all that it rests on stays the same.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::OnceLock;
use std::time::{Duration, SystemTime};

use cargo_metadata::Metadata;
use gprof_recorder::cache::{self, fingerprint};
use toml_edit::DocumentMut;

use super::config::Config;
use super::program::{cannot_start_cargo, cargo};
use crate::failure::{Failure, OrFail, Result, require_success};

/// A package's manifest, and where Cargo finds the targets that it does not name.
const PACKAGE_FILES: [&str; 4] = ["Cargo.toml", "build.rs", "src/lib.rs", "src/main.rs"];
const TARGET_FOLDERS: [&str; 4] = ["src/bin", "examples", "tests", "benches"];
/// A file's times may be this coarse, so one that is younger can change again unnoticed.
const SETTLING: Duration = Duration::from_secs(2);

/// Of the workspace's own packages.
pub fn of(manifest: &Path, config: &[String]) -> Result<Metadata> {
    // The defaults and then the subcommand ask the same.
    static FIRST: OnceLock<(PathBuf, Vec<String>, Metadata)> = OnceLock::new();
    if let Some((.., answer)) = FIRST.get().filter(|it| it.0 == manifest && it.1 == config) {
        return Ok(answer.clone());
    }
    // Projects share sixteen files, so that the cache cannot grow.
    let kept = format!("metadata-{}.json", &fingerprint(manifest)[..1]);
    let settled = SystemTime::now() - SETTLING;
    let grounds = |answer: &Metadata| grounds(manifest, config, answer, settled);
    let answer = match cache::recall(&kept, grounds) {
        Some(answer) => answer,
        None => {
            ask(manifest, config).inspect(|answer| cache::keep(&kept, answer, grounds(answer)))?
        }
    };
    FIRST.get_or_init(|| (manifest.to_owned(), config.to_vec(), answer.clone()));
    Ok(answer)
}

fn ask(manifest: &Path, config: &[String]) -> Result<Metadata> {
    let mut command = Command::new(cargo());
    command.args(["metadata", "--format-version=1", "--no-deps", "--manifest-path"]);
    command.arg(manifest).args(config.iter().flat_map(|value| ["--config", value]));
    let output = command.stdin(Stdio::null()).output().map_err(cannot_start_cargo)?;
    if !output.status.success() {
        let message = String::from_utf8_lossy(&output.stderr);
        let message = anstream::adapter::strip_str(&message).to_string();
        let cause = Some(message.trim().trim_start_matches("error: ").to_owned());
        require_success(output.status).map_err(|failure| Failure { cause, ..failure })?;
    }
    serde_json::from_slice(&output.stdout).or_cannot("read `cargo metadata`")
}

/// Changes with all that `answer` rests on. `None` if a file has changed since `settled`.
fn grounds(
    manifest: &Path,
    config_flags: &[String],
    answer: &Metadata,
    settled: SystemTime,
) -> Option<String> {
    let config = Config::load(config_flags).ok()?;
    let target = config.variable("CARGO_TARGET_DIR").or(config.get(&["build", "target-dir"]));
    let target = target.map(|it| (it.item.to_string(), it.origin));
    let mut changes = Vec::new();
    for file in files(manifest, answer)? {
        let Ok(status) = file.metadata() else { continue };
        let changed = Duration::new(status.ctime().try_into().ok()?, status.ctime_nsec() as u32);
        (SystemTime::UNIX_EPOCH + changed < settled).then_some(())?;
        changes.push((file, status.ino(), changed));
    }
    Some(fingerprint((manifest, target, changes)))
}

/// Those that Cargo reads or looks for, whether they exist or not.
fn files(manifest: &Path, answer: &Metadata) -> Option<Vec<PathBuf>> {
    let matching = |folder: &Path, pattern: &str| {
        let pattern = Path::new(&glob::Pattern::escape(folder.to_str()?)).join(pattern);
        Some(glob::glob(pattern.to_str()?).ok()?.flatten())
    };
    let root = answer.workspace_root.as_std_path();
    let above = manifest.ancestors().skip(1).chain([root]);
    let mut files = Vec::from_iter(above.map(|folder| folder.join("Cargo.toml")));
    let document: DocumentMut = fs::read_to_string(root.join("Cargo.toml")).ok()?.parse().ok()?;
    let members = document.get("workspace").and_then(|it| it.get("members")?.as_array());
    for member in members.into_iter().flatten() {
        files.extend(matching(root, &format!("{}/Cargo.toml", member.as_str()?))?);
    }
    for package in &answer.packages {
        let folder = package.manifest_path.parent()?.as_std_path();
        files.extend(PACKAGE_FILES.map(|file| folder.join(file)));
        for targets in TARGET_FOLDERS.map(|name| folder.join(name)) {
            files.extend(matching(&targets, "*.rs")?.chain(matching(&targets, "*/main.rs")?));
        }
    }
    Some(files)
}
