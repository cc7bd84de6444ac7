//! Running the programs that a build needs.

use std::io::{self, BufRead, BufReader};
use std::path::Path;
use std::process::{Command, Stdio};

use crate::failure::{Failure, Result, cannot};
use crate::{admin, user};

/// Runs in the game's folder, so that its `rust-toolchain.toml` and `.cargo/` apply.
pub fn tool(program: &str, dir: &Path) -> Command {
    let mut command = Command::new(program);
    command.current_dir(dir).stdin(Stdio::null()).stderr(Stdio::inherit());
    // Every dependency's build script would see them.
    command.env_remove(user::KEY_VARIABLE).env_remove(admin::TOKEN_VARIABLE);
    command
}

pub fn stdout_of(command: &mut Command, failed: &str) -> Result<String> {
    let output = command.output().map_err(|cause| unstarted(command, cause))?;
    if !output.status.success() {
        return Err(Failure::new(failed).hint("the messages above say why"));
    }
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}

/// As [`stdout_of`], and a failure also has what was passed on to stderr, but for cargo's progress.
pub fn overhear(command: &mut Command, failed: &str) -> Result<String> {
    let (reader, writer) = io::pipe()?;
    let listener = std::thread::spawn(|| {
        let lines = BufReader::new(reader).split(b'\n').map_while(io::Result::ok);
        let lines = lines.map(|line| String::from_utf8_lossy(&line).into_owned());
        let is_progress = |line: &str| {
            ["Compiling", "Blocking", "Updating", "Locking", "Download"]
                .iter()
                .any(|verb| line.trim_start().starts_with(verb))
        };
        Vec::from_iter(lines.inspect(|line| eprintln!("{line}")).filter(|line| !is_progress(line)))
            .join("\n")
    });
    let stdout = stdout_of(command.stderr(writer), failed);
    // The pipe ends only when the command has let go of it too.
    command.stderr(Stdio::null());
    let said = listener.join().unwrap_or_default();
    stdout.map_err(|failure| failure.after(said))
}

fn unstarted(command: &Command, cause: io::Error) -> Failure {
    cannot("run", command.get_program().as_ref())(cause)
        .hint("building a game needs Rust, from https://rustup.rs")
}

/// The game's own step that writes `client/main.js`, as a line for the system's shell.
pub fn bundle(line: &str, dir: &Path) -> Result {
    let mut shell = tool(if cfg!(windows) { "cmd" } else { "sh" }, dir);
    // `tsc` puts its errors on stdout.
    let line = format!("(\n{line}\n) 1>&2").replace('\n', if cfg!(windows) { "" } else { "\n" });
    #[cfg(windows)]
    std::os::windows::process::CommandExt::raw_arg(shell.arg("/C"), line);
    #[cfg(not(windows))]
    shell.args(["-c", &line]);
    let usual = std::env::var_os("PATH").unwrap_or_default();
    let folders = [std::path::absolute(dir)?.join("node_modules/.bin")]
        .into_iter()
        .chain(std::env::split_paths(&usual));
    overhear(shell.env("PATH", std::env::join_paths(folders)?), "the game's `bundle` step failed")
        .map(drop)
}
