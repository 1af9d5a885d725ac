//! How the code of a run was built. Only findings need it, so it is not stored.

use crate::symbols::owner::Owner;
use crate::symbols::{Binary, Coroutine, Unit};

/// How much to keep of the debug information, once it is closed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Detail {
    /// What is at the addresses that were recorded.
    Profile,
    /// Also all that was inlined into the functions that ran, whether or not a sample hit it.
    InlinedCopies,
}

#[derive(Debug, Default)]
pub(crate) struct BuildInfo {
    /// In the order of the recording's modules.
    pub modules: Vec<ModuleBuild>,
    /// In the order of the symbolized functions.
    pub functions: Vec<FunctionBuild>,
}

#[derive(Debug, Default)]
pub(crate) struct ModuleBuild {
    pub name: String,
    /// `None` for code with no file.
    pub binary: Option<Binary>,
    /// Why its file or its debug information could not be read.
    pub fault: Option<String>,
    /// Whose its code is, where no source says otherwise.
    pub owner: Owner,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct FunctionBuild {
    pub module: usize,
    /// An address in it; `None` if it is inlined, or stands for the nameless rest of a module.
    pub address: Option<u64>,
    pub unit: Option<Unit>,
    pub is_declared_inline: bool,
    pub coroutine: Option<Coroutine>,
    /// Under [`Detail::InlinedCopies`], the names of the functions that were inlined into it.
    pub inlined_copies: Vec<String>,
}

impl ModuleBuild {
    pub fn new(name: &str, binary: Option<Binary>, fault: Option<String>) -> Self {
        let owner = binary.as_ref().map_or_else(|| Owner::of_file_named(name), Binary::owner);
        Self { name: name.to_owned(), binary, fault, owner }
    }

    /// Whether it is a part of a language's runtime, which nobody rebuilds for a profile.
    pub fn is_runtime(&self) -> bool {
        self.owner == Owner::Toolchain
    }

    /// Whether the user can rebuild it.
    pub fn is_users(&self) -> bool {
        self.binary.as_ref().is_some_and(|binary| !binary.is_systems())
    }
}
