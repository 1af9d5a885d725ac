//! What a newcomer meets first. `scripts/check-install` covers the install itself.

use std::fs;
use std::path::Path;

use crate::support::{Report, Scratch, TOOL, repository};

#[test]
fn the_demo_profiles_rust_and_c_without_a_warning() {
    // Through the alias itself, Cargo would rebuild the command under the other tests.
    let config = fs::read_to_string(repository(".cargo/config.toml")).unwrap();
    let config: toml_edit::DocumentMut = config.parse().unwrap();
    let alias = config["alias"]["demo"].as_str().unwrap();
    let arguments = alias.strip_prefix("run --package cargo-gprof -- ").unwrap();

    let scratch = Scratch::new();
    scratch.sh(&format!(
        "here=$PWD && cd '{}' && cargo-gprof {arguments} --locked --target-dir \"$here/target\" \
         -o \"$here/demo.json\" --deny-warnings",
        repository("").display()
    ));
    let report = Report::parse(&scratch.read("demo.json"));
    for (caller, function, calls) in [
        ("app::fractal::render", "app::fractal::draw_row", 30 * 480),
        ("denoise", "median_row", 30 * 478),
    ] {
        assert_eq!(report.arc_calls(caller, function), calls);
        assert!(report.samples(function) > 0, "{function}");
    }
}

#[test]
fn a_user_who_is_not_root_can_profile() {
    let scratch = Scratch::with_cases();
    scratch.sh(&format!("chmod 777 . && chmod -R a+rX . && install '{TOOL}' ."));
    let is_root = scratch.sh("id -u").stdout == "0\n";
    let nobody = if is_root { "setpriv --reuid 65534 --regid 65534 --clear-groups" } else { "" };
    let as_user = |line: &str| {
        scratch.sh(&format!("{nobody} env -i PATH=\"$PWD:/usr/bin:/bin\" sh -c '{line}'"))
    };
    as_user("cargo-gprof doctor && cargo-gprof init cmake && cc -pg -DUSED dead_code.c");
    as_user("cargo-gprof exec -- ./a.out").says("20,000,000");
}

#[test]
fn a_build_for_another_system_stops_with_one_plain_error() {
    // Only the host's standard library is sure to be there, so the script is run as Cargo would.
    let builds = Path::new(TOOL).with_file_name("build");
    let builds = builds.display();
    let script = format!("\"$(ls -t '{builds}'/gprof-recorder-*/build-script-main | head -n 1)\"");
    for (target, os) in [("aarch64-apple-darwin", "macos"), ("x86_64-pc-windows-msvc", "windows")] {
        let run = Scratch::new().sh(&format!("TARGET={target} CARGO_CFG_TARGET_OS={os} {script}"));
        let said = run.prints("cargo::error=cargo-gprof works on Linux only").prints(target).stdout;
        assert_eq!(said.lines().count(), 1, "{said}");
    }
}
