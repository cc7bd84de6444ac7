//! A room's history, in chapters. Each is a checkpoint and the events after it, and is all that
//! it takes to rebuild the room. The current one is in memory and in the journal; earlier ones
//! are in storage.

use serde::{Deserialize, Serialize};
use xworld_shared::abi::Settlement;
use xworld_shared::codec::{self, raw};
use xworld_shared::wire::Presence;
use xworld_shared::{Json, Player, Seat};

use super::Standing;
use crate::storage::{Chapter, FinishedMatch, MatchResult, PlayerResult, PlayerSaves, Saved};

/// The first byte of a stored chapter.
const CHAPTER_FORMAT: u8 = 1;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Transcript {
    pub header: Header,
    /// Counts the match's chapters, from 0.
    pub chapter: u32,
    /// As of the checkpoint.
    pub base: Standing,
    /// Empty in the first chapter.
    #[serde(serialize_with = "raw")]
    pub checkpoint: Vec<u8>,
    #[serde(serialize_with = "raw")]
    pub events: Vec<u8>,
    /// Why the room was aborted. The last event is then the fatal one, never to be run again.
    pub fault: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Header {
    pub match_id: String,
    pub game_id: String,
    pub version: u32,
    /// Of the release, so that other bytes under the same number never read this chapter.
    pub digest: [u8; 32],
    pub first_version: u32,
    pub started_at_ms: u64,
    pub terms: Terms,
    /// By seat. A late joiner is here as soon as they have come, which is before any event says so.
    pub players: Vec<Participant>,
}

/// What a match is played as.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Terms {
    pub mode: String,
    pub options: Json,
    pub rated: bool,
    /// Whether strangers are kept out.
    pub private: bool,
    /// The idempotency key that it was created with.
    pub key: Option<String>,
    /// If not 0, its clock waits up to this long for all its people to come.
    pub join_seconds: u32,
    /// Whether a studio is waiting for its result.
    pub deliver: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Participant {
    pub id: String,
    pub name: String,
    pub ai: bool,
    pub team: Option<u8>,
    /// Of the saved data that the room has.
    pub revision: u64,
}

impl Participant {
    pub fn new(Player { id, name, ai, team, .. }: &Player, saved: &Saved) -> Participant {
        Participant {
            id: id.clone(),
            name: name.clone(),
            ai: *ai,
            team: *team,
            revision: saved.revision,
        }
    }
}

/// What the journal is told about a room.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) enum Record<'a, T = Transcript> {
    /// Replaces all that was known.
    Whole(T),
    /// More events. The chapter and offset show whether a record before this one was lost.
    Events {
        chapter: u32,
        offset: u32,
        #[serde(serialize_with = "raw")]
        events: &'a [u8],
    },
    /// The result is in storage.
    Closed,
}

impl Transcript {
    /// As of the last event.
    pub fn standing(&self) -> Standing {
        let mut standing = self.base.clone();
        codec::each(&self.events).flatten().for_each(|event| standing.apply(&event));
        standing
    }

    pub fn to_chapter(&self) -> Chapter {
        let bytes = codec::encode(&(CHAPTER_FORMAT, self));
        Chapter { match_id: self.header.match_id.clone(), number: self.chapter, bytes }
    }

    /// What to store for the room: its settlement or, without one, its fault.
    pub fn finish(&self, settlement: Option<Settlement>) -> FinishedMatch {
        let header = &self.header;
        let (seats, forfeited) = match &settlement {
            Some(settlement) => (settlement.ranks.len(), settlement.forfeited),
            None => {
                let standing = self.standing();
                // A room that never started has no seats, and was still its first players' match.
                let seats =
                    if standing.seats.is_empty() { Seat::LIMIT } else { standing.seats.len() };
                (seats, standing.seats_that_are(Presence::Left).collect())
            }
        };
        let player = |(player, seat): (&Participant, Seat)| PlayerResult {
            id: player.id.clone(),
            name: player.name.clone(),
            ai: player.ai,
            team: player.team,
            rating: None,
            forfeited: forfeited.contains(seat),
            rank: settlement
                .as_ref()
                .and_then(|settlement| settlement.ranks.get(seat.index()).copied()),
        };
        let seated = || header.players.iter().zip(Seat::first(seats));
        let result = MatchResult {
            match_id: header.match_id.clone(),
            game_id: header.game_id.clone(),
            version: header.version,
            key: header.terms.key.clone(),
            mode: header.terms.mode.clone(),
            options: header.terms.options.read().unwrap_or_default(),
            rated: header.terms.rated && settlement.is_some() && seats > 1,
            started_at_ms: header.started_at_ms,
            ended_at_ms: crate::unix_time_ms(),
            players: seated().map(player).collect(),
            details: settlement
                .as_ref()
                .and_then(|settlement| settlement.details.read().ok())
                .unwrap_or_default(),
            aborted: self.fault.clone(),
        };
        // What was saved for one player may depend on another's data, so all are checked.
        let saves = settlement.map(|settlement| settlement.saves).unwrap_or_default();
        let of_player = |(player, seat): (&Participant, Seat)| {
            let own = saves.iter().filter(|save| save.seat == seat);
            let values = own.map(|save| (save.key.clone(), Json::clone(&save.value))).collect();
            PlayerSaves { player_id: player.id.clone(), revision: player.revision, values }
        };
        let people = seated().filter(|(player, _)| !player.ai && !saves.is_empty());
        FinishedMatch {
            result,
            saves: people.map(of_player).collect(),
            first_version: header.first_version,
            last_chapter: self.to_chapter(),
            deliver: header.terms.deliver,
        }
    }
}
