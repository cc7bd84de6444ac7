//! Where a client really is, and how many connections come from there.

use std::collections::HashMap;
use std::net::{IpAddr, Ipv6Addr, SocketAddr};
use std::str::FromStr;
use std::sync::Arc;

use axum::http::HeaderMap;
use ipnet::IpNet;
use parking_lot::Mutex;

/// An address or a network of them, written as `10.0.0.7` or `10.0.0.0/8`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Network(IpNet);

/// Text that is no [`Network`].
#[derive(Debug, thiserror::Error)]
#[error("it must be an address such as `10.0.0.7`, or a network such as `10.0.0.0/8`")]
pub struct NetworkError;

impl FromStr for Network {
    type Err = NetworkError;

    fn from_str(text: &str) -> Result<Network, NetworkError> {
        let text = text.trim();
        let single = |_| text.parse::<IpAddr>().map(|address| address.to_canonical().into());
        text.parse().or_else(single).map(Network).map_err(|_| NetworkError)
    }
}

/// The proxies whose `X-Forwarded-For` is believed.
#[derive(Clone, Default)]
pub(crate) struct Proxies(pub Vec<Network>);

impl Proxies {
    pub fn contains(&self, address: IpAddr) -> bool {
        self.0.iter().any(|Network(network)| network.contains(&address.to_canonical()))
    }

    /// Each proxy adds its own peer at the end. What stands before the first stranger is that
    /// stranger's to invent.
    pub fn client(&self, peer: IpAddr, headers: &HeaderMap) -> IpAddr {
        let lines = headers.get_all("x-forwarded-for").into_iter().rev();
        let mut hops = lines.flat_map(|line| line.as_bytes().rsplit(|byte| *byte == b','));
        let mut client = peer;
        while self.contains(client)
            && let Some(earlier) = hops.next().and_then(parse_hop)
        {
            client = earlier;
        }
        client.to_canonical()
    }
}

fn parse_hop(hop: &[u8]) -> Option<IpAddr> {
    let hop = std::str::from_utf8(hop).ok()?.trim();
    // Some load balancers add the port.
    hop.parse().or_else(|_| hop.parse().map(|socket: SocketAddr| socket.ip())).ok()
}

/// What per-address limits count by.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Source(IpAddr);

impl Source {
    /// Loopback is none: it is a load test, or a proxy with everyone behind it.
    pub fn of(address: Option<IpAddr>) -> Option<Source> {
        match address?.to_canonical() {
            address if address.is_loopback() => None,
            // One subscriber has a whole /64 to choose from.
            IpAddr::V6(address) => {
                Some(Source(Ipv6Addr::from_bits(address.to_bits() >> 64 << 64).into()))
            }
            address => Some(Source(address)),
        }
    }
}

/// Counts connections, in all and by source.
#[derive(Default)]
pub(crate) struct Census(Arc<Mutex<HashMap<Source, usize>>>);

/// One of them.
pub(crate) struct Admitted(Arc<Mutex<HashMap<Source, usize>>>, Option<Source>);

/// Which limit one more would pass.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Crowded {
    Server,
    Source,
}

impl Census {
    pub fn admit(
        &self,
        source: Option<Source>,
        most: usize,
        most_per_source: usize,
    ) -> Result<Admitted, Crowded> {
        let mut counts = self.0.lock();
        if Arc::strong_count(&self.0) > most {
            return Err(Crowded::Server);
        }
        if let Some(source) = source {
            if counts.get(&source).copied().unwrap_or(0) >= most_per_source {
                return Err(Crowded::Source);
            }
            *counts.entry(source).or_default() += 1;
        }
        Ok(Admitted(self.0.clone(), source))
    }
}

impl Drop for Admitted {
    fn drop(&mut self) {
        let Some(source) = self.1 else { return };
        let mut counts = self.0.lock();
        if let Some(count @ 2..) = counts.remove(&source) {
            counts.insert(source, count - 1);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn client(peer: &str, lines: &[&str]) -> String {
        let proxies = Proxies(["10.0.0.0/8", "::1"].map(|text| text.parse().unwrap()).into());
        let headers = lines
            .iter()
            .map(|line| ("x-forwarded-for".parse().unwrap(), line.as_bytes().try_into().unwrap()));
        proxies.client(peer.parse().unwrap(), &headers.collect()).to_string()
    }

    #[test]
    fn only_what_trusted_proxies_added_is_believed() {
        assert_eq!(client("192.0.2.1", &["192.0.2.9"]), "192.0.2.1");
        assert_eq!(client("10.0.0.1", &[]), "10.0.0.1");
        assert_eq!(client("10.0.0.1", &["127.0.0.1, 192.0.2.9, 10.1.1.1"]), "192.0.2.9");
        assert_eq!(client("::1", &["192.0.2.66", "192.0.2.9:4711"]), "192.0.2.9");
        assert_eq!(client("::ffff:10.0.0.1", &["[2001:db8::1]:80"]), "2001:db8::1");
        assert_eq!(client("10.0.0.1", &["é, 192.0.2.9"]), "192.0.2.9");
        assert_eq!(client("10.0.0.1", &["192.0.2.66, unknown"]), "10.0.0.1");
    }

    #[test]
    fn a_source_is_full_until_one_of_its_connections_goes() {
        let (census, source) = (Census::default(), |text: &str| Source::of(text.parse().ok()));
        let admit = |text| census.admit(source(text), 3, 1);
        let first = admit("2001:db8::1").unwrap();
        assert_eq!(admit("2001:db8::2").err(), Some(Crowded::Source));
        let local = [admit("127.0.0.1").unwrap(), admit("::ffff:127.0.0.1").unwrap()];
        assert_eq!(admit("192.0.2.1").err(), Some(Crowded::Server));
        drop((first, local));
        assert!(admit("2001:db8::2").is_ok() && census.0.lock().is_empty());
    }
}
