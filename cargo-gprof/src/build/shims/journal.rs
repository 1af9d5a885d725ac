//! How wrappers tell the command that started the build what they met.

use std::env;
use std::fs::{self, File};
use std::io::Write;
use std::marker::PhantomData;
use std::path::Path;
use std::process::Command;

use serde::Serialize;
use serde::de::DeserializeOwned;
use tempfile::NamedTempFile;

use crate::failure::{Failure, OrFail, Result};

/// A file of entries that lasts for one command of ours.
pub struct Journal<Entry> {
    file: NamedTempFile,
    entries: PhantomData<Entry>,
}

impl<Entry: Serialize + DeserializeOwned> Journal<Entry> {
    pub fn create() -> Result<Self> {
        let file = NamedTempFile::new().or_cannot("create a temporary file")?;
        Ok(Self { file, entries: PhantomData })
    }

    /// An empty journal, which the wrappers under `build` find through `variable`.
    pub fn attach(build: &mut Command, variable: &str) -> Result<Self> {
        Self::create().inspect(|journal| _ = build.env(variable, journal.path()))
    }

    pub fn path(&self) -> &Path {
        self.file.path()
    }

    pub fn append(variable: &str, entry: &Entry) -> Result<()> {
        let path = env::var_os(variable)
            .ok_or_else(|| Failure::new("this wrapper works only under `cargo gprof`"))?;
        Self::append_to(path.as_ref(), entry)
    }

    /// Each entry is one write, so that those of parallel wrappers do not mix.
    pub fn append_to(path: &Path, entry: &Entry) -> Result<()> {
        let action = "write to the build's journal";
        let entry = serde_json::to_vec(entry).or_cannot(action)?;
        let mut file = File::options().append(true).open(path).or_cannot(action)?;
        file.write_all(&entry).or_cannot(action)
    }

    /// Oldest first.
    pub fn read(&self) -> Result<Vec<Entry>> {
        let action = "read the build's journal";
        let bytes = fs::read(self.file.path()).or_cannot(action)?;
        let entries = serde_json::Deserializer::from_slice(&bytes).into_iter();
        entries.collect::<serde_json::Result<_>>().or_cannot(action)
    }
}
