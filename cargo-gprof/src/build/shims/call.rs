//! What one call of a C or C++ compiler asks for.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::link_flags::LinkFlags;
use super::response_file;

/// Parts a compiler's own words from a call's arguments, on a wrapper's command line.
pub const SEPARATOR: &str = "--";

const SOURCE_EXTENSIONS: [&str; 13] =
    ["c", "cc", "cp", "cpp", "cxx", "c++", "C", "CPP", "i", "ii", "cppm", "ccm", "cxxm"];
const HEADER_EXTENSIONS: [&str; 5] = ["h", "hh", "hpp", "hxx", "H"];
/// Options whose value is the next word, which is therefore no input.
const VALUED: &str = "-o -x -I -L -l -D -U -B -T -u -z -e -MF -MT -MQ -include -include-pch \
    -imacros -isystem -iquote -idirafter -isysroot -iprefix --sysroot -target -specs --config \
    -Xlinker -Xclang -Xassembler -Xpreprocessor -mllvm --param -dumpbase -dumpdir -aux-info";
/// With one of these, it stops before the link.
const NO_LINK: [&str; 4] = ["-c", "-S", "-r", "--precompile"];
/// With one of these, the compiler makes no code.
const QUESTIONS: [&str; 7] = ["-E", "-M", "-MM", "-fsyntax-only", "-###", "--version", "--help"];

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Step {
    /// C or C++ becomes an object, assembly or a precompiled header.
    Compile,
    LinkLibrary,
    LinkProgram,
    /// A question, or the assembler's work. Clang warns that `-pg` is of no use to these.
    Other,
}

pub struct Call {
    /// With any launcher and flags of its own, as in `ccache gcc -m32`.
    pub compiler: Vec<OsString>,
    pub arguments: Vec<OsString>,
    /// The arguments, with what each `@file` holds in its place.
    expanded: Vec<OsString>,
    /// Each with its value, if that is a word of its own. The compiler's own come first.
    options: Vec<(String, Option<OsString>)>,
    sources: Vec<PathBuf>,
    other_inputs: Vec<PathBuf>,
}

impl Call {
    /// `words` is the compiler, [`SEPARATOR`] and the arguments.
    pub fn read(words: &[OsString]) -> Self {
        let mut parts = words.splitn(2, |word| word == SEPARATOR).map(<[_]>::to_vec);
        let (compiler, arguments) = (parts.next(), parts.next());
        let (compiler, arguments) = (compiler.unwrap_or_default(), arguments.unwrap_or_default());
        let expanded = expand(&arguments);
        let inputs_unmarked = without_end_of_options(&expanded);
        let (mut options, mut sources, mut other_inputs) = (Vec::new(), Vec::new(), Vec::new());
        let own_flags = compiler.iter().skip_while(|word| !is_option(word));
        let mut words = own_flags.chain(&inputs_unmarked);
        let mut language = String::from("none");
        while let Some(word) = words.next() {
            if !is_option(word) {
                let kind =
                    if is_source(word, &language) { &mut sources } else { &mut other_inputs };
                kind.push(PathBuf::from(word));
                continue;
            }
            let name = word.to_string_lossy().into_owned();
            let value = takes_value(word).then(|| words.next().cloned()).flatten();
            if let Some(joined) = name.strip_prefix("-x") {
                language = value.as_ref().map_or(joined.into(), |word| word.display().to_string());
            }
            options.push((name, value));
        }
        Self { compiler, arguments, expanded, options, sources, other_inputs }
    }

    pub fn step(&self) -> Step {
        let is_question = self.options.iter().any(|(name, _)| {
            QUESTIONS.contains(&&**name) || name.trim_start_matches('-').starts_with("print-")
        });
        let is_header = |file: &PathBuf| has_extension(file, &HEADER_EXTENSIONS);
        let has_only_headers = self.other_inputs.is_empty() && self.sources.iter().all(is_header);
        if is_question || self.inputs().next().is_none() {
            Step::Other
        } else if NO_LINK.iter().any(|option| self.has(option)) || has_only_headers {
            if self.sources.is_empty() { Step::Other } else { Step::Compile }
        } else if self.has("-shared") || self.has("--shared") {
            Step::LinkLibrary
        } else {
            Step::LinkProgram
        }
    }

    pub fn has(&self, option: &str) -> bool {
        self.options.iter().any(|(name, _)| name == option)
    }

    /// What each `-L dir` or `-Ldir` gives, for `-L`.
    pub fn values(&self, option: &str) -> impl Iterator<Item = &OsStr> {
        self.options.iter().filter_map(move |(name, value)| match name.strip_prefix(option)? {
            "" => value.as_deref(),
            joined => Some(joined.as_ref()),
        })
    }

    /// The C and C++ files. `-` is stdin.
    pub fn sources(&self) -> &[PathBuf] {
        &self.sources
    }

    pub fn inputs(&self) -> impl Iterator<Item = &Path> {
        self.sources.iter().chain(&self.other_inputs).map(PathBuf::as_path)
    }

    pub fn outputs(&self) -> Vec<PathBuf> {
        let object = |input: &Path| Some(Path::new(input.file_name()?).with_extension("o"));
        match self.values("-o").last() {
            Some(named) => vec![named.into()],
            None if self.has("-c") => self.inputs().filter_map(object).collect(),
            None if self.step() == Step::Other => Vec::new(),
            None => vec!["a.out".into()],
        }
    }

    /// The compiler, with those of the arguments that choose its machine and C library.
    pub fn configured_compiler(&self) -> Vec<OsString> {
        let program = self.compiler.iter().take_while(|word| !is_option(word)).cloned();
        let chooses = |name: &str| {
            let starts =
                ["-m", "-target", "--target", "--sysroot", "-specs", "--specs", "--config"];
            starts.iter().any(|start| name.starts_with(start))
        };
        let options = self.options.iter().filter(|(name, _)| chooses(name));
        let words = options.flat_map(|(name, value)| [Some(name.into()), value.clone()]);
        program.chain(words.flatten()).collect()
    }

    /// The arguments, less what would make the linker spoil a profile, in a form that options may
    /// follow. They last as long as `link`.
    pub fn harmless_arguments(&self, link: &mut LinkFlags) -> Vec<OsString> {
        let harmless =
            without_end_of_options(&self.expanded).into_iter().map(|word| match word.to_str() {
                Some(word) => link.harmless(word).into(),
                None => word,
            });
        let harmless: Vec<OsString> = harmless.collect();
        if harmless == self.expanded { self.arguments.clone() } else { harmless }
    }
}

fn expand(words: &[OsString]) -> Vec<OsString> {
    let expanded = |word: &OsString| match word.to_str().and_then(response_file::read) {
        Some(words) => words.into_iter().map(OsString::from).collect(),
        None => vec![word.clone()],
    };
    words.iter().flat_map(expanded).collect()
}

/// Clang takes all that follows `--` for inputs, our flags too. This says the same without it.
fn without_end_of_options(words: &[OsString]) -> Vec<OsString> {
    let is_end = |&at: &usize| words[at] == "--" && (at == 0 || !takes_value(&words[at - 1]));
    let Some(end) = (0..words.len()).find(is_end) else { return words.to_vec() };
    let input = |word: &OsString| match is_option(word) {
        true => Path::new(".").join(word).into(),
        false => word.clone(),
    };
    words[..end].iter().cloned().chain(words[end + 1..].iter().map(input)).collect()
}

fn takes_value(option: &OsStr) -> bool {
    VALUED.split(' ').any(|valued| valued == option)
}

fn is_option(word: &OsStr) -> bool {
    word.as_encoded_bytes().starts_with(b"-") && word != "-"
}

/// `language` is what the last `-x` gave.
fn is_source(file: &OsStr, language: &str) -> bool {
    let lists = [&SOURCE_EXTENSIONS[..], &HEADER_EXTENSIONS];
    language.starts_with('c')
        || (language == "none" && lists.iter().any(|list| has_extension(file.as_ref(), list)))
}

fn has_extension(file: &Path, extensions: &[&str]) -> bool {
    file.extension().is_some_and(|found| extensions.iter().any(|extension| found == *extension))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn call(line: &str) -> Call {
        Call::read(&line.split(' ').map(OsString::from).collect::<Vec<_>>())
    }

    #[test]
    fn each_kind_of_call_is_told_apart() {
        for (step, lines) in [
            (Step::Compile, &["-c a.c", "-o a.o -c a.cpp", "-xc -c -", "a.h", "-MD -S a.c"][..]),
            (Step::LinkLibrary, &["-shared a.c", "-shared a.o"]),
            (Step::LinkProgram, &["gen.c -o gen", "a.o -include a.h", "a.c a.h", "start.S"]),
            (Step::Other, &["-E a.c", "-v", "-c vm.S -include a.h", "-r a.o", "-MM a.c"]),
            (Step::Other, &["-x assembler -c a.c", "a.o -print-search-dirs", "-o a.c"]),
        ] {
            for line in lines {
                assert_eq!(call(&format!("cc -- {line}")).step(), step, "{line}");
            }
        }
    }

    #[test]
    fn only_what_chooses_the_machine_configures_the_compiler() {
        let call = call("ccache clang -m32 -DX -- -O2 -target bpf -c a.c --sysroot=/sdk");
        let words = call.configured_compiler().join(" ".as_ref());
        assert_eq!(words, "ccache clang -m32 -target bpf --sysroot=/sdk");
    }
}
