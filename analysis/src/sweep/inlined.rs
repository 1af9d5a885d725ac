//! What a program's debug information says was inlined where.

use std::collections::BTreeMap;
use std::path::Path;

use rustc_hash::FxHashMap;

use crate::profile::Profile;
use crate::symbols::{Binary, DebugInfo, Storage, function_name};

/// For each function that was inlined into one that ran, the name of the one with the most time.
/// Empty if `program` has no debug information.
pub fn inlined_into(program: &Path, profile: &Profile) -> BTreeMap<String, String> {
    let mut hosts = BTreeMap::new();
    let (Ok(binary), storage) = (Binary::open(program), Storage::default()) else { return hosts };
    let Ok(Some(mut debug_info)) = DebugInfo::load(&binary, &storage) else { return hosts };
    let mut starts: FxHashMap<String, Vec<u64>> = FxHashMap::default();
    for symbol in binary.symbols.all() {
        starts.entry(function_name(&symbol.name)).or_default().push(symbol.span.start);
    }
    let mut ran: Vec<_> =
        profile.functions.iter().filter(|function| super::rows::ran(function)).collect();
    ran.sort_by(|one, other| other.self_seconds.total_cmp(&one.self_seconds));
    for host in ran {
        for start in starts.remove(&host.name).unwrap_or_default() {
            for (name, _) in debug_info.inlined_into(start).unwrap_or_default() {
                hosts.entry(name).or_insert_with(|| host.name.clone());
            }
        }
    }
    hosts
}
