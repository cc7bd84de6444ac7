//! Rock, paper, scissors: best of three, with secret picks and a clock.

use xworld::prelude::*;

const TO_PICK: Duration = Duration::from_secs(10);
const TO_REVEAL: Duration = Duration::from_millis(2200);

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Hand {
    Rock,
    Paper,
    Scissors,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Rps {
    picks: [Option<Hand>; 2],
    rounds: Vec<[Option<Hand>; 2]>,
    wins: [u8; 2],
    /// When picking ends. There is none while a round is being revealed.
    deadline_ms: Option<u64>,
}

impl Game for Rps {
    type Input = Hand;
    /// The state without the other player's pick, and who has picked.
    type View = (Rps, [bool; 2]);
    type Event = ();
    type Timer = ();

    fn start(ctx: &mut Context<Self>) -> Self {
        let mut game = Rps::default();
        game.timer((), ctx);
        game
    }

    fn apply(&mut self, seat: Seat, hand: Hand, ctx: &mut Context<Self>) -> Result<(), Refusal> {
        if self.deadline_ms.is_none() || self.picks[seat].is_some() {
            return Err("wait for the next round".into());
        }
        self.picks[seat] = Some(hand);
        if !self.picks.contains(&None) {
            self.timer((), ctx);
        }
        Ok(())
    }

    /// Moves on from picking to revealing, and from revealing to the next round or the end.
    fn timer(&mut self, _: (), ctx: &mut Context<Self>) {
        if self.deadline_ms.take().is_some() {
            let [a, b] = std::mem::take(&mut self.picks);
            let beats = |a: Hand, b: Hand| a as u8 == (b as u8 + 1) % 3;
            for (seat, own, other) in [(0, a, b), (1, b, a)] {
                self.wins[seat] += own.is_some_and(|a| other.is_none_or(|b| beats(a, b))) as u8;
            }
            self.rounds.push([a, b]);
            ctx.set_timer((), TO_REVEAL);
        } else if self.wins.contains(&2) || self.rounds.ends_with(&[[None, None]; 2]) {
            ctx.end(Outcome::by_score(self.wins).with_details(&self.rounds));
        } else {
            self.deadline_ms = Some((ctx.now() + TO_PICK).as_millis() as u64);
            ctx.set_timer((), TO_PICK);
        }
    }

    fn view(&self, viewer: &Viewer) -> Self::View {
        let picks = [Seat(0), Seat(1)].map(|seat| self.picks[seat].filter(|_| viewer.is(seat)));
        (Rps { picks, ..self.clone() }, self.picks.map(|pick| pick.is_some()))
    }
}

impl Bot for Rps {
    type Memory = ();

    fn bot((game, picked): &Self::View, seat: Seat, _: &mut (), rng: &mut Rng) -> Option<Hand> {
        let hand = rng.pick(&[Hand::Rock, Hand::Paper, Hand::Scissors]).copied();
        hand.filter(|_| game.deadline_ms.is_some() && !picked[seat])
    }
}

xworld::export!(Rps);

#[cfg(test)]
mod tests;
