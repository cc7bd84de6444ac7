//! XWorld, Colyseus and the floor, in one run under one load generator.
//!
//! `cargo bench --bench compare -- [CASE]... [--runs N] [--seconds S] [--only SERVER] [--plot FILE]`
//!
//! It needs Linux, two idle cores, 11,000 open files, npm, OpenSSL, and Node 22 or later, which the
//! variable `NODE` can name. All traffic stays on 127.0.0.1.

mod floor;
mod frames;
mod load;
mod player;
mod report;
mod servers;
mod usage;
mod workload;

use std::error::Error;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use clap::Parser;

use load::{Figures, Load};
use report::Results;
use servers::{Server, Yard};
use workload::Workload;

#[derive(Parser)]
struct Args {
    /// arena, swarm, turns, one-core, overload or quiet [default: all]
    cases: Vec<String>,
    /// Figures are the medians of this many runs
    #[arg(long, default_value_t = 3, value_parser = clap::value_parser!(u32).range(1..))]
    runs: u32,
    /// The length of each run's window
    #[arg(long, default_value_t = 10)]
    seconds: u64,
    /// Only the servers with these labels
    #[arg(long)]
    only: Vec<String>,
    /// Write the plot here, as SVG
    #[arg(long)]
    plot: Option<PathBuf>,
    /// Cargo passes this
    #[arg(long, hide = true)]
    bench: bool,
}

#[derive(Clone, Copy)]
pub struct Case {
    group: &'static str,
    workload: Workload,
    players: usize,
    server: Server,
}

fn cases() -> Vec<Case> {
    use Server::*;
    let groups: [(_, _, _, &[Server]); 6] = [
        (
            "arena",
            Workload::Arena,
            2000,
            &[Floor, XWorld, ColyseusOnBun, ColyseusOnNode, XWorldOverTls, XWorldOnTwoThreads],
        ),
        ("swarm", Workload::Swarm, 1000, &[Floor, XWorld, ColyseusOnBun, ColyseusOnNode]),
        ("turns", Workload::Turns, 10_000, &[Floor, XWorld, ColyseusOnBun, ColyseusOnNode]),
        ("one-core", Workload::Arena, 4000, &[XWorld]),
        ("overload", Workload::Arena, 10_000, &[XWorld]),
        ("quiet", Workload::Turns, 100, &[XWorld, ColyseusOnBun]),
    ];
    let of_group = |(group, workload, players, servers): (_, _, _, &'static [Server])| {
        servers.iter().map(move |&server| Case { group, workload, players, server })
    };
    groups.into_iter().flat_map(of_group).collect()
}

fn main() -> Result<(), Box<dyn Error>> {
    rlimit::increase_nofile_limit(u64::MAX)?;
    // The floor and the load generator are this program again, each pinned to its core.
    match &std::env::args().skip(1).collect::<Vec<_>>()[..] {
        [role, settings] if role == "floor" => {
            let (workload, port) = serde_json::from_str(settings)?;
            Ok(floor::serve(workload, port)?)
        }
        [role, settings] if role == "load" => {
            let figures = load::measure(&serde_json::from_str(settings)?)?;
            Ok(serde_json::to_writer(std::io::stdout(), &figures)?)
        }
        _ => compare(Args::parse()),
    }
}

fn compare(args: Args) -> Result<(), Box<dyn Error>> {
    let is_chosen =
        |chosen: &[String], name| chosen.is_empty() || chosen.iter().any(|chosen| chosen == name);
    let mut cases = cases();
    cases.retain(|case| {
        is_chosen(&args.cases, case.group) && is_chosen(&args.only, case.server.label())
    });
    let yard = Yard::prepare(&cases.iter().map(|case| case.server).collect::<Vec<_>>())?;
    let mut results = Results(cases.into_iter().map(|case| (case, Vec::new())).collect());
    // Servers take turns, so that a slow minute of the machine falls on all of them.
    for run in 1..=args.runs {
        for (case, runs) in &mut results.0 {
            let figures = measure(&yard, *case, args.seconds)?;
            let (group, label, cpu) =
                (case.group, case.server.label(), figures.cpu_us_per_player_second);
            eprintln!(
                "run {run}: {group}, {label}: {cpu:.1} µs for each of {} players",
                figures.playing
            );
            runs.push(figures);
        }
    }
    println!("{}\n{}", results.table(), results.targets());
    if let Some(path) = args.plot {
        std::fs::write(path, results.plot())?;
    }
    let unsound = results.unsound();
    for Case { group, server, .. } in &unsound {
        println!("{group}, {}: players were lost, or inputs had no effect", server.label());
    }
    let is_ours = |case: &Case| case.server.protocol() == player::Protocol::XWorld;
    if unsound.iter().any(is_ours) { Err("XWorld's figures are not sound".into()) } else { Ok(()) }
}

fn measure(
    yard: &Yard,
    Case { workload, players, server, .. }: Case,
    window_seconds: u64,
) -> Result<Figures, Box<dyn Error>> {
    let running = yard.start(server, workload)?;
    let (protocol, port, certificate) =
        (server.protocol(), running.port, running.certificate.clone());
    let load = Load {
        protocol,
        workload,
        players,
        port,
        certificate,
        server_pid: running.pid(),
        window_seconds,
    };
    let mut generator = Command::new("taskset");
    generator
        .args(["-c", "1"])
        .arg(std::env::current_exe()?)
        .args(["load", &serde_json::to_string(&load)?]);
    Ok(serde_json::from_slice(&generator.stderr(Stdio::inherit()).output()?.stdout)?)
}
