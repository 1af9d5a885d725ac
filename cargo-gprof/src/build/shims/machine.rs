//! Whether code is for a machine on which `-pg` works, and for which.

use std::ffi::OsString;

use serde::{Deserialize, Serialize};

/// A kind of processor under Linux with a runtime for `-pg`, by one name for all the spellings of its triples.
#[derive(Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Machine(String);

impl Machine {
    /// `None` for another system. `flags` are the compiler's, as gcc's triple ignores `-m32`.
    pub fn of(triple: &str, flags: &[OsString]) -> Option<Self> {
        let names_other_libc = ["android", "uclibc"].iter().any(|libc| triple.contains(libc));
        let flags: Vec<_> = flags.iter().map(|flag| flag.to_string_lossy()).collect();
        let is_musl =
            triple.contains("musl") || flags.iter().any(|flag| flag.ends_with("musl-gcc.specs"));
        if !triple.contains("-linux") || names_other_libc {
            return None;
        }
        let width = flags.iter().rfind(|flag| ["-m16", "-m32", "-m64"].contains(&&***flag));
        let processor = triple.split('-').next()?;
        let letters = processor.split(|letter: char| letter.is_ascii_digit()).next()?;
        let name = match (letters, width.map(|flag| &**flag)) {
            (_, Some("-m16")) => return None,
            ("x" | "amd" | "i", Some("-m32")) | ("i", None) => "i386",
            ("x" | "amd" | "i", _) => "x86_64",
            _ if processor == "arm64" => "aarch",
            _ if letters.starts_with("arm") || letters.starts_with("thumb") => "arm",
            ("ppc", _) => "powerpc",
            _ => letters,
        };
        // Only glibc has a runtime for the others.
        (!is_musl || ["x86_64", "aarch", "arm"].contains(&name)).then(|| Self(name.to_owned()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rusts_and_the_compilers_triples_for_one_machine_agree() {
        for (rusts, compilers, flag) in [
            ("x86_64-unknown-linux-gnu", "x86_64-redhat-linux", "-O2"),
            ("x86_64-unknown-linux-musl", "x86_64-alpine-linux-musl", "-O2"),
            ("i686-unknown-linux-gnu", "x86_64-linux-gnu", "-m32"),
            ("thumbv7neon-unknown-linux-gnueabihf", "arm-linux-gnueabihf", "-mthumb"),
            ("riscv64gc-unknown-linux-gnu", "riscv64-linux-gnu", "-O2"),
            ("powerpc64le-unknown-linux-gnu", "ppc64le-suse-linux", "-m64"),
        ] {
            let machine = Machine::of(rusts, &[]);
            assert!(machine.is_some() && machine == Machine::of(compilers, &[flag.into()]));
        }
        assert_ne!(Machine::of("i686-linux-gnu", &[]), Machine::of("x86_64-linux-gnu", &[]));
        for other in ["bpf", "wasm32-wasi", "arm-none-eabi", "riscv64-linux-musl"] {
            assert_eq!(Machine::of(other, &[]), None);
        }
    }
}
