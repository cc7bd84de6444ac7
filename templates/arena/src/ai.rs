//! The AI: a behaviour tree chooses what to go for, and A* finds the way there.

use crate::Arena;
use crate::field::{FULL_TILT, Field, Kind, Pickup, Runner, Step};
use crate::map::{CELL, Cell, Point, Walls};
use bonsai_bt::Behavior::{Action, Select, Sequence, Timeout, Wait};
use bonsai_bt::{BT, Behavior, Event, Status, UpdateArgs};
use pathfinding::prelude::astar;
use xworld::prelude::*;

/// It runs a little slower than a person can, and pauses between errands, so it can be beaten.
const TILT: i32 = FULL_TILT * 85 / 100;
const PAUSE_SECONDS: f64 = 0.25;
const CHASE_SECONDS: f64 = 2.0;
const SIGHT: i32 = 4 * CELL;
const DASH_FROM: i32 = 2 * CELL;
const WORTH_ROBBING: u32 = 4;

#[derive(Clone, Copy)]
enum Task {
    SpotRival,
    Chase,
    ChoosePickup,
    Fetch,
}

fn behaviour() -> Behavior<Task> {
    let chase = Timeout(CHASE_SECONDS, Box::new(Action(Task::Chase)));
    let rob = Sequence(vec![Action(Task::SpotRival), chase]);
    let gather = Sequence(vec![Action(Task::ChoosePickup), Action(Task::Fetch)]);
    Sequence(vec![Select(vec![rob, gather]), Wait(PAUSE_SECONDS)])
}

/// What the tasks share.
#[derive(Default)]
struct Plan {
    rival: Seat,
    pickup: u32,
    /// The cells that are still to be crossed, the next one last.
    route: Vec<Cell>,
}

pub struct Mind(BT<Task, Plan>);

impl Default for Mind {
    fn default() -> Mind {
        Mind(BT::new(behaviour(), Plan::default()))
    }
}

impl Bot for Arena {
    type Memory = Mind;

    const DELAY: Duration = Duration::from_millis(50);

    fn bot(field: &Field, seat: Seat, Mind(tree): &mut Mind, rng: &mut Rng) -> Option<Step> {
        if !field.playing {
            return None;
        }
        if tree.is_finished() {
            tree.reset_bt();
        }
        let mut turn = Turn { field, seat, me: &field.runners[seat], rng, step: Step::default() };
        let update = Event::from(UpdateArgs { dt: Self::DELAY.as_secs_f64() });
        tree.tick(&update, &mut |task, plan| (turn.run(*task.action, plan), task.dt));
        // A step even when standing, since `None` would sleep until the view changes.
        Some(turn.step)
    }
}

/// One run through the tree, which leaves its decision in `step`.
struct Turn<'a> {
    field: &'a Field,
    seat: Seat,
    me: &'a Runner,
    rng: &'a mut Rng,
    step: Step,
}

impl Turn<'_> {
    fn run(&mut self, task: Task, plan: &mut Plan) -> Status {
        let status = match task {
            Task::SpotRival => self.spot_rival(plan),
            Task::Chase => self.chase(plan),
            Task::ChoosePickup => self.choose_pickup(plan),
            Task::Fetch => self.fetch(plan),
        };
        status.unwrap_or(Status::Failure)
    }

    fn distance(&self, to: Point) -> i32 {
        self.me.at.to(to).length()
    }

    fn spot_rival(&mut self, plan: &mut Plan) -> Option<Status> {
        let runners = &self.field.runners;
        let is_prey = |seat: &Seat| {
            let rival = &runners[*seat];
            *seat != self.seat
                && rival.score >= WORTH_ROBBING
                && rival.shield_ticks == 0
                && self.distance(rival.at) <= SIGHT
        };
        let prey = Seat::first(runners.len()).filter(is_prey);
        plan.rival = prey.max_by_key(|seat| runners[*seat].score)?;
        (self.me.can_dash() && self.rng.chance(0.4)).then_some(Status::Success)
    }

    fn chase(&mut self, plan: &mut Plan) -> Option<Status> {
        let rival = self.field.runners[plan.rival].at;
        if self.distance(rival) > DASH_FROM {
            return self.walk(rival, plan);
        }
        self.step = Step { dash: true, ..self.towards(rival) };
        Some(Status::Success)
    }

    fn choose_pickup(&mut self, plan: &mut Plan) -> Option<Status> {
        let me = self.me.at;
        // The dice keep two AIs from trailing each other round the map.
        let cost = |pickup: &&Pickup| {
            let appeal = if pickup.kind == Kind::Star { 3 } else { 1 };
            me.to(pickup.at).length() / appeal + self.rng.range(0..2 * CELL)
        };
        plan.pickup = self.field.pickups.iter().min_by_key(cost)?.id;
        Some(Status::Success)
    }

    fn fetch(&mut self, plan: &mut Plan) -> Option<Status> {
        match self.field.pickups.iter().find(|pickup| pickup.id == plan.pickup) {
            Some(pickup) => self.walk(pickup.at, plan),
            None => Some(Status::Success),
        }
    }

    fn walk(&mut self, goal: Point, Plan { route, .. }: &mut Plan) -> Option<Status> {
        let (walls, here) = (&self.field.walls, self.me.at.cell());
        route.pop_if(|next| *next == here);
        let is_on_route = moves(walls, here).any(|(cell, _)| route.last() == Some(&cell));
        if !is_on_route || route.first() != Some(&goal.cell()) {
            *route = find_route(walls, here, goal.cell())?;
        }
        self.step = self.towards(route.last().map_or(goal, |next| Point::centre_of(*next)));
        Some(Status::Running)
    }

    fn towards(&self, goal: Point) -> Step {
        let stick = self.me.at.to(goal).with_length(TILT);
        Step { x: stick.x as i8, y: stick.y as i8, dash: false }
    }
}

/// The cells after `from`, from the last to the first.
pub fn find_route(walls: &Walls, from: Cell, to: Cell) -> Option<Vec<Cell>> {
    let at_least = |cell: &Cell| 10 * (cell.0 - to.0).abs().max((cell.1 - to.1).abs());
    let (cells, _) = astar(&from, |cell| moves(walls, *cell), at_least, |cell| *cell == to)?;
    Some(cells.into_iter().skip(1).rev().collect())
}

/// The neighbours of a cell and what each costs. A diagonal may not cut a wall's corner.
fn moves(walls: &Walls, (column, row): Cell) -> impl Iterator<Item = (Cell, i32)> + use<'_> {
    let around =
        (-1..=1).flat_map(move |right| (-1..=1).map(move |down| (column + right, row + down)));
    around
        .filter(move |&(x, y)| (x, y) != (column, row))
        .filter(move |&(x, y)| [(x, y), (x, row), (column, y)].iter().all(|c| walls.is_open(*c)))
        .map(move |(x, y)| ((x, y), if x == column || y == row { 10 } else { 14 }))
}
