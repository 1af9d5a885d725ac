//! Takes the names of C++20 modules out of a symbol, which `cpp_demangle` can then read.
//!
//! `W3lib` stands before each name that is attached to the module `lib`. It also takes one of the
//! numbers by which a symbol refers back to its earlier parts, and only a parser can tell which. So
//! each number is tried: without the module, the right one refers to the name that followed it.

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

/// A symbol with some of its modules taken out.
#[derive(Clone)]
struct Spelling<'a> {
    tokens: Vec<Token<'a>>,
    /// The number that each of those was taken to have, and the identifier that followed it.
    guesses: Vec<(u64, &'a str)>,
}

/// `None` for a symbol that names no module. `read` demangles one that has none.
pub fn without_modules(symbol: &str, read: impl Fn(&str) -> Option<String>) -> Option<String> {
    let tokens = tokens(symbol);
    let modules = tokens.iter().filter(|&&token| token == Token::Module).count();
    let mut spellings = vec![Spelling { tokens, guesses: Vec::new() }];
    for _ in 0..modules {
        let fewer = spellings.iter().flat_map(Spelling::without_first_module);
        spellings = fewer.take(MOST_SPELLINGS).collect();
    }
    // As one more parameter, a number shows what it refers to.
    let holds = |symbol: &str, &(number, name): &(u64, &str)| {
        let shown = read(&format!("{symbol}{}", spelled(&[Token::Substitution(number)])));
        let last = shown.as_deref().and_then(|it| it.rsplit_once(')')?.0.rsplit([' ', ':']).next());
        last == Some(name)
    };
    spellings.iter().filter(|_| modules > 0).find_map(|Spelling { tokens, guesses }| {
        Some(spelled(tokens)).filter(|symbol| guesses.iter().all(|guess| holds(symbol, guess)))
    })
}

impl<'a> Spelling<'a> {
    fn without_first_module(&self) -> impl Iterator<Item = Self> {
        let place = self.tokens.iter().position(|&it| it == Token::Module).unwrap_or_default();
        let (before, after) = (&self.tokens[..place], &self.tokens[place + 1..]);
        let identifier = |token: &Token<'a>| match token {
            Token::Name(name) => Some(name.trim_start_matches(|it: char| it.is_ascii_digit())),
            _ => None,
        };
        // In the function's own name, only its namespaces come before it.
        let is_start = |it| matches!(it, &Token::Name(_) | Token::Other("N" | "K" | "_" | "Z"));
        let is_own = before.iter().all(is_start)
            && (before.contains(&Token::Other("N"))
                || before.iter().find_map(identifier).is_none());
        let namespaces = before.iter().filter_map(identifier).count() as u64;
        let numbers = if is_own { namespaces..=namespaces } else { 0..=place as u64 };
        let name = after.iter().find_map(identifier).filter(|_| !is_own);
        numbers.map(move |module| {
            let renumbered = after.iter().filter_map(|&token| match token {
                Token::Substitution(number) if number == module => None,
                Token::Substitution(number) if number > module => {
                    Some(Token::Substitution(number - 1))
                }
                token => Some(token),
            });
            let tokens = before.iter().copied().chain(renumbered).collect();
            let guesses = self.guesses.iter().copied().chain(name.map(|name| (module, name)));
            Self { tokens, guesses: guesses.collect() }
        })
    }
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
