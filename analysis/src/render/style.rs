//! The few styles of text for a terminal.

use anstyle::{AnsiColor, Style};

pub const PLAIN: Style = Style::new();
pub const STRONG: Style = Style::new().bold();
pub const FAINT: Style = Style::new().dimmed();
pub const GOOD: Style = AnsiColor::Green.on_default();
pub const BAD: Style = AnsiColor::Red.on_default();
pub const WARM: Style = AnsiColor::Yellow.on_default();
pub const NOTE: Style = AnsiColor::Cyan.on_default();

/// The style for a share of all the time.
pub fn heat(share: f64) -> Style {
    match share {
        0.2.. => BAD.bold(),
        0.05.. => WARM,
        0.0005.. => PLAIN,
        _ => FAINT,
    }
}
