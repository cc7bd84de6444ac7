//! `xworld keygen`

use std::path::PathBuf;

use crate::failure::Result;
use crate::{report, user};

#[derive(clap::Args)]
pub struct Args {
    /// Where the private key goes; the public key goes to FILE.pub [default: your own key]
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
}

pub fn run(args: Args) -> Result {
    let path = args.out.map_or_else(user::key_path, Ok)?;
    user::create_key(&path)?;
    let public = user::public_key_path(&path);
    report::status("Created", format!("`{}`, which signs: keep it secret", path.display()));
    report::status("Created", format!("`{}`, for servers to `--trust`", public.display()));
    report::status("Signer", xworld_host::package::PublicKey::load(&public)?);
    println!("{}", public.display());
    Ok(())
}
