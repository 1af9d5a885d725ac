//! Starts a headless browser that reaches no network, and speaks WebDriver BiDi to it.

use std::net::TcpStream;
use std::os::unix::fs::MetadataExt;
use std::os::unix::process::CommandExt;
use std::process::Child;
use std::thread::sleep;
use std::time::Duration;

use regex::Regex;
use rustix::process::{Pid, Signal, kill_process_group};
use serde_json::{Value, json};
use tungstenite::WebSocket;

use crate::support::Scratch;

const CHROMIUM_FLAGS: [&str; 9] = [
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-dev-shm-usage",
    "--host-resolver-rules=MAP * ~NOTFOUND",
];

/// Beside those that Firefox sets when it is driven, which stop its updates and its telemetry.
const FIREFOX_PREFERENCES: &str = r#"
user_pref("network.dns.disabled", true);
user_pref("network.trr.mode", 5);
user_pref("network.captive-portal-service.enabled", false);
user_pref("network.connectivity-service.enabled", false);
user_pref("general.smoothScroll", false);
user_pref("dom.ipc.processPrelaunch.enabled", false);
user_pref("browser.newtabpage.enabled", false);
user_pref("browser.newtab.preload", false);
"#;

#[derive(Clone, Copy, Debug)]
pub enum Engine {
    Chromium,
    Firefox,
}

pub struct Driver {
    socket: WebSocket<TcpStream>,
    /// All that the browser has told unasked.
    pub events: Vec<Value>,
    _processes: Processes,
}

/// A process and all that it starts, which end when this is dropped.
struct Processes(Child);

impl Driver {
    pub fn start(scratch: &Scratch, engine: Engine) -> Self {
        scratch.write("browser/user.js", FIREFOX_PREFERENCES);
        scratch.write("browser.log", "");
        let line = match engine {
            Engine::Chromium => "chromedriver --port=0",
            Engine::Firefox => {
                "firefox-esr --headless --no-remote --profile browser --remote-debugging-port 0"
            }
        };
        let mut command = scratch.command("sh");
        // A hang ends in a closed socket.
        command.args(["-c", &format!("exec timeout 600 {line} </dev/null >>browser.log 2>&1")]);
        command.env("HOME", scratch.path("browser")).env("TMPDIR", scratch.path("browser"));
        command.env("MOZ_DISABLE_NONLOCAL_CONNECTIONS", "1").process_group(0);
        let mut processes = Processes(command.spawn().unwrap());

        let address = format!("127.0.0.1:{}", announced_port(scratch, &mut processes.0));
        let stream = TcpStream::connect(&address).unwrap();
        stream.set_nodelay(true).unwrap();
        let (socket, _) = tungstenite::client(format!("ws://{address}/session"), stream).unwrap();
        let mut driver = Self { socket, events: Vec::new(), _processes: processes };

        let is_root = scratch.path("").metadata().unwrap().uid() == 0;
        let flags =
            Vec::from_iter(CHROMIUM_FLAGS.into_iter().chain(is_root.then_some("--no-sandbox")));
        let wishes =
            json!({"unhandledPromptBehavior": "ignore", "goog:chromeOptions": {"args": flags}});
        driver.ask("session.new", json!({"capabilities": {"alwaysMatch": wishes}}));
        driver
    }

    /// Sends a command, and gives its result.
    #[track_caller]
    pub fn ask(&mut self, method: &str, params: Value) -> Value {
        let request = json!({"id": 1, "method": method, "params": params});
        self.socket.send(request.to_string().into()).unwrap();
        loop {
            let message = self.socket.read().expect("the browser has ended");
            let mut message: Value = serde_json::from_slice(&message.into_data()).unwrap();
            match message["type"].as_str() {
                Some("event") => self.events.push(message),
                Some("success") => return message["result"].take(),
                _ => panic!("{request}: {message}"),
            }
        }
    }
}

impl Drop for Processes {
    fn drop(&mut self) {
        let _ = kill_process_group(Pid::from_child(&self.0), Signal::KILL);
        let _ = self.0.wait();
    }
}

fn announced_port(scratch: &Scratch, process: &mut Child) -> String {
    let announcement = Regex::new(r"(?:successfully on port |ws://127.0.0.1:)(\d+)\D").unwrap();
    loop {
        let log = scratch.read("browser.log");
        if let Some(found) = announcement.captures(&log) {
            return found[1].to_owned();
        }
        assert!(process.try_wait().unwrap().is_none(), "the browser did not start:\n{log}");
        sleep(Duration::from_millis(50));
    }
}
