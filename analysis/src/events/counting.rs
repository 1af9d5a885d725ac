//! By which of its two paths the recorder counted a file's calls. Both give the same counts.

/// How the calls into one executable or library were counted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CountedBy {
    /// The fast path.
    Stubs {
        /// The call sites that got hot, and a stub of their own.
        sites: u64,
        /// The functions whose calls stubs can count.
        functions: u64,
        /// How many of those call `mcount`, so that no site's stub can lead to them.
        late_hooks: u64,
        /// The calls that stubs counted without the hook.
        calls: u64,
    },
    /// The hook alone.
    Hook(Obstacle),
}

/// Why a file's calls could not take the fast path.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Obstacle {
    /// The user asked for that.
    TurnedOff,
    /// The code is not x86-64.
    Architecture,
    /// A sanitizer has its own ideas of what may be mapped where.
    Sanitizer,
    /// There are more megabytes of code than this limit.
    TooMuchCode(u64),
    /// The file is stripped, or calls the hook in a way that we do not know.
    NothingRecognised,
    /// The system refuses executable mappings (W^X).
    NoExecutableMemory,
    /// The code in memory is not what the file holds.
    ChangedCode,
    /// Addresses or shared memory are short, or too many files have stubs already.
    NoRoom,
}
