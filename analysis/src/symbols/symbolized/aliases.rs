//! rustc gives an `async fn`'s body the symbol of a closure. Its debug information knows better.

use rustc_hash::FxHashMap;

use super::build_info::FunctionBuild;
use super::named::Identity;
use crate::symbols::Coroutine;
use crate::symbols::item_path::segments;

/// Gives an alias to each asynchronous body, and to the closures within one.
pub(super) fn name_coroutines(functions: &mut [Identity], builds: &[FunctionBuild]) {
    let coroutines = functions.iter().zip(builds).filter_map(|(function, build)| {
        let coroutine = build.coroutine?;
        Some((segments(&function.name).join("::"), coroutine))
    });
    let coroutines: FxHashMap<String, Coroutine> = coroutines.collect();
    for function in functions.iter_mut().filter(|_| !coroutines.is_empty()) {
        function.alias = alias(&function.name, &coroutines);
    }
}

fn alias(name: &str, coroutines: &FxHashMap<String, Coroutine>) -> Option<String> {
    let path = segments(name);
    let mut alias = String::new();
    for (index, segment) in path.iter().enumerate() {
        let prefix = segment.starts_with('{').then(|| path[..=index].join("::"));
        match prefix.and_then(|prefix| coroutines.get(&prefix)) {
            Some(Coroutine::Function) if index + 1 == path.len() => alias += " (async)",
            Some(Coroutine::Function) => {}
            Some(Coroutine::Block) => {
                let number = segment.trim_matches(|character: char| !character.is_ascii_digit());
                alias += &format!("::{{async#{}}}", if number.is_empty() { "0" } else { number });
            }
            None => alias.extend([if index == 0 { "" } else { "::" }, segment]),
        }
    }
    Some(alias).filter(|alias| alias != name)
}
