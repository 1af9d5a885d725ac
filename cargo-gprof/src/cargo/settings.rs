//! The user's Cargo settings: configuration files, the environment and `--config`.

use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};

use cargo_config2::{Config, PathAndArgs, ResolveOptions};
use tempfile::TempDir;
use toml_edit::DocumentMut;

use crate::failure::{Failure, OrFail, Result};

const READ_SETTINGS: &str = "read Cargo's configuration";

/// What we must know of the user's settings in order to keep them working.
pub struct Settings {
    /// Files and the environment.
    base: Config,
    /// The last `--config` first.
    overrides: Vec<Override>,
}

/// One `--config`. `cargo_config2` reads only files, so each is given to it as one.
struct Override {
    config: Config,
    document: DocumentMut,
    folder: TempDir,
    /// What its relative paths start from.
    origin: PathBuf,
}

impl Override {
    fn new(argument: &str, here: &Path) -> Result<Self> {
        let file = here.join(argument);
        let (text, origin) = match fs::read_to_string(&file) {
            Ok(text) => (text, file.ancestors().nth(2).unwrap_or(here)),
            Err(_) => (argument.to_owned(), here),
        };
        let folder = TempDir::new().or_cannot("create a temporary folder")?;
        fs::create_dir(folder.path().join(".cargo"))
            .and_then(|()| fs::write(folder.path().join(".cargo/config.toml"), &text))
            .or_cannot("write a temporary file")?;
        let alone = ResolveOptions::default().cargo_home(None).env([("", ""); 0]);
        let reading = format_args!("read `--config {argument}`");
        let document = text.parse::<DocumentMut>().or_cannot(reading)?;
        let config = Config::load_with_options(folder.path(), alone).or_cannot(reading)?;
        Ok(Self { config, document, folder, origin: origin.to_owned() })
    }

    fn relocated(&self, path: impl AsRef<Path>) -> PathBuf {
        let path = path.as_ref();
        path.strip_prefix(self.folder.path()).map_or(path.to_owned(), |end| self.origin.join(end))
    }
}

impl Settings {
    pub fn load(config_flags: &[String]) -> Result<Self> {
        let base = Config::load().or_cannot(READ_SETTINGS)?;
        let overrides = config_flags.iter().rev();
        let overrides = overrides.map(|flag| Override::new(flag, base.current_dir()));
        Ok(Self { overrides: overrides.collect::<Result<_>>()?, base })
    }

    fn layers(&self) -> impl Iterator<Item = &Config> {
        self.overrides.iter().map(|layer| &layer.config).chain([&self.base])
    }

    pub fn host(&self) -> Result<&str> {
        self.base.host_triple().or_cannot("ask Cargo for this machine's target")
    }

    /// The target that `--target` or `build.target` names.
    pub fn named_target(&self, flag: Option<&str>) -> Result<Option<String>> {
        let configured = self.layers().find(|config| config.build.target.is_some());
        let config = configured.unwrap_or(&self.base);
        match config.build_target_for_cli(flag).or_cannot(READ_SETTINGS)?.as_slice() {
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
    pub fn rustc(&self) -> &PathAndArgs {
        self.base.rustc()
    }

    pub fn rustc_wrapper(&self) -> Option<PathBuf> {
        // This one variable outranks even `--config`.
        let wrapper = std::env::var_os("RUSTC_WRAPPER").map(PathBuf::from).or_else(|| {
            let overridden = self.overridden(|config| config.build.rustc_wrapper.clone());
            overridden.or_else(|| self.base.build.rustc_wrapper.clone())
        });
        wrapper.filter(|path| !path.as_os_str().is_empty())
    }

    pub fn rustflags(&self, target: &str) -> Result<Vec<String>> {
        let flags = self.base.rustflags(target).or_cannot(READ_SETTINGS)?;
        Ok(flags.map(|flags| flags.flags).unwrap_or_default())
    }

    pub fn linker(&self, target: &str) -> Result<Option<PathBuf>> {
        let overridden = self.overridden(|config| config.linker(target).ok().flatten());
        Ok(overridden.or(self.base.linker(target).or_cannot(READ_SETTINGS)?))
    }

    /// The runner's words; none if there is no runner.
    pub fn runner(&self, target: &str) -> Result<Vec<OsString>> {
        let overridden = self.overrides.iter().find_map(|layer| {
            let runner = layer.config.runner(target).ok()??;
            Some(PathAndArgs::new(layer.relocated(&runner.path)).args(runner.args).clone())
        });
        let runner = overridden.or(self.base.runner(target).or_cannot(READ_SETTINGS)?);
        let words = |runner: PathAndArgs| [vec![runner.path.into()], runner.args].concat();
        Ok(runner.map(words).unwrap_or_default())
    }

    /// Whether a `--config` names a runner, which outranks one from the environment.
    pub fn is_runner_overridden(&self, target: &str) -> bool {
        self.overridden(|config| Some(config.runner(target).ok()??.path)).is_some()
    }

    /// Whether the `--config` that names the runner gives it as a list.
    pub fn is_runner_a_list(&self, target: &str) -> bool {
        self.overrides.iter().any(|layer| {
            let runner = || layer.document.get("target")?.get(target)?.get("runner");
            runner().is_some_and(|runner| runner.is_array())
        })
    }

    /// Whether `build.build-dir` moves intermediate files out of the target folder.
    pub fn has_build_directory(&self) -> bool {
        self.layers().any(|config| config.build.build_dir.is_some())
    }

    /// A variable as build scripts and the program would see it, `[env]` included.
    pub fn variable(&self, name: &str) -> Option<OsString> {
        let configured = self.overridden(|config| Some(config.env.get(name)?.value.clone().into()));
        let configured = configured.map(PathBuf::into_os_string);
        let configured = configured.or_else(|| Some(self.base.env.get(name)?.value.clone()));
        if self.is_forced(name) { configured } else { std::env::var_os(name).or(configured) }
    }

    /// Whether `[env]` makes its value outrank the environment's.
    pub fn is_forced(&self, name: &str) -> bool {
        self.layers().any(|config| config.env.get(name).is_some_and(|entry| entry.force))
    }

    fn overridden(&self, path: impl Fn(&Config) -> Option<PathBuf>) -> Option<PathBuf> {
        self.overrides.iter().find_map(|layer| Some(layer.relocated(path(&layer.config)?)))
    }
}
