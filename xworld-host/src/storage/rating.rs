//! Ratings, by Weng and Lin's method, which covers duels, teams and free-for-alls alike.

use std::collections::BTreeMap;

use skillratings::MultiTeamOutcome;
use skillratings::weng_lin::{WengLinConfig, WengLinRating, weng_lin_multi_team};
use xworld_shared::lobby::RatingChange;

use super::MatchResult;

/// The method's own scale starts at 25.
const POINTS_PER_UNIT: f64 = 40.0;
/// Added to the deviation before each match, or a veteran's rating would stop moving.
const DRIFT: f64 = 25.0 / 300.0;
/// The method adds up a duel against each opponent, which would let one large match outweigh all.
const MOST_DUELS_PER_MATCH: f64 = 3.0;

/// One mode of one game. Each has its own ratings.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub struct Board<'a> {
    pub game_id: &'a str,
    pub mode: &'a str,
}

/// What is known of a player's skill. The default is a newcomer's.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Rating {
    /// The best guess.
    pub mean: f64,
    /// How unsure that is.
    pub deviation: f64,
    /// How many rated matches it rests on.
    pub matches: u32,
}

impl Default for Rating {
    fn default() -> Rating {
        let WengLinRating { rating, uncertainty } = WengLinRating::new();
        Rating { mean: rating, deviation: uncertainty, matches: 0 }
    }
}

impl Rating {
    /// As players see it, and as boards are sorted. A newcomer has 1000.
    pub fn points(&self) -> i32 {
        (self.mean * POINTS_PER_UNIT).round() as i32
    }
}

/// A place in a board's order: most points first, and among equals whoever got there first.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Cursor {
    /// [`Rating::points`].
    pub points: i32,
    /// Rises with each change of a rating, and is never the same for two players.
    pub since: u64,
}

/// A player on a board.
#[derive(Clone, Debug, PartialEq)]
pub struct Ranked {
    /// The account.
    pub player_id: String,
    /// Their name in their last rated match.
    pub name: String,
    /// One more than how many have more points.
    pub rank: u64,
    /// How many rated matches they have played.
    pub matches: u32,
    /// Where they come in the order.
    pub cursor: Cursor,
}

/// Part of a board.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct BoardPage {
    /// In order.
    pub entries: Vec<Ranked>,
    /// The player who was asked about, if they are on the board.
    pub own: Option<Ranked>,
    /// How many are on it.
    pub players: u64,
}

impl MatchResult {
    /// The board that it counts on.
    pub fn board(&self) -> Board<'_> {
        Board { game_id: &self.game_id, mode: &self.mode }
    }

    /// From the ratings before the match, by seat, gives those after it, and notes each person's
    /// change in the result. An AI's rating is the default, and is not kept.
    pub fn rate(&mut self, before: &[Rating]) -> Vec<Rating> {
        let mut sides: BTreeMap<usize, Vec<usize>> = BTreeMap::new();
        for (seat, player) in self.players.iter().enumerate() {
            sides.entry(player.team.map_or(seat, usize::from)).or_default().push(seat);
        }
        // The method adds a side's skills up, and must not count a leaver beside their replacement.
        let stayers = |seats: &Vec<usize>| {
            seats.iter().filter(|seat| !self.players[**seat].forfeited).count()
        };
        let most_at_once = sides.values().map(stayers).max().unwrap_or(0).max(1);
        let skills = Vec::from_iter(sides.values().map(|seats| {
            let share = (most_at_once as f64 / seats.len() as f64).min(1.0);
            let skill = |seat: &usize| WengLinRating {
                rating: before[*seat].mean * share,
                uncertainty: before[*seat].deviation.hypot(DRIFT),
            };
            Vec::from_iter(seats.iter().map(skill))
        }));
        let place = |seat: &usize| {
            let player = &self.players[*seat];
            player.rank.filter(|_| !player.forfeited).map_or(usize::MAX - 1, usize::from)
        };
        let places =
            Vec::from_iter(sides.values().filter_map(|seats| seats.iter().map(place).min()));
        let play = |loser: Option<usize>| {
            let entry = |side: usize| {
                let place = if loser == Some(side) { usize::MAX } else { places[side] };
                (&skills[side][..], MultiTeamOutcome::new(place))
            };
            weng_lin_multi_team(
                &Vec::from_iter((0..skills.len()).map(entry)),
                &WengLinConfig::new(),
            )
        };
        let (as_played, mut after) = (play(None), before.to_vec());
        let weight = (MOST_DUELS_PER_MATCH / (sides.len() as f64 - 1.0)).min(1.0);
        for (side, seats) in sides.values().enumerate() {
            for (member, &seat) in seats.iter().enumerate() {
                // Whoever walks out has lost, whatever their team, the AI or the others then do.
                let new = if self.players[seat].forfeited {
                    play(Some(side))[side][member]
                } else {
                    as_played[side][member]
                };
                let old = skills[side][member];
                after[seat] = Rating {
                    mean: before[seat].mean + weight * (new.rating - old.rating),
                    deviation: old.uncertainty + weight * (new.uncertainty - old.uncertainty),
                    matches: before[seat].matches.saturating_add(1),
                };
            }
        }
        for (seat, player) in self.players.iter_mut().enumerate().filter(|(_, player)| !player.ai) {
            player.rating =
                Some(RatingChange { before: before[seat].points(), after: after[seat].points() });
        }
        after
    }
}

#[cfg(test)]
mod tests {
    use super::super::PlayerResult;
    use super::*;

    /// The change in points of newcomers with these teams, ranks and forfeits.
    fn changes(seats: &[(Option<u8>, u8, bool)]) -> Vec<i32> {
        let player = |&(team, rank, forfeited)| PlayerResult {
            team,
            rank: Some(rank),
            forfeited,
            ..Default::default()
        };
        let mut result =
            MatchResult { players: seats.iter().map(player).collect(), ..Default::default() };
        let after = result.rate(&vec![Rating::default(); seats.len()]);
        assert_eq!(
            result.players[0].rating,
            Some(RatingChange { before: 1000, after: after[0].points() })
        );
        after.iter().map(|rating| rating.points() - 1000).collect()
    }

    #[test]
    fn a_duel_moves_newcomers_as_the_paper_says() {
        // σ²/2c, with σ = 25/3 and c² = 2σ² + 2(25/6)², is 2.635.
        assert_eq!(changes(&[(None, 1, false), (None, 2, false)]), [105, -105]);
        assert_eq!(changes(&[(None, 1, false), (None, 1, false)]), [0, 0]);
    }

    #[test]
    fn a_team_wins_together_except_for_whoever_walked_out() {
        let [a, b] = [Some(0), Some(1)];
        assert_eq!(
            changes(&[(a, 1, false), (a, 1, true), (b, 3, false), (b, 4, false)]),
            [79, -79, -79, -79]
        );
    }

    #[test]
    fn leaving_loses_even_if_the_ai_then_wins() {
        assert_eq!(changes(&[(None, 1, true), (None, 2, false)]), [-105, 105]);
        assert_eq!(changes(&[(None, 1, true), (None, 1, true)]), [-105, -105]);
    }

    #[test]
    fn a_team_is_no_stronger_for_having_had_a_leaver_replaced() {
        let [a, b] = [Some(0), Some(1)];
        let outcome = |own, other| {
            changes(&[
                (a, own, true),
                (a, own, false),
                (b, other, false),
                (b, other, false),
                (a, own, false),
            ])
        };
        assert_eq!(outcome(1, 2)[1..], [71, -71, -71, 71]);
        assert_eq!(outcome(2, 1)[1..], [-71, 71, 71, -71]);
    }

    #[test]
    fn a_crowd_counts_for_no_more_than_four_players() {
        let race = |count| changes(&Vec::from_iter((1..=count).map(|rank| (None, rank, false))));
        assert_eq!(race(128)[0], race(4)[0]);
        assert!(race(128).is_sorted_by(|a, b| a > b));
    }
}
