//! A page in a browser, driven with a real mouse and keyboard.

use serde_json::{Value, json};

use super::driver::Driver;
pub use super::driver::Engine;
use crate::support::Scratch;

/// Makes two tests of a function that takes an [`Engine`].
macro_rules! in_both_browsers {
    ($test:ident) => {
        mod $test {
            #[test]
            fn in_chromium() {
                super::$test($crate::reports::browser::Engine::Chromium);
            }

            #[test]
            fn in_firefox() {
                super::$test($crate::reports::browser::Engine::Firefox);
            }
        }
    };
}
pub(super) use in_both_browsers;

/// WebDriver's codes.
const KEYS: [(&str, char); 11] = [
    ("Tab", '\u{e004}'),
    ("Enter", '\u{e006}'),
    ("Shift", '\u{e008}'),
    ("Escape", '\u{e00c}'),
    ("PageUp", '\u{e00e}'),
    ("End", '\u{e010}'),
    ("Home", '\u{e011}'),
    ("Left", '\u{e012}'),
    ("Up", '\u{e013}'),
    ("Right", '\u{e014}'),
    ("Down", '\u{e015}'),
];

/// Whether all of an element is on screen, with nothing over it. Corners may be rounded.
const IS_IN_SIGHT: &str = "(it => {
    const {left, right, top, bottom} = it.getBoundingClientRect();
    const corners = [[left + 4, top + 4], [right - 4, bottom - 4]];
    return corners.every(([x, y]) => it.contains(document.elementFromPoint(x, y)));
})";

pub struct Browser<'a> {
    scratch: &'a Scratch,
    driver: Driver,
    tab: Value,
    loads: usize,
}

impl<'a> Browser<'a> {
    /// With a window of 1280 by 720 pixels.
    pub fn start(scratch: &'a Scratch, engine: Engine) -> Self {
        let mut driver = Driver::start(scratch, engine);
        let tab = driver.ask("browsingContext.create", json!({"type": "tab"}))["context"].take();
        let events =
            ["log.entryAdded", "network.beforeRequestSent", "browsingContext.userPromptOpened"];
        driver.ask("session.subscribe", json!({"events": events, "contexts": [tab]}));
        let mut browser = Self { scratch, driver, tab, loads: 0 };
        browser.resize(1280, 720);
        browser
    }

    pub fn resize(&mut self, width: u32, height: u32) {
        let viewport = json!({"viewport": {"width": width, "height": height}});
        self.ask("browsingContext.setViewport", viewport);
    }

    /// Loads a file of the scratch folder afresh, even if only the part after `#` is new.
    pub fn open(&mut self, address: &str) {
        self.loads += 1;
        let (file, fragment) = address.split_at(address.find('#').unwrap_or(address.len()));
        let (path, joint) = (self.scratch.path(file), if file.contains('?') { '&' } else { '?' });
        let url = format!("file://{}{joint}load={}{fragment}", path.display(), self.loads);
        self.ask("browsingContext.navigate", json!({"url": url, "wait": "complete"}));
    }

    pub fn reload(&mut self) {
        self.ask("browsingContext.reload", json!({"wait": "complete"}));
    }

    /// One step back in the history, which must not leave the page.
    #[track_caller]
    pub fn back(&mut self) {
        self.value("new Promise(done => { onpopstate = () => done(0); history.back(); })");
    }

    /// The value of an expression, once the page has been drawn.
    #[track_caller]
    pub fn value(&mut self, expression: &str) -> Value {
        let expression = format!(
            "new Promise(done => requestAnimationFrame(() => setTimeout(done)))
                .then(() => {expression}).then(it => JSON.stringify(it ?? null))"
        );
        let request = json!({"expression": expression, "awaitPromise": true, "target": {"context": self.tab}});
        let answer = self.driver.ask("script.evaluate", request);
        let text = answer["result"]["value"].as_str();
        serde_json::from_str(text.unwrap_or_else(|| panic!("{expression}: {answer}"))).unwrap()
    }

    /// Waits for a condition that takes some frames to come true.
    #[track_caller]
    pub fn until(&mut self, condition: &str) {
        assert!((0..600).any(|_| self.value(condition) == true), "never true: {condition}");
    }

    /// The text of each visible element that matches, with one space between its words.
    #[track_caller]
    pub fn texts(&mut self, selector: &str) -> Vec<String> {
        self.texts_of(&visible(selector))
    }

    /// The same for those that can be seen whole, without scrolling.
    #[track_caller]
    pub fn texts_in_sight(&mut self, selector: &str) -> Vec<String> {
        self.texts_of(&format!("{}.filter({IS_IN_SIGHT})", visible(selector)))
    }

    /// The id of the element that has the focus, or of the nearest one around it that has an id.
    pub fn focus(&mut self) -> String {
        let id = self.value("document.activeElement.closest('[id]')?.id");
        id.as_str().unwrap_or_default().to_owned()
    }

    /// Moves the mouse to the first visible element that matches and holds `text`.
    #[track_caller]
    pub fn hover(&mut self, selector: &str, text: &str) {
        let middle = self.move_to(selector, text, 0.5);
        self.mouse(json!([middle]));
    }

    #[track_caller]
    pub fn click(&mut self, selector: &str, text: &str) {
        let middle = self.move_to(selector, text, 0.5);
        self.mouse(json!([middle, button("pointerDown"), button("pointerUp")]));
    }

    /// Drags across an element, between two fractions of its width.
    #[track_caller]
    pub fn drag(&mut self, selector: &str, from: f64, to: f64) {
        let [from, to] = [from, to].map(|fraction| self.move_to(selector, "", fraction));
        self.mouse(json!([from, button("pointerDown"), to, button("pointerUp")]));
    }

    /// Keys by their names, one after another: `a Enter Shift+Tab`.
    pub fn press(&mut self, keys: &str) {
        let code = |name: &str| match KEYS.iter().find(|(known, _)| *known == name) {
            Some((_, code)) => *code,
            None => name.parse().unwrap(),
        };
        self.strike(keys.split_whitespace().map(|chord| chord.split('+').map(code).collect()));
    }

    pub fn type_in(&mut self, text: &str) {
        self.strike(text.chars().map(|key| vec![key]));
    }

    /// Asserts that no page had an error, opened a dialog or asked for anything but itself.
    #[track_caller]
    pub fn finish(self) {
        for event in &self.driver.events {
            let details = &event["params"];
            let is_fault = match event["method"].as_str().unwrap() {
                "log.entryAdded" => details["level"] == "error",
                "network.beforeRequestSent" => {
                    details["navigation"].is_null() && details["request"]["url"] != "data:,"
                }
                _ => true,
            };
            assert!(!is_fault, "{event}");
        }
    }

    #[track_caller]
    fn texts_of(&mut self, elements: &str) -> Vec<String> {
        let text = "(it.innerText ?? it.textContent).replace(/\\s+/g, ' ').trim()";
        serde_json::from_value(self.value(&format!("{elements}.map(it => {text})"))).unwrap()
    }

    /// Scrolls to an element, and gives the move to a fraction of its width.
    #[track_caller]
    fn move_to(&mut self, selector: &str, text: &str, fraction: f64) -> Value {
        let target =
            format!("{}.find(it => it.textContent.includes({}))", visible(selector), json!(text));
        self.value(&format!("{target}.scrollIntoView({{block: 'nearest'}})"));
        let place = format!(
            "(box => ({{type: 'pointerMove',
                x: Math.round(box.x + box.width * {fraction}), y: Math.round(box.y + box.height / 2)}}))"
        );
        self.value(&format!("{place}({target}.getBoundingClientRect())"))
    }

    fn strike(&mut self, chords: impl Iterator<Item = Vec<char>>) {
        let mut actions = Vec::new();
        for chord in chords {
            actions.extend(chord.iter().map(|key| json!({"type": "keyDown", "value": key})));
            actions.extend(chord.iter().rev().map(|key| json!({"type": "keyUp", "value": key})));
        }
        let keyboard = json!({"type": "key", "id": "keyboard", "actions": actions});
        self.ask("input.performActions", json!({"actions": [keyboard]}));
    }

    fn mouse(&mut self, actions: Value) {
        let mouse = json!({"type": "pointer", "id": "mouse", "actions": actions});
        self.ask("input.performActions", json!({"actions": [mouse]}));
    }

    #[track_caller]
    fn ask(&mut self, method: &str, mut params: Value) -> Value {
        params["context"] = self.tab.clone();
        self.driver.ask(method, params)
    }
}

fn button(action: &str) -> Value {
    json!({"type": action, "button": 0})
}

fn visible(selector: &str) -> String {
    format!(
        "[...document.querySelectorAll({})].filter(it => it.checkVisibility())",
        json!(selector)
    )
}
