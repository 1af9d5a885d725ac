//! Wraps sentences that hold commands, so that the commands can still be pasted.

use unicode_width::UnicodeWidthStr;

use super::text::printable;

/// What continues a command on the next line.
const CONTINUATION: &str = " \\";

/// Where a sentence stands on the screen.
#[derive(Clone, Copy)]
pub(crate) struct Margins {
    /// The columns before its first word.
    pub first: usize,
    /// The indent of its other lines.
    pub rest: usize,
    pub width: Option<usize>,
}

/// `sentence` with line breaks for some of its spaces. Nothing is cut, so a long word may stick out.
/// A command, which stands in backticks, is broken only if no line has room for it.
pub(crate) fn hanging(sentence: &str, Margins { first, rest, width }: Margins) -> String {
    let (sentence, width) = (printable(sentence), width.unwrap_or(usize::MAX));
    let (mut text, mut used) = (String::new(), first);
    let mut put = |word: &str, break_mark: &str, spare: usize| {
        if !text.is_empty() && used + 1 + word.width() + spare > width {
            text += &format!("{break_mark}\n{:rest$}", "");
            used = rest;
        } else if !text.is_empty() {
            text.push(' ');
            used += 1;
        }
        text += word;
        used += word.width();
    };
    for phrase in phrases(&sentence) {
        if rest + phrase.width() <= width {
            put(phrase, "", 0);
            continue;
        }
        for (index, word) in words(phrase, &['\'', '"']).enumerate() {
            put(word, if index == 0 { "" } else { CONTINUATION }, CONTINUATION.len());
        }
    }
    text
}

/// The words of a sentence, of which a command is one.
pub(super) fn phrases(sentence: &str) -> impl Iterator<Item = &str> {
    words(sentence, &['`'])
}

/// Splits at the spaces that no pair of `quotes` encloses.
fn words<'a>(text: &'a str, quotes: &'a [char]) -> impl Iterator<Item = &'a str> {
    let (mut open, mut is_escaped) = (None, false);
    text.split(move |character| {
        match open {
            _ if std::mem::take(&mut is_escaped) => {}
            Some('"') if character == '\\' => is_escaped = true,
            Some(quote) if character == quote => open = None,
            None if quotes.contains(&character) => open = Some(character),
            _ => {}
        }
        open.is_none() && character == ' '
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::render::text::shell_command;

    const MARGINS: Margins = Margins { first: 6, rest: 2, width: Some(30) };

    #[test]
    fn a_command_that_fits_a_line_stays_on_one() {
        assert_eq!(
            hanging("count them with `cargo gprof run --dev`, or don't", MARGINS),
            "count them with\n  `cargo gprof run --dev`, or\n  don't"
        );
    }

    #[test]
    fn a_long_command_is_continued_between_its_arguments() {
        let arguments = ["cargo", "gprof", "exec", "--", "./my app", "it's \"a b\" c", "x  y", "z"];
        let text = hanging(&format!("run `{}`", shell_command(arguments)), MARGINS);
        assert!(text.lines().count() > 1 && text.lines().all(|it| it.len() <= 30), "{text}");
        let command = text.split('`').nth(1).unwrap();
        assert!(command.lines().rev().skip(1).all(|line| line.ends_with(CONTINUATION)), "{text}");
        let mut pasted = shlex::split(command).unwrap();
        pasted.retain(|word| !word.is_empty());
        assert_eq!(pasted, arguments);
    }
}
