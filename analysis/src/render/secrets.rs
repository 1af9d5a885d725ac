//! Masks the secrets in a command line, since runs and reports get published.

use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;

use super::text::shell_command;
use crate::finding::Finding;

const MASK: &str = "***";

/// A name with a word that ends in one of these holds a secret, as `PGPASSWORD` does.
const ANYWHERE: [&str; 6] = ["password", "passwd", "passphrase", "secret", "apikey", "credential"];
/// These count only at a name's end: `--token-limit` and `--pass-through` hold none.
const AT_THE_END: &str = "pass pw pwd pin auth authorization bearer cookie credentials creds jwt \
    otp sig signature requirepass masterauth";
/// The kinds of `key` that are secret. `--sort-key` is not.
const KEYS: &str = "access account admin api app auth client encryption license master private \
    session shared signing subscription";
/// A name that ends in one of these says something about a secret, and does not hold it.
const ABOUT: &str = "file path dir stdin env fd length len name id type mode policy command cmd";
/// A name that starts with one of these is a switch, as `--no-password` is.
const SWITCHES: &str = "no ask prompt skip show use";
/// A value of this length under any other `key` is taken for a generated one.
const SHORTEST_KEY: usize = 16;
/// A shorter value of a variable may be in an argument by chance.
const SHORTEST_VARIABLE: usize = 8;

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("the pattern is valid")
}

/// The user and password of a URL, where people leave `@` and `/` unescaped, and the password in
/// `user:password@host:port`.
static CREDENTIALS: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"://([^\s/?]+)@|://([^\s/:@\[]*:[0-9]*[^0-9\s/][^\s@]*)@|:([^\s/:@]+)@[A-Za-z0-9.-]+(?:\(|:[0-9]+(?:[/\s]|$))",
    )
});
/// What may introduce a value: `name=`, `--name `, JSON's `"name": ` and a header's `Name: `.
static NAME: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r#"([A-Za-z0-9_.-]+)=|(?:^|\s)(-[A-Za-z0-9_.-]+)\s+|"([A-Za-z0-9_.-]+)"\s*:\s*|(?:^|['"])([A-Za-z0-9_-]+):\s+"#,
    )
});
/// One word of a shell line, or one value of a query.
static VALUE: LazyLock<Regex> =
    LazyLock::new(|| pattern(r#"^(?:'[^']*'|"(?:\\.|[^"\\])*"|\\.|[^\s'"`&;])*"#));
static JSON_STRING: LazyLock<Regex> = LazyLock::new(|| pattern(r#"^"((?:\\.|[^"\\])*)""#));

/// The words of a command, with `***` for each secret.
pub fn masked<S: AsRef<str>>(words: impl IntoIterator<Item = S>) -> Vec<String> {
    let (variables, mut before) = (secret_variables(), String::new());
    let mask = |word: S| {
        let word = word.as_ref();
        let option = std::mem::replace(&mut before, word.to_owned());
        let known = variables.iter().fold(word.to_owned(), |it, secret| it.replace(secret, MASK));
        masked_word(&option, &known)
    };
    words.into_iter().map(mask).collect()
}

/// A command to show, quoted for a shell.
pub fn masked_command<S: AsRef<str>>(words: impl IntoIterator<Item = S>) -> String {
    shell_command(masked(words))
}

/// The same for text of several words, such as a line of shell.
pub fn masked_line(line: &str) -> String {
    // Every pattern needs one of these, and most commands are spared making the patterns.
    if !line.contains(|letter: char| letter == ':' || letter == '=' || letter.is_whitespace()) {
        return line.to_owned();
    }
    let of_urls = CREDENTIALS.captures_iter(line).filter_map(|it| it.iter().flatten().nth(1));
    let mut secrets = Vec::from_iter(of_urls.map(|credentials| credentials.range()));
    let mut from = 0;
    while let Some(found) = NAME.captures_at(line, from)
        && let (Some(whole), Some(name)) = (found.get(0), found.iter().flatten().nth(1))
    {
        from = name.end();
        let value = value_at(line, name.start(), whole.end(), found.get(4).is_some());
        let is_option = found.get(2).is_some() && is_option(&line[value.clone()]);
        if !is_option && is_secret(name.as_str(), &line[value.clone()]) {
            secrets.push(value);
        }
    }
    secrets.sort_by_key(|secret| secret.start);
    let (mut shown, mut end) = (String::new(), 0);
    for secret in secrets {
        if secret.start >= end {
            shown.extend([&line[end..secret.start], MASK]);
        }
        end = end.max(secret.end);
    }
    shown + &line[end..]
}

/// For what an earlier release stored: its advice repeats the command.
pub(crate) fn mask_stored(command: &mut Vec<String>, findings: &mut [Finding]) {
    let shown = masked(&*command);
    if shown != std::mem::replace(command, shown.clone()) {
        findings.iter_mut().for_each(|finding| finding.help = masked_line(&finding.help));
    }
}

/// `before` is the word that it follows.
fn masked_word(before: &str, word: &str) -> String {
    let is_name = |name: &str| name.chars().all(|c| c.is_alphanumeric() || "_.-".contains(c));
    let takes_value = before.starts_with('-') && is_name(before) && !is_option(word);
    if takes_value && is_secret(before, word) {
        return MASK.to_owned();
    }
    let is_script = ["-c", "-ec", "-lc"].contains(&before) && !word.starts_with('-');
    let (name, value) = word.split_once('=').filter(|it| is_name(it.0)).unwrap_or(("", word));
    if !is_script && is_secret(name, value) {
        return format!("{name}={MASK}");
    }
    let option = if name.is_empty() { before } else { name };
    match value.split_once(':') {
        // As curl takes them. A container's `--user 1000:1000` has none.
        Some((_, password))
            if ["-u", "--user", "--proxy-user"].contains(&option)
                && !password.starts_with('/')
                && password.parse::<u16>().is_err() =>
        {
            format!("{}{MASK}", &word[..word.len() - password.len()])
        }
        _ if is_script || name.is_empty() => masked_line(word),
        _ => format!("{name}={}", masked_line(value)),
    }
}

/// Where the value lies that starts at `start`, for the name that starts at `name`.
fn value_at(line: &str, name: usize, start: usize, is_header: bool) -> Range<usize> {
    let rest = &line[start..];
    let quote = line[..name].chars().next_back().filter(|&it| it == '\'' || it == '"');
    let is_json = line[..start].trim_end().ends_with(':') && !is_header;
    if let Some(text) = JSON_STRING.captures(rest).and_then(|it| it.get(1)).filter(|_| is_json) {
        return start + text.start()..start + text.end();
    }
    let length = match quote.and_then(|quote| rest.find(quote)) {
        _ if is_json => rest.find([',', '}']).unwrap_or(rest.len()),
        Some(length) => length,
        None if is_header => rest.len(),
        None => VALUE.find(rest).map_or(0, |value| value.end()),
    };
    start..start + length
}

/// A secret may start with a dash too, but is longer than a letter.
fn is_option(word: &str) -> bool {
    word.starts_with("--") || (word.starts_with('-') && word.len() <= 2)
}

fn is_secret(name: &str, value: &str) -> bool {
    let among = |list: &str, word: &str| list.split(' ').any(|it| it == word);
    let words = words_of(name);
    let Some((last, others)) = words.split_last() else { return false };
    if value.is_empty() || among(SWITCHES, &words[0]) || among(ABOUT, last) {
        return false;
    }
    let is_setting = value.parse::<bool>().is_ok() || value.parse::<u8>().is_ok();
    let is_generated = value.len() >= SHORTEST_KEY && !value.contains(['.', ' ', ',']);
    let is_secret_key = match last.strip_suffix("key") {
        Some("") => others.last().is_some_and(|kind| among(KEYS, kind)) || is_generated,
        kind => kind.is_some_and(|kind| among(KEYS, kind)),
    };
    words.iter().any(|word| ANYWHERE.iter().any(|secret| word.ends_with(secret)))
        || (!is_setting && (among(AT_THE_END, last) || last.ends_with("token") || is_secret_key))
}

/// `db`, `password` for `--db-password`, `DB_PASSWORD` and `dbPassword`.
fn words_of(name: &str) -> Vec<String> {
    let mut spaced = String::new();
    for character in name.chars() {
        if character.is_uppercase() && spaced.ends_with(char::is_lowercase) {
            spaced.push(' ');
        }
        spaced.push(character);
    }
    let words = spaced.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty());
    words.map(str::to_lowercase).collect()
}

/// With these, `-p "$DB_PASSWORD"` is known for a secret whatever the option is called.
fn secret_variables() -> Vec<String> {
    let variables = std::env::vars_os().filter_map(|(name, value)| {
        let (name, value) = (name.into_string().ok()?, value.into_string().ok()?);
        let is_telling = value.len() >= SHORTEST_VARIABLE && !value.starts_with('/');
        (is_telling && is_secret(&name, &value)).then_some(value)
    });
    let mut values = Vec::from_iter(variables);
    // One may be part of another.
    values.sort_by_key(|value| std::cmp::Reverse(value.len()));
    values
}

#[cfg(test)]
mod tests {
    use super::*;

    fn words(line: &str) -> Vec<String> {
        shlex::split(line).unwrap()
    }

    #[test]
    fn secrets_are_masked_in_each_spelling() {
        for (given, shown) in [
            ("'--password=two words' --token -Xy9 in", "--password=*** --token *** in"),
            (
                "-db.Password x --apiKey=x --secret-key-base x",
                "-db.Password *** --apiKey=*** --secret-key-base ***",
            ),
            ("PGPASSWORD=x AWS_ACCESS_KEY=x", "PGPASSWORD=*** AWS_ACCESS_KEY=***"),
            ("--key 0123456789abcdef01", "--key ***"),
            ("--db=postgres://user:p@ss@db/app", "--db=postgres://***@db/app"),
            ("redis://:a/b@one,https://token@two", "redis://***@one,https://***@two"),
            ("amqp://user:wh?y#@host", "amqp://***@host"),
            ("-x user:word@proxy:8080 -u me:word", "-x user:***@proxy:8080 -u me:***"),
            ("https://host/?a=1&access_token=x&b=2", "https://host/?a=1&access_token=***&b=2"),
            ("'host=db password=x user=me'", "'host=db password=*** user=me'"),
            ("-H 'Authorization: Bearer x'", "-H 'Authorization: ***'"),
            ("'--header=X-Api-Key: x'", "'--header=X-Api-Key: ***'"),
            (r#"'{"token": "x\"y", "n": 1}'"#, r#"'{"token": "***", "n": 1}'"#),
            (r#"--config 'registry.token="x y"'"#, "--config registry.token=***"),
            (
                r#"sh -c 'TOKEN=x app -v --password "a b" "--secret=c d" in'"#,
                r#"sh -c 'TOKEN=*** app -v --password *** "--secret=***" in'"#,
            ),
        ] {
            assert_eq!(masked(words(given)), words(shown));
            assert_eq!(masked(words(shown)), words(shown));
        }
    }

    #[test]
    fn other_arguments_are_kept() {
        for line in [
            "--password-file pw.txt --no-password in --password --verbose --token -v",
            "--max-tokens 4000 --token-limit=5000 --pass 2 --key=name --sort-key id --author me",
            "https://host:8080/a@b https://[::1]/@scope image:1@sha256:12ab me@host:dir",
            "--user 1000:1000 --auth=false password token lexer::token::parse --keyboard us",
        ] {
            assert_eq!(masked(words(line)), words(line));
        }
    }
}
