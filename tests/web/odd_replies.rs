//! Generated HTTP replies, read by us, by Chromium and by curl. `REPLIES=N` sets how many.
//!
//! We must read each reply that either of them reads rightly, unless it is damaged, and never pass
//! on anything but the page that was meant or what Chromium makes of it.

use std::collections::BTreeMap;
use std::io::Write;
use std::process::Command;
use std::sync::Arc;

use fastrand::Rng;
use wasmcrawl::{Crawl, Fault, Output, Response, Spider, async_trait};

use crate::support::*;

const BATCH: u64 = 500;

const PREFIXES: &[&str] = &[
    "",
    "\r\n",
    "\n",
    "  ",
    "\u{FEFF}",
    "xx",
    "\r\n\r\n",
    "HTTP/1.1 100 Continue\r\n\r\n",
    "HTTP/1.1 103\nLink: </a>\n\n",
];
const VERSIONS: &[&str] =
    &["HTTP/1.1", "HTTP/1.0", "http/1.1", "HTTP/1.2", "HTTP/2.0", "HTTP/2", "HTTP/1", "HTTP", "HTTP/1.10", "HTTP/0.9"];
const STATUSES: &[&str] = &[
    " 200 OK",
    " 200",
    " 200 ",
    "  200 OK",
    " 200: OK",
    " 200OK",
    "\t200 OK",
    " OK",
    "",
    " 203 Très bien",
    " 0203 X",
    " 203\tX",
];
const NEWLINES: &[&str] = &["\r\n", "\n"];
const MARKS: &[&str] = &[
    "X-Mark: a b",
    "x-mark:a b",
    "X-Mark : a b ",
    "X-Mark:\ta\r\n b",
    "X-Mark: a\n\tb",
    "X-Mark:\r\n a b",
    "A: b\rX-Mark: a b",
];
const ODD_LINES: &[&str] = &[
    "Server: s",
    "no colon",
    ": nameless",
    "Bad Name: x",
    "A: \x01\x7F",
    "A: \0",
    "É: é",
    "A:",
    " ",
    "HTTP/1.1 404 Not Found",
    "Connection: keep-alive",
    "Transfer-Encoding: identity",
    "Content-Encoding: identity",
    "Content-Encoding: UTF-8",
    "Content-Encoding:",
];
/// Each is a label, and the codings that the body really has.
const CODINGS: &[(&str, &str)] = &[
    ("gzip", "gzip"),
    ("x-gzip", "gzip"),
    ("GZIP ", "gzip"),
    ("deflate", "zlib"),
    ("deflate", "raw"),
    ("br", "br"),
    ("zstd", "zstd"),
    ("gzip, br", "gzip br"),
    ("gzip", "flushed"),
    ("gzip", ""),
    ("deflate", ""),
    ("deflate", "gzip"),
    ("gzip", "zlib"),
    ("gzip,gzip", "gzip"),
];
const LENGTHS: &[&str] =
    &["N", "N;", "N, N", " N ", "0N", "+N", "N.0", "N bytes", "-1", "", "many", "N\r\nContent-Length: N", "N,"];
const CHUNKED: &[&str] =
    &["chunked", "Chunked", " chunked ", "identity, chunked", "chunked, chunked", "chunked\r\nContent-Length: 3"];
const SIZES: &[&str] = &["N", "N ", "N;a=b", "N ; a", "00N", "N\t", " N"];
const LAST_CHUNKS: &[&str] =
    &["0\r\n\r\n", "0\n\n", "000\r\n\r\n", "0\r\nA: b\r\n\r\n", "0\r\n", "0\r\n\r\nsurplus", "0;a\r\n\r\n"];

struct Case {
    reply: Vec<u8>,
    page: Vec<u8>,
    /// A part of the page or of its proof of wholeness is missing or wrong.
    is_damaged: bool,
}

/// The first choice is the usual one, and comes most of the time.
fn pick<T: Copy>(rng: &mut Rng, choices: &[T]) -> T {
    choices[if rng.u8(..3) == 0 { rng.usize(..choices.len()) } else { 0 }]
}

fn in_chunks(rng: &mut Rng, body: &[u8]) -> Vec<u8> {
    let (newline, size) = (pick(rng, NEWLINES), pick(rng, SIZES));
    let chunk = |data: &[u8]| {
        [size.replace('N', &format!("{:X}", data.len())).as_bytes(), newline.as_bytes(), data, newline.as_bytes()]
            .concat()
    };
    body.chunks(rng.usize(5..900)).flat_map(chunk).collect()
}

fn case(seed: u64) -> Case {
    let rng = &mut Rng::with_seed(seed);
    let page: Vec<u8> = (0..rng.usize(20..200)).flat_map(|_| format!("<p>{}", rng.u16(..)).into_bytes()).collect();
    let mut lines = vec!["Content-Type: text/html".to_owned(), pick(rng, MARKS).into()];
    lines.extend((0..rng.usize(..3)).map(|_| pick(rng, ODD_LINES).into()));
    let (mut body, mut is_damaged) = (page.clone(), false);
    if rng.bool() {
        let (label, codings) = pick(rng, CODINGS);
        lines.push(format!("Content-Encoding: {label}"));
        body = codings.split_whitespace().fold(body, |body, coding| pack(coding, &body));
        match (rng.u8(..12), codings) {
            (0, "gzip" | "zlib" | "raw" | "br" | "zstd") => body.extend(b"\n<!-- 0.02 s -->"),
            (1, "gzip") => body.truncate(body.len() - rng.usize(1..=8)),
            (1, "zlib") => body.truncate(body.len() - rng.usize(1..=4)),
            (2, "gzip" | "zlib" | "raw" | "br" | "zstd") => {
                body.truncate(rng.usize(20..body.len() - 10));
                is_damaged = true;
            }
            _ => {}
        }
    }
    let mut ends_with_connection = false;
    match rng.u8(..8) {
        0 => ends_with_connection = true,
        1..4 => {
            lines.push(format!("Transfer-Encoding: {}", pick(rng, CHUNKED)));
            let is_cut = rng.u8(..12) == 0;
            body = [in_chunks(rng, &body), if is_cut { "" } else { pick(rng, LAST_CHUNKS) }.into()].concat();
            is_damaged |= is_cut;
        }
        _ => {
            let (form, length) =
                (pick(rng, LENGTHS), pick(rng, &[body.len(), page.len().max(body.len()), body.len() + 7]));
            lines.push(format!("Content-Length: {}", form.replace('N', &length.to_string())));
            is_damaged |= length > body.len() && length != page.len();
            ends_with_connection = matches!(form, "+N" | "N.0" | "N bytes" | "-1" | "" | "many") || length > body.len();
        }
    }
    // Only the framing can show that a stream which is never finished lacks nothing.
    is_damaged |= ends_with_connection && body.windows(4).any(|bytes| bytes == b"\0\0\xFF\xFF");
    rng.shuffle(&mut lines);
    let newline = pick(rng, NEWLINES);
    let start = [pick(rng, PREFIXES), pick(rng, VERSIONS), pick(rng, STATUSES)].concat();
    let head = format!("{start}{newline}Connection: close{newline}{}{newline}{newline}", lines.join(newline));
    Case { reply: [head.as_bytes(), &body].concat(), page, is_damaged }
}

/// What a client made of a reply: the status, the header `X-Mark` and the body.
type Read = (u16, Option<String>, Vec<u8>);

struct Reporter;

#[async_trait]
impl Spider for Reporter {
    async fn callback(&self, response: &Response) -> Result<Output, Fault> {
        let mark = response.headers.get("x-mark").map(|mark| String::from_utf8_lossy(mark.as_bytes()));
        let mut out = Output::default();
        out.item(json!({ response.url().query().unwrap(): [response.status, mark, response.body[..]] })).map(|_| out)
    }
}

async fn by_us(urls: &[String]) -> BTreeMap<u64, Read> {
    let crawl = Crawl::native("reporter", |_| Ok(Reporter))
        .set("AUTOTHROTTLE_ENABLED", false)
        .set("ROBOTSTXT_OBEY", false)
        .set("RETRY_ENABLED", false);
    let mut running =
        urls.iter().fold(crawl, |crawl, url| crawl.start_url(url.parse().unwrap())).stream().await.unwrap();
    let mut all = BTreeMap::new();
    while let Some(item) = running.next().await {
        all.append(&mut serde_json::from_str(item.json()).unwrap());
    }
    all
}

fn by_chromium(site: &Site, urls: &[String]) -> BTreeMap<u64, Read> {
    let script = r"const all = {};
        for (const url of URLS) {
            const request = new XMLHttpRequest();
            request.open('GET', url, false);
            request.overrideMimeType('text/plain; charset=x-user-defined');
            try { request.send() } catch { continue }
            const bytes = Array.from(request.responseText, unit => unit.charCodeAt(0) & 255);
            all[url.split('?')[1]] = [request.status, request.getResponseHeader('X-Mark'), bytes];
        }
        document.documentElement.textContent = JSON.stringify(all);";
    let page = format!("<script>{}</script>", script.replace("URLS", &json!(urls).to_string()));
    site.raw("/", reply(200, &["Content-Type: text/html"], page));
    let page = dom_in_chromium(&site.url_on("127.0.0.1", "/"));
    serde_json::from_str(&page[page.find('{').unwrap()..=page.rfind('}').unwrap()]).unwrap()
}

fn by_curl(urls: &[String]) -> Vec<Option<Vec<u8>>> {
    let (folder, mut curl) = (Folder::empty(), Command::new("curl"));
    curl.args(["-q", "--silent", "--compressed", "--noproxy", "*", "--write-out", "%{exitcode}\n"]);
    (0..).zip(urls).for_each(|(n, url)| _ = curl.arg(url).arg("-o").arg(folder.path(&format!("{n}"))));
    let codes = String::from_utf8(curl.output().expect("this test needs curl").stdout).unwrap();
    let body = |(n, code)| std::fs::read(folder.path(&format!("{n}"))).ok().filter(|_| code == "0");
    codes.lines().enumerate().map(body).collect()
}

fn fault(case: &Case, ours: Option<&Read>, chromium: Option<&Read>, curl: Option<&Vec<u8>>) -> Option<&'static str> {
    let others = [chromium.map(|(.., body)| body), curl];
    let is_readable = others.contains(&Some(&case.page));
    Some(match (ours, chromium) {
        (None, _) if is_readable && !case.is_damaged => "we fail where another reads the page",
        (Some((.., body)), _) if *body != case.page && (is_readable || others[0] != Some(body)) => {
            "we pass on a wrong body"
        }
        (Some((status, ..)), Some((theirs, ..))) if status != theirs => "our status is not Chromium's",
        (Some((_, mark, _)), Some((_, theirs, _))) if mark != theirs => "our header is not Chromium's",
        _ => return None,
    })
}

#[tokio::test]
async fn what_chromium_or_curl_reads_we_read() {
    let count: u64 = std::env::var("REPLIES").map_or(BATCH, |count| count.parse().unwrap());
    let (mut faults, mut right) = (Vec::new(), [0; 3]);
    for first in (0..count).step_by(BATCH as usize) {
        let (site, seeds) = (Site::new(), first..count.min(first + BATCH));
        let cases: Arc<BTreeMap<_, _>> = Arc::new(seeds.clone().map(|seed| (seed, case(seed))).collect());
        let served = cases.clone();
        site.stream("/r", move |hit, stream| {
            _ = stream.write_all(&served[&hit.path[3..].parse::<u64>().unwrap()].reply)
        });
        let urls: Vec<_> = seeds.map(|seed| site.url_on("127.0.0.1", &format!("/r?{seed}"))).collect();
        let (ours, chromium, curl) = (by_us(&urls).await, by_chromium(&site, &urls), by_curl(&urls));
        assert_eq!(curl.len(), cases.len());
        for ((seed, case), curl) in cases.iter().zip(&curl) {
            let (ours, chromium) = (ours.get(seed), chromium.get(seed));
            let bodies = [ours.map(|read| &read.2), chromium.map(|read| &read.2), curl.as_ref()];
            right.iter_mut().zip(bodies).for_each(|(right, body)| *right += u64::from(body == Some(&case.page)));
            let start = case.reply[..case.reply.len().min(260)].escape_ascii();
            let lengths = bodies.map(|body| body.map(Vec::len));
            faults.extend(
                fault(case, ours, chromium, curl.as_ref())
                    .map(|fault| format!("{seed}: {fault}; {lengths:?} of {} bytes: {start}", case.page.len())),
            );
        }
    }
    println!("of {count} replies, we, Chromium and curl read {right:?} rightly");
    assert!(right.iter().all(|right| *right > count / 4), "{right:?}");
    assert!(faults.is_empty(), "{} faults, such as:\n{}", faults.len(), faults[..faults.len().min(30)].join("\n"));
}
