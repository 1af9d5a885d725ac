//! The colours of flames, which tell Rust from C.

use crate::costs::{Function, Profile};

pub(crate) type Rgb = [u8; 3];

/// The ends of a range of shades. Black text can be read on all of them.
type Shades = [Rgb; 2];
const RUST: Shades = [[250, 128, 96], [255, 170, 134]];
const OTHER_LANGUAGE: Shades = [[250, 190, 70], [255, 220, 120]];
const NO_SOURCE: Shades = [[196, 192, 186], [220, 216, 210]];

/// For the root, a process or a thread.
pub(crate) const GROUP: Rgb = NO_SOURCE[1];

/// A name has one shade wherever it stands, so that the eye can find it again.
pub(crate) fn flame(profile: &Profile, function: &Function) -> Rgb {
    let [dark, light] = match function.location {
        Some(location) if profile.sources[location.source].name.ends_with(".rs") => RUST,
        Some(_) => OTHER_LANGUAGE,
        None => NO_SOURCE,
    };
    mixed(dark, light, f64::from(crc32fast::hash(function.name.as_bytes()) as u8) / 255.0)
}

/// The colour that lies `part` of the way from one to the other.
pub(crate) fn mixed(from: Rgb, to: Rgb, part: f64) -> Rgb {
    [0, 1, 2]
        .map(|at| (f64::from(from[at]) * (1.0 - part) + f64::from(to[at]) * part).round() as u8)
}

/// `#fa8060`.
pub(crate) fn hex([red, green, blue]: Rgb) -> String {
    format!("#{red:02x}{green:02x}{blue:02x}")
}
