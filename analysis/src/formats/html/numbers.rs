//! How the page's data writes numbers.

use serde::{Serialize, Serializer};

/// Written as text, since a script's numbers are not exact above 2^53.
pub(super) struct Count(pub Option<u64>);

/// Written to the nanosecond, and without a fraction where it has none.
#[derive(Clone, Copy)]
pub(super) struct Amount(pub f64);

impl Serialize for Count {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.0.map(|count| count.to_string()).serialize(serializer)
    }
}

impl Serialize for Amount {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self.0 as u64 {
            whole if whole as f64 == self.0 => whole.serialize(serializer),
            _ => ((self.0 * 1e9).round() / 1e9).serialize(serializer),
        }
    }
}
