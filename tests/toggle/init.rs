//! `cargo gprof init`. The forms of manifest are covered beside the code that edits them.

use super::*;

const PACKAGE: &str = "[package]\nname = \"app\"\nversion = \"0.1.0\"\nedition = \"2021\"\n";
const ADDED: &str = "\n[build-dependencies]\ngprof-build = { path = \"gprof-build\" }\n";

fn package(manifest: &str) -> Scratch {
    let scratch = Scratch::new();
    scratch.write("Cargo.toml", manifest);
    scratch.write("src/main.rs", "fn main() {}");
    scratch
}

#[test]
fn it_is_safe_to_repeat_and_keeps_an_edit_until_forced() {
    for (system, file, line) in [
        ("cargo", "gprof-build/src/lib.rs", "gprof_build::instrument(&mut build)"),
        ("scons", "site_scons/site_tools/gprof.py", "env.Tool(\"gprof\")"),
        ("cmake", "cmake/Gprof.cmake", "include(cmake/Gprof.cmake)"),
        ("systemd", "gprof.conf", "systemctl daemon-reload"),
    ] {
        let scratch = package(PACKAGE);
        let init = format!("cargo-gprof init {system}");
        scratch.sh(&init).says("Created").prints(line);
        let (template, manifest) = (scratch.read(file), scratch.read("Cargo.toml"));

        scratch.write(file, template.replace('\n', "\r\n"));
        assert!(!scratch.sh(&init).prints(line).stderr.contains("warning"), "{system}");

        scratch.write(file, "mine");
        scratch.sh(&init).says(file).says("--force");
        assert_eq!(scratch.read(file), "mine");

        scratch.sh(&format!("{init} --force")).says("Replaced");
        assert_eq!([scratch.read(file), scratch.read("Cargo.toml")], [template, manifest]);
    }
}

#[test]
fn a_manifest_from_windows_gains_two_lines_and_keeps_its_mode() {
    let saved = |text: &str| format!("\u{feff}# Zoë's\n{text}").replace('\n', "\r\n");
    let scratch = package(&saved(PACKAGE));
    scratch.sh("chmod 640 Cargo.toml && cd src && cargo-gprof init cargo");
    assert_eq!(scratch.read("Cargo.toml"), saved(&format!("{PACKAGE}{ADDED}")));
    scratch.sh("stat -c %a Cargo.toml").prints("640");
    scratch.sh("cargo metadata --no-deps --format-version 1").prints("gprof-build");
}

#[test]
fn a_manifest_that_does_not_parse_is_left_alone() {
    let broken = format!("{PACKAGE}[dependencies\n");
    let scratch = package(&broken);
    scratch.try_sh("cargo-gprof init cargo").exits_with(1).says("Cargo.toml").says("line 5");
    assert_eq!(scratch.read("Cargo.toml"), broken);
    assert!(!scratch.path("gprof-build").exists());
}

#[test]
fn a_workspace_gets_one_copy() {
    let scratch = project("tests/fixtures/toggle/workspace");
    scratch.try_sh("cargo-gprof init cargo").exits_with(1).says("-p: ").says("solver");
    scratch.try_sh("cargo-gprof init cargo -p wrok").exits_with(1).says("no member named wrok");
    scratch.sh("cargo-gprof init cargo -p work");
    let second = scratch.sh("cargo-gprof init cargo --manifest-path work/../solver/Cargo.toml");
    assert!(!second.stderr.contains("Created") && !second.stderr.contains("warning"));
    assert!(scratch.read("solver/Cargo.toml").ends_with("{ path = \"../gprof-build\" }\n"));

    scratch.sh("rm -r gprof-build && cd work && cargo-gprof init cargo");
    assert_eq!(scratch.sh("find . -name gprof-build").stdout, "./gprof-build\n");
}

#[test]
fn a_dependency_that_the_project_already_has_is_used() {
    let shared = "[workspace.dependencies]\ngprof-build = { path = \"vendor/helper\" }\n";
    let scratch = package(&format!("{PACKAGE}{shared}"));
    scratch.sh("cargo-gprof init cargo");
    assert!(scratch.read("Cargo.toml").ends_with("gprof-build = { workspace = true }\n"));
    assert!(!scratch.path("gprof-build").exists());

    let renamed = "[target.'cfg(unix)'.build-dependencies.pg]\npackage = 'gprof-build'\npath = 'x'";
    scratch.write("Cargo.toml", format!("{PACKAGE}{renamed}"));
    scratch.sh("cargo-gprof init cargo");
    assert_eq!(scratch.read("Cargo.toml"), format!("{PACKAGE}{renamed}"));
}

#[test]
fn systemd_accepts_the_drop_in() {
    let scratch = Scratch::new();
    scratch.write("app@.service", "[Service]\nExecStart=/bin/true\nProtectSystem=strict\n");
    let verified = |options: &str| {
        scratch.sh(&format!("cargo-gprof init systemd app@.service --force {options}"));
        let quiet = scratch.sh("systemd-analyze verify --man=no ./app@1.service");
        assert!(!quiet.stderr.contains("gprof.conf"), "{}", quiet.stderr);
        scratch.sh("SYSTEMD_LOG_LEVEL=debug systemd-analyze verify --man=no ./app@1.service")
    };
    verified("")
        .prints("Environment: GMON_OUT_PREFIX=/var/log/gprof/app/gmon.out\n")
        .prints("LogsDirectory: gprof/app\n");
    verified(r#"--folder '/srv/100%n "é" \x $HOME'"#)
        .prints(r#"Environment: GMON_OUT_PREFIX=/srv/100%n "é" \x $HOME/gmon.out"#)
        .prints(r#"ReadWritePaths: /srv/100%n "é" \x $HOME"#);

    scratch.try_sh("cargo-gprof init systemd ../app").exits_with(2);
    scratch.try_sh("cargo-gprof init systemd --folder '/a\nUser=root'").exits_with(2);
}
