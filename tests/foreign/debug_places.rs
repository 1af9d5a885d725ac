//! A stripped program's symbols are found in every place where gdb looks without a network.

use crate::support::{Report, Scratch};

const ID: &str = "abcdef0123456789";

/// `app/p`, stripped, with its debug information in `p.debug`.
fn stripped() -> Scratch {
    let scratch = Scratch::new();
    scratch.copy("tests/fixtures/recorder");
    scratch.sh(&format!(
        "mkdir app home; gcc -O1 -g -pg -Wl,--build-id=0x{ID} worker.c -o app/p && app/p 5 && \
         objcopy --only-keep-debug app/p p.debug && strip app/p && touch gmon.out"
    ));
    scratch.write("home/.gdbinit", "# Mine\r\nset debug-file-directory /nowhere:~/symbols\r\n");
    scratch
}

fn report(scratch: &Scratch, program: &str) -> Report {
    let user = "env -u XDG_CACHE_HOME -u DEBUGINFOD_CACHE_PATH HOME=$PWD/home";
    let line =
        format!("touch gmon.out; {user} cargo-gprof report {program} gmon.out --format json");
    Report::parse(&scratch.sh(&line).stdout)
}

#[test]
fn a_debug_file_is_found_by_its_link_or_its_build_id() {
    let scratch = stripped();
    scratch.sh("objcopy --add-gnu-debuglink=p.debug app/p && mkdir bin && ln -s ../app/p bin/p");
    assert_eq!(report(&scratch, "bin/p").calls("tick"), 0);
    for place in [
        "app/p.debug",
        "bin/p.debug",
        "app/.debug/p.debug",
        "home/symbols$PWD/app/p.debug",
        &format!("home/symbols/.build-id/{}/{}.debug", &ID[..2], &ID[2..]),
        &format!("home/.cache/debuginfod_client/{ID}/debuginfo"),
    ] {
        scratch.sh(&format!("install -D p.debug {place}"));
        let report = report(&scratch, "bin/p");
        assert_eq!(report.calls("tick"), 5, "{place}");
        assert_eq!(report.functions("tick")[0]["line"], 5, "{place}");
        scratch.sh(&format!("rm {place}"));
    }
}

#[test]
fn a_debug_file_of_another_build_is_not_used() {
    let scratch = stripped();
    let place = format!("home/.cache/debuginfod_client/{ID}/debuginfo");
    scratch.sh(&format!("gcc -O1 -g -pg -Dtick=tock worker.c -o q && install -D q {place}"));
    let report = report(&scratch, "app/p");
    assert!(report.functions("tock").is_empty() && report.finding("no-symbols").is_some());
}

#[test]
fn symbols_that_are_packed_into_the_program_are_used() {
    let scratch = stripped();
    scratch.sh(
        "strip -g p.debug && xz p.debug && objcopy --add-section .gnu_debugdata=p.debug.xz app/p",
    );
    assert_eq!(report(&scratch, "app/p").arc_calls("main", "tick"), 5);
}

#[test]
fn entries_that_dwz_shared_are_found_from_the_debug_file() {
    let scratch = stripped();
    scratch.sh("mkdir app/.debug && mv p.debug app/.debug && cd app/.debug && cp p.debug q.debug && \
         dwz -m ../shared.dwz -M ../shared.dwz p.debug q.debug && objcopy --add-gnu-debuglink=p.debug ../p");
    let report = report(&scratch, "app/p");
    assert!(report.functions("tick")[0]["file"].as_str().unwrap().ends_with("worker.c"));
}
