//! `xworld verify`

use std::path::{Path, PathBuf};

use xworld_host::package::{Manifest, Package, TrustedKeys};

use crate::failure::{Failure, Result};
use crate::report;
use crate::user::TrustArgs;

#[derive(clap::Args)]
pub struct Args {
    /// The package's folder or zip
    package: PathBuf,
    #[command(flatten)]
    trust: TrustArgs,
    #[command(flatten)]
    host: HostArgs,
}

/// The `--any-host` flag.
#[derive(clap::Args)]
pub struct HostArgs {
    /// Accept a package that is for another kind of machine, or another version of XWorld
    #[arg(long)]
    any_host: bool,
}

pub fn run(args: Args) -> Result {
    let package = verify(&args.package, &args.trust.keys()?, &args.host)?;
    let Manifest { game_id, version, .. } = package.manifest();
    let (files, size) = (package.files().len(), report::size(package.size()));
    println!("{game_id} version {version}: {files} files, {size}, signed by {}", package.signer());
    Ok(())
}

/// Verifies a package and, unless told not to, that a server on this machine could run it.
pub fn verify(path: &Path, trusted: &TrustedKeys, host: &HostArgs) -> Result<Package> {
    let package = Package::verify(path, trusted)?;
    if !host.any_host {
        package.check_runnable().map_err(|error| {
            Failure::from(error)
                .hint("the package is intact; if it is for another server, pass `--any-host`")
        })?;
    }
    Ok(package)
}
