//! A SeaweedFS server of a test's own, on loopback, and rclone as another client of it.

use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::Mutex;
use std::sync::atomic::{AtomicU32, Ordering};

use super::{Folder, ROOT, Run, json, wait_until};

pub const S3_KEY: &str = "tests";
pub const S3_SECRET: &str = "hunter2";
const SERVICES: [&str; 4] = ["s3", "master", "volume", "filer"];

/// Returns a program that `scripts/test` has installed, or else its bare name.
fn program(name: &str) -> PathBuf {
    Some(Path::new(ROOT).join("target/tools/bin").join(name)).filter(|path| path.exists()).unwrap_or(name.into())
}

/// Returns a free port below those that the system gives out, so that no connection takes it before the server does.
fn lasting_port() -> u16 {
    static TRIED: AtomicU32 = AtomicU32::new(0);
    let next = || (20_000 + (std::process::id() % 100 * 100 + TRIED.fetch_add(1, Ordering::Relaxed)) % 10_000) as u16;
    std::iter::repeat_with(next).find(|&port| std::net::TcpListener::bind(("127.0.0.1", port)).is_ok()).unwrap()
}

/// The server has one bucket, `bucket`.
pub struct S3Server {
    folder: Folder,
    /// Each service has a port for HTTP and one for gRPC.
    ports: [[u16; 2]; 4],
    process: Mutex<Option<Child>>,
}

impl S3Server {
    pub fn start() -> Self {
        let server = Self {
            folder: Folder::empty(),
            ports: SERVICES.map(|_| [lasting_port(), lasting_port()]),
            process: None.into(),
        };
        let keys = [json!({"accessKey": S3_KEY, "secretKey": S3_SECRET})];
        let user = json!({"name": "tests", "credentials": keys, "actions": ["Admin", "Read", "Write", "List"]});
        server.folder.write("users.json", json!({"identities": [user]}).to_string());
        server.launch();
        wait_until(|| {
            server.rclone("mkdir s3:bucket").is_some() && server.rclone("copy users.json s3:bucket").is_some()
        });
        server.rclone("delete s3:bucket").unwrap();
        server
    }

    /// Starts the server with the data that it had. It may take a while to answer.
    pub fn launch(&self) {
        let mut weed = Command::new(program("weed"));
        weed.args(
            "server -s3 -dir=. -s3.config=users.json -ip=127.0.0.1 -ip.bind=127.0.0.1 -master.telemetry=false"
                .split(' '),
        );
        weed.args(
            "-s3.port.iceberg=0 -master.peers=none -master.volumeSizeLimitMB=256 -volume.max=64 -volume.minFreeSpace=0"
                .split(' '),
        );
        weed.args(["-s3.localSocket=s3.sock", "-filer.localSocket=filer.sock"]);
        for (service, [http, grpc]) in SERVICES.iter().zip(self.ports) {
            weed.args([format!("-{service}.port={http}"), format!("-{service}.port.grpc={grpc}")]);
        }
        let process =
            weed.current_dir(self.folder.path("")).env_clear().stdout(Stdio::null()).stderr(Stdio::null()).spawn();
        *self.process.lock().unwrap() =
            Some(process.expect("these tests need SeaweedFS's weed, which scripts/test installs"));
    }

    pub fn kill(&self) {
        self.process.lock().unwrap().take().into_iter().for_each(|mut process| _ = (process.kill(), process.wait()));
    }

    pub fn port(&self) -> u16 {
        self.ports[0][0]
    }

    /// Returns what rclone prints, unless it fails.
    fn rclone_in(&self, folder: &Folder, words: &str) -> Option<String> {
        let endpoint = format!("http://127.0.0.1:{}", self.port());
        let remote = [
            ("TYPE", "s3"),
            ("PROVIDER", "SeaweedFS"),
            ("ENDPOINT", &endpoint),
            ("ACCESS_KEY_ID", S3_KEY),
            ("SECRET_ACCESS_KEY", S3_SECRET),
        ];
        let mut rclone = Command::new(program("rclone"));
        rclone.env_clear().envs(remote.map(|(name, value)| (format!("RCLONE_CONFIG_S3_{name}"), value)));
        rclone
            .args(words.split(' '))
            .args(["--config=", "--timeout=10s", "--retries=1", "--low-level-retries=1"])
            .current_dir(folder.path(""));
        let output = rclone.output().expect("these tests need rclone, which scripts/test installs");
        output.status.success().then(|| String::from_utf8(output.stdout).unwrap())
    }

    pub fn rclone(&self, words: &str) -> Option<String> {
        self.rclone_in(&self.folder, words)
    }

    /// Returns a folder with a copy of all that the bucket holds.
    pub fn contents(&self) -> Folder {
        let copy = Folder::empty();
        wait_until(|| self.rclone_in(&copy, "copy s3:bucket .").is_some());
        copy
    }

    /// Returns a command that has the keys, and this port as its endpoint.
    pub fn command_through(port: u16, folder: &Folder, words: &str) -> Command {
        let (mut command, endpoint) = (folder.command(words), format!("http://127.0.0.1:{port}"));
        command.envs([
            ("AWS_ACCESS_KEY_ID", S3_KEY),
            ("AWS_SECRET_ACCESS_KEY", S3_SECRET),
            ("AWS_ENDPOINT_URL", &endpoint),
        ]);
        command
    }

    pub fn run(&self, folder: &Folder, words: &str) -> Run {
        Run::of(Self::command_through(self.port(), folder, words).output().unwrap())
    }
}

impl Drop for S3Server {
    fn drop(&mut self) {
        self.kill();
    }
}
