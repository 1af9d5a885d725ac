//! From a linker's symbol to the name that the programmer wrote.

mod cpp;
mod modules;

/// Demangled, without a Rust hash, a symbol version or the suffix of a compiler's clone.
pub fn function_name(symbol: &str) -> String {
    let symbol = symbol.split('@').next().filter(|name| !name.is_empty()).unwrap_or(symbol);
    let original = without_clone_suffix(symbol);
    if let Ok(rust) = rustc_demangle::try_demangle(original) {
        // A C++ name in a namespace can pass for legacy Rust, but has no hash to leave out.
        let short = format!("{rust:#}");
        if !original.starts_with("_ZN") || short.len() < rust.to_string().len() {
            return without_type_brackets(short);
        }
    }
    cpp::demangled(original).unwrap_or_else(|| original.to_owned())
}

/// Whether gcc split this body off its function, whose first lines then call it.
pub fn is_split_body(symbol: &str) -> bool {
    symbol[without_clone_suffix(symbol).len()..].contains(".part")
}

/// `app::Image::blur` for `<app::Image>::blur`, which is how the v0 scheme spells a method.
fn without_type_brackets(name: String) -> String {
    let Some(rest) = name.strip_prefix('<') else { return name };
    let mut depth = 0;
    for (index, character) in rest.char_indices() {
        match character {
            '<' => depth += 1,
            '>' if rest[..index].ends_with('-') => {}
            '>' if depth == 0 => return format!("{}{}", &rest[..index], &rest[index + 1..]),
            '>' => depth -= 1,
            // A trait's method, or one of a slice, a reference or a `dyn`.
            ' ' | '[' | '(' | '&' | '*' if depth == 0 => break,
            _ => {}
        }
    }
    name
}

/// No C identifier has a dot, so any dot starts a suffix: `.isra.0`, `.cold`, `.llvm.7`. Legacy
/// Rust symbols do have dots, but only before the `E` that follows their hash, and so do a
/// few names that C++ compilers make up.
pub(super) fn without_clone_suffix(symbol: &str) -> &str {
    if !symbol.contains('.') {
        return symbol;
    }
    let hash_end = |(start, _): (usize, &str)| {
        let (hash, rest) = symbol[start + 3..].split_at_checked(16)?;
        (hash.bytes().all(|byte| byte.is_ascii_hexdigit()) && rest.starts_with('E'))
            .then_some(start + 20)
    };
    let from = symbol.rmatch_indices("17h").find_map(hash_end).unwrap_or(0);
    let mut dots = symbol[from..].match_indices('.').map(|(dot, _)| from + dot);
    let is_in_name = |dot: usize| {
        let rest = &symbol[dot..];
        symbol.starts_with("_Z") && !rest.starts_with("._omp") && cpp::is_part_of_name(rest)
    };
    match dots.find(|&dot| !is_in_name(dot)) {
        // OpenMP's outlined bodies are functions in their own right.
        Some(dot) if dot > 0 && !symbol[dot..].contains("omp_") => &symbol[..dot],
        _ => symbol,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn clones_have_the_name_of_their_function() {
        for symbol in ["f", "f.isra.0", "f.part.0.cold", "f.llvm.123", "f.lto_priv.0", "f@@V_2"] {
            assert_eq!(function_name(symbol), "f");
        }
        assert_eq!(function_name("_ZN4geom4areaEid.constprop.0"), "geom::area(int, double)");
        assert_eq!(function_name("main._omp_fn.0"), "main._omp_fn.0");
    }

    #[test]
    fn rust_names_lose_their_hash_and_keep_their_paths() {
        let legacy = "_ZN38_$LT$app..Job$u20$as$u20$app..Work$GT$3run17h0123456789abcdefE.llvm.42";
        assert_eq!(function_name(legacy), "<app::Job as app::Work>::run");
        assert_eq!(function_name("_RNvCs1234_3app5plain.cold"), "app::plain");
    }

    #[test]
    fn methods_are_spelled_as_in_the_source() {
        let plain = |name: &str| without_type_brackets(name.to_owned());
        assert_eq!(
            plain("<app::Map<u8, fn() -> u8>>::get::<u8>"),
            "app::Map<u8, fn() -> u8>::get::<u8>"
        );
        for kept in ["<app::Job as app::Work>::run", "<[u8]>::len", "<dyn app::Work>::id"] {
            assert_eq!(plain(kept), kept);
        }
    }

    #[test]
    fn only_parts_are_split_bodies() {
        assert!(is_split_body("f.part.0") && is_split_body("f.part.0.isra.0"));
        assert!(!is_split_body("f.isra.0") && !is_split_body("part"));
    }
}
