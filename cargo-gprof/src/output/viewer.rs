//! `--open`.

use std::path::Path;

use crate::console;

/// The report is already written, so a failure here is only a warning.
pub fn open(path: &Path) {
    // A relative path could be taken for a flag.
    let file = std::path::absolute(path).unwrap_or_else(|_| path.into());
    if let Err(reason) = opener::open_browser(file) {
        console::warning(format_args!(
            "cannot open {}: {reason}\nopen it yourself, or set BROWSER to a viewer",
            path.display()
        ));
    }
}
