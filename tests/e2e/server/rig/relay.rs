//! A TCP relay on loopback, which counts what passes through it, and can stall it or change it.

use std::io::{Read, Write};
use std::net::{Shutdown, SocketAddr, TcpListener, TcpStream};
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Arc, Mutex};
use std::thread;

pub struct Relay {
    address: SocketAddr,
    state: Arc<State>,
}

#[derive(Default)]
struct State {
    /// Bytes towards the server, and from it.
    passed: [AtomicU64; 2],
    /// Once this many bytes have passed, the rest are dropped. With 0 there is no limit.
    limit: AtomicU64,
    marker: Mutex<&'static str>,
    spoilt: AtomicU64,
    is_closed: AtomicBool,
}

impl Relay {
    pub fn to(server: SocketAddr) -> Relay {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let relay = Relay { address: listener.local_addr().unwrap(), state: Arc::default() };
        let state = relay.state.clone();
        thread::spawn(move || {
            for near in listener.incoming().flatten().take_while(|_| !state.is_closed.load(SeqCst))
            {
                let Ok(far) = TcpStream::connect(server) else { continue };
                let ends = [(near.try_clone().unwrap(), far.try_clone().unwrap()), (far, near)];
                for (way, (from, to)) in ends.into_iter().enumerate() {
                    let state = state.clone();
                    thread::spawn(move || state.forward(way, from, to));
                }
            }
        });
        relay
    }

    pub fn url(&self) -> String {
        format!("http://{}", self.address)
    }

    /// The bytes that have gone to the server and come from it, since this was last asked.
    pub fn take_bytes(&self) -> [u64; 2] {
        self.state.passed.each_ref().map(|count| count.swap(0, SeqCst))
    }

    pub fn stall_after(&self, bytes: Option<u64>) {
        self.take_bytes();
        self.state.limit.store(bytes.unwrap_or(0), SeqCst);
    }

    pub fn has_stalled(&self) -> bool {
        self.state.has_stalled()
    }

    /// Changes `marker` wherever it passes, and gives how often the one before was changed.
    pub fn spoil(&self, marker: &'static str) -> u64 {
        *self.state.marker.lock().unwrap() = marker;
        self.state.spoilt.swap(0, SeqCst)
    }
}

impl State {
    fn has_stalled(&self) -> bool {
        let passed = self.passed.iter().map(|count| count.load(SeqCst)).sum();
        (1..=passed).contains(&self.limit.load(SeqCst))
    }

    fn forward(&self, way: usize, mut from: TcpStream, mut to: TcpStream) {
        to.set_nodelay(true).ok();
        let (mut buffer, mut is_stalled) = (vec![0; 64 << 10], false);
        while let Ok(count @ 1..) = from.read(&mut buffer) {
            let (chunk, marker) = (&mut buffer[..count], self.marker.lock().unwrap().as_bytes());
            if !marker.is_empty()
                && let Some(at) = chunk.windows(marker.len()).position(|bytes| bytes == marker)
            {
                chunk[at] ^= 1;
                self.spoilt.fetch_add(1, SeqCst);
            }
            is_stalled |= self.has_stalled();
            if !is_stalled {
                self.passed[way].fetch_add(count as u64, SeqCst);
                to.write_all(chunk).ok();
            }
        }
        to.shutdown(Shutdown::Both).ok();
    }
}

impl Drop for Relay {
    fn drop(&mut self) {
        self.state.is_closed.store(true, SeqCst);
        TcpStream::connect(self.address).ok();
    }
}
