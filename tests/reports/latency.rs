//! The page's histograms, in browsers.

use super::browser::{Browser, Engine, in_both_browsers};
use crate::support::Scratch;

in_both_browsers!(dragging_across_a_histogram_narrows_to_those_calls);
fn dragging_across_a_histogram_narrows_to_those_calls(engine: Engine) {
    let scratch = Scratch::new();
    scratch.copy("tests/fixtures/latency");
    scratch.sh("gcc -O2 -g -pg service.c -o app");
    scratch.sh("cargo-gprof exec --latency '^handle$' --measure wall -o page.html -- ./app");
    let mut page = Browser::start(&scratch, engine);
    let has_row = |page: &mut Browser, name| page.texts("#rows tr").concat().contains(name);

    page.open("page.html");
    assert!(page.texts(".histogram p")[0].starts_with("handle 1,000 calls, p50"));
    assert_eq!(page.value("document.querySelectorAll('.slow-call').length"), 10);
    assert!(has_row(&mut page, "rebuild_cache"));
    page.drag(".plot", 0.01, 0.3);
    assert!(has_row(&mut page, "answer") && !has_row(&mut page, "rebuild_cache"));
    page.drag(".plot", 0.4, 0.99);
    assert!(page.texts(".flame").concat().contains("rebuild_cache"));
    page.click("#all-calls", "");
    assert!(page.texts("#latency-note")[0].starts_with("Drag across"));
    page.finish();
}
