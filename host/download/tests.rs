//! The downloader against a resolver that the test controls. Every address it gives is loopback.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

use super::dns::{Lookup, Resolver};
use super::pace::Pace;
use super::*;
use crate::context::Crawler;
use crate::model::{Admitted, Cause, Refusal, Request};

/// A resolver that knows every name but `unknown.test`, never answers for `silent.test`, and records each question.
#[derive(Default)]
struct Fake(Mutex<Vec<String>>);

impl Resolver for Fake {
    fn lookup(&self, host: &str) -> Lookup {
        self.0.lock().unwrap().push(host.into());
        match host {
            "silent.test" => Box::pin(std::future::pending()),
            "unknown.test" => Box::pin(async { Err(std::io::Error::other("no such name")) }),
            _ => Box::pin(async {
                tokio::task::yield_now().await;
                Ok(vec![[127, 0, 0, 1].into()])
            }),
        }
    }
}

/// Answers every request with its first line. Returns its port.
fn echo(connection: &'static str) -> u16 {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    let serve = move |stream: std::net::TcpStream| {
        let mut lines = BufReader::new(&stream).lines().map_while(Result::ok);
        while let Some(first) = lines.next() {
            lines.find(String::is_empty);
            _ = write!(
                &stream,
                "HTTP/1.1 200 OK\r\nConnection: {connection}\r\nContent-Length: {}\r\n\r\n{first}",
                first.len()
            );
        }
    };
    std::thread::spawn(move || {
        listener.incoming().flatten().for_each(|stream| _ = std::thread::spawn(move || serve(stream)))
    });
    port
}

struct World {
    resolver: Arc<Fake>,
    network: Network,
}

impl World {
    fn new(settings: Value) -> Self {
        let resolver = Arc::new(Fake::default());
        let settings = crate::settings::tests::with(settings);
        Self { network: Network::new(resolver.clone(), &settings), resolver }
    }

    /// Downloads a URL. Each call is another spider, with its own settings and the shared transport.
    async fn get(&self, url: &str, settings: &Value) -> Result<String, Cause> {
        let crawler = Arc::new(Crawler::new("test", crate::settings::tests::with(settings.clone()), Arc::default()));
        let mut slot = Arc::new(Pace::default())
            .ask(&"host".into(), 1, None, &crawler.settings, &tokio::sync::mpsc::unbounded_channel().0)
            .unwrap();
        let downloader = DownloaderConfig {
            network: self.network.clone(),
            credentials: Default::default(),
            vault: Default::default(),
            cache_folder: Default::default(),
            environment: |_| None,
            cookies: None,
            handlers: Vec::new(),
        };
        let request = Arc::new(Admitted::by_the_gate(Request::get(url)));
        let operators_agent = crawler.settings.user_agent.clone();
        let config = FetcherConfig { scope: Scope::default(), operators_agent, middlewares: Vec::new(), downloader };
        let result = Fetcher::new(crawler, config).unwrap().download(&request, Purpose::Page, &mut slot).await;
        result.map(|response| String::from_utf8_lossy(&response.body).into()).map_err(|failure| failure.cause)
    }

    fn lookups(&self) -> Vec<String> {
        std::mem::take(&mut self.resolver.0.lock().unwrap())
    }
}

const PRIVATE: Result<String, Cause> = Err(Cause::Refused(Refusal::Private));

#[tokio::test]
async fn a_name_that_leads_to_a_private_address_needs_a_grant_even_with_a_pooled_connection() {
    let (world, port, other_port) = (World::new(json!({})), echo("keep-alive"), echo("keep-alive"));
    let url = format!("http://inside.test:{port}/");
    for grant in [format!("inside.test:{port}"), format!("127.0.0.1:{port}"), "127.0.0.0/8".into()] {
        let granted = json!({"ALLOW_PRIVATE_HOSTS": grant});
        assert_eq!(world.get(&url, &granted).await.unwrap(), "GET / HTTP/1.1");
        assert_eq!(world.get(&url, &json!({})).await, PRIVATE);
        assert_eq!(
            world.get(&format!("http://inside.test:{other_port}/"), &granted).await.is_ok(),
            grant.contains('/')
        );
    }
    assert_eq!(world.get(&url, &json!({"ALLOW_PRIVATE_HOSTS": "other.test,127.0.0.2"})).await, PRIVATE);
}

#[tokio::test]
async fn localhost_and_its_subdomains_need_no_lookup() {
    let world = World::new(json!({}));
    assert!(
        world
            .get(&format!("http://a.b.localhost:{}/", echo("close")), &json!({"ALLOW_PRIVATE_HOSTS": "127.0.0.1"}))
            .await
            .is_ok()
    );
    assert!(world.lookups().is_empty());
}

#[tokio::test]
async fn the_dns_cache_is_bounded_in_size_and_age_and_keeps_no_failure() {
    let (port, granted) = (echo("close"), json!({"ALLOW_PRIVATE_HOSTS": "127.0.0.1"}));
    let lookups = async |settings: Value, names: &str| {
        let world = World::new(settings);
        for name in names.split(' ') {
            assert_eq!(
                world.get(&format!("http://{name}.test:{port}/"), &granted).await.err(),
                (name.len() > 1).then_some(Cause::Dns)
            );
        }
        world.lookups().join(" ").replace(".test", "")
    };
    assert_eq!(lookups(json!({"DNSCACHE_SIZE": 2}), "a b a c a b").await, "a b c b");
    assert_eq!(lookups(json!({"DNSCACHE_EXPIRATION_SECS": 0}), "a a").await, "a a");
    assert_eq!(lookups(json!({"DNSCACHE_ENABLED": false}), "a a").await, "a a");
    assert_eq!(lookups(json!({"DNS_TIMEOUT": 0.2}), "unknown unknown silent").await, "unknown unknown silent");

    let (world, url) = (World::new(json!({})), format!("http://a.test:{port}/"));
    let (first, second) = tokio::join!(world.get(&url, &granted), world.get(&url, &granted));
    assert!(first.is_ok() && second.is_ok());
    assert_eq!(world.lookups(), ["a.test"]);
}

#[tokio::test]
async fn behind_a_proxy_a_name_is_refused_only_if_it_is_known_to_be_private() {
    let world = World::new(json!({}));
    let proxied = json!({"PROXIES": format!("proxy.test:{}", echo("close"))});
    assert_eq!(world.get("http://inside.test/", &proxied).await, PRIVATE);
    assert_eq!(world.get("http://unknown.test/", &proxied).await.unwrap(), "GET http://unknown.test/ HTTP/1.1");
    assert!(world.get("http://unknown.test/", &proxied).await.is_ok());
    assert_eq!(world.lookups(), ["inside.test", "unknown.test", "proxy.test"]);
}
