//! `init systemd`: a drop-in that gives a service somewhere to leave its profiles.

use std::path::{Component, Path, PathBuf};

use clap::Args;
use gprof_analysis::render::text::shell_command;

use super::{NewFile, Setup};
use crate::failure::{Failure, OrFail, Result};

const DROP_IN: &str = "gprof.conf";

/// Which service, and where its profiles go.
#[derive(Args)]
pub struct Service {
    /// The service; the drop-in then goes in UNIT.service.d/ [default: the current folder]
    #[arg(value_parser = unit_name)]
    unit: Option<String>,
    /// A folder that the service's user can write [default: /var/log/gprof/UNIT, which systemd makes]
    #[arg(long, value_name = "DIR")]
    folder: Option<PathBuf>,
}

fn unit_name(text: &str) -> Result<String, &'static str> {
    let name = text.strip_suffix(".service").unwrap_or(text);
    let is_allowed = |letter: char| letter.is_ascii_alphanumeric() || r":-_.\@".contains(letter);
    if name.is_empty() || !name.chars().all(is_allowed) {
        return Err("a service's name has only letters, digits and the characters :-_.\\@");
    }
    Ok(name.to_owned())
}

pub fn plan(service: &Service) -> Result<Setup> {
    let name = service.unit.as_deref().unwrap_or("UNIT");
    let (settings, folder) = match &service.folder {
        Some(folder) => in_own_folder(folder)?,
        None => in_logs_folder(name),
    };
    let text = format!(
        "# Written by `cargo gprof init systemd`.\n\
         # Each process of a profiled service leaves gmon.out.<pid> in this folder as it stops.\n\
         [Service]\n{settings}"
    );
    let in_unit_folder = format!("{name}.service.d/{DROP_IN}");
    let path = if service.unit.is_some() { &in_unit_folder } else { DROP_IN };
    let installed = format!("/etc/systemd/system/{in_unit_folder}");
    let install = shell_command(["sudo", "install", "-Dm644", "--", path, &installed]);
    let report = shell_command(["cargo", "gprof", "report", "PROGRAM", &folder]);
    let private = folder.strip_prefix("/var/log/").filter(|_| service.folder.is_none()).map(|rest| {
        let copy = shell_command(["sudo", "tar", "-cC", &format!("/var/log/private/{rest}"), "."]);
        format!(
            "\nUnder `DynamicUser=` only root can enter that folder, so take a copy and report on \
             that:\n\n    mkdir profiles && {copy} | tar -xC profiles"
        )
    });
    let private = private.unwrap_or_default();
    let next_step = format!(
        "Install the drop-in, then restart the service:\n\n    \
         {install} && sudo systemctl daemon-reload\n\n\
         Once the service has stopped, `{report}` adds up its profiles.{private}"
    );
    Ok(Setup { files: vec![NewFile::new(path, text)], next_step })
}

/// systemd makes this folder, gives it to the service's user, and keeps it writable in any sandbox.
/// `StateDirectory=` would do too, but adding one changes the `$STATE_DIRECTORY` that services read.
fn in_logs_folder(name: &str) -> (String, String) {
    let settings = "LogsDirectory=gprof/%p\nEnvironment=GMON_OUT_PREFIX=%L/gprof/%p/gmon.out\n";
    let template = name.split('@').next().unwrap_or(name);
    (settings.to_owned(), format!("/var/log/gprof/{template}"))
}

fn in_own_folder(given: &Path) -> Result<(String, String)> {
    let folder = given.canonicalize().or_else(|_| std::path::absolute(given));
    let folder = folder.or_cannot(format_args!("find {}", given.display()))?;
    let goes_up = folder.components().any(|part| part == Component::ParentDir);
    let Some(folder) = folder.to_str().filter(|text| !goes_up && !text.contains(char::is_control))
    else {
        return Err(Failure::usage(format_args!("systemd cannot take the path {folder:?}"))
            .help("choose a --folder without `..` or control characters, in UTF-8"));
    };
    let escaped = folder.replace('\\', r"\\").replace('"', "\\\"").replace('%', "%%");
    let prefix = format!("{}/gmon.out", escaped.trim_end_matches('/'));
    let settings =
        format!("ReadWritePaths=\"{escaped}\"\nEnvironment=\"GMON_OUT_PREFIX={prefix}\"\n");
    Ok((settings, folder.to_owned()))
}
