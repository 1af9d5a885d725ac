//! Headless Chromium, driven with a real mouse and keyboard over its DevTools pipe.

use std::io::{BufRead, BufReader, Write};
use std::os::unix::fs::MetadataExt;
use std::process::{Child, ChildStdout, Stdio};

use serde_json::{Value, json};

use crate::support::Scratch;

/// Chromium reads commands from descriptor 3 and answers on 4. A hang ends in a closed pipe.
const START: &str = "exec timeout 300 chromium --headless --disable-gpu --disable-quic --no-first-run \
    --disable-background-networking --disable-component-update --disable-sync --disable-dev-shm-usage \
    --user-data-dir=browser --window-size=1400,1200 --remote-debugging-pipe \"$@\" \
    3<&0 4>&1 </dev/null >/dev/null 2>&1";

pub struct Browser<'a> {
    scratch: &'a Scratch,
    process: Child,
    answers: BufReader<ChildStdout>,
    session: Option<Value>,
    events: Vec<Value>,
}

impl<'a> Browser<'a> {
    pub fn start(scratch: &'a Scratch) -> Self {
        let is_root = scratch.path("").metadata().unwrap().uid() == 0;
        let mut command = scratch.command("sh");
        command.args(["-c", START, "sh"]).args(is_root.then_some("--no-sandbox"));
        let mut process = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let answers = BufReader::new(process.stdout.take().unwrap());
        let mut browser = Self { scratch, process, answers, session: None, events: Vec::new() };
        let tab = browser.ask("Target.createTarget", json!({"url": "about:blank"}));
        let tab = json!({"targetId": tab["targetId"], "flatten": true});
        browser.session = Some(browser.ask("Target.attachToTarget", tab)["sessionId"].take());
        for domain in ["Page", "Runtime", "Network", "Log"] {
            browser.ask(&format!("{domain}.enable"), json!({}));
        }
        browser
    }

    /// Loads a file of the scratch folder, other than the one that is open.
    pub fn open(&mut self, file: &str) {
        let url = format!("file://{}", self.scratch.path(file).display());
        let earlier = self.events.len();
        self.ask("Page.navigate", json!({"url": url}));
        while !self.events[earlier..].iter().any(|it| it["method"] == "Page.loadEventFired") {
            let event = self.receive();
            self.events.push(event);
        }
    }

    /// The value of an expression, once the page has been drawn.
    #[track_caller]
    pub fn value(&mut self, expression: &str) -> Value {
        let expression = format!(
            "new Promise(done => requestAnimationFrame(() => setTimeout(done))).then(() => {expression})"
        );
        let request =
            json!({"expression": expression, "awaitPromise": true, "returnByValue": true});
        let mut answer = self.ask("Runtime.evaluate", request);
        assert!(answer["exceptionDetails"].is_null(), "{expression}: {answer}");
        answer["result"]["value"].take()
    }

    /// The text of each visible element that matches, with one space between its words.
    #[track_caller]
    pub fn texts(&mut self, selector: &str) -> Vec<String> {
        let text = "it.innerText.replace(/\\s+/g, ' ').trim()";
        let texts = self.value(&format!("{}.map(it => {text})", visible(selector)));
        serde_json::from_value(texts).unwrap()
    }

    /// Moves the mouse to the first visible element that matches and holds `text`.
    #[track_caller]
    pub fn hover(&mut self, selector: &str, text: &str) -> Value {
        let target =
            format!("{}.find(it => it.textContent.includes({}))", visible(selector), json!(text));
        self.value(&format!("{target}.scrollIntoView({{block: 'nearest'}})"));
        let middle = "(box => ({x: box.x + box.width / 2, y: box.y + box.height / 2}))";
        let place = self.value(&format!("{middle}({target}.getBoundingClientRect())"));
        self.mouse("mouseMoved", "none", &place);
        place
    }

    #[track_caller]
    pub fn click(&mut self, selector: &str, text: &str) {
        let place = self.hover(selector, text);
        self.mouse("mousePressed", "left", &place);
        self.mouse("mouseReleased", "left", &place);
    }

    /// A key by its name: `a`, `Enter`.
    pub fn press(&mut self, key: &str) {
        let text = if key.len() == 1 { key } else { "" };
        self.ask("Input.dispatchKeyEvent", json!({"type": "keyDown", "key": key, "text": text}));
        self.ask("Input.dispatchKeyEvent", json!({"type": "keyUp", "key": key}));
    }

    pub fn type_in(&mut self, text: &str) {
        text.chars().for_each(|key| self.press(&key.to_string()));
    }

    /// Asserts that no page had an error, opened a dialog or asked for anything but itself.
    #[track_caller]
    pub fn finish(self) {
        for event in &self.events {
            let details = &event["params"];
            let is_fault = match event["method"].as_str().unwrap() {
                "Runtime.exceptionThrown" | "Page.javascriptDialogOpening" => true,
                "Log.entryAdded" => details["entry"]["level"] == "error",
                "Network.requestWillBeSent" => {
                    details["type"] != "Document" && details["request"]["url"] != "data:,"
                }
                _ => false,
            };
            assert!(!is_fault, "{event}");
        }
    }

    fn mouse(&mut self, kind: &str, button: &str, place: &Value) {
        let (x, y) = (&place["x"], &place["y"]);
        let event = json!({"type": kind, "button": button, "clickCount": 1, "x": x, "y": y});
        self.ask("Input.dispatchMouseEvent", event);
    }

    fn ask(&mut self, method: &str, params: Value) -> Value {
        let mut request = json!({"id": 1, "method": method, "params": params});
        if let Some(session) = &self.session {
            request["sessionId"] = session.clone();
        }
        let pipe = self.process.stdin.as_mut().unwrap();
        pipe.write_all(format!("{request}\0").as_bytes()).expect("chromium should be installed");
        loop {
            let mut message = self.receive();
            if message["id"].is_null() {
                self.events.push(message);
                continue;
            }
            assert!(message["error"].is_null(), "{request}: {message}");
            return message["result"].take();
        }
    }

    fn receive(&mut self) -> Value {
        let mut message = Vec::new();
        self.answers.read_until(0, &mut message).unwrap();
        assert_eq!(message.pop(), Some(0), "chromium is missing, or has ended");
        serde_json::from_slice(&message).unwrap()
    }
}

impl Drop for Browser<'_> {
    /// Chromium ends when its pipe closes, which waiting does first.
    fn drop(&mut self) {
        let _ = self.process.wait();
    }
}

fn visible(selector: &str) -> String {
    format!(
        "[...document.querySelectorAll({})].filter(it => it.checkVisibility())",
        json!(selector)
    )
}
