//! Leaderboards and history as players may see them, for the socket and for HTTP alike.

use xworld_shared::Json;
use xworld_shared::lobby::{History, Leaderboard, Standing};
use xworld_shared::wire::code;

use super::addresses::Source;
use super::refusal::Refusal;
use super::shared::Shared;
use crate::storage::{Board, Cursor, Ranked, Storage, StorageError};

const PAGE: usize = 20;
const BAD_PAGE: Refusal =
    Refusal::new(code::BAD_MESSAGE, "`after` is not an earlier page's `next`");

/// A page that has been checked, and can be read.
pub(crate) enum Page {
    Leaderboard { game: String, mode: String, after: Option<Cursor> },
    History { game: Option<String>, before: Option<u64> },
}

impl Page {
    pub fn leaderboard(
        shared: &Shared,
        game: String,
        mode: &str,
        after: Option<&str>,
    ) -> Result<Page, Refusal> {
        let offer = shared.registry.offer_of(&game).ok_or(Refusal::UNKNOWN_GAME)?;
        let mode = offer.modules().find_map(|module| module.manifest().mode(mode));
        let mode = mode.ok_or(Refusal::UNKNOWN_MODE)?.id;
        let parse = |text: &str| {
            let (points, since) = text.split_once('_')?;
            Some(Cursor { points: points.parse().ok()?, since: since.parse().ok()? })
        };
        Ok(Page::Leaderboard {
            game,
            mode,
            after: after.map(|text| parse(text).ok_or(BAD_PAGE)).transpose()?,
        })
    }

    pub fn history(game: Option<String>, after: Option<&str>) -> Result<Page, Refusal> {
        Ok(Page::History { game, before: after.map(str::parse).transpose().map_err(|_| BAD_PAGE)? })
    }

    pub fn charge(shared: &Shared, source: Option<Source>) -> Result<(), Refusal> {
        let is_allowed =
            source.is_none_or(|source| shared.pages.lock().spend(source, shared.now_us()));
        is_allowed.then_some(()).ok_or(Refusal::TOO_FAST)
    }

    /// `player` is empty for someone who has not signed in.
    pub fn read(&self, storage: &dyn Storage, player: &str) -> Result<Json, Refusal> {
        let json = match self {
            Page::Leaderboard { game, mode, after } => {
                leaderboard(storage, Board { game_id: game, mode }, *after, player)
                    .map(|page| Json::new(&page))
            }
            Page::History { game, before } => {
                history(storage, game.as_deref(), *before, player).map(|page| Json::new(&page))
            }
        };
        json.map(Result::unwrap_or_default).map_err(|error| {
            tracing::error!(%error, "cannot read a leaderboard or a history");
            Refusal::STORAGE
        })
    }
}

fn leaderboard(
    storage: &dyn Storage,
    board: Board,
    after: Option<Cursor>,
    player: &str,
) -> Result<Leaderboard, StorageError> {
    let page = storage.leaderboard(board, after, PAGE + 1, player)?;
    let last = page.entries.get(PAGE).map(|_| page.entries[PAGE - 1].cursor);
    let standing = |Ranked { player_id, name, rank, matches, cursor }| Standing {
        rank,
        name,
        rating: cursor.points,
        matches,
        is_you: player_id == player,
    };
    Ok(Leaderboard {
        entries: page.entries.into_iter().take(PAGE).map(standing).collect(),
        own: page.own.map(standing),
        players: page.players,
        next: last.map(|Cursor { points, since }| format!("{points}_{since}")),
    })
}

fn history(
    storage: &dyn Storage,
    game: Option<&str>,
    before: Option<u64>,
    player: &str,
) -> Result<History, StorageError> {
    let found = storage.history(player, game, before, PAGE + 1)?;
    let next = found.get(PAGE).map(|_| found[PAGE - 1].0.to_string());
    let matches = found.into_iter().take(PAGE).filter_map(|(_, result)| result.seen_by(player));
    Ok(History { matches: matches.collect(), next })
}
