//! Compilers number closures in the order of the source, so a new one renames those below it.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use regex::Regex;

use crate::costs::{Function, Profile};

/// In `{closure#2}` and `{lambda(int)#2}`.
static NUMBER: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"#([0-9]+)\}").expect("a valid pattern"));
/// Beyond so many pairs in one family, names are taken as they are.
const MOST_PAIRS: usize = 1 << 20;

/// The names that differ only in their numbers, in the order of those, each with its size.
type Family<'a> = Vec<(&'a str, f64)>;

/// For each old name whose function is found again, its new name, which may be the same.
pub(super) fn renumbered<'a>(old: &'a Profile, new: &'a Profile) -> BTreeMap<&'a str, &'a str> {
    let (old, new) = (families(old), families(new));
    let both = old.iter().filter_map(|(key, old)| Some((old, new.get(key)?)));
    both.flat_map(|(old, new)| paired(old, new)).collect()
}

/// Functions with counts are compared by those, and the others by their amounts.
fn families(profile: &Profile) -> BTreeMap<(String, bool), Family<'_>> {
    let mut namesakes = BTreeMap::<&str, Vec<&Function>>::new();
    for function in profile.functions.iter().chain(&profile.counted_only) {
        if NUMBER.is_match(&function.name) {
            namesakes.entry(&function.name).or_default().push(function);
        }
    }
    let mut families = BTreeMap::<_, Family>::new();
    for (name, rows) in namesakes {
        let calls =
            rows.iter().filter_map(|row| row.calls).map(|it| it as f64).reduce(|a, b| a + b);
        let size = calls.unwrap_or_else(|| rows.iter().map(|row| row.total_amount).sum());
        let key = (NUMBER.replace_all(name, "#}").into_owned(), calls.is_some());
        families.entry(key).or_default().push((name, size));
    }
    for family in families.values_mut() {
        family.sort_by_cached_key(|(name, _)| {
            Vec::from_iter(NUMBER.captures_iter(name).map(|it| it[1].parse::<u64>().ok()))
        });
    }
    families
}

fn paired<'a>(old: &Family<'a>, new: &Family<'a>) -> Vec<(&'a str, &'a str)> {
    let [old_by_size, new_by_size] = [old, new].map(|family| {
        let mut sorted = family.clone();
        sorted.sort_by(|one, other| one.1.total_cmp(&other.1));
        sorted
    });
    if old_by_size.iter().map(|it| it.1).eq(new_by_size.iter().map(|it| it.1)) {
        // They have at most changed places.
        old_by_size.iter().zip(&new_by_size).map(|(old, new)| (old.0, new.0)).collect()
    } else if old.len() * new.len() > MOST_PAIRS {
        Vec::new()
    } else if old.len() <= new.len() {
        aligned(old, new)
    } else {
        aligned(new, old).into_iter().map(|(new, old)| (old, new)).collect()
    }
}

/// Finds all of `few` among `many`, in order, so that their sizes differ least.
fn aligned<'a>(few: &Family<'a>, many: &Family<'a>) -> Vec<(&'a str, &'a str)> {
    let distance = |one: (&str, f64), other: (&str, f64)| {
        let [a, b] = [one.1, other.1].map(|size| size.max(1e-6).ln());
        (a - b).abs() + if one.0 == other.0 { 0.0 } else { 1e-9 }
    };
    // The least distance for the first `i` of the few among the first `j` of the many.
    let mut least = vec![vec![f64::INFINITY; many.len() + 1]; few.len() + 1];
    least[0].fill(0.0);
    for i in 1..=few.len() {
        for j in i..=many.len() {
            least[i][j] =
                least[i][j - 1].min(least[i - 1][j - 1] + distance(few[i - 1], many[j - 1]));
        }
    }
    let (mut pairs, mut i) = (Vec::new(), few.len());
    for j in (1..=many.len()).rev() {
        if i > 0 && least[i][j] < least[i][j - 1] {
            pairs.push((few[i - 1].0, many[j - 1].0));
            i -= 1;
        }
    }
    pairs
}
