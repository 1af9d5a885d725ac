//! The cells that the tables of functions share.

use super::figures;
use super::style::{FAINT, heat};
use super::table::Cell;
use crate::costs::{Function, Profile};

/// Whether it took time, or was counted and is not one of rustc's allocator shims.
pub(crate) fn has_figures(function: &Function) -> bool {
    function.total_amount > 0.0 || function.calls.is_some() && !is_allocator_shim(function)
}

/// rustc gives them a crate of their own.
pub(crate) fn is_allocator_shim(function: &Function) -> bool {
    function.name.starts_with("__rustc::")
}

pub(crate) fn share_cell(profile: &Profile, amount: f64) -> Cell {
    let share = profile.share(amount);
    Cell::new(figures::percent(share)).styled(heat(share))
}

pub(crate) fn amount_cell(profile: &Profile, amount: f64) -> Cell {
    let cell = Cell::new(figures::amount(profile, amount));
    if amount > 0.0 { cell } else { cell.styled(FAINT) }
}

pub(crate) fn name_cell(function: &Function) -> Cell {
    let cell = Cell::new(function.title());
    match (function.inlined, function.is_recounted) {
        (true, true) => cell.remark("inlined, run 2"),
        (true, false) => cell.remark("inlined"),
        (false, true) => cell.remark("run 2"),
        (false, false) => cell,
    }
}

pub(crate) fn place_cell(profile: &Profile, function: &Function) -> Cell {
    Cell::new(whereabouts(profile, function)).styled(FAINT)
}

/// `src/work.c:7`, or the module where there is no debug information.
pub(crate) fn whereabouts(profile: &Profile, function: &Function) -> String {
    function.location.map_or_else(|| function.module.clone(), |location| profile.place(location))
}
