//! The vault puts secrets' values in a request as it is sent, and takes them out of its reply.
//!
//! It is the only holder of the values. All that lies behind it, from the cache to the spider, has tokens.

use std::collections::HashSet;
use std::io::Read;
use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use bytes::Bytes;
use encoding_rs::mem::{decode_latin1, encode_latin1_lossy};
use http::header::{AUTHORIZATION, CONTENT_TYPE, HeaderMap, HeaderName, HeaderValue, REFERER, SET_COOKIE};
use memchr::memmem;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode, percent_encode};
use url::{Origin, Url};

use super::SecretArgument;
use super::scrubber::{Scrubber, Substitution};
use crate::model::{Cause, Failure, Refusal, Request, Response};

const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');
/// A value shorter than this may be part of an ordinary word, so it is looked for only as a word of its own.
const SHORT: usize = 8;

#[derive(Default)]
pub struct Vault {
    entries: Vec<VaultEntry>,
    concealers: Vec<Concealer>,
}

/// The origins that a secret is bound to.
struct Origins(HashSet<Origin>);

/// One form of a secret's value, with its token.
#[derive(Clone)]
struct VaultEntry {
    name: String,
    token: String,
    text: String,
    origins: Arc<Origins>,
}

/// What takes one secret out of replies. Only its own origins' replies are searched: a spider could otherwise have any
/// server send it guesses, and see which is replaced.
struct Concealer {
    scrubber: Scrubber,
    /// The value as a cookie holds it, which the site expects to get again in that form.
    in_cookie: VaultEntry,
}

/// The ways in which a value is written, by where its token stands.
#[derive(Clone, Copy)]
enum Escaping {
    None,
    Json,
    Xml,
    /// The place is in a URL or a form. A field that holds JSON needs both escapings.
    Percent,
}

/// A request as it is to be sent.
pub struct Revealed {
    pub request: Request,
    pub headers: HeaderMap,
    /// The Basic credentials that hold a value, each with those that hold its token.
    basic: Vec<Substitution>,
}

fn contains(text: &[u8], token: &str) -> bool {
    memmem::find(text, token.as_bytes()).is_some()
}

fn looks_like_json(text: &[u8]) -> bool {
    matches!(text.trim_ascii_start().first(), Some(b'{' | b'['))
}

/// Returns the user and the password in a header, if it has Basic credentials.
fn basic_credentials(name: &HeaderName, value: &HeaderValue) -> Option<Vec<u8>> {
    let (scheme, encoded) = value.to_str().ok().filter(|_| name == AUTHORIZATION)?.split_once(' ')?;
    BASE64_STANDARD.decode(encoded.trim()).ok().filter(|_| scheme.eq_ignore_ascii_case("basic"))
}

impl Escaping {
    fn of_body(headers: &HeaderMap, body: &[u8]) -> Self {
        let label = headers.get(CONTENT_TYPE).map(|value| value.as_bytes().to_ascii_lowercase()).unwrap_or_default();
        let says = |word| contains(&label, word);
        let has_fields = body.contains(&b'=') && !body.iter().any(u8::is_ascii_whitespace);
        if says("multipart/") {
            Self::None
        } else if says("json") || says("graphql") || looks_like_json(body) {
            Self::Json
        } else if says("urlencoded") || label.is_empty() && has_fields {
            Self::Percent
        } else if says("xml") || body.trim_ascii_start().starts_with(b"<") {
            Self::Xml
        } else {
            Self::None
        }
    }

    /// Returns a value as it is written after the text `before`.
    fn apply(self, value: &str, before: &[u8]) -> String {
        match self {
            Self::None => value.into(),
            Self::Json => {
                let quoted = serde_json::Value::from(value).to_string();
                quoted[1..quoted.len() - 1].into()
            }
            Self::Xml => htmlize::escape_all_quotes(value).into(),
            Self::Percent => {
                let field = before.rsplit(|byte| b"&?".contains(byte)).next().unwrap_or_default();
                let so_far: Vec<_> =
                    percent_decode(field.splitn(2, |&byte| byte == b'=').nth(1).unwrap_or_default()).take(16).collect();
                let inner = if looks_like_json(&so_far) { Self::Json } else { Self::None };
                percent_encode(inner.apply(value, &[]).as_bytes(), RESERVED).to_string()
            }
        }
    }
}

impl Origins {
    /// Returns whether the value may go to a URL. A site may move from http to https.
    fn include(&self, url: &Url) -> bool {
        let mut plain = url.clone();
        let is_upgrade = url.scheme() == "https" && url.port().is_none() && plain.set_scheme("http").is_ok();
        self.0.contains(&url.origin()) || is_upgrade && self.0.contains(&plain.origin())
    }
}

impl VaultEntry {
    fn is_in(&self, request: &Request, headers: &HeaderMap) -> bool {
        let is_in_header = |(name, value): (&HeaderName, &HeaderValue)| {
            // A page's address is not sent on purpose, so elsewhere it simply keeps the token.
            (name != REFERER || self.origins.include(&request.url))
                && contains(&basic_credentials(name, value).unwrap_or_else(|| value.as_bytes().into()), &self.token)
        };
        request.url.as_str().contains(&self.token)
            || contains(&request.options.body, &self.token)
            || headers.iter().any(is_in_header)
    }

    fn put_in(&self, text: &[u8], escaping: Escaping) -> Vec<u8> {
        let (mut out, mut done) = (Vec::with_capacity(text.len()), 0);
        for at in memmem::find_iter(text, self.token.as_bytes()) {
            out.extend(&text[done..at]);
            out.extend(escaping.apply(&self.text, &text[at.saturating_sub(4096)..at]).bytes());
            done = at + self.token.len();
        }
        [&out, &text[done..]].concat()
    }
}

impl Vault {
    /// Binds each secret to the origins of the operator's start URLs, and to its own.
    pub fn new(secrets: &[SecretArgument], start_urls: &[Url]) -> Result<Self, String> {
        let mut vault = Self::default();
        for secret in secrets {
            let (name, value) = (secret.name(), &secret.value);
            let origins = Arc::new(Origins(start_urls.iter().map(Url::origin).chain(secret.origins.clone()).collect()));
            if origins.0.is_empty() {
                // A stranger's spider would list the stranger's server among its own start URLs.
                return Err(format!("the secret {name} may go nowhere: give a start URL, or --secret-to {name}=URL"));
            }
            let entry = |token, text| VaultEntry { name: name.into(), token, text, origins: origins.clone() };
            let token = |form| SecretArgument::token_of(&format!("{name} {form}"));
            // A value of digits may be a number in JSON, which must stay one.
            let is_number = value.bytes().all(|byte| byte.is_ascii_digit());
            let digits =
                token("in digits").bytes().fold(0_u64, |sum, byte| (sum * 131 + u64::from(byte)) % 10_u64.pow(14));
            let as_it_is = entry(if is_number { format!("7{digits:014}") } else { secret.token() }, value.clone());
            // A site may hand the value back in another form, which it then expects to get again.
            let base64 = entry(token("in Base64"), BASE64_STANDARD.encode(value));
            let in_cookie = entry(token("in a cookie"), Escaping::Percent.apply(value, &[]));
            let scrubber = Scrubber::new([&as_it_is, &base64].map(|VaultEntry { text, token, .. }| Substitution {
                secret: text.clone(),
                replacement: token.clone(),
                is_whole_word: text.len() < SHORT || is_number && text == value,
            }));
            vault.entries.extend(is_number.then(|| entry(secret.token(), value.clone())));
            vault.entries.extend([as_it_is, base64, in_cookie.clone()]);
            vault.concealers.push(Concealer { scrubber, in_cookie });
        }
        Ok(vault)
    }

    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    /// Returns the secrets that a request carries, or its refusal if one of them may not go there.
    fn carried(&self, request: &Request, headers: &HeaderMap) -> Result<Vec<&VaultEntry>, Failure> {
        let carried: Vec<_> = self.entries.iter().filter(|entry| entry.is_in(request, headers)).collect();
        match carried.iter().find(|entry| !entry.origins.include(&request.url)) {
            Some(VaultEntry { name, .. }) => {
                let origin = request.url.origin().ascii_serialization();
                Err(Failure::new(
                    Cause::Refused(Refusal::Secret),
                    format_args!("to allow it, add --secret-to {name}={origin}"),
                ))
            }
            None => Ok(carried),
        }
    }

    /// Returns a hash of the values that a request carries, if it carries any. It tells two users with one token apart.
    pub fn identity(&self, request: &Request, headers: &HeaderMap) -> Result<Option<blake3::Hash>, Failure> {
        let texts: Vec<_> = self.carried(request, headers)?.iter().map(|entry| entry.text.as_str()).collect();
        Ok((!texts.is_empty()).then(|| blake3::hash(texts.join("\0").as_bytes())))
    }

    /// Puts the values in a request that is to be sent with these headers.
    pub fn reveal(&self, request: &Request, mut headers: HeaderMap, limit: usize) -> Result<Revealed, Failure> {
        let (carried, mut request, mut basic) = (self.carried(request, &headers)?, request.clone(), Vec::new());
        let unfit = |why| Failure::new(Cause::Refused(Refusal::Secret), why);
        // Each token may become a thousand times as long.
        let put_in = |text: &[u8], escaping| {
            carried.iter().try_fold(text.to_vec(), |text, entry| {
                let growth = memmem::find_iter(&text, entry.token.as_bytes()).count().saturating_mul(entry.text.len());
                if growth > limit {
                    Err(unfit("it has too many copies of it"))
                } else {
                    Ok(entry.put_in(&text, escaping))
                }
            })
        };
        if !carried.is_empty() {
            let url = put_in(request.url.as_str().as_bytes(), Escaping::Percent)?;
            let url = str::from_utf8(&url).ok().and_then(|url| url.parse::<Url>().ok());
            request.url = url
                .filter(|url| url.origin() == request.url.origin())
                .ok_or_else(|| unfit("it is in the host's name"))?;
            let body = put_in(&request.options.body, Escaping::of_body(&headers, &request.options.body))?;
            Arc::make_mut(&mut request.options).body = body.into();
            for (name, value) in headers.iter_mut() {
                let text = match basic_credentials(name, value) {
                    Some(credentials) => {
                        let [secret, replacement] =
                            [put_in(&credentials, Escaping::None)?, credentials].map(|it| BASE64_STANDARD.encode(it));
                        let header = format!("Basic {secret}").into_bytes();
                        basic.push(Substitution { secret, replacement, is_whole_word: false });
                        header
                    }
                    None => put_in(value.as_bytes(), if name == REFERER { Escaping::Percent } else { Escaping::None })?,
                };
                if text != value.as_bytes() {
                    *value = HeaderValue::from_bytes(&text)
                        .map_err(|_| unfit("its value has a line break, which no header can hold"))?;
                    value.set_sensitive(true);
                }
            }
        }
        Ok(Revealed { request, headers, basic })
    }

    /// Puts the tokens back in the reply to a request, or in its failure. A packed file unpacks to at most `limit` bytes.
    pub fn conceal(&self, sent: &Revealed, result: &mut Result<Response, Failure>, limit: usize) {
        let basic = (!sent.basic.is_empty()).then(|| Scrubber::new(sent.basic.clone()));
        let own = self.concealers.iter().filter(|concealer| concealer.in_cookie.origins.include(&sent.request.url));
        let own = own.map(|Concealer { scrubber, in_cookie }| (scrubber, Some(in_cookie)));
        for (scrubber, in_cookie) in basic.iter().map(|scrubber| (scrubber, None)).chain(own) {
            match result {
                Err(failure) => scrubber.text(&mut failure.detail),
                Ok(response) => {
                    response.body = packed_like(&response.body, scrubber.body(&response.body, limit));
                    for (name, value) in response.headers.iter_mut() {
                        let mut text = decode_latin1(value.as_bytes()).into_owned();
                        if let Some(form) = in_cookie.filter(|form| name == SET_COOKIE && form.text.contains('%')) {
                            text = text.replace(&form.text, &form.token);
                        }
                        let text = encode_latin1_lossy(&text);
                        *value = HeaderValue::from_bytes(&scrubber.bytes(&text)).expect("a token is fit for a header");
                    }
                }
            }
        }
    }
}

/// Packs a scrubbed body again if it came as a gzip file, which may be saved under that name.
fn packed_like(original: &[u8], scrubbed: Bytes) -> Bytes {
    const GZIP: &[u8] = b"\x1f\x8b";
    if !original.starts_with(GZIP) || scrubbed.starts_with(GZIP) {
        return scrubbed;
    }
    let mut packed = Vec::new();
    flate2::read::GzEncoder::new(&*scrubbed, Default::default())
        .read_to_end(&mut packed)
        .expect("memory takes any file");
    packed.into()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::model::Options;

    const SITE: &str = "http://a.example/";

    fn vault_of(value: &str) -> (Vault, String) {
        let secret = SecretArgument::new("key", value).unwrap();
        (Vault::new(std::slice::from_ref(&secret), &[SITE.parse().unwrap()]).unwrap(), secret.token())
    }

    fn sent(vault: &Vault, url: &str, kind: &str, body: &str) -> Result<Request, Failure> {
        let request = Request { options: Options::parse("{}", body.into()).unwrap().into(), ..Request::get(url) };
        let headers = [(CONTENT_TYPE, kind.parse().unwrap())].into_iter().filter(|_| !kind.is_empty()).collect();
        vault.reveal(&request, headers, 1 << 20).map(|revealed| revealed.request)
    }

    #[test]
    fn a_value_goes_to_its_origin_or_up_to_https_and_nowhere_else() {
        let (vault, token) = vault_of("hunter22");
        let goes = |origin: &str| sent(&vault, &format!("{origin}/?k={token}"), "", "").is_ok();
        assert_eq!(["http://a.example", "https://a.example"].map(goes), [true; 2]);
        let others =
            ["http://a.example:81", "https://a.example:80", "http://b.a.example", &format!("http://{token}.example")];
        assert_eq!(others.map(goes), [false; 4]);
    }

    /// Returns a body as a spider gets it from a URL, with TOKEN for the usual token.
    fn concealed(value: &str, url: &str, body: &[u8]) -> Vec<u8> {
        let (vault, token) = vault_of(value);
        let sent = vault.reveal(&Request::get(url), HeaderMap::new(), 0).unwrap();
        let mut result = Ok(Response { body: body.to_vec().into(), ..crate::document::Page::of("").response });
        vault.conceal(&sent, &mut result, 1000);
        let body = result.unwrap().body;
        str::from_utf8(&body).map_or_else(|_| body.to_vec(), |text| text.replace(&token, "TOKEN").into())
    }

    #[test]
    fn a_reply_loses_the_value_and_nothing_else() {
        for (value, body, expected) in [
            ("пароль", "Привет, пароль 東京都", "Привет, TOKEN 東京都"),
            ("!@#$", "&nbsp;&nbsp;&nbsp;&nbsp; !%40&#35;$", "&nbsp;&nbsp;&nbsp;&nbsp; TOKEN"),
            ("abc1234", r"pw%3Dabc1234 \nabc1234 abc1234 xabc1234", r"pw%3DTOKEN \nTOKEN TOKEN xabc1234"),
        ] {
            assert_eq!(String::from_utf8(concealed(value, SITE, body.as_bytes())).unwrap(), expected);
        }
        assert_eq!(concealed("hunter22", "http://b.example/", b"hunter22"), b"hunter22");
        let numbers: [u64; 2] =
            serde_json::from_slice(&concealed("123456789", SITE, b"[123456789,9123456789]")).unwrap();
        assert!(numbers[0] != 123_456_789 && numbers[1] == 9_123_456_789);
        let url = sent(&vault_of("123456789").0, &format!("{SITE}{}", numbers[0]), "", "").unwrap().url;
        assert_eq!(url.path(), "/123456789");

        let packed = concealed("hunter22", SITE, &packed_like(b"\x1f\x8b", "a hunter22".into()));
        let text = std::io::read_to_string(flate2::read::GzDecoder::new(&*packed)).unwrap();
        assert_eq!(text, format!("a {}", SecretArgument::token_of("key")));
    }

    proptest! {
        #![proptest_config(crate::seeded(200))]
        #[test]
        fn a_server_reads_the_value_wherever_it_stands_and_cannot_hand_it_back(value in "[a-c]{4}[ -~é東\n]{4,12}") {
            let (vault, token) = vault_of(&value);
            let field = |encoded: &[u8]| url::form_urlencoded::parse(encoded).last().unwrap().1.into_owned();
            let json = |text: &[u8]| serde_json::from_slice::<[String; 1]>(text).unwrap()[0].clone();
            let body = |kind, body: String| sent(&vault, SITE, kind, &body).unwrap().options.body.clone();
            let url = sent(&vault, &format!("{SITE}?a=1&k={token}"), "", "").unwrap().url;
            let form = body("application/x-www-form-urlencoded", format!("k={token}"));
            let nested = body("", format!("a=1&k=%5B%22{token}%22%5D"));
            let (plain, xml) = (body("", format!("[\"{token}\"]")), body("text/xml", format!("<a>{token}</a>")));
            let xml_text = roxmltree::Document::parse(str::from_utf8(&xml)?)?.root_element().text().unwrap().to_owned();
            let read = [field(url.query().unwrap().as_bytes()), field(&form), json(field(&nested).as_bytes()), json(&plain), xml_text];
            prop_assert_eq!(read.each_ref(), [&value; 5]);
            for echo in [value.as_bytes(), url.as_str().as_bytes(), &form, &plain, &xml] {
                prop_assert!(contains(&vault.concealers[0].scrubber.bytes(echo), &token), "{}", String::from_utf8_lossy(echo));
            }
        }
    }
}
