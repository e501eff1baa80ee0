//! A Redis or Valkey server of a test's own, on loopback.

use std::io::{BufRead, BufReader};
use std::net::TcpListener;
use std::path::Path;
use std::process::{Child, Command, Stdio};

pub struct Redis {
    pub port: u16,
    process: Child,
    own_folder: Option<tempfile::TempDir>,
}

impl Redis {
    /// `flags` are split at spaces, and `PORT` in them is the server's.
    pub fn start(flags: &str) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let mut server = Self::start_in(folder.path(), flags);
        server.own_folder = Some(folder);
        server
    }

    pub fn start_in(folder: &Path, flags: &str) -> Self {
        let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
        Self::start_on(port, folder, flags)
    }

    pub fn start_on(port: u16, folder: &Path, flags: &str) -> Self {
        std::fs::create_dir_all(folder).unwrap();
        let flags = format!("--bind 127.0.0.1 --port PORT --appendonly yes {flags}").replace("PORT", &port.to_string());
        let spawn = |program| {
            Command::new(program).args(flags.split_whitespace()).current_dir(folder).stdout(Stdio::piped()).spawn()
        };
        let mut process = spawn("redis-server")
            .or_else(|_| spawn("valkey-server"))
            .expect("these tests need redis-server or valkey-server");
        let mut log = BufReader::new(process.stdout.take().unwrap()).lines().map_while(Result::ok);
        if !log.any(|line| line.contains("Ready to accept")) {
            panic!("the server did not start: {:?}", process.wait());
        }
        std::thread::spawn(move || log.count());
        Self { port, process, own_folder: None }
    }

    pub fn url(&self) -> String {
        format!("redis://127.0.0.1:{}", self.port)
    }

    pub fn command<T: redis::FromRedisValue>(&self, words: &str) -> T {
        let words: Vec<_> = words.split(' ').collect();
        redis::cmd(words[0])
            .arg(&words[1..])
            .query(&mut redis::Client::open(self.url()).unwrap().get_connection().unwrap())
            .unwrap()
    }

    /// Asks again until the answer holds `text`.
    pub fn wait_until(&self, words: &str, text: &str) {
        let began = std::time::Instant::now();
        while !format!("{:?}", self.command::<redis::Value>(words)).contains(text) {
            assert!(began.elapsed() < std::time::Duration::from_secs(120), "{words} never gave {text}");
            std::thread::sleep(std::time::Duration::from_millis(10));
        }
    }

    /// Waits until this replica has all that its primary now has.
    pub fn catch_up_with(&self, primary: &Self) {
        self.wait_until("INFO replication", "master_link_status:up");
        let mark = format!("mark-{}", primary.command::<u32>("INCR marks"));
        primary.command::<()>(&format!("SET {mark} 1"));
        self.wait_until("KEYS mark-*", &mark);
    }
}

impl Drop for Redis {
    fn drop(&mut self) {
        _ = (self.process.kill(), self.process.wait());
    }
}
