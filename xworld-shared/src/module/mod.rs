//! What runs inside a game's library: its rooms, driven by batches of commands. Games never use
//! this module.

mod brain;
mod entry;
mod instance;
mod views;

pub use brain::Ai;
pub use entry::{call, open};
pub(crate) use instance::{Instance, Tools};

use crate::abi::{AiSupport, Command, Description, Progress, Report};
use crate::schema::Protocol;
use crate::tables::{self, Tables};
use crate::{Rng, SeatSet, ServerRoom, codec, state};
use brain::Brain;
use std::panic::{AssertUnwindSafe, catch_unwind};

/// All the rooms of one version in one worker.
pub struct Module<R: ServerRoom> {
    /// By the host's numbers, which are small.
    rooms: Vec<Option<Box<Instance<R>>>>,
    load_test_bots: Vec<Option<(Box<dyn Brain>, Rng)>>,
    support: AiSupport,
    tables: Tables,
    /// [`Protocol::row_ids`], or why the release's tables could not be loaded.
    row_ids: Result<u32, String>,
    tools: Tools,
    reports: Vec<u8>,
}

impl<R: ServerRoom> Module<R> {
    /// A module with no rooms. `without_bot` says who plays AI seats if there is no `ai`.
    pub fn new(ai: Option<Ai>, without_bot: AiSupport) -> Self {
        Module {
            rooms: Vec::new(),
            load_test_bots: Vec::new(),
            support: if ai.is_some() { AiSupport::Bot } else { without_bot },
            tables: &[],
            row_ids: Ok(0),
            tools: Tools::new(ai),
            reports: Vec::new(),
        }
    }

    /// The same, for a game that has tables.
    pub fn with_tables(self, tables: Tables) -> Self {
        Module { tables, ..self }
    }

    fn load_tables(&mut self, bytes: &[u8]) {
        self.row_ids = guarded(|| Ok(tables::install(self.tables, bytes)?))
            .flatten()
            .map(|()| tables::shared_ids(bytes));
    }

    /// Runs a batch of [`Command`]s and gives its [`Report`]s. A panic ends only its own room.
    pub fn run(&mut self, batch: &[u8], progress: &Progress) -> &[u8] {
        self.reports.clear();
        for command in codec::each(batch) {
            self.command(command.expect("the host's batches are well formed"), progress);
        }
        progress.enter(None);
        &self.reports
    }

    fn command(&mut self, command: Command, progress: &Progress) {
        match command {
            Command::Describe => self.describe(),
            Command::Run { room, events, resync, checkpoint } => {
                progress.enter(Some(room));
                self.run_room(room, events, resync, checkpoint, progress);
            }
            Command::Restore { room, checkpoint, events } => {
                progress.enter(Some(room));
                match guarded(|| Instance::restore(checkpoint, events, progress)).flatten() {
                    Ok(instance) => *slot(&mut self.rooms, room) = Some(instance.into()),
                    Err(cause) => {
                        let reason = &format!("the match could not be restored: {cause}");
                        self.report_alone(room, Report::Aborted { reason, events: 0 });
                    }
                }
            }
            Command::Adopt { room, checkpoint } => {
                progress.enter(Some(room));
                match guarded(|| Instance::adopt(checkpoint)).flatten() {
                    Ok((instance, checkpoint)) => {
                        *slot(&mut self.rooms, room) = Some(instance.into());
                        self.report_alone(room, Report::Checkpoint(&checkpoint));
                    }
                    Err(cause) => self.report_alone(room, Report::Declined(&cause)),
                }
            }
            Command::Drop { room } => {
                // The room is over, so a crash in its destructor can be blamed on nobody.
                progress.enter(None);
                let instance = slot(&mut self.rooms, room).take();
                guarded(|| drop(instance)).ok();
            }
            Command::Think { bot, seed, seat, view } => {
                progress.enter(Some(bot));
                let mind = slot(&mut self.load_test_bots, bot);
                if let (Some(seed), Some(ai)) = (seed, self.tools.ai) {
                    *mind = Some((ai.new_brain(), Rng::from_number(seed)));
                }
                let Some((brain, rng)) = mind else { return };
                match guarded(|| brain.think(view, seat, rng)) {
                    Ok(Some((opcode, bytes))) => {
                        self.report_alone(bot, Report::AiMove { seat, opcode, bytes: &bytes });
                    }
                    Ok(None) => {}
                    Err(reason) => {
                        self.report_alone(bot, Report::Aborted { reason: &reason, events: 0 })
                    }
                }
            }
            Command::Spectate { room } => {
                slot(&mut self.rooms, room).iter_mut().for_each(|room| room.admit_spectators())
            }
            Command::Inspect { room, input } => {
                let Some(room) = slot(&mut self.rooms, room) else { return };
                let input = input.map(|(opcode, bytes)| R::describe_input(opcode, bytes));
                if let Ok(Ok(state)) = guarded(|| state::encode(room.state())) {
                    codec::append(
                        &mut self.reports,
                        &Report::Inspected { state: &state, input: input.as_deref() },
                    );
                }
            }
            Command::CompileTables(sheets) => {
                let compiled = guarded(|| tables::compile(self.tables, &sheets)).flatten();
                codec::append(&mut self.reports, &Report::Tables(compiled));
            }
        }
    }

    fn describe(&mut self) {
        let protocol =
            guarded(|| R::protocol(self.tables).map_err(|error| error.to_string())).flatten();
        let protocol =
            self.row_ids.clone().and_then(|row_ids| Ok(Protocol { row_ids, ..protocol? }));
        let (tables, has_tables) =
            (tables::headings(self.tables), self.tables.iter().all(|table| table.is_loaded()));
        let ai_delay_ms = self.tools.ai.map_or(0, |ai| ai.delay_us / 1000);
        let description = protocol.map(|protocol| Description {
            protocol,
            ai: self.support,
            ai_delay_ms,
            tables,
            has_tables,
        });
        codec::append(&mut self.reports, &Report::Described(description));
    }

    fn run_room(
        &mut self,
        room: u32,
        events: &[u8],
        resync: SeatSet,
        checkpoint: bool,
        progress: &Progress,
    ) {
        let slot = slot(&mut self.rooms, room);
        // A room that failed to restore earlier in this batch has had its last report.
        let Some(instance) = slot else { return };
        codec::append(&mut self.reports, &Report::Room(room));
        std::mem::swap(&mut self.reports, instance.reports());
        let ran = guarded(|| instance.step(events, resync, checkpoint, &mut self.tools, progress));
        if let Err(reason) = ran {
            instance.abort_after_panic(&reason, progress);
        }
        std::mem::swap(&mut self.reports, instance.reports());
    }

    fn report_alone(&mut self, room: u32, report: Report) {
        let done = Report::Done { checksum: None, wake_us: None };
        codec::append(&mut self.reports, &(Report::Room(room), report, done));
    }
}

fn slot<T>(slots: &mut Vec<Option<T>>, number: u32) -> &mut Option<T> {
    let at = number as usize;
    if at >= slots.len() {
        slots.resize_with(at + 1, || None);
    }
    &mut slots[at]
}

/// Runs game code, and turns a panic into a sentence.
pub(crate) fn guarded<T>(work: impl FnOnce() -> T) -> Result<T, String> {
    catch_unwind(AssertUnwindSafe(work)).map_err(|payload| entry::describe_panic(&*payload))
}
