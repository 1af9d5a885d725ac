//! Why a profile is empty or misleading, and what to do about it.

mod finding;

pub use finding::{Code, Finding, Level};
