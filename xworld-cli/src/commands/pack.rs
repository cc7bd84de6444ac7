//! `xworld pack`

use std::path::{Path, PathBuf};

use xworld_host::package;

use crate::failure::{Failure, Result, cannot};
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
    if is_inside(&out, &package) {
        return Err(Failure::new("the zip would be inside the package, and spoil it")
            .hint("give `--out` a path outside the package's folder"));
    }
    package::pack_folder(package, &out)?;
    let size = report::size(out.metadata().map_err(cannot("read", &out))?.len());
    report::status("Packed", format!("`{}` ({size})", out.display()));
    println!("{}", out.display());
    Ok(())
}

fn is_inside(file: &Path, folder: &Path) -> bool {
    let parent = Path::new(".").join(file).parent().and_then(|parent| parent.canonicalize().ok());
    parent
        .zip(folder.canonicalize().ok())
        .is_some_and(|(parent, folder)| parent.starts_with(folder))
}
