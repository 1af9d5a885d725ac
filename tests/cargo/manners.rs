//! The user's settings still apply, and their files and ordinary builds are left alone.

use super::{MANIFEST, TWELVE_CALLS, mixed, rust_only, write_script};
use crate::support::{Scratch, repository};

/// Prints which `--cfg`s the program and its build script were compiled with.
fn cfg_printer() -> Scratch {
    let cfgs =
        r#"[("a", cfg!(a)), ("b", cfg!(b))].map(|(name, on)| if on { name } else { "" }).concat()"#;
    let scratch =
        rust_only(&format!(r#"fn main() {{ print!("{{}}/{{}}", {cfgs}, env!("HOST_SAW")); }}"#));
    let script = format!(r#"fn main() {{ println!("cargo::rustc-env=HOST_SAW={{}}", {cfgs}); }}"#);
    scratch.write("build.rs", script);
    scratch
}

#[test]
fn rustflags_apply_as_they_do_under_cargo() {
    let scratch = cfg_printer();
    scratch.write(".cargo/config.toml", "build.rustflags = ['--cfg', 'a']");
    assert_eq!(scratch.sh("cargo gprof run").stdout, "a/a");
    assert_eq!(scratch.sh("RUSTFLAGS='--cfg b' cargo gprof run").stdout, "b/b");
    assert_eq!(scratch.report("").calls("app::main"), 1);
}

#[test]
fn the_users_rustc_wrapper_is_chained_from_wherever_it_is_named() {
    for setting in [
        "RUSTC_WRAPPER=$PWD/log cargo gprof run",
        "cargo gprof run --config \"build.rustc-wrapper='./log'\"",
    ] {
        let scratch = rust_only(TWELVE_CALLS);
        write_script(&scratch, "log", "echo \"$@\" >> \"$0.txt\"; exec \"$@\"");
        scratch.sh(setting);
        let log = scratch.read("log.txt");
        assert!(
            log.lines()
                .any(|line| line.contains("--crate-name app") && line.contains("-Zpatchable"))
        );
    }
}

/// sccache hashes the arguments, and the variables that start with `CARGO_` but for the jobserver's.
#[test]
fn a_compiler_cache_sees_the_same_call_in_each_build_and_response_files_do_not_strip() {
    let scratch = rust_only(TWELVE_CALLS);
    scratch.write("src/lib.rs", "");
    scratch.write("linker-flags", "-s");
    let log = r#"{ echo "$@"; env | grep ^CARGO_ | grep -v MAKEFLAGS | sort; } >"$0.txt""#;
    let body = format!("case \"$*\" in *src/lib.rs*) {log};; esac; exec \"$@\"");
    write_script(&scratch, "log", &body);
    let [first, second] = ["build", "run"].map(|verb| {
        let settings = "RUSTC_WRAPPER=$PWD/log RUSTFLAGS=-Clink-arg=-Wl,@linker-flags";
        scratch.sh(&format!("rm -rf target log.txt && {settings} cargo gprof {verb}"));
        scratch.read("log.txt")
    });
    assert_eq!(first, second);
    assert_eq!(scratch.report("").calls("app::work"), 12);
}

#[test]
fn cc_and_cflags_apply_from_the_environment_and_from_a_forced_env_table() {
    let scratch = mixed();
    let run = "CC='/usr/bin/gcc -DFROM_CC=1' CFLAGS='-DFROM_CFLAGS=10 -fomit-frame-pointer' cargo gprof run -F cc";
    assert_eq!(scratch.sh(run).stdout, "c=11\n");
    assert_eq!(scratch.report("").calls("c_step"), 1000);

    let table = "[env]\nCC = { value = '/usr/bin/clang -DFROM_CC=2', force = true }\nCFLAGS = '-DFROM_CFLAGS=20'";
    scratch.write(".cargo/config.toml", table);
    assert_eq!(scratch.sh("CC=gcc cargo gprof run").stdout, "c=22\n");
    assert_eq!(scratch.report("").calls("c_step"), 1000);
}

#[test]
fn the_program_gets_the_environment_that_cargo_run_gives() {
    let scratch = rust_only(
        r#"fn main() {
            let mut all: Vec<_> = std::env::vars().collect();
            all.sort();
            all.iter().for_each(|(name, value)| println!("{name}={value}"));
        }"#,
    );
    scratch.write(".cargo/config.toml", "[env]\nGREETING = 'hello'\nCC = '/usr/bin/gcc'");
    let environment = |command: &str| {
        let all = scratch.sh(&format!("env with-dash=1 {command}")).stdout;
        let differs = ["GMON_OUT_PREFIX", "LD_LIBRARY_PATH", "RUST_RECURSION_COUNT"];
        let kept = all.lines().filter(|line| !differs.iter().any(|name| line.starts_with(name)));
        kept.map(str::to_owned).collect::<Vec<_>>()
    };
    let ours = environment("cargo gprof run --runtime glibc");
    assert!(ours.contains(&"GREETING=hello".to_owned()));
    assert_eq!(ours, environment("cargo run --release"));
}

#[test]
fn profile_settings_apply_and_a_level_does_not_change_the_checks() {
    let scratch = rust_only(
        r#"fn main() { print!("{} {}", cfg!(debug_assertions), cfg!(panic = "abort")); }"#,
    );
    let profiles = "[profile.release]\nlto = true\nstrip = true\n\
        [profile.small]\ninherits = 'release'\npanic = 'abort'";
    scratch.write("Cargo.toml", format!("{MANIFEST}{profiles}"));
    for (flags, printed) in [
        ("--profile small --opt-level z", "false true"),
        ("--release --opt-level 0", "false false"),
        ("--dev", "true false"),
    ] {
        assert_eq!(scratch.sh(&format!("cargo gprof run {flags}")).stdout, printed, "{flags}");
        assert_eq!(scratch.report("").calls("app::main"), 1, "{flags}");
    }
}

#[test]
fn the_users_runner_starts_the_program_however_it_is_named() {
    let scratch = rust_only(TWELVE_CALLS);
    write_script(&scratch, "runner", "echo \"$1\"; shift; exec \"$@\"");
    scratch.write(".cargo/config.toml", "[target.'cfg(unix)']\nrunner = ['./runner', 'from file']");
    let host = scratch.sh("rustc --print host-tuple").stdout.trim().to_owned();
    for (flags, printed) in [
        (format!("--target {host}"), "from file\n"),
        (format!("--config \"target.{host}.runner='./runner string'\""), "string\n"),
        (format!("--config \"target.{host}.runner=['./runner', 'a list']\""), "a list\n"),
    ] {
        assert_eq!(scratch.sh(&format!("cargo gprof run {flags}")).stdout, printed);
        assert_eq!(scratch.report("").calls("app::work"), 12);
    }
}

#[test]
fn ordinary_builds_and_the_users_files_are_left_alone() {
    let scratch = mixed();
    let ordinary = "cargo build && cargo build --release";
    scratch.sh(ordinary);
    scratch.sh("cargo gprof run --runtime glibc").says("Compiling mixed");
    for again in [ordinary, "cargo gprof run", "cargo gprof build"] {
        let output = scratch.sh(again);
        assert!(!output.stderr.contains("Compiling"), "{again}:\n{}", output.stderr);
    }
    let symbols = scratch.sh("nm target/debug/my-app target/release/my-app").stdout;
    assert!(!symbols.contains("mcount") && !symbols.contains("fentry"));
    let original = repository("tests/fixtures/cargo/mixed");
    scratch.sh(&format!("diff -r --exclude target '{}' .", original.display()));

    scratch.sh("cargo gprof clean").says("Removed");
    assert!(
        !scratch.path("target/gprof").exists() && scratch.path("target/release/my-app").exists()
    );
}

#[test]
fn a_shared_build_folder_and_another_target_folder_are_respected() {
    let scratch = rust_only(TWELVE_CALLS);
    scratch.write(".cargo/config.toml", "[build]\nbuild-dir = 'shared'\ntarget-dir = 'out'");
    scratch.sh("cargo gprof run");
    assert!(!scratch.path("shared").exists() && !scratch.path("target").exists());
    assert_eq!(scratch.report("").calls("app::work"), 12);
    scratch.sh("cargo gprof run --target-dir other && cargo clean --target-dir other");
}

#[test]
fn arguments_streams_and_the_exit_status_pass_through() {
    let scratch = rust_only(
        r#"fn main() {
            let input = std::io::read_to_string(std::io::stdin()).unwrap();
            print!("{:?} {input}", std::env::args_os().skip(1).collect::<Vec<_>>());
            std::process::exit(7);
        }"#,
    );
    let output =
        scratch.try_sh(r#"echo in | cargo gprof run -- --top 'a b' '' -- "$(printf '\377')""#);
    let output = output.exits_with(7).says("app::main");
    assert_eq!(output.stdout, "[\"--top\", \"a b\", \"\", \"--\", \"\\xFF\"] in\n");
}

#[test]
fn runs_at_once_and_a_killed_one_do_not_disturb_each_other() {
    let scratch = rust_only(&TWELVE_CALLS.replace("12", "std::env::args().count() as u32"));
    scratch.write(
        "build.rs",
        r#"fn main() { if std::fs::remove_file("die").is_ok() {
            std::process::Command::new("sh").args(["-c", "kill -KILL 0"]).status().unwrap();
        } }"#,
    );
    scratch.write("die", "");
    assert_ne!(scratch.try_sh("setsid --wait cargo gprof run").status, 0);
    scratch.sh("cargo gprof run --out one & cargo gprof run --out two -- x && wait $!");
    assert_eq!(["one", "two"].map(|run| scratch.report(run).calls("app::work")), [1, 2]);
}

#[test]
fn verbose_shows_what_is_added() {
    rust_only(TWELVE_CALLS)
        .sh("cargo gprof build -v")
        .says("to C and C++: -pg -g -fno-omit-frame-pointer")
        .says("-Zpatchable-function-entry")
        .says("Setting RUSTC_WRAPPER=");
}
