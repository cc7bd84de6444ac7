//! Signs and verifies 1 GB of assets with the `xworld` command, beside the bare hashes.
//!
//! `cargo bench -p xworld-cli --bench packages`. The files are read from the page cache, and each
//! time is the best of three.

use std::fs::{self, File};
use std::hint::black_box;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Instant;

use md5::Md5;
use sha2::{Digest, Sha256};
use xworld_host::package::Manifest;

const TOTAL_BYTES: u64 = 1_000_000_000;

fn main() -> io::Result<()> {
    // `cargo test --all-targets` also runs this program, without the flag.
    if !std::env::args().any(|arg| arg == "--bench") {
        return Ok(());
    }
    println!("| Files | md5, one core | SHA-256, one core | `sign` | `verify` |");
    println!("| --- | --- | --- | --- | --- |");
    for count in [1, 100, 10_000] {
        let home = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR"))?;
        let assets = write_package(&home.path().join("package"), count)?;
        let times = [
            best_seconds(|| hash::<Md5>(&assets))?,
            best_seconds(|| hash::<Sha256>(&assets))?,
            best_seconds(|| xworld(home.path(), &["sign", "package"]))?,
            best_seconds(|| xworld(home.path(), &["verify", "package", "--any-host"]))?,
        ];
        println!("| {count} | {} |", times.map(|seconds| format!("{seconds:.2} s")).join(" | "));
    }
    #[cfg(target_os = "linux")]
    println!(
        "\nThe most memory that any command used: {:.1} MiB",
        peak_child_kib() as f64 / 1024.0
    );
    Ok(())
}

fn write_package(folder: &Path, count: u64) -> io::Result<Vec<PathBuf>> {
    fs::create_dir_all(folder.join("client"))?;
    fs::write(folder.join("game.json"), Manifest::new("assets", 1).to_json())?;
    let assets = Vec::from_iter((0..count).map(|n| folder.join(format!("client/{n}.bin"))));
    for (n, path) in assets.iter().enumerate() {
        // Neither hash's speed depends on what the bytes are.
        io::copy(&mut io::repeat(n as u8).take(TOTAL_BYTES / count), &mut File::create(path)?)?;
    }
    Ok(assets)
}

fn hash<D: Digest>(files: &[PathBuf]) -> io::Result<()> {
    let mut chunk = vec![0; 64 << 10];
    for path in files {
        let (mut file, mut digest) = (File::open(path)?, D::new());
        while let count @ 1.. = file.read(&mut chunk)? {
            digest.update(&chunk[..count]);
        }
        black_box(digest.finalize());
    }
    Ok(())
}

fn xworld(home: &Path, args: &[&str]) -> io::Result<()> {
    let output = Command::new(env!("CARGO_BIN_EXE_xworld"))
        .args(args)
        .current_dir(home)
        .env("XWORLD_CONFIG_DIR", home)
        .stdout(Stdio::null())
        .output()?;
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    Ok(())
}

fn best_seconds(work: impl Fn() -> io::Result<()>) -> io::Result<f64> {
    (0..3).try_fold(f64::INFINITY, |best, _| {
        let start = Instant::now();
        work().map(|()| best.min(start.elapsed().as_secs_f64()))
    })
}

#[cfg(target_os = "linux")]
fn peak_child_kib() -> libc::c_long {
    // SAFETY: `rusage` is plain integers, for which zero is valid, and the call only fills it in.
    unsafe {
        let mut usage: libc::rusage = std::mem::zeroed();
        assert_eq!(libc::getrusage(libc::RUSAGE_CHILDREN, &mut usage), 0);
        usage.ru_maxrss
    }
}
