//! Parses the URL of a proxy. It may hold a password, so it is never displayed whole.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};
use url::{Position, Url};

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct ProxyUrl(pub Url);

/// The proxy that a request has chosen. With none, which is written as an empty text, it goes directly.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct ProxyChoice(pub Option<ProxyUrl>);

impl TryFrom<String> for ProxyChoice {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let proxy = (!text.is_empty()).then(|| text.parse().map_err(|problem| format!("its proxy: {problem}")));
        proxy.transpose().map(Self)
    }
}

impl From<ProxyChoice> for String {
    fn from(choice: ProxyChoice) -> Self {
        choice.0.map(|proxy| proxy.0.into()).unwrap_or_default()
    }
}

impl ProxyUrl {
    /// Returns whether host names must be left to the proxy. `socks5h` is chosen so that no name is looked up on
    /// this machine.
    pub fn hides_lookups(&self) -> bool {
        self.0.scheme() == "socks5h"
    }
}

impl FromStr for ProxyUrl {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let url = if text.contains("://") { Url::parse(text) } else { Url::parse(&format!("http://{}", text.trim())) };
        // A password with a bare `/` or `#` in it would make the user's name the host.
        let usable = |url: &Url| {
            matches!(url.scheme(), "http" | "https" | "socks5" | "socks5h")
                && url.has_host()
                && url.as_str().parse::<http::Uri>().is_ok()
                && matches!(&url[Position::BeforePath..], "" | "/")
        };
        let expected = "expected a URL such as http://user:password@host:3128, with http, https, socks5 or socks5h, and any symbols in the password percent-encoded";
        url.ok().filter(usable).map(Self).ok_or_else(|| expected.into())
    }
}

impl fmt::Display for ProxyUrl {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}://{}", self.0.scheme(), &self.0[Position::BeforeHost..Position::BeforePath])
    }
}

impl fmt::Debug for ProxyUrl {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, out)
    }
}
