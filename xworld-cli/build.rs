//! Embeds the templates and the SDK, so that an installed `xworld` needs no checkout.

#[path = "src/bundle/collect.rs"]
mod collect;

use std::fmt::Write;
use std::path::PathBuf;
use std::{env, fs};

fn main() {
    let folder = |variable| PathBuf::from(env::var_os(variable).expect("cargo sets it"));
    let own = folder("CARGO_MANIFEST_DIR");
    // A checkout is read directly, because the links in `bundle/` don't survive on Windows.
    let root = match own.parent() {
        Some(checkout) if collect::ROOTS.iter().all(|root| checkout.join(root).exists()) => {
            checkout.to_owned()
        }
        _ => own.join("bundle"),
    };
    for name in collect::ROOTS {
        println!("cargo::rerun-if-changed={}", root.join(name).display());
    }
    let mut table = String::from("&[\n");
    for (name, path) in collect::files(&root) {
        writeln!(table, "({name:?}, include_bytes!({path:?})),").expect("a String grows");
    }
    fs::write(folder("OUT_DIR").join("bundle.rs"), table + "]").expect("OUT_DIR is writable");
}
