use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};

use crate::support::*;

/// A proxy that answers for the site itself: a home page with six links, each titled with its name.
fn proxy(name: &str, site: &Site) -> Site {
    let proxy = Site::new();
    proxy
        .raw(&site.url("/"), page(name, &["/p?1", "/p?2", "/p?3", "/p?4", "/p?5", "/p?6"]))
        .raw(&site.url("/p"), page(name, &[]));
    proxy
}

fn with_environment(url: &str, variables: &[(&str, &str)]) -> Run {
    let folder = Folder::with(&["tree"]);
    Run::of(
        folder.command(&format!("crawl tree {url} -s RETRY_TIMES=0")).envs(variables.iter().copied()).output().unwrap(),
    )
}

#[test]
fn the_environments_proxy_is_used_with_its_password_unless_the_host_is_excepted() {
    let site = Site::new();
    site.pages(&["/"]);
    let proxy = proxy("proxied", &site);
    let address = proxy.url_on("ann:hunter2@127.0.0.1", "");
    for name in ["http_proxy", "HTTP_PROXY", "all_proxy"] {
        with_environment(&site.url("/"), &[(name, &address), ("no_proxy", "other.localhost")])
            .ok()
            .titled(&["proxied"; 7]);
    }
    assert!(site.hits().is_empty());
    assert_eq!(proxy.hits()[0].header("proxy-authorization"), Some("Basic YW5uOmh1bnRlcjI="));
    for (host, exceptions) in [("localhost", "a.example, localhost"), ("127.0.0.1", "*"), ("127.0.0.1", "127.0.0.0/8")]
    {
        with_environment(&site.url_on(host, "/"), &[("http_proxy", &address), ("no_proxy", exceptions)])
            .ok()
            .titled(&["/"]);
    }
}

#[test]
fn a_proxy_that_is_dead_or_mistyped_is_never_bypassed() {
    let site = Site::new();
    with_environment(&site.url("/"), &[("http_proxy", &format!("127.0.0.1:{}", closed_port()))])
        .exits(1)
        .logs("could not get through the proxy");
    with_environment(&site.url("/"), &[("http_proxy", "htp://localhost:1")])
        .exits(1)
        .logs("the environment's http_proxy");
    assert!(site.hits().is_empty());
}

#[test]
fn listed_proxies_take_turns_and_those_that_fail_rest() {
    let site = Site::new();
    let (one, two, locked) = (proxy("one", &site), proxy("two", &site), Site::new());
    locked.raw(&site.url("/"), status(407));
    let list = [locked.url(""), format!("http://localhost:{}", closed_port()), one.url(""), two.url("")].join(",");
    let run = crawl(
        "tree",
        &format!(
            "{} -s PROXIES={list} -s RETRY_TIMES=0 -s ROBOTSTXT_OBEY=false -s CONCURRENT_REQUESTS=1",
            site.url("/")
        ),
    );
    assert_eq!(run.ok().counts("item_scraped_count", 7).log.matches("rests for 10 s").count(), 2);
    assert_eq!([&one, &two, &locked, &site].map(|server| server.hits().len()), [4, 3, 1, 0]);
}

#[test]
fn https_goes_through_a_tunnel() {
    let (site, proxy, folder) = (SecureSite::new("h2"), Site::new(), Folder::with(&["tree"]));
    let port = site.port;
    proxy.stream(&format!("localhost:{port}"), move |_, client| {
        client.write_all(b"HTTP/1.1 200 OK\r\n\r\n").unwrap();
        relay(client, port);
    });
    folder.write("ca.pem", &site.authority_pem);
    let run = folder
        .command(&format!("crawl tree {} -s DOWNLOAD_CA_FILE=ca.pem", site.url("localhost")))
        .env("https_proxy", proxy.url(""))
        .output();
    Run::of(run.unwrap()).ok().titled(&["h2"]);
    assert_eq!(proxy.hits()[0].method, "CONNECT");
}

#[test]
fn a_private_address_is_refused_behind_a_proxy_too() {
    let (site, other, proxy) = (Site::new(), Site::new(), Site::new());
    proxy.raw(&site.url("/"), page("/", &[&other.url("/")]));
    crawl("tree", &format!("{} -s PROXIES={}", site.url("/"), proxy.url(""))).ok().counts("refused/private_address", 1);
    assert_eq!(proxy.hits().len(), 2);
}

/// Joins a client to a port on loopback, until the server closes.
fn relay(client: &mut TcpStream, port: u16) {
    let mut server = TcpStream::connect(("127.0.0.1", port)).unwrap();
    let (mut from, mut to) = (client.try_clone().unwrap(), server.try_clone().unwrap());
    std::thread::spawn(move || std::io::copy(&mut from, &mut to));
    _ = std::io::copy(&mut server, client);
    _ = client.shutdown(std::net::Shutdown::Both);
}

#[test]
fn a_socks_proxy_gets_its_password_and_the_name_or_the_address() {
    let (site, listener) = (Site::new(), TcpListener::bind("127.0.0.1:0").unwrap());
    let (port, proxy) = (site.pages(&["/"]).port, listener.local_addr().unwrap());
    let targets: [(_, &[u8]); 2] = [("socks5h", b"\x03\x09localhost"), ("socks5", b"\x01\x7F\0\0\x01")];
    std::thread::spawn(move || {
        for ((_, target), mut client) in targets.into_iter().zip(listener.incoming().flatten()) {
            let connect = [b"\x05\x01\0", target, &port.to_be_bytes()].concat();
            let talk: [(&[u8], &[u8]); 3] = [
                (b"\x05\x02\0\x02", b"\x05\x02"),
                (b"\x01\x03ann\x03p@s", b"\x01\0"),
                (&connect, b"\x05\0\0\x01\0\0\0\0\0\0"),
            ];
            for (expected, answer) in talk {
                let mut heard = vec![0; expected.len()];
                client.read_exact(&mut heard).unwrap();
                assert_eq!(heard, expected);
                client.write_all(answer).unwrap();
            }
            relay(&mut client, port);
        }
    });
    for (scheme, _) in targets {
        let words = format!("{} -s PROXIES={scheme}://ann:p%40s@{proxy} -s ROBOTSTXT_OBEY=false", site.url("/"));
        crawl("tree", &words).ok().titled(&["/"]);
    }
    assert!(site.hits().iter().all(|hit| hit.header("proxy-authorization").is_none()));
}

#[test]
fn a_dead_site_puts_no_proxy_to_rest_and_a_proxy_that_alone_fails_rests() {
    let (site, dead) = (Site::new(), format!("127.0.0.1:{}", closed_port()));
    let proxies = [(); 3].map(|()| proxy("sound", &site));
    let list = Vec::from_iter(proxies.iter().map(|proxy| proxy.url(""))).join(",");
    let settings = format!("-s PROXIES={list} -s ROBOTSTXT_OBEY=false -s CONCURRENT_REQUESTS=1");
    proxies.iter().for_each(|proxy| _ = proxy.raw(&dead, status(502)).raw(&format!("http://{dead}/"), status(502)));
    let run = crawl("tree", &format!("https://{dead}/ http://{dead}/ {} {settings}", site.url("/")));
    assert!(!run.titled(&["sound"; 7]).log.contains(" rests "));
    assert!(proxies.iter().all(|proxy| !proxy.hits_on(&dead).is_empty()));

    proxies[1].raw(&site.url("/p"), status(502));
    let run = crawl("tree", &format!("{} {settings}", site.url("/"))).ok().titled(&["sound"; 7]);
    assert_eq!(run.logs(&format!("{} failed, and rests", proxies[1].url(""))).log.matches(" rests ").count(), 1);
}
