//! The table, the targets and the plot.

use std::fmt::Write;

use crate::Case;
use crate::load::Figures;
use crate::servers::Server;

/// Each case's runs.
pub struct Results(pub Vec<(Case, Vec<Figures>)>);

type Column = fn(&Figures) -> f64;

const CPU: Column = |run| run.cpu_us_per_player_second;
const MEMORY: Column = |run| run.kib_per_player;
const BYTES: Column = |run| run.bytes_per_update;
const JOINS: Column = |run| run.joins_per_second;
const GAP: Column = |run| run.gap_p99_ms;
const EFFECT: Column = |run| run.effect_p99_ms;
const PLAYING: Column = |run| run.playing;
const EFFECTIVE: Column = |run| run.effective_inputs_percent;

const COLUMNS: [(&str, usize, Column); 13] = [
    ("Playing", 0, PLAYING),
    ("Refused", 0, |run| run.refused),
    ("Lost", 0, |run| run.lost),
    ("CPU, µs a player-second", 1, CPU),
    ("Idle MiB", 1, |run| run.idle_mib),
    ("KiB a player", 1, MEMORY),
    ("Updates a second", 1, |run| run.updates_per_player_second),
    ("Bytes an update", 1, BYTES),
    ("p99 gap, ms", 0, GAP),
    ("Inputs seen, %", 1, EFFECTIVE),
    ("p99 input to effect, ms", 2, EFFECT),
    ("Joins a second", 0, JOINS),
    ("Noise, %", 0, |run| run.noise_percent),
];

fn median(runs: &[Figures], column: Column) -> f64 {
    let mut values: Vec<f64> = runs.iter().map(column).collect();
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

impl Results {
    fn of(&self, group: &str, server: Server, column: Column) -> Option<f64> {
        self.0
            .iter()
            .find(|(case, _)| case.group == group && case.server == server)
            .map(|(_, runs)| median(runs, column))
    }

    /// XWorld's figure over that of whichever Colyseus did better by `best`.
    fn against_colyseus(
        &self,
        group: &str,
        column: Column,
        best: fn(f64, f64) -> f64,
    ) -> Option<f64> {
        let peers = [Server::ColyseusOnBun, Server::ColyseusOnNode]
            .map(|server| self.of(group, server, column));
        Some(self.of(group, Server::XWorld, column)? / peers.into_iter().flatten().reduce(best)?)
    }

    pub fn table(&self) -> String {
        let titles = COLUMNS.map(|(title, ..)| title).join(" | ");
        let mut table =
            format!("| Case | Server | {titles} |\n{}|\n", "| --- ".repeat(COLUMNS.len() + 2));
        for (case, runs) in &self.0 {
            let cells =
                COLUMNS.map(|(_, decimals, column)| format!("{:.decimals$}", median(runs, column)));
            writeln!(table, "| {} | {} | {} |", case.group, case.server.label(), cells.join(" | "))
                .ok();
        }
        table
    }

    pub fn targets(&self) -> String {
        let own = |group, column| self.of(group, Server::XWorld, column);
        let less = |group, column| self.against_colyseus(group, column, f64::min);
        let over_floor = own("arena", CPU)
            .zip(self.of("arena", Server::Floor, CPU))
            .map(|(own, floor)| own / floor);
        let (at_most, at_least) = (true, false);
        let targets = [
            ("arena CPU, times the floor's", over_floor, at_most, 1.3),
            ("arena CPU, times Colyseus's", less("arena", CPU), at_most, 0.5),
            ("swarm CPU, times Colyseus's", less("swarm", CPU), at_most, 1.0 / 3.0),
            ("turns CPU, times Colyseus's", less("turns", CPU), at_most, 0.5),
            ("arena memory a player, times Colyseus's", less("arena", MEMORY), at_most, 0.25),
            ("swarm memory a player, times Colyseus's", less("swarm", MEMORY), at_most, 0.25),
            ("turns memory a player, times Colyseus's", less("turns", MEMORY), at_most, 0.25),
            ("arena bytes, times Colyseus's", less("arena", BYTES), at_most, 1.0),
            ("swarm bytes, times Colyseus's", less("swarm", BYTES), at_most, 1.0),
            (
                "arena joins, times Colyseus's",
                self.against_colyseus("arena", JOINS, f64::max),
                at_least,
                3.0,
            ),
            ("arena players on one core", own("one-core", PLAYING), at_least, 4000.0),
            ("their p99 gap, ms", own("one-core", GAP), at_most, 75.0),
            ("p99 gap past capacity, ms", own("overload", GAP), at_most, 75.0),
            ("quiet p99 input to effect, ms", own("quiet", EFFECT), at_most, 2.0),
        ];
        let mut table = "| Figure | Measured | Target | |\n| --- | --- | --- | --- |\n".to_owned();
        for (name, measured, is_ceiling, target) in targets {
            let Some(measured) = measured else { continue };
            let (bound, is_met) = if is_ceiling {
                ("at most", measured <= target)
            } else {
                ("at least", measured >= target)
            };
            writeln!(
                table,
                "| {name} | {measured:.2} | {bound} {target:.2} | {} |",
                if is_met { "met" } else { "missed" }
            )
            .ok();
        }
        table
    }

    /// The cases in which players were lost or inputs had no effect.
    pub fn unsound(&self) -> Vec<Case> {
        let is_unsound = |run: &Figures| run.lost > 0.0 || EFFECTIVE(run) < 95.0;
        let unsound = self.0.iter().filter(|(_, runs)| runs.iter().any(is_unsound));
        unsound.map(|(case, _)| *case).collect()
    }

    /// Bars of CPU for each player, with each workload on a scale of its own.
    pub fn plot(&self) -> String {
        let (mut shapes, mut y) = (String::new(), 40);
        for group in ["arena", "swarm", "turns"] {
            let servers =
                [Server::ColyseusOnNode, Server::ColyseusOnBun, Server::XWorld, Server::Floor];
            let bars: Vec<_> = servers
                .into_iter()
                .filter_map(|server| Some((server, self.of(group, server, CPU)?)))
                .collect();
            let longest = bars.iter().map(|(_, cpu)| *cpu).fold(0.0, f64::max);
            writeln!(shapes, r#"<text x="16" y="{}" font-weight="bold">{group}</text>"#, y + 15)
                .ok();
            for (server, cpu) in bars {
                let (width, label, line) = (cpu / longest * 400.0, server.label(), y + 15);
                let colour = if server == Server::XWorld { "#2563eb" } else { "#a8b1bd" };
                writeln!(shapes, r#"<text x="190" y="{line}" text-anchor="end">{label}</text>"#)
                    .ok();
                writeln!(
                    shapes,
                    r#"<rect x="200" y="{y}" width="{width:.0}" height="20" fill="{colour}"/>"#
                )
                .ok();
                writeln!(shapes, r#"<text x="{:.0}" y="{line}">{cpu:.0}</text>"#, width + 206.0)
                    .ok();
                y += 24;
            }
            y += 16;
        }
        format!(
            "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"660\" height=\"{y}\" font-family=\"sans-serif\" font-size=\"13\">\n\
             <title>Server CPU by workload</title>\n<rect width=\"100%\" height=\"100%\" fill=\"white\"/>\n\
             <text x=\"16\" y=\"24\" font-size=\"15\">Server CPU, microseconds for each player-second (less is better)</text>\n\
             {shapes}</svg>\n"
        )
    }
}
