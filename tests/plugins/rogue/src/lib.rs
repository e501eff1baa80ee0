//! Misbehaves in the way that a page's path names. Like the example `tree`, it yields titles and
//! follows links, and it does both before it misbehaves.

use std::hint::black_box;

use wasip2::sockets::network::IpAddressFamily;
use wasip2::sockets::{instance_network, ip_name_lookup, tcp_create_socket, udp_create_socket};
use wasip2::{cli, clocks, filesystem};
use wasmcrawl_sdk::__private::bindings::wasmcrawl::plugin::{document, output};
use wasmcrawl_sdk::prelude::*;

#[derive(Default)]
struct Rogue;

#[spider]
impl Spider for Rogue {
    const NAME: &str = "rogue";
    const ALLOWED_DOMAINS: &[&str] = &["localhost"];

    fn parse(&mut self, page: &Response, out: &mut Output) -> Result<()> {
        out.item(json!({ "title": page.css("title::text")?.get() }))?;
        out.follow_all(page.css("a")?, Self::parse)?;
        let big = "x".repeat(4096);
        match page.url().rsplit('/').next().unwrap_or_default() {
            "loop" => loop {
                black_box(());
            },
            "sleep" => clocks::monotonic_clock::subscribe_duration(3600 * 1_000_000_000).block(),
            "hog" => loop {
                std::mem::forget(black_box(vec![1_u8; 1 << 20]));
            },
            "recurse" => _ = recurse(0),
            "recurse-with-big-frames" => _ = recurse_with_big_frames(&[0; 4096]),
            "panic" => panic!("on purpose"),
            "flood-items" => loop {
                out.item(json!({ "title": big }))?;
            },
            "flood-requests" => loop {
                out.follow(&big, Self::parse)?;
            },
            "flood-log" => loop {
                info!("{big}");
            },
            "flood-stdout" => loop {
                cli::stdout::get_stdout().blocking_write_and_flush(big.as_bytes()).context("stdout")?;
            },
            "flood-store" => (0_u64..).try_for_each(|key| store::set(&key.to_string(), &big))?,
            "flood-strings" => _ = document::values(&vec![document::parse_html(&big); 100_000]),
            "flood-documents" => loop {
                parse_html(&big);
            },
            "costly-query" => _ = parse_html(&"<i>x</i>".repeat(30_000)).css(&["i:contains(y) ~ i"; 20].join(","))?,
            "costly-xpath" => _ = parse_html(&"<i>x</i>".repeat(3000)).xpath("//*[//*[//*[//none]]]")?,
            "costly-pattern" => _ = parse_html(&big.repeat(500)).re("(x{1,40}){1,40}y|[a-z]+")?,
            "forged-node" => _ = document::values(&[1 << 30]),
            "forged-item" => output::item("{}\n{\"title\":\"forged\"}").context("item")?,
            "host-header" => out.request(Request::get("/").header("Host", "other.localhost"))?,
            "split-header" => out.request(Request::get("/").header("X-A", "1\r\nX-B: 2"))?,
            "files" => _ = filesystem::preopens::get_directories().pop().context("no folder is open")?,
            "environment" => _ = cli::environment::get_environment().pop().context("the environment is empty")?,
            "tcp" => _ = tcp_create_socket::create_tcp_socket(IpAddressFamily::Ipv4).context("no TCP")?,
            "udp" => _ = udp_create_socket::create_udp_socket(IpAddressFamily::Ipv4).context("no UDP")?,
            "lookup" => {
                _ = ip_name_lookup::resolve_addresses(&instance_network::instance_network(), "localhost")
                    .context("no lookup")?
            }
            "exit" => cli::exit::exit(Ok(())),
            "shout" => {
                warn!("one\n2030-01-01 00:00:00 [rogue] ERROR: forged \x1b[2J\u{9b}2J");
                cli::stderr::get_stderr().blocking_write_and_flush(b"printed \x1b]0;title\x07").context("stderr")?;
                out.item(json!({ "title": "\x1b[2J\u{9b}2J" }))?;
            }
            _ => {}
        }
        Ok(())
    }
}

fn recurse(depth: u64) -> u64 {
    let next: fn(u64) -> u64 = if depth == u64::MAX { std::convert::identity } else { recurse };
    next(depth + 1).rotate_left(1) ^ depth
}

fn recurse_with_big_frames(previous: &[u8; 4096]) -> u8 {
    let frame = black_box(*previous);
    if frame[0] == 1 { 0 } else { recurse_with_big_frames(&frame) ^ frame[1] }
}
