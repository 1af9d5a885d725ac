//! The `PROFILE` settings.

pub(crate) const OPT_LEVELS: [&str; 7] = ["0", "1", "2", "3", "s", "z", "g"];

// Cargo replaces `PROFILE` with "debug" or "release" when it runs a build script, but not when it
// compiles this crate. It also compiles the crate again whenever one of these variables changes,
// which reruns every build script that uses it.
const PROFILE: Option<&str> = option_env!("PROFILE");
const NO_INLINE: Option<&str> = option_env!("PROFILE_NO_INLINE");
const KEEP_TAIL_CALLS: Option<&str> = option_env!("PROFILE_KEEP_TAIL_CALLS");
const OPT_LEVEL: Option<&str> = option_env!("PROFILE_OPT_LEVEL");
const CLEAN_EXIT: Option<&str> = option_env!("PROFILE_CLEAN_EXIT");

pub(crate) fn profile() -> bool {
    switch(PROFILE).unwrap_or(false)
}

pub(crate) fn no_inline() -> bool {
    switch(NO_INLINE).unwrap_or(false)
}

pub(crate) fn keep_tail_calls() -> bool {
    switch(KEEP_TAIL_CALLS).unwrap_or(false)
}

pub(crate) fn clean_exit() -> bool {
    switch(CLEAN_EXIT).unwrap_or(true)
}

pub(crate) fn opt_level() -> Option<&'static str> {
    given(OPT_LEVEL)
}

fn given(value: Option<&str>) -> Option<&str> {
    value.map(str::trim).filter(|value| !value.is_empty())
}

fn switch(value: Option<&str>) -> Option<bool> {
    let on = ["1", "true", "yes", "on"];
    given(value).map(|value| on.iter().any(|word| value.eq_ignore_ascii_case(word)))
}

#[cfg(test)]
mod tests {
    use super::switch;

    #[test]
    fn four_words_in_any_case_mean_on() {
        for word in ["1", "true", "TRUE", "Yes", "oN"] {
            assert_eq!(switch(Some(word)), Some(true), "{word}");
        }
    }

    #[test]
    fn another_tools_value_means_off() {
        for word in ["0", "off", "release", "debug", "2", "y"] {
            assert_eq!(switch(Some(word)), Some(false), "{word}");
        }
    }

    #[test]
    fn an_empty_value_leaves_the_default() {
        assert_eq!([switch(None), switch(Some(""))], [None, None]);
    }
}
