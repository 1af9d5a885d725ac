//! Takes out of a link what would strip the symbols, or fold functions that have one body.
//!
//! No later flag can undo these with every linker.

use tempfile::NamedTempFile;

use super::response_file;

/// Every linker and compiler takes it, and does nothing more in a link.
const IDLE: &str = "-g";

/// Reads the words of one link in order, since a word's meaning depends on the one before.
#[derive(Default)]
pub struct LinkFlags {
    is_after_xlinker: bool,
    is_after_icf: bool,
    /// The harmless copies of response files, which must outlast the link.
    copies: Vec<NamedTempFile>,
}

impl LinkFlags {
    /// `word`, or one that stands in its place and spoils no profile.
    pub fn harmless(&mut self, word: &str) -> String {
        if let Some(copy) = self.copy_of(word, Self::harmless) {
            return copy;
        }
        if std::mem::take(&mut self.is_after_xlinker) {
            return self.for_linker(word);
        }
        self.is_after_xlinker = word == "-Xlinker" || word == "--for-linker";
        if let Some(list) = word.strip_prefix("-Wl,") {
            let flags: Vec<_> = list.split(',').map(|flag| self.for_linker(flag)).collect();
            format!("-Wl,{}", flags.join(","))
        } else if let Some(flag) = word.strip_prefix("--for-linker=") {
            format!("--for-linker={}", self.for_linker(flag))
        } else if word == "-s" || word.starts_with("--") {
            // rustc may call the linker itself. A compiler has its own `-S` and `-x`.
            self.for_linker(word)
        } else {
            word.to_owned()
        }
    }

    fn for_linker(&mut self, flag: &str) -> String {
        if let Some(copy) = self.copy_of(flag, Self::for_linker) {
            return copy;
        }
        let name = flag.strip_prefix("--").or(flag.strip_prefix('-'));
        let is_icf_mode = std::mem::replace(&mut self.is_after_icf, name == Some("icf"));
        let harmless = match name {
            Some("s" | "S" | "x" | "strip-all" | "strip-debug" | "discard-all") => IDLE,
            Some("icf=all" | "icf=safe") => "--icf=none",
            None if is_icf_mode => "none",
            _ => flag,
        };
        harmless.to_owned()
    }

    /// If `word` names a response file: the same, or a copy if `harmless` changes one of its words.
    fn copy_of(&mut self, word: &str, harmless: fn(&mut Self, &str) -> String) -> Option<String> {
        let given = response_file::read(word)?;
        // One that still names a file is part of a circle, which the tool will report.
        let mut each = |word: &String| match word.starts_with('@') {
            true => word.clone(),
            false => harmless(self, word),
        };
        let kept = Vec::from_iter(given.iter().map(&mut each));
        let Some(Ok(copy)) = (kept != given).then(|| response_file::write(&kept)) else {
            return Some(word.to_owned());
        };
        let word = format!("@{}", copy.path().display());
        self.copies.push(copy);
        Some(word)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn stripping_and_folding_go_in_every_spelling_and_the_rest_stays() {
        for (given, kept) in [
            ("-s -Wl,--gc-sections,--icf=all,-s", "-g -Wl,--gc-sections,--icf=none,-g"),
            ("-Xlinker -S -S -x c", "-Xlinker -g -S -x c"),
            ("-Xlinker --icf -Xlinker safe all", "-Xlinker --icf -Xlinker none all"),
            ("-Wl,--icf,all,-strip-all,-soname,s", "-Wl,--icf,none,-g,-soname,s"),
        ] {
            let mut flags = LinkFlags::default();
            let words: Vec<_> = given.split(' ').map(|word| flags.harmless(word)).collect();
            assert_eq!(words.join(" "), kept);
        }
    }
}
