//! The trait that most games implement: typed inputs, views and events, over [`ServerRoom`].

use crate::schema::{Protocol, SchemaError};
use crate::tables::Tables;
use crate::{BaseContext, Message, MigrateError, OldState, Outcome, Player, Refusal, Rng};
use crate::{RoomContext, SaveError, Saves, Seat, SeatChange, ServerRoom, Viewer, codec};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use std::ops::{Deref, DerefMut};
use std::time::Duration;

/// A game's rules. The implementing type is the state of one match.
///
/// Every hook must depend only on the state, its arguments and the context, because a match is
/// restored by running its hooks again. The [crate's front page](crate) has an example.
#[allow(unused_variables)]
pub trait Game: Serialize + DeserializeOwned + 'static {
    /// What a player sends.
    type Input: Serialize + DeserializeOwned;
    /// What one viewer may see. Clients get it whole once, and then only what changed.
    type View: Serialize + DeserializeOwned;
    /// Something that happened, such as an explosion; `()` if there are none. A player who is
    /// away misses it, so whatever lasts belongs in the view.
    type Event: Serialize + DeserializeOwned;
    /// What tells the game's timers apart; `()` if it has one or none.
    type Timer: Serialize + DeserializeOwned + PartialEq;

    /// Makes the state. The context has the players and the room's options.
    fn start(ctx: &mut Context<Self>) -> Self;

    /// Handles an input. A refusal reaches only the sender and undoes nothing, so refuse before
    /// changing the state.
    fn apply(
        &mut self,
        seat: Seat,
        input: Self::Input,
        ctx: &mut Context<Self>,
    ) -> Result<(), Refusal>;

    /// What `viewer` may see. Nothing else of the state reaches a client.
    fn view(&self, viewer: &Viewer) -> Self::View;

    /// Runs at the game's tick rate. The clock has already moved on by `dt`.
    fn tick(&mut self, dt: Duration, ctx: &mut Context<Self>) {}

    /// Runs when a timer is due.
    fn timer(&mut self, timer: Self::Timer, ctx: &mut Context<Self>) {}

    /// Runs when a player comes or goes.
    ///
    /// If after a player has left nobody has an opponent, or no person remains, and this hook has
    /// not ended the match, those who stayed win.
    fn seat_change(&mut self, seat: Seat, change: SeatChange, ctx: &mut Context<Self>) {}

    /// Runs on the player's machine: changes the view as `input` is expected to, so that it shows
    /// at once. The server's view replaces the guess.
    fn predict(view: &mut Self::View, seat: Seat, input: &Self::Input) {}

    /// Updates the players' saved data after the match, in one transaction with its result.
    ///
    /// If another match changed that data meanwhile, this runs again on the newer data. On an
    /// error the result is stored and nothing is saved.
    fn settle(&self, outcome: &Outcome, saves: &mut Saves) -> Result<(), SaveError> {
        Ok(())
    }

    /// Makes this version's state from an earlier version's, when a live patch finds that its
    /// shape has changed. On an error the match finishes on the earlier version.
    ///
    /// The default reads fields by name, and fails if one would be lost or has no value.
    fn migrate(old: &OldState) -> Result<Self, MigrateError> {
        old.read()
    }
}

/// A game's AI. It fills empty seats, takes over from absent players and drives `xworld bots`.
pub trait Bot: Game {
    /// What the AI remembers between moves. It is forgotten when a match is restored.
    type Memory: Default + 'static;

    /// How long the AI thinks, from a change of its view or its last move.
    const DELAY: Duration = Duration::from_millis(700);

    /// The next input, or `None` to wait until the view changes.
    fn bot(
        view: &Self::View,
        seat: Seat,
        memory: &mut Self::Memory,
        rng: &mut Rng,
    ) -> Option<Self::Input>;
}

/// What a [`Game`]'s hooks can do, beyond what is in [`BaseContext`].
pub struct Context<'a, G: Game>(&'a mut BaseContext<G::Timer>);

/// The opcode of a [`Game`]'s inputs and events.
pub(crate) const OPCODE: u16 = 0;

impl<G: Game> Context<'_, G> {
    /// Sends an event to everyone who is connected.
    pub fn emit(&mut self, event: G::Event) {
        self.0.send_to_all(OPCODE, &codec::encode(&event));
    }

    /// Sends an event to one player.
    pub fn emit_to(&mut self, seat: Seat, event: G::Event) {
        self.0.send(seat.into(), OPCODE, &codec::encode(&event));
    }

    /// Answers the input that is being applied.
    ///
    /// # Panics
    /// Outside [`Game::apply`].
    pub fn reply(&mut self, event: G::Event) {
        self.0.answer(OPCODE, &codec::encode(&event));
    }

    /// Ends the match when the running hook returns. If called twice, the first outcome stands.
    pub fn end(&mut self, outcome: Outcome) {
        self.0.finish(outcome);
    }
}

impl<G: Game> Deref for Context<'_, G> {
    type Target = BaseContext<G::Timer>;

    fn deref(&self) -> &Self::Target {
        self.0
    }
}

impl<G: Game> DerefMut for Context<'_, G> {
    fn deref_mut(&mut self) -> &mut Self::Target {
        self.0
    }
}

/// A [`Game`] as a [`ServerRoom`].
#[derive(Serialize, Deserialize)]
#[serde(transparent)]
pub struct GameRoom<G>(pub(crate) G);

impl<G: Game> ServerRoom for GameRoom<G> {
    type Timer = G::Timer;

    fn on_room_start(_: &[Player], ctx: &mut RoomContext<Self>) -> Self {
        GameRoom(G::start(&mut Context(ctx.0)))
    }

    fn on_message(
        &mut self,
        seat: Seat,
        message: Message,
        ctx: &mut RoomContext<Self>,
    ) -> Result<(), Refusal> {
        match codec::decode_untrusted(message.bytes) {
            Ok(input) if message.opcode == OPCODE => self.0.apply(seat, input, &mut Context(ctx.0)),
            _ => Err("the game has no such input".into()),
        }
    }

    fn on_tick(&mut self, dt: Duration, ctx: &mut RoomContext<Self>) {
        self.0.tick(dt, &mut Context(ctx.0));
    }

    fn on_timer(&mut self, timer: G::Timer, ctx: &mut RoomContext<Self>) {
        self.0.timer(timer, &mut Context(ctx.0));
    }

    fn on_seat_change(&mut self, seat: Seat, change: SeatChange, ctx: &mut RoomContext<Self>) {
        self.0.seat_change(seat, change, &mut Context(ctx.0));
    }

    fn settle(&self, outcome: &Outcome, saves: &mut Saves) -> Result<(), SaveError> {
        self.0.settle(outcome, saves)
    }

    fn migrate(old: &OldState) -> Result<Self, MigrateError> {
        G::migrate(old).map(GameRoom)
    }

    fn write_view(&self, viewer: &Viewer, out: &mut Vec<u8>) -> bool {
        codec::append(out, &self.0.view(viewer));
        true
    }

    fn protocol(tables: Tables) -> Result<Protocol, SchemaError> {
        Protocol::with_tables::<G::View, G::Input, G::Event>(tables)
    }

    fn describe_input(_: u16, bytes: &[u8]) -> String {
        let input = codec::decode_untrusted::<G::Input>(bytes).ok();
        let json = input.and_then(|input| serde_json::to_string(&input).ok());
        json.unwrap_or_else(|| format!("{bytes:?}"))
    }
}
