//! Whose code a function is, and the rows of files without symbols.

use crate::support::{Report, Scratch};

fn fixtures() -> Scratch {
    let scratch = Scratch::new();
    scratch.copy("tests/fixtures/owners");
    scratch
}

fn allocations(report: &Report, name: &str) -> u64 {
    let rows = report.functions(name).into_iter();
    rows.filter_map(|row| row["measures"]["allocations"]["self"].as_f64()).sum::<f64>() as u64
}

#[test]
fn a_file_is_not_the_toolchains_for_its_name_alone() {
    let scratch = Scratch::with_cases();
    scratch.sh("gcc -O1 -g -pg -fPIC -shared -DLIB shared_lib.c -o libutil.so");
    scratch.sh("gcc -O1 -g -pg shared_lib.c ./libutil.so -o ld-wrapper");
    scratch.sh("cargo-gprof exec --out run -- ./ld-wrapper");
    let own = scratch.report("run --own");
    assert_eq!((own.calls("lib_work"), own.calls("exe_work")), (30, 10));
}

#[test]
fn a_static_libstdcxx_is_not_billed_for_the_throwers_allocations() {
    let scratch = fixtures();
    scratch.sh("g++ -O1 -g -pg -static-libstdc++ -static-libgcc throws.cpp -o app");
    scratch.sh("cargo-gprof exec --heap --out run -- ./app");
    let report = scratch.report("run --measure allocations");
    assert_eq!(allocations(&report, "thrower()"), 200);
}

#[test]
fn a_distributions_standard_library_and_the_allocators_shims_are_not_own_code() {
    let scratch = fixtures();
    scratch.sh("rustc -O -g -Cforce-frame-pointers --edition 2024 labels.rs");
    // Arch's path, at the length of the one that it replaces.
    let arch = "/usr/src/debug/rust/build/x/yz/rustc-1.95.0-src";
    scratch.sh(&format!("LC_ALL=C sed -i -E 's,/rustc/[0-9a-f]{{40}},{arch},g' labels"));
    scratch.sh("cargo-gprof exec --heap --out run -- ./labels");
    assert!(scratch.read("run/run.json").contains(arch));
    assert_eq!(allocations(&scratch.report("run --measure allocations"), "labels::label"), 1000);
    let own = scratch.report("run --own --measure allocations");
    let names = Vec::from_iter(own.list("functions").iter().map(|it| it["name"].as_str().unwrap()));
    assert!(names.iter().all(|name| name.starts_with("labels::")), "{names:?}");
}

#[test]
fn each_function_of_a_stripped_program_has_a_row_under_its_address() {
    let scratch = Scratch::with_cases();
    scratch.sh("gcc -O1 control.c -o named && strip named -o p");
    let row = |function: &str| {
        let start = scratch.sh(&format!("nm named | sed -n 's/^0*\\(.*\\) . {function}$/\\1/p'"));
        format!("p+0x{}", start.stdout.trim())
    };
    scratch.sh("cargo-gprof exec --out run -- ./p").says("link it without `-s`");
    scratch.report("run").assert_split(&row("heavy"), &row("light"), 75.0);
}

#[test]
fn a_stripped_program_of_the_systems_is_told_of_its_debug_package() {
    let scratch = Scratch::new();
    scratch.sh("seq 1000000 > numbers");
    let ran = scratch.sh("cargo-gprof exec --out run -- gzip numbers").says("PACKAGE-dbgsym");
    assert!(!ran.stderr.contains("link it"), "{}", ran.stderr);
    assert!(scratch.report("run").functions("gzip+0x*").len() > 2);
}

#[test]
fn a_stripped_c_librarys_helpers_are_billed_to_the_function_that_was_called() {
    let scratch = fixtures();
    scratch.sh("gcc -O1 -g -pg formats.c -o app");
    // Without what leads to its debug file.
    let unlink = "objcopy -R .gnu_debuglink -R .note.gnu.build-id";
    scratch.sh(&format!("mkdir lib && {unlink} $(gcc -print-file-name=libc.so.6) lib/libc.so.6"));
    scratch.sh("cargo-gprof exec --out run -- env LD_LIBRARY_PATH=lib ./app");
    let report = scratch.report("run");
    assert!(report.functions("__vfprintf_internal").is_empty());
    assert!(report.samples("snprintf") > 0 && report.percent("snprintf", "total_seconds") > 80.0);
    // Only the loader's start and what the program's calls jump to have no named caller.
    assert!(
        report.percent("libc.so.6+0x*", "self_seconds") < 5.0,
        "{:#?}",
        report.list("functions")
    );
    assert_eq!(report.finding("no-symbols"), None);
}
