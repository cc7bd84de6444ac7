//! A player's side of the protocol, written once for every kind of client.
//!
//! A [`Session`] does no I/O. Its owner opens and closes sockets when an [`Event`] says to, passes
//! in what arrives with the time, and sends what [`Session::poll_transmit`] gives. Times are
//! milliseconds on any clock that does not go back.

#[doc(hidden)]
pub mod browser;
mod event;
mod inputs;
mod link;
mod requests;
mod timeline;

pub use event::{Event, InputId, RequestId, SendError};
pub use timeline::{Blend, Frame};

use crate::wire::{self, ClientMessage, Ending, MatchInfo, ServerMessage, code};
use crate::{Game, Json, Seat, codec};
use inputs::Inputs;
use link::{Due, Link};
use requests::Requests;
use std::collections::VecDeque;
use timeline::Timeline;

/// Signs in, queues, plays, and reconnects by itself with no input lost or doubled.
pub struct Session {
    name: String,
    token: String,
    link: Link,
    ticket: Option<Ticket>,
    requests: Requests,
    /// The server has said that the player is in a match, and has yet to say which.
    expects_seat: bool,
    /// The current match, or else the last one, whose final view stays readable.
    seat: Option<Seated>,
    /// The match to ask about when reconnecting.
    resume: String,
    /// Set from `leave` until the server confirms it.
    leaving: bool,
    transmit: VecDeque<Vec<u8>>,
    events: VecDeque<Event>,
}

struct Ticket {
    game: String,
    version: u32,
    mode: String,
    payload: String,
}

struct Seated {
    info: MatchInfo,
    inputs: Inputs,
    timeline: Timeline,
    /// Whether the server has confirmed the seat on the current socket.
    attached: bool,
    view_changed: bool,
}

impl Session {
    /// A session that wants to connect at once. `token` is empty for a new guest. `seed` spreads
    /// out the retries of clients that were cut off together.
    pub fn new(name: &str, token: &str, seed: u32) -> Session {
        Session {
            name: name.into(),
            token: token.into(),
            link: Link::new(seed),
            ticket: None,
            requests: Requests::default(),
            expects_seat: false,
            seat: None,
            resume: String::new(),
            leaving: false,
            transmit: VecDeque::new(),
            events: VecDeque::new(),
        }
    }

    /// Before connecting: names the match that an earlier session was in, to hear how it ended if
    /// it has.
    pub fn expect_match(&mut self, match_id: &str) {
        self.resume = match_id.into();
    }

    /// Signs in with this from the next connection on.
    pub fn set_token(&mut self, token: &str) {
        self.token = token.into();
    }

    /// Asks for a match, now or once connected, and leaves any waiting room. An empty `mode` is
    /// the game's first. `payload` is JSON for the game, or empty.
    pub fn queue(&mut self, game: &str, version: u32, mode: &str, payload: &str) {
        let (game, mode, payload) = (game.into(), mode.into(), payload.into());
        self.ticket = Some(Ticket { game, version, mode, payload });
        self.send_ticket();
    }

    /// Sends a [`Request`](crate::lobby::Request) as JSON, once connected and in no match. Exactly
    /// one [`Event::Answered`] or [`Event::RequestRefused`] follows, unless [`Event::Closed`] does.
    pub fn request(&mut self, json: &str) -> Result<RequestId, SendError> {
        self.requests.push(json).inspect(|_| self.send_requests())
    }

    /// Stops waiting for a match. One that has just been made still starts.
    pub fn cancel(&mut self) {
        if self.ticket.take().is_some() && self.link.is_up() {
            self.say(&ClientMessage::Cancel);
        }
    }

    /// Gives up the seat. [`Event::Ended`] follows once the server knows.
    pub fn leave(&mut self) {
        self.leaving = !self.resume.is_empty();
        if self.playing().is_some_and(|seat| seat.attached) {
            self.say(&ClientMessage::Leave);
        }
    }

    /// Sends an input, now or once reconnected. Exactly one [`Event::Accepted`] or
    /// [`Event::InputRefused`] follows, unless [`Event::Closed`] comes first.
    pub fn send(&mut self, opcode: u16, bytes: &[u8], now_ms: f64) -> Result<InputId, SendError> {
        let seat = self.seat.as_mut().filter(|_| !self.resume.is_empty() && !self.leaving);
        let seat = seat.ok_or(SendError::NotPlaying)?;
        let (id, message) = seat.inputs.push(opcode, bytes)?;
        if seat.attached {
            self.transmit.push_back(message);
            self.link.expect_answer(now_ms);
        }
        Ok(id)
    }

    /// The socket that [`Event::Connect`] asked for is open.
    pub fn handle_open(&mut self) {
        if !self.link.wants_socket() {
            return;
        }
        let Session { name, token, resume, .. } = self;
        let hello = ClientMessage::Hello { protocol: wire::PROTOCOL_VERSION, name, token, resume };
        self.transmit = [codec::encode(&hello)].into();
    }

    /// The socket closed, or failed to open.
    pub fn handle_close(&mut self, now_ms: f64) {
        self.lose_socket("", now_ms);
    }

    /// A binary message arrived.
    pub fn handle_message(&mut self, bytes: &[u8], now_ms: f64) {
        self.link.hear(now_ms);
        for message in codec::each(bytes) {
            // What a socket still delivers once it has been given up must not revive it.
            if !self.link.wants_socket() {
                break;
            }
            if message.ok().and_then(|message| self.receive(message, now_ms)).is_none() {
                return self.close(code::BAD_MESSAGE, "the server sent something unreadable");
            }
        }
        self.announce_view();
    }

    /// Call when [`poll_timeout`](Self::poll_timeout) has come. Calling it early does no harm.
    pub fn handle_timeout(&mut self, now_ms: f64) {
        match self.link.due(now_ms) {
            Some(Due::Connect) => self.events.push_back(Event::Connect),
            Some(Due::Ping) => self.say(&ClientMessage::Ping),
            Some(Due::GiveUp) => self.handle_close(now_ms),
            None => {}
        }
    }

    /// When to call [`handle_timeout`](Self::handle_timeout). It is infinite once closed.
    pub fn poll_timeout(&self) -> f64 {
        self.link.deadline()
    }

    /// The next message to send on the socket.
    pub fn poll_transmit(&mut self) -> Option<Vec<u8>> {
        self.transmit.pop_front()
    }

    /// The next thing that happened.
    pub fn poll_event(&mut self) -> Option<Event> {
        self.events.pop_front()
    }

    /// The current match, or else the last one.
    pub fn info(&self) -> Option<&MatchInfo> {
        self.seat.as_ref().map(|seat| &seat.info)
    }

    /// The newest view that the server sent.
    pub fn view(&self) -> Option<&Frame> {
        self.seat.as_ref()?.timeline.newest()
    }

    /// The newest view, with [`Game::predict`] applied for each input that it does not yet include.
    pub fn predicted<G: Game>(&self) -> Option<G::View> {
        let seat = self.seat.as_ref()?;
        let mut view = codec::decode(&self.view()?.bytes).ok()?;
        for input in seat.inputs.unacknowledged().filter_map(|bytes| codec::decode(bytes).ok()) {
            G::predict(&mut view, seat.info.seat, &input);
        }
        Some(view)
    }

    /// The two views to draw between, so that what others do looks smooth.
    pub fn blend(&self, now_ms: f64) -> Option<Blend<'_>> {
        self.seat.as_ref()?.timeline.blend(now_ms)
    }

    /// The best guess at the room's clock.
    pub fn server_time_ms(&self, now_ms: f64) -> Option<f64> {
        Some(self.seat.as_ref()?.timeline.arriving_ms(now_ms) + self.round_trip_ms() / 2.0)
    }

    /// The least of the last few round trips to the server.
    pub fn round_trip_ms(&self) -> f64 {
        self.link.round_trip_ms()
    }

    fn playing(&self) -> Option<&Seated> {
        self.seat.as_ref().filter(|seat| seat.info.match_id == self.resume)
    }

    fn say(&mut self, message: &ClientMessage) {
        self.transmit.push_back(codec::encode(message));
    }

    fn is_in_lobby(&self) -> bool {
        self.link.is_up() && self.resume.is_empty() && !self.expects_seat
    }

    fn send_ticket(&mut self) {
        if let (Some(Ticket { game, version, mode, payload }), true) =
            (&self.ticket, self.is_in_lobby())
        {
            let queue = ClientMessage::Queue { game, version: *version, mode, payload };
            self.transmit.push_back(codec::encode(&queue));
        }
    }

    fn send_requests(&mut self) {
        if self.is_in_lobby() {
            self.requests.send(&mut self.transmit);
        }
    }

    fn enter_lobby(&mut self) {
        self.expects_seat = false;
        self.send_requests();
        self.send_ticket();
    }

    fn lose_socket(&mut self, code: &str, now_ms: f64) {
        self.transmit.clear();
        self.requests.lose_socket();
        if let Some(seat) = &mut self.seat {
            seat.attached = false;
        }
        if let Some(retry_in_ms) = self.link.lose(now_ms) {
            self.events.push_back(Event::Disconnected { retry_in_ms, code: code.into() });
        }
    }

    fn close(&mut self, code: &str, reason: &str) {
        self.announce_view();
        self.link.close();
        self.transmit.clear();
        self.resume.clear();
        self.events.push_back(Event::Closed { code: code.into(), reason: reason.into() });
    }

    fn announce_view(&mut self) {
        if self.seat.as_mut().is_some_and(|seat| std::mem::take(&mut seat.view_changed)) {
            self.events.push_back(Event::View);
        }
    }

    /// `None` if the message makes no sense.
    fn receive(&mut self, message: ServerMessage, now_ms: f64) -> Option<()> {
        match message {
            ServerMessage::Closing { retry: true, code, .. } => self.lose_socket(code, now_ms),
            ServerMessage::Closing { code, reason, .. } => self.close(code, reason),
            ServerMessage::Pong => self.link.pong(now_ms),
            ServerMessage::Welcome { player, name, token, seated, in_waiting_room } => {
                self.link.welcome(now_ms);
                if !token.is_empty() {
                    self.set_token(token);
                }
                let (player, name, token) = (player.into(), name.into(), self.token.clone());
                self.events.push_back(Event::SignedIn { player, name, token, in_waiting_room });
                self.expects_seat = seated;
                if !seated {
                    self.enter_lobby();
                }
            }
            ServerMessage::Waiting(progress) => self.events.push_back(Event::Waiting { progress }),
            ServerMessage::Answer { number, json } => {
                let json = Json::unchecked(json);
                let request = self.requests.settle(number);
                self.events.extend(request.map(|request| Event::Answered { request, json }));
            }
            ServerMessage::RequestRefused { number, code, reason, offered } => {
                let (code, reason) = (code.into(), reason.into());
                let refused = |request| Event::RequestRefused { request, code, reason, offered };
                self.events.extend(self.requests.settle(number).map(refused));
            }
            ServerMessage::News(json) => {
                self.events.push_back(Event::News { json: Json::unchecked(json) })
            }
            ServerMessage::QueueRefused { code, reason, offered } => {
                if code == code::MATCH_OVER {
                    // A room has had the socket, and ignored any requests.
                    self.requests.lose_socket();
                    if self.ticket.is_some() {
                        self.enter_lobby();
                        return Some(());
                    }
                }
                self.ticket = None;
                let (code, reason) = (code.into(), reason.into());
                self.events.push_back(Event::QueueRefused { code, reason, offered });
                self.enter_lobby();
            }
            ServerMessage::Seated { ref info, accepted, .. }
                if info.seat.index() >= info.players.len() || accepted > u32::MAX / 2 =>
            {
                return None;
            }
            ServerMessage::Seated { info, time_ms, accepted } => {
                self.sit(info, time_ms, accepted, now_ms)
            }
            ServerMessage::Ended { match_id, ending } => self.end(match_id, ending),
            in_match => return self.receive_in_match(in_match, now_ms),
        }
        Some(())
    }

    fn receive_in_match(&mut self, message: ServerMessage, now_ms: f64) -> Option<()> {
        let (seat, events) = (self.seat.as_mut()?, &mut self.events);
        match message {
            ServerMessage::Ack(number) => {
                // The prediction changes even if the view does not.
                seat.view_changed |= seat.inputs.settle(number, events);
            }
            ServerMessage::Reply { input, opcode, bytes } => {
                let reply = Some((opcode, bytes.to_vec()));
                seat.view_changed |=
                    seat.inputs.answer(input, events, |input| Event::Accepted { input, reply });
            }
            ServerMessage::InputRefused { input, reason } => {
                let reason = reason.into();
                seat.view_changed |= seat
                    .inputs
                    .answer(input, events, |input| Event::InputRefused { input, reason });
            }
            ServerMessage::Snapshot { time_ms, view } => {
                seat.timeline.snapshot(time_ms, view, now_ms);
                seat.view_changed = true;
            }
            ServerMessage::Delta { time_ms, patch } => {
                seat.view_changed |= seat.timeline.patch(time_ms, patch, now_ms).ok()?;
            }
            ServerMessage::Message { opcode, bytes } => {
                events.push_back(Event::Message { opcode, bytes: bytes.into() });
            }
            ServerMessage::Presence { seat: other, presence } => {
                // A late joiner can drop before anyone has been told of them.
                if let Some(player) = seat.info.players.get_mut(other.index()) {
                    player.presence = presence;
                    events.push_back(Event::Presence { seat: other, presence });
                }
            }
            ServerMessage::Joined(player) if seat.info.players.len() < Seat::LIMIT => {
                let new = Seat(seat.info.players.len() as u8);
                seat.info.players.push(player.clone());
                events.push_back(Event::Joined { seat: new, player });
            }
            _ => return None,
        }
        seat.view_changed &= seat.timeline.newest().is_some();
        Some(())
    }

    fn sit(&mut self, info: MatchInfo, time_ms: u64, accepted: u32, now_ms: f64) {
        if !self.resume.is_empty() && self.resume != info.match_id {
            // The player moved on to another match from another device.
            self.end(&self.resume.clone(), Ending::Left);
            self.transmit.clear();
            self.requests.lose_socket();
        }
        let earlier = self.seat.take().filter(|seat| seat.info.match_id == info.match_id);
        let resumed = earlier.is_some();
        self.events.push_back(Event::Seated { info: info.clone(), resumed });
        let (mut inputs, mut timeline) = earlier.map_or_else(
            || (Inputs::default(), Timeline::new(info.tick_rate_hz)),
            |seat| (seat.inputs, seat.timeline),
        );
        timeline.restart(time_ms, now_ms);
        self.transmit.extend(inputs.resume(accepted));
        self.link.measure_often(info.tick_rate_hz > 0);
        // A ticket that was taken during this match is for the next one.
        self.ticket = self.ticket.take().filter(|_| resumed || self.leaving);
        self.requests.overtake(!resumed && !self.leaving, &mut self.events);
        self.resume = info.match_id.clone();
        self.seat = Some(Seated { info, inputs, timeline, attached: true, view_changed: false });
        if self.leaving {
            self.say(&ClientMessage::Leave);
        }
    }

    fn end(&mut self, match_id: &str, ending: Ending) {
        self.announce_view();
        if let Some(seat) = &mut self.seat {
            seat.inputs.abandon(&mut self.events);
            seat.attached = false;
        }
        self.link.measure_often(false);
        self.resume.clear();
        self.leaving = false;
        self.events.push_back(Event::Ended { match_id: match_id.into(), ending });
        self.requests.overtake(false, &mut self.events);
        self.enter_lobby();
    }
}
