//! Tells public addresses from private ones, and holds the operator's grants for the private ones.

use std::collections::BTreeSet;
use std::fmt;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};
use std::str::FromStr;
use std::sync::LazyLock;

use foldhash::HashSet;
use ipnet::IpNet;
use url::{Host, Url};

use super::Domain;

/// The ranges that are not public, from IANA's registries of special-purpose addresses. All of IPv6 outside
/// 2000::/3 is special too.
static NOT_PUBLIC: LazyLock<Vec<IpNet>> = LazyLock::new(|| {
    "0.0.0.0/8 10.0.0.0/8 100.64.0.0/10 127.0.0.0/8 169.254.0.0/16 172.16.0.0/12 192.0.0.0/24 192.0.2.0/24 \
     192.88.99.0/24 192.168.0.0/16 198.18.0.0/15 198.51.100.0/24 203.0.113.0/24 224.0.0.0/3 \
     ::/3 4000::/2 8000::/1 2001::/23 2001:db8::/32 3fff::/20"
        .split(' ')
        .map(|network| network.parse().expect("a CIDR range"))
        .collect()
});

const LOOPBACK: [IpAddr; 2] = [IpAddr::V4(Ipv4Addr::LOCALHOST), IpAddr::V6(Ipv6Addr::LOCALHOST)];

/// Returns the IPv4 address behind a mapped, NAT64 or 6to4 one, which is where packets would end up.
fn destination(address: IpAddr) -> IpAddr {
    let IpAddr::V6(v6) = address else { return address };
    match v6.segments() {
        [0, 0, 0, 0, 0, 0xffff, high, low] | [0x64, 0xff9b, 0, 0, 0, 0, high, low] | [0x2002, high, low, ..] => {
            Ipv4Addr::from(u32::from(high) << 16 | u32::from(low)).into()
        }
        _ => address,
    }
}

/// Returns the loopback addresses for `localhost` and its subdomains, which by RFC 6761 need no lookup.
pub fn is_localhost(name: &str) -> Option<&'static [IpAddr]> {
    (name.trim_end_matches('.').rsplit('.').next() == Some("localhost")).then_some(&LOOPBACK)
}

/// Returns whether the URL is known to be private without a lookup.
pub fn needs_grant(url: &Url) -> bool {
    !Reach::default().may_include(url)
}

/// An entry of `ALLOW_PRIVATE_HOSTS`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Grant {
    target: GrantTarget,
    port: Option<u16>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
enum GrantTarget {
    Name(Domain),
    Network(IpNet),
}

impl Grant {
    /// Returns a grant for the URL's host and port, and no more.
    pub fn of(url: &Url) -> Option<Self> {
        let target = match url.host()? {
            Host::Domain(_) => GrantTarget::Name(Domain::of(url)?),
            Host::Ipv4(address) => GrantTarget::Network(IpAddr::V4(address).into()),
            Host::Ipv6(address) => GrantTarget::Network(IpAddr::V6(address).to_canonical().into()),
        };
        Some(Self { target, port: url.port_or_known_default() })
    }

    /// Returns the grants for the operator's start URLs. Nobody has vetted each name in a long list, and its owner
    /// could point it anywhere, so a listed URL is granted only if it is written as a private one.
    pub fn of_starts<'a>(typed: &'a [Url], listed: &'a [Url]) -> impl Iterator<Item = Self> {
        let listed = listed.chunk_by(super::link::same_origin).map(|urls| &urls[0]).filter(|url| needs_grant(url));
        typed.iter().chain(listed).filter_map(Self::of)
    }
}

impl FromStr for Grant {
    type Err = String;

    fn from_str(entry: &str) -> Result<Self, String> {
        if let Ok(network) = entry.parse::<IpNet>().or_else(|_| entry.parse::<IpAddr>().map(IpNet::from)) {
            return Ok(Self { target: GrantTarget::Network(network), port: None });
        }
        let wrong = || format!("{entry:?} is not a host, a host:port or a CIDR range");
        let (host, port) = match entry.rsplit_once(':') {
            Some((host, port)) if !port.ends_with(']') => (host, Some(port.parse().map_err(|_| wrong())?)),
            _ => (entry, None),
        };
        let host: Domain = host.parse().map_err(|_| wrong())?;
        let grant = Url::parse(&format!("http://{host}")).ok().as_ref().and_then(Self::of).ok_or_else(wrong)?;
        Ok(Self { port, ..grant })
    }
}

impl fmt::Display for Grant {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (&self.target, self.port) {
            (GrantTarget::Name(name), Some(port)) => write!(out, "{name}:{port}"),
            (GrantTarget::Name(name), None) => name.fmt(out),
            (GrantTarget::Network(network), Some(port)) => std::net::SocketAddr::new(network.addr(), port).fmt(out),
            (GrantTarget::Network(network), None) => network.fmt(out),
        }
    }
}

/// The addresses that one request may connect to: the public ones, and these networks.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Reach(Vec<IpNet>);

/// A set of grants, indexed because a list of start URLs may bring a great many.
#[derive(Default)]
pub struct Grants {
    names: HashSet<(Domain, Option<u16>)>,
    networks: BTreeSet<(IpNet, Option<u16>)>,
}

impl Grants {
    pub fn new(grants: &[Grant]) -> Self {
        let mut all = Self::default();
        for Grant { target, port } in grants {
            match target {
                GrantTarget::Name(name) => _ = all.names.insert((name.clone(), *port)),
                GrantTarget::Network(network) => _ = all.networks.insert((*network, *port)),
            }
        }
        all
    }

    pub fn reach(&self, url: &Url) -> Reach {
        let ports = [None, url.port_or_known_default()];
        if !self.names.is_empty()
            && ports.iter().any(|&port| Domain::of(url).is_some_and(|name| self.names.contains(&(name, port))))
        {
            return Reach::anywhere();
        }
        Reach(self.networks.iter().filter(|(_, port)| ports.contains(port)).map(|(network, _)| *network).collect())
    }
}

impl Reach {
    pub fn anywhere() -> Self {
        Self(vec![IpNet::V4(Default::default()), IpNet::V6(Default::default())])
    }

    pub fn includes(&self, address: IpAddr) -> bool {
        self.0.iter().any(|network| network.contains(&address.to_canonical()))
            || !NOT_PUBLIC.iter().any(|network| network.contains(&destination(address)))
    }

    /// Returns false if the URL is out of reach whatever a lookup would say.
    pub fn may_include(&self, url: &Url) -> bool {
        match url.host() {
            Some(Host::Domain(name)) => {
                is_localhost(name).is_none_or(|all| all.iter().any(|&address| self.includes(address)))
            }
            Some(Host::Ipv4(address)) => self.includes(address.into()),
            Some(Host::Ipv6(address)) => self.includes(address.into()),
            None => false,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_public_addresses_are_in_reach_by_default() {
        let included = |address: &str| Reach::default().includes(address.parse().unwrap());
        let private = "0.0.0.0 10.1.2.3 100.64.0.1 127.9.9.9 169.254.0.9 172.31.255.255 192.168.0.1 198.19.0.1 224.0.0.1 \
            255.255.255.255 :: ::1 ::ffff:127.0.0.1 ::10.0.0.1 64:ff9b::a00:1 2002:a00:1:: fc00::1 fe80::1 ff02::1 2001:db8::1 2001::1";
        for address in private.split(' ') {
            assert!(!included(address), "{address}");
        }
        for address in
            "1.2.3.4 172.32.0.1 100.128.0.1 223.255.255.255 2600::1 ::ffff:1.2.3.4 64:ff9b::102:304".split(' ')
        {
            assert!(included(address), "{address}");
        }
    }

    #[test]
    fn a_listed_name_gets_no_grant() {
        let urls = ["http://typed.example/", "http://listed.example/", "http://a.localhost:81/"]
            .map(|url| url.parse().unwrap());
        let granted: Vec<_> = Grant::of_starts(&urls[..1], &urls[1..]).map(|grant| grant.to_string()).collect();
        assert_eq!(granted, ["typed.example:80", "a.localhost:81"]);
    }

    #[test]
    fn a_grant_gives_what_it_names_and_no_more() {
        let reaches = |grant: &str, url: &str| {
            let url = url.parse().unwrap();
            Grants::new(&[grant.parse().unwrap()]).reach(&url).may_include(&url)
        };
        assert!(reaches("127.0.0.1:81", "http://127.0.0.1:81/"));
        assert!(!reaches("127.0.0.1:81", "http://127.0.0.1:82/"));
        assert!(reaches("127.0.0.1:80", "http://2130706433/"));
        assert!(reaches("[::1]:443", "https://[::1]/"));
        assert!(reaches("127.0.0.0/8", "http://a.localhost:5/"));
        assert!(!reaches("127.0.0.0/8", "http://[::1]/"));
        assert!(reaches("A.localhost", "http://a.localhost.:5/"));
        assert!(!reaches("a.localhost", "http://b.a.localhost/"));
        for wrong in ["http://a.localhost", "a.localhost:x", "10.0.0.0/33", "*", ""] {
            assert!(wrong.parse::<Grant>().is_err(), "{wrong}");
        }
    }
}
