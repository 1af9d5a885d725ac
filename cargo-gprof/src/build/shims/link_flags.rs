//! Takes out of a link what would strip the symbols, or fold functions that have one body.
//!
//! No later flag can undo these with every linker.

/// Every linker and compiler takes it, and does nothing more in a link.
const IDLE: &str = "-g";

/// Reads the words of one link in order, since a word's meaning depends on the one before.
#[derive(Default)]
pub struct LinkFlags {
    is_after_xlinker: bool,
    is_after_icf: bool,
}

impl LinkFlags {
    /// `word`, or one that stands in its place and spoils no profile.
    pub fn harmless(&mut self, word: &str) -> String {
        if std::mem::take(&mut self.is_after_xlinker) {
            return self.for_linker(word).to_owned();
        }
        self.is_after_xlinker = word == "-Xlinker";
        match word.strip_prefix("-Wl,") {
            Some(list) => {
                let flags: Vec<_> = list.split(',').map(|flag| self.for_linker(flag)).collect();
                format!("-Wl,{}", flags.join(","))
            }
            // rustc may call the linker itself. A compiler has its own `-S` and `-x`.
            None if word == "-s" || word.starts_with("--") => self.for_linker(word).to_owned(),
            None => word.to_owned(),
        }
    }

    fn for_linker<'a>(&mut self, flag: &'a str) -> &'a str {
        let name = flag.strip_prefix("--").or(flag.strip_prefix('-'));
        let is_icf_mode = std::mem::replace(&mut self.is_after_icf, name == Some("icf"));
        match name {
            Some("s" | "S" | "x" | "strip-all" | "strip-debug" | "discard-all") => IDLE,
            Some("icf=all" | "icf=safe") => "--icf=none",
            None if is_icf_mode => "none",
            _ => flag,
        }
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
