//! Code is named from the files that the process has mapped, wherever those are by now.

use super::*;

fn with_library() -> Scratch {
    let library = format!("gcc {FLAGS} -shared -fPIC -DLIBRARY server.c -o libwork.so");
    built(&format!("{library} && gcc {FLAGS} server.c -Wl,--no-as-needed ./libwork.so -o server"))
}

#[test]
fn a_program_and_a_library_that_were_replaced_keep_their_names_and_stacks() {
    let scratch = with_library();
    let running = Running::as_user(&scratch, "./server library");
    scratch.sh("rm server libwork.so && gcc control.c -o server && gcc -shared -fPIC control.c -o libwork.so");
    let report = running.profile(&scratch);
    report.assert_split("in_library", "light", 50.0);
    scratch.sh("cargo-gprof report run --format folded").prints("worker;in_library ");
}

#[test]
fn files_in_another_mount_namespace_are_found() {
    let scratch = with_library();
    let as_root = if as_user().is_empty() { "--map-root-user" } else { "" };
    let inside = "mkdir box && mount -t tmpfs none box && cp server libwork.so box && cd box && exec ./server library";
    let running = Running::start(&scratch, &format!("unshare {as_root} --mount sh -c '{inside}'"));
    assert!(!scratch.path("box/server").exists());
    running.attach(&scratch, "");
    scratch.report("run").assert_split("in_library", "light", 50.0);
}
