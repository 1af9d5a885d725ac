//! Where waits cannot be seen, the report says so.

use super::*;

#[test]
fn a_program_that_may_not_be_looked_at_has_the_length_of_its_waits_and_a_note() {
    let scratch = scenes();
    scratch.sh(&format!("{} ./tool exec --out run -- ./scenes secretive", unprivileged(&scratch)));
    let stacks = Stacks::waits(&scratch);
    stacks.assert_about("[stack unseen]", 0.4);
    assert!(
        message(&scratch.report("run"), "waits-unseen").contains("waits of scenes have no stacks")
    );
}

#[test]
fn an_emulated_program_has_no_measure_of_waits_and_the_error_says_why() {
    let scratch = fixtures();
    compile(&scratch, "aarch64-linux-gnu-gcc", "scenes");
    scratch
        .sh(&format!("{RECORD} -- qemu-aarch64 -L /usr/aarch64-linux-gnu ./scenes once"))
        .says("waits-unseen");
    scratch.try_sh("cargo-gprof report run --measure wait").exits_with(1).says("the emulator's");
}

#[test]
fn a_wait_that_came_and_went_while_we_were_held_up_is_no_quiet_zero() {
    let scratch = scenes();
    let held_up = "kill -STOP $PPID; ./scenes thrice; kill -CONT $PPID";
    scratch.sh(&format!("{RECORD} -- sh -c '{held_up}'"));
    assert!(message(&scratch.report("run"), "waits-unseen").contains("did not get to look"));
}

#[test]
fn a_program_in_another_pid_namespace_is_named() {
    let scratch = scenes();
    let as_root = if scratch.sh("id -u").stdout.trim() == "0" { "" } else { "--map-root-user" };
    scratch.sh(&format!("{RECORD} -- unshare {as_root} --pid --fork ./scenes once"));
    assert!(message(&scratch.report("run"), "waits-unseen").contains("PID namespace"));
}
