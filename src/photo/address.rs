//! Which hosts photos may come from. Whoever can send an event must not reach the private network.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use url::{Host, Url};

use super::{Cause, PhotoError};

/// The private hosts that `photos.hosts` allows, each with its port. `None` allows every port.
#[derive(Clone, Debug)]
pub struct AllowedHosts(Vec<(Host, Option<u16>)>);

impl AllowedHosts {
    pub fn new(entries: &[String]) -> anyhow::Result<Self> {
        let hosts = entries.iter().map(|entry| parse_entry(entry)).collect::<anyhow::Result<_>>()?;
        Ok(Self(hosts))
    }

    /// Whether `url` may lead to a private address.
    pub fn contains(&self, url: &Url) -> bool {
        let Some(url_host) = url.host().map(|host| host.to_owned()) else { return false };
        self.0.iter().any(|(host, port)| *host == url_host && (port.is_none() || *port == url.port_or_known_default()))
    }
}

/// Reads `host`, `host:port`, or an IPv6 address without its brackets.
fn parse_entry(entry: &str) -> anyhow::Result<(Host, Option<u16>)> {
    if let Ok(address) = entry.parse::<Ipv6Addr>() {
        return Ok((Host::Ipv6(address), None));
    }
    let (host, port) = match entry.rsplit_once(':') {
        Some((host, port)) if let Ok(port) = port.parse() => (host, Some(port)),
        _ => (entry, None),
    };
    let Ok(host) = Host::parse(host) else {
        anyhow::bail!("photos.hosts: got {entry:?}, expected a host or host:port");
    };
    Ok((host, port))
}

/// Refuses `address` unless it is on the public internet. `host` is its name in the message.
pub fn require_public(host: &str, address: IpAddr) -> Result<(), PhotoError> {
    if is_public(address) {
        return Ok(());
    }
    Err(Cause::Refused.because(format!("{host} is a private address: to allow it, add it to photos.hosts")))
}

/// Follows IANA's registries of special-purpose addresses.
fn is_public(address: IpAddr) -> bool {
    match address.to_canonical() {
        IpAddr::V4(address) => !matches!(
            address.octets(),
            [0 | 10 | 127 | 224.., ..]
                | [100, 64..=127, ..]
                | [169, 254, ..]
                | [172, 16..=31, ..]
                | [192, 168, ..]
                | [192, 0, 0 | 2, _]
                | [198, 18 | 19, ..]
                | [198, 51, 100, _]
                | [203, 0, 113, _]
        ),
        IpAddr::V6(address) => match address.segments() {
            // NAT64 and 6to4 carry an IPv4 address inside.
            [0x64, 0xff9b, 0, 0, 0, 0, high, low] | [0x2002, high, low, ..] => {
                is_public(Ipv4Addr::from(u32::from(high) << 16 | u32::from(low)).into())
            }
            [0x2001, 0..=0x1ff | 0xdb8, ..] => false,
            [first, ..] => (0x2000..0x4000).contains(&first),
        },
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_internet_addresses_are_public() {
        let private = "0.0.0.0 10.1.2.3 127.0.0.2 100.64.0.1 169.254.0.9 172.31.0.1 192.168.0.1 224.0.0.1 \
                       255.255.255.255 :: ::1 fe80::1 fd00::1 ff02::1 ::ffff:10.0.0.1 64:ff9b::7f00:1 2002:a00:1::";
        for address in private.split_whitespace() {
            assert!(!is_public(address.parse().unwrap()), "{address}");
        }
        for address in ["93.184.215.14", "172.32.0.1", "100.128.0.1", "2a00:1450::1", "64:ff9b::5db8:d70e"] {
            assert!(is_public(address.parse().unwrap()), "{address}");
        }
    }

    #[test]
    fn an_entry_allows_its_host_and_any_port_that_it_names() {
        let allowed = AllowedHosts::new(&["Photos.Internal", "127.0.0.1:8000", "::1"].map(String::from)).unwrap();
        let allows = |url: &str| allowed.contains(&url.parse().unwrap());
        assert!(
            allows("https://photos.internal:8443/a") && allows("http://127.0.0.1:8000/a") && allows("http://[::1]/")
        );
        assert!(!allows("http://127.0.0.1:8001/a") && !allows("http://photos.internal.example/a"));
        assert!(AllowedHosts::new(&["http://photos.internal/".to_owned()]).is_err());
    }
}
