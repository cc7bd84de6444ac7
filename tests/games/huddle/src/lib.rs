//! A turn-based test game whose view shows all that the lobby told it of its players.

pub mod protocol;

use protocol::{Input, SeatView, View};
use xworld::prelude::*;

#[derive(Serialize, Deserialize)]
pub struct Huddle(View);

impl Game for Huddle {
    type Input = Input;
    type View = View;
    type Event = ();
    type Timer = ();

    fn start(ctx: &mut Context<Self>) -> Self {
        Huddle(View {
            mode: ctx.mode().into(),
            options: ctx.options().as_str().into(),
            seats: Vec::new(),
        })
    }

    fn seat_change(&mut self, seat: Seat, change: SeatChange, ctx: &mut Context<Self>) {
        if change == SeatChange::Joined {
            let player = &ctx.players()[seat];
            self.0.seats.push(SeatView {
                id: player.id.clone(),
                team: ctx.team(seat) as u8,
                payload: player.payload.as_str().into(),
                attributes: player.attributes.as_str().into(),
                played: ctx.load(seat, "played").unwrap_or_default(),
                ..SeatView::default()
            });
        }
    }

    fn apply(&mut self, seat: Seat, input: Input, ctx: &mut Context<Self>) -> Result<(), Refusal> {
        let own = &mut self.0.seats[seat];
        match input {
            Input::Count => own.count += 1,
            Input::Hide(hand) => own.hand = Some(hand),
            Input::Reveal => own.is_revealed = true,
            Input::Nest(_) => {}
            Input::End => ctx
                .end(Outcome::by_score(ctx.seats().map(|other| ctx.team(other) == ctx.team(seat)))),
        }
        Ok(())
    }

    fn view(&self, viewer: &Viewer) -> View {
        let mut view = self.0.clone();
        for (shown, seat) in view.seats.iter_mut().zip(Seat::first(Seat::LIMIT)) {
            shown.hand.take_if(|_| !shown.is_revealed && !viewer.is(seat));
        }
        view
    }

    fn settle(&self, _: &Outcome, saves: &mut Saves) -> Result<(), SaveError> {
        saves.seats().try_for_each(|seat| saves.update(seat, "played", |n: &mut u32| *n += 1))
    }
}

impl Bot for Huddle {
    type Memory = ();

    fn bot(view: &View, seat: Seat, _: &mut (), _: &mut Rng) -> Option<Input> {
        (view.seats[seat].count < 2).then_some(Input::Count)
    }
}

xworld::export!(Huddle);
