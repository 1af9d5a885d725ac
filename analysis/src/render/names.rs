//! Function names that fit a space and can still be told apart.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

use regex::Regex;
use rustc_hash::{FxHashMap, FxHashSet};
use unicode_width::UnicodeWidthStr;

use super::text::{elided, within};
use crate::symbols::item_path::{self, implementation, last_named, pointee, segments};

/// The room of a name where nothing else limits it. Generic names run to thousands of characters.
pub(crate) const LONGEST: usize = 100;

/// The room of a mark that tells two names apart.
const MARK: usize = 10;

/// What a name gives up, in order. Each step includes those before it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Loss {
    /// The paths of its trait and of its arguments.
    InnerPaths,
    /// The arguments of its arguments.
    InnerArguments,
    Modules,
    Trait,
    Arguments,
    /// The marks that stood for modules and arguments. Crate, type and function are left.
    Marks,
}

const LOSSES: [Loss; 6] = [
    Loss::InnerPaths,
    Loss::InnerArguments,
    Loss::Modules,
    Loss::Trait,
    Loss::Arguments,
    Loss::Marks,
];

/// `names`, each in at most `room` columns. Names that differ still differ.
pub fn shortened(names: &[&str], room: usize) -> Vec<String> {
    let mut claims: BTreeMap<String, Vec<&str>> = BTreeMap::new();
    for name in BTreeSet::from_iter(names.iter().copied()) {
        claims.entry(abbreviated(name, room)).or_default().push(name);
    }
    let mut taken: FxHashSet<String> = claims.keys().cloned().collect();
    let mut labels = FxHashMap::default();
    for (label, rivals) in claims {
        let mut numbers = (1..).map(|number| format!(" #{number}"));
        for (index, &name) in rivals.iter().enumerate() {
            if rivals.len() == 1 || name == label {
                labels.insert(name, label.clone());
                continue;
            }
            let marks = [distinction(&rivals, index, room)].into_iter().chain(&mut numbers);
            let mut marked =
                marks.map(|mark| abbreviated(name, room.saturating_sub(mark.width())) + &mark);
            labels.extend(marked.find(|it| taken.insert(it.clone())).map(|it| (name, it)));
        }
    }
    names.iter().map(|name| labels[name].clone()).collect()
}

/// The columns in which each of `names` keeps its crate, type and function, and a mark if need be.
pub(crate) fn room_for<'a>(names: impl Iterator<Item = &'a str>) -> usize {
    let mut rivals = FxHashMap::<String, usize>::default();
    for name in FxHashSet::from_iter(names) {
        *rivals.entry(after(Loss::Marks, name)).or_default() += 1;
    }
    let needs = rivals.iter().map(|(name, &count)| name.width() + MARK * usize::from(count > 1));
    needs.max().unwrap_or(0)
}

fn least_room(name: &str) -> usize {
    after(Loss::Marks, name).width()
}

/// The word where one of the sorted names with one short form leaves its nearest rival.
fn distinction(rivals: &[&str], index: usize, room: usize) -> String {
    let neighbours = [index.checked_sub(1), Some(index + 1)];
    let neighbours = neighbours.into_iter().filter_map(|other| rivals.get(other?));
    let shared = neighbours.map(|other| common_prefix(rivals[index], other)).max();
    let spare = room.saturating_sub(least_room(rivals[index]) + " ‹›".width());
    format!(" ‹{}›", elided(word_at(rivals[index], shared.unwrap_or(0)), spare.max(room / 5)))
}

fn common_prefix(one: &str, other: &str) -> usize {
    let same = one.chars().zip(other.chars()).take_while(|(one, other)| one == other);
    same.map(|(character, _)| character.len_utf8()).sum()
}

/// The identifier around the byte at `offset`, or the next one.
fn word_at(name: &str, offset: usize) -> &str {
    let in_word = |character: char| character.is_alphanumeric() || matches!(character, '_' | '#');
    let start = name[..offset].trim_end_matches(in_word).len();
    name[start..].split(|character| !in_word(character)).find(|word| !word.is_empty()).unwrap_or("")
}

/// Drops what says least, step by step, until `name` fits.
fn abbreviated(name: &str, room: usize) -> String {
    let mut short = name.to_owned();
    for loss in LOSSES {
        if short.width() <= room {
            break;
        }
        short = after(loss, name);
    }
    if short.width() <= room {
        return short;
    }
    // The function's own name is the last to go.
    let path = segments(&short);
    let function = path[last_named(&path)..].join("::");
    match room.saturating_sub(function.width() + 1) {
        0 => elided(&function, room),
        spare => within(short.chars(), spare).chain(['…']).chain(function.chars()).collect(),
    }
}

fn after(loss: Loss, name: &str) -> String {
    let path = segments(name);
    let loss = if path.len() == 1 { loss.min(Loss::Arguments) } else { loss };
    let head = match (implementation(path[0]), path[0].strip_prefix('<')) {
        (Some((owner, implemented)), _) => of_implementation(loss, owner, implemented),
        // These brackets hold a type such as `[u8]`, and no arguments.
        (None, Some(owner)) => format!("<{}", of_segment(loss, owner)),
        (None, None) => return of_path(loss, &path),
    };
    joined([head].into_iter().chain(path[1..].iter().map(|segment| of_segment(loss, segment))))
}

fn of_implementation(loss: Loss, owner: &str, implemented: &str) -> String {
    let target = pointee(owner);
    let (pointer, of_type) = (&owner[..owner.len() - target.len()], segments(target));
    let (owner, of_trait) = (of_path(loss, &of_type), segments(implemented));
    match of_type.len() {
        // Only the trait of such a type as `usize` can name a crate.
        1 => format!("<{pointer}{owner} as {}>", of_path(loss, &of_trait)),
        _ if loss >= Loss::Trait => format!("{pointer}{owner}"),
        _ => format!("<{pointer}{owner} as {}>", of_path(loss, &of_trait[of_trait.len() - 1..])),
    }
}

fn of_path(loss: Loss, path: &[&str]) -> String {
    let mut kept: Vec<String> = path.iter().map(|segment| of_segment(loss, segment)).collect();
    let mut modules = item_path::modules(path).len();
    // In C++ a class is spelled as a namespace is.
    if modules == last_named(path) && path[modules].contains('(') {
        modules = modules.saturating_sub(1);
    }
    if loss == Loss::Marks && modules + 1 < last_named(path) {
        // The functions that it is nested in.
        kept.drain(modules + 1..last_named(path));
    }
    if loss >= Loss::Modules && modules > 1 {
        kept.splice(1..modules, (loss < Loss::Marks).then(|| "…".to_owned()));
    }
    joined(kept)
}

fn joined(segments: impl IntoIterator<Item = String>) -> String {
    let kept = Vec::from_iter(segments.into_iter().filter(|segment| !segment.is_empty()));
    kept.join("::").replace(":: (", " (")
}

fn of_segment(loss: Loss, segment: &str) -> String {
    let segment = without_inner_paths(segment);
    match loss {
        Loss::InnerPaths => segment,
        Loss::InnerArguments | Loss::Modules | Loss::Trait => without_arguments(&segment, 1),
        Loss::Arguments => without_arguments(&segment, 0),
        Loss::Marks => without_arguments(&segment, 0).replace("<…>", ""),
    }
}

/// `Map<alloc::vec::Vec<u8>, app::main::{closure#0}>` becomes `Map<Vec<u8>, main::{closure#0}>`.
fn without_inner_paths(segment: &str) -> String {
    static PATH: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"([<(\[ &*,])(?:[0-9A-Z_a-z]+::)+([0-9A-Z_a-z]+)").expect("a valid pattern")
    });
    PATH.replace_all(segment, "$1$2").into_owned()
}

/// Keeps `levels` of brackets: with 0, `at<int>(int const&)` becomes `at<…>(…)`.
fn without_arguments(segment: &str, levels: usize) -> String {
    let (mut kept, mut depth, mut previous) = (String::new(), 0, ' ');
    for character in segment.chars() {
        let is_in_operator = depth == 0 && character != '(' && ends_with_operator(&kept);
        // A bracket after a space opens one of our own remarks.
        let is_remark = depth == 0 && previous == ' ' && !kept.is_empty();
        match character {
            '<' | '(' if !is_in_operator && !is_remark => {
                kept.extend((depth <= levels).then_some(character));
                depth += 1;
            }
            '>' | ')' if depth > 0 && previous != '-' => {
                depth -= 1;
                kept.extend((depth == levels && previous != '(').then_some('…'));
                kept.extend((depth <= levels).then_some(character));
            }
            _ if depth <= levels => kept.push(character),
            _ => {}
        }
        previous = character;
    }
    if depth == 0 { kept } else { segment.to_owned() }
}

fn ends_with_operator(name: &str) -> bool {
    name.trim_end_matches(|symbol: char| symbol.is_ascii_punctuation()).ends_with("operator")
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn a_name_loses_no_more_than_it_must() {
        let name = "<alloc::vec::Vec<core::cell::Cell<app::Token>> as core::ops::drop::Drop>::drop";
        assert_eq!(
            [80, 50, 40, 38, 30, 25, 16].map(|room| abbreviated(name, room)),
            [
                name,
                "<alloc::vec::Vec<Cell<Token>> as Drop>::drop",
                "<alloc::vec::Vec<Cell<…>> as Drop>::drop",
                "<alloc::…::Vec<Cell<…>> as Drop>::drop",
                "alloc::…::Vec<Cell<…>>::drop",
                "alloc::…::Vec<…>::drop",
                "alloc::Vec::drop",
            ]
        );
        for operator in ["<<", "<", "+=", "[]", "()", "->"] {
            let name = format!("geo::operator{operator}(std::ostream&, geo::Point)");
            assert_eq!(abbreviated(&name, 20), format!("geo::operator{operator}(…)"));
        }
    }

    #[test]
    fn the_shortest_form_has_crate_type_and_function() {
        for (name, shortest) in [
            ("app::parse::Lexer<u8>::next::{closure#0}", "app::Lexer::next::{closure#0}"),
            ("app::sort::by_key::<fn() -> u32, String>", "app::by_key"),
            ("app::vec::Vec<_>::reserve::grow", "app::Vec::grow"),
            ("<[core::option::Option<u8>]>::len", "<[Option]>::len"),
            ("app::net::fetch::<u8> (async)", "app::fetch (async)"),
            ("<u8 as core::iter::traits::Sum>::sum::<app::Rows>", "<u8 as core::Sum>::sum"),
            ("<&mut app::io::File as core::fmt::Write>::write", "&mut app::File::write"),
            ("geo::flat::point::norm(int) const", "geo::point::norm(…) const"),
        ] {
            assert_eq!(abbreviated(name, least_room(name)), shortest);
        }
    }

    #[test]
    fn names_with_one_short_form_show_where_they_differ() {
        let names =
            ["app::formats::json::Parser::next_token", "app::formats::yaml::Parser::next_token"];
        assert_eq!(
            shortened(&names, 30),
            ["app::Parser::next_token ‹json›", "app::Parser::next_token ‹yaml›"]
        );
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: proptest::test_runner::RngSeed::Fixed(1),
            ..ProptestConfig::default()
        })]

        #[test]
        fn short_names_fit_and_stay_distinct(
            names in prop::collection::btree_set("(a|bé|字|::|<|>|\\(|\\)| as ){0,24}", 1..20),
            room in 12..30_usize,
        ) {
            let short = shortened(&names.iter().map(String::as_str).collect::<Vec<_>>(), room);
            prop_assert!(short.iter().all(|name| name.width() <= room), "{short:?}");
            prop_assert_eq!(short.iter().collect::<FxHashSet<_>>().len(), names.len());
        }
    }
}
