//! A build that cannot give a whole profile says why, and the advice works.

use super::{APART, assert_builds, counts, project, sh};

#[test]
fn an_earlier_build_is_named_and_never_cleaned() {
    let scratch = project();
    scratch.sh("make");
    sh(&scratch, "cargo gprof build -- make").says("nothing was rebuilt").says("clean build");

    let output = sh(&scratch, "rm main.o && cargo gprof build -- make").says("clean build");
    output.says("old objects").says(": libarchive.a(archive.o), liblibrary.so\n");
    scratch.sh("cargo gprof exec -- ./app");
    // Calls into a shared library are counted even so.
    assert_eq!(counts(&scratch), [70, 0, 210]);

    assert_builds(&scratch, "make clean && cargo gprof build -- make", "./app");
    assert_builds(&scratch, "rm main.o && cargo gprof build -- make", "./app");
}

#[test]
fn old_objects_are_told_from_profiled_ones_under_lto() {
    let scratch = project();
    let make = "make 'CFLAGS=-O2 -fPIC -flto' AR=gcc-ar";
    sh(&scratch, &format!("{make} main.o && cargo gprof build -- {make}")).says(": main.o\n");
    assert_builds(&scratch, &format!("rm main.o && cargo gprof build -- {make}"), "./app");
}

#[test]
fn a_compiler_out_of_reach_gets_the_way_to_name_it() {
    let scratch = project();
    let output = sh(&scratch, "cargo gprof build -- make CC=/usr/bin/gcc");
    output.says("could not be reached").says("main.o").says("make CC=gcc");
    let asking_first = "cargo gprof build -- sh -c 'cc --version; /usr/bin/gcc generate.c'";
    sh(&scratch, asking_first).says("could not be reached").says(": a.out\n");
    assert_builds(&scratch, "CC=/usr/bin/gcc cargo gprof build -- make -e -B", "./app");
}

#[test]
fn a_program_that_the_build_moves_is_found_and_one_that_it_strips_is_named() {
    let scratch = project();
    assert_builds(&scratch, "cargo gprof build -- sh -c 'make && mv app \"my app\"'", "'./my app'");
    sh(&scratch, "cargo gprof build -- sh -c 'make && strip app'").says("stripped app");
}

#[test]
fn a_failed_build_keeps_its_status_and_shows_its_error_once() {
    let scratch = project();
    scratch.write("archive.c", "#error broken\n");
    let output = scratch.try_sh(&format!("{APART} cargo gprof build -- make")).exits_with(2);
    assert_eq!(output.stderr.matches("error: #error broken").count(), 1, "{}", output.stderr);
    let line = format!("{APART} cargo gprof build -- 'make all'");
    scratch.try_sh(&line).exits_with(1).says("sh -c");
    scratch.try_sh("cargo gprof build --release -- make").exits_with(2);
}
