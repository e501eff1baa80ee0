//! Parses the entries of `allowed_domains`, and matches hosts against them.

use std::fmt;
use std::net::Ipv6Addr;
use std::str::FromStr;

use foldhash::HashSet;
use serde::Serialize;
use url::{Host, Url};

/// A host as URLs spell it, less a trailing dot. A name covers its subdomains; an address does not.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize)]
pub struct Domain(String);

impl Domain {
    pub fn of(url: &Url) -> Option<Self> {
        url.host_str().map(|host| Self(undotted(host).to_owned()))
    }

    /// Returns whether the domain covers the URL's host. No name ends in a number or a bracket, so an address can
    /// only match whole.
    pub fn covers(&self, url: &Url) -> bool {
        let rest = undotted(url.host_str().unwrap_or_default()).strip_suffix(&self.0);
        rest.is_some_and(|rest| rest.is_empty() || rest.ends_with('.'))
    }
}

/// A set of domains, indexed because a list of start URLs may bring a great many.
#[derive(Clone, Debug, Default)]
pub struct Domains(HashSet<String>);

impl Domains {
    /// Returns whether one of the domains covers the URL, or the set is empty.
    pub fn allow(&self, url: &Url) -> bool {
        let host = undotted(url.host_str().unwrap_or_default());
        self.0.is_empty()
            || std::iter::successors(Some(host), |name| Some(name.split_once('.')?.1)).any(|name| self.0.contains(name))
    }
}

impl FromIterator<Domain> for Domains {
    fn from_iter<I: IntoIterator<Item = Domain>>(domains: I) -> Self {
        Self(domains.into_iter().map(|domain| domain.0).collect())
    }
}

fn undotted(host: &str) -> &str {
    host.strip_suffix('.').unwrap_or(host)
}

impl FromStr for Domain {
    type Err = String;

    fn from_str(entry: &str) -> Result<Self, String> {
        let host =
            entry.parse::<Ipv6Addr>().map(Host::Ipv6).or_else(|_| Host::parse(entry)).map(|host| host.to_string());
        let well_formed =
            |host: &str| undotted(host).split('.').all(|label| !label.is_empty() && !label.contains(['*', ',']));
        if let Some(host) = host.ok().filter(|host| well_formed(host)) {
            return Ok(Self(undotted(&host).to_owned()));
        }
        let bare =
            entry.trim().split_once("://").map_or(entry.trim(), |(_, rest)| rest).trim_start_matches(['*', '.', '/']);
        let meant = Url::parse(&format!("http://{bare}")).ok().as_ref().and_then(Self::of);
        Err(match meant.filter(|meant| well_formed(&meant.0)) {
            Some(meant) => format!("{entry:?} is not a bare domain: write \"{meant}\""),
            None => format!("{entry:?} is not a domain such as \"example.com\""),
        })
    }
}

impl fmt::Display for Domain {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn covers(entry: &str, url: &str) -> bool {
        let (domain, url): (Domain, _) = (entry.parse().unwrap(), url.parse().unwrap());
        assert_eq!(Domains::from_iter([domain.clone()]).allow(&url), domain.covers(&url));
        domain.covers(&url)
    }

    #[test]
    fn a_name_covers_itself_and_its_subdomains_in_any_spelling() {
        assert!(covers("Example.COM.", "http://a.b.example.com:81/"));
        assert!(covers("example.com", "http://EXAMPLE.com./"));
        assert!(covers("bücher.example", "http://www.xn--bcher-kva.example/"));
        assert!(covers("xn--bcher-kva.example", "http://BÜCHER.example/"));
        for outside in
            ["http://notexample.com/", "http://example.com.evil.test/", "http://com/", "http://example.com@evil.test/"]
        {
            assert!(!covers("example.com", outside), "{outside}");
        }
    }

    #[test]
    fn an_address_covers_only_itself() {
        assert!(covers("127.0.0.1", "http://0x7f.1:8080/"));
        assert!(covers("::1", "http://[0::1]/"));
        assert!(!covers("0.0.1", "http://127.0.0.1/"));
        assert!(!covers("27.0.0.1", "http://127.0.0.1/"));
    }

    #[test]
    fn a_wrong_entry_shows_the_right_spelling() {
        for entry in [
            "https://example.com/shop",
            "example.com:8080",
            "*.example.com",
            ".example.com",
            "example.com/",
            " example.com",
        ] {
            assert!(entry.parse::<Domain>().unwrap_err().ends_with("write \"example.com\""), "{entry}");
        }
        assert!("".parse::<Domain>().is_err());
        assert!("a.example,b.example".parse::<Domain>().is_err());
    }
}
