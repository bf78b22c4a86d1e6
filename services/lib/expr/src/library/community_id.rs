//! `C.Net.communityIDv1`: the Community ID, a hash that is the same for both directions of a network flow.

use std::net::IpAddr;

use base64::prelude::{BASE64_STANDARD, Engine};

use super::bytes;

const ICMP: u8 = 1;
const ICMP6: u8 = 58;
const PROTOCOLS: [(&str, u8); 12] = [
    ("icmp", ICMP),
    ("igmp", 2),
    ("tcp", 6),
    ("udp", 17),
    ("rsvp", 46),
    ("gre", 47),
    ("esp", 50),
    ("ah", 51),
    ("ipv6-icmp", ICMP6),
    ("icmp6", ICMP6),
    ("ospfigp", 89),
    ("sctp", 132),
];
/// The message types that answer each other.
const ICMP_PAIRS: [(u16, u16); 5] = [(8, 0), (13, 14), (15, 16), (10, 9), (17, 18)];
const ICMP6_PAIRS: [(u16, u16); 6] = [(128, 129), (130, 131), (133, 134), (135, 136), (139, 140), (144, 145)];

/// `None` if an address or the protocol cannot be read. For ICMP the ports are the message's type and code.
pub(super) fn of(addresses: [&str; 2], ports: Option<(u16, u16)>, protocol: &str, seed: u16) -> Option<String> {
    let octets = |address: &str| match address.parse().ok()? {
        IpAddr::V4(address) => Some(address.octets().to_vec()),
        IpAddr::V6(address) => Some(address.octets().to_vec()),
    };
    let named = PROTOCOLS.iter().find(|(name, _)| name.eq_ignore_ascii_case(protocol));
    let protocol = named.map(|(_, number)| *number).or_else(|| protocol.parse().ok())?;
    let (from_port, to_port) = ports.unzip();
    let mut ends = [(octets(addresses[0])?, from_port), (octets(addresses[1])?, to_port)];

    let pairs = match protocol {
        ICMP => Some(&ICMP_PAIRS[..]),
        ICMP6 => Some(&ICMP6_PAIRS[..]),
        _ => None,
    };
    let mut both_ways = pairs.into_iter().flatten().flat_map(|&(ask, answer)| [(ask, answer), (answer, ask)]);
    let answer = both_ways.find(|(kind, _)| Some(*kind) == from_port).map(|(_, answer)| answer);
    ends[1].1 = answer.or(to_port);
    if pairs.is_none() || answer.is_some() {
        ends.sort();
    }

    let mut flow = [&seed.to_be_bytes()[..], &ends[0].0, &ends[1].0, &[protocol, 0]].concat();
    flow.extend(ends.iter().filter_map(|(_, port)| *port).flat_map(u16::to_be_bytes));
    Some(format!("1:{}", BASE64_STANDARD.encode(bytes::digest("sha1", &flow)?)))
}
