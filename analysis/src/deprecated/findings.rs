//! Why a profile is empty or misleading.

use super::profile::Profile;
pub use crate::checks::missing_file;
pub use crate::finding::{Code, Finding, Level};

pub fn missing_lines(profile: &Profile) -> Option<Finding> {
    crate::checks::missing_lines(&profile.upgraded())
}
