//! A server's settings from `xworld.toml` and the environment.
//!
//! Each flag of `xworld run` is also a key and a variable, and is defined only as the flag. What
//! those give becomes the flag's default, so a flag beats a variable, which beats the file.

mod file;
pub mod serving;

use std::collections::BTreeMap;
use std::env;
use std::error::Error;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use clap::{Arg, ArgAction, ArgMatches, Command, FromArgMatches};

use crate::commands::run;
use crate::failure::{Failure, Result};
use crate::{admin, user};

const USUAL_FILE: &str = "xworld.toml";
const PREFIX: &str = "XWORLD_";
const FILE_VARIABLE: &str = "XWORLD_CONFIG";
const OTHER_VARIABLES: [&str; 3] = [FILE_VARIABLE, admin::TOKEN_VARIABLE, user::KEY_VARIABLE];

/// Values for a flag, and where they were found.
struct Setting {
    values: Vec<OsString>,
    origin: String,
}

/// By the flag's name.
type Settings = BTreeMap<String, Setting>;

/// Parses the command line, over the settings of the server that it is about.
pub fn parse(cli: Command) -> Result<ArgMatches> {
    let given = cli.clone().get_matches();
    let is_about_a_server = |(name, _): &(&str, _)| {
        let flags = cli.find_subcommand(name).into_iter().flat_map(Command::get_arguments);
        flags.filter_map(Arg::get_long).any(|flag| ["listen", "data"].contains(&flag))
    };
    let Some((name, arguments)) = given.subcommand().filter(is_about_a_server) else {
        return Ok(given);
    };
    let run = cli.find_subcommand("run").expect("`run` is a command").clone();
    let named = arguments.try_get_one::<PathBuf>("config").ok().flatten().cloned();
    let named = named
        .or_else(|| env::var_os(FILE_VARIABLE).filter(|path| !path.is_empty()).map(PathBuf::from));
    let usual = Some(Path::new(USUAL_FILE)).filter(|path| path.exists());
    let mut settings = match named.as_deref().or(usual).filter(|_| name != "demo") {
        Some(path) => file::read(path, &run)?,
        None => Settings::new(),
    };
    settings.extend(from_environment(&run)?);
    settings.iter().try_for_each(|(key, setting)| check(&run, key, setting))?;

    let mut defaults: BTreeMap<_, _> =
        settings.into_iter().map(|(key, setting)| (key, setting.values)).collect();
    if !matches!(name, "run" | "demo") {
        let server =
            run::Args::from_arg_matches(&with_defaults(run, &defaults).get_matches_from(["run"]))?;
        let url = server.serving.local_url().map(|url| ("server", url.into()));
        let found =
            [("to", server.games.into()), ("data", server.data.into())].into_iter().chain(url);
        defaults = found.map(|(key, value)| (key.into(), vec![value])).collect();
    }
    Ok(cli.mut_subcommand(name, |command| with_defaults(command, &defaults)).get_matches())
}

fn with_defaults(command: Command, defaults: &BTreeMap<String, Vec<OsString>>) -> Command {
    command.mut_args(|flag| match flag.get_long().and_then(|key| defaults.get(key)) {
        Some(values) => flag.default_values(values),
        None => flag,
    })
}

/// The flags that are settings, by name.
fn flags(run: &Command) -> BTreeMap<&str, &Arg> {
    run.get_arguments()
        .filter_map(|flag| Some((flag.get_long()?, flag)))
        .filter(|(key, _)| *key != "config")
        .collect()
}

fn is_list(flag: &Arg) -> bool {
    matches!(flag.get_action(), ArgAction::Append)
}

fn from_environment(run: &Command) -> Result<Settings> {
    let variable = |key: &str| format!("{PREFIX}{}", key.to_uppercase().replace('-', "_"));
    let known: BTreeMap<_, _> =
        flags(run).into_iter().map(|(key, flag)| (variable(key), (key, flag))).collect();
    let mut settings = Settings::new();
    for (name, value) in env::vars_os().filter(|(_, value)| !value.is_empty()) {
        let Some(name) = name.to_str().filter(|name| name.starts_with(PREFIX)) else { continue };
        if let Some((key, flag)) = known.get(name) {
            // A secret may have a comma in it.
            let values = match value.to_str().filter(|_| is_list(flag) && !key.ends_with("secret"))
            {
                Some(list) => list.split(',').map(|item| item.trim().into()).collect(),
                None => vec![value],
            };
            settings.insert((*key).into(), Setting { values, origin: format!("`{name}`") });
        } else if let Some(meant) = known
            .keys()
            .map(String::as_str)
            .chain(OTHER_VARIABLES)
            .find(|known| (1..=2).contains(&strsim::damerau_levenshtein(name, known)))
        {
            // Only a near miss, since others set such variables too, as Kubernetes does for a service.
            return Err(Failure::new(format!("there is no setting `{name}`"))
                .hint(format!("did you mean `{meant}`?")));
        }
    }
    Ok(settings)
}

fn check(run: &Command, key: &str, Setting { values, origin }: &Setting) -> Result {
    for value in values {
        let mut flag = OsString::from(format!("--{key}="));
        flag.push(value);
        if let Err(error) = run.clone().try_get_matches_from(["run".into(), flag]) {
            let cause =
                error.source().map_or_else(|| error.kind().to_string(), ToString::to_string);
            return Err(Failure::new(format!("{origin} cannot be `{}`: {cause}", value.display()))
                .hint(format!("`xworld run --help` describes `--{key}`")));
        }
    }
    Ok(())
}
