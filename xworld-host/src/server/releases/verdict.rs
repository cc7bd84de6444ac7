//! Whether a canary's rooms fault clearly more than the stable version's.

use crate::Module;

const FEWEST_FAULTS: u64 = 3;
/// A canary is never withdrawn for a share of faults below this.
const TOLERATED: f64 = 0.01;
/// In standard deviations. The question is asked again and again, so the bar is high.
const CONFIDENCE: f64 = 3.0;

/// Why the canary must go, if it must.
pub(super) fn against(canary: &Module, stable: &Module) -> Option<String> {
    // Faults first, so that they never outnumber the rooms.
    let [new, old] = [canary, stable].map(|module| (module.faults(), module.rooms()));
    is_worse(new, old).then(|| {
        let version = stable.version();
        format!(
            "{} of its {} matches faulted, against {} of {} on version {version}",
            new.0, new.1, old.0, old.1
        )
    })
}

/// Each is a count of faults and of rooms. Running rooms count as sound, or long matches would make
/// the first few faults look like all there is.
fn is_worse((faults, rooms): (u64, u64), (stable_faults, stable_rooms): (u64, u64)) -> bool {
    let usual = stable_faults as f64 / stable_rooms.max(1) as f64;
    let bar = (2.0 * usual).clamp(TOLERATED, (1.0 + usual) / 2.0);
    // The lower end of Wilson's interval for the canary's true share.
    let (k, n, z) = (faults as f64, rooms as f64, CONFIDENCE);
    let at_least = (k + z * z / 2.0 - z * (k * (n - k) / n + z * z / 4.0).sqrt()) / (n + z * z);
    faults >= FEWEST_FAULTS && at_least > bar
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_clear_evidence_withdraws_a_canary() {
        for (canary, stable) in
            [((3, 3), (0, 0)), ((3, 25), (0, 900)), ((6, 100), (1, 900)), ((40, 40), (50, 100))]
        {
            assert!(is_worse(canary, stable), "{canary:?} against {stable:?}");
        }
        let fix_for_a_broken_stable = ((50, 50), (100, 100));
        for (canary, stable) in [
            ((0, 0), (0, 0)),
            ((2, 2), (0, 900)),
            ((3, 100), (0, 900)),
            ((90, 10_000), (0, 90_000)),
            ((15, 100), (90, 900)),
            fix_for_a_broken_stable,
        ] {
            assert!(!is_worse(canary, stable), "{canary:?} against {stable:?}");
        }
    }

    #[test]
    fn a_canary_that_faults_as_often_as_stable_is_seldom_withdrawn() {
        let is_withdrawn = |seed: &u64| {
            let (mut rng, mut records) =
                (xworld_shared::Rng::from_number(*seed), [(0, 0), (50, 1000)]);
            (0..5000).any(|room| {
                let (faults, rooms) = &mut records[usize::from(room % 10 > 0)];
                (*faults, *rooms) = (*faults + u64::from(rng.unit() < 0.05), *rooms + 1);
                is_worse(records[0], records[1])
            })
        };
        assert!((0..200).filter(is_withdrawn).count() <= 2);
    }
}
