//! A load test: bots that play match after match over real sockets, with the game's own AI.

mod player;
mod report;

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap};
use std::time::Duration;

use indicatif::{ProgressBar, ProgressStyle};
use xworld_client::{Event, Fleet};
use xworld_host::package::TrustedKeys;
use xworld_host::server::GameStatus;
use xworld_host::{Bots, Registry};
use xworld_shared::Rng;

use crate::admin::Admin;
use crate::failure::Result;
use player::{Need, Player};
use report::{Report, Tally};

/// Thoughts wait for a multiple of this, so that many share one call to the AI's process.
const THINK_SLOT_MS: u64 = 2;
/// A real-time bot sends no more while this many inputs are unanswered.
const MOST_UNANSWERED: usize = 16;
const FAREWELL_LIMIT_MS: f64 = 2000.0;

pub struct Plan {
    pub game: String,
    /// The version to begin with.
    pub version: u32,
    pub players: usize,
    pub duration: Duration,
    pub ramp: Duration,
}

pub struct LoadTest {
    plan: Plan,
    admin: Admin,
    registry: Registry,
    /// By version.
    brains: BTreeMap<u32, Brain>,
    fleet: Fleet,
    players: Vec<Player>,
    /// Whole milliseconds, a player, and what to do for them then.
    agenda: BinaryHeap<Reverse<(u64, usize, Task)>>,
    tally: Tally,
    rng: Rng,
}

struct Brain {
    bots: Bots,
    delay_ms: f64,
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Task {
    Think,
    Queue(Option<u32>),
}

impl LoadTest {
    pub fn new(plan: Plan, admin: Admin, trusted: TrustedKeys) -> Result<LoadTest> {
        let mut test = LoadTest {
            fleet: Fleet::new(admin.endpoint.clone())?,
            rng: Rng::from_number(getrandom::u64().unwrap_or_default()),
            registry: Registry::new(trusted),
            plan,
            admin,
            brains: BTreeMap::new(),
            players: Vec::new(),
            agenda: BinaryHeap::new(),
            tally: Tally::new(),
        };
        test.learn(test.plan.version)?;
        Ok(test)
    }

    /// Loads a version's AI, and forgets those that no bot plays.
    fn learn(&mut self, version: u32) -> Result {
        if !self.brains.contains_key(&version) {
            let module = self.registry.open(self.admin.package(
                &self.plan.game,
                version,
                self.registry.trusted(),
            )?)?;
            self.brains.retain(|known, _| {
                *known == self.plan.version
                    || self.players.iter().any(|player| player.version == *known)
            });
            self.brains.insert(
                version,
                Brain {
                    bots: Bots::new(&module)?,
                    delay_ms: module.description().ai_delay_ms as f64,
                },
            );
        }
        Ok(())
    }

    pub fn run(mut self) -> Result<Report> {
        let (start_ms, duration_ms) =
            (self.fleet.now_ms(), self.plan.duration.as_secs_f64() * 1000.0);
        let style = ProgressStyle::with_template("{bar:20} {elapsed:>3}  {wide_msg}")?;
        let (progress, mut shown_ms) =
            (ProgressBar::new(duration_ms as u64).with_style(style), f64::MIN);
        while let elapsed_ms = self.fleet.now_ms() - start_ms
            && elapsed_ms < duration_ms
        {
            let share = (elapsed_ms / (self.plan.ramp.as_secs_f64() * 1000.0)).min(1.0);
            while self.players.len() < (share * self.plan.players as f64).ceil() as usize {
                self.add_player();
            }
            self.listen(if self.players.len() < self.plan.players {
                1.0
            } else {
                (duration_ms - elapsed_ms).min(100.0)
            })?;
            self.work()?;
            if elapsed_ms - shown_ms >= 250.0 && !progress.is_hidden() {
                shown_ms = elapsed_ms;
                progress.set_position(elapsed_ms as u64);
                progress.set_message(self.summary());
            }
        }
        progress.finish_and_clear();
        self.finish()
    }

    fn add_player(&mut self) {
        let player = self.fleet.add(&format!("Bot {}", self.players.len() + 1), "");
        self.players.push(Player::on(self.plan.version));
        self.agenda.push(Reverse((0, player, Task::Queue(None))));
    }

    fn summary(&self) -> String {
        let playing = self.players.iter().filter(|player| player.seated_ms.is_some()).count();
        let Report { matches_finished, errors, gap_ms, input_ms, .. } = self.tally.report(0);
        format!(
            "{playing} playing, {matches_finished} matches, {errors} errors, p99 input {} ms, p99 gap {} ms",
            input_ms.p99, gap_ms.p99
        )
    }

    fn listen(&mut self, most_ms: f64) -> Result {
        let until_task_ms =
            self.agenda.peek().map_or(most_ms, |task| task.0.0 as f64 - self.fleet.now_ms());
        let mut needs = Vec::new();
        self.fleet.poll(
            Duration::from_secs_f64(until_task_ms.clamp(0.0, most_ms) / 1000.0),
            |player, event, session, now_ms| {
                needs.extend(
                    self.players[player]
                        .handle(event, session, now_ms, &mut self.tally)
                        .map(|need| (player, need)),
                );
            },
        )?;
        for (player, need) in needs {
            match need {
                Need::Think => self.plan_thought(player),
                Need::Queue { at_ms, version } => {
                    self.agenda.push(Reverse((at_ms as u64, player, Task::Queue(version))))
                }
            }
        }
        Ok(())
    }

    fn plan_thought(&mut self, number: usize) {
        let player = &mut self.players[number];
        if let Some(brain) = self
            .brains
            .get(&player.version)
            .filter(|brain| brain.delay_ms > 0.0 && !player.will_think)
        {
            // People do not move in step, and neither should the load.
            let at_ms = self.fleet.now_ms() + brain.delay_ms * (0.8 + 0.4 * self.rng.unit());
            self.agenda.push(Reverse((
                (at_ms as u64).next_multiple_of(THINK_SLOT_MS),
                number,
                Task::Think,
            )));
            player.will_think = true;
        }
    }

    fn work(&mut self) -> Result {
        let now_ms = self.fleet.now_ms() as u64;
        while let Some(Reverse((_, player, task))) = self
            .agenda
            .peek_mut()
            .filter(|task| task.0.0 <= now_ms)
            .map(std::collections::binary_heap::PeekMut::pop)
        {
            match task {
                Task::Think => self.show_view(player),
                Task::Queue(version) => self.queue(player, version)?,
            }
        }
        let mut moves = Vec::new();
        for brain in self.brains.values_mut() {
            moves.extend(brain.bots.think().map_err(|error| {
                crate::failure::Failure::from(error).context("the game's AI failed")
            })?);
        }
        for bot_move in moves {
            let player = bot_move.bot as usize;
            let sent = self.fleet.act(player, |session, now_ms| {
                session.send(bot_move.opcode, &bot_move.bytes, now_ms).map(|_| now_ms)
            });
            self.players[player].sent_ms.extend(sent);
            self.plan_thought(player);
        }
        Ok(())
    }

    fn queue(&mut self, player: usize, version: Option<u32>) -> Result {
        // The server may be restarting, or have moved on again: it will say so once more.
        if let Some(version) = version
            && let Err(failure) = self.learn(version)
        {
            let is_offered = |game: &GameStatus| {
                game.game_id == self.plan.game
                    && [game.stable, game.canary].contains(&Some(version))
            };
            if self.admin.status().is_ok_and(|status| status.games.iter().any(is_offered))
                && self.learn(version).is_err()
            {
                return Err(failure);
            }
        }
        let own = &mut self.players[player].version;
        *own = version.filter(|version| self.brains.contains_key(version)).unwrap_or(*own);
        self.fleet.act(player, |session, _| session.queue(&self.plan.game, *own, "", ""));
        Ok(())
    }

    fn show_view(&mut self, number: usize) {
        let (player, session) = (&mut self.players[number], self.fleet.session(number));
        player.will_think = false;
        let (Some(info), Some(view), Some(_)) = (session.info(), session.view(), player.seated_ms)
        else {
            return;
        };
        if player.sent_ms.len() >= if info.tick_rate_hz > 0 { MOST_UNANSWERED } else { 1 } {
            return self.plan_thought(number);
        }
        let seed = std::mem::take(&mut player.is_fresh).then(|| self.rng.bits());
        self.brains
            .get_mut(&player.version)
            .into_iter()
            .for_each(|brain| brain.bots.show(number as u32, seed, info.seat, &view.bytes));
    }

    /// Bots leave their matches, so that the server does not go on holding their seats.
    fn finish(mut self) -> Result<Report> {
        let (now_ms, mut seated) = (self.fleet.now_ms(), 0);
        let cause =
            format!("could not connect: {}", self.fleet.last_error().unwrap_or("no answer"));
        for (number, player) in self.players.iter_mut().enumerate() {
            seated += usize::from(player.seated_ms.is_some());
            player.stand_up(now_ms, &mut self.tally);
            if !player.has_signed_in && self.fleet.last_error().is_some() {
                self.tally.error(&cause);
            }
            self.fleet.act(number, |session, _| (session.cancel(), session.leave()));
        }
        while seated > 0 && self.fleet.now_ms() < now_ms + FAREWELL_LIMIT_MS {
            self.fleet.poll(Duration::from_millis(20), |_, event, session, _| match event {
                Event::Seated { resumed: false, .. } => {
                    seated += 1;
                    session.leave();
                }
                Event::Ended { .. } => seated = seated.saturating_sub(1),
                _ => {}
            })?;
        }
        Ok(self.tally.report(self.players.len()))
    }
}
