//! A scripted web server on loopback.

use std::collections::HashMap;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{Shutdown, SocketAddr, TcpListener, TcpStream};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Condvar, Mutex};
use std::time::{Duration, Instant};

use socket2::{Domain, Socket, Type};

/// How long a test waits for an event before it fails.
pub const PATIENCE: Duration = Duration::from_secs(60);

#[derive(Clone, Debug)]
pub struct Hit {
    pub method: String,
    pub path: String,
    pub headers: HashMap<String, String>,
    pub body: String,
    pub at: Instant,
}

impl Hit {
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name).map(String::as_str)
    }
}

type Handler = Arc<dyn Fn(&Hit, &mut TcpStream) + Send + Sync>;
type Interceptor = Arc<dyn Fn(&Hit, &mut TcpStream) -> bool + Send + Sync>;

#[derive(Default)]
struct Shared {
    routes: Mutex<HashMap<String, Handler>>,
    hits: Mutex<Vec<Hit>>,
    hit: Condvar,
    listener: Mutex<Option<Socket>>,
    interceptor: Mutex<Option<Interceptor>>,
}

#[derive(Clone)]
pub struct Site {
    pub port: u16,
    shared: Arc<Shared>,
    _holder: Arc<Socket>,
}

/// Port 0 gives one that no other socket has. Any other may be shared with that one.
fn bound(port: u16) -> Socket {
    let socket = Socket::new(Domain::IPV4, Type::STREAM, None).unwrap();
    socket.set_reuse_port(port != 0).unwrap();
    socket.bind(&SocketAddr::from(([127, 0, 0, 1], port)).into()).unwrap();
    socket.set_reuse_port(true).unwrap();
    socket
}

impl Site {
    pub fn new() -> Self {
        // This socket never listens. It keeps the port while the site refuses connections.
        let holder = bound(0);
        let port = holder.local_addr().unwrap().as_socket().unwrap().port();
        let site = Self { port, shared: Arc::default(), _holder: Arc::new(holder) };
        site.listen();
        site
    }

    pub fn listen(&self) {
        let (socket, shared) = (bound(self.port), self.shared.clone());
        socket.listen(1024).unwrap();
        *shared.listener.lock().unwrap() = Some(socket.try_clone().unwrap());
        std::thread::spawn(move || {
            for stream in TcpListener::from(socket).incoming().map_while(Result::ok) {
                let shared = shared.clone();
                std::thread::spawn(move || serve(stream, &shared));
            }
        });
    }

    pub fn refuse_connections(&self) {
        self.shared.listener.lock().unwrap().take().unwrap().shutdown(Shutdown::Both).unwrap();
    }

    /// It sees every request before the routes do, and says whether it has dealt with it.
    pub fn intercept(&self, interceptor: impl Fn(&Hit, &mut TcpStream) -> bool + Send + Sync + 'static) -> &Self {
        *self.shared.interceptor.lock().unwrap() = Some(Arc::new(interceptor));
        self
    }

    pub fn url(&self, path: &str) -> String {
        self.url_on("localhost", path)
    }

    /// The same server under another name, such as `a.localhost` or `127.0.0.1`.
    pub fn url_on(&self, host: &str, path: &str) -> String {
        format!("http://{host}:{}{path}", self.port)
    }

    /// A route for a path without a query also answers that path with any query.
    pub fn stream(&self, path: &str, handler: impl Fn(&Hit, &mut TcpStream) + Send + Sync + 'static) -> &Self {
        self.shared.routes.lock().unwrap().insert(path.into(), Arc::new(handler));
        self
    }

    pub fn answer(&self, path: &str, answer: impl Fn(&Hit) -> Vec<u8> + Send + Sync + 'static) -> &Self {
        self.stream(path, move |hit, stream| _ = stream.write_all(&answer(hit)))
    }

    pub fn raw(&self, path: &str, reply: Vec<u8>) -> &Self {
        self.in_turn(path, vec![reply])
    }

    /// Gives each reply once, and then the last for ever.
    pub fn in_turn(&self, path: &str, replies: Vec<Vec<u8>>) -> &Self {
        let turn = AtomicUsize::new(0);
        self.answer(path, move |_| replies[turn.fetch_add(1, Ordering::SeqCst).min(replies.len() - 1)].clone())
    }

    /// A page whose title is its path.
    pub fn page(&self, path: &str, links: &[&str]) -> &Self {
        self.raw(path, page(path, links))
    }

    pub fn pages(&self, paths: &[&str]) -> &Self {
        paths.iter().fold(self, |site, path| site.page(path, &[]))
    }

    pub fn json(&self, path: &str, value: serde_json::Value) -> &Self {
        self.raw(path, reply(200, &["Content-Type: application/json"], value.to_string()))
    }

    pub fn robots(&self, text: &str) -> &Self {
        self.raw("/robots.txt", reply(200, &["Content-Type: text/plain"], text))
    }

    /// Pages `/n?0` to `/n?count-1`, titled with their numbers. Each links to four more, and all but
    /// the first need the cookie that the first sets.
    pub fn numbered(&self, count: usize) -> &Self {
        self.numbered_at("/n", count)
    }

    /// The same at another route, such as the whole URL that a proxy is asked for.
    pub fn numbered_at(&self, route: &str, count: usize) -> &Self {
        self.answer(route, move |hit| {
            let number: usize = hit.path.split_once('?').unwrap().1.parse().unwrap();
            let links: Vec<_> =
                (4 * number + 1..(4 * number + 5).min(count)).map(|child| format!("/n?{child}")).collect();
            let body = html(&number.to_string(), &links.iter().map(String::as_str).collect::<Vec<_>>());
            match (number, hit.header("cookie")) {
                (0, _) => reply(200, &["Set-Cookie: in=1"], body),
                (_, Some("in=1")) => reply(200, &[], body),
                _ => status(401),
            }
        })
    }

    pub fn count(&self) -> usize {
        self.shared.hits.lock().unwrap().len()
    }

    pub fn hits(&self) -> Vec<Hit> {
        self.shared.hits.lock().unwrap().clone()
    }

    pub fn hits_on(&self, path: &str) -> Vec<Hit> {
        self.hits().into_iter().filter(|hit| hit.path == path).collect()
    }

    /// The paths that were asked for, in order, less robots.txt.
    pub fn paths(&self) -> Vec<String> {
        self.hits().into_iter().map(|hit| hit.path).filter(|path| path != "/robots.txt").collect()
    }

    pub fn wait_for(&self, path: &str) {
        let hits = self.shared.hits.lock().unwrap();
        let waited = self.shared.hit.wait_timeout_while(hits, PATIENCE, |hits| hits.iter().all(|hit| hit.path != path));
        assert!(!waited.unwrap().1.timed_out(), "nobody asked for {path}");
    }
}

fn serve(mut stream: TcpStream, shared: &Shared) -> Option<()> {
    let mut reader = BufReader::new(stream.try_clone().ok()?);
    let lines: Vec<String> =
        reader.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
    let mut words = lines.first()?.split(' ').map(String::from);
    let pairs = lines[1..].iter().filter_map(|line| line.split_once(':'));
    let headers: HashMap<_, _> = pairs.map(|(name, value)| (name.to_lowercase(), value.trim().to_owned())).collect();
    let mut body = String::new();
    reader
        .take(headers.get("content-length").map_or(0, |length| length.parse().unwrap()))
        .read_to_string(&mut body)
        .ok()?;
    let hit = Hit { method: words.next()?, path: words.next()?, headers, body, at: Instant::now() };
    shared.hits.lock().unwrap().push(hit.clone());
    shared.hit.notify_all();
    let interceptor = shared.interceptor.lock().unwrap().clone();
    if interceptor.is_some_and(|interceptor| interceptor(&hit, &mut stream)) {
        return None;
    }
    let routes = shared.routes.lock().unwrap();
    let handler = routes.get(&hit.path).or_else(|| routes.get(hit.path.split('?').next()?)).cloned();
    drop(routes);
    match handler {
        Some(handler) => handler(&hit, &mut stream),
        None => _ = stream.write_all(&status(404)),
    }
    Some(())
}

pub fn reply(status: u16, headers: &[&str], body: impl AsRef<[u8]>) -> Vec<u8> {
    let headers: String = headers.iter().map(|header| format!("{header}\r\n")).collect();
    let head =
        format!("HTTP/1.1 {status} X\r\nConnection: close\r\nContent-Length: {}\r\n{headers}\r\n", body.as_ref().len());
    [head.as_bytes(), body.as_ref()].concat()
}

pub fn status(status: u16) -> Vec<u8> {
    reply(status, &[], "")
}

pub fn redirect(status: u16, to: &str) -> Vec<u8> {
    reply(status, &[&format!("Location: {to}")], "")
}

pub fn html(title: &str, links: &[&str]) -> String {
    let links: String = links.iter().map(|link| format!("<a href=\"{link}\">link</a>")).collect();
    format!("<!doctype html><title>{title}</title>{links}")
}

pub fn page(title: &str, links: &[&str]) -> Vec<u8> {
    reply(200, &["Content-Type: text/html; charset=utf-8"], html(title, links))
}

/// Keeps a connection open, saying nothing, until the crawler closes it.
pub fn hang(_: &Hit, stream: &mut TcpStream) {
    _ = stream.read(&mut [0]);
}

/// A loopback port that nothing listens on. It stays bound, so no other test can take it.
pub fn closed_port() -> u16 {
    let socket = tokio::net::TcpSocket::new_v4().unwrap();
    socket.bind("127.0.0.1:0".parse().unwrap()).unwrap();
    Box::leak(Box::new(socket)).local_addr().unwrap().port()
}
