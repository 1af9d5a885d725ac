//! The page of a profile, in browsers.

use super::browser::{Browser, Engine, in_both_browsers};
use super::{invented, profiled};
use crate::support::Scratch;

pub const NAMES: &str = "#rows a";
pub const CHOSEN: &str = "#chosen a";

in_both_browsers!(the_page_is_explored_with_the_mouse);
fn the_page_is_explored_with_the_mouse(engine: Engine) {
    let scratch = profiled();
    scratch.sh("cargo-gprof report run -o page.html && cargo-gprof report run -o flames.svg");
    let json = scratch.report("run");
    let mut page = Browser::start(&scratch, engine);
    page.open("page.html");

    let first = page.texts("#rows tr:first-child td");
    let seconds = json.seconds("heavy", "self_seconds");
    assert!((first[1].trim_end_matches('s').parse::<f64>().unwrap() - seconds).abs() < 0.00051);
    assert_eq!([&first[3], &page.texts(CHOSEN)[0]], ["30", "heavy"]);
    assert!(page.texts("#source .hot").iter().any(|line| line.contains("the hottest line")));

    page.click("th", "Calls");
    assert_eq!(page.texts(NAMES)[..3], ["leaf", "descend", "heavy"]);
    page.click("#rows td", "12,340");
    assert_eq!(page.texts("#callers tbody td")[..2], ["light", "12,340"]);
    page.click("#callers a", "light");
    assert!(page.texts("#callees tbody tr").iter().any(|row| row.starts_with("leaf 12,340 ")));
    assert_eq!(page.value("location.hash"), "#function=light&sort=calls.descending");
    page.back();
    assert_eq!(page.texts(CHOSEN), ["leaf"]);

    assert_eq!(page.texts(".flame")[..2], ["all", "main"]);
    page.hover(".flame", "heavy");
    let tooltip = page.texts("#tooltip div");
    assert_eq!([&tooltip[0], &tooltip[2]], ["heavy", "30 calls in all stacks"]);
    let has_heavy = |page: &mut Browser| page.texts(".flame").contains(&"heavy".to_owned());
    page.click(".flame", "light");
    assert_eq!((page.texts(CHOSEN), has_heavy(&mut page)), (vec!["light".to_owned()], false));
    page.click("button", "Reset zoom");
    assert!(has_heavy(&mut page));
    page.back();
    page.reload();
    assert!(!has_heavy(&mut page));
    page.back();
    assert_eq!((page.texts(CHOSEN), has_heavy(&mut page)), (vec!["leaf".to_owned()], true));

    // Every function is in work.c, and each lies beneath main.
    let share_of = |text: &str| text.split([' ', '%']).nth(1).unwrap().parse::<f64>().unwrap();
    for (search, outermost) in [("HEAVY", "heavy"), ("work.c", "main")] {
        page.open(&format!("page.html#search={search}&function=heavy"));
        let share = share_of(&page.texts("#flame-matches")[0]);
        assert!((share - json.percent(outermost, "total_seconds")).abs() < 0.06, "{share}");
        assert_eq!(page.texts(".flame.chosen.match"), ["heavy"]);
    }

    scratch.sh("cargo-gprof report run --sort calls --top 2 -o sorted.html");
    page.open("sorted.html");
    assert_eq!(
        [page.texts(NAMES), page.texts("[aria-sort]")].concat(),
        ["leaf", "descend", "Calls"]
    );
    scratch.sh("cargo-gprof report run --own --by file -o files.html");
    page.open("files.html");
    let only_row = page.texts("#rows td");
    assert_eq!([&only_row[0], &only_row[4], &page.texts(NAMES)[0]], ["100.0%", "-", "work.c"]);

    page.open("flames.svg?s=HEAVY");
    page.until("document.getElementById('matched').textContent.includes('%')");
    let share = share_of(&page.texts("#matched")[0]);
    assert!((share - json.percent("heavy", "total_seconds")).abs() < 0.06, "{share}");
    assert_eq!(page.value("getComputedStyle(document.getElementById('search')).opacity"), "1");
    page.open("flames.svg");
    page.click("#frames g", "light");
    for name in ["heavy", "one_round"] {
        page.value(&format!("search('{name}')"));
        let share = share_of(&page.texts("#matched")[0]);
        assert!((share - json.percent(name, "total_seconds")).abs() < 0.06, "{name}: {share}");
    }
    for absent in ["microseconds", "heavy("] {
        page.open(&format!("flames.svg?s={absent}"));
        page.until(&format!("matchedtxt.textContent == 'No frame matches {absent}'"));
    }
    page.finish();
}

in_both_browsers!(the_page_is_explored_with_the_keyboard_and_by_links);
fn the_page_is_explored_with_the_keyboard_and_by_links(engine: Engine) {
    let scratch = profiled();
    scratch.sh("cargo-gprof report run -o page.html");
    write_page_of_similar_names(&scratch, "long.html");
    let mut page = Browser::start(&scratch, engine);

    page.open("page.html#function=nosuch");
    assert_eq!(page.texts("#details h2"), ["“nosuch” is not in this profile"]);
    page.open("page.html#function=descend");
    assert!(page.texts("#facts")[0].ends_with(" 50 calls"));
    page.type_in("/LIGH");
    assert_eq!([page.texts(NAMES), page.texts(".flame.match")], [["light"]; 2]);
    page.press("Enter");
    assert_eq!(page.texts(CHOSEN), ["light"]);
    page.back();
    assert_eq!(page.texts(CHOSEN), ["descend"]);
    assert_eq!(page.value("document.getElementById('search').value"), "");
    assert!(page.texts(NAMES).len() > 5);

    page.open("page.html#function=light");
    page.press("f");
    assert!(!page.texts(".flame").contains(&"heavy".to_owned()));
    page.press("Escape Up");
    assert_eq!([page.texts(CHOSEN), page.texts(".flame.chosen")], [["heavy"]; 2]);
    let paper = "getComputedStyle(document.body).backgroundColor";
    assert_eq!(page.value(paper), "rgb(246, 245, 242)");
    page.press("t");
    page.reload();
    assert_eq!(page.value(paper), "rgb(20, 21, 25)");

    page.open("long.html#function=f1");
    page.press("/");
    let mut stops: Vec<String> = Vec::new();
    for _ in 0..12 {
        page.press("Tab");
        stops.push(page.focus());
    }
    stops.dedup();
    assert_eq!(
        stops,
        ["function-window", "locate", "callers", "callees", "source", "flame-window"]
    );
    page.press("Shift+Tab Shift+Tab Down Enter");
    assert_eq!([&page.texts(CHOSEN)[0], &page.focus()], ["f4", "callees"]);

    assert_eq!(page.texts(NAMES)[6..8], ["f6", "f7 run 2"]);

    the_chosen_row_stays_in_sight(&mut page);
    similar_names_can_be_told_apart(&mut page);
    page.finish();
}

/// 300 functions, each cooler than the one before. The last ten are inlined, and named alike.
fn write_page_of_similar_names(scratch: &Scratch, file: &str) {
    let name = |id| match id {
        ..290 => format!("f{id}"),
        _ => format!("rusqlite::statement::Statement<'connection>::execute_with_parameters_{id}"),
    };
    let functions = (0..300).map(|id| (name(id), id + 1, (300 - id) as f64 / 100.0));
    let mut report = invented(&Vec::from_iter(functions));
    (290..300).for_each(|id| report["functions"][id]["inlined"] = true.into());
    report["functions"][7]["counted_in_second_run"] = true.into();
    scratch.write("long.json", report.to_string());
    scratch.sh(&format!("cargo-gprof report long.json -o {file}"));
}

fn the_chosen_row_stays_in_sight(page: &mut Browser) {
    let chosen_row = "#rows [aria-selected=true] a";
    page.open("long.html");
    page.press(&"Down ".repeat(25));
    assert_eq!(page.texts_in_sight(chosen_row), ["f25"]);
    page.press(&"Up ".repeat(20));
    assert_eq!(page.texts_in_sight(chosen_row), ["f5"]);
    page.back();
    assert_eq!(page.texts_in_sight(chosen_row), ["f0"]);

    page.resize(800, 400);
    page.open("long.html#function=f250");
    assert_eq!(page.texts_in_sight(chosen_row), ["f250"]);
    page.resize(1280, 720);
    page.open("long.html#function=f3");
    page.click("th", "function");
    page.press("Down");
    assert_eq!(page.texts_in_sight(chosen_row), ["f0"]);
    page.press("Down Down");
    assert_eq!(page.texts_in_sight(chosen_row), ["f10"]);
}

fn similar_names_can_be_told_apart(page: &mut Browser) {
    for width in [1280, 1024, 640] {
        page.resize(width, 720);
        page.open("long.html#search=rusqlite::statement");
        let names = page.texts_in_sight("#rows a > :first-child");
        assert_eq!(std::collections::BTreeSet::from_iter(&names).len(), 10, "{width}: {names:?}");
        assert_eq!(page.texts_in_sight("#rows .tag"), ["inlined"; 10]);
        let is_whole = "it => it.scrollWidth <= it.clientWidth";
        let all_whole =
            format!("[...document.querySelectorAll('html, #rows a > *')].every({is_whole})");
        assert_eq!(page.value(&all_whole), true, "{width}");
    }
}

#[test]
fn a_page_of_50_000_functions_draws_only_those_in_sight() {
    let scratch = Scratch::new();
    let functions: Vec<_> = (0..50_000).map(|id| (format!("f{id}x"), id + 1, 0.004)).collect();
    scratch.write("large.json", invented(&functions).to_string());
    scratch.sh("cargo-gprof report large.json -o page.html");
    let mut page = Browser::start(&scratch, Engine::Chromium);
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
