//! Reads Cargo's configuration: its files with what they include, the environment and `--config`.
//!
//! `cargo-config2` knows neither `include` nor `--config`, and `cargo config get` is unstable.

use std::path::{Path, PathBuf};
use std::{env, fs};

use toml_edit::{DocumentMut, Item};

use crate::failure::{Failure, OrFail, Result};

pub struct Config {
    /// Each outranks those before it.
    files: Vec<Layer>,
    /// Those of `--config`, which outrank the environment.
    flags: Vec<Layer>,
    here: PathBuf,
}

struct Layer {
    document: DocumentMut,
    /// What its relative paths start from.
    origin: PathBuf,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Source {
    File,
    Environment,
    Flag,
}

/// What one place says of one key.
pub struct Value<'a> {
    pub item: Item,
    pub source: Source,
    pub origin: &'a Path,
}

impl Config {
    pub fn load(config_flags: &[String]) -> Result<Self> {
        let here = env::current_dir().or_cannot("find the current folder")?;
        let mut folders: Vec<_> = here.ancestors().map(|folder| folder.join(".cargo")).collect();
        let home = env::var_os("CARGO_HOME").filter(|home| !home.is_empty());
        let home = home.map(|home| here.join(home)).or(env::home_dir().map(|at| at.join(".cargo")));
        folders.extend(home.filter(|home| !folders.contains(home)));

        let mut files = Vec::new();
        for folder in folders.iter().rev() {
            let names = ["config", "config.toml"].map(|name| folder.join(name));
            if let Some(file) = names.iter().find(|file| file.is_file()) {
                files.extend(read(file, &[])?);
            }
        }
        let mut flags = Vec::new();
        for flag in config_flags {
            let file = here.join(flag);
            flags.extend(if file.is_file() {
                read(&file, &[])?
            } else {
                let document = flag.parse().or_cannot(format_args!("read `--config {flag}`"))?;
                with_included(Layer { document, origin: here.clone() }, &here, &[])?
            });
        }
        Ok(Self { files, flags, here })
    }

    /// Every value of `key`, the one that outranks the others last.
    pub fn all(&self, key: &[&str]) -> Vec<Value<'_>> {
        let variable = format!("CARGO_{}", key.join("_").to_uppercase().replace(['-', '.'], "_"));
        let mut values: Vec<_> = Layer::values(&self.files, key, Source::File).collect();
        // `[env]` alone cannot be set from the environment.
        values.extend(self.variable(&variable).filter(|_| key[0] != "env"));
        values.extend(Layer::values(&self.flags, key, Source::Flag));
        values
    }

    pub fn get(&self, key: &[&str]) -> Option<Value<'_>> {
        self.all(key).pop()
    }

    /// An environment variable that stands for a key.
    pub fn variable(&self, name: &str) -> Option<Value<'_>> {
        let item = toml_edit::value(env::var(name).ok()?);
        Some(Value { item, source: Source::Environment, origin: &self.here })
    }

    /// The words of a key whose lists are joined. A string replaces the values of files.
    pub fn list(&self, key: &[&str]) -> Vec<String> {
        let mut words = Vec::new();
        for value in self.all(key) {
            if value.item.is_str() && value.source != Source::Environment {
                words.clear();
            }
            words.extend(value.words());
        }
        words
    }

    /// The keys of a top-level table, sorted.
    pub fn keys_of(&self, table: &str) -> Vec<&str> {
        let layers = self.files.iter().chain(&self.flags);
        let tables = layers.filter_map(|layer| layer.document.get(table)?.as_table_like());
        let mut keys: Vec<_> = tables.flat_map(|table| table.iter().map(|(key, _)| key)).collect();
        keys.sort_unstable();
        keys.dedup();
        keys
    }
}

impl Layer {
    fn values<'a>(
        layers: &'a [Self],
        key: &[&str],
        source: Source,
    ) -> impl Iterator<Item = Value<'a>> {
        layers.iter().filter_map(move |layer| {
            let item =
                key.iter().try_fold(layer.document.as_item(), |item, part| item.get(part))?;
            Some(Value { item: item.clone(), source, origin: &layer.origin })
        })
    }
}

impl Value<'_> {
    /// A list, or a string that is split at its spaces.
    pub fn words(&self) -> Vec<String> {
        let listed = self.item.as_array().into_iter().flatten().filter_map(|word| word.as_str());
        let split = self.item.as_str().into_iter().flat_map(str::split_whitespace);
        listed.chain(split).map(str::to_owned).collect()
    }

    /// The program that the whole value names; `None` if it is empty.
    pub fn program(&self) -> Option<PathBuf> {
        self.item.as_str().filter(|name| !name.is_empty()).map(|name| self.locate(name))
    }

    /// A bare name is left for the `PATH`.
    pub fn locate(&self, program: &str) -> PathBuf {
        if program.contains('/') { self.origin.join(program) } else { program.into() }
    }
}

/// `includers` are the files through which this one was reached.
fn read(file: &Path, includers: &[PathBuf]) -> Result<Vec<Layer>> {
    let reading = format_args!("read {}", file.display());
    let identity = file.canonicalize().or_cannot(reading)?;
    if includers.contains(&identity) {
        return Err(Failure::new(format_args!("{} includes itself", file.display()))
            .help("take it out of one of the `include` lists"));
    }
    let document = fs::read_to_string(file).or_cannot(reading)?.parse().or_cannot(reading)?;
    let folder = file.parent().unwrap_or(file);
    let layer = Layer { document, origin: folder.parent().unwrap_or(folder).to_owned() };
    with_included(layer, folder, &[includers, &[identity]].concat())
}

/// What `layer` includes from `folder`, and then itself.
fn with_included(layer: Layer, folder: &Path, includers: &[PathBuf]) -> Result<Vec<Layer>> {
    let mut layers = Vec::new();
    for entry in (0..).map_while(|index| layer.document.get("include")?.get(index)) {
        let Some(path) = entry.get("path").unwrap_or(entry).as_str() else { continue };
        let file = folder.join(path);
        if file.exists() || entry.get("optional").and_then(Item::as_bool) != Some(true) {
            layers.extend(read(&file, includers)?);
        }
    }
    layers.push(layer);
    Ok(layers)
}
