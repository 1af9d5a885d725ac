//! Names for the formats that know a function by its name alone.

use rustc_hash::FxHashMap;

use super::cells::whereabouts;
use super::text::printable;
use crate::costs::{FunctionId, Profile};

/// The name of each function, with its place added where two would be taken for one. A function
/// and its inlined copies count as one here.
pub(crate) fn distinct(profile: &Profile) -> Vec<String> {
    let mut namesakes: FxHashMap<(&str, bool), Vec<FunctionId>> = FxHashMap::default();
    for (id, function) in profile.functions.iter().enumerate() {
        namesakes.entry((function.title(), function.inlined)).or_default().push(id);
    }
    let mut labels = vec![String::new(); profile.functions.len()];
    for ((name, _), ids) in namesakes {
        let mut seen: FxHashMap<String, usize> = FxHashMap::default();
        for &id in &ids {
            let mut label = name.to_owned();
            if ids.len() > 1 {
                let place = whereabouts(profile, &profile.functions[id]);
                label = match *seen.entry(place.clone()).and_modify(|seen| *seen += 1).or_insert(1)
                {
                    1 => format!("{name} ({place})"),
                    number => format!("{name} ({place} #{number})"),
                };
            }
            labels[id] = printable(&label).into_owned();
        }
    }
    labels
}

/// As [`distinct`], but inlined copies are marked.
pub(crate) fn marked(profile: &Profile) -> Vec<String> {
    let labels = distinct(profile).into_iter().zip(&profile.functions);
    labels
        .map(|(label, function)| if function.inlined { label + " (inlined)" } else { label })
        .collect()
}
