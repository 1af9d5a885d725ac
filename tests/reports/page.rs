//! The HTML pages, in a browser.

use super::browser::Browser;
use super::{invented, profiled};
use crate::support::Scratch;

const NAMES: &str = "#rows a";

#[test]
fn the_page_is_explored_with_the_mouse() {
    let scratch = profiled();
    scratch.sh("cargo-gprof report run -o page.html");
    let seconds = scratch.report("run").seconds("heavy", "self_seconds");
    let mut page = Browser::start(&scratch);
    page.open("page.html");

    let first = page.texts("#rows tr:first-child td");
    assert_eq!([&first[1], &first[3]], [&format!("{seconds:.3}s"), "30"]);
    assert_eq!(page.texts("#chosen a"), ["heavy"]);
    assert!(page.texts("#source .hot").iter().any(|line| line.contains("the hottest line")));

    page.click("th", "Calls");
    assert_eq!(page.texts(NAMES)[..3], ["leaf", "descend", "heavy"]);
    page.click("#rows td", "12,340");
    assert_eq!(page.texts("#callers tbody td")[..2], ["light", "12,340"]);
    page.click("#callers a", "light");
    assert!(page.texts("#callees tbody tr").iter().any(|row| row.starts_with("leaf 12,340 ")));
    assert_eq!(page.value("location.hash"), "#function=light");
    page.value("new Promise(done => { onhashchange = done; history.back(); }).then(() => 0)");
    assert_eq!(page.texts("#chosen a"), ["leaf"]);

    assert_eq!(page.texts(".flame")[..2], ["all", "main"]);
    page.hover(".flame", "heavy");
    let tooltip = page.texts("#tooltip div");
    assert_eq!([&tooltip[0], &tooltip[2]], ["heavy", "30 calls"]);
    page.click(".flame", "light");
    assert_eq!(page.texts("#chosen a"), ["light"]);
    assert!(!page.texts(".flame").contains(&"heavy".to_owned()));
    page.click("button", "Reset zoom");
    assert!(page.texts(".flame").contains(&"heavy".to_owned()));
    page.finish();
}

#[test]
fn the_page_is_explored_with_the_keyboard_and_by_links() {
    let scratch = profiled();
    scratch.sh("cargo-gprof report run -o page.html");
    let mut page = Browser::start(&scratch);
    page.open("page.html#function=descend");
    assert!(page.texts("#facts")[0].ends_with(" 50 calls"));

    page.type_in("/LIGH");
    assert_eq!(page.texts(NAMES), ["light"]);
    assert_eq!(page.texts(".flame.match"), ["light"]);
    page.press("Enter");
    assert_eq!(page.texts("#chosen a"), ["light"]);
    page.press("f");
    assert!(!page.texts(".flame").contains(&"heavy".to_owned()));
    page.press("Escape");
    page.press("ArrowUp");
    assert_eq!(page.texts("#chosen a"), ["heavy"]);

    let paper = "getComputedStyle(document.body).backgroundColor";
    assert_eq!(page.value(paper), "rgb(246, 245, 242)");
    page.press("t");
    assert_eq!(page.value(paper), "rgb(20, 21, 25)");
    page.finish();
}

#[test]
fn a_page_of_50_000_functions_draws_only_those_in_sight() {
    let scratch = Scratch::new();
    let functions: Vec<_> = (0..50_000).map(|id| (format!("f{id}x"), id + 1, 0.004)).collect();
    scratch.write("large.json", invented(&functions).to_string());
    scratch.sh("cargo-gprof report large.json -o page.html");
    let mut page = Browser::start(&scratch);
    page.open("page.html");

    assert!(page.value("document.querySelectorAll('*').length").as_u64().unwrap() < 10_000);
    page.value("document.getElementById('function-window').scrollTop = 1e7");
    assert_eq!(page.texts(NAMES).last().unwrap(), "f49999x");
    page.click("th", "Calls");
    assert_eq!(page.texts(NAMES)[0], "f49999x");
    page.type_in("/f31415x");
    assert_eq!(page.texts("#matches"), ["1 of 50,000 functions"]);
    page.press("Enter");
    assert_eq!(page.texts("#callers tbody td")[..2], ["f15707x", "31,416"]);
    page.finish();
}

#[test]
fn the_pages_of_a_diff_a_sweep_and_an_empty_profile_lead_with_their_verdict() {
    let scratch = Scratch::new();
    scratch.copy("tests/fixtures/reports");
    for (file, factor) in [("old.json", 1), ("new.json", 2)] {
        let functions: Vec<_> =
            (1..=9).map(|id| (format!("f{id}"), id * 400 * factor, 0.0)).collect();
        scratch.write(file, invented(&functions).to_string());
    }
    scratch
        .try_sh("cargo-gprof diff old.json new.json --fail-on calls=5% -o diff.html")
        .exits_with(3);
    scratch.sh("cargo-gprof sweep work.c --levels 0,1 -o sweep.html -- 6");
    scratch.sh("cargo-gprof exec -o empty.html -- true");
    let mut page = Browser::start(&scratch);

    page.open("diff.html");
    assert!(page.texts("aside.failed")[0].contains("f9: 3,600 -> 7,200 calls"));
    assert_eq!(page.texts("tbody tr")[0], "3,600 7,200 +3,600 +100.0% f9 app.c");
    page.click("th", "old");
    page.click("th", "old");
    assert!(page.texts("tbody tr")[0].starts_with("400 800 "));
    page.type_in("/f5");
    assert_eq!(page.texts("tbody tr").len(), 1);

    page.open("sweep.html");
    assert!(page.texts("header + *")[0].contains("-O1"));
    assert!(page.texts("tbody tr").iter().any(|row| row.matches("7,404").count() == 2));

    page.open("empty.html");
    assert!(page.texts("header + aside")[0].starts_with("warning["));
    page.type_in("jf/x");
    page.finish();
}
