//! Reads a URL as a person types it, with or without its scheme. No error repeats the text, which may hold a password.

use std::net::Ipv4Addr;

use url::{Host, Url};

/// These top-level domains are set aside for private use and for examples, so the public suffix list lacks them.
const RESERVED: [&str; 6] = ["example", "internal", "invalid", "local", "localhost", "test"];

/// Returns whether the text begins with a scheme and `://`.
pub fn has_scheme(text: &str) -> bool {
    let is_scheme = |name: &str| name.chars().all(|c| c.is_ascii_alphanumeric() || "+-.".contains(c));
    text.trim().split_once("://").is_some_and(|(name, _)| is_scheme(name))
}

/// Reads a URL. One with no scheme gets https, or http if it has `localhost`, an IP address or a port other than 443.
pub fn parse_typed_url(text: &str) -> Result<Url, String> {
    let (text, invalid) = (text.trim(), |error| format!("the URL is not valid: {error}"));
    if has_scheme(text) {
        let url = Url::parse(text).map_err(invalid)?;
        return if url.has_host() { Ok(url) } else { Err("the URL has no host; it must be on a site".into()) };
    }
    let (text, whole) = (text.strip_prefix("//").unwrap_or(text), "write it whole, with https:// or http://");
    let authority = text.split(['/', '\\', '?', '#']).next().unwrap_or_default();
    if authority.is_empty() || authority.starts_with('.') || authority.ends_with(':') || authority.contains('@') {
        return Err(format!("the URL does not start with a domain; {whole}"));
    }
    let secure = Url::parse(&format!("https://{text}")).map_err(|error| format!("{}; {whole}", invalid(error)))?;
    let is_local = secure.domain().is_none_or(|name| name == "localhost");
    if secure.port().is_some() || is_local && !authority.ends_with(":443") {
        Url::parse(&format!("http://{text}")).map_err(invalid)
    } else {
        Ok(secure)
    }
}

/// Returns whether text that might be anything has a scheme, or starts with an IP address or with a name under a
/// top-level domain that exists.
pub fn looks_like_url(text: &str) -> bool {
    let is_site = |url: Url| match url.host() {
        Some(Host::Domain(name)) => {
            let last = name.trim_end_matches('.').rsplit('.').next().unwrap_or_default();
            let is_known = RESERVED.contains(&last) || psl::suffix(name.as_bytes()).is_some_and(|it| it.is_known());
            name == "localhost" || name != last && is_known
        }
        // A URL's parser takes any number for an address.
        Some(Host::Ipv4(_)) => text.trim().split([':', '/']).next().is_some_and(|it| it.parse::<Ipv4Addr>().is_ok()),
        Some(Host::Ipv6(_)) => true,
        None => false,
    };
    has_scheme(text) || parse_typed_url(text).is_ok_and(is_site)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_missing_scheme_is_the_one_that_such_a_host_usually_has() {
        for (typed, url) in [
            (" Example.com", "https://example.com/"),
            ("//example.com/a?to=http://b/", "https://example.com/a?to=http://b/"),
            ("shop.localhost", "https://shop.localhost/"),
            ("example.com:80", "http://example.com/"),
            ("localhost:8000/a", "http://localhost:8000/a"),
            ("localhost:443", "https://localhost/"),
            ("10.0.0.1", "http://10.0.0.1/"),
            ("[::1]", "http://[::1]/"),
        ] {
            assert_eq!(parse_typed_url(typed).map(String::from).as_deref(), Ok(url));
            assert!(looks_like_url(typed), "{typed}");
        }
    }

    #[test]
    fn paths_addresses_of_mail_and_numbers_are_not_taken_for_sites() {
        for typed in ["", "/a", "./a.com", "ann@example.com", "ann:secret@localhost", "http:/a.com", r"C:\a.com"] {
            assert!(parse_typed_url(typed).is_err_and(|error| !error.contains("secret")), "{typed}");
        }
        for typed in ["url", "shop", "1.50", "2024", "list.txt", "Acme Inc."] {
            assert!(!looks_like_url(typed), "{typed}");
        }
    }
}
