//! Function names that fit a space and can still be told apart.

use std::sync::LazyLock;

use regex::Regex;
use rustc_hash::{FxHashMap, FxHashSet};
use unicode_width::UnicodeWidthStr;

use crate::text::elided;

/// `names`, each in at most `room` columns. Names that differ still differ.
pub fn shortened(names: &[&str], room: usize) -> Vec<String> {
    let mut distinct: Vec<&str> = names.to_vec();
    distinct.sort_unstable();
    distinct.dedup();
    let mut claims: FxHashMap<String, Vec<&str>> = FxHashMap::default();
    for name in distinct {
        claims.entry(abbreviated(name, room)).or_default().push(name);
    }
    let mut labels = FxHashMap::default();
    for (label, rivals) in claims {
        match rivals[..] {
            [name] => labels.extend([(name, label)]),
            _ => labels.extend(rivals.iter().copied().zip(told_apart(&rivals, room))),
        }
    }
    names.iter().map(|name| labels[name].clone()).collect()
}

/// Labels for sorted names with one short form: each gets the word where it leaves its nearest
/// rival, or a number if that is not enough.
fn told_apart(rivals: &[&str], room: usize) -> Vec<String> {
    let mut marks: Vec<String> = (0..rivals.len())
        .map(|index| {
            let neighbours = [index.checked_sub(1), Some(index + 1)];
            let neighbours = neighbours.into_iter().filter_map(|other| rivals.get(other?));
            let shared = neighbours.map(|other| common_prefix(rivals[index], other)).max();
            format!(" ‹{}›", elided(word_at(rivals[index], shared.unwrap_or(0)), room / 3))
        })
        .collect();
    if marks.iter().collect::<FxHashSet<_>>().len() < marks.len() {
        marks = (1..=rivals.len()).map(|number| format!(" #{number}")).collect();
    }
    let label = |(name, mark): (&&str, String)| {
        abbreviated(name, room.saturating_sub(mark.width())) + &mark
    };
    rivals.iter().zip(marks).map(label).collect()
}

fn common_prefix(one: &str, other: &str) -> usize {
    let same = one.chars().zip(other.chars()).take_while(|(one, other)| one == other);
    same.map(|(character, _)| character.len_utf8()).sum()
}

/// The identifier around the byte at `offset`, or the next one.
fn word_at(name: &str, offset: usize) -> &str {
    let in_word = |character: char| character.is_alphanumeric() || character == '_';
    let start = name[..offset].trim_end_matches(in_word).len();
    name[start..].split(|character| !in_word(character)).find(|word| !word.is_empty()).unwrap_or("")
}

/// Drops what says least, step by step, until `name` fits.
fn abbreviated(name: &str, room: usize) -> String {
    let steps = [without_inner_paths, without_arguments, without_trait, without_modules];
    let mut name = name.to_owned();
    for step in steps {
        if name.width() <= room {
            break;
        }
        name = step(&name);
    }
    elided(&name, room)
}

/// `<alloc::vec::Vec<T> as core::ops::Drop>::drop` becomes `<Vec<T> as Drop>::drop`.
fn without_inner_paths(name: &str) -> String {
    static PATH: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"([<(\[ &*,])(?:[0-9A-Z_a-z]+::)+").expect("a valid pattern"));
    PATH.replace_all(name, "$1").into_owned()
}

/// `map<int>::at(int const&)` becomes `map<…>::at(…)`.
fn without_arguments(name: &str) -> String {
    let mut kept = String::new();
    let mut depth = 0;
    let mut previous = ' ';
    for character in name.chars() {
        let follows_name = previous.is_alphanumeric()
            || matches!(previous, '_' | '>' | ')' | ':')
            || (character == '(' && ends_with_operator(&kept));
        match character {
            '<' | '(' if depth > 0 => depth += 1,
            '<' | '(' if follows_name && !kept.ends_with("operator") => {
                depth = 1;
                kept.push(character);
            }
            '>' | ')' if depth > 0 && previous != '-' => {
                depth -= 1;
                if depth == 0 {
                    kept.extend((previous != '(').then_some('…').into_iter().chain([character]));
                }
            }
            _ if depth == 0 => kept.push(character),
            _ => {}
        }
        previous = character;
    }
    if depth == 0 { kept } else { name.to_owned() }
}

fn ends_with_operator(name: &str) -> bool {
    name.trim_end_matches(|symbol: char| symbol.is_ascii_punctuation()).ends_with("operator")
}

/// `<Vec<…> as Drop>::drop` becomes `Vec<…>::drop`.
fn without_trait(name: &str) -> String {
    let parts = name.strip_prefix('<').and_then(|name| name.split_once(" as "));
    let parts = parts.and_then(|(owner, rest)| Some((owner, rest.split_once(">::")?.1)));
    parts.map_or(name.to_owned(), |(owner, method)| format!("{owner}::{method}"))
}

/// `app::parse::Lexer::next::{{closure}}` becomes `Lexer::next::{{closure}}`.
fn without_modules(name: &str) -> String {
    let segments: Vec<&str> = name.split("::").collect();
    let last_named = segments.iter().rposition(|segment| !segment.starts_with(['{', '<']));
    segments[last_named.unwrap_or(0).saturating_sub(1)..].join("::")
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn a_name_loses_no_more_than_it_must() {
        let name = "<alloc::vec::Vec<app::Token> as core::ops::drop::Drop>::drop";
        let short = [60, 30, 22, 12].map(|room| abbreviated(name, room));
        assert_eq!(
            short,
            [name, "<Vec<Token> as Drop>::drop", "<Vec<…> as Drop>::drop", "Vec<…>::drop"]
        );
        assert_eq!(
            abbreviated("app::parse::Lexer::next::{{closure}}", 30),
            "Lexer::next::{{closure}}"
        );
        assert_eq!(
            abbreviated("app::sort::by_key::<fn() -> u32, String>", 20),
            "sort::by_key::<…>"
        );
        for operator in ["<<", "<", "+=", "[]", "()", "->"] {
            let name = format!("geo::operator{operator}(std::ostream&, geo::Point)");
            assert_eq!(abbreviated(&name, 20), format!("geo::operator{operator}(…)"));
        }
    }

    #[test]
    fn names_with_one_short_form_show_where_they_differ() {
        let names =
            ["app::formats::json::Parser::next_token", "app::formats::yaml::Parser::next_token"];
        assert_eq!(
            shortened(&names, 26),
            ["Parser::next_token ‹json›", "Parser::next_token ‹yaml›"]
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
