//! Creating a match for named accounts.
//!
//! A keyed match's id follows from its key. So whether a retry has been seen before is known from
//! the running matches and the stored results, across restarts, with nothing else to keep.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use tokio::sync::oneshot;
use xworld_shared::wire::Presence;
use xworld_shared::{Json, Player};

use super::MatchError::{self, Invalid};
use crate::room_host::check_players;
use crate::server::auth::LONGEST_ID_BYTES;
use crate::server::lobby::{Mail, Order, Plan, match_id_from};
use crate::server::matchmaking::Entrant;
use crate::server::{Identity, RoomPhase, Server};

const LONGEST_JSON_BYTES: usize = 16 << 10;
const LONGEST_JOIN_SECONDS: u32 = 24 * 60 * 60;

/// A match to create. See [`Server::create_match`].
#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[non_exhaustive]
pub struct NewMatch {
    /// The game.
    pub game_id: String,
    /// Any version that is on offer. By default it is the one that the first person would get.
    #[serde(default)]
    pub version: Option<u32>,
    /// By seat.
    pub players: Vec<Invitee>,
    /// Makes a retry give the same match, for as long as its result is kept. It has up to 256
    /// bytes, and comes back in the result.
    #[serde(default)]
    pub key: Option<String>,
    /// The mode's id. Empty is the game's first.
    #[serde(default)]
    pub mode: String,
    /// For the game. Those that it declares must be among their choices; others pass as they are.
    #[serde(default)]
    pub options: Map<String, Value>,
    /// How long the match waits for all its people to connect, before it is aborted. The default is
    /// 60. With 0 it starts at once, and whoever is not there has dropped.
    #[serde(default = "usual_join_seconds")]
    pub join_seconds: u32,
}

fn usual_join_seconds() -> u32 {
    60
}

/// Whom a seat is for.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct Invitee {
    /// The account. It is empty for an AI.
    pub id: String,
    /// The name that others see. They never see the id.
    pub name: String,
    /// Whether the game's AI plays the seat.
    pub ai: bool,
    /// The team, from 0, which a mode with teams needs.
    pub team: Option<u8>,
    /// What the game reads as `Player::attributes`.
    pub attributes: Value,
}

/// A match that is running, or has been played.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct CreatedMatch {
    /// Its id.
    pub match_id: String,
    /// The game.
    pub game_id: String,
    /// The version for clients to load.
    pub version: u32,
    /// For each account, a token that signs it in for this match and for nothing else.
    pub tickets: BTreeMap<String, String>,
    /// False if an earlier call with the same key made it.
    pub is_new: bool,
}

impl NewMatch {
    /// A match of the game's first mode, with its default options.
    pub fn new(game_id: impl Into<String>, players: impl IntoIterator<Item = Invitee>) -> NewMatch {
        let (game_id, players, (key, mode, options)) =
            (game_id.into(), players.into_iter().collect(), Default::default());
        NewMatch {
            game_id,
            version: None,
            players,
            key,
            mode,
            options,
            join_seconds: usual_join_seconds(),
        }
    }

    /// Sets [`key`](Self#structfield.key).
    pub fn key(self, key: impl Into<String>) -> NewMatch {
        NewMatch { key: Some(key.into()), ..self }
    }

    /// Sets [`version`](Self#structfield.version).
    pub fn version(self, version: u32) -> NewMatch {
        NewMatch { version: Some(version), ..self }
    }

    /// Sets [`mode`](Self#structfield.mode).
    pub fn mode(self, mode: impl Into<String>) -> NewMatch {
        NewMatch { mode: mode.into(), ..self }
    }

    /// Sets one of [`options`](Self#structfield.options).
    pub fn option(mut self, id: impl Into<String>, value: impl Into<Value>) -> NewMatch {
        self.options.insert(id.into(), value.into());
        self
    }

    /// Sets [`join_seconds`](Self#structfield.join_seconds).
    pub fn join_seconds(self, join_seconds: u32) -> NewMatch {
        NewMatch { join_seconds, ..self }
    }
}

impl Invitee {
    /// One of your accounts.
    pub fn account(id: impl Into<String>, name: impl Into<String>) -> Invitee {
        Invitee { id: id.into(), name: name.into(), ..Invitee::default() }
    }

    /// The game's AI.
    pub fn ai() -> Invitee {
        Invitee { ai: true, ..Invitee::default() }
    }

    /// The same, on a team.
    pub fn on_team(self, team: u8) -> Invitee {
        Invitee { team: Some(team), ..self }
    }

    /// The same, with attributes.
    pub fn with_attributes(self, attributes: impl Into<Value>) -> Invitee {
        Invitee { attributes: attributes.into(), ..self }
    }

    fn entrant(&self) -> Result<Option<Entrant>, MatchError> {
        let attributes = bounded_json("a player's `attributes`", &self.attributes)?;
        match self.id.len() {
            0 if self.ai => Ok(None),
            1..=LONGEST_ID_BYTES if !self.ai => {
                let identity = Identity::new(&self.id, &self.name).with_attributes(attributes);
                Ok(Some(Entrant {
                    identity: identity.with_clean_name(|| "Player".into()).into(),
                    payload: Json::default(),
                }))
            }
            _ => Err(Invalid(format!(
                "a player needs either `ai`, or an `id` of 1 to {LONGEST_ID_BYTES} bytes"
            ))),
        }
    }
}

fn bounded_json(what: &str, value: &impl Serialize) -> Result<Json, MatchError> {
    let json = Json::new(value).ok().filter(|json| json.as_str().len() <= LONGEST_JSON_BYTES);
    json.ok_or_else(|| {
        Invalid(format!("{what} can have at most {LONGEST_JSON_BYTES} bytes of JSON"))
    })
}

/// What a running and a finished match have in common.
struct Existing {
    game_id: String,
    version: u32,
    mode: String,
    options: Value,
    /// The id, name and team of each.
    players: Vec<(String, String, Option<u8>)>,
}

impl Server {
    /// Creates a match, and returns once it would outlive a restart. Players who are connected are
    /// taken to it. The others get there with their ticket as their token, or by signing in as usual.
    ///
    /// ```
    /// use xworld_host::server::{Invitee, MatchError, NewMatch, Server};
    ///
    /// # #[tokio::main(flavor = "current_thread")]
    /// # async fn main() -> Result<(), Box<dyn std::error::Error>> {
    /// # let folder = tempfile::tempdir()?;
    /// # let builder = Server::builder(folder.path().join("games"), folder.path().join("data"));
    /// # let server = builder.storage(xworld_host::storage::MemoryStorage::default()).start()?;
    /// let players = [Invitee::account("17", "Ann"), Invitee::account("42", "Bo")];
    /// match server.create_match(NewMatch::new("duel", players).key("wager-7")).await {
    ///     Ok(created) => println!("Ann signs in with {}", created.tickets["17"]),
    ///     Err(MatchError::UnknownGame(game)) => println!("publish {game} first"),
    ///     Err(other) => return Err(other.into()),
    /// }
    /// # Ok(())
    /// # }
    /// ```
    pub async fn create_match(&self, new: NewMatch) -> Result<CreatedMatch, MatchError> {
        if new.key.as_ref().is_some_and(|key| !(1..=LONGEST_ID_BYTES).contains(&key.len())) {
            return Err(Invalid(format!("a `key` must have 1 to {LONGEST_ID_BYTES} bytes")));
        }
        let match_id = match &new.key {
            Some(key) => self.0.shared.gate.tickets.match_id(key),
            None => match_id_from(
                crate::random().map_err(|error| MatchError::Unavailable(error.to_string()))?,
            ),
        };
        if new.key.is_some()
            && let Some(earlier) = self.find(&match_id).await?
        {
            return self.created(&new, match_id, earlier, false);
        }
        let mut ordered = self.send_order(self.order(&new, &match_id)?).await;
        // Players and handlers hear of a match's end a moment before the lobby does.
        for _ in &new.players {
            match &ordered {
                Err(MatchError::PlayerBusy { player, match_id: other })
                    if self.lets_go(other, player).await => {}
                _ => break,
            }
            ordered = self.send_order(self.order(&new, &match_id)?).await;
        }
        // Whatever the lobby said, a call with the same key may have got there first.
        match (self.find(&match_id).await?, ordered) {
            (Some(existing), ordered) => self.created(&new, match_id, existing, ordered.is_ok()),
            (None, Ok(()) | Err(MatchError::KeyReused)) => Err(self.stopped().unwrap_or(
                MatchError::Unavailable("the players' saved data cannot be read just now".into()),
            )),
            (None, Err(error)) => Err(error),
        }
    }

    async fn send_order(&self, order: Order) -> Result<(), MatchError> {
        let (answer_to, answer) = oneshot::channel();
        self.0.lobby.send(Mail::Create(order.into(), answer_to));
        answer
            .await
            .unwrap_or_else(|_| Err(MatchError::Unavailable("the server has stopped".into())))
    }

    /// Whether a match is done with a player. If its result is stored, this waits for its room to go.
    async fn lets_go(&self, match_id: &str, player: &str) -> bool {
        match self.room(match_id).await {
            Some(room) if room.phase == RoomPhase::Ending => {
                self.result(match_id).await.is_ok_and(|result| result.is_some())
                    && self.end_match(match_id, "").await.is_ok()
            }
            Some(room) => room
                .players
                .iter()
                .any(|seated| seated.id == player && seated.presence == Presence::Left),
            None => true,
        }
    }

    fn order(&self, new: &NewMatch, match_id: &str) -> Result<Order, MatchError> {
        let game = &new.game_id;
        let offer =
            self.registry().offer_of(game).ok_or_else(|| MatchError::UnknownGame(game.clone()))?;
        let leader = new.players.iter().find(|invitee| !invitee.ai).map_or("", |leader| &leader.id);
        let version = new.version.unwrap_or_else(|| offer.for_player(leader).version());
        let module = offer
            .version(version)
            .ok_or_else(|| Invalid(format!("version {version} of `{game}` is not on offer")))?;
        let matching = &module.manifest().matching;
        let mode = module
            .manifest()
            .mode(&new.mode)
            .ok_or_else(|| Invalid(format!("`{game}` has no mode `{}`", new.mode)))?;
        let seats = new.players.iter().map(|invitee| Ok((invitee.entrant()?, invitee.team)));
        let seats = seats.collect::<Result<Vec<_>, MatchError>>()?;
        let player = |Invitee { id, ai, team, .. }: &Invitee| Player {
            id: id.clone(),
            ai: *ai,
            team: *team,
            ..Player::default()
        };
        check_players(game, &mode, &Vec::from_iter(new.players.iter().map(player)))
            .map_err(|error| Invalid(error.to_string()))?;
        if new.players.iter().all(|invitee| invitee.ai) {
            return Err(Invalid("a match needs at least one person".into()));
        }
        if new.players.iter().any(|invitee| invitee.ai) && !module.has_ai() {
            return Err(Invalid(format!("`{game}` has no AI")));
        }
        if new.join_seconds > LONGEST_JOIN_SECONDS {
            return Err(Invalid(format!("`joinSeconds` can be at most {LONGEST_JOIN_SECONDS}")));
        }
        let is_wrong = |option: &&crate::package::GameOption| {
            new.options.get(&option.id).is_some_and(|value| !option.choices.contains(value))
        };
        if let Some(option) = matching.options.iter().find(is_wrong) {
            return Err(Invalid(format!(
                "the option `{}` must be one of {}",
                option.id,
                Value::from(&option.choices[..])
            )));
        }
        let mut options = matching.choose_options(&new.options);
        options.extend(new.options.clone());

        let mut plan = Plan::new(module.clone(), mode, &options, true);
        plan.terms.options =
            bounded_json("`options`", &Some(options).filter(|options| !options.is_empty()))?;
        (plan.terms.key, plan.terms.join_seconds, plan.match_id) =
            (new.key.clone(), new.join_seconds, Some(match_id.into()));
        Ok(Order { plan, seats })
    }

    /// In this order, since a room goes only after its result has been stored.
    async fn find(&self, match_id: &str) -> Result<Option<Existing>, MatchError> {
        if let Some(room) = self.room(match_id).await {
            let players = room
                .players
                .into_iter()
                .map(|player| (player.id, player.name, player.team))
                .collect();
            return Ok(Some(Existing {
                game_id: room.game_id,
                version: room.version,
                mode: room.mode,
                options: room.options,
                players,
            }));
        }
        Ok(self.result(match_id).await?.map(|result| {
            let players = result
                .players
                .into_iter()
                .map(|player| (player.id, player.name, player.team))
                .collect();
            Existing {
                game_id: result.game_id,
                version: result.version,
                mode: result.mode,
                options: result.options,
                players,
            }
        }))
    }

    fn created(
        &self,
        new: &NewMatch,
        match_id: String,
        existing: Existing,
        is_new: bool,
    ) -> Result<CreatedMatch, MatchError> {
        let Existing { game_id, version, mode, options, players } = existing;
        // Through text, as the match's own have been.
        let wanted: Map<String, Value> =
            Json::new(&new.options).and_then(|json| json.read()).unwrap_or_default();
        let is_same = game_id == new.game_id
            && (new.mode.is_empty() || mode == new.mode)
            && wanted.iter().all(|(id, value)| options[id] == *value)
            && players
                .iter()
                .map(|(id, _, team)| (id, team))
                .eq(new.players.iter().map(|invitee| (&invitee.id, &invitee.team)));
        let ticket = |(id, name, _): (String, String, _)| {
            let ticket = self.0.shared.gate.tickets.issue(&match_id, &id, &name);
            (id, ticket)
        };
        let tickets = players.into_iter().filter(|(id, ..)| !id.is_empty()).map(ticket).collect();
        is_same
            .then_some(CreatedMatch { match_id, game_id, version, tickets, is_new })
            .ok_or(MatchError::KeyReused)
    }
}
