//! A studio's own server: its routes, its login and its database, with XWorld under `/play`.
//! Two players stake coins on a match, and the winner takes both.
//!
//! `cargo run --example stakes -- GAME GAMES DATA KEY.pub 127.0.0.1:7350`

mod ledger;
mod routes;

use std::error::Error;
use std::path::Path;
use std::sync::Arc;

use axum::Router;
use tokio::sync::Mutex;
use xworld_host::package::PublicKey;
use xworld_host::server::{
    AuthError, CreatedMatch, Identity, Invitee, Listener, MatchError, NewMatch, Server,
};
use xworld_host::storage::MatchResult;

use ledger::{Ledger, Wager};

type Result<T> = std::result::Result<T, Box<dyn Error + Send + Sync>>;

#[derive(Clone)]
struct Studio {
    game: String,
    ledger: Ledger,
    server: Server,
    /// Held while a request changes a wager, so that none is refunded as its match is being made.
    turn: Arc<Mutex<()>>,
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let [_, game, games, data, key, address] = &Vec::from_iter(std::env::args())[..] else {
        return Err("usage: stakes GAME GAMES DATA KEY.pub ADDRESS".into());
    };
    std::fs::create_dir_all(data)?;
    let ledger = Ledger::open(&Path::new(data).join("studio.db")).await?;
    let (accounts, payer) = (ledger.clone(), ledger.clone());
    let server = Server::builder(games, Path::new(data).join("xworld"))
        .trust(PublicKey::load(key)?)
        .authenticator(move |credentials| sign_in(accounts.clone(), credentials.token))
        .on_result(move |result| pay(payer.clone(), result))
        .start()?;
    let studio =
        Studio { game: game.clone(), ledger, server: server.clone(), turn: Arc::default() };

    // A kill can come between taking the stakes and creating the match. The key makes this safe.
    for wager in studio.ledger.in_play().await? {
        studio.start(&wager).await?;
    }
    let app = Router::new().merge(routes::router(studio)).nest_service("/play", server.router());
    let listener = Listener::bind(address).await?;
    println!("{}", listener.url());
    tokio::select! { () = server.serve_app(listener, app) => {}, _ = tokio::signal::ctrl_c() => {} }
    server.shutdown().await;
    Ok(())
}

async fn sign_in(ledger: Ledger, token: String) -> std::result::Result<Identity, AuthError> {
    let account =
        ledger.account(&token).await.map_err(|_| AuthError::Unavailable("try again".into()))?;
    account.map(|name| Identity::new(&name, &name)).ok_or(AuthError::Denied("sign up first".into()))
}

/// A result can come twice, and the ledger settles a wager only once.
async fn pay(ledger: Ledger, result: MatchResult) -> Result<()> {
    // A match from the queue has no key, and no stake.
    let Some(wager) = &result.key else { return Ok(()) };
    let winners = Vec::from_iter(
        result.players.iter().filter(|player| player.rank == Some(1) && !player.forfeited),
    );
    let winner = if let [only] = winners[..] { Some(&*only.id) } else { None };
    Ok(ledger.settle(wager, winner).await?)
}

impl Studio {
    /// The wager's match. If there can be none, the stakes go back.
    async fn start(&self, wager: &Wager) -> Result<Option<CreatedMatch>> {
        let players = wager.players.iter().map(|name| Invitee::account(name, name));
        let new = NewMatch::new(&self.game, players).key(&wager.id).option("stake", wager.stake);
        match self.server.create_match(new).await {
            Ok(created) => Ok(Some(created)),
            Err(MatchError::PlayerBusy { .. } | MatchError::Invalid(_)) => {
                Ok(self.ledger.settle(&wager.id, None).await.map(|()| None)?)
            }
            Err(error) => Err(error.into()),
        }
    }
}
