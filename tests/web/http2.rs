//! HTTP/2 servers that hang, go away or want HTTP/1.1.

use std::io::{Read, Write};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

use crate::support::*;

const DATA: u8 = 0;
const HEADERS: u8 = 1;
const RST_STREAM: u8 = 3;
const SETTINGS: u8 = 4;
const GOAWAY: u8 = 7;
const HTTP_1_1_REQUIRED: u32 = 13;
/// In HPACK, this is the status 200.
const OK: &[u8] = b"\x88";

fn frame(kind: u8, flags: u8, stream: u32, payload: &[u8]) -> Vec<u8> {
    [&(payload.len() as u32).to_be_bytes()[1..], &[kind, flags], &stream.to_be_bytes(), payload].concat()
}

fn answer(stream: u32, head: &[u8], body: &str) -> Vec<u8> {
    [frame(HEADERS, 4, stream, head), frame(DATA, 1, stream, body.as_bytes())].concat()
}

fn go_away(last_stream: u32, reason: u32) -> Vec<u8> {
    frame(GOAWAY, 0, 0, &[last_stream.to_be_bytes(), reason.to_be_bytes()].concat())
}

/// A request, with the number of its connection and its own number there, both from 0.
struct Asked {
    connection: usize,
    number: usize,
    stream: u32,
}

struct Server {
    url: String,
    folder: Folder,
    /// The first line of each request that came by HTTP/1.1.
    by_http1: Arc<Mutex<Vec<String>>>,
}

impl Server {
    /// `treat` gives the frames that answer a request. By HTTP/1.1, every request gets `fallback`.
    fn new(fallback: String, treat: impl Fn(Asked) -> Vec<u8> + Send + Sync + 'static) -> Self {
        let ((authority, certificate, key), folder) = (certified(), Folder::with(&["tree", "probe"]));
        folder.write("ca.pem", authority);
        let (connections, by_http1) = (AtomicUsize::new(0), Arc::new(Mutex::new(Vec::new())));
        let seen = by_http1.clone();
        let url = OddTls::new(&certificate, &key).with_http2().serve(move |tls| {
            if tls.ssl().selected_alpn_protocol().is_none() {
                let line = read_request(tls)?.remove(0);
                seen.lock().unwrap().push(line);
                return tls.write_all(&reply(200, &[], &fallback)).ok();
            }
            let (connection, mut numbers, mut start) = (connections.fetch_add(1, Ordering::SeqCst), 0.., [0; 9]);
            tls.read_exact(&mut [0; 24]).and_then(|()| tls.write_all(&frame(SETTINGS, 0, 0, &[]))).ok()?;
            loop {
                tls.read_exact(&mut start).ok()?;
                let [_, high, low, kind, flags, stream @ ..] = start;
                tls.read_exact(&mut vec![0; u16::from_be_bytes([high, low]).into()]).ok()?;
                let sent = match (kind, flags) {
                    (SETTINGS, 0) => frame(SETTINGS, 1, 0, &[]),
                    (HEADERS, _) => {
                        treat(Asked { connection, number: numbers.next()?, stream: u32::from_be_bytes(stream) })
                    }
                    _ => continue,
                };
                tls.write_all(&sent).ok()?;
            }
        });
        Self { url, folder, by_http1 }
    }

    fn crawl(&self, spider: &str, settings: &str) -> Run {
        self.folder
            .crawl(&format!("{spider} {} -s DOWNLOAD_CA_FILE=ca.pem -s ROBOTSTXT_OBEY=false {settings}", self.url))
    }
}

#[test]
fn a_retry_leaves_a_connection_that_has_hung() {
    let server = Server::new(String::new(), |asked| match asked {
        Asked { connection: 0, number: 1.., .. } => Vec::new(),
        Asked { stream, .. } => answer(stream, OK, &html("h2", &["/a"])),
    });
    server.crawl("tree", "-s DOWNLOAD_FIRST_BYTE_TIMEOUT=2").ok().titled(&["h2", "h2"]);
}

#[test]
fn a_request_that_a_server_goes_away_from_unread_uses_no_try() {
    let links: Vec<_> = (0..60).map(|n| format!("/{n}")).collect();
    let page = html("h2", &Vec::from_iter(links.iter().map(String::as_str)));
    let server = Server::new(String::new(), move |Asked { number, stream, .. }| match number {
        0 => answer(stream, OK, &page),
        1 => [answer(stream, OK, &page), go_away(stream, 0)].concat(),
        _ => Vec::new(),
    });
    server.crawl("tree", "-s RETRY_ENABLED=false -s CONCURRENT_REQUESTS_PER_DOMAIN=32").ok().titled(&["h2"; 61]);
}

#[test]
fn a_server_that_declines_or_breaks_http2_is_asked_by_http1_from_then_on() {
    let refusals: [fn(u32) -> Vec<u8>; 3] = [
        |stream| frame(RST_STREAM, 0, stream, &HTTP_1_1_REQUIRED.to_be_bytes()),
        |_| go_away(0, HTTP_1_1_REQUIRED),
        |stream| answer(stream, b"\x88\x00\x0Aconnection\x05close", "a header that HTTP/2 forbids"),
    ];
    for refusal in refusals {
        let server = Server::new(html("http1", &["/a"]), move |asked| {
            assert_eq!(asked.connection, 0);
            refusal(asked.stream)
        });
        server.crawl("tree", "-s RETRY_ENABLED=false").ok().titled(&["http1", "http1"]);
    }
}

#[test]
fn a_post_is_not_sent_again_by_http1() {
    let orders = json!({"requests": [{"url": "/pay", "method": "POST", "flags": ["dont_retry"]}]}).to_string();
    let server = Server::new(String::new(), move |Asked { number, stream, .. }| match number {
        0 => answer(stream, OK, &orders),
        _ => frame(RST_STREAM, 0, stream, &HTTP_1_1_REQUIRED.to_be_bytes()),
    });
    assert_eq!(server.crawl("probe", "").ok().item("/pay")["cause"], "broken_reply");
    assert!(!server.by_http1.lock().unwrap().iter().any(|line| line.starts_with("POST")));
}
