//! Times on the command line: with a unit, or a bare number of seconds as `sleep` takes it.

use std::time::Duration;

fn parse(text: &str) -> Option<Duration> {
    let seconds = text.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    seconds.or_else(|| humantime::parse_duration(text).ok())
}

/// A time since the start, which may be zero.
pub fn moment(text: &str) -> Result<Duration, &'static str> {
    parse(text).ok_or("expected a time such as 500ms, 10s or 2m")
}

pub fn length(text: &str) -> Result<Duration, &'static str> {
    let length = parse(text).filter(|length| !length.is_zero());
    length.ok_or("expected a time above zero, such as 500ms, 10s or 2m")
}
