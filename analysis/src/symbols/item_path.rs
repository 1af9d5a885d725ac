//! The parts of a demangled name such as `<app::Job<T> as app::Work>::run::{closure#0}`.

/// Splits at each `separator` that is outside all brackets.
fn split_outside_brackets<'a>(text: &'a str, separator: &str) -> Vec<&'a str> {
    let (mut parts, mut start, mut depth) = (Vec::new(), 0, 0_usize);
    for (at, character) in text.char_indices() {
        match character {
            '<' | '(' | '[' | '{' => depth += 1,
            '>' if text[..at].ends_with('-') => {}
            '>' | ')' | ']' | '}' => depth = depth.saturating_sub(1),
            _ if depth == 0 && at >= start && text[at..].starts_with(separator) => {
                parts.push(&text[start..at]);
                start = at + separator.len();
            }
            _ => {}
        }
    }
    parts.push(&text[start..]);
    parts
}

/// `["app", "Map<a::B>", "get", "<u8>"]`; never empty.
pub fn segments(path: &str) -> Vec<&str> {
    split_outside_brackets(path, "::")
}

/// `a::B::c` for `<a::B<T>>::c::<U>` and for `<a::B<T> as Trait>::c`.
pub fn bare(name: &str) -> String {
    let mut parts = segments(name);
    if let Some(inside) = parts[0].strip_prefix('<').and_then(|it| it.strip_suffix('>')) {
        let owner = implementation(parts[0]).map_or(inside, |(owner, _)| owner);
        parts.splice(..1, segments(pointee(owner)));
    }
    let stems = parts.iter().filter_map(|part| part.split('<').next().filter(|it| !it.is_empty()));
    Vec::from_iter(stems).join("::")
}

/// Whether a [`bare`] path is `item`, or lies inside it.
pub fn is_in(path: &str, item: &str) -> bool {
    path.strip_prefix(item).is_some_and(|rest| rest.is_empty() || rest.starts_with("::"))
}

/// A C++ template's name is demangled with its return type before it.
pub fn without_return_type(name: &str) -> &str {
    split_outside_brackets(name, " ").into_iter().find(|word| word.contains('(')).unwrap_or(name)
}

/// The type and the trait in the segment `<Type as Trait>`.
pub fn implementation(segment: &str) -> Option<(&str, &str)> {
    let inside = segment.strip_prefix('<')?.strip_suffix('>')?;
    match split_outside_brackets(inside, " as ")[..] {
        [owner, implemented] => Some((owner, implemented)),
        _ => None,
    }
}

/// `app::Job` for `&mut app::Job`.
pub fn pointee(mut owner: &str) -> &str {
    const POINTERS: [&str; 5] = ["&", "mut ", "*const ", "*mut ", "dyn "];
    while let Some(rest) = POINTERS.iter().find_map(|pointer| owner.strip_prefix(pointer)) {
        owner = rest;
    }
    owner
}

/// The place of the last segment that is neither a closure nor a list of type arguments.
pub fn last_named(segments: &[&str]) -> usize {
    segments.iter().rposition(|segment| !segment.starts_with(['{', '<'])).unwrap_or(0)
}

/// The crate and the modules at the start of a path: all before its type or its function.
pub fn modules<'a, 'b>(segments: &'b [&'a str]) -> &'b [&'a str] {
    let is_module = |segment: &&&str| {
        !segment.starts_with(char::is_uppercase)
            && segment.chars().all(|character| character.is_alphanumeric() || character == '_')
    };
    let mut count = segments[..last_named(segments)].iter().take_while(is_module).count();
    // What holds a closure or takes arguments is a function.
    if segments.get(count).is_some_and(|next| next.starts_with(['{', '<'])) {
        count = count.saturating_sub(1);
    }
    &segments[..count]
}

/// The modules that may hold a function: its own, or those of its type and then of its trait.
pub fn possible_modules(name: &str) -> Vec<Vec<&str>> {
    let mut paths = vec![segments(name)];
    // Nested items of a trait's method begin with that method's whole path.
    while let Some((owner, implemented)) = implementation(paths[0][0]) {
        paths.splice(..1, [segments(pointee(owner)), segments(implemented)]);
    }
    paths.iter().map(|path| modules(path).to_vec()).filter(|path| !path.is_empty()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_bare_path_has_no_type_arguments() {
        assert_eq!(bare("<a::B<c::D>>::e::<fn() -> F>::{closure#0}"), "a::B::e::{closure#0}");
        assert_eq!(bare("<&a::B<u8> as c::D>::e"), "a::B::e");
    }

    #[test]
    fn a_function_lies_in_the_module_of_its_path_its_type_or_its_trait() {
        let found = |name| Vec::from_iter(possible_modules(name).iter().map(|it| it.join("::")));
        assert_eq!(found("app::io::read::<fn() -> a::B>::{closure#0}"), ["app::io"]);
        assert_eq!(found("app::io::File<u8>::open::inner"), ["app::io"]);
        assert_eq!(found("<&mut app::Job as core::fmt::Debug>::fmt"), ["app", "core::fmt"]);
        assert_eq!(found("<[app::Job] as app::work::Work>::run"), ["app::work"]);
        assert!(found("main").is_empty());
    }
}
