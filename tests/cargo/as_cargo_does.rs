//! The less known corners of Cargo and rustc work as they do without us.

use super::{MANIFEST, TWELVE_CALLS, rust_only, write_script};
use crate::support::Scratch;

/// Calls `app::work` 12 times, and then runs `statements`.
fn twelve_calls_and(statements: &str) -> Scratch {
    rust_only(&TWELVE_CALLS.replace("for_each(work);", &format!("for_each(work); {statements}")))
}

/// What the program prints, once that is seen to be the same under `cargo run`.
#[track_caller]
fn printed_by_both(scratch: &Scratch, before: &str, flags: &str) -> String {
    let cargos = scratch.sh(&format!("{before} cargo run {flags}")).stdout;
    assert_eq!(scratch.sh(&format!("{before} cargo gprof run --dev {flags}")).stdout, cargos);
    assert_eq!(scratch.report("").calls("app::work"), 12);
    cargos
}

#[test]
fn included_configuration_applies_in_cargos_order() {
    let scratch = twelve_calls_and(r#"print!("{}", std::env::var("PROFILE").unwrap());"#);
    write_script(&scratch, "runner", "printf '%s ' \"$1\"; shift; exec \"$@\"");
    let runner =
        |path: &str, word: &str| format!("[target.'cfg(unix)']\nrunner = '{path}/runner {word}'\n");
    let included = "['first.toml', { path = 'absent.toml', optional = true }, 'more/second.toml']";
    scratch.write(".cargo/config.toml", format!("\u{feff}include = {included}\r\n"));
    scratch.write(".cargo/first.toml", runner(".", "first") + "[env]\nPROFILE = 'theirs'");
    scratch.write(".cargo/more/second.toml", "[[include]]\npath = 'third.toml'");
    scratch.write(".cargo/more/third.toml", runner("..", "third"));
    assert_eq!(printed_by_both(&scratch, "", ""), "third theirs");

    scratch.write("other/top.toml", format!("include = ['low.toml']\n{}", runner(".", "top")));
    scratch.write("other/low.toml", runner(".", "low"));
    assert_eq!(printed_by_both(&scratch, "", "--config other/top.toml"), "top theirs");
}

#[test]
fn rustflags_from_every_place_reach_build_scripts_in_cargos_order() {
    let scratch = twelve_calls_and(r#"print!("{}", env!("HOST_SAW"));"#);
    let saw = r#"[("a", cfg!(a)), ("b", cfg!(b)), ("c", cfg!(c)), ("d", cfg!(d))]
        .map(|(name, on)| if on { name } else { "" }).concat()"#;
    let script = format!(r#"fn main() {{ println!("cargo::rustc-env=HOST_SAW={{}}", {saw}); }}"#);
    scratch.write("build.rs", script);
    scratch.write(".cargo/config.toml", "build.rustflags = ['--cfg=a']");
    let flag = "--config \"build.rustflags=['--cfg=c']\"";
    assert_eq!(printed_by_both(&scratch, "CARGO_BUILD_RUSTFLAGS=--cfg=b", flag), "abc");
    let flag = "--config \"target.'cfg(a)'.rustflags=['--cfg=d', '--cfg=a']\"";
    assert_eq!(printed_by_both(&scratch, "", flag), "ad");
}

#[test]
fn variables_that_a_build_script_sets_reach_the_program_and_cost_no_counts() {
    let scratch = twelve_calls_and(
        r#"for name in ["PROFILE", "CARGO_CFG_TARGET_POINTER_WIDTH"] { print!("{} ", std::env::var(name).unwrap()); }"#,
    );
    scratch.write(
        "build.rs",
        r#"fn main() {
            for (name, value) in std::env::vars() {
                if name.starts_with("CARGO_CFG_") || name == "PROFILE" {
                    println!("cargo::rustc-env={name}={value}");
                }
            }
        }"#,
    );
    assert_eq!(printed_by_both(&scratch, "", ""), "debug 64 ");
}

#[test]
fn a_crate_whose_arguments_come_in_a_file_is_counted() {
    let scratch = rust_only(TWELVE_CALLS);
    let features = (0..5000).map(|number| format!("a-feature-with-a-long-name-{number} = []\n"));
    scratch.write("Cargo.toml", format!("{MANIFEST}[features]\n{}", String::from_iter(features)));
    scratch.sh("RUSTFLAGS=-Clink-arg=-s cargo gprof run");
    assert_eq!(scratch.report("").calls("app::work"), 12);
}

#[test]
fn a_crate_that_reads_rustc_bootstrap_is_built_once() {
    let scratch = twelve_calls_and(r#"let _ = option_env!("RUSTC_BOOTSTRAP");"#);
    scratch.sh("cargo gprof run").says("Compiling");
    assert!(!scratch.sh("cargo gprof run").stderr.contains("Compiling"));
    assert_eq!(scratch.report("").calls("app::work"), 12);
}

#[test]
fn link_flags_joined_by_commas_neither_fold_nor_strip() {
    let scratch = twelve_calls_and(
        "#[inline(never)] fn twin(x: u32) { std::hint::black_box(x); } (0..5).for_each(twin);",
    );
    scratch.sh("RUSTFLAGS=-Clink-arg=-Wl,--gc-sections,--icf=all,-s cargo gprof run");
    let report = scratch.report("");
    assert_eq!([report.calls("app::work"), report.calls("app::main::twin")], [12, 5]);
}
