//! Passes on the target triple, which only a build script is told.

fn main() {
    let target = std::env::var("TARGET").expect("cargo sets TARGET for build scripts");
    println!("cargo::rustc-env=XWORLD_HOST_TARGET={target}");
    println!("cargo::rerun-if-changed=build.rs");
}
