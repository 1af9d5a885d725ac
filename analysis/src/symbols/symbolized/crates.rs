//! Gives each function of a run its crate.

use super::build_info::BuildInfo;
use super::named::Symbolized;
use crate::events::Member;
use crate::symbols::owner::{self, Clues, Owner};

impl Symbolized {
    /// A stored run has neither `build_info` nor `members`, so its paths alone decide.
    pub fn find_owning_crates(&mut self, build_info: &BuildInfo, members: &[Member]) {
        let mut compiled_in = vec![None; self.functions.len()];
        for (site, frames) in self.sites.iter().enumerate() {
            let unit = build_info.functions.get(self.host(site)).and_then(|it| it.unit.as_ref());
            for frame in frames {
                let folder = &mut compiled_in[frame.function];
                *folder = folder.or(unit.map(|unit| unit.compiled_in.as_path()));
            }
        }
        let counts = self.own_counts();
        let clues = self.functions.iter().enumerate().map(|(id, function)| {
            let unit = build_info.functions.get(id).and_then(|build| build.unit.as_ref());
            let file = build_info.functions.get(id).map(|build| &build_info.modules[build.module]);
            Clues {
                name: &function.name,
                module: &function.module,
                files_owner: file
                    .map_or_else(|| Owner::of_file_named(&function.module), |it| it.owner),
                source: function.location.map(|at| self.sources[at.source].path.as_path()),
                compiled_in: unit.map(|unit| unit.compiled_in.as_path()).or(compiled_in[id]),
                is_counted: counts[id] > 0,
            }
        });
        let owning_crates = owner::owning_crates(&Vec::from_iter(clues), members);
        self.functions
            .iter_mut()
            .zip(owning_crates)
            .for_each(|(function, owning_crate)| function.owning_crate = owning_crate);
    }
}
