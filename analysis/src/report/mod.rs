//! A profile and its findings in every format, one module for each.
//!
//! Renderers are pure, and linear in the size of the profile. Text for a terminal always carries
//! ANSI styles, which the caller strips where they are unwanted. That is safe because the user's
//! own text reaches it only through [`printable`](crate::text::printable).

pub mod annotate;
pub mod callgrind;
pub mod dot;
pub mod figures;
pub mod findings;
pub mod flamegraph;
pub mod flat;
pub mod folded;
pub mod graph;
pub mod html;
pub mod json;
pub mod lines;
pub mod markdown;
pub mod names;
pub mod pprof;
pub mod source_text;
pub mod stacks;
pub mod style;
pub mod summary;
pub mod table;
pub mod threads;

mod labels;
mod links;
mod margins;
mod palette;
mod startup;
mod ticks;

use crate::findings::Finding;
use crate::profile::{Function, Profile};

/// What every renderer is given.
#[derive(Clone, Copy, Debug)]
pub struct Report<'a> {
    pub profile: &'a Profile,
    pub findings: &'a [Finding],
    /// How many functions or lines to show, the hottest first; all if `None`.
    pub top: Option<usize>,
    /// Whether to split the time by thread and process.
    pub threads: bool,
    /// The columns of the terminal; nothing is cut if `None`.
    pub width: Option<usize>,
}

impl<'a> Report<'a> {
    /// All of a profile.
    pub fn whole(profile: &'a Profile, findings: &'a [Finding]) -> Self {
        Self { profile, findings, top: None, threads: false, width: None }
    }

    /// `ranked` as the part that is shown and the part that is left out.
    fn split_top<'r, T>(&self, ranked: &'r [T]) -> (&'r [T], &'r [T]) {
        ranked.split_at(self.top.unwrap_or(usize::MAX).min(ranked.len()))
    }

    /// The functions with the most self time. Their ids are their positions.
    fn top_functions(&self) -> &'a [Function] {
        self.split_top(&self.profile.functions).0
    }
}
