//! `--help` and `completions`.

use std::process::Stdio;

use crate::support::{Scratch, TOOL};

/// Checks the help of `command` and of everything under it, and counts the pages.
fn pages_with_examples(scratch: &Scratch, command: &str) -> usize {
    let help = scratch.sh(&format!("{command} --help")).stdout;
    let examples = help.split_once("Examples:").map_or("", |(_, examples)| examples);
    assert!(examples.contains(command), "`{command} --help` has no example:\n{help}");

    let list = help.lines().skip_while(|line| *line != "Commands:").skip(1);
    let entries = list.take_while(|line| !line.is_empty()).filter(|line| !line.starts_with("   "));
    let names = entries.filter_map(|line| line.split_whitespace().next());
    let below = names.filter(|name| *name != "help");
    1 + below.map(|name| pages_with_examples(scratch, &format!("{command} {name}"))).sum::<usize>()
}

#[test]
fn every_help_has_examples() {
    let pages = pages_with_examples(&Scratch::new(), "cargo gprof");
    assert!(pages > 15, "only {pages} pages were found");
}

#[test]
fn bash_completes_after_cargo_gprof_and_leaves_the_rest_of_cargo_alone() {
    let scratch = Scratch::new();
    scratch.write(
        "press-tab",
        r#"_cargo() { COMPREPLY=(cargos-own); }
        complete -F _cargo cargo
        source <(cargo gprof completions bash)
        source <(cargo gprof completions bash)
        COMP_WORDS=("$@") COMP_CWORD=$(($# - 1))
        [[ $(complete -p "$1") =~ -F\ ([^ ]+) ]]
        "${BASH_REMATCH[1]}" "$1" "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"
        echo -n "${COMPREPLY[*]}""#,
    );
    for (typed, offered) in [
        ("cargo gprof ini", "init"),
        ("cargo +stable gprof init cm", "cmake"),
        ("cargo gprof build --no-inl", "--no-inline"),
        ("cargo-gprof build --no-inl", "--no-inline"),
        ("cargo build --re", "cargos-own"),
    ] {
        assert_eq!(scratch.sh(&format!("bash press-tab {typed}")).stdout, offered, "{typed}");
    }
}

#[test]
fn completions_end_quietly_on_a_closed_pipe() {
    for shell in ["bash", "zsh", "fish", "elvish", "powershell"] {
        let (_, closed) = std::io::pipe().unwrap();
        let mut command = Scratch::new().command(TOOL);
        command.current_dir("/").args(["completions", shell]).stdout(closed).stderr(Stdio::piped());
        let output = command.output().unwrap();
        assert!(output.status.success() && output.stderr.is_empty(), "{shell}: {output:?}");
    }
}
