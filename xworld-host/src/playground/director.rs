//! The playground's thread: it keeps the clock, and carries out what the pages ask.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::time::{Duration, Instant};

use serde_json::{Value, json};
use xworld_shared::abi::Event;
use xworld_shared::wire::{ClientMessage, MatchInfo, ServerMessage};
use xworld_shared::{Seat, SeatChange, codec};

use super::Shared;
use super::audience::Visitor;
use super::cast::{Cast, Role};
use super::room::{Outlets, Phase, Room};
use super::status::{Build, Invitation, Kind, Order};
use crate::Module;

/// A game that falls further behind runs slow.
const LONGEST_LAG_US: u64 = 100_000;
/// How often the clock on the page moves while nothing happens.
const IDLE_PERIOD: Duration = Duration::from_millis(250);

pub(super) enum Mail {
    Offer(Module),
    Build(Build),
    Order(Order),
    Hello(Visitor),
    Message { page: u64, bytes: Vec<u8> },
}

pub(super) struct Director {
    shared: Arc<Shared>,
    invitation: Option<Invitation>,
    build: Build,
    cast: Cast,
    room: Option<Room>,
    out: Outlets,
    match_id: String,
    /// What a page needs to load the package.
    release: Value,
    is_paused: bool,
    /// The room's clock, which in a turn-based room runs ahead of its last event.
    clock_us: u64,
}

impl Director {
    pub fn new(shared: Arc<Shared>, invitation: Option<Invitation>) -> Director {
        Director {
            shared,
            invitation,
            build: Build::Running,
            cast: Cast::default(),
            room: None,
            out: Outlets { audience: Default::default(), log: Default::default() },
            match_id: String::new(),
            release: Value::Null,
            is_paused: false,
            clock_us: 0,
        }
    }

    pub fn run(mut self, inbox: Receiver<Mail>) {
        let mut then = Instant::now();
        loop {
            self.out.audience.flush();
            self.publish();
            let is_moving = self.is_moving();
            let due_us = self.room.as_ref().and_then(Room::due_us).filter(|_| is_moving);
            let left =
                due_us.map(|due_us| Duration::from_micros(due_us.saturating_sub(self.clock_us)));
            let mail =
                inbox.recv_timeout(left.map_or(IDLE_PERIOD, |left| {
                    left.saturating_sub(then.elapsed()).min(IDLE_PERIOD)
                }));
            let now = Instant::now();
            if is_moving {
                let latest_us =
                    due_us.map_or(u64::MAX, |due_us| due_us.saturating_add(LONGEST_LAG_US));
                self.pass_time(latest_us.min(self.clock_us + (now - then).as_micros() as u64));
            }
            then = now;
            match mail {
                Ok(mail) => [mail]
                    .into_iter()
                    .chain(inbox.try_iter().take(256))
                    .for_each(|mail| self.read(mail)),
                Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) => return,
            }
        }
    }

    /// The clock waits while nobody is looking.
    fn is_moving(&self) -> bool {
        !self.is_paused
            && !self.out.audience.is_empty()
            && self.room.as_ref().is_some_and(Room::is_running)
    }

    fn pass_time(&mut self, until_us: u64) {
        let Some(room) = &mut self.room else { return };
        self.clock_us = until_us;
        while let Some(due_us) = room.due_us().filter(|due_us| *due_us <= until_us) {
            room.pass_time(due_us.max(room.standing.clock_us + 1000));
            room.run(None, &mut self.out);
        }
    }

    /// Does something to a running match, at the present time.
    fn change(&mut self, change: impl FnOnce(&mut Room, &mut Outlets)) {
        let Some(room) = self.room.as_mut().filter(|room| room.is_running()) else { return };
        if !room.standing.is_real_time() {
            room.pass_time(self.clock_us);
        }
        change(room, &mut self.out);
        // As on a server, a real-time room's events wait for its tick.
        if !room.standing.is_real_time() {
            room.run(None, &mut self.out);
        }
    }

    fn note(&mut self, kind: Kind, text: &str) {
        self.out.log.push(kind, self.clock_us, text);
    }

    fn read(&mut self, mail: Mail) {
        match mail {
            Mail::Offer(module) => self.take_build(module),
            Mail::Build(build) => self.build = build,
            Mail::Order(order) => self.obey(order),
            Mail::Hello(visitor) => self.greet(visitor),
            Mail::Message { page, bytes } => match codec::decode(&bytes) {
                Ok(ClientMessage::Ping) => self.out.audience.tell(page, &ServerMessage::Pong),
                Ok(ClientMessage::Input { number, opcode, bytes }) => self.change(|room, out| {
                    let Some(seat) = out.audience.accept(page, number) else { return };
                    if room.roles[seat].ai {
                        let reason = "the AI is playing this seat";
                        return out
                            .audience
                            .tell(page, &ServerMessage::InputRefused { input: number, reason });
                    }
                    room.push(&Event::Input { seat, opcode, bytes });
                    out.audience
                        .await_answer((seat, room.standing.seats[seat].inputs), (page, number));
                }),
                _ => {}
            },
        }
    }

    fn take_build(&mut self, module: Module) {
        let (package, list) = (module.shared_package(), module.package().list_entry());
        self.release = json!({
            "gameId": module.game_id(),
            "version": module.version(),
            "key": package.signer().to_string(),
            "list": { "size": list.size, "sha256": hex::encode(list.sha256) },
            "signature": hex::encode(package.signature()),
        });
        *self.shared.package.lock() = Some(package);
        let Some(room) = &mut self.room else { return self.restart(module) };
        let obstacle = self.cast.obstacle(&module).map_or(Ok(()), Err).map_err(String::from);
        match obstacle.and_then(|()| room.adopt(module.clone(), &mut self.out)) {
            Ok(()) => {
                let (standing, tick_us) =
                    (room.standing.clock_us, room.due_us().unwrap_or(u64::MAX));
                self.clock_us = self.clock_us.min(tick_us).max(standing);
                self.note(Kind::Playground, "A new build has taken the match over");
            }
            Err(cause) => {
                self.note(Kind::Playground, &format!("A new build starts a new match: {cause}"));
                self.restart(module);
            }
        }
    }

    fn restart(&mut self, module: Module) {
        let Ok(seed) = crate::random() else {
            return self.note(Kind::Error, "The system gives no random numbers");
        };
        if let Some(Room { phase, roles, .. }) = self.room.take() {
            self.cast.roles = roles;
            if let Phase::Ended(settlement) = phase {
                self.cast.save(settlement.saves);
            }
        }
        let setup = self.cast.set_up(&module, seed);
        (self.match_id, self.clock_us) = (hex::encode(&seed[..8]), 0);
        self.out.audience.dismiss();
        let room = self.room.insert(Room::new(module, self.cast.roles.clone()));
        room.push(&Event::Start(setup.into()));
        for seat in Seat::first(room.roles.len()).filter(|seat| self.cast.roles[*seat].ai) {
            room.push(&Event::Seat { seat, change: SeatChange::AiTookOver });
        }
        room.run(None, &mut self.out);
    }

    fn greet(&mut self, visitor: Visitor) {
        let Some(room) = &self.room else { return };
        let is_open = |seat: Seat| room.roles.get(seat.index()).is_some_and(|role| !role.cut);
        if visitor.epoch == self.out.audience.epoch && visitor.seat.is_none_or(is_open) {
            let page = visitor.page;
            self.run_what_waits();
            self.out.audience.admit(visitor);
            self.seat(Some(page));
        }
    }

    fn run_what_waits(&mut self) {
        self.room.iter_mut().for_each(|room| room.run(None, &mut self.out));
    }

    /// Brings one page up to date, or all of them.
    fn seat(&mut self, page: Option<u64>) {
        let Some(room) = &mut self.room else { return };
        let info = MatchInfo {
            match_id: self.match_id.clone(),
            game_id: room.module.game_id().into(),
            version: room.module.version(),
            first_version: room.module.version(),
            mode: self.cast.mode.clone(),
            tick_rate_hz: room.standing.tick_rate_hz,
            seat: Seat(0),
            players: Vec::new(),
        };
        let seats = self.out.audience.seat(page, room, info, self.clock_us / 1000);
        room.run(Some(seats), &mut self.out);
    }

    fn obey(&mut self, order: Order) {
        let Some(room) = &self.room else { return };
        let (at, last, due_us) = (room.history.at, room.history.last(), room.due_us());
        let has_faulted = matches!(room.phase, Phase::Faulted(_));
        match order {
            Order::Pause => {
                self.is_paused = true;
                self.run_what_waits();
            }
            Order::Resume => {
                if has_faulted {
                    self.go_to(at);
                }
                self.is_paused = false;
                if self.room.as_ref().is_some_and(Room::is_running) {
                    self.seat(None);
                }
            }
            Order::Step if at < last => self.go_to(at + 1),
            Order::Step => {
                self.is_paused = true;
                due_us.into_iter().for_each(|due_us| self.pass_time(due_us));
            }
            Order::GoTo { step } => self.go_to(step),
            Order::Restart { mode, seats, options } => {
                let module = room.module.clone();
                self.cast.mode = mode.unwrap_or(self.cast.mode.clone());
                self.cast.seat_count = seats.or(self.cast.seat_count);
                self.cast.options.extend(options.unwrap_or_default());
                self.restart(module);
            }
            Order::Role { seat, ai, cut } => {
                let Some(&old) = room.roles.get(seat.index()) else { return };
                let role = Role {
                    ai: ai.unwrap_or(old.ai) && room.module.has_ai(),
                    cut: cut.unwrap_or(old.cut),
                };
                if role.cut {
                    self.out.audience.cut(seat);
                }
                self.change(|room, _| room.set_role(seat, role));
                self.room.iter_mut().for_each(|room| room.roles[seat] = role);
            }
            Order::Latency { seat, ms } => self.shared.latency_ms(seat).store(ms.into(), Relaxed),
        }
    }

    fn go_to(&mut self, step: usize) {
        let Some(room) = &mut self.room else { return };
        self.is_paused = true;
        match room.go_to(step, &mut self.out) {
            Ok(()) => self.clock_us = room.standing.clock_us,
            Err(cause) => {
                self.note(Kind::Error, &format!("The match cannot go to step {step}: {cause}"))
            }
        }
    }

    fn publish(&self) {
        let room = self.room.as_ref();
        let is_still =
            self.is_paused || room.is_some_and(|room| matches!(room.phase, Phase::Faulted(_)));
        let cue = json!({
            "release": self.release,
            "epoch": self.out.audience.epoch,
            "seatCount": self.cast.roles.len(),
            "pausedAtMs": is_still.then_some(self.clock_us / 1000),
        });
        let status = json!({
            "build": self.build,
            "invitation": self.invitation,
            "log": self.out.log,
            "match": room.map(|room| self.describe(room)),
        });
        for (channel, json) in [(&self.shared.cue, cue), (&self.shared.status, status)] {
            let text = json.to_string();
            channel.send_if_modified(|old| std::mem::replace(old, text) != *old);
        }
    }

    fn describe(&self, room: &Room) -> Value {
        let (manifest, history) = (room.module.manifest(), &room.history);
        let latency_ms = |seat| self.shared.latency_ms(seat).load(Relaxed);
        let seat = |seat: Seat| {
            let Role { ai, cut } = room.roles[seat];
            json!({ "ai": ai, "cut": cut, "latencyMs": latency_ms(Some(seat)), "presence": room.presence(seat) })
        };
        json!({
            "id": self.match_id,
            "title": manifest.title,
            "modes": manifest.modes(),
            "options": manifest.matching.options,
            "hasAi": room.module.has_ai(),
            "chosen": { "mode": self.cast.mode, "options": self.cast.options },
            "seats": Vec::from_iter(Seat::first(room.roles.len()).map(seat)),
            "spectatorLatencyMs": latency_ms(None),
            "isPaused": self.is_paused,
            "hasEnded": room.ending().is_some(),
            "fault": if let Phase::Faulted(cause) = &room.phase { Some(cause) } else { None },
            "timeMs": self.clock_us / 1000,
            "steps": { "first": history.first, "at": history.at, "last": history.last(), "isAhead": room.is_ahead },
            "label": history.get(history.at).map(|moment| &moment.label),
            "state": room.state,
        })
    }
}
