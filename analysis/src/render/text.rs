//! How figures and the user's own text are shown to a person.

use std::borrow::Cow;

use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

/// `text` with control characters spelled out, so that a name cannot steer a terminal or break a line.
pub fn printable(text: &str) -> Cow<'_, str> {
    if !text.contains(is_unprintable) {
        return Cow::Borrowed(text);
    }
    let mut shown = String::with_capacity(text.len() + 8);
    for character in text.chars() {
        if is_unprintable(character) {
            shown.extend(character.escape_default());
        } else {
            shown.push(character);
        }
    }
    Cow::Owned(shown)
}

pub(crate) fn is_unprintable(character: char) -> bool {
    let reorders_text = matches!(character, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    let breaks_readers = matches!(character, '\u{2028}' | '\u{2029}' | '\u{fffe}' | '\u{ffff}');
    character.is_control() || reorders_text || breaks_readers
}

/// A count in full, grouped by commas.
pub fn grouped(count: u64) -> String {
    let digits = count.to_string();
    let mut text = String::with_capacity(digits.len() * 4 / 3);
    for (index, digit) in digits.chars().enumerate() {
        if index > 0 && (digits.len() - index).is_multiple_of(3) {
            text.push(',');
        }
        text.push(digit);
    }
    text
}

/// "1 call", "1,024 calls".
pub fn counted(count: u64, noun: &str) -> String {
    format!("{} {noun}{}", grouped(count), if count == 1 { "" } else { "s" })
}

/// A command that can be pasted into a shell.
pub fn shell_command<S: AsRef<str>>(words: impl IntoIterator<Item = S>) -> String {
    let quoter = shlex::Quoter::new().allow_nul(true);
    let quote = |word: S| quoter.quote(word.as_ref()).unwrap_or_default().into_owned();
    words.into_iter().map(quote).collect::<Vec<_>>().join(" ")
}

/// `text` in at most `room` columns, with its middle cut out.
pub(crate) fn elided(text: &str, room: usize) -> String {
    if text.width() <= room {
        return text.to_owned();
    }
    let head: String = within(text.chars(), room.saturating_sub(1) / 3).collect();
    let tail = tail(text, room.saturating_sub(1 + head.width()));
    format!("{head}…{tail}")
}

/// The end of `text` that fits in `room` columns.
pub(crate) fn tail(text: &str, room: usize) -> &str {
    &text[text.len() - within(text.chars().rev(), room).map(char::len_utf8).sum::<usize>()..]
}

pub(crate) fn within(
    characters: impl Iterator<Item = char>,
    room: usize,
) -> impl Iterator<Item = char> {
    characters.scan(0, move |used, character| {
        *used += character.width().unwrap_or(0);
        (*used <= room).then_some(character)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn counts_are_grouped_by_thousands() {
        assert_eq!([0, 999, 1_000, 20_000_000].map(grouped), ["0", "999", "1,000", "20,000,000"]);
    }

    #[test]
    fn escapes_and_line_breaks_are_spelled_out() {
        assert_eq!(printable("é\x1b[2J\n"), "é\\u{1b}[2J\\n");
    }

    #[test]
    fn a_command_splits_back_into_its_words() {
        let words = ["./my app", "it's", "$HOME;", ""];
        assert_eq!(shlex::split(&shell_command(words)).unwrap(), words);
    }
}
