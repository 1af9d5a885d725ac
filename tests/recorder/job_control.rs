//! To a shell, the command is suspended when the program is, and goes on when either is told to.

use super::*;

fn goes_on_to_its_end(scenario: &str) {
    let scratch = built("shell");
    scratch.sh(&format!("./shell {scenario} {RECORD} -- ./shell {scenario}"));
    assert_eq!(whole_report(&scratch).calls("edit"), 2);
}

scenarios! { goes_on_to_its_end:
    a_program_that_suspends_itself_gives_the_terminal_back = "fg",
    so_does_one_that_stops_itself = "stop",
    ctrl_z_suspends_both = "ctrl_z",
    ctrl_z_suspends_neither_if_the_program_ignores_it = "ignored",
    continuing_the_command_alone_continues_the_program = "job_alone",
    continuing_the_program_alone_continues_the_command = "editor_alone",
}
