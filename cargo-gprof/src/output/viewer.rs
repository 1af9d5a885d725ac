//! `--open`.

use std::path::Path;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use crate::console;

/// Long enough to hear of a failure. A browser that stays in the foreground is left running.
const PATIENCE: Duration = Duration::from_secs(2);

/// The report is already written, so a failure here is only a warning.
pub fn open(path: &Path) {
    let browser = std::env::var("BROWSER").unwrap_or_default();
    let words = shlex::split(&browser).filter(|words| !words.is_empty());
    let words = words.unwrap_or_else(|| vec!["xdg-open".to_owned()]);
    if let Err(reason) = start(&words, path) {
        console::warning(format_args!(
            "cannot open {} with `{}`: {reason}\nopen it yourself, or set BROWSER to a viewer",
            path.display(),
            words[0]
        ));
    }
}

fn start(words: &[String], path: &Path) -> std::io::Result<()> {
    let mut viewer = Command::new(&words[0])
        .args(&words[1..])
        .arg(std::path::absolute(path)?)
        .stdin(Stdio::null())
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn()?;
    let started = Instant::now();
    while started.elapsed() < PATIENCE {
        match viewer.try_wait()? {
            Some(status) if status.success() => break,
            Some(status) => return Err(std::io::Error::other(status.to_string())),
            None => std::thread::sleep(Duration::from_millis(10)),
        }
    }
    Ok(())
}
