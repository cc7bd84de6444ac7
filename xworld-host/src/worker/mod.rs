//! Worker processes, as their host sees them.
//!
//! A worker is this same executable, started again and caught before `main`. It opens one game's
//! library and answers each batch of commands with a batch of reports. Nothing here blocks.

mod child;
mod direct;
pub(crate) mod watch;

#[cfg(feature = "playground")]
pub(crate) use direct::Line;
pub(crate) use direct::describe_with;
pub use direct::{BotMove, Bots, compile_tables, describe};

use std::io::{self, ErrorKind, Read, Write};
use std::path::PathBuf;
use std::process::{Child, Command};
use std::time::{Duration, Instant};

use memmap2::MmapRaw;
use mio::{Interest, Token};
use watch::Watch;
use xworld_shared::abi::Progress;

use crate::os;

/// Set only in workers: the memory limit in bytes, a space, and the library's entry symbol.
const WORKER_VARIABLE: &str = "XWORLD_WORKER";
/// All else of the host's environment, with its secrets, is kept from workers. The executable may
/// need these to start.
const INHERITED_VARIABLES: [&str; 5] =
    ["PATH", "LD_LIBRARY_PATH", "DYLD_LIBRARY_PATH", "DYLD_FALLBACK_LIBRARY_PATH", "SystemRoot"];
/// Opening a library runs its constructors, and may have to wait for a disk or a virus scanner.
const PATIENCE: Duration = Duration::from_secs(5);
const MAX_REPLY_BYTES: usize = 1 << 30;
const USUAL_BUFFER_BYTES: usize = 4096;
const LARGEST_KEPT_BUFFER_BYTES: usize = 256 << 10;

/// How workers are run.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct WorkerOptions {
    /// How long one hook may run. The default is 250 ms.
    pub hook_deadline: Duration,
    /// How much memory one worker may allocate, on Linux. The default is 2 GiB.
    pub memory_limit_bytes: u64,
    /// A room whose checkpoint is larger than this is ended. The default is 16 MiB.
    pub state_limit_bytes: usize,
    /// So is one that sends more than this in one step. The default is 16 MiB.
    pub output_limit_bytes: usize,
    /// A program that links `xworld-host`, to run in place of the current one.
    pub executable: Option<PathBuf>,
}

impl Default for WorkerOptions {
    fn default() -> Self {
        WorkerOptions {
            hook_deadline: Duration::from_millis(250),
            memory_limit_bytes: 2 << 30,
            state_limit_bytes: 16 << 20,
            output_limit_bytes: 16 << 20,
            executable: None,
        }
    }
}

/// A game's library could not be started, or stopped answering.
#[derive(Debug, thiserror::Error)]
pub enum WorkerError {
    /// The operating system would not start or talk to a process.
    #[error("cannot run a worker process: {0}")]
    Io(#[from] io::Error),
    /// The library, or the game in it, failed.
    #[error("{0}")]
    Game(String),
}

/// All that it takes to start workers for one library.
pub(crate) struct Launcher {
    image: os::Image,
    entry: String,
    pub options: WorkerOptions,
}

impl Launcher {
    pub fn new(
        library: &[u8],
        tables: &[u8],
        entry: &str,
        options: WorkerOptions,
    ) -> io::Result<Launcher> {
        Ok(Launcher { image: os::Image::new(library, tables)?, entry: entry.into(), options })
    }

    pub fn spawn(&self) -> io::Result<Worker> {
        let mut command =
            Command::new(self.options.executable.clone().map_or_else(os::own_executable, Ok)?);
        let inherited =
            INHERITED_VARIABLES.iter().filter_map(|name| Some((name, std::env::var_os(name)?)));
        command.env_clear().envs(inherited).stdout(io::stderr());
        command.env(WORKER_VARIABLE, format!("{} {}", self.options.memory_limit_bytes, self.entry));
        let os::Spawned { child, channel, progress } = os::spawn(command, &self.image)?;
        let child = Process(Some(child));
        Ok(Worker {
            child,
            channel,
            progress: MmapRaw::map_raw(&progress)?,
            token: Token(0),
            outgoing: Vec::new(),
            written: 0,
            awaits_writable: false,
            incoming: Vec::new(),
            filled: 0,
            watch: None,
            hook_deadline: self.options.hook_deadline,
            spawned: Instant::now(),
        })
    }
}

/// Dropping a worker ends its process.
pub(crate) struct Worker {
    child: Process,
    channel: os::Channel,
    progress: MmapRaw,
    token: Token,
    outgoing: Vec<u8>,
    written: usize,
    awaits_writable: bool,
    incoming: Vec<u8>,
    filled: usize,
    /// Present while a batch is unanswered.
    watch: Option<Watch>,
    hook_deadline: Duration,
    spawned: Instant,
}

/// How a worker was lost.
#[derive(Debug)]
pub(crate) struct Death {
    /// The room that it was running, and how many of that room's events it had begun.
    pub room: Option<(u32, u32)>,
    /// Whether game code could be the cause. A kill, a freeze or a starved machine prove nothing.
    pub is_evidence: bool,
    /// What the game, or the worker, did: "overran its deadline".
    pub cause: String,
}

impl Worker {
    pub fn register(&mut self, registry: &mio::Registry, token: Token) -> io::Result<()> {
        self.token = token;
        registry.register(&mut self.channel, token, Interest::READABLE)
    }

    pub fn deregister(&mut self, registry: &mio::Registry) -> io::Result<()> {
        registry.deregister(&mut self.channel)
    }

    pub fn is_busy(&self) -> bool {
        self.watch.is_some()
    }

    /// Sends the batch that `write` appends. There is one batch at a time.
    pub fn send(
        &mut self,
        registry: &mio::Registry,
        write: impl FnOnce(&mut Vec<u8>),
    ) -> Result<(), Death> {
        debug_assert!(!self.is_busy());
        self.outgoing.clear();
        self.outgoing.shrink_to(LARGEST_KEPT_BUFFER_BYTES);
        self.outgoing.extend([0; 4]);
        write(&mut self.outgoing);
        let len = self.outgoing.len() as u32 - 4;
        self.outgoing[..4].copy_from_slice(&len.to_le_bytes());
        (self.written, self.filled) = (0, 0);
        self.watch = Some(Watch::new(self.hook_deadline));
        self.write(registry).map_err(|_| self.autopsy())
    }

    /// Call when the worker's token is ready. True once [`reply`](Self::reply) has the answer.
    pub fn receive(&mut self, registry: &mio::Registry) -> Result<bool, Death> {
        let moved = (self.written, self.filled);
        let whole = self.write(registry).and_then(|()| self.read()).map_err(|_| self.autopsy())?;
        if whole {
            self.watch = None;
        } else if moved != (self.written, self.filled) {
            self.watch = Some(Watch::new(self.hook_deadline));
        }
        Ok(whole)
    }

    pub fn reply(&self) -> &[u8] {
        &self.incoming[4..self.filled]
    }

    /// When [`check`](Self::check) is next due.
    pub fn next_check(&self) -> Option<Instant> {
        self.watch.as_ref().map(Watch::next_check)
    }

    /// Fails if the worker has stopped making progress.
    pub fn check(&mut self, now: Instant) -> Result<(), Death> {
        let (progress, child) = (progress_in(&self.progress), self.child.get());
        let stall = self
            .watch
            .as_mut()
            .and_then(|watch| watch.check(now, || progress.hooks(), || os::activity(child)));
        let has_begun = progress.hooks() > 0;
        match stall.filter(|_| has_begun || now >= self.spawned + PATIENCE) {
            Some((is_evidence, cause)) => {
                Err(Death { room: progress.room(), is_evidence: is_evidence && has_begun, cause })
            }
            None => Ok(()),
        }
    }

    fn write(&mut self, registry: &mio::Registry) -> io::Result<()> {
        while self.written < self.outgoing.len() {
            match self.channel.write(&self.outgoing[self.written..]) {
                Ok(count) => self.written += count,
                Err(error) if error.kind() == ErrorKind::WouldBlock => break,
                Err(error) => return Err(error),
            }
        }
        // Asking always would wake this thread each time that the worker reads.
        let blocked = self.written < self.outgoing.len();
        if std::mem::replace(&mut self.awaits_writable, blocked) != blocked {
            let interest =
                if blocked { Interest::READABLE | Interest::WRITABLE } else { Interest::READABLE };
            registry.reregister(&mut self.channel, self.token, interest)?;
        }
        Ok(())
    }

    fn read(&mut self) -> io::Result<bool> {
        if !self.is_busy() {
            // An idle worker has nothing to say, but its end must be noticed.
            return match self.channel.read(&mut [0]) {
                Err(error) if error.kind() == ErrorKind::WouldBlock => Ok(false),
                _ => Err(ErrorKind::InvalidData.into()),
            };
        }
        if self.filled == 0 && self.incoming.len() > LARGEST_KEPT_BUFFER_BYTES {
            self.incoming = Vec::new();
        }
        loop {
            let stated = self.incoming[..self.filled]
                .first_chunk()
                .map(|len| 4 + u32::from_le_bytes(*len) as usize);
            match stated {
                Some(len) if len == self.filled => return Ok(true),
                Some(len) if len < self.filled || len > MAX_REPLY_BYTES => {
                    return Err(ErrorKind::InvalidData.into());
                }
                _ => {}
            }
            let needed = stated.unwrap_or(USUAL_BUFFER_BYTES);
            if self.incoming.len() < needed {
                self.incoming.resize(needed.next_power_of_two(), 0);
            }
            match self.channel.read(&mut self.incoming[self.filled..]) {
                Ok(0) => return Err(ErrorKind::UnexpectedEof.into()),
                Ok(count) => self.filled += count,
                Err(error) if error.kind() == ErrorKind::WouldBlock => return Ok(false),
                Err(error) => return Err(error),
            }
        }
    }

    /// Ends a worker whose channel has failed, and finds out why it did.
    pub fn autopsy(&mut self) -> Death {
        let child = self.child.get();
        // A process closes its files last as it dies, so this wait is short, and the kill changes
        // the status only of one that was still alive.
        child.kill().ok();
        let (is_evidence, cause) =
            child.wait().map_or((false, "vanished".into()), os::explain_exit);
        let progress = progress_in(&self.progress);
        // A worker that failed to start has run no room's code.
        Death { room: progress.room(), is_evidence: is_evidence && progress.hooks() > 0, cause }
    }
}

fn progress_in(page: &MmapRaw) -> &Progress {
    // SAFETY: the mapping is page-aligned, as long as a `Progress` and outlives the reference. A
    // `Progress` is only atomics, for which any bits are valid and another process may write.
    unsafe { &*page.as_ptr().cast() }
}

struct Process(Option<Child>);

impl Process {
    fn get(&mut self) -> &mut Child {
        self.0.as_mut().expect("only dropping takes the child")
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let Some(mut child) = self.0.take() else { return };
        child.kill().ok();
        if let Ok(None) = child.try_wait() {
            // Freeing a large process takes a while, and this may be a thread that runs rooms.
            let reaper =
                std::thread::Builder::new().name("xworld-reaper".into()).stack_size(64 << 10);
            reaper.spawn(move || child.wait()).ok();
        }
    }
}
