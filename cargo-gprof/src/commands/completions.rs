//! `cargo gprof completions`: scripts that complete both `cargo-gprof` and `cargo gprof`.

use std::io::{self, ErrorKind, Write};

use clap::Args;
use clap_complete::{Shell, generate};

use crate::failure::{OrFail, Result};

pub const EXAMPLES: &str = "\
Examples:
  echo 'source <(cargo gprof completions bash)' >> ~/.bashrc
  cargo gprof completions zsh > ~/.zfunc/_cargo-gprof
  cargo gprof completions fish > ~/.config/fish/conf.d/cargo-gprof.fish";

/// Bash has one completer for each command, so ours takes over `cargo` and passes the rest on.
const BASH_UNDER_CARGO: &str = r#"
if ! complete -p cargo &>/dev/null && declare -F _completion_loader >/dev/null; then
    _completion_loader cargo
fi
if [[ $(complete -p cargo 2>/dev/null) =~ -F\ ([^ ]+) && ${BASH_REMATCH[1]} != _cargo_or_gprof ]]; then
    _cargo_without_gprof=${BASH_REMATCH[1]}
fi
_cargo_or_gprof() {
    local place=1
    [[ ${COMP_WORDS[1]} == +* ]] && place=2
    if [[ ${COMP_WORDS[place]} == gprof ]] && ((COMP_CWORD > place)); then
        local COMP_CWORD=$((COMP_CWORD - place)) COMP_WORDS=(cargo-gprof "${COMP_WORDS[@]:place+1}")
        _cargo_gprof cargo-gprof "$2" "$3"
    elif [[ -n ${_cargo_without_gprof-} ]]; then
        "$_cargo_without_gprof" "$@"
    fi
}
complete -F _cargo_or_gprof -o bashdefault -o default cargo
complete -F _cargo_gprof -o bashdefault -o default cargo-gprof
"#;

const FISH_UNDER_CARGO: &str = r#"
complete -c cargo -n '__fish_seen_subcommand_from gprof' -f \
    -a '(complete -C (commandline -cp | string replace -r "^.*? gprof " "cargo-gprof "))'
"#;

#[derive(Args)]
pub struct Completions {
    shell: Shell,
}

impl Completions {
    pub fn execute(self, mut command: clap::Command) -> Result<u8> {
        // `generate` panics if a write fails, so it gets memory to write to.
        let mut script = Vec::new();
        match self.shell {
            Shell::Bash => {
                // With a hyphen in the name, the generated script completes no subcommand's flags.
                generate(Shell::Bash, &mut command, "cargo_gprof", &mut script);
                script.extend(BASH_UNDER_CARGO.bytes());
            }
            Shell::Fish => {
                generate(Shell::Fish, &mut command, "cargo-gprof", &mut script);
                script.extend(FISH_UNDER_CARGO.bytes());
            }
            // Cargo's own zsh script calls `_cargo-gprof`.
            shell => generate(shell, &mut command, "cargo-gprof", &mut script),
        }
        match io::stdout().write_all(&script) {
            Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(0),
            written => written.or_cannot("write the script").map(|()| 0),
        }
    }
}
