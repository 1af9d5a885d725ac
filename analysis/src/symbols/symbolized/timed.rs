//! Names the timed functions, and the callers of their slowest calls.

use std::collections::BTreeMap;

use super::named::{FunctionId, SiteId};
use super::resolver::{Catalogue, Place};
use crate::events::Address;
use crate::events::latency::{TimedCalls, Timings};
use crate::events::ordered::OrderedMap;

/// The function for each number of the recording's. It has the name that the pattern matched.
pub(super) fn functions(
    timed: &TimedCalls,
    places: &OrderedMap<Address, Place>,
    catalogue: &mut Catalogue,
) -> BTreeMap<u32, FunctionId> {
    let named = timed.functions.iter().map(|(&number, function)| {
        let at_address = places[&function.address].host();
        let mut key = catalogue.functions[at_address].clone();
        key.0.name.clone_from(&function.name);
        let (id, is_new) = catalogue.functions.insert_full(key);
        if is_new {
            catalogue.builds.push(catalogue.builds[at_address].clone());
        }
        (number, id)
    });
    named.collect()
}

pub(super) fn timings(
    timed: &TimedCalls,
    ids: &BTreeMap<u32, FunctionId>,
    mut site: impl FnMut(&Address) -> Option<SiteId>,
) -> BTreeMap<FunctionId, Timings<SiteId>> {
    let mut named = BTreeMap::<_, Timings<_>>::new();
    for (number, function) in &timed.functions {
        named.entry(ids[number]).or_default().add(function.timings.with_sites(&mut site));
    }
    named
}
