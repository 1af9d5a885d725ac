//! The part of a run inside slow calls.

use crate::costs::View;
use crate::symbols::symbolized::Symbolized;

/// Without the calls and the time spent counting them, which are not kept by timed call. `None` if
/// `view` keeps all.
pub(super) fn narrowed(whole: &Symbolized, view: &View) -> Option<Symbolized> {
    let least = view.slow_calls()?;
    let mut part = whole.clone();
    part.sums = whole.sums.filtered(|key| key.call.is_some_and(|call| call.class >= least));
    part.calls.clear();
    part.sampling.recorder_seconds = 0.0;
    Some(part)
}
