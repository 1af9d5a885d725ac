//! A plugin is named from the file that was loaded, whatever becomes of that.

use super::*;

pub fn with_plugins(compiler: &str) -> Scratch {
    let scratch = built_by(compiler, "host");
    for name in ["red", "blue"] {
        scratch.sh(&format!(
            "{compiler} {FLAGS} -shared -fPIC -DNAME={name} plugin.c -o lib{name}.so"
        ));
    }
    scratch
}

#[test]
fn plugins_that_take_turns_at_one_address_keep_their_own_calls_and_time() {
    let report = profile(&with_plugins("gcc"), "./host in_turn");
    assert_eq!((report.calls("red"), report.calls("blue")), (15, 5));
    report.assert_split("red", "blue", 75.0);
}

#[test]
fn plugins_that_two_threads_load_and_unload_keep_their_own_calls() {
    let report = profile(&with_plugins("clang"), "./host at_once");
    assert_eq!((report.calls("red"), report.calls("blue")), (15_000, 15_000));
}

#[test]
fn a_plugin_that_is_replaced_and_deleted_keeps_its_names() {
    let report = profile(&with_plugins("gcc"), "./host replaced");
    assert_eq!((report.calls("red"), report.calls("blue")), (3, 5));
}

#[test]
fn a_plugin_with_a_relative_path_is_found_after_chdir() {
    assert_eq!(profile(&with_plugins("gcc"), "./host elsewhere").calls("red"), 1);
}

/// As a user who is not root, since root can open any file that is still mapped.
fn host(scratch: &Scratch, scenario: &str) -> Report {
    scratch.sh(&format!("{} ./tool exec --out run -- ./host {scenario}", unprivileged(scratch)));
    scratch.report("run")
}

fn red_and_blue_keep_their_names(scenario: &str) {
    let report = host(&with_plugins("gcc"), scenario);
    assert_eq!((report.calls("red"), report.calls("blue")), (3, 5));
    assert_eq!((report.finding("no-symbols"), report.finding("lossy-counts")), (None, None));
}

scenarios! { red_and_blue_keep_their_names:
    plugins_may_be_deleted_or_renamed_over_before_their_first_call = "vanishing",
    a_plugin_may_be_written_over_and_keep_its_time_of_modification = "rewritten",
    plugins_may_come_from_memory_files = "from_memory",
    a_relative_path_may_lead_to_another_file_after_chdir = "ambiguous",
}

#[test]
fn a_deeply_bound_plugin_is_counted_from_its_constructor_on() {
    for compiler in ["gcc -DCONSTRUCTOR", "gcc -DCONSTRUCTOR -mfentry"] {
        let report = profile(&with_plugins(compiler), "./host deeply_bound");
        assert_eq!(["red", "blue", "on_load"].map(|name| report.calls(name)), [3, 5, 2]);
    }
}

#[test]
fn a_plugin_in_another_namespace_is_reported_as_uncounted() {
    record(&with_plugins("gcc"), "./host other_namespace").says("lossy-counts").says("dlmopen");
}

#[test]
fn dlopen_still_searches_where_its_caller_says() {
    let scratch = with_plugins("gcc");
    scratch.sh("mkdir private; mv libred.so private");
    for compiler in
        ["gcc -Wl,-rpath,'$ORIGIN/private'", "gcc -Wl,--disable-new-dtags,-rpath,private"]
    {
        compile(&scratch, compiler, "host");
        let report = host(&scratch, "searched");
        assert_eq!((report.calls("red"), report.calls("blue")), (3, 5), "{compiler}");
    }
}

#[test]
fn a_plugin_whose_bytes_are_gone_gets_a_warning_and_no_other_files_names() {
    let scratch = with_plugins("gcc");
    compile(&scratch, "gcc -Wl,-rpath,'$ORIGIN'", "host");
    let report = host(&scratch, "lost");
    assert_eq!((report.calls("blue"), report.calls("[libred.so]")), (0, 6));
    let message = report.finding("no-symbols").unwrap()["message"].as_str().unwrap();
    assert!(message.contains("deleted") && message.contains("libred.so"), "{message}");
}
