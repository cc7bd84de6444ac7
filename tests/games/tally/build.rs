fn main() {
    let version = std::env::var("XWORLD_GAME_VERSION").unwrap_or_else(|_| "1".into());
    println!("cargo::rerun-if-env-changed=XWORLD_GAME_VERSION");
    // At a fixed width, one number can overwrite another.
    println!("cargo::rustc-env=TALLY_VERSION={version:0>10}");
}
