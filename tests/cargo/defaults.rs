//! Defaults in `Cargo.toml`.

use super::{MANIFEST, TWELVE_CALLS, rust_only, write_script};
use crate::support::{Report, Scratch};

fn with_defaults(table: &str) -> Scratch {
    let scratch = rust_only(TWELVE_CALLS);
    scratch.write("Cargo.toml", format!("{MANIFEST}[package.metadata.gprof]\n{table}"));
    scratch
}

#[test]
fn defaults_apply_to_every_subcommand_and_flags_outrank_them() {
    let scratch = with_defaults(
        "format = 'json'\ntop = 1\ndev = true\nopt-level = 1\nallow = ['few-samples']",
    );
    scratch.sh("cargo gprof build").prints("/O1-").prints("/debug/app");
    scratch.sh("cargo gprof build --release --opt-level 2").prints("/O2-").prints("/release/app");
    scratch.sh("cargo gprof run").says("\"schema\"");

    let report = Report::parse(&scratch.sh("cargo gprof report").stdout);
    assert_eq!(report.list("functions").len(), 1);
    assert!(report.finding("few-samples").is_none());
    assert_eq!(scratch.report("--top 2").list("functions").len(), 2);
    assert!(scratch.report("--no-defaults").finding("few-samples").is_some());

    scratch.sh("cargo gprof report -o stacks.md");
    assert!(!scratch.read("stacks.md").contains("\"schema\""));
}

#[test]
fn a_default_top_leaves_a_baseline_whole_and_cargo_is_asked_once() {
    let scratch = with_defaults("top = 1");
    write_script(&scratch, "logged", "echo \"$1\" >>\"$0.txt\"; exec cargo \"$@\"");
    scratch.sh("CARGO=$PWD/logged cargo-gprof run -o base.json");
    assert_eq!(scratch.read("logged.txt"), "metadata\nrun\n");
    for baseline in [Report::parse(&scratch.read("base.json")), scratch.report("")] {
        assert_eq!(["app::work", "app::main"].map(|name| baseline.calls(name)), [12, 1]);
    }
    scratch.sh("cargo gprof diff base.json");
    scratch.sh("cargo gprof report").prints("--top 0 shows all");
}

#[test]
fn a_package_outranks_its_workspace_and_paths_start_from_the_manifest() {
    let scratch = Scratch::new();
    let workspace = "[workspace]\nmembers = ['app']\nresolver = '3'\n\
        [workspace.metadata.gprof]\noutput = 'profile.json'\nrepeat = 2\ndeny-warnings = true";
    scratch.write("Cargo.toml", workspace);
    let package = "[package.metadata.gprof]\nbin = 'app'\nrepeat = 3\ndeny-warnings = false";
    scratch.write("app/Cargo.toml", format!("{MANIFEST}{package}"));
    scratch.write("app/src/main.rs", TWELVE_CALLS);
    scratch.write("app/src/bin/other.rs", "fn main() { print!(\"other\") }");
    for command in ["cd app/src && cargo gprof run", "cargo gprof run -p app", "cargo gprof run"] {
        scratch.sh(&format!("rm -f profile.json; {command}"));
        assert_eq!(Report::parse(&scratch.read("profile.json")).calls("app::work"), 36);
    }
    assert_eq!(scratch.sh("cargo gprof run --bin other --repeat 1").stdout, "other");
}

#[test]
fn an_unknown_key_suggests_the_right_one() {
    for (key, right) in
        [("no_inline", "no-inline"), ("fromat", "format"), ("optlevel", "opt-level")]
    {
        let output = with_defaults(&format!("{key} = true")).try_sh("cargo gprof report");
        output.exits_with(1).says(&format!("`{key}` in [package")).says(&format!("mean `{right}`"));
    }
}

#[test]
fn a_bad_value_names_its_key_and_file() {
    for (line, help) in [
        ("opt-level = 9", "0, 1, 2, 3, s, z"),
        ("no-inline = 'yes'", "true or false"),
        ("top = [1, 2]", "a string or a number"),
    ] {
        with_defaults(line).try_sh("cargo gprof run").exits_with(1).says("Cargo.toml").says(help);
    }
}

#[test]
fn a_manifest_that_does_not_parse_never_drops_defaults_in_silence() {
    let scratch = with_defaults("deny-warnings = true\ntop = ");
    for command in ["exec --out run -- true", "report run", "diff run run"] {
        let output = scratch.try_sh(&format!("cargo gprof {command}")).exits_with(1);
        output.says("Cargo.toml").says("top =").says("--no-defaults");
    }
    scratch.sh("cargo gprof exec --no-defaults --out run -- true");
    scratch.write("Cargo.toml", "[package");
    scratch.sh("cargo gprof report run").says("Cargo cannot read").says("Cargo.toml");
}

#[test]
fn a_table_with_a_wrong_name_is_refused_and_other_tools_tables_are_not() {
    let scratch = with_defaults("");
    for table in ["package.metadata.cargo-gprof", "package.metadata.gporf", "package.gprof"] {
        scratch.write("Cargo.toml", format!("{MANIFEST}[{table}]\ndeny-warnings = true"));
        let output = scratch.try_sh("cargo gprof exec -- true").exits_with(1);
        output.says(table).says("Cargo.toml").says("`[package.metadata.gprof]`");
    }
    scratch.write("Cargo.toml", format!("{MANIFEST}[package.metadata.pprof]\nrate = 1"));
    scratch.sh("cargo gprof exec -- true");
}

#[test]
fn what_cargo_said_of_a_project_is_kept_until_a_file_or_a_setting_changes() {
    let scratch = rust_only(TWELVE_CALLS);
    scratch.write("Cargo.toml", format!("{MANIFEST}[workspace]\nmembers = ['crates/*']"));
    for member in ["crates/one", "later"] {
        scratch.write(
            &format!("{member}/Cargo.toml"),
            MANIFEST.replace("app", &member[member.len() - 3..]),
        );
        scratch.write(&format!("{member}/src/lib.rs"), "");
    }
    write_script(&scratch, "logged", "echo \"$1\" >>asked; exec cargo \"$@\"");
    let is_asked = |change: &str| {
        let build = "XDG_CACHE_HOME=$PWD/cache CARGO=$PWD/logged cargo-gprof build";
        scratch.sh(&format!(": >asked; {change} {build}"));
        scratch.read("asked").contains("metadata")
    };
    // Young files are never relied on.
    assert!(is_asked("") && is_asked("touch Cargo.toml;"));
    for change in [
        "echo '# more' >>crates/one/Cargo.toml;",
        "mv later crates;",
        "mkdir examples; cp src/main.rs examples/new.rs;",
        "CARGO_BUILD_TARGET_DIR=elsewhere",
    ] {
        is_asked("sleep 2.1;");
        assert!(!is_asked(""), "before {change}");
        assert!(is_asked(change), "{change}");
    }
}
