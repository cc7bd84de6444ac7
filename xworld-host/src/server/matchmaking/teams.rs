//! Sharing parties out among teams.

use std::cmp::Reverse;

/// A ticket, as far as teams go.
#[derive(Clone, Copy)]
pub(super) struct Party {
    pub ticket: usize,
    pub size: u8,
    pub rating: i32,
    pub team: u8,
}

/// Gives each party a team, and takes its seats from `free`. False if they do not fit.
///
/// The largest and then the strongest go first, each to the emptiest and then the weakest team.
pub(super) fn assign(parties: &mut [Party], free: &mut [u8], strengths: &mut Vec<i64>) -> bool {
    if let [only] = free {
        let left = parties.iter().try_fold(*only, |left, party| left.checked_sub(party.size));
        return left.map(|left| *only = left).is_some();
    }
    parties
        .sort_unstable_by_key(|party| (Reverse(party.size), Reverse(party.rating), party.ticket));
    strengths.clear();
    strengths.resize(free.len(), 0);
    parties.iter_mut().all(|party| {
        let best = (0..free.len()).min_by_key(|team| (Reverse(free[*team]), strengths[*team]));
        let Some(team) = best.filter(|team| free[*team] >= party.size) else { return false };
        party.team = team as u8;
        free[team] -= party.size;
        strengths[team] += i64::from(party.rating) * i64::from(party.size);
        true
    })
}

/// Whether teams of `size` with these seats free can play: none is empty, or two short of another.
pub(super) fn are_fair(free: &[u8], size: u8) -> bool {
    let (fewest, most) = (free.iter().min().unwrap_or(&0), free.iter().max().unwrap_or(&0));
    *most < size && most - fewest <= 1
}

/// The team of each AI that it takes to have `missing` more players, and teams of one size.
pub(super) fn fill(free: &mut [u8], missing: usize) -> Vec<u8> {
    let mut teams = Vec::new();
    while let Some(emptiest) = (0..free.len()).min_by_key(|team| Reverse(free[*team]))
        && free[emptiest] > 0
        && (teams.len() < missing || free.iter().any(|other| *other < free[emptiest]))
    {
        free[emptiest] -= 1;
        teams.push(emptiest as u8);
    }
    teams
}
