//! HTTP/1 connections that are kept, closed early, or held by slow hosts.

use std::io::Write;
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};

use crate::support::*;

/// The lines of each request, with the number of its connection.
type Requests = Arc<Mutex<Vec<(usize, Vec<String>)>>>;

/// Starts a server that keeps a connection open for as long as `answer` gives replies. That is given
/// the path, and how many requests the connection has had before. Returns the port too.
fn keeping_alive(answer: impl Fn(&str, usize) -> Option<String> + Send + Sync + 'static) -> (u16, Requests) {
    let (listener, requests) = (TcpListener::bind("127.0.0.1:0").unwrap(), Requests::default());
    let (port, shared) = (listener.local_addr().unwrap().port(), Arc::new((answer, requests.clone())));
    std::thread::spawn(move || {
        for (connection, mut stream) in listener.incoming().flatten().enumerate() {
            let shared = shared.clone();
            std::thread::spawn(move || {
                (0..).try_for_each(|earlier| {
                    let lines = read_request(&mut stream)?;
                    shared.1.lock().unwrap().push((connection, lines.clone()));
                    stream.write_all(shared.0(lines[0].split(' ').nth(1)?, earlier)?.as_bytes()).ok()
                })
            });
        }
    });
    (port, requests)
}

fn with_length(start: &str, body: &str) -> Option<String> {
    Some(format!("HTTP/1.1 {start}\r\nContent-Length: {}\r\n\r\n{body}", body.len()))
}

#[test]
fn one_connection_serves_replies_of_every_framing_and_is_left_once_it_is_in_doubt() {
    let (port, requests) = keeping_alive(|path, _| match path {
        "/" => with_length("200", &html("/", &["/chunks", "/moved", "/none", "/surplus", "/last"])),
        "/chunks" => {
            Some("HTTP/1.1 200\r\nTransfer-Encoding: chunked\r\n\r\n8\r\n<title>c\r\n0\r\nA: b\r\n\r\n".into())
        }
        "/moved" => with_length("302\r\nLocation: /target", "a body that is not read"),
        "/none" => Some("HTTP/1.1 204\r\nContent-Length: 9\r\n\r\n".into()),
        "/surplus" => Some(with_length("200", "<title>s")? + &with_length("200", "<title>not asked for")?),
        _ => with_length("200", &html(path, &[])),
    });
    crawl("tree", &format!("http://localhost:{port}/ -s CONCURRENT_REQUESTS=1 -s ROBOTSTXT_OBEY=false"))
        .ok()
        .titled(&["/", "c", "/target", "s", "/last"]);
    let requests = requests.lock().unwrap();
    assert_eq!(Vec::from_iter(requests.iter().map(|(connection, _)| *connection)), [0, 0, 0, 0, 0, 0, 1]);
    assert_eq!(requests[0].1[..2], ["GET / HTTP/1.1".into(), format!("Host: localhost:{port}")]);
    assert!(requests[0].1.iter().any(|line| line.starts_with("User-Agent: ")));
}

#[test]
fn a_get_on_a_connection_that_closes_is_sent_again_and_a_post_is_not() {
    let orders = json!({"requests": [{"url": "/get", "priority": 1}, {"url": "/post", "method": "POST"}]}).to_string();
    let (port, requests) = keeping_alive(move |path, earlier| {
        with_length("200", if path == "/" { &orders } else { "" }).filter(|_| earlier == 0)
    });
    let settings = "-s CONCURRENT_REQUESTS=1 -s ROBOTSTXT_OBEY=false -s RETRY_ENABLED=false";
    let run = crawl("probe", &format!("http://localhost:{port}/ {settings}")).ok();
    assert_eq!((&run.item("/get")["status"], &run.item("/post")["cause"]), (&json!(200), &json!("broken_reply")));
    assert_eq!(requests.lock().unwrap().iter().filter(|(_, lines)| lines[0].starts_with("POST")).count(), 1);
}

fn hosts(folder: &Folder, port: u16, paths: impl Iterator<Item = &'static str>) {
    let urls = paths.enumerate().map(|(n, path)| format!("http://h{n}.localhost:{port}{path}\n"));
    folder.write("urls.txt", urls.collect::<String>());
}

#[test]
fn idle_connections_do_not_use_up_the_open_files() {
    let (port, _) = keeping_alive(|_, _| with_length("200", "<title>t"));
    let folder = Folder::with(&["tree"]);
    hosts(&folder, port, std::iter::repeat_n("/", 400));
    let words = "crawl tree --urls urls.txt -s CONCURRENT_REQUESTS=16 --stats-file stats.json";
    assert_eq!(folder.run_after("ulimit -n 128", words).ok().items().len(), 400);
    let stats: Value = serde_json::from_str(&folder.read("stats.json")).unwrap();
    assert_eq!(stats["downloader/exception_count"], Value::Null);
}

#[test]
fn bodies_that_never_end_do_not_keep_a_large_page_waiting() {
    let (site, folder) = (Site::new(), Folder::with(&["tree"]));
    let (padding, held) = (" ".repeat(5 << 20), Arc::new(Mutex::new(Vec::<TcpStream>::new())));
    let (large, holder) = (reply(200, &[], padding.clone() + &html("large", &[])), held.clone());
    // Together they would fill the pool, if each took room for the most that it may come to.
    site.stream("/stall", move |_, stream| {
        _ = write!(stream, "HTTP/1.1 200\r\n\r\n{padding}");
        holder.lock().unwrap().push(stream.try_clone().unwrap());
    });
    site.answer("/large", move |_| {
        while held.lock().unwrap().len() < 6 {
            std::thread::sleep(std::time::Duration::from_millis(5));
        }
        large.clone()
    });
    hosts(&folder, site.port, std::iter::repeat_n("/stall", 6).chain(["/large"]));
    let mut crawl = folder.spawn("crawl tree --urls urls.txt -s DOWNLOAD_TIMEOUT=60 -s RETRY_ENABLED=false");
    let first = std::io::BufRead::lines(std::io::BufReader::new(crawl.stdout.take().unwrap())).next();
    crawl.kill().unwrap();
    let log = Run::of(crawl.wait_with_output().unwrap()).log;
    assert!(first.unwrap().unwrap().contains("large") && !log.contains("timed out"), "{log}");
}

#[test]
fn a_handshake_that_never_ends_meets_the_limit_on_connecting() {
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("https://localhost:{}/", silent.local_addr().unwrap().port());
    let settings = "-s DOWNLOAD_CONNECT_TIMEOUT=0.3 -s RETRY_ENABLED=false -s ROBOTSTXT_OBEY=false";
    crawl("tree", &format!("{url} {settings}")).exits(1).counts("failed/connect", 1).logs("DOWNLOAD_CONNECT_TIMEOUT");
}
