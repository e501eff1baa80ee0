//! A PostgreSQL server of a test's own, on loopback.

use std::os::unix::fs::{MetadataExt, chown};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Command, Stdio};

const NOBODY: u32 = 65_534;

pub struct Postgres {
    folder: tempfile::TempDir,
    port: u16,
}

fn programs() -> PathBuf {
    let debian = std::fs::read_dir("/usr/lib/postgresql")
        .into_iter()
        .flatten()
        .flatten()
        .map(|version| version.path().join("bin"));
    let found = std::env::split_paths(&std::env::var_os("PATH").unwrap())
        .chain(debian)
        .find(|folder| folder.join("initdb").exists());
    found.expect("these tests need PostgreSQL's server: install it, or put its initdb on PATH")
}

pub fn free_port() -> u16 {
    std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port()
}

impl Postgres {
    pub fn start() -> Self {
        let server = Self { folder: tempfile::tempdir().unwrap(), port: free_port() };
        // It refuses to run as root.
        if server.folder.path().metadata().unwrap().uid() == 0 {
            chown(server.folder.path(), Some(NOBODY), Some(NOBODY)).unwrap();
        }
        assert!(
            server.run("initdb", &["--no-sync", "--auth=trust", "--username=test", "--encoding=UTF8", "--locale=C"])
        );
        assert!(
            server.run("pg_ctl", &["start", "-l", "log", "-o", &format!("-F -h 127.0.0.1 -k '' -p {}", server.port)])
        );
        server
    }

    fn run(&self, program: &str, arguments: &[&str]) -> bool {
        let (mut command, owner) = (Command::new(programs().join(program)), self.folder.path().metadata().unwrap());
        command.args(arguments).args(["-D", "data"]).current_dir(self.folder.path()).uid(owner.uid()).gid(owner.gid());
        command.stdout(Stdio::null()).stderr(Stdio::null()).status().unwrap().success()
    }

    pub fn url(&self, table: &str) -> String {
        format!("postgres://test:hunter2@127.0.0.1:{}/postgres?table={table}", self.port)
    }

    pub fn stop(&self) {
        self.run("pg_ctl", &["stop", "-m", "immediate"]);
    }
}

impl Drop for Postgres {
    fn drop(&mut self) {
        self.stop();
    }
}
