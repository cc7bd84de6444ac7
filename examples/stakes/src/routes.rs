//! The studio's own routes. All but signing up take the account's token as a bearer token.

use axum::extract::{FromRequestParts, Path, State};
use axum::http::{StatusCode, header, request::Parts};
use axum::routing::{get, post, put};
use axum::{Json, Router};
use serde::Deserialize;
use serde_json::{Value, json};
use xworld_host::server::RoomPhase;

use crate::Studio;

type Answer = Result<Json<Value>, StatusCode>;

pub fn router(studio: Studio) -> Router {
    Router::new()
        .route("/accounts/{name}", post(sign_up))
        .route("/me", get(statement))
        .route("/wagers/{id}", put(enter).delete(call_off))
        .with_state(studio)
}

fn failed(error: impl std::fmt::Display) -> StatusCode {
    eprintln!("{error}");
    StatusCode::SERVICE_UNAVAILABLE
}

struct Account(String);

impl FromRequestParts<Studio> for Account {
    type Rejection = StatusCode;

    async fn from_request_parts(parts: &mut Parts, studio: &Studio) -> Result<Account, StatusCode> {
        let token = parts
            .headers
            .get(header::AUTHORIZATION)
            .and_then(|value| value.to_str().ok()?.strip_prefix("Bearer "));
        let name = studio.ledger.account(token.unwrap_or_default()).await.map_err(failed)?;
        name.map(Account).ok_or(StatusCode::UNAUTHORIZED)
    }
}

async fn sign_up(State(studio): State<Studio>, Path(name): Path<String>) -> Answer {
    let token = studio.ledger.sign_up(&name).await.map_err(failed)?;
    Ok(Json(json!({ "token": token.ok_or(StatusCode::CONFLICT)? })))
}

async fn statement(State(studio): State<Studio>, Account(name): Account) -> Answer {
    let (balance, entries) = studio.ledger.statement(&name).await.map_err(failed)?;
    Ok(Json(json!({ "balance": balance, "entries": entries })))
}

#[derive(Deserialize)]
struct Offer {
    stake: i64,
}

/// Once two have entered, it gives a ticket. `/play/#token=TICKET` then opens the match.
async fn enter(
    State(studio): State<Studio>,
    Account(name): Account,
    Path(id): Path<String>,
    Json(offer): Json<Offer>,
) -> Answer {
    let _turn = studio.turn.lock().await;
    studio.ledger.enter(&id, &name, offer.stake).await.map_err(failed)?;
    let wager =
        studio.ledger.open_wager(&id, &name).await.map_err(failed)?.ok_or(StatusCode::CONFLICT)?;
    if wager.players.len() < 2 {
        return Ok(Json(json!({ "ticket": null })));
    }
    let created = studio.start(&wager).await.map_err(failed)?.ok_or(StatusCode::CONFLICT)?;
    Ok(Json(json!({ "ticket": created.tickets[&name] })))
}

/// Calls off a wager whose match has not begun.
async fn call_off(
    State(studio): State<Studio>,
    Account(name): Account,
    Path(id): Path<String>,
) -> Answer {
    let _turn = studio.turn.lock().await;
    match studio.ledger.open_wager(&id, &name).await.map_err(failed)? {
        Some(wager) if wager.players.len() < 2 => {
            studio.ledger.settle(&id, None).await.map_err(failed)?
        }
        Some(wager) => {
            let Some(created) = studio.start(&wager).await.map_err(failed)? else {
                return Ok(Json(Value::Null));
            };
            if studio
                .server
                .room(&created.match_id)
                .await
                .is_some_and(|room| room.phase == RoomPhase::Playing)
            {
                return Err(StatusCode::CONFLICT);
            }
            // The refund follows from the aborted result, like any other payment.
            studio
                .server
                .end_match(&created.match_id, "the wager was called off")
                .await
                .map_err(failed)?;
        }
        None => {}
    }
    Ok(Json(Value::Null))
}
