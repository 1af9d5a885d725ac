//! A C or C++ compiler, as a build names it.

use std::path::Path;

use crate::failure::{Failure, Result};

/// A compiler as `CC` gives it: `ccache gcc -m64`. Never empty.
#[derive(Clone, Debug, Hash, PartialEq, Eq)]
pub struct Compiler(Vec<String>);

impl Compiler {
    /// Splits `value` as `cc` does.
    pub fn parse(value: &str) -> Option<Self> {
        let words: Vec<String> = if Path::new(value.trim()).is_file() {
            vec![value.trim().to_owned()]
        } else {
            value.split_whitespace().map(str::to_owned).collect()
        };
        (!words.is_empty()).then_some(Self(words))
    }

    pub fn named(name: &str) -> Self {
        Self(vec![name.to_owned()])
    }

    pub fn at(path: &Path) -> Self {
        Self::named(&path.to_string_lossy())
    }

    /// The same from any folder.
    pub fn absolute(mut self) -> Self {
        for word in self.0.iter_mut().take_while(|word| !word.starts_with('-')) {
            if let (true, Ok(path)) = (word.contains('/'), std::path::absolute(&word)) {
                *word = path.to_string_lossy().into_owned();
            }
        }
        self
    }

    pub fn words(&self) -> &[String] {
        &self.0
    }

    /// The compiler itself, without a launcher before it or flags after it.
    pub fn program(&self) -> &Path {
        let programs = self.0.iter().take_while(|word| !word.starts_with('-'));
        Path::new(programs.last().unwrap_or(&self.0[0]))
    }

    /// Its name, if that is all it is, so that the `PATH` decides what runs.
    pub fn bare_name(&self) -> Option<&str> {
        match self.words() {
            [name] if !name.contains('/') => Some(name),
            _ => None,
        }
    }

    /// Debian's package for it.
    pub fn package(&self) -> String {
        match self.bare_name().and_then(|name| name.strip_suffix("-gcc")) {
            None => "build-essential".to_owned(),
            Some(prefix) if prefix.contains("musl") => "musl-tools".to_owned(),
            Some(prefix) => format!("gcc-{}", prefix.replace('_', "-")),
        }
    }

    /// Fails, with the way to get one, if it is not installed.
    pub fn require(&self, install: &str) -> Result<()> {
        let program = &self.0[0];
        which::which(program).map(drop).map_err(|_| {
            Failure::new(format_args!("no C compiler: `{program}` is not installed")).help(
                format_args!("install one with `sudo apt install {install}`, or name it in `CC`"),
            )
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_program_is_found_between_a_launcher_and_flags() {
        let compiler = Compiler::parse(" ccache /opt/gcc -isysroot /sdk ").unwrap();
        assert_eq!((compiler.program(), compiler.bare_name()), (Path::new("/opt/gcc"), None));
        assert_eq!(Compiler::parse("clang").unwrap().bare_name(), Some("clang"));
        assert_eq!(Compiler::parse(" "), None);
    }
}
