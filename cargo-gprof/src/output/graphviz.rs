//! Lays out a call graph with Graphviz.

use std::io::{Seek, Write};
use std::path::PathBuf;
use std::process::Command;

use super::format::Format;
use crate::failure::{Failure, OrFail, Result};

pub fn find() -> Result<PathBuf> {
    which::which("dot").map_err(|_| {
        Failure::new("drawing the call graph needs Graphviz, and `dot` is not on the PATH").help(
            "install it with `sudo apt install graphviz`, or use `--format html` or `--format dot`",
        )
    })
}

/// `format` is `svg` or `pdf`, which Graphviz knows by the same names.
pub fn draw(graph: &str, format: Format) -> Result<Vec<u8>> {
    let dot = find()?;
    let output = tempfile::tempfile().and_then(|mut input| {
        input.write_all(graph.as_bytes())?;
        input.rewind()?;
        Command::new(&dot).arg(format!("-T{format}")).stdin(input).output()
    });
    let output = output.or_cannot(format_args!("run {}", dot.display()))?;
    if !output.status.success() {
        let said = String::from_utf8_lossy(&output.stderr);
        return Err(Failure::new(format_args!(
            "`dot` failed ({})\n{}",
            output.status,
            said.trim()
        ))
        .help("draw less with `--top 30`, or write the graph's source with `--format dot`"));
    }
    Ok(output.stdout)
}
