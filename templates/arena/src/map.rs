//! The walls, and how a round body moves among them. All of it is in integers, so that a player's
//! machine and the server agree to the last bit.

use xworld::prelude::*;

/// Cells along each side.
pub const SIDE: i32 = 15;
/// The width of a cell, in the units of a [`Point`].
pub const CELL: i32 = 100;
pub const RUNNER_RADIUS: i32 = 36;

/// The top left quarter of each map, with the middle row and column. The rest is its mirror
/// image, so that no corner is better than another.
const QUARTERS: [[&str; 8]; 3] = [
    [
        "........", //
        "........", //
        "..##...#", //
        "..#....#", //
        "........", //
        ".....#..", //
        "........", //
        "..##....", //
    ],
    [
        ".......#", //
        "...#....", //
        "...#....", //
        ".##...##", //
        "........", //
        "........", //
        "...#....", //
        "#..#....", //
    ],
    [
        "....#...", //
        "........", //
        "..#...#.", //
        "......#.", //
        "#...#...", //
        "........", //
        "..##....", //
        "........", //
    ],
];

/// A column and a row.
pub type Cell = (i32, i32);

/// A place or a displacement. `y` grows downwards.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Point {
    pub x: i32,
    pub y: i32,
}

impl Point {
    pub fn centre_of((column, row): Cell) -> Point {
        Point { x: column * CELL + CELL / 2, y: row * CELL + CELL / 2 }
    }

    pub fn cell(self) -> Cell {
        (self.x.div_euclid(CELL), self.y.div_euclid(CELL))
    }

    pub fn plus(self, other: Point) -> Point {
        Point { x: self.x + other.x, y: self.y + other.y }
    }

    /// The displacement from here to `other`.
    pub fn to(self, other: Point) -> Point {
        Point { x: other.x - self.x, y: other.y - self.y }
    }

    pub fn length(self) -> i32 {
        (self.x * self.x + self.y * self.y).isqrt()
    }

    pub fn with_length(self, length: i32) -> Point {
        let own = self.length().max(1);
        Point { x: self.x * length / own, y: self.y * length / own }
    }
}

/// A number for each row, with a bit for each column that has a wall.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Walls([u16; SIDE as usize]);

impl Walls {
    pub const LAYOUTS: usize = QUARTERS.len();

    pub fn layout(number: usize) -> Walls {
        let mirror = |index: usize| index.min(SIDE as usize - 1 - index);
        Walls(std::array::from_fn(|row| {
            let line = QUARTERS[number][mirror(row)].as_bytes();
            let walls = (0..SIDE as usize).filter(|column| line[mirror(*column)] == b'#');
            walls.map(|column| 1 << column).sum()
        }))
    }

    /// Everything off the map is wall.
    pub fn is_open(&self, (column, row): Cell) -> bool {
        (0..SIDE).contains(&column)
            && (0..SIDE).contains(&row)
            && self.0[row as usize] & (1 << column) == 0
    }

    pub fn open_cells(&self) -> impl Iterator<Item = Cell> {
        let cells = (0..SIDE).flat_map(|row| (0..SIDE).map(move |column| (column, row)));
        cells.filter(|cell| self.is_open(*cell))
    }

    /// Moves a runner, sliding along walls and round corners. `by` must be shorter than the
    /// runner's radius, or their centre could end inside a wall.
    pub fn slide(&self, from: Point, by: Point) -> Point {
        // Sides before corners: a corner in the middle of a flat wall would otherwise snag.
        const AROUND: [Cell; 8] =
            [(1, 0), (-1, 0), (0, 1), (0, -1), (1, 1), (1, -1), (-1, 1), (-1, -1)];
        let mut at = from.plus(by);
        let (column, row) = at.cell();
        for wall in AROUND.map(|(right, down)| (column + right, row + down)) {
            let nearest = Point {
                x: at.x.clamp(wall.0 * CELL, (wall.0 + 1) * CELL),
                y: at.y.clamp(wall.1 * CELL, (wall.1 + 1) * CELL),
            };
            let mut away = nearest.to(at);
            if !self.is_open(wall) && away.length() < RUNNER_RADIUS {
                // Two keys can aim a runner dead at a corner, where they would balance for ever.
                if away.x.abs() == away.y.abs() {
                    away.x *= 2;
                }
                at = nearest.plus(away.with_length(RUNNER_RADIUS));
            }
        }
        at
    }
}
