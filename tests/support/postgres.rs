//! A PostgreSQL server of a test's own, on loopback.

use std::os::unix::fs::{MetadataExt, PermissionsExt, chown};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Command, Stdio};

const NOBODY: u32 = 65_534;

pub struct Postgres {
    folder: tempfile::TempDir,
    pub port: u16,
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
        server.launch();
        server
    }

    fn launch(&self) {
        assert!(self.run("pg_ctl", &["start", "-l", "log", "-o", &format!("-F -h 127.0.0.1 -k '' -p {}", self.port)]));
    }

    /// Starts it again, with these files in its data folder.
    pub fn restart_with(&self, files: &[(&str, &str)]) {
        assert!(self.run("pg_ctl", &["stop", "-m", "fast"]));
        let owner = self.folder.path().metadata().unwrap();
        for (name, content) in files {
            let path = self.folder.path().join("data").join(name);
            std::fs::write(&path, content).unwrap();
            std::fs::set_permissions(&path, std::fs::Permissions::from_mode(0o600)).unwrap();
            chown(path, Some(owner.uid()), Some(owner.gid())).unwrap();
        }
        self.launch();
    }

    pub fn client(&self) -> postgres::Client {
        postgres::Client::connect(&format!("postgres://test@127.0.0.1:{}/postgres", self.port), postgres::NoTls)
            .unwrap()
    }

    /// Runs statements as the server's owner, and returns each row's values between `|`.
    pub fn sql(&self, statements: &str) -> Vec<String> {
        let line = |message| match message {
            postgres::SimpleQueryMessage::Row(row) => {
                Some((0..row.len()).map(|place| row.get(place).unwrap_or_default()).collect::<Vec<_>>().join("|"))
            }
            _ => None,
        };
        self.client().simple_query(statements).unwrap().into_iter().filter_map(line).collect()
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
