//! Gives one frame to each tower of library frames that leads to the user's code, as an executor
//! or a thread pool has. The page does the same in `flame-tree.js`, for the part that is on screen.

use crate::costs::{Frame, Profile};
use crate::formats::folded;
use crate::render::startup::Startup;
use crate::render::{Report, plumbing};
use crate::symbols::owner::Owner;

/// A fold hides at least this many levels.
const SHALLOWEST_FOLD: usize = 4;
/// A folded function passes at least this part of its total on to the user's code.
const LEAST_HANDED_ON: f64 = 0.1;

pub(super) const KEY: &str =
    "⋯ stands for a tower of library frames that leads to your code; --top 0 draws them all.";

pub(super) struct Towers<'a> {
    profile: &'a Profile,
    names: &'a [String],
    startup: Startup,
    /// For each function that may be folded, what a fold of its library is called.
    fold_names: Vec<Option<String>>,
}

impl<'a> Towers<'a> {
    pub fn of(report: &Report<'a>, names: &'a [String]) -> Self {
        let profile = report.profile;
        let functions = profile.functions.iter().zip(plumbing::handing_on(report, LEAST_HANDED_ON));
        let fold_names = functions.map(|(function, is_foldable)| {
            is_foldable.then(|| folded::frame(&format!("⋯ {}", function.owning_crate.krate)))
        });
        Self { profile, names, startup: Startup::of(profile), fold_names: fold_names.collect() }
    }

    pub fn fold_names(&self) -> impl Iterator<Item = &String> {
        self.fold_names.iter().flatten()
    }

    /// What is drawn for `frames`, from the outside and without the start-up, and whether it has a fold.
    pub fn path(&self, frames: &[Frame]) -> (Vec<&str>, bool) {
        let fold_name = |frame: &Frame| self.fold_names[frame.function].as_deref();
        let (mut path, mut has_fold) = (Vec::new(), false);
        let frames = self.startup.trimmed(frames);
        for run in frames.chunk_by(|a, b| fold_name(a).is_some() == fold_name(b).is_some()).rev() {
            // A tower is known by its first library: the standard one is in them all.
            let first = run.iter().rev().min_by_key(|frame| {
                self.profile.functions[frame.function].owning_crate.owner == Owner::Toolchain
            });
            let fold = first.and_then(fold_name).filter(|_| run.len() >= SHALLOWEST_FOLD);
            has_fold |= fold.is_some();
            match fold {
                Some(name) => path.push(name),
                None => path.extend(run.iter().rev().map(|it| self.names[it.function].as_str())),
            }
        }
        (path, has_fold)
    }
}
