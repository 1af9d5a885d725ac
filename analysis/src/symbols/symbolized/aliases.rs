//! rustc gives an `async fn`'s body the symbol of a closure. Its debug information knows better.

use rustc_hash::FxHashMap;

use super::build_info::FunctionBuild;
use super::named::Identity;
use crate::symbols::Coroutine;
use crate::symbols::item_path::segments;

const BLOCK: &str = "{async#";

impl Identity {
    /// What a reader is shown.
    pub fn title(&self) -> &str {
        self.alias.as_ref().unwrap_or(&self.name)
    }

    /// Whether it is the body of an `async` function or block.
    pub fn is_async(&self) -> bool {
        self.alias.as_deref().is_some_and(is_async)
    }
}

/// Whether the function with this alias is such a body.
pub(crate) fn is_async(alias: &str) -> bool {
    alias.ends_with(Coroutine::MARK)
        || segments(alias).last().is_some_and(|last| last.starts_with(BLOCK))
}

/// Gives an alias to each asynchronous body, and to the functions that have one in their names.
pub(super) fn name_coroutines(functions: &mut [Identity], builds: &[FunctionBuild]) {
    let coroutines = functions.iter().zip(builds).filter_map(|(function, build)| {
        let coroutine = build.coroutine?;
        Some((segments(&function.name).join("::"), coroutine))
    });
    let coroutines: FxHashMap<String, Coroutine> = coroutines.collect();
    for function in
        functions.iter_mut().filter(|it| !coroutines.is_empty() && it.name.contains('{'))
    {
        function.alias =
            Some(respelled(&function.name, &coroutines)).filter(|it| *it != function.name);
    }
}

fn respelled(name: &str, coroutines: &FxHashMap<String, Coroutine>) -> String {
    let path = segments(name);
    let mut alias = String::new();
    for (index, segment) in path.iter().enumerate() {
        let prefix = segment.starts_with('{').then(|| path[..=index].join("::"));
        let number = segment.trim_matches(|character: char| !character.is_ascii_digit());
        let number = if number.is_empty() { "0" } else { number };
        // `#[tokio::main]` and `#[async_trait]` turn an `async fn` into a function with such a block.
        let is_first_block = number == "0" && index > 0 && !path[index - 1].starts_with('{');
        match prefix.and_then(|prefix| coroutines.get(&prefix)) {
            Some(Coroutine::Block) if !is_first_block => alias += &format!("::{BLOCK}{number}}}"),
            Some(_) => alias += Coroutine::MARK,
            None => {
                alias += if index == 0 { "" } else { "::" };
                alias += &with_arguments_respelled(segment, coroutines);
            }
        }
    }
    alias
}

/// The type of a future has the name of its body.
fn with_arguments_respelled(segment: &str, coroutines: &FxHashMap<String, Coroutine>) -> String {
    const BOUNDS: [char; 8] = ['<', '>', '(', ')', ',', ' ', '&', '['];
    if !segment.contains(BOUNDS) {
        return segment.to_owned();
    }
    let respell = |piece: &str| {
        let (path, bound) = piece.split_at(piece.trim_end_matches(BOUNDS).len());
        if path.ends_with('}') { respelled(path, coroutines) + bound } else { piece.to_owned() }
    };
    segment.split_inclusive(BOUNDS).map(respell).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_async_fn_has_one_spelling_wherever_it_stands() {
        let bodies = [
            ("app::audit::{closure#0}", Coroutine::Function),
            ("app::main::{closure#0}", Coroutine::Block),
            ("app::main::{closure#0}::{closure#0}", Coroutine::Block),
        ];
        let bodies = bodies.into_iter().map(|(name, kind)| (name.to_owned(), kind)).collect();
        let spelled = |name| respelled(name, &bodies);
        assert_eq!(spelled("app::audit::{closure#0}"), "app::audit (async)");
        assert_eq!(spelled("app::main::{closure#0}"), "app::main (async)");
        assert_eq!(spelled("app::main::{closure#0}::{closure#0}"), "app::main (async)::{async#0}");
        assert_eq!(
            spelled("app::audit::{closure#0}::{closure#1}"),
            "app::audit (async)::{closure#1}"
        );
        assert_eq!(
            spelled("poll::<app::audit::{closure#0}, &u8>"),
            "poll::<app::audit (async), &u8>"
        );
    }
}
