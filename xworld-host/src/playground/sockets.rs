//! The playground's WebSockets: the pages' news and orders, and the seats' delayed lines.

use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use axum::body::Body;
use axum::extract::{Query, Request, State};
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use futures_util::{SinkExt, StreamExt};
use hyper::upgrade::Upgraded;
use hyper_util::rt::TokioIo;
use serde::Deserialize;
use tokio::sync::{mpsc, watch};
use tokio::time::{Instant, sleep, sleep_until};
use tokio_tungstenite::WebSocketStream;
use tungstenite::Message;
use tungstenite::protocol::{Role, WebSocketConfig};
use xworld_shared::Seat;
use xworld_shared::wire::MAX_CLIENT_MESSAGE_BYTES;

use super::Playground;
use super::audience::Visitor;
use super::director::Mail;

const MOST_IN_FLIGHT: usize = 1024;
/// A status changes with every tick.
const STATUS_PERIOD: Duration = Duration::from_millis(80);

type Socket = WebSocketStream<TokioIo<Upgraded>>;

fn upgrade<F: Future<Output: Send> + Send>(
    mut request: Request,
    serve: impl FnOnce(Socket) -> F + Send + 'static,
) -> Response {
    let response = tungstenite::handshake::server::create_response_with_body(&request, Body::empty);
    let upgraded = hyper::upgrade::on(&mut request);
    tokio::spawn(async move {
        let Ok(stream) = upgraded.await else { return };
        let limits = WebSocketConfig::default().max_message_size(Some(MAX_CLIENT_MESSAGE_BYTES));
        serve(Socket::from_raw_socket(TokioIo::new(stream), Role::Server, Some(limits)).await)
            .await;
    });
    response.map_err(|error| (StatusCode::BAD_REQUEST, error.to_string())).into_response()
}

pub(super) async fn status(State(playground): State<Playground>, request: Request) -> Response {
    upgrade(request, |socket| {
        control(socket, playground.shared.status.subscribe(), STATUS_PERIOD, playground)
    })
}

pub(super) async fn cue(State(playground): State<Playground>, request: Request) -> Response {
    upgrade(request, |socket| {
        control(socket, playground.shared.cue.subscribe(), Duration::ZERO, playground)
    })
}

async fn control(
    socket: Socket,
    mut news: watch::Receiver<String>,
    period: Duration,
    playground: Playground,
) {
    let (mut sink, mut stream) = socket.split();
    let tell = async {
        loop {
            let text = news.wait_for(|text| !text.is_empty()).await.ok()?.clone();
            sink.send(Message::text(text)).await.ok()?;
            sleep(period).await;
            news.changed().await.ok()?;
        }
    };
    let listen = async {
        loop {
            if let Message::Text(json) = stream.next().await?.ok()? {
                playground.mail.try_send(Mail::Order(serde_json::from_str(&json).ok()?)).ok()?;
            }
        }
    };
    let _: Option<()> = tokio::select! { end = tell => end, end = listen => end };
}

#[derive(Deserialize)]
pub(super) struct Place {
    page: u64,
    seat: Option<Seat>,
    epoch: u32,
}

pub(super) async fn seat(
    State(playground): State<Playground>,
    Query(place): Query<Place>,
    request: Request,
) -> Response {
    upgrade(request, |socket| line(socket, place, playground))
}

async fn line(socket: Socket, Place { page, seat, epoch }: Place, playground: Playground) {
    let (mut sink, mut stream) = socket.split();
    let ((to_page, mut going), (to_room, mut coming)) =
        (mpsc::channel(MOST_IN_FLIGHT), mpsc::channel(MOST_IN_FLIGHT));
    let arrival = async |sent: Instant| {
        let one_way =
            Duration::from_millis(playground.shared.latency_ms(seat).load(Relaxed).into()) / 2;
        if !one_way.is_zero() {
            sleep_until(sent + one_way).await;
        }
    };
    let read = async {
        loop {
            if let Message::Binary(bytes) = stream.next().await?.ok()? {
                to_room.send((Instant::now(), Vec::from(bytes))).await.ok()?;
            }
        }
    };
    let forward = async {
        let mut visitor =
            Some(Visitor { page, seat, epoch, knows_the_end: false, socket: to_page });
        loop {
            let (sent, bytes) = coming.recv().await?;
            arrival(sent).await;
            playground
                .mail
                .try_send(visitor.take().map_or(Mail::Message { page, bytes }, Mail::Hello))
                .ok()?;
        }
    };
    let write = async {
        loop {
            let (sent, bytes) = going.recv().await?;
            arrival(sent).await;
            sink.send(Message::binary(bytes)).await.ok()?;
        }
    };
    let _: Option<()> =
        tokio::select! { end = read => end, end = forward => end, end = write => end };
}
