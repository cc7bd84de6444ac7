//! Game code that fails, and workers that are killed, beside healthy matches.

use xworld_host::storage::Storage;

use super::rig::{Player, Site, faulty_with, tally_with};
use crate::support::games::faulty::{Fault, Hook, Input, View, mix};
use crate::support::games::tally;

/// A player in a match of `faulty` that does not end by itself.
pub fn endless(site: &Site, version: u32) -> Player {
    let mut player = site.player().join("faulty", version);
    player.play(Input::EndAt(u64::MAX));
    player
}

/// Ends such a match, and checks that it has the result of an undisturbed one.
#[track_caller]
pub fn finish_undisturbed(player: &mut Player) {
    player.send(Input::EndAt(0));
    let value: u64 = player.details();
    let last_tick = player.view_where(|_: &View| true).tick;
    assert_eq!(value, (1..=last_tick).fold(0, mix));
}

#[test]
fn a_fault_ends_its_own_match_with_a_reason_and_the_others_finish() {
    let site = Site::with(faulty_with(1));
    site.publish(tally_with(1, |_| {}).path());
    let _server = site.spawn(site.run_command().args(["--threads=1", "--hook-deadline-ms=1000"]));
    let (mut healthy, mut other_game) = ([(); 3].map(|()| endless(&site, 1)), site.pair(1));
    let worker = other_game[0].play(tally::Input::AskWorker);
    let faults = [
        (Input::Fail(Fault::Panic), "as asked"),
        (Input::FailIn(Hook::EncodeView, Fault::Panic), "as asked"),
        (Input::Fail(Fault::EndlessLoop), "the game "),
        (Input::Fail(Fault::StackOverflow), "the game "),
    ];
    for (fault, expected) in faults {
        let mut guilty = endless(&site, 1);
        guilty.send(&fault);
        let reason = guilty.abort_reason();
        assert!(reason.contains(expected), "{fault:?}: {reason}");
        let database = site.database();
        let result = database.result(&guilty.info().match_id).unwrap().unwrap();
        assert_eq!(result.aborted, Some(reason));
        assert_eq!(Site::played(&database, "faulty", &guilty.id), 0);
        healthy.iter_mut().for_each(|player| _ = player.play(Input::AskPid));
    }
    healthy.iter_mut().for_each(finish_undisturbed);
    assert_eq!(other_game[0].play(tally::Input::AskWorker), worker);
    assert!(!healthy.iter().any(Player::has_reconnected));
}

#[test]
fn a_worker_has_none_of_the_server_s_secrets_and_its_death_ends_no_match() {
    let site = Site::with_tally();
    let _server = site.run();
    let mut pair = site.pair(1);
    pair[0].play(tally::Input::Add(1));
    let reply = pair[0].play(tally::Input::AskWorker).unwrap();
    let Ok(tally::Event::Worker { pid, variables }) = xworld_shared::codec::decode(&reply) else {
        panic!("not an answer to the question");
    };
    assert!(!variables.contains(&"XWORLD_ADMIN_TOKEN".into()));
    // SAFETY: the call has no preconditions, and the process is this test's server's worker.
    assert_eq!(unsafe { libc::kill(pid as i32, libc::SIGKILL) }, 0);
    pair[0].play(tally::Input::Add(2));
    let seat = pair[0].seat();
    assert_eq!(Player::finish(&mut pair)[seat].hash, tally::hash(tally::hash(0, 1), 2));
}
