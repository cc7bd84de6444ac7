//! Tickets in order of rating, from which any can be taken, and the nearest to a rating found.

/// Places in the order count from 1, between two ends that are never taken.
pub(super) struct Neighbours {
    /// Ratings, and the tickets' indexes.
    sorted: Vec<(i32, u32)>,
    /// For each place, one at or before it, and one at or after it, that may be untaken.
    below: Vec<u32>,
    above: Vec<u32>,
}

/// A walk outwards from one rating.
pub(super) struct Search {
    rating: i32,
    low: usize,
    high: usize,
}

impl Neighbours {
    pub fn new(tickets: impl Iterator<Item = (i32, u32)>) -> Neighbours {
        let mut sorted: Vec<_> = [(i32::MIN, 0)].into_iter().chain(tickets).collect();
        sorted[1..].sort_unstable();
        sorted.push((i32::MAX, u32::MAX));
        let places: Vec<u32> = (0..sorted.len() as u32).collect();
        Neighbours { sorted, below: places.clone(), above: places }
    }

    /// The place of each ticket, by its index.
    pub fn places(&self) -> Vec<u32> {
        let mut places = vec![0; self.sorted.len() - 2];
        (1..=places.len()).for_each(|place| places[self.sorted[place].1 as usize] = place as u32);
        places
    }

    pub fn take(&mut self, place: u32) {
        (self.below[place as usize], self.above[place as usize]) = (place - 1, place + 1);
    }

    /// The others, around the ticket at `place`.
    pub fn around(&self, place: u32) -> Search {
        let place = place as usize;
        Search { rating: self.sorted[place].0, low: place - 1, high: place + 1 }
    }

    pub fn near(&self, rating: i32) -> Search {
        let high = 1 + self.sorted[1..].partition_point(|(other, _)| *other < rating);
        Search { rating, low: high - 1, high }
    }

    /// The next nearest ticket's index and distance. Of two as near, the older comes first.
    pub fn next(&mut self, search: &mut Search) -> Option<(usize, u32)> {
        (search.low, search.high) =
            (follow(&mut self.below, search.low), follow(&mut self.above, search.high));
        let at = |place: usize| {
            let (rating, index) = self.sorted[place];
            (1..self.sorted.len() - 1)
                .contains(&place)
                .then(|| (rating.abs_diff(search.rating), index, place))
        };
        let (distance, index, place) = at(search.low).into_iter().chain(at(search.high)).min()?;
        if place == search.low {
            search.low -= 1;
        } else {
            search.high += 1;
        }
        Some((index as usize, distance))
    }
}

/// The untaken place that the links lead to. It shortens them, so that a pass stays near linear.
fn follow(links: &mut [u32], mut place: usize) -> usize {
    while links[place] as usize != place {
        links[place] = links[links[place] as usize];
        place = links[place] as usize;
    }
    place
}
