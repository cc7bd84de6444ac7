fn main() {
    println!("cargo::rerun-if-env-changed=XWORLD_GAME_VERSION");
    println!("cargo::rustc-check-cfg=cfg(reshaped)");
    if std::env::var("XWORLD_GAME_VERSION").is_ok_and(|version| version != "1") {
        println!("cargo::rustc-cfg=reshaped");
    }
}
