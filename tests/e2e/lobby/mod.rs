//! Sessions, queues and waiting rooms: the real server and real games, on simulated time.

mod chaos;
mod fairness;
mod late_joining;
mod matching;
mod private;
mod rematches;
mod world;

#[test]
fn drops_duplicates_and_races_leave_one_seat_a_player_one_result_a_match_and_nothing_behind() {
    let totals = chaos::run(0..100);
    assert!(totals.iter().all(|(_, count)| *count > 0), "too tame: {totals:?}");
}
