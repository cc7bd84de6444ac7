//! What a server and all of its children have used, from /proc.

use std::fs;

#[derive(Default)]
pub struct Usage {
    pub cpu_seconds: f64,
    /// Proportional set size, so that pages which its processes share count once.
    pub memory_kib: f64,
    /// Of every process but those and this one.
    pub others_cpu_seconds: f64,
}

impl Usage {
    pub fn of(server: u32) -> Usage {
        let mut usage = Usage::default();
        let entries = fs::read_dir("/proc").expect("this benchmark needs Linux").flatten();
        for pid in entries.filter_map(|entry| entry.file_name().to_str()?.parse::<u32>().ok()) {
            let stat = fs::read_to_string(format!("/proc/{pid}/stat")).unwrap_or_default();
            let Some((_, fields)) = stat.rsplit_once(") ") else { continue };
            let fields: Vec<u64> =
                fields.split(' ').map(|field| field.parse().unwrap_or(0)).collect();
            // User and system time, its own and its dead children's, in hundredths of a second.
            let seconds = fields[11..15].iter().sum::<u64>() as f64 / 100.0;
            if pid == server || fields[1] == u64::from(server) {
                usage.cpu_seconds += seconds;
                usage.memory_kib += proportional_kib(pid).unwrap_or(0.0);
            } else if pid != std::process::id() {
                usage.others_cpu_seconds += seconds;
            }
        }
        usage
    }
}

fn proportional_kib(pid: u32) -> Option<f64> {
    let summary = fs::read_to_string(format!("/proc/{pid}/smaps_rollup")).ok()?;
    summary.split_once("Pss:")?.1.split_whitespace().next()?.parse().ok()
}
