//! The three workloads. Their rules are in `bench/games`, and again in `colyseus/server.mjs`.

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Workload {
    Arena,
    Swarm,
    Turns,
}

impl Workload {
    pub fn name(self) -> &'static str {
        match self {
            Workload::Arena => "arena",
            Workload::Swarm => "swarm",
            Workload::Turns => "turns",
        }
    }

    pub fn seats(self) -> usize {
        match self {
            Workload::Arena => 4,
            Workload::Swarm => 8,
            Workload::Turns => 2,
        }
    }

    pub fn is_real_time(self) -> bool {
        self != Workload::Turns
    }

    /// How often each player sends an input.
    pub fn input_period_us(self) -> u64 {
        if self.is_real_time() { 100_000 } else { 2_000_000 }
    }

    /// What the floor sends in place of a real update: the changed numbers and nothing else.
    pub fn update_bytes(self) -> usize {
        match self {
            Workload::Arena => 4 + 4 * 12,
            Workload::Swarm => 4 + 8 * 12 + 100 * 8,
            Workload::Turns => 8,
        }
    }
}
