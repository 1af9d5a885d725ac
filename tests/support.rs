//! Scratch folders to run the command in, and a reader for its JSON report.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::Value;
use tempfile::TempDir;

pub const TOOL: &str = env!("CARGO_BIN_EXE_cargo-gprof");

/// A path inside the repository.
pub fn repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap().join(path)
}

/// A folder that is deleted when the test ends.
pub struct Scratch(TempDir);

impl Scratch {
    pub fn new() -> Self {
        Self(TempDir::with_prefix("gprof-test-").unwrap())
    }

    /// A folder with a copy of the programs in `tests/cases`.
    pub fn with_cases() -> Self {
        let scratch = Self::new();
        scratch.copy("tests/cases");
        scratch
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    /// Copies what is in one of the repository's folders.
    pub fn copy(&self, folder: &str) {
        run(self.command("cp").arg("-RL").arg(repository(folder).join(".")).arg(".")).success();
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        let path = self.path(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, contents).unwrap();
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    /// A program that starts here, with the built `cargo-gprof` on its `PATH` and without the
    /// settings of the Cargo that runs the tests.
    pub fn command(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        for (name, _) in std::env::vars() {
            let is_cargos = name.starts_with("CARGO_") && name != "CARGO_HOME";
            if is_cargos || name.starts_with("PROFILE") || name == "OUT_DIR" {
                command.env_remove(name);
            }
        }
        let tools = Path::new(TOOL).parent().unwrap().display();
        command.env("PATH", format!("{tools}:{}", std::env::var("PATH").unwrap()));
        command.current_dir(self.0.path());
        command
    }

    /// Runs a line of shell, whatever its status.
    pub fn try_sh(&self, line: &str) -> Output {
        run(self.command("sh").args(["-c", line]))
    }

    /// Runs a line of shell that must succeed.
    #[track_caller]
    pub fn sh(&self, line: &str) -> Output {
        self.try_sh(line).success()
    }

    /// The JSON that `cargo gprof report ARGUMENTS` prints.
    #[track_caller]
    pub fn report(&self, arguments: &str) -> Report {
        Report::parse(&self.sh(&format!("cargo-gprof report --format json {arguments}")).stdout)
    }
}

#[derive(Debug)]
pub struct Output {
    /// 128 + N for signal N.
    pub status: i32,
    pub stdout: String,
    pub stderr: String,
}

/// Runs a command to its end. A hang fails the test.
pub fn run(command: &mut Command) -> Output {
    use std::os::unix::process::ExitStatusExt;
    let owned = std::mem::replace(command, Command::new(""));
    let limit = std::time::Duration::from_secs(600);
    let output = assert_cmd::Command::from_std(owned).timeout(limit).output().unwrap();
    Output {
        status: output.status.code().unwrap_or_else(|| 128 + output.status.signal().unwrap()),
        stdout: String::from_utf8_lossy(&output.stdout).into_owned(),
        stderr: String::from_utf8_lossy(&output.stderr).into_owned(),
    }
}

impl Output {
    #[track_caller]
    pub fn success(self) -> Self {
        self.exits_with(0)
    }

    #[track_caller]
    pub fn exits_with(self, status: i32) -> Self {
        assert_eq!(self.status, status, "stdout:\n{}\nstderr:\n{}", self.stdout, self.stderr);
        self
    }

    /// Asserts that stderr holds `text`, however it is wrapped.
    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        assert!(holds(&self.stderr, text), "no {text:?} in stderr:\n{}", self.stderr);
        self
    }

    /// Asserts that stdout holds `text`.
    #[track_caller]
    pub fn prints(self, text: &str) -> Self {
        assert!(holds(&self.stdout, text), "no {text:?} in stdout:\n{}", self.stdout);
        self
    }
}

fn holds(printed: &str, text: &str) -> bool {
    printed.contains(text) || unwrapped(printed).contains(text)
}

/// Text with each indented line joined to the one before it.
fn unwrapped(text: &str) -> String {
    regex::Regex::new(r"( \\)?\n +").unwrap().replace_all(text, " ").into_owned()
}

/// A JSON report. In a name, `*` matches any text, and rows that match are added up.
#[derive(Debug)]
pub struct Report(pub Value);

impl Report {
    #[track_caller]
    pub fn parse(json: &str) -> Self {
        Self(serde_json::from_str(json).unwrap())
    }

    pub fn list(&self, field: &str) -> &[Value] {
        self.0[field].as_array().unwrap()
    }

    pub fn functions(&self, name: &str) -> Vec<&Value> {
        let name = wildcard(name);
        let functions = self.list("functions").iter();
        functions.filter(|function| name.is_match(function["name"].as_str().unwrap())).collect()
    }

    pub fn calls(&self, name: &str) -> u64 {
        self.functions(name).iter().filter_map(|function| function["calls"].as_u64()).sum()
    }

    pub fn arc_calls(&self, caller: &str, callee: &str) -> u64 {
        let (callers, callees) = (self.functions(caller), self.functions(callee));
        let among = |id: &Value, rows: &[&Value]| rows.iter().any(|row| row["id"] == *id);
        let arcs = self.list("arcs").iter();
        arcs.filter(|arc| among(&arc["caller"], &callers) && among(&arc["callee"], &callees))
            .filter_map(|arc| arc["calls"].as_u64())
            .sum()
    }

    /// `field` is `self_seconds` or `total_seconds`.
    pub fn seconds(&self, name: &str, field: &str) -> f64 {
        self.functions(name).iter().map(|function| function[field].as_f64().unwrap()).sum()
    }

    /// [`Self::seconds`] as a percentage of all the time.
    pub fn percent(&self, name: &str, field: &str) -> f64 {
        100.0 * self.seconds(name, field) / self.0["cpu_seconds"].as_f64().unwrap()
    }

    /// How many samples fell in the function's own code.
    pub fn samples(&self, name: &str) -> u64 {
        self.functions(name).iter().filter_map(|function| function["samples"].as_u64()).sum()
    }

    /// Asserts that `one` has `percent` of what it and `other` take together, with their callees.
    #[track_caller]
    pub fn assert_split(&self, one: &str, other: &str, percent: f64) {
        let [its, others] = [one, other].map(|name| self.percent(name, "total_seconds"));
        let samples = self.0["samples"].as_f64().unwrap() * (its + others) / 100.0;
        assert_share(one, 100.0 * its / (its + others), percent, samples);
    }

    pub fn finding(&self, code: &str) -> Option<&Value> {
        self.list("findings").iter().find(|finding| finding["code"] == code)
    }

    /// The codes of the findings that are warnings.
    pub fn warnings(&self) -> Vec<&str> {
        let warnings = self.list("findings").iter().filter(|finding| finding["level"] == "warning");
        warnings.map(|finding| finding["code"].as_str().unwrap()).collect()
    }
}

/// Asserts a share within what its number of samples allows: four standard deviations, and two
/// points for the program's start and for the machine's changing speed.
#[track_caller]
pub fn assert_share(name: &str, seen: f64, percent: f64, samples: f64) {
    assert!(samples >= 20.0, "{samples} samples say nothing of {name}");
    // One stray sample is always possible, even where the share is all or nothing.
    let deviation = ((percent * (100.0 - percent)).max(1e4 / samples) / samples).sqrt();
    let margin = 4.0 * deviation + 2.0;
    assert!((seen - percent).abs() <= margin, "{name} has {seen:.1}%, not {percent} ± {margin:.1}");
}

fn wildcard(pattern: &str) -> regex::Regex {
    regex::Regex::new(&format!("(?s)^{}$", regex::escape(pattern).replace(r"\*", ".*"))).unwrap()
}
