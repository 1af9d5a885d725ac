//! C++ names, including the forms of today's compilers that `cpp_demangle` does not know.
//!
//! Such a symbol is respelled until it parses. Each respelling keeps the numbers of the parts that
//! the rest of the symbol refers back to.

use std::sync::LazyLock;

use cpp_demangle::{DemangleOptions, ParseOptions, Symbol};
use regex::Regex;

use super::modules;

/// Deeper than real templates go, and well within a thread's stack.
const DEEPEST: u32 = 256;
/// Each try parses the whole symbol.
const MOST_TRIES: usize = 48;

/// The suffixes of the functions that gcc and clang make of a coroutine, and what each one is.
const COROUTINE_PARTS: [(&str, &str); 4] =
    [(".actor", "body"), (".resume", "body"), (".destroy", "cleanup"), (".cleanup", "cleanup")];

/// Whether the dot that `rest` starts with belongs to the name, and starts no clone's suffix.
pub fn is_part_of_name(rest: &str) -> bool {
    // gcc names an anonymous type `._anon_1`.
    let starts = COROUTINE_PARTS.iter().map(|&(suffix, _)| suffix);
    starts.chain([".Frame", ".frame", "._"]).any(|start| rest.starts_with(start))
}

pub fn demangled(symbol: &str) -> Option<String> {
    // Without the prefix, a C function named `f` would be read as the type `float`.
    if !symbol.starts_with("_Z") {
        return None;
    }
    match coroutine_part(symbol) {
        Some((coroutine, part)) => Some(format!("{} [coroutine {part}]", function(coroutine)?)),
        None => function(symbol),
    }
}

/// The symbol of the coroutine that this is a part of, and which part.
fn coroutine_part(symbol: &str) -> Option<(&str, &'static str)> {
    let find = |&(suffix, part): &(&str, &'static str)| Some((symbol.find(suffix)?, part));
    let (suffix_start, part) = COROUTINE_PARTS.iter().find_map(find)?;
    // gcc gives the part one parameter, whose type is named after the coroutine's symbol.
    let in_frame_type = || {
        let end = symbol.rfind(".Frame").or(symbol.rfind(".frame"))?;
        let has_its_length =
            |&start: &usize| symbol[..start].ends_with(&(end + ".Frame".len() - start).to_string());
        let start = symbol[..end].rmatch_indices("_Z").map(|(at, _)| at).find(has_its_length)?;
        Some(&symbol[start..end])
    };
    Some((in_frame_type().unwrap_or(&symbol[..suffix_start]), part))
}

fn function(symbol: &str) -> Option<String> {
    let options = DemangleOptions::new();
    read(symbol, options).or_else(|| in_module(symbol)).or_else(|| {
        // What we cannot read is mostly in the conditions that such a return type is made of.
        let options = options.no_return_type();
        let symbol = respelled(symbol);
        let without_constraint = |(at, _)| read(&symbol[..at], options);
        read(&symbol, options)
            .or_else(|| symbol.rmatch_indices('Q').take(MOST_TRIES).find_map(without_constraint))
            .or_else(|| abridged(&symbol))
    })
}

fn in_module(symbol: &str) -> Option<String> {
    function(&modules::without_modules(symbol, |it| read(it, DemangleOptions::new()))?)
}

fn read(symbol: &str, options: DemangleOptions) -> Option<String> {
    let parsed =
        Symbol::new_with_options(symbol, &ParseOptions::default().recursion_limit(DEEPEST));
    parsed.ok()?.demangle_with_options(&options.recursion_limit(DEEPEST)).ok()
}

fn respelled(symbol: &str) -> String {
    static RESPELLINGS: LazyLock<[(Regex, &str); 4]> = LazyLock::new(|| {
        let operator = "eq|ne|lt|gt|le|ge|ss|pl|mi|ml|dv|rm|ls|rs|an|or|eo";
        [
            // gcc's `std::trait<T>::value` has the shape of a cast: a type, and then a name.
            (r"sr(St\d|N[ST\d])", "cv$1"),
            // A friend that is defined in its class.
            (&format!("F((?:{operator})[EI])"), "$1"),
            (r"([a-z_E])F(9iter_move|9iter_swap|4swap)", "$1$2"),
            // The template parameters of a lambda.
            ("Ul(?:(?:Tp)?(?:Ty|Tn[a-z]))+", "Ul"),
        ]
        .map(|(pattern, replacement)| (Regex::new(pattern).expect("valid"), replacement))
    });
    RESPELLINGS.iter().fold(symbol.to_owned(), |symbol, (pattern, replacement)| {
        pattern.replace_all(&symbol, *replacement).into_owned()
    })
}

/// As much of the name as can be read. A checksum keeps overloads and instances apart.
fn abridged(symbol: &str) -> Option<String> {
    let options = DemangleOptions::new().no_return_type().no_params();
    let whole_name = || {
        let (parsed, rest) = Symbol::with_tail(symbol).ok()?;
        let name = parsed.demangle_with_options(&options).ok()?;
        Some(if rest.starts_with(b"I") { name + "<…>" } else { name })
    };
    // Up to a constraint, which ends a list of template arguments, or else up to such a list.
    let nested = if symbol.starts_with("_ZN") || symbol.starts_with("_ZZN") { "E" } else { "" };
    let cut = |(at, letter): (usize, &str)| {
        let (closing, gap) = if letter == "Q" { ("E", "") } else { ("", "<…>") };
        let start = symbol[..at].replacen("_ZZ", "_Z", 1);
        Some(read(&format!("{start}{closing}{nested}"), options)? + gap)
    };
    let cuts = || symbol.match_indices(['I', 'Q']).take(MOST_TRIES).filter_map(cut).last();
    let name = whole_name().or_else(cuts)?;
    Some(format!("{name}(…) #{:04x}", crc32fast::hash(symbol.as_bytes()) & 0xffff))
}

#[cfg(test)]
mod tests {
    use super::super::function_name;

    #[test]
    fn the_parts_of_a_coroutine_are_known_by_its_name() {
        for (symbol, name) in [
            ("_Z7numbersPZ7numbersvE17_Z7numbersv.Frame.actor", "numbers() [coroutine body]"),
            ("_Z7numbersP17_Z7numbersv.Frame.actor.cold", "numbers() [coroutine body]"),
            ("_Z17_Z7numbersv.actorP17_Z7numbersv.frame", "numbers() [coroutine body]"),
            ("_Z7numbersv.resume", "numbers() [coroutine body]"),
            ("_ZN1n1S1mEPNS0_17_ZN1n1S1mEi.FrameE.destroy", "n::S::m(int) [coroutine cleanup]"),
        ] {
            assert_eq!(function_name(symbol), name);
        }
    }

    #[test]
    fn traits_friends_lambdas_and_constraints_are_read() {
        for (symbol, name) in [
            (
                "_ZSt3logIiEN9__gnu_cxx11__enable_ifIXsrSt12__is_integerIT_E7__valueEdE6__typeES3_",
                "std::log<int>(int)",
            ),
            ("_Z5twiceITkSt8integraliET_S1_", "twice<…>(…) #"),
            ("_Z4halfIiET_S0_QrqXplfL0p_Li1ERSt8integralE", "half<int>(int)"),
            ("_ZN1n4halfIiQrqXplT_Li1EEEET_S1_", "n::half<int>(…) #"),
            ("_ZN3boxIiEFeqERKS0_S2_", "box<int>::operator==(box<int> const&, box<int> const&)"),
            ("_ZZ4mainENKUlTyT_T0_E_clIiiEEDaS_S0_", "main::{lambda("),
            ("_Z4takeP8._anon_1.isra.0", "take(._anon_1*)"),
        ] {
            assert!(function_name(symbol).starts_with(name), "{}", function_name(symbol));
        }
    }

    #[test]
    fn a_name_that_is_attached_to_a_module_reads_as_in_the_source() {
        for (symbol, name) in [
            ("_ZW3lib1fi", "f(int)"),
            ("_ZW3libW4core1fRKS0_1SS2_", "f(S const&, S const)"),
            ("_ZN2nsW3lib1fERNS_S0_1SEPS1_", "ns::f(ns::S&, ns::S*)"),
            ("_ZNKW3lib1S3getERKS0_", "S::get(S const&) const"),
            ("_ZNW3lib1SC2ERKS0_", "S::S(S const&)"),
            ("_Z3usePW3lib1SRS0_", "use(S*, S&)"),
            ("_Z3useW3lib1SPS0_", "use(S, S*)"),
            ("_ZNSt6vectorIW3lib1SSaIS1_EE5clearEv", "std::vector<S, std::allocator<S> >::clear()"),
        ] {
            assert_eq!(function_name(symbol), name);
        }
    }

    #[test]
    fn instances_that_are_abridged_stay_apart() {
        let names = ["i", "l"].map(|kind| function_name(&format!("_Z1fITkSt8integral{kind}EvT_")));
        assert_ne!(names[0], names[1]);
    }

    #[test]
    fn a_symbol_that_nests_without_end_is_left_alone() {
        let symbol = format!("_ZN{}", "1aI".repeat(20_000));
        assert!(function_name(&symbol).len() <= symbol.len());
    }
}
