//! A studio's hold on matches: creating, listing, inspecting and ending them.

mod new;
mod room;

pub use new::{CreatedMatch, Invitee, NewMatch};
pub use room::{RoomFilter, RoomInfo, RoomPhase, RoomPlayer};

use tokio::sync::oneshot;

use super::tables::{self, Inquiry};
use super::{Server, lobby};
use crate::storage::{MatchResult, StorageError};

/// Why a server did not do as asked about a match.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum MatchError {
    /// No version of the game is on offer.
    #[error("no version of `{0}` is on offer")]
    UnknownGame(String),
    /// The request does not suit the game, and never will.
    #[error("{0}")]
    Invalid(String),
    /// A player has a seat already.
    #[error("`{player}` is in the match `{match_id}`")]
    PlayerBusy {
        /// The account.
        player: String,
        /// Their match.
        match_id: String,
    },
    /// The key is that of a match with another game, mode, options or players.
    #[error("the idempotency key has been used for a different match")]
    KeyReused,
    /// The match is neither running nor stored.
    #[error("there is no such match")]
    UnknownMatch,
    /// The server is full or stopping. Try again, with the same key.
    #[error("{0}")]
    Unavailable(String),
    /// Storage failed. Try again, with the same key.
    #[error("storage failed: {0}")]
    Storage(#[from] StorageError),
}

impl Server {
    /// The running matches that `filter` picks, in the order of their ids.
    pub async fn rooms(&self, filter: RoomFilter) -> Vec<RoomInfo> {
        let ask = |thread: &super::net::Address<_>| {
            let (answer_to, answer) = oneshot::channel();
            thread.send(tables::Mail::List(filter.clone().into(), answer_to));
            answer
        };
        let mut rooms = Vec::new();
        for answer in Vec::from_iter(self.0.room_threads.iter().map(ask)) {
            rooms.extend(answer.await.unwrap_or_default());
        }
        rooms.sort_by(|a, b| a.match_id.cmp(&b.match_id));
        rooms.truncate(filter.limit);
        rooms
    }

    /// A match, while it is running.
    pub async fn room(&self, match_id: &str) -> Option<RoomInfo> {
        let (answer_to, answer) = oneshot::channel();
        self.0.lobby.send(lobby::Mail::Inquire(match_id.into(), Inquiry::Describe(answer_to)));
        answer.await.ok()
    }

    /// A finished match's result, while it is kept.
    pub async fn result(&self, match_id: &str) -> Result<Option<MatchResult>, StorageError> {
        let (storage, match_id) = (self.0.storage.clone(), match_id.to_owned());
        tokio::task::spawn_blocking(move || storage.result(&match_id))
            .await
            .map_err(StorageError::new)?
    }

    /// Aborts a match, tells its players `reason`, and gives its result once that is stored. A match
    /// that has finished keeps the result that it has.
    pub async fn end_match(&self, match_id: &str, reason: &str) -> Result<MatchResult, MatchError> {
        const LONGEST_REASON_BYTES: usize = 1024;
        let ((answer_to, answer), reason) =
            (oneshot::channel(), &reason[..reason.floor_char_boundary(LONGEST_REASON_BYTES)]);
        self.0
            .lobby
            .send(lobby::Mail::Inquire(match_id.into(), Inquiry::End(reason.into(), answer_to)));
        // The sender is dropped when the room goes.
        answer.await.ok();
        self.result(match_id)
            .await?
            .ok_or_else(|| self.stopped().unwrap_or(MatchError::UnknownMatch))
    }

    fn stopped(&self) -> Option<MatchError> {
        let has_stopped = self.0.shared.stopped.load(std::sync::atomic::Ordering::Relaxed);
        has_stopped.then(|| MatchError::Unavailable("the server has stopped".into()))
    }
}
