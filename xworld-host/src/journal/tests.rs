use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use xworld_shared::Rng;

use super::segment::FIRST_LINE;
use super::*;
use crate::rooms::{Header, Participant, Record, RoomKey, Standing, Terms, Transcript};

const SALT: u32 = 0x1234_abcd;

/// Transcripts by match id.
type Matches = BTreeMap<String, Transcript>;

fn transcript(match_id: &str) -> Transcript {
    let player =
        Participant { id: "ann".into(), name: "Ann".into(), ai: false, team: Some(1), revision: 4 };
    let header = Header {
        match_id: match_id.into(),
        game_id: "duel".into(),
        version: 3,
        digest: [0xdd; 32],
        first_version: 2,
        started_at_ms: 1000,
        terms: Terms { mode: "solo".into(), rated: true, ..Terms::default() },
        players: vec![player],
    };
    let (base, checkpoint, events) = (Standing::default(), Vec::new(), Vec::new());
    Transcript { header, chapter: 0, base, checkpoint, events, fault: None }
}

/// A real segment, with what a reader should make of each prefix of it.
struct History {
    _dir: tempfile::TempDir,
    segment: Segment,
    rooms: BTreeMap<u32, Transcript>,
    steps: Vec<Step>,
}

/// One record.
struct Step {
    at: std::ops::Range<usize>,
    match_id: String,
    is_whole: bool,
    after: Matches,
}

impl History {
    fn new() -> History {
        let (dir, name) = (tempfile::tempdir().unwrap(), Name { number: 1, salt: SALT });
        let segment = Segment::create(dir.path(), name, &Records::default()).unwrap();
        History { _dir: dir, segment, rooms: BTreeMap::new(), steps: Vec::new() }
    }

    /// Matches that open, play, checkpoint and close on four keys.
    fn random(seed: u64) -> History {
        let (mut history, mut rng) = (History::new(), Rng::from_number(seed));
        for step in 0..30 {
            let room = rng.range(0..4u32) * 100;
            match rng.range(0..10) {
                _ if !history.rooms.contains_key(&room) => {
                    history.whole(room, transcript(&format!("match-{step}")))
                }
                0 => history.close(room),
                1 => history.checkpoint(room),
                _ => {
                    let len = rng.range(10..30usize);
                    history.play(room, &noise(&mut rng, len))
                }
            }
        }
        history
    }

    fn write(&mut self, room: u32, match_id: String, record: &Record<&Transcript>) {
        let (mut records, start) = (Records::default(), self.segment.len() as usize);
        records.push(RoomKey(room), record);
        self.segment.append(&records).unwrap();
        let (at, after) = (start..self.segment.len() as usize, by_id(self.rooms.values().cloned()));
        self.steps.push(Step { at, match_id, is_whole: matches!(record, Record::Whole(_)), after });
    }

    fn whole(&mut self, room: u32, transcript: Transcript) {
        self.rooms.insert(room, transcript.clone());
        self.write(room, transcript.header.match_id.clone(), &Record::Whole(&transcript));
    }

    fn play(&mut self, room: u32, events: &[u8]) {
        let transcript = self.rooms.get_mut(&room).unwrap();
        let (chapter, offset) = (transcript.chapter, transcript.events.len() as u32);
        transcript.events.extend(events);
        let match_id = transcript.header.match_id.clone();
        self.write(room, match_id, &Record::Events { chapter, offset, events });
    }

    fn checkpoint(&mut self, room: u32) {
        let old = self.rooms[&room].clone();
        let (chapter, checkpoint) = (old.chapter + 1, old.events.clone());
        self.whole(room, Transcript { chapter, checkpoint, events: Vec::new(), ..old });
    }

    fn close(&mut self, room: u32) {
        let match_id = self.rooms.remove(&room).unwrap().header.match_id;
        self.write(room, match_id, &Record::Closed);
    }

    fn bytes(&self) -> Vec<u8> {
        fs::read(self.segment.path()).unwrap()
    }

    /// The bytes, with the end of one record spoiled.
    fn spoiled(&self, step: usize) -> Vec<u8> {
        let mut bytes = self.bytes();
        bytes[self.steps[step].at.end - 5] ^= 1;
        bytes
    }

    fn live(&self) -> &Matches {
        &self.steps.last().unwrap().after
    }
}

fn by_id(transcripts: impl IntoIterator<Item = Transcript>) -> Matches {
    transcripts.into_iter().map(|room| (room.header.match_id.clone(), room)).collect()
}

fn noise(rng: &mut Rng, len: usize) -> Vec<u8> {
    (0..len).map(|_| rng.bits() as u8).collect()
}

/// The matches in `segments`, and whether damage was reported.
fn recover(segments: &[&[u8]]) -> (Matches, bool) {
    let mut recovery = Recovery::default();
    segments.iter().for_each(|bytes| recovery.read("segment".into(), bytes, SALT));
    (by_id(recovery.take_matches()), !recovery.damage.is_empty())
}

#[test]
fn a_segment_has_these_bytes() {
    const PINNED: &str = "\
        78776f726c642d6a6f75726e616c20310a07004cba56547000016d046475656c03dddddddddddddd\
        dddddddddddddddddddddddddddddddddddddddddddddddddd02e80704736f6c6f00010000000001\
        03616e6e03416e6e000101040000000000000000f2c2b58f07070765581bde010000030102031fbc\
        f3f3ac02074c5630cf0c00016e046475656c03dddddddddddddddddddddddddddddddddddddddddd\
        dddddddddddddddddddddd02e80704736f6c6f0001000000000103616e6e03416e6e000101040000\
        0000000000005ee7147dac02ac0201e034d69c020704cbd9";
    let mut history = History::new();
    history.whole(7, transcript("m"));
    history.play(7, &[1, 2, 3]);
    history.whole(300, transcript("n"));
    history.close(300);
    assert!(history.segment.path().ends_with("00000001-1234abcd.journal"));
    assert_eq!(hex::encode(history.bytes()), PINNED);
    assert_eq!(recover(&[&hex::decode(PINNED).unwrap()]), (history.live().clone(), false));
}

#[test]
fn a_cut_at_any_length_gives_the_records_before_it() {
    for seed in 0..4 {
        let history = History::random(seed);
        let bytes = history.bytes();
        for len in 0..=bytes.len() {
            let last = history.steps.iter().rfind(|step| step.at.end <= len);
            let expected = last.map(|step| step.after.clone()).unwrap_or_default();
            assert_eq!(recover(&[&bytes[..len]]), (expected, false), "seed {seed}, length {len}");
        }
    }
}

#[test]
fn a_flipped_bit_anywhere_is_reported_and_costs_at_most_its_own_match() {
    for seed in 0..4 {
        let (mut history, mut rng) = (History::random(seed), Rng::from_number(seed));
        // Only the header of the very last record has no successor to say whose it was.
        history.whole(999, transcript("last"));
        for at in 0..history.segment.len() as usize {
            let (mut bytes, case) = (history.bytes(), format!("seed {seed}, byte {at}"));
            bytes[at] ^= 1 << rng.range(0..8);
            let ((mut found, reported), mut live) = (recover(&[&bytes]), history.live().clone());
            assert!(reported, "{case}");
            if let Some(hit) = history.steps.iter().find(|step| step.at.contains(&at)) {
                let (found, live) = (found.remove(&hit.match_id), live.remove(&hit.match_id));
                let mut own = history.steps.iter().filter(|step| step.match_id == hit.match_id);
                let is_healed = own.clone().any(|step| step.is_whole && step.at.start > at);
                match found {
                    _ if is_healed => assert_eq!(found, live, "{case}"),
                    Some(found) => assert!(found.fault.is_some(), "{case}"),
                    None => assert!(live.is_none() || own.next().unwrap().at == hit.at, "{case}"),
                }
            }
            assert_eq!(found, live, "{case}");
        }
    }
}

#[test]
fn a_ruined_stretch_spares_other_matches_and_rolls_back_none_that_went_on_after_it() {
    for seed in 0..300 {
        let (history, mut rng) = (History::random(seed), Rng::from_number(!seed));
        let mut bytes = history.bytes();
        let start = rng.range(0..bytes.len() - 300);
        let ruined = start..start + rng.range(8..300usize);
        let filling =
            if seed % 2 == 0 { vec![0; ruined.len()] } else { noise(&mut rng, ruined.len()) };
        bytes[ruined.clone()].copy_from_slice(&filling);
        let (found, reported) = recover(&[&bytes]);
        assert!(reported, "seed {seed}");
        for (match_id, live) in history.live() {
            let mut own = history.steps.iter().filter(|step| step.match_id == *match_id);
            let found = found.get(match_id);
            if own.clone().all(|step| step.at.end <= ruined.start || step.at.start >= ruined.end) {
                assert_eq!(found, Some(live), "seed {seed}");
            } else if own.any(|step| step.at.start >= ruined.end) {
                assert!(found.is_none_or(|it| it == live || it.fault.is_some()), "seed {seed}");
            }
        }
    }
}

#[test]
fn damage_to_the_last_record_is_not_taken_for_a_torn_write() {
    let mut history = History::new();
    history.whole(0, transcript("m"));
    history.play(0, b"acknowledged");
    let (found, reported) = recover(&[&history.spoiled(1)]);
    assert!(reported && found["m"].fault.as_ref().unwrap().contains("damaged"));
}

#[test]
fn a_later_checkpoint_or_segment_heals_a_match() {
    let mut history = History::new();
    history.whole(0, transcript("m"));
    history.play(0, b"lost");
    history.play(0, b"stranded");
    assert!(recover(&[&history.spoiled(1)]).0["m"].fault.is_some());

    let mut next = History::new();
    next.whole(0, history.rooms[&0].clone());
    assert_eq!(recover(&[&history.spoiled(1), &next.bytes()]), (next.live().clone(), true));

    history.checkpoint(0);
    history.play(0, b"more");
    assert_eq!(recover(&[&history.spoiled(1)]), (history.live().clone(), true));
}

#[test]
fn a_new_segment_that_is_cut_anywhere_in_its_first_write_loses_nothing() {
    let (old, mut new) = (History::random(1), History::new());
    old.rooms.iter().for_each(|(room, transcript)| new.whole(*room, transcript.clone()));
    let (old_bytes, new_bytes) = (old.bytes(), new.bytes());
    for len in 0..=new_bytes.len() {
        assert_eq!(recover(&[&old_bytes, &new_bytes[..len]]), (old.live().clone(), false));
    }
}

#[test]
fn a_match_whose_carry_over_is_damaged_does_not_fall_back_to_the_old_segment() {
    let (mut old, mut new) = (History::new(), History::new());
    old.whole(0, transcript("hit"));
    old.whole(1, transcript("spared"));
    old.rooms.iter().for_each(|(room, transcript)| new.whole(*room, transcript.clone()));
    new.play(0, b"acknowledged");
    let (found, _) = recover(&[&old.bytes(), &new.spoiled(0)]);
    assert!(found["hit"].fault.is_some());
    assert_eq!(found["spared"], new.live()["spared"]);
}

#[test]
fn garbage_is_reported_and_read_in_linear_time() {
    let mut history = History::new();
    history.whole(0, Transcript { events: vec![0; 20_000], ..transcript("m") });
    // Sound headers, each of which claims a long record.
    let headers = history.bytes()[FIRST_LINE.len()..][..9].to_vec();
    let random = noise(&mut Rng::from_number(1), 1 << 16);
    for pattern in [&[0][..], &[0xff], &[0, 0, 0x80, 0x80, 1], &headers, &random] {
        let time = |len| {
            let bytes: Vec<u8> = pattern.iter().copied().cycle().take(len).collect();
            let started = Instant::now();
            assert_eq!(recover(&[&bytes]), (Matches::new(), true));
            started.elapsed()
        };
        // Quadratic would be 256 times. A busy machine gets several tries.
        let is_linear = |_| time(1 << 19) < 64 * time(1 << 15) + Duration::from_millis(5);
        assert!((0..10).any(is_linear), "{:?}", &pattern[..pattern.len().min(9)]);
    }
}

#[test]
fn a_later_format_is_refused_and_left_alone() {
    let dir = tempfile::tempdir().unwrap();
    let path = Name { number: 1, salt: SALT }.path(dir.path());
    fs::write(&path, "xworld-journal 2\nanything").unwrap();
    let error = Journal::open(dir.path()).err().unwrap();
    assert_eq!(error.to_string(), "a later XWorld wrote it, in format 2");
    assert!(path.exists());
}

#[test]
fn a_reopened_journal_has_its_matches_and_their_unstored_chapters() {
    let (dir, mut records) = (tempfile::tempdir().unwrap(), Records::default());
    let first = Transcript { events: vec![1], ..transcript("m") };
    let second = Transcript { chapter: 1, ..transcript("m") };
    [&first, &second].iter().for_each(|it| records.push(RoomKey(0), &Record::Whole(*it)));
    let old = Journal::open(dir.path()).unwrap().0.begin(&records).unwrap();

    let (journal, mut recovery) = Journal::open(dir.path()).unwrap();
    assert_eq!(recovery.take_matches(), [second]);
    assert_eq!(recovery.chapters, [first.to_chapter()]);
    let new = journal.begin(&Records::default()).unwrap();
    journal.retire(&recovery.segments, [new.file()]).unwrap();
    assert!(new.path() > old.path() && !old.path().exists());
}
