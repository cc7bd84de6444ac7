//! What a client sees equals a fresh view, through the real module and session.

use std::cell::Cell;
use std::collections::BTreeMap;

use proptest::collection::{btree_map, vec};
use proptest::prelude::{Just, Strategy, any, prop_assert, prop_assert_eq, prop_oneof, proptest};
use xworld_shared::abi::{Event, Output};
use xworld_shared::prelude::*;
use xworld_shared::wire::ServerMessage;
use xworld_shared::{SeatSet, codec, module_of};

use crate::cases;
use crate::driver::{Driver, setup};
use crate::session::Client;

const SEATS: usize = 3;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
enum Thing {
    Nothing,
    Number(i64),
    Text(String),
    Unit { name: String, at: (i16, i16), carries: Option<Box<Thing>> },
    List(Vec<Thing>),
    Map(BTreeMap<u8, Thing>),
}

fn thing() -> impl Strategy<Value = Thing> {
    let text = || vec(any::<char>(), 0..12).prop_map(String::from_iter);
    let leaf = prop_oneof![
        Just(Thing::Nothing),
        any::<i64>().prop_map(Thing::Number),
        text().prop_map(Thing::Text),
    ];
    leaf.prop_recursive(3, 24, 6, move |inner| {
        let unit = (text(), any::<(i16, i16)>(), proptest::option::of(inner.clone()));
        prop_oneof![
            unit.prop_map(|(name, at, it)| Thing::Unit { name, at, carries: it.map(Box::new) }),
            vec(inner.clone(), 0..6).prop_map(Thing::List),
            btree_map(any::<u8>(), inner, 0..6).prop_map(Thing::Map),
        ]
    })
}

#[derive(Clone, Debug, Serialize, Deserialize)]
enum Change {
    Place(u8, Option<Thing>),
    Deal(Seat, Thing),
    Discard(Seat),
    /// While hands are open, the view does not ask who is looking.
    OpenHands(bool),
}

#[derive(Default, Serialize, Deserialize)]
struct Table {
    board: BTreeMap<u8, Thing>,
    hands: [Vec<Thing>; SEATS],
    open: bool,
}

thread_local! {
    static VIEWS_MADE: Cell<u32> = const { Cell::new(0) };
}

impl Table {
    fn change(&mut self, change: Change) {
        match change {
            Change::Place(at, Some(thing)) => drop(self.board.insert(at, thing)),
            Change::Place(at, None) => drop(self.board.remove(&at)),
            Change::Deal(seat, thing) => self.hands[seat].insert(0, thing),
            Change::Discard(seat) => drop(self.hands[seat].pop()),
            Change::OpenHands(open) => self.open = open,
        }
    }
}

impl Game for Table {
    type Input = Change;
    type View = (BTreeMap<u8, Thing>, Vec<Thing>);
    type Event = ();
    type Timer = ();

    fn start(_: &mut Context<Self>) -> Self {
        Table::default()
    }

    fn apply(&mut self, _: Seat, change: Change, _: &mut Context<Self>) -> Result<(), Refusal> {
        self.change(change);
        Ok(())
    }

    fn view(&self, viewer: &Viewer) -> Self::View {
        VIEWS_MADE.set(VIEWS_MADE.get() + 1);
        let hand =
            if self.open { None } else { viewer.seat().map(|seat| self.hands[seat].clone()) };
        (self.board.clone(), hand.unwrap_or_else(|| self.hands.concat()))
    }
}

#[derive(Clone, Debug)]
enum Action {
    Change(Change),
    Drop(Seat),
    /// On a new socket, and perhaps in a new page that has no view.
    Connect(Seat, bool),
}

fn action() -> impl Strategy<Value = Action> {
    let seat = || (0..SEATS as u8).prop_map(Seat);
    let change = prop_oneof![
        4 => (0..16u8, proptest::option::of(thing())).prop_map(|(at, it)| Change::Place(at, it)),
        2 => (seat(), thing()).prop_map(|(seat, thing)| Change::Deal(seat, thing)),
        1 => seat().prop_map(Change::Discard),
        1 => any::<bool>().prop_map(Change::OpenHands),
    ];
    prop_oneof![
        6 => change.prop_map(Action::Change),
        1 => seat().prop_map(Action::Drop),
        1 => (seat(), any::<bool>()).prop_map(|(seat, fresh)| Action::Connect(seat, fresh)),
    ]
}

fn on_the_wire(output: Output) -> ServerMessage {
    match output {
        Output::Snapshot { time_ms, view } => ServerMessage::Snapshot { time_ms, view },
        Output::Delta { time_ms, patch } => ServerMessage::Delta { time_ms, patch },
        other => panic!("{other:?}"),
    }
}

proptest! {
    #![proptest_config(cases(64))]

    #[test]
    fn every_viewer_has_a_fresh_view_at_every_tick_and_hears_only_of_changes(
        ticks in vec(vec(action(), 0..4), 1..40),
    ) {
        let (mut room, _) = Driver::start(module_of!(Table), setup(SEATS, 20));
        let (mut model, mut clients) = (Table::default(), [(); SEATS].map(|()| Client::seated(20)));
        let mut connected: SeatSet = Seat::first(SEATS).collect();
        let mut resync = connected;
        for actions in ticks {
            let encode = |action: &Action| match action {
                Action::Change(change) => codec::encode(change),
                _ => Vec::new(),
            };
            let (inputs, mut events) = (Vec::from_iter(actions.iter().map(encode)), Vec::new());
            for (action, bytes) in actions.into_iter().zip(&inputs) {
                match action {
                    Action::Change(change) => {
                        model.change(change);
                        events.push(Event::Input { seat: Seat(0), opcode: 0, bytes });
                    }
                    Action::Drop(seat) => {
                        connected.set(seat, false);
                        events.push(Event::Seat { seat, change: SeatChange::Dropped });
                    }
                    Action::Connect(seat, fresh) => {
                        if !connected.contains(seat) {
                            events.push(Event::Seat { seat, change: SeatChange::Returned });
                        }
                        if fresh {
                            clients[seat] = Client::seated(20);
                        }
                        clients[seat].reconnect(20, 0);
                        connected.set(seat, true);
                        resync.set(seat, true);
                    }
                }
            }
            events.push(Event::Tick);

            let before = clients.each_ref().map(Client::view::<<Table as Game>::View>);
            let mut told = SeatSet::NONE;
            for (to, output) in room.run_with(&events, resync, false).outputs() {
                let message = [on_the_wire(output)];
                to.iter().for_each(|seat| clients[seat].hear(&message));
                prop_assert!(told.and(to).is_empty() && to.without(connected).is_empty());
                told = told.or(to);
            }
            for seat in connected.iter() {
                let fresh = Some(model.view(&Viewer::new(seat)));
                prop_assert_eq!(&clients[seat].view(), &fresh);
                prop_assert_eq!(told.contains(seat), resync.contains(seat) || before[seat] != fresh);
            }
            resync = SeatSet::NONE;
        }
    }
}

#[test]
fn a_view_that_does_not_ask_who_is_looking_is_made_and_sent_once() {
    let (mut room, _) = Driver::start(module_of!(Table), setup(SEATS, 20));
    room.input(&Change::Place(0, Some(Thing::Text("a long way to the next change".into()))));
    let mut place = |at, open| {
        room.input(&Change::OpenHands(open));
        VIEWS_MADE.set(0);
        let step = room.input(&Change::Place(at, Some(Thing::Nothing)));
        let deltas = step.outputs().filter(|(_, output)| matches!(output, Output::Delta { .. }));
        (VIEWS_MADE.get(), Vec::from_iter(deltas.map(|(to, _)| to.iter().count())))
    };
    assert_eq!(place(1, true), (1, vec![SEATS]));
    // Views that ask, and come out equal, still share their patch.
    assert_eq!(place(2, false), (SEATS as u32, vec![SEATS]));
}

#[test]
fn a_hidden_hand_is_in_no_byte_that_others_are_sent() {
    const MARKER: &str = "the ace of spades";
    let (mut room, _) = Driver::start(module_of!(Table), setup(SEATS, 20));
    let everyone = Seat::first(SEATS).collect();
    let steps = [
        room.input(&Change::Deal(Seat(1), Thing::Text(MARKER.into()))),
        room.input(&Change::Place(0, Some(Thing::Nothing))),
        room.run_with(&[Event::Tick], everyone, false),
    ];
    let leaks = steps.iter().flat_map(|step| step.outputs()).filter(|(_, output)| {
        codec::encode(output).windows(MARKER.len()).any(|bytes| bytes == MARKER.as_bytes())
    });
    assert_eq!(Vec::from_iter(leaks.map(|(to, _)| to)), [Seat(1).into(); 2]);
}
