//! The `@file` arguments of compilers and linkers, in the syntax that GNU's and LLVM's share.

use std::io::{self, Write};
use std::path::Path;
use std::{fs, mem};

use tempfile::NamedTempFile;

/// Response files may name each other, even in a circle.
const DEEPEST: usize = 8;

/// The words that `word` stands for, if it is `@` and a file that can be read.
pub fn read(word: &str) -> Option<Vec<String>> {
    read_nested(word, DEEPEST)
}

/// A response file that holds `words`.
pub fn write(words: &[String]) -> io::Result<NamedTempFile> {
    let quoted =
        |word: &String| format!("\"{}\"\n", word.replace('\\', r"\\").replace('"', "\\\""));
    let mut file = NamedTempFile::new()?;
    file.write_all(words.iter().map(quoted).collect::<String>().as_bytes())?;
    Ok(file)
}

fn read_nested(word: &str, depth: usize) -> Option<Vec<String>> {
    let file = word.strip_prefix('@').filter(|file| Path::new(file).is_file())?;
    let (words, depth) = (split(&fs::read_to_string(file).ok()?), depth.checked_sub(1)?);
    Some(words.into_iter().flat_map(|it| read_nested(&it, depth).unwrap_or(vec![it])).collect())
}

/// Unlike a shell's syntax, it has no comments, and a backslash escapes in any quotes.
fn split(text: &str) -> Vec<String> {
    let (mut words, mut word, mut quote) = (Vec::new(), None::<String>, None);
    let mut characters = text.trim_start_matches('\u{feff}').chars();
    while let Some(character) = characters.next() {
        match character {
            '\\' => word.get_or_insert_default().extend(characters.next()),
            _ if quote == Some(character) => quote = None,
            '"' | '\'' if quote.is_none() => {
                (quote, _) = (Some(character), word.get_or_insert_default())
            }
            _ if quote.is_none() && character.is_ascii_whitespace() => {
                words.extend(mem::take(&mut word))
            }
            _ => word.get_or_insert_default().push(character),
        }
    }
    words.extend(word);
    words
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn words_survive_a_copy() {
        let words = split("-s\r\n'a b'\"c\" #d 'it\\'s' \"\" e\\\\\\\"");
        assert_eq!(words, ["-s", "a bc", "#d", "it's", "", "e\\\""]);
        let copy = write(&words).unwrap();
        assert_eq!(read(&format!("@{}", copy.path().display())), Some(words));
    }
}
