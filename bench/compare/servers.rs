//! Building and starting each server.

use std::net::{TcpListener, TcpStream};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::Duration;
use std::{env, fs, io};

use crate::player::Protocol;
use crate::workload::Workload;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Server {
    XWorld,
    XWorldOverTls,
    /// On both cores, one of which it shares with the load generator.
    XWorldOnTwoThreads,
    ColyseusOnBun,
    ColyseusOnNode,
    Floor,
}

impl Server {
    pub fn label(self) -> &'static str {
        match self {
            Server::XWorld => "XWorld",
            Server::XWorldOverTls => "XWorld, TLS",
            Server::XWorldOnTwoThreads => "XWorld, two threads",
            Server::ColyseusOnBun => "Colyseus, Bun",
            Server::ColyseusOnNode => "Colyseus, Node",
            Server::Floor => "floor",
        }
    }

    pub fn protocol(self) -> Protocol {
        match self {
            Server::ColyseusOnBun | Server::ColyseusOnNode => Protocol::Colyseus,
            Server::Floor => Protocol::Floor,
            _ => Protocol::XWorld,
        }
    }
}

/// The folder in which the servers are set up.
pub struct Yard(PathBuf);

/// Dropping it kills the server.
pub struct Running {
    child: Child,
    pub port: u16,
    pub certificate: Option<PathBuf>,
}

impl Running {
    pub fn pid(&self) -> u32 {
        self.child.id()
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        self.child.kill().and_then(|()| self.child.wait()).ok();
    }
}

fn run(command: &mut Command) -> io::Result<()> {
    let output = command
        .output()
        .map_err(|error| io::Error::other(format!("cannot run {command:?}: {error}")))?;
    let failure = || {
        io::Error::other(format!(
            "{command:?} failed:\n{}",
            String::from_utf8_lossy(&output.stderr)
        ))
    };
    output.status.success().then_some(()).ok_or_else(failure)
}

fn node() -> PathBuf {
    env::var_os("NODE").map_or("node".into(), PathBuf::from)
}

impl Yard {
    pub fn prepare(servers: &[Server]) -> io::Result<Yard> {
        let bench = Path::new(env!("CARGO_MANIFEST_DIR")).join("../bench");
        let yard = Yard(Path::new(env!("CARGO_TARGET_TMPDIR")).join("compare"));
        fs::remove_dir_all(yard.0.join("games")).ok();
        fs::create_dir_all(&yard.0)?;
        for workload in [Workload::Arena, Workload::Swarm, Workload::Turns] {
            let mut publish = Command::new(env!("CARGO_BIN_EXE_xworld"));
            publish.current_dir(bench.join(format!("games/bench-{}", workload.name())));
            publish
                .env("XWORLD_CONFIG_DIR", &yard.0)
                .env("CARGO_TARGET_DIR", yard.0.join("target"));
            run(publish.arg("publish").arg("--to").arg(yard.0.join("games")))?;
        }
        if servers.iter().any(|server| server.protocol() == Protocol::Colyseus) {
            for file in ["package.json", "server.mjs"] {
                fs::copy(bench.join("compare/colyseus").join(file), yard.0.join(file))?;
            }
            run(Command::new("npm").current_dir(&yard.0).args([
                "install",
                "--no-audit",
                "--no-fund",
            ]))?;
        }
        if servers.contains(&Server::ColyseusOnNode) {
            let check = "if (parseInt(process.versions.node) < 22) throw 'Colyseus needs Node 22: name one in NODE'";
            run(Command::new(node()).args(["-e", check]))?;
        }
        if servers.contains(&Server::XWorldOverTls) {
            let request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key.pem -out cert.pem \
                           -subj /CN=bench -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE";
            run(Command::new("openssl").current_dir(&yard.0).args(request.split_whitespace()))?;
        }
        Ok(yard)
    }

    /// Starts a fresh server on core 0, and waits until it listens.
    pub fn start(&self, server: Server, workload: Workload) -> io::Result<Running> {
        let port = TcpListener::bind("127.0.0.1:0")?.local_addr()?.port();
        let mut command = Command::new("taskset");
        command.args(["-c", if server == Server::XWorldOnTwoThreads { "0,1" } else { "0" }]);
        match server {
            Server::Floor => command
                .arg(env::current_exe()?)
                .args(["floor", &serde_json::to_string(&(workload, port))?]),
            Server::ColyseusOnBun => {
                command.args(["node_modules/.bin/bun", "server.mjs", &port.to_string()])
            }
            Server::ColyseusOnNode => command.arg(node()).args(["server.mjs", &port.to_string()]),
            _ => command.args([
                env!("CARGO_BIN_EXE_xworld"),
                "run",
                "--listen",
                &format!("127.0.0.1:{port}"),
            ]),
        };
        let certificate = (server == Server::XWorldOverTls).then(|| self.0.join("cert.pem"));
        if certificate.is_some() {
            command.args(["--tls-cert", "cert.pem", "--tls-key", "key.pem"]);
        }
        fs::remove_dir_all(self.0.join("data")).ok();
        let log = self.0.join("server.log");
        command
            .current_dir(&self.0)
            .env("XWORLD_CONFIG_DIR", &self.0)
            .env("NODE_ENV", "production")
            .env("DO_NOT_TRACK", "1");
        let child = command.stdout(Stdio::null()).stderr(fs::File::create(&log)?).spawn()?;
        let running = Running { child, port, certificate };
        for _ in 0..150 {
            let is_listening = TcpStream::connect(("127.0.0.1", port)).is_ok();
            std::thread::sleep(Duration::from_millis(if is_listening { 1000 } else { 100 }));
            if is_listening {
                return Ok(running);
            }
        }
        Err(io::Error::other(format!("{} did not start: see `{}`", server.label(), log.display())))
    }
}
