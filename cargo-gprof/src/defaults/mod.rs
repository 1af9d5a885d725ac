//! Defaults from `[package.metadata.gprof]` and `[workspace.metadata.gprof]`.
//!
//! A key is a long flag's name, and a default is that flag added to the command line. So clap's
//! definitions are the only list of keys, and clap checks the values.

mod project;

use std::any::TypeId;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use cargo_metadata::Package;
use clap::error::ErrorKind;
use clap::parser::ValueSource;
use clap::{Arg, ArgAction, ArgMatches, Command, ValueEnum};
use serde_json::Value;

use crate::build::cargo::{CargoOptions, Project};
use crate::failure::{Failure, Result};
use crate::output::Format;

const SUBCOMMANDS: [&str; 11] = [
    "run", "test", "bench", "nextest", "build", "exec", "attach", "report", "snapshot", "sweep",
    "diff",
];
const OPT_OUT: &str = "no-defaults";
/// These say where the defaults are, or whether to read them.
const NOT_KEYS: [&str; 3] = ["manifest-path", OPT_OUT, "help"];
/// Keys that would mean something else to the other subcommands that have the flag.
const NARROW_KEYS: [(&str, &[&str]); 12] = [
    ("bin", &["run", "build", "sweep"]),
    ("example", &["run", "build", "sweep"]),
    ("test", &["test", "nextest"]),
    ("bench", &["bench"]),
    ("lib", &["test", "nextest", "bench"]),
    ("bins", &["test", "nextest", "bench", "build"]),
    ("examples", &["test", "nextest", "bench", "build"]),
    ("tests", &["test", "nextest"]),
    ("benches", &["bench"]),
    ("all-targets", &["test", "nextest", "bench"]),
    ("output", &["run", "test", "nextest", "bench", "exec", "attach", "report", "snapshot"]),
    ("out", &["run", "test", "nextest", "bench", "exec", "sweep"]),
];
/// Flags that answer one question, so that giving any of them outranks the defaults of all.
const RIVALS: [&[&str]; 2] = [
    &[
        "bin",
        "example",
        "test",
        "bench",
        "lib",
        "bins",
        "examples",
        "tests",
        "benches",
        "all-targets",
    ],
    &["format", "output", "flat-profile", "graph", "line", "annotated-source"],
];

/// One `key = value`.
struct Setting<'a> {
    key: &'a str,
    value: &'a Value,
    /// `package` or `workspace`.
    table: &'static str,
    manifest: PathBuf,
}

/// Gives `--no-defaults` to a subcommand that has defaults.
pub fn with_opt_out(subcommand: Command) -> Command {
    let flag = Arg::new(OPT_OUT)
        .long(OPT_OUT)
        .action(ArgAction::SetTrue)
        .help_heading(None)
        .help("Ignore [package.metadata.gprof] and [workspace.metadata.gprof]");
    if SUBCOMMANDS.contains(&subcommand.get_name()) { subcommand.arg(flag) } else { subcommand }
}

/// `words`, a valid command line, with the project's defaults added.
pub fn apply(cli: &Command, given: &ArgMatches, mut words: Vec<OsString>) -> Result<Vec<OsString>> {
    let (name, given) = given.subcommand().expect("clap requires a subcommand");
    if !SUBCOMMANDS.contains(&name) || given.get_flag(OPT_OUT) {
        return Ok(words);
    }
    let manifest_path = given.try_get_one::<PathBuf>("manifest_path").ok().flatten().cloned();
    let config = given.try_get_many::<String>("config").ok().flatten().into_iter().flatten();
    let options =
        CargoOptions { manifest_path, config: config.cloned().collect(), ..Default::default() };
    let Some(project) = project::find(&options, name)? else { return Ok(words) };
    let subcommand = cli.find_subcommand(name).expect("clap has just matched it");
    let after_name = 2 + words[1..].iter().position(|word| word == name).unwrap_or_default();

    for setting in settings(&project, given)? {
        setting.require_known_key(cli)?;
        let Some(flag) = flag_named(subcommand, setting.key) else { continue };
        if !setting.suits(name) || is_outranked(&setting, subcommand, given) {
            continue;
        }
        let more = setting.words(flag)?;
        setting.require_valid_value(subcommand, &more)?;
        let mut longer = words.clone();
        longer.splice(after_name..after_name, more);
        // What is left to go wrong is a conflict, which the earlier of the two wins.
        let outcome = cli.clone().try_get_matches_from(&longer);
        if !outcome.is_err_and(|error| error.kind() == ErrorKind::ArgumentConflict) {
            words = longer;
        }
    }
    Ok(words)
}

/// The package's settings, and then those of the workspace that it does not replace.
fn settings<'a>(project: &'a Project, given: &ArgMatches) -> Result<Vec<Setting<'a>>> {
    let metadata = &project.metadata;
    let package = chosen_package(project, given);
    if let Some(package) = package {
        project::refuse_misnamed_tables(package.manifest_path.as_ref())?;
    }
    let tables = package
        .map(|package| ("package", &package.metadata, package.manifest_path.clone()))
        .into_iter()
        .chain([(
            "workspace",
            &metadata.workspace_metadata,
            metadata.workspace_root.join("Cargo.toml"),
        )]);
    let mut settings: Vec<Setting> = Vec::new();
    for (table, metadata, manifest) in tables {
        let entries = match &metadata["gprof"] {
            Value::Null => continue,
            Value::Object(entries) => entries,
            _ => {
                let cause = format!("`{table}.metadata.gprof` in {manifest} is not a table");
                let help =
                    format!("write `[{table}.metadata.gprof]`, with lines like `top = 10` below");
                return Err(Failure::new(cause).help(help));
            }
        };
        for (key, value) in entries {
            if settings.iter().all(|earlier| earlier.key != key) {
                settings.push(Setting { key, value, table, manifest: manifest.clone().into() });
            }
        }
    }
    Ok(settings)
}

/// The one package that the command is about, if there is one.
fn chosen_package<'a>(project: &'a Project, given: &ArgMatches) -> Option<&'a Package> {
    let metadata = &project.metadata;
    let flag = |id| given.try_get_one::<String>(id).ok().flatten().map(String::as_str);
    let find =
        |is_it: &dyn Fn(&Package) -> bool| metadata.packages.iter().find(|package| is_it(package));
    let named = |spec: &str| find(&|package| spec.split('@').next() == Some(package.name.as_str()));
    if let Some(spec) = flag("package") {
        return named(spec);
    }
    let here = project.manifest.canonicalize().ok();
    let target = ["bin", "example", "test", "bench"].into_iter().find_map(flag);
    let only_default = || match metadata.workspace_default_packages()[..] {
        [package] => Some(package),
        _ => None,
    };
    find(&|package| package.manifest_path.canonicalize().ok() == here)
        .or_else(|| named(metadata.workspace_metadata["gprof"]["package"].as_str()?))
        .or_else(|| find(&|package| package.targets.iter().any(|own| Some(&*own.name) == target)))
        .or_else(only_default)
}

fn flag_named<'a>(subcommand: &'a Command, key: &str) -> Option<&'a Arg> {
    subcommand.get_arguments().find(|flag| flag.get_long() == Some(key))
}

fn is_outranked(setting: &Setting, subcommand: &Command, given: &ArgMatches) -> bool {
    let is_given = |key: &str| {
        let source =
            flag_named(subcommand, key).and_then(|flag| given.value_source(flag.get_id().as_str()));
        source == Some(ValueSource::CommandLine)
    };
    let picks_a_format = || {
        let path = given.get_one::<PathBuf>("output");
        path.and_then(|path| Format::of_file(path)).is_some_and(|format| format != Format::Flat)
    };
    // It is for scripts and for `diff`, which need every function.
    let asks_for_json = || {
        let of_file = || Format::of_file(given.get_one::<PathBuf>("output")?);
        given.get_one::<Format>("format").copied().or_else(of_file) == Some(Format::Json)
    };
    let mut rivals = RIVALS.iter().filter(|keys| keys.contains(&setting.key)).copied().flatten();
    is_given(setting.key)
        || (setting.key == "top" && asks_for_json())
        || rivals.any(|&key| is_given(key) && (key != "output" || picks_a_format()))
}

impl Setting<'_> {
    fn suits(&self, subcommand: &str) -> bool {
        if self.key == "format" && matches!(subcommand, "sweep" | "diff") {
            let format = self.value.as_str().and_then(|name| Format::from_str(name, false).ok());
            return format.is_none_or(|format| Format::FOR_COMPARISONS.contains(&format));
        }
        NARROW_KEYS.iter().all(|(key, names)| *key != self.key || names.contains(&subcommand))
    }

    fn require_known_key(&self, cli: &Command) -> Result<()> {
        let subcommands = SUBCOMMANDS.iter().filter_map(|name| cli.find_subcommand(name));
        let flags = subcommands.flat_map(Command::get_arguments).filter_map(Arg::get_long);
        let keys: Vec<&str> = flags.filter(|key| !NOT_KEYS.contains(key)).collect();
        if keys.contains(&self.key) {
            return Ok(());
        }
        let likeness =
            |key: &str| strsim::jaro_winkler(key, &self.key.to_lowercase().replace('_', "-"));
        let nearest =
            keys.into_iter().max_by(|one, other| likeness(one).total_cmp(&likeness(other)));
        let failure = Failure::new(format_args!("unknown key {}", self.place()));
        Err(match nearest.filter(|key| likeness(key) > 0.75) {
            Some(key) => failure.help(format_args!("did you mean `{key}`?")),
            None => failure.help("a key is the name of a flag, as `top` is of `--top`"),
        })
    }

    fn words(&self, flag: &Arg) -> Result<Vec<OsString>> {
        let switch = OsString::from(format!("--{}", self.key));
        match (flag.get_action(), self.value) {
            (ArgAction::SetTrue | ArgAction::Count, Value::Bool(is_on)) => {
                Ok(vec![switch; usize::from(*is_on)])
            }
            (ArgAction::SetTrue | ArgAction::Count, _) => {
                Err(self.bad_value("it must be true or false"))
            }
            (ArgAction::Append, Value::Array(values)) => {
                values.iter().map(|value| self.word(flag, value)).collect()
            }
            (_, value) => Ok(vec![self.word(flag, value)?]),
        }
    }

    /// A path starts from its manifest's folder, wherever the command is typed.
    fn word(&self, flag: &Arg, value: &Value) -> Result<OsString> {
        let text = match value {
            Value::String(text) => text.clone(),
            Value::Number(number) => number.to_string(),
            _ => return Err(self.bad_value("it must be a string or a number")),
        };
        let mut word = OsString::from(format!("--{}=", self.key));
        let is_path = flag.get_value_parser().type_id() == TypeId::of::<PathBuf>() && text != "-";
        let folder = self.manifest.parent().filter(|_| is_path).unwrap_or(Path::new(""));
        word.push(folder.join(text));
        Ok(word)
    }

    fn require_valid_value(&self, subcommand: &Command, words: &[OsString]) -> Result<()> {
        match subcommand.clone().no_binary_name(true).try_get_matches_from(words) {
            Err(error)
                if matches!(error.kind(), ErrorKind::InvalidValue | ErrorKind::ValueValidation) =>
            {
                let text = error.to_string();
                let reason = text.trim_start_matches("error: ").split("\n\nFor more").next();
                Err(self.bad_value(reason.unwrap_or_default()))
            }
            _ => Ok(()),
        }
    }

    fn bad_value(&self, reason: &str) -> Failure {
        Failure::new(format_args!("bad value for {}", self.place())).help(reason)
    }

    fn place(&self) -> String {
        let Self { key, table, manifest, .. } = self;
        format!("`{key}` in [{table}.metadata.gprof] of {}", manifest.display())
    }
}
