//! A finished match's result.

use serde::{Deserialize, Serialize};
use xworld_shared::lobby::{PastMatch, PastPlayer, RatingChange};
use xworld_shared::wire::Ending;
use xworld_shared::{Json, Seat};

/// How a match ended.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct MatchResult {
    /// Unique among all matches.
    pub match_id: String,
    /// The idempotency key that a studio created it with.
    pub key: Option<String>,
    /// The game.
    pub game_id: String,
    /// The version that it ended on.
    pub version: u32,
    /// The mode's id.
    pub mode: String,
    /// The options that it was played with.
    pub options: serde_json::Value,
    /// Whether it changes its players' ratings.
    pub rated: bool,
    /// In milliseconds since 1970.
    pub started_at_ms: u64,
    /// In milliseconds since 1970.
    pub ended_at_ms: u64,
    /// By seat.
    pub players: Vec<PlayerResult>,
    /// The game's own account of it.
    pub details: serde_json::Value,
    /// Why it has no outcome, if it has none.
    pub aborted: Option<String>,
}

/// How a match ended for one seat.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct PlayerResult {
    /// The account. It is empty for an AI.
    pub id: String,
    /// The display name at the time.
    pub name: String,
    /// Whether the seat was filled with the AI.
    pub ai: bool,
    /// The team, if the mode has teams.
    pub team: Option<u8>,
    /// Whether the player left before the end.
    pub forfeited: bool,
    /// The place, from 1. An aborted match has none.
    pub rank: Option<u8>,
    /// What the match did to the player's rating. Storage fills it in, with [`MatchResult::rate`].
    pub rating: Option<RatingChange>,
}

impl MatchResult {
    /// The seat of the player with this account, if they were in it.
    pub fn seat_of(&self, player_id: &str) -> Option<Seat> {
        Seat::first(self.players.len())
            .find(|seat| !self.players[*seat].ai && self.players[*seat].id == player_id)
    }

    /// As it appears in that player's history, with no account ids.
    pub fn seen_by(self, player_id: &str) -> Option<PastMatch> {
        let seat = self.seat_of(player_id)?.0;
        let MatchResult { match_id, game_id, mode, ended_at_ms, players, details, aborted, .. } =
            self;
        let players = players.into_iter().map(
            |PlayerResult { name, ai, team, rank, forfeited, rating, .. }| PastPlayer {
                name,
                ai,
                team,
                rank,
                forfeited,
                rating,
            },
        );
        Some(PastMatch {
            match_id,
            game_id,
            mode,
            ended_at_ms,
            seat,
            players: players.collect(),
            details,
            aborted,
        })
    }

    /// As its players are told it.
    pub fn ending(&self) -> Ending {
        match &self.aborted {
            Some(reason) => Ending::Aborted { reason: reason.clone() },
            None => Ending::Finished {
                ranks: self.players.iter().filter_map(|player| player.rank).collect(),
                forfeited: Seat::first(self.players.len())
                    .filter(|seat| self.players[*seat].forfeited)
                    .collect(),
                details: Json::new(&self.details).unwrap_or_default(),
            },
        }
    }
}
