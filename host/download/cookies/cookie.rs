//! One cookie: reading a `Set-Cookie` header as browsers do, and telling where the cookie is sent.

use encoding_rs::mem::decode_latin1;
use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};
use url::Url;

const MAX_NAME_AND_VALUE: usize = 4096;
const MAX_ATTRIBUTE: usize = 1024;
const BLANK: [char; 2] = [' ', '\t'];

/// A cookie. Its text is held as Latin-1, so that bytes in any encoding go back as they came.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(from = "StoredCookie", into = "StoredCookie")]
pub struct Cookie {
    /// The cookie's name, which is empty if the header had only a value.
    pub name: String,
    pub value: String,
    pub domain: CookieDomain,
    pub path: String,
    pub(super) expires: Expiry,
    pub(super) is_secure: bool,
    /// The cookie is hidden from a rendered page's scripts.
    pub(super) is_http_only: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum CookieDomain {
    HostOnly(String),
    /// The domain and its subdomains.
    Suffix(String),
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(super) enum Expiry {
    AtUtc(#[serde(with = "rfc3339")] Timestamp),
    SessionEnd,
}

/// The time at which a response came, by this machine's clock and by the server's.
#[derive(Clone, Copy)]
pub struct Received {
    pub now: Timestamp,
    pub server_time: Option<Timestamp>,
}

impl CookieDomain {
    pub fn name(&self) -> &str {
        let (Self::HostOnly(name) | Self::Suffix(name)) = self;
        name
    }

    fn covers(&self, host: &str) -> bool {
        match self {
            Self::HostOnly(name) => host == name,
            Self::Suffix(name) => host.strip_suffix(name).is_some_and(|rest| rest.is_empty() || rest.ends_with('.')),
        }
    }

    /// Returns a cookie's domain, or `None` if the URL's host may not set cookies for the attribute's domain.
    fn of(attribute: Option<&str>, url: &Url) -> Option<Self> {
        let host = url.host_str()?;
        let Some(attribute) = attribute.filter(|attribute| !attribute.is_empty()) else {
            return Some(Self::HostOnly(host.into()));
        };
        let name = attribute.strip_prefix('.').unwrap_or(attribute).to_ascii_lowercase();
        // An address has no subdomains, and those of a public suffix belong to strangers.
        match url.domain().and_then(psl::domain_str) {
            Some(registrable) => Some(Self::Suffix(name))
                .filter(|domain| domain.covers(host) && domain.name().len() >= registrable.len()),
            None => (name == host).then_some(Self::HostOnly(name)),
        }
    }
}

/// Splits `name=value`. Text with no `=` is a value.
pub fn name_and_value(pair: &str) -> (&str, &str) {
    let (name, value) = pair.split_once('=').unwrap_or(("", pair));
    (name.trim_matches(BLANK), value.trim_matches(BLANK))
}

impl Cookie {
    /// Returns a cookie that a spider gives, which is for all of the URL's host.
    pub fn for_host(name: &str, value: &str, url: &Url) -> Self {
        let [name, value] = [name, value].map(|text| decode_latin1(text.trim_matches(BLANK).as_bytes()).into());
        let domain = CookieDomain::HostOnly(url.host_str().unwrap_or_default().into());
        Self {
            name,
            value,
            domain,
            path: "/".into(),
            expires: Expiry::SessionEnd,
            is_secure: false,
            is_http_only: false,
        }
    }

    /// Reads a header by section 5.6 of RFC 6265bis. Returns `None` if it sets nothing.
    pub fn parse(header: &[u8], url: &Url, received: Received) -> Option<Self> {
        let text = decode_latin1(header);
        let mut parts = text.split(';');
        let (name, value) = name_and_value(parts.next()?);
        let (mut domain, mut path, mut max_age, mut expires, mut is_secure) = (None, None, None, None, false);
        let mut is_http_only = false;
        for part in parts {
            let (attribute, value) = part.split_once('=').unwrap_or((part, ""));
            let value = value.trim_matches(BLANK);
            match attribute.trim_matches(BLANK).to_ascii_lowercase().as_str() {
                _ if value.chars().count() > MAX_ATTRIBUTE => {}
                "domain" => domain = Some(value),
                "path" => path = Some(value),
                "max-age" => max_age = Some(value),
                "expires" => expires = Some(value),
                "secure" => is_secure = true,
                "httponly" => is_http_only = true,
                _ => {}
            }
        }
        // A date counts from the server's own clock, which may be wrong, or that of a cached response.
        let until_date = || Some(date(expires?)?.duration_since(received.server_time.unwrap_or(received.now)));
        let lifetime = max_age.and_then(seconds).or_else(until_date);
        let cookie = Self {
            name: name.into(),
            value: value.into(),
            domain: CookieDomain::of(domain, url)?,
            path: path.filter(|path| path.starts_with('/')).unwrap_or(folder_of(url)).into(),
            expires: lifetime.map_or(Expiry::SessionEnd, |lifetime| Expiry::after(lifetime, received.now)),
            is_secure,
            is_http_only,
        };
        // A value that has no name is sent alone, so with an `=` it would pass for another cookie.
        let is_ambiguous = name.is_empty() && (value.is_empty() || value.contains('='));
        Some(cookie).filter(|cookie| !is_ambiguous && cookie.fits())
    }

    /// Returns whether the cookie is small enough for a jar.
    pub fn fits(&self) -> bool {
        self.name.chars().count() + self.value.chars().count() <= MAX_NAME_AND_VALUE
    }

    pub fn has_expired(&self, now: Timestamp) -> bool {
        matches!(self.expires, Expiry::AtUtc(time) if time <= now)
    }

    pub fn is_sent_to(&self, url: &Url) -> bool {
        let is_below = |rest: &str| rest.is_empty() || rest.starts_with('/') || self.path.ends_with('/');
        url.path().strip_prefix(&self.path).is_some_and(is_below)
            && self.domain.covers(url.host_str().unwrap_or_default())
            && (!self.is_secure || url.scheme() == "https")
    }

    /// Returns the cookie's part of a `Cookie` header.
    pub fn pair(&self) -> String {
        if self.name.is_empty() { self.value.clone() } else { [&self.name, "=", &self.value].concat() }
    }
}

impl Expiry {
    fn after(lifetime: SignedDuration, now: Timestamp) -> Self {
        const LONGEST: SignedDuration = SignedDuration::from_hours(400 * 24);
        Self::AtUtc(if lifetime.is_positive() { now + lifetime.min(LONGEST) } else { Timestamp::UNIX_EPOCH })
    }
}

fn folder_of(url: &Url) -> &str {
    url.path().rsplit_once('/').map(|(folder, _)| folder).filter(|folder| !folder.is_empty()).unwrap_or("/")
}

fn seconds(text: &str) -> Option<SignedDuration> {
    let digits = text.strip_prefix(['-', '+']).unwrap_or(text);
    let too_large = if text.starts_with('-') { 0 } else { i64::MAX };
    (!digits.is_empty() && digits.bytes().all(|digit| digit.is_ascii_digit()))
        .then(|| SignedDuration::from_secs(text.parse().unwrap_or(too_large)))
}

/// Reads a date by section 5.1.1 of the RFC: its parts in any order, among anything else.
pub fn date(text: &str) -> Option<Timestamp> {
    const MONTHS: [&str; 12] = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"];
    let digits = |token: &str, most: usize| {
        token.split(|c: char| !c.is_ascii_digit()).next().filter(|digits| digits.len() <= most)?.parse::<i16>().ok()
    };
    let (mut time, mut day, mut month, mut year) = (None, None, None, None);
    for token in text.split(|c: char| !c.is_ascii_alphanumeric() && c != ':') {
        let clock: Option<Vec<i16>> = token.split(':').map(|part| digits(part, 2)).collect();
        let named =
            (1..).zip(MONTHS).find(|(_, name)| token.get(..3).is_some_and(|start| start.eq_ignore_ascii_case(name)));
        match (clock.as_deref(), digits(token, 2), named, digits(token, 4)) {
            (Some(&[hour, minute, second]), ..) if time.is_none() => {
                time = Some((hour as i8, minute as i8, second as i8))
            }
            (_, Some(number), ..) if day.is_none() => day = Some(number as i8),
            (_, _, Some((number, _)), _) if month.is_none() => month = Some(number),
            (.., Some(number @ ..70)) if year.is_none() => year = Some(2000 + number),
            (.., Some(number @ ..100)) if year.is_none() => year = Some(1900 + number),
            (.., Some(number)) if year.is_none() => year = Some(number),
            _ => {}
        }
    }
    let (hour, minute, second) = time?;
    let civil = jiff::civil::DateTime::new(year?, month?, day?, hour, minute, second, 0).ok()?;
    Some(jiff::tz::Offset::UTC.to_timestamp(civil).unwrap_or(Timestamp::MAX))
}

/// A cookie as jobs keep it.
#[derive(Serialize, Deserialize)]
struct StoredCookie {
    /// A `Set-Cookie` header, of which the name, the value, `Secure` and `HttpOnly` count.
    raw_cookie: String,
    /// The cookie's path, and a flag that is not used.
    path: (String, bool),
    domain: CookieDomain,
    expires: Expiry,
}

/// In a stored header, control characters stand for the two bytes that Unicode counts as white space.
const STAND_INS: [(char, char); 2] = [('\u{85}', '\u{1}'), ('\u{A0}', '\u{2}')];

fn swap_stand_ins(text: &str) -> String {
    let other = |c| STAND_INS.iter().find_map(|&(a, b)| (c == a).then_some(b).or((c == b).then_some(a)));
    text.chars().map(|c| other(c).unwrap_or(c)).collect()
}

impl From<StoredCookie> for Cookie {
    fn from(StoredCookie { raw_cookie, path: (path, _), domain, expires }: StoredCookie) -> Self {
        let mut parts = raw_cookie.split(';');
        let (name, value) = name_and_value(parts.next().unwrap_or_default());
        let [is_secure, is_http_only] = [" Secure", " HttpOnly"].map(|flag| parts.clone().any(|part| part == flag));
        Self {
            name: swap_stand_ins(name),
            value: swap_stand_ins(value),
            domain,
            path,
            expires,
            is_secure,
            is_http_only,
        }
    }
}

impl From<Cookie> for StoredCookie {
    fn from(Cookie { name, value, domain, path, expires, is_secure, is_http_only }: Cookie) -> Self {
        let flags = [is_secure.then_some("; Secure"), is_http_only.then_some("; HttpOnly")];
        let raw_cookie = swap_stand_ins(&format!("{name}={value}{}", flags.into_iter().flatten().collect::<String>()));
        Self { raw_cookie, path: (path, true), domain, expires }
    }
}

mod rfc3339 {
    use jiff::Timestamp;
    use serde::{Deserialize, Deserializer, Serializer, de};

    pub fn serialize<S: Serializer>(time: &Timestamp, out: S) -> Result<S::Ok, S::Error> {
        out.collect_str(&format_args!("{time:.0}"))
    }

    /// Reads a time. The last day of the year 9999, which sites write for "never", is past the last timestamp.
    pub fn deserialize<'de, D: Deserializer<'de>>(input: D) -> Result<Timestamp, D::Error> {
        let text = String::deserialize(input)?;
        if text.starts_with("9999") { Ok(Timestamp::MAX) } else { text.parse().map_err(de::Error::custom) }
    }
}
