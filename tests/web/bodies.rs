use std::io::Write;
use std::time::Duration;

use crate::support::*;

/// The title comes last, so only a whole page has it.
fn long_page(title: &str) -> Vec<u8> {
    ((0..500).map(|n| format!("<p>{}", n * 7919)).collect::<String>() + &html(title, &[])).into()
}

fn coded(label: &str, body: &[u8]) -> Vec<u8> {
    reply(200, &["Content-Type: text/html", &format!("Content-Encoding: {label}")], body)
}

/// Crawls a home page that links to each route's replies, given in turn.
fn crawl_all(routes: Vec<(String, Vec<Vec<u8>>)>, settings: &str) -> Run {
    let site = Site::new();
    site.page("/", &routes.iter().map(|(path, _)| path.as_str()).collect::<Vec<_>>());
    routes.into_iter().for_each(|(path, replies)| _ = site.in_turn(&path, replies));
    crawl("tree", &format!("{} {settings}", site.url("/"))).ok()
}

fn all_whole(cases: Vec<Vec<Vec<u8>>>) -> Run {
    let count = cases.len();
    let run = crawl_all((0..).map(|n| format!("/{n}")).zip(cases).collect(), "");
    (0..count).for_each(|n| assert_eq!(run.item(&format!("/{n}"))["title"], "whole", "case {n}"));
    run
}

#[test]
fn every_coding_is_undone_however_it_is_stacked_or_labelled() {
    let cases = [
        ("gzip", "gzip"),
        ("X-GZIP", "gzip"),
        ("deflate", "zlib"),
        ("deflate", "raw"),
        ("br", "br"),
        ("zstd", "zstd"),
        ("gzip, br", "gzip br"),
        ("br\r\nContent-Encoding: identity,zstd", "br zstd"),
        ("gzip", "gzip gzip"),
        ("gzip, gzip", "gzip"),
        ("gzip", "zlib"),
        ("gzip", "raw"),
        ("gzip", "br"),
        ("deflate", "gzip"),
        ("br", "zstd"),
        ("utf-8", "gzip"),
        ("gzip", ""),
        ("deflate", ""),
        ("br", ""),
        ("zstd", ""),
        ("none", ""),
    ];
    let packed =
        |codings: &str| codings.split_whitespace().fold(long_page("whole"), |body, coding| pack(coding, &body));
    all_whole(cases.map(|(label, codings)| vec![coded(label, &packed(codings))]).into()).counts("retry/count", 0);
}

#[test]
fn members_are_joined_and_what_follows_them_is_ignored() {
    let page = long_page("whole");
    let in_two = |coding| [pack(coding, &page[..99]), pack(coding, &page[99..]), b"<!-- cached -->".to_vec()].concat();
    let (gzip, zlib) = (pack("gzip", &page), pack("zlib", &page));
    all_whole(vec![
        vec![coded("deflate", &zlib[..zlib.len() - 4])],
        vec![coded("gzip", &in_two("gzip"))],
        vec![coded("zstd", &in_two("zstd"))],
        vec![coded("gzip", &gzip[..gzip.len() - 8])],
    ])
    .counts("retry/count", 0);
}

#[test]
fn a_body_that_is_cut_off_or_corrupt_is_tried_again_and_never_passed_on() {
    let whole = reply(200, &[], long_page("whole"));
    let mut broken = vec![
        whole[..whole.len() - 1].to_vec(),
        b"HTTP/1.1 200 X\r\nTransfer-Encoding: chunked\r\n\r\n3\r\n<p>\r\n".to_vec(),
        b"HTTP/1.1 200 X\r\nCont".to_vec(),
    ];
    for (label, coding) in [("gzip", "gzip"), ("deflate", "zlib"), ("deflate", "raw"), ("br", "br"), ("zstd", "zstd")] {
        let packed = pack(coding, &long_page("cut"));
        broken.push(coded(label, &packed[..packed.len() / 2]));
    }
    let mut corrupt = pack("gzip", &long_page("corrupt"));
    *corrupt.iter_mut().nth_back(6).unwrap() ^= 1;
    broken.push(coded("gzip", &corrupt));
    all_whole(broken.iter().map(|first| vec![first.clone(), whole.clone()]).collect()).counts("retry/count", 9);
    let run = crawl_all(
        (0..).map(|n| format!("/{n}")).zip(broken.into_iter().map(|only| vec![only])).collect(),
        "-s RETRY_ENABLED=false",
    );
    run.titled(&["/"]).counts("failed/broken_reply", 8).counts("failed/undecodable", 1);
}

#[test]
fn sloppy_framing_and_headers_are_read() {
    let many: String = (0..1500).map(|n| format!("X-{n}: {}\r\n", "v".repeat(150))).collect();
    let heads = [
        "HTTP/1.0 200\r\n\r\n".to_owned(),
        "HTTP/1.1 200 OK\nA: b\n\n".into(),
        "HTTP/1.1 103 Early\r\nLink: </s>\r\n\r\nHTTP/1.1 200 Très bien\r\n\r\n".into(),
        "HTTP/1.1 200 X\r\nA : b\r\n folded\r\nno colon\r\n: nameless\r\nBad Name: \x01\r\n\r\n".into(),
        format!("HTTP/1.1 200 X\r\n{many}\r\n"),
    ];
    let mut replies: Vec<_> = heads.iter().map(|head| vec![[head.as_bytes(), &long_page("whole")].concat()]).collect();
    replies.push(vec![b"HTTP/1.1 200 X\r\nConnection: close\r\nContent-Length: 2\r\nTransfer-Encoding: Chunked\r\n\r\n9;x=1\r\n<title>wh\r\n3 \r\nole\r\n0\r\nT: 1\r\n\r\n".to_vec()]);
    all_whole(replies).counts("retry/count", 0);
}

#[test]
fn the_size_limit_counts_decoded_bytes_and_a_large_body_under_it_arrives() {
    let (over, under) = (vec![b' '; 7 << 20], [vec![b' '; 5 << 20], long_page("large")].concat());
    let mut routes: Vec<_> = [("gzip", "gzip"), ("deflate", "raw"), ("br", "br"), ("zstd", "zstd")]
        .map(|(label, coding)| (format!("/{coding}"), vec![coded(label, &pack(coding, &over))]))
        .into();
    routes.push(("/declared".into(), vec![reply(200, &[], &over)]));
    routes.push(("/undeclared".into(), vec![[b"HTTP/1.1 200 X\r\n\r\n", &over[..]].concat()]));
    routes.extend([
        ("/plain".into(), vec![reply(200, &[], &under)]),
        ("/packed".into(), vec![coded("gzip", &pack("gzip", &under))]),
    ]);
    crawl_all(routes, "-s DOWNLOAD_MAXSIZE=6MiB")
        .titled(&["/", "large", "large"])
        .counts("failed/too_large", 6)
        .counts("retry/count", 0);
}

#[test]
fn a_reply_that_drips_for_ever_times_out() {
    let site = Site::new();
    site.stream("/", |_, stream| {
        let mut sent = stream.write_all(b"HTTP/1.1 200 X\r\n\r\n");
        while sent.is_ok() {
            std::thread::sleep(Duration::from_millis(20));
            sent = stream.write_all(b" ");
        }
    });
    crawl("tree", &format!("{} -s DOWNLOAD_TIMEOUT=0.5 -s RETRY_TIMES=1 -s ROBOTSTXT_OBEY=false", site.url("/")))
        .exits(1)
        .counts("retry/max_reached", 1)
        .logs("(see DOWNLOAD_TIMEOUT)");
}

#[test]
fn sloppy_status_lines_lengths_chunks_and_streams_are_read_at_the_first_try() {
    let page = long_page("whole");
    let (gzip, length) = (pack("gzip", &page), page.len());
    let framed = |head: String, body: &[u8]| vec![[head.as_bytes(), body].concat()];
    let mut cases: Vec<_> =
        ["HTTP/1.1  200 OK", "HTTP/1.1 200: OK", "HTTP/1.1 200OK", "\r\nhttp/1.1 200", "HTTP/1.1 OK"]
            .map(|line| framed(format!("{line}\r\n\r\n"), &page))
            .into();
    let chunked = [format!("{length:x}\n").as_bytes(), &page, b"\n0\n"].concat();
    cases.extend([
        framed(format!("HTTP/1.1 200\r\nContent-Length: {length};\r\n\r\n"), &page),
        framed("HTTP/1.1 200\r\nContent-Length: -1\r\n\r\n".into(), &page),
        framed("HTTP/1.1 200\r\nTransfer-Encoding: chunked\r\n\r\n".into(), &chunked),
        framed("HTTP/1.0 200\r\nTransfer-Encoding: chunked\r\n\r\n".into(), &chunked),
        framed("HTTP/1.0 200\r\nTransfer-Encoding: chunked\r\n\r\n ".into(), &chunked),
        framed("HTTP/1.0 200\r\nTransfer-Encoding: chunked\r\n\r\n".into(), &page),
        framed(format!("HTTP/1.1 200\r\nContent-Encoding: gzip\r\nContent-Length: {length}\r\n\r\n"), &gzip),
        vec![coded("gzip", &pack("flushed", &page))],
    ]);
    all_whole(cases).counts("retry/count", 0);
}

#[test]
fn a_body_that_may_be_cut_short_is_passed_on_only_on_request_and_is_never_cached() {
    let (site, folder) = (Site::new(), Folder::with(&["tree"]));
    let page = [html("cut", &[]).into_bytes(), long_page("")].concat();
    let (plain, gzip) = (reply(200, &[], &page), pack("gzip", &page));
    site.page("/", &["/length", "/chunks", "/stream", "/flushed"])
        .raw("/length", plain[..plain.len() - 7].to_vec())
        .raw("/chunks", [b"HTTP/1.1 200\r\nTransfer-Encoding: chunked\r\n\r\nffff\r\n", &page[..]].concat())
        .raw("/stream", coded("gzip", &gzip[..gzip.len() / 2]))
        .raw("/flushed", [b"HTTP/1.1 200\r\nContent-Encoding: gzip\r\n\r\n", &pack("flushed", &page)[..]].concat());
    let words = format!("tree {} -s RETRY_ENABLED=false -s HTTPCACHE_ENABLED=true", site.url("/"));
    let lenient = folder.crawl(&format!("{words} -s DOWNLOAD_FAIL_ON_DATALOSS=false")).ok();
    lenient.titled(&["/", "cut", "cut", "cut", "cut"]).counts("downloader/response_dataloss_count", 4);
    folder.crawl(&words).ok().titled(&["/"]).counts("failed/broken_reply", 4);
}

#[test]
fn large_bodies_do_not_wait_for_the_room_that_undelivered_signals_hold() {
    let (site, folder) = (Site::new(), Folder::with(&["tree", "deadlinks"]));
    // No callback reads an error's body, which keeps the test quick.
    site.page("/", &["/large?1", "/large?2", "/large?3", "/large?4", "/large?5", "/large?6", "/last"])
        .raw("/large", reply(410, &["Content-Encoding: zstd"], pack("zstd", &vec![0; 60 << 20])))
        .pages(&["/last"]);
    let words = format!("tree {} -s EXTENSIONS=deadlinks -s CLOSESPIDER_ITEMCOUNT=2", site.url("/"));
    folder.crawl(&words).ok().titled(&["/", "/last"]).counts("downloader/response_status_count/410", 6);
}
