//! Builds the tiny Rust program, as `cargo gprof run` would.

use std::fs;
use std::path::Path;

use gprof_recorder::launch::Launch;

use super::toolchain::Toolchain;
use crate::build::cargo::{BuildOptions, BuildPlan, CargoOptions, Project, Settings, Verb};
use crate::failure::{Failure, OrFail, Result};

const MANIFEST: &str = r#"
package = { name = "probe", version = "0.1.0", edition = "2021" }
bin = [{ name = "probe", path = "probe.rs" }]
workspace = {}
"#;

const SOURCE: &str = "
use std::hint::black_box;

#[inline(never)]
fn counted() {
    (0..200_000).for_each(|step| { black_box(step); });
}

fn main() {
    (0..1000).for_each(|_| counted());
}
";

pub fn build(tools: &Toolchain, folder: &Path) -> Result<Launch> {
    let manifest = folder.join("Cargo.toml");
    fs::create_dir(folder)
        .and_then(|()| fs::write(&manifest, MANIFEST))
        .and_then(|()| fs::write(folder.join("probe.rs"), SOURCE))
        .or_cannot(format_args!("write in {}", folder.display()))?;

    let options = CargoOptions {
        manifest_path: Some(manifest),
        target_dir: Some(folder.join("target")),
        target: tools.cross_target.clone(),
        offline: true,
        quiet: true,
        ..CargoOptions::default()
    };
    let plan = BuildPlan::new(&Project::require(&options)?, &options, &BuildOptions::default())?;
    if !plan.route(Verb::Run, &[]).rust_counts {
        return Err(Failure::new("this Rust toolchain refuses -Zinstrument-mcount")
            .help("unset RUSTC_BOOTSTRAP, or run `rustup update`; C is counted regardless"));
    }
    let launch = plan.launches(Verb::Run, &[])?.pop();
    launch.ok_or_else(|| Failure::new("Cargo built the program, but did not start our runner"))
}

pub fn require_standard_library(tools: &Toolchain) -> Result<()> {
    let Some(target) = &tools.cross_target else { return Ok(()) };
    let mut rustc = Settings::load(&[])?.rustc();
    let output = rustc.args(["--print", "target-libdir", "--target", target]).output();
    let folder = output.or_cannot("start rustc")?.stdout;
    if Path::new(String::from_utf8_lossy(&folder).trim_end()).is_dir() {
        return Ok(());
    }
    Err(Failure::new(format_args!(
        "Rust's standard library for {target} is not installed; only Cargo projects need it"
    ))
    .help(format_args!("install it with `rustup target add {target}`")))
}
