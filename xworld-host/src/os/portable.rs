//! macOS and Windows, for development: the items of `linux.rs`, from std alone.
//!
//! A worker's library is a private temporary file, its channel is a loopback connection, and it has
//! no memory limit.

use std::fs::{self, File};
use std::io::{self, BufRead, ErrorKind, Read, Write};
use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::path::PathBuf;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};

use tempfile::{NamedTempFile, TempDir};
use xworld_shared::abi::Progress;

use crate::worker::watch::Activity;

const START_LIMIT: Duration = Duration::from_secs(10);
/// Beside the library.
const TABLES: &str = "tables";

pub type Channel = mio::net::TcpStream;

/// A copy of a library's verified bytes, in a folder of this process's own.
pub struct Image(TempDir);

impl Image {
    pub fn new(library: &[u8], tables: &[u8]) -> io::Result<Image> {
        let image = Image(tempfile::tempdir()?);
        fs::write(image.path(), library)?;
        fs::write(image.0.path().join(TABLES), tables)?;
        Ok(image)
    }

    fn path(&self) -> PathBuf {
        self.0.path().join("game").with_extension(std::env::consts::DLL_EXTENSION)
    }
}

pub fn own_executable() -> io::Result<PathBuf> {
    std::env::current_exe()
}

pub struct Spawned {
    pub child: Child,
    pub channel: Channel,
    pub progress: File,
}

/// What a worker reads from its standard input, as one line of JSON.
#[derive(serde::Serialize, serde::Deserialize)]
struct Invitation {
    port: u16,
    /// Tells the worker from any other local program that connects.
    password: [u8; 16],
    library: PathBuf,
    progress: PathBuf,
}

pub fn spawn(mut command: Command, image: &Image) -> io::Result<Spawned> {
    let progress = NamedTempFile::new_in(image.0.path())?;
    progress.as_file().set_len(size_of::<Progress>() as u64)?;
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
    let invitation = Invitation {
        port: listener.local_addr()?.port(),
        password: crate::random()?,
        library: image.path(),
        progress: progress.path().into(),
    };
    let mut child = command.stdin(Stdio::piped()).spawn()?;
    match greet(&mut child, &listener, &invitation) {
        Ok(channel) => Ok(Spawned { child, channel, progress: progress.into_file() }),
        Err(error) => child.kill().and(child.wait()).and(Err(error)),
    }
}

fn greet(
    child: &mut Child,
    listener: &TcpListener,
    invitation: &Invitation,
) -> io::Result<Channel> {
    let stdin = child.stdin.as_mut().ok_or(ErrorKind::BrokenPipe)?;
    writeln!(stdin, "{}", serde_json::to_string(invitation)?)?;
    listener.set_nonblocking(true)?;
    let started = Instant::now();
    while started.elapsed() < START_LIMIT && child.try_wait()?.is_none() {
        let Ok((mut stream, _)) = listener.accept() else {
            std::thread::sleep(Duration::from_millis(1));
            continue;
        };
        let mut password = [0; 16];
        stream.set_nonblocking(false).and(stream.set_read_timeout(Some(START_LIMIT)))?;
        if stream.read_exact(&mut password).is_ok() && password == invitation.password {
            stream.set_nodelay(true).and(stream.set_nonblocking(true))?;
            return Ok(Channel::from_std(stream));
        }
    }
    Err(io::Error::other("the worker did not connect"))
}

pub struct Attached {
    pub channel: TcpStream,
    pub library: PathBuf,
    pub tables: PathBuf,
    pub progress: File,
}

/// In a worker: takes up what the host passed.
pub fn attach(_memory_limit: u64) -> io::Result<Attached> {
    let mut line = String::new();
    io::stdin().lock().read_line(&mut line)?;
    let Invitation { port, password, library, progress } = serde_json::from_str(&line)?;
    let progress = File::options().read(true).write(true).open(progress)?;
    let mut channel = TcpStream::connect((Ipv4Addr::LOCALHOST, port))?;
    channel.set_nodelay(true).and(channel.write_all(&password))?;
    // The host holds the other end of standard input for as long as it lives.
    std::thread::Builder::new().spawn(|| {
        io::copy(&mut io::stdin(), &mut io::sink()).ok();
        exit(0)
    })?;
    Ok(Attached { channel, tables: library.with_file_name(TABLES), library, progress })
}

pub fn exit(code: i32) -> ! {
    std::process::exit(code)
}

pub fn activity(_: &Child) -> Option<Activity> {
    None
}

/// Whether the game can have done this, and what it was.
pub fn explain_exit(status: ExitStatus) -> (bool, String) {
    (true, format!("crashed ({status})"))
}

/// std cannot tell, so here a full disk shows only when a write fails.
pub fn free_bytes(_: &File) -> io::Result<u64> {
    Ok(u64::MAX)
}

#[cfg(feature = "server")]
pub const SHORT_READ_DRAINS: bool = false;

#[cfg(feature = "server")]
pub fn limit_unsent(_: &TcpStream) -> io::Result<()> {
    Ok(())
}

#[cfg(feature = "server")]
pub fn receive(mut socket: &mio::net::TcpStream, buffer: &mut [u8]) -> io::Result<usize> {
    socket.read(buffer)
}

#[cfg(feature = "server")]
pub fn send(mut socket: &mio::net::TcpStream, bytes: &[u8]) -> io::Result<usize> {
    socket.write(bytes)
}

/// Here the poll's own timeout has to do.
#[cfg(feature = "server")]
pub struct Alarm;

#[cfg(feature = "server")]
impl Alarm {
    pub fn new(_: &mio::Registry, _: mio::Token) -> io::Result<Alarm> {
        Ok(Alarm)
    }

    pub fn set(&self, _: Duration) -> bool {
        false
    }
}
