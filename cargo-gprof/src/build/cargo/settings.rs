//! What Cargo makes of the user's configuration.

use std::cell::OnceCell;
use std::env;
use std::ffi::OsString;
use std::path::PathBuf;
use std::process::Command;

use cargo_metadata::cargo_platform::{Cfg, CfgExpr};
use gprof_recorder::launch::command_of;

use super::config::{Config, Source, Value};
use super::toolchain;
use crate::failure::{Failure, Result};

/// What we must know of the user's settings in order to keep them working.
pub struct Settings {
    config: Config,
    version: OnceCell<String>,
}

impl Settings {
    pub fn load(config_flags: &[String]) -> Result<Self> {
        Ok(Self { config: Config::load(config_flags)?, version: OnceCell::new() })
    }

    /// What `rustc -vV` prints.
    pub fn version(&self) -> Result<&str> {
        if let Some(version) = self.version.get() {
            return Ok(version);
        }
        let version = toolchain::version(&self.bare_rustc())?;
        Ok(self.version.get_or_init(|| version))
    }

    pub fn host(&self) -> Result<&str> {
        let host = self.version()?.lines().find_map(|line| line.strip_prefix("host: "));
        host.ok_or_else(|| Failure::new("`rustc -vV` does not name this machine"))
    }

    /// The target that `--target` or `build.target` names.
    pub fn named_target(&self, flag: Option<&str>) -> Result<Option<String>> {
        let key = ["build", "target"];
        let mut targets = match (flag, self.config.get(&key)) {
            (Some(target), _) => vec![target.to_owned()],
            (None, Some(value)) if value.item.is_str() => value.words(),
            (None, _) => self.config.list(&key),
        };
        targets.dedup();
        match targets.as_slice() {
            [] => Ok(None),
            [target] if target == "host-tuple" => Ok(Some(self.host()?.to_owned())),
            [target] => Ok(Some(target.clone())),
            several => Err(Failure::new(format_args!(
                "`build.target` names several targets: {}",
                several.join(", ")
            ))
            .help("choose one with `--target`")),
        }
    }

    /// `rustc` as Cargo would start it, behind the user's wrappers.
    pub fn rustc(&self) -> Command {
        let wrappers = [self.rustc_wrapper(), self.tool("rustc-workspace-wrapper")];
        command_of(wrappers.into_iter().flatten().chain([self.bare_rustc()]))
    }

    /// The same, taking unstable flags unless the user forbids them.
    pub fn unstable_rustc(&self) -> Command {
        let mut rustc = self.rustc();
        if std::env::var_os("RUSTC_BOOTSTRAP").is_none_or(|value| value != "-1") {
            rustc.env("RUSTC_BOOTSTRAP", "1");
        }
        rustc
    }

    pub fn rustc_wrapper(&self) -> Option<PathBuf> {
        self.tool("rustc-wrapper")
    }

    fn bare_rustc(&self) -> PathBuf {
        self.tool("rustc").unwrap_or_else(|| "rustc".into())
    }

    /// A variable such as `RUSTC_WRAPPER` outranks even `--config`.
    fn tool(&self, key: &str) -> Option<PathBuf> {
        let variable = self.config.variable(&key.to_uppercase().replace('-', "_"));
        variable.or_else(|| self.config.get(&["build", key]))?.program()
    }

    pub fn rustflags(&self, target: &str) -> Result<Vec<String>> {
        Ok(self.rustflags_of(&self.tables_for(target)?))
    }

    /// The first of Cargo's four sources that has any.
    fn rustflags_of(&self, tables: &[&str]) -> Vec<String> {
        if let Ok(encoded) = env::var("CARGO_ENCODED_RUSTFLAGS") {
            return encoded.split_terminator('\x1f').map(str::to_owned).collect();
        }
        if let Some(variable) = self.config.variable("RUSTFLAGS") {
            return variable.words();
        }
        let of_table = |table: &&str| self.config.list(&["target", table, "rustflags"]);
        let flags: Vec<String> = tables.iter().flat_map(of_table).collect();
        if flags.is_empty() { self.config.list(&["build", "rustflags"]) } else { flags }
    }

    pub fn linker(&self, target: &str) -> Result<Option<PathBuf>> {
        Ok(self.of_target(target, "linker")?.and_then(|linker| linker.program()))
    }

    /// The runner's words; none if there is no runner.
    pub fn runner(&self, target: &str) -> Result<Vec<OsString>> {
        let Some(runner) = self.of_target(target, "runner")? else { return Ok(Vec::new()) };
        let mut words = runner.words().into_iter();
        let program = words.next().map(|program| runner.locate(&program).into());
        Ok(program.into_iter().chain(words.map(OsString::from)).collect())
    }

    /// The runner that a `--config` names, which outranks one from the environment.
    pub fn overriding_runner(&self, target: &str) -> Option<toml_edit::Item> {
        let runner = self.config.get(&["target", target, "runner"])?;
        (runner.source == Source::Flag).then_some(runner.item)
    }

    /// Whether `build.build-dir` moves intermediate files out of the target folder.
    pub fn has_build_directory(&self) -> bool {
        self.config.get(&["build", "build-dir"]).is_some()
    }

    /// A variable as build scripts and the program would see it, `[env]` included.
    pub fn variable(&self, name: &str) -> Option<OsString> {
        let configured = || {
            let value = self.config.get(&["env", name, "value"]);
            let value = value.or_else(|| self.config.get(&["env", name]))?;
            let text = value.item.as_str()?;
            let is_relative = self.is_on(&["env", name, "relative"]);
            Some(if is_relative { value.origin.join(text).into() } else { text.into() })
        };
        if self.is_forced(name) { configured() } else { env::var_os(name).or_else(configured) }
    }

    /// Whether `[env]` makes its value outrank the environment's.
    pub fn is_forced(&self, name: &str) -> bool {
        self.is_on(&["env", name, "force"])
    }

    fn is_on(&self, key: &[&str]) -> bool {
        self.config.get(key).is_some_and(|value| value.item.as_bool() == Some(true))
    }

    fn of_target(&self, target: &str, key: &str) -> Result<Option<Value<'_>>> {
        let tables = self.tables_for(target)?;
        Ok(tables.iter().find_map(|table| self.config.get(&["target", table, key])))
    }

    /// The `[target.*]` tables that apply: the target's own, and then each `cfg(...)` that holds.
    fn tables_for<'a>(&'a self, target: &'a str) -> Result<Vec<&'a str>> {
        let mut tables = self.config.keys_of("target");
        tables.retain(|table| table.starts_with("cfg("));
        if !tables.is_empty() {
            let flags = self.rustflags_of(&[target]);
            let mut question = vec!["--print=cfg", "--target", target];
            question.extend(flags.iter().map(String::as_str));
            let answer = toolchain::ask(&self.bare_rustc(), &question)?;
            let holding: Vec<Cfg> = answer.lines().filter_map(|line| line.parse().ok()).collect();
            tables.retain(|table| CfgExpr::matches_key(table, &holding));
        }
        tables.insert(0, target);
        Ok(tables)
    }
}
