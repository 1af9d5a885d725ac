//! What a baseline keeps of the calls that may differ between runs. The gate finds them.

use std::ops::Add;

use serde::{Deserialize, Serialize};

/// What makes a count nondeterministic.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Cause {
    /// Who waits, spins, wakes and polls.
    Timing,
    /// Which keys collide.
    Hashing,
    /// How many comparisons it takes to order items that came from either.
    Order,
    /// What an allocator has in its caches.
    Allocator,
    /// Which thread's buffers grow, and which thread drops a value.
    Upkeep,
    /// Any of the others may be behind a call from prebuilt code.
    Untraced,
}

/// Those of a function's calls that are nondeterministic.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct VariableCalls {
    /// The weightiest one.
    pub cause: Cause,
    pub calls: u64,
    /// How many of them another run of the same code may lack. The first release did not tell.
    #[serde(default)]
    pub bound: Option<u64>,
    /// Of all the function's calls, those that own code makes itself.
    #[serde(default)]
    pub requested: u64,
}

impl Add for VariableCalls {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self {
            cause: if other.bound > self.bound { other.cause } else { self.cause },
            calls: self.calls.saturating_add(other.calls),
            requested: self.requested.saturating_add(other.requested),
            bound: self.bound.zip(other.bound).map(|(one, other)| one.saturating_add(other)),
        }
    }
}
