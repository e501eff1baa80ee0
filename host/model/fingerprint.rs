//! Fingerprints requests for the dupefilter, by method, canonical URL, body and cookie jar.

use std::borrow::Cow;

use url::{Position, Url};

use super::Request;

/// A request's fingerprint. It is 128 bits of BLAKE3, so that neither chance nor a hostile site makes two requests
/// collide.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize)]
pub struct Fingerprint(pub [u8; 16]);

impl Fingerprint {
    pub fn of(request: &Request) -> Self {
        let download = Self::with_path(request, &without_session(request.url.path()));
        // One download is several pages if the browser takes it to several places. Scrapy does not look at steps.
        let steps = if request.options.as_in_scrapy { &[] } else { &request.options.steps[..] };
        if request.route.is_none() && steps.is_empty() {
            return download;
        }
        Self::of_bytes(&serde_json::to_vec(&(download, &request.route, steps)).expect("steps can be JSON"))
    }

    /// Returns a fingerprint that also tells apart the sessions that are named in URLs, whose pages may be private.
    pub(crate) fn with_session(request: &Request) -> Self {
        Self::with_path(request, request.url.path())
    }

    fn with_path(request: &Request, path: &str) -> Self {
        let options = &request.options;
        let mut text = Vec::with_capacity(request.url.as_str().len() + 16);
        text.extend(options.method.as_str().bytes());
        for part in
            [options.cookie_jar().as_bytes(), &options.body, request.after.as_ref().map_or(&[], |after| &after.0)]
        {
            text.push(b' ');
            if !part.is_empty() {
                text.extend(blake3::hash(part).to_hex().bytes());
            }
        }
        text.push(b' ');
        write_canonical(&request.url, path, &mut text);
        Self::of_bytes(&text)
    }

    fn of_bytes(text: &[u8]) -> Self {
        Self(*blake3::hash(text).as_bytes().first_chunk().expect("a hash has 32 bytes"))
    }
}

/// Removes the session id from a path. A servlet writes `;jsessionid=…` into its links until its cookie comes back.
/// The page is the same.
fn without_session(path: &str) -> Cow<'_, str> {
    const NAME: &str = ";jsessionid=";
    let is_session = |at: &usize| path[*at..].get(..NAME.len()).is_some_and(|name| name.eq_ignore_ascii_case(NAME));
    let Some(start) = memchr::memchr_iter(b';', path.as_bytes()).find(is_session) else { return path.into() };
    let value = &path[start + NAME.len()..];
    [&path[..start], &value[value.find([';', '/', '&']).unwrap_or(value.len())..]].concat().into()
}

/// Writes the URL's canonical form. That is only compared; the URL is sent as it was written.
fn write_canonical(url: &Url, path: &str, out: &mut Vec<u8>) {
    out.extend(url[..Position::BeforePath].bytes());
    write_unescaped(path, out);
    let mut pairs: Vec<Vec<u8>> = (url.query().unwrap_or_default().split('&').filter(|pair| !pair.is_empty()))
        .map(|pair| {
            let mut unescaped = Vec::with_capacity(pair.len());
            write_unescaped(pair, &mut unescaped);
            unescaped
        })
        .collect();
    // The sort is stable and by name alone: the order of one name's values has meaning.
    pairs.sort_by(|a, b| a.split(|&byte| byte == b'=').next().cmp(&b.split(|&byte| byte == b'=').next()));
    for pair in pairs {
        out.push(b'#');
        out.extend(pair);
    }
}

/// Undoes percent-encoding, except of the characters that servers take for delimiters.
fn write_unescaped(text: &str, out: &mut Vec<u8>) {
    let mut pieces = text.split('%');
    out.extend(pieces.next().unwrap_or_default().bytes());
    for piece in pieces {
        let digits =
            piece.split_at_checked(2).filter(|(digits, _)| digits.bytes().all(|digit| digit.is_ascii_hexdigit()));
        let (byte, rest) = digits
            .and_then(|(digits, rest)| Some((u8::from_str_radix(digits, 16).ok()?, rest)))
            .unwrap_or((b'%', piece));
        if b"%/?#&=+;,:@".contains(&byte) {
            out.extend(format!("%{byte:02X}").bytes());
        } else {
            out.push(byte);
        }
        out.extend(rest.bytes());
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use proptest::prelude::*;

    use super::*;
    use crate::model::Options;

    fn of(path: &str) -> Fingerprint {
        Fingerprint::of(&Request::get(&format!("http://a.example{path}")))
    }

    #[test]
    fn spellings_of_one_url_are_the_same() {
        for (a, b) in [
            ("/p?a=1&b=2", "/p?b=2&a=1#x"),
            ("/~é", "/%7e%c3%a9"),
            ("/p", ":80/x/../p?"),
            ("/a%2fb", "/a%2Fb"),
            ("/?a[]=1", "/?a%5B%5D=1"),
            ("/a.do?b", "/a.do;jsessionid=5F2A.node1?b"),
            ("/a;v=1/b", "/a;JSESSIONID=1;v=1/b"),
        ] {
            assert_eq!(of(a), of(b), "{a} {b}");
        }
    }

    #[test]
    fn different_urls_are_never_merged() {
        let paths = "/p /p/ /P //p /p?a /p?a= /p?a=1&a=2 /p?a=2&a=1 /p?a=1%26a=2 /a/b /a%2Fb /a%252Fb /?q=a+b /?q=a%2Bb /?q=%E9 /?q=%E8 /p%3Fa /p;v=1 /p;v=2 /p?;jsessionid=1";
        let distinct: std::collections::HashSet<_> = paths.split(' ').map(of).collect();
        assert_eq!(distinct.len(), paths.split(' ').count());
    }

    #[test]
    fn method_body_and_jar_tell_requests_apart() {
        let with = |options: &str, body: &[u8]| {
            let options = Arc::new(Options::parse(options, body.to_vec()).unwrap());
            Fingerprint::of(&Request { options, ..Request::get("http://a.example/") })
        };
        let post = r#"{"method": "POST"}"#;
        let all =
            [with("{}", b""), with(post, b""), with(post, b"a"), with(post, b"b"), with(r#"{"cookie_jar": "a"}"#, b"")];
        assert_eq!(std::collections::HashSet::from(all).len(), all.len());
    }

    proptest! {
        #![proptest_config(crate::seeded(256))]

        #[test]
        fn queries_match_exactly_when_their_decoded_pairs_do(
            a in prop::collection::btree_map("[ab&=%é ]{1,2}", "[ab&=%+#]{0,2}", 0..3),
            b in prop::collection::btree_map("[ab&=%é ]{1,2}", "[ab&=%+#]{0,2}", 0..3),
        ) {
            let written = |pairs: Vec<(&String, &String)>| of(&format!("/?{}", url::form_urlencoded::Serializer::new(String::new()).extend_pairs(pairs).finish()));
            prop_assert_eq!(written(a.iter().collect()), written(a.iter().rev().collect()));
            prop_assert_eq!(written(a.iter().collect()) == written(b.iter().collect()), a == b);
        }
    }
}
