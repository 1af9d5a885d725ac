//! The interface of version 0.1, as a thin layer over today's.
//!
//! Its structs have public fields, so they cannot grow. Each is converted on its way in and out,
//! and knows of CPU time alone. Nothing outside this module uses any of it.
#![allow(deprecated, missing_docs, reason = "the items that replace these have the documents")]

#[deprecated = "use `compare`"]
pub mod diff;
#[deprecated = "use `observed`"]
pub mod facts;
#[deprecated = "use `finding` and `checks`"]
pub mod findings;
#[deprecated = "use `costs` and `source`"]
pub mod profile;
#[deprecated = "use `events`"]
pub mod recording;
#[deprecated = "use `formats` and `render`"]
pub mod report;
#[deprecated = "use `run`"]
pub mod run_folder;
#[deprecated = "use `levels`"]
pub mod sweep;

fn each<'a, From: 'a, To>(list: &'a [From], convert: impl FnMut(&'a From) -> To) -> Vec<To> {
    list.iter().map(convert).collect()
}
