//! The `xworld` command. Data goes to stdout and everything else to stderr.

mod admin;
mod bundle;
mod commands;
mod config;
mod destination;
mod dev;
mod failure;
mod load;
mod log;
mod project;
mod report;
mod user;

use std::process::ExitCode;

use clap::{CommandFactory, FromArgMatches, Parser};

use crate::commands::{
    bots, build, channels, clean, demo, keygen, new, pack, publish, releases, run, sign, status,
    verify,
};

/// Build, sign, publish and serve small online games.
#[derive(Parser)]
#[command(name = "xworld", version)]
enum Command {
    /// Build, sign, publish and serve the bundled games
    Demo(demo::Args),
    /// Make a new game from a template
    New(new::Args),
    /// Play every seat of the game in this folder in one page, rebuilding on save
    Dev(commands::dev::Args),
    /// Make a key for signing packages
    Keygen(keygen::Args),
    /// Compile the game in this folder into a package
    Build(build::Args),
    /// Sign a package folder
    Sign(sign::Args),
    /// Write a signed package as one zip file
    Pack(pack::Args),
    /// Check a package's signature and files
    Verify(verify::Args),
    /// Release a package, or build, sign and release the game in this folder
    Publish(publish::Args),
    /// List a game's versions, channels and history
    Releases(releases::Args),
    /// Change who gets the canary
    Canary(channels::CanaryArgs),
    /// Make the canary the stable version
    Promote(channels::PromoteArgs),
    /// Withdraw the latest release
    Rollback(channels::RollbackArgs),
    /// Keep a version on offer for clients that have it installed
    Keep(channels::KeepArgs),
    /// Delete the versions that no channel, match or replay on a server needs
    Clean(clean::Args),
    /// Serve the games that have been published
    Run(run::Args),
    /// Show a server's players, matches and versions
    Status(status::Args),
    /// Load a server with players that run the game's own AI
    Bots(bots::Args),
}

fn dispatch() -> failure::Result {
    match Command::from_arg_matches(&config::parse(Command::command())?)? {
        Command::Demo(args) => demo::run(args),
        Command::New(args) => new::run(args),
        Command::Dev(args) => commands::dev::run(args),
        Command::Keygen(args) => keygen::run(args),
        Command::Build(args) => build::run(args),
        Command::Sign(args) => sign::run(args),
        Command::Pack(args) => pack::run(args),
        Command::Verify(args) => verify::run(args),
        Command::Publish(args) => publish::run(args),
        Command::Releases(args) => releases::run(args),
        Command::Canary(args) => channels::canary(args),
        Command::Promote(args) => channels::promote(args),
        Command::Rollback(args) => channels::rollback(args),
        Command::Keep(args) => channels::keep(args),
        Command::Clean(args) => clean::run(args),
        Command::Run(args) => run::run(args),
        Command::Status(args) => status::run(args),
        Command::Bots(args) => bots::run(args),
    }
}

fn main() -> ExitCode {
    match dispatch() {
        Ok(()) => ExitCode::SUCCESS,
        Err(failure) => {
            eprintln!("{failure}");
            ExitCode::FAILURE
        }
    }
}

/// Raises the limit on open files, which is often 1,024, as far as it goes, and gives it.
fn allow_many_sockets() -> u64 {
    rlimit::increase_nofile_limit(u64::MAX).unwrap_or(u64::MAX)
}
