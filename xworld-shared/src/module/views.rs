//! Keeps each viewer's copy of their view in step. Viewers with equal views share the encoding
//! and the patch.

use crate::abi::Output;
use crate::delta::Differ;
use crate::{Seat, SeatSet, Viewer};

/// The spare capacity that even the smallest view may keep.
const SLACK_BYTES: usize = 256;

/// The views that were last sent. They are no part of the room's state: without them, everyone
/// gets a snapshot.
#[derive(Default)]
pub(super) struct Views {
    groups: Vec<Group>,
    usual_patch_bytes: usize,
}

struct Group {
    seats: SeatSet,
    view: Vec<u8>,
}

/// Working memory that all rooms share.
#[derive(Default)]
pub(super) struct Workspace {
    differ: Differ,
    fresh: Vec<Group>,
    spare: Vec<Vec<u8>>,
}

impl Views {
    pub fn of(&self, seat: Seat) -> Option<&[u8]> {
        self.groups.iter().find(|group| group.seats.contains(seat)).map(|group| &group.view[..])
    }

    /// Makes the next update a snapshot for `seats`.
    pub fn forget(&mut self, seats: SeatSet) {
        self.groups.iter_mut().for_each(|group| group.seats = group.seats.without(seats));
    }

    /// Sends each of `viewers` what has changed for them, and gives those for whom anything has.
    pub fn update(
        &mut self,
        viewers: SeatSet,
        time_ms: u64,
        workspace: &mut Workspace,
        write_view: impl FnMut(&Viewer, &mut Vec<u8>) -> bool,
        mut send: impl FnMut(SeatSet, Output),
    ) -> SeatSet {
        workspace.render(viewers, write_view);
        let mut changed = SeatSet::NONE;
        for new in &workspace.fresh {
            let mut needs_snapshot = new.seats;
            changed = changed.or(new.seats);
            for old in &self.groups {
                let seats = old.seats.and(new.seats);
                if seats.is_empty() {
                    continue;
                }
                if old.view == new.view {
                    changed = changed.without(seats);
                } else {
                    let patch = workspace.differ.diff_next(
                        &old.view,
                        &new.view,
                        &mut self.usual_patch_bytes,
                    );
                    if patch.len() >= new.view.len() {
                        continue;
                    }
                    send(seats, Output::Delta { time_ms, patch });
                }
                needs_snapshot = needs_snapshot.without(seats);
            }
            send(needs_snapshot, Output::Snapshot { time_ms, view: &new.view });
        }
        workspace.spare.extend(self.groups.drain(..).map(|group| group.view));
        self.groups.reserve_exact(workspace.fresh.len());
        self.groups.append(&mut workspace.fresh);
        changed
    }
}

impl Workspace {
    fn render(
        &mut self,
        viewers: SeatSet,
        mut write_view: impl FnMut(&Viewer, &mut Vec<u8>) -> bool,
    ) {
        // Another room may have panicked half way through.
        self.fresh.clear();
        let mut remaining = viewers;
        while let Some(seat) = remaining.iter().next() {
            let (viewer, mut view) = (Viewer::new(seat), self.spare.pop().unwrap_or_default());
            view.clear();
            if !write_view(&viewer, &mut view) {
                return self.spare.push(view);
            }
            let seats = if viewer.was_asked() { seat.into() } else { remaining };
            remaining = remaining.without(seats);
            match self.fresh.iter_mut().find(|group| group.view == view) {
                Some(group) => {
                    group.seats = group.seats.or(seats);
                    self.spare.push(view);
                }
                None => {
                    // Buffers pass from room to room, so one large view would inflate them all.
                    if view.capacity() > 4 * view.len() + SLACK_BYTES {
                        view = view.clone();
                    }
                    self.fresh.push(Group { seats, view });
                }
            }
        }
    }
}
