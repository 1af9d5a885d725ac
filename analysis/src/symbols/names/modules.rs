//! Takes the names of C++20 modules out of a symbol, which `cpp_demangle` can then read.
//!
//! `W3lib` stands before each name that is attached to the module `lib`. It also takes one of the
//! numbers by which a symbol refers back to its earlier parts, and only a parser can tell which. So
//! there is a spelling for each number that it may have.

use std::sync::LazyLock;

use regex::Regex;

const MOST_SPELLINGS: usize = 256;

#[derive(Clone, Copy, PartialEq)]
enum Token<'a> {
    Module,
    /// `S_` is 0, `S0_` is 1.
    Substitution(u64),
    /// An identifier, after its length.
    Name(&'a str),
    Other(&'a str),
}

/// Nothing for a symbol that names no module.
pub fn spellings(symbol: &str) -> Vec<String> {
    let mut spellings = vec![tokens(symbol)];
    let modules = spellings[0].iter().filter(|&&token| token == Token::Module).count();
    for _ in 0..modules {
        let fewer = spellings.iter().flat_map(|tokens| without_first_module(tokens));
        spellings = fewer.take(MOST_SPELLINGS).collect();
    }
    spellings.iter().filter(|_| modules > 0).map(|tokens| spelled(tokens)).collect()
}

fn without_first_module<'a>(tokens: &[Token<'a>]) -> Vec<Vec<Token<'a>>> {
    let place = tokens.iter().position(|&token| token == Token::Module).unwrap_or_default();
    let (before, after) = (&tokens[..place], &tokens[place + 1..]);
    let is_name = |token: &Token| matches!(token, Token::Name(_));
    // In the function's own name, only its namespaces come before it.
    let is_own =
        before.iter().all(|it| is_name(it) || matches!(it, Token::Other("N" | "K" | "_" | "Z")));
    let namespaces = before.iter().filter(|it| is_name(it)).count() as u64;
    let numbers = if is_own { namespaces..=namespaces } else { 0..=place as u64 };
    let renumbered = |module: u64| {
        let mut kept = before.to_vec();
        for (at, &token) in after.iter().enumerate() {
            match token {
                // A name must follow, or this is not the module's number.
                Token::Substitution(number) if number == module => {
                    after.get(at + 1).filter(|it| is_name(it) || **it == Token::Module)?;
                }
                Token::Substitution(number) if number > module => {
                    kept.push(Token::Substitution(number - 1));
                }
                token => kept.push(token),
            }
        }
        Some(kept)
    };
    let mut spellings = Vec::from_iter(numbers.filter_map(renumbered));
    spellings.dedup();
    spellings
}

fn tokens(mut rest: &str) -> Vec<Token<'_>> {
    static NEXT: LazyLock<Regex> = LazyLock::new(|| {
        // Structors, template parameters, literals and arrays have digits that are no length.
        let pattern =
            r"^(?:(WP?)?([0-9]+)|S([0-9A-Z]*)_|[CD][0-5]|[TA][0-9]*_|L[a-z]n?[0-9]+E|(?s:.))";
        Regex::new(pattern).expect("a valid pattern")
    });
    let mut tokens = Vec::new();
    while let Some(found) = NEXT.captures(rest) {
        let length = found.get(2).and_then(|length| length.as_str().parse::<usize>().ok());
        let end = found[0].len().saturating_add(length.unwrap_or(0));
        let (text, after) = rest.split_at_checked(end).unwrap_or((rest, ""));
        tokens.push(match (found.get(1), length, found.get(3)) {
            (Some(_), ..) => Token::Module,
            (_, Some(_), _) => Token::Name(text),
            (.., Some(digits)) => Token::Substitution(
                u32::from_str_radix(digits.as_str(), 36).map_or(0, |it| u64::from(it) + 1),
            ),
            _ => Token::Other(text),
        });
        rest = after;
    }
    tokens
}

fn spelled(tokens: &[Token]) -> String {
    let spelled = tokens.iter().map(|token| match *token {
        Token::Module => String::new(),
        Token::Substitution(0) => "S_".to_owned(),
        Token::Substitution(number) => format!("S{}_", base_36(number - 1)),
        Token::Name(text) | Token::Other(text) => text.to_owned(),
    });
    spelled.collect()
}

fn base_36(number: u64) -> String {
    let digit = char::from_digit((number % 36) as u32, 36).unwrap_or_default().to_ascii_uppercase();
    if number < 36 { digit.into() } else { format!("{}{digit}", base_36(number / 36)) }
}
