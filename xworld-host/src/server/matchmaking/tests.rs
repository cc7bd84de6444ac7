use std::collections::BTreeSet;

use proptest::prelude::*;
use xworld_shared::wire::WaitReason;

use super::*;

const DUEL: Rules = Rules {
    seats: 2,
    min_players: 2,
    teams: 0,
    start_after_us: 10 * SECOND_US,
    ai_after_us: None,
    is_rated: true,
    window: 200,
    window_per_second: 100,
};
const WITH_AI: Rules = Rules { ai_after_us: Some(15 * SECOND_US), ..DUEL };
const TWO_ON_TWO: Rules = Rules { seats: 4, min_players: 4, teams: 2, ..DUEL };

fn id(version: u32) -> QueueId {
    QueueId { game: "duel".into(), version, mode: "default".into() }
}

fn party(names: impl IntoIterator<Item = impl ToString>) -> Vec<Entrant> {
    let entrant = |name: String| Entrant {
        identity: Identity::new(name, "").into(),
        payload: Json::default(),
    };
    names.into_iter().map(|name| entrant(name.to_string())).collect()
}

/// One queue, in which each letter is a player.
struct Hall(Queues, Rules);

impl Hall {
    fn new(rules: Rules) -> Hall {
        Hall(Queues::default(), rules)
    }

    fn join(&mut self, names: &str, rating: i32, second: u64) -> &mut Hall {
        let ticket = self.0.join(&id(1), self.1, party(names.chars()), second * SECOND_US);
        ticket.into_iter().for_each(|ticket| self.0.rate(&id(1), ticket, rating));
        self
    }

    fn pass(&mut self, second: u64) -> Decisions {
        self.0.pass(usize::MAX, second * SECOND_US)
    }

    /// Such as `ab|c*`: teams between bars, and a star for an AI.
    fn matches(&mut self, second: u64) -> Vec<String> {
        let name = |(entrant, _): &(Option<Entrant>, _)| {
            entrant.as_ref().map_or("*".into(), |entrant| entrant.identity.id.clone())
        };
        let show = |lineup: &Lineup| {
            let teams = lineup
                .seats
                .chunk_by(|a, b| a.1 == b.1)
                .map(|team| team.iter().map(name).collect::<String>());
            Vec::from_iter(teams).join("|")
        };
        self.pass(second).lineups.iter().map(show).collect()
    }
}

#[test]
fn a_lone_player_gets_the_ai_at_the_deadline_and_not_before() {
    let mut hall = Hall::new(WITH_AI);
    assert!(hall.join("a", 1000, 0).matches(14).is_empty());
    assert_eq!(hall.0.next_due_us(), Some(15 * SECOND_US));
    assert_eq!(hall.matches(15), ["a*"]);
    assert!(hall.0.next_due_us().is_none() && hall.0.players() == 0 && hall.0.ids().is_empty());
}

#[test]
fn without_the_ai_a_player_waits_asleep_and_then_takes_anyone() {
    let mut hall = Hall::new(DUEL);
    assert!(hall.join("a", 1000, 0).matches(0).is_empty() && hall.0.next_due_us().is_none());
    assert_eq!(hall.join("b", 9000, 1 << 30).matches(1 << 30), ["ab"]);
}

#[test]
fn someone_who_arrives_exactly_at_the_deadline_is_matched_before_their_rating_is_known() {
    let mut hall = Hall::new(WITH_AI);
    hall.join("a", 9000, 0).pass(0);
    hall.0.join(&id(1), WITH_AI, party(["b"]), 15 * SECOND_US);
    assert_eq!(hall.matches(15), ["ab"]);
}

#[test]
fn the_nearest_rating_is_chosen_and_the_window_widens() {
    let mut hall = Hall::new(DUEL);
    hall.join("a", 1000, 0).join("b", 1150, 0).join("c", 950, 0).join("d", 1650, 0);
    assert_eq!(hall.matches(0), ["ac"]);
    let reasons = Vec::from_iter(
        hall.join("b", 0, 1).pass(1).news.iter().map(|(_, progress)| progress.reason),
    );
    assert_eq!(reasons, [WaitReason::Rating]);
    assert!(hall.matches(2).is_empty());
    assert_eq!(hall.matches(3), ["bd"]);
}

#[test]
fn queueing_twice_gives_one_ticket_and_keeps_the_wait() {
    let mut hall = Hall::new(WITH_AI);
    let news = hall.join("a", 1000, 0).join("a", 1000, 6).pass(6).news;
    let expected = Progress {
        found: 1,
        needed: 2,
        reason: WaitReason::Players,
        start_in_ms: None,
        ai_in_ms: Some(9000),
    };
    assert_eq!(Vec::from_iter(news.iter().map(|(_, progress)| *progress)), [expected]);
}

#[test]
fn versions_never_mix_and_a_player_is_in_one_queue() {
    let (rules, mut hall) = (Rules { is_rated: false, ..DUEL }, Hall::new(DUEL));
    hall.0.join(&id(1), rules, party(["a"]), 0);
    hall.0.join(&id(2), rules, party(["b"]), 0);
    assert!(hall.matches(0).is_empty());
    hall.0.join(&id(2), rules, party(["a"]), 1);
    assert_eq!(hall.matches(1), ["ba"]);
    assert!(hall.0.ids().is_empty());
}

#[test]
fn enough_players_wait_a_while_for_more_and_the_ai_only_makes_up_the_fewest() {
    let mut hall = Hall::new(Rules { seats: 6, min_players: 3, ..WITH_AI });
    let news = hall.join("a", 1000, 0).join("b", 1000, 1).join("c", 1000, 2).pass(2).news;
    assert_eq!((news[0].1.found, news[0].1.start_in_ms), (3, Some(8000)));
    assert_eq!(hall.join("d", 1000, 9).matches(10), ["abcd"]);
    assert_eq!(hall.join("e", 1000, 20).matches(35), ["e**"]);
}

#[test]
fn a_party_shares_a_team_and_those_alone_are_balanced() {
    let mut hall = Hall::new(TWO_ON_TWO);
    assert_eq!(
        hall.join("a", 1000, 0).join("b", 1000, 0).join("cd", 1000, 0).matches(0),
        ["cd|ab"]
    );
    hall.join("e", 1100, 1).join("f", 1090, 1).join("g", 1010, 1).join("h", 1000, 1);
    assert_eq!(hall.matches(1), ["eh|fg"]);
}

#[test]
fn parties_that_cannot_share_a_match_wait_for_those_who_fit() {
    let mut hall = Hall::new(Rules { seats: 6, min_players: 6, ..TWO_ON_TWO });
    assert!(hall.join("ab", 1000, 0).join("cd", 1000, 0).join("ef", 1000, 0).matches(0).is_empty());
    assert_eq!(hall.join("g", 1000, 1).join("h", 1000, 1).matches(1), ["abg|cdh"]);
    assert_eq!(hall.0.cancel("f").len(), 2);
    assert_eq!(hall.0.players(), 0);
}

#[test]
fn a_party_never_faces_an_empty_or_much_smaller_team() {
    let mut hall = Hall::new(Rules { seats: 6, min_players: 2, teams: 2, ..WITH_AI });
    assert!(hall.join("abc", 1000, 0).join("d", 1000, 0).matches(14).is_empty());
    assert_eq!(hall.matches(15), ["abc|d**"]);
}

#[test]
fn a_running_match_is_filled_first_but_never_with_someone_who_left_it() {
    let mut hall = Hall::new(TWO_ON_TWO);
    let vacancy = Vacancy {
        free: vec![0, 1],
        rating: 1000,
        since_us: 0,
        until_us: 9 * SECOND_US,
        past: vec!["a".into()],
    };
    hall.0.set_vacancy(&id(1), TWO_ON_TWO, "running", Some(vacancy.clone()));
    let lineups = hall.join("a", 1000, 0).join("bc", 1000, 0).join("d", 1000, 0).pass(0).lineups;
    let [Lineup { into: Some(_), seats, .. }] = &lineups[..] else { panic!("{lineups:?}") };
    assert!(matches!(&seats[..], [(Some(entrant), Some(1))] if entrant.identity.id == "d"));
    hall.0.set_vacancy(&id(1), TWO_ON_TWO, "running", Some(vacancy));
    assert_eq!(hall.join("e", 1000, 9).matches(9), ["bc|ae"]);
}

#[test]
fn a_full_server_says_so_and_refuses_after_three_seconds() {
    let mut hall = Hall::new(DUEL);
    let news = hall.join("a", 1000, 0).join("b", 1000, 0).0.pass(0, 0).news;
    assert_eq!(news[0].1.reason, WaitReason::Capacity);
    assert!(hall.0.pass(0, 2 * SECOND_US).refused.is_empty());
    assert_eq!((hall.0.pass(0, 3 * SECOND_US).refused.len(), hall.0.players()), (2, 0));
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(5), failure_persistence: None, ..Default::default() })]

    #[test]
    fn everyone_is_seated_once_with_their_party_in_teams_that_fit(
        (teams, size, fewest) in (prop_oneof![Just(0u8), 2u8..4], 1u8..5, 1u8..13),
        tickets in prop::collection::vec((1u8..5, 0i32..3000, 0u64..3), 1..60),
    ) {
        let seats = size * teams.max(1);
        let mut hall = Hall::new(Rules { seats, min_players: fewest.min(seats), teams, ..WITH_AI });
        let (mut second, mut lineups, mut players) = (0, Vec::new(), BTreeSet::new());
        for (number, (count, rating, wait)) in tickets.into_iter().enumerate() {
            let names = Vec::from_iter((0..count.min(size)).map(|member| format!("{number}.{member}")));
            second += wait;
            let ticket = hall.0.join(&id(1), hall.1, party(&names), second * SECOND_US).unwrap();
            hall.0.rate(&id(1), ticket, rating);
            players.extend(names);
            lineups.extend(hall.pass(second).lineups);
        }
        lineups.extend(hall.pass(second + 15).lineups);
        let mut places = HashMap::new();
        for (room, lineup) in lineups.iter().enumerate() {
            prop_assert!((fewest.min(seats)..=seats).contains(&(lineup.seats.len() as u8)));
            let sizes = Vec::from_iter((0..teams).map(|team| lineup.seats.iter().filter(|seat| seat.1 == Some(team)).count()));
            prop_assert!(sizes.iter().all(|own| (1..=size.into()).contains(own) && sizes.iter().all(|other| other.abs_diff(*own) <= 1)));
            for (entrant, team) in &lineup.seats {
                let Some(Entrant { identity, .. }) = entrant else { continue };
                prop_assert!(players.remove(&identity.id));
                prop_assert_eq!(*places.entry(identity.id.split('.').next()).or_insert((room, team)), (room, team));
            }
        }
        prop_assert!(players.is_empty() && hall.0.players() == 0);
    }
}
