//! Asking a worker something and waiting for its answer, outside any room.

use std::io::ErrorKind;
use std::time::{Duration, Instant};

use mio::{Events, Poll, Token};
use xworld_shared::abi::{Command, Description, Report};
use xworld_shared::tables::{Compiled, sheet::Sheet};
use xworld_shared::{Seat, codec};

use super::{Death, Launcher, PATIENCE, Worker, WorkerError, WorkerOptions};
use crate::Module;

const TABLES_DEADLINE: Duration = Duration::from_secs(300);

/// Starts a library that has just been built, in a worker, and asks what it is.
///
/// This is for build tools. Rooms run only from signed packages, through a
/// [`Registry`](crate::Registry).
pub fn describe(library: &[u8], entry: &str) -> Result<Description, WorkerError> {
    Ok(describe_with(&Launcher::new(library, &[], entry, WorkerOptions::default())?)?.0)
}

/// Has such a library check a sheet for each of its tables, and pack them. The error of a sheet has
/// a line for each mistake.
pub fn compile_tables(
    library: &[u8],
    entry: &str,
    sheets: Vec<Sheet>,
) -> Result<Compiled, WorkerError> {
    let mut line =
        Line::open(Launcher::new(library, &[], entry, WorkerOptions::default())?.spawn()?)?;
    line.worker.hook_deadline = TABLES_DEADLINE;
    match codec::decode(line.ask(&codec::encode(&Command::CompileTables(sheets)))?) {
        Ok(Report::Tables(compiled)) => compiled.map_err(WorkerError::Game),
        _ => Err(WorkerError::Game("the library is not an XWorld game".into())),
    }
}

/// Also gives the worker, which is ready for rooms.
pub(crate) fn describe_with(launcher: &Launcher) -> Result<(Description, Worker), WorkerError> {
    let mut line = Line::open(launcher.spawn()?)?;
    let description = match codec::decode(line.ask(&codec::encode(&Command::Describe))?) {
        Ok(Report::Described(description)) => description.map_err(WorkerError::Game)?,
        _ => return Err(WorkerError::Game("the library is not an XWorld game".into())),
    };
    line.worker.deregister(line.poll.registry())?;
    line.worker.hook_deadline = launcher.options.hook_deadline;
    Ok((description, line.worker))
}

/// Many copies of a game's AI, each playing as a client would: the brains of a load test.
pub struct Bots {
    line: Line,
    batch: Vec<u8>,
}

/// An input that one of [`Bots`] wants to send.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct BotMove {
    /// Which bot.
    pub bot: u32,
    /// The input's opcode.
    pub opcode: u16,
    /// The input's bytes.
    pub bytes: Vec<u8>,
}

impl Bots {
    /// Starts a worker for `module`'s AI.
    pub fn new(module: &Module) -> Result<Bots, WorkerError> {
        Ok(Bots { line: Line::open(module.take_worker()?)?, batch: Vec::new() })
    }

    /// Shows a bot its view. Number bots from 0, and give a `seed` at the start of each match.
    pub fn show(&mut self, bot: u32, seed: Option<u64>, seat: Seat, view: &[u8]) {
        codec::append(&mut self.batch, &Command::Think { bot, seed, seat, view });
    }

    /// The moves of the bots that have been shown a view since the last call.
    pub fn think(&mut self) -> Result<Vec<BotMove>, WorkerError> {
        let (batch, mut moves, mut bot) = (std::mem::take(&mut self.batch), Vec::new(), 0);
        if batch.is_empty() {
            return Ok(moves);
        }
        for report in codec::each(self.line.ask(&batch)?).flatten() {
            match report {
                Report::Room(number) => bot = number,
                Report::AiMove { opcode, bytes, .. } => {
                    moves.push(BotMove { bot, opcode, bytes: bytes.into() })
                }
                Report::Aborted { reason, .. } => return Err(WorkerError::Game(reason.into())),
                _ => {}
            }
        }
        Ok(moves)
    }
}

/// A worker that is waited for.
pub(crate) struct Line {
    worker: Worker,
    poll: Poll,
}

impl Line {
    pub fn open(mut worker: Worker) -> Result<Line, WorkerError> {
        let poll = Poll::new()?;
        worker.register(poll.registry(), Token(0))?;
        worker.hook_deadline = PATIENCE;
        Ok(Line { worker, poll })
    }

    pub fn ask(&mut self, batch: &[u8]) -> Result<&[u8], WorkerError> {
        let died = |death: Death| WorkerError::Game(format!("the game {}", death.cause));
        let mut events = Events::with_capacity(1);
        self.worker.send(self.poll.registry(), |out| out.extend_from_slice(batch)).map_err(died)?;
        while let Some(next_check) = self.worker.next_check() {
            match self
                .poll
                .poll(&mut events, Some(next_check.saturating_duration_since(Instant::now())))
            {
                Err(error) if error.kind() != ErrorKind::Interrupted => return Err(error.into()),
                _ => {}
            }
            self.worker.receive(self.poll.registry()).map_err(died)?;
            self.worker.check(Instant::now()).map_err(died)?;
        }
        Ok(self.worker.reply())
    }
}
