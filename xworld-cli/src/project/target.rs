//! The kinds of machine that a game's library is built for, and what it takes to link for each.

use std::env;
use std::process::{Command, Stdio};
use std::str::FromStr;

use xworld_host::package::HOST_TARGET;

use crate::failure::{Failure, Result};

/// The oldest that Rust's own library supports.
const OLDEST_GLIBC: &str = "2.17";
pub const ZIGBUILD: &str = "cargo-zigbuild";

/// The `--target` flag.
#[derive(clap::Args)]
pub struct TargetArgs {
    /// Build the server's library for this machine, such as x86_64-unknown-linux-gnu, or with .2.28
    /// added for that glibc. Repeat it for each [default: this machine, and a server that is named]
    #[arg(long = "target", value_name = "TRIPLE")]
    targets: Vec<Target>,
}

#[derive(Clone, PartialEq)]
pub struct Target {
    pub triple: String,
    /// Set if zig links it, against this version.
    glibc: Option<String>,
}

impl TargetArgs {
    /// One for each triple. Of two, the later counts.
    pub fn or(&self, usual: Vec<Target>) -> Vec<Target> {
        let all = if self.targets.is_empty() { &usual } else { &self.targets };
        let by_triple = all.iter().map(|target| (&target.triple, target.clone()));
        std::collections::BTreeMap::from_iter(by_triple).into_values().collect()
    }
}

impl FromStr for Target {
    type Err = &'static str;

    fn from_str(text: &str) -> std::result::Result<Target, &'static str> {
        let (triple, glibc) =
            text.split_once('.').map_or((text, None), |(triple, glibc)| (triple, Some(glibc)));
        let is_gnu = triple.contains("-linux-gnu");
        let is_triple = triple.starts_with(|c: char| c.is_ascii_alphabetic())
            && triple.split('-').count() >= 3
            && triple.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c));
        let is_glibc = |version: &str| {
            is_gnu && version.strip_prefix("2.").is_some_and(|minor| minor.parse::<u8>().is_ok())
        };
        if !is_triple || !glibc.is_none_or(is_glibc) {
            return Err("give a target triple, such as `x86_64-unknown-linux-gnu`");
        }
        let linker = format!("CARGO_TARGET_{}_LINKER", triple.to_uppercase().replace('-', "_"));
        let needs_zig = is_gnu && triple != HOST_TARGET && env::var_os(linker).is_none();
        Ok(Target {
            triple: triple.into(),
            glibc: glibc.or(needs_zig.then_some(OLDEST_GLIBC)).map(String::from),
        })
    }
}

impl Target {
    /// This machine, with its own linker.
    pub fn own() -> Target {
        Target { triple: HOST_TARGET.into(), glibc: None }
    }

    /// The target as `cargo-zigbuild` takes it, if that is what builds it.
    pub fn for_zig(&self) -> Option<String> {
        self.glibc.as_ref().map(|glibc| format!("{}.{glibc}", self.triple))
    }

    pub fn library_extension(&self) -> &'static str {
        match &self.triple {
            triple if triple.contains("-windows") => "dll",
            triple if triple.contains("-apple") => "dylib",
            _ => "so",
        }
    }

    /// Before anything slow is started.
    pub fn check_tools(&self) -> Result {
        let works = |args: &[&str]| {
            let status = Command::new(ZIGBUILD)
                .args(args)
                .stdout(Stdio::null())
                .stderr(Stdio::null())
                .status();
            status.is_ok_and(|status| status.success())
        };
        let missing = match self.glibc {
            None => return Ok(()),
            Some(_) if !works(&["--version"]) => ZIGBUILD,
            Some(_) if !works(&["zig", "ar", "--", "--version"]) => "zig",
            Some(_) => return Ok(()),
        };
        Err(Failure::new(format!(
            "building for {} needs `{missing}`, which is not installed",
            self.triple
        ))
        .hint("`pip install cargo-zigbuild ziglang` installs the linker, on any system"))
    }
}
