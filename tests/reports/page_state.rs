//! What the page keeps while its reader moves about, and what it puts in sight.

use serde_json::json;

use super::browser::{Browser, Engine};
use super::page::{CHOSEN, NAMES};
use super::{invented, invented_executor};
use crate::support::Scratch;

const TABLE: &str = "document.getElementById('function-window')";

#[test]
fn the_page_keeps_its_readers_place() {
    let scratch = Scratch::new();
    let functions = (0..300).map(|id| (format!("f{id}"), id + 1, (300 - id) as f64 / 100.0));
    let mut report = invented(&Vec::from_iter(functions));
    report["functions"][1]["calls_partial"] = true.into();
    report["functions"][1]["calls"] = 2_034_370.into();
    report["arcs"][0]["via_tail_call"] = true.into();
    report["measures"] = json!({"allocations": {"unit": "count", "total": 5, "samples": 5}});
    report["functions"][200]["measures"] = json!({"allocations": {"self": 5, "total": 5}});
    report["measures"]["wait"] = json!({"unit": "seconds", "total": 9.0, "samples": 900});
    report["functions"][7]["measures"] = json!({"wait": {"self": 9.0, "total": 9.0}});
    report["findings"] = json!([{"level": "note", "code": "mostly-waiting", "message": "seen", "help": "", "functions": []}]);
    scratch.write("long.json", report.to_string());
    scratch.write("pool.json", invented_executor());
    scratch.sh(
        "cargo-gprof report long.json -o long.html && cargo-gprof report pool.json -o pool.html",
    );
    let mut page = Browser::start(&scratch, Engine::Chromium);

    order_and_position_are_in_the_address(&mut page);
    another_measure_starts_at_its_top(&mut page);
    marks_and_absences_are_in_sight(&mut page);
    an_executor_is_folded(&mut page);
    advice_to_look_at_waits_goes_once_they_are_shown(&mut page);
    page.finish();
}

fn top_row(page: &mut Browser) -> String {
    page.texts_in_sight(NAMES).remove(0)
}

fn order_and_position_are_in_the_address(page: &mut Browser) {
    page.open("long.html");
    page.click("th", "Calls");
    page.value(&format!("{TABLE}.scrollTop = 26 * 101"));
    page.until("location.hash == '#sort=calls.descending&row=101'");
    page.open("long.html#sort=calls.descending&row=101");
    assert_eq!(top_row(page), "f199");
    page.click("th", "Calls");
    assert_eq!(top_row(page), "f0");
    page.back();
    assert_eq!([top_row(page), page.texts("[aria-sort=descending]").concat()], ["f199", "Calls"]);
}

fn another_measure_starts_at_its_top(page: &mut Browser) {
    page.open("long.html#function=f250");
    page.press("M");
    assert_eq!([top_row(page), page.texts(CHOSEN).concat()], ["f200", "f250"]);
    page.back();
    assert!(page.texts_in_sight(NAMES).contains(&"f250".to_owned()));
}

fn marks_and_absences_are_in_sight(page: &mut Browser) {
    page.open("long.html#function=f1");
    assert_eq!(page.texts("#chosen-row .counts"), ["2,034,370+", "-"]);
    let is_cut =
        "(it => it.scrollWidth > it.clientWidth)(document.querySelector('#chosen-row .counts'))";
    assert_eq!(page.value(is_cut), false);
    assert_eq!(page.texts_in_sight("#callers .place"), ["via tail call"]);
    page.resize(800, 500);
    page.open("long.html#function=nosuch");
    assert_eq!(page.texts_in_sight("#refusals"), ["“nosuch” is not in this profile."]);
    page.resize(1280, 720);
}

fn advice_to_look_at_waits_goes_once_they_are_shown(page: &mut Browser) {
    page.open("long.html");
    assert_eq!(page.texts("aside"), ["note[mostly-waiting] seen"]);
    page.click("#measures button", "Waiting time");
    assert_eq!(page.texts("aside"), [""; 0]);
}

fn an_executor_is_folded(page: &mut Browser) {
    page.open("pool.html");
    let folded = ["all", "main", "⋯ 40 functions of executor", "job", "parse", "scan"];
    assert_eq!(page.texts(".flame"), folded);
    page.press("f Down");
    assert_eq!([page.focus(), page.texts(".cursor").concat()], ["flame-window", "parse"]);
    page.click("#fold", "");
    assert_eq!(
        (page.texts(".flame").len(), page.texts(".flame:not(.above)")[0].as_str()),
        (45, "job")
    );
}
