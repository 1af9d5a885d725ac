//! The function that instrumentation (`-pg`) makes every other function call on entry.

/// Where in a function the hook is called.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Hook {
    /// After the prologue.
    Mcount,
    /// First of all.
    Fentry,
}

impl Hook {
    /// Where the linked runtime has its hooks, in the program itself. Stripping leaves it.
    pub const SECTION: &str = ".gprof.hooks";

    /// The hook that `symbol` names on any architecture, with or without a version.
    pub fn named(symbol: &[u8]) -> Option<Self> {
        match symbol.split(|&byte| byte == b'@').next()? {
            b"mcount" | b"_mcount" | b"__mcount" | b"__gnu_mcount_nc" => Some(Self::Mcount),
            b"__fentry__" => Some(Self::Fentry),
            _ => None,
        }
    }
}
