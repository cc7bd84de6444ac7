//! The load generator: joins players 64 at a time, warms up, and measures one window.
//!
//! It spins instead of sleeping, so that inputs leave evenly spread and no server pays for waking
//! it. So it needs a core of its own.

use std::error::Error;
use std::io;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use mio::{Events, Poll};
use serde::{Deserialize, Serialize};

use crate::player::{Player, Protocol, Seen, Stage, Target};
use crate::usage::Usage;
use crate::workload::Workload;

const JOINING_AT_ONCE: usize = 64;
const JOIN_LIMIT_US: u64 = 90_000_000;
const WARM_UP_US: u64 = 4_000_000;
/// A busy generator polls this often, which is also the resolution of its times.
const POLL_PERIOD_US: u64 = 100;

#[derive(Clone, Serialize, Deserialize)]
pub struct Load {
    pub protocol: Protocol,
    pub workload: Workload,
    pub players: usize,
    pub port: u16,
    /// For TLS, the server's certificate.
    pub certificate: Option<PathBuf>,
    pub server_pid: u32,
    pub window_seconds: u64,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Figures {
    pub playing: f64,
    pub refused: f64,
    pub lost: f64,
    pub joins_per_second: f64,
    pub cpu_us_per_player_second: f64,
    pub idle_mib: f64,
    pub kib_per_player: f64,
    pub updates_per_player_second: f64,
    pub bytes_per_update: f64,
    pub gap_p99_ms: f64,
    pub effective_inputs_percent: f64,
    pub effect_p50_ms: f64,
    pub effect_p99_ms: f64,
    /// The share of a core that other programs used meanwhile. More than a few percent spoils a run.
    pub noise_percent: f64,
}

struct Generator {
    target: Target,
    poll: Poll,
    events: Events,
    buffer: Vec<u8>,
    players: Vec<Player>,
    planned: usize,
    /// Those who are not yet playing, refused or lost.
    joining: usize,
    started: Instant,
    inputs_due: u64,
    seen: Seen,
}

impl Generator {
    fn now_us(&self) -> u64 {
        self.started.elapsed().as_micros() as u64
    }

    fn count(&self, stage: Stage) -> usize {
        self.players.iter().filter(|player| player.stage == stage).count()
    }

    fn run(&mut self, mut is_done: impl FnMut(&mut Self) -> io::Result<bool>) -> io::Result<()> {
        let mut poll_at_us = 0;
        while !is_done(self)? {
            let (now_us, planned) = (self.now_us(), self.planned as u64);
            // The prime stride keeps the inputs of one room apart in time.
            for _ in 0..64 {
                if self.inputs_due * self.target.workload.input_period_us() / planned > now_us {
                    break;
                }
                let player = self.players.get_mut((self.inputs_due * 104_729 % planned) as usize);
                if let Some(player) = player.filter(|player| player.stage == Stage::Playing) {
                    player.send_input(&self.target, now_us, &mut self.seen);
                }
                self.inputs_due += 1;
            }
            if now_us >= poll_at_us && !self.receive()? && self.joining == 0 && planned > 100 {
                poll_at_us = now_us + POLL_PERIOD_US;
            }
        }
        Ok(())
    }

    /// Says whether there may be more.
    fn receive(&mut self) -> io::Result<bool> {
        self.poll.poll(&mut self.events, Some(Duration::ZERO))?;
        let is_joining =
            |stage| matches!(stage, Stage::Reserving | Stage::Upgrading | Stage::Joining);
        for event in &self.events {
            let (now_us, player) = (self.now_us(), &mut self.players[event.token().0]);
            let before = player.stage;
            if before != Stage::Lost {
                player.handle(&self.target, &mut self.buffer, now_us, &mut self.seen);
                self.joining -= usize::from(is_joining(before) && !is_joining(player.stage));
            }
        }
        Ok(self.events.iter().count() == self.events.capacity())
    }

    /// Stops at the first refusal, since the rest would only be refused too.
    fn join_more(&mut self) -> io::Result<bool> {
        while self.players.len() < self.planned && self.joining < JOINING_AT_ONCE {
            if self
                .players
                .iter()
                .rev()
                .take(2 * JOINING_AT_ONCE)
                .any(|player| player.stage == Stage::Refused)
            {
                break;
            }
            self.players.push(Player::new(&self.target, self.players.len(), self.now_us())?);
            self.joining += 1;
        }
        Ok(self.joining == 0 || self.now_us() > JOIN_LIMIT_US)
    }

    fn run_for(&mut self, time_us: u64) -> io::Result<()> {
        let until_us = self.now_us() + time_us;
        self.run(|generator| Ok(generator.now_us() >= until_us))
    }
}

pub fn measure(load: &Load) -> Result<Figures, Box<dyn Error>> {
    let (poll, idle) = (Poll::new()?, Usage::of(load.server_pid));
    let tls = load.certificate.as_ref().map(trusting).transpose()?;
    let (protocol, workload, port, registry) =
        (load.protocol, load.workload, load.port, poll.registry().try_clone()?);
    let mut generator = Generator {
        target: Target { protocol, workload, port, tls, registry },
        poll,
        events: Events::with_capacity(64),
        buffer: vec![0; 16 << 10],
        players: Vec::new(),
        planned: load.players,
        joining: 0,
        started: Instant::now(),
        inputs_due: 0,
        seen: Seen::default(),
    };
    generator.run(Generator::join_more)?;
    let joins_per_second =
        generator.count(Stage::Playing) as f64 / generator.started.elapsed().as_secs_f64();
    generator.run_for(WARM_UP_US)?;

    // Reading /proc takes milliseconds, which would show as gaps if the players had to wait for it.
    let server_pid = load.server_pid;
    let sample = || std::thread::spawn(move || (Usage::of(server_pid), Instant::now()));
    let before = sample();
    generator.run_for(300_000)?;
    generator.seen = Seen::default();
    generator.run_for(load.window_seconds * 1_000_000)?;
    let (mut seen, after) = (std::mem::take(&mut generator.seen), sample());
    generator.run(|_| Ok(after.is_finished()))?;
    let [(before, from), (after, to)] =
        [before, after].map(|sample| sample.join().expect("sampling does not panic"));

    let (playing, sampled_seconds) =
        (generator.count(Stage::Playing) as f64, (to - from).as_secs_f64());
    Ok(Figures {
        playing,
        refused: generator.count(Stage::Refused) as f64,
        lost: generator.count(Stage::Lost) as f64,
        joins_per_second,
        cpu_us_per_player_second: (after.cpu_seconds - before.cpu_seconds) * 1e6
            / sampled_seconds
            / playing.max(1.0),
        idle_mib: idle.memory_kib / 1024.0,
        kib_per_player: (after.memory_kib - idle.memory_kib) / playing.max(1.0),
        updates_per_player_second: seen.updates as f64
            / load.window_seconds as f64
            / playing.max(1.0),
        bytes_per_update: seen.bytes as f64 / seen.updates.max(1) as f64,
        gap_p99_ms: percentile_ms(&mut seen.gaps_us, 99),
        effective_inputs_percent: 100.0 * seen.effects_us.len() as f64 / seen.inputs.max(1) as f64,
        effect_p50_ms: percentile_ms(&mut seen.effects_us, 50),
        effect_p99_ms: percentile_ms(&mut seen.effects_us, 99),
        noise_percent: 100.0 * (after.others_cpu_seconds - before.others_cpu_seconds)
            / sampled_seconds,
    })
}

fn percentile_ms(times_us: &mut [u32], percent: usize) -> f64 {
    let Some(last) = times_us.len().checked_sub(1) else { return 0.0 };
    f64::from(*times_us.select_nth_unstable(last * percent / 100).1) / 1000.0
}

fn trusting(certificate: &PathBuf) -> Result<Arc<rustls::ClientConfig>, Box<dyn Error>> {
    use rustls::pki_types::{CertificateDer, pem::PemObject};
    #[allow(deprecated, reason = "it is what the native client uses")]
    let provider = rustls::crypto::ring::default_provider().into();
    let mut roots = rustls::RootCertStore::empty();
    roots.add(CertificateDer::from_pem_file(certificate)?)?;
    let builder = rustls::ClientConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()?;
    Ok(builder.with_root_certificates(roots).with_no_client_auth().into())
}
