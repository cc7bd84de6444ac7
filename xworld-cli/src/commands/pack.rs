//! `xworld pack`

use std::path::PathBuf;

use xworld_host::package;

use crate::failure::{Result, cannot};
use crate::report;

#[derive(clap::Args)]
pub struct Args {
    /// The signed package's folder
    package: PathBuf,
    /// The zip to write
    #[arg(long, value_name = "FILE.zip")]
    out: PathBuf,
}

pub fn run(Args { package, out }: Args) -> Result {
    package::pack_folder(package, &out)?;
    let size = report::size(out.metadata().map_err(cannot("read", &out))?.len());
    report::status("Packed", format!("`{}` ({size})", out.display()));
    println!("{}", out.display());
    Ok(())
}
