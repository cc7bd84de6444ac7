//! Bytes that journals store or that released clients read, pinned in `formats.txt`.
//!
//! Lines may be added there. Changing one takes a new version of the ABI or the protocol.

use std::collections::BTreeMap;
use std::fmt::Debug;

use xworld_shared::abi::{Command, Event, Output, Report, Save, Settlement, Setup};
use xworld_shared::prelude::*;
use xworld_shared::wire::{
    ClientMessage, Ending, MatchInfo, Presence, Progress, SeatInfo, ServerMessage, WaitReason,
};
use xworld_shared::{Json, codec, module_of};

use crate::driver::{Driver, setup};

const PINNED: &str = include_str!("formats.txt");
const BYTES: &[u8] = &[0xaa, 0xbb];

fn line(kind: &str, name: &str, bytes: &[u8]) -> String {
    format!("{kind} {name} {}", String::from_iter(bytes.iter().map(|byte| format!("{byte:02x}"))))
}

#[track_caller]
fn assert_pinned<T: Serialize + Debug>(kind: &str, values: &[T]) {
    let lines = values.iter().map(|value| {
        let name = format!("{value:?}");
        line(kind, name.split([' ', '(']).next().unwrap(), &codec::encode(value))
    });
    assert_lines(kind, lines);
}

#[track_caller]
fn assert_lines(kind: &str, lines: impl IntoIterator<Item = String>) {
    let pinned = PINNED.lines().filter(|line| line.split(' ').next() == Some(kind));
    let lines = Vec::from_iter(lines);
    assert!(pinned.eq(&lines), "they are now:\n{}\n", lines.join("\n"));
}

fn pinned(kind_and_name: &str) -> Vec<u8> {
    let hex = PINNED.lines().find_map(|line| line.strip_prefix(kind_and_name)).unwrap().trim();
    (0..hex.len()).step_by(2).map(|at| u8::from_str_radix(&hex[at..][..2], 16).unwrap()).collect()
}

fn json() -> Json {
    Json::parse("[1]").unwrap()
}

#[test]
fn client_messages_never_change() {
    use ClientMessage::*;
    let messages = [
        Hello { protocol: 1, name: "n", token: "t", resume: "r" },
        Input { number: 300, opcode: 2, bytes: BYTES },
        Ping,
        Queue { game: "g", version: 3, mode: "m", payload: "p" },
        Cancel,
        Leave,
        Request { number: 300, json: "j" },
    ];
    assert_pinned("client", &messages);
}

#[test]
fn server_messages_never_change() {
    use self::Presence::{Ai, Away, Covered, Left, Present};
    use ServerMessage::*;
    let seat = |presence| SeatInfo { name: "n".into(), team: Some(1), presence };
    let info = MatchInfo {
        match_id: "m".into(),
        game_id: "g".into(),
        version: 3,
        first_version: 2,
        mode: "d".into(),
        tick_rate_hz: 20,
        seat: Seat(1),
        players: [Present, Away, Covered, Left, Ai].map(seat).into(),
    };
    let finished =
        Ending::Finished { ranks: vec![2, 1], forfeited: vec![Seat(0)], details: json() };
    let messages = [
        Closing { code: "c", reason: "r", retry: true },
        Ack(300),
        Snapshot { time_ms: 300, view: BYTES },
        Delta { time_ms: 300, patch: BYTES },
        Message { opcode: 2, bytes: BYTES },
        Reply { input: 300, opcode: 2, bytes: BYTES },
        InputRefused { input: 300, reason: "r" },
        Pong,
        Welcome { player: "p", name: "n", token: "t", seated: true, in_waiting_room: false },
        Waiting(Progress {
            found: 1,
            needed: 2,
            reason: WaitReason::Rating,
            start_in_ms: None,
            ai_in_ms: Some(300),
        }),
        QueueRefused { code: "c", reason: "r", offered: Some(3) },
        Seated { info, time_ms: 300, accepted: 4 },
        Presence { seat: Seat(1), presence: Covered },
        Ended { match_id: "m", ending: finished },
        Ended { match_id: "m", ending: Ending::Aborted { reason: "r".into() } },
        Ended { match_id: "m", ending: Ending::Left },
        Ended { match_id: "m", ending: Ending::Gone },
        Joined(seat(Present)),
        Answer { number: 300, json: "j" },
        RequestRefused { number: 300, code: "c", reason: "r", offered: Some(3) },
        News("j"),
    ];
    assert_pinned("server", &messages);
}

#[test]
fn journalled_events_never_change() {
    use SeatChange::*;
    let (seat, saved) = (Seat(1), vec![BTreeMap::from([("k".into(), json())])]);
    let player = Player { payload: json(), ..Player::human("i", "n") };
    let start = Setup {
        options: json(),
        players: vec![player.clone()],
        saved: saved.clone(),
        ..setup(0, 20)
    };
    let mut events = vec![
        Event::Start(start.into()),
        Event::Tick,
        Event::Wait { ms: 300 },
        Event::Input { seat, opcode: 2, bytes: BYTES },
        Event::AiInput { seat, opcode: 2, bytes: BYTES },
        Event::Check([1, 2, 3, 4]),
        Event::Resettle(saved.clone()),
        Event::Abort { reason: "r" },
        Event::Join((player.on_team(1), saved[0].clone()).into()),
    ];
    events.extend(
        [Joined, Dropped, Returned, AiTookOver, Left].map(|change| Event::Seat { seat, change }),
    );
    assert_pinned("event", &events);
}

#[test]
fn commands_and_reports_never_change() {
    let (room, seat, to) = (5, Seat(1), Seat(9).into());
    let commands = [
        Command::Describe,
        Command::Run { room, events: BYTES, resync: to, checkpoint: true },
        Command::Restore { room, checkpoint: BYTES, events: &[1] },
        Command::Adopt { room, checkpoint: BYTES },
        Command::Drop { room },
        Command::Think { bot: 4, seed: Some(300), seat, view: BYTES },
    ];
    assert_pinned("command", &commands);

    let saves = vec![Save { seat, key: "k".into(), value: json() }];
    let outputs = [
        Output::Snapshot { time_ms: 300, view: BYTES },
        Output::Delta { time_ms: 300, patch: BYTES },
        Output::Message { opcode: 2, bytes: BYTES },
        Output::Reply { input: 3, opcode: 2, bytes: BYTES },
        Output::Refused { input: 3, reason: "r" },
    ];
    let mut reports = vec![
        Report::Room(room),
        Report::Done { checksum: Some([1, 2, 3, 4]), wake_us: Some(300) },
        Report::AiMove { seat, opcode: 2, bytes: BYTES },
        Report::Log("l"),
        Report::Warning("w"),
        Report::Checkpoint(BYTES),
        Report::Declined("d"),
        Report::Ended(Settlement { ranks: vec![2, 1], forfeited: to, details: json(), saves }),
        Report::Aborted { reason: "r", events: 3 },
        Report::Described(Err("e".into())),
    ];
    reports.extend(outputs.map(|output| Report::Output { to, output }));
    assert_pinned("report", &reports);
}

#[test]
fn a_pinned_patch_of_every_kind_of_edit_applies() {
    let old = Vec::from_iter(0..100);
    let new =
        [&[0, 0xaa][..], &old[2..20], &[0xbb; 16], &old[36..60], &[0xcc], &old[63..]].concat();
    let mut patched = Vec::new();
    xworld_shared::delta::apply(&old, &pinned("patch edits"), &mut patched).unwrap();
    assert_eq!(patched, new);
}

#[derive(Serialize, Deserialize)]
struct Dice {
    rolls: Vec<u8>,
    mean: f32,
    names: BTreeMap<Seat, Option<String>>,
}

impl Game for Dice {
    type Input = ();
    type View = Vec<u8>;
    type Event = ();
    type Timer = i8;

    fn start(ctx: &mut Context<Self>) -> Self {
        ctx.set_timer(-1, Duration::from_millis(70));
        Dice { rolls: Vec::new(), mean: 3.5, names: [(Seat(0), Some("n".into()))].into() }
    }

    fn apply(&mut self, _: Seat, (): (), ctx: &mut Context<Self>) -> Result<(), Refusal> {
        self.rolls.push(ctx.rng().range(1..=200));
        Ok(())
    }

    fn timer(&mut self, _: i8, _: &mut Context<Self>) {
        self.rolls.push(0);
    }

    fn view(&self, _: &Viewer) -> Vec<u8> {
        self.rolls.clone()
    }
}

#[test]
fn checkpoints_and_checksums_never_change_and_a_stored_one_plays_on_the_same() {
    let (mut room, _) = Driver::start(module_of!(Dice), setup(1, 20));
    room.input(&());
    let step = room.run_with(&[Event::Tick], Default::default(), true);
    let checksum = step.checksum.unwrap();
    let lines = [("checkpoint", &step.checkpoint[..]), ("checksum", &checksum)];
    assert_lines("room", lines.map(|(name, bytes)| line("room", name, bytes)));

    let (mut restored, _) = Driver::start(module_of!(Dice), setup(1, 0));
    assert_eq!(
        restored.restore(&pinned("room checkpoint"), &[Event::Check(checksum)]).trouble,
        None
    );
    let [original, restored] = [&mut room, &mut restored].map(|room| {
        room.input(&());
        room.run_with(&[Event::Tick], Default::default(), true).checkpoint
    });
    assert_eq!(original, restored);
}
