//! The arcs of a profile, by function.

use crate::profile::{Arc, Profile};

/// The arcs into and out of each function, the most time first and then the most calls.
pub(crate) struct Links<'a> {
    pub callers: Vec<Vec<&'a Arc>>,
    pub callees: Vec<Vec<&'a Arc>>,
}

impl<'a> Links<'a> {
    pub fn of(profile: &'a Profile) -> Self {
        let mut arcs: Vec<&Arc> = profile.arcs.iter().collect();
        arcs.sort_by(|a, b| b.seconds.total_cmp(&a.seconds).then(b.calls.cmp(&a.calls)));
        let none = vec![Vec::new(); profile.functions.len()];
        let mut links = Self { callers: none.clone(), callees: none };
        for arc in arcs {
            links.callers[arc.callee].push(arc);
            links.callees[arc.caller].push(arc);
        }
        links
    }
}
