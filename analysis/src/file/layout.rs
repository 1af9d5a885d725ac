//! A target's pointer size and byte order.

use std::fmt;

/// How the target stores numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Layout {
    /// 4 or 8.
    pub pointer_bytes: usize,
    /// Whether the most significant byte comes first.
    pub big_endian: bool,
}

impl Layout {
    /// Every layout that a target can have.
    pub const ALL: [Self; 4] = [
        Self { pointer_bytes: 8, big_endian: false },
        Self { pointer_bytes: 4, big_endian: false },
        Self { pointer_bytes: 8, big_endian: true },
        Self { pointer_bytes: 4, big_endian: true },
    ];
}

impl fmt::Display for Layout {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let order = if self.big_endian { "big" } else { "little" };
        write!(formatter, "{}-bit {order}-endian", self.pointer_bytes * 8)
    }
}
