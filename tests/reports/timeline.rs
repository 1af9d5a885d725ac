//! The page's measures and its timeline, in browsers. The command's own reports have the answers.

use super::browser::{Browser, Engine, in_both_browsers};
use super::page::{CHOSEN, NAMES};
use crate::support::Scratch;

const PRESSED: &str = "#measures [aria-pressed=true] span";

in_both_browsers!(every_measure_is_shown_and_narrowed);
fn every_measure_is_shown_and_narrowed(engine: Engine) {
    let scratch = Scratch::new();
    scratch.copy("tests/fixtures/reports");
    scratch.sh("gcc -O1 -g -pg -pthread phases.c -o phases");
    scratch.sh("cargo-gprof exec --heap --out run -o page.html -- ./phases");
    let mut page = Browser::start(&scratch, engine);

    the_source_opens_at_its_hottest_own_line(&mut page);
    measures_are_switched(&mut page);
    plumbing_is_listed_only_for_a_search(&mut page);
    a_time_range_is_what_from_and_to_give(&mut page, &scratch);
    the_timeline_is_driven_with_the_keyboard(&mut page);
    parked_workers_are_left_out_until_asked_for(&mut page, &scratch);
    page.finish();
}

/// The cells of a function's row.
#[track_caller]
fn row(page: &mut Browser, name: &str) -> Vec<String> {
    let texts = page.texts("#rows tr");
    let mut rows = texts.iter().map(|row| Vec::from_iter(row.split(' ').map(str::to_owned)));
    rows.find(|cells| cells.iter().any(|cell| cell == name))
        .unwrap_or_else(|| panic!("no {name}: {texts:?}"))
}

fn the_source_opens_at_its_hottest_own_line(page: &mut Browser) {
    page.open("page.html#function=late");
    page.click("#source", "");
    assert_eq!(page.texts_in_sight("#source .hottest .faint"), ["43"]);
    let top = page.value("document.getElementById('source').scrollTop");
    page.press("Up");
    page.until(&format!("document.getElementById('source').scrollTop < {top}"));
    assert_eq!(page.texts(CHOSEN), ["late"]);
    page.press("Home");
    page.until("document.getElementById('source').scrollTop == 0");
    page.resize(1270, 720);
    assert_eq!(page.value("document.getElementById('source').scrollTop"), 0);
    page.resize(1280, 720);
}

fn measures_are_switched(page: &mut Browser) {
    page.open("page.html");
    page.click("#measures button", "Allocations");
    assert_eq!(row(page, "grab")[2..5], ["100", "100", "1"]);
    page.press("m");
    assert_eq!(row(page, "grab")[2..5], ["100KiB", "100", "1.00KiB"]);
    page.reload();
    assert_eq!(page.texts(PRESSED), ["Bytes allocated"]);
    page.back();
    page.back();
    assert_eq!(page.texts(PRESSED), ["CPU time"]);

    page.click("#measures button", "Waiting time");
    let nap = row(page, "nap");
    assert_eq!([&nap[1], &nap[3], &nap[6]], [&nap[2], "3", "sleep"]);
    assert!(page.texts(".flame").contains(&"[sleep]".to_owned()));
    page.type_in("/ sleep ");
    assert!(page.texts(NAMES).iter().all(|name| name.ends_with(" sleep")));
    assert!(page.texts(".flame.match").contains(&"[sleep]".to_owned()));
    // No thread waited for a terminal, whatever the functions are called.
    page.open("page.html#measure=wait&search=terminal");
    assert_eq!(page.texts("#no-rows"), ["No wait matches “terminal”."]);

    page.open("page.html#measure=allocations&function=grab");
    page.press("f m");
    assert_eq!(page.texts(".flame:not(.above)")[0], "grab");

    page.open("page.html#measure=peak&from=0.1s");
    assert!(page.texts("#refusals")[0].ends_with("cannot be narrowed. The whole run is shown."));
    page.open("page.html#measure=nosuch");
    assert_eq!(page.texts("#refusals"), ["This profile has no measure “nosuch”."]);
}

fn plumbing_is_listed_only_for_a_search(page: &mut Browser) {
    page.open("page.html#measure=allocations&sort=total.descending");
    let names = page.texts(NAMES);
    assert!(
        names.contains(&"grab".to_owned()) && !names.contains(&"_start".to_owned()),
        "{names:?}"
    );
    assert!(page.texts("#matches")[0].ends_with("a search finds the rest"));
    page.type_in("/_start");
    assert!(page.texts(NAMES).contains(&"_start".to_owned()));
}

fn a_time_range_is_what_from_and_to_give(page: &mut Browser, scratch: &Scratch) {
    page.open("page.html#function=main");
    page.drag("#track", 0.2, 0.8);
    let address = page.value("location.hash");
    let flags = address.as_str().unwrap()[1..].split('&').take(2).map(|it| format!(" --{it}"));
    let json = scratch.report(&format!("run{}", flags.collect::<String>()));
    let [part, whole] =
        [&json, &scratch.report("run")].map(|it| it.0["cpu_seconds"].as_f64().unwrap());
    assert!(0.0 < part && part < whole, "{part} of {whole}");
    // The report also lists the functions that only waited.
    let own = json.list("functions").iter().filter(|it| it["file"] == "phases.c");
    let running = Vec::from_iter(own.filter(|it| it["total_seconds"] != 0.0));
    assert!(running.len() >= 2, "{running:?}");
    for function in running {
        let cells = row(page, function["name"].as_str().unwrap());
        for (cell, field) in cells[1..].iter().zip(["self_seconds", "total_seconds"]) {
            let shown: f64 = cell.trim_end_matches('s').parse().unwrap();
            assert!(
                (shown - function[field].as_f64().unwrap()).abs() < 0.00051,
                "{cells:?} {function}"
            );
        }
    }
    let buttons = page.texts("#measures button");
    let headline = buttons[0].strip_prefix("CPU time, this part ").unwrap().trim_end_matches('s');
    assert!((headline.parse::<f64>().unwrap() - part).abs() < 0.00051, "{buttons:?}");
    assert!(buttons[1..].iter().all(|button| button.contains(", whole run ")), "{buttons:?}");
    let headings = page.texts("th, dt");
    assert!(!headings.contains(&"Count".to_owned()) && !headings.contains(&"Per call".to_owned()));
    assert!(page.texts("#facts")[0].ends_with("calls left out"));
    assert_eq!(page.texts("dt"), [""; 0]);
    page.back();
    assert!(page.texts("#facts")[0].ends_with(" 1 call"));
}

fn the_timeline_is_driven_with_the_keyboard(page: &mut Browser) {
    page.open("page.html#measure=wall");
    page.press("/ Shift+Tab Shift+Tab Shift+Tab");
    assert_eq!(page.focus(), "from");
    page.press(&"PageUp ".repeat(9));
    assert!(!page.texts(NAMES).contains(&"early".to_owned()));
    page.back();
    assert!(page.texts(NAMES).contains(&"early".to_owned()));

    let strips = page.texts("#strips button");
    page.resize(640, 720);
    assert_eq!(page.texts_in_sight("#strips .number").len(), strips.len());
    page.resize(1280, 720);
    let napper = strips.iter().position(|label| label.starts_with("napper")).unwrap();
    page.press(&format!("Tab Tab {} Enter", "Down ".repeat(napper)));
    let names = page.texts(NAMES);
    assert!(names[0] == "nap sleep" && !names.contains(&"main".to_owned()), "{names:?}");
    let bands = "[...document.querySelectorAll('.strip:has([aria-pressed=true]) .waiting')]";
    assert_eq!(page.value(&format!("{bands}[0].style.clipPath.includes('% 0%')")), true);
    page.press("Escape");
    assert!(page.texts(NAMES).contains(&"main".to_owned()));
}

fn parked_workers_are_left_out_until_asked_for(page: &mut Browser, scratch: &Scratch) {
    scratch.copy("tests/fixtures/waits");
    scratch.sh("gcc -O1 -g -pg -fopenmp openmp.c -o openmp");
    scratch.sh("OMP_WAIT_POLICY=passive cargo-gprof exec --out pool --measure wait -o pool.html -- ./openmp");
    page.open("pool.html");
    assert_eq!(page.texts("#strips button").len(), 4);
    let has_parked = |page: &mut Browser| page.texts(".flame").contains(&"[parked]".to_owned());
    assert!(!has_parked(page) && page.texts(NAMES).contains(&"serial_part sleep".to_owned()));
    let headline = page.texts("#measures [aria-pressed=true] b").concat();
    let table = scratch.sh("cargo-gprof report pool --measure wait");
    let table =
        table.prints(&format!("\n{headline} waiting, ")).prints(&format!("of the {headline}"));
    assert!(!table.stdout.contains("mostly-waiting"), "{}", table.stdout);
    scratch.sh("cargo-gprof report pool --measure wait -o pool.firefox.json");
    let firefox: serde_json::Value =
        serde_json::from_str(&scratch.read("pool.firefox.json")).unwrap();
    assert_eq!(firefox["meta"]["initialVisibleThreads"].as_array().unwrap().len(), 4);
    page.click("#parked", "");
    assert_ne!(page.texts("#measures [aria-pressed=true] b").concat(), headline);
    assert!(has_parked(page) && page.texts(NAMES)[0].ends_with(" parked"));
    page.back();
    assert!(!has_parked(page));
}
