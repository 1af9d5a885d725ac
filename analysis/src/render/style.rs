//! The few styles of text for a terminal.

use anstyle::{AnsiColor, Style};

/// The terminal's own style.
pub const PLAIN: Style = Style::new();
/// For titles.
pub const STRONG: Style = Style::new().bold();
/// For small print.
pub const FAINT: Style = Style::new().dimmed();
/// For what got better.
pub const GOOD: Style = AnsiColor::Green.on_default();
/// For what got worse.
pub const BAD: Style = AnsiColor::Red.on_default();
/// For warnings.
pub const WARM: Style = AnsiColor::Yellow.on_default();
/// For notes and help.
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
