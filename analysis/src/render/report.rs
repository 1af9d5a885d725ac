//! What every format is given.

use crate::costs::{Function, Profile};
use crate::finding::Finding;

/// A profile, its findings, and how much of them to show.
#[derive(Clone, Copy, Debug)]
pub struct Report<'a> {
    /// The measure that was asked for.
    pub profile: &'a Profile,
    /// The run's other measures under the same view, for the formats that hold them all.
    pub other_measures: &'a [Profile],
    /// What the reader must know.
    pub findings: &'a [Finding],
    /// How many functions or lines to show, the hottest first; all if `None`.
    pub top: Option<usize>,
    /// Whether to split the amounts by thread and process.
    pub threads: bool,
    /// The columns of the terminal; nothing is cut if `None`.
    pub width: Option<usize>,
}

impl<'a> Report<'a> {
    /// All of a profile.
    pub fn whole(profile: &'a Profile, findings: &'a [Finding]) -> Self {
        Self { profile, other_measures: &[], findings, top: None, threads: false, width: None }
    }

    /// The profile of each measure, CPU time first.
    pub(crate) fn every_measure(&self) -> Vec<&'a Profile> {
        let mut profiles = Vec::from_iter(self.other_measures.iter().chain([self.profile]));
        profiles.sort_by_key(|profile| profile.measure);
        profiles
    }

    /// `ranked` as the part that is shown and the part that is left out.
    pub(crate) fn split_top<'r, T>(&self, ranked: &'r [T]) -> (&'r [T], &'r [T]) {
        ranked.split_at(self.top.unwrap_or(usize::MAX).min(ranked.len()))
    }

    /// The functions that come first. Their ids are their positions.
    pub(crate) fn top_functions(&self) -> &'a [Function] {
        self.split_top(&self.profile.functions).0
    }
}
