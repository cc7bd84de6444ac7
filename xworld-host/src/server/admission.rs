//! A studio's say over who may queue and join.

use std::pin::Pin;
use std::sync::Arc;
use std::time::Duration;

use serde::Serialize;
use tokio::runtime::Handle;
use xworld_shared::wire::code;

use super::Identity;
use super::refusal::Refusal;

/// The connection's other messages wait meanwhile, and a client gives a ping 5 s.
pub(crate) const TIME_LIMIT: Duration = Duration::from_secs(3);
const LONGEST_REASON_BYTES: usize = 1024;

/// What some players are about to do. See [`admit`](super::ServerBuilder::admit).
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Admission {
    /// What it is.
    pub action: Action,
    /// The game.
    pub game_id: String,
    /// The mode's id.
    pub mode: String,
    /// One player, or all the people of a waiting room that is queueing or starting.
    pub players: Vec<Identity>,
}

/// A step towards a match.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub enum Action {
    /// Entering a queue, alone or as a party.
    Queue,
    /// Opening a waiting room.
    Create,
    /// Entering a waiting room, and perhaps its running match.
    Join,
    /// Agreeing to play a waiting room's next match, which may be a rematch that starts by itself.
    Ready,
    /// Starting a waiting room's private match.
    Start,
    /// Asking for a rematch.
    Rematch,
}

/// Why players may not go on.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Veto {
    /// They are shown this, with the code `vetoed`.
    #[error("{0}")]
    Denied(String),
    /// It could not be decided. They hear that the server is busy, and this goes to the log.
    #[error("{0}")]
    Unavailable(String),
}

pub(crate) type Admitter =
    Arc<dyn Fn(Admission) -> Pin<Box<dyn Future<Output = Result<(), Veto>> + Send>> + Send + Sync>;

/// An admitter that panics or takes too long lets nobody in.
pub(crate) async fn decide(
    admitter: Admitter,
    admission: Admission,
    runtime: Handle,
) -> Result<(), Refusal> {
    let cause =
        match super::task::bounded(&runtime, TIME_LIMIT, async move { admitter(admission).await })
            .await
        {
            Ok(Ok(())) => return Ok(()),
            Ok(Err(Veto::Denied(mut reason))) => {
                reason.truncate(reason.floor_char_boundary(LONGEST_REASON_BYTES));
                return Err(Refusal::because(code::VETOED, reason));
            }
            Ok(Err(Veto::Unavailable(cause))) | Err(cause) => cause,
        };
    tracing::warn!(?cause, "cannot decide whether to admit a player");
    Err(Refusal::new(code::BUSY, "the server cannot let players in just now"))
}
