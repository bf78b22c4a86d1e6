//! The guard against link-local and cloud metadata addresses, which hand out the machine's own credentials.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};

use reqwest::dns::{Addrs, Name, Resolve, Resolving};
use url::{Host, Url};

/// Metadata services outside the link-local ranges: Alibaba's, Azure's and Oracle's.
const METADATA_V4: [Ipv4Addr; 3] =
    [Ipv4Addr::new(100, 100, 100, 200), Ipv4Addr::new(168, 63, 129, 16), Ipv4Addr::new(192, 0, 0, 192)];
/// Behind a proxy nothing is resolved here, so the well-known names are refused as such.
const METADATA_NAMES: [&str; 2] = ["metadata.google.internal", "metadata.goog"];

/// A host that the executor may not call.
#[derive(Debug, thiserror::Error)]
#[error("{0} is a link-local or cloud metadata address, and the executor does not have --allow-metadata-addresses")]
pub(super) struct Forbidden(String);

/// Refuses a URL whose host is forbidden as it is written.
pub(super) fn check_url(url: &Url) -> Result<(), Forbidden> {
    match url.host() {
        Some(Host::Ipv4(address)) => check(address.into()),
        Some(Host::Ipv6(address)) => check(address.into()),
        Some(Host::Domain(name)) if METADATA_NAMES.contains(&name.trim_end_matches('.')) => Err(Forbidden(name.into())),
        _ => Ok(()),
    }
}

fn check_resolved(addresses: &[SocketAddr]) -> Result<(), Forbidden> {
    addresses.iter().try_for_each(|address| check(address.ip()))
}

fn check(address: IpAddr) -> Result<(), Forbidden> {
    if is_forbidden(address) { Err(Forbidden(address.to_string())) } else { Ok(()) }
}

fn is_forbidden(address: IpAddr) -> bool {
    match address {
        IpAddr::V4(v4) => v4.is_link_local() || METADATA_V4.contains(&v4),
        IpAddr::V6(v6) => {
            // AWS's and Google's services for IPv6-only machines.
            let metadata = matches!(v6.segments(), [0xfd00, 0xec2, ..] | [0xfd20, 0xce, ..]);
            metadata || v6.is_unicast_link_local() || embedded_v4(v6).is_some_and(|v4| is_forbidden(v4.into()))
        }
    }
}

/// The IPv4 address that a mapped, compatible or NAT64 address leads to.
fn embedded_v4(address: Ipv6Addr) -> Option<Ipv4Addr> {
    match address.segments() {
        [0x64, 0xff9b, 0, 0, 0, 0, ..] => Some(Ipv4Addr::from_bits(address.to_bits() as u32)),
        _ => address.to_ipv4(),
    }
}

/// Checks the very addresses that the connection will use, so a name cannot change in between.
pub(super) struct GuardedResolver;

impl Resolve for GuardedResolver {
    fn resolve(&self, name: Name) -> Resolving {
        Box::pin(async move {
            let addresses: Vec<_> = tokio::net::lookup_host((name.as_str(), 0)).await?.collect();
            check_resolved(&addresses)?;
            Ok(Box::new(addresses.into_iter()) as Addrs)
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn refused(url: &str) -> bool {
        check_url(&Url::parse(url).unwrap()).is_err()
    }

    #[test]
    fn metadata_addresses_are_refused_however_they_are_spelled() {
        for host in [
            "169.254.169.254",
            "2852039166",
            "0xa9.0xfe.0xa9.0xfe",
            "169.254.170.2",
            "100.100.100.200",
            "[::ffff:169.254.169.254]",
            "[64:ff9b::a9fe:a9fe]",
            "[fd00:ec2::254]",
            "[fe80::1]",
            "Metadata.Google.Internal.",
        ] {
            assert!(refused(&format!("http://{host}/")), "{host}");
        }
    }

    #[test]
    fn private_and_loopback_addresses_are_allowed() {
        for host in ["127.0.0.1", "10.0.0.1", "192.168.1.1", "[::1]", "[fd12::1]", "example.com"] {
            assert!(!refused(&format!("https://{host}/")), "{host}");
        }
    }

    #[test]
    fn one_forbidden_address_among_those_resolved_refuses_the_name() {
        let addresses = ["10.0.0.1:0", "169.254.1.1:0"].map(|text| text.parse().unwrap());
        assert!(check_resolved(&addresses[..1]).is_ok());
        assert!(check_resolved(&addresses).is_err());
    }
}
