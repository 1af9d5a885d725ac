//! The pages of a diff and a sweep, in browsers.

use super::browser::{Browser, Engine, in_both_browsers};
use super::diff::with_wakes;
use super::invented;
use crate::support::Scratch;

in_both_browsers!(a_diff_a_sweep_and_an_empty_profile_lead_with_their_verdict);
fn a_diff_a_sweep_and_an_empty_profile_lead_with_their_verdict(engine: Engine) {
    let scratch = Scratch::new();
    scratch.copy("tests/fixtures/reports");
    for (file, factor) in [("old.json", 1), ("new.json", 2)] {
        let function = |id: u64| (format!("f{id}"), id * 400 * factor, factor as f64);
        scratch.write(file, invented(&Vec::from_iter((1..=90).map(function))).to_string());
    }
    scratch
        .try_sh("cargo-gprof diff old.json new.json --fail-on calls=5% -o diff.html")
        .exits_with(3);
    scratch.sh("cargo-gprof sweep work.c --levels 0,1,2,3,s -o sweep.html -- 6");
    scratch
        .write("picky.c", "#ifdef __OPTIMIZE__\n#error no\n#endif\nint main(void) { return 0; }");
    scratch.sh("cargo-gprof sweep picky.c --levels 0,2 -o failed.html");
    scratch.sh("cargo-gprof exec -o empty.html -- true");
    let mut page = Browser::start(&scratch, engine);

    page.open("diff.html");
    assert!(
        page.texts_in_sight("header + aside.failed p")[1].contains("f90: 36,000 -> 72,000 calls")
    );
    let summary = ["1,638,000 → 3,276,000 (+100.0%)", "90.000s → 180.000s (+100.0%)"];
    assert_eq!(page.texts_in_sight("dd"), summary);
    assert_eq!(page.texts("tbody tr")[0], "36,000 72,000 +36,000 +100.0% f90 app.c");
    page.hover("td", "f2");
    page.hover("td", "+400");
    assert!(page.texts_in_sight("th").contains(&"Old".to_owned()));
    page.click("th", "old");
    page.click("th", "old");
    assert!(page.texts("tbody tr")[0].starts_with("400 800 "));
    page.reload();
    assert!(page.texts("tbody tr")[0].starts_with("400 800 "));
    page.back();
    assert!(page.texts("tbody tr")[0].starts_with("36,000 72,000 "));
    page.click("input", "");
    page.type_in(" f55");
    assert_eq!(page.texts("[role=status]"), ["2 of 180 rows"]);
    assert_eq!(page.texts_in_sight("td.name:not(.path)"), ["f55", "f55"]);
    page.type_in("app");
    assert_eq!(page.texts("[role=status]"), ["No row matches “f55app”."]);

    page.resize(800, 1400);
    page.open("sweep.html");
    assert!(page.texts("header + *")[0].starts_with("Recommended: -O"));
    assert!(page.texts("tbody tr").iter().any(|row| row.matches("7,404").count() == 5));
    let labels = "section:first-of-type td:first-child";
    let summary = page.texts(labels)[..4].to_vec();
    page.click("th", "-O1");
    assert_eq!(page.texts(labels)[..6], [summary, vec!["leaf".into(), "descend".into()]].concat());
    let cells = "section:first-of-type :is(th, td)";
    assert_eq!(page.texts_in_sight(cells), page.texts(cells));
    let tallest = format!(
        "Math.max(...[...document.querySelectorAll('{labels}')].map(it => it.offsetHeight))"
    );
    assert!(page.value(&tallest).as_u64().unwrap() < 70);

    page.open("failed.html");
    assert!(page.texts_in_sight("body > p").iter().any(|text| text.starts_with("-O2: ")));
    assert!(page.texts_in_sight("tbody tr")[0].ends_with(" build-failed"));

    page.open("empty.html");
    assert!(page.texts_in_sight("aside")[0].starts_with("warning["));
    page.type_in("jfm/x");
    page.finish();
}

in_both_browsers!(a_passing_gate_explains_its_tolerance_and_a_suite_names_its_programs);
fn a_passing_gate_explains_its_tolerance_and_a_suite_names_its_programs(engine: Engine) {
    let scratch = Scratch::new();
    for (side, wakes) in [("old", 38), ("new", 4500)] {
        let mut report = with_wakes(wakes, 5000.into());
        report["command"] = serde_json::json!(["app", side]);
        scratch.write(&format!("{side}.json"), report.to_string());
    }
    scratch.sh("cargo-gprof diff old.json new.json --fail-on calls=5% -o passed.html");
    scratch.copy("tests/fixtures/reports");
    scratch.sh("gcc -O1 -g -pg work.c -o work");
    for (run, work) in [("old/first", 1), ("old/second", 1), ("new/first", 1), ("new/second", 2)] {
        scratch.sh(&format!("cargo-gprof exec --out {run} -- ./work {work}"));
    }
    scratch.try_sh("cargo-gprof diff old new --fail-on calls=5% -o suite.html").exits_with(3);
    let mut page = Browser::start(&scratch, engine);

    page.open("passed.html");
    let boxes = page.texts_in_sight("aside");
    assert_eq!(page.texts("header + aside.passed"), ["Passed: --fail-on calls=5%"]);
    assert_eq!(boxes[1], "The arguments differ: old → new");
    assert!(boxes[2].starts_with("Tolerated: 4,462 of 4,462") && boxes[2].contains("wait, wake"));
    assert!(page.texts("tbody tr")[0].contains("thread timing Waker::notify"));

    page.open("suite.html");
    assert!(page.texts("h1")[0].ends_with("diff 2 programs"));
    assert!(page.texts("aside.failed p")[1].contains("leaf in second: 1,234 -> 2,468 calls"));
    assert!(page.texts("tbody tr")[0].contains("+100.0% second leaf"));
    page.finish();
}
