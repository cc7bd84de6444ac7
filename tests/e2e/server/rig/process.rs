//! `xworld run`, as a process that can be signalled.

use std::fs::{self, File};
use std::io::{BufRead, BufReader};
use std::path::PathBuf;
use std::process::{Child, Command, ExitStatus, Stdio};

use super::{ADMIN_TOKEN, Site, eventually};
use crate::support::cli::{Output, public_key, text};

const LOG: &str = "server.log";

/// Dropping it is `kill -9`.
pub struct Process {
    child: Child,
    log: PathBuf,
    /// The first line that it printed.
    pub url: String,
}

impl Site {
    /// `xworld run` on this site, with no further flags.
    pub fn run_command(&self) -> Command {
        let mut command = self.cli.command();
        command.args([
            "run",
            "--listen",
            &self.address.to_string(),
            "--trust",
            text(&public_key()),
        ]);
        command.env("XWORLD_ADMIN_TOKEN", ADMIN_TOKEN);
        command
    }

    /// A command that has the admin token, and is for the server at `url`.
    pub fn admin_command(&self, args: &[&str], url: &str) -> Command {
        let mut command = self.cli.command();
        command.args(args).args(["--server", url]).env("XWORLD_ADMIN_TOKEN", ADMIN_TOKEN);
        command
    }

    /// Runs a command that manages this site's server.
    #[track_caller]
    pub fn manage(&self, args: &[&str], succeeds: bool) -> Output {
        Output::of(&mut self.admin_command(args, &self.url()), succeeds)
    }

    /// A server whose hooks have time to spare on a slow machine.
    pub fn run(&self) -> Process {
        self.spawn(self.run_command().args(["--threads", "2", "--hook-deadline-ms", "10000"]))
    }

    /// Returns once the server has printed its URL.
    pub fn spawn(&self, command: &mut Command) -> Process {
        let log = File::options().create(true).append(true).open(self.cli.path(LOG)).unwrap();
        self.spawn_unlogged(command.stderr(log))
    }

    pub fn spawn_unlogged(&self, command: &mut Command) -> Process {
        let child = command.stdout(Stdio::piped()).spawn().unwrap();
        let mut process = Process { child, log: self.cli.path(LOG), url: String::new() };
        let first = BufReader::new(process.child.stdout.take().unwrap()).lines().next();
        process.url = first.expect("the server did not start").unwrap();
        process
    }
}

impl Process {
    /// What every server of its site has logged.
    pub fn log(&self) -> String {
        fs::read_to_string(&self.log).unwrap_or_default()
    }

    pub fn kill(&mut self) {
        self.child.kill().unwrap();
        self.child.wait().unwrap();
    }

    pub fn send_sigterm(&mut self) {
        assert_eq!(self.child.try_wait().unwrap(), None);
        // SAFETY: it is our child and has not been waited for, so the id is still its own.
        assert_eq!(unsafe { libc::kill(self.child.id() as i32, libc::SIGTERM) }, 0);
    }

    pub fn exit_status(&mut self) -> ExitStatus {
        eventually("the server exits", || self.child.try_wait().unwrap().is_some());
        self.child.wait().unwrap()
    }

    /// Sends SIGTERM, and checks that it exits 0.
    pub fn terminate(&mut self) {
        self.send_sigterm();
        assert_eq!(self.exit_status().code(), Some(0));
    }
}

/// What Linux says of it.
#[cfg(target_os = "linux")]
impl Process {
    pub fn id(&self) -> u32 {
        self.child.id()
    }

    pub fn workers(&self) -> Vec<u32> {
        let threads = fs::read_dir(format!("/proc/{}/task", self.id())).unwrap().flatten();
        let lists = threads.flat_map(|thread| fs::read_to_string(thread.path().join("children")));
        lists.collect::<String>().split_whitespace().map(|id| id.parse().unwrap()).collect()
    }

    pub fn descriptors(&self) -> usize {
        fs::read_dir(format!("/proc/{}/fd", self.id())).unwrap().count()
    }

    /// A figure such as `Pss` or `Anonymous`, for any process.
    pub fn memory_kib(id: u32, field: &str) -> u64 {
        let figures = fs::read_to_string(format!("/proc/{id}/smaps_rollup")).unwrap();
        let line = figures.lines().find_map(|line| line.strip_prefix(field)?.strip_prefix(':'));
        line.unwrap().trim_end_matches("kB").trim().parse().unwrap()
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.child.kill().ok();
        self.child.wait().ok();
        if std::thread::panicking() {
            eprintln!("The server's log:\n{}", self.log());
        }
    }
}
